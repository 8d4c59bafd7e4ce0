"""Python's operators on single numbers, in A-IR's operations. The first functions are shared with NumPy's."""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

from .instructions import NotLifted
from .kinds import is_complex, is_numpy_type, is_truth, is_truth_type, is_whole_type, types_of
from .machine import Machine
from .values import MODEST_LIMIT, WHOLE_LIMIT, Number, Scalar, Truth, Value, np

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
# No loop has the passes to count from `MODEST_LIMIT` to `WHOLE_LIMIT` in steps of this size.
_SMALL_STEP = 2**20
# Up to here a power of ten is a float.
_MOST_PLACES = 22


def compared(m: Machine, name: str, a: Scalar, b: Scalar) -> Truth:
    """A-IR's `ne` is false for NaN, and Python's is true."""
    return m.negated(m.test("eq", a, b)) if name == "ne" else m.test(name, a, b)


def converted_to(value: Scalar, *types: type) -> Scalar:
    """The same number, as one of these types."""
    converted: Scalar = value.typed(*types) if isinstance(value, Number) else types[0](value)
    return converted


def nonzero(m: Machine, x: Scalar) -> Truth:
    if is_complex(x):
        return m.either(compared(m, "ne", x.real, 0), compared(m, "ne", x.imag, 0))
    return x if is_truth(x) else compared(m, "ne", x, 0)


def unsigned_zero(m: Machine, x: Scalar) -> Number:
    with m.implicit():
        return m.op("add", x, 0.0)


def remainder(m: Machine, a: Scalar, b: Scalar) -> Scalar:
    """With the sign of the divisor."""

    def upwards() -> Number:
        return unsigned_zero(m, m.op("mod", a, b))

    def downwards() -> Number:
        return m.op("neg", unsigned_zero(m, m.op("mod", m.op("neg", a), b)))

    with m.implicit():
        is_negative = m.test("lt", b, 0)
    value: Scalar = m.fork(is_negative, downwards, upwards)
    return value


def floor_quotient(m: Machine, a: Scalar, b: Scalar) -> Scalar:
    """Not `floor(a / b)`, as that quotient may round up to a whole number."""
    left = remainder(m, a, b)
    quotient: Scalar = unsigned_zero(m, m.op("round", m.op("div", m.op("sub", a, left), b)))
    with m.implicit():
        quotient = m.pick(m.test("eq", a, 0), m.op("div", a, b), quotient)  # a zero keeps its sign
        return m.pick(m.is_infinite(b) is not False and m.is_infinite(left), -1.0, quotient)


def half_to_even(m: Machine, x: Scalar) -> Scalar:
    away = m.op("round", x)
    with m.implicit():
        is_tie = m.op("eq", m.op("abs", m.op("sub", away, x)), 0.5)
        return m.pick(is_tie, m.op("mul", 2.0, m.op("round", m.op("mul", x, 0.5))), away)


def typed(m: Machine, value: Scalar, types: Sequence[type]) -> Scalar:
    """The value of an operation, as one of these types."""
    if not isinstance(value, Number):
        return converted_to(value, *types)
    if all(map(is_truth_type, types)):
        return converted_to(nonzero(m, value), *types)
    value = m.number(value)
    floats = {width_of(kind) for kind in types if not is_whole_type(kind)}
    if len(floats) == 1 and min(floats) < m.precision and min(floats) in ("f32", "f16"):
        value = m.op(min(floats), value)
    elif floats - {m.precision}:
        raise NotLifted(f"it computes in {max(floats - {m.precision})} as well as in {m.precision}")
    return value.typed(*types)


def width_of(kind: type) -> str:
    return f"f{np.dtype(kind).itemsize * 8}" if is_numpy_type(kind) else "f64"


def stay_exact(m: Machine, value: Number, kind: type = int) -> Number:
    """Integers are held in floats, which is right only up to a limit."""
    hi = {"f64": MODEST_LIMIT, "f32": 2**24 - 1, "f16": 2**11 - 1}[m.precision]
    lo = -hi
    if is_numpy_type(kind):
        lo, hi = max(lo, int(np.iinfo(kind).min)), min(hi, int(np.iinfo(kind).max))
    reason = f"an integer is outside [{lo}, {hi}]"
    m.refuse_if(lambda: m.negated(m.both(m.op("ge", value, lo), m.op("le", value, hi))), reason, value)
    return value


def to_whole(m: Machine, x: Number, rounding: Callable[[Machine, Scalar], Scalar]) -> Number:
    """`int`, `round`, `math.floor` and their like."""
    if all(map(is_whole_type, x.types)):
        return m.number(x).typed(int)
    value, m.has_large_integers = unsigned_zero(m, rounding(m, x)), True
    m.throw_if(lambda: m.is_nan(x), ValueError("cannot convert float NaN to integer"), value)
    m.throw_if(lambda: m.negated(m.finite(x)), OverflowError("cannot convert float infinity to integer"), value)
    return value.typed(int)


