"""Finds a function's syntax tree, and the places of its nodes."""

import ast
import importlib
import inspect
import linecache
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from types import FunctionType
from typing import Any

from .instructions import NotLifted, Place
from .kinds import name_of
from .values import Value

Definition = ast.FunctionDef | ast.Lambda

_GATHERING = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class Source:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text
        self.lines = text.split("\n")
        self.place = cache(self._place)
        self.classes: dict[Definition, str] = {}  # the class that each function stands in
        self.tree = ast.parse(text.removeprefix("\ufeff"))
        self._definitions = cache(lambda line: list(self._starting_on(line)))

    def _place(self, node: Value) -> Place:
        """For a compound statement, its first line."""
        line, end_line = node.lineno, node.end_lineno
        if isinstance(node, ast.stmt) and hasattr(node, "body"):
            head = getattr(node, "test", None) or getattr(node, "iter", None)
            if head is None:
                return self.file, line, self._column(line, node.col_offset), line, len(self.lines[line - 1]) + 1
            end = head.end_lineno, self._column(head.end_lineno, head.end_col_offset)
            return self.file, line, self._column(line, node.col_offset), *end
        return (
            self.file,
            line,
            self._column(line, node.col_offset),
            end_line,
            self._column(end_line, node.end_col_offset),
        )

    def name_place(self, node: Definition) -> Place:
        file, line, column, *_ = place = self.place(node)
        found = re.compile(r"def\s+(\w+)").search(self.lines[line - 1], column - 1)
        if isinstance(node, ast.Lambda) or not found:
            return place
        return file, line, found.start(1) + 1, line, found.end(1) + 1

    def definition(self, function: FunctionType) -> Definition:
        code = function.__code__
        parameters = list(code.co_varnames[: code.co_argcount])
        found = [
            node
            for node in self._definitions(code.co_firstlineno)
            if getattr(node, "name", "<lambda>") == code.co_name
            and [each.arg for each in (*node.args.posonlyargs, *node.args.args)] == parameters
        ]
        if len(found) > 1:
            found = [node for node in found if _has_positions_of(node, code)] or [
                node for node in found if _compiles_to(node, code)
            ][:1]
        if not found:
            raise NotLifted(f"the source of {name_of(function)} is not where Python says it is")
        return found[0]

    def _column(self, line: int, offset: int) -> int:
        """The tree counts bytes of UTF-8."""
        text = self.lines[line - 1]
        return 1 + (offset if text.isascii() else len(text.encode()[:offset].decode(errors="ignore")))

    def _starting_on(self, line: int) -> Iterator[Definition]:
        pending: list[tuple[Any, str]] = [(self.tree, "")]
        while pending:
            node, owner = pending.pop()
            first = min([getattr(node, "lineno", line), *(each.lineno for each in getattr(node, "decorator_list", ()))])
            if first <= line <= getattr(node, "end_lineno", line):
                if isinstance(node, Definition) and first == line:
                    self.classes[node] = owner
                    yield node
                owner = node.name if isinstance(node, ast.ClassDef) else owner
                pending += [(child, owner) for child in ast.iter_child_nodes(node)]


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """From 3.14 this evaluates annotations, which may use a name that only a type checker imports."""
    if sys.version_info < (3, 14):
        return inspect.signature(function)
    return inspect.signature(function, annotation_format=importlib.import_module("annotationlib").Format.FORWARDREF)


def arranged(function: Callable[..., Any], given: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the keyword arguments of a call. All are given by name, even those that have none."""
    parameters = _leading_parameters(function, given)
    if parameters is None:
        return list(given.values()), {}
    leading, keywords = list(parameters), dict(given)
    while leading and leading[-1].name not in given:
        leading.pop()
    positional = [keywords.pop(each.name, each.default) for each in leading]
    if leading and leading[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        positional[-1:] = positional[-1]
    return positional, keywords


def _leading_parameters(function: Callable[..., Any], given: dict[str, Any]) -> list[inspect.Parameter] | None:
    """Those that are passed by position; None for all. A decorator may look for `self` there."""
    # A ufunc takes no operand by name, whatever signature this version of NumPy gives it.
    if type(function).__name__ == "ufunc":
        return None
    if type(function) is FunctionType and not vars(function):  # undecorated, so its code tells, and far sooner
        code = function.__code__
        if not (code.co_posonlyargcount or "self" in code.co_varnames or code.co_flags & inspect.CO_VARARGS):
            return []
    try:
        parameters = signature_of(function).parameters.values()
    except (TypeError, ValueError):
        return None
    if type(function).__name__ == "DUFunc":  # nor does Numba's
        return list(parameters)
    if any(each.kind is each.VAR_POSITIONAL and each.name in given for each in parameters):
        return [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
    # A decorator may show the names of what it wraps, and yet take those only by position.
    is_decorator = type(function) is FunctionType and vars(function)
    if is_decorator and function.__code__.co_flags & _GATHERING == inspect.CO_VARARGS:
        return [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [each for each in parameters if each.kind is each.POSITIONAL_ONLY or each.name == "self"]


def source_of(function: FunctionType) -> Source | None:
    file = function.__code__.co_filename
    if file.startswith("<frozen "):  # a module that is built into the interpreter, though its file is there too
        file = function.__globals__.get("__file__") or file
    lines = linecache.getlines(file, function.__globals__)
    return _parsed(file, "".join(lines)) if lines else None


@lru_cache(maxsize=64)
def _parsed(file: str, text: str) -> Source | None:
    try:
        return Source(file, text)
    except SyntaxError:
        return None


def _has_positions_of(node: Definition, code: Value) -> bool:
    """From 3.11, code tells where its expressions stand. One of a lambda's is its whole body."""
    body: Value = node.body
    positions: Value = getattr(code, "co_positions", tuple)()
    return (
        isinstance(node, ast.Lambda)
        and (body.lineno, body.end_lineno, body.col_offset, body.end_col_offset) in positions
    )


def _compiles_to(node: Definition, code: Value) -> bool:
    """Tells apart the lambdas of one line."""
    if not isinstance(node, ast.Lambda):
        return False
    constants = compile(ast.Expression(node), "", "eval").co_consts
    own = next(each for each in constants if isinstance(each, type(code)))
    return bool((own.co_code, own.co_consts, own.co_names) == (code.co_code, code.co_consts, code.co_names))


class Names:
    """What a function's body says of its variables."""

    def __init__(self, node: Definition) -> None:
        nodes = list(_own_nodes(node))
        self.is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in nodes)
        self.globals = {name for each in nodes if isinstance(each, ast.Global) for name in each.names}
        outer = {name for each in nodes if isinstance(each, ast.Nonlocal) for name in each.names}
        self.locals = sorted(set(filter(None, map(_bound_by, nodes))) - self.globals - outer)


names_in = lru_cache(maxsize=4096)(Names)


def _own_nodes(function: Definition) -> Iterator[ast.AST]:
    pending: list[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else list(function.body)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, Definition | ast.ClassDef):
            pending += ast.iter_child_nodes(node)


def _bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.name if isinstance(node, ast.FunctionDef | ast.ExceptHandler | ast.MatchAs) else None
