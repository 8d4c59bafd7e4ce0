"""Finds arguments to call a function with: in the examples of its docstring, or among calls that were recorded."""

import ast
import contextlib
import inspect
import math
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .arguments import packed
from .describing import innermost
from .lifting import signature_of
from .recording import recorded_calls

# A vector or a small matrix is varied element by element. A longer array is data, or many points at once.
ELEMENT_LIMIT = 16
# An argument that is passed along with every request stays small.
_PICKLE_LIMIT = 100_000
# If the first example cannot be lifted, another may take another path.
_EXAMPLE_LIMIT = 4

Arguments = dict[str, Any]


def examples_of(function: Callable[..., Any], calls: str | None) -> list[dict[str, Any]]:
    """Each has `inputs`, with the `values` of their elements, and the other `arguments`. `calls` is a recording."""
    found: list[dict[str, Any]] = []
    for arguments in _candidates(function, calls):
        with contextlib.suppress(pickle.PicklingError, TypeError, AttributeError):  # an argument cannot be passed on
            if (example := _example(function, arguments)) and example not in found:
                found.append(example)
        if len(found) == _EXAMPLE_LIMIT:
            break
    return found


def _candidates(function: Callable[..., Any], calls: str | None) -> Iterator[Arguments]:
    yield from _documented(function)
    if calls:
        parameters = signature_of(function).parameters
        for call in recorded_calls(calls, innermost(function).__code__):
            yield {name: value for name, value in call.items() if not _is_default(value, parameters.get(name))}


def _is_default(value: Any, parameter: inspect.Parameter | None) -> bool:
    """A recording has every parameter, whether or not the caller gave it."""
    if parameter is None or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return not value
    return type(value) is type(parameter.default) and repr(value) == repr(parameter.default)


def _documented(function: Callable[..., Any]) -> Iterator[Arguments]:
    """The function itself is not called, and of the other statements only those that give its arguments are run."""
    import doctest

    inner = innermost(function)
    package = sys.modules.get(inner.__module__.partition(".")[0])
    scope = {**vars(package or sys), **inner.__globals__}
    if "numpy" in sys.modules:
        scope.setdefault("np", sys.modules["numpy"])
    docstring = inspect.getdoc(function) or ""
    for directive in re.findall(r"#\s*doctest:(.*)", docstring):
        for flag in re.findall(r"\w+", directive):
            doctest.register_optionflag(flag)  # a plugin's, such as FLOAT_CMP, would make the parser refuse it all
    try:
        shown = doctest.DocTestParser().get_examples(docstring)
    except ValueError:
        return
    earlier: list[ast.stmt] = []
    for example in shown:
        if example.options.get(doctest.SKIP):
            continue
        try:
            statements = ast.parse(example.source).body
        except SyntaxError:
            continue
        for statement in statements:
            for node in ast.walk(statement) if example.exc_msg is None else ():
                if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == inner.__name__:
                    with contextlib.suppress(Exception):  # an example need not work
                        yield _arguments_of(node, function, earlier, dict(scope))
            earlier.append(statement)


def _arguments_of(call: ast.Call, function: Any, earlier: list[ast.stmt], scope: dict[str, Any]) -> Arguments:
    binding = ast.Call(ast.Name("__bind__", ast.Load()), call.args, call.keywords)
    wanted, needed = _names(binding, ast.Load), []
    for statement in reversed(earlier):
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            gives = {(each.asname or each.name).partition(".")[0] for each in statement.names}
        else:
            gives = _names(statement, ast.Store) | {getattr(statement, "name", "")}
        if gives & (wanted | {"*"}):
            needed.append(statement)
            wanted |= _names(statement, ast.Load)
    exec(compile(ast.Module(needed[::-1], []), "<example>", "exec"), scope)
    signature = signature_of(function)
    code = compile(ast.fix_missing_locations(ast.Expression(binding)), "<example>", "eval")
    arguments: Arguments = {}
    for name, value in eval(code, {**scope, "__bind__": signature.bind}).arguments.items():
        kind = signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            raise TypeError("such arguments have no names")
        arguments.update(value if kind is inspect.Parameter.VAR_KEYWORD else {name: value})
    return arguments


def _names(node: ast.AST, use: type) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, use)}


def _example(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    parameters, inputs, others = signature_of(function).parameters, [], {}
    for name, value in arguments.items():
        if type(value) is int and name in parameters and parameters[name].annotation in (float, "float"):
            value = float(value)
        if spec := _input(value):
            inputs.append({"name": name, **spec})
        else:
            others[name] = packed(value)
    is_small = all(len(each.get("pickle", each["code"])) < _PICKLE_LIMIT for each in others.values())
    return {"inputs": inputs, "arguments": others} if inputs and is_small else None


def _input(value: Any) -> dict[str, Any] | None:
    """None unless it is a float, or a few floats in a list, tuple or array. A zero gives no size to vary about."""
    container = type(value).__name__ if type(value) in (list, tuple) else "array"
    if type(value).__name__ == "ndarray" and value.dtype == float and value.ndim <= 2:
        shape, values = list(value.shape), value.ravel().tolist()
    elif container != "array":
        shape, values = [len(value)], list(value)
    else:
        shape, values = [], [value]
    if len(values) <= ELEMENT_LIMIT and all(isinstance(each, float) and math.isfinite(each) for each in values):
        return {"shape": shape, "container": container, "values": list(map(float, values))} if any(values) else None
    return None
