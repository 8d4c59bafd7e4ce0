"""SciPy: special functions, and twins of compiled functions that its Python calls."""

import bisect
import math
import sys
from functools import partial

import numpy as np

from ..arithmetic import typed
from ..arrays import mapped
from ..instructions import NotLifted
from ..machine import Machine
from ..registry import Library, Meaning, refuse, twin
from ..traps import has_error_filter
from ..ufuncs import Kernel, apply, operation, renamed, same
from ..values import OnRealAxis, Scalar, Truth, Value

_VERSION = tuple(map(int, sys.modules["scipy"].__version__.split(".")[:2]))


def _times(logarithm: str) -> Kernel:
    def kernel(m: Machine, x: Scalar, y: Scalar) -> Scalar:
        return m.pick(m.both(m.test("eq", x, 0), m.test("eq", y, y)), 0.0, m.op("mul", x, m.op(logarithm, y)))

    return kernel


def _at_finite(kernel: Kernel) -> Kernel:
    """For a function that differs from A-IR's at infinity."""

    def checked(m: Machine, x: Scalar) -> Scalar:
        value = kernel(m, x)
        m.refuse_if(lambda: m.is_infinite(x), "SciPy's value at infinity is not followed", value)
        return value

    return checked


def _gamma(m: Machine, x: Scalar) -> Scalar:
    def is_pole() -> Truth:
        return m.both(m.op("le", x, 0.0), m.op("eq", m.op("floor", x), x))

    value = m.op("gamma", x)
    if _VERSION < (1, 15):
        m.refuse_if(is_pole, "this SciPy's gamma is infinite at its poles, and not NaN", value)
    return value


def _logit(m: Machine, p: Scalar) -> Scalar:
    if _VERSION < (1, 15):
        return m.op("ln", m.op("div", p, m.op("sub", 1.0, p)))
    twice = m.op("mul", 2.0, m.op("sub", p, 0.5))
    central = m.op("sub", m.op("log1p", twice), m.op("log1p", m.op("neg", twice)))
    is_outer = m.either(m.op("lt", p, 0.3), m.op("gt", p, 0.65))
    return m.pick(is_outer, m.op("ln", m.op("div", p, m.op("sub", 1.0, p))), central)


def _lambertw(m: Machine, z: object, k: object = 0, tol: object = None) -> OnRealAxis:
    if k != 0:
        raise NotLifted("it takes a branch of lambertw other than the principal one")

    def principal(x: Scalar) -> Scalar:
        value = m.op("lambertw", x)
        m.refuse_if(lambda: m.test("lt", x, -math.exp(-1)), "lambertw is complex below -1/e", value)
        return typed(m, value, [np.float64])

    return OnRealAxis(mapped(m, principal, np.float64, z))


_KERNELS: dict[str, Kernel] = {
    **same("erf", "erfc", "erfcx", "erfinv", "gammainc", "ellipk", "ellipe", "cbrt", "exp2", "expm1", "log1p"),
    **renamed(ndtr="normcdf", psi="digamma"),
    **renamed(jv="besselj", yv="bessely", iv="besseli", kv="besselk", ive="besselie", kve="besselke"),
    **{f"{kind}{order}": operation(f"bessel{kind}", order) for kind in "jyik" for order in (0, 1)},
    **{f"{kind}{order}e": _at_finite(operation(f"bessel{kind}e", order)) for kind in "ik" for order in (0, 1)},
    "expit": lambda m, x: m.op("div", 1.0, m.op("add", 1.0, m.op("exp", m.op("neg", x)))),
    "gamma": _gamma,
    "logit": _logit,
    "gammaln": _at_finite(operation("lgamma")),
    "exp10": operation("pow", 10.0),
    "xlogy": _times("ln"),
    "xlog1py": _times("log1p"),
}


def _special(
    name: str, m: Machine, *operands: object, out: object = None, where: object = True, dtype: object = None
) -> Value:
    special = sys.modules["scipy.special"]
    modes = {mode for kind, mode in special.geterr().items() if kind != "memory"}
    if "raise" in modes or ("warn" in modes and has_error_filter()):
        raise NotLifted(f"it calls {name} while scipy.special reports errors")
    return apply(getattr(special, name), _KERNELS[name], m, *operands, out=out, where=where, dtype=dtype)


