"""What a function's docstring, annotations and body say about each of its parameters."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from .describing import innermost

Form = Literal["", "real", "whole", "vector", "matrix", "other"]

# How many elements a vector or the side of a matrix is given, where nothing says.
USUAL_LENGTH = 3

_COUNT_NAME = re.compile(r"[nN]|n_\w+|N_\w+|num\w*|\w*_?count|n(steps|terms|points|iter)|order|degree|steps|terms")
_SHAPE = re.compile(r"\([2-4],( ?[2-4])?\)|\b[2-4] ?x ?[2-4]\b|\b[2-4][ -]element|shape \(?[2-4]\b")
_REDUCTIONS = {"len", "sum", "fsum", "mean", "std", "var", "dot", "cross", "norm", "cumsum", "diff", "zip", "enumerate"}
_ARRAY_ATTRIBUTES = {"T", "dot", "sum", "mean", "std", "var", "max", "min", "copy", "astype", "reshape", "ravel"}
_ARRAY_ATTRIBUTES |= {"abs", "clamp", "clip", "exp", "log", "pow", "sqrt", "view", "unsqueeze", "flatten", "norm"}
_ARRAY_ATTRIBUTES |= {"transpose", "flat", "tolist", "cumsum", "prod", "squeeze"}
_NUMBER_ATTRIBUTES = {
    "real",
    "imag",
    "conjugate",
    "conj",
    "shape",
    "ndim",
    "size",
    "dtype",
    "device",
    "units",
    "unit",
    "to",
    "m_as",
    "value",
    "magnitude",
}
# The first pattern that a type matches gives its form. Most numerical code says "array" of what may be one number.
_FORMS_OF_TYPES: tuple[tuple[str, Form], ...] = (
    (r"^(typing\.|collections\.abc\.)?(list|tuple|sequence|iterable)\b", "vector"),
    (r"float|real|scalar|numeric|number|double", "real"),
    (r"array|tensor|quantity|series", ""),
    (r"\bint(eger)?\b", "whole"),
    (r"\b(str|string|bool|boolean|dict|mapping|callable|function|path|bytes|dataframe|datetime\w*)\b", "other"),
)


@dataclass
class Usage:
    about: str = ""  # its entry in the docstring
    form: Form = ""  # empty if nothing tells
    length: int = USUAL_LENGTH  # of a vector, or of a matrix's side
    is_declared: bool = False  # its form comes from an annotation or the docstring
    unit: str = ""  # of an annotation that is one of astropy's units
    choice: object = None  # a string that the body compares it with, or True if it is a flag


def usages_of(function: Callable[..., Any], signature: inspect.Signature) -> dict[str, Usage]:
    """A class stands for its constructor."""
    docstring = inspect.getdoc(function) or ""
    if isinstance(function, type):
        owners, function = function.__mro__[:-1], function.__init__  # type: ignore[misc]
        inherited = (inspect.cleandoc(each.__doc__ or "") for each in owners)
        docstring = "\n".join([inspect.getdoc(function) or "", *inherited])
    tree = tree_of(function)
    usages = {}
    for name, parameter in signature.parameters.items():
        documented_type, about = _entry(docstring, name)
        annotation = "" if parameter.annotation is parameter.empty else _type_text(parameter.annotation)
        declared = _form_of_type(annotation) or _form_of_type(documented_type)
        usage = usages[name] = Usage(about, declared, is_declared=bool(declared))
        if re.search(r"\bbool", annotation + documented_type):
            usage.choice = True
        if type(parameter.annotation).__module__.startswith("astropy.units") and hasattr(parameter.annotation, "bases"):
            usage.unit, usage.form = astropy_text(parameter.annotation), "real"
        if shape := _SHAPE.search(documented_type):
            sizes = [int(size) for size in re.findall(r"\d+", shape[0])]
            usage.form, usage.length = "matrix" if len(sizes) == 2 else "vector", sizes[0]
        if tree:
            _read_body(tree, name, usage)
        if not usage.form and _COUNT_NAME.fullmatch(name):
            usage.form = "whole"
    return usages


def tree_of(function: Callable[..., Any]) -> ast.FunctionDef | None:
    try:
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(innermost(function)))).body
    except (OSError, TypeError, SyntaxError, ValueError):
        return None
    return tree if isinstance(tree, ast.FunctionDef) else None


def astropy_text(unit: Any) -> str:
    """As a contract spells it."""
    names = [str(base).replace("deg_C", "degC") for base in unit.bases]
    return "*".join(name if power == 1 else f"{name}^({power})" for name, power in zip(names, unit.powers, strict=True))


def _entry(docstring: str, name: str) -> tuple[str, str]:
    """A parameter's type and description, in NumPy's, Google's or Sphinx's style."""
    start = rf"^(?P<indent> *)(?::param (?P<before>\S+ )?|[-*] )?(?:\w+, )*{re.escape(name)}(?:, \w+)*"
    head = r" *(?:\((?P<bracketed>[^)\n]*)\) *)?(?::|--?)(?P<rest>.*)"
    match = re.search(start + head + r"(?P<below>(?:\n(?P=indent) +.*)*)", docstring, re.MULTILINE)
    if not match:
        return "", ""
    is_numpy_style = bool(re.search(r"^ *Parameters\n *-{3,}", docstring, re.MULTILINE))
    kind = match["before"] or match["bracketed"] or (match["rest"] if is_numpy_style else "")
    return kind.strip(), " ".join(f"{match['rest']} {match['below']}".split())


def _type_text(annotation: Any) -> str:
    return annotation.__name__ if type(annotation) is type else str(annotation)


def _form_of_type(text: str) -> Form:
    return next((form for pattern, form in _FORMS_OF_TYPES if re.search(pattern, text.lower())), "")


def _read_body(tree: ast.FunctionDef, name: str, usage: Usage) -> None:
    """What the body does with a parameter outweighs what is written about it."""

    def is_it(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == name

    # One whose type is tested may come in several forms, of which a plain number is usually one.
    is_tested = any(
        isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance" and any(map(is_it, node.args[:1]))
        for node in ast.walk(tree)
    )
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, _, [right]) if is_it(left) and usage.choice is None:
                options = right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]
                if options and isinstance(options[0], ast.Constant) and isinstance(options[0].value, str):
                    usage.form, usage.choice = "other", options[0].value
            case ast.Call(callee) if is_it(callee):
                usage.form = "other"
            case ast.Call(ast.Name("range"), arguments) if any(map(is_it, arguments)):
                usage.form = "whole"
            case ast.Call(ast.Name(called) | ast.Attribute(_, called), arguments) if called in _REDUCTIONS:
                if any(map(is_it, arguments)) and usage.form in ("", "real"):
                    usage.form = "vector"
            case ast.For(_, iterated) | ast.comprehension(_, iterated) if is_it(iterated) and usage.form != "other":
                usage.form = "vector"
            case ast.Assign([ast.Tuple(parts)], value) if is_it(value):
                usage.form, usage.length = "vector", len(parts)
            case ast.Subscript(value, index) if is_it(value) and usage.form != "other":
                _read_index(index, usage)
            case ast.Subscript(ast.Subscript(value)) if is_it(value) and usage.form != "other":
                usage.form = "matrix"
            case ast.Attribute(value, attribute) if is_it(value) and attribute not in _NUMBER_ATTRIBUTES:
                if attribute in _ARRAY_ATTRIBUTES and usage.form in ("", "real"):
                    usage.form = "vector"
                elif attribute not in _ARRAY_ATTRIBUTES and not usage.form and not is_tested:
                    usage.form = "other"


def _read_index(index: ast.expr, usage: Usage) -> None:
    match index:
        case ast.Constant(str()):
            usage.form = "other"
        case ast.Tuple([first, _]) if ast.unparse(first) != "...":
            usage.form = "matrix"
        case ast.Constant(int(place)) if usage.form != "matrix":
            usage.form, usage.length = "vector", max(usage.length, place + 1)
        case ast.Slice() if not usage.form:
            usage.form = "vector"
        case ast.Name() | ast.BinOp() if not usage.form:
            usage.form = "vector"
