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
from .machine import Machine, Raised
from .objects import python_method
from .operators import truth
from .values import UNBOUND, Choice, NotLifted, Symbolic, has_numpy, name_of, np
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


def _finishing(m: Machine, body: Callable[[], None], final: Callable[[Raised | None], Any]) -> None:
    """`final` is followed on each way out of the body. Given an exception, it says whether to swallow that."""

    def go_on(how: str, value: Any) -> None:
        if how == "raise":
            m.fork(final(value), lambda: None, lambda: m.rethrow(value))
        else:
            final(None)
            m.leave(how, value)

    since = len(m.waiting)
    m.catching.append((BaseException,))
    try:
        ends = m.attempt(body)
    finally:
        m.catching.pop()
    ways = [(how, m.take(how, since)) for how in ("return", "break", "continue")]
    swallowed = []
    for how, paths in [*ways, *[("raise", [path]) for path in m.take("raise", since)]]:
        swallowed += m.continued(paths, partial(go_on, how))
    m.join(m.continued(ends, lambda _: final(None)) + swallowed)


def run_try(m: Machine, node: ast.Try) -> None:
    def handler(clause: ast.ExceptHandler) -> tuple[Any, Callable[[Any], None]]:
        def handle(raised: Any) -> None:
            if clause.name:
                options = raised.options if isinstance(raised, Choice) else [(True, raised)]
                exceptions = [(flag, each.exception) for flag, each in options]
                store(m, clause.name, Choice(exceptions) if len(options) > 1 else raised.exception)
            m.frame.handling.append(raised)
            try:
                if clause.name:
                    # Python deletes the name on each way out.
                    _finishing(m, lambda: m.execute(clause.body), lambda _: store(m, clause.name or "", UNBOUND))
                else:
                    m.execute(clause.body)
            finally:
                m.frame.handling.pop()

        return m.evaluate(clause.type) if clause.type else BaseException, handle

    def body() -> None:
        _catching(m, lambda: m.execute(node.body), list(map(handler, node.handlers)), lambda: m.execute(node.orelse))

    if node.finalbody:
        _finishing(m, body, lambda _: m.execute(node.finalbody))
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
    if isinstance(item.context_expr, ast.Call):
        with m.at(item.context_expr):
            arguments, keywords = arguments_of(m, item.context_expr)
            manager = m.call(function, *arguments, **keywords)
    else:
        manager = m.evaluate(item.context_expr)
    if has_numpy() and isinstance(manager, np.errstate):
        with contextlib.ExitStack() as stack:
            if not m.heap.is_fixed(manager):
                raise NotLifted("it has NumPy call a function on floating-point errors")
            m.really(stack.enter_context, manager)
            body()
    elif type(manager).__module__ == "_thread":  # a lock
        body()
    elif isinstance(manager, contextlib.suppress):
        _catching(m, body, [(manager._exceptions, lambda _: None)], lambda: None)  # type: ignore[attr-defined]
    elif (enter := python_method(manager, "__enter__")) and type(manager).__name__ != "_GeneratorContextManager":
        entered = m.call(enter, manager)
        _finishing(m, lambda: body(entered), partial(_exit, m, manager))
    else:
        raise NotLifted(f"it uses {name_of(function or manager)} in a `with`")


def _exit(m: Machine, manager: Any, raised: Raised | None) -> Any:
    if raised is None:
        return m.call(type(manager).__exit__, manager, None, None, None)
    traceback = Symbolic()
    return truth(m, m.call(type(manager).__exit__, manager, type(raised.exception), raised.exception, traceback))


def _through_generator(m: Machine, function: Any, call: ast.Call, body: Callable[[Any], None]) -> None:
    """A `contextlib.contextmanager`: the body stands at its `yield`, and leaves only after the rest of it."""
    frame, pending = m.frame, f"(the way out of line {call.lineno}, column {call.col_offset})"

    def note(way: Any) -> None:
        m.heap.touch(frame.scope)
        frame.scope.names[pending] = way

    def inside(entered: Any) -> None:
        if frame.scope.names[pending] is not UNBOUND:
            raise NotLifted("the generator of a context manager may yield twice")
        note(None)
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
        if way is UNBOUND:
            m.throw(RuntimeError("generator didn't yield"))
        if way is not None:
            m.leave(*(("return", *way) if isinstance(way, tuple) else (way,)))

    note(UNBOUND)
    follow(m, function, *arguments_of(m, call), on_yield=inside)
    m.each(go_on, frame.scope.names[pending])
