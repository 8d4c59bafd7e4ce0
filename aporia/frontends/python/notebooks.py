"""A notebook as one Python text, in which a comment line stands between one cell and the next."""

import ast
import builtins
import re
import warnings
from collections.abc import Iterable
from functools import lru_cache

from aporia.frontends.python.units.project import bound_names
from aporia.source.spans import split_lines

_BETWEEN_CELLS = "\n# %% next cell\n"
# A cell that starts with any other `%%` is not Python, or is not meant to run once.
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time\b|capture\b)")
_FOR_IPYTHON = re.compile(r"([ \t]*)(?:(?:[\w, ]+=[ \t]*)?(?:%+[A-Za-z]|!(?!=))|\?|[\w.]+\?+$)")


def joined(cells: Iterable[str]) -> str:
    return _BETWEEN_CELLS.join(map(_as_python, cells))


def script_for(text: str, line: int) -> str:
    """What runs for the function at this line: its cell, those above, and each below that has a name which they lack.

    The other cells are blanked, so every line keeps its number.
    """
    cells = text.split(_BETWEEN_CELLS)
    own = "\n".join(split_lines(text)[:line]).count(_BETWEEN_CELLS)
    names = [_names_of(cell) for cell in cells]
    kept = set(range(own + 1))
    while True:
        bound, read = (set[str]().union(*(names[index][side] for index in kept)) for side in (0, 1))
        lacking = read - bound - vars(builtins).keys()
        supplier = next((index for index, (binds, _) in enumerate(names) if binds & lacking), None)
        if supplier is None:
            break
        kept.add(supplier)
    blanked = (cell if index in kept else "\n" * cell.count("\n") for index, cell in enumerate(cells))
    return _BETWEEN_CELLS.join(blanked)


@lru_cache(1024)
def _as_python(cell: str) -> str:
    """With as many lines. Those for IPython, such as `%matplotlib inline` and `!pip install`, do nothing."""
    lines = split_lines(cell)
    if _OTHER_LANGUAGE.match(cell):
        return "\n" * (len(lines) - 1)
    if any(map(_FOR_IPYTHON.match, lines)) and _parsed(cell) is None:
        lines = list(map(_as_statement, lines))
    return "\n".join(lines)


def _as_statement(line: str) -> str:
    if not (match := _FOR_IPYTHON.match(line)):
        return line
    if line.lstrip().startswith("%time "):
        return line.replace("%time ", "pass; ", 1)  # which is as long
    return f"{match[1]}pass"


def _names_of(cell: str) -> tuple[set[str], set[str]]:
    """Those that it binds for the notebook, and those that it takes from there."""
    bound, read = set[str](), set[str]()
    for statement in _parsed(cell) or ():
        bound.update(bound_names(statement))
        nodes = list(ast.walk(statement))
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        read |= {node.id for node in nodes if isinstance(node, ast.Name)} - local
    return bound, read


def _parsed(cell: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(cell).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
