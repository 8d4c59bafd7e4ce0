"""Exact values as ratios of polynomials, in which identities such as `a / s + b / s = 1` come out exactly.

Whatever is no sum, product or quotient is an atom, and two atoms are one if their operands have one form. A few
relations tie atoms together, such as sin^2 + cos^2 = 1. A form equals the exact value wherever every operation on the
way has one, which a finite round-off bound shows.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce

from flint import fmpq, fmpq_mpoly_ctx
from flint.utils.flint_exceptions import DomainError

from aporia.execute.enclosure import graph
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.rational import FormTooLarge, Polynomial, Ratio
from aporia.ir.operators import OPERATORS

_MOST_ATOMS = 48
_MOST_TERMS = 250
# The relations hardly ever shrink a longer polynomial enough, and dividing by them is dear.
_MOST_UNREDUCED_TERMS = 1000
_LARGEST_POWER = 12
# Coefficients grow by a float's length in each product, and a long chain of them must stay quick.
_MOST_BITS = 6000
# A coefficient that a sum leaves this much smaller has cancelled, but for the rounding of constants.
_CANCELS = 2**20
_INVERSES = {"sin": "asin", "cos": "acos", "atanh": "tanh", "asinh": "sinh", "sinh": "asinh", "tanh": "atanh"}


class Algebra:
    def __init__(self, outcomes: Mapping[int, bool] | None = None) -> None:
        """A selection is an atom, unless `outcomes` has its condition's identity."""
        self.has_cancelled = False
        self.meanings: dict[int, int] = {}  # by the index of an atom: the identity of a node with that value
        self.not_negative: set[int] = set()  # the identities of nodes whose exact values the forms take to be so
        self.conditions: dict[int, None] = {}  # the identities of those of the selections that are atoms
        self._outcomes = outcomes or {}
        self._ring = fmpq_mpoly_ctx.get(("v", _MOST_ATOMS), "lex")
        self._one = self.number(1)
        self._atoms: dict[object, Ratio] = {}
        self._forms: dict[int, Ratio] = {}
        self._nodes: dict[str, Interval] = {}  # by the key of their form
        self._relations: list[Polynomial] = []  # each is zero
        self._roots: dict[int, Polynomial] = {}  # the atoms that are square roots, by index
        self._rewrites: dict[tuple[str, str], Ratio] = {}  # by function and the key of its operand

    def form(self, root: Interval) -> Ratio:
        for node in graph.ancestry([root], lambda each: () if each.identity in self._forms else self._operands(each)):
            if node.identity not in self._forms:
                self._forms[node.identity] = form = self._compute(node)
                if len(form.top) == 1 and form.bottom == 1:
                    self._nodes.setdefault(form.key, node)
                    powers = form.top.monoms()[0]
                    if sum(powers) == 1 and form.top.leading_coefficient() == 1:
                        self.meanings.setdefault(powers.index(1), node.identity)
        return self._forms[root.identity]

    def number(self, value: float | fmpq) -> Ratio:
        return Ratio.number(self._ring, value)

    def add(self, a: Ratio, b: Ratio) -> Ratio:
        shared = a.bottom.gcd(b.bottom)
        left, right = a.top * (b.bottom / shared), b.top * (a.bottom / shared)
        total = left + right
        if not self.has_cancelled:
            self.has_cancelled = any(
                any(powers) and abs(total[powers]) * _CANCELS < abs(factor) for powers, factor in left.terms()
            )
        return self._reduced(total, a.bottom * (b.bottom / shared))

    def sub(self, a: Ratio, b: Ratio) -> Ratio:
        return self.add(a, Ratio(-b.top, b.bottom))

    def mul(self, a: Ratio, b: Ratio) -> Ratio:
        return self._reduced(a.top * b.top, a.bottom * b.bottom)

    def div(self, a: Ratio, b: Ratio) -> Ratio:
        return self._reduced(a.top * b.bottom, a.bottom * b.top)

    def conjugated(self, form: Ratio) -> Iterator[Ratio]:
        """For each square root r in its top: p + q r as (p^2 - q^2 r^2) / (p - q r), where that has a value."""
        for index, root in self._roots.items():
            conjugate = form.top - 2 * root * form.top.derivative(index)
            if conjugate != form.top and conjugate != -form.top:
                yield self._reduced(form.top * conjugate, form.bottom * conjugate)

    def _reduced(self, top: Polynomial, bottom: Polynomial) -> Ratio:
        terms = len(top)
        if max(terms, len(bottom)) > _MOST_UNREDUCED_TERMS:
            raise FormTooLarge
        for relation in reversed(self._relations):
            top, bottom = top % relation, bottom % relation
        ratio = Ratio.reduced(top, bottom, _MOST_TERMS)
        self.has_cancelled |= ratio.bottom.total_degree() < bottom.total_degree() or len(top) < terms
        if max((factor.height_bits() for factor in ratio.top.coeffs()), default=0) > _MOST_BITS:
            raise FormTooLarge
        return ratio

    def _operands(self, node: Interval) -> Sequence[Interval]:
        if node.name == "select":
            outcome = self._outcomes.get(node.operands[0].identity)
            return () if outcome is None else (node.operands[1 if outcome else 2],)
        return node.operands if node.name in _RULES else ()

    def _compute(self, node: Interval) -> Ratio:
        operands = [self._forms[each.identity] for each in self._operands(node)]
        if node.name == "constant" and math.isfinite(value := float(node.ends[0, 0])):
            return self.number(value)
        if node.name == "select":
            if operands:
                return operands[0]
            self.conditions[node.operands[0].identity] = None
        elif operands:
            if (known := self._rewrites.get((node.name, operands[0].key))) is not None:
                self.has_cancelled = True
                return known
            try:
                form = _RULES[node.name](self, *operands)
            except FormTooLarge:
                return self._atom(node.identity)
            for outer in (outer for outer, inner in _INVERSES.items() if inner == node.name):
                self._rewrites[outer, form.key] = operands[0]
            return form
        return self._atom(node.identity)

    def _atom(self, key: object) -> Ratio:
        if key not in self._atoms:
            if len(self._atoms) == _MOST_ATOMS:
                raise FormTooLarge
            # Later atoms come first in the ring's order, so a relation rewrites the atom that it came with.
            self._atoms[key] = Ratio(self._ring.gen(_MOST_ATOMS - 1 - len(self._atoms)), self._one.top)
        return self._atoms[key]

    def _function(self, name: str, *operands: Ratio) -> Ratio:
        return self._atom((name, *(each.key for each in operands)))

    def _relate(self, a: Ratio, b: Ratio) -> None:
        if not (relation := a.top * b.bottom - b.top * a.bottom).is_zero() and relation not in self._relations:
            self._relations.append(relation)

    def _whole_power(self, base: Ratio, power: int) -> Ratio:
        product = reduce(self.mul, [base] * abs(power), self._one)
        return product if power >= 0 else self.div(self._one, product)

    def _power(self, base: Ratio, exponent: Ratio) -> Ratio:
        power = exponent.constant
        if power is not None and abs(power) <= _LARGEST_POWER and power.q <= 2:
            return self._whole_power(base if power.q == 1 else self._root(base), int(power.p))
        if (logarithm := {2: "log2", 10: "log10"}.get(_whole(base.constant))) is None:
            return self._function("pow", base, exponent)
        form = self._rewrites.get((f"un{logarithm}", exponent.key)) or self._function("pow", base, exponent)
        self._rewrites[logarithm, form.key] = exponent
        return form

    def _logarithm(self, name: str, x: Ratio) -> Ratio:
        if (form := self._rewrites.get((name, x.key))) is None:
            form = self._function(name, x)
        self._rewrites[f"un{name}", form.key] = x
        return form

    def _exponential(self, x: Ratio) -> Ratio:
        """A product with one factor for each term, so that exp(a - b) is exp(a) / exp(b)."""
        form = self._rewrites.get(("unln", x.key))
        if form is None:
            form = self._one
            for powers, factor in x.top.terms():
                is_small = factor.q == 1 and abs(factor) <= _LARGEST_POWER
                count = int(factor.p) if is_small else 1 if factor > 0 else -1
                term = self._reduced(self._ring.term(factor / count, powers), x.bottom)
                base = self._rewrites.get(("unln", term.key)) or self._function("exp", term)
                form = self.mul(form, self._whole_power(base, count))
        self._rewrites["ln", form.key] = x
        return form

    def _root(self, x: Ratio) -> Ratio:
        try:
            plain = Ratio(x.top.sqrt(), x.bottom.sqrt())
        except (DomainError, ValueError):
            plain = None
        if plain and (node := self._nodes.get(plain.key)) and (node.lo >= 0).all():
            self.not_negative.add(node.identity)
            return plain
        root = self._function("sqrt", x)
        self._relate(Ratio(root.top**2, root.bottom), x)
        self._roots[root.top.monoms()[0].index(1)] = root.top
        return root

    def _radius(self, a: Ratio, b: Ratio) -> Ratio:
        return self._root(self.add(self.mul(a, a), self.mul(b, b)))

    def _circle(self, angle: Ratio) -> tuple[Ratio, Ratio]:
        """The sine and the cosine."""
        is_negative = angle.top.leading_coefficient() < 0
        angle = Ratio(-angle.top, angle.bottom) if is_negative else angle
        sine, cosine = self._function("sin", angle), self._function("cos", angle)
        self._relate(Ratio(sine.top**2 + cosine.top**2, sine.bottom), self._one)
        return Ratio(-sine.top, sine.bottom) if is_negative else sine, cosine

    def _angle(self, y: Ratio, x: Ratio) -> Ratio:
        angle, radius = self._function("atan2", y, x), self._radius(x, y)
        for wave, side in zip(self._circle(angle), (y, x), strict=True):
            self._relate(Ratio(wave.top * radius.top, radius.bottom), side)
        return angle

    def _hyperbola(self, x: Ratio) -> tuple[Ratio, Ratio]:
        """The hyperbolic sine and cosine."""
        rising = self._exponential(x)
        falling, half = self.div(self._one, rising), self.number(0.5)
        return self.mul(self.sub(rising, falling), half), self.mul(self.add(rising, falling), half)


