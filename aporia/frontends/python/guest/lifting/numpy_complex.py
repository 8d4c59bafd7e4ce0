"""The ufuncs of NumPy and SciPy on complex numbers.

NumPy chooses their code by the processor and the C library, so nothing is proved through one that rounds a product or
calls a function.
"""

import math
from collections.abc import Callable
from functools import cache, partial

from .complexes import (
    OPERATION_NAMES,
    Parts,
    Real,
    are_equal,
    chosen,
    complex_operation,
    from_parts,
    is_finite,
    is_infinite,
    is_nan,
    is_zero,
    parts_of,
    product,
    smith_quotient,
    whole_power,
)
from .instructions import NotLifted
from .kinds import name_of
from .machine import Machine
from .traps import refuse_traps
from .values import Complex, Number, Truth, Value, np

# Under this, a whole exponent is applied by multiplying.
_MULTIPLIED_BELOW = 100
# Past this, A-IR's functions of an order give NaN.
_LARGEST_ORDER = 100_000


def of_complex_elements(m: Machine, ufunc: Value, is_scalar_operator: bool, *operands: Value) -> Value:
    """NumPy's scalars have their own code for an operator."""
    name = ufunc.__name__.replace("true_", "")
    if not any(isinstance(x, Number | Complex) for x in operands):
        return m.really(ufunc, *operands)
    is_numpys = getattr(np, ufunc.__name__, None) is ufunc
    kernel = (_KERNELS if is_numpys else _SPECIAL_KERNELS).get(name)
    if kernel is None:
        raise NotLifted(f"it calls {name_of(ufunc)} on a complex number")
    refuse_traps(f"{name} of a complex number")
    m.is_reordered |= name not in _PROVABLE
    if name in ("multiply", "square") and not is_scalar_operator and _arrays_fuse():
        kernel = _fused_product
    with complex_operation(m, OPERATION_NAMES.get(name, name)):
        value = kernel(m, *[parts_of(m, x) for x in operands])
    if isinstance(value, tuple):
        return from_parts(value, np.complex128)
    kind, value = (np.float64, value.value) if isinstance(value, Real) else (np.bool_, value)
    return value.typed(kind) if isinstance(value, Number) else kind(value)


@cache
def _arrays_fuse() -> bool:
    z = np.full(1, (1 + 2.0**-30) * (1 + 1j))
    return bool((z * z).real[0] != 0)


def _fused_product(m: Machine, a: Parts, b: Parts | None = None) -> Parts:
    b = b or a
    if any(not isinstance(part.value, Number) and part.value == 0 for part in (*a, *b)):
        return product(a, b)  # each sum has one product that counts, so fusing changes nothing
    return a[0].apply("fma", b[0], -(a[1] * b[1])), a[0].apply("fma", b[1], a[1] * b[0])


def library_function(name: str, m: Machine, z: Parts) -> Parts:
    return z[0].apply(f"real_{name}", z[1]), z[0].apply(f"imag_{name}", z[1])


def _of_order(name: str, m: Machine, order: Parts, z: Parts) -> Parts:
    value = order[0].apply(f"real_{name}", *z), order[0].apply(f"imag_{name}", *z)
    reason = f"{name} is not followed with an order past {_LARGEST_ORDER:,}"
    m.refuse_if(lambda: abs(order[0]) > _LARGEST_ORDER, reason, value[0].value)
    return value


def _quotient(m: Machine, a: Parts, b: Parts) -> Parts:
    (x, y), divisor = smith_quotient(a, b)
    scale = 1.0 / divisor
    return chosen(is_zero(m, b), (a[0] / abs(b[0]), a[1] / abs(b[0])), (x * scale, y * scale))


def _reciprocal(m: Machine, z: Parts) -> Parts:
    is_wide = abs(z[0]) >= abs(z[1])
    larger, smaller = chosen(is_wide, z, (z[1], z[0]))
    ratio, one = smaller / larger, Real(m, 1.0)
    top, divisor = chosen(is_wide, (one, -ratio), (ratio, -one)), larger + smaller * ratio
    with np.errstate(all="ignore"):
        at_zero = np.reciprocal(np.complex128(0))  # which differs between versions
    return chosen(is_zero(m, z), parts_of(m, at_zero), (top[0] / divisor, top[1] / divisor))


