"""Turns what a unit rule refuses into a diagnostic about Python: where the units came from, and how to convert."""

import ast
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from aporia.frontends.ap.semantics import unit_rules, units
from aporia.frontends.ap.semantics.units import Unit
from aporia.frontends.ap.semantics.values import Type
from aporia.frontends.ap.semantics.values import Value as RuleOperand
from aporia.frontends.ap.syntax import tree
from aporia.frontends.python.units import literals
from aporia.frontends.python.units.frames import Frame
from aporia.frontends.python.units.values import Constant, Quantity
from aporia.source.allowing import allowed_by, is_allowed
from aporia.source.diagnostics import Diagnostic, Fix, Label, Refusal, wrapping
from aporia.source.edits import Edit
from aporia.source.sources import Sources
from aporia.source.spans import NOWHERE, Span

_ATOMS = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Constant
_PRODUCTS = ast.Mult | ast.Div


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

    def conversion(self, node: ast.AST, source: Unit, target: Unit) -> Fix | None:
        """An edit that takes an expression from one unit to the other."""
        if source.dimension != target.dimension or units.counts_turns(source) or units.counts_turns(target):
            return None
        if not isinstance(node, ast.expr):
            return None
        factor, offset = map(float, units.conversion(source, target))
        if offset:
            scaled = "" if factor == 1 else _times(factor)
            shifted = f" {'+' if offset > 0 else '-'} {abs(offset):.12g}"
            return self._suffixed(node, scaled + shifted, is_bracketed=True)
        # `speed / 3.6 * time` says more than `speed * time / 3.6`.
        node = next((leaf for leaf in _multiplied(node) if self._is_off_by(leaf, factor)), node)
        for name, size in (("radians", literals.PER_DEGREE), ("degrees", 1 / literals.PER_DEGREE)):
            if math.isclose(factor, size) and (function := self._angle_function(name)):
                title = f"convert with `{function}({self._text(node)})`"
                return wrapping(title, self.span(node), f"{function}(", ")")
        return self._suffixed(node, _times(factor), is_bracketed=self._binds_tighter_than_product(node))

    def inversion(self, node: ast.AST, size: float) -> Fix | None:
        """An edit that turns round the one `*` or `/` in an expression that multiplies it by this size."""
        seen = self._frames[-1].seen
        for product in ast.walk(node):
            if isinstance(product, ast.BinOp) and isinstance(product.op, _PRODUCTS):
                constant, divides = seen.get(product.right), isinstance(product.op, ast.Div)
                if isinstance(constant, Constant) and literals.close(constant.value, 1 / size if divides else size):
                    gap = Span(*self.span(product.left).end, *self.span(product.right).start)
                    old, new = "/*" if divides else "*/"
                    if gap.line == gap.end_line:
                        title = f"{'multiply' if divides else 'divide'} by {self._text(product.right)} instead"
                        return Fix(title, (Edit(gap, self._text_at(gap).replace(old, new)),))
        return None

    def _suffixed(self, node: ast.expr, suffix: str, is_bracketed: bool) -> Fix:
        is_product = isinstance(node, ast.BinOp) and isinstance(node.op, _PRODUCTS | ast.Pow)
        before, after = ("", suffix) if is_product or isinstance(node, _ATOMS) else ("(", f"){suffix}")
        title = f"convert with `{before}{self._text(node)}{after}`"
        if is_bracketed and isinstance(self._parent(node), ast.BinOp | ast.UnaryOp | ast.Attribute | ast.Subscript):
            before, after = f"({before}", f"{after})"
        return wrapping(title, self.span(node), before, after)

    def _binds_tighter_than_product(self, node: ast.AST) -> bool:
        parent = self._parent(node)
        if isinstance(parent, ast.BinOp):
            is_divisor = node is parent.right and not isinstance(parent.op, ast.Add | ast.Sub | ast.Mult)
            return is_divisor or isinstance(parent.op, ast.Pow)
        return isinstance(parent, ast.Attribute | ast.Subscript)

    def _parent(self, node: ast.AST) -> ast.AST | None:
        everything = (each for root in self._frames[-1].place.syntax.statements for each in ast.walk(root))
        return next((each for each in everything if node in ast.iter_child_nodes(each)), None)

    def _is_off_by(self, node: ast.AST, factor: float) -> bool:
        value = self._frames[-1].seen.get(node)
        if not (isinstance(value, Quantity) and literals.is_exact(value)):
            return False
        return math.isclose(value.unit.scale / units.coherent(value.unit).scale, factor)

    def _text(self, node: ast.AST) -> str:
        text = self._text_at(self.span(node))
        return text if len(text) <= 40 and "\n" not in text else "..."

    def _text_at(self, span: Span) -> str:
        block = self._frames[-1].place.block
        return Sources(block.text).text_at(
            span._replace(file="", line=span.line - block.offset, end_line=span.end_line - block.offset)
        )


def _multiplied(node: ast.AST) -> Iterator[ast.expr]:
    """The factors of a product, without its divisors."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, _PRODUCTS):
        yield from _multiplied(node.left)
        if isinstance(node.op, ast.Mult):
            yield from _multiplied(node.right)
    elif isinstance(node, ast.expr):
        yield node


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _times(factor: float) -> str:
    """Whichever of ` * factor` and ` / inverse` is shorter."""
    times, over = f" * {factor:.12g}", f" / {1 / factor:.12g}"
    return times if len(times) < len(over) or (len(times) == len(over) and factor > 1) else over


def _allows(frame: Frame, code: str, spans: Sequence[Span]) -> bool:
    """Whether a comment on one of these lines accepts the mistake, or one above the frame's `def`."""
    place = frame.place
    comments = ((line + place.block.offset, comment.text) for line, comment in place.syntax.comments.items())
    allowed = allowed_by(comments, place.file)
    if frame.node and any(own == code and line < place.span(frame.node).line for _, line, own in allowed):
        return frame.node in place.syntax.statements or is_allowed(code, spans, allowed)
    return is_allowed(code, spans, allowed)
