"""What a call does: it is given a meaning, or run for real, or followed through its source."""

import ast
import contextlib
import copy
import dataclasses
import dis
import enum
import functools
import inspect
import re
from collections import deque
from collections.abc import Iterator
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, MethodWrapperType, WrapperDescriptorType
from typing import Any

from .instructions import NotLifted, Place
from .iterators import ahead, entries, generator, items, yielded
from .kinds import has_numpy, name_of
from .machine import Frame, Machine
from .objects import instantiate, python_method, stand_ins
from .overriding import overridden
from .registry import Meaning, is_harmless, is_library, is_twin, meaning_of, method_meaning, package_of
from .repeatable import is_unrepeatable, watching
from .sources import Definition, names_in, signature_of, source_of
from .traps import refuse_traps
from .values import UNBOUND, Arguments, Array, Closure, Keywords, Lazy, Method, Scope, Symbolic, TwinObject, Value, np

# A function may call itself this often on paths that depend on the inputs, as `return -f(-x)` does.
_MOST_RECURSION = 2
# And this often if it passes itself a counter, which may end the recursion.
_MOST_COUNTED_RECURSION = 24
_MOST_FRAMES = 100
# What a generator has yielded is kept with its variables, under a name that no variable can have.
YIELDED = "(yielded)"
_READING_ALL = re.compile(
    r"sum|min|max|sorted|set|frozenset|str\.join|math\.(fsum|prod|dist)|(collections|statistics)\..*"
)
_ERRSTATE_WRAPPER = "numpy._core._ufunc_config", "inner"  # the module and the name of its code
_CACHED = type(functools.lru_cache(abs))
# By the package of a wrapper's class, the attribute that holds its function.
_WRAPPERS = {"numpy": "__wrapped__", "builtins": "__wrapped__"}


def call(m: Machine, function: object, arguments: Arguments, keywords: Keywords) -> Value:
    if isinstance(function, Closure):
        return follow(m, function, arguments, keywords)
    if is_unrepeatable(function):
        raise NotLifted(f"it calls {name_of(function)}, which gives another value each time")
    if type(function) not in (FunctionType, MethodType) and isinstance(function, FunctionType | MethodType):
        return _of_proxy(m, function, arguments, keywords)
    if isinstance(function, MethodType):
        if isinstance(function.__self__, Machine):
            return function(*arguments, **keywords)
        if not (is_harmless(function) and m.heap.is_fixed([function, arguments, keywords])):
            return m.call(function.__func__, function.__self__, *arguments, **keywords)
    if isinstance(function, functools.partial):
        return m.call(function.func, *function.args, *arguments, **(function.keywords | keywords))
    if isinstance(function, FunctionType) and not meaning_of(function) and not is_library(function.__globals__):
        # An argument that is a `Choice` is passed on as it is, so that the body is followed once.
        return _of_user(m, function, arguments, keywords)

    def decided(function: object, *values: object) -> Value:
        given = values[: len(arguments)], dict(zip(keywords, values[len(arguments) :], strict=True))
        if m.intercept and m.frames and not m.frame.shown_at:
            return m.intercept(m, function, *given, functools.partial(_of_library, m, function, *given))
        return _of_library(m, function, *given)

    return m.each(decided, function, *arguments, *keywords.values())


def _of_proxy(m: Machine, proxy: Value, arguments: Arguments, keywords: Keywords) -> Value:
    """It passes for the function that it wraps, whose source is not all that runs. Those of wrapt say what does."""
    is_wrapts = hasattr(proxy, "_self_wrapper") and proxy._self_enabled is None
    own_call = python_method(proxy, "__call__")
    is_overridden = own_call is not None and not own_call.__module__.startswith("wrapt.")
    if is_wrapts and not is_overridden and proxy._self_binding in ("function", "instancemethod"):
        wrapped, instance = proxy.__wrapped__, proxy._self_instance
        is_bound = proxy._self_parent is not None
        if is_bound and instance is None and arguments:  # a method that is called through its class
            instance, arguments = arguments[0], arguments[1:]
            wrapped = functools.partial(wrapped, instance)
        if (instance is not None) if is_bound else not isinstance(wrapped, MethodType):
            return m.call(proxy._self_wrapper, wrapped, instance, arguments, keywords)
    if m.frames and not m.is_conditional and _can_be_given(m, (getattr(proxy, "__self__", None), *arguments), keywords):
        return _run(m, proxy, arguments, keywords)
    raise NotLifted(f"it calls {name_of(proxy)} through a proxy")


