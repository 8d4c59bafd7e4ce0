"""The rest of Python's standard library. What it writes in Python is followed through its source."""

import contextlib
import copy
import copyreg
import dataclasses
import inspect
import itertools
import operator
import re
import warnings
from abc import ABC
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial, reduce
from types import FunctionType

from ..arithmetic import COMPARISONS
from ..heap import read, write
from ..indexing import bisected
from ..instructions import NotLifted
from ..iterators import items
from ..kinds import is_array, is_complex, is_constant, is_number, name_of
from ..machine import Machine
from ..objects import described, new_instance, python_method
from ..operators import binary, get_item, in_place, truth, unary
from ..program import SIZE_LIMIT
from ..registry import Library, Meaning, Run, always, mean, really
from ..repeatable import is_users
from ..traps import has_error_filter, is_error
from ..values import END, Array, Lazy, Number, Symbolic, Text, TwinObject, Value, np

_COPYING_HOOK = re.compile(r"__(deepcopy|reduce(_ex)?|[gs]etstate|[gs]etattr(ibute)?|getnewargs(_ex)?)__")


def _reduce(m: Machine, function: object, iterable: object, *initial: object) -> Value:
    terms = [*initial, *items(m, iterable)]
    return reduce(partial(m.call, function), terms) if terms else m.really(reduce, max, terms)


def _partial(m: Machine, function: object, /, *arguments: object, **keywords: object) -> Value:
    if isinstance(function, Symbolic):
        return partial(m.call, function, *arguments, **keywords)
    return m.really(partial, function, *arguments, **keywords)


def _copy(m: Machine, x: object) -> Value:
    if isinstance(x, Lazy | Iterator):
        raise NotLifted("it copies an iterator")
    if isinstance(x, Symbolic):
        return mean(m, np.array, x) if isinstance(x, Array) else x
    if method := python_method(x, "__copy__"):
        return m.call(method, x)
    duplicate = m.really(copy.copy, x)
    if id(x) in m.heap.made or id(x) in m.heap.objects:
        m.heap.made[id(duplicate)] = duplicate
    return duplicate


def _deepcopy(m: Machine, x: object) -> Value:
    copies: dict[int, Value] = {}  # an object that stands in two places has one copy
    originals: list[object] = []

    def copied(x: object) -> Value:
        m.heap.check(x)
        if is_number(x) or is_complex(x) or x is None or type(x) in (str, type, FunctionType) or isinstance(x, Enum):
            return x
        if id(x) in copies:
            return copies[id(x)]
        if any(m.may_be_same(x, other) for other in originals):
            raise NotLifted("it makes a deep copy of two objects that are one on some paths only")
        originals.append(x)
        if type(x) is tuple:
            parts = tuple(map(copied, x))
            copies.setdefault(id(x), x if all(map(operator.is_, parts, x)) else parts)
        elif type(x) is list:
            copies[id(x)] = []
            copies[id(x)].extend(map(copied, x))
        elif type(x) is dict:
            copies[id(x)] = {}
            if any(copied(key) is not key for key in x if not is_constant(key)):
                raise NotLifted("it makes a deep copy of a dict whose keys are objects")
            copies[id(x)].update({key: copied(item) for key, item in x.items()})
        elif is_array(x):
            copies[id(x)] = mean(m, np.array, x)
        elif _is_copied_plainly(type(x)):
            twin = copies[id(x)] = new_instance(m, type(x))
            write(twin, {name: copied(each) for name, each in read(x).items()})
        else:
            raise NotLifted("it makes a deep copy of an object that depends on the inputs")
        return copies[id(x)]

    return copied(x)


def _is_copied_plainly(kind: Value) -> bool:
    """Whether a deep copy of an instance is one of each of its attributes."""
    classes = [each for each in kind.__mro__[:-1] if each is not ABC]
    has_hook = any(_COPYING_HOOK.fullmatch(name) for each in classes for name in vars(each))
    is_plain = all(map(is_users, classes)) and not issubclass(kind, Symbolic | TwinObject)
    has_hook |= kind in copyreg.dispatch_table
    return is_plain and not has_hook and kind.__new__ is object.__new__


