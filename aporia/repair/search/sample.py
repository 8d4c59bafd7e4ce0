"""Points with the formula's exact value at each, and how far any version of it is from them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from flint import arb, ctx

from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.execute.terms import Arithmetic, Evaluator
from aporia.ir.terms import Term
from aporia.records import record
from aporia.repair.algebra.probe import ALL_WRONG, NO_VALUE, Probe
from aporia.repair.search.programs import Program

# The precisions at which an exact value is sought, and the bits that settle it.
_PRECISIONS = (256, 1024, 4096)
_SETTLED_BITS = 70
# A point with no value, such as 0 / 0, is approached from two directions, by steps of 2^-this.
_APPROACHES = (110, 150)
# An error is explained by the last digits of the free names if it is under this many times their effect.
_CONDITIONING_FACTOR = 64
# The values that are kept for the next version to share.
_MOST_KEPT = 6000
# Outside the ranges, the original is right if it keeps half of its bits. Another version may then lose this many bits
# more than it does, or this share of all the bits.
_FURTHER_BITS, _HARMLESS_SHARE = 3.0, 0.25
# An error of this share of the bits can be seen. It comes from a name if it is within so many bits of the name's own.
_VISIBLE_SHARE, _INHERITED_BITS = 0.38, 3.0


@record
class Rows:
    """The values of the formula's free names, at each point."""

    columns: Mapping[Term, Floats]
    weights: Floats
    breaks_a_rule: Bools  # there, however small a value is, its error matters
    has_exact_inputs: Bools  # there, an error is a loss even if the last digits of the free names would explain it
    is_outside: Bools  # of the ranges: there a version need only be right if the original is

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: Any) -> "Rows":
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Rows(columns, *(each[chosen] for each in self._marks))

    def __add__(self, other: "Rows") -> "Rows":
        columns = {name: np.concatenate([values, other.columns[name]]) for name, values in self.columns.items()}
        return Rows(columns, *map(np.concatenate, zip(self._marks, other._marks, strict=True)))

    @property
    def _marks(self) -> tuple[Any, ...]:
        return self.weights, self.breaks_a_rule, self.has_exact_inputs, self.is_outside


@record
class Tolerance:
    """What the formula is held to."""

    failing_bits: float  # a point with more wrong bits would be a finding
    free_bits: float  # so many count as none
    floor: float = 0.0  # an error is set against this, where the value itself is smaller
    conditioning_passes: bool = False  # an error that the last digits of the free names would explain is no finding


