"""Python's built-in functions, and a few of the standard library's, on values that depend on the inputs."""

import copy
import dataclasses
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

from . import arithmetic, operators, texts
from .arrays import as_array
from .containers import get_item
from .iterators import any_of, backwards, entries, enumerated, fold_until, items, iterator_of, transformed, zipped
from .iterators import fold as _fold
from .machine import Machine
from .math_functions import MATH
from .numpy_functions import bisected, make_array, round_array
from .objects import asked, get_attribute, python_method, set_attribute, stand_ins
from .operators import binary, truth
from .reductions import count
from .values import (
    FLOAT,
    INT,
    UNBOUND,
    Array,
    Choice,
    Filtered,
    Lazy,
    NotLifted,
    Number,
    OnRealAxis,
    Symbolic,
    Text,
    is_array,
    is_number,
    types_of,
)

_INFINITIES = (math.inf, -math.inf)


@dataclasses.dataclass(eq=False, repr=False)
class Range(Symbolic):
    """One whose bounds depend on the inputs. Only a `for` can use it."""

    start: Any
    stop: Any
    step: Any


def one_number(m: Machine, value: Any) -> Any:
    """The number that `float`, `int` and the functions of `math` take it for."""
    if method := python_method(value, "__float__"):
        return m.call(method, value)
    if isinstance(value, OnRealAxis):
        return one_number(m, value.real)
    if isinstance(value, Array):
        m.really(float, as_array(m, value).index)
        return value.elements()[0]
    if not is_number(value):
        if isinstance(value, Symbolic):
            raise NotLifted("it makes a number of something that depends on the inputs")
        return m.really(operator.mul, stand_ins(value)[0], 1.0) if value is None else m.really(float, value)
    return value


def _float(m: Machine, x: Any) -> Any:
    x = one_number(m, x)
    return m.number(x).typed(float) if isinstance(x, Number) else float(x)


def _int(m: Machine, x: Any, /) -> Any:
    if method := python_method(x, "__int__"):
        return m.call(method, x)
    if not isinstance(x, Symbolic):
        m.really(int, stand_ins(x)[0])
    x = one_number(m, x)
    return MATH["trunc"](m, x) if isinstance(x, Number) else int(x)


def _round(m: Machine, number: Any, ndigits: Any = None) -> Any:
    if isinstance(ndigits, Number) or not isinstance(number, Number):
        raise NotLifted("it rounds an array, or to places that depend on the inputs")
    m.really(round, 1.0, ndigits)
    if ndigits is None:
        return arithmetic.to_whole(m, number, arithmetic.half_to_even)
    if number.types == INT and ndigits >= 0:
        return number
    if number.types <= FLOAT | INT:
        return arithmetic.round_to_places(m, number, ndigits)
    return round_array(m, number, ndigits)


def _len(m: Machine, value: Any) -> Any:
    if method := python_method(value, "__len__"):
        return m.call(method, value)
    if isinstance(value, Filtered):
        return _fold(m, value, lambda total, _: binary(m, "add", total, 1), 0)
    if isinstance(value, Array) and value.mask is not None and len(value.shape) <= 1:
        return count(m, value)
    if isinstance(value, Text):
        raise NotLifted("it takes the length of a text that depends on the inputs")
    return asked(m, len, value) if isinstance(value, Symbolic) else m.really(len, value)


def _sum(m: Machine, iterable: Any, start: Any = 0) -> Any:
    """From 3.12, Python adds back the rounding errors of the stretch in which the total is one of its own floats."""
    terms, add = entries(m, iterable), partial(binary, m, "add")
    every = terms.items if isinstance(terms, Filtered) else terms
    may_be_float = [term for term in every if isinstance(term, Choice) or (is_number(term) and float in types_of(term))]
    if not arithmetic.SUM_IS_COMPENSATED or not is_number(start) or not (may_be_float or float in types_of(start)):
        return _fold(m, terms, add, start)
    if isinstance(terms, Filtered):
        # A zero in place of a term that is left out changes neither the sum nor its compensation.
        every = [if_absent(m, term, float) for term in every]
        is_from_zero = type(start) is int and not start
        if not (all(_has_type(term, float) for term in every) and (is_from_zero or _has_type(start, float))):
            m.is_reordered = True
            return _fold(m, terms, add, start)
        total = arithmetic.total(m, every if is_from_zero else [start, *every])
        return _fold(m, terms, lambda *_: total, start)
    if any(isinstance(term, Choice) or (is_number(term) and len(types_of(term)) > 1) for term in (start, *every)):
        m.is_reordered |= len(every) > 1
        return _fold(m, terms, add, start)
    value, rest = start, list(every)
    while rest and _has_type(value, int):
        value = add(value, rest.pop(0))
    stretch = list(itertools.takewhile(lambda term: _has_type(term, float, int, bool), rest))
    if _has_type(value, float) and len(stretch) > 1:
        value, rest = arithmetic.total(m, [value, *stretch]), rest[len(stretch) :]
    return _fold(m, rest, add, value)


