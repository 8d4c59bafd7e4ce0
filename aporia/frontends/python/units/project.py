"""A Python file and those beside it, of which only the blocks that are needed get parsed."""

import ast
import os
import posixpath
import re
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from aporia.frontends.outline import Comment
from aporia.frontends.python.blocks import REMEMBERED, Block, module_blocks, split
from aporia.frontends.python.comments import PythonText
from aporia.source.sources import path_beside
from aporia.source.spans import Span

Reader = Callable[[str], str | None]  # the text at a path, if it can be read

_HEAD = re.compile(r"^[ \t]*(?:async[ \t]+)?(def|class)[ \t]+(\w+)", re.MULTILINE)
_CLASS_INDENT = re.compile(r":[ \t]*(?:\#[^\n]*)?\n(?:[ \t]*(?:\#[^\n]*)?\n)*+([ \t]+)")


class Syntax:
    """A parsed block. Lines count from the block's first."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._added_lines = 1 if text[:1] in (" ", "\t") else 0  # a method is parsed under an `if`

    @cached_property
    def statements(self) -> list[ast.stmt]:
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse("if 1:\n" + self.text if self._added_lines else self.text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return []
        return body[0].body if self._added_lines and isinstance(body[0], ast.If) else body

    @cached_property
    def head(self) -> tuple[str, str]:
        """`def` or `class`, and the name; both empty for any other statement."""
        first = next((line for line in self.lines if line.strip()[:1] not in ("", "#")), "")
        match = _HEAD.search(self.text) if first.lstrip().startswith("@") else _HEAD.match(first)
        return (match[1], match[2]) if match else ("", "")

    @cached_property
    def bound(self) -> tuple[str, ...]:
        """The names that it binds, with `*` for a star import."""
        if self.head[1]:
            return (self.head[1],)
        return tuple({name: None for statement in self.statements for name in bound_names(statement)})

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def comments(self) -> dict[int, Comment]:
        """By line, those that speak to Aporia."""
        return {each.line: each for each in PythonText(self.text).comments()} if "aporia:" in self.text else {}

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        nodes = (node for statement in self.statements for node in ast.walk(statement))
        return {child: node for node in nodes for child in ast.iter_child_nodes(node)}

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text))

    def span(self, node: ast.AST) -> Span:
        """`ast` counts bytes, and spans count characters."""
        line, column, end_line, end_column = (
            getattr(node, each) for each in ("lineno", "col_offset", "end_lineno", "end_col_offset")
        )
        line, end_line = line - self._added_lines, end_line - self._added_lines
        if not self.text.isascii():
            column = len(self.lines[line - 1].encode()[:column].decode())
            end_column = len(self.lines[end_line - 1].encode()[:end_column].decode())
        return Span(line, column + 1, end_line, end_column + 1)


syntax_of = lru_cache(REMEMBERED)(Syntax)


class Place(NamedTuple):
    """A block in its file."""

    file: str  # as in a `Span`
    classes: tuple[str, ...]  # those around it
    block: Block

    @property
    def syntax(self) -> Syntax:
        return syntax_of(self.block.text)

    def span(self, node: ast.AST) -> Span:
        return self.in_file(self.syntax.span(node))

    def in_file(self, span: Span) -> Span:
        offset = self.block.offset
        return Span(span.line + offset, span.column, span.end_line + offset, span.end_column, self.file)


class Body:
    """The blocks of a module or of a class."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks

    @cached_property
    def bindings(self) -> dict[str, tuple[Block, ...]]:
        found: dict[str, tuple[Block, ...]] = {}
        for block in self.blocks:
            for name in syntax_of(block.text).bound:
                found[name] = (*found.get(name, ()), block)
        return found


class Project:
    """A file, and the files beside it that it imports."""

    def __init__(self, text: str, path: str, read: Reader) -> None:
        self._path, self._read = path, read
        self.texts: dict[str, str | None] = {"": text}  # by file, of all that were asked for
        self._bodies: dict[tuple[str, tuple[str, ...]], Body | None] = {}

    def text(self, file: str) -> str | None:
        if file not in self.texts:
            self.texts[file] = self._read(path_beside(self._path, file)) if self._path else None
        return self.texts[file]

    def body(self, file: str, classes: tuple[str, ...] = ()) -> Body | None:
        """None if there is no such file or class."""
        if (file, classes) not in self._bodies:
            body = None
            if not classes:
                text = self.text(file)
                body = None if text is None else _module(text)
            elif outer := self.body(file, classes[:-1]):
                blocks = outer.bindings.get(classes[-1])
                body = _class(blocks[-1]) if blocks else None
            self._bodies[file, classes] = body
        return self._bodies[file, classes]

    def file_for(self, relative: str) -> str:
        """The name that spans give to a path that is relative to the own file's folder."""
        path = os.path.abspath(path_beside(self._path, relative))  # noqa: PTH100 (a link keeps its name)
        own = os.path.abspath(self._path)  # noqa: PTH100
        return "" if path == own else os.path.relpath(path, os.path.dirname(own)).replace(os.sep, posixpath.sep)  # noqa: PTH120


def bound_names(node: ast.AST) -> Iterator[str]:
    """Those that a statement binds in its own scope."""
    pending = [node]
    while pending:
        match node := pending.pop():
            case ast.Name(ctx=ast.Store() | ast.Del()):
                yield node.id
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case ast.Lambda() | ast.comprehension():
                pass
            case _:
                if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
                    yield node.name
                pending += ast.iter_child_nodes(node)


@lru_cache(64)
def _module(text: str) -> Body:
    return Body(module_blocks(text))


@lru_cache(64)
def _class(block: Block) -> Body | None:
    head = _HEAD.search(block.text)
    indent = _CLASS_INDENT.search(block.text, head.end()) if head and head[1] == "class" else None
    if indent is None:
        return None
    start = block.text.index("\n", indent.start()) + 1
    return Body(split(block.text[start:], block.offset + block.text.count("\n", 0, start), indent[1]))
