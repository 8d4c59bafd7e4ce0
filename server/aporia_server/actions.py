"""Quick fixes, verified repairs, accepting a finding, and what a function with no contract is offered."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from lsprotocol import types

from aporia.ide.accepting import accept, accept_in_function
from aporia.ide.snapshot import share_a_line
from aporia.ide.starting import starting_contract
from aporia.source.allowing import UNIT_CODES
from aporia.source.diagnostics import Diagnostic, Fix
from aporia.source.spans import Span
from aporia.workers.background import JobCancelled, JobError
from aporia_server import convert
from aporia_server.capabilities import fitted_actions, fitted_diagnostic
from aporia_server.document import Document
from aporia_server.progress import progress_bar
from aporia_server.server import Server
from aporia_server.subject import Subject
from aporia_server.tasks import Offer

Kind = types.CodeActionKind

# Verifying a repair takes a campaign. A menu waits this long for it, and then opens without.
_REPAIR_PATIENCE_SECONDS = 10


def register(server: Server) -> None:
    options = types.CodeActionOptions(code_action_kinds=[Kind.QuickFix, Kind.Refactor, Kind.Source])

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, options)
    async def code_actions(params: types.CodeActionParams) -> Sequence[types.CodeAction | types.Command]:
        server.catch_up()
        document = server.addressed(params)
        if document is None:
            return []
        version, place, only = document.version, document.buffer.span(params.range), params.context.only
        is_asked = params.context.trigger_kind == types.CodeActionTriggerKind.Invoked
        actions: list[types.CodeAction] = []
        if not only or Kind.QuickFix in only:
            subjects = [
                each for each in server.subjects.values() if each.seen_from(document.key) in document.all_results
            ]
            repairs = {subject: await _repairs(server, subject, document, place, is_asked) for subject in subjects}
            server.catch_up()
            if version != document.version:
                return []
            actions += _fixes(server, document, place, repairs)
        # Unasked, it would put a light bulb on every function.
        is_automatic = params.context.trigger_kind == types.CodeActionTriggerKind.Automatic
        if not is_automatic and (not only or Kind.Refactor in only):
            actions += _without_contract(server, document, place.line)
        # For editors that show no code lens.
        function = document.function_at(place.line)
        is_runnable = function in document.headers and not server.has_plugin and (not only or Kind.Source in only)
        if is_runnable and not document.errors_of(function):
            title = f"Run campaign on {function}" if function else "Run campaign"
            command = types.Command(title, "aporia.run", arguments=[document.uri, *([function] if function else [])])
            actions.append(types.CodeAction(title, Kind.Source, command=command))
        return fitted_actions(actions, server.supports)


def _without_contract(server: Server, document: Document, line: int) -> list[types.CodeAction]:
    """A scan runs the user's code, so what needs one is a command, which waits to be chosen."""
    if not (definition := document.bare_definition_at(line)):
        return []
    writing = _action(document, starting_contract(document.outline, definition), Kind.Refactor)
    if not (document.can_guess and server.is_trusted):
        return [writing]
    arguments = [document.uri, definition.name]
    if server.supports("workspace.apply_edit"):
        writing.edit, writing.command = None, types.Command(writing.title, "aporia.writeContract", arguments=arguments)
    title = f"Check {definition.name} on guessed ranges"
    checking = types.CodeAction(title, Kind.Refactor, command=types.Command(title, "aporia.run", arguments=arguments))
    return [checking, writing]


async def _repairs(server: Server, subject: Subject, document: Document, place: Span, is_asked: bool) -> list[Offer]:
    """`is_asked` if the user opened the menu, and not the editor by itself."""
    results = subject.seen_from(document.key)
    if results is None or results.stale or not results.at(place):
        return []
    # Verifying imports Python again, which moving the cursor must not start.
    job = subject.seek_repairs(server.slow_worker) if is_asked or not subject.function else subject.repairs
    if job is None:
        return []
    is_slow = is_asked and not job.is_over
    try:
        with progress_bar(server, "Aporia: verifying repairs", subject.pause_repairs) if is_slow else nullcontext():
            # The search goes on if this request is cancelled or gives up.
            repairs = await asyncio.wait_for(job.watch(), _REPAIR_PATIENCE_SECONDS)
    except TimeoutError:
        if is_asked:
            server.tell("repairs are still being verified. Ask again in a moment.", types.MessageType.Info)
        return []
    except JobError as failure:
        if not isinstance(failure, JobCancelled):
            server.log(failure)
        return []
    return repairs if job is subject.repairs else []


def _fixes(
    server: Server, document: Document, place: Span, repairs: dict[Subject, list[Offer]]
) -> Iterator[types.CodeAction]:
    def quick_fix(fix: Fix, found: Diagnostic, is_preferred: bool = False) -> types.CodeAction:
        action = _action(document, fix, Kind.QuickFix)
        action.diagnostics = [fitted_diagnostic(convert.diagnostic(document, found), document.uri, server.supports)]
        action.is_preferred = is_preferred
        return action

    for problem in map(convert.brought_here, document.problems()):
        if share_a_line(problem.span, place):
            yield from (quick_fix(fix, problem, len(problem.fixes) == 1) for fix in problem.fixes)
    for mistake in map(convert.brought_here, document.units.mistakes if document.holds_functions else ()):
        if share_a_line(mistake.span, place) and mistake.code in UNIT_CODES and (fix := _acceptance(document, mistake)):
            yield quick_fix(fix, mistake)
    for subject, found in repairs.items():
        results = subject.seen_from(document.key)
        offered: set[Fix] = set()  # one repair may cure several findings of this line
        for placed in results.at(place) if results else ():
            if results and (diagnostic := results.diagnostic(placed)):
                new = [fix for index, fix, _ in found if index == placed.index and fix not in offered]
                offered.update(new)
                own = map(results.moved, new)
                here = convert.brought_here(diagnostic)
                yield from (quick_fix(fix, here) for fix in (*own, _acceptance(document, here)) if fix)


def _acceptance(document: Document, finding: Diagnostic) -> Fix | None:
    if document.language:
        return accept_in_function(document.outline, finding)
    return accept(document.snapshot, finding)


def _action(document: Document, fix: Fix, kind: types.CodeActionKind) -> types.CodeAction:
    # A menu shows no Markdown.
    title = (fix.title[:1].upper() + fix.title[1:]).replace("`", "")
    return types.CodeAction(title, kind, edit=convert.workspace_edit(document, fix.edits))
