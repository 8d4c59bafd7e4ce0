"""A formula with named parts, as the search sees it."""

from collections.abc import Iterator
from dataclasses import field
from functools import cached_property, lru_cache
from typing import NamedTuple

from aporia.ir.terms import Term
from aporia.records import record

# A changed line is one more to review.
_COST_OF_A_CHANGE = 2
# So is `b - a` where the author wrote `a - b`.
_COST_OF_A_TURN = 2
# These take more thought to read than their size says.
_HARD_TO_READ = {"if": 8, "fma": 6}


class Reason(NamedTuple):
    """A rewrite on the way to a version."""

    title: str
    parts: frozenset[Term]  # the terms that it brought in, by which to tell whether a later change has undone it


@record
class Program:
    """Every version of a formula has the same names, and each name keeps its exact value."""

    names: tuple[Term, ...]  # each comes after those that it reads
    expressions: tuple[Term, ...]  # one for each name, and last the formula's own
    reasons: tuple[Reason, ...] = field(default=(), compare=False)

    @cached_property
    def definitions(self) -> dict[Term, Term]:
        return dict(zip(self.names, self.expressions, strict=False))

    @property
    def root(self) -> Term:
        return self.expressions[-1]

    @cached_property
    def live(self) -> list[int]:
        """The places of the expressions that the formula needs, in order."""
        read, places = {*names_in(self.root)}, [len(self.names)]
        for place in reversed(range(len(self.names))):
            if self.names[place] in read:
                read |= names_in(self.expressions[place])
                places.append(place)
        return places[::-1]

    def changed(self, place: int, expression: Term, reasons: tuple[Reason, ...] = ()) -> "Program":
        expressions = (*self.expressions[:place], expression, *self.expressions[place + 1 :])
        return Program(self.names, expressions, tuple(dict.fromkeys((*self.reasons, *reasons))))

    def changes(self, original: "Program") -> Iterator[tuple[int, Term, Term]]:
        """The place, the old expression and the new of each that is needed and differs."""
        pairs = ((place, original.expressions[place], self.expressions[place]) for place in self.live)
        return (each for each in pairs if each[1] is not each[2])

    def growth(self, original: "Program") -> float:
        """How much more there is to read. To be shorter than the original is worth little."""
        sizes = [length(new) - length(old) for _, old, new in self.changes(original)]
        fresh = (each for each in self.parts - original.parts if each.op == "sub")
        turned = sum(each.with_args(*each.args[::-1]) in original.parts for each in fresh)
        return _COST_OF_A_TURN * turned + sum(_COST_OF_A_CHANGE + (size if size > 0 else size / 4) for size in sizes)

    @cached_property
    def parts(self) -> set[Term]:
        return {part for place in self.live for part in self.expressions[place].parts()}

    def titles(self) -> list[str]:
        """Of the rewrites that can still be seen in it."""
        return [
            each.title for each in self.reasons if each.title and 2 * len(each.parts & self.parts) > len(each.parts)
        ]

    def ifs(self) -> int:
        return sum(part.op == "if" for part in self.parts)

    def operations(self) -> int:
        """The most that a run performs: of an `if`, its test and its dearer arm."""
        return len({each for place in self.live for each in _operations(self.expressions[place])})


@lru_cache(maxsize=4096)
def names_in(term: Term) -> frozenset[Term]:
    return frozenset(part for part in term.parts() if part.op == "name")


@lru_cache(maxsize=4096)
def length(term: Term) -> float:
    """Its size, if each repeated part is given a name."""
    seen, pending, count = set(), [term], 1.0
    for part in pending:
        if part not in seen:
            seen.add(part)
            pending += part.written
            count += len(part.written) + _HARD_TO_READ.get(part.op, 0) + _for_brackets(part)
    return (3 * count + term.size) / 4


def _for_brackets(term: Term) -> float:
    inner = [arg.op for arg in term.written]
    is_nested = term.op in ("mul", "div") and (inner[1] == "div" or inner[1] == term.op == "mul" or inner[0] == "div")
    return is_nested / 2 + _HARD_TO_READ["if"] / 2 * (inner[:2] if term.op == "if" else inner).count("if")


def _operations(term: Term) -> set[Term]:
    if term.op == "if":
        return _operations(term.args[0]) | max(map(_operations, term.args[1:]), key=len)
    if term.text:
        return _operations(term.args[0]) if term.args else set()
    return {term}.union(*map(_operations, term.args)) if term.args else set()
