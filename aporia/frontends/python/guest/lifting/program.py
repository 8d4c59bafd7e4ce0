"""Writes the instructions, and gives each value that they compute as a `Number`."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager

from .instructions import (
    Assign,
    Compute,
    ExceptionSite,
    Instruction,
    LoadConstant,
    Named,
    NotLifted,
    Origin,
    Provider,
    Select,
)
from .kinds import BOOL, FLOAT, is_complex, is_truth, is_whole_type
from .values import MODEST_LIMIT, WHOLE_LIMIT, Number, Scalar, TooLarge, Truth, Value

# As A-IR's limit on the size of a model.
SIZE_LIMIT = 100_000

# Nodes followed, instructions written and values merged: some seconds.
_MOST_WORK = 300_000

_COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne", "finite"})
_LOGIC = frozenset({"and", "or", "not"})


class Block:
    def __init__(self, parent: "Block | None") -> None:
        self._around: tuple[Block, ...] = parent.chain if parent else ()
        self.depth = len(self._around)
        self.code: list[Instruction] = []
        self.is_leaky = False  # some path runs off its end on the way to a join further out

    @property
    def chain(self) -> tuple["Block", ...]:
        """Itself, and those around it. Were it kept, only the collector could free the block's instructions."""
        return self, *self._around

    def holds(self, other: "Block") -> bool:
        return other is self or (other.depth > self.depth and other._around[other.depth - self.depth - 1] is self)


