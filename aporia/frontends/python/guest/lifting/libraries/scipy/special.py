"""`scipy.special`: each ufunc as an operation of A-IR, or as the few that SciPy itself composes."""

import math
import sys
from functools import partial

import numpy as np

from ...arrays import mapped
from ...complexes import from_parts, parts_of
from ...instructions import NotLifted
from ...kinds import is_complex
from ...machine import Machine
from ...numpy_complex import library_function
from ...registry import Meaning, Table, refuse, twin
from ...traps import has_error_filter
from ...ufuncs import Kernel, apply, operation, renamed, same
from ...values import Number, Scalar, Truth, Value

# Past this, A-IR's functions with a limited order give NaN.
_LARGEST_ORDER = 100_000
# A little under the logarithm of the largest float. Beyond it, versions of the Box-Cox functions differ.
_NEAR_OVERFLOW = 709.0


def scipy_version() -> tuple[int, ...]:
    return tuple(map(int, sys.modules["scipy"].__version__.split(".")[:2]))


def _times(logarithm: str) -> Kernel:
    def kernel(m: Machine, x: Scalar, y: Scalar) -> Scalar:
        return m.pick(m.both(m.test("eq", x, 0), m.test("eq", y, y)), 0.0, m.op("mul", x, m.op(logarithm, y)))

    return kernel


def _at_finite(kernel: Kernel) -> Kernel:
    """For a function that differs from A-IR's at infinity."""

    def checked(m: Machine, *operands: Scalar) -> Scalar:
        value = kernel(m, *operands)
        reason = "SciPy's value at infinity is not followed"
        m.refuse_if(lambda: m.either(*map(m.is_infinite, operands)), reason, value)
        return value

    return checked


def _limited(name: str, count: int) -> Kernel:
    """For an operation whose first `count` operands are limited."""

    def kernel(m: Machine, *operands: Scalar) -> Scalar:
        varying = [x for x in operands[:count] if isinstance(x, Number)]
        is_fixed_large = any(abs(x) > _LARGEST_ORDER for x in operands[:count] if not isinstance(x, Number))

        def is_too_large() -> Truth:
            return m.either(*[m.op("gt", m.op("abs", x), _LARGEST_ORDER) for x in varying], is_fixed_large)

        value = m.op(name, *operands)
        m.refuse_if(is_too_large, f"{name} is not followed with parameters past {_LARGEST_ORDER:,}", value)
        return value

    return kernel


def _where_positive(kernel: Kernel, count: int) -> Kernel:
    """For a distribution, whose first `count` operands are its parameters. Versions differ outside its domain."""

    def checked(m: Machine, *operands: Scalar) -> Scalar:
        def is_outside() -> Truth:
            below = [m.test("le", x, 0) for x in operands[:count]]
            return m.either(*below, m.test("lt", operands[-1], 0), *map(m.is_infinite, operands[:count]))

        value = kernel(m, *operands)
        m.refuse_if(is_outside, "a distribution is not followed outside its domain", value)
        return value

    return checked


def _gamma(m: Machine, x: Scalar) -> Scalar:
    def is_pole() -> Truth:
        return m.both(m.op("le", x, 0.0), m.op("eq", m.op("floor", x), x))

    value = m.op("gamma", x)
    if scipy_version() < (1, 15):
        m.refuse_if(is_pole, "this SciPy's gamma is infinite at its poles, and not NaN", value)
    return value


def _logit(m: Machine, p: Scalar) -> Scalar:
    if scipy_version() < (1, 15):
        return m.op("ln", m.op("div", p, m.op("sub", 1.0, p)))
    twice = m.op("mul", 2.0, m.op("sub", p, 0.5))
    central = m.op("sub", m.op("log1p", twice), m.op("log1p", m.op("neg", twice)))
    is_outer = m.either(m.op("lt", p, 0.3), m.op("gt", p, 0.65))
    return m.pick(is_outer, m.op("ln", m.op("div", p, m.op("sub", 1.0, p))), central)


