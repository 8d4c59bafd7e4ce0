"""Sums and products as flat lists, and terms built back from them."""

from collections.abc import Iterable
from dataclasses import field
from fractions import Fraction

from aporia.ir.terms import Definitions, Term, apply, chained, number, opened
from aporia.records import record

ZERO, ONE, TWO = number(0), number(1), number(2)
SUMS, PRODUCTS = ("add", "sub"), ("mul", "div", "neg", "pow")
# A higher power is left as it is, as multiplying it out would make nothing that a person could read.
_LARGEST_POWER = 8

Signed = tuple[int, Term]  # a term of a sum, after 1 or -1


@record
class Product:
    """A fraction times whole powers of other terms."""

    coefficient: Fraction = Fraction(1)
    powers: dict[Term, int] = field(default_factory=dict)

    @staticmethod
    def of(term: Term, power: int = 1) -> "Product":
        return Product(powers={term: power})

    def times(self, other: "Product", power: int = 1) -> "Product":
        powers = dict(self.powers)
        for term, own in other.powers.items():
            powers[term] = powers.get(term, 0) + own * power
        coefficient = self.coefficient if other.coefficient == 1 else self.coefficient * other.coefficient**power
        return Product(coefficient, {term: n for term, n in powers.items() if n})

    def signed(self) -> Signed:
        size = abs(self.coefficient)
        above = _multiplied(size.numerator, {term: n for term, n in self.powers.items() if n > 0})
        below = _multiplied(size.denominator, {term: -n for term, n in self.powers.items() if n < 0})
        return -1 if self.coefficient < 0 else 1, above if below is ONE else apply("div", above, below)

    def term(self) -> Term:
        return total([self.signed()]) if self.coefficient else ZERO


def followed(term: Term, definitions: Definitions, depth: int) -> tuple[Term, int]:
    """What a name stands for, if `depth` more names may be followed; and how many may be after that."""
    inner = opened(term, definitions) if depth else term
    return inner, depth if inner is term else depth - 1


def summands(term: Term, definitions: Definitions, depth: int = 0) -> list[Signed]:
    """`depth` says through how many names a sum is followed."""
    inner, depth = followed(term, definitions, depth)
    if inner.op not in (*SUMS, "neg"):
        sign, size = _without_minus(term)
        return [(sign, size)] if size is not ZERO else []
    *first, last = (summands(arg, definitions, depth) for arg in inner.args)
    return [*(first[0] if first else ()), *((sign if inner.op == "add" else -sign, each) for sign, each in last)]


def factors(term: Term, definitions: Definitions, depth: int = 0) -> Product:
    inner, depth = followed(term, definitions, depth)
    match inner.op, inner.args:
        case "number", _ if _is_plain(inner.value):
            return Product(Fraction(inner.value))
        case "neg", (operand,):
            return Product(Fraction(-1)).times(factors(operand, definitions, depth))
        case "mul" | "div", (left, right):
            other = factors(right, definitions, depth)
            if other.coefficient or inner.op == "mul":
                return factors(left, definitions, depth).times(other, 1 if inner.op == "mul" else -1)
        case "pow", (base, exponent) if (power := whole_number(exponent)) and abs(power) <= _LARGEST_POWER:
            if (own := factors(base, definitions, depth)).coefficient:
                return Product().times(own, power)
    return Product.of(term)


def whole_number(term: Term) -> int | None:
    product = factors(term, {})
    return None if product.powers or product.coefficient.denominator != 1 else int(product.coefficient)


def total(terms: Iterable[Signed]) -> Term:
    """The sum, led by a term with no minus sign if there is one."""
    rest = [each for each in terms if each[1] is not ZERO] or [(1, ZERO)]
    first = rest.pop(next((place for place, (sign, _) in enumerate(rest) if sign > 0), 0))
    return in_order([first, *rest])


def in_order(terms: Iterable[Signed]) -> Term:
    (sign, first), *rest = terms
    result = first if sign > 0 else negated(first)
    for sign, term in rest:
        result = apply("add" if sign > 0 else "sub", result, term)
    return result


def negated(term: Term) -> Term:
    match term.op, term.args:
        case "neg", (inner,):
            return inner
        case "mul" | "div", (left, right):
            return apply(term.op, negated(left), right)
        case "number", _:
            return number(0.0 - term.value)
    return apply("neg", term)


def collected(terms: Iterable[Signed]) -> list[Signed]:
    """With like terms taken together. The others stay as they were written."""
    alike: dict[frozenset[tuple[Term, int]], list[tuple[Signed, Product]]] = {}
    for sign, term in terms:
        product = Product(Fraction(sign)).times(factors(term, {}))
        alike.setdefault(frozenset(product.powers.items()), []).append(((sign, term), product))
    result = []
    for (first, product), *others in alike.values():
        if coefficient := product.coefficient + sum(other.coefficient for _, other in others):
            result.append(Product(coefficient, product.powers).signed() if others else first)
    return result


def simplified(term: Term) -> Term:
    """A sum without what cancels on paper, or a product likewise."""
    if term.op in SUMS:
        return total(collected(summands(term, {})))
    return factors(term, {}).term() if term.op in PRODUCTS else term


def with_fewer_signs(term: Term) -> Term:
    """Moves the minus signs of one operation to where they read best. That changes no rounding."""
    if term.op in SUMS:
        (left_sign, left), (sign, right) = _without_minus(term.args[0]), _without_minus(term.args[1])
        return total([(left_sign, left), (sign if term.op == "add" else -sign, right)])
    if term.op not in ("mul", "div", "neg"):
        return term
    sign, size = _without_minus(term)
    return size if sign > 0 else _with_a_difference_turned(size) or negated(size)


def _without_minus(term: Term) -> Signed:
    if term.op == "neg":
        sign, size = _without_minus(term.args[0])
        return -sign, size
    if term.op in ("mul", "div"):
        (left_sign, left), (right_sign, right) = map(_without_minus, term.args)
        return left_sign * right_sign, apply(term.op, left, right)
    return (-1, negated(term)) if term.op == "number" and term.value < 0 else (1, term)


def _with_a_difference_turned(term: Term) -> Term | None:
    if term.op == "sub":
        return apply("sub", *reversed(term.args))
    if term.op in ("mul", "div"):
        left, right = term.args
        if turned := _with_a_difference_turned(left):
            return apply(term.op, turned, right)
        if turned := _with_a_difference_turned(right):
            return apply(term.op, left, turned)
    return None


def _multiplied(coefficient: int, powers: dict[Term, int]) -> Term:
    terms = [] if coefficient == 1 else [number(coefficient)]
    terms += [term if power == 1 else apply("pow", term, number(power)) for term, power in powers.items()]
    return chained("mul", terms or [ONE])


def _is_plain(value: float) -> bool:
    """Other numbers, such as 0.1, are carried along like names: they keep their spelling, and gain no rounding."""
    return abs(value) < 1e9 and (value * 16).is_integer()
