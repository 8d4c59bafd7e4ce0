"""A Taylor series near zero, for a function of one value that cancels there or is 0 / 0, such as `x - sin(x)`."""

from collections.abc import Iterator
from fractions import Fraction
from functools import reduce

from flint import ctx, fmpq, fmpq_series

from aporia.ir.formats import FORMATS
from aporia.ir.model import Precision
from aporia.repair.scope import DEPTHS, Scope
from aporia.repair.terms import Product, Rewrite, Term, literal, make, plus

# Those whose series at 0 (for `ln` and `sqrt`, at 1) has rational coefficients.
_FUNCTIONS = {
    *("exp", "expm1", "ln", "log1p", "sqrt"),
    *("sin", "cos", "tan", "asin", "atan", "sinh", "cosh", "tanh", "asinh", "atanh"),
}
_ORDER = 24
# Few enough to read. The series is used only where what is left out is under the rounding of its first term.
_MOST_TERMS = 5
_REACHES = ("0.5", "0.2", "0.1", "0.05", "0.02", "0.01", "1e-3", "1e-4")

Ratio = tuple[fmpq_series, fmpq_series]  # a numerator and a denominator, so that poles may cancel


class _NoSeries(Exception):
    pass


def series_near_zero(scope: Scope, term: Term, precision: Precision) -> Iterator[Rewrite]:
    for x in {x.key: x for x in _arguments(scope, term, DEPTHS[-1])}.values():
        terms = _coefficients(scope, term, x)
        if len(terms) <= _MOST_TERMS:
            continue
        base = scope.product(x) if x.op == "^" else Product.of(x)
        (lowest, first), *_, (highest, last) = terms[: _MOST_TERMS + 1]
        for reach in _REACHES:
            if abs(last / first) * Fraction(reach) ** (highest - lowest) < FORMATS[precision].unit:
                parts = [Product(number).times(base, power).term() for power, number in terms[:_MOST_TERMS]]
                is_near = make("<", make("abs", x), literal(reach))
                yield Rewrite("use the series near 0", make("if", is_near, reduce(plus, parts), term), kind="series")
                return


def _arguments(scope: Scope, term: Term, depth: int) -> Iterator[Term]:
    """What the functions in the term are applied to, without a numeric factor or an added constant."""
    for part in term.walk():
        if part.op in _FUNCTIONS:
            for summand in scope.summands(part.args[0]):
                if factors := scope.product(summand).factors:
                    yield Product(factors=factors).term()
        elif depth and (meaning := scope.open(part)) is not part:
            yield from _arguments(scope, meaning, depth - 1)


def _coefficients(scope: Scope, term: Term, x: Term) -> list[tuple[int, Fraction]]:
    """Each power whose coefficient is not zero; nothing if the term is not a smooth function of `x` alone."""
    cap, ctx.cap = ctx.cap, _ORDER
    try:
        above, below = _ratio(scope, term, x, DEPTHS[-1] + 1)
        numbers = (above / below).coeffs()
    except (_NoSeries, ValueError, ZeroDivisionError):  # flint refuses a pole, and a function at another point
        return []
    finally:
        ctx.cap = cap
    return [(power, Fraction(int(number.p), int(number.q))) for power, number in enumerate(numbers) if number]


def _ratio(scope: Scope, term: Term, x: Term, depth: int) -> Ratio:
    one = fmpq_series([1])
    product, variable = scope.product(term), scope.product(x)
    number = fmpq(product.coefficient.numerator, product.coefficient.denominator)
    if not product.factors:
        return fmpq_series([number]), one
    if product.powers == variable.powers:
        return fmpq_series([0, number]), one
    if depth and (meaning := scope.open(term)) is not term:
        return _ratio(scope, meaning, x, depth - 1)
    args = [_ratio(scope, arg, x, depth) for arg in term.args]
    match term.op, args:
        case "+" | "-", [(a, b), (c, d)]:
            return (a * d + c * b if term.op == "+" else a * d - c * b), b * d
        case "*" | "/", [(a, b), (c, d)]:
            return (a * c, b * d) if term.op == "*" else (a * d, b * c)
        case "neg", [(a, b)]:
            return -a, b
        case "^", [(a, b), _] if (exponent := scope.constant(term.args[1])) in range(-8, 9):
            power = int(exponent or 0)
            return (a**power, b**power) if power > 0 else (b**-power, a**-power)
        case "expm1", [(a, b)]:
            return (a / b).exp() - 1, one
        case "ln" | "log1p", [(a, b)]:
            return (a / b + int(term.op == "log1p")).log(), one
        case name, [(a, b)] if name in _FUNCTIONS:
            return getattr(a / b, name)(), one
    raise _NoSeries
