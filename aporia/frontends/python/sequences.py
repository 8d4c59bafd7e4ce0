"""How Python writes a change to a whole array: along the function's own axis, or element by element for lists."""

import ast
from collections.abc import Container
from typing import NamedTuple

from aporia.frontends.editing import ARRAY, REDUCTIONS, Replacement, Shift
from aporia.frontends.python.printing import PythonPrinter
from aporia.ir.terms import Term, apply, name

_COORDINATES = "xyz"


class Axis(NamedTuple):
    """The keywords of a function's own reductions, which any further one must have too."""

    axis: str = ""  # empty if they take the whole array
    keepdims: str = ""

    @classmethod
    def of(cls, function: ast.AST) -> "Axis":
        for call in ast.walk(function):
            if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
                continue
            keywords = {each.arg: ast.unparse(each.value) for each in call.keywords}
            in_order = [text for text in map(ast.unparse, call.args[-1:]) if text in ("axis", "dim", "0", "1", "-1")]
            axis = keywords.get("axis") or next(iter(in_order), "")
            if axis and call.func.attr in ("sum", "mean", "norm"):
                return cls(axis, keywords.get("keepdims", ""))
        return cls()

    def applied_to(self, replacement: Replacement) -> Replacement:
        reduced = {name(own) for own, value in replacement.lets if any(map(_is_reduction, value.parts()))}
        lets = tuple((own, self.along(value, True, reduced)) for own, value in replacement.lets)
        return replacement._replace(term=self.along(replacement.term, False, reduced), lets=lets)

    def along(self, term: Term, meets_an_array: bool, reduced: Container[Term]) -> Term:
        """A reduction keeps its dimension if it is combined with the array again. So do those named in `reduced`."""
        if not self.axis:
            return term
        axis = Term("source", text=f"axis={self.axis}")
        if term in reduced and not (meets_an_array or self.keepdims):
            return Term("call", (term, axis), "squeeze")
        if not _is_reduction(term):
            meets_an_array = meets_an_array or _is_array(term)
            return term.with_args(*(self.along(arg, meets_an_array, reduced) for arg in term.args))
        array = self.along(term.args[0], True, reduced)
        if term.text == "len":
            return Term("call", (array, axis), "size")
        keepdims = "True" if meets_an_array else self.keepdims
        return term.with_args(array, axis, *([Term("source", text=f"keepdims={keepdims}")] if keepdims else []))


def sequences_of(function: ast.FunctionDef, arrays: Container[str]) -> list[str]:
    """Its parameters that are known to be arrays, or that it indexes or loops over."""
    used = _taken_apart(function)
    return [each.arg for each in function.args.args if each.arg in arrays or each.arg in used]


def is_preamble(statement: ast.stmt, function: ast.FunctionDef, names: Container[str]) -> bool:
    """The docstring, a test of the arguments, or `x = np.asarray(x)`: these stay in front of a shift."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=own)]):
            return own in names
        case ast.If(body=[ast.Raise() | ast.Return()], orelse=[]) | ast.Assert() | ast.Expr(value=ast.Constant()):
            return statement is not function.body[-1]
    return False


def shifting_lines(
    function: ast.FunctionDef, shift: Shift, printer: PythonPrinter, stem: str
) -> tuple[list[str], list[Term]]:
    """The lines, and the last origin or scale: one, or one for each coordinate of a list of points."""
    axis, symbol = Axis.of(function), "/" if shift.centre == "size" else "-"
    width = 0 if printer.is_for_arrays or len(shift.names) > 1 else _width_of_points(function)
    lines, origins = [], []
    for own in shift.names:
        centre = printer.spell(axis.along(_centre(own, shift.centre), True, ()))
        origins = [stem if len(shift.names) == 1 else f"{own}_{stem}"]
        if 1 < width <= len(_COORDINATES) and shift.centre == "first":
            coordinates = _COORDINATES[:width]
            origins = [f"{stem}_{each}" for each in coordinates]
            moved = ", ".join(f"{each} - {stem}_{each}" for each in coordinates)
            shifted = f"[({moved}) for {', '.join(coordinates)} in {own}]"
        elif printer.is_for_arrays or own not in _taken_apart(function):
            shifted = f"{own} {symbol} {origins[0]}"
        else:
            shifted = f"[each {symbol} {origins[0]} for each in {own}]"
            # It is now read twice, and may be an iterator. A difference of unsigned integers would wrap around.
            if printer.spelling.allows_empty and shift.centre in ("largest", "smallest", "size"):
                lines.append(f"{own} = [float(each) for each in {own}]")
            elif printer.spelling.allows_empty and f"len({own})" not in ast.unparse(function):
                lines.append(f"{own} = list({own})")
        if shift.centre == "size" and not printer.is_for_arrays:
            centre += " or 1"
        lines.append(f"{', '.join(origins)} = {centre}")
        if shift.centre == "size" and printer.is_for_arrays:
            lines.append(f"{origins[0]} = {printer.function('where')}({origins[0]} > 0, {origins[0]}, 1)")
        lines.append(f"{own} = {shifted}")
    reduced = set() if shift.centre == "first" else set(map(name, origins))
    return lines, [axis.along(name(each), False, reduced) for each in origins]


def kahan_lines(total: str, term: str) -> list[str]:
    """In place of `total += term`."""
    return [
        f"{total}_step = {term} + {total}_lost",
        f"{total}_lost = {total}_step - (({total} + {total}_step) - {total})",
        f"{total} += {total}_step",
    ]


def _centre(array: str, centre: str) -> Term:
    whole = Term("source", text=array, unit=ARRAY)
    if centre == "first":
        return Term("source", text=f"{array}[0]")
    return Term("call", (apply("abs", whole),), "largest") if centre == "size" else Term("call", (whole,), centre)


def _width_of_points(function: ast.FunctionDef) -> int:
    """How many names it unpacks at once, as in `x, y = points[i]`."""
    targets = (node for node in ast.walk(function) if isinstance(node, ast.Tuple) and isinstance(node.ctx, ast.Store))
    return next((len(each.elts) for each in targets), 0)


def _taken_apart(function: ast.FunctionDef) -> set[str]:
    """The names that it indexes or loops over."""
    return {
        each.id
        for node in ast.walk(function)
        if isinstance(node, ast.Subscript | ast.For | ast.comprehension)
        for each in ast.walk(node.value if isinstance(node, ast.Subscript) else node.iter)
        if isinstance(each, ast.Name)
    }


def _is_reduction(term: Term) -> bool:
    return term.op == "call" and term.text in REDUCTIONS


def _is_array(term: Term) -> bool:
    return term.unit == ARRAY or (not _is_reduction(term) and any(map(_is_array, term.args)))
