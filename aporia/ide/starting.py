"""The edit that gives a function its first contract."""

import re
from collections.abc import Sequence

from aporia.frontends.contracts import RESULT
from aporia.frontends.outline import Definition, Outline, WrittenParameter
from aporia.source.diagnostics import Fix
from aporia.source.edits import Edit
from aporia.source.spans import Span

_PLACEHOLDER = "[1, 10]"
_USUAL_LENGTH = 3
_ANNOTATION = re.compile(r"""\s*:\s*["']?(?:Annotated\[)?(?:\w+\.)*(\w+)""")
_ARRAY_TYPES = ("list", "List", "tuple", "Tuple", "Sequence", "ndarray", "NDArray", "ArrayLike", "Tensor", "Array")
_FIXED_VALUES = {"bool": "True", "str": '""'}


def starting_contract(source: Outline, definition: Definition, statements: Sequence[str] = ()) -> Fix:
    """Without `statements`, it goes by the types that are written, and its ranges are there to be edited."""
    if not statements:
        needed = (each for each in definition.parameters if not each.has_default and each.name not in ("self", "cls"))
        statements = [_placeholder(source, each) for each in needed] or [f"require finite({RESULT})"]
    top = _top(source, definition)
    text = source.lines[top - 1]
    indent = text[: len(text) - len(text.lstrip())]
    comments = "".join(f"{indent}{source.opener} aporia: {statement}\n" for statement in statements)
    return Fix(f"write a starting contract for `{definition.name}`", (Edit(Span(top, 1, top, 1), comments),))


def _placeholder(source: Outline, parameter: WrittenParameter) -> str:
    name, span = parameter.name, parameter.span
    line = source.lines[span.line - 1]
    before, after = line[: span.column - 1], line[span.end_column - 1 :]
    kind = match[1] if (match := _ANNOTATION.match(after)) else ""
    if kind in _FIXED_VALUES:
        return f"set {name} = {_FIXED_VALUES[kind]}"
    if kind == "int":
        return f"input {name} : count in {_PLACEHOLDER}"
    if sizes := re.match(r"(?:\[\d+\])+", after):  # as C writes them
        return f"input {name}{sizes[0].replace('][', ', ')} in {_PLACEHOLDER}"
    is_array = (
        kind in _ARRAY_TYPES
        or after.startswith("[")
        or re.search(r"\b(double|float|int)\b[\w\s]*\*", before[before.rfind(",") + 1 :])
    )
    return f"input {name}[{_USUAL_LENGTH}] in {_PLACEHOLDER}" if is_array else f"input {name} in {_PLACEHOLDER}"


def _top(source: Outline, definition: Definition) -> int:
    """The line of its first decorator, or in C that of its type."""
    top = definition.span.line
    for line in range(top - 1, 0, -1):
        if not (text := source.lines[line - 1].strip()):
            break
        is_code = not text.startswith(("#", "/", "*")) and not text.endswith("*/")
        if is_code and (below := source.definition_below(line)) and below.span == definition.span:
            top = line
    return top