def _log_expit(m: Machine, x: Scalar) -> Scalar:
    tail = m.op("log1p", m.op("exp", m.op("neg", m.op("abs", x))))
    return m.pick(m.op("lt", x, 0.0), m.op("sub", x, tail), m.op("neg", tail))


def _exprel(m: Machine, x: Scalar) -> Scalar:
    is_tiny = m.op("lt", m.op("abs", x), sys.float_info.epsilon)
    return m.pick(is_tiny, 1.0, m.op("div", m.op("expm1", x), x))


def _entr(m: Machine, x: Scalar) -> Scalar:
    inside = m.op("mul", m.op("neg", x), m.op("ln", x))
    return m.pick(m.op("le", x, 0.0), m.pick(m.op("eq", x, 0.0), 0.0, -math.inf), inside)


def _boxcox(logarithm: str) -> Kernel:
    def kernel(m: Machine, x: Scalar, power: Scalar) -> Scalar:
        log = m.op(logarithm, x)
        exponent = m.op("mul", power, log)
        is_flat: Truth = m.op("lt", m.op("abs", power), 1e-19)
        if logarithm == "log1p":
            is_tiny = m.both(m.op("lt", m.op("abs", log), 1e-289), m.op("lt", m.op("abs", power), 1e273))
            is_flat = m.either(is_flat, is_tiny)
        value = m.pick(is_flat, log, m.op("div", m.op("expm1", exponent), power))
        is_large = partial(m.both, m.op("gt", exponent, _NEAR_OVERFLOW), m.finite(exponent))
        m.refuse_if(is_large, "boxcox is not followed near overflow", value)
        return value

    return kernel


def _inverse_boxcox(exponential: str) -> Kernel:
    def kernel(m: Machine, x: Scalar, power: Scalar) -> Scalar:
        product = m.op("mul", power, x)
        value: Scalar = m.op(exponential, m.op("div", m.op("log1p", product), power))
        if exponential == "expm1":
            value = m.pick(m.op("lt", m.op("abs", product), 1e-154), x, value)
        value = m.pick(m.test("eq", power, 0), m.op(exponential, x), value)
        m.refuse_if(lambda: m.op("gt", product, 1e308), "inv_boxcox is not followed near overflow", value)
        return value

    return kernel


def _chi_square(name: str) -> Kernel:
    return _where_positive(lambda m, n, x: m.op(name, m.op("div", n, 2.0), m.op("div", x, 2.0)), 1)


def _fdtr(m: Machine, a: Scalar, b: Scalar, x: Scalar) -> Value:
    return _fisher(m, a, b, x, "betainc", "betaincc")


def _fdtrc(m: Machine, a: Scalar, b: Scalar, x: Scalar) -> Value:
    return _fisher(m, a, b, x, "betaincc", "betainc")


def _fisher(m: Machine, a: Scalar, b: Scalar, x: Scalar, name: str, complement: str) -> Value:
    """From 1.17, SciPy gives the beta function the smaller of the share and its complement."""
    half_a, half_b, scaled = m.op("mul", 0.5, a), m.op("mul", 0.5, b), m.op("mul", a, x)
    total = m.op("add", b, scaled)
    by_share = partial(_limited(name, 2), m, half_a, half_b, m.op("div", scaled, total))
    by_rest = partial(_limited(complement, 2), m, half_b, half_a, m.op("div", b, total))
    if scipy_version() < (1, 17):
        return by_share() if name == "betainc" else by_rest()
    return m.fork(m.op("gt", scaled, b), by_rest, by_share)


def _riemann_zeta(m: Machine, s: Scalar) -> Scalar:
    value = m.op("zeta", s, 1.0)
    m.refuse_if(lambda: m.op("lt", s, 1.0), "zeta is not followed below 1", value)
    return value


