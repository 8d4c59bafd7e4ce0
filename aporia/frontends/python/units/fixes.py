"""Edits that convert a unit. One is offered only where it leaves the value right, and not just the units."""

import ast
import math
from collections.abc import Callable, Iterator, Sequence

from aporia.frontends.ap.semantics import units
from aporia.frontends.ap.semantics.units import Unit
from aporia.frontends.python.units import literals
from aporia.frontends.python.units.frames import Frame
from aporia.frontends.python.units.values import Constant, Level, Operand, Quantity
from aporia.source.diagnostics import Fix
from aporia.source.edits import Edit
from aporia.source.sources import Sources
from aporia.source.spans import Span, end_of, shifted, start_of

_ATOMS = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Constant
_PRODUCTS = ast.Mult | ast.Div
_ROUNDINGS = ("int", "round", "floor", "ceil", "trunc", "rint")
_LONGEST_TITLE = 40

Conversion = tuple[ast.expr, Unit, Unit]  # an expression, the unit that it has, and the one that it should have


class Fixes:
    def __init__(self, frame: Frame, angle_function: Callable[[str], str | None]) -> None:
        """`angle_function` spells `radians` or `degrees` with the names that the frame has."""
        self._frame = frame
        self._angle_function = angle_function

    def conversion(self, operand: Operand, source: Unit, target: Unit) -> Fix | None:
        node = operand.node
        if source.dimension != target.dimension or units.counts_turns(source) or units.counts_turns(target):
            return None
        # Not the target of `+=`, nor an element that has no text of its own.
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        if not isinstance(node, ast.expr) or is_stored or self._frame.seen.get(node) is not operand.value:
            return None
        if isinstance(operand.value, Quantity) and operand.value.level is Level.SHIFTED:  # its zero may be off too
            return None
        if source.is_point or target.is_point:
            return self._fix([(node, source, target)])
        leaves = list(self._odd_leaves(node))
        can_convert_leaves = _is_coherent(target) and all(not own.is_ratio and not own.is_point for _, own, _ in leaves)
        addends = [each for each in self._addends(node) if each.value != 0]
        # `pi / 2 - angle` is meant in radians, and `angle + 23.5` in the angle's own unit.
        has_pi = any(factor.value == math.pi for each in addends for factor in each.factors)
        if source.is_ratio or has_pi or any(map(_rounds, ast.walk(node))):
            return self._fix(leaves) if can_convert_leaves else None
        # `speed / 3.6 * time` says more than `speed * time / 3.6`.
        is_simpler = can_convert_leaves and len(leaves) == 1 and not addends
        return self._fix(leaves if is_simpler else [(node, source, target)])

    def absolute_temperatures(self, node: ast.AST) -> Fix | None:
        """For each degC or degF that the statement around this node multiplies, divides or raises to a power."""
        statement = next(each for each in self._around(node) if isinstance(each, ast.stmt))
        names = self._frame.path.names if self._frame.path else {}
        conversions: list[Conversion] = []
        for product in ast.walk(statement):
            if isinstance(product, ast.BinOp) and isinstance(product.op, _PRODUCTS | ast.Pow):
                for each in (product.left, product.right):
                    value = names.get(each.id) if isinstance(each, ast.Name) else self._frame.seen.get(each)
                    if isinstance(value, Quantity) and value.unit.is_point:
                        conversions.append((each, value.unit, units.parsed("K" if value.unit.scale == 1 else "degR")))
        return self._fix(conversions)

    def inversion(self, node: ast.AST, size: float) -> Fix | None:
        """Turns round the one `*` or `/` that multiplies an expression by this size."""
        for product in _spine(node):
            constant, divides = self._frame.seen.get(product.right), isinstance(product.op, ast.Div)
            if isinstance(constant, Constant) and literals.close(constant.value, 1 / size if divides else size):
                gap = Span(*self._span(product.left).end, *self._span(product.right).start)
                old, new = ("/", "*") if divides else ("*", "/")
                if gap.line == gap.end_line:
                    title = f"{'multiply' if divides else 'divide'} by {self._text(product.right)} instead"
                    return Fix(title, (Edit(gap, self._text_at(gap).replace(old, new)),))
        return None

    def _fix(self, conversions: Sequence[Conversion]) -> Fix | None:
        edits, shown = [], []
        for node, source, target in conversions:
            before, after = self._wrapping(node, source, target)
            shown.append(f"`{before}{self._text(node)}{after}`")
            if after != ")" and self._needs_brackets(node, is_sum=source.zero != target.zero):
                before, after = f"({before}", f"{after})"
            edits += [Edit(start_of(self._span(node)), before), Edit(end_of(self._span(node)), after)]
        title = f"convert with {' and '.join(dict.fromkeys(shown))}"
        return Fix(title, tuple(edit for edit in edits if edit.text)) if edits else None

    def _wrapping(self, node: ast.expr, source: Unit, target: Unit) -> tuple[str, str]:
        """What to write before and after an expression."""
        factor, offset = map(float, units.conversion(source, target))
        for name, size in (("radians", literals.PER_DEGREE), ("degrees", 1 / literals.PER_DEGREE)):
            if math.isclose(factor, size) and (function := self._angle_function(name)):
                return f"{function}(", ")"
        is_product = isinstance(node, ast.BinOp) and isinstance(node.op, _PRODUCTS | ast.Pow)
        before, after = ("", "") if is_product or isinstance(node, _ATOMS) else ("(", ")")
        scaled_first = before, after + _times(factor) + _plus(offset)
        shifted_first = f"({before}", f"{after}{_plus(offset / factor)}){_times(factor)}"
        return min(scaled_first, shifted_first, key=lambda texts: len("".join(texts)))

    def _odd_leaves(self, node: ast.expr) -> Iterator[Conversion]:
        """The names, and the like, that bring a unit other than SI's into an expression."""
        value = self._frame.seen.get(node)
        if not isinstance(value, Quantity) or _is_coherent(literals.likely_unit(value) or value.unit):
            return
        if isinstance(node, ast.BinOp):
            yield from self._odd_leaves(node.left)
            yield from self._odd_leaves(node.right)
        elif isinstance(node, ast.UnaryOp):
            yield from self._odd_leaves(node.operand)
        elif isinstance(node, ast.Call) and node.args and (_rounds(node) or _called(node) in ("sqrt", "abs")):
            yield from self._odd_leaves(node.args[0])
        else:
            yield node, value.unit, units.coherent(value.unit)

    def _addends(self, node: ast.expr) -> Iterator[Constant]:
        """The constants that are added or subtracted in an expression."""
        for each in ast.walk(node):
            if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Add | ast.Sub):
                values = map(self._frame.seen.get, (each.left, each.right))
                yield from (value for value in values if isinstance(value, Constant))

    def _needs_brackets(self, node: ast.AST, is_sum: bool) -> bool:
        parent = next(self._around(node))
        if isinstance(parent, ast.BinOp):
            is_divisor = node is parent.right and not isinstance(parent.op, ast.Add | ast.Sub | ast.Mult)
            return is_sum or is_divisor or isinstance(parent.op, ast.Pow)
        is_owner = isinstance(parent, ast.Attribute | ast.Subscript) and node is parent.value
        return is_owner or (is_sum and isinstance(parent, ast.UnaryOp))

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        """From its parent outwards; a statement comes first itself."""
        parents = self._frame.place.syntax.parents
        if isinstance(node, ast.stmt):
            yield node
        while node in parents:
            node = parents[node]
            yield node

    def _span(self, node: ast.AST) -> Span:
        return self._frame.place.span(node)

    def _text(self, node: ast.AST) -> str:
        text = self._text_at(self._span(node))
        return text if len(text) <= _LONGEST_TITLE and "\n" not in text else "..."

    def _text_at(self, span: Span) -> str:
        block = self._frame.place.block
        return Sources(block.text).text_at(shifted(span, -block.offset)._replace(file=""))


