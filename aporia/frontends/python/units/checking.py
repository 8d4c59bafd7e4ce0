"""The units of a Python text: its mistakes, and what was inferred of each name and expression.

Each block that may declare a unit is checked by itself. The outcome is kept with the blocks that it looked at, and
serves again, with its lines moved, for as long as those read the same.
"""

import ast
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from aporia.frontends.ap.semantics import units
from aporia.frontends.functions import Inferred, TextUnits
from aporia.frontends.python.blocks import Block
from aporia.frontends.python.reading import read_python
from aporia.frontends.python.units.arithmetic import element_of
from aporia.frontends.python.units.calls import Inference
from aporia.frontends.python.units.declarations import Stated, annotation_problems, comment_problems
from aporia.frontends.python.units.expressions import dotted_name
from aporia.frontends.python.units.frames import Frame
from aporia.frontends.python.units.literals import likely_unit
from aporia.frontends.python.units.names import Lookup, look_up
from aporia.frontends.python.units.project import Place, Project, Reader, syntax_of
from aporia.frontends.python.units.values import UNKNOWN, Constant, Items, Quantity, Value
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Fix, Label
from aporia.source.edits import Edit
from aporia.source.sources import ModelError, Sources, path_beside
from aporia.source.spans import NOWHERE, Span, shifted

# An annotation that is more than a built-in type, or a method's object: either may bring a declared unit.
_MAY_DECLARE = re.compile(r"(?:\w:|->)\s*+(?!(?:float|int|bool|str|None)\b)[A-Za-z_\"']|\(\s*self\b")


@record
class _Outcome:
    """Of one block, with the lines that all had when it was checked."""

    place: Place
    mistakes: tuple[Diagnostic, ...]
    lookups: dict[Lookup, tuple[Block, ...] | None]
    frames: Sequence[Frame]

    @cached_property
    def inferred(self) -> list[tuple[Span, Inferred | None]]:
        """None where a value is no constant, and its unit is not known."""
        return [
            (_span_of(frame, node), _inferred(frame, node, value))
            for frame in self.frames
            for node, value in frame.seen.items()
            if hasattr(node, "lineno") and not isinstance(value, Constant)
        ]


