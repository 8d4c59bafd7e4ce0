"""The functions of `math` on integers and on a float's bits, in plain Python. These are never run, but followed."""

import math
import sys

from ..registry import Table, refuse, twin
from ..values import Value

_SMALLEST_EXPONENT = -1074


def frexp(x: Value, /) -> Value:
    x = math.fabs(x) * math.copysign(1.0, x)
    if x == 0 or not math.isfinite(x):
        return x, 0
    # The logarithm may round up to a whole number, so the exponent is corrected afterwards.
    exponent = math.floor(math.log2(abs(x))) + 1
    half = exponent // 2
    mantissa = x * math.pow(2.0, -half) * math.pow(2.0, half - exponent)
    if abs(mantissa) < 0.5:
        return mantissa * 2, exponent - 1
    return (mantissa / 2, exponent + 1) if abs(mantissa) >= 1 else (mantissa, exponent)


def ulp(x: Value, /) -> Value:
    if not math.isfinite(x):
        return math.fabs(x)
    exponent = frexp(x)[1] - sys.float_info.mant_dig if x else _SMALLEST_EXPONENT
    return math.pow(2.0, max(exponent, _SMALLEST_EXPONENT))


def nextafter(x: Value, y: Value, /) -> Value:
    x, y = float(x), float(y)
    if math.isnan(x) or math.isnan(y):
        return math.nan
    if x == y:
        return y
    if math.isinf(x):
        return math.copysign(sys.float_info.max, x)
    step = ulp(x)
    if abs(frexp(x)[0]) == 0.5 and (y < x) == (x > 0) and abs(x) > sys.float_info.min:
        step /= 2  # below a power of two the floats lie twice as close
    moved = x + step if y > x else x - step
    return moved if moved else math.copysign(0.0, x)


def _require_whole(*numbers: Value) -> None:
    if not all(isinstance(number, int) for number in numbers):
        refuse("it gives a function of integers what may be no `int`")


def isqrt(n: Value, /) -> Value:
    _require_whole(n)
    if n >= 2**52:
        refuse("the root of an integer past 2^52 may round up")
    return math.floor(math.sqrt(n))


def _falling(n: Value, k: Value, is_divided: bool) -> Value:
    _require_whole(n, k)
    math.sqrt(min(n, k))  # raises the ValueError
    if k > n:
        return 0
    value = 1
    for step in range(min(k, n - k) if is_divided else k):
        value = value * (n - step) // (step + 1 if is_divided else 1)
    return value


def comb(n: Value, k: Value, /) -> Value:
    return _falling(n, k, True)


def perm(n: Value, k: Value = None, /) -> Value:
    return _falling(n, n if k is None else k, False)


def gcd(*integers: Value) -> Value:
    _require_whole(*integers)
    divisor = 0
    for number in integers:
        rest = abs(number)
        while rest:
            divisor, rest = rest, divisor % rest
    return divisor


def lcm(*integers: Value) -> Value:
    multiple = 1
    for number in integers:
        multiple = abs(multiple // max(gcd(multiple, number), 1) * number)
    return multiple


TWINS: Table = {
    "frexp": twin(frexp),
    "ulp": twin(ulp),
    "nextafter": twin(nextafter, "return (math.nextafter(x, y) - x) * 2.0**60"),
    "isqrt": twin(isqrt, "n"),
    **{function.__name__: twin(function, "n + 4, n") for function in (comb, perm)},
    **{function.__name__: twin(function, "n * 4, 6") for function in (gcd, lcm)},
}
