"""`try` and `with`."""

import ast
import contextlib
import inspect
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .calls import follow
from .expressions import arguments_of
from .machine import Machine
from .objects import python_method
from .values import Choice, NotLifted, has_numpy, name_of, np
from .variables import assign, store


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
    ends = m.continued(finished, lambda _: after())
    for kinds, handle in handlers:
        caught = [path for path in raising if isinstance(path.value.exception, kinds)]
        raising = [path for path in raising if path not in caught]
        ends += m.continued(caught, handle)
    m.waiting += [("raise", path) for path in raising]
    m.join(ends)


def _finishing(m: Machine, body: Callable[[], None], final: Callable[[], Any], catching: tuple[type, ...]) -> None:
    """`final` is followed on each way out of the body, but for an exception only if some block catches it."""

    def go_on(how: str, value: Any) -> None:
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
        m.continued(paths, partial(go_on, how))
    m.join(ends)
    final()


def run_try(m: Machine, node: ast.Try) -> None:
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


def run_with(m: Machine, node: ast.With, at: int = 0) -> None:
    if at == len(node.items):
        m.execute(node.body)
        return
    item = node.items[at]

    def body(entered: Any = None) -> None:
        if item.optional_vars:
            assign(m, item.optional_vars, entered)
        run_with(m, node, at + 1)

    function = m.evaluate(item.context_expr.func) if isinstance(item.context_expr, ast.Call) else None
    if function is warnings.catch_warnings and isinstance(item.context_expr, ast.Call):
        if item.optional_vars:
            raise NotLifted("it records warnings")
        arguments, keywords = arguments_of(m, item.context_expr)
        with m.really(warnings.catch_warnings, *arguments, **keywords):
            m.filtering.append(m.block)
            try:
                body()
            finally:
                m.filtering.pop()
        return
    is_made = inspect.isfunction(function) and function.__globals__ is vars(contextlib)
    if is_made and isinstance(item.context_expr, ast.Call):
        _through_generator(m, getattr(function, "__wrapped__", None), item.context_expr, body)
        return
    manager = m.evaluate(item.context_expr)
    if has_numpy() and isinstance(manager, np.errstate):
        with manager:
            body()
    elif type(manager).__module__ == "_thread":  # a lock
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


def _through_generator(m: Machine, function: Any, call: ast.Call, body: Callable[[Any], None]) -> None:
    """A `contextlib.contextmanager`: the body stands at its `yield`, and leaves only after the rest of it."""
    frame, pending = m.frame, f"(the way out of line {call.lineno}, column {call.col_offset})"

    def note(way: Any) -> None:
        m.heap.touch(frame.scope)
        frame.scope.names[pending] = way

    def inside(entered: Any) -> None:
        since = len(m.waiting)
        m.frames.append(frame)
        try:
            ends = m.attempt(lambda: body(entered))
            ends += m.continued(m.take("return", since), lambda value: note((value,)))
            for how in ("break", "continue"):
                ends += m.continued(m.take(how, since), partial(lambda how, _: note(how), how))
            m.join(ends)
        finally:
            m.frames.pop()

    def go_on(way: Any) -> None:
        if way is not None:
            m.leave(*(("return", *way) if isinstance(way, tuple) else (way,)))

    note(None)
    follow(m, function, *arguments_of(m, call), on_yield=inside)
    m.each(go_on, frame.scope.names[pending])