def _spine(node: ast.AST) -> Iterator[ast.BinOp]:
    """The products and quotients that make up an expression, without those inside a divisor."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, _PRODUCTS):
        yield node
        yield from _spine(node.left)
        if isinstance(node.op, ast.Mult):
            yield from _spine(node.right)


def _is_coherent(unit: Unit) -> bool:
    return units.matches(unit, units.coherent(unit))


def _called(node: ast.Call) -> str:
    return node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")


def _rounds(node: ast.AST) -> bool:
    """Then a conversion must come first."""
    is_floor_division = isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv)
    return is_floor_division or (isinstance(node, ast.Call) and _called(node) in _ROUNDINGS)


def _times(factor: float) -> str:
    """By the factor or by its inverse, whichever has fewer digits, and else whichever is over 1."""
    if factor == 1:
        return ""
    forms = (" * ", factor), (" / ", 1 / factor)
    sign, size = min(forms, key=lambda form: (len(f"{form[1]:.11e}".partition("e")[0].rstrip("0")), form[1] < 1))
    is_long = size >= 1e6 and math.isclose(size, float(f"{size:.0e}"))
    return sign + (f"{size:.0e}".replace("e+0", "e").replace("e+", "e") if is_long else f"{size:.12g}")


def _plus(offset: float) -> str:
    return f" {'+' if offset > 0 else '-'} {abs(offset):.12g}" if offset else ""
