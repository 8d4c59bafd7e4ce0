"""Finds forms of an expression that are accurate at one point."""

from collections.abc import Iterator

from aporia.execute.executor import Checkpoint
from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Term, apply, number
from aporia.repair.algebra.egraph import EClass, EGraph
from aporia.repair.algebra.flat import PRODUCTS, SUMS, simplified, with_fewer_signs
from aporia.repair.algebra.identities import FOR_ACCURACY, REARRANGING
from aporia.repair.algebra.probe import HARMLESS_BITS, Probe
from aporia.repair.algebra.rearranging import Rewrite, cancelling, multiplied_out, paired, rescaled
from aporia.repair.algebra.series import guarded_series, small_values

# Each round goes one rewrite deeper. Few real formulas need more, or more terms than this.
_ROUNDS = 7
_MOST_TERMS = 800
_WORK_OF_A_SERIES = 40  # it takes about as long as so many terms
# Of each faulty part, this many forms are handed back; of the faulty parts, this many get a series.
_MOST_FORMS = 6
_MOST_SERIES = 3

Change = tuple[Term, str]  # the whole expression anew, and the title of the rewrite


class Rewriter:
    def __init__(self, expression: Term, probe: Probe, checkpoint: Checkpoint) -> None:
        self._expression, self._probe, self._checkpoint = expression, probe, checkpoint
        self._written = {part for whole in (expression, *probe.definitions.values()) for part in whole.parts()}
        self._faulty = list(dict.fromkeys(faulty_parts(expression, probe)))
        self._graph = EGraph(probe, self._written)
        self.shorter_series: dict[Term, list[Term]] = {}  # for each series, those of fewer terms with their tests
        self._is_solved, self._series_count = False, 0
        self._expanded: set[Term] = set()
        self._rearranged: set[Term] = set()  # these are not rearranged again
        self._identities = [each for each in FOR_ACCURACY if not each.operators & probe.arithmetic.lacking]

    @property
    def work(self) -> int:
        return len(self._graph.classes) + _WORK_OF_A_SERIES * self._series_count

    def identities(self) -> Iterator[Change]:
        graph = self._graph
        parts = [part for part in self._faulty if graph.add(part)]
        graph.settle()
        spare_rounds = 1  # once an accurate form is known, to look for a shorter one
        for _ in range(_ROUNDS):
            if parts and graph.classes[parts[0]].is_accurate:
                spare_rounds -= 1
            if not parts or spare_rounds < 0:
                break
            for member in self._worth_expanding(parts):
                if self.work < _MOST_TERMS:
                    self._checkpoint()
                    self._expand(member)
            graph.settle()
        for part in parts:
            graph.revisit(graph.classes[part].best.term)
        graph.settle()
        self._is_solved = bool(parts) and graph.classes[parts[0]].is_accurate
        for part in parts:
            own = graph.classes[part]
            forms = [min(graph.forms_of(member), key=lambda form: form.cost) for member in own.members]
            for form in sorted([own.best, *forms], key=lambda form: form.cost)[:_MOST_FORMS]:
                if form.term is not part:
                    yield from ((each, form.reason) for each in self._put(part, form.term))

    def series(self) -> Iterator[Change]:
        """Of the outermost faulty parts and of the innermost, unless `identities` has found an accurate form."""
        if self._is_solved:
            return
        parts = [part for part in self._faulty if part.op != "if" and not part.text and self._probe.is_in_range(part)]
        for part in dict.fromkeys([*parts[: _MOST_SERIES - 1], *parts[-1:]]):
            for small in small_values(part, self._probe):
                self._checkpoint()
                self._series_count += 1
                found = list(guarded_series(part, small, self._probe))
                for count, new in enumerate(found):
                    self.shorter_series[new.args[1]] = found[:count]
                    yield self._expression.replaced({part: new}), ""

    def clamps(self) -> Iterator[Change]:
        """For an operand that only rounding takes out of its function's domain."""
        for part in self._faulty:
            lo, hi = OPERATORS[part.op].domain if part.op in OPERATORS else (0, 0)
            if lo < hi and not lo <= self._probe.rounded(held := part.args[0]) <= hi:
                held = apply("max", held, number(lo))
                held = apply("min", held, number(hi)) if hi < float("inf") else held
                title = f"clamp the argument of {part.op} against rounding"
                yield self._expression.replaced({part: part.with_args(held, *part.args[1:])}), title

    def _worth_expanding(self, parts: list[Term]) -> list[Term]:
        """The members of the faulty classes, and below them those whose being accurate would be of use."""
        graph = self._graph
        pending: dict[EClass, None] = dict.fromkeys(graph.classes[part] for part in parts)
        queue, members = list(pending), []
        for own in queue:
            for member in own.members:
                if member not in self._expanded:
                    members.append(member)
                operands = graph.operands(member)
                if graph.own_bits(member) <= 2 * HARMLESS_BITS or not all(each.is_in_range for each in operands):
                    fresh = [each for each in operands if not each.is_accurate and each not in pending]
                    pending |= dict.fromkeys(fresh)
                    queue += dict.fromkeys(fresh)
        return members

    def _expand(self, member: Term) -> None:
        self._expanded.add(member)
        graph = self._graph
        for identity, new in list(graph.rewrites(member, self._identities)):
            graph.equate(member, new, identity.title)
        for title, new in list(self._algebra(member)) if member not in self._rearranged else ():
            if title in REARRANGING and new not in graph.classes:
                self._rearranged.add(new)
            graph.equate(member, new, title)

    def _algebra(self, member: Term) -> Iterator[Rewrite]:
        graph, probe = self._graph, self._probe
        if member.op not in (*SUMS, *PRODUCTS) or member.op == "neg":
            return
        if not all(each.is_in_range for each in graph.operands(member)):
            yield from rescaled(member, graph)
        if member.op in SUMS and graph.own_bits(member) + probe.bits(member) > HARMLESS_BITS:
            yield from cancelling(member, probe)
        elif member in self._written:
            yield from paired(member, graph)
            yield from multiplied_out(member, probe)

    def _put(self, old: Term, new: Term) -> Iterator[Term]:
        """The expression with the new part in it, and again with what then cancels left out."""
        whole = self._expression.replaced({old: new})
        yield self._tidied(whole)
        yield self._tidied(whole.mapped(self._shortened))

    def _shortened(self, _: Term, term: Term) -> Term:
        return term if term in self._written else min(simplified(term), term, key=lambda each: each.size)

    def _tidied(self, term: Term) -> Term:
        return term.mapped(lambda _, part: part if part in self._written else with_fewer_signs(part))


def faulty_parts(term: Term, probe: Probe) -> Iterator[Term]:
    """The term if it is inaccurate, then likewise what is written in it: outermost first, and only the arms taken."""
    if probe.bits(term) > HARMLESS_BITS:
        yield term
        for part in [probe.passed_on(term) or term] if term.op == "if" else term.written:
            yield from faulty_parts(part, probe)
