"""Shrinks a failure to round numbers, the inputs that matter, and a box around it that was seen to fail.

Three stages, each of a few batches: the fewest significant digits, ddmin over the inputs, and a search outwards
along each input that is left. Rounding comes first so that the box holds the witness that is shown. Every
candidate is run before it is accepted, and the box is probed as a whole at the end.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from aporia.evidence.observations import Point
from aporia.findings.finding import Minimised
from aporia.findings.model_text import listed, range_text, rounded, roundest, short
from aporia.findings.number_text import number
from aporia.findings.oracle import Oracle
from aporia.findings.region.probes import between

# What the search for one case may cost, unless it has many inputs.
EXECUTIONS = 360
EXECUTIONS_PER_INPUT = 24
# The shares of that which may be gone after each stage. The rest is for widening the box.
_AFTER_ROUNDING, _AFTER_FREEING = 0.4, 0.7
_DIGITS = ((1, 2), (3, 4, 6), (8, 11, 14))
_WIDENING_ROUNDS = 4
# A box is verified when this many random points in it all fail: 1 time in 500, one that fails at only 90% would pass.
PROBES = 60
_FIRST_PROBES = 8
_LISTED_ELEMENTS = 3
# Round numbers are looked for in this many stretches of the region.
_FURTHER = 16
# Steps of a golden-ratio sequence spread evenly, with no pattern that a model's period would share.
_GOLDEN = 0.6180339887498949

Bounds = dict[int, tuple[float, float]]


def executions_for(inputs: int) -> int:
    return max(EXECUTIONS, EXECUTIONS_PER_INPUT * inputs)


class Minimiser:
    def __init__(
        self, oracle: Oracle, start: Point, seen: Mapping[int, tuple[float, float]], batches: int = 40
    ) -> None:
        """`seen` bounds the region where the campaign saw the failure. `batches` limits the calls to the oracle."""
        self._oracle = oracle
        self._model = oracle.observer.model
        self._space = space = oracle.observer.space
        self._start = self._point = start
        self._seen = [seen.get(index, (axis.lo, axis.hi)) for index, axis in enumerate(space.axes)]
        self._batches, self._asked = batches, 0
        self._share, self._severity = 1.0, 0.0

    def rounded(self, severity: float = 0.0) -> Point:
        """The start in the fewest digits at which it fails, and at least that badly."""
        self._share, self._severity = _AFTER_ROUNDING, severity
        self._round()
        self._look_further()
        return self._point

    def case(self, point: Point, probes: int = PROBES) -> Minimised | None:
        """With a box around the point in which so many random probes fail. None if that is only the start again."""
        self._point, self._share, self._severity = point, _AFTER_FREEING, 0.0
        kept = self._inputs_that_matter() if probes else []
        self._share = 1.0
        box = self._confirmed(self._widen(kept), probes)
        if point == self._start and all(index in box and box[index][0] == box[index][1] for index in self._space.free):
            return None
        specs, precision = self._model.inputs, self._model.precision
        return Minimised(
            {spec.name: short(value, precision) for spec, value in zip(specs, point, strict=True)},
            {specs[index].name: bounds for index, bounds in box.items()},
            self._text(box),
            self._oracle.name,
            True,
            self._oracle.queries,
            self._oracle.ledger.evaluations,
        )

    def _ask(self, points: Sequence[Point]) -> list[bool | None]:
        """As the oracle, but a point past this stage's share of the allowance counts as not failing."""
        ledger = self._oracle.ledger
        if not points or self._asked >= self._share * self._batches:
            return [False] * len(points)
        self._asked += 1
        each = max(ledger.evaluations / max(self._oracle.queries, 1), 1)
        paid = max(int((self._share * executions_for(len(self._space.free)) - ledger.spent) / each), 0)
        return self._oracle.ask(points[:paid], self._severity) + [False] * (len(points) - paid)

    def _with(self, values: Mapping[int, float]) -> Point:
        return tuple(values.get(index, value) for index, value in enumerate(self._point))

    def _round(self) -> None:
        """All inputs together to the fewest digits that still fail, and then each one further."""
        free = self._space.free
        for group in _DIGITS:
            options = [{index: self._rounder(index, (digits,))[:1] for index in free} for digits in group]
            candidates = [self._with({index: each[0] for index, each in option.items() if each}) for option in options]
            candidates = [point for point in dict.fromkeys(candidates) if point != self._point]
            if self._take_first(candidates) or not candidates:
                break
        pending = list(free)
        while options_of := {index: each for index in pending if (each := self._rounder(index, (0, 1, 2, 3, 5)))}:
            moves = [(index, each[rank]) for rank in range(8) for index, each in options_of.items() if rank < len(each)]
            best: dict[int, float] = {}
            for (index, value), fails in zip(moves, self._ask([self._with({i: x}) for i, x in moves]), strict=True):
                if fails:
                    best.setdefault(index, value)
            if not best:
                return
            first = next(iter(best))
            if len(best) > 1 and self._take_first([self._with(best)]):
                return
            self._point, pending = self._with({first: best.pop(first)}), list(best)

    def _look_further(self) -> None:
        """Where failures are scattered, the round numbers nearby may pass and others in the region fail."""

        def length(value: float) -> int:
            return len(number(short(value, self._model.precision)).partition("e")[0].replace(".", "").strip("-0"))

        options = []
        for index in self._space.free:
            if not self._space.axes[index].values and (now := length(self._point[index])) > 2:
                ends = [(rank / _FURTHER, (rank + 1) / _FURTHER) for rank in range(_FURTHER)]
                values = {self._round_value(index, *self._seen[index], *stretch) for stretch in ends}
                options += [(length(x) - now, abs(x - self._point[index]), index, x) for x in values if length(x) < now]
        self._take_first([self._with({index: value}) for _, _, index, value in sorted(options)])

    def _rounder(self, index: int, digit_counts: Sequence[int]) -> list[float]:
        """Values with fewer digits than the input has now, simplest first. No digits at all is zero."""
        axis, (lo, hi), precision = self._space.axes[index], self._seen[index], self._model.precision
        value = short(self._point[index], precision)
        options: list[float] = []
        for digits in digit_counts if value and not axis.values else ():
            if digits and value in rounded(value, digits):
                break
            if digits:
                options += rounded(value, digits)
            elif abs(value) < 1e-6 * (hi / 2 - lo / 2):  # only a tiny value becomes zero, which is often a special case
                options.append(0.0)
        inside = [axis.snap(option) for option in options if short(lo, precision) <= option <= short(hi, precision)]
        return [option for option in dict.fromkeys(inside) if option != self._point[index]]

    def _take_first(self, candidates: list[Point]) -> bool:
        failing = [point for point, fails in zip(candidates, self._ask(candidates), strict=True) if fails]
        self._point = failing[0] if failing else self._point
        return bool(failing)

    def _inputs_that_matter(self) -> list[int]:
        """ddmin: frees ever smaller groups of inputs, as long as the failure stays over their whole ranges."""
        whole = {index: (self._space.lo[index], self._space.hi[index]) for index in self._space.free}
        # Where the campaign saw an edge, there is no need to pay for seeing it again.
        doubtful = [index for index in whole if self._seen[index] == whole[index]]
        freed: Bounds = {}
        size = len(doubtful)
        while doubtful:
            groups = [doubtful[start : start + size] for start in range(0, len(doubtful), size)]
            boxes = [freed | {index: whole[index] for index in group} for group in groups]
            if holding := [group for group, holds in zip(groups, self._hold(boxes, 4), strict=True) if holds]:
                freed |= {index: whole[index] for index in holding[0]}
                rest = doubtful if size > 1 else [index for group in holding for index in group]
                doubtful = [index for index in rest if index not in freed]
            elif size == 1:
                break
            else:
                size = (size + 1) // 2
        return [index for index in whole if index not in freed]

    def _hold(self, boxes: list[Bounds], probes: int) -> list[bool]:
        """Whether each box fails at every probe that `assume` admits, and at some."""
        groups = [self._probes(box, probes) for box in boxes]
        answers = iter(self._ask([point for group in groups for point in group]))
        verdicts = [[next(answers) for _ in group] for group in groups]
        return [False not in verdict and True in verdict for verdict in verdicts]

    def _probes(self, box: Bounds, count: int) -> list[Point]:
        """Corners, of which each pair of inputs gets all four where the count allows, and points inside."""
        wide = [index for index, (lo, hi) in box.items() if lo < hi]
        ranks = range(len(wide))
        patterns = [
            [0] * len(wide),
            *([rank >> bit & 1 for rank in ranks] for bit in range(len(wide[1:]).bit_length())),
        ]
        if len(wide) == 3:
            patterns.append([0, 1, 1])
        corners = [[float(end != flip) for end in row] for row in patterns for flip in (0, 1)][: count - 2]
        inner = range(1, 1 + max(count - len(corners), 2))
        shares = corners + [[(0.3 + turn * _GOLDEN * (1 + rank) ** 0.5) % 1 for rank in ranks] for turn in inner]
        axes = self._space.axes
        points = [
            self._with({index: axes[index].between(*box[index], share) for index, share in zip(wide, row, strict=True)})
            for row in shares
        ]
        return list(dict.fromkeys(points))

    def _widen(self, kept: list[int]) -> Bounds:
        """Searches outwards from the witness, on both sides of every input at once, through round numbers."""
        failing = {(index, side): self._point[index] for index in kept for side in (0, 1)}
        outer = {(index, side): self._seen[index][side] for index, side in failing}
        for turn in range(_WIDENING_ROUNDS):
            tries = {key: self._between(key[0], failing[key], limit, turn) for key, limit in outer.items()}
            # Taking turns shares a short allowance fairly.
            moves = [(key, values[rank]) for rank in range(4) for key, values in tries.items() if rank < len(values)]
            outer = {key: limit for key, limit in outer.items() if tries[key]}
            stopped = set()
            answers = self._ask([self._with({index: value}) for (index, _), value in moves])
            for (key, value), fails in zip(moves, answers, strict=True):
                if key in stopped:
                    continue
                if fails:
                    failing[key] = value
                else:
                    outer[key] = value
                    stopped.add(key)
            # An end that has been reached, or all but, needs no more.
            outer = {key: limit for key, limit in outer.items() if key in stopped or turn}
        return {index: (failing[index, 0], failing[index, 1]) for index in kept}

    def _between(self, index: int, start: float, end: float, turn: int) -> list[float]:
        """Round values from `start` towards `end`; the first time, up to it."""
        is_first = not turn
        stretches = [(0.4, 0.6), (0.97, 0.999), (1.0, 1.0)] if is_first else [(0.15, 0.35), (0.4, 0.6), (0.65, 0.85)]
        if turn > 1 and start == self._point[index]:
            # Nothing has failed on this side yet, so the region may be thin.
            stretches = [(0.002, 0.006), (0.02, 0.06), (0.15, 0.35)]
        axis = self._space.axes[index]
        if is_first and axis.snap(float(number(end, 4))) != end and end not in (axis.lo, axis.hi):
            stretches.pop()
        values = [self._round_value(index, start, end, *stretch) for stretch in stretches]
        return [value for value in dict.fromkeys(values) if value != start and (is_first or value != end)]

    def _round_value(self, index: int, start: float, end: float, near: float, far: float) -> float:
        axis = self._space.axes[index]
        inner, outer = axis.between(start, end, near), axis.between(start, end, far)
        return (
            outer if axis.values or inner == outer else axis.snap(roundest(min(inner, outer), max(inner, outer), outer))
        )

    def _confirmed(self, box: Bounds, probes: int) -> Bounds:
        """The box, drawn in towards the witness until all of its probes fail. An input that is left out is free."""
        whole = {index: (self._space.lo[index], self._space.hi[index]) for index in self._space.free}
        point = {index: (self._point[index], self._point[index]) for index in whole}
        # The inputs that seemed not to matter are the last to be doubted.
        trials = [whole | self._drawn_in(box, share) for share in (1.0, 0.5, 0.2, 0.05)]
        trials += [whole | {index: point[index] for index in box}]
        trials += [self._drawn_in(whole | box, share) for share in (0.5, 0.2, 0.05, 0.01)]
        distinct = [trial for rank, trial in enumerate(trials) if trial != point and trial not in trials[:rank]]
        for trial in distinct if probes else ():
            # A few probes refute most boxes, so the rest are paid for only after them.
            first = self._probes(trial, _FIRST_PROBES + 2 if len(box) > 2 else _FIRST_PROBES)
            rest = self._random_points(trial, probes)
            if False not in self._oracle.ask(first + rest[:_FIRST_PROBES]) and self._all_fail(rest):
                return {index: bounds for index, bounds in trial.items() if bounds != whole[index]}
        return point

    def _drawn_in(self, box: Bounds, share: float) -> Bounds:
        def end(index: int, value: float) -> float:
            return value if share == 1 else self._round_value(index, self._point[index], value, 0.7 * share, share)

        return {index: (end(index, lo), end(index, hi)) for index, (lo, hi) in box.items()}

    def _random_points(self, box: Bounds, count: int) -> list[Point]:
        points = np.tile(self._point, (count, 1))
        positions = np.random.default_rng(self._oracle.queries).random(points.shape)
        for index, (lo, hi) in box.items():
            points[:, index] = between(self._space.axes[index], np.array(lo), np.array(hi), positions[:, index])
        return list(map(tuple, points.tolist()))

    def _all_fail(self, points: list[Point]) -> bool:
        """All that `assume` admits, which must be half of them."""
        answers = self._oracle.ask(points)
        return False not in answers and 2 * answers.count(True) >= len(answers)

    def _text(self, box: Bounds) -> str:
        specs, precision = self._model.inputs, self._model.precision
        groups: dict[str, list[int]] = {}
        for index in self._space.free:
            groups.setdefault(specs[index].whole_name, []).append(index)
        parts, free = [], []
        for name, members in groups.items():
            held = [index for index in members if index in box]
            if len(held) > 1 and held == members and len({box[index] for index in held}) == 1:
                parts.append("each of " + range_text(replace(specs[held[0]], name=name), *box[held[0]], precision))
            elif len(held) > _LISTED_ELEMENTS:
                is_fixed = all(box[index][0] == box[index][1] for index in held)
                parts.append(f"{len(held)} elements of {name} {'as in' if is_fixed else 'near'} the witness")
            else:
                parts += [range_text(specs[index], *box[index], precision) for index in held]
            if held != members:
                free.append(f"other element of {name}" if held else name)
        return ", ".join([*parts, f"any {listed(free)}"] if free else parts)
