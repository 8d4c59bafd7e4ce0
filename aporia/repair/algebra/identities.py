"""The table of identities. Each holds wherever both of its sides have a value and its condition is true.

Sums and products are rearranged elsewhere, so an entry needs only its plainest arrangement: `a + b` matches in either
order, and `a - b` matches `b - a` with the sign turned.
"""

import ast
from functools import cached_property

from aporia.ir.formulas import OPERATOR_OF
from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Term, apply, name, number
from aporia.records import record

# Tried on every term: other spellings of it, for the entries below to match, and shorter forms.
_ALWAYS = """
    a * a = a**2
    a**0.5 = sqrt(a)
    a**-0.5 = 1 / sqrt(a)
    a**(1 / 3) = cbrt(a)
    exp(a) - 1 = expm1(a)
    ln(1 + a) = log1p(a)
    sin(a)**2 + cos(a)**2 = 1
    sqrt(a)**2 = a
    sqrt(a**2) = abs(a)
    abs(a)**2 = a**2
    abs(-a) = abs(a)
    hypot(abs(a), b) = hypot(a, b)
    hypot(a, abs(b)) = hypot(a, b)
    ln(exp(a)) = a
    exp(ln(a)) = a
    sqrt(1) = 1
    sqrt(4) = 2
    exp(0) = 1
    ln(1) = 0
    cos(-a) = cos(a)
    cosh(-a) = cosh(a)
    sin(-a) = -sin(a)
    sinh(-a) = -sinh(a)
    tanh(-a) = -tanh(a)
"""

