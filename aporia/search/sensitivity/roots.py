"""Closes in on the roots and poles of each result, and of the sums and divisors that feed it.

Beside a root a value is small while its rounding error is not, so it may have no right digit there, and only there.
Such a sliver is a few thousand floats wide, and no sample falls into it. But a change of sign gives it away from afar,
and so it does a pole.

Most functions have their roots near 1, whatever range they are given. So a wide range is also scanned by decades.
"""

import math
from collections import defaultdict
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from aporia.atlas.tree import Proof
from aporia.evidence.margins import MarginKind
from aporia.evidence.space import Axis
from aporia.execute.executor import Floats, Ints
from aporia.ir.formats import FORMATS
from aporia.search.coverage import as_points
from aporia.search.lines import narrow, staircase
from aporia.search.state import Search
from aporia.search.tasks import Task, moved

# Shares of the budget. The default limit excuses most errors beside a root, as the problem is ill-conditioned there.
_SHARE_FOR_RULES, _SHARE_BY_DEFAULT = 0.3, 0.05
_SCANS, _SCAN_SHARE = 3, 0.4  # how many scans there are at most, and their part of that share
_VISIT_COST = 20  # the evaluations that one root usually takes, besides one for each input
_VISIT_GAIN = 12.0
_FIRST_ROUND = 3  # by then the proofs have shown which results need no search
_MOST_RESULTS = 32
_WIDE = 30  # a range is scanned by decades if its far end is this many times further from zero than its near end
_ORDINARY_DECADES, _ORDINARY_SHARE = (-1.5, 1.5), 0.6  # where that share of a scan goes, as far as the range reaches
_DECADES_UNDER = 4  # how far a scan towards zero goes under 1, or under the far end if that is smaller
# A rule excuses no error for being small, so this share of a scan for one goes on down to the least normal float.
_TINY_SHARE = 0.1
_PAIRS_PER_SIGNAL = 4  # with several inputs, the roots form a surface, and a few places on it tell as much as many
_NEIGHBOURS = (1, 3, 20)  # spacings from a root: the floats nearest to it may be right by luck


class RootFunction(NamedTuple):
    """A signed value that each observation records."""

    is_result: bool  # or else a margin
    column: int
    inputs: tuple[int, ...]  # the free ones that it depends on


class SignChange(NamedTuple):
    signal: RootFunction
    first: int  # observations
    second: int