class Program:
    def __init__(self, precision: str) -> None:
        self.precision = precision
        self.root = self.block = Block(None)
        self.size = self._work = 0
        self.affordable = math.inf  # the size that there is time to judge
        self.origins: dict[Origin, int] = {}
        self.errors: dict[ExceptionSite, int] = {}
        self.named: list[Named] = []
        self.truths: list[int] = []  # the variables that hold truth values
        self.has_complex = False  # it computes with complex numbers, so a root of a negative float is no mistake
        self.has_unset = False  # some array may have elements that were never written
        self.has_large_integers = False  # some integer may be so large that even adding 1 to it is not exact
        self.has_guessed_dtype = False  # some array of floats is one of integers on other inputs
        self.library_squares: list[Compute] = []  # each `x ** 2` that C's `pow` computes
        self.has_product_square = False  # and whether some other square is `x * x`, which may differ from that
        self.is_reordered = False  # the real code may round a sum in another order
        self.providers: set[Provider] = set()
        self.contested: set[str] = set()
        self._first_providers: dict[object, tuple[str, int] | None] = {}
        self._provider: tuple[str, int] | None = None
        self._registers = itertools.count()
        self._keys: dict[Value, int] = {}
        self._is_implicit = False

    def origin(self) -> Origin | None:
        """Where the lifted code stands."""
        raise NotImplementedError

    def origin_of_constant(self, value: Scalar) -> Origin | None:
        raise NotImplementedError

    def here(self) -> int | None:
        return None if self._is_implicit else self.numbered(self.origin())

    def numbered(self, origin: Origin | None) -> int | None:
        return None if origin is None else self.origins.setdefault(origin, len(self.origins))

    @contextmanager
    def implicit(self) -> Iterator[None]:
        """For the tests that Python makes by itself, which stand nowhere in the source."""
        before, self._is_implicit = self._is_implicit, True
        try:
            yield
        finally:
            self._is_implicit = before

    @contextmanager
    def provided_by(self, provider: tuple[str, int] | None) -> Iterator[None]:
        """For the operations that stand for a library's function, whose accuracy is measured before a proof."""
        before, self._provider = self._provider, provider
        try:
            yield
        finally:
            self._provider = before

    def spend(self, work: int) -> None:
        """Counts all that is done, even if it is taken back, so that a lift that cannot succeed ends soon."""
        self._work += work
        if self._work > _MOST_WORK:
            raise TooLarge("it is too large to follow, with its loops and arrays unrolled")

    def need_room(self, instructions: int) -> None:
        if self.size + instructions > SIZE_LIMIT:
            raise TooLarge(f"with its loops and arrays unrolled it has over {SIZE_LIMIT:,} operations")
        if self.size + instructions > self.affordable:
            raise TooLarge(f"over {self.affordable:,.0f} operations would take too long; --time allows more")

    def write(self, instruction: Instruction) -> None:
        self.spend(1)
        self.need_room(1)
        self.size += 1
        self.block.code.append(instruction)

    def variable(self, types: frozenset[type], holds_truth: bool = False) -> Number:
        register = next(self._registers)
        if holds_truth:
            self.truths.append(register)
        return Number(register, types, self._key(register), holds_truth)

    def set(self, variable: Number, value: Scalar) -> None:
        source = self.truth(value) if variable.is_truth else self.number(value)
        self.write(Assign(variable.register, source.register, self.here()))

    def number(self, value: Scalar) -> Number:
        """In a register that holds a number, so a truth value becomes 0 or 1."""
        if isinstance(value, Number):
            return self._select(value, 1.0, 0.0) if value.is_truth else value
        if is_complex(value):
            raise NotLifted("it needs a real number where there is a complex one")
        if not isinstance(value, float) and abs(value) > WHOLE_LIMIT and not _is_float(value):
            raise NotLifted("it computes with an integer that no float holds")
        self.has_large_integers |= is_whole_type(type(value)) and abs(value) > MODEST_LIMIT
        return self._constant(float(value), value)

    def truth(self, value: Scalar) -> Number:
        return value if isinstance(value, Number) else self._constant(bool(value), value)

    def op(self, operator: str, *operands: Scalar) -> Number:
        """One operation of A-IR, with A-IR's meaning."""
        is_logic = operator in _LOGIC
        values = tuple(map(self.truth if is_logic else self.number, operands))
        gives_truth = is_logic or operator in _COMPARISONS
        target = next(self._registers)
        self.write(Compute(target, operator, [x.register for x in values], self.here()))
        self.has_product_square |= operator == "mul" and values[0].key == values[1].key
        self.providers.add((operator, self._provider))
        key = self._key((operator, *[value.key for value in values]))
        is_square = operator == "pow" and not isinstance(operands[1], Number) and operands[1] == 2
        recipe = operator, frozenset(value.key for value in values)
        if not is_square and self._first_providers.setdefault(recipe, self._provider) != self._provider:
            self.contested.add(operator)
        return Number(
            target, BOOL if gives_truth else FLOAT, key, gives_truth, (operator, values) if is_logic else None
        )

    def power(self, base: Scalar, exponent: Scalar) -> Number:
        """By C's `pow`."""
        with self.provided_by(None):
            value = self.op("pow", base, exponent)
        last = self.block.code[-1]
        if isinstance(last, Compute) and not isinstance(exponent, Number) and exponent == 2:
            self.library_squares.append(last)
        return value

    def pick(self, condition: Truth, then: Scalar, otherwise: Scalar) -> Scalar:
        """One of two numbers or truth values that are both computed already."""
        if not isinstance(condition, Number):
            return then if condition else otherwise
        if is_truth(then) and is_truth(otherwise):
            if not isinstance(then, Number) and then:
                return self.either(condition, otherwise)
            if not isinstance(otherwise, Number) and otherwise:
                return self.either(self.negated(condition), then)
            if not isinstance(otherwise, Number):
                return self.both(condition, then)
            return self.either(self.both(condition, then), self.both(self.negated(condition), otherwise))
        return self._select(condition, then, otherwise)

    def _select(self, condition: Number, then: Scalar, otherwise: Scalar) -> Number:
        a, b = self.number(then), self.number(otherwise)
        target = next(self._registers)
        self.write(Select(target, condition.register, a.register, b.register, self.here()))
        return Number(target, FLOAT, self._key(("select", condition.key, a.key, b.key)))

    def negated(self, truth: Truth) -> Truth:
        if not isinstance(truth, Number):
            return not truth
        return truth.logic[1][0] if truth.logic and truth.logic[0] == "not" else self.op("not", truth)

    def both(self, *truths: Truth) -> Truth:
        return self._chain("and", truths, True)

    def either(self, *truths: Truth) -> Truth:
        return self._chain("or", truths, False)

    def test(self, comparison: str, a: Scalar, b: Scalar) -> Truth:
        """`lt`, `le`, `gt`, `ge` or `eq`, decided here if both are fixed."""
        if isinstance(a, Number) or isinstance(b, Number):
            return self.op(comparison, a, b)
        return bool({"lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b, "eq": a == b}[comparison])

    def finite(self, x: Scalar) -> Truth:
        return self.op("finite", x) if isinstance(x, Number) else math.isfinite(x)

    def is_nan(self, x: Scalar) -> Truth:
        return self.negated(self.test("eq", x, x))

    def is_infinite(self, x: Scalar) -> Truth:
        return self.op("eq", self.op("abs", x), math.inf) if isinstance(x, Number) else math.isinf(x)

    def _chain(self, operator: str, truths: tuple[Truth, ...], neutral: bool) -> Truth:
        if any(not isinstance(truth, Number) and bool(truth) is not neutral for truth in truths):
            return not neutral
        undecided = [truth for truth in truths if isinstance(truth, Number)]
        value: Truth = undecided[0] if undecided else neutral
        for truth in undecided[1:]:
            value = self.op(operator, value, truth)
        return value

    def _constant(self, value: float | bool, written: Scalar) -> Number:
        origin = None if self._is_implicit else self.numbered(self.origin_of_constant(written))
        target = next(self._registers)
        self.write(LoadConstant(target, value, origin))
        holds_truth = isinstance(value, bool)
        return Number(target, BOOL if holds_truth else FLOAT, self._key(repr(value)), holds_truth)

    def _key(self, recipe: object) -> int:
        return self._keys.setdefault(recipe, len(self._keys))


def _is_float(number: Scalar) -> bool:
    try:
        return bool(float(number) == number)
    except OverflowError:
        return False
