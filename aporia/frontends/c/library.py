"""The meaning of the C library's functions: most of <math.h>, and what numerical code needs of the other headers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from aporia.frontends.c.memory import Addressing
from aporia.frontends.c.tree import DOUBLE, FLOAT, INT, LONG, CType
from aporia.frontends.c.values import Address, Number, Opaque, Value, fixed, zero_of
from aporia.frontends.real import NOT_LIFTED, UNDEFINED
from aporia.ir.formats import F32, F64
from aporia.ir.operators import LIBRARY, OPERATORS

# What a guard raises where the real function calls `abort`, as a failed `assert` does.
ABORT = "SIGABRT"
# The operation that each function stands for, of those that are not rounded correctly.
APPROXIMATED = {library.c: name for name, library in LIBRARY.items() if library.c and not library.scipy}
_EXACT = {"fabs": "abs", **{name: name for name in ("floor", "ceil", "round", "trunc", "copysign")}}
_PRINTING = ("printf", "fprintf", "puts", "fputs", "putchar", "fputc", "fflush", "perror")


def library_call(m: Addressing, name: str, arguments: Sequence[Value]) -> Value:
    name = name.removeprefix("__builtin_")
    if name in _PRINTING and not any(isinstance(each, Opaque) and "%n" in each.text for each in arguments):
        return Opaque(f"it uses what `{name}` returns")
    if name in _OTHERS:
        return _OTHERS[name](m, *arguments)
    for stem, type in ((name, DOUBLE), (name.removesuffix("f"), FLOAT)):
        if stem in _CONSTANTS:
            return fixed(_CONSTANTS[stem], type, m.origin())
        if stem in ("modf", "frexp", "ldexp", "scalbn"):
            return _TWO_KINDS[stem](m, m.converted(m.number(arguments[0]), type), arguments[1])
        if stem in APPROXIMATED or stem in _EXACT or stem in _ON_FLOATS:
            numbers = [m.converted(m.number(each), type) for each in arguments]
            if stem in APPROXIMATED:
                return _approximated(m, name, APPROXIMATED[stem], numbers)
            return m.op(_EXACT[stem], type, *numbers) if stem in _EXACT else _ON_FLOATS[stem](m, *numbers)
    return m.refuse(f"it calls `{name}`, which is not modelled")


def arity_of(name: str) -> int:
    """Of an approximated function."""
    return OPERATORS[APPROXIMATED.get(name) or APPROXIMATED[name[:-1]]].arity


def _approximated(m: Addressing, name: str, operator: str, numbers: Sequence[Number]) -> Number:
    type = numbers[0].type
    m.approximated[name] = operator
    value = m.op(operator, type, *numbers)
    if type == FLOAT and m.precision != "f32":
        # `sinf` need not be the double's sine, rounded. A proof allows it the error that it has in a model of floats.
        with m.implicit():
            value = m.op("inexact", type, value, LIBRARY[operator].ulps * 2 * F32.unit)
    return m.rounded(value)


def _extreme(operator: str, m: Addressing, a: Number, b: Number) -> Number:
    """C's `fmin` and `fmax` pass over a NaN, where A-IR's give NaN."""
    value = m.op(operator, a.type, a, b)
    with m.implicit():
        return m.select(m.test("eq", a, a), m.select(m.test("eq", b, b), value, a), b)


def _difference(m: Addressing, a: Number, b: Number) -> Number:
    return m.select(m.test("le", a, b), fixed(0, a.type), m.binary("-", a, b))


def _fused(m: Addressing, a: Number, b: Number, c: Number) -> Number:
    if a.type == FLOAT and m.precision != "f32":
        m.refuse("it calls `fmaf` and also computes in double, or with integer parameters")
    return m.rounded(m.op("fma", a.type, a, b, c))


def _to_even(m: Addressing, x: Number) -> Number:
    """Halves go to the even neighbour, as under the default rounding mode."""
    away = m.op("round", x.type, x)
    with m.implicit():
        is_half = m.test("eq", m.op("abs", x.type, m.op("sub", x.type, away, x)), 0.5)
        even = m.op("mul", x.type, m.op("round", x.type, m.op("mul", x.type, x, 0.5)), 2)
        return m.select(is_half, even, away)


def _fraction(m: Addressing, x: Number, place: Value) -> Number:
    whole = m.op("trunc", x.type, x)
    m.store(m.element(m.pointer(place)), whole)
    part = m.select(_is_infinite(m, x), fixed(0, x.type), m.op("sub", x.type, x, whole))
    return m.op("copysign", x.type, part, x)


def _scaled(m: Addressing, x: Number, exponent: Value) -> Number:
    reason = "it scales by a power of two that is no normal number"
    count = m.within(m.number(exponent), 1 - m.format.max_exponent, m.format.max_exponent, NOT_LIFTED, reason)
    if count.is_fixed:
        return m.rounded(m.op("mul", x.type, x, 2.0**count.fixed))
    m.approximated["exp2"] = "exp2"
    return m.rounded(m.op("mul", x.type, x, m.op("exp2", x.type, count)))


def _significand(m: Addressing, x: Number, place: Value) -> Number:
    """Halves the exponent's range at each step. Each product is by a power of two, and so exact."""
    with m.implicit():
        is_ordinary = m.both(m.is_finite(x), m.truth(x))
        size, exponent = m.select(is_ordinary, m.op("abs", x.type, x), fixed(0.5, x.type)), fixed(0)
        largest = (m.format.max_exponent + 1) // 2
        for step in (largest, *(largest >> each for each in range(largest.bit_length()))):
            is_large, is_small = m.test("ge", size, 2.0 ** (step - 1)), m.test("lt", size, 2.0**-step)
            factor = m.select(is_small, fixed(2.0**step, x.type), fixed(1, x.type))
            size = m.op("mul", x.type, size, m.select(is_large, fixed(2.0**-step, x.type), factor))
            exponent = m.whole(
                "+", exponent, m.select(is_large, fixed(step), m.select(is_small, fixed(-step), fixed(0)))
            )
        m.store(m.element(m.pointer(place)), replace(exponent, type=INT))
        return m.select(is_ordinary, m.op("copysign", x.type, size, x), x)


