"""Terms as fractions of polynomials. The variables, called atoms, are the parts that are not plain arithmetic."""

from collections import Counter
from fractions import Fraction

from flint import fmpq_mpoly_ctx

from aporia.execute.rational import FormTooLarge, Polynomial, Ratio, as_fraction
from aporia.ir.terms import Definitions, Term, apply, opened
from aporia.repair.algebra.flat import SUMS, ZERO, Product, Signed, factors, followed, total

# Beyond these a formula would be of no use to a reader.
_MOST_ATOMS = 20
_MOST_MONOMIALS = 150
_MOST_WRITTEN_MONOMIALS = 24
_RING = fmpq_mpoly_ctx.get(("atom", _MOST_ATOMS), "lex")


def constant(value: Fraction | int) -> Ratio:
    return Ratio.number(_RING, value)


def plus(a: Ratio, b: Ratio, sign: int = 1) -> Ratio:
    if a.bottom == b.bottom:
        return Ratio.reduced(a.top + sign * b.top, a.bottom, _MOST_MONOMIALS)
    return Ratio.reduced(a.top * b.bottom + sign * b.top * a.bottom, a.bottom * b.bottom, _MOST_MONOMIALS)


def times(a: Ratio, b: Ratio, power: int = 1) -> Ratio:
    top, bottom = b if power > 0 else b[::-1]
    for _ in range(abs(power)):
        a = Ratio.reduced(a.top * top, a.bottom * bottom, _MOST_MONOMIALS)
    return a


class Field:
    """Converts both ways, for one set of atoms. Raises `FormTooLarge`."""

    def __init__(self, definitions: Definitions) -> None:
        self.atoms: list[Term] = []
        self._definitions = definitions

    def atom(self, term: Term) -> Ratio:
        if term not in self.atoms:
            if len(self.atoms) == _MOST_ATOMS:
                raise FormTooLarge
            self.atoms.append(term)
        return Ratio(_RING.gen(self.atoms.index(term)), _RING.constant(1))

    def ratio(self, term: Term, depth: int = 0) -> Ratio:
        """`depth` says through how many names the arithmetic is followed."""
        inner, depth = followed(term, self._definitions, depth)
        if inner.op in SUMS:
            left, right = (self.ratio(arg, depth) for arg in inner.args)
            return plus(left, right, 1 if inner.op == "add" else -1)
        product = factors(inner, {})
        if product.powers == {inner: 1} and product.coefficient == 1:
            return self.atom(term)
        result = constant(product.coefficient)
        for factor, power in product.powers.items():
            if power % 2 == 0 and (square := _square_of(opened(factor, self._definitions))):
                factor, power = square, power // 2
            result = times(result, self.ratio(factor, depth), power)
        return result

    def atoms_of(self, polynomial: Polynomial) -> list[int]:
        return [index for index, degree in enumerate(polynomial.degrees()) if degree > 0]

    def replaced(self, polynomial: Polynomial, atom: int, value: Polynomial) -> Polynomial:
        return polynomial.compose(*(value if index == atom else each for index, each in enumerate(_RING.gens())))

    def product(self, ratio: Ratio) -> Product:
        """Factored."""
        return self._factored(ratio.top).times(self._factored(ratio.bottom), -1)

    def term(self, ratio: Ratio) -> Term:
        return self.product(ratio).term()

    def monomials(self, polynomial: Polynomial) -> list[Product]:
        return [
            Product(as_fraction(coefficient), {self.atoms[atom]: int(n) for atom, n in enumerate(powers) if n})
            for powers, coefficient in polynomial.terms()
        ]

    def _factored(self, polynomial: Polynomial) -> Product:
        if polynomial.is_constant():
            return Product(as_fraction(polynomial.leading_coefficient()))
        if len(polynomial) == 1:
            return self.monomials(polynomial)[0]
        coefficient, parts = polynomial.factor()
        result = Product(as_fraction(coefficient))
        # Flint's own order differs between its versions.
        parts.sort(key=lambda each: (len(each[0]), sum(factor > 0 for factor in each[0].coeffs()), str(each[0])))
        for part, power in parts:
            result = result.times(factors(self._sum(part), {}), int(power))
        return result

    def _sum(self, polynomial: Polynomial) -> Term:
        """Multiplied out, or with the commonest atom taken out of the terms that have it, whichever is shorter."""
        if len(polynomial) > _MOST_WRITTEN_MONOMIALS:
            raise FormTooLarge
        monomials = self.monomials(polynomial)
        forms = [total(each.signed() for each in monomials)]
        counts = Counter(atom for each in monomials for atom in each.powers)
        for atom, count in counts.most_common(1):
            if 1 < count < len(monomials):
                rest = self.replaced(polynomial, self.atoms.index(atom), _RING.constant(0))
                forms.append(total([self._factored(polynomial - rest).signed(), *self._summands(rest)]))
        return min(forms, key=lambda form: form.size, default=ZERO)

    def _summands(self, polynomial: Polynomial) -> list[Signed]:
        plain, factored = [each.signed() for each in self.monomials(polynomial)], [self._factored(polynomial).signed()]
        return min(plain, factored, key=lambda terms: total(terms).size)


def _square_of(term: Term) -> Term | None:
    match term.op, term.args:
        case "sqrt", (radicand,):
            return radicand
        case "abs", (x,):
            return apply("mul", x, x)
        case "hypot", (x, y):
            return apply("add", apply("mul", x, x), apply("mul", y, y))
    return None
