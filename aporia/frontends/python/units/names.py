"""What a name at the level of a module or a class stands for, through imports into the files beside it."""

import ast
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator

from aporia.frontends.ap.semantics import units
from aporia.frontends.python.blocks import Block
from aporia.frontends.python.units import library
from aporia.frontends.python.units.project import Place, Project, bound_names
from aporia.frontends.python.units.values import (
    UNKNOWN,
    Constant,
    Function,
    Level,
    Library,
    Namespace,
    Quantity,
    Value,
)
from aporia.source.diagnostics import Label
from aporia.source.spans import NOWHERE

# A name that was looked up: its file, the classes around it, and the name. With no name, whether the file exists.
Lookup = tuple[str, tuple[str, ...], str]

# Their numbers carry units of their own, and convert themselves.
QUANTITY_LIBRARIES = frozenset({"pint", "astropy", "unyt", "quantities", "metpy", "scipp", "brian2", "forallpeople"})
_NEVER_FOLLOWED = sys.stdlib_module_names | QUANTITY_LIBRARIES | {name.partition(".")[0] for name in library.MODULES}
# How far above a file its packages may reach.
_PACKAGE_DEPTH = 8


class Names(ABC):
    def __init__(self, project: Project) -> None:
        self.project = project
        self.lookups: dict[Lookup, tuple[Block, ...] | None] = {}  # all that the outcome depends on
        self._values: dict[tuple[Namespace, str], Value | None] = {}

    @abstractmethod
    def assigned(self, statement: ast.stmt, place: Place, name: str) -> Value:
        """The value that a statement outside any function gives to a name."""

    def global_value(self, file: str, name: str) -> Value:
        return self.member(Namespace(file), name) or library.member(f"builtins.{name}")

    def member(self, namespace: Namespace, name: str) -> Value | None:
        """None if it has no such name."""
        if (namespace, name) not in self._values:
            self._values[namespace, name] = UNKNOWN  # for a name that is defined by way of itself
            self._values[namespace, name] = self._member(namespace, name)
        return self._values[namespace, name]

    def places(self, namespace: Namespace, name: str) -> list[Place]:
        lookup = namespace.file, namespace.classes, name
        self.lookups[lookup] = blocks = look_up(self.project, lookup)
        return [Place(namespace.file, namespace.classes, block) for block in blocks or ()]

    def attribute(self, owner: Namespace | Library, name: str) -> Value:
        if isinstance(owner, Library):
            return _library_member(f"{owner.name}.{name}")
        if found := self.member(owner, name):
            return found
        is_package = owner.file.endswith("__init__.py") and not owner.classes
        return (is_package and self._module_at(owner.file.removesuffix("__init__.py") + name)) or UNKNOWN

    def imported(self, statement: ast.Import | ast.ImportFrom, alias: ast.alias, file: str) -> Value:
        if isinstance(statement, ast.Import):
            return self._module(alias.name if alias.asname else alias.name.partition(".")[0], 0, file)
        module = self._module(statement.module or "", statement.level, file)
        if isinstance(module, Namespace) and module.file == file:  # `from . import sibling` in `__init__.py`
            return self._module(alias.name, statement.level, file)
        return self.attribute(module, alias.name)

    def _member(self, namespace: Namespace, name: str) -> Value | None:
        bindings = [
            (statement, place)
            for place in self.places(namespace, name)
            for root in place.syntax.statements
            for statement in _binding_statements(root, name)
        ]
        if not bindings:
            is_defined = bool(self.places(namespace, name))  # in a block with a syntax error
            return UNKNOWN if is_defined else self._starred(namespace, name)
        values = [self._bound(statement, place, name) for statement, place in bindings]
        # What stands in for a library's function where that is missing does the same.
        if isinstance(values[0], Library) and all(isinstance(each, Library | Function) for each in values):
            is_fallback = all(place == bindings[0][1] for _, place in bindings)
            return values[0] if is_fallback or len(set(values)) == 1 else UNKNOWN
        return values[0] if all(each == values[0] for each in values[1:]) else UNKNOWN

    def _bound(self, statement: ast.stmt, place: Place, name: str) -> Value:
        match statement:
            case ast.FunctionDef():
                return Function(statement, place)
            case ast.ClassDef():
                return Namespace(place.file, (*place.classes, name))
            case ast.Import() | ast.ImportFrom():
                aliases = (each for each in statement.names if name in bound_names(each))
                return self.imported(statement, next(aliases), place.file)
            case ast.Assign() | ast.AnnAssign():
                return self.assigned(statement, place, name)
        return UNKNOWN

    def _starred(self, namespace: Namespace, name: str) -> Value | None:
        for place in reversed(self.places(namespace, "*")):
            for statement in (each for root in place.syntax.statements for each in _binding_statements(root, "*")):
                assert isinstance(statement, ast.ImportFrom)
                module = self._module(statement.module or "", statement.level, place.file)
                if isinstance(module, Library):
                    if library.has_member(module.name, name):
                        return self.attribute(module, name)
                elif found := self.member(module, name):
                    return found
        return None

    def _module(self, name: str, level: int, file: str) -> Namespace | Library:
        folder, path = os.path.dirname(file), name.replace(".", "/")  # noqa: PTH120
        if level:
            roots = [os.path.join(folder, *[".."] * (level - 1))]  # noqa: PTH118
        elif name.partition(".")[0] in _NEVER_FOLLOWED:
            roots = []
        else:
            roots = [self._root(folder)]
        found = (self._module_at(os.path.join(root, path)) for root in roots)  # noqa: PTH118
        return next(filter(None, found), Library("." * level + name))

    def _root(self, folder: str) -> str:
        """The first folder at or above this one that is no package, which is what goes on the import path."""
        for _ in range(_PACKAGE_DEPTH):
            if not self._file(os.path.join(folder, "__init__.py")):  # noqa: PTH118
                break
            folder = os.path.join(folder, "..")  # noqa: PTH118
        return folder

    def _module_at(self, path: str) -> Namespace | None:
        package = self._file(os.path.join(path, "__init__.py"))  # noqa: PTH118
        return package or (self._file(f"{path}.py") if os.path.basename(path) else None)  # noqa: PTH119

    def _file(self, path: str) -> Namespace | None:
        file = self.project.file_for(path)
        self.lookups[file, (), ""] = blocks = look_up(self.project, (file, (), ""))
        return None if blocks is None else Namespace(file)


def look_up(project: Project, lookup: Lookup) -> tuple[Block, ...] | None:
    """The blocks that bind the name; None if there is no such file or class."""
    file, classes, name = lookup
    if not name:
        return None if project.text(file) is None else ()
    body = project.body(file, classes)
    return body.bindings.get(name, ()) if body else None


def _library_member(name: str) -> Value:
    value = library.member(name)
    if isinstance(value, Constant) and (text := library.physical_unit(name)):
        origin = Label(NOWHERE, f"`{name}` is in {text}")
        return Quantity(units.parsed(text), (), (origin,), Level.UNSTATED, value=value.value)
    return value


def _binding_statements(statement: ast.stmt, name: str) -> Iterator[ast.stmt]:
    """The statement if it binds the name; for an `if` or a `try`, those inside it that do."""
    if isinstance(statement, ast.If | ast.Try):
        handlers = statement.handlers if isinstance(statement, ast.Try) else []
        inner = [*statement.body, *(each for handler in handlers for each in handler.body), *statement.orelse]
        for each in inner:
            yield from _binding_statements(each, name)
    elif name in bound_names(statement):
        yield statement
