"""Whether the `__array_finalize__` of an array's subclass can be run on a sample in the place of the real array."""

import ast
import inspect
import textwrap
from functools import lru_cache
from types import CodeType

import numpy as np

_OF_SHAPE = ("shape", "ndim", "size", "dtype")


@lru_cache(maxsize=256)
def reads_only_shapes(code: CodeType) -> bool:
    """So it is if it only gives the array attributes, from shapes, constants and the attributes of another."""
    if code.co_name != "__array_finalize__":
        return False
    try:
        (function,) = ast.parse(textwrap.dedent(inspect.getsource(code))).body
    except (OSError, SyntaxError, ValueError):
        return False
    return isinstance(function, ast.FunctionDef) and _Hook(code.co_varnames[: code.co_argcount]).are_plain(
        function.body
    )


class _Hook:
    def __init__(self, arrays: tuple[str, ...]) -> None:
        """`arrays` are the names of its parameters."""
        self._arrays = arrays

    def are_plain(self, statements: list[ast.stmt]) -> bool:
        return all(map(self._is_plain_statement, statements))

    def _is_plain_statement(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Pass() | ast.Return(None) | ast.Expr(ast.Constant()):
                return True
            case ast.Assign([ast.Attribute(ast.Name(owner), name)], value):
                return owner == self._arrays[0] and not hasattr(np.ndarray, name) and self._is_plain(value)
            case ast.If(test, then, otherwise):
                return self._is_plain_test(test) and self.are_plain([*then, *otherwise])
            case ast.Try(body, handlers, otherwise, last):
                return self.are_plain([*body, *(each for one in handlers for each in one.body), *otherwise, *last])
        return False

    def _is_plain_test(self, test: ast.expr) -> bool:
        match test:
            case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                return name in self._arrays
            case ast.Compare(ast.Attribute(ast.Name(owner), name), _, [ast.Constant()]):
                return owner in self._arrays and name in _OF_SHAPE
        return False

    def _is_plain(self, value: ast.expr) -> bool:
        match value:
            case ast.Constant():
                return True
            case ast.List(parts) | ast.Tuple(parts):
                return all(map(self._is_plain, parts))
            case ast.Attribute(ast.Name(owner), name):
                return owner in self._arrays and (name in _OF_SHAPE or not hasattr(np.ndarray, name))
            case ast.Subscript(
                ast.Attribute(ast.Name(owner), "shape"), ast.Constant() | ast.UnaryOp(_, ast.Constant())
            ):
                return owner in self._arrays
            case ast.Call(ast.Name("getattr"), [ast.Name() as owner, ast.Constant(str(name)), *default], []):
                return all(map(self._is_plain, [ast.Attribute(owner, name), *default]))
            case ast.Call(ast.Attribute(ast.Name("np" | "numpy"), "array"), [ast.List(parts)], []):
                return all(isinstance(each, ast.Constant) for each in parts)
        return False