class RootVisits:
    def __init__(self, search: Search) -> None:
        self._search = search
        judges = search.judges
        operations = map(judges.flow.operation, judges.flow.definitions)
        compared = [operand for each in operations if each and each.operator == "near" for operand in each.operands]
        feeding = judges.flow.upstream(compared)
        # `a ~ b` is relative too, so it may break beside a root of its sides.
        self._is_compared = np.array([result.register in feeding for result in judges.model.results], bool)
        self._samples: list[int] = []
        self._queue: list[SignChange] = []
        self._visited: dict[RootFunction, list[tuple[float, float]]] = defaultdict(
            list
        )  # the stretches of a single input
        self._scans, self._spent, self._is_scanning = 0, 0, False

    def next_task(self) -> Task | None:
        search = self._search
        is_over = not self._queue and self._scans == _SCANS
        if is_over or self._is_scanning or search.round < _FIRST_ROUND or search.is_closing:
            return None
        results = self._open_results()
        has_rule = (search.judges.accuracy.declared | self._is_compared)[results].any()
        allowance = (_SHARE_FOR_RULES if has_rule else _SHARE_BY_DEFAULT) * search.ledger.budget
        if not results or self._spent >= allowance:
            self._queue, self._scans = [], _SCANS
            return None
        if self._queue:
            change = self._queue.pop(0)
            self._spent += _VISIT_COST + len(change.signal.inputs)
            return self._visit(change)
        self._scans += 1
        self._is_scanning = True
        return self._scan(results, int(_SCAN_SHARE * allowance / _SCANS), _TINY_SHARE if has_rule else 0.0)

    def _open_results(self) -> list[int]:
        """Those that may yet break a limit or a `~`. Once some result has, only the first scan is followed up."""
        search, accuracy = self._search, self._search.judges.accuracy
        is_open = accuracy.judged & ~accuracy.proved
        if search.atlas.root.proof is not Proof.HOLDS:
            is_open = is_open | self._is_compared
        if self._scans and not self._queue:
            is_open = is_open & (search.observations.witness_counts[search.judges.causes.columns["inaccurate"]] == 0)
        return sorted(np.flatnonzero(is_open).tolist(), key=lambda index: not accuracy.declared[index])[:_MOST_RESULTS]

    def _scan(self, results: list[int], count: int, tiny_share: float) -> Task:
        search = self._search
        wide = [index for index in search.scalars if _is_wide(search.space.axes[index])]
        rows = search.space.points_at(search.rng.random((count if wide else 0, len(search.space.axes))))
        least = FORMATS[search.judges.model.precision].smallest_normal
        for index in wide:
            rows[:, index] = _by_decades(search.space.axes[index], count, tiny_share, least, search.rng)
        self._spent += len(rows)
        self._samples += yield as_points(rows)
        self._plan(results)
        self._is_scanning = False
        return float(len(rows))

    def _plan(self, results: list[int]) -> None:
        """The results' own changes of sign go first. Within each kind, the signals take turns."""
        search = self._search
        samples = np.array(list(dict.fromkeys(self._samples + search.spread)), np.int64)
        samples = samples[~search.observations.table.excluded[samples]]
        planned: dict[tuple[int, int], SignChange] = {}
        for signals in self._signals(results):
            for turn in zip_longest(*(self._sign_changes(signal, samples) for signal in signals)):
                for change in filter(None, turn):
                    planned.setdefault((change.first, change.second), change)
        self._queue = list(planned.values())

    def _signals(self, results: list[int]) -> tuple[list[RootFunction], list[RootFunction]]:
        """The results, and the margins that feed them."""
        search, judges = self._search, self._search.judges
        registers = [judges.model.results[index].register for index in results]
        feeding = judges.flow.upstream(registers).difference(registers)

        def free(inputs: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(index for index in inputs if index in search.space.free)

        own = [
            RootFunction(True, index, free(judges.flow.inputs_of(register)))
            for index, register in zip(results, registers, strict=True)
        ]
        margins = [
            RootFunction(False, column, free(margin.inputs))
            for column, margin in enumerate(judges.margins)
            if margin.kind in (MarginKind.POLE, MarginKind.CANCELLATION) and not feeding.isdisjoint(margin.about)
        ]
        return own, margins[::-1]  # what is computed last is nearest to the result

    def _values(self, signal: RootFunction) -> Floats:
        table = self._search.observations.table
        return (table.results if signal.is_result else table.margins)[:, signal.column]

    def _sign_changes(self, signal: RootFunction, samples: Ints) -> list[SignChange]:
        search, values = self._search, self._values(signal)
        if all(search.space.axes[index].discrete for index in signal.inputs):
            return []
        if len(signal.inputs) == 1:
            return self._along_line(signal, samples[values[samples] != 0])
        usable = search.rng.permutation(samples[np.isfinite(values[samples])])
        above, below = usable[values[usable] > 0].tolist(), usable[values[usable] < 0].tolist()
        return [SignChange(signal, *pair) for pair in zip(above[:_PAIRS_PER_SIGNAL], below, strict=False)]

    def _along_line(self, signal: RootFunction, samples: Ints) -> list[SignChange]:
        """Between neighbouring samples. Each decade of each sign gives one before any gives two."""
        search = self._search
        places = search.observations.table.points[:, signal.inputs[0]]
        samples = samples[np.argsort(places[samples], kind="stable")]
        values = self._values(signal)[samples]
        signs = np.where(np.isfinite(values), np.sign(values), 0.0)
        decades: dict[tuple[bool, int], list[SignChange]] = defaultdict(list)
        for at in search.rng.permutation(np.flatnonzero(signs[:-1] * signs[1:] < 0)).tolist():
            first, second = samples[at : at + 2].tolist()
            lo, hi = float(places[first]), float(places[second])
            if not any(start <= hi and lo <= end for start, end in self._visited[signal]):
                far_end = max(lo, hi, key=abs)
                decades[far_end < 0, math.frexp(far_end)[1] // 3].append(SignChange(signal, first, second))
        return [change for turn in zip_longest(*decades.values()) for change in turn if change]

    def _visit(self, change: SignChange) -> Task:
        search, (signal, first, second) = self._search, change
        points, causes = search.observations.points, search.judges.causes.columns["inaccurate"]
        if len(signal.inputs) == 1:
            self._visited[signal].append((points[first][signal.inputs[0]], points[second][signal.inputs[0]]))

        def value(observation: int) -> float:
            return float(self._values(signal)[observation])

        def is_inner(observation: int) -> bool:
            return math.copysign(1, value(first)) * value(observation) > 0

        def is_enough(observation: int) -> bool:
            return value(observation) == 0 or bool(search.observations.table.failed[observation, causes].any())

        axes = search.random.sample(signal.inputs, len(signal.inputs))
        bracket = yield from staircase(search, first, second, axes, is_inner)
        if bracket is None or search.space.axes[bracket.axis].discrete:
            return 0.0
        scale = 2 * max(abs(value(bracket.inner)), abs(value(bracket.outer)))

        def guide(observation: int) -> float:
            """About the value itself near a root, and its reciprocal near a pole, so that secants find either."""
            share = value(observation) / scale
            return share / (1 + share * share)

        bracket = yield from narrow(search, bracket, is_inner, guide, search.line_rounds, is_enough=is_enough)
        if not (search.failed(bracket.inner) or search.failed(bracket.outer)):
            axis, root = search.space.axes[bracket.axis], points[bracket.outer]
            place = root[bracket.axis]
            steps = [(axis.step(place, side) - place) * count for side in (-1, 1) for count in _NEIGHBOURS]
            yield [moved(root, bracket.axis, axis.snap(place + step)) for step in steps]
        return _VISIT_GAIN


def _is_wide(axis: Axis) -> bool:
    """Whether even samples leave whole decades out."""
    nearest = abs(axis.snap(0.0))
    return not (axis.discrete or axis.log) and max(-axis.lo, axis.hi) > _WIDE * nearest


def _by_decades(axis: Axis, count: int, tiny_share: float, least: float, rng: np.random.Generator) -> Floats:
    """Values of each sign that the range has, evenly spread in their logarithm, and closer together near 1."""
    sides = [(sign, end) for sign, end in ((-1.0, -axis.lo), (1.0, axis.hi)) if end > 0]
    nearest, values = abs(axis.snap(0.0)), []
    for sign, end in sides:
        top = math.log10(end)
        bottom = max(min(top, 0) - _DECADES_UNDER, math.log10(nearest) if nearest else -math.inf)
        low, high = np.clip(_ORDINARY_DECADES, bottom, top)
        ordinary = int(_ORDINARY_SHARE * count / len(sides)) if low < high else 0
        deepest = math.log10(max(nearest, least))
        tiny = int(tiny_share * count / len(sides)) if deepest < bottom else 0
        others = -(-count // len(sides)) - ordinary - tiny
        for start, stop, number in ((low, high, ordinary), (bottom, top, others), (deepest, bottom, tiny)):
            shares = (np.arange(number) + rng.random(number)) / max(number, 1)
            values += [axis.snap(value) for value in (sign * 10.0 ** (start + (stop - start) * shares)).tolist()]
    return rng.permutation(np.array(values))[:count]
