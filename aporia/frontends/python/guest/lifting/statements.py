"""What each kind of statement does."""

import ast
import contextlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import partial

from .calls import follow
from .expressions import BINARY, arguments_of, assign, closure, condition, load, mangled, store
from .instructions import NotLifted
from .kinds import name_of
from .loops import run_for, run_while
from .machine import Machine, Raised
from .objects import described, get_attribute, python_method, set_attribute
from .operators import binary, get_item, identical, in_place, set_item, truth
from .registry import LIBRARY_NAMES, method_meaning
from .values import UNBOUND, Choice, Symbolic, Value


def _assign(m: Machine, node: ast.Assign) -> None:
    value = m.evaluate(node.value)
    for target in node.targets:
        assign(m, target, value)


def _augment(m: Machine, node: ast.AugAssign) -> None:
    def changed(old: object) -> Value:
        return m.each(lambda a, b: in_place(m, BINARY[type(node.op)], a, b), old, m.evaluate(node.value))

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
    def throw(exception: object) -> None:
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


def _module(m: Machine, name: str) -> Value:
    package = name.partition(".")[0]
    is_safe = name in sys.modules or package in (*LIBRARY_NAMES, *sys.stdlib_module_names)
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


def _matches(m: Machine, pattern: ast.pattern, subject: object) -> Value:
    if isinstance(pattern, ast.MatchValue):
        return truth(m, binary(m, "eq", subject, m.evaluate(pattern.value)))
    if isinstance(pattern, ast.MatchSingleton):
        return m.each(lambda subject: identical(m, subject, pattern.value), subject)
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


def _finishing(m: Machine, body: Callable[[], None], final: Callable[[Raised | None], Value]) -> None:
    """`final` is followed on each way out of the body. Given an exception, it says whether to swallow that."""

    def go_on(how: str, value: Value) -> None:
        if how == "raise":
            m.fork(final(value), lambda: None, lambda: m.rethrow(value))
        else:
            final(None)
            m.leave(how, value)

    since = len(m.waiting)
    ends = m.attempt_catching(body, (BaseException,))
    ways = [(how, m.take(how, since)) for how in ("return", "break", "continue")]
    swallowed = []
    for how, paths in [*ways, *[("raise", [path]) for path in m.take("raise", since)]]:
        swallowed += m.continued(paths, partial(go_on, how))
    m.join(m.continued(ends, lambda _: final(None)) + swallowed)


def _try(m: Machine, node: ast.Try) -> None:
    def handler(clause: ast.ExceptHandler) -> tuple[Value, Callable[[Value], None]]:
        def handle(raised: Value) -> None:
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
        m.catch(lambda: m.execute(node.body), list(map(handler, node.handlers)), lambda _: m.execute(node.orelse))

    if node.finalbody:
        _finishing(m, body, lambda _: m.execute(node.finalbody))
    else:
        body()


def _with(m: Machine, node: ast.With, at: int = 0) -> None:
    if at == len(node.items):
        m.execute(node.body)
        return
    item = node.items[at]

    def body(entered: object = None) -> None:
        if item.optional_vars:
            assign(m, item.optional_vars, entered)
        _with(m, node, at + 1)

    call = item.context_expr
    if isinstance(call, ast.Call):
        function = m.evaluate(call.func)
        if inspect.isfunction(function) and function.__globals__ is vars(contextlib):
            _through_generator(m, getattr(function, "__wrapped__", None), call, body)
            return
        with m.at(call):
            arguments, keywords = arguments_of(m, call)
            manager = m.call(function, *arguments, **keywords)
    else:
        function, manager = None, m.evaluate(call)
    if meaning := method_meaning(manager, "__enter__"):
        meaning.run(m, manager, body)
    elif (enter := python_method(manager, "__enter__")) and type(manager).__name__ != "_GeneratorContextManager":
        entered = m.call(enter, manager)
        _finishing(m, lambda: body(entered), partial(_exit, m, manager))
    else:
        raise NotLifted(f"it uses {name_of(function or manager)} in a `with`")


def _exit(m: Machine, manager: Value, raised: Raised | None) -> Value:
    if raised is None:
        return m.call(type(manager).__exit__, manager, None, None, None)
    traceback = Symbolic()
    return truth(m, m.call(type(manager).__exit__, manager, type(raised.exception), raised.exception, traceback))


def _through_generator(m: Machine, function: Value, call: ast.Call, body: Callable[[Value], None]) -> None:
    """A `contextlib.contextmanager`: the body stands at its `yield`, and leaves only after the rest of it."""
    frame, pending = m.frame, f"(the way out of line {call.lineno}, column {call.col_offset})"

    def note(way: object) -> None:
        m.heap.touch(frame.scope)
        frame.scope.names[pending] = way

    def inside(entered: object) -> None:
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

    def go_on(way: object) -> None:
        if way is UNBOUND:
            m.throw(RuntimeError("generator didn't yield"))
        if way is not None:
            m.leave(*(("return", *way) if isinstance(way, tuple) else (way,)))

    note(UNBOUND)
    follow(m, function, *arguments_of(m, call), on_yield=inside)
    m.each(go_on, frame.scope.names[pending])


STATEMENTS: dict[type, Callable[[Machine, Value], Value]] = {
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
    ast.Try: _try,
    ast.With: _with,
    ast.FunctionDef: _define,
    ast.Import: _import,
    ast.ImportFrom: _import_from,
    ast.Match: _match,
}
