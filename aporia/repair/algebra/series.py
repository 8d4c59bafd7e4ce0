"""Series in a value that is small at the probe, each behind a test of how far it holds."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from flint import ctx, fmpq_series

from aporia.execute.rational import FormTooLarge, Ratio, as_fraction
from aporia.ir.terms import Term, apply, name, number, opened
from aporia.repair.algebra.flat import ONE, SUMS, ZERO, Product, Signed, factors, in_order, whole_number
from aporia.repair.algebra.identities import SHIFTS
from aporia.repair.algebra.probe import Probe
from aporia.repair.algebra.rational import Field, constant, plus, times

# Those whose series at 0 has rational coefficients.
_SMOOTH = ("exp", "expm1", "log1p", "sin", "cos", "tan", "asin", "atan", "sinh", "cosh", "tanh", "asinh", "atanh")
_ROOTS = {"sqrt": Fraction(1, 2), "cbrt": Fraction(1, 3)}
# How many powers are worked out; fewer for several names, or if the coefficients grow too large.
_ORDERS = (16, 9, 3)
_MOST_MONOMIALS = 70
_MOST_TERMS = 6
_MOST_VARIABLES = 3
_SMALL = 0.5
# What is left out must be under this many units of rounding.
_LEFT_OUT = 8
_REACHES = (0.5, 0.2, 0.1, 0.05, 0.02, *(float(f"1e-{places}") for places in range(2, 20)))
_ZERO, _ONE = constant(0), constant(1)


class PowerSeries(NamedTuple):
    coefficients: dict[int, Ratio]  # by power, ascending; none is zero
    order: int  # the first power that is not known

    @staticmethod
    def of(coefficients: dict[int, Ratio], order: int) -> "PowerSeries":
        kept = {k: c for k, c in sorted(coefficients.items()) if k < order and not c.top.is_zero()}
        if sum(len(each.top) + len(each.bottom) for each in kept.values()) > _MOST_MONOMIALS:
            raise FormTooLarge
        return PowerSeries(kept, order)

    @property
    def lowest(self) -> int:
        return next(iter(self.coefficients), self.order)

    def plus(self, other: "PowerSeries", sign: int = 1) -> "PowerSeries":
        sums = {k: plus(self.coefficients.get(k, _ZERO), c, sign) for k, c in other.coefficients.items()}
        return PowerSeries.of(self.coefficients | sums, min(self.order, other.order))

    def times(self, other: "PowerSeries") -> "PowerSeries":
        order, sums = min(self.order + other.lowest, other.order + self.lowest), dict[int, Ratio]()
        for i, a in self.coefficients.items():
            for j, b in other.coefficients.items():
                if i + j < order:
                    sums[i + j] = plus(sums[i + j], times(a, b)) if i + j in sums else times(a, b)
        return PowerSeries.of(sums, order)

    def over(self, other: "PowerSeries") -> "PowerSeries":
        if not other.coefficients:
            raise ZeroDivisionError
        shift, quotient = other.lowest, dict[int, Ratio]()
        order = min(self.order, other.order - shift + self.lowest) - shift
        for k in range(self.lowest - shift, order):
            rest = self.coefficients.get(k + shift, _ZERO)
            for j, b in other.coefficients.items():
                if (earlier := quotient.get(k + shift - j)) is not None:
                    rest = plus(rest, times(earlier, b), -1)
            quotient = PowerSeries.of(quotient | {k: times(rest, other.coefficients[shift], -1)}, order).coefficients
        return PowerSeries(quotient, order)


def small_values(term: Term, probe: Probe) -> list[Term]:
    """What a series of the term might be in: arguments of its functions, divisors and names that are small."""
    arguments, divisors, names = list[Term](), list[Term](), list[Term]()
    for part in _parts(term, probe):
        if part.op in _SMOOTH:
            arguments.append(part.args[0])
        elif part.op in ("ln", "pow", *_ROOTS) and (part.op != "pow" or whole_number(part.args[1]) is None):
            arguments += [apply("sub", part.args[0], ONE), *part.args[1:]]
        elif part.op == "div":
            divisors += factors(part.args[1], {}).powers
        elif part.op == "name" and part not in probe.definitions:
            names += [part, apply("div", ONE, part)]
    found = []
    for candidate in (*arguments, *divisors, *names):
        with suppress(FormTooLarge, ZeroDivisionError):
            field = Field(probe.definitions)
            shorter = field.term(field.ratio(candidate))
            size = Product(powers=factors(min(candidate, shorter, key=lambda each: each.size), {}).powers).term()
            if size is not ONE and abs(probe.exact(size)) < _SMALL:
                found.append(size)
    return list(dict.fromkeys(found))[:_MOST_VARIABLES]


def guarded_series(term: Term, small: Term, probe: Probe) -> Iterator[Term]:
    """`if abs(small) < reach then series else term`, with one term of the series, with two, and so on."""
    names = [each for each in _parts(term, probe) if each.op == "name" and each not in probe.definitions]
    for order in _ORDERS[1:] if len(names) > 1 else _ORDERS:
        with suppress(FormTooLarge, ZeroDivisionError):
            expansion = _Expansion(probe, small, order)
            yield from expansion.truncations(term)
            return
    if probe.rounded(small) == 0 and abs(probe.exact(term)) < probe.arithmetic.format.unit:
        yield apply("if", apply("eq", small, ZERO), ZERO, term)


class _Expansion:
    """Solves `small` for one of its names, and expands in that. What has no series is carried as a coefficient."""

    def __init__(self, probe: Probe, small: Term, order: int) -> None:
        self._probe, self._small, self._order = probe, small, order
        self._field = field = Field(probe.definitions)
        ratio = field.ratio(small, 6)
        linear = [
            atom
            for atom in {*field.atoms_of(ratio.top), *field.atoms_of(ratio.bottom)}
            if max(ratio.top.degrees()[atom], ratio.bottom.degrees()[atom]) == 1 and field.atoms[atom].op != "number"
        ]
        linear.sort(key=lambda atom: (bool(field.atoms[atom].args), abs(float(probe.exact(field.atoms[atom])))))
        variable = PowerSeries({1: _ONE}, order + 1)
        if not linear:
            self._solved, self._known = small, {small: variable}
            return
        # small = (a * x + b) / (c * x + d), so x = (d * small - b) / (a - c * small).
        (a, b), (c, d) = (
            (
                Ratio(part.derivative(linear[0]), _ONE.bottom),
                Ratio(field.replaced(part, linear[0], 0 * part), _ONE.bottom),
            )
            for part in ratio
        )
        above = PowerSeries.of({0: plus(_ZERO, b, -1), 1: d}, order + 1)
        self._solved = field.atoms[linear[0]]
        self._known = {
            self._solved: above.over(PowerSeries.of({0: a, 1: plus(_ZERO, c, -1)}, order + 1)),
            small: variable,
        }

    def truncations(self, term: Term) -> Iterator[Term]:
        terms = list(self._series(term).coefficients.items())[: _MOST_TERMS + 1]
        if terms and terms[0][0] == 0 and self._probe.rounded(self._small) == 0:
            yield apply("if", apply("eq", self._small, ZERO), self._written(terms[:1]), term)
        sizes = [abs(self._probe.exact(self._field.term(coefficient))) for _, coefficient in terms]
        for count in range(1, len(terms)):
            gap, allowed = terms[count][0] - terms[0][0], _LEFT_OUT * self._probe.arithmetic.format.unit
            reach = next((r for r in _REACHES if sizes[count] * r**gap < sizes[0] * allowed), 0)
            if reach:
                yield apply("if", self._is_within(reach), self._written(terms[:count]), term)

    def _is_within(self, reach: float) -> Term:
        if self._small.op == "div" and self._small.args[0] is ONE:
            return apply("gt", apply("abs", self._small.args[1]), number(round(1 / reach)))
        return apply("lt", apply("abs", self._small), number(reach))

    def _written(self, terms: list[tuple[int, Ratio]]) -> Term:
        """Terms whose coefficients differ only by a number share that factor."""
        groups: dict[frozenset[tuple[Term, int]], list[Signed]] = {}
        for power, coefficient in terms:
            parts = [self._field.product(coefficient)]
            if len(coefficient.bottom) == 1 and len(terms) > 2 and len(parts[0].powers) > 1:
                below = self._field.monomials(coefficient.bottom)[0]
                parts = [each.times(below, -1) for each in self._field.monomials(coefficient.top)]
            for part in parts:
                small = Product(part.coefficient).times(self._power_of_small(power))
                groups.setdefault(frozenset(part.powers.items()), []).append(small.signed())
        return in_order(
            Product(powers=dict(sorted(shared, key=lambda each: repr(each[0]))))
            .times(factors(in_order(parts), {}))
            .signed()
            for shared, parts in groups.items()
        )

    def _power_of_small(self, power: int) -> Product:
        base = factors(self._small, {})
        return Product().times(base if len(base.powers) == 1 else Product.of(self._small), power)

    def _series(self, term: Term) -> PowerSeries:
        if term not in self._known:
            self._known[term] = self._worked_out(term)
        return self._known[term]

    def _worked_out(self, term: Term) -> PowerSeries:
        inner = opened(term, self._probe.definitions)
        if not any(part is self._solved for part in _parts(term, self._probe)):
            return self._constant(term)
        if inner.op in SUMS:
            return self._series(inner.args[0]).plus(self._series(inner.args[1]), 1 if inner.op == "add" else -1)
        if (product := factors(inner, {})) != Product.of(inner):
            result = PowerSeries.of({0: constant(product.coefficient)}, self._order)
            for factor, power in product.powers.items():
                for _ in range(abs(power)):
                    result = result.times(self._series(factor)) if power > 0 else result.over(self._series(factor))
            return result
        if inner is not term:
            return self._series(inner)
        if term.op in _SMOOTH:
            return self._of_function(term.op, self._series(term.args[0])) or self._constant(term)
        if term.op in ("ln", "pow", *_ROOTS):
            return self._of_power(term)
        return self._constant(term)

    def _constant(self, term: Term) -> PowerSeries:
        return PowerSeries.of({0: self._field.ratio(term, 6)}, self._order)

    def _of_function(self, function: str, argument: PowerSeries) -> PowerSeries | None:
        if argument.lowest > 0:
            result, power = PowerSeries({}, argument.order), PowerSeries({0: _ONE}, self._order)
            for coefficient in _taylor(function)[: self._order // argument.lowest + 1]:
                result = result.plus(power.times(PowerSeries.of({0: constant(coefficient)}, self._order)))
                power = PowerSeries.of(power.times(argument).coefficients, min(self._order, argument.order))
            return result
        if argument.lowest < 0 or not argument.coefficients or function not in SHIFTS:
            return None
        centre, step = self._field.term(argument.coefficients[0]), name(f"step {len(self._known)}")
        self._known[step] = PowerSeries.of(argument.coefficients | {0: _ZERO}, argument.order)
        return self._shifted(SHIFTS[function].right.replaced({name("c"): centre, name("s"): step}), step)

    def _shifted(self, term: Term, step: Term) -> PowerSeries:
        solved, self._solved = self._solved, step
        try:
            return self._series(term)
        finally:
            self._solved = solved

    def _of_power(self, term: Term) -> PowerSeries:
        """With the base as `leading * (1 + rest)`."""
        base = self._series(term.args[0])
        if not base.coefficients:
            raise ZeroDivisionError
        coefficient = base.coefficients[base.lowest]
        leading = self._field.product(coefficient).times(self._power_of_small(base.lowest)).term()
        one = PowerSeries({0: _ONE}, self._order)
        rest = base.over(PowerSeries({base.lowest: coefficient}, base.order + self._order)).plus(one, -1)
        logarithm = self._of_function("log1p", rest) or PowerSeries({}, self._order)
        if term.op == "ln":
            return logarithm if leading is ONE else logarithm.plus(self._constant(apply("ln", leading)))
        if term.op == "pow":
            exponent = self._series(term.args[1])
            if list(exponent.coefficients) != [0]:
                whole = logarithm if leading is ONE else logarithm.plus(self._constant(apply("ln", leading)))
                return self._of_function("exp", exponent.times(whole)) or self._constant(term)
        else:
            exponent = PowerSeries({0: constant(_ROOTS[term.op])}, self._order)
        growth = self._of_function("exp", exponent.times(logarithm)) or one
        return growth if leading is ONE else growth.times(self._constant(term.with_args(leading, *term.args[1:])))


def _parts(term: Term, probe: Probe) -> Iterator[Term]:
    """Those of the term, and of all the names that it reads."""
    pending, seen = [term], set()
    for whole in pending:
        for part in whole.parts():
            if part not in seen:
                seen.add(part)
                pending += [probe.definitions[part]] if part in probe.definitions else []
                yield part


@cache
def _taylor(function: str) -> list[Fraction]:
    cap, ctx.cap = ctx.cap, max(_ORDERS) + 1
    try:
        x = fmpq_series([0, 1])
        series = (
            x.exp() - 1 if function == "expm1" else (1 + x).log() if function == "log1p" else getattr(x, function)()
        )
        return [as_fraction(each) for each in series.coeffs()]
    finally:
        ctx.cap = cap
