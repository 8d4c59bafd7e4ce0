"""The edit that gives a function its first contract."""

import ast
import re
import warnings
from collections.abc import Sequence

from aporia.frontends.contracts import RESULT
from aporia.frontends.outline import Definition, Outline, WrittenParameter
from aporia.source.diagnostics import Fix
from aporia.source.edits import Edit
from aporia.source.spans import Span

_PLACEHOLDER = "[1, 10]"
_USUAL_LENGTH = 3
_LONGEST_ANNOTATION = 200
_WHOLE = re.compile(r"u?int(?:\d*|_|p|eger)")
_NO_NUMBERS = ("dict", "Dict", "Mapping", "set", "Set", "Callable", "Path", "bytes", "DataFrame")
_ARRAY_TYPES = ("list", "List", "tuple", "Tuple", "Sequence", "ndarray", "NDArray", "ArrayLike", "Tensor", "Array")
_FIXED_VALUES = {"bool": "True", "str": '""'}


def starting_contract(source: Outline, definition: Definition, statements: Sequence[str] = ()) -> Fix:
    """Without `statements`, it goes by the types that are written, and its ranges are there to be edited."""
    if not statements:
        needed = (each for each in definition.parameters if not each.has_default and each.name not in ("self", "cls"))
        written = (_placeholder(source, definition, each) for each in needed)
        statements = list(filter(None, written)) or [f"require finite({RESULT})"]
    top = _top(source, definition)
    text = source.lines[top - 1]
    indent = text[: len(text) - len(text.lstrip())]
    comments = "".join(f"{indent}{source.opener} aporia: {statement}\n" for statement in statements)
    return Fix(f"write a starting contract for `{definition.name}`", (Edit(Span(top, 1, top, 1), comments),))


def _placeholder(source: Outline, definition: Definition, parameter: WrittenParameter) -> str:
    """Empty for what is no number. The contract's own error then asks for its value."""
    name, span = parameter.name, parameter.span
    line = source.lines[span.line - 1]
    before, after = line[: span.column - 1], line[span.end_column - 1 :]
    if annotation := _annotation(after):
        return _by_annotation(source, name, annotation)
    if sizes := re.match(r"(?:\[\d+\])+", after):  # as C writes them
        return f"input {name}{sizes[0].replace('][', ', ')} in {_PLACEHOLDER}"
    if after.startswith("[") or re.search(r"\b(double|float|int)\b[\w\s]*\*", before[before.rfind(",") + 1 :]):
        return f"input {name}[{_USUAL_LENGTH}] in {_PLACEHOLDER}"
    rows = source.lines_of(definition.first_line)
    body = "\n".join(source.lines[rows.start - 1 : rows.stop - 1])
    is_count = re.search(rf"\brange\((?:\w+, *)?{re.escape(name)}\b(?![.\[])", body)
    return f"input {name}{' : count' if is_count else ''} in {_PLACEHOLDER}"


def _by_annotation(source: Outline, name: str, annotation: ast.expr) -> str:
    kind, arguments = _parts(annotation)
    if kind == "Literal" and arguments:
        return f"set {name} = {ast.unparse(arguments[0])}"
    if kind in _FIXED_VALUES:
        return f"set {name} = {_FIXED_VALUES[kind]}"
    shape = []
    while kind in _ARRAY_TYPES:
        is_fixed = kind.lower() == "tuple" and arguments and ast.unparse(arguments[-1]) != "..."
        shape.append(len(arguments) if is_fixed else _USUAL_LENGTH)
        kind, arguments = _parts(arguments[0]) if arguments else ("", [])
    is_class = kind and any(re.match(rf"\s*class {kind}\b", line) for line in source.lines)
    if is_class or kind in _NO_NUMBERS or kind in _FIXED_VALUES:
        return ""
    unit = " : count" if _WHOLE.fullmatch(kind) else ""
    return f"input {name}{shape or ''}{unit} in {_PLACEHOLDER}"


def _annotation(after_name: str) -> ast.expr | None:
    """As far as it stands on the line of the name."""
    if not after_name.lstrip().startswith(":"):
        return None
    text = after_name.lstrip()[1:_LONGEST_ANNOTATION]
    for end in re.finditer(r"[,)=#]|$", text):
        if annotation := _expression(text[: end.start()]):
            return annotation
    return _expression(text.partition("[")[0])


def _expression(text: str) -> ast.expr | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        return None


def _parts(annotation: ast.expr | None) -> tuple[str, list[ast.expr]]:
    """A type's bare name and its arguments. Of several types, the first that is not None."""
    match annotation:
        case ast.Constant(str(quoted)):
            return _parts(_expression(quoted))
        case ast.BinOp(left, ast.BitOr(), right):
            return _parts(left) if _parts(left)[0] else _parts(right)
        case ast.Subscript(generic, inside):
            kind, arguments = _parts(generic)[0], inside.elts if isinstance(inside, ast.Tuple) else [inside]
            if kind in ("Optional", "Union", "Annotated"):
                return next((each for each in map(_parts, arguments) if each[0]), ("", []))
            return kind, arguments
        case ast.Name(name) | ast.Attribute(attr=name):
            return name, []
    return "", []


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
