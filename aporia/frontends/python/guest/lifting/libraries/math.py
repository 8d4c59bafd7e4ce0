"""The functions of `math`. Unlike NumPy's, they raise outside their domain and on overflow."""

import math
from collections.abc import Callable
from functools import partial, wraps

from ..arithmetic import check_power, compensated_sum, converted_to, failure_of, to_whole, truncated_remainder, typed
from ..instructions import NotLifted
from ..iterators import fold, items, zipped
from ..kinds import is_number, types_of
from ..machine import Machine
from ..objects import one_number, python_method, stand_ins
from ..operators import binary
from ..registry import Library, Run, Table, mean
from ..values import Number, Scalar, Symbolic, Truth, TwinObject, Value
from ._math_twins import TWINS

_Test = Callable[[Machine, Scalar], Truth]


def _below(limit: float) -> _Test:
    return lambda m, x: m.test("lt", x, limit)


def _at_most(limit: float) -> _Test:
    return lambda m, x: m.test("le", x, limit)


def _beyond_one(comparison: str) -> _Test:
    return lambda m, x: m.op(comparison, m.op("abs", x), 1.0)


def _at_pole(m: Machine, x: Scalar) -> Truth:
    return m.both(m.op("le", x, 0.0), m.op("eq", m.op("floor", x), x))


# For each function of one number: A-IR's operator, where it raises ValueError, and one number at which it does.
_DOMAINS: dict[str, tuple[str, _Test, float]] = {
    "sqrt": ("sqrt", _below(0.0), -1.0),
    "log2": ("log2", _at_most(0.0), -1.0),
    "log10": ("log10", _at_most(0.0), -1.0),
    "log": ("ln", _at_most(0.0), -1.0),
    "log1p": ("log1p", _at_most(-1.0), -2.0),
    "asin": ("asin", _beyond_one("gt"), 2.0),
    "acos": ("acos", _beyond_one("gt"), 2.0),
    "atanh": ("atanh", _beyond_one("ge"), 2.0),
    "acosh": ("acosh", _below(1.0), 0.0),
    "sin": ("sin", Machine.is_infinite, math.inf),
    "cos": ("cos", Machine.is_infinite, math.inf),
    "tan": ("tan", Machine.is_infinite, math.inf),
    "gamma": ("gamma", _at_pole, -1.0),
    "lgamma": ("lgamma", lambda m, x: m.both(_at_pole(m, x), m.finite(x)), -1.0),
}
_OVERFLOWING = ("exp", "exp2", "expm1", "sinh", "cosh", "gamma", "lgamma")
_HARMLESS = ("atan", "tanh", "asinh", "erf", "erfc", "cbrt")


def _of_one(name: str, m: Machine, x: Scalar) -> Scalar:
    if not isinstance(x, Number):
        return float(m.really(getattr(math, name), x))
    operator, is_outside, outside = _DOMAINS.get(name, (name, None, 0.0))
    value = m.op(operator, x)
    if is_outside:
        m.throw_if(lambda: is_outside(m, x), failure_of(getattr(math, name), outside), value)
    if name in _OVERFLOWING:
        m.throw_if(lambda: m.both(m.negated(m.finite(value)), m.finite(x)), failure_of(math.exp, 1e3), value)
    return typed(m, value, [float])


def _log(m: Machine, x: Scalar, base: Scalar | None = None) -> Scalar:
    value = _of_one("log", m, x)
    if base is None:
        return value
    divisor = _of_one("log", m, base)
    quotient = m.op("div", value, divisor)
    m.throw_if(lambda: m.test("eq", divisor, 0), failure_of(math.log, 2.0, 1.0), quotient)
    return quotient


def _pow(m: Machine, a: Scalar, b: Scalar) -> Scalar:
    value = m.power(a, b)
    errors = [failure_of(math.pow, *operands) for operands in ((0.0, -1.0), (-1.0, 0.5), (1e300, 2.0))]
    check_power(m, a, b, value, errors)
    return value


def _fmod(m: Machine, a: Scalar, b: Scalar) -> Scalar:
    value = truncated_remainder(m, a, b)
    m.throw_if(
        lambda: m.both(m.is_nan(value), m.test("eq", a, a), m.test("eq", b, b)), failure_of(math.fmod, 1, 0), value
    )
    return value