def round_to_places(m: Machine, x: Number, places: int) -> Scalar:
    """Python rounds the float's exact decimal value."""
    if not 0 <= places <= _MOST_PLACES:
        raise NotLifted(f"it rounds to {places} places")
    scale = 10.0**places
    scaled = m.op("mul", x, scale)
    nearest = half_to_even(m, scaled)
    with m.implicit():
        lost = m.op("fma", x, scale, m.op("neg", scaled))
        is_false_tie = m.both(m.op("eq", m.op("abs", m.op("sub", nearest, scaled)), 0.5), m.op("ne", lost, 0))
        nearest = m.pick(
            is_false_tie, m.pick(m.op("gt", lost, 0), m.op("ceil", scaled), m.op("floor", scaled)), nearest
        )
        is_coarse = m.op("ge", m.op("abs", scaled), float(WHOLE_LIMIT))
    return typed(m, m.pick(is_coarse, x, m.op("div", nearest, scale)), [float])


def of_two_numbers(m: Machine, name: str, a: Scalar, b: Scalar) -> Scalar:
    """`name` is that of a function in `operator`. Where a number may be Python's or NumPy's, Python's tests apply."""
    exponent = b if name == "pow" and not isinstance(b, Number) and b < 0 else None
    pairs = [(first, second) for first in types_of(a) for second in types_of(b)]
    types = list({m.really(_result_type, name, *pair, exponent is not None) for pair in pairs})
    is_whole = all(is_whole_type(first) and is_whole_type(second) for first, second in pairs)
    if name in COMPARISONS:
        if m.precision != "f64" and not all(isinstance(x, Number) or float(np.float32(x)) == x for x in (a, b)):
            raise NotLifted(f"it compares in f64 as well as in {m.precision}")
        return typed(m, compared(m, name, a, b), types)
    if name in ("and_", "or_", "xor") and is_truth(a) and is_truth(b):
        return typed(m, exclusive(m, a, b) if name == "xor" else (m.both if name == "and_" else m.either)(a, b), types)
    if name == "pow":
        return _power(m, a, b, types, is_whole)
    if name == "lshift" and not _are_plain(a, b):
        raise NotLifted("it shifts one of NumPy's integers")
    if name in ("lshift", "rshift") and not isinstance(b, Number) and 0 <= b < 53:
        return of_two_numbers(m, "mul" if name == "lshift" else "floordiv", a, 2**b)
    if name == "and_" and not isinstance(b, Number) and b > 0 and not int(b) & int(b + 1):
        return of_two_numbers(m, "mod", a, b + 1)
    if name not in _PLAIN and name not in _DIVISIONS:
        raise NotLifted("it uses a bitwise operator on a number that depends on the inputs")
    if name in _PLAIN:
        value = m.op(name, a, b)
        if is_whole and name == "mul":
            value = unsigned_zero(m, value)
        is_step = name != "mul" and any(not isinstance(x, Number) and abs(x) <= _SMALL_STEP for x in (a, b))
        is_safe = is_step and m.precision == "f64" and _are_plain(a, b) and not m.has_large_integers
        if (is_whole and not is_safe) or may_wrap(types) or (m.has_large_integers and any(map(is_whole_type, types))):
            stay_exact(m, value, _narrowest(types))
    else:
        if m.has_large_integers and any(map(is_whole_type, types)):
            for operand in (a, b):
                stay_exact(m, m.number(operand))
        # A quotient of integers that floats hold cannot round up to a whole number.
        is_plain = is_whole and name == "floordiv"
        value = unsigned_zero(m, m.op("floor", m.op("div", a, b))) if is_plain else m.number(_DIVISIONS[name](m, a, b))
        samples = (0, 0) if is_whole else (0.0, 0.0)
        m.throw_if(lambda: m.test("eq", b, 0), failure_of(getattr(operator, name), *samples), value, _are_plain(a, b))
    return typed(m, value, types)


def exclusive(m: Machine, a: Truth, b: Truth) -> Truth:
    return m.either(m.both(a, m.negated(b)), m.both(m.negated(a), b))


def of_one_number(m: Machine, name: str, x: Number) -> Scalar:
    """`neg`, `pos`, `abs` or `invert`."""
    types = list({type(m.really(getattr(operator, name), kind(1))) for kind in x.types})
    if name == "pos":
        return m.number(x).typed(*types)
    if name == "invert":
        return typed(m, stay_exact(m, m.op("sub", -1, x), _narrowest(types)), types)
    is_whole = all(map(is_whole_type, types))
    value = m.op("sub", 0, x) if name == "neg" and is_whole else m.op(name, x)
    return (stay_exact(m, value, _narrowest(types)) if may_wrap(types) else value).typed(*types)


