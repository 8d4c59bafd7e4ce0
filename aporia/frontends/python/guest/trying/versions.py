"""The old and the new code of the edited files, side by side in one interpreter.

The modules are imported once. A version is put in place by swapping the code objects of their live functions, so every
caller, decorator and closure sees it, and arguments and results need never leave the process.
"""

import ast
import contextlib
import gc
import linecache
import os
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any, Literal

from ..failure import Failure, describe
from .noise import with_noise

Version = Literal["old", "new", "noisy"]

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Versions:
    """`texts` holds the new text of each edited file, by its path."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.edited: list[FunctionType] = []  # the live functions whose text differs
        self.trees: list[ast.Module] = []  # of the old texts
        self._codes: dict[FunctionType, dict[Version, CodeType]] = {}
        self._imports: list[tuple[dict[str, Any], dict[str, Any]]] = []  # a module's names, and those that it gains
        by_file: dict[str, list[FunctionType]] = {}
        for each in gc.get_objects():
            if type(each) is FunctionType:
                by_file.setdefault(each.__code__.co_filename, []).append(each)
        for path, text in texts.items():
            for file, functions in by_file.items():
                is_named_alike = os.path.basename(file) == os.path.basename(path) or os.path.islink(file)
                if is_named_alike and os.path.realpath(file) == os.path.realpath(path):
                    self._add_file(file, text, functions)

    @property
    def modules(self) -> list[dict[str, Any]]:
        """The global names of each edited module."""
        return [names for names, _ in self._imports]

    @contextlib.contextmanager
    def using(self, version: Version) -> Iterator[None]:
        imports = self._imports if version == "new" else []
        hidden = [{name: names[name] for name in gained if name in names} for names, gained in imports]
        try:
            for function, codes in self._codes.items():
                function.__code__ = codes[version]
            for names, gained in imports:
                names.update(gained)
            yield
        finally:
            for function, codes in self._codes.items():
                function.__code__ = codes["old"]
            for (names, gained), before in zip(imports, hidden, strict=True):
                for name in gained:
                    del names[name]
                names.update(before)

    def _add_file(self, file: str, new_text: str, functions: list[FunctionType]) -> None:
        old_text = "".join(linecache.getlines(file))
        try:
            old_tree, new_tree = ast.parse(old_text), ast.parse(new_text)
            old, new, noisy = (_function_codes(each, file) for each in (old_tree, new_tree, with_noise(old_text)))
        except SyntaxError as error:
            raise Failure(f"{os.path.basename(file)} would not compile: {error}") from None
        if not len(old) == len(new) == len(noisy):
            raise Failure(f"the change adds or removes a function of {os.path.basename(file)}")
        self.trees.append(old_tree)
        places = {code: place for place, code in enumerate(old)}
        edited_lines = _first_lines_of_edited(old_tree, new_tree)
        for function in functions:
            if (place := places.get(function.__code__)) is None:
                continue
            is_edited = function.__code__.co_firstlineno in edited_lines
            if is_edited and new[place].co_freevars != old[place].co_freevars:
                raise Failure(f"{function.__name__} would no longer read the same names of the function around it")
            if is_edited:
                self.edited.append(function)
            self._codes[function] = {
                "old": function.__code__,
                "new": new[place] if is_edited else function.__code__,
                "noisy": noisy[place],
            }
        for names in {id(each.__globals__): each.__globals__ for each in functions}.values():
            self._imports.append((names, _newly_imported(old_tree, new_tree, names)))


def _function_codes(tree: ast.Module, file: str) -> list[CodeType]:
    """Those of its functions and classes, in the order of the text."""

    def inside(code: CodeType) -> Iterator[CodeType]:
        for each in code.co_consts:
            if isinstance(each, CodeType):
                if each.co_name not in _COMPREHENSIONS:
                    yield each
                yield from inside(each)

    return sorted(inside(compile(tree, file, "exec", dont_inherit=True)), key=lambda code: code.co_firstlineno)


def _first_lines_of_edited(old: ast.Module, new: ast.Module) -> set[int]:
    def functions(tree: ast.Module) -> list[Any]:
        found = (node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS))
        return sorted(found, key=lambda node: (node.lineno, node.col_offset))

    lines = set()
    for before, after in zip(functions(old), functions(new), strict=True):
        if ast.dump(before) != ast.dump(after):
            lines.add(min(node.lineno for node in [before, *getattr(before, "decorator_list", ())]))
    return lines


def _newly_imported(old: ast.Module, new: ast.Module, names: dict[str, Any]) -> dict[str, Any]:
    """The names that the new text's further imports give."""

    def single_imports(tree: ast.Module) -> Iterator[str]:
        for statement in tree.body:
            if isinstance(statement, ast.Import):
                yield from (ast.unparse(ast.Import([alias])) for alias in statement.names)
            elif isinstance(statement, ast.ImportFrom):
                for alias in statement.names:
                    yield ast.unparse(ast.ImportFrom(statement.module, [alias], statement.level))

    known = set(single_imports(old))
    gained: dict[str, Any] = {}
    for statement in single_imports(new):
        if statement not in known:
            try:
                exec(statement, dict(names), gained)
            except Exception as error:
                raise Failure(f"`{statement}` fails: {describe(error)}") from None
    return gained
