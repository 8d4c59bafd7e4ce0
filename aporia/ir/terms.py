"""Expressions over the operations of A-IR, in no language: what a front end prints, and what repairs search among."""

from collections.abc import Callable, Iterator, Mapping
from weakref import WeakValueDictionary


class Term:
    """`op` is a key of `OPERATORS`, or one of these:

    - `number`: `value`, with its `unit` if it has one; `text`, if given, has the digits to show;
    - `name`: `text`;
    - `source`: `text`, copied from the user's file;
    - `if`: of a condition and two values;
    - `call`: of the function named `text`, such as `norm`.

    The search for repairs has two more, for a `text` that is written otherwise than it is computed. Their first
    argument computes it, and the others are the expressions written inside it:

    - `inlined`: a call, for which that first argument may stand in;
    - `sealed`: one for which it may not, such as a conversion of units.

    Equal terms are one object, so they compare at once, however large they are.
    """

    __slots__ = ("__weakref__", "args", "op", "size", "text", "unit", "value")
    op: str
    args: tuple["Term", ...]
    text: str
    value: float
    unit: str
    size: int  # how many operations, names and numbers it takes to write

    def __new__(
        cls, op: str, args: tuple["Term", ...] = (), text: str = "", value: float = 0.0, unit: str = ""
    ) -> "Term":
        if (term := _TERMS.get(key := (op, args, text, float(value), unit))) is None:
            term = _TERMS[key] = super().__new__(cls)
            term.op, term.args, term.text, term.value, term.unit = key
            term.size = 1 + sum([arg.size for arg in term.written])
        return term

    def __repr__(self) -> str:
        return self.text or (f"{self.op}{self.args!r}".replace(",)", ")") if self.args else f"{self.value:g}")

    @property
    def written(self) -> tuple["Term", ...]:
        return self.args[1:] if self.op in ("inlined", "sealed") else self.args

    def parts(self) -> Iterator["Term"]:
        """Each distinct term in it once, after its own parts, and so itself last."""
        seen: set[Term] = set()
        pending = [(self, False)]
        while pending:
            term, is_ready = pending.pop()
            if is_ready:
                yield term
            elif term not in seen:
                seen.add(term)
                pending += [(term, True), *((arg, False) for arg in reversed(term.args))]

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


def apply(op: str, *args: Term) -> Term:
    return Term(op, args)


def number(value: float) -> Term:
    return Term("number", value=value)


def name(text: str) -> Term:
    return Term("name", text=text)
