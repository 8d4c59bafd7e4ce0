"""The arguments within an expression that makes an object, by name, so that an input can take the place of one.

In `set plane = Plane(Vector(0, 0, 1))`, the input `plane.given.normal.z` stands where the 1 does. The constructor may
then convert it as it likes, and the object need have no such attribute.
"""

import ast
import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .lifting.sources import signature_of

GIVEN = "given"


class Part(NamedTuple):
    node: ast.expr
    callee: Callable[..., Any] | None = None  # what it is passed to


class Expression:
    def __init__(self, code: str, names: dict[str, Any]) -> None:
        """It is evaluated once, as a later call within it may be of an object that an earlier one has made."""
        self._tree = _ComplexAsCall().visit(ast.parse(code, mode="eval")).body
        self._names = dict(names)
        self._value(self._tree)

    def leaves(self, is_leaf: Callable[[Any], bool]) -> Iterator[tuple[str, Any, Callable[..., Any] | None]]:
        """The path, the value and the callee of each outermost part that `is_leaf`."""

        def within(node: ast.expr, path: str) -> Iterator[tuple[str, Any, Callable[..., Any] | None]]:
            for name, part in self._parts(node).items():
                if is_leaf(value := self._value(part.node)):
                    yield f"{path}.{name}", value, part.callee
                else:
                    yield from within(part.node, f"{path}.{name}")

        return within(self._tree, GIVEN)

    def has(self, path: str) -> bool:
        return self._node_at(path) is not None

    def value_at(self, path: str) -> Any:
        node = self._node_at(path)
        return node and self._value(node)

    def with_inputs(self, codes: Mapping[str, str]) -> str:
        """With each of these codes in the place of the part at its path. The expression is spent."""
        return ast.unparse(_Replacing({self._node_at(path): code for path, code in codes.items()}).visit(self._tree))

    def _node_at(self, path: str) -> ast.expr | None:
        first, *names = path.split(".")
        node = self._tree if first == GIVEN and names else None
        for name in names:
            part = self._parts(node).get(name) if node else None
            node = part.node if part else None
        return node

    def _parts(self, node: ast.expr) -> dict[str, Part]:
        match node:
            case ast.List(items) | ast.Tuple(items) if not _has_star(items):
                return {f"item_{at}": Part(item) for at, item in enumerate(items)}
            case ast.Subscript(ast.List([ast.NamedExpr(_, made), call]), ast.Constant(0)):  # as `with_call` writes it
                return self._parts(made) | self._parts(call)
            case ast.Call(ast.Name("complex"), [real, imaginary], []):
                return {"re": Part(real), "im": Part(imaginary)}
            case ast.Call(_, in_order, keywords) if not _has_star(in_order) and all(each.arg for each in keywords):
                with contextlib.suppress(TypeError, ValueError):  # it is compiled
                    return self._arguments(node)
                if isinstance(self._value(node.func), type) and not keywords:
                    return {f"item_{at}": Part(item) for at, item in enumerate(in_order)}
        return {}

    def _arguments(self, call: ast.Call) -> dict[str, Part]:
        callee = self._value(call.func)
        if str(getattr(callee, "__module__", "")).partition(".")[0] in sys.stdlib_module_names:
            return {}  # a date is made of numbers, but is none
        bound = signature_of(callee).bind(*call.args, **{str(each.arg): each.value for each in call.keywords})
        nodes: dict[str, ast.expr] = {}
        for name, given in bound.arguments.items():
            kind = bound.signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_POSITIONAL:
                nodes |= {f"{name}_{at}": each for at, each in enumerate(given)}
            else:
                nodes |= given if kind is inspect.Parameter.VAR_KEYWORD else {name: given}
        return {name: Part(node, callee) for name, node in nodes.items()}

    def _value(self, node: ast.expr) -> Any:
        return eval(ast.unparse(node), self._names)


def with_call(made: str, variable: str, call: str) -> str:
    """An expression for an object on which a call has been made, such as `fit(data)`."""
    return f"[({variable} := {made}), {variable}.{call}][0]"


def _has_star(nodes: list[ast.expr]) -> bool:
    return any(isinstance(each, ast.Starred) for each in nodes)


class _ComplexAsCall(ast.NodeTransformer):
    """`complex(1.0, 2.0)` for `1 + 2j`."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Constant | ast.UnaryOp | ast.BinOp):
            with contextlib.suppress(ValueError):
                if isinstance(value := ast.literal_eval(node), complex):
                    return ast.parse(f"complex({value.real!r}, {value.imag!r})", mode="eval").body
        return self.generic_visit(node)


class _Replacing(ast.NodeTransformer):
    def __init__(self, codes: Mapping[ast.expr | None, str]) -> None:
        self._codes = codes

    def visit(self, node: Any) -> Any:
        return ast.parse(self._codes[node], mode="eval").body if node in self._codes else self.generic_visit(node)