def _is_infinite(m: Addressing, x: Number) -> Number:
    return m.either(m.test("eq", x, math.inf), m.test("eq", x, -math.inf))


def _is_nan(m: Addressing, x: Number) -> Number:
    return m.negated(m.test("le", x, math.inf))


def _sign_of_infinity(m: Addressing, x: Number) -> Number:
    return m.select(m.test("eq", x, -math.inf), fixed(-1), m.test("eq", x, math.inf))


def _is_normal(m: Addressing, x: Number) -> Number:
    least = (F32 if x.type == FLOAT else F64).smallest_normal
    return m.both(m.is_finite(x), m.test("ge", m.op("abs", x.type, x), least))


def _whole_size(m: Addressing, x: Number) -> Number:
    if x.is_fixed or x.lo >= 0:
        return m.negative(x) if x.hi < 0 else x
    size = replace(m.op("abs", x.type, x), lo=0, hi=max(-x.lo, x.hi))
    return m.binary("+", size, fixed(0, x.type)) if size.hi > x.type.limits[1] else size  # `abs(INT_MIN)` overflows


def _on_numbers(meaning: Callable[..., Number]) -> Callable[..., Value]:
    return lambda m, *arguments: meaning(m, *map(m.number, arguments))


def _abort(m: Addressing, *arguments: Value) -> Value:
    condition = next((each.text for each in arguments if isinstance(each, Opaque)), "")
    m.require(fixed(0), ABORT, f"assertion {condition} fails" if condition else "it calls abort", deliberate=True)
    return ()


def _exit(m: Addressing, status: Value) -> Value:
    m.require(fixed(0), "exit", "it ends the program", deliberate=True)
    return ()


def _elements(m: Addressing, pointer: Value, size: Value) -> tuple[list[Address], CType]:
    """Those that so many bytes cover."""
    count = m.number(size)
    if not (isinstance(pointer, Address) and pointer.element.size and count.is_fixed):
        m.refuse("it copies or fills memory whose place or size depends on the inputs")
    if count.fixed % pointer.element.size:
        m.refuse("it copies or fills a part of a value")
    length = int(count.fixed) // pointer.element.size
    if length + pointer.index.hi > pointer.length and pointer.storage and pointer.storage.type.cells > pointer.length:
        m.refuse("it copies or fills memory past the end of an inner array")
    m.spend(length)
    return [replace(pointer, index=m.whole("+", pointer.index, fixed(each))) for each in range(length)], pointer.element