class FileUnits(TextUnits):
    def __init__(
        self, text: str, path: str = "", read: Reader | None = None, earlier: "FileUnits | None" = None
    ) -> None:
        """`read` gives the text of another file, which is else read from the disk. With no path, none is read."""
        super().__init__(text)
        self._path, self._read = path, read or read_from_disk
        self._project = Project(text, path, self._read)
        self._earlier = earlier._kept if earlier else {}
        self._kept: dict[tuple[tuple[str, ...], str], _Outcome] = {}

    @property
    def texts(self) -> dict[str, str | None]:
        """By file, each text that the answers so far depend on. None for a file that was looked for in vain."""
        return self._project.texts

    def is_current(self, text: str) -> bool:
        """Whether this is the text, and each other file that was read still reads the same."""
        others = (self._read(path_beside(self._path, file)) == old for file, old in self.texts.items() if file)
        return text == self.texts[""] and (not self._path or all(others))

    @cached_property
    def mistakes(self) -> list[Diagnostic]:
        """Those of the whole file, in order."""
        faulty = ((place, outcome) for place, outcome in self._outcomes if outcome.mistakes)
        return _distinct(each for place, outcome in faulty for each in self._moved_mistakes(place, outcome))

    def declares_any(self) -> bool:
        """Whether any value that was checked has a declared unit."""
        return any(outcome.frames for _, outcome in self._outcomes)

    def sources(self, mistakes: Sequence[Diagnostic]) -> Sources:
        """With each file that these mistakes point into."""
        files = {span.file for each in mistakes for span in (each.span, *(label.span for label in each.labels))}
        return Sources(self.texts[""] or "", self._path, {file: self.texts[file] or "" for file in files if file})

    def inferred(self, lines: range) -> list[Inferred]:
        """In these lines of the file itself. A helper has a unit only where all calls of it agree."""
        return [each for each in _agreed(self._seen(lines)) if each.span.line in lines]

    def at(self, place: Span) -> Inferred | None:
        """Of the smallest name or expression that is at a place."""
        seen = [(span, each) for span, each in self._seen(range(place.line, place.line + 1)) if span.covers(place)]
        smallest = min((span for span, _ in seen), key=lambda span: (-span.line, -span.column, span.end), default=None)
        return next(iter(_agreed([(span, each) for span, each in seen if span == smallest])), None)

    def _seen(self, lines: range) -> list[tuple[Span, Inferred | None]]:
        found: list[tuple[Span, Inferred | None]] = []
        for place, outcome in self._outcomes:
            if not outcome.frames:
                continue
            blocks = [place.block, *(block for _, block in self._moves(place, outcome, ""))]
            if any(
                each.offset < lines.stop and each.offset + each.text.count("\n") >= lines.start - 1 for each in blocks
            ):
                move = self._mover(place, outcome)
                found += ((move(span), each) for span, each in outcome.inferred if not span.file)
        return found

    def of_function(self, name: str, given: Stated | None = None) -> tuple[list[Diagnostic], list[Inferred]] | None:
        """The mistakes and the units of one function and of all that it calls. None if it is not in the text."""
        *classes, own = name.split(".")
        blocks = look_up(self._project, ("", tuple(classes), own))
        if not blocks or syntax_of(blocks[-1].text).head[0] != "def":
            return None
        outcome = self._checked(Place("", tuple(classes), blocks[-1]), given)
        return _distinct(outcome.mistakes), _agreed(outcome.inferred)

    @cached_property
    def _outcomes(self) -> list[tuple[Place, _Outcome]]:
        found, changed = [], self._changed_lookups()
        for place in self._places(()):
            key = place.classes, place.block.text
            outcome = self._earlier.get(key)
            if outcome is None or not changed.isdisjoint(outcome.lookups):
                outcome = self._checked(place)
            self._kept[key] = outcome
            found.append((place, outcome))
        self._earlier = {}
        return found

    def _places(self, classes: tuple[str, ...]) -> Iterator[Place]:
        body = self._project.body("", classes)
        summaries = [(block, *_summary(block.text)) for block in (body.blocks if body else ())]
        # A script that calls a function with units is checked too.
        declaring = {
            name for block, _, _, may_declare in summaries if may_declare for name in syntax_of(block.text).bound
        }
        for block, kind, name, may_declare in summaries:
            if kind == "class":
                if body and body.bindings[name][-1] is block:
                    yield from self._places((*classes, name))
            elif may_declare or not declaring.isdisjoint(syntax_of(block.text).words):
                yield Place("", classes, block)

    def _checked(self, place: Place, given: Stated | None = None) -> _Outcome:
        inference = Inference(self._project)
        try:
            inference.check(place, given)
        except (RecursionError, ArithmeticError):  # an expression of thousands of terms, or a scale past any float
            inference.finished.clear()
        if not (place.syntax.comments or any(map(_declares_a_unit, inference.finished))):
            return _Outcome(place, tuple(annotation_problems(place)), inference.lookups, ())
        mistakes = (*comment_problems(place), *annotation_problems(place), *inference.mistakes.found.values())
        return _Outcome(place, mistakes, inference.lookups, inference.finished)

    def _changed_lookups(self) -> set[Lookup]:
        """Those that the earlier outcomes made, and that now find another text."""
        earlier: dict[Lookup, tuple[Block, ...] | None] = {}
        for outcome in self._earlier.values():
            earlier |= outcome.lookups
        return {lookup for lookup, old in earlier.items() if _texts(old) != _texts(look_up(self._project, lookup))}

    def _moves(self, place: Place, outcome: _Outcome, file: str) -> Iterator[tuple[Block, Block]]:
        """Each block of that file which the outcome rests on, as it was and as it is."""
        if not file:
            yield outcome.place.block, place.block
        for lookup, old in outcome.lookups.items():
            if old and lookup[0] == file:
                yield from zip(old, look_up(self._project, lookup) or (), strict=True)

    def _mover(self, place: Place, outcome: _Outcome) -> Callable[[Span], Span]:
        @lru_cache
        def shifts(file: str) -> list[tuple[range, int]]:
            moves = self._moves(place, outcome, file)
            sizes = [(old.text.count("\n"), old.offset, new.offset) for old, new in moves]
            # The smallest first, as a class holds its methods.
            return [(range(old + 1, old + size + 2), new - old) for size, old, new in sorted(sizes)]

        return lambda span: shifted(span, next((by for lines, by in shifts(span.file) if span.line in lines), 0))

    def _moved_mistakes(self, place: Place, outcome: _Outcome) -> Iterator[Diagnostic]:
        for found in outcome.mistakes:
            move = self._mover(place, outcome)
            labels = tuple(Label(move(label.span), label.message) for label in found.labels)
            fixes = (
                Fix(fix.title, tuple(Edit(move(each.span), each.text) for each in fix.edits)) for fix in found.fixes
            )
            yield replace(found, span=move(found.span), labels=labels, fixes=tuple(fixes))


