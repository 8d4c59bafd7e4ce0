"""What a call does: it is given a meaning, or run for real, or followed through its source."""

import ast
import contextlib
import dataclasses
import functools
import inspect
import re
import sys
from collections.abc import Iterator
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, WrapperDescriptorType
from typing import Any

from . import methods, texts, twins
from .arrays import as_array, cast, mapped, may_be_whole
from .iterators import ahead, entries, generator, items, yielded
from .library import Meaning, is_harmless, meaning_of
from .machine import Frame, Machine
from .objects import initialise, instantiate, python_method, stand_ins, store_attribute
from .reductions import accumulated, reduced
from .repeatable import is_unrepeatable
from .sources import Definition, names_in, signature_of, source_of
from .ufuncs import NUMPY
from .values import (
    UNBOUND,
    Array,
    Closure,
    Lazy,
    Method,
    NotLifted,
    Scope,
    Symbolic,
    Text,
    has_numpy,
    is_array,
    is_number,
    is_whole_type,
    module_of,
    name_of,
    np,
)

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
_CACHED = type(functools.lru_cache(abs))
# By the package of a wrapper's class, the attribute that holds its function.
_WRAPPERS = {"numba": "py_func", "numpy": "__wrapped__", "builtins": "__wrapped__"}
_FOLDS = {"reduce": reduced, "accumulate": accumulated}


