"""The constants, functions and relations that every model has, and their values at compile time."""

import math
import operator
from collections.abc import Callable
from typing import Literal, NamedTuple

from aporia.ir.formats import Format
from aporia.ir.model import RelationKind
from aporia.ir.operators import LIBRARY, OPERATORS


class Builtin(NamedTuple):
    parameters: tuple[str, ...]
    help: str


class RelationForm(NamedTuple):
    usage: str
    inputs: int
    required: int  # parameters; the rest have defaults
    defaults: tuple[float | None, ...]  # None stands for the smallest normal number, and 0 is left out
    help: str


CONSTANTS = {"pi": math.pi, "tau": math.tau, "e": math.e, "sqrt2": math.sqrt(2), "inf": math.inf}

FUNCTIONS: dict[str, Builtin] = {
    **{
        name: Builtin(entry.parameters, entry.help)
        for name, entry in OPERATORS.items()
        if not (entry.symbol or entry.internal)
    },
    "value": Builtin(("x",), "The number alone, in the unit that x has: value(t to degF)."),
    "complex": Builtin(("x", "y"), "The complex number x + iy."),
    "real": Builtin(("z",), "The real part."),
    "imag": Builtin(("z",), "The imaginary part."),
    "conj": Builtin(("z",), "The complex conjugate."),
    "arg": Builtin(("z",), "The angle of a complex number, from -pi to pi."),
    "clamp": Builtin(("x", "lo", "hi"), "x held between lo and hi: min(max(x, lo), hi)."),
    "lerp": Builtin(("a", "b", "t"), "a + (b - a) * t."),
    "min": Builtin(("a", "b"), "The smaller of two numbers, or the smallest element of one array; NaN if any is."),
    "max": Builtin(("a", "b"), "The larger of two numbers, or the largest element of one array; NaN if any is."),
    "sum": Builtin(("x",), "The sum of all elements, added from the first to the last."),
    "prod": Builtin(("x",), "The product of all elements, from the first to the last."),
    "all": Builtin(("conditions",), "Whether every element holds."),
    "any": Builtin(("conditions",), "Whether some element holds."),
    "len": Builtin(("x",), "How many elements a vector has, or how many rows a matrix."),
    "ndim": Builtin(("x",), "How many indices x takes: 0 for a single value, 1 for a vector, 2 for a matrix."),
}

# What other languages call them.
FOREIGN_FUNCTIONS = {
    **{"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "arcsinh": "asinh"},
    **{"arccosh": "acosh", "arctanh": "atanh", "fabs": "abs", "clip": "clamp", "isfinite": "finite", "sgn": "sign"},
    **{"power": "pow", "minimum": "min", "maximum": "max", "gammaln": "lgamma", "tgamma": "gamma"},
    **{"re": "real", "im": "imag", "conjugate": "conj", "angle": "arg", "phase": "arg"},
    **{"length": "len", "size": "len", "product": "prod", "average": "mean", "avg": "mean", "interp1": "interp"},
    **{library.scipy: name for name, library in LIBRARY.items() if library.scipy not in ("", name)},
}

# Functions that the language lacks, and how to write them. A similar name would be a wrong suggestion.
MISSING_FUNCTIONS = {
    **{"cot": "1 / tan(x)", "sec": "1 / cos(x)", "csc": "1 / sin(x)", "coth": "1 / tanh(x)", "sech": "1 / cosh(x)"},
    **{"csch": "1 / sinh(x)", "sinc": "sin(x) / x", "exp10": "10^x", "square": "x^2"},
    **{"mod": "a % b", "radians": "x to rad", "degrees": "x to deg"},
    **{"sind": "sin(x to rad)", "cosd": "cos(x to rad)", "tand": "tan(x to rad)"},
}

CheckKind = RelationKind | Literal["differentiable"]
RELATIONS: dict[CheckKind, RelationForm] = {
    "monotone_up": RelationForm(
        "monotone_up(y wrt x, tol)", 1, 0, (0,), "y never falls by more than tol (0) as x alone grows."
    ),
    "monotone_down": RelationForm(
        "monotone_down(y wrt x, tol)", 1, 0, (0,), "y never rises by more than tol (0) as x alone grows."
    ),
    "scales_as": RelationForm("scales_as(y wrt x, p)", 1, 1, (), "The slope of ln y over ln x is p."),
    "lipschitz": RelationForm("lipschitz(y wrt x, L)", 1, 1, (), "No slope is steeper than L, in the declared units."),
    "continuous": RelationForm(
        "continuous(y wrt x, tol)", 1, 0, (1e-6,), "y does not jump by more than tol (1e-6) of its size."
    ),
    "symmetric": RelationForm("symmetric(y wrt (a, b))", 2, 0, (), "Swapping a and b leaves y unchanged."),
    "conserved": RelationForm(
        "conserved(q, tol)", 0, 0, (1e-3,), "The trace q stays within tol (1e-3) of its first value, relatively."
    ),
    "accurate": RelationForm(
        "accurate(y, rel, abs)", 0, 1, (None,), "y is within max(rel * |exact|, abs) of its exact value."
    ),
    "differentiable": RelationForm(
        "differentiable(y wrt x)", 1, 0, (), "The gradient of y is finite: by x, or without `wrt`, by every input."
    ),
}

_EVALUATORS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in OPERATORS if hasattr(math, name)},
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv, "neg": operator.neg},
    **{"abs": abs, "min": min, "max": max, "ln": math.log},
    **{name: facts.rounds_to.round for name, facts in OPERATORS.items() if facts.rounds_to},
    "factorial": lambda x: math.gamma(x + 1) if x >= 0 else 0,
    "mod": lambda a, b: a % abs(b),
    "fma": lambda a, b, c: a * b + c,
    "sign": lambda x: (x > 0) - (x < 0),
    "round": lambda x: math.copysign(math.floor(abs(x)) + (abs(x) % 1 >= 0.5), x),
}


def default_tolerance(format: Format) -> float:
    """Of `~`: three quarters of the digits, and at most nine. So 1e-9 in f64, and 1e-5 in f32."""
    return float(f"1e-{min(format.digits * 3 // 4, 9)}")


def evaluate(name: str, *operands: float) -> float:
    """For bounds, powers and parameters only, which must be finite; so any failure is NaN."""
    try:
        function = _EVALUATORS.get(name) or _special(name)
        return math.nan if any(map(math.isnan, operands)) else float(function(*operands))
    except (ArithmeticError, ValueError):
        return math.nan


def _special(name: str) -> Callable[..., float]:
    import scipy.special  # slow to load

    function = getattr(scipy.special, LIBRARY[name].scipy)
    return lambda *operands: math.nan if (value := complex(function(*operands))).imag else value.real
