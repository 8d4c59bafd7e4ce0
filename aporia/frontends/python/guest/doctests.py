"""The calls that docstrings show. The function itself is not called, and only what gives its arguments is run."""

import ast
import contextlib
import copy
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from .describing import innermost
from .parts import with_call

# Examples often take these for granted.
_USUAL_IMPORTS = {"np": "numpy", "numpy": "numpy", "pd": "pandas", "math": "math", "torch": "torch"}
_PREPARING = re.compile(r"(set|use|add|append|fit|update|calc|compute|solve|init|build)")


@dataclass(frozen=True)
class ShownCall:
    call: ast.Call
    earlier: tuple[ast.stmt, ...]  # the statements before it in its docstring
    home: dict[str, Any]  # the names of the module

    def values(self, expressions: list[ast.expr]) -> list[Any]:
        """Runs the earlier statements that these need, and then evaluates them."""
        package = sys.modules.get(self.home["__name__"].partition(".")[0])
        scope = {**vars(package or sys), **self.home}
        scope = {alias: sys.modules[name] for alias, name in _USUAL_IMPORTS.items() if name in sys.modules} | scope
        if package:
            scope.setdefault(package.__name__, package)
        whole = ast.fix_missing_locations(ast.Expression(ast.List(expressions, ast.Load())))
        wanted, needed = _names(whole, ast.Load), []
        for statement in reversed(self.earlier):
            if _gives(statement) & (wanted | {"*"}):
                needed.append(statement)
                wanted |= _names(statement, ast.Load)
        exec(compile(ast.Module(needed[::-1], []), "<example>", "exec"), scope)
        return list(eval(compile(whole, "<example>", "eval"), scope))

    def spelled(self, expression: ast.expr) -> str:
        """As one expression in the module's own names. Empty if it needs more than those."""
        for statement in reversed(self.earlier):
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    expression = _Substitution(name, value).visit(copy.deepcopy(expression))
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name))) as call) if _gives(statement) - {""}:
                    code = with_call(name, f"a_{name}", ast.unparse(call).removeprefix(f"{name}."))
                    expression = _Substitution(name, ast.parse(code, mode="eval").body).visit(copy.deepcopy(expression))
                case ast.Import() | ast.ImportFrom():
                    pass
                case _ if _gives(statement) & _names(expression, ast.Load):
                    return ""
        needed = _names(expression, ast.Load) - _names(expression, ast.Store)
        return ast.unparse(expression) if needed <= self.home.keys() else ""


def shown_calls(docstring: str, name: str, home: dict[str, Any]) -> Iterator[ShownCall]:
    """Of anything that has this name, or of anything at all for an empty name. None that is skipped or raises."""
    earlier: list[ast.stmt] = []
    for statement, is_to_raise, has_output in _statements(docstring):
        for node in () if is_to_raise else ast.walk(statement):
            if isinstance(node, ast.Call) and name in ("", called_name(node)):
                yield ShownCall(node, tuple(earlier), home)
        if not (is_to_raise or (has_output and isinstance(statement, ast.Expr))):
            earlier.append(statement)


def called_name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def has_skipped_example(function: Callable[..., Any]) -> bool:
    pattern = rf">>>.*\b{re.escape(innermost(function).__name__)}\(.*doctest:.*\+SKIP"
    return bool(re.search(pattern, inspect.getdoc(function) or ""))


def number_elsewhere(function: Callable[..., Any], name: str) -> list[float]:
    """One that the examples of its module give to a parameter of this name, if there is any.

    It is the middle one, as a name may mean something else in one function.
    """
    module = sys.modules.get(innermost(function).__module__)
    numbers = sorted(filter(None, _numbers_by_name(module).get(name, []))) if module else []
    return numbers[len(numbers) // 2 :][:1]


@cache
def _numbers_by_name(module: ModuleType) -> dict[str, list[float]]:
    """For each name of a parameter, the numbers that the examples of a module's functions write out for it."""
    found: dict[str, list[float]] = {}
    for function in list(vars(module).values()):
        if type(function) is not type(called_name) or function.__module__ != module.__name__:
            continue
        code = innermost(function).__code__
        for shown in shown_calls(inspect.getdoc(function) or "", function.__name__, {}):
            in_order = zip(code.co_varnames[: code.co_argcount], shown.call.args, strict=False)
            for name, node in [*in_order, *((each.arg, each.value) for each in shown.call.keywords)]:
                with contextlib.suppress(ValueError, TypeError, OverflowError):
                    if name and type(value := ast.literal_eval(node)) in (int, float):
                        found.setdefault(name, []).append(float(value))
    return found


@cache
def _statements(docstring: str) -> list[tuple[ast.stmt, bool, bool]]:
    """Each with whether it is shown to raise, and whether to print anything."""
    if ">>>" not in docstring:
        return []
    import doctest

    for directive in re.findall(r"#\s*doctest:(.*)", docstring):
        for flag in re.findall(r"\w+", directive):
            doctest.register_optionflag(flag)  # a plugin's, such as FLOAT_CMP, would make the parser refuse it all
    try:
        examples = doctest.DocTestParser().get_examples(docstring)
    except ValueError:
        return []
    statements = []
    for example in examples:
        if not example.options.get(doctest.SKIP):
            with contextlib.suppress(SyntaxError):
                shown = example.exc_msg is not None, bool(example.want)
                statements += [(each, *shown) for each in ast.parse(example.source).body]
    return statements


def _gives(statement: ast.stmt) -> set[str]:
    """The names that it binds, or whose objects it assigns to or prepares, as `model.fit(data)` does."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method))) if _PREPARING.match(method):
            return {name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    changed = [each for each in ast.walk(statement) if isinstance(each, ast.Attribute | ast.Subscript)]
    owners = {name for each in changed if isinstance(each.ctx, ast.Store) for name in _names(each.value, ast.Load)}
    return _names(statement, ast.Store) | owners | {getattr(statement, "name", "")}


def _names(node: ast.AST, use: type) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, use)}


class _Substitution(ast.NodeTransformer):
    def __init__(self, name: str, value: ast.expr) -> None:
        self._name, self._value = name, value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._value if node.id == self._name else node
