"""What a function's docstring, annotations and body say about each of its parameters."""

import ast
import contextlib
import inspect
import re
import sys
import textwrap
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from types import FunctionType
from typing import Any, Literal

from .choices import strings_tested
from .describing import alternatives_in, annotation_of, innermost
from .lifting.sources import signature_of

Form = Literal["", "real", "whole", "vector", "matrix", "other"]

# How many elements a vector or the side of a matrix is given, where nothing says.
_USUAL_LENGTH, _USUAL_ROWS = 3, 4
# A whole number or a default with such a name chooses a method or tunes it, and is no quantity.
_SETTING = re.compile(
    r"axis|axes|dim|ndim|mode|method|kind|type|flag|option|index|idx|seed|verbose|ddof|when|size|shape|side|case|"
    r"dtype|decimals|digits|precision|sign|eps|epsilon|\w*(tol|tolerance|iter|iters|iterations|_type|_mode|_index|_id|bits)"
)
_ACTION = re.compile(
    r"(save|write|dump|export|store|delete|remove|clear|reset|download|upload|send|plot|draw|show|print|main)(_|$)"
)
# A parameter is followed into a helper, and into that one's helpers.
_HELPER_DEPTH = 2

_COUNT_NAME = re.compile(r"[nN]|n_\w+|N_\w+|num\w*|\w*_?count|n(steps|terms|points|iter)|order|degree|steps|terms")
_SAMPLE_NAME = re.compile(r"data|samples|observations|coefficients|coeffs|weights")
_SHAPE = re.compile(r"\([2-6],( ?[2-6])?\)|\b[2-6]( ?x ?|-by-)[2-6]\b|\b[2-6][ -]element|shape \(?[2-6]\b")
# Any number of vectors or matrices, as in `(..., 4, 4)` or `(n, 3)`.
_ROWS = re.compile(r"\((\.\.\.|[A-Za-z]\w*), ?([2-8](, ?[2-4])?)\)")
_ITEMS = re.compile(r"(?i)\b(?:list|tuple|sequence|iterable|array|collection)(?: of|\[)((?:\W*[\w.]+){1,3})")
_REDUCTIONS = {"len", "sum", "fsum", "mean", "std", "var", "dot", "cross", "norm", "cumsum", "diff", "zip", "enumerate"}
_GREEK_ANGLE = re.compile(r"(theta|phi|psi)(_|\d|$)")
_TRIGONOMETRY = re.compile(r"\b(sin|cos|tan|radians|deg2rad)d?\(")
_OF_ANGLES = {"sin": "radians", "cos": "radians", "tan": "radians", "radians": "degrees", "deg2rad": "degrees"}
_ARRAY_ATTRIBUTES = {"T", "dot", "sum", "mean", "std", "var", "max", "min", "copy", "astype", "reshape", "ravel"}
_ARRAY_ATTRIBUTES |= {"abs", "clamp", "clip", "exp", "log", "pow", "sqrt", "view", "unsqueeze", "flatten", "norm"}
_ARRAY_ATTRIBUTES |= {"transpose", "flat", "tolist", "cumsum", "prod", "squeeze"}
_NUMBER_ATTRIBUTES = {*dir(float), "conj", "shape", "ndim", "size", "dtype", "device"}
_NUMBER_ATTRIBUTES |= {"units", "unit", "to", "m_as", "value", "magnitude"}
# The first pattern that a type matches gives its form. Most numerical code says "array" of what may be one number.
_FORMS_OF_TYPES: tuple[tuple[str, Form], ...] = (
    (r"^(typing\.optional\[)?(\w+\.)?literal\[", "other"),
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
    length: int = _USUAL_LENGTH  # of a vector, or of a matrix's side
    rows: int = 0  # of a matrix that is not square
    is_declared: bool = False  # its form comes from an annotation or the docstring
    unit: str = ""  # of an annotation that is one of astropy's units
    is_called: bool = False
    is_complex: bool = False  # as its type says, or as the body reads its imaginary part
    annotation: Any = None
    type_text: str = ""  # as annotated, and as documented
    choices: list[object] = field(default_factory=list)  # strings that the body tests for, or that its entry quotes
    members: set[str] = field(default_factory=set)  # the attributes that the body reads, where no number has them
    fields: list[str] = field(default_factory=list)  # those that it does not call, and the keys that it reads
    item_text: str = ""  # what is written of the type of its items, if it is a list
    item_members: set[str] = field(default_factory=set)  # as `members`, of those items

    @property
    def shape(self) -> tuple[int, ...]:
        return {"vector": (self.length,), "matrix": (self.rows or self.length, self.length)}.get(self.form, ())

    @property
    def has_whole_elements(self) -> bool:
        return bool(re.search(r"\[int[],]|of int", self.type_text))


def is_setting(name: str) -> bool:
    return bool(_SETTING.fullmatch(name))


def is_action(name: str) -> bool:
    """Whether a function is named for doing something rather than for computing it."""
    return bool(_ACTION.match(name))


def usages_of(function: Callable[..., Any]) -> dict[str, Usage]:
    """A class stands for its constructor. Raises `TypeError` or `ValueError` if it is compiled."""
    if isinstance(function, type):
        return dict(_usages_of_class(function))
    return _usages(function, signature_of(function), inspect.getdoc(function) or "", _HELPER_DEPTH)


@cache
def _usages_of_class(kind: Any) -> dict[str, Usage]:
    """What its methods do with an attribute tells of the parameter that is stored in it."""
    constructor = kind.__init__ if inspect.isfunction(kind.__init__) else kind.__new__
    inherited = (inspect.cleandoc(each.__doc__ or "") for each in kind.__mro__[:-1])
    docstring = "\n".join([inspect.getdoc(constructor) or "", *inherited])
    usages = _usages(constructor, signature_of(kind), docstring, _HELPER_DEPTH)
    tree = tree_of(constructor)
    stored = {name: name for name in usages} if tree is None else {}  # as in a dataclass
    for node in ast.walk(tree) if tree else ():
        match node:
            case ast.Assign([ast.Attribute(ast.Name("self"), attribute)], ast.Name(name)) if name in usages:
                stored[name] = attribute
    methods = [getattr(each, "fget", each) for owner in kind.__mro__ for each in vars(owner).values()]
    methods = [each for each in methods if inspect.isfunction(each)]
    for name, attribute in stored.items():
        if not (usages[name].form or usages[name].is_declared):
            trees = filter(None, (tree_of(each) for each in methods if attribute in each.__code__.co_names))
            _read_body([node for each in trees for node in ast.walk(each)], name, usages[name], attribute)
    return usages


@lru_cache(maxsize=256)
def _usages_of_helper(helper: FunctionType, depth: int) -> dict[str, Usage]:
    return _usages(helper, signature_of(helper), inspect.getdoc(helper) or "", depth)


def _passed_to_helpers(nodes: list[ast.AST], name: str, function: Any, depth: int) -> Iterator[Usage]:
    """How the functions of its package that are given a parameter use it."""
    names = getattr(innermost(function), "__globals__", {})
    for call in (each for each in nodes if isinstance(each, ast.Call) and isinstance(each.func, ast.Name)):
        given = [*enumerate(call.args), *((each.arg, each.value) for each in call.keywords)]
        places = [place for place, each in given if isinstance(each, ast.Name) and each.id == name]
        helper = names.get(ast.unparse(call.func)) if places else None
        if inspect.isfunction(helper) and _package_of(helper) == _package_of(innermost(function)):
            with contextlib.suppress(LookupError, TypeError, ValueError):  # it goes into `*args`
                usages = _usages_of_helper(helper, depth - 1)
                yield list(usages.values())[places[0]] if isinstance(places[0], int) else usages[str(places[0])]


def _package_of(function: Any) -> str:
    return str(function.__module__).partition(".")[0]


def _add_helpers_usage(usage: Usage, helpers: Usage) -> None:
    """Only for what is no number: trials find the shape that a helper wants. It may yet take a number too."""
    if helpers.form == "other":
        usage.is_called |= helpers.is_called
        usage.fields += [each for each in helpers.fields if each not in usage.fields]
        usage.choices += helpers.choices
        usage.members |= helpers.members


def _annotated_unit(annotation: Any) -> str:
    """That of `u.m`, or of `u.Quantity[u.m]`."""
    units = sys.modules.get("astropy.units")
    marks = [annotation, *getattr(annotation, "__metadata__", ())]
    marks += [mark for each in typing.get_args(annotation) for mark in getattr(each, "__metadata__", ())]
    if not units or float in alternatives_in(annotation):
        return ""
    return next((astropy_text(each) for each in marks if isinstance(each, units.UnitBase)), "")


def _usages(function: Any, signature: inspect.Signature, docstring: str, depth: int) -> dict[str, Usage]:
    tree = tree_of(function)
    nodes = list(ast.walk(tree)) if tree else []
    tested = strings_tested(tree, getattr(innermost(function), "__globals__", {})) if tree else {}
    usages = {}
    for name, parameter in signature.parameters.items():
        documented_type, about = _entry(docstring, name)
        annotation = "" if parameter.annotation is parameter.empty else _type_text(parameter.annotation)
        declared = _form_of_type(annotation) or _form_of_type(documented_type)
        usage = usages[name] = Usage(about, declared, is_declared=bool(declared))
        usage.annotation, usage.type_text = annotation_of(parameter, function), f"{annotation} {documented_type}"
        if re.search(r"\bbool", usage.type_text) and declared == "other":
            usage.choices += [True, False]
        usage.is_complex = "complex" in usage.type_text and "float" not in usage.type_text
        if pair := re.match(r"(typing\.)?tuple\[((float|int), )+(float|int)\]", annotation.lower()):
            usage.length = pair[0].count(",") + 1
        if unit := _annotated_unit(usage.annotation):
            usage.unit, usage.form = unit, "real"
        if not declared and re.search(r"\(integer\b|^(an )?integer\b", about.lower()):
            usage.form = "whole"
        if items := _ITEMS.search(f"{usage.type_text} {about[:80]}"):
            usage.item_text = "" if re.search(r"float|number", items[1]) else items[1]
        if shape := _SHAPE.search(documented_type) or _SHAPE.match(re.sub(r".*ndarray |^An? ", "", about)):
            sizes = [int(size) for size in re.findall(r"\d+", shape[0])]
            usage.form, usage.length = "matrix" if len(sizes) == 2 else "vector", sizes[0]
        elif rows := _ROWS.search(documented_type):
            sizes = [int(size) for size in re.findall(r"\d+", rows[2])]
            usage.form, usage.length = "vector" if rows[1] == "..." and len(sizes) == 1 else "matrix", sizes[-1]
            usage.rows = 0 if len(sizes) == 2 else min(_USUAL_ROWS, 16 // sizes[-1])
        if tree:
            _read_body(nodes, name, usage)
            if strings := tested.get(name):
                usage.form, usage.choices = "other", [*strings, *usage.choices]
            if depth and (usage.form == "other" or not (usage.form or usage.type_text.strip())):
                for helpers in _passed_to_helpers(nodes, name, function, depth):
                    _add_helpers_usage(usage, helpers)
        # A Greek letter is as often a parameter as an angle.
        if tree and _GREEK_ANGLE.match(name) and "angle" not in usage.about and _TRIGONOMETRY.search(ast.unparse(tree)):
            usage.about = f"angle; {usage.about}"
        if usage.form == "other":
            usage.choices += re.findall(r"""["'`]([\w.+-]+)["'`]""", f"{documented_type} {about}")
        if not usage.form and _COUNT_NAME.fullmatch(name):
            usage.form = "whole"
        if not usage.form and _SAMPLE_NAME.fullmatch(name):
            usage.form = "vector"
    return usages


def tree_of(function: Callable[..., Any]) -> ast.FunctionDef | None:
    inner = innermost(function)
    return _tree_of_function(inner) if inspect.isfunction(inner) else None


@lru_cache(maxsize=64)
def _tree_of_function(function: FunctionType) -> ast.FunctionDef | None:
    try:
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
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
    apart = re.search(rf"^ *:type {re.escape(name)}:(.*)", docstring, re.MULTILINE)
    return (kind or (apart[1] if apart else "")).strip(), " ".join(f"{match['rest']} {match['below']}".split())


def _type_text(annotation: Any) -> str:
    return annotation.__name__ if type(annotation) is type else str(annotation)


def _form_of_type(text: str) -> Form:
    return next((form for pattern, form in _FORMS_OF_TYPES if re.search(pattern, text.lower())), "")


def _read_body(nodes: list[ast.AST], name: str, usage: Usage, stored_as: str = "") -> None:
    """What the body does with a parameter, or with the attribute that holds it, outweighs what is written about it."""

    def is_it(node: ast.AST) -> bool:
        if stored_as:
            return isinstance(node, ast.Attribute) and node.attr == stored_as and isinstance(node.value, ast.Name)
        return isinstance(node, ast.Name) and node.id == name

    loops = (node for node in nodes if isinstance(node, ast.For | ast.comprehension) and is_it(node.iter))
    loop_variables = {each.target.id for each in loops if isinstance(each.target, ast.Name)}

    def is_item(node: ast.AST) -> bool:
        if isinstance(node, ast.Subscript):
            return is_it(node.value) and not isinstance(getattr(node.slice, "value", None), str)
        return isinstance(node, ast.Name) and node.id in loop_variables

    # One whose type is tested may come in several forms, of which a plain number is usually one.
    is_tested = any(
        isinstance(node, ast.Call) and any(map(is_it, node.args[:1])) and ast.unparse(node.func) == "isinstance"
        for node in nodes
    )
    # So may one that is converted, as by `points = Points(points)`.
    is_tested |= not stored_as and any(isinstance(node, ast.Assign) and is_it(node.targets[0]) for node in nodes)
    is_tested |= any(isinstance(node, ast.Name) and node.id in ("hasattr", "AttributeError") for node in nodes)
    calls = (node.func for node in nodes if isinstance(node, ast.Call))
    methods = {each.attr for each in calls if isinstance(each, ast.Attribute)}
    for node in nodes:
        match node:
            case ast.Subscript(value, ast.Constant(str(key))) | ast.Call(
                ast.Attribute(value, "get" | "pop"), [ast.Constant(str(key)), *_]
            ) if is_it(value):
                usage.form = "other"
                usage.fields += [key] if key.isidentifier() and key not in usage.fields else []
            case ast.Call(callee) if is_it(callee):
                usage.form, usage.is_called = "other", True
            case ast.Call(ast.Name(called) | ast.Attribute(_, called), [operand]) if called in _OF_ANGLES:
                # A single letter is the variable of a mathematical function, whatever is done with it.
                if is_it(operand) and len(name) > 1 and not usage.about:
                    usage.about = f"angle, in {_OF_ANGLES[called]}"
            case ast.Call(ast.Name("isinstance"), [tested, kinds]) if is_it(tested):
                usage.type_text += f" {ast.unparse(kinds)}"
            case ast.Call(ast.Name("isinstance"), [tested, kinds]) if is_item(tested):
                usage.item_text += f" {ast.unparse(kinds)}"
            case ast.Attribute(value, attribute) if is_item(value):
                usage.item_members |= {attribute} - _NUMBER_ATTRIBUTES - _ARRAY_ATTRIBUTES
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
            case ast.Attribute(value, "imag") if is_it(value):
                usage.is_complex = True
            case ast.Attribute(value, attribute) if is_it(value) and attribute not in _NUMBER_ATTRIBUTES:
                if attribute not in _ARRAY_ATTRIBUTES:
                    usage.members.add(attribute)
                    usage.fields += [] if attribute in (*usage.fields, *methods) else [attribute]
                if attribute in _ARRAY_ATTRIBUTES and usage.form in ("", "real"):
                    usage.form = "vector"
                elif attribute not in _ARRAY_ATTRIBUTES and not usage.form and not is_tested:
                    usage.form = "other"


def _read_index(index: ast.expr, usage: Usage) -> None:
    match index:
        case ast.Tuple([first, _]) if ast.unparse(first) != "...":
            usage.form = "matrix"
        case ast.Constant(int(place)) if usage.form != "matrix":
            usage.form, usage.length = "vector", max(usage.length, place + 1)
        case ast.Slice() if not usage.form:
            usage.form = "vector"
        case ast.Name() | ast.BinOp() if not usage.form:
            usage.form = "vector"
