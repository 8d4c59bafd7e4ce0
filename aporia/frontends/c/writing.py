"""Writes the instructions of the path that is being followed. Operations here have A-IR's meaning, not C's."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NoReturn

from aporia.frontends.c.tree import INT, CType, Place
from aporia.frontends.c.values import FALSE, TRUE, Number, fixed
from aporia.frontends.python.guest.lifting import instructions as code
from aporia.frontends.real import NOT_LIFTED, UNDEFINED
from aporia.ir.formats import FORMATS, Precision
from aporia.ir.limits import SIZE_LIMIT
from aporia.outside.answers import Checkpoint

# Nodes followed and cells merged, even if that is taken back: some seconds.
_MOST_WORK = 1_000_000
_COMPARISONS = {"lt": float.__lt__, "le": float.__le__, "eq": float.__eq__}


class Ended(Exception):
    """The path goes no further: it has failed, or it was refused."""


class Block:
    def __init__(self, parent: "Block | None" = None) -> None:
        self.chain: tuple[Block, ...] = (*(parent.chain if parent else ()), self)  # from the outermost
        self.code: list[code.Instruction] = []
        self.is_leaky = False  # some path runs off its end, on the way to a join further out


class Writer:
    def __init__(self, precision: Precision, inputs: int, checkpoint: Checkpoint) -> None:
        self.precision, self.format = precision, FORMATS[precision]
        # Integers are held in floats. Up to this size, their sums and quotients are exact.
        self.whole_limit = 2 ** (self.format.bits - 1)
        self.root = self.block = Block()
        self.place: Place = ("", 0, 0, 0, 0)
        self.calls: tuple[tuple[str, Place], ...] = ()
        self.origins: dict[code.Origin, int] = {}
        self.errors: dict[code.ExceptionSite, int] = {}
        self.truths: list[int] = []
        self.approximated: dict[str, str] = {}  # the operation behind each library function that is called
        self.refusal: code.NotLifted | None = None  # the first that ended a path
        self.size = self._work = 0
        self._registers = itertools.count(inputs)
        self._checkpoint = checkpoint
        self._is_implicit = False

    def origin(self, place: Place | None = None) -> int:
        return self.origins.setdefault(code.Origin(place or self.place, self.calls), len(self.origins))

    def here(self) -> int | None:
        return None if self._is_implicit else self.origin()

    @contextmanager
    def implicit(self) -> Iterator[None]:
        """For what stands nowhere in the source, and so is never blamed."""
        before, self._is_implicit = self._is_implicit, True
        try:
            yield
        finally:
            self._is_implicit = before

    def spend(self, work: int = 1) -> None:
        if (self._work + work) // 1000 > self._work // 1000:
            self._checkpoint()
        self._work += work
        if self._work > _MOST_WORK or self.size > SIZE_LIMIT:
            raise code.NotLifted("it is too large to follow, with its loops and calls written out", self.place)

    def write(self, instruction: code.Instruction) -> None:
        self.size += 1
        self.spend()
        self.block.code.append(instruction)

    def variable(self, type: CType, lo: float = -math.inf, hi: float = math.inf, is_truth: bool = False) -> Number:
        register = next(self._registers)
        if is_truth:
            self.truths.append(register)
        return Number(type, register, lo=lo, hi=hi, is_truth=is_truth)

    def flag(self) -> Number:
        """A variable that is false until it is set."""
        return self.variable(INT, 0, 1, is_truth=True)

    def assign(self, variable: Number, value: Number, block: Block | None = None) -> None:
        before, self.block = self.block, block or self.block
        assert variable.register is not None
        source = self.truth_register(value) if variable.is_truth else self.register(value)
        self.write(code.Assign(variable.register, source, None))
        self.block = before

    def register(self, value: Number | float) -> int:
        """One that holds the value as a number."""
        if not isinstance(value, Number):
            return self._constant(float(value), None)
        if value.register is None:
            if value.fixed == value.fixed and self.format.round(float(value.fixed)) != value.fixed:
                # Only a run that comes here is lost, so that the caller need not expect it.
                self._guard(FALSE, NOT_LIFTED, f"it computes with {value.fixed}, which no {self.precision} holds")
            return self._constant(float(value.fixed), value.origin)
        if not value.is_truth:
            return value.register
        target = next(self._registers)
        self.write(code.Select(target, value.register, self.register(1), self.register(0), None))
        return target

    def truth_register(self, truth: Number) -> int:
        return self._constant(bool(truth.fixed), None) if truth.register is None else truth.register

    def op(self, operator: str, type: CType, *operands: Number | float) -> Number:
        registers, target = [self.register(each) for each in operands], next(self._registers)
        self.write(code.Compute(target, operator, registers, self.here()))
        return Number(type, target)

    def test(self, comparison: str, a: Number | float, b: Number | float) -> Number:
        """`lt`, `le`, `gt`, `ge` or `eq`. It is decided here if the values or the ranges allow."""
        a, b = (each if isinstance(each, Number) else _untyped(each) for each in (a, b))
        is_reversed = comparison in ("gt", "ge")
        low, high, plain = (b, a, "l" + comparison[1]) if is_reversed else (a, b, comparison)
        if a.type.kind == "float" or b.type.kind == "float":
            if a.is_fixed and b.is_fixed:
                return fixed(_COMPARISONS[plain](float(low.fixed), float(high.fixed)))
        elif plain == "eq":
            if a.hi < b.lo or b.hi < a.lo or a.lo == a.hi == b.lo == b.hi:
                return fixed(a.lo == b.hi and a.hi == b.lo)
        elif low.hi < high.lo or (plain == "le" and low.hi == high.lo):
            return TRUE
        elif low.lo > high.hi or (plain == "lt" and low.lo == high.hi):
            return FALSE
        return self._truth(comparison, [self.register(a), self.register(b)])

    def is_finite(self, x: Number) -> Number:
        return fixed(math.isfinite(x.fixed)) if x.is_fixed else self._truth("finite", [self.register(x)])

    def negated(self, truth: Number) -> Number:
        return fixed(not truth.fixed) if truth.register is None else self._truth("not", [truth.register])

    def both(self, a: Number, b: Number) -> Number:
        if a.register is None:
            return b if a.fixed else FALSE
        return self.both(b, a) if b.register is None else self._truth("and", [a.register, b.register])

    def either(self, a: Number, b: Number) -> Number:
        if a.register is None:
            return TRUE if a.fixed else b
        return self.either(b, a) if b.register is None else self._truth("or", [a.register, b.register])

    def select(self, condition: Number, then: Number, otherwise: Number) -> Number:
        """One of two numbers that are both computed already."""
        if condition.register is None or then == otherwise:
            return then if condition.fixed else otherwise
        registers, target = (self.register(then), self.register(otherwise)), next(self._registers)
        self.write(code.Select(target, condition.register, *registers, self.here()))
        return Number(then.type, target, lo=min(then.lo, otherwise.lo), hi=max(then.hi, otherwise.hi))

    def require(
        self, condition: Number, exception: str, message: str, value: Number | None = None, deliberate: bool = False
    ) -> None:
        """A run in which the condition is false ends here. `value` is that of the operation to blame."""
        if condition.is_fixed and condition.fixed:
            return
        self._guard(condition, exception, message, value, deliberate)
        if condition.is_fixed:
            raise Ended

    def within(self, value: Number, lo: float, hi: float, exception: str, message: str) -> Number:
        """An integer, in the runs where it lies in this range. The others end here."""
        with self.implicit():
            fits = self.both(self.test("ge", value, lo), self.test("le", value, hi))
        self.require(fits, exception, message, value)
        return value if value.is_fixed else replace(value, lo=max(value.lo, lo), hi=min(value.hi, hi))

    def undefined(self, message: str) -> NoReturn:
        self._guard(FALSE, UNDEFINED, message)
        raise Ended

    def refuse(self, reason: str) -> NoReturn:
        self._guard(FALSE, NOT_LIFTED, reason)
        raise Ended

    def _guard(
        self, condition: Number, exception: str, message: str, value: Number | None = None, deliberate: bool = False
    ) -> None:
        site = code.ExceptionSite(exception, message, self.origin(), deliberate)
        if exception == NOT_LIFTED and condition.is_fixed:
            self.refusal = self.refusal or code.NotLifted(message, self.place)
        error = self.errors.setdefault(site, len(self.errors))
        blamed = value.register if value and not value.is_truth else None
        self.write(code.Check(error, self.truth_register(condition), blamed, site.origin))

    def _truth(self, operator: str, registers: list[int]) -> Number:
        target = next(self._registers)
        self.write(code.Compute(target, operator, registers, self.here()))
        return Number(INT, target, lo=0, hi=1, is_truth=True)

    def _constant(self, value: float | bool, origin: int | None) -> int:
        target = next(self._registers)
        self.write(code.LoadConstant(target, value, origin))
        return target


def _untyped(value: float) -> Number:
    return fixed(value, INT if isinstance(value, int) else CType("float", 64))
