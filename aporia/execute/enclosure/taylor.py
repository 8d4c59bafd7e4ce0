"""Taylor models: each float of a run as a polynomial in the inputs, plus a remainder that takes in its rounding too.

    value in P(t) +- radius, where each input is its box's centre + t * its half width, and |t| <= 1.

The excess of an interval shrinks as the box does, and that of a mean-value form with its square. Here it shrinks with
the power after the order. So a sum of hundreds of terms can be set against the integral that it stands for.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.rounding import rough_rounding
from aporia.execute.executor import Bools, Floats, Ints
from aporia.execute.plan import Plan
from aporia.ir.formats import F64, Format
from aporia.ir.formulas import Formula, evaluate, formula
from aporia.ir.operators import OPERATORS

# By the number of inputs that vary. A product then takes about 200 multiplications.
ORDERS = {1: 10, 2: 6, 3: 4, 4: 3, 5: 2, 6: 2, 7: 2, 8: 2}
# Makes up for the roundings in computing a radius, and for any underflow on the way.
_SLACK, _TINY = 1 + 2.0**-40, 1e-300
_MOST_MULTIPLIED = 16  # a whole power up to this is a product, which needs no base away from zero
_DEFINITIONS = {
    "tan": "sin(x) / cos(x)",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "tanh": "1 - 2 / (exp(2 * x) + 1)",
    "exp2": "exp(x * ln2)",
    "cbrt": "exp(ln(x) / 3)",
    "hypot": "sqrt(a * a + b * b)",
    "fma": "a * b + c",
    "fusable": "a * b",
    "unrounded": "x",
    **{name: "x" for name, facts in OPERATORS.items() if facts.rounds_to},
}


class TaylorModel(NamedTuple):
    coefficients: Floats  # [monomial, lane]; the constant comes first
    radius: Floats  # not finite where nothing is known

    @property
    def norm(self) -> Floats:
        return np.abs(self.coefficients).sum(axis=0)  # type: ignore[no-any-return]

    @property
    def reach(self) -> Floats:
        """How far the value can be from the constant term."""
        return _up(np.abs(self.coefficients[1:]).sum(axis=0) + self.radius)

    @property
    def ends(self) -> Floats:
        ends = reals.add(self.coefficients[[0, 0]], reals.around(self.reach))
        return reals.unknown_where(~np.isfinite(self.norm + self.radius), ends)

    def lanes(self, chosen: Ints | slice) -> "TaylorModel":
        return TaylorModel(self.coefficients[:, chosen], self.radius[chosen])


class Polynomials:
    """Exact arithmetic on Taylor models of so many variables. The roundings of coefficients go into the radius."""

    def __init__(self, variables: int, order: int) -> None:
        self._order = order
        monomials = [
            factors
            for degree in range(order + 1)
            for factors in itertools.combinations_with_replacement(range(variables), degree)
        ]
        places = {factors: at for at, factors in enumerate(monomials)}
        pairs = [(a, b) for a in monomials for b in monomials if len(a) + len(b) <= order]
        self._left, self._right = np.array([(places[a], places[b]) for a, b in pairs]).T
        self._sums = np.zeros((len(monomials), len(pairs)))
        self._sums[[places[tuple(sorted(a + b))] for a, b in pairs], range(len(pairs))] = 1
        degrees = np.array([len(factors) for factors in monomials])
        self._is_cut = (degrees[:, None] + degrees > order).astype(np.float64)
        # A float sum of n products is within (n + 1) u of the sum of their sizes.
        self._rounding = (self._sums.sum(axis=1).max() + 1) * F64.unit

    def constant(self, ends: Floats) -> TaylorModel:
        coefficients = np.zeros((len(self._sums), ends.shape[1]))
        coefficients[0] = centre = np.where(ends[0] == ends[1], ends[0], ends[0] / 2 + ends[1] / 2)
        radius = np.maximum(ends[1] - centre, centre - ends[0])
        return TaylorModel(coefficients, np.where(radius == 0, 0.0, _up(radius)))

    def variable(self, index: int, ends: Floats) -> TaylorModel:
        coefficients, radius = self.constant(ends)
        coefficients[1 + index] = radius
        return TaylorModel(coefficients, np.zeros_like(radius))

    def add(self, a: TaylorModel, b: TaylorModel) -> TaylorModel:
        total = a.coefficients + b.coefficients
        return TaylorModel(total, _up(a.radius + b.radius + F64.unit * np.abs(total).sum(axis=0)))

    def mul(self, a: TaylorModel, b: TaylorModel) -> TaylorModel:
        """|(P + r)(Q + s) - kept terms| <= |terms past the order| + |P| s + |Q| r + r s"""
        product = self._sums @ (a.coefficients[self._left] * b.coefficients[self._right])
        first, second = np.abs(a.coefficients), np.abs(b.coefficients)
        cut = (first * (self._is_cut @ second)).sum(axis=0)
        p, q = first.sum(axis=0), second.sum(axis=0)
        return TaylorModel(product, _up(cut + p * b.radius + (q + b.radius) * a.radius + self._rounding * (p * q)))

    def apply(self, name: str, *operands: TaylorModel) -> TaylorModel:
        x = operands[0]
        match name:
            case "add":
                return self.add(*operands)
            case "neg":
                return TaylorModel(-x.coefficients, x.radius)
            case "sub":
                return self.add(x, self.apply("neg", operands[1]))
            case "mul":
                return self.mul(*operands)
            case "div":
                return self.mul(x, self._power(operands[1], -1.0))
            case "sqrt":
                return self._power(x, 0.5)
            case "pow":
                return self._any_power(*operands)
            case "abs" | "max" | "min":
                return self._corner(name, x, operands[-1])
            case "exp" | "sin" | "cos":
                return self._composed(_periodic_series(name, x, self._order), x)
        if name in _DEFINITIONS:
            return self.evaluated(formula(_DEFINITIONS[name]), name, operands)
        return self._composed(_integrated_series(name, x, self._order), x) if _is_integrable(name) else _unknown(x)

    def evaluated(self, written: Formula, name: str, operands: Sequence[TaylorModel]) -> TaylorModel:
        def number(value: float) -> TaylorModel:
            ends = np.full((2, len(operands[0].radius)), float(value))
            return self.constant(ends if isinstance(value, int) else reals.outward(ends))

        value: TaylorModel = evaluate(written, OPERATORS[name].names(operands), self.apply, number)
        return value

    def _corner(self, name: str, a: TaylorModel, b: TaylorModel) -> TaylorModel:
        """One operand or the other, and either where they may cross. The size of x is the larger of x and -x."""
        b = self.apply("neg", a) if name == "abs" else b
        lo, hi = self.apply("sub", *((b, a) if name == "min" else (a, b))).ends
        return either(a, b, hi >= 0, lo < 0)

    def _any_power(self, base: TaylorModel, exponent: TaylorModel) -> TaylorModel:
        power = float(exponent.coefficients[0, 0])
        if exponent.radius.any() or exponent.coefficients[1:].any() or (exponent.coefficients[0] != power).any():
            return self.apply("exp", self.mul(exponent, self.apply("ln", base)))
        if not (power.is_integer() and 0 < power <= _MOST_MULTIPLIED):
            return self._power(base, power)
        product = base
        for _ in range(int(power) - 1):
            product = self.mul(product, base)
        return product

    def _power(self, x: TaylorModel, power: float) -> TaylorModel:
        return self._composed(_power_series(x, power, self._order), x)

    def _composed(self, series: TaylorModel, x: TaylorModel) -> TaylorModel:
        """The series is of f(c + reach * t), so t = (x - c) / reach is put into it, by Horner's rule."""
        offsets = x.coefficients / x.reach
        offsets[0] = 0
        t = TaylorModel(offsets, _up(x.radius / x.reach + 2 * F64.unit))
        terms = [self.constant(np.array((each, each))) for each in series.coefficients]
        if not offsets.any():  # all but the first term are as small as the radius
            return TaylorModel(terms[0].coefficients, series.reach)
        total = terms.pop()
        while terms:
            total = self.add(self.mul(total, t), terms.pop())
        return TaylorModel(total.coefficients, _up(total.radius + series.radius))


