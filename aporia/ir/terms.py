"""Expressions over the operations of A-IR, in no language: what a front end prints, and what repairs search among."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from weakref import WeakValueDictionary

from aporia.ir.operators import OPERATORS

# Sharing can double the written size at each step.
_LARGEST_SIZE = 2**62


class Term:
    """`op` is a key of `OPERATORS`, or one of these:

    - `number`: `value`, with its `unit` if it has one; `text`, if given, has the digits to show;
    - `name`: `text`;
    - `input`: of a model, with its name as `text` and its index as `value`;
    - `source`: `text`, copied from the user's file;
    - `if`: of a condition and two values;
    - `call`: of the function named `text`, such as `norm`.

    The search for repairs has two more, for a `text` that is written otherwise than it is computed. Their first
    argument computes it, and the others are the expressions written inside it:

    - `inlined`: a call, for which that first argument may stand in;
    - `sealed`: one for which it may not, such as a conversion of units.

    Equal terms are one object, unless they are made `distinct`. So they compare at once, however large they are.
    """

    __slots__ = ("__weakref__", "args", "inputs", "op", "size", "text", "unit", "value")
    op: str
    args: tuple["Term", ...]
    text: str
    value: float
    unit: str
    size: int  # how many operations, names and numbers it takes to write
    inputs: frozenset[int]  # the indices of those that it reads

    def __new__(
        cls, op: str, args: tuple["Term", ...] = (), text: str = "", value: float = 0.0, unit: str = ""
    ) -> "Term":
        if (term := _TERMS.get(key := (op, args, text, float(value), unit))) is None:
            term = _TERMS[key] = cls.distinct(*key)
        return term

    @classmethod
    def distinct(
        cls, op: str, args: tuple["Term", ...] = (), text: str = "", value: float = 0.0, unit: str = ""
    ) -> "Term":
        """A term that is equal only to itself."""
        term = super().__new__(cls)
        term.op, term.args, term.text, term.value, term.unit = op, args, text, value, unit
        term.size = min(1 + sum([arg.size for arg in term.written]), _LARGEST_SIZE)
        term.inputs = frozenset([int(value)]) if op == "input" else _NO_INPUTS
        for arg in args:
            term.inputs = term.inputs | arg.inputs if term.inputs else arg.inputs
        return term

    def __repr__(self) -> str:
        return self.text or (f"{self.op}{self.args!r}".replace(",)", ")") if self.args else f"{self.value:g}")

    @property
    def written(self) -> tuple["Term", ...]:
        return self.args[1:] if self.op in ("inlined", "sealed") else self.args

    @property
    def is_truth(self) -> bool:
        term = self
        while term.op == "if":
            term = term.args[1]
        return OPERATORS[term.op].gives_truth if term.op in OPERATORS else isinstance(term.value, bool)

    def parts(self) -> list["Term"]:
        """Each distinct term in it once, after its own parts, and so itself last."""
        return parts_of([self])

    def with_args(self, *args: "Term") -> "Term":
        return Term(self.op, args, self.text, self.value, self.unit)

    def replaced(self, replacements: Mapping["Term", "Term"]) -> "Term":
        return self.mapped(lambda old, new: replacements.get(old, new))

    def mapped(self, change: Callable[["Term", "Term"], "Term"]) -> "Term":
        """From the inside out. `change` gets each part as it was, and as it is with its own parts changed."""
        changed: dict[Term, Term] = {}
        for part in self.parts():
            changed[part] = change(part, part.with_args(*[changed[arg] for arg in part.args]) if part.args else part)
        return changed[self]


_TERMS: WeakValueDictionary[tuple[str, tuple[Term, ...], str, float, str], Term] = WeakValueDictionary()
_NO_INPUTS = frozenset[int]()
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq", "and": "or", "or": "and"}

Definitions = Mapping[Term, Term]  # what each name stands for


def apply(op: str, *args: Term) -> Term:
    return Term(op, args)


def number(value: float) -> Term:
    return Term("number", value=value)


def name(text: str) -> Term:
    return Term("name", text=text)


def parts_of(terms: Iterable[Term]) -> list[Term]:
    """These and all that they are made of, each once and after its arguments."""
    parts: list[Term] = []
    seen: set[Term] = set()
    pending = [(term, False) for term in terms]
    while pending:
        term, is_ready = pending.pop()
        if is_ready:
            parts.append(term)
        elif term not in seen:
            seen.add(term)
            pending += [(term, True), *[(arg, False) for arg in reversed(term.args)]]
    return parts


def opened(term: Term, definitions: Definitions) -> Term:
    """What a name or a call stands for; any other term as it is."""
    while (inner := term.args[0] if term.op == "inlined" else definitions.get(term)) is not None:
        term = inner
    return term


def chained(op: str, terms: Iterable[Term]) -> Term:
    """`a op b op c`, grouped from the left."""
    return reduce(lambda left, right: apply(op, left, right), terms)


def opposite(test: Term) -> Term:
    """True wherever the test is false and compares no NaN: `a < b` gives `a >= b`."""
    if test.op not in _OPPOSITES:
        return test.args[0] if test.op == "not" else apply("not", test)
    return apply(_OPPOSITES[test.op], *(map(opposite, test.args) if test.op in ("and", "or") else test.args))