def _lambertw(m: Machine, z: object, k: object = 0) -> Value:
    if k != 0:
        raise NotLifted("it takes a branch of lambertw other than the principal one")

    def principal(x: Scalar) -> Value:
        if is_complex(x):
            return from_parts(library_function("lambertw", m, parts_of(m, x)), np.complex128)
        value = m.op("lambertw", x)
        m.refuse_if(
            lambda: m.test("lt", x, -math.exp(-1)), "lambertw of a real number is not followed below -1/e", value
        )
        return from_parts(parts_of(m, value), np.complex128)

    return mapped(m, principal, np.complex128, z)


def _only_complex(m: Machine, *operands: Scalar) -> Scalar:
    raise AssertionError("a ufunc that gives complex numbers has its kernel in `numpy_complex`")


_ORDERS = {"expn": 1, "hyp0f1": 1, "poch": 2, "hyperu": 2, "hyp1f1": 3, "hyp2f1": 3}
_ORDERS |= dict.fromkeys(("betainc", "betaincc", "betaincinv", "betainccinv"), 2)
_KERNELS: dict[str, Kernel] = {
    **same("erf", "erfc", "erfcx", "erfi", "erfinv", "erfcinv", "cbrt", "exp2", "expm1", "log1p", "cosm1", "powm1"),
    **same("rgamma", "gammainc", "gammaincc", "gammaincinv", "gammainccinv", "beta", "betaln", "binom"),
    **same("ellipk", "ellipe", "ellipkm1", "ellipkinc", "ellipeinc", "exp1", "expi", "spence", "stdtr", "stdtrit"),
    **{name: _limited(name, count) for name, count in _ORDERS.items()},
    **renamed(ndtr="normcdf", ndtri="norminv", log_ndtr="lognormcdf", ndtri_exp="lognorminv"),
    **renamed(psi="digamma", dawsn="dawson"),
    **renamed(jv="besselj", iv="besseli", kv="besselk", ive="besselie", kve="besselke"),
    "yv": _limited("bessely", 1),
    **{f"{kind}{order}": operation(f"bessel{kind}", order) for kind in "jyik" for order in (0, 1)},
    **{f"{kind}{order}e": _at_finite(operation(f"bessel{kind}e", order)) for kind in "ik" for order in (0, 1)},
    "expit": lambda m, x: m.op("div", 1.0, m.op("add", 1.0, m.op("exp", m.op("neg", x)))),
    **dict.fromkeys(("wofz", "hankel1", "hankel2"), _only_complex),
    "log_expit": _log_expit,
    "gamma": _gamma,
    "logit": _logit,
    "gammaln": _at_finite(operation("lgamma")),
    "loggamma": _at_finite(lambda m, x: m.pick(m.op("lt", x, 0.0), math.nan, m.op("lgamma", x))),
    "exp10": operation("pow", 10.0),
    "exprel": _at_finite(_exprel),
    "entr": _entr,
    "xlogy": _times("ln"),
    "xlog1py": _times("log1p"),
    "boxcox": _boxcox("ln"),
    "boxcox1p": _boxcox("log1p"),
    "inv_boxcox": _inverse_boxcox("exp"),
    "inv_boxcox1p": _inverse_boxcox("expm1"),
    "chdtr": _chi_square("gammainc"),
    "chdtrc": _chi_square("gammaincc"),
    "chdtri": _where_positive(lambda m, n, p: m.op("mul", 2.0, m.op("gammainccinv", m.op("mul", 0.5, n), p)), 1),
    "fdtr": _at_finite(_where_positive(_fdtr, 2)),
    "fdtrc": _at_finite(_where_positive(_fdtrc, 2)),
}
# The ufuncs behind functions that are written in Python.
_PRIVATE_KERNELS: dict[str, Kernel] = {"_zeta": operation("zeta"), "_riemann_zeta": _riemann_zeta}


def _special(
    name: str, m: Machine, *operands: object, out: object = None, where: object = True, dtype: object = None
) -> Value:
    special = sys.modules["scipy.special"]
    modes = {mode for kind, mode in special.geterr().items() if kind != "memory"}
    if "raise" in modes or ("warn" in modes and has_error_filter()):
        raise NotLifted(f"it calls {name} while scipy.special reports errors")
    kernel = _KERNELS.get(name) or _PRIVATE_KERNELS[name]
    return apply(getattr(special._ufuncs, name), kernel, m, *operands, out=out, where=where, dtype=dtype)