class Sample:
    def __init__(
        self,
        original: Program,
        rows: Rows,
        arithmetic: Arithmetic,
        tolerance: Tolerance,
        checkpoint: Checkpoint,
        read_elsewhere: Sequence[Term] = (),
    ) -> None:
        self.original, self.arithmetic, self.tolerance = original, arithmetic, tolerance
        self._columns = {name: values.astype(arithmetic.kind) for name, values in rows.columns.items()}
        # A constant or a count is exact, and may have to stay whole.
        self._moving = [name for name, each in rows.columns.items() if (each != each[:1]).any() and (each % 1).any()]
        self._kept: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        count = len(rows.weights)
        self.exact = np.full(count, np.nan)  # NaN where there is none, nor a limit
        self._precisions = np.zeros(count, np.int64)
        self._is_limit = np.zeros(count, bool)
        effects = np.zeros(count)
        for row in range(count):
            checkpoint()
            if all(math.isfinite(values[row]) for values in self._columns.values()):
                self._settle(row)
            if (tolerance.conditioning_passes or rows.is_outside[row]) and math.isfinite(self.exact[row]):
                effects[row] = self._effect_of_last_digits(row)
        # At an infinite argument, the original's own value counts as right. So does an infinity at a pole.
        own = self.values(original.root, original)
        is_at_infinity = rows.is_outside & np.logical_or.reduce([np.isinf(each) for each in self._columns.values()])
        self._infinities = np.where(rows.is_outside & np.isinf(own) & np.isnan(self.exact), own, 0.0)
        self.exact[is_at_infinity] = own[is_at_infinity]
        self.is_judged: Bools = (self._precisions > 0) | (is_at_infinity & ~np.isnan(own))
        total = max(rows.weights[self.is_judged].sum(), 1e-9)
        self.weights: Floats = np.where(self.is_judged, rows.weights, 0) / total
        self.exact[np.abs(self.exact) > arithmetic.format.largest] = np.nan
        sizes = np.maximum(np.abs(self.exact), np.where(rows.breaks_a_rule | rows.is_outside, 0.0, tolerance.floor))
        self._units = np.maximum(sizes, arithmetic.format.smallest_normal) * 2 * arithmetic.format.unit
        self._units = np.fmax(self._units, np.where(rows.has_exact_inputs, 0, effects))
        explained = np.log2(1 + _CONDITIONING_FACTOR * effects / self._units)
        self.failing_bits: Floats = (
            np.minimum(np.fmax(explained, tolerance.failing_bits), NO_VALUE) - tolerance.free_bits
        )
        self.is_outside = rows.is_outside
        old, every = self.bits(original), arithmetic.format.bits
        allowed = np.fmin(np.fmax(explained, _HARMLESS_SHARE * every), every / 2) - tolerance.free_bits
        allowed = np.where(old + tolerance.free_bits < every / 2, np.fmax(allowed, old + _FURTHER_BITS), np.inf)
        self.failing_bits = np.where(rows.is_outside, allowed, self.failing_bits)
        if read_elsewhere:
            self._keep_inherited_errors(old + tolerance.free_bits, read_elsewhere)

    def _keep_inherited_errors(self, old_bits: Floats, read_elsewhere: Sequence[Term]) -> None:
        """Outside the ranges, a version must give the original's very value where that is off because a name is.

        Other code reads the same name, so the two errors may cancel, as in `x / (x - 1)` for a large `x`.
        """
        visible = _VISIBLE_SHARE * self.arithmetic.format.bits
        old = self.values(self.original.root, self.original)
        for row in np.flatnonzero(
            self.is_outside & (old_bits > visible) & (old_bits < NO_VALUE) & ~np.isnan(self.exact)
        ):
            with self.probe(int(row), self.original) as probe:
                inherited = max(map(probe.bits, read_elsewhere))
            if old_bits[row] - _INHERITED_BITS < inherited < ALL_WRONG:
                self.exact[row], self.failing_bits[row] = old[row], visible - self.tolerance.free_bits

    def bits(self, program: Program) -> Floats:
        """How many bits are wrong at each point. Where the formula has no value, it is wrong to give one."""
        got = self.values(program.root, program)
        wrong = np.minimum(np.log2(1 + np.abs(got - self.exact) / self._units), ALL_WRONG)
        is_finite, has_value = np.isfinite(got), ~np.isnan(self.exact)
        bits: Floats = np.where(
            is_finite == has_value, np.where(has_value, wrong - self.tolerance.free_bits, 0), NO_VALUE
        )
        bits[(self._infinities != 0) & (got != self._infinities)] = NO_VALUE
        return np.where(self.is_judged, np.maximum(bits, 0), 0)

    def values(self, term: Term, program: Program) -> Any:
        if len(self._kept) > _MOST_KEPT:
            self._kept.clear()
        return Evaluator(self.arithmetic, program.definitions, self._columns, len(self.exact), self._kept).rounded(term)

    def spread(self, row: int) -> float:
        """How far the point's values are from 1, in binades. The algebra is surest at a moderate point."""
        sizes = [abs(math.log2(abs(values[row]))) if values[row] else 40 for values in self._columns.values()]
        return max(sizes, default=0.0) + (20 if self._is_limit[row] else 0)

    @contextmanager
    def probe(self, row: int, program: Program, closed: Mapping[Term, Any] | None = None) -> Iterator[Probe]:
        """`closed` gives floats for names that are to count as free."""
        with _precision(min(2 * int(self._precisions[row]), _PRECISIONS[-1])):
            yield self._probe(row, program, _APPROACHES[0] if self._is_limit[row] or closed else 0, closed)

    def _probe(self, row: int, program: Program, approach: int = 0, closed: Mapping[Term, Any] | None = None) -> Probe:
        floats = {name: values[row] for name, values in self._columns.items()} | dict(closed or {})
        balls = {name: arb(float(value)) for name, value in floats.items()}
        least = min([1.0, *(abs(float(value)) for value in floats.values() if value)])
        for place, name in enumerate([*self._moving, *(closed or ())] if approach else ()):
            step = arb(1 + math.sqrt((place + 1) * (approach + 0.5)) % 1) * arb(2) ** -approach
            balls[name] = (balls[name] + step * (balls[name] if floats[name] else least)).mid()
        definitions = {name: term for name, term in program.definitions.items() if name not in floats}
        return Probe(self.arithmetic, definitions, floats, balls)

    def _settle(self, row: int) -> None:
        value = self._value(row)
        if value is not None and not value.is_finite():
            far, near = (self._value(row, approach) for approach in _APPROACHES)
            if far is not None and near is not None and far.is_finite() and near.is_finite():
                vanishes = abs(near) <= abs(far) / 1000
                if vanishes or abs(near - far) < abs(near) * self.arithmetic.format.unit:
                    self.exact[row], self._is_limit[row] = 0.0 if vanishes else float(near), True
            self._precisions[row] = max(self._precisions[row], _PRECISIONS[0])
        elif value is not None:
            self.exact[row] = 0.0 if value.contains(0) else float(value)

    def _value(self, row: int, approach: int = 0) -> arb | None:
        """None if it cannot be settled; not finite if there is none."""
        for bits in _PRECISIONS[1:] if approach else _PRECISIONS:
            with _precision(bits):
                probe = self._probe(row, self.original, approach)
                ball = probe.exact(self.original.root)
                is_settled = ball.rel_accuracy_bits() > _SETTLED_BITS or abs(ball) < self.arithmetic.format.smallest
                if is_settled if ball.is_finite() else probe.has_left_a_domain or bits == _PRECISIONS[-1]:
                    self._precisions[row] = bits
                    return ball
        return None

    def _effect_of_last_digits(self, row: int) -> float:
        with _precision(int(self._precisions[row])):
            moved = float(self._probe(row, self.original, self.arithmetic.format.bits).exact(self.original.root))
        return abs(moved - self.exact[row]) if math.isfinite(moved) else 0.0


@contextmanager
def _precision(bits: int) -> Iterator[None]:
    before, ctx.prec = ctx.prec, bits
    try:
        yield
    finally:
        ctx.prec = before
