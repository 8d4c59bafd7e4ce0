"""Expressions to calculate with, which keep the spelling that their author gave them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import Literal

from aporia.source.spans import NOWHERE, Span

# A clamp gives a value where the old form had none, which is a repair only if rounding alone led there.
RewriteKind = Literal["identity", "series", "clamp"]

# How tightly each form binds. Calls, names and numbers are atoms.
LOOSEST, SUM, PRODUCT, UNARY, POWER, ATOM = 0, 6, 7, 8, 9, 10
_BINDING = {
    **{"if": LOOSEST, "or": 1, "and": 2, "not": 3, "to": 5, "neg": UNARY, "^": POWER},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "~"), 4),
    **dict.fromkeys("+-", SUM),
    **dict.fromkeys("*/%", PRODUCT),
}


@dataclass(frozen=True, eq=False)
class Term:
    op: str  # an operator, a built-in function, or one of: name, number, neg, if, unit, to, call (of a `fn`)
    args: tuple["Term", ...]
    key: int  # equal for terms that must have the same value; a `let` has the key of its expression
    label: str = ""  # of a name, number, unit or `fn`
    text: str = ""  # as written, without brackets around it; empty if the term is new
    span: Span = NOWHERE  # as written, with them
    unit: str = ""  # of a written sum

    def walk(self) -> Iterator["Term"]:
        yield self
        for arg in self.args:
            yield from arg.walk()


@dataclass(frozen=True)
class Rewrite:
    title: str
    term: Term
    # The new form is the safe one only where these are positive.
    if_positive: tuple[Term, ...] = ()
    kind: RewriteKind = "identity"


def make(op: str, *args: Term, label: str = "") -> Term:
    keys = [arg.key for arg in args]
    return Term(op, args, hash((op, label, *(sorted(keys) if op in ("+", "*") else keys))), label)


def literal(text: str) -> Term:
    # `hash(-1)` is `hash(-2)`, so numbers are keyed by their text.
    return Term("number", (), hash(repr(float(text))), text)


ZERO, ONE, TWO = literal("0"), literal("1"), literal("2")


def negated(term: Term) -> Term:
    match term.op, term.args:
        case "neg", (inner,):
            return inner
        case "-", (left, right):
            return make("-", right, left)
        case "*" | "/", (left, right):
            return make(term.op, negated(left), right)
    return term if term.key == ZERO.key else make("neg", term)


def looks_negative(term: Term) -> bool:
    return term.op == "neg" or (term.op in ("*", "/") and looks_negative(term.args[0]))


def plus(left: Term, right: Term) -> Term:
    return make("-", left, negated(right)) if looks_negative(right) else make("+", left, right)


def total(terms: Iterable[Term]) -> Term:
    """The sum, led by a term with no minus sign if there is one."""
    rest = [term for term in terms if term.key != ZERO.key] or [ZERO]
    first = rest.pop(next((place for place, term in enumerate(rest) if not looks_negative(term)), 0))
    return reduce(plus, rest, first)


def replaced(term: Term, old: Term, new: Term) -> Term:
    if term is old:
        return new
    args = tuple(replaced(arg, old, new) for arg in term.args)
    return term if args == term.args else make(term.op, *args, label=term.label)


@dataclass(frozen=True)
class Product:
    """A number times whole powers of other terms."""

    coefficient: Fraction = Fraction(1)
    factors: dict[int, tuple[Term, int]] = field(default_factory=dict)  # by key

    @staticmethod
    def of(term: Term, power: int = 1) -> "Product":
        return Product(factors={term.key: (term, power)})

    def times(self, other: "Product", power: int = 1) -> "Product":
        factors = dict(self.factors)
        for key, (term, own) in other.factors.items():
            term, before = factors.get(key, (term, 0))
            factors[key] = term, before + own * power
        return Product(self.coefficient * other.coefficient**power, {k: f for k, f in factors.items() if f[1]})

    @property
    def powers(self) -> frozenset[tuple[int, int]]:
        """Equal for products that differ only in their coefficients."""
        return frozenset((key, power) for key, (_, power) in self.factors.items())

    def parts(self) -> tuple["Product", "Product"]:
        """The numerator and the denominator."""
        above = {key: (term, power) for key, (term, power) in self.factors.items() if power > 0}
        below = {key: (term, -power) for key, (term, power) in self.factors.items() if power < 0}
        number = self.coefficient
        return Product(Fraction(number.numerator), above), Product(Fraction(number.denominator), below)

    def term(self) -> Term:
        above, below = (part._whole() for part in self.parts())
        result = above if below is ONE else make("/", above, below)
        return negated(result) if self.coefficient < 0 else result

    def _whole(self) -> Term:
        terms = [literal(str(abs(self.coefficient)))] * (abs(self.coefficient) != 1)
        terms += [term if power == 1 else make("^", term, literal(str(power))) for term, power in self.factors.values()]
        return reduce(lambda left, right: make("*", left, right), terms or [ONE])


def spelled(term: Term, needed: int = LOOSEST) -> str:
    """In brackets if it binds less tightly than its place needs."""
    text = term.text or _composed(term)
    is_call = term.op == "^" and term.label == "pow"
    return f"({text})" if (ATOM if is_call else _BINDING.get(term.op, ATOM)) < needed else text


def needed_by(parent: Term, place: int) -> int:
    """How tightly an operand must bind."""
    match parent.op:
        case "^" if not parent.label:
            return UNARY if place else ATOM
        case "unit":
            return ATOM + (parent.args[0].op not in ("name", "number") or bool(parent.text))
        case "if" | "^":
            return int(parent.op == "if" and place < 2)
        case "to":
            return SUM
    return _BINDING[parent.op] + place if parent.op in _BINDING else LOOSEST


def _composed(term: Term) -> str:
    args = [spelled(arg, needed_by(term, place)) for place, arg in enumerate(term.args)]
    match term.op:
        case "name" | "number":
            return term.label
        case "neg" | "not":
            return ("-" if term.op == "neg" else "not ") + args[0]
        case "if":
            return "if {} then {} else {}".format(*args)
        case "unit":
            return f"{args[0]} [{term.label}]"
        case "to":
            return f"{args[0]} to {term.label}"
        case "^" if not term.label:
            return "^".join(args)
    if term.op in _BINDING and not term.label:
        return f" {term.op} ".join(args)
    return f"{term.label or term.op}({', '.join(args)})"