def _has_type(value: Any, *kinds: type) -> bool:
    return is_number(value) and types_of(value) <= set(kinds)


def _fsum(m: Machine, iterable: Any) -> Any:
    m.is_reordered = True  # one compensation is nearly always as good as the exact sum, but not always
    terms = [_float(m, term) for term in items(m, iterable)]
    value = arithmetic.total(m, terms or [0.0])
    overflow = arithmetic.failure_of(math.fsum, (1e308, 1e308))
    m.throw_if(lambda: m.both(m.negated(m.finite(value)), *map(m.finite, terms)), overflow, value)
    opposed = arithmetic.failure_of(math.fsum, (math.inf, -math.inf))
    m.throw_if(
        lambda: m.both(*[m.either(*[m.test("eq", x, end) for x in terms]) for end in _INFINITIES]), opposed, value
    )
    return value


def _extreme(comparison: str, m: Machine, *values: Any, key: Any = None, default: Any = UNBOUND) -> Any:
    def score(entry: Any) -> Any:
        return entry if key is None else entry[0]

    def better(best: Any, entry: Any) -> Any:
        if best is UNBOUND:
            return entry
        return m.fork(truth(m, binary(m, comparison, score(entry), score(best))), lambda: entry, lambda: best)

    def with_item(best: Any, item: Any) -> Any:
        return m.each(better, best, item if key is None else (m.call(key, item), item))

    def finished(best: Any) -> Any:
        if best is UNBOUND and default is UNBOUND:
            m.throw(ValueError("arg is an empty sequence"))
        return default if best is UNBOUND else best if key is None else best[1]

    if not values or (len(values) > 1 and default is not UNBOUND):
        m.throw(TypeError("it needs one iterable, or several values and no default"))
    return m.each(finished, _fold(m, values if len(values) > 1 else values[0], with_item, UNBOUND))


def _any(m: Machine, iterable: Any) -> Any:
    return any_of(m, iterable, partial(truth, m))


def _all(m: Machine, iterable: Any) -> Any:
    return fold_until(m, iterable, lambda so_far, item: m.both(so_far, truth(m, item)), True)


def sorted_list(m: Machine, iterable: Any, *, key: Any = None, reverse: bool = False) -> list[Any]:
    row = [(item if key is None else m.call(key, item), item) for item in items(m, iterable)]
    for end in range(1, len(row)):
        for at in range(end, 0, -1):
            low, high = row[at - 1 : at + 1]
            if isinstance(high[0], Number) or isinstance(low[0], Number):
                is_unordered = partial(lambda a, b: m.either(m.is_nan(a), m.is_nan(b)), low[0], high[0])
                m.stop_if(is_unordered, "NotLifted", "it sorts a NaN")
            swap = truth(m, binary(m, "gt" if reverse else "lt", high[0], low[0]))
            if swap is False and m.heap.is_fixed([pair[0] for pair in row[:at]]):
                break
            row[at - 1 : at + 1] = m.fork(swap, lambda pair=(high, low): pair, lambda pair=(low, high): pair)  # type: ignore[misc]
    return [item for _, item in row]


