"""What each kind of statement does."""

import ast
import contextlib
import importlib
import importlib.util
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from . import operators
from .containers import get_item, set_item
from .expressions import BINARY, closure, condition
from .loops import run_for, run_while
from .machine import Machine, Raised
from .objects import described, get_attribute, python_method, set_attribute
from .paths import Path
from .values import UNBOUND, Choice, NotLifted, has_numpy, name_of, np
from .variables import assign, mangled, store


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
        m.each(throw, m.evaluate(node.exc))
    elif m.frame.handling:
        m.each(m.rethrow, m.frame.handling[-1])
    raise NotLifted("it has a bare `raise` outside an `except`")


def _assert(m: Machine, node: ast.Assert) -> None:
    def fail() -> None:
        words = [described(m, m.evaluate(node.msg))] if node.msg else []
        m.rethrow(Raised(AssertionError(*words), m.origin(), deliberate=True))

    if __debug__:
        m.fork(condition(m, node.test), lambda: None, fail)


def _catching(
    m: Machine,
    body: Callable[[], None],
    handlers: Sequence[tuple[Any, Callable[[Any], None]]],
    after: Callable[[], None],
) -> None:
    """Each handler is the classes that it catches, and what it then does with the `Raised`."""
    since = len(m.waiting)
    m.catching.append(tuple(kinds for kinds, _ in handlers))
    try:
        finished = m.attempt(body)
    finally:
        m.catching.pop()
    raising = m.take("raise", since)
    ends = m.attempt(lambda: (m.join(finished), after())[1])
    for kinds, handle in handlers:
        caught = [path for path in raising if isinstance(path.value.exception, kinds)]
        raising = [path for path in raising if path not in caught]
        ends += m.attempt(lambda: handle(m.join(caught)))  # noqa: B023
    m.waiting += [("raise", path) for path in raising]
    m.join(ends)


def _finishing(m: Machine, body: Callable[[], None], final: Callable[[], Any], catching: tuple[type, ...]) -> None:
    """`final` is followed on each way out of the body, but for an exception only if some block catches it."""

    def go_on(how: str, paths: list[Path]) -> None:
        value = m.join(paths)
        final()
        if how == "raise":
            m.rethrow(value)
        m.leave(how, value)

    since = len(m.waiting)
    m.catching.append(catching)
    try:
        ends = m.attempt(body)
    finally:
        m.catching.pop()
    ways = [(how, m.take(how, since)) for how in ("return", "break", "continue")]
    for how, paths in [*ways, *[("raise", [path]) for path in m.take("raise", since)]]:
        m.attempt(partial(go_on, how, paths))
    m.join(ends)
    final()


def _try(m: Machine, node: ast.Try) -> None:
    def handler(clause: ast.ExceptHandler) -> tuple[Any, Callable[[Any], None]]:
        def handle(raised: Any) -> None:
            if clause.name:
                options = raised.options if isinstance(raised, Choice) else [(True, raised)]
                exceptions = [(flag, each.exception) for flag, each in options]
                store(m, clause.name, Choice(exceptions) if len(options) > 1 else raised.exception)
            m.frame.handling.append(raised)
            try:
                m.execute(clause.body)
            finally:
                m.frame.handling.pop()

        return m.evaluate(clause.type) if clause.type else BaseException, handle

    def body() -> None:
        _catching(m, lambda: m.execute(node.body), list(map(handler, node.handlers)), lambda: m.execute(node.orelse))

    if node.finalbody:
        _finishing(m, body, lambda: m.execute(node.finalbody), (BaseException,))
    else:
        body()


def _with(m: Machine, node: ast.With, at: int = 0) -> None:
    if at == len(node.items):
        m.execute(node.body)
        return
    item = node.items[at]

    def body(entered: Any = None) -> None:
        if item.optional_vars:
            assign(m, item.optional_vars, entered)
        _with(m, node, at + 1)

    function = m.evaluate(item.context_expr.func) if isinstance(item.context_expr, ast.Call) else None
    if function is warnings.catch_warnings and not item.optional_vars:
        body()
        return
    manager = m.evaluate(item.context_expr)
    if has_numpy() and isinstance(manager, np.errstate):
        with manager:
            body()
    elif isinstance(manager, contextlib.suppress):
        _catching(m, body, [(manager._exceptions, lambda _: None)], lambda: None)  # type: ignore[attr-defined]
    elif (enter := python_method(manager, "__enter__")) and type(manager).__name__ != "_GeneratorContextManager":
        entered = m.call(enter, manager)
        _finishing(m, lambda: body(entered), partial(_exit, m, manager), ())
    else:
        raise NotLifted(f"it uses {name_of(function or manager)} in a `with`")


def _exit(m: Machine, manager: Any) -> None:
    swallows = m.call(type(manager).__exit__, manager, None, None, None)
    if swallows is not None and swallows is not False:
        raise NotLifted(f"{name_of(manager)} may swallow exceptions")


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
        value = getattr(module, alias.name) if hasattr(module, alias.name) else _module(m, f"{name}.{alias.name}")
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
    ast.AnnAssign: lambda m, node: node.value and assign(m, node.target, m.evaluate(node.value)),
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
    ast.Try: _try,
    ast.With: _with,
    ast.FunctionDef: _define,
    ast.Import: _import,
    ast.ImportFrom: _import_from,
    ast.Match: _match,
}
