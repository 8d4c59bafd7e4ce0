"""C's conversions and operators on numbers.

An integer is held in a float, with a range that it is sure to lie in. The range spares most tests for overflow.
"""

import math
import operator
from dataclasses import replace

import numpy as np

from aporia.frontends.c.tree import INT, LONG, CType
from aporia.frontends.c.values import FALSE, Number, fixed
from aporia.frontends.c.writing import Writer
from aporia.frontends.real import NOT_LIFTED, UNDEFINED
from aporia.ir.formats import F32

OPERATIONS = {"+": "add", "-": "sub", "*": "mul", "/": "div"}
COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq"}
_ON_INTEGERS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_BITS = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_ON_FLOATS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


def promoted(type: CType) -> CType:
    return INT if type.kind != "float" and type.bits < INT.bits else type


def common_type(a: CType, b: CType) -> CType:
    """By the usual arithmetic conversions."""
    return max(promoted(a), promoted(b), key=lambda each: (each.kind == "float", each.bits, not each.is_signed))


class Arithmetic(Writer):
    wraps = False  # signed integers do, under `-fwrapv`

    def truth(self, x: Number) -> Number:
        return x if x.is_truth else self.negated(self.test("eq", x, 0))

    def converted(self, x: Number, type: CType) -> Number:
        if x.type == type:
            return x
        if type.kind == "bool":
            return replace(self.truth(x), type=type)
        if type.kind == "int":
            return self._truncated(x, type) if x.type.kind == "float" else self._wrapped(x, type)
        if x.is_fixed:
            # NumPy rounds a 64-bit integer once, where going through a double would round it twice.
            exact = np.array(x.fixed) if x.type.kind != "float" else None
            value = float(exact.astype(np.float32)) if exact is not None and type.bits == 32 else float(x.fixed)
            return fixed(F32.round(value) if type.bits == 32 else value, type, x.origin)
        wide = Number(type, self.register(x))
        is_exact = x.type.bits <= type.bits if x.type.kind == "float" else max(-x.lo, x.hi) <= 2**F32.bits
        return wide if is_exact and (type.bits == 32 or self.precision == "f64") else self.rounded(wide)

    def rounded(self, x: Number) -> Number:
        """To its own type. A double holds a float's sum, product, quotient or root well enough to round it again."""
        if x.type.bits > 32 and self.precision != "f64":
            self.refuse("it computes in double as well as in float")
        return self.op("f32", x.type, x) if x.type.bits == 32 and self.precision != "f32" else x

    def negative(self, x: Number) -> Number:
        if x.type.kind != "float":
            return self.binary("-", fixed(0, x.type), x)
        return fixed(-x.fixed, x.type, self.here()) if x.is_fixed else self.op("neg", x.type, x)

    def complement(self, x: Number) -> Number:
        return self._wrapped(self.whole("-", fixed(-1), x), x.type)

    def binary(self, sign: str, a: Number, b: Number) -> Number:
        if sign in ("<<", ">>"):
            return self._shifted(sign, self.converted(a, promoted(a.type)), b)
        type = common_type(a.type, b.type)
        a, b = self.converted(a, type), self.converted(b, type)
        if sign in COMPARISONS:
            return self.test(COMPARISONS[sign], a, b)
        if sign == "!=":  # true for NaN, unlike A-IR's
            return self.negated(self.test("eq", a, b))
        if type.kind == "float":
            if not (a.is_fixed and b.is_fixed):
                return self.rounded(self.op(OPERATIONS[sign], type, a, b))
            with np.errstate(all="ignore"):
                value = float(_ON_FLOATS[sign](a.fixed, b.fixed))
            return fixed(F32.round(value) if type.bits == 32 else value, type, self.here())
        if sign in _ON_BITS:
            return self._bitwise(sign, a, b)
        if sign in ("/", "%"):
            return self._divided(sign, a, b)
        return self._product(a, b, type) if sign == "*" else self._fitted(self.whole(sign, a, b), type)

    def whole(self, sign: str, a: Number, b: Number) -> Number:
        """`+`, `-` or `*` of integers, with no regard to any type's limits."""
        if a.is_fixed and b.is_fixed:
            return fixed(_ON_INTEGERS[sign](a.fixed, b.fixed), LONG, self.here())
        ends = [_ON_INTEGERS[sign](x, y) for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
        value = self.op(OPERATIONS[sign], LONG, a, b)
        if sign == "*" and min(a.lo, b.lo) < 0:
            value = self._without_negative_zero(value)
        return replace(value, lo=min(ends), hi=max(ends))

    def remainder(self, a: Number, b: Number) -> Number:
        """With the sign of a. A-IR's `mod` is exact for an a that is not negative."""
        with self.implicit():
            size = self.op("abs", a.type, a)
        return self.op("copysign", a.type, self.op("mod", a.type, size, b), a)

    def held(self, x: Number) -> Number:
        """An integer, in the runs where a float holds it exactly."""
        if x.is_fixed:
            return x
        reason = f"it computes with an integer past 2^{self.format.bits - 1}, and integers are held in floats"
        return self.within(x, -self.whole_limit, self.whole_limit, NOT_LIFTED, reason)

    def _without_negative_zero(self, x: Number) -> Number:
        with self.implicit():
            return self.op("add", x.type, x, 0)

    def _fitted(self, x: Number, type: CType) -> Number:
        """The result of an operation: a signed one must not overflow, and an unsigned one wraps."""
        if not type.is_signed or self.wraps:
            return self._wrapped(x, type)
        if not x.is_fixed and type.limits[1] > self.whole_limit:
            return replace(self.held(x), type=type)
        return replace(self.within(x, *type.limits, UNDEFINED, f"signed overflow of `{_plain(type)}`"), type=type)

    def _wrapped(self, x: Number, type: CType) -> Number:
        (lo, hi), x = type.limits, self.held(x)
        if lo <= x.lo and x.hi <= hi:
            return replace(x, type=type)
        if x.is_fixed:
            return fixed((x.fixed - lo) % 2**type.bits + lo, type, x.origin)
        if 2**type.bits > self.whole_limit:
            reason = f"a `{_plain(type)}` wraps around, to an integer that no float holds"
            return replace(self.within(x, max(lo, x.lo), min(hi, x.hi), NOT_LIFTED, reason), type=type)
        if not lo:
            return replace(self._modulo(x, 2**type.bits), type=type)
        return replace(self.whole("+", self._modulo(self.whole("-", x, fixed(lo)), 2**type.bits), fixed(lo)), type=type)

    def _modulo(self, x: Number, divisor: int) -> Number:
        if x.is_fixed:
            return fixed(x.fixed % divisor, LONG)
        if x.lo >= 0 and x.hi < divisor:
            return x
        value = self.op("mod", LONG, x, divisor)
        return replace(self._without_negative_zero(value) if x.lo < 0 else value, lo=0, hi=divisor - 1)

    def _truncated(self, x: Number, type: CType) -> Number:
        lo, hi = type.limits
        message = f"a number that does not fit is converted to `{_plain(type)}`"
        if x.is_fixed:
            if not (math.isfinite(x.fixed) and lo <= int(x.fixed) <= hi):
                self.undefined(message)
            return fixed(int(x.fixed), type, x.origin)
        whole = self.op("trunc", LONG, x)
        with self.implicit():
            fits = self.both(self.test("ge", whole, lo), self.test("lt", whole, hi + 1))
        self.require(fits, UNDEFINED, message, whole)
        return self.held(replace(self._without_negative_zero(whole), type=type, lo=lo, hi=hi))

    def _product(self, a: Number, b: Number, type: CType) -> Number:
        is_large = max(-a.lo, a.hi) * max(-b.lo, b.hi) > self.whole_limit
        if is_large and type.bits == 32 and (self.wraps or not type.is_signed) and not (a.is_fixed and b.is_fixed):
            # Only the low 32 bits count, and they can be had from two products that a double does hold.
            low = self._modulo(b, 2**16)
            upper = self._modulo(self.held(self.whole("*", a, self._halved(b, fixed(2**16)))), 2**16)
            product = self.whole("+", self.held(self.whole("*", a, low)), self.whole("*", upper, fixed(2**16)))
            return self._wrapped(product, type)
        return self._fitted(self.whole("*", a, b), type)

    def _divided(self, sign: str, a: Number, b: Number) -> Number:
        with self.implicit():
            is_nonzero = self.truth(b)
        self.require(is_nonzero, UNDEFINED, "integer division by zero")
        if self.wraps and a.type.is_signed and a.lo <= a.type.limits[0]:  # `-fwrapv` leaves this one undefined
            with self.implicit():
                fits = self.negated(self.both(self.test("eq", a, a.type.limits[0]), self.test("eq", b, -1)))
            self.require(fits, UNDEFINED, f"signed overflow of `{_plain(a.type)}`")
        if a.is_fixed and b.is_fixed:
            size = abs(a.fixed) // abs(b.fixed)
            quotient = self._fitted(fixed(size if (a.fixed < 0) == (b.fixed < 0) else -size, LONG), a.type)
            return fixed(quotient.fixed if sign == "/" else a.fixed - quotient.fixed * b.fixed, a.type, self.here())
        a, b = self.held(a), self.held(b)
        divisors = [each for each in (b.lo, -1, 1, b.hi) if each and b.lo <= each <= b.hi]
        ends = [math.trunc(x / y) for x in (a.lo, a.hi) for y in divisors]
        quotient = self._without_negative_zero(self.op("trunc", LONG, self.op("div", LONG, a, b)))
        quotient = self._fitted(replace(quotient, lo=min(ends), hi=max(ends)), a.type)
        if sign == "/":
            return quotient
        value = self._without_negative_zero(self.remainder(a, b)) if a.lo < 0 else self.op("mod", a.type, a, b)
        most = max(-b.lo, b.hi) - 1
        return replace(value, lo=max(min(a.lo, 0), -most), hi=min(max(a.hi, 0), most))

    def _halved(self, x: Number, power: Number) -> Number:
        """Divided by a power of two, and rounded down."""
        if x.is_fixed and power.is_fixed:
            return fixed(x.fixed // power.fixed, x.type, self.here())
        ends = [each // divisor for each in (x.lo, x.hi) for divisor in (power.lo, power.hi)]
        return replace(self.op("floor", x.type, self.op("div", x.type, x, power)), lo=min(ends), hi=max(ends))

    def _shifted(self, sign: str, x: Number, count: Number) -> Number:
        """As GCC and Clang define it for a negative number: a product or a quotient."""
        message = f"a shift of `{_plain(x.type)}` by a count outside [0, {x.type.bits - 1}]"
        count = self.within(count, 0, x.type.bits - 1, UNDEFINED, message)
        power = self._power_of_two(count, int(count.lo), int(count.hi))
        if sign == ">>":
            return self._halved(x, power)
        if x.is_fixed and count.is_fixed and 0 <= x.fixed * power.fixed < 2**x.type.bits:  # `1 << 31`, as a mask
            return self._wrapped(self.whole("*", x, power), x.type)
        return self._product(x, power, x.type)

    def _power_of_two(self, count: Number, lo: int, hi: int) -> Number:
        if lo == hi:
            return fixed(2**lo, LONG)
        middle = (lo + hi) // 2
        with self.implicit():
            halves = self._power_of_two(count, lo, middle), self._power_of_two(count, middle + 1, hi)
            return self.select(self.test("le", count, middle), *halves)

    def _bitwise(self, sign: str, a: Number, b: Number) -> Number:
        if a.is_fixed and b.is_fixed:
            return fixed(_ON_BITS[sign](a.fixed, b.fixed), a.type, self.here())
        width = max(int(max(-each.lo - 1, each.hi)).bit_length() for each in (a, b))
        if width >= self.format.bits - 2 and not (sign == "&" and (a.is_fixed or b.is_fixed)):
            self.refuse("it works on the bits of an integer that no float holds")
        shared = self._masked(b, int(a.fixed)) if a.is_fixed else self._masked(a, int(b.fixed)) if b.is_fixed else None
        shared = shared or self._shared_bits(a, b, width)
        if sign == "&":
            lo = 0 if max(a.lo, b.lo) >= 0 else -(2**width)
            hi = min([each.hi for each in (a, b) if each.lo >= 0] or [2**width - 1])
            return shared if shared.is_fixed and shared.type == a.type else _ranged(shared, a.type, lo, hi)
        only_b = self.whole("-", b, shared)
        value = self.whole("+", a if sign == "|" else self.whole("-", a, shared), only_b)
        return _ranged(value, a.type, 0 if min(a.lo, b.lo) >= 0 else -(2**width), 2**width - 1)

    def _masked(self, x: Number, mask: int) -> Number:
        """`x & mask`, by one remainder for each end of a run of ones."""
        if mask < 0:
            return self.whole("-", x, self._masked(x, ~mask))
        if x.lo < 0 and mask > self.whole_limit:
            self.refuse("it works on the bits of an integer that no float holds")
        total, edges = FALSE, mask ^ (mask << 1)
        for bit in reversed(range(1, edges.bit_length())):
            if edges >> bit & 1:
                part = self._modulo(x, 2**bit)
                total = part if total is FALSE else self.whole("-" if mask >> bit & 1 else "+", total, part)
        return total

    def _shared_bits(self, a: Number, b: Number, width: int) -> Number:
        """`a & b`, bit by bit. All bits from `width` on are the sign's."""
        with self.implicit():
            total = self.select(self.both(self.test("lt", a, 0), self.test("lt", b, 0)), fixed(-(2**width)), FALSE)
            for bit in range(width):
                in_a, in_b = (self.test("ge", self._modulo(each, 2 << bit), 1 << bit) for each in (a, b))
                total = self.whole("+", total, self.select(self.both(in_a, in_b), fixed(1 << bit), FALSE))
        return total


def _ranged(x: Number, type: CType, lo: float, hi: float) -> Number:
    return fixed(x.fixed, type) if x.is_fixed else replace(x, type=type, lo=lo, hi=hi)


def _plain(type: CType) -> str:
    return type.name.removeprefix("const ")
