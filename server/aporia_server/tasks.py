"""The server's jobs. They run in a worker, which hands back little that the server has to take apart."""

import json
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.frontends.ap.syntax.parser import FILE_START
from aporia.frontends.languages import MODELS, function_language_of
from aporia.frontends.outline import definition_named
from aporia.ide import jobs
from aporia.ide.bounds import Bounds, find_bounds, with_errors
from aporia.ide.currency import Recheck, Standing
from aporia.ide.digest import Digest
from aporia.ide.files import is_notebook, shown_name
from aporia.ide.jobs import CampaignJob, Progress
from aporia.ide.provenance import Choices, Provenance, RunStart
from aporia.ide.setbacks import Setback, at_import, at_own_file
from aporia.ide.snapshot import Snapshot
from aporia.ir.fingerprint import fingerprint
from aporia.ir.targets import retarget
from aporia.ir.text import to_text
from aporia.records import record
from aporia.source.allowing import UNIT_CODES, lines_allowing
from aporia.source.diagnostics import Fix, error
from aporia.source.edits import apply_edits
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import Span
from aporia.workers.background import JobError
from aporia.workers.children import Context
from aporia_server.guessing import GuessedJob

_STANDINGS: dict[str, Standing] = {"fails": "fails", "fixed": "passes", "gone": "gone"}


@record
class CampaignOutcome:
    request: CampaignJob
    provenance: Provenance
    wording: str  # of a model's text; see `Snapshot`
    digest: Digest
    complete: bool
    error: str
    json: str  # the report, as the command's answer
    packed: bytes  # the report, for later jobs. Thousands of cells would slow the server's garbage collector

    @property
    def report(self) -> Report:
        report: Report = pickle.loads(self.packed)
        return report


@record
class Update:
    spent: int
    budget: int
    # Now and then, how it stands.
    so_far: CampaignOutcome | None = None
    if_cancelled: CampaignOutcome | None = None


class Offer(NamedTuple):
    """A verified repair of one finding."""

    finding: int
    fix: Fix
    is_whole: bool  # it leaves nothing of the finding


def run_campaign(request: CampaignJob, key: str, context: Context) -> CampaignOutcome | Setback:
    from aporia_server.digest import digest

    start = RunStart(key, request.choices, request.buffers)
    wording = "" if request.function else Snapshot.of(request.sources).wording
    path, root = Path(request.sources.path), request.folder or ""

    def outcome(report: Report) -> CampaignOutcome:
        provenance = start.provenance(_as_asked(report.sources, request), report.imported)
        # As it would be typed in the editor's terminal.
        shown = path.relative_to(root).with_name(shown_name(path.name)) if path.is_relative_to(root) else None
        report = replace(report, path=str(shown or request.sources.path))
        answer, packed, digested = json.dumps(report.to_dict()), pickle.dumps(report), digest(report)
        if report.error:
            failure = error("import", f"the outside code failed: {report.error}", _header(request))
            digested = replace(digested, hints=(failure, *digested.hints))
        return CampaignOutcome(request, provenance, wording, digested, report.complete, report.error, answer, packed)

    def send(progress: Progress) -> None:
        reports = [progress.report, replace(progress.report, stop="cancelled")] if progress.report else []
        context.send(Update(progress.spent, progress.budget, *map(outcome, reports)))

    try:
        return outcome(request(replace(context, send=send)))
    except JobError as failure:
        if request.function and isinstance(failure.__cause__, ModelError):
            return _setback(failure.__cause__, request, key, start)
        raise


def _setback(failure: ModelError, request: CampaignJob, key: str, start: RunStart) -> Setback:
    from aporia.analysis.real.loading import NotImported

    trail, header = failure.trail if isinstance(failure, NotImported) else None, _header(request)
    if trail:
        return Setback(start.provenance(request.sources, trail.files), (at_import(trail, key, header),))
    found = at_own_file(failure, key, header)
    if isinstance(request, GuessedJob):  # nothing is wrong with a function that a scan cannot call
        found = [replace(each, severity="warning") for each in found]
    others = [label.span.file for each in found for label in each.labels]
    return Setback(start.provenance(request.sources, others), tuple(found))


def _header(request: CampaignJob) -> Span:
    language, sources = function_language_of(request.sources.path), request.sources
    if language is None:
        return Snapshot.of(sources).header or FILE_START
    definition = definition_named(language.outline(sources.text), request.function)
    return definition.span if definition else FILE_START


def _as_asked(sources: Sources, request: CampaignJob) -> Sources:
    """Under the editor's path, and with all of a notebook's cells."""
    text = request.sources.text if is_notebook(request.sources.path) else sources.text
    return replace(sources, text=text, path=request.sources.path)


