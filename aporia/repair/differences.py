"""Computes `p - q` without subtracting two rounded numbers that are nearly equal.

For most functions, `f(a) - f(b)` can be written in terms of `a - b`. Applying that inwards, to the point where
something cancels on paper, gives `expm1`, `log1p`, the conjugates, the half-angle forms and their combinations.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, permutations

from aporia.repair.scope import DEPTHS, Scope
from aporia.repair.terms import (
    ONE,
    TWO,
    ZERO,
    Product,
    Rewrite,
    Term,
    literal,
    looks_negative,
    make,
    negated,
    total,
)

# Each level makes the formula longer, and few real ones cancel further in than this.
_DEEPEST = 5
_MOST_SUMMANDS = 8
_CONJUGATE = "multiply by the conjugate"


def stable_sums(scope: Scope, term: Term) -> Iterator[Rewrite]:
    """Other forms of a sum: with what cancels left out, or with two of its terms taken together."""
    summands = scope.summands(term)
    if len(summands) > _MOST_SUMMANDS:
        return
    subtraction = Subtraction(scope)
    if simpler := subtraction.cancelled(term, ZERO):
        yield subtraction.rewrite(simpler)
    for i, j in combinations(range(len(summands)), 2):
        subtraction = Subtraction(scope)
        if pair := subtraction.stable(summands[i], negated(summands[j])):
            yield subtraction.rewrite(total([*summands[:i], pair, *summands[i + 1 : j], *summands[j + 1 :]]))


class Subtraction:
    """Works out one difference, and remembers how."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._title = ""
        self._if_positive: list[Term] = []
        self._depth = 0

    def rewrite(self, term: Term, title: str = "") -> Rewrite:
        return Rewrite(title or self._title or "leave out what cancels", term, tuple(self._if_positive))

    def minus(self, p: Term, q: Term) -> Term:
        return self.stable(p, q) or total([p, negated(q)])

    def stable(self, p: Term, q: Term) -> Term | None:
        """None if no better form than `p - q` is known."""
        if ZERO.key in (p.key, q.key) or self._depth >= _DEEPEST:
            return None
        if looks_negative(p) and (looks_negative(q) or self._radicand(negated(p))):
            opposite = self.stable(negated(p), negated(q))
            return opposite and negated(opposite)
        self._depth += 1
        result = self.cancelled(p, q) or self._by_function(p, q)
        if not result and (opposite := self._by_function(q, p)):
            result = negated(opposite)
        if not result and looks_negative(q) and (self._radicand(negated(q)) or self.scope.constant(p) == 1):
            result = self._by_function(negated(q), negated(p))
        result = result or self._by_common_factor(p, q) or self._by_common_denominator(p, q)
        result = result or self._by_multiplying_out(p, q)
        self._depth -= 1
        return result

    def cancelled(self, p: Term, q: Term) -> Term | None:
        """None unless some term of the difference drops out."""
        scope = self.scope
        for depth in DEPTHS:
            alike: dict[object, list[tuple[Term, Fraction]]] = {}
            for term in (*scope.summands(p, depth), *map(negated, scope.summands(q, depth))):
                product = scope.product(term, DEPTHS[-1])
                alike.setdefault(product.powers, []).append((term, product.coefficient))
            sums = [(group[0], sum(coefficient for _, coefficient in group)) for group in alike.values()]
            if all(coefficient for _, coefficient in sums):
                continue
            rest = [
                term if coefficient == own else Product(coefficient / own).times(scope.product(term)).term()
                for (term, own), coefficient in sums
                if coefficient and term.key != ZERO.key
            ]
            result = (len(rest) == 2 and self.stable(rest[0], negated(rest[1]))) or total(rest)
            # A bare number had its unit from the terms beside it, which are gone.
            unit = scope.open(p).unit or scope.open(q).unit
            is_bare = all(each.op not in ("name", "unit") for each in result.walk())
            return make("unit", result, label=unit) if unit and is_bare else result
        return None

    def _by_function(self, p: Term, q: Term) -> Term | None:
        if root := self._of_roots(p, q):
            return self._titled(_CONJUGATE, root)
        if power := self._of_powers(p, q):
            return power
        scope, times = self.scope, self.scope.times
        opened, is_one = scope.open(p), scope.constant(q) == 1
        name = "exp" if scope.argument(p, "exp") else opened.op
        if not (a := opened.args and scope.argument(p, name)):
            return None
        if name in ("erf", "tanh") and scope.constant(q) in (1, -1):
            # Both are odd, so `f(a) + 1` is `1 - f(-a)`.
            return negated(self._complement(name, a)) if is_one else self._complement(name, negated(a))
        if name == "cos" and scope.constant(q) == -1:
            return self._titled("use the half angle", times(TWO, make("^", make("cos", times(a, over=TWO)), TWO)))
        b = ZERO if is_one and name in ("exp", "cos", "cosh") else scope.argument(q, name)
        return self._of_calls(name, a, b, p, q) if b else None

    def _complement(self, name: str, a: Term) -> Term:
        """`1 - erf(a)` or `1 - tanh(a)`."""
        if name == "erf":
            return self._titled("use erfc", make("erfc", a))
        tail = make("+", make("exp", self.scope.times(TWO, a)), ONE)
        return self._titled("write tanh as a fraction", self.scope.times(TWO, over=tail))

    def _of_calls(self, name: str, a: Term, b: Term, p: Term, q: Term) -> Term | None:
        times = self.scope.times
        match name:
            case "exp" if self.scope.constant(self.cancelled(a, negated(b)) or ONE) == 0:
                return self._titled("use sinh", times(TWO, make("sinh", a)))
            case "exp":
                return self._titled("use expm1", times(q, make("expm1", self.minus(a, b))))
            case "ln" | "log2" | "log10":
                return self._titled("use log1p", in_base(name, make("log1p", times(self.minus(a, b), over=b))))
            case "sin" | "cos" | "sinh" | "cosh":
                middle, half = times(total([a, b]), over=TWO), times(self.minus(a, b), over=TWO)
                slope = make({"sin": "cos", "cos": "sin", "sinh": "cosh", "cosh": "sinh"}[name], middle)
                product = times(TWO, slope, make("sinh" if name.endswith("h") else "sin", half))
                return self._titled("use the half angle", negated(product) if name == "cos" else product)
            case "tan":
                tangents = times(make("sin", self.minus(a, b)), over=times(make("cos", a), make("cos", b)))
                return self._titled("take the tangents together", tangents)
            case "atan":
                return self._titled("use atan2", make("atan2", self.minus(a, b), total([ONE, times(a, b)])))
            case "erf":
                return self._titled("use erfc", make("-", make("erfc", b), make("erfc", a)))
            case "cbrt":
                conjugate = total([times(p, p), times(p, q), times(q, q)])
                return self._titled(_CONJUGATE, times(self.minus(a, b), over=conjugate))
        return None

    def _of_roots(self, p: Term, q: Term) -> Term | None:
        if not (square := self._radicand(p)):
            return None
        other = self._radicand(q)
        above = self.minus(square, other) if other else self.stable(square, self.scope.times(q, q))
        if above is None:
            return None
        self._if_positive.append(q)
        return self.scope.times(above, over=total([q, p]))

    def _radicand(self, term: Term) -> Term | None:
        opened = self.scope.open(term)
        if opened.op == "hypot":
            return total(self.scope.times(side, side) for side in opened.args)
        return self.scope.argument(term, "sqrt")

    def _of_powers(self, p: Term, q: Term) -> Term | None:
        scope, times = self.scope, self.scope.times
        (a, n), (b, m) = self._power(p), self._power(q)
        if n is ONE or scope.argument(p, "exp"):
            return None
        if scope.constant(q) == 1:
            b, m = ONE, n
        if a.key == b.key:
            grown = make("expm1", times(self.minus(n, m), make("ln", a)))
            return self._titled("use expm1", times(q, grown)) if scope.constant(n) is None else None
        if n.key != m.key:
            return None
        if scope.constant(n) == 2 and b is ONE and (complement := self._complement_squared(a)):
            return self._titled("use the complementary function", complement)
        if scope.constant(n) in (2, 3, 4):
            sums = {
                2: total([a, b]),
                3: total([times(a, a), times(a, b), times(b, b)]),
                4: times(total([a, b]), total([times(a, a), times(b, b)])),
            }
            return self._titled("factor the difference", times(self.minus(a, b), sums[int(scope.constant(n) or 0)]))
        step = self.stable(a, b)
        growth = make("log1p", times(step, over=b)) if step else make("ln", times(a, over=b))
        return self._titled("use expm1" + " and log1p" * bool(step), times(q, make("expm1", times(n, growth))))

    def _power(self, term: Term) -> tuple[Term, Term]:
        match (opened := self.scope.open(term)).op, opened.args:
            case "^", (base, exponent):
                return base, exponent
            case "*", (left, right) if left.key == right.key:
                return left, TWO
        return term, ONE

    def _complement_squared(self, term: Term) -> Term | None:
        """`term^2 - 1`."""
        for name, other, power in (("sin", "cos", 2), ("cos", "sin", 2), ("cosh", "sinh", 2), ("tanh", "cosh", -2)):
            if angle := self.scope.argument(term, name):
                square = Product.of(make(other, angle), power).term()
                return square if name == "cosh" else negated(square)
        return None

    def _by_common_factor(self, p: Term, q: Term) -> Term | None:
        for depth in DEPTHS:
            first, second = self.scope.product(p, depth), self.scope.product(q, depth)
            shared = {
                key: (term, min(power, second.factors[key][1], key=abs))
                for key, (term, power) in first.factors.items()
                if key in second.factors and power * second.factors[key][1] > 0
            }
            common = Product(first.coefficient if first.coefficient == second.coefficient else Fraction(1), shared)
            if common != Product():
                rest = self.stable(first.times(common, -1).term(), second.times(common, -1).term())
                return rest and self.scope.times(common.term(), rest)
        return None

    def _by_common_denominator(self, p: Term, q: Term) -> Term | None:
        scope = self.scope
        for depth in DEPTHS:
            (a, b), (c, d) = scope.product(p, depth).parts(), scope.product(q, depth).parts()
            if b.factors or d.factors:
                first, second = a.times(d).term(), c.times(b).term()
                above = self.minus(first, second) if a == c == Product() else self.stable(first, second)
                title = self._title or "use a common denominator"
                return above and self._titled(title, scope.times(above, over=b.times(d).term()))
        return None

    def _by_multiplying_out(self, p: Term, q: Term) -> Term | None:
        """A number less a multiple of a sum that holds another number, as in `1 - (1 + erf(x)) / 2`."""
        scope, scaled = self.scope, self.scope.product(q, DEPTHS[-1])
        if not (number := scope.constant(p)) or [power for _, power in scaled.factors.values()] != [1]:
            return None
        summands = scope.summands(Product(factors=scaled.factors).term(), 1)
        for first, second in permutations(summands) if len(summands) == 2 else ():
            if inner := scope.constant(first):
                rest = self.stable(Product(number / scaled.coefficient - inner).term(), second)
                return rest and scope.times(Product(scaled.coefficient).term(), rest)
        return None

    def _titled(self, title: str, term: Term) -> Term:
        """Inner steps finish first, so the outermost one has the last word."""
        self._title = title
        return term


def in_base(name: str, natural: Term) -> Term:
    """A natural logarithm, in the base of the function of that name."""
    base = {"log2": TWO, "log10": literal("10")}.get(name)
    return make("/", natural, make("ln", base)) if base else natural