def softmax(x: Value, axis: Value = None) -> Value:
    raised = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return raised / np.sum(raised, axis=axis, keepdims=True)


def log_softmax(x: Value, axis: Value = None) -> Value:
    largest = np.max(x, axis=axis, keepdims=True)
    shifted = x - np.where(np.isfinite(largest), largest, 0.0)
    return shifted - np.log(np.sum(np.exp(shifted), axis=axis, keepdims=True))


def logsumexp(
    a: Value, axis: Value = None, b: Value = None, keepdims: bool = False, return_sign: bool = False
) -> Value:
    if np.iscomplexobj(a) or np.iscomplexobj(b) or not np.size(a):
        refuse("it takes the logsumexp of complex numbers, or of none")
    a = np.atleast_1d(a) * 1.0
    if b is not None:
        a, b = np.broadcast_arrays(a, b)
        a = np.where(b == 0, -np.inf, a)
    value, sign = _shifted_sum(a, axis, b) if scipy_version() < (1, 15) else _sum_beside_largest(a, axis, b)
    if b is not None and not return_sign:
        value = np.where(sign < 0, np.nan, value)
    if not keepdims:
        value, sign = np.squeeze(value, axis)[()], np.squeeze(sign, axis)[()]
    return (value, sign) if return_sign else value


def _weighted(terms: Value, weights: Value) -> Value:
    return terms if weights is None else weights * terms


def _shifted_sum(a: Value, axis: Value, b: Value) -> tuple[Value, Value]:
    largest = np.max(a, axis=axis, keepdims=True)
    shift = np.where(np.isfinite(largest), largest, 0.0)
    total = np.sum(_weighted(np.exp(a - shift), b), axis=axis, keepdims=True)
    return np.log(np.abs(total)) + shift, np.sign(total)


def _sum_beside_largest(a: Value, axis: Value, b: Value) -> tuple[Value, Value]:
    """The largest terms are kept out of the sum, so that `log1p` can take the rest."""
    largest = np.max(a, axis=axis, keepdims=True)
    is_largest = a == largest
    lead = np.sum(_weighted(np.where(is_largest, 1.0, 0.0), b), axis=axis, keepdims=True)
    rest = np.sum(_weighted(np.where(is_largest, 0.0, np.exp(a - largest)), b), axis=axis, keepdims=True)
    share = np.where(rest == 0, rest, rest / lead)
    sign = np.sign(share + 1) * np.sign(lead)
    if b is not None:
        share = np.where(share < -1, -share - 2, share)
    value = np.log1p(share) + np.log(np.abs(lead)) + largest
    plain = np.sum(_weighted(np.exp(a), b), axis=axis, keepdims=True)
    is_finite = np.isfinite(value)
    return np.where(is_finite, value, np.log(np.abs(plain))), np.where(is_finite, sign, np.sign(plain))


_OF_THREE = ("betainc", "betaincc", "betaincinv", "betainccinv", "hyperu", "fdtr", "fdtrc")

SPECIAL: Table = {
    **{name: partial(_special, name) for name in _KERNELS},
    **{f"_ufuncs.{name}": partial(_special, name) for name in _PRIVATE_KERNELS},
    **{name: Meaning(partial(_special, name), "y, 2.5, x") for name in _OF_THREE},
    "hyp1f1": Meaning(partial(_special, "hyp1f1"), "y, 2.5, n - 1.5"),  # SciPy's never returns from infinity
    "hyp2f1": Meaning(partial(_special, "hyp2f1"), "0.5, y, 2.5, x"),
    "lambertw": Meaning(_lambertw, "return scipy.special.lambertw(abs(x)).real"),
    "softmax": twin(softmax),
    "log_softmax": twin(log_softmax),
    "logsumexp": twin(logsumexp, "return scipy.special.logsumexp(v), scipy.special.logsumexp(a, 1, v, False, True)"),
}