# Tried on the terms that lose digits. The heading of a group becomes the title of a repair.
_GROUPS = {
    "use expm1": """
        exp(a) - exp(b) = exp(b) * expm1(a - b)
        expm1(a) - expm1(b) = exp(b) * expm1(a - b)
        exp2(a) - 1 = expm1(a * ln(2))
        a**b - 1 = expm1(b * ln(a))
        a**b - a**c = a**c * expm1((b - c) * ln(a))
        a**b - a = a * expm1((b - 1) * ln(a))
        a**c - b**c = b**c * expm1(c * ln(a / b))
    """,
    "use exp": """
        expm1(a) + 1 = exp(a)
        cosh(a) - sinh(a) = exp(-a)
        cosh(a) + sinh(a) = exp(a)
        tanh(a) - 1 = -2 / (exp(2 * a) + 1)
        tanh(a) + 1 = 2 / (exp(-2 * a) + 1)
        tanh(a) - tanh(b) = sinh(a - b) / (cosh(a) * cosh(b))
    """,
    "use log1p": """
        ln(a) = log1p(a - 1)
        ln(1 / a) = -log1p(a - 1)
        ln(a / b) = -log1p(b / a - 1)
        log2(a) = log1p(a - 1) / ln(2)
        log10(a) = log1p(a - 1) / ln(10)
        a**b = exp(b * log1p(a - 1))
    """,
    "take the logarithms together": """
        ln(a) - ln(b) = ln(a / b)
        ln(a) + ln(b) = ln(a * b)
        log2(a) - log2(b) = log2(a / b)
        log10(a) - log10(b) = log10(a / b)
        log1p(a) - log1p(b) = log1p((a - b) / (1 + b))
        log1p(a) + log1p(b) = log1p(a + b + a * b)
        log1p(a) - ln(b) = ln((1 + a) / b)
        log1p(a) = ln(1 + a)
        ln(a) - b = ln(a * exp(-b))
        log1p(exp(a)) - a = log1p(exp(-a))
    """,
    "take the logarithm of each factor": """
        ln(a * b) = ln(a) + ln(b)
        ln(a / b) = ln(a) - ln(b)
        ln(a**b) = b * ln(a)
        ln(sqrt(a)) = ln(a) / 2
        ln(gamma(a)) = lgamma(a)
        ln(factorial(a)) = lgamma(a + 1)
        log2(a) = ln(a) / ln(2)
        log10(a) = ln(a) / ln(10)
    """,
    "keep exp from overflowing": """
        ln(1 + exp(a)) = max(a, 0) + log1p(exp(-abs(a)))
        log1p(exp(a)) = max(a, 0) + log1p(exp(-abs(a)))
        ln(exp(a) + exp(b)) = max(a, b) + log1p(exp(-abs(a - b)))
        ln(exp(a) - 1) = a + ln(-expm1(-a))
        sqrt(exp(a)) = exp(a / 2)
        exp(a)**b = exp(a * b)
    """,
    "use the hyperbolic function": """
        exp(a) - exp(-a) = 2 * sinh(a)
        expm1(a) + expm1(-a) = 4 * sinh(a / 2)**2
        sinh(a) / cosh(a) = tanh(a)
        cosh(a) / sinh(a) = 1 / tanh(a)
        (exp(a) - exp(-a)) / (exp(a) + exp(-a)) = tanh(a)
        (exp(a) + exp(-a)) / (exp(a) - exp(-a)) = 1 / tanh(a)
        (exp(a) - 1) / (exp(a) + 1) = tanh(a / 2)
        (1 - exp(a)) / (1 + exp(a)) = -tanh(a / 2)
        (exp(a) + 1) / (exp(a) - 1) = 1 / tanh(a / 2)
        ln(a + sqrt(a**2 + 1)) = asinh(a)
        ln(a + sqrt(a**2 - 1)) = acosh(a)
        ln((1 + a) / (1 - a)) = 2 * atanh(a)
        ln((1 - a) / (1 + a)) = -2 * atanh(a)
    """,
    "multiply by the conjugate": """
        sqrt(a) - sqrt(b) = (a - b) / (sqrt(a) + sqrt(b))
        sqrt(a) - b = (a - b**2) / (b + sqrt(a))
        sqrt(a) + b = (a - b**2) / (sqrt(a) - b)
        hypot(a, c) - b = (a**2 + c**2 - b**2) / (b + hypot(a, c))
        hypot(a, c) + b = (a**2 + c**2 - b**2) / (hypot(a, c) - b)
        cbrt(a) - cbrt(b) = (a - b) / (cbrt(a)**2 + cbrt(a) * cbrt(b) + cbrt(b)**2)
        cbrt(a) + cbrt(b) = (a + b) / (cbrt(a)**2 - cbrt(a) * cbrt(b) + cbrt(b)**2)
        cbrt(a) - b = (a - b**3) / (cbrt(a)**2 + cbrt(a) * b + b**2)
    """,
    "use hypot": """
        sqrt(a + b) = hypot(sqrt(a), sqrt(b))
    """,
    "take the root of each factor": """
        sqrt(a * b) = sqrt(a) * sqrt(b)
        sqrt(a * b) = sqrt(abs(a)) * sqrt(abs(b))
        sqrt(a / b) = sqrt(a) / sqrt(b)
        sqrt(a / b) = sqrt(abs(a)) / sqrt(abs(b))
        cbrt(a * b) = cbrt(a) * cbrt(b)
        cbrt(a / b) = cbrt(a) / cbrt(b)
        (a * b)**c = a**c * b**c
        (a / b)**c = a**c / b**c
        (a**b)**c = abs(a)**(b * c)  where a > 0
    """,
    "use the half angle": """
        cos(a) - 1 = -2 * sin(a / 2)**2
        cos(a) + 1 = 2 * cos(a / 2)**2
        cosh(a) - 1 = 2 * sinh(a / 2)**2
        (1 - cos(a)) / sin(a) = tan(a / 2)
        sin(a) / (1 + cos(a)) = tan(a / 2)
        acos(a) = 2 * atan2(sqrt(1 - a), sqrt(1 + a))
        acos(a) = 2 * asin(sqrt((1 - a) / 2))
        asin(a) = atan2(a, sqrt((1 - a) * (1 + a)))
        acosh(a) = 2 * asinh(sqrt((a - 1) / 2))
        atanh(a) = log1p(2 * a / (1 - a)) / 2
        1 - (cos(a) * cos(b) + sin(a) * sin(b) * c) = 2 * sin((a - b) / 2)**2 + sin(a) * sin(b) * (1 - c)
        1 - (sin(a) * sin(b) + cos(a) * cos(b) * c) = 2 * sin((a - b) / 2)**2 + cos(a) * cos(b) * (1 - c)
        1 + (cos(a) * cos(b) + sin(a) * sin(b) * c) = 2 * cos((a + b) / 2)**2 + sin(a) * sin(b) * (1 + c)
        1 + (sin(a) * sin(b) + cos(a) * cos(b) * c) = 2 * sin((a + b) / 2)**2 + cos(a) * cos(b) * (1 + c)
    """,
    "write the difference as a product": """
        sin(a) - sin(b) = 2 * cos((a + b) / 2) * sin((a - b) / 2)
        sin(a) + sin(b) = 2 * sin((a + b) / 2) * cos((a - b) / 2)
        cos(a) - cos(b) = -2 * sin((a + b) / 2) * sin((a - b) / 2)
        cos(a) + cos(b) = 2 * cos((a + b) / 2) * cos((a - b) / 2)
        tan(a) - tan(b) = sin(a - b) / (cos(a) * cos(b))
        tan(a) - sin(a) = 2 * tan(a) * sin(a / 2)**2
        sinh(a) - sinh(b) = 2 * cosh((a + b) / 2) * sinh((a - b) / 2)
        cosh(a) - cosh(b) = 2 * sinh((a + b) / 2) * sinh((a - b) / 2)
        sin(a) * cos(b) - cos(a) * sin(b) = sin(a - b)
        cos(a) * cos(b) - sin(a) * sin(b) = cos(a + b)
        cos(a) * cos(b) + sin(a) * sin(b) = cos(a - b)
    """,
    "use the sum of angles": """
        sin(a + b) = sin(a) * cos(b) + cos(a) * sin(b)
        sin(a - b) = sin(a) * cos(b) - cos(a) * sin(b)
        cos(a + b) = cos(a) * cos(b) - sin(a) * sin(b)
        cos(a - b) = cos(a) * cos(b) + sin(a) * sin(b)
        tan(a + b) = (tan(a) + tan(b)) / (1 - tan(a) * tan(b))
        atan(a) - atan(b) = atan2(a - b, 1 + a * b)
        asinh(a) - asinh(b) = asinh((a - b) * (a + b) / (a * hypot(1, b) + b * hypot(1, a)))
    """,
    "use the complementary function": """
        sin(a)**2 - 1 = -cos(a)**2
        cos(a)**2 - 1 = -sin(a)**2
        cosh(a)**2 - 1 = sinh(a)**2
        cosh(a)**2 - sinh(a)**2 = 1
        tanh(a)**2 - 1 = -1 / cosh(a)**2
        erf(a) - 1 = -erfc(a)
        erf(a) + 1 = erfc(-a)
        erf(a) - erf(b) = erfc(b) - erfc(a)
        erf(a) - erf(b) = erfc(-a) - erfc(-b)
        erfc(a) - 1 = -erf(a)
        erfc(a) - 2 = -erfc(-a)
        normcdf(a) - 1 = -normcdf(-a)
        normcdf(a) - 0.5 = erf(a / sqrt(2)) / 2
        normcdf(a) - normcdf(b) = normcdf(-b) - normcdf(-a)
    """,
    "use Stirling's series": """
        lgamma(a) - lgamma(b) = (b - 0.5) * log1p((a - b) / b) + (a - b) * (ln(a) - 1 - 1 / (12 * a * b)) \
            if min(a, b) > 1e4 else lgamma(a) - lgamma(b)
    """,
    "use fma": """
        a * b + c = fma(a, b, c)
        a * b - c = fma(a, b, -c)
        a * b - c * d = fma(a, b, -(c * d)) - fma(c, d, -(c * d))
    """,
}

