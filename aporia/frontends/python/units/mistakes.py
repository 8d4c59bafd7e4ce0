"""Turns what a unit rule refuses into a diagnostic about Python, unless a comment allows it."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from aporia.frontends.ap.semantics import unit_rules
from aporia.frontends.ap.semantics.units import Unit
from aporia.frontends.ap.semantics.values import Type
from aporia.frontends.ap.semantics.values import Value as RuleOperand
from aporia.frontends.ap.syntax import tree
from aporia.frontends.python.units.fixes import Fixes
from aporia.frontends.python.units.frames import Frame
from aporia.frontends.python.units.values import Quantity, Value
from aporia.source.allowing import allowed_by, is_allowed
from aporia.source.diagnostics import Diagnostic, Fix, Label, Refusal
from aporia.source.spans import NOWHERE, Span


class Mistakes:
    def __init__(self, frames: list[Frame], angle_function: Callable[[str], str | None]) -> None:
        """`angle_function` spells `radians` or `degrees` with the names that the innermost frame has."""
        self._frames = frames
        self._angle_function = angle_function
        self.found: dict[tuple[Span, str], Diagnostic] = {}

    def span(self, node: ast.AST) -> Span:
        return self._frames[-1].place.span(node)

    def operand(self, node: ast.AST, unit: Unit) -> RuleOperand:
        """In the form that the language's rules take."""
        return RuleOperand((), Type("number", unit), tree.Node(self.span(node)))

    def refused(
        self, rule: Callable[[], object], met: Sequence[Quantity], note: str = "", fix: Fix | None = None
    ) -> Diagnostic | None:
        """What the rule says against these quantities; None if it says nothing, or if that is not to be reported."""
        try:
            rule()
        except Refusal as refusal:
            return self.described(unit_rules.without_advice(refusal), met, note, fix)
        return None

    def described(
        self, found: Diagnostic, met: Sequence[Quantity], note: str = "", fix: Fix | None = None
    ) -> Diagnostic | None:
        frames = self._frames
        if any(frame.is_silent or (frame.path and frame.path.is_doubtful) for frame in frames):
            return None
        calls = [outer.place.span(inner.call) for outer, inner in pairwise(frames) if inner.call]
        if any(_allows(frame, found.code, [found.span, *calls]) for frame in frames):
            return None
        origins = dict.fromkeys(origin for quantity in met for origin in quantity.origins)
        labels = [*found.labels, *(Label(call, "in this call") for call in calls)]
        labels += (origin for origin in origins if origin.span != NOWHERE)
        notes = [note, *(origin.message for origin in origins if origin.span == NOWHERE)]
        by_span = {label.span: label for label in reversed(labels)}
        # A conversion inside a helper would break its other callers.
        fixes = (fix,) if fix and not calls else ()
        return replace(found, labels=tuple(reversed(by_span.values())), notes=tuple(filter(None, notes)), fixes=fixes)

    def report(self, mistake: Diagnostic | None) -> None:
        if mistake:
            self.found.setdefault((mistake.span, mistake.code), mistake)

    def is_tested(self, node: ast.AST) -> bool:
        """Whether a branch around it looks at one of its names, as `if T < 150: T += 273.15` does to guess a unit."""
        path = self._frames[-1].path
        tests = (each.test for each in (path.conditions if path else ()) if isinstance(each, ast.If | ast.IfExp))
        return any(_names_in(test) & _names_in(node) for test in tests)

    def values_in(self, node: ast.AST) -> list[Value]:
        seen = self._frames[-1].seen
        return [seen[each] for each in ast.walk(node) if each in seen]

    def give_up(self) -> None:
        """Reports nothing more of this call, as some value of it has a unit other than the one inferred."""
        self._frames[-1].is_silent = True

    def withdraw(self, node: ast.AST) -> None:
        """Takes back a mismatch at an operation whose use excuses it."""
        self.found.pop((self.span(node), "unit-mismatch"), None)

    @property
    def is_in_loop(self) -> bool:
        return any(frame.loops for frame in self._frames)

    @property
    def fixes(self) -> Fixes:
        return Fixes(self._frames[-1], self._angle_function)


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _allows(frame: Frame, code: str, spans: Sequence[Span]) -> bool:
    """Whether a comment on one of these lines accepts the mistake, or one above the frame's `def`."""
    place = frame.place
    comments = ((line + place.block.offset, comment.text) for line, comment in place.syntax.comments.items())
    allowed = allowed_by(comments, place.file)
    if frame.node and any(own == code and line < place.span(frame.node).line for _, line, own in allowed):
        return frame.node in place.syntax.statements or is_allowed(code, spans, allowed)
    return is_allowed(code, spans, allowed)
