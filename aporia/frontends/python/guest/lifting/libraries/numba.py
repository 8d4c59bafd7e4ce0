"""Numba. A compiled function is followed through its source, with the checks that Numba leaves out left out."""

import ast
import contextlib
import linecache
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from types import ModuleType

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc

from ..arrays import as_array, cast, mapped, may_be_whole
from ..calls import follow
from ..instructions import NotLifted
from ..kinds import is_array, is_number
from ..machine import Dialect, Machine
from ..registry import Library, Meaning
from ..sources import source_of
from ..values import Value


def _jitted(function: Value, m: Machine, /, *arguments: Value, **keywords: Value) -> Value:
    if not function._can_compile:  # it was given its types
        _check_floats([(*each.args, each.return_type) for each in function.nopython_signatures], arguments)
    _check_followable(function)
    with _compiled(m, function.targetoptions, "python"):
        return follow(m, function.py_func, arguments, keywords)


def _vectorized(function: Value, m: Machine, *operands: Value) -> Value:
    dispatcher = function._dispatcher
    _check_followable(dispatcher)
    if len(operands) != function.nin or not all(is_number(each) or is_array(each) for each in operands):
        raise NotLifted("it gives a vectorized function something other than numbers and arrays")
    if function._frozen and f"{'d' * function.nin}->d" not in function.types:
        raise NotLifted("it calls a vectorized function that does not take and give float64")
    if any(as_array(m, each, masked=True).kind is not np.float64 for each in operands if not may_be_whole(each)):
        raise NotLifted("it gives a vectorized function narrow numbers")
    if any(map(may_be_whole, operands)) and function.types != [f"{'d' * function.nin}->d"]:
        raise NotLifted("it gives integers to a vectorized function that may keep them so")

    def of_elements(*row: Value) -> Value:
        value = follow(m, dispatcher.py_func, tuple(m.call(float, each) for each in row), {})
        if not is_number(value) or (not function._frozen and as_array(m, value).kind is not np.float64):
            raise NotLifted("a vectorized function gives something other than a float")
        return cast(m, value, np.float64)

    with _compiled(m, dispatcher.targetoptions, "numpy"):
        return mapped(m, of_elements, np.float64, *operands)


def _check_followable(dispatcher: Value) -> None:
    """Numba keeps the value that a global had when it compiled the function, which need not be today's."""
    if dispatcher.locals:
        raise NotLifted("Numba is given the types of its variables")
    function = dispatcher.py_func
    source = source_of(function)
    if source is None:
        return
    node = source.definition(function)
    named = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - set(function.__code__.co_varnames)
    changing = _changed_globals(source.text).union(*map(_written_into, _texts_that_reach(function, named)))
    if changed := sorted(named & changing):
        raise NotLifted(f"the global `{changed[0]}` changes, and Numba keeps the value that it had at compilation")


def _texts_that_reach(function: Value, names: set[str]) -> Iterator[str]:
    """The sources of the modules that have imported the function's module or package, or an array that it reads."""
    package = function.__module__.split(".")
    homes = [sys.modules.get(".".join(package[: depth + 1])) for depth in range(len(package))]
    arrays = [value for name in names if isinstance(value := function.__globals__.get(name), np.ndarray)]
    held = {id(each) for each in (*homes, *arrays) if each is not None}
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and not held.isdisjoint(map(id, vars(module).values())):
            yield "".join(linecache.getlines(vars(module).get("__file__") or "", vars(module)))


@lru_cache(maxsize=256)
def _written_into(text: str) -> set[str]:
    """The names in `other.NAME = ...`, `other.NAME[i] = ...` and `NAME[i] = ...`."""
    try:
        stored = [node for node in ast.walk(ast.parse(text)) if isinstance(getattr(node, "ctx", None), ast.Store)]
    except (SyntaxError, ValueError):  # a compiled module
        return set()
    targets = [node.value if isinstance(node, ast.Subscript) else node for node in stored if type(node) is not ast.Name]
    names = (ast.unparse(each) for each in targets if isinstance(each, ast.Name | ast.Attribute))
    return {name.rpartition(".")[2] for name in names if not name.startswith("self.")}


@lru_cache(maxsize=8)
def _changed_globals(text: str) -> set[str]:
    """Those that a module assigns twice or in a loop, declares `global`, or writes into."""
    changed: set[str] = set()
    assigned: set[str] = set()
    pending: list[tuple[ast.AST, bool, bool]] = [(ast.parse(text.removeprefix("\ufeff")), True, False)]
    while pending:
        node, is_top, is_repeated = pending.pop()
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.Global):
            changed.update(node.names)
        elif isinstance(node, ast.Subscript) and is_stored and isinstance(node.value, ast.Name):
            changed.add(node.value.id)
        elif isinstance(node, ast.Name) and is_stored and is_top:
            (changed if is_repeated or node.id in assigned else assigned).add(node.id)
        is_top = is_top and not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension)
        is_repeated = is_repeated or isinstance(node, ast.For | ast.While)
        pending += [(child, is_top, is_repeated) for child in ast.iter_child_nodes(node)]
    return changed


def _check_floats(signatures: list[tuple[Value, ...]], arguments: tuple[Value, ...]) -> None:
    """Any other type would convert what it is given."""
    is_float = [all(getattr(kind, "dtype", kind) == numba.float64 for kind in each) for each in signatures]
    if not any(is_float) or any(map(may_be_whole, arguments)):
        raise NotLifted("it calls a function that Numba has compiled for types other than float64")


@contextlib.contextmanager
def _compiled(m: Machine, options: Value, error_model: str) -> Iterator[None]:
    """A function that another calls takes over the options that it does not have itself."""
    outer = m.dialect
    if outer and "error_model" not in options:
        error_model = "python" if outer.division_raises else "numpy"
    if options.get("fastmath"):
        m.has_fast_math = m.is_reordered = True
    m.is_reordered |= bool(options.get("parallel"))
    m.dialect = Dialect(division_raises=options.get("error_model", error_model) == "python")
    try:
        yield
    finally:
        m.dialect = outer


def _recognise(function: object) -> Meaning | None:
    if isinstance(function, Dispatcher):
        return Meaning(partial(_jitted, function))
    return Meaning(partial(_vectorized, function)) if isinstance(function, DUFunc) else None


LIBRARY = Library(
    {
        "numba": {
            "prange": Meaning(lambda m, *bounds: m.call(range, *bounds), "for k in numba.prange(n): x += k\nreturn x")
        }
    },
    pure=r"numba\..*prange",
    recognise=_recognise,
)