def _next(m: Machine, iterator: Any, default: Any = UNBOUND) -> Any:
    def exhausted() -> Any:
        return m.throw(StopIteration()) if default is UNBOUND else default

    def earlier(first: Any, item: Any) -> Any:
        return m.each(lambda first: item if first is UNBOUND else first, first)

    if not isinstance(iterator, Lazy | Iterator):
        m.really(next, stand_ins(iterator)[0])
    first = fold_until(m, iterator, earlier, UNBOUND)
    return if_absent(m, first, exhausted)


def if_absent(m: Machine, value: Any, instead: Callable[[], Any]) -> Any:
    return m.each(lambda option: instead() if option is UNBOUND else option, value)


def _filter(m: Machine, function: Any, iterable: Any) -> Lazy:
    def kept(item: Any) -> Any:
        return m.fork(truth(m, item if function is None else m.call(function, item)), lambda: item, lambda: UNBOUND)

    return transformed(m, filter(None, ()), iterable, kept, function)


def _map(m: Machine, function: Any, first: Any, *others: Any) -> Lazy:
    if others:
        return transformed(m, map(abs, ()), zipped(m, first, *others), lambda row: m.call(function, *row), function)
    return transformed(m, map(abs, ()), first, partial(m.call, function), function)


def _reduce(m: Machine, function: Any, iterable: Any, *initial: Any) -> Any:
    terms = [*initial, *items(m, iterable)]
    return reduce(partial(m.call, function), terms) if terms else m.really(reduce, max, terms)


def _partial(m: Machine, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if isinstance(function, Symbolic):
        return partial(m.call, function, *arguments, **keywords)
    return m.really(partial, function, *arguments, **keywords)


def _dict(m: Machine, source: Any = (), /, **more: Any) -> Any:
    pairs = source if isinstance(source, dict) else [tuple(items(m, pair)) for pair in items(m, source)]
    return m.really(dict, pairs, **more)


def _range(m: Machine, *bounds: Any) -> Range:
    for bound in bounds:
        asked(m, lambda sample: type(operator.index(sample)), bound)
    start, stop, step = (*((0,) if len(bounds) == 1 else ()), *[one_number(m, bound) for bound in bounds], 1)[:3]
    if isinstance(step, Number) or not step:
        raise NotLifted("it takes a range whose step depends on the inputs")
    return Range(start, stop, step)


def _getattr(m: Machine, owner: Any, name: str, *default: Any) -> Any:
    if not m.heap.is_fixed(name):
        raise NotLifted("it reads an attribute whose name depends on the inputs")
    if not default:
        return get_attribute(m, owner, name)
    if isinstance(owner, Symbolic):
        return get_attribute(m, owner, name) if _hasattr(m, owner, name) else default[0]
    return m.catch(lambda: get_attribute(m, owner, name), AttributeError, lambda: default[0])


def _hasattr(m: Machine, owner: Any, name: str) -> Any:
    if isinstance(owner, Symbolic):
        return asked(m, hasattr, owner, name)
    return m.catch(lambda: (get_attribute(m, owner, name), True)[1], AttributeError, lambda: False)


def _isinstance(m: Machine, value: Any, kinds: Any) -> Any:
    if isinstance(value, Array):
        return isinstance(value.index, kinds)
    return asked(m, isinstance, value, kinds) if isinstance(value, Symbolic) else m.really(isinstance, value, kinds)


def _copy(m: Machine, x: Any) -> Any:
    if isinstance(x, Lazy | Iterator):
        raise NotLifted("it copies an iterator")
    if isinstance(x, Symbolic):
        return make_array(m, x) if isinstance(x, Array) else x
    if method := python_method(x, "__copy__"):
        return m.call(method, x)
    duplicate = m.really(copy.copy, x)
    if id(x) in m.heap.made or id(x) in m.heap.objects:
        m.heap.made[id(duplicate)] = duplicate
    return duplicate


def _deepcopy(m: Machine, x: Any) -> Any:
    copies: dict[int, Any] = {}  # an object that stands in two places has one copy

    def copied(x: Any) -> Any:
        m.heap.check(x)
        if id(x) in copies:
            return copies[id(x)]
        if type(x) is tuple:
            return tuple(map(copied, x))
        if type(x) is list:
            copies[id(x)] = []
            copies[id(x)].extend(map(copied, x))
        elif type(x) is dict:
            copies[id(x)] = {}
            copies[id(x)].update({key: copied(item) for key, item in x.items()})
        elif is_array(x):
            copies[id(x)] = make_array(m, x)
        elif is_number(x) or x is None or type(x) is str:
            return x
        else:
            raise NotLifted("it makes a deep copy of an object that depends on the inputs")
        return copies[id(x)]

    return copied(x)


def _replace(m: Machine, instance: Any, /, **changes: Any) -> Any:
    kept = {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance) if field.init}
    return m.call(type(instance), **(kept | changes))