def call(m: Machine, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if isinstance(function, Closure):
        return follow(m, function, arguments, keywords)
    if is_unrepeatable(function):
        raise NotLifted(f"it calls {name_of(function)}, which gives another value each time")
    if isinstance(function, MethodType):
        if isinstance(function.__self__, Machine):
            return function(*arguments, **keywords)
        if not (is_harmless(function) and m.heap.is_fixed([function, arguments, keywords])):
            return m.call(function.__func__, function.__self__, *arguments, **keywords)
    if isinstance(function, functools.partial):
        return m.call(function.func, *function.args, *arguments, **(function.keywords | keywords))
    if isinstance(function, FunctionType) and not meaning_of(function) and not _is_library(function.__globals__):
        # An argument that is a `Choice` is passed on as it is, so that the body is followed once.
        return _of_user(m, function, arguments, keywords)

    def decided(function: Any, *values: Any) -> Any:
        return _of_library(
            m, function, values[: len(arguments)], dict(zip(keywords, values[len(arguments) :], strict=True))
        )

    return m.each(decided, function, *arguments, *keywords.values())


def _of_user(m: Machine, function: FunctionType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    is_plain_call = m.frames and not m.is_conditional and not inspect.isgeneratorfunction(function)
    if is_plain_call and _can_be_given(m, arguments, keywords):
        # The real function makes this very call on every input, so whatever it does is no news.
        return _run(m, function, arguments, keywords)
    return follow(m, function, arguments, keywords)


def _of_library(m: Machine, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if isinstance(function, Method):
        if isinstance(function.owner, Text):
            return texts.call_method(m, function.owner, function.name, arguments, keywords)
        return _of_numbers(m, function.owner, function.name, arguments, keywords)
    if isinstance(function, Symbolic) or not callable(function):
        m.throw(TypeError(f"'{name_of(function)}' object is not callable"))
    meaning = meaning_of(function)
    if meaning and meaning.when == "always":
        return _mean(m, meaning, function, arguments, keywords)
    owner = function.__self__ if isinstance(function, BuiltinMethodType | MethodWrapperType) else None
    if isinstance(owner, list | tuple) and function.__name__ == "index" and not m.heap.is_fixed([owner, arguments]):
        return m.call(twins.list_index, owner, *arguments)
    if isinstance(owner, list | dict | set):
        return methods.of_container(m, owner, function.__name__, arguments, keywords)
    if owner is not None and function.__name__ in ("__setattr__", "__init__"):
        run = store_attribute if function.__name__ == "__setattr__" else initialise
        return run(m, owner, *arguments, **keywords)
    if isinstance(function, WrapperDescriptorType) and function.__name__ == "__init__":
        return initialise(m, *arguments, **keywords)
    arguments = tuple(_read(m, function, argument) for argument in arguments)
    is_shared = meaning and meaning.when == "array" and any(isinstance(each, Array) for each in arguments)
    if not is_shared and m.heap.is_fixed([function, arguments, keywords]):
        takes_code = any(isinstance(each, FunctionType | MethodType) for each in (*arguments, *keywords.values()))
        if m.frames and not m.is_conditional and (not takes_code or m.heap.is_fixed(m.heap.outside)):
            return _run(m, function, arguments, keywords)
        if is_harmless(function) and not takes_code:
            return m.compute(function, *arguments, **keywords)
    if meaning:
        return _mean(m, meaning, function, arguments, keywords)
    return _unwrapped(m, function, owner, arguments, keywords)


def _unwrapped(m: Machine, function: Any, owner: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Whatever Python stands behind a callable."""
    if isinstance(owner, str):
        return texts.call_method(m, owner, function.__name__, arguments, keywords)
    if has_numpy():
        if isinstance(owner, np.ndarray | np.generic):
            return _of_numbers(m, owner, function.__name__, arguments, keywords)
        if isinstance(owner, np.ufunc) and owner.__name__ in NUMPY and function.__name__ in _FOLDS:
            fold = functools.partial(_FOLDS[function.__name__], owner.__name__)
            return _mean(m, Meaning(fold), function, arguments, keywords if arguments[1:] else {"axis": 0} | keywords)
        if isinstance(function, np.vectorize) and not (keywords or function.signature or function.excluded):
            return _vectorized(m, function, arguments)
    if isinstance(function, type):
        return instantiate(m, function, arguments, keywords)
    if isinstance(function, FunctionType):
        return follow(m, function, arguments, keywords)
    if isinstance(function, MethodType):
        return _unwrapped(m, function.__func__, None, (function.__self__, *arguments), keywords)
    if isinstance(function, _CACHED):
        return _cached(m, function.__wrapped__, arguments, keywords)
    # Numba and NumPy's dispatch compute what the function inside them does.
    inner = getattr(function, _WRAPPERS.get(type(function).__module__.partition(".")[0], ""), None)
    if isinstance(inner, FunctionType):
        return follow(m, inner, arguments, keywords)
    if method := python_method(function, "__call__"):
        return m.call(method, function, *arguments, **keywords)
    if m.heap.is_fixed([arguments, keywords]):
        raise NotLifted(f"it calls {name_of(function)} on some inputs only, and that may have side effects")
    raise NotLifted(f"it calls {m.library_call() or name_of(function)}, which is compiled")


def _cached(m: Machine, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """`functools.lru_cache`."""
    for value in (*arguments, *keywords.values()):
        m.really(hash, stand_ins(value)[0])
    value = m.call(function, *arguments, **keywords)
    m.heap.freeze(value, "it changes what a cache has given, which later calls share")
    return value


def _of_numbers(m: Machine, owner: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    meaning = Meaning(methods.of_numbers(owner, name))
    return _mean(
        m, meaning, getattr(np.ndarray if is_array(owner) else float, name, name), (owner, *arguments), keywords
    )


def _vectorized(m: Machine, function: Any, arguments: tuple[Any, ...]) -> Array:
    """Unless `otypes` says otherwise, the type of the first result is the type of all."""
    arrays = [as_array(m, each) for each in arguments]
    kinds = [np.dtype(code).type for code in function.otypes or ()]
    is_plain = all(array.index.size and np.dtype(array.kind).itemsize == 8 for array in arrays)
    if len(kinds) > 1 or not (arrays and is_plain):
        raise NotLifted("it calls numpy.vectorize on narrow or empty arrays, or for several results")

    def of_elements(*row: Any) -> Any:
        value = m.call(function.pyfunc, *[methods.of_numbers(x, "item")(m, x) for x in row])
        if not is_number(value):
            value = as_array(m, value)
            if value.shape:
                raise NotLifted("it calls numpy.vectorize for several results")
            value = value.elements()[0]
        if not kinds:
            kinds.append(as_array(m, value).kind)
            if may_be_whole(value) and not is_whole_type(kinds[0]):
                if any(array.index.size > 1 for array in arrays):
                    raise NotLifted("numpy.vectorize takes its dtype from a first result that may be an integer")
                m.has_guessed_dtype = True
        return cast(m, value, kinds[0])

    values = as_array(m, mapped(m, of_elements, np.float64, *arrays))
    if not values.shape:
        return values
    return Array(values.cells, values.index, kinds[0])


def _read(m: Machine, function: Any, argument: Any) -> Any:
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


def _can_be_given(m: Machine, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    values = [*arguments, *keywords.values()]
    return m.heap.is_fixed([values, m.heap.outside]) and not any(isinstance(value, Iterator) for value in values)


def _run(m: Machine, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    takes_code = any(isinstance(each, FunctionType | MethodType) for each in (*arguments, *keywords.values()))

    def watched(*real_arguments: Any, **real_keywords: Any) -> Any:
        with m.watcher.watching(function):
            return function(*real_arguments, **real_keywords)

    watched.__self__ = getattr(function, "__self__", None)  # type: ignore[attr-defined]
    value = m.compute(function if is_harmless(function) and not takes_code else watched, *arguments, **keywords)
    m.heap.touch_again()
    if isinstance(function, _CACHED):
        m.heap.freeze(value, "it changes what a cache has given, which later calls share")
    return value


def _mean(m: Machine, meaning: Meaning, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if has_numpy():
        keywords = {name: value for name, value in keywords.items() if value is not np._NoValue}
    if keywords and getattr(function, "__text_signature__", None) and module_of(function) in ("builtins", "math"):
        with contextlib.suppress(ValueError):  # a signature that Python cannot read
            m.really(signature_of(function).bind, *arguments, **keywords)
    try:
        _signature(meaning.run).bind(m, *arguments, **keywords)
    except TypeError:
        raise NotLifted(f"it calls {name_of(function)} with arguments that are not lifted") from None
    return meaning.run(m, *arguments, **keywords)


_signature = functools.lru_cache(maxsize=1024)(inspect.signature)


def _is_library(names: dict[str, Any]) -> bool:
    """Whether these are the globals of code that is not the user's to mend."""
    package = str(names.get("__name__")).partition(".")[0]
    return (
        names is vars(twins)
        or package in ("numpy", "scipy")
        or (package in sys.stdlib_module_names and _is_standard(names))
    )


def _is_standard(names: dict[str, Any]) -> bool:
    return str(names.get("__file__")).startswith(inspect.__file__.removesuffix("inspect.py"))


def follow(
    m: Machine,
    function: FunctionType | Closure,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    on_yield: Any = None,
) -> Any:
    """A generator function gives an iterator, unless `on_yield` is to take what it yields."""
    frame = _frame_for(m, function)
    frame.on_yield = on_yield
    node = frame.function
    given = _bound(m, function, node, arguments, keywords)
    if on_yield or not names_in(node).is_generator:
        return _run_body(m, function, frame, given, [*arguments, *keywords.values()])

    def produce() -> list[Any]:
        own = dataclasses.replace(frame, scope=Scope({}, frame.scope.parent), handling=[], depth=m.block.depth)
        return yielded(m, _run_body(m, function, own, given, [*arguments, *keywords.values()]))

    return generator(m, produce, lambda: [*arguments, *given.values(), *mentioned(node, frame.scope.parent)])


def mentioned(node: ast.AST, scope: Scope | None) -> list[Any]:
    """The values of the variables around it whose names it uses."""
    targets = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    shared = {name for each in ast.walk(node) if isinstance(each, ast.Nonlocal) for name in each.names}
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - (targets - shared)
    values = []
    while scope:
        values += [value for name, value in scope.names.items() if name in names]
        scope = scope.parent
    return values


def _run_body(m: Machine, function: Any, frame: Frame, given: dict[str, Any], arguments: list[Any]) -> Any:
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
    if len(m.frames) == 1 or (
        getattr(function, "__code__", node) is m.subject
        and m.subject_frame is m.frames[0]
        and m.frames[0].function is not node
    ):
        m.subject_frame = frame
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


def _frame_for(m: Machine, function: FunctionType | Closure) -> Frame:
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
    calls, shown_at = (), None
    if origin := m.origin():
        shown_at = origin if _is_library(names) else None
        calls = (*origin[1], (getattr(node, "name", "lambda"), origin[0]))  # type: ignore[assignment]
    called = m.library_call() or name_of(function) if shown_at and names is not vars(twins) else ""
    return Frame(called, node, source, names, cells, Scope({}, parent), calls, shown_at, m.block.depth, node)


def _parameters(node: Definition) -> list[ast.arg]:
    return [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]


def _bound(
    m: Machine, function: Any, node: Definition, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Each parameter's value."""
    is_real = isinstance(function, FunctionType)
    defaults = (function.__defaults__ or ()) if is_real else function.defaults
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