# The titles of steps that only rearrange. They give way to any other.
REARRANGING = REGROUP, COMMON_DENOMINATOR, FACTOR = (
    "regroup the sum",
    "use a common denominator",
    "factor the difference",
)

# For a factor that is too large or too small: an exponential, times something moderate.
_SCALINGS = """
    a**b = exp(b * ln(a))
    exp2(a) = exp(a * ln(2))
    expm1(a) = -exp(a) * expm1(-a)
    sinh(a) = -exp(a) * expm1(-2 * a) / 2  where a > 0
    sinh(a) = exp(-a) * expm1(2 * a) / 2
    cosh(a) = exp(abs(a)) * (1 + exp(-2 * abs(a))) / 2
    gamma(a) = exp(lgamma(a))  where a > 0
    factorial(a) = exp(lgamma(a + 1))  where a > -1
    erfc(a) = exp(-a**2) * erfcx(a)
    normcdf(a) = exp(-a**2 / 2) * erfcx(-a / sqrt(2)) / 2
    besseli(n, a) = exp(abs(a)) * besselie(n, a)
    besselk(n, a) = exp(-a) * besselke(n, a)
"""

# For a series: a function of `c + s`, in terms of functions of a small `s` alone.
_SHIFTS = """
    exp(c + s) = exp(c) * exp(s)
    expm1(c + s) = expm1(c) + exp(c) * expm1(s)
    log1p(c + s) = log1p(c) + log1p(s / (1 + c))
    sin(c + s) = sin(c) * cos(s) + cos(c) * sin(s)
    cos(c + s) = cos(c) * cos(s) - sin(c) * sin(s)
    tan(c + s) = (tan(c) + tan(s)) / (1 - tan(c) * tan(s))
    sinh(c + s) = sinh(c) * cosh(s) + cosh(c) * sinh(s)
    cosh(c + s) = cosh(c) * cosh(s) + sinh(c) * sinh(s)
    tanh(c + s) = (tanh(c) + tanh(s)) / (1 + tanh(c) * tanh(s))
    atan(c + s) = atan(c) + atan(s / (1 + c * (c + s)))  where c * (c + s) > -1
"""


