"""The exact value by another road: mpmath, in an interpreter that shares nothing with the walker."""

import math
import operator

import mpmath as mp
import numpy as np
import scipy.special

from aporia.execute.arrays import float_type
from aporia.execute.floats.numbers import number_table
from aporia.ir.formats import FORMATS
from aporia.ir.model import Advance, Branch, Constant, Copy, Loop, Operation
from aporia.ir.operators import LIBRARY, OPERATORS

_SAME_NAME = "sqrt exp expm1 ln log1p log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc gamma"
FUNCTIONS = {name: getattr(mp, name) for name in [*_SAME_NAME.split(), "hypot", "atan2"]} | {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "pow": mp.power,
    "fma": lambda a, b, c: a * b + c,
    "abs": abs,
    "min": min,
    "max": max,
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "log2": lambda x: mp.log(x, 2),
    "lgamma": lambda x: mp.loggamma(x).real,
    **{name: getattr(mp, name) for name in ("erfinv", "digamma", "ellipk", "ellipe", "lambertw")},
    **{name: getattr(mp, name) for name in ("besselj", "bessely", "besseli", "besselk")},
    **{name: lambda x: x for name in ("f32", "f16", "bf16")},
    "exp2": lambda x: mp.power(2, x),
    "copysign": lambda a, b: abs(a) * (-1 if b < 0 else 1),
    "normcdf": mp.ncdf,
    "erfcx": lambda x: mp.exp(x * x) * mp.erfc(x),
    "factorial": lambda x: mp.factorial(x) if x >= 0 else mp.mpf(0),
    "gammainc": lambda a, x: mp.gammainc(a, 0, x, regularized=True),
    "besselie": lambda n, x: mp.besseli(n, x) * mp.exp(-abs(x)),
    "besselke": lambda n, x: mp.besselk(n, x) * mp.exp(x),
}


def _inverse(name, function):
    """SciPy's value only starts the iteration."""

    def inverse(*operands):
        start = getattr(scipy.special, LIBRARY[name].scipy)(*map(float, operands))
        return mp.findroot(lambda x: function(*operands[:-1], x) - operands[-1], (start, start * (1 - 1e-9)))

    return inverse


def _stdtr(n, t):
    return 0.5 + t * mp.hyp2f1(0.5, (n + 1) / 2, 1.5, -t * t / n) / (mp.sqrt(n) * mp.beta(n / 2, 0.5))


FUNCTIONS |= {name: getattr(mp, name) for name in ("erfi", "rgamma", "beta", "zeta", "powm1")} | {
    **{name: getattr(mp, name) for name in ("hyp0f1", "hyp1f1", "hyperu", "hyp2f1")},
    "norminv": lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1),
    "lognormcdf": lambda x: mp.log(mp.ncdf(x)),
    "lognorminv": lambda x: mp.sqrt(2) * mp.erfinv(2 * mp.exp(x) - 1),
    "erfcinv": lambda x: mp.erfinv(1 - x),
    "dawson": lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x),
    "exp1": mp.e1,
    "expi": mp.ei,
    "expn": lambda n, x: mp.expint(mp.floor(n), x),
    "betaln": lambda a, b: mp.log(abs(mp.beta(a, b))),
    "poch": mp.rf,
    "binom": mp.binomial,
    "gammaincc": lambda a, x: mp.gammainc(a, x, regularized=True),
    "betainc": lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
    "betaincc": lambda a, b, x: mp.betainc(a, b, x, 1, regularized=True),
    "stdtr": _stdtr,
    "ellipkm1": lambda p: mp.ellipk(1 - p),
    "ellipkinc": mp.ellipf,
    "ellipeinc": mp.ellipe,
    "spence": lambda x: mp.polylog(2, 1 - x).real,
    "cosm1": lambda x: mp.cos(x) - 1,
}
FUNCTIONS["stdtrit"] = _inverse("stdtrit", _stdtr)
for _name in ("gammainc", "gammaincc", "betainc", "betaincc"):
    FUNCTIONS[f"{_name}inv"] = _inverse(f"{_name}inv", FUNCTIONS[_name])


class NoValue(Exception):
    """A domain error, or a number too large to be worth mpmath's time."""


def exact_results(model, point):
    format = FORMATS[model.precision]
    kind = float_type(format)
    table = number_table(kind)
    floats = {register: kind(number) for register, number in enumerate(point)}
    exact = {register: mp.mpf(float(number)) for register, number in floats.items()}

    def exactly(name, operands, rounded):
        numbers = [exact[operand] for operand in operands]
        if not math.isfinite(rounded) or any(abs(number) > 1e6 for number in numbers):
            raise NoValue
        if name in ("floor", "ceil", "round", "trunc", "sign"):
            return mp.mpf(float(rounded))
        if name == "mod":
            a, b = (mp.mpf(float(floats[operand])) for operand in operands)
            return numbers[0] - mp.floor(a / abs(b)) * abs(numbers[1])
        if name == "copysign":
            return abs(numbers[0]) * math.copysign(1, rounded)
        if name == "atan2" and not numbers[0]:
            signs = [math.copysign(1, floats[at]) if not floats[at] else mp.sign(exact[at]) or 1 for at in operands]
            return mp.pi * signs[0] * ((mp.sign(numbers[1]) or signs[1]) < 0)
        if name in LIBRARY and LIBRARY[name].ulps == math.inf and (mp.isint(numbers[0]) or max(map(abs, numbers)) > 30):
            raise NoValue
        try:
            value = FUNCTIONS[name](*numbers)
        except (ZeroDivisionError, ValueError):
            raise NoValue from None
        if isinstance(value, mp.mpc) or not mp.isfinite(value):
            raise NoValue
        return value

    def follow(block):
        for instruction in block:
            match instruction:
                case Constant(target, value):
                    floats[target], exact[target] = value if isinstance(value, bool) else kind(value), mp.mpf(value)
                case Operation(target, name, operands):
                    floats[target] = table[name](*(floats[operand] for operand in operands))
                    if not OPERATORS[name].gives_truth:
                        floats[target] = kind(format.round(float(floats[target])))
                    exact[target] = None if OPERATORS[name].gives_truth else exactly(name, operands, floats[target])
                case Copy(target, source) | Advance(target, source):
                    floats[target], exact[target] = floats[source], exact[source]
                case Branch(target, condition, then, otherwise):
                    arm = then if floats[condition] else otherwise
                    follow(arm.body)
                    floats[target], exact[target] = floats[arm.value], exact[arm.value]
                case Loop(_, count, body, until):
                    for _ in range(int(floats[count])):
                        follow(body)
                        if until is not None and floats[until]:
                            break

    with np.errstate(all="ignore"):
        follow(model.body)
    return [exact[result.register] for result in model.results]
