"""Forms that avoid an overflow on the way, a sum with 1 that loses digits, or a step out of a domain."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import permutations

from aporia.repair.differences import Subtraction, in_base
from aporia.repair.scope import DEPTHS, Scope
from aporia.repair.terms import ONE, TWO, ZERO, Product, Rewrite, Term, looks_negative, make, negated, total


def stable_calls(scope: Scope, term: Term) -> Iterator[Rewrite]:
    if term.op in ("ln", "log2", "log10", "log1p"):
        for natural in _logarithms(scope, make("+", ONE, term.args[0]) if term.op == "log1p" else term.args[0]):
            yield replace(natural, term=in_base(term.op, natural.term))
        subtraction = Subtraction(scope)
        if term.op != "log1p" and (small := subtraction.stable(term.args[0], ONE)):
            yield subtraction.rewrite(in_base(term.op, make("log1p", small)), "use log1p")
    elif term.op in ("sqrt", "^") and (square := scope.argument(term, "sqrt")):
        yield from _roots(scope, square)
    elif term.op == "^" and scope.constant(term.args[1]) is None:
        subtraction = Subtraction(scope)
        if small := subtraction.cancelled(term.args[0], ONE):
            yield subtraction.rewrite(make("exp", scope.times(term.args[1], make("log1p", small))), "use log1p")


def clamps(term: Term) -> Iterator[Rewrite]:
    if term.op in ("acos", "asin"):
        held = make("clamp", term.args[0], negated(ONE), ONE)
    elif term.op in ("sqrt", "acosh"):
        held = make("max", term.args[0], ZERO if term.op == "sqrt" else ONE)
    else:
        return
    yield Rewrite(f"clamp the argument of {term.op} against rounding", make(term.op, held), kind="clamp")


def law_of_cosines(scope: Scope, term: Term) -> Iterator[Rewrite]:
    """`a^2 + b^2 - 2 * a * b * cos(x)`, which cancels for a thin triangle."""
    summands = scope.summands(term, 1)
    for first, second, cross in permutations(summands) if len(summands) == 3 else ():
        if (a := _root(scope, first)) and (b := _root(scope, second)):
            rest = scope.times(negated(cross), over=scope.times(TWO, a, b))
            if x := scope.argument(rest, "cos"):
                gap, half = Subtraction(scope).minus(a, b), make("sin", scope.times(x, over=TWO))
                parts = scope.times(gap, gap), scope.times(TWO, TWO, a, b, half, half)
                yield Rewrite("use the half angle", total(parts))
                return


def stable_products(scope: Scope, term: Term) -> Iterator[Rewrite]:
    for depth in DEPTHS:
        product = scope.product(term, depth)
        rules = (_hyperbolic_ratios, _divided_through, _through_logarithms)
        if rewrites := [rewrite for rule in rules for rewrite in rule(scope, product)]:
            yield from rewrites
            return


def _logarithms(scope: Scope, inner: Term) -> Iterator[Rewrite]:
    if soft := _logarithm_of_exponentials(scope, inner):
        yield Rewrite("keep exp from overflowing", soft)
    summands = scope.summands(inner, 1)
    for first, second in permutations(summands) if len(summands) == 2 else ():
        if (a := scope.argument(first, "exp")) and scope.constant(second) == -1:
            yield Rewrite("keep exp from overflowing", total([a, make("ln", negated(make("expm1", negated(a))))]))
        if square := scope.argument(second, "sqrt"):
            excess = Subtraction(scope).cancelled(square, scope.times(first, first))
            if excess and scope.constant(excess) in (1, -1):
                name = "asinh" if scope.constant(excess) == 1 else "acosh"
                yield Rewrite(f"use {name}", make(name, first))
    if x := scope.argument(inner, "cosh"):
        large = total([_soft_maximum(x, negated(x)), negated(make("ln", TWO))])
        small = make("log1p", scope.times(TWO, make("^", make("sinh", scope.times(x, over=TWO)), TWO)))
        yield Rewrite("keep cosh from overflowing", make("if", make("<", make("abs", x), ONE), small, large))
    product = scope.product(inner, 1)
    logarithms = [
        (_logarithm(scope, term) or _logarithm_of_exponentials(scope, term), term, power)
        for term, power in product.factors.values()
    ]
    if not soft and product.coefficient > 0 and (any(each[0] for each in logarithms) or len(logarithms) > 1):
        parts = [_scaled(scope, known or make("ln", term), power) for known, term, power in logarithms]
        parts += [make("ln", Product(product.coefficient).term())] * (product.coefficient != 1)
        yield Rewrite("take the logarithm of each factor", total(parts))


def _logarithm_of_exponentials(scope: Scope, term: Term) -> Term | None:
    """None unless the term is a sum of exponentials, of which 1 is one."""
    summands = scope.summands(term, 1)
    exponents = [x for summand in summands if (x := _exponent(scope, summand))]
    if not 1 < len(exponents) == len(summands):
        return None
    if len(exponents) == 2:
        return _soft_maximum(*sorted(exponents, key=lambda x: x is ZERO))
    largest = reduce(lambda a, b: make("max", a, b), exponents)
    return make("+", largest, make("ln", total(make("exp", total([x, negated(largest)])) for x in exponents)))


def _soft_maximum(a: Term, b: Term) -> Term:
    """`ln(exp(a) + exp(b))`."""
    gap = total([a, negated(b)])
    size = make("abs", negated(gap) if looks_negative(gap) else gap)
    return make("+", make("max", a, b), make("log1p", make("exp", negated(size))))


def _roots(scope: Scope, square: Term) -> Iterator[Rewrite]:
    summands = scope.summands(square, 1)
    sides = [side for summand in summands if (side := _root(scope, summand))]
    if len(sides) == len(summands) > 1:
        yield Rewrite("use hypot", reduce(lambda a, b: make("hypot", a, b), sides))
    if (opened := scope.open(square)).op in ("*", "/"):
        yield Rewrite("take the root of each factor", make(opened.op, *(make("sqrt", arg) for arg in opened.args)))


def _root(scope: Scope, square: Term) -> Term | None:
    opened = scope.open(square)
    if opened.op == "^" and scope.constant(opened.args[1]) == 2:
        return opened.args[0]
    for product in (scope.product(square, depth) for depth in DEPTHS):
        number = product.coefficient
        root = Fraction(round(abs(number.numerator) ** 0.5), round(number.denominator**0.5))
        if root**2 == number and all(power % 2 == 0 for _, power in product.factors.values()):
            return Product(root, {key: (term, power // 2) for key, (term, power) in product.factors.items()}).term()
    return None


def _hyperbolic_ratios(scope: Scope, product: Product) -> Iterator[Rewrite]:
    forms = [(term, power, form) for term, power in product.factors.values() if (form := _hyperbolic(scope, term))]
    for (above, power, (top, a, top_scale)), (below, other, (bottom, b, bottom_scale)) in permutations(forms, 2):
        if not 0 < power == -other:
            continue
        rest = product.times(Product.of(above), -power).times(Product.of(below), power)
        if a.key == b.key and top != bottom and top_scale.key == bottom_scale.key:
            ratio = Product.of(make("tanh", a), 1 if top == "sinh" else -1)
            yield Rewrite("use tanh", rest.times(ratio, power).term())
        elif top_scale is bottom_scale is ONE:
            (a, top_tail), (b, bottom_tail) = _tail(scope, top, a), _tail(scope, bottom, b)
            ratio = scope.product(scope.times(make("exp", Subtraction(scope).minus(a, b)), top_tail, over=bottom_tail))
            yield Rewrite(f"keep {bottom} from overflowing", rest.times(ratio, power).term())


def _hyperbolic(scope: Scope, term: Term) -> tuple[str, Term, Term] | None:
    """`f`, `x` and `scale` for which the term is `scale * f(x)`."""
    for name in ("sinh", "cosh"):
        if x := scope.argument(term, name):
            return name, x, ONE
    summands = scope.summands(term, 1)
    for first, second in permutations(summands) if len(summands) == 2 else ():
        name, second = ("sinh", negated(second)) if looks_negative(second) else ("cosh", second)
        a, b = scope.argument(first, "exp"), _exponent(scope, second)
        if a and b and not looks_negative(a):
            subtraction = Subtraction(scope)
            middle = scope.times(subtraction.minus(a, negated(b)), over=TWO)
            x = a if middle.key == ZERO.key else scope.times(subtraction.minus(a, b), over=TWO)
            return name, x, scope.times(TWO, make("exp", middle))
    return None


def _tail(scope: Scope, name: str, x: Term) -> tuple[Term, Term]:
    """`size` and `tail` for which twice the function is `exp(size) * tail`."""
    size = make("abs", x) if name == "cosh" else x
    decay = negated(scope.times(TWO, size))
    return size, make("+", ONE, make("exp", decay)) if name == "cosh" else negated(make("expm1", decay))


def _divided_through(scope: Scope, product: Product) -> Iterator[Rewrite]:
    """Takes a large exponential out of a denominator, as in a logistic curve, a softmax or Planck's law."""
    above = [(term, x) for term, power in product.factors.values() if power > 0 and (x := scope.argument(term, "exp"))]
    for below, power in product.factors.values():
        summands = _summands(scope, below)
        exponents = _exponents_in(scope, below)
        if power > 0 or len(summands) < 2 or not exponents:
            continue
        shared = [(term, x) for term, x in above if x.key in {each.key for each in exponents}]
        x = shared[0][1] if shared else exponents[0]
        first, *others = smaller = [_over_exponential(scope, summand, x) for summand in summands]
        divisor = (len(others) == 1 and Subtraction(scope).stable(first, negated(others[0]))) or total(smaller)
        rest = product.times(Product.of(below))
        if shared:
            numerators = [rest.times(Product.of(shared[0][0]), -1)]
        else:
            # In two halves, the small factor meets the large ones before it can underflow.
            half = make("exp", negated(scope.times(x, over=TWO)))
            halves = Product.of(make("*", make("*", rest.term(), half), half))
            numerators = [rest.times(Product.of(make("exp", negated(x)))), halves]
        for numerator in numerators:
            yield Rewrite("keep exp from overflowing", numerator.times(Product.of(divisor), -1).term())


