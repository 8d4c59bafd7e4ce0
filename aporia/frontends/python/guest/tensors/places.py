"""Finds the expression of the user's that a frame was running, from the position of its bytecode."""

import ast
import itertools
import linecache
import os
import sys
from collections.abc import Iterable
from types import CodeType
from typing import NamedTuple

from ..lifting.instructions import Origin, Place
from ..lifting.sources import Source

# Their code is not the user's to mend, so the user's call of it gets the blame.
_LIBRARIES = ("torch", "jax", "jaxlib", "numpy", "array_api_compat", "opt_einsum", "ml_dtypes")
_GUEST = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class Site(NamedTuple):
    """Where one frame stands."""

    function: str
    place: Place
    assigned_name: str = ""  # if the expression is the whole right side of an assignment
    is_raise: bool = False  # it is a `raise` or an `assert`


Stack = tuple[Site, ...]  # outermost first


def origin_of(stack: Stack) -> Origin | None:
    if not stack:
        return None
    calls = tuple((called.function, caller.place) for caller, called in itertools.pairwise(stack))
    return Origin(stack[-1].place, calls)


class Places:
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}  # those that hold a site
        self._sites: dict[tuple[str, CodeType, int], Site | None] = {}
        packages = [sys.modules[name] for name in _LIBRARIES if name in sys.modules]
        folders = [_GUEST, *(os.path.dirname(each.__file__ or "") for each in packages)]
        self._library_folders = tuple(folder + os.sep for folder in folders)

    def stack(self, frames: Iterable[tuple[CodeType, int]]) -> Stack:
        """`frames` are each code's last instruction, innermost first. A library's are left out."""
        sites = []
        for code, offset in frames:
            key = code.co_filename, code, offset
            if key not in self._sites:
                self._sites[key] = self._site(code, offset)
            sites.append(self._sites[key])
        return tuple(site for site in reversed(sites) if site)

    def source(self, file: str) -> Source | None:
        if file not in self.sources and not self._is_library(file) and (lines := linecache.getlines(file)):
            self.sources[file] = Source(file, "".join(lines))
        return self.sources.get(file)

    def _is_library(self, file: str) -> bool:
        is_standard = file.startswith(os.path.dirname(os.__file__) + os.sep) and "-packages" not in file
        return is_standard or file.startswith(self._library_folders)

    def _site(self, code: CodeType, offset: int) -> Site | None:
        source = self.source(code.co_filename)
        nodes = _nodes_at(source.tree, code, offset) if source else []
        if not (source and nodes):
            return None
        node, statement = nodes[-1], [each for each in nodes if isinstance(each, ast.stmt)][-1]
        name = ""
        if isinstance(statement, ast.Assign | ast.AnnAssign) and node in (statement, statement.value):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            name = target.id if isinstance(target, ast.Name) else ""
        is_raise = isinstance(statement, ast.Raise | ast.Assert)
        return Site(code.co_name.strip("<>"), source.place(node), name, is_raise)


def _nodes_at(tree: ast.AST, code: CodeType, offset: int) -> list[ast.stmt | ast.expr]:
    """The statements and expressions around an instruction, outermost first."""
    line = next((line for start, end, line in code.co_lines() if start <= offset < end), None)
    end_line, column, end_column = line, None, None
    if sys.version_info >= (3, 11):
        line, end_line, column, end_column = next(itertools.islice(code.co_positions(), offset // 2, None))
    if line is None or end_line is None:
        return []

    def is_around(node: ast.stmt | ast.expr) -> bool:
        assert node.end_lineno is not None and node.end_col_offset is not None
        if column is None or end_column is None:
            return isinstance(node, ast.stmt) and node.lineno <= line <= node.end_lineno
        starts_before = (node.lineno, node.col_offset) <= (line, column)
        return starts_before and (end_line, end_column) <= (node.end_lineno, node.end_col_offset)

    found: list[ast.stmt | ast.expr] = []
    pending = list(ast.iter_child_nodes(tree))
    while pending:
        node = pending.pop()
        if not isinstance(node, ast.stmt | ast.expr):
            pending += ast.iter_child_nodes(node)
        elif is_around(node):
            found.append(node)
            pending = list(ast.iter_child_nodes(node))
    return found