@record
class Identity:
    title: str
    text: str
    left: Term  # its names match any term
    right: Term
    condition: Term | None

    @cached_property
    def operators(self) -> set[str]:
        return {part.op for side in (self.left, self.right) for part in side.parts()} - {"name", "number", "if"}


def parse(text: str) -> Term:
    return _term(ast.parse(text.strip(), mode="eval").body)


def _term(node: ast.expr) -> Term:
    match node:
        case ast.Name(id=text):
            return name(text)
        case ast.Constant(value=int() | float() as value):
            return number(value)
        case ast.UnaryOp(operand=ast.Constant(value=int() | float() as value)):
            return number(-value)
        case ast.UnaryOp(operand=operand):
            return apply("neg", _term(operand))
        case ast.BinOp(left=left, op=symbol, right=right) | ast.Compare(left=left, ops=[symbol], comparators=[right]):
            return apply(OPERATOR_OF[type(symbol)], _term(left), _term(right))
        case ast.IfExp(test=test, body=then, orelse=otherwise):
            return apply("if", _term(test), _term(then), _term(otherwise))
        case ast.Call(func=ast.Name(id=function), args=arguments):
            return apply(function, *map(_term, arguments))
    raise ValueError(ast.unparse(node))


def _read(lines: str, title: str = "") -> list[Identity]:
    identities = []
    for line in lines.strip().splitlines():
        equation, _, condition = line.partition(" where ")
        left, right = map(parse, equation.split(" = "))
        identities.append(Identity(title, line.strip(), left, right, parse(condition) if condition else None))
    return [each for each in identities if each.operators <= OPERATORS.keys()]


ALWAYS = _read(_ALWAYS)
FOR_ACCURACY = [identity for title, lines in _GROUPS.items() for identity in _read(lines, title)]
SCALINGS = _read(_SCALINGS)
SHIFTS = {identity.left.op: identity for identity in _read(_SHIFTS)}