def _summands(scope: Scope, term: Term) -> list[Term]:
    opened = scope.open(term)
    return [make("exp", *opened.args), negated(ONE)] if opened.op == "expm1" else scope.summands(term, 1)


def _exponents_in(scope: Scope, term: Term) -> list[Term]:
    """Of the exponentials that are factors of a sum's terms, or stand in a sum that is one."""
    factors = [factor for summand in _summands(scope, term) for factor, _ in scope.product(summand).factors.values()]
    parts = [part for factor in factors for part in _summands(scope, factor)]
    return [x for part in parts if (x := scope.argument(part, "exp"))]


def _over_exponential(scope: Scope, term: Term, x: Term) -> Term:
    product, exponent = scope.product(term), ZERO
    for factor, power in product.factors.values():
        if power == 1 and len(parts := _summands(scope, factor)) == 2 and _exponents_in(scope, factor):
            first, second = (_over_exponential(scope, part, x) for part in parts)
            smaller = Subtraction(scope).minus(first, negated(second))
            return product.times(Product.of(factor), -1).times(scope.product(smaller)).term()
        if power == 1 and (own := scope.argument(factor, "exp")):
            product, exponent = product.times(Product.of(factor), -1), own
            break
    if exponent.key == x.key:
        return product.term()
    return product.times(Product.of(make("exp", Subtraction(scope).minus(exponent, x)))).term()


def _through_logarithms(scope: Scope, product: Product) -> Iterator[Rewrite]:
    """Factors that are each huge or tiny, while their product is not."""
    known = [(term, power, log) for term, power in product.factors.values() if (log := _logarithm(scope, term))]
    if len(known) > 1:
        for term, power, _ in known:
            product = product.times(Product.of(term), -power)
        exponent = total(_scaled(scope, log, power) for _, power, log in known)
        yield Rewrite("combine the factors in one exp", product.times(Product.of(make("exp", exponent))).term())


def _logarithm(scope: Scope, term: Term) -> Term | None:
    """None unless it can be had without computing the term."""
    opened = scope.open(term)
    if x := scope.argument(term, "exp"):
        return x
    if opened.op == "^":
        return scope.times(opened.args[1], make("ln", opened.args[0]))
    return make("lgamma", *opened.args) if opened.op == "gamma" else None


def _exponent(scope: Scope, term: Term) -> Term | None:
    return ZERO if scope.constant(term) == 1 else scope.argument(term, "exp")


def _scaled(scope: Scope, term: Term, factor: int) -> Term:
    return term if factor == 1 else Product(Fraction(factor)).times(scope.product(term)).term()
