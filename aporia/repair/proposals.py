"""Every rewrite that might repair a finding. None is trusted: each still goes on trial."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from aporia.analysis.load import ModelError
from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.executor import Checkpoint
from aporia.findings.finding import Finding
from aporia.frontends.ap.syntax import tree
from aporia.ir.model import Branch, walk
from aporia.repair.differences import stable_sums
from aporia.repair.identities import clamps, law_of_cosines, stable_calls, stable_products
from aporia.repair.scope import Scope
from aporia.repair.series import series_near_zero
from aporia.repair.source import Proposal, Source
from aporia.repair.terms import ATOM, LOOSEST, ZERO, Rewrite, Term, make, needed_by, replaced, spelled
from aporia.source.edits import Edit

# The statements nearest to the blamed operation and to what failed. A cause further away than this is rare.
_MOST_STATEMENTS = 24
_CHAINS = ({"+", "-"}, {"*", "/"})

Path = tuple[Term, ...]  # from a statement's whole expression down to one part of it


def propose(source: Source, finding: Finding, checkpoint: Checkpoint) -> list[Proposal]:
    """Identities before series and clamps; within each, those at the blamed operation first, and short before long."""
    near = [*source.upstream(finding.origin)[: _MOST_STATEMENTS // 2], *source.upstream(finding.span)]
    ranks = {placed: rank for rank, placed in enumerate(list(dict.fromkeys(near))[:_MOST_STATEMENTS])}
    model = source.loaded.model
    scope = Scope(source.document, source.lines, model)
    ranked: list[tuple[tuple[int, bool, int, int], Proposal]] = []
    for placed, whole in scope.statements():
        if placed not in ranks:
            continue
        for path in _paths((whole,)):
            checkpoint()
            term = path[-1]
            series = series_near_zero(scope, term, model.precision) if term.op in ("+", "-", "/") else iter(())
            held = [*clamps(term), *(_held_to_rule(source, scope, finding, placed, term) if term is whole else ())]
            identities = _across_call(scope, term) if term.op == "call" else _identities(scope, path)
            for kind, rewrites in enumerate((identities, series, held)):
                for proposal in (each for rewrite in rewrites for each in _forms(source, scope, placed, path, rewrite)):
                    growth = len(proposal.text) - len(spelled(proposal.old))
                    # A series takes in as much as it can, as it costs the same number of terms.
                    length = len(path) if proposal.kind == "series" else growth
                    ranked.append(((kind, not term.span.covers(finding.origin), ranks[placed], length), proposal))
    ordered = (proposal for _, proposal in sorted(ranked, key=lambda entry: entry[0]))
    return list({(each.old.span, each.text): each for each in ordered}.values())


def _paths(path: Path) -> Iterator[Path]:
    for arg in path[-1].args:
        yield from _paths((*path, arg))
    yield path


def _identities(scope: Scope, path: Path) -> Iterator[Rewrite]:
    term = path[-1]
    if path[1:] and any({term.op, path[-2].op} <= chain for chain in _CHAINS):
        return  # it is taken with the whole sum or product
    if term.op in ("+", "-"):
        yield from law_of_cosines(scope, term)
        for rewrite in stable_sums(scope, term):
            yield rewrite
            yield from (replace(rewrite, term=each.term) for each in stable_products(scope, rewrite.term))
    elif term.op in ("*", "/"):
        yield from stable_products(scope, term)
    else:
        yield from stable_calls(scope, term)


def _across_call(scope: Scope, call: Term) -> Iterator[Rewrite]:
    """The call written out, for a fault that is half in the `fn` and half in its argument, as in `f(1 - p)`."""
    if (body := scope.open(call)) is not call:
        for path in _paths((body,)):
            for rewrite in _identities(scope, path):
                yield replace(rewrite, term=replaced(body, path[-1], rewrite.term))


def _held_to_rule(source: Source, scope: Scope, finding: Finding, placed: tree.Placed, term: Term) -> Iterator[Rewrite]:
    """For `require y >= 0` and its like, `y` held to that bound."""
    rule, statement = source.statement_at(finding.span), placed.statement
    if not (rule and isinstance(rule.statement, tree.Rule) and isinstance(statement, tree.Definition | tree.Advance)):
        return
    match tree.ungrouped(rule.statement.condition):
        case tree.Binary(operator="<=" | ">=" as operator, left=subject, right=bound):
            function, bounds = "min" if operator == "<=" else "max", [bound]
        case tree.Between(operand=subject, lo=lo, hi=hi):
            function, bounds = "clamp", [lo, hi]
        case _:
            return
    if isinstance(subject, tree.Name) and subject.text == statement.name.text and rule.statement.size < 20:
        held = make(function, term, *(scope.term(bound, rule.line) for bound in bounds))
        yield Rewrite(f"clamp {subject.text} against rounding", held, kind="clamp")


def _forms(source: Source, scope: Scope, placed: tree.Placed, path: Path, rewrite: Rewrite) -> Iterator[Proposal]:
    """The rewrite as it stands if the declared ranges prove it safe, and behind a test of its signs."""
    path, new = _tidied(scope, path, rewrite.term)
    old, signed = path[-1], [term for term in rewrite.if_positive if (scope.constant(term) or 0) <= 0]
    forms = [new] if all(_always(source, old, make(">=", term, ZERO)) for term in signed) else []
    if signed and not any(_always(source, old, make("<=", term, ZERO)) for term in signed):
        tests = [make("<", *term.args, ZERO) if term.op == "neg" else make(">", term, ZERO) for term in signed]
        forms.append(make("if", reduce(lambda a, b: make("and", a, b), tests), new, old))
    needed = needed_by(path[-2], path[-2].args.index(old)) if path[1:] else LOOSEST
    for form in forms:
        if form.key != old.key:
            yield Proposal(rewrite.title, placed, old, form, spelled(form, needed), rewrite.kind)


def _tidied(scope: Scope, path: Path, new: Term) -> tuple[Path, Term]:
    """Takes in the product around the place, if some factor of it then cancels."""
    outer = path
    while outer[1:] and outer[-2].op in ("*", "/", "neg"):
        outer = outer[:-1]
    own, whole = scope.product(new), scope.product(replaced(outer[-1], path[-1], new))
    others = scope.product(outer[-1]).factors
    cancels = len(whole.factors) < len(others) - 1 + len(own.factors)
    merges = abs(own.coefficient) != 1 and abs(whole.coefficient) != abs(own.coefficient)
    return (outer, whole.term()) if outer is not path and (cancels or merges) else (path, new)


def _always(source: Source, place: Term, condition: Term) -> bool:
    """Whether the enclosure proves the condition at that place, on the whole domain."""
    probe = Edit(place.span, spelled(make("if", condition, place, place), ATOM))
    try:
        model = source.loaded.edited([probe]).model
    except ModelError:
        return False
    start = (place.span.line, place.span.column + 1)
    tests = [each.condition for each in walk(model.body) if isinstance(each, Branch) and each.span.start == start]
    return bool(tests) and not (Enclosure(model).ranges().lo[tests] == 0).any()