@lru_cache(8192)
def _summary(text: str) -> tuple[str, str, bool]:
    """`def` or `class` and the name, and whether the block is worth checking."""
    kind, name = syntax_of(text).head
    header = re.split(r":[ \t]*(?:#.*)?\n", text[text.find("def ") :], maxsplit=1)[0] if kind == "def" else ""
    return kind, name, "aporia:" in text or "Annotated[" in text or bool(_MAY_DECLARE.search(header))


def _texts(blocks: Sequence[Block] | None) -> list[str] | None:
    return None if blocks is None else [each.text for each in blocks]


def _declares_a_unit(frame: Frame) -> bool:
    """SciPy's constants do not count: who uses them has not asked for a check."""
    quantities = (value for value in frame.seen.values() if isinstance(value, Quantity))
    has_origin = any(origin.span != NOWHERE for each in quantities for origin in each.origins)
    return has_origin or any(each != UNKNOWN for each in frame.outputs.values())


def _span_of(frame: Frame, node: ast.AST) -> Span:
    """A parameter's is without its annotation."""
    span = frame.place.span(node)
    return (
        span._replace(end_line=span.line, end_column=span.column + len(node.arg)) if isinstance(node, ast.arg) else span
    )


def _inferred(frame: Frame, node: ast.AST, value: Value) -> Inferred | None:
    while isinstance(value, Items):
        value = element_of(value)
    unit = likely_unit(value) if isinstance(value, Quantity) else None
    if unit is None or not isinstance(value, Quantity):
        return None
    span = _span_of(frame, node)
    name = node.arg if isinstance(node, ast.arg) else dotted_name(node)
    is_declared = any(origin.span.line == span.line and origin.span.file == span.file for origin in value.origins)
    is_assigned = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node not in frame.annotated
    return Inferred(span, unit, name, is_assigned and not is_declared)


def _agreed(found: Sequence[tuple[Span, Inferred | None]]) -> list[Inferred]:
    agreed: dict[Span, Inferred | None] = {}
    for span, each in found:
        first = agreed.setdefault(span, each)
        if not (first and each and units.matches(first.unit, each.unit)):
            agreed[span] = None
    return [each._replace(span=span) for span, each in sorted(agreed.items()) if each]


def _distinct(mistakes: Iterable[Diagnostic]) -> list[Diagnostic]:
    """A mistake in a helper is found once for each function that calls it."""
    first = {(each.span, each.code): each for each in reversed(list(mistakes))}
    return sorted(first.values(), key=lambda each: (each.span.file, each.span))


def read_from_disk(path: str) -> str | None:
    try:
        return read_python(path) if os.path.isfile(path) else None  # noqa: PTH113 (never raises)
    except ModelError:
        return None