def _fill(m: Addressing, target: Value, byte: Value, size: Value) -> Value:
    if not m.number(byte).is_fixed or m.number(byte).fixed:
        m.refuse("it fills memory with a byte other than 0")
    places, type = _elements(m, target, size)
    for place in places:
        m.store(m.element(place), tuple(zero_of(leaf) for _, leaf in type.leaves))
    return target


def _copy(m: Addressing, target: Value, source: Value, size: Value) -> Value:
    (places, type), (origins, own_type) = _elements(m, target, size), _elements(m, source, size)
    if type != own_type:
        m.refuse(f"it reads a `{own_type.name}` as a `{type.name}`")
    values = [m.load(m.element(each), CType("array", element=type, length=1)) for each in origins]
    for place, value in zip(places, values, strict=True):
        m.store(m.element(place), value)
    return target


def _copy_apart(m: Addressing, target: Value, source: Value, size: Value) -> Value:
    if isinstance(target, Address) and isinstance(source, Address) and target.storage is source.storage:
        cells = len(_elements(m, target, size)[0]) * target.element.cells
        with m.implicit():
            first, second = (
                m.whole("+", fixed(each.start), m.whole("*", each.index, fixed(each.element.cells)))
                for each in (target, source)
            )
            gap = m.whole("-", first, second)
            is_apart = m.either(m.test("ge", gap, cells), m.test("le", gap, -cells))
            is_allowed = m.either(is_apart, m.test("eq", gap, 0))  # as every compiler takes it
        m.require(is_allowed, UNDEFINED, "`memcpy` copies between places that overlap")
    return _copy(m, target, source, size)


_CONSTANTS = {"inf": math.inf, "huge_val": math.inf, "nan": math.nan}
# Each also has a form for floats, whose name ends in `f`.
_ON_FLOATS: dict[str, Callable[..., Number]] = {
    "sqrt": lambda m, x: m.rounded(m.op("sqrt", x.type, x)),
    "fmod": lambda m, a, b: m.remainder(a, b),
    "fmin": partial(_extreme, "min"),
    "fmax": partial(_extreme, "max"),
    "fdim": _difference,
    "fma": _fused,
    "rint": _to_even,
    "nearbyint": _to_even,
    **dict.fromkeys(("lround", "llround"), lambda m, x: m.converted(m.op("round", x.type, x), LONG)),
    **dict.fromkeys(("lrint", "llrint"), lambda m, x: m.converted(_to_even(m, x), LONG)),
}
_TWO_KINDS = {"modf": _fraction, "frexp": _significand, "ldexp": _scaled, "scalbn": _scaled}
_OTHERS: dict[str, Callable[..., Value]] = {
    "isnan": _on_numbers(_is_nan),
    "isinf": _on_numbers(_sign_of_infinity),
    "isinf_sign": _on_numbers(_sign_of_infinity),
    "isfinite": _on_numbers(Addressing.is_finite),
    "finite": _on_numbers(Addressing.is_finite),
    "isnormal": _on_numbers(_is_normal),
    "signbit": _on_numbers(lambda m, x: m.test("lt", m.op("copysign", x.type, 1, x), 0)),
    "isgreater": _on_numbers(lambda m, a, b: m.test("gt", a, b)),
    "isgreaterequal": _on_numbers(lambda m, a, b: m.test("ge", a, b)),
    "isless": _on_numbers(lambda m, a, b: m.test("lt", a, b)),
    "islessequal": _on_numbers(lambda m, a, b: m.test("le", a, b)),
    "isunordered": _on_numbers(lambda m, a, b: m.either(_is_nan(m, a), _is_nan(m, b))),
    **dict.fromkeys(("abs", "labs", "llabs"), _on_numbers(_whole_size)),
    "expect": lambda m, value, likely: value,
    "unreachable": lambda m: m.undefined("`__builtin_unreachable` is reached"),
    **dict.fromkeys(("abort", "__assert_fail"), _abort),
    **dict.fromkeys(("__assert_rtn", "__assert_func"), lambda m, *where: _abort(m, where[-1])),
    **dict.fromkeys(("exit", "_Exit", "_exit"), _exit),
    "memset": _fill,
    "memcpy": _copy_apart,
    "memmove": _copy,
}