def gives_complex(m: Machine, a: Scalar, b: Scalar) -> Truth:
    """Whether Python's `a ** b` is a root of a negative number."""
    fractional = m.op("lt", m.op("floor", b), b) if isinstance(b, Number) else b % 1 > 0
    return m.both(fractional, m.test("lt", a, 0), m.test("gt", a, -math.inf))


def check_power(m: Machine, a: Scalar, b: Scalar, value: Number, errors: Sequence[BaseException | None]) -> None:
    """`errors` are for zero to a negative power, for a root of a negative number, and for overflow."""
    at_zero, complex_root, overflow = errors
    assert at_zero and overflow

    def is_pole() -> Truth:
        return m.both(m.test("lt", b, 0), m.finite(b), m.test("eq", a, 0))

    is_root = partial(gives_complex, m, a, b)
    is_sure = bool(complex_root) or _are_plain(a, b)
    m.throw_if(is_pole, at_zero, value, is_sure)
    if complex_root:
        m.throw_if(is_root, complex_root, value)
    else:
        m.stop_if(is_root, "ComplexResult", "a negative number to a fractional power is complex", value)
    if isinstance(b, Number) or not 0 <= b <= 1:
        m.throw_if(lambda: m.both(m.negated(m.finite(value)), m.finite(a), m.finite(b)), overflow, value, is_sure)


def compensated_sum(m: Machine, terms: Sequence[Scalar]) -> Scalar:
    """A sum of Python floats with the rounding errors added back, as `sum` has had since 3.12."""
    value = terms[0]
    lost: Scalar = 0.0
    for term in terms[1:]:
        before, value = value, m.op("add", value, term)
        if is_whole_type(min(types_of(term), key=str)) and sys.version_info < (3, 14):
            continue
        with m.implicit():
            taken = m.op("sub", value, before)
            error = m.op("add", m.op("sub", before, m.op("sub", value, taken)), m.op("sub", term, taken))
            lost = m.op("add", lost, error)
    with m.implicit():
        lost = m.pick(m.finite(lost), lost, 0.0)
    return typed(m, m.op("add", value, lost), [float])


SUM_IS_COMPENSATED = sys.version_info >= (3, 12)


@lru_cache(maxsize=None, typed=True)
def failure_of(function: Callable[..., Value], *arguments: object) -> BaseException:
    """What this Python raises, as its words change from version to version."""
    try:
        function(*arguments)
    except (ArithmeticError, ValueError) as exception:
        return type(exception)(str(exception.args[-1]).partition(", got")[0])
    raise AssertionError(function)


def _narrowest(types: Sequence[type]) -> type:
    """Of the integer types among these."""
    own = [kind for kind in types if is_whole_type(kind) and is_numpy_type(kind) and not is_truth_type(kind)]
    return min(own, key=lambda kind: np.iinfo(kind).max, default=int)


def may_wrap(types: Sequence[type]) -> bool:
    """Whether a value of these types may be an integer of NumPy's that wraps round where a float is still exact."""
    kind = _narrowest(types)
    return kind is not int and (np.iinfo(kind).min == 0 or np.iinfo(kind).max < MODEST_LIMIT)


def _are_plain(a: Scalar, b: Scalar) -> bool:
    return not any(map(is_numpy_type, types_of(a) | types_of(b)))


def _power(m: Machine, a: Scalar, b: Scalar, types: list[type], is_whole: bool) -> Scalar:
    value = m.power(a, b)
    check_power(m, a, b, value, (failure_of(pow, 0.0, -1.0), None, failure_of(pow, 1e300, 2.0)))
    if may_wrap(types) or (is_whole and int not in types):
        stay_exact(m, value, _narrowest(types))
    if is_whole and int in types:
        stay_exact(m, value)
        types = [int, float] if isinstance(b, Number) else types
    return typed(m, value, types)


@cache
def _result_type(name: str, first: type, second: type, negative: bool) -> type:
    return type(getattr(operator, name)(first(1), second(-1 if negative else 1)))


_PLAIN = ("add", "sub", "mul")
_DIVISIONS: dict[str, Callable[[Machine, Scalar, Scalar], Scalar]] = {
    "truediv": lambda m, a, b: m.op("div", a, b),
    "floordiv": floor_quotient,
    "mod": remainder,
}


def truncated_remainder(m: Machine, a: Scalar, b: Scalar) -> Scalar:
    """With the sign of the dividend."""
    return m.op("copysign", m.op("mod", m.op("abs", a), b), a)
