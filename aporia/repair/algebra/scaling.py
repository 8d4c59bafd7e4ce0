"""Other forms of a term in which something overflows or underflows at the probe, though the whole may not."""

from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from itertools import permutations

from aporia.ir.terms import Term, apply
from aporia.repair.algebra.egraph import EGraph
from aporia.repair.algebra.flat import (
    ONE,
    SUMS,
    ZERO,
    Product,
    collected,
    factors,
    negated,
    opened,
    summands,
    total,
)
from aporia.repair.algebra.identities import SCALINGS
from aporia.repair.algebra.sums import Rewrite

_MOST_FACTORS = 12
_MOST_SUMMANDS = 8
_TITLE = "keep exp from overflowing"


def rescaled(term: Term, graph: EGraph) -> Iterator[Rewrite]:
    probe = graph.probe
    for scaler in (_Scaler(graph, "largest"), _Scaler(graph, "first"), _Scaler(graph, "maximum")):
        product = scaler.split(term)
        exponent, rest = _exponent_and_rest(product)
        if exponent is None:
            yield "scale against overflow", _in_a_safe_order(product, graph)
            continue
        whole = apply("exp", exponent)
        if exponent is not ZERO and not probe.is_in_range(whole) and probe.is_in_range(term):
            # In two halves, it meets the other factors before it leaves the range.
            half = apply("exp", factors(exponent, {}).times(Product(Fraction(1, 2))).term())
            yield _TITLE, apply("mul", apply("mul", rest.term(), half), half)
        yield _TITLE, (rest if exponent is ZERO else rest.times(Product.of(whole))).term()


def paired(term: Term, graph: EGraph) -> Iterator[Rewrite]:
    """A product with two of its faulty factors taken together, so that an identity of quotients can match."""
    product = factors(term, graph.probe.definitions)
    faulty = [(factor, power) for factor, power in product.powers.items() if factor.args or len(product.powers) < 5]
    for (above, power), (below, other) in permutations(faulty[:4], 2) if len(product.powers) > 2 else ():
        if power == -other > 0 and any(graph.probe.bits(each) > 8 for each in (above, below)):
            rest = product.times(Product(powers={above: power, below: other}), -1)
            yield "", rest.times(Product.of(apply("div", above, below), power)).term()


class _Scaler:
    """Takes a term apart into factors, until all that is out of range is an exponential or a power."""

    def __init__(self, graph: EGraph, divisor: str) -> None:
        self._graph = graph
        self._probe = graph.probe
        self._divisor = divisor  # which of its terms a sum is divided by

    def split(self, term: Term) -> Product:
        product = factors(term, {})
        result = Product(product.coefficient)
        for factor, power in product.powers.items():
            result = result.times(self._split_factor(factor), power)
        return result

    def _split_factor(self, factor: Term) -> Product:
        inner = opened(factor, self._probe.definitions)
        if inner.op == "exp":
            return Product.of(inner)
        is_power = inner.op in ("pow", "gamma") and self._divisor != "largest"
        if self._probe.is_in_range(factor) and not is_power and self._probe.bits(factor) < 20:
            return Product.of(factor)
        if inner.op in SUMS:
            return self._split_sum(inner) or Product.of(factor)
        if factors(inner, {}) != Product.of(inner):
            return self.split(inner)
        if self._graph.add(inner):
            for _, scaled in self._graph.rewrites(inner, SCALINGS):
                if self._probe.exact(scaled).is_finite():
                    return factors(scaled, {})
        return Product.of(factor)

    def _split_sum(self, term: Term) -> Product | None:
        parts = summands(term, self._probe.definitions, 1)
        if self._probe.is_in_range(term) or len(parts) > _MOST_SUMMANDS:
            return None
        products = [Product(Fraction(sign)).times(self.split(part)) for sign, part in parts]
        exponents = [_exponent_and_rest(each)[0] for each in products]
        largest = max(range(len(parts)), key=lambda place: abs(self._probe.exact(parts[place][1])).mid())
        if (exponent := exponents[largest]) is None:
            scale = Product(powers=products[largest].powers)
            rest = total((1, _in_a_safe_order(each.times(scale, -1), self._graph)) for each in products)
            return scale.times(Product.of(rest))
        if self._divisor == "first":
            exponent = next(each for each in exponents if each)
        elif self._divisor == "maximum" and len(parts) > 1:
            exponent = reduce(lambda a, b: apply("max", a, b), dict.fromkeys(each or ZERO for each in exponents))
        scale = Product.of(apply("exp", exponent))
        return scale.times(Product.of(total(_merged(each.times(scale, -1)).signed() for each in products)))


def _exponent_and_rest(product: Product) -> tuple[Term | None, Product]:
    powers = {factor: power for factor, power in product.powers.items() if factor.op == "exp"}
    if not powers:
        return None, product
    parts = [
        (sign if power > 0 else -sign, part if abs(power) == 1 else _times(abs(power), part))
        for factor, power in powers.items()
        for sign, part in summands(factor.args[0], {})
    ]
    return total(collected(parts)), product.times(Product(powers=powers), -1)


def _times(count: int, term: Term) -> Term:
    return Product(Fraction(count)).times(factors(term, {})).term()


def _merged(product: Product) -> Product:
    exponent, rest = _exponent_and_rest(product)
    return rest if exponent is None or exponent is ZERO else rest.times(Product.of(apply("exp", exponent)))


def _in_a_safe_order(product: Product, graph: EGraph) -> Term:
    """Each next factor is the one that keeps the running product nearest to 1."""
    probe, plain = graph.probe, product.term()
    left = [(factor, 1 if power > 0 else -1) for factor, power in product.powers.items() for _ in range(abs(power))]
    if len(left) > _MOST_FACTORS or not all(probe.is_in_range(each) for each, _ in left):
        return plain
    if not probe.is_in_range(plain) or probe.bits(plain) < 8:
        return plain
    sizes = {factor: float(abs(probe.exact(factor)).log()) for factor, _ in left}
    result, size = Product(abs(product.coefficient)).term(), 0.0
    while left:
        options = [each for each in left if each[1] > 0 or result is not ONE] or left
        factor, power = min(options, key=lambda each: abs(size + each[1] * sizes[each[0]]))
        left.remove((factor, power))
        size += power * sizes[factor]
        result = factor if result is ONE and power > 0 else apply("mul" if power > 0 else "div", result, factor)
    return negated(result) if product.coefficient < 0 else result