def _of_user(m: Machine, function: FunctionType, arguments: Arguments, keywords: Keywords) -> Value:
    is_plain_call = m.frames and not m.is_conditional and not inspect.isgeneratorfunction(function)
    if is_plain_call and not _is_getter(function) and _can_be_given(m, arguments, keywords):
        # The real function makes this very call on every input, so whatever it does is no news.
        return _run(m, function, arguments, keywords)
    return follow(m, function, arguments, keywords)


def _is_getter(function: FunctionType) -> bool:
    """To follow `return self._size` costs far less than to watch all that a real call could change."""
    return _only_loads(function.__code__) and source_of(function) is not None


@functools.lru_cache(maxsize=1024)
def _only_loads(code: CodeType) -> bool:
    names = [each.opname for each in dis.get_instructions(code) if each.opname != "RESUME"]
    return len(names) == 3 and names[0].startswith("LOAD_FAST") and names[1:] == ["LOAD_ATTR", "RETURN_VALUE"]


def _of_library(m: Machine, function: object, arguments: Arguments, keywords: Keywords) -> Value:
    if isinstance(function, Method):
        meaning = method_meaning(function.owner, function.name)
        if not meaning:
            raise NotLifted(f"it calls {name_of(function.owner)}.{function.name}")
        return _mean(m, meaning, function, (function.owner, *arguments), keywords)
    if isinstance(function, Symbolic) or not callable(function):
        m.throw(TypeError(f"'{name_of(function)}' object is not callable"))
    if isinstance(function, type) and issubclass(function, TwinObject):
        return instantiate(m, function, arguments, keywords)
    taken_over = overridden(m, function, arguments, keywords)
    if taken_over is not NotImplemented:
        return taken_over
    meaning = meaning_of(function)
    owners: tuple[object, ...] = ()
    if not meaning and isinstance(function, BuiltinMethodType | MethodWrapperType):
        meaning, owners = method_meaning(function.__self__, function.__name__), (function.__self__,)
        if not meaning and isinstance(function.__self__, list | deque | dict | set):
            raise NotLifted(f"it calls {name_of(function.__self__)}.{function.__name__}")
    elif not meaning and isinstance(function, WrapperDescriptorType) and function.__name__ == "__init__":
        meaning = meaning_of(object.__init__)
    if meaning and meaning.when == "always":
        return _mean(m, meaning, function, (*owners, *arguments), keywords)
    arguments = tuple(_read(m, function, argument) for argument in arguments)
    is_shared = meaning and meaning.when == "array" and any(isinstance(each, Array) for each in arguments)
    is_twins = isinstance(function, FunctionType) and is_twin(function.__globals__)  # it is followed, never run
    is_lazy = m.is_conditional and inspect.isgeneratorfunction(function)  # no real generator may be shared by paths
    if not (is_shared or is_twins or is_lazy) and m.heap.is_fixed([function, arguments, keywords]):
        takes_code = any(isinstance(each, FunctionType | MethodType) for each in (*arguments, *keywords.values()))
        if m.frames and not m.is_conditional and (not takes_code or m.heap.is_fixed(m.heap.outside)):
            return _run(m, function, arguments, keywords)
        if is_harmless(function) and not takes_code:
            return m.compute(function, *arguments, **keywords)
    if meaning:
        return _mean(m, meaning, function, (*owners, *arguments), keywords)
    return _unwrapped(m, function, arguments, keywords)


def _unwrapped(m: Machine, function: object, arguments: Arguments, keywords: Keywords) -> Value:
    """Whatever Python stands behind a callable."""
    is_look_up = isinstance(function, enum.EnumMeta) and len(arguments) == 1 and not keywords
    if is_look_up and inspect.getmodule(function._missing_) is enum and m.heap.is_fixed(arguments):  # type: ignore[attr-defined]
        return m.really(function, *arguments)  # type: ignore[arg-type]
    if isinstance(function, type):
        return instantiate(m, function, arguments, keywords)
    if isinstance(function, FunctionType):
        if (function.__globals__.get("__name__"), function.__code__.co_name) == _ERRSTATE_WRAPPER:
            return _under_errstate(m, function, arguments, keywords)
        return follow(m, function, arguments, keywords)
    if isinstance(function, MethodType):
        return _unwrapped(m, function.__func__, (function.__self__, *arguments), keywords)
    if isinstance(function, _CACHED):
        return _cached(m, function.__wrapped__, arguments, keywords)
    # NumPy's dispatch computes what the function inside it does.
    inner = getattr(function, _WRAPPERS.get(type(function).__module__.partition(".")[0], ""), None)
    if isinstance(inner, FunctionType):
        return follow(m, inner, arguments, keywords)
    if method := python_method(function, "__call__"):
        return m.call(method, function, *arguments, **keywords)
    if m.heap.is_fixed([arguments, keywords]):
        raise NotLifted(f"it calls {name_of(function)} on some inputs only, and that may have side effects")
    raise NotLifted(f"it calls {name_of(function)}, which is compiled")


