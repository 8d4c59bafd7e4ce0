"""Other forms of a sum whose terms cancel at the probe, and of a term in which something overflows or underflows."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import combinations, permutations

from aporia.execute.rational import FormTooLarge, Ratio
from aporia.ir.terms import Term, apply, chained, opened
from aporia.repair.algebra.egraph import EGraph
from aporia.repair.algebra.flat import ONE, SUMS, ZERO, Product, Signed, collected, factors, negated, summands, total
from aporia.repair.algebra.identities import COMMON_DENOMINATOR, FACTOR, REGROUP, SCALINGS
from aporia.repair.algebra.probe import Probe
from aporia.repair.algebra.rational import Field, constant

# Through how many names a sum is taken apart: not at all, a little, and for as long as it might still be readable.
DEPTHS = (0, 1, 2, 6)
_MOST_SUMMANDS = 12
_MOST_PAIRS = 3
# Two values are near if they differ by less than this share.
_NEAR = 0.25

Rewrite = tuple[str, Term]  # after its title

_MOST_FACTORS = 12
_MOST_SUMMANDS = 8
_TITLE = "keep exp from overflowing"


def cancelling(term: Term, probe: Probe) -> Iterator[Rewrite]:
    seen: list[list[Signed]] = []
    for depth in DEPTHS[:-1]:
        parts = summands(term, probe.definitions, depth)
        if parts not in seen and len(parts) <= _MOST_SUMMANDS:
            seen.append(parts)
            if len(fewer := collected(parts)) < len(parts):
                yield "", total(fewer)
            else:
                yield from ((REGROUP, each) for each in _regrouped(parts, probe))
    yield from (("multiply by the conjugate", each) for each in _with_the_conjugate(term, probe))
    yield from multiplied_out(term, probe)


def multiplied_out(term: Term, probe: Probe) -> Iterator[Rewrite]:
    field, seen = Field(probe.definitions), []
    with suppress(FormTooLarge, ZeroDivisionError):
        for depth in DEPTHS:
            if (ratio := field.ratio(term, depth)) not in seen:
                seen.append(ratio)
                is_fraction = not ratio.bottom.is_constant()
                yield COMMON_DENOMINATOR if is_fraction else FACTOR, field.term(ratio)
                if not is_fraction:
                    yield from (
                        (REGROUP if each.op in SUMS else FACTOR, each) for each in _telescoped(ratio, field, probe)
                    )


def _regrouped(parts: list[Signed], probe: Probe) -> Iterator[Term]:
    """With two terms that cancel taken together, or one function set against all the rest."""
    values = [sign * probe.exact(term) for sign, term in parts]
    gaps = {
        (i, j): float(abs(values[i] + values[j]) / abs(values[i]).max(abs(values[j])))
        for i, j in combinations(range(len(parts)), 2)
    }
    for i, j in sorted((pair for pair in gaps if gaps[pair] < 0.6), key=gaps.__getitem__)[:_MOST_PAIRS]:
        yield total([*parts[:i], _paired(parts[i], parts[j]), *parts[i + 1 : j], *parts[j + 1 :]])
    for place, (sign, term) in enumerate(parts if len(parts) > 2 else ()):
        if probe.definitions.get(term, term).op in ("sqrt", "hypot", "cbrt"):
            rest = total((-sign * other_sign, other) for other_sign, other in (*parts[:place], *parts[place + 1 :]))
            yield total([(sign, apply("sub", term, rest))])


def _with_the_conjugate(term: Term, probe: Probe) -> Iterator[Term]:
    """For a root that stands among other factors, which no identity would match."""
    powers = {each: n for arg in term.args for each, n in factors(arg, probe.definitions, 2).powers.items()}
    if any(opened(each, probe.definitions).op in ("sqrt", "hypot") and n % 2 for each, n in powers.items()):
        squares = apply("sub", *(apply("mul", arg, arg) for arg in term.args))
        yield apply("div", squares, apply("add" if term.op == "sub" else "sub", *term.args))


def _paired(first: Signed, second: Signed) -> Signed:
    """Their sum, with the factors that they share taken out."""
    left, right = (factors(term, {}) for _, term in (first, second))
    shared = {
        term: min(power, right.powers[term], key=abs)
        for term, power in left.powers.items()
        if power * right.powers.get(term, 0) > 0
    }
    common = Product(left.coefficient if left.coefficient == right.coefficient else Fraction(1), shared)
    if common == Product() or not common.coefficient:
        return first[0], total([(1, first[1]), (first[0] * second[0], second[1])])
    rest = total([(1, left.times(common, -1).term()), (first[0] * second[0], right.times(common, -1).term())])
    return first[0], common.times(Product.of(rest)).term()


def _telescoped(ratio: Ratio, field: Field, probe: Probe) -> Iterator[Term]:
    """`P(p)` as `P(q) + (p - q) * Q`, where the atom `p` is near `q`, which is another atom or 1, or minus that.

    So `1 - c * exp(x)` becomes `(1 - c) - c * (exp(x) - 1)`, in which an identity can take over.
    """
    atoms = [field.atoms[index] for index in field.atoms_of(ratio.top)]
    near = []
    for p, q in ((p, q) for place, p in enumerate(atoms) for q in (ONE, *atoms[:place], *atoms[place + 1 :])):
        quotient = float(probe.exact(p) / probe.exact(q))
        if abs(abs(quotient) - 1) < _NEAR:
            near.append((abs(abs(quotient) - 1), p, q, 1 if quotient > 0 else -1))
    # A function goes before a name, as there may be an identity for it.
    for _, p, q, sign in sorted(near, key=lambda each: (not each[1].args, each[0]))[: _MOST_PAIRS + 1]:
        base = sign * (constant(1) if q is ONE else field.atom(q)).top
        at_base = field.replaced(ratio.top, field.atoms.index(p), base)
        slope = Ratio((ratio.top - at_base) / (field.atom(p).top - base), ratio.bottom)
        step = field.product(slope).times(Product.of(total([(1, p), (-sign, q)])))
        start = [] if at_base.is_zero() else [field.product(Ratio(at_base, ratio.bottom)).signed()]
        yield total([*start, step.signed()])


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
            exponent = chained("max", dict.fromkeys(each or ZERO for each in exponents))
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