def _inspected(ask: Run, m: Machine, function: Value) -> Value:
    """`inspect.signature` and its like, whose answers hold the function's own defaults."""
    if not (isinstance(function, FunctionType) and m.heap.is_fixed(vars(function))):
        raise NotLifted("it asks for the signature of something other than a function")
    for parameter in m.really(inspect.signature, function).parameters.values():
        m.heap.find(parameter.default)
    return m.really(ask, function)


def _rearranging(function: Run, m: Machine, iterable: Value, *options: Value) -> Value:
    """An iterator of `itertools` that only hands on the items of a sequence. That must not change meanwhile."""
    if not (m.heap.is_fixed(options) and (type(iterable) in (list, tuple) or isinstance(iterable, Array))):
        raise NotLifted(f"it calls {name_of(function)} on a {name_of(iterable)}")

    def contents() -> list[Value]:
        m.heap.check(iterable)
        return iterable.elements() if isinstance(iterable, Array) else list(iterable)

    def lazy(real: Iterator[Value]) -> Lazy:
        def advance(step: int) -> Value:
            if len(now := contents()) != len(before) or any(map(operator.is_not, now, before)):
                raise NotLifted(f"it changes a sequence while {name_of(function)} goes through it")
            return found[step] if step < len(found) else END

        found = list(itertools.islice(real, SIZE_LIMIT + 1))
        return Lazy(real, advance, [iterable, found])

    before, made = contents(), m.really(function, items(m, iterable), *options)
    return tuple(map(lazy, made)) if isinstance(made, tuple) else lazy(made)


def _replace(m: Machine, instance: Value, /, **changes: Value) -> Value:
    kept = {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance) if field.init}
    return m.call(type(instance), **(kept | changes))


def _bisect(is_left: bool, m: Machine, a: object, x: object) -> Value:
    def is_within(position: int) -> Value:
        entry = table[position]
        return m.negated(truth(m, binary(m, "lt", entry, x))) if is_left else truth(m, binary(m, "lt", x, entry))

    table = items(m, a)
    return bisected(m, len(table) + 1, is_within, int)


def _warn(m: Machine, message: Value, category: Value = None, stacklevel: int = 1, **options: Value) -> None:
    if isinstance(category, Number):
        category = 1.0
    if not m.heap.is_fixed([category, stacklevel, options]):
        raise NotLifted("it warns in a way that depends on the inputs")
    category = type(message) if isinstance(message, Warning) else category or UserWarning
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        m.really(warnings.warn, "", category, stacklevel, **options)
    if not isinstance(message, str | Text | Warning):
        raise NotLifted(f"it warns with a {name_of(message)}")
    if is_error(category, message if isinstance(message, str) else None):
        m.throw(message if isinstance(message, Warning) else category(described(m, message)))


def _set_filter(
    function: Callable[..., None], m: Machine, action: object, *arguments: object, **options: object
) -> None:
    """The real filters hold the state, so a change must be one that all paths make before they next differ."""
    if not m.heap.is_fixed([action, arguments, options]):
        raise NotLifted("it filters warnings in a way that depends on the inputs")
    # Outside `catch_warnings`, a filter is in force from the start of the next call.
    is_sure = m.block is m.filtering[-1] if m.filtering else not m.size
    if not is_sure and (action == "error" or has_error_filter()):
        raise NotLifted("it changes which warnings are errors, on some inputs only or for later calls")
    with contextlib.nullcontext() if is_sure else warnings.catch_warnings():
        m.really(function, action, *arguments, **options)


def _sleep(m: Machine, seconds: object) -> None:
    if not (m.heap.is_fixed(seconds) and isinstance(seconds, int | float) and 0 <= seconds < 1e9):
        raise NotLifted("it sleeps for a time that may be invalid")