def _remainder(m: Machine, a: Scalar, b: Scalar) -> Scalar:
    """From the nearest multiple of `b`, or the even one of two. Each step is exact."""
    size, step = m.op("abs", a), m.op("abs", b)
    above = m.op("mod", size, step)
    below = m.op("sub", step, above)
    with m.implicit():
        is_odd = m.op("gt", m.op("mod", m.op("mul", 0.5, m.op("sub", size, above)), step), 0.0)
        is_next_nearer = m.either(m.op("gt", above, below), m.both(m.op("eq", above, below), is_odd))
    value = m.op("mul", m.op("copysign", 1.0, a), m.pick(is_next_nearer, m.op("neg", below), above))
    m.throw_if(
        lambda: m.both(m.is_nan(value), m.test("eq", a, a), m.test("eq", b, b)), failure_of(math.fmod, 1, 0), value
    )
    return value


def _hypot(m: Machine, first: Scalar, *others: Scalar) -> Scalar:
    value = first if others else m.op("abs", first)
    for other in others:
        value = m.op("hypot", value, other)
    return value


def _isclose(m: Machine, a: Scalar, b: Scalar, *, rel_tol: Scalar = 1e-9, abs_tol: Scalar = 0.0) -> Truth:
    is_negative = partial(m.either, m.test("lt", rel_tol, 0), m.test("lt", abs_tol, 0))
    m.throw_if(is_negative, ValueError("tolerances must be non-negative"))
    m.refuse_if(lambda: m.either(m.is_nan(rel_tol), m.is_nan(abs_tol)), "a tolerance is NaN")
    gap = m.op("abs", m.op("sub", a, b))
    allowed = m.op("max", m.op("mul", rel_tol, m.op("max", m.op("abs", a), m.op("abs", b))), abs_tol)
    return m.either(m.test("eq", a, b), m.both(m.finite(a), m.finite(b), m.op("le", gap, allowed)))


def _modf(m: Machine, x: Scalar) -> Value:
    whole = m.op("trunc", x)
    return m.op("copysign", m.pick(m.is_infinite(x), 0.0, m.op("sub", x, whole)), x), whole


def _ldexp(m: Machine, x: Scalar, exponent: Scalar) -> Scalar:
    for sample in stand_ins(exponent):
        m.really(math.ldexp, 0.0, sample)
    is_large = partial(m.either, m.test("gt", exponent, 1000), m.test("lt", exponent, -1000))
    m.refuse_if(is_large, "it calls math.ldexp with an exponent past 1,000")
    value = m.op("mul", x, m.power(2.0, exponent) if isinstance(exponent, Number) else 2.0**exponent)
    m.throw_if(lambda: m.both(m.negated(m.finite(value)), m.finite(x)), failure_of(math.exp, 1e3), value)
    return value


def _fma(m: Machine, a: Scalar, b: Scalar, c: Scalar) -> Scalar:
    value, operands = m.op("fma", a, b, c), (a, b, c)
    is_invalid = partial(m.both, m.is_nan(value), *[m.test("eq", x, x) for x in operands])
    m.throw_if(is_invalid, ValueError("invalid operation in fma"), value)
    m.throw_if(lambda: m.both(m.is_infinite(value), *map(m.finite, operands)), OverflowError("overflow in fma"), value)
    return value


def _sumprod(m: Machine, p: object, q: object, /) -> Scalar:
    """Python keeps what each product's rounding loses."""
    pairs = items(m, zipped(m, p, q, strict=True))
    if not all(is_number(x) and types_of(x) == {float} for pair in pairs for x in pair):
        raise NotLifted("it calls math.sumprod on more than Python's floats")
    m.is_reordered = True
    products = [m.op("mul", *pair) for pair in pairs]
    with m.implicit():
        lost = [m.op("fma", *pair, m.op("neg", product)) for pair, product in zip(pairs, products, strict=True)]
        kept = [m.pick(m.finite(each), each, 0.0) for each in lost]
    return compensated_sum(m, [*products, *kept])


