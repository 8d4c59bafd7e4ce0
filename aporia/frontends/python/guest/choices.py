"""The strings that code expects in a variable, such as the names of its methods."""

import ast
import inspect
import re
import sys
from functools import cache
from typing import Any

_VARIABLE = re.compile(r"(\w+)(\.(lower|upper|strip|casefold)\(\))*")


def strings_by_name(home: dict[str, Any]) -> dict[str, list[str]]:
    """For each name, the strings that a module's code tests it for or gives it as a default."""
    return _strings_of_module(home["__name__"])


@cache
def _strings_of_module(name: str) -> dict[str, list[str]]:
    try:
        module = sys.modules[name]
        return strings_tested(ast.parse(inspect.getsource(module)), vars(module))
    except (KeyError, OSError, TypeError, SyntaxError):
        return {}


def strings_tested(tree: ast.AST, names: dict[str, Any]) -> dict[str, list[str]]:
    """By variable. `names` has the tables in which one may be looked up."""
    assigned = {ast.unparse(node.targets[0]): node.value for node in ast.walk(tree) if isinstance(node, ast.Assign)}

    def strings_in(node: ast.AST | None) -> list[str]:
        match node:
            case ast.Constant(str(text)):
                return [text]
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts) | ast.Dict(parts):
                return [each.value for each in parts if isinstance(each, ast.Constant) and isinstance(each.value, str)]
            case ast.Name(name) if type(names.get(name)) is str:
                return [names[name]]
            case ast.Name(name) if type(names.get(name)) in (dict, list, tuple):
                return [each for each in names[name] if type(each) is str]
            case ast.Name(name) if not isinstance(assigned.get(name), ast.Name):
                return strings_in(assigned.get(name))
        return []

    found: dict[str, list[str]] = {}
    for node in ast.walk(tree):
        match node:
            case ast.Compare(tested, _, [options]) | ast.Subscript(options, tested):
                strings = strings_in(options)
            case ast.Call(ast.Attribute(options, "get"), [tested, *_]):
                strings = strings_in(options)
            case ast.Match(tested, cases):
                strings = [text for each in cases for part in ast.walk(each.pattern) for text in strings_in(part)]
            case ast.arguments(args=parameters, defaults=defaults):
                for parameter, default in zip(reversed(parameters), reversed(defaults), strict=False):
                    if isinstance(default, ast.Constant):
                        found.setdefault(parameter.arg, []).extend(strings_in(default))
                continue
            case _:
                continue
        # A list of strings may be indexed by a number.
        is_index = isinstance(node, ast.Subscript) and not _is_dict(node.value, assigned, names)
        if strings and not is_index and (variable := _VARIABLE.fullmatch(ast.unparse(tested))):
            found.setdefault(variable[1], []).extend(strings)
    return {name: list(dict.fromkeys(strings)) for name, strings in found.items()}


def _is_dict(node: ast.expr, assigned: dict[str, ast.expr], names: dict[str, Any]) -> bool:
    name = ast.unparse(node)
    return isinstance(assigned.get(name, node), ast.Dict) or isinstance(names.get(name), dict)