def _bisect(is_left: bool, m: Machine, a: Any, x: Any) -> Any:
    def goes_left(entry: Any) -> Any:
        return m.negated(truth(m, binary(m, "lt", entry, x))) if is_left else truth(m, binary(m, "lt", x, entry))

    return bisected(m, items(m, a), goes_left, int)


def _binary(name: str) -> Callable[..., Any]:
    return lambda m, a, b: binary(m, name, a, b)


def _in_place(name: str) -> Callable[..., Any]:
    return lambda m, a, b: operators.in_place(m, name, a, b)


def _unary(name: str) -> Callable[..., Any]:
    return lambda m, x: operators.unary(m, name, x)


_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", *arithmetic.COMPARISONS)

# These go through an iterator or call a function, so they are used even on fixed values.
ITERATING: dict[str, Callable[..., Any]] = {
    "builtins.list": lambda m, iterable=(): entries(m, iterable),
    "builtins.tuple": lambda m, iterable=(): tuple(items(m, iterable)),
    "builtins.tuple.__new__": lambda m, kind, iterable=(): tuple.__new__(kind, items(m, iterable)),
    "builtins.dict": _dict,
    "builtins.iter": iterator_of,
    "builtins.next": _next,
    "builtins.zip": zipped,
    "builtins.enumerate": enumerated,
    "builtins.reversed": backwards,
    "builtins.map": _map,
    "builtins.filter": _filter,
    "builtins.any": _any,
    "builtins.all": _all,
    "builtins.getattr": _getattr,
    "builtins.hasattr": _hasattr,
    "builtins.setattr": set_attribute,
    "builtins.isinstance": _isinstance,
    "builtins.len": _len,
    "functools.reduce": _reduce,
    "functools.partial": _partial,
}

BUILTINS: dict[str, Callable[..., Any]] = {
    **{f"operator.{name}": _binary(name) for name in _OPERATORS},
    **{f"operator.{name}": _unary(name) for name in ("neg", "pos", "abs")},
    "builtins.str": partial(texts.converted, "__str__"),
    "builtins.repr": partial(texts.converted, "__repr__"),
    "builtins.format": texts.formatted,
    **{f"operator.i{name}": _in_place(name) for name in ("add", "sub", "mul", "truediv", "pow")},
    "operator.getitem": get_item,
    "builtins.abs": _unary("abs"),
    "builtins.pow": _binary("pow"),
    "builtins.divmod": lambda m, a, b: (binary(m, "floordiv", a, b), binary(m, "mod", a, b)),
    "builtins.float": _float,
    "builtins.int": _int,
    "builtins.bool": truth,
    "builtins.round": _round,
    "builtins.sum": _sum,
    "builtins.min": partial(_extreme, "lt"),
    "builtins.max": partial(_extreme, "gt"),
    "builtins.sorted": sorted_list,
    "builtins.range": _range,
    "builtins.slice": lambda m, *bounds: slice(*bounds),
    "builtins.type": lambda m, value: asked(m, type, value) if isinstance(value, Symbolic) else type(value),
    "builtins.callable": lambda m, value: asked(m, callable, value),
    "math.fsum": _fsum,
    "math.prod": lambda m, iterable, *, start=1: _fold(m, iterable, partial(binary, m, "mul"), start),
    "math.dist": lambda m, p, q: MATH["hypot"](
        m, *[binary(m, "sub", a, b) for a, b in items(m, zipped(m, p, q, strict=True))]
    ),
    "bisect.bisect_left": partial(_bisect, True),
    "bisect.bisect_right": partial(_bisect, False),
    "copy.copy": _copy,
    "copy.deepcopy": _deepcopy,
    "dataclasses.replace": _replace,
}
