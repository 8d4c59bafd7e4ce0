"""The old and the new code of the edited files, side by side in one interpreter.

The modules are imported once. A version is put in place by swapping the code objects of their live functions, so every
caller, decorator and closure sees it, and arguments and results need never leave the process.
"""

import ast
import contextlib
import gc
import linecache
import os
from collections.abc import Container, Iterator, Mapping
from functools import cache
from types import CodeType, FunctionType
from typing import Any, Literal

from ..failure import Failure, describe
from .noise import with_noise

Version = Literal["old", "new", "noisy"]

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


class Versions:
    """`texts` holds the new text of each edited file, by its path."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.edited: list[FunctionType] = []  # the live functions whose text differs
        self.trees: list[ast.Module] = []  # of the old texts
        self._codes: dict[Version, dict[FunctionType, CodeType]] = {"old": {}, "new": {}, "noisy": {}}
        self._imports: list[tuple[dict[str, Any], dict[str, Any]]] = []  # a module's names, and those that it gains
        for path, text in texts.items():
            for file, functions in _live_functions(os.path.realpath(path)).items():
                self._add_file(file, text, functions)

    @property
    def modules(self) -> list[dict[str, Any]]:
        """The global names of each edited module."""
        return [names for names, _ in self._imports]

    def keep_noise_to(self, reached: Container[CodeType]) -> None:
        """A large module has thousands of functions, and to swap them all for each call is slow."""
        noisy = self._codes["noisy"]
        self._codes["noisy"] = {each: noisy[each] for each in noisy if each.__code__ in reached or each in self.edited}

    @contextlib.contextmanager
    def using(self, version: Version) -> Iterator[None]:
        imports = self._imports if version == "new" else []
        hidden = [{name: names[name] for name in gained if name in names} for names, gained in imports]
        originals = {function: function.__code__ for function in self._codes[version]}
        try:
            for function, code in self._codes[version].items():
                function.__code__ = code
            for names, gained in imports:
                names.update(gained)
            yield
        finally:
            for function, code in originals.items():
                function.__code__ = code
            for (names, gained), before in zip(imports, hidden, strict=True):
                for name in gained:
                    del names[name]
                names.update(before)

    def _add_file(self, file: str, new_text: str, functions: list[FunctionType]) -> None:
        try:
            old_tree, old, noisy = _as_imported(file)
            new_tree = ast.parse(new_text)
            new = _function_codes(new_tree, file)
        except SyntaxError as error:
            raise Failure(f"{os.path.basename(file)} would not compile: {error}") from None
        if not len(old) == len(new) == len(noisy):
            raise Failure(f"the change adds or removes a function of {os.path.basename(file)}")
        self.trees.append(old_tree)
        places = {code: place for place, code in enumerate(old)}
        for function in functions:
            if (place := places.get(function.__code__)) is None:
                continue
            self._codes["noisy"][function] = noisy[place]
            if _instructions(new[place]) != _instructions(old[place]):
                if new[place].co_freevars != old[place].co_freevars:
                    raise Failure(f"{function.__name__} would no longer read the same names of the function around it")
                self.edited.append(function)
                self._codes["new"][function] = new[place]
        for names in {id(each.__globals__): each.__globals__ for each in functions}.values():
            self._imports.append((names, _newly_imported(old_tree, new_tree, names)))


@cache
def _live_functions(path: str) -> dict[str, list[FunctionType]]:
    """Those that were compiled from this file, by the name that they have for it."""
    by_file: dict[str, list[FunctionType]] = {}
    for each in gc.get_objects():
        if type(each) is FunctionType:
            by_file.setdefault(each.__code__.co_filename, []).append(each)
    return {file: functions for file, functions in by_file.items() if os.path.realpath(file) == path}


@cache
def _as_imported(file: str) -> tuple[ast.Module, list[CodeType], list[CodeType]]:
    """Its tree, the code of its functions, and that code with noise."""
    text = "".join(linecache.getlines(file))
    tree = ast.parse(text)
    return tree, _function_codes(tree, file), _function_codes(with_noise(text), file)


def _instructions(code: CodeType) -> tuple[Any, ...]:
    """What it does, wherever in the file it stands."""
    constants = [_instructions(each) if isinstance(each, CodeType) else repr(each) for each in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, constants


def _function_codes(tree: ast.Module, file: str) -> list[CodeType]:
    """Those of its functions and classes, in the order of the text."""

    def inside(code: CodeType) -> Iterator[CodeType]:
        for each in code.co_consts:
            if isinstance(each, CodeType):
                if each.co_name not in _COMPREHENSIONS:
                    yield each
                yield from inside(each)

    return sorted(inside(compile(tree, file, "exec", dont_inherit=True)), key=lambda code: code.co_firstlineno)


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