def _power(m: Machine, base: Parts, exponent: Parts) -> Parts:
    real, imag = (part.value for part in exponent)
    one = parts_of(m, 1.0)
    is_fixed = not (isinstance(real, Number) or isinstance(imag, Number))
    count = int(real) if is_fixed and imag == 0 and abs(real) < _MULTIPLIED_BELOW and real % 1 == 0 else None  # type: ignore[arg-type,operator]
    if count is None:
        exponent_of_e = product(exponent, library_function("ln", m, base))
        value = library_function("exp", m, exponent_of_e)
        is_wild = partial(m.both, m.negated(is_zero(m, base)), m.negated(is_finite(m, exponent_of_e)))
        m.refuse_if(is_wild, "it takes a complex power of numbers that are not finite", value[0].value)
    elif count in (1, 2, 3):
        value = base
        for _ in range(count - 1):
            value = product(base, value)
    else:
        value = whole_power(base, abs(count), one)
        value = _quotient(m, one, value) if count < 0 else value
    at_zero = chosen(exponent[0] > 0, parts_of(m, 0.0), parts_of(m, complex(math.nan, math.nan)))
    return chosen(is_zero(m, exponent), one, chosen(is_zero(m, base), at_zero, value))


def _scaled(z: Parts, factor: float) -> Parts:
    return z[0] * factor, z[1] * factor


def _log1p(m: Machine, z: Parts) -> Parts:
    """NumPy does add the 1 first."""
    x = z[0] + 1.0
    return x.apply("hypot", z[1]).apply("ln"), z[1].apply("atan2", x)


def _expm1(m: Machine, z: Parts) -> Parts:
    x, y = z
    half_sine = (y / 2.0).apply("sin")
    return x.apply("expm1") * y.apply("cos") - 2.0 * half_sine * half_sine, x.apply("exp") * y.apply("sin")


def _sign(m: Machine, z: Parts) -> Parts:
    if np.sign(1j) != 1j:
        raise NotLifted("it takes the sign of a complex number, as NumPy 1 defines it")
    size = z[0].apply("hypot", z[1])
    m.refuse_if(lambda: m.is_infinite(size.value), "it takes the sign of a complex infinity", size.value)
    return chosen(size.equals(0), parts_of(m, 0.0), (z[0] / size, z[1] / size))


def _precedes(or_equal: bool, m: Machine, a: Parts, b: Parts) -> Truth:
    """NumPy orders by the real parts, and then by the imaginary ones."""
    by_real = m.both(a[0] < b[0], a[1].equals(a[1]), b[1].equals(b[1]))
    return m.either(by_real, m.both(a[0].equals(b[0]), b[1] >= a[1] if or_equal else a[1] < b[1]))


_PROVABLE = frozenset(
    {"add", "subtract", "negative", "positive", "conjugate", "equal", "not_equal", "isnan", "isinf", "isfinite"}
)
_KERNELS: dict[str, Callable[..., Value]] = {
    "add": lambda m, a, b: (a[0] + b[0], a[1] + b[1]),
    "subtract": lambda m, a, b: (a[0] - b[0], a[1] - b[1]),
    "multiply": lambda m, a, b: product(a, b),
    "square": lambda m, z: product(z, z),
    "divide": _quotient,
    "reciprocal": _reciprocal,
    **dict.fromkeys(("power", "float_power"), _power),
    "negative": lambda m, z: (-z[0], -z[1]),
    "positive": lambda m, z: z,
    "conjugate": lambda m, z: (z[0], -z[1]),
    "absolute": lambda m, z: z[0].apply("hypot", z[1]),
    "sign": _sign,
    **{name: partial(library_function, name) for name in ("sqrt", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": partial(library_function, f"a{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "log": partial(library_function, "ln"),
    "log2": lambda m, z: _scaled(library_function("ln", m, z), math.log2(math.e)),
    "log10": lambda m, z: _scaled(library_function("ln", m, z), math.log10(math.e)),
    "exp2": lambda m, z: library_function("exp", m, _scaled(z, math.log(2))),
    "log1p": _log1p,
    "expm1": _expm1,
    "equal": are_equal,
    "not_equal": lambda m, a, b: m.negated(are_equal(m, a, b)),
    "less": partial(_precedes, False),
    "less_equal": partial(_precedes, True),
    "greater": lambda m, a, b: _precedes(False, m, b, a),
    "greater_equal": lambda m, a, b: _precedes(True, m, b, a),
    "isnan": is_nan,
    "isinf": is_infinite,
    "isfinite": is_finite,
}
_SPECIAL_KERNELS: dict[str, Callable[..., Value]] = {
    **{name: partial(library_function, name) for name in ("wofz", "erf", "erfc", "erfcx", "gamma", "loggamma", "exp1")},
    **{f"{kind}v": partial(_of_order, f"bessel{kind}") for kind in "jyik"},
    **{name: partial(_of_order, name) for name in ("hankel1", "hankel2")},
}
