"""What a run on boxes shows of its values: ranges, round-off errors, and slopes by the inputs."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.conditioning import best_conditioned
from aporia.execute.enclosure.flips import Flips
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.propagation import SLACK, ErrorBound, over
from aporia.execute.enclosure.proving import ProvingDomain
from aporia.execute.enclosure.roundoff import ErrorTerm
from aporia.execute.executor import Bools, Floats
from aporia.execute.walk.walker import Walker
from aporia.ir.model import Register
from aporia.ir.operators import OPERATORS

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# A mean-value form takes in this many nodes at most: about 0.1 s.
_MOST_NODES = 1000
# Each node keeps a dozen figures for each box: some 80 MB.
_MOST_ERRORS = 400_000


def _quietly(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(method)
    def quiet(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with np.errstate(all="ignore"):
            return method(*arguments, **options)

    return quiet


class Measures:
    """One entry for each box. All is said of the admitted points whose runs get to the end."""

    def __init__(self, domain: ProvingDomain, walker: Walker[Interval]) -> None:
        self.excluded: Bools = walker.excluded  # no point is admitted, and the other figures mean nothing
        self.may_stop: Bools = domain.may_raise.any(axis=0) | walker.halted
        self.is_whole: Bools = ~(domain.may_exclude | self.may_stop)  # every point is admitted and gets to the end
        self.is_overworked = domain.has_forgotten  # a loop had too many passes to follow
        self.work: int = len(walker.registers) + walker.work + domain.trial_work  # instructions followed
        self.may_raise: Bools = domain.may_raise  # [error, box]
        self.may_not_converge: Bools = (
            walker.unconverged.T if walker.plan.loops else domain.may_raise[:0]
        )  # [loop, box]
        self._domain, self._registers = domain, walker.registers
        self._errors = domain.errors
        self._zeros = np.zeros(len(self.excluded))
        inputs = list(zip(walker.plan.model.inputs, domain.inputs, strict=False))
        are_equal = domain.tightener.are_equal
        self._flips = Flips(domain.decisions, domain.made, inputs, domain.errors, are_equal, len(self.excluded))

    @property
    def most_boxes(self) -> int:
        """How many boxes a run like this one may be given."""
        return max(_MOST_ERRORS // self.work, 1)

    def value(self, register: Register) -> Interval:
        return self._registers[register]  # type: ignore[no-any-return]

    @_quietly
    def tightest(self, register: Register) -> Interval:
        return self._domain.tightener.tightest(self.value(register), _MOST_NODES)

    @_quietly
    def best_conditioned(self, register: Register) -> Interval:
        """Dearer than `tightest`, and far narrower where terms cancel."""
        domain = self._domain
        return best_conditioned(self.value(register), domain.scratch_errors, domain.taylor_forms(), domain.encloser)

    @_quietly
    def error(self, register: Register) -> ErrorBound:
        """By the pass forwards alone, which all registers share."""
        relative, absolute = self._errors.of(self.value(register)).error
        return ErrorBound(relative + self._zeros, np.where(self._flips.upstream_of(register), np.inf, absolute))

    @_quietly
    def absolute(self, register: Register, backwards: bool = True) -> Floats:
        node = self.value(register)
        along_path = self._errors.absolute(node) if backwards else self._errors.of(node).total
        return np.where(self._flips.upstream_of(register), np.inf, along_path)

    @_quietly
    def relative(self, register: Register, absolute: Floats, value: Interval) -> Floats:
        """As a share of the exact value, from bounds on the absolute error and on the float."""
        # error <= s |float| gives error <= s / (1 - s) |exact|.
        least, error = reals.least_size(reals.of(value)), self.error(register)
        share = np.minimum(over(absolute, least), error.relative + over(error.absolute, least)) * SLACK
        return np.where(share < 0.5, share / (1 - share) * SLACK, np.inf)

    @_quietly
    def terms(self, register: Register) -> list[ErrorTerm]:
        return self._errors.terms(self.value(register))

    @_quietly
    def first_flip(self, register: Register, box: int) -> Interval | None:
        """The decision that alone keeps this value from having an error bound in this box."""
        return None if self._is_lost(self.value(register), box) else self._flips.first(register, box)

    @_quietly
    def first_lost(self, register: Register, box: int) -> Interval:
        """On the way to a value with no error bound in this box, a node that has none though its operands have."""
        node = self.value(register)
        self._errors.of(node)
        while source := next((each for each in self.sources(node, box) if self._is_lost(each, box)), None):
            node = source
        return node

    @_quietly
    def slope(self, register: Register, index: int) -> Floats:
        """Encloses the exact value's rise over the input's, between any two points that differ in that input alone."""
        root, varied = self.value(register), self._domain.inputs[index].identity
        unknown = ~np.isfinite(self.absolute(register, backwards=False))
        order = graph.ancestry([root], lambda node: node.operands)
        moved: set[Interval] = set()
        for node in order:
            if node.name in ("", "take", "gather"):
                return reals.around(self._zeros + np.inf)
            if node.identity == varied or not moved.isdisjoint(node.operands):
                moved.add(node)

        def edges(node: Interval) -> graph.Edges:
            is_smooth = node.name in OPERATORS and not OPERATORS[node.name].whole
            numbers = node.operands[1:] if node.name == "select" else node.operands
            return self._errors.edges(node, [each for each in numbers if each in moved]) if is_smooth else ()

        total = reals.around(self._zeros)
        for node, weight in graph.adjoints(order, [(root, 1)], edges).items():
            if node.identity == varied:
                total = reals.add(total, weight)
            elif node in moved and (node.name == "select" or OPERATORS[node.name].whole):
                step = node.operands[0] if node.name == "select" else node
                if step in moved:
                    unknown |= (reals.size(weight) > 0) & (step.lo != step.hi)
        return reals.unknown_where(unknown, total)

    def sources(self, node: Interval, box: int) -> list[Interval]:
        """The numbers that it is made from in this box."""
        if node.name == "select":
            truth, then, otherwise = node.operands
            return [arm for arm, is_taken in ((then, truth.hi[box]), (otherwise, not truth.lo[box])) if is_taken]
        return list(node.operands) if node.name in OPERATORS and not OPERATORS[node.name].whole else []

    def _is_lost(self, node: Interval, box: int) -> bool:
        return not np.isfinite(self._errors.of(node).total + self._zeros)[box]