@cache
def polynomials(variables: int, order: int) -> Polynomials:
    return Polynomials(variables, order)


def either(a: TaylorModel, b: TaylorModel, may_be_a: Bools, may_be_b: Bools) -> TaylorModel:
    apart = np.abs(a.coefficients - b.coefficients).sum(axis=0)
    both = np.maximum(a.radius, _up(apart + b.radius))
    radius = np.where(may_be_a, np.where(may_be_b, both, a.radius), b.radius)
    return TaylorModel(np.where(may_be_a, a.coefficients, b.coefficients), radius)


def _up(radius: Floats) -> Floats:
    return radius * _SLACK + _TINY


def _unknown(like: TaylorModel) -> TaylorModel:
    return TaylorModel(like.coefficients, np.full_like(like.radius, np.inf))


def _series(values: Floats, factors: Floats, remainder: Floats) -> TaylorModel:
    """Its kth coefficient is in values[:, k] times the product of the first k factors, each within 4u of the truth."""
    products = np.cumprod(np.concatenate((np.ones_like(factors[:1]), factors)), axis=0)
    doubts = values[1] - values[0] + (7 * F64.unit * np.arange(len(products)))[:, None] * reals.size(values)
    radius = (np.abs(products) * doubts + _TINY * reals.size(values)).sum(axis=0)
    return TaylorModel(values[0] * products, _up(radius + remainder))


