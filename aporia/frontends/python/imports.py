"""How a Python file names the functions of `math`, NumPy and SciPy, and the imports that a further one needs."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from aporia.ir.operators import LIBRARY
from aporia.source.edits import Edit
from aporia.source.spans import Span, end_of, start_of

MATH, NUMPY, SPECIAL = "math", "numpy", "scipy.special"
_NEW_IMPORTS = {
    MATH: ("import math", "math"),
    NUMPY: ("import numpy as np", "np"),
    SPECIAL: ("from scipy import special", "special"),
}
_BUILT_IN = ("abs", "min", "max", "sum", "len")
_IN_MATH = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "copysign", "fma", "fsum", "isfinite")},
    **{name: name for name, library in LIBRARY.items() if library.c} | {"ln": "log"},
}
_IN_NUMPY = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "copysign", "sign", "abs", "where", "clip")},
    **{
        name: name
        for name in (
            "sum",
            "mean",
            "dot",
            "cross",
            "asarray",
            "errstate",
            "nan_to_num",
            "size",
            "squeeze",
            "divide",
            "power",
        )
    },
    **{name: library.numpy for name, library in LIBRARY.items() if library.numpy},
    **{"min": "minimum", "max": "maximum", "largest": "max", "smallest": "min", "norm": "linalg.norm"},
}
_IN_SPECIAL = {
    **{name: name for name in ("erf", "erfc", "gamma", "i0", "i1", "k0", "k1", "i0e", "i1e", "k0e", "k1e")},
    **{name: library.scipy for name, library in LIBRARY.items() if library.scipy} | {"lgamma": "gammaln"},
}
_TABLES = {MATH: _IN_MATH, NUMPY: _IN_NUMPY, SPECIAL: _IN_SPECIAL}
# For each of those names, the operation.
OPERATIONS = {own: name for table in (_IN_SPECIAL, _IN_NUMPY, _IN_MATH) for name, own in table.items()} | {
    "fabs": "abs"
}
_CONSTANTS = frozenset(f"{module}.{name}" for module in (MATH, NUMPY) for name in ("pi", "e", "tau"))
# Python reads these only on the first two lines.
_MUST_STAY_ON_TOP = re.compile(r"#!|\s*#.*coding[:=]")
ONLY_IN_SCIPY = frozenset(_IN_SPECIAL.keys() - _IN_MATH.keys() - _IN_NUMPY.keys())


class Imports:
    def __init__(
        self, module: ast.Module, lines: Sequence[str], span: Callable[[ast.AST], Span], line_ending: str
    ) -> None:
        self._module, self._lines, self._span, self._line_ending = module, lines, span, line_ending
        self._statements = [each for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)]
        self._taken = {_name_given_by(each) for each in ast.walk(module)}
        self._needed: dict[str, Edit] = {}
        self._meanings = dict(_meanings(self._statements))  # for each imported name, its full name
        # Those in a function or under a `try` can be read, but are not relied on for a further function.
        self._all_meanings = dict(_meanings(list(ast.walk(module)))) | self._meanings

    @property
    def edits(self) -> list[Edit]:
        """Those that the names given so far need."""
        return list(self._needed.values())

    @property
    def has_numpy(self) -> bool:
        return any(each.partition(".")[0] == NUMPY for each in self._all_meanings.values()) or NUMPY in self._starred

    def full_name(self, node: ast.AST) -> str:
        """Such as `numpy.linalg.norm`. Empty unless it was imported."""
        if isinstance(node, ast.Attribute):
            owner = self.full_name(node.value)
            return f"{owner}.{node.attr}" if owner else ""
        if not isinstance(node, ast.Name):
            return ""
        if node.id in self._all_meanings:
            return self._all_meanings[node.id]
        for module in reversed(self._starred):
            if node.id in _TABLES[module].values() or f"{module}.{node.id}" in _CONSTANTS:
                return f"{module}.{node.id}"
        return ""

    def is_sure(self, name: str) -> bool:
        """Whether it is imported at the top, under no condition."""
        return name in self._meanings

    def is_constant(self, node: ast.AST) -> bool:
        """Whether it is pi or the like."""
        return self.full_name(node) in _CONSTANTS

    def name(self, operation: str, is_for_arrays: bool) -> str:
        if not is_for_arrays and operation in _BUILT_IN:
            return operation
        for module in (NUMPY, SPECIAL, MATH) if is_for_arrays else (MATH, NUMPY, SPECIAL):
            if operation in _TABLES[module]:
                return self._member(module, _TABLES[module][operation])
        return operation

    @property
    def _starred(self) -> list[str]:
        """The modules whose every name is imported, in order."""
        statements = (each for each in self._statements if isinstance(each, ast.ImportFrom))
        return [each.module for each in statements if each.names[0].name == "*" and each.module in _TABLES]

    def _member(self, module: str, function: str) -> str:
        full = f"{module}.{function}"
        for own, meaning in sorted(self._meanings.items(), key=lambda each: -len(each[1])):
            if full == meaning or (full.startswith(f"{meaning}.") and self._has_imported(module)):
                return own + full.removeprefix(meaning)
        if self.full_name(ast.Name(function)) == full and function not in self._taken:
            return function
        is_free = function.isidentifier() and function not in {*self._taken, *self._all_meanings, *_BUILT_IN}
        for statement in self._statements if is_free else ():
            if isinstance(statement, ast.ImportFrom) and statement.module == module and statement.names[0].name != "*":
                later = next((each for each in statement.names if each.name > function), None)
                span = self._span(later or statement.names[-1])
                if not later:
                    self._needed[full] = Edit(end_of(span), f", {function}")
                elif self._lines[span.line - 1].strip(" \t,") == ast.unparse(later):  # one name to a line
                    indent = self._lines[span.line - 1][: span.column - 1]
                    self._needed[full] = Edit(start_of(span), f"{function},{self._line_ending}{indent}")
                else:
                    self._needed[full] = Edit(start_of(span), f"{function}, ")
                return function
        text, own = _NEW_IMPORTS[module]
        if own in self._taken or self._all_meanings.get(own, module) != module:  # the name means something else here
            own = f"_{module.rpartition('.')[2]}"
            text = f"import {module} as {own}"
        self._needed[module] = self._new_import(text, is_first=module == MATH)
        return f"{own}.{function}"

    def _has_imported(self, module: str) -> bool:
        return module != SPECIAL or any("special" in ast.unparse(each) for each in self._statements)

    def _new_import(self, text: str, is_first: bool) -> Edit:
        """Among the imports at the top; or else below the docstring and the opening comments."""
        body = self._module.body
        leading = list(takewhile(lambda each: each in self._statements, body[1:] if _has_docstring(body) else body))
        plain = [each for each in leading if getattr(each, "module", "") != "__future__"]
        if plain and is_first:
            line = self._span(plain[0]).line
        elif leading or _has_docstring(body):
            line = self._span((leading or body)[-1 if leading else 0]).end_line + 1
            text = text if plain else self._line_ending + text
        else:
            line = min(self._span(each).line for each in [body[0], *getattr(body[0], "decorator_list", ())])
            while line > 1 and self._belongs_to_what_follows(line - 1):
                line -= 1
            text += self._line_ending * 2
        return Edit(Span(line, 1, line, 1, self._span(body[0]).file), text + self._line_ending)

    def _belongs_to_what_follows(self, number: int) -> bool:
        line = self._lines[number - 1]
        return line.lstrip().startswith("#") and not (number <= 2 and _MUST_STAY_ON_TOP.match(line))


def in_namespace(namespace: str, operation: str) -> str:
    """For a library that has NumPy's names, such as the `xp` of the array API."""
    return f"{namespace}.{_IN_NUMPY.get(operation) or _IN_MATH.get(operation, operation)}"


def _meanings(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from ((alias.asname or alias.name, f"{module}.{alias.name}") for alias in node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                first = alias.name.partition(".")[0]
                yield alias.asname or first, alias.name if alias.asname else first


def _name_given_by(node: ast.AST) -> str:
    """Other than by an import."""
    if isinstance(node, ast.Name):
        return "" if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.arg):
        return node.arg
    return node.name if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) else ""


def _has_docstring(body: Sequence[ast.stmt]) -> bool:
    return isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant)
