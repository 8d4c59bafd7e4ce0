"""How a Python file names the functions of `math`, NumPy and SciPy, and the imports that a further one needs."""

import ast
from collections.abc import Callable, Iterator

from aporia.ir.operators import LIBRARY
from aporia.source.edits import Edit
from aporia.source.spans import Span, end_of

MATH, NUMPY, SPECIAL = "math", "numpy", "scipy.special"
_NEW_IMPORTS = {
    MATH: ("import math", "math"),
    NUMPY: ("import numpy as np", "np"),
    SPECIAL: ("from scipy import special", "special"),
}
_BUILT_IN = ("abs", "min", "max", "sum", "len")
_IN_MATH = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "copysign", "fma", "fsum")},
    **{name: name for name, library in LIBRARY.items() if library.c} | {"ln": "log"},
}
_IN_NUMPY = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "copysign", "sign", "abs", "where", "clip")},
    **{name: name for name in ("sum", "mean", "dot", "cross")},
    **{name: library.numpy for name, library in LIBRARY.items() if library.numpy},
    **{"min": "minimum", "max": "maximum", "largest": "max", "smallest": "min", "norm": "linalg.norm"},
}
_IN_SPECIAL = {
    **{name: name for name in ("erf", "erfc", "gamma", "i0", "i1", "k0", "k1", "i0e", "i1e", "k0e", "k1e")},
    **{name: library.scipy for name, library in LIBRARY.items() if library.scipy} | {"lgamma": "gammaln"},
}
# For each of those names, the operation.
OPERATIONS = {own: name for table in (_IN_SPECIAL, _IN_NUMPY, _IN_MATH) for name, own in table.items()} | {
    "fabs": "abs"
}
ONLY_IN_SCIPY = frozenset(_IN_SPECIAL.keys() - _IN_MATH.keys() - _IN_NUMPY.keys())


class Imports:
    def __init__(self, module: ast.Module, span: Callable[[ast.AST], Span], line_ending: str) -> None:
        self._module, self._span, self._line_ending = module, span, line_ending
        self._statements = [each for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)]
        self._taken = {each.id for each in ast.walk(module) if isinstance(each, ast.Name)}
        self._needed: dict[str, Edit] = {}
        self.meanings = dict(self._meanings())  # for each imported name, its full name

    @property
    def edits(self) -> list[Edit]:
        """Those that the names given so far need."""
        return list(self._needed.values())

    def modules_in(self, node: ast.AST) -> set[str]:
        """Of those whose functions it calls, or whose other members it reads."""
        full = (self.meanings.get(each.id, "") for each in ast.walk(node) if isinstance(each, ast.Name))
        return {each.partition(".")[0] for each in full}

    def name(self, operation: str, is_for_arrays: bool) -> str:
        if not is_for_arrays and operation in _BUILT_IN:
            return operation
        tables = [(NUMPY, _IN_NUMPY), (SPECIAL, _IN_SPECIAL), (MATH, _IN_MATH)]
        for module, table in tables if is_for_arrays else [tables[2], tables[0], tables[1]]:
            if operation in table:
                return self._member(module, table[operation])
        return operation

    def _member(self, module: str, function: str) -> str:
        full = f"{module}.{function}"
        for own, meaning in sorted(self.meanings.items(), key=lambda each: -len(each[1])):
            if full == meaning or (full.startswith(f"{meaning}.") and self._has_imported(module)):
                return own + full.removeprefix(meaning)
        for statement in self._statements:
            is_from = isinstance(statement, ast.ImportFrom) and statement.module == module
            if is_from and function not in self._taken and function.isidentifier():
                if statement.names[0].name != "*":
                    later = next((each for each in statement.names if each.name > function), None)
                    span = self._span(later or statement.names[-1])
                    start = span._replace(end_line=span.line, end_column=span.column)
                    self._needed[full] = Edit(start, f"{function}, ") if later else Edit(end_of(span), f", {function}")
                return function
        text, own = _NEW_IMPORTS[module]
        self._needed[module] = self._new_import(text, is_first=module == MATH)
        return f"{own}.{function}"

    def _has_imported(self, module: str) -> bool:
        return module != SPECIAL or any("special" in ast.unparse(each) for each in self._statements)

    def _new_import(self, text: str, is_first: bool) -> Edit:
        plain = [each for each in self._statements if getattr(each, "module", "") != "__future__"]
        if plain and is_first:
            line = self._span(plain[0]).line
        elif before := self._statements[-1:] or self._module.body[: bool(ast.get_docstring(self._module))]:
            line = self._span(before[0]).end_line + 1
            text = text if plain else self._line_ending + text
        else:
            line, text = 1, text + self._line_ending * 2
        return Edit(Span(line, 1, line, 1, self._span(self._module.body[0]).file), text + self._line_ending)

    def _meanings(self) -> Iterator[tuple[str, str]]:
        for statement in self._statements:
            for alias in statement.names:
                if isinstance(statement, ast.ImportFrom):
                    yield alias.asname or alias.name, f"{statement.module}.{alias.name}"
                else:
                    first = alias.name.partition(".")[0]
                    yield alias.asname or first, alias.name if alias.asname else first
