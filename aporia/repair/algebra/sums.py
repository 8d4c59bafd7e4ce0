"""Other forms of a sum whose terms cancel at the probe."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import combinations

from aporia.ir.terms import Term, apply
from aporia.repair.algebra.flat import ONE, SUMS, Product, Signed, collected, factors, opened, summands, total
from aporia.repair.algebra.identities import COMMON_DENOMINATOR, FACTOR, REGROUP
from aporia.repair.algebra.probe import Probe
from aporia.repair.algebra.rational import Field, Ratio, TooLarge

# Through how many names a sum is taken apart: not at all, a little, and for as long as it might still be readable.
DEPTHS = (0, 1, 2, 6)
_MOST_SUMMANDS = 12
_MOST_PAIRS = 3
# Two values are near if they differ by less than this share.
_NEAR = 0.25

Rewrite = tuple[str, Term]  # after its title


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
    with suppress(TooLarge, ZeroDivisionError):
        for depth in DEPTHS:
            if (ratio := field.ratio(term, depth)) not in seen:
                seen.append(ratio)
                is_fraction = not ratio.below.is_constant()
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
    atoms = [field.atoms[index] for index in field.atoms_of(ratio.above)]
    near = []
    for p, q in ((p, q) for place, p in enumerate(atoms) for q in (ONE, *atoms[:place], *atoms[place + 1 :])):
        quotient = float(probe.exact(p) / probe.exact(q))
        if abs(abs(quotient) - 1) < _NEAR:
            near.append((abs(abs(quotient) - 1), p, q, 1 if quotient > 0 else -1))
    # A function goes before a name, as there may be an identity for it.
    for _, p, q, sign in sorted(near, key=lambda each: (not each[1].args, each[0]))[: _MOST_PAIRS + 1]:
        base = sign * (Ratio.constant(1) if q is ONE else field.atom(q)).above
        at_base = field.replaced(ratio.above, field.atoms.index(p), base)
        slope = Ratio((ratio.above - at_base) / (field.atom(p).above - base), ratio.below)
        step = field.product(slope).times(Product.of(total([(1, p), (-sign, q)])))
        yield total([field.product(Ratio(at_base, ratio.below)).signed(), step.signed()][at_base.is_zero() :])