def _under_errstate(m: Machine, wrapper: FunctionType, arguments: Arguments, keywords: Keywords) -> Value:
    """`@np.errstate(...)`, which NumPy 2 writes with a context variable in place of a `with`."""
    held, values = inspect.getclosurevars(wrapper).nonlocals, []
    manager = copy.copy(held["self"])  # as each can be entered only once
    entering = method_meaning(manager, "__enter__")
    assert entering
    entering.run(m, manager, lambda: values.append(m.call(held["func"], *arguments, **keywords)))
    return values[0]


def _cached(m: Machine, function: object, arguments: Arguments, keywords: Keywords) -> Value:
    """`functools.lru_cache`."""
    for value in (*arguments, *keywords.values()):
        m.really(hash, stand_ins(value)[0])
    value = m.call(function, *arguments, **keywords)
    m.heap.freeze(value, "it changes what a cache has given, which later calls share")
    return value


def _read(m: Machine, function: object, argument: object) -> Value:
    """The items in place of an iterator, for a function that only goes through it."""
    argument = m.iterators.get(id(argument), argument)
    if not isinstance(argument, Lazy):
        return argument
    if _READING_ALL.fullmatch(name_of(function)):
        return entries(m, argument)
    if name_of(function).startswith("itertools.") or name_of(function) == "numpy.fromiter":
        with ahead(m, [argument]):
            return items(m, argument)
    return argument


def _can_be_given(m: Machine, arguments: Arguments, keywords: Keywords) -> bool:
    values = [*arguments, *keywords.values()]
    return m.heap.is_fixed([values, m.heap.outside]) and not any(isinstance(value, Iterator) for value in values)


def _run(m: Machine, function: Value, arguments: Arguments, keywords: Keywords) -> Value:
    takes_code = any(isinstance(each, FunctionType | MethodType) for each in (*arguments, *keywords.values()))

    def watched(*real_arguments: Value, **real_keywords: Value) -> Value:
        with watching(
            function, [each for each in (*arguments, *keywords.values()) if id(each) in m.heap.old or callable(each)]
        ):
            return function(*real_arguments, **real_keywords)

    watched.__self__ = getattr(function, "__self__", None)  # type: ignore[attr-defined]
    if is_harmless(function) and not takes_code:
        value = m.compute(function, *arguments, **keywords)
    else:
        value = m.compute(watched, *arguments, **keywords)
        if not isinstance(value, Array):
            m.heap.find_in_returned([value])
    m.heap.touch_again()
    if isinstance(function, _CACHED):
        m.heap.freeze(value, "it changes what a cache has given, which later calls share")
    return value


def _mean(m: Machine, meaning: Meaning, function: object, arguments: Arguments, keywords: Keywords) -> Value:
    if has_numpy():
        keywords = {name: value for name, value in keywords.items() if value is not np._NoValue}
    own = arguments if meaning.is_twin else (m, *arguments)
    try:
        fits = _signature(meaning.run).bind(*own, **keywords)
    except TypeError:
        fits = None
    if (
        (keywords or not fits)
        and isinstance(function, BuiltinMethodType)
        and function.__module__ in ("builtins", "math")
    ):
        with contextlib.suppress(ValueError):  # a signature that Python cannot read
            m.really(signature_of(function).bind, *arguments, **keywords)
    if not fits:
        name = f"{name_of(function.owner)}.{function.name}" if isinstance(function, Method) else name_of(function)
        raise NotLifted(f"it calls {name} with arguments that are not lifted")
    if meaning.is_twin:
        refuse_traps(meaning.run.__name__)
        return m.call(meaning.run, *arguments, **keywords)
    return meaning.run(m, *arguments, **keywords)


_signature = functools.lru_cache(maxsize=1024)(inspect.signature)


def follow(
    m: Machine,
    function: FunctionType | Closure,
    arguments: Arguments,
    keywords: Keywords,
    on_yield: Value = None,
) -> Value:
    """A generator function gives an iterator, unless `on_yield` is to take what it yields."""
    frame = frame_for(m, function)
    frame.on_yield = on_yield
    node = frame.function
    given = _bound(m, function, node, arguments, keywords)
    if on_yield or not names_in(node).is_generator:
        return _run_body(m, function, frame, given, [*arguments, *keywords.values()])

    def produce() -> list[Value]:
        own = dataclasses.replace(frame, scope=Scope({}, frame.scope.parent), handling=[], depth=m.block.depth)
        return yielded(m, _run_body(m, function, own, given, [*arguments, *keywords.values()]))

    return generator(m, produce, lambda: [*arguments, *given.values(), *mentioned(node, frame.scope.parent)])


