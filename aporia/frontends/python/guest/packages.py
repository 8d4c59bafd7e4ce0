"""The modules of a package or folder, and the functions of a module."""

import dis
import functools
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .describing import innermost
from .failure import Failure
from .importing import from_start, load_module, search_first

# Importing these runs tests, a build or a program, and defines nothing that a package offers.
_SKIPPED_FOLDERS = {"test", "tests", "testing", "docs", "examples", "benchmarks", "build", "site-packages"}
_SKIPPED_FILES = {"__main__.py", "conftest.py", "setup.py", "noxfile.py"}
_OPERATOR = re.compile(r"__(call|abs|neg|float|r?(add|sub|mul|matmul|truediv|floordiv|mod|pow))__")


def modules_of(source: str) -> list[list[str]]:
    """For a path or a dotted name: how to import each module under it, and its file."""
    path = from_start(source)
    if os.path.isfile(path):
        return [[path, path]]
    if os.path.isdir(path):
        return [[file, file] for file in _files_under(path)]
    search_first(from_start())
    try:
        spec = importlib.util.find_spec(source)
    except Exception:  # its parent is missing or cannot be imported, or this is no name at all
        spec, top = None, source.partition(".")[0]
        if top.isidentifier() and top != source and importlib.util.find_spec(top):
            load_module(source.rpartition(".")[0])  # which says why
    if spec is None:
        raise Failure(f"no such file, folder or installed package; the interpreter is {sys.executable}")
    if not spec.submodule_search_locations:
        return [[source, spec.origin or ""]]
    found = []
    for folder in spec.submodule_search_locations:
        for file in _files_under(folder):
            parts = os.path.relpath(file, folder).removesuffix(".py").split(os.sep)
            if all(part.isidentifier() for part in parts):
                found.append([".".join([source, *parts]).removesuffix(".__init__"), file])
    return found


def public_functions(module: ModuleType) -> list[str]:
    """Those that it defines itself."""
    return [name for name, value in list(vars(module).items()) if not name.startswith("_") and _is_own(value, module)]


def scanned_functions(module: ModuleType) -> tuple[list[str], list[str]]:
    """The functions and methods that it offers, and the private ones. An alias is passed over.

    A private method is offered too if a base class has one of its name, or calls it. So is a class that offers no
    method, and does its work as it is constructed.
    """
    offered, private = dict[object, str](), []
    for name, value, is_public in _members(module, module, ""):
        if isinstance(value, property | functools.cached_property):
            value = value.fget if isinstance(value, property) else value.func
        if isinstance(value, type):  # after its members
            is_examined = any(each.startswith(f"{name}.") for each in offered.values())
            if is_public and not is_examined and _is_computing_class(value, module):
                offered[value] = name
            continue
        if not _is_own(value, module):
            continue
        if is_public:
            # A wrapper, such as Numba's, is a function of its own.
            offered.setdefault(value if inspect.isfunction(value) else name, name)
        else:
            private.append(name)
    return list(offered.values()), private


def _members(owner: Any, module: ModuleType, prefix: str) -> Iterator[tuple[str, Any, bool]]:
    """Of a module or a class, and of the classes in it: each dotted name, its value, and whether it is public."""
    inherited = [vars(base) for base in (owner.__mro__[1:] if prefix else ())]
    methods = [each for names in inherited for each in names.values() if inspect.isfunction(each)]
    hooks = {
        *(name for names in inherited for name in names),
        *(name for each in methods for name in each.__code__.co_names),
    }
    for name, value in list(vars(owner).items()):
        if issubclass(type(value), type):
            if vars(value).get("__module__") == module.__name__ and value.__qualname__ == prefix + name:
                yield from _members(value, module, f"{prefix}{name}.")
                yield prefix + name, value, not name.startswith("_")
        elif (is_operator := bool(_OPERATOR.fullmatch(name))) or not name.startswith("__"):
            yield prefix + name, value, is_operator or name in hooks or not name.startswith("_")


def _is_own(value: Any, module: ModuleType) -> bool:
    try:
        is_function = isinstance(value, classmethod) or (callable(value) and not isinstance(value, type))
        inner = innermost(value) if is_function else None
    except Exception:  # a proxy that makes up any attribute
        return False
    return inspect.isfunction(inner) and inner.__code__.co_filename == getattr(module, "__file__", None)


def _is_computing_class(kind: type, module: ModuleType) -> bool:
    """Whether its own constructor does arithmetic, or calls one of its own methods."""
    if issubclass(kind, BaseException) or not _is_own(constructor := innermost(kind), module):
        return False
    code = constructor.__code__
    methods = {name for name, value in vars(kind).items() if inspect.isfunction(value)} - {"__init__"}
    return bool(methods & set(code.co_names)) or any(map(_is_arithmetic, dis.get_instructions(code)))


def _is_arithmetic(instruction: dis.Instruction) -> bool:
    """Python 3.10 has a name for each operator, and later ones a single name for all, indexing too."""
    is_indexing = "SUBSCR" in instruction.opname or "SLICE" in instruction.opname or instruction.argrepr == "[]"
    return instruction.opname.startswith("BINARY_") and not is_indexing


def _files_under(folder: str) -> list[str]:
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not (name.startswith(".") or name in _SKIPPED_FOLDERS)
            and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
        ]
        files += [os.path.join(parent, name) for name in names if name.endswith(".py") and not _is_skipped(name)]
    return sorted(files)


def _is_skipped(name: str) -> bool:
    return name in _SKIPPED_FILES or name.startswith(("test_", ".")) or name.endswith("_test.py")