def _periodic_series(name: str, x: TaylorModel, order: int) -> TaylorModel:
    """Of a function whose derivatives repeat. Lagrange's remainder is max |f^(n+1)| * reach^(n+1) / (n+1)!."""
    centre = x.coefficients[[0, 0]]
    if name == "exp":
        cycle, largest = [reals.apply("exp", centre)], reals.size(reals.apply("exp", x.ends))
    else:
        sine, cosine = reals.apply("sin", centre), reals.apply("cos", centre)
        cycle = [sine, cosine, reals.neg(sine), reals.neg(cosine), sine]
        cycle, largest = cycle[1:] if name == "cos" else cycle[:-1], np.ones_like(x.radius)
    values = np.stack([cycle[degree % len(cycle)] for degree in range(order + 1)], axis=1)
    factors = x.reach / np.arange(1, order + 2)[:, None]
    return _series(values, factors[:-1], largest * _up(factors.prod(axis=0)))


def _power_series(x: TaylorModel, power: float, order: int) -> TaylorModel:
    """The binomial series. Its remainder is at most |C(p, n+1)| * max |x^p| * (reach / min |x|)^(n+1)."""
    centre, ends = x.coefficients[[0, 0]], x.ends
    exponent, degrees = np.full_like(centre, power), np.arange(order + 1)[:, None]
    binomials = (power - degrees) / (degrees + 1)
    largest = reals.size(reals.apply("pow", ends, exponent))
    remainder = largest * _up(np.abs(binomials * (x.reach / reals.least_size(ends))).prod(axis=0))
    is_smooth = (ends[0] > 0) | ((ends[1] < 0) & power.is_integer())
    value = reals.reciprocal(centre) if power == -1 else reals.apply("pow", centre, exponent)
    factors = binomials[:-1] * (x.reach / centre[0])
    return _series(value[:, None], factors, np.where(is_smooth, remainder, np.inf))


@cache
def _is_integrable(name: str) -> bool:
    """Whether it is smooth, and its derivative is a formula of its operand alone."""
    facts = OPERATORS[name]
    derivative = facts.derivative(0)
    return facts.arity == 1 and not facts.jumps and derivative is not None and not _reads_value(derivative)


def _reads_value(written: Formula) -> bool:
    return any(map(_reads_value, written[1:])) if isinstance(written, tuple) else written == "f"


def _integrated_series(name: str, x: TaylorModel, order: int) -> TaylorModel:
    """f(c + reach * t) = f(c) + reach * the integral of f'(c + reach * s) over s from 0 to t."""
    line, derivative = polynomials(1, order), OPERATORS[name].derivative(0)
    argument = np.zeros((order + 1, len(x.radius)))
    argument[0], argument[1] = x.coefficients[0], x.reach
    assert derivative is not None
    slope = line.evaluated(derivative, name, [TaylorModel(argument, np.zeros_like(x.radius))])
    terms = slope.coefficients * (x.reach / np.arange(1, order + 2)[:, None])
    coefficients, radius = line.constant(reals.apply(name, x.coefficients[[0, 0]]))
    coefficients[1:] = terms[:-1]
    radius = radius + np.abs(terms[-1]) + x.reach * (slope.radius + 3 * F64.unit * slope.norm) + _TINY * slope.norm
    return TaylorModel(coefficients, np.where(graph.may_leave_domain(name, [x.ends]), np.inf, _up(radius)))


def varying_inputs(plan: Plan) -> list[int]:
    return [index for index, spec in enumerate(plan.model.inputs) if spec.lo < spec.hi]


