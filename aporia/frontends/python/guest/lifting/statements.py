"""What each kind of statement does."""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

from . import operators
from .containers import get_item, set_item
from .expressions import BINARY, closure, condition
from .handlers import run_try, run_with
from .loops import run_for, run_while
from .machine import Machine, Raised
from .objects import described, get_attribute, set_attribute
from .values import UNBOUND, Choice, NotLifted
from .variables import assign, load, mangled, store


def _assign(m: Machine, node: ast.Assign) -> None:
    value = m.evaluate(node.value)
    for target in node.targets:
        assign(m, target, value)


def _augment(m: Machine, node: ast.AugAssign) -> None:
    def changed(old: Any) -> Any:
        return m.each(lambda a, b: operators.in_place(m, BINARY[type(node.op)], a, b), old, m.evaluate(node.value))

    target = node.target
    if isinstance(target, ast.Name):
        assign(m, target, changed(m.evaluate(target)))
    elif isinstance(target, ast.Attribute):
        name = mangled(m, target.attr)
        m.each(
            lambda owner: set_attribute(m, owner, name, changed(get_attribute(m, owner, name))),
            m.evaluate(target.value),
        )
    else:
        owner, key = m.evaluate(target.value), m.evaluate(target.slice)
        m.each(lambda owner, key: set_item(m, owner, key, changed(get_item(m, owner, key))), owner, key)


def _delete(m: Machine, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name):
            load(m, target.id)
            store(m, target.id, UNBOUND)
        elif isinstance(target, ast.Subscript) and isinstance(owner := m.evaluate(target.value), list | dict):
            key = m.evaluate(target.slice)
            m.change(owner)
            m.really(owner.__delitem__, key)
        else:
            raise NotLifted("it deletes something that is no name and no item")


def _return(m: Machine, node: ast.Return) -> None:
    value = m.evaluate(node.value) if node.value else None
    m.returned(node, value)
    m.leave("return", value)


def _raise(m: Machine, node: ast.Raise) -> None:
    def throw(exception: Any) -> None:
        exception = m.call(exception) if isinstance(exception, type) else exception
        if not isinstance(exception, BaseException):
            m.throw(TypeError("exceptions must derive from BaseException"))
        m.rethrow(Raised(exception, m.origin(), deliberate=not m.frame.shown_at))

    if node.exc:
        exception = m.evaluate(node.exc)
        cause = node.cause and m.evaluate(node.cause)
        if not (cause is None or isinstance(cause, BaseException | Choice | type)):
            m.throw(TypeError("exception causes must derive from BaseException"))
        m.each(throw, exception)
    elif m.frame.handling:
        m.each(m.rethrow, m.frame.handling[-1])
    raise NotLifted("it has a bare `raise` outside an `except`")


def _assert(m: Machine, node: ast.Assert) -> None:
    def fail() -> None:
        words = [described(m, m.evaluate(node.msg))] if node.msg else []
        m.rethrow(Raised(AssertionError(*words), m.origin(), deliberate=True))

    if __debug__:
        m.fork(condition(m, node.test), lambda: None, fail)


def _define(m: Machine, node: ast.FunctionDef) -> None:
    decorators = list(map(m.evaluate, node.decorator_list))
    function = closure(m, node)
    for decorator in reversed(decorators):
        function = m.call(decorator, function)
    store(m, node.name, function)


def _module(m: Machine, name: str) -> Any:
    package = name.partition(".")[0]
    is_safe = name in sys.modules or package in ("numpy", "scipy", *sys.stdlib_module_names)
    if m.is_conditional and not is_safe:
        raise NotLifted(f"it imports {name} on some inputs only")
    return m.really(importlib.import_module, name)


def _import(m: Machine, node: ast.Import) -> None:
    for alias in node.names:
        module, package = _module(m, alias.name), alias.name.partition(".")[0]
        store(m, alias.asname or package, module if alias.asname else sys.modules[package])


def _import_from(m: Machine, node: ast.ImportFrom) -> None:
    name = m.really(
        importlib.util.resolve_name, "." * node.level + (node.module or ""), m.frame.globals.get("__package__")
    )
    module = _module(m, name)
    for alias in node.names:
        inner = f"{name}.{alias.name}"
        if not hasattr(module, alias.name) and not (hasattr(module, "__path__") and importlib.util.find_spec(inner)):
            m.throw(ImportError(f"cannot import name '{alias.name}' from '{name}'"))
        value = getattr(module, alias.name) if hasattr(module, alias.name) else _module(m, inner)
        store(m, alias.asname or alias.name, value)


def _matches(m: Machine, pattern: ast.pattern, subject: Any) -> Any:
    if isinstance(pattern, ast.MatchValue):
        return operators.truth(m, operators.binary(m, "eq", subject, m.evaluate(pattern.value)))
    if isinstance(pattern, ast.MatchSingleton):
        return m.each(lambda subject: operators.identical(m, subject, pattern.value), subject)
    if isinstance(pattern, ast.MatchOr):
        return m.either(*[_matches(m, each, subject) for each in pattern.patterns])
    if isinstance(pattern, ast.MatchAs) and pattern.pattern is None:
        if pattern.name:
            store(m, pattern.name, subject)
        return True
    raise NotLifted("it matches a pattern that takes a value apart")


def _match(m: Machine, node: ast.Match) -> None:
    def cases(at: int) -> None:
        if at < len(node.cases):
            case = node.cases[at]
            holds = m.fork(_matches(m, case.pattern, subject), lambda: not case.guard or condition(m, case.guard), bool)
            m.fork(holds, lambda: m.execute(case.body), lambda: cases(at + 1))

    subject = m.evaluate(node.subject)
    cases(0)


STATEMENTS: dict[type, Callable[[Machine, Any], Any]] = {
    **dict.fromkeys((ast.Pass, ast.Global, ast.Nonlocal), lambda m, node: None),
    ast.Expr: lambda m, node: m.evaluate(node.value),
    ast.Assign: _assign,
    ast.AnnAssign: lambda m, node: assign(m, node.target, m.evaluate(node.value)) if node.value else None,
    ast.AugAssign: _augment,
    ast.Delete: _delete,
    ast.Return: _return,
    ast.If: lambda m, node: m.fork(
        condition(m, node.test), lambda: m.execute(node.body), lambda: m.execute(node.orelse)
    ),
    ast.For: run_for,
    ast.While: run_while,
    ast.Break: lambda m, node: m.leave("break"),
    ast.Continue: lambda m, node: m.leave("continue"),
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.Try: run_try,
    ast.With: run_with,
    ast.FunctionDef: _define,
    ast.Import: _import,
    ast.ImportFrom: _import_from,
    ast.Match: _match,
}