def mentioned(node: ast.AST, scope: Scope | None) -> list[Value]:
    """The values of the variables around it whose names it uses."""
    targets = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    shared = {name for each in ast.walk(node) if isinstance(each, ast.Nonlocal) for name in each.names}
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - (targets - shared)
    values = []
    while scope:
        values += [value for name, value in scope.names.items() if name in names]
        scope = scope.parent
    return values


def _run_body(m: Machine, function: object, frame: Frame, given: dict[str, Any], arguments: list[Value]) -> Value:
    node = frame.function
    frame.fixed = [value for value in arguments if type(value) is int]
    earlier = [each for each in m.frames if each.function is node and each.depth != frame.depth]
    repeats = sum(each.fixed == frame.fixed for each in earlier)
    if repeats > _MOST_RECURSION or len(earlier) > _MOST_COUNTED_RECURSION or len(m.frames) > _MOST_FRAMES:
        depth = "a depth that depends on the inputs" if earlier else f"a depth of over {_MOST_FRAMES}"
        raise NotLifted(f"the recursion of {getattr(node, 'name', 'a lambda')} goes to {depth}")
    names = names_in(node)
    frame.scope.names = {**dict.fromkeys(names.locals, UNBOUND), **given}
    if names.is_generator:
        frame.scope.names[YIELDED] = ()
    since = len(m.waiting)
    m.frames.append(frame)
    m.scopes.append(frame.scope)
    if not frame.shown_at:
        m.sources[frame.source.file] = frame.source
    m.enter(frame, getattr(function, "__code__", None))
    try:
        if not frame.shown_at:
            for parameter in _parameters(node):
                with m.at(parameter):
                    frame.scope.assigned_at[parameter.arg] = m.origin()
                    if len(m.frames) > 1:
                        m.name(parameter.arg, given[parameter.arg], m.origin())
        frame.node = node
        ends = m.attempt(lambda: m.evaluate(node.body) if isinstance(node, ast.Lambda) else m.execute(node.body))
        value = m.join(ends + m.take("return", since))
        return frame.scope.names[YIELDED] if names.is_generator else value
    finally:
        m.frames.pop()
        m.scopes.pop()
        if not frame.scope.is_captured:
            m.heap.forget(frame.scope)


def frame_for(m: Machine, function: FunctionType | Closure) -> Frame:
    if isinstance(function, Closure):
        node, outer, parent = function.node, function.frame, function.scope
        source, names, cells = outer.source, outer.globals, outer.cells
    else:
        found = source_of(function)
        if found is None:
            raise NotLifted(
                f"it calls {name_of(function)}, whose source cannot be found"
                if m.frames
                else "its source cannot be found"
            )
        source, node, parent, names = found, found.definition(function), None, function.__globals__
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    calls: tuple[tuple[str, Place], ...] = ()
    shown_at = None
    if origin := m.origin():
        is_subjects = not is_twin(names) and package_of(names) == m.subject_package
        shown_at = origin if is_library(names) and not is_subjects else None
        calls = (*origin.calls, (getattr(node, "name", "lambda"), origin.place))
    called = m.library_call() or name_of(function) if shown_at and not is_twin(names) else ""
    return Frame(called, node, source, names, cells, Scope({}, parent), calls, shown_at, m.block.depth, node)


def _parameters(node: Definition) -> list[ast.arg]:
    return [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]


def _bound(m: Machine, function: Value, node: Definition, arguments: Arguments, keywords: Keywords) -> dict[str, Any]:
    """Each parameter's value."""
    is_real = isinstance(function, FunctionType)
    defaults = (function.__defaults__ or ()) if is_real else function.defaults
    if is_real:
        m.heap.find(function.__defaults__)
        m.heap.find(function.__kwdefaults__)
    spec, positional = node.args, [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
    given = dict(zip(positional, arguments, strict=False))
    by_name = {each.arg for each in (*spec.args, *spec.kwonlyargs)}
    extra = {name: value for name, value in keywords.items() if name not in by_name}
    is_wrong = given.keys() & keywords.keys() & by_name or (extra and not spec.kwarg)
    values = dict(zip(positional[::-1], defaults[::-1], strict=False))
    values |= ((function.__kwdefaults__ or {}) if is_real else function.keyword_defaults) | given
    values |= {name: value for name, value in keywords.items() if name in by_name}
    if is_wrong or len(values) < len(_parameters(node)) or (len(arguments) > len(positional) and not spec.vararg):
        m.throw(TypeError(f"{getattr(node, 'name', '<lambda>')}() got the wrong arguments"))
    if spec.vararg:
        values[spec.vararg.arg] = arguments[len(positional) :]
    if spec.kwarg:
        values[spec.kwarg.arg] = extra
    return values