class TaylorForms:
    """The Taylor models of the nodes of one run. What cannot be expanded counts as a constant within its interval."""

    def __init__(self, inputs: Sequence[Interval], format: Format) -> None:
        """These inputs vary, and their number is a key of `ORDERS`."""
        self._format, self._ring = format, polynomials(len(inputs), ORDERS[len(inputs)])
        self._variables = {each.identity: self._ring.variable(at, reals.of(each)) for at, each in enumerate(inputs)}
        self._models: dict[Interval, TaylorModel] = {}

    def difference(self, a: Interval, b: Interval | None) -> Floats:
        """Encloses a - b, or a alone, where neither is NaN or infinite."""
        self._expand([a, b] if b else [a])
        return (self._ring.apply("sub", self._of(a), self._of(b)) if b else self._of(a)).ends

    def _of(self, node: Interval) -> TaylorModel:
        if node not in self._models:
            ends = reals.unknown_where(node.nan, reals.of(node))
            self._models[node] = self._variables.get(node.identity) or self._ring.constant(ends)
        return self._models[node]

    def _expand(self, roots: list[Interval]) -> None:
        """Like operations at the same depth are done as one batch, so all the terms of a sum cost little."""
        depths: dict[Interval, int] = {}
        batches: dict[tuple[int, str, int], list[Interval]] = defaultdict(list)
        for node in graph.ancestry(roots, lambda each: () if each in self._models else _numbers(each)):
            if node in self._models or node.identity in self._variables:
                depths[node] = 0
            elif varying := [depths[each] for each in _numbers(node) if each in depths]:
                depths[node] = max(varying) + 1
                exponent = node.operands[1].identity if node.name == "pow" else 0
                batches[depths[node], node.name, exponent].append(node)
        for (_, name, _), nodes in sorted(batches.items()):
            if name in ("take", "gather", "select"):
                self._models |= {node: self._moved(node) for node in nodes}
            else:
                self._compute(name, nodes)

    def _compute(self, name: str, nodes: list[Interval]) -> None:
        operands = [_joined([self._of(each) for each in column]) for column in zip(*map(_numbers, nodes), strict=True)]
        floats = np.concatenate([node.ends for node in nodes], axis=1).astype(np.float64)
        is_finite = reals.is_bounded(floats) & ~np.concatenate([node.nan for node in nodes])
        exact = self._ring.apply(name, *operands)
        # The float is at most twice as large as the unrounded result, or else next to zero.
        size = np.fmin(reals.size(floats), 2 * (exact.norm + exact.radius) + self._format.smallest_normal)
        radius = _up(exact.radius + rough_rounding(name, size, self._format))
        model = TaylorModel(exact.coefficients, radius)
        is_narrower = is_finite & np.isfinite(exact.norm) & (radius < floats[1] - floats[0])
        if not is_narrower.all():
            plain = self._ring.constant(reals.unknown_where(~is_finite, floats))
            model = either(model, plain, is_narrower, ~is_narrower)
        start = 0
        for node in nodes:
            self._models[node] = model.lanes(slice(start, start + len(node.nan)))
            start += len(node.nan)

    def _moved(self, node: Interval) -> TaylorModel:
        """A value that is one of its sources, point by point."""
        sources = [self._of(each) for each in _numbers(node)]
        if node.name == "select":
            truth = node.operands[0]
            return either(sources[0], sources[1], truth.hi, ~truth.lo)
        assert node.lanes is not None
        if node.name == "take":
            return sources[0].lanes(node.lanes)
        parts = _joined(sources)
        coefficients, radius = np.zeros((len(parts.coefficients), len(node.nan))), np.zeros(len(node.nan))
        coefficients[:, node.lanes] = parts.coefficients
        apart = np.abs(parts.coefficients - coefficients[:, node.lanes]).sum(axis=0)
        np.maximum.at(radius, node.lanes, _up(apart + parts.radius))
        return TaylorModel(coefficients, radius)


def _numbers(node: Interval) -> Sequence[Interval]:
    """Its operands, if it is expanded."""
    if node.name in OPERATORS and OPERATORS[node.name].jumps:
        return ()
    return node.operands[1:] if node.name == "select" else node.operands


def _joined(models: Sequence[TaylorModel]) -> TaylorModel:
    if len(models) == 1:
        return models[0]
    return TaylorModel(*(np.concatenate(parts, axis=-1) for parts in zip(*models, strict=True)))