def _factorial(m: Machine, n: Number) -> Scalar:
    if n.types != {int}:
        raise NotLifted("it calls math.factorial with what may be no integer")
    m.throw_if(lambda: m.op("lt", n, 0), failure_of(math.factorial, -1))
    m.refuse_if(lambda: m.op("gt", n, 18), "a factorial is too large for a float to hold exactly")
    value: Scalar = 1
    for factor in range(2, 19):
        value = m.pick(m.op("ge", n, factor), math.factorial(factor), value)
    return converted_to(value, int)


def _floating(function: Callable[..., Value]) -> Callable[..., Value]:
    return wraps(function)(lambda m, *operands: typed(m, function(m, *operands), [float]))


def _rounding(operator: str) -> Callable[..., Value]:
    return lambda m, x: to_whole(m, x, lambda m, x: m.op(operator, x))


def _fsum(m: Machine, iterable: object) -> Scalar:
    def has(number: float) -> Truth:
        return m.either(*[m.test("eq", term, number) for term in terms])

    m.is_reordered = True  # one compensation is nearly always as good as the exact sum, but not always
    terms = [mean(m, float, term) for term in items(m, iterable)]
    value = compensated_sum(m, terms or [0.0])
    overflow = failure_of(math.fsum, (1e308, 1e308))
    m.throw_if(lambda: m.both(m.negated(m.finite(value)), *map(m.finite, terms)), overflow, value)
    opposed = failure_of(math.fsum, (math.inf, -math.inf))
    m.throw_if(lambda: m.both(has(math.inf), has(-math.inf)), opposed, value)
    return value


def _dist(m: Machine, p: Scalar, q: object) -> Value:
    pairs = [[mean(m, float, x) for x in pair] for pair in items(m, zipped(m, p, q, strict=True))]
    return _floating(_hypot)(m, *[binary(m, "sub", a, b) for a, b in pairs])


def _of_numbers(name: str, kernel: Run) -> Run:
    """The kernel is given numbers, of which at least one depends on the inputs."""

    @wraps(kernel)
    def run(m: Machine, *arguments: object, **keywords: object) -> Value:
        for argument in arguments:
            if isinstance(argument, str | bytes):
                m.really(math.fabs, argument)
        if name in ("floor", "ceil", "trunc"):
            if method := python_method(arguments[0], f"__{name}__"):
                return m.call(method, *arguments)
            for sample in stand_ins(arguments[0]) if isinstance(arguments[0], Symbolic | TwinObject) else ():
                m.really(getattr(math, name), sample)
        numbers = [one_number(m, argument) for argument in arguments]
        if any(isinstance(number, Number) for number in (*numbers, *keywords.values())):
            return kernel(m, *numbers, **keywords)
        return m.really(getattr(math, name), *numbers, **keywords)

    return run


_KERNELS: dict[str, Run] = {
    **{name: partial(_of_one, name) for name in (*_DOMAINS, *_OVERFLOWING, *_HARMLESS)},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    "log": _floating(_log),
    "pow": _floating(_pow),
    "fmod": _floating(_fmod),
    "remainder": _floating(_remainder),
    "hypot": _floating(_hypot),
    "ldexp": _floating(_ldexp),
    "fma": _floating(_fma),
    "fabs": lambda m, x: m.op("abs", x),
    "copysign": lambda m, x, y: m.op("copysign", x, y),
    "atan2": _floating(lambda m, y, x: m.op("atan2", y, x)),
    "radians": _floating(lambda m, x: m.op("mul", x, math.pi / 180)),
    "degrees": _floating(lambda m, x: m.op("mul", x, 180 / math.pi)),
    "isnan": Machine.is_nan,
    "isinf": Machine.is_infinite,
    "isfinite": Machine.finite,
    "isclose": _isclose,
    "modf": _modf,
    "factorial": _factorial,
}
_OF_SEQUENCES: Table = {
    "dist": _dist,
    "fsum": _fsum,
    "sumprod": _sumprod,
    "prod": lambda m, iterable, *, start=1: fold(m, iterable, partial(binary, m, "mul"), start),
}

LIBRARY = Library(
    {"math": {**{name: _of_numbers(name, kernel) for name, kernel in _KERNELS.items()}, **_OF_SEQUENCES, **TWINS}},
    pure=r"math\..*",
)