def plain_request(sources: Sources) -> CampaignJob:
    return CampaignJob(sources, Choices(Settings()))


def list_instructions(request: CampaignJob, key: str, context: Context) -> tuple[str, Provenance]:
    start = RunStart(key, None, request.buffers)
    loaded = request.load()
    return to_text(loaded.model), start.provenance(_as_asked(loaded.sources, request), loaded.imported)


def survey(sources: Sources, context: Context) -> Bounds:
    try:
        model = MODELS.load(sources).model
    except ModelError as failure:
        return Bounds(errors=tuple(each for each in failure.diagnostics if each.severity == "error"))
    return with_errors(model, find_bounds(model, context.checkpoint), context.checkpoint)


def recheck_edits(
    outcome: CampaignOutcome,
    texts: Mapping[str, str | None],
    edits: Mapping[str, str | None],
    offers: Sequence[Offer],
    context: Context,
) -> Recheck:
    """This imports none of the user's code, so the witnesses of a function are not run again."""
    from aporia.analysis.recheck import recheck

    provenance, request = outcome.provenance, outcome.request
    languages = {key: language for key in edits if (language := function_language_of(key))}
    meanings = {key: _meaning(request, key, edits[key]) for key in languages}
    harmless = [
        key for key, new in meanings.items() if new is not None and new == _meaning(request, key, provenance.texts[key])
    ]
    # A report does not keep the unit mistakes that were accepted, so it cannot show one that no longer is.
    harmless = [key for key in harmless if _unit_allowances(provenance.texts[key]) <= _unit_allowances(edits[key])]
    if request.function or len(languages) == len(edits):
        applied = [each for each in offers if each.is_whole and _is_applied(each.fix, outcome, meanings, harmless)]
        return Recheck(edits, tuple(harmless), {each.finding: "passes" for each in applied})
    now = {file: text for file, key in provenance.keys.items() if (text := texts[key]) is not None}
    try:
        earlier, loaded = request.load(), jobs.load(Sources(now.pop("", ""), request.sources.path, now))
    except JobError:
        return Recheck(edits, tuple(harmless), {})
    # A library that is new is not in the provenance, so a later edit to it would go unseen.
    has_new_library = not loaded.sources.others.keys() <= earlier.sources.others.keys()
    if not has_new_library and fingerprint(loaded.model) == fingerprint(earlier.model):
        return Recheck(edits, (*harmless, *edits.keys() - languages.keys()), {})
    report = outcome.report
    findings = (*report.findings, *report.accepted)
    loaded = replace(loaded, model=retarget(loaded.model, report.config.target))
    standings = recheck(loaded, earlier.model, findings, report.config.backend, context.checkpoint)
    return Recheck(
        edits, tuple(harmless), {i: _STANDINGS[each] for i, each in enumerate(standings) if each in _STANDINGS}
    )


def _unit_allowances(text: str | None) -> set[str]:
    return lines_allowing(UNIT_CODES, text or "")


def _meaning(request: CampaignJob, key: str, text: str | None) -> object:
    language = function_language_of(key)
    return language.meaning(request.as_run(key, text)) if language and text else None


def _is_applied(fix: Fix, outcome: CampaignOutcome, meanings: Mapping[str, object], harmless: Sequence[str]) -> bool:
    """Whether the edited files, which have these `meanings`, differ from those that ran by this repair alone."""
    keys, texts = outcome.provenance.keys, outcome.provenance.texts
    repaired = {}
    for file in {edit.span.file for edit in fix.edits}:
        if file not in keys or (text := texts[keys[file]]) is None:
            return False
        edited = apply_edits(text, [edit for edit in fix.edits if edit.span.file == file])
        repaired[keys[file]] = _meaning(outcome.request, keys[file], edited)
    changed = {key: meaning for key, meaning in meanings.items() if key not in harmless}
    return None not in changed.values() and changed == repaired


def find_repairs(outcome: CampaignOutcome, context: Context) -> list[Offer]:
    from aporia.repair import repairs

    request = outcome.request
    as_run = {
        key: text for key, text in outcome.provenance.texts.items() if text is not None and function_language_of(key)
    }
    loaded = replace(request, buffers=as_run).load()
    found = repairs.find_repairs(loaded, outcome.report, request.choices.settings, context.checkpoint)
    fixes = []
    for each in found:
        fix = replace(each.fix, title=f"{each.fix.title} ({'verified, but partial' if each.left else 'verified'})")
        fixes += [Offer(index, fix, not each.left) for index in each.findings]
    return fixes


def draw_atlas(outcome: CampaignOutcome, notice: str, context: Context) -> str:
    from aporia.render.html import render_html

    return render_html(outcome.report, notice)
