"""The exact value by another road: mpmath, in an interpreter that shares nothing with the walker."""

import math
import operator

import mpmath as mp
import numpy as np

from aporia.execute.floats.numbers import number_table
from aporia.ir.model import Advance, Branch, Constant, Copy, Loop, Operation
from aporia.ir.operators import OPERATORS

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
}


class NoValue(Exception):
    """A domain error, or a number too large to be worth mpmath's time."""


def exact_results(model, point):
    kind = np.float32 if model.precision == "f32" else np.float64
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