def _catch_warnings(m: Machine, manager: warnings.catch_warnings, body: Callable[[Value], None]) -> None:
    with manager as record:
        m.filtering.append(m.block)
        try:
            body(None if record is None else Symbolic())
        finally:
            m.filtering.pop()


def _suppress(m: Machine, manager: Value, body: Callable[[], None]) -> None:
    m.catch(body, [(manager._exceptions, lambda _: None)])


def _chained(*iterables: Value) -> Iterator[Value]:
    for iterable in iterables:
        yield from iterable


def _operator(run: Run, name: str) -> Run:
    return lambda m, a, b: run(m, name, a, b)


_IN_PLACE = ("add", "sub", "mul", "truediv", "pow")
_FILTERED = "with warnings.catch_warnings():\n    warnings.{}('error')\n    return np.log(x)"

LIBRARY = Library(
    {
        "bisect": {"bisect_left": partial(_bisect, True), "bisect_right": partial(_bisect, False)},
        "contextlib": {
            "suppress.__enter__": always(_suppress, "with contextlib.suppress(ArithmeticError): x /= y\nreturn x")
        },
        "copy": {"copy": _copy, "deepcopy": _deepcopy},
        "dataclasses": {"replace": Meaning(_replace, "box, size=y")},
        "functools": {
            "partial": always(_partial, "return functools.partial(max, x)(y)"),
            "reduce": always(_reduce, "max, row"),
            "update_wrapper": Meaning(lambda m, wrapper, *_, **__: wrapper, "return functools.wraps(abs)(lambda: x)()"),
        },
        "inspect": {
            name: always(partial(_inspected, getattr(inspect, name)), f"return x, inspect.{name}(f) is None")
            for name in ("signature", "getfullargspec")
        },
        "itertools": {
            "chain": Meaning(lambda m, *iterables: m.call(_chained, *iterables), "row, v"),
            "tee": Meaning(
                partial(_rearranging, itertools.tee), "a, b = itertools.tee(row)\nnext(b)\nreturn list(zip(a, b))"
            ),
            **{
                name: Meaning(partial(_rearranging, getattr(itertools, name)), example)
                for name, example in (
                    ("pairwise", "row"),
                    ("islice", "row, 1, None"),
                    ("combinations", "row, 2"),
                    ("permutations", "row, 2"),
                )
            },
        },
        "operator": {
            **{name: _operator(binary, name) for name in (*_IN_PLACE, "floordiv", "mod", "matmul", *COMPARISONS)},
            **{f"i{name}": _operator(in_place, name) for name in _IN_PLACE},
            **{name: partial(lambda name, m, x: unary(m, name, x), name) for name in ("neg", "pos", "abs")},
            "getitem": get_item,
        },
        "time": {"sleep": always(_sleep, "0")},
        "warnings": {
            "catch_warnings": really(warnings.catch_warnings, _FILTERED.format("simplefilter")),
            "catch_warnings.__enter__": always(_catch_warnings, _FILTERED.format("simplefilter")),
            "filterwarnings": always(partial(_set_filter, warnings.filterwarnings), _FILTERED.format("filterwarnings")),
            "simplefilter": always(partial(_set_filter, warnings.simplefilter), _FILTERED.format("simplefilter")),
            "warn": always(_warn, "str(x)"),
        },
        "_thread": {
            f"{kind}.__enter__": always(lambda m, lock, body: body(), f"with _thread.{maker}(): return x")
            for kind, maker in (("LockType", "allocate_lock"), ("RLock", "RLock"))
        },
    },
    pure=r"(cmath|operator|itertools|bisect|fractions|decimal|statistics|re|string|numbers|typing|collections|copy|enum"
    r"|textwrap|datetime)\..*",
    impure=r"insort|\.set|delitem|operator\.i(?!s_|nv|ndex|temg)|deque\.",
)
