"""The lines of Python that shift a sequence's origin, and that keep a sum's rounding errors."""

import ast
from collections.abc import Callable, Container

from aporia.frontends.editing import Shift

_COORDINATES = "xyz"


def sequences_of(function: ast.FunctionDef, arrays: Container[str]) -> list[str]:
    """Its parameters that are known to be arrays, or that it indexes or loops over."""
    used = {
        each.id
        for node in ast.walk(function)
        if isinstance(node, ast.Subscript | ast.For | ast.comprehension)
        for each in ast.walk(node.value if isinstance(node, ast.Subscript) else node.iter)
        if isinstance(each, ast.Name)
    }
    return [each.arg for each in function.args.args if each.arg in arrays or each.arg in used]


def is_preamble(statement: ast.stmt, function: ast.FunctionDef, names: Container[str]) -> bool:
    """The docstring, a test of the arguments, or `x = np.asarray(x)`: these stay in front of a shift."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name in names
        case ast.If(body=[ast.Raise() | ast.Return()], orelse=[]) | ast.Assert() | ast.Expr(value=ast.Constant()):
            return statement is not function.body[-1]
    return False


def shifting_lines(
    function: ast.FunctionDef, shift: Shift, numpy: Callable[[str], str] | None
) -> tuple[list[str], list[str]]:
    """The lines, and the names of the last origin: one, or one for each coordinate of a list of points."""
    unpacked = (
        node.elts for node in ast.walk(function) if isinstance(node, ast.Tuple) and isinstance(node.ctx, ast.Store)
    )
    width = 0 if numpy or len(shift.names) > 1 else len(next(unpacked, ()))
    lines, origins = [], []
    for name in shift.names:
        extreme = {"largest": "max", "smallest": "min"}.get(shift.centre)
        centre = f"{numpy(shift.centre) if numpy else extreme}({name})" if extreme else f"{name}[0]"
        if 1 < width <= len(_COORDINATES) and not extreme:
            axes = _COORDINATES[:width]
            origins = [f"origin_{axis}" for axis in axes]
            shifted = f"[({', '.join(f'{axis} - origin_{axis}' for axis in axes)}) for {', '.join(axes)} in {name}]"
        else:
            origins = ["origin" if len(shift.names) == 1 else f"{name}_origin"]
            shifted = f"{name} - {origins[0]}" if numpy else f"[each - {origins[0]} for each in {name}]"
        lines += [f"{', '.join(origins)} = {centre}", f"{name} = {shifted}"]
    return lines, origins


def kahan_lines(total: str, term: str) -> list[str]:
    """In place of `total += term`."""
    return [
        f"{total}_step = {term} + {total}_lost",
        f"{total}_lost = {total}_step - (({total} + {total}_step) - {total})",
        f"{total} += {total}_step",
    ]
