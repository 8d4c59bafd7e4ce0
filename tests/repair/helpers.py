"""Formulas in the notation of the table of identities, with mpmath as their oracle."""

import mpmath
import numpy as np
from flint import arb, ctx

from aporia.execute.executor import keep_going
from aporia.execute.terms import Arithmetic
from aporia.frontends.ap.printing import spell
from aporia.ir.formats import F64
from aporia.ir.terms import name
from aporia.repair.algebra.identities import parse
from aporia.repair.algebra.probe import Probe
from aporia.repair.algebra.rewriting import Rewriter

_FUNCTIONS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "neg": lambda a: -a,
    "lt": lambda a, b: a < b,
    "gt": lambda a, b: a > b,
    "eq": lambda a, b: a == b,
    "pow": mpmath.power,
    "abs": abs,
    "min": min,
    "max": max,
    "fma": lambda a, b, c: a * b + c,
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "exp2": lambda x: 2**x,
    "log2": lambda x: mpmath.log(x, 2),
    "lgamma": lambda x: mpmath.log(abs(mpmath.gamma(x))),
    "normcdf": mpmath.ncdf,
    "erfcx": lambda x: mpmath.exp(x * x) * mpmath.erfc(x),
    "besselie": lambda n, x: mpmath.exp(-abs(x)) * mpmath.besseli(n, x),
    "besselke": lambda n, x: mpmath.exp(x) * mpmath.besselk(n, x),
}


def true_value(term, point):
    """Raises `ArithmeticError` where the term has no real value."""
    if term.op in ("name", "number"):
        return mpmath.mpf(point[term.text] if term.text else term.value)
    if term.op == "if":
        return true_value(term.args[1 if true_value(term.args[0], point) else 2], point)
    try:
        value = (_FUNCTIONS.get(term.op) or getattr(mpmath, term.op))(*(true_value(arg, point) for arg in term.args))
    except ValueError as error:
        raise ArithmeticError from error
    if isinstance(value, mpmath.mpc) or not mpmath.isfinite(value):
        raise ArithmeticError
    return value


def accurate_forms(text, **point):
    """Each form that the e-graph and the series give at this point, and that mpmath finds right to 14 digits there."""
    formula, floats = parse(text), {name(each): np.float64(value) for each, value in point.items()}
    with ctx.workprec(2000), mpmath.workprec(300), np.errstate(all="ignore"):
        probe = Probe(Arithmetic(F64), {}, floats, {each: arb(float(value)) for each, value in floats.items()})
        exact, rewriter = true_value(formula, point), Rewriter(formula, probe, keep_going)
        assert not abs(float(probe.rounded(formula)) / exact - 1) < 1e-14
        forms = [form for form, _ in (*rewriter.identities(), *rewriter.series())]
        return {spell(form) for form in forms if abs(float(probe.rounded(form)) / exact - 1) < 1e-14}