def _basis(knots: Value, degree: int, x: Value, coefficients: Value) -> tuple[list[Value], Value]:
    """The B-splines that are not zero at x, by de Boor's recurrence, and their coefficients."""
    knots, pieces = np.asarray(knots, float), len(knots) - 2 * degree - 1
    table = [(knots[at + 1 : at + 2 * degree + 1], coefficients[at : at + degree + 1]) for at in range(pieces)]
    near, own = table[bisect.bisect_right(knots[degree + 1 : degree + pieces], x)]
    values = [1.0]
    for order in range(1, degree + 1):
        lower, values = values, [0.0]
        for at in range(order):
            right, left = near[degree + at], near[degree + at - order]
            share = lower[at] / (right - left)
            values[at] += share * (right - x)
            values.append(share * (x - left))
    return values, own


def splev(x: Value, tck: Value, der: int = 0, ext: int = 0) -> Value:
    knots, coefficients, degree = tck
    if der or ext not in (0, 3) or np.ndim(coefficients) != 1:
        refuse("it asks more of a spline than its value")
    values = []
    for point in np.ravel(np.clip(x, knots[degree], knots[-degree - 1]) if ext else x):
        basis, own = _basis(knots, degree, point, np.asarray(coefficients, float))
        values.append(sum(own * basis))
    return np.reshape(values, np.shape(x))


def bisplev(x: Value, y: Value, tck: Value) -> Value:
    if np.ndim(x) or np.ndim(y):
        refuse("it evaluates a spline on a grid")
    x_knots, y_knots, coefficients, x_degree, y_degree = tck
    grid = np.reshape(np.asarray(coefficients, float), (len(x_knots) - x_degree - 1, -1))
    across, rows = _basis(x_knots, x_degree, np.clip(x, x_knots[x_degree], x_knots[-x_degree - 1]), grid)
    along, own = _basis(y_knots, y_degree, np.clip(y, y_knots[y_degree], y_knots[-y_degree - 1]), rows.T)
    return sum((own.T * np.array(across)[:, None] * along).ravel())


def _standardised(distribution: Value, x: Value, loc: Value, scale: Value) -> Value:
    if distribution.name != "norm":
        refuse(f"it uses the distribution {distribution.name} of scipy.stats")
    return np.where(scale > 0, (np.asarray(x, float) - loc) / scale, np.nan)


def cdf(distribution: Value, x: Value, loc: Value = 0, scale: Value = 1) -> Value:
    from scipy.special import ndtr

    return ndtr(_standardised(distribution, x, loc, scale))


def sf(distribution: Value, x: Value, loc: Value = 0, scale: Value = 1) -> Value:
    from scipy.special import ndtr

    return ndtr(-_standardised(distribution, x, loc, scale))


def pdf(distribution: Value, x: Value, loc: Value = 0, scale: Value = 1) -> Value:
    z = _standardised(distribution, x, loc, scale)
    return np.exp(-(z**2) / 2.0) / np.sqrt(2 * np.pi) / scale


def softmax(x: Value, axis: Value = None) -> Value:
    raised = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return raised / np.sum(raised, axis=axis, keepdims=True)


_SPLINE = "[0, 0, 0, 1, 2, 2, 2]"

LIBRARY = Library(
    {
        "scipy.special": {
            **{name: partial(_special, name) for name in _KERNELS},
            "lambertw": Meaning(_lambertw, "return scipy.special.lambertw(abs(x)).real"),
            "softmax": twin(softmax),
        },
        "scipy.interpolate": {
            "_fitpack_impl.splev": twin(splev, f"v, ({_SPLINE}, [1.0, 3.0, -2.0, 0.5, 0, 0, 0], 2)"),
            "_fitpack_impl.bisplev": twin(bisplev, f"x, y, ({_SPLINE}, {_SPLINE}, np.arange(16.0) ** 2, 2, 2)"),
        },
        "scipy.stats": {
            f"rv_continuous.{each.__name__}": twin(each, "scipy.stats.norm, x, y, 2") for each in (cdf, sf, pdf)
        },
    },
    pure=r"scipy\..*",
    impure=r"save|load|file|dump|datasets|\.io\b|\.set",
)