def _whole(number: fmpq | None) -> int:
    return int(number.p) if number is not None and number.q == 1 else 0


def _plain(name: str) -> Callable[..., Ratio]:
    return lambda algebra, *operands: algebra._function(name, *operands)


_RULES: dict[str, Callable[..., Ratio]] = {
    **{name: _plain(name) for name in ("asin", "acos", "atan", "asinh", "atanh", "erf", "min", "max")},
    "add": Algebra.add,
    "sub": Algebra.sub,
    "mul": Algebra.mul,
    "fusable": Algebra.mul,
    "unrounded": lambda algebra, x: x,
    "inexact": lambda algebra, x, share: x,
    "div": Algebra.div,
    **{name: lambda algebra, x: x for name, facts in OPERATORS.items() if facts.rounds_to},
    "neg": lambda algebra, x: Ratio(-x.top, x.bottom),
    "fma": lambda algebra, a, b, c: algebra.add(algebra.mul(a, b), c),
    "pow": Algebra._power,
    "sqrt": Algebra._root,
    "abs": lambda algebra, x: algebra._root(algebra.mul(x, x)),
    "hypot": Algebra._radius,
    "exp": Algebra._exponential,
    "expm1": lambda algebra, x: algebra.sub(algebra._exponential(x), algebra.number(1)),
    "ln": lambda algebra, x: algebra._logarithm("ln", x),
    "log1p": lambda algebra, x: algebra._logarithm("ln", algebra.add(x, algebra.number(1))),
    "log2": lambda algebra, x: algebra._logarithm("log2", x),
    "log10": lambda algebra, x: algebra._logarithm("log10", x),
    "sin": lambda algebra, x: algebra._circle(x)[0],
    "cos": lambda algebra, x: algebra._circle(x)[1],
    "tan": lambda algebra, x: algebra.div(*algebra._circle(x)),
    "atan2": Algebra._angle,
    "sinh": lambda algebra, x: algebra._hyperbola(x)[0],
    "cosh": lambda algebra, x: algebra._hyperbola(x)[1],
    "tanh": lambda algebra, x: algebra.div(*algebra._hyperbola(x)),
    "erfc": lambda algebra, x: algebra.sub(algebra.number(1), algebra._function("erf", x)),
}
