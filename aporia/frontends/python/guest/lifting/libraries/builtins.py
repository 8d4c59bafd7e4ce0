"""Python's built-in functions, and the methods of its own numbers, strings and containers."""

import io
import itertools
import operator
import sys
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from functools import partial

from .. import arithmetic
from ..arithmetic import SUM_IS_COMPENSATED, compensated_sum, round_to_places, to_whole
from ..complexes import from_parts, parts_of
from ..instructions import NotLifted
from ..iterators import (
    any_of,
    backwards,
    entries,
    enumerated,
    fold,
    fold_until,
    if_absent,
    items,
    iterator_of,
    transformed,
    zipped,
)
from ..kinds import FLOAT, INT, is_complex, is_number, name_of, types_of
from ..machine import Machine
from ..objects import (
    asked,
    count,
    get_attribute,
    initialise,
    new_instance,
    one_complex,
    one_number,
    python_method,
    set_attribute,
    stand_ins,
    store_attribute,
)
from ..operators import binary, by_key, extend, truth, unary
from ..registry import Library, Meaning, Run, Table, always, mean
from ..texts import converted, formatted, text_method
from ..values import (
    UNBOUND,
    Array,
    Choice,
    Filtered,
    Lazy,
    Number,
    Range,
    Scalar,
    Symbolic,
    Text,
    TwinObject,
    Value,
    np,
)


def _float(m: Machine, x: object) -> Scalar:
    x = one_number(m, x)
    return m.number(x).typed(float) if isinstance(x, Number) else float(x)


def _complex(m: Machine, real: object = 0, imag: object = None) -> Value:
    if isinstance(real, str | Text) or isinstance(imag, str | Text):
        raise NotLifted("it makes a complex number of a text")
    first = one_complex(m, real)
    x, y = parts_of(m, first)
    if imag is None:
        return from_parts((x, y), complex)
    second = one_complex(m, imag)
    u, v = parts_of(m, second)
    return from_parts((x - v if is_complex(second) else x, u + y if is_complex(first) else u), complex)


def _conjugate(m: Machine, z: Value) -> Value:
    x, y = parts_of(m, z)
    return from_parts((x, -y), z.kind)


def _int(m: Machine, x: object, /) -> Value:
    if method := python_method(x, "__int__"):
        return m.call(method, x)
    if not isinstance(x, Symbolic) or is_complex(x):
        m.really(int, stand_ins(x)[0])
    x = one_number(m, x)
    return to_whole(m, x, lambda m, x: m.op("trunc", x)) if isinstance(x, Number) else int(x)


def _round(m: Machine, number: Value, ndigits: Value = None) -> Value:
    if isinstance(ndigits, Number) or not isinstance(number, Number):
        raise NotLifted("it rounds an array, or to places that depend on the inputs")
    m.really(round, 1.0, ndigits)
    if ndigits is None:
        return to_whole(m, number, arithmetic.half_to_even)
    if number.types == INT and ndigits >= 0:
        return number
    if number.types <= FLOAT | INT:
        return round_to_places(m, number, ndigits)
    return mean(m, np.round, number, ndigits)


def _len(m: Machine, value: object) -> Value:
    if method := python_method(value, "__len__"):
        return m.call(method, value)
    if isinstance(value, Filtered):
        return fold(m, value, lambda total, _: binary(m, "add", total, 1), 0)
    if isinstance(value, Array) and value.mask is not None and len(value.shape) <= 1:
        return count(m, value)
    if isinstance(value, Text):
        raise NotLifted("it takes the length of a text that depends on the inputs")
    return asked(m, len, value) if isinstance(value, Symbolic) else m.really(len, value)


def _sum(m: Machine, iterable: object, start: object = 0) -> Value:
    """From 3.12, Python adds back the rounding errors of the stretch in which the total is one of its own floats."""
    terms, add = entries(m, iterable), partial(binary, m, "add")
    every = terms.items if isinstance(terms, Filtered) else terms
    may_be_float = [term for term in every if isinstance(term, Choice) or (is_number(term) and float in types_of(term))]
    m.is_reordered |= SUM_IS_COMPENSATED and any(map(is_complex, (start, *every)))  # it compensates only some sums
    if not SUM_IS_COMPENSATED or not is_number(start) or not (may_be_float or float in types_of(start)):
        return fold(m, terms, add, start)
    if isinstance(terms, Filtered):
        # A zero in place of a term that is left out changes neither the sum nor its compensation.
        every = [if_absent(m, term, float) for term in every]
        is_from_zero = type(start) is int and not start
        if not (all(_has_type(term, float) for term in every) and (is_from_zero or _has_type(start, float))):
            m.is_reordered = True
            return fold(m, terms, add, start)
        total = compensated_sum(m, every if is_from_zero else [start, *every])
        return fold(m, terms, lambda *_: total, start)
    if any(isinstance(term, Choice) or (is_number(term) and len(types_of(term)) > 1) for term in (start, *every)):
        m.is_reordered |= len(every) > 1
        return fold(m, terms, add, start)
    value, rest = start, list(every)
    while rest and _has_type(value, int):
        value = add(value, rest.pop(0))
    stretch = list(itertools.takewhile(lambda term: _has_type(term, float, int, bool), rest))
    if _has_type(value, float) and len(stretch) > 1:
        value, rest = compensated_sum(m, [value, *stretch]), rest[len(stretch) :]
    return fold(m, rest, add, value)


def _has_type(value: object, *kinds: type) -> bool:
    return is_number(value) and types_of(value) <= set(kinds)


def _extreme(comparison: str, m: Machine, *values: object, key: Value = None, default: Value = UNBOUND) -> Value:
    def score(entry: Value) -> Value:
        return entry if key is None else entry[0]

    def better(best: object, entry: object) -> Value:
        if best is UNBOUND:
            return entry
        return m.fork(truth(m, binary(m, comparison, score(entry), score(best))), lambda: entry, lambda: best)

    def with_item(best: object, item: object) -> Value:
        return m.each(better, best, item if key is None else (m.call(key, item), item))

    def finished(best: Value) -> Value:
        if best is UNBOUND and default is UNBOUND:
            m.throw(ValueError("arg is an empty sequence"))
        return default if best is UNBOUND else best if key is None else best[1]

    if not values or (len(values) > 1 and default is not UNBOUND):
        m.throw(TypeError("it needs one iterable, or several values and no default"))
    return m.each(finished, fold(m, values if len(values) > 1 else values[0], with_item, UNBOUND))


def _sorted(m: Machine, iterable: object, *, key: object = None, reverse: bool = False) -> list[Value]:
    row = [(item if key is None else m.call(key, item), item) for item in items(m, iterable)]
    for end in range(1, len(row)):
        for at in range(end, 0, -1):
            low, high = row[at - 1 : at + 1]
            if isinstance(high[0], Number) or isinstance(low[0], Number):
                is_unordered = partial(lambda a, b: m.either(m.is_nan(a), m.is_nan(b)), low[0], high[0])
                m.refuse_if(is_unordered, "it sorts a NaN")
            swap = truth(m, binary(m, "gt" if reverse else "lt", high[0], low[0]))
            if swap is False and m.heap.is_fixed([pair[0] for pair in row[:at]]):
                break
            row[at - 1 : at + 1] = m.fork(swap, partial(tuple, (high, low)), partial(tuple, (low, high)))
    return [item for _, item in row]


def _next(m: Machine, iterator: object, default: object = UNBOUND) -> Value:
    def exhausted() -> Value:
        return m.throw(StopIteration()) if default is UNBOUND else default

    def earlier(first: object, item: object) -> Value:
        return m.each(lambda first: item if first is UNBOUND else first, first)

    if not isinstance(iterator, Lazy | Iterator):
        m.really(next, stand_ins(iterator)[0])
    first = fold_until(m, iterator, earlier, UNBOUND)
    return if_absent(m, first, exhausted)


def _filter(m: Machine, function: object, iterable: object) -> Lazy:
    def kept(item: object) -> Value:
        return m.fork(truth(m, item if function is None else m.call(function, item)), lambda: item, lambda: UNBOUND)

    return transformed(m, filter(None, ()), iterable, kept, function)


def _map(m: Machine, function: object, first: object, *others: object) -> Lazy:
    if others:
        return transformed(m, map(abs, ()), zipped(m, first, *others), lambda row: m.call(function, *row), function)
    return transformed(m, map(abs, ()), first, partial(m.call, function), function)


def _dict(m: Machine, source: object = (), /, **more: object) -> Value:
    pairs = source if isinstance(source, dict) else [tuple(items(m, pair)) for pair in items(m, source)]
    return m.really(dict, pairs, **more)


def _range(m: Machine, *bounds: object) -> Range:
    for bound in bounds:
        asked(m, lambda sample: type(operator.index(sample)), bound)
    start, stop, step = (*((0,) if len(bounds) == 1 else ()), *[one_number(m, bound) for bound in bounds], 1)[:3]
    if isinstance(step, Number) or not step:
        raise NotLifted("it takes a range whose step depends on the inputs")
    return Range(start, stop, step)


def _getattr(m: Machine, owner: object, name: str, *default: object) -> Value:
    if not m.heap.is_fixed(name):
        raise NotLifted("it reads an attribute whose name depends on the inputs")
    if not default:
        return get_attribute(m, owner, name)
    if isinstance(owner, Symbolic):
        return get_attribute(m, owner, name) if _hasattr(m, owner, name) else default[0]
    return m.catch(lambda: get_attribute(m, owner, name), [(AttributeError, lambda _: default[0])])


def _hasattr(m: Machine, owner: object, name: str) -> Value:
    if isinstance(owner, Symbolic | TwinObject):
        return asked(m, hasattr, owner, name)
    return m.catch(lambda: get_attribute(m, owner, name), [(AttributeError, lambda _: False)], lambda _: True)


def _isinstance(m: Machine, value: Value, kinds: Value) -> Value:
    if isinstance(value, Array):
        return isinstance(value.index, kinds)
    if isinstance(value, Symbolic | TwinObject):
        return asked(m, isinstance, value, kinds)
    return m.really(isinstance, value, kinds)


def _print(m: Machine, *values: object, file: object = None, **options: object) -> None:
    if not any(file is stream for stream in (None, sys.stdout, sys.stderr)) or not m.heap.is_fixed(options):
        raise NotLifted("it prints to a file, or with options that depend on the inputs")
    m.really(print, file=io.StringIO(), **options)
    for value in values:
        m.each(partial(converted, "__str__", m), value)


def _moving(name: str, m: Machine, owner: object, /, *arguments: object, **keywords: object) -> Value:
    """A container's method that only moves its arguments about, whatever they are."""
    if name not in (*_READING, "copy", "get", "items", "keys", "values"):
        m.change(owner)
    return m.really(getattr(owner, name), *arguments, **keywords)


def _comparing(name: str, m: Machine, owner: object, /, *arguments: object) -> Value:
    """One that compares or hashes them, and so needs fixed values."""
    if isinstance(owner, set):
        arguments = tuple(items(m, each) if isinstance(each, Lazy | Iterator) else each for each in arguments)
    if m.heap.is_fixed([owner, arguments]):
        return _moving(name, m, owner, *arguments)
    if name != "index":
        raise NotLifted(f"it calls {name_of(owner)}.{name}")
    return m.call(_index, owner, *arguments)


def _get(m: Machine, table: dict[Value, Value], key: object, default: object = None, /) -> Value:
    return by_key(m, table, key, lambda: default) if isinstance(key, Number) else m.really(table.get, key, default)


def _update(m: Machine, table: dict[Value, Value], source: object = (), /, **more: object) -> None:
    if isinstance(source, Lazy | Iterator | list | tuple):
        source = [tuple(items(m, pair)) for pair in items(m, source)]
    elif not (isinstance(source, dict) or m.heap.is_fixed(source)):
        raise NotLifted(f"it calls {name_of(table)}.update")
    _moving("update", m, table, source, **more)


def _sort(m: Machine, row: list[Value], /, *, key: object = None, reverse: bool = False) -> None:
    _moving("__setitem__", m, row, slice(None), _sorted(m, row, key=key, reverse=reverse))


def _index(row: Value, wanted: Value) -> int:
    for position, item in enumerate(row):
        if wanted in (item,):
            return position
    raise ValueError("the value is not in the list")


def _deque(m: Machine, iterable: object = (), maxlen: Value = None) -> Value:
    return m.really(deque, items(m, iterable), maxlen)


def _extend_deque(name: str, m: Machine, row: object, iterable: object, /) -> None:
    _moving(name, m, row, items(m, iterable))


def _methods(kind: str, run: Run, names: Iterable[str]) -> Table:
    return {f"{kind}.{name}": always(partial(run, name)) for name in names}


_READING = ("count", "index", "union", "intersection", "difference", "issubset", "issuperset", "isdisjoint")

_FUNCTIONS: Table = {
    "abs": lambda m, x: unary(m, "abs", x),
    "bool": truth,
    "callable": lambda m, value: asked(m, callable, value),
    "divmod": lambda m, a, b: (binary(m, "floordiv", a, b), binary(m, "mod", a, b)),
    "float": _float,
    "format": formatted,
    "int": _int,
    "max": partial(_extreme, "gt"),
    "min": partial(_extreme, "lt"),
    "pow": lambda m, a, b: binary(m, "pow", a, b),
    "range": Meaning(_range, "for k in range(n): x += k\nreturn x"),
    "repr": partial(converted, "__repr__"),
    "round": _round,
    "slice": lambda m, *bounds: slice(*bounds),
    "complex": _complex,
    "sorted": _sorted,
    "str": partial(converted, "__str__"),
    "sum": _sum,
    "type": lambda m, value: asked(m, type, value) if isinstance(value, Symbolic | TwinObject) else type(value),
    # These go through an iterator, call other code or have an effect.
    "all": always(lambda m, iterable: fold_until(m, iterable, lambda a, b: m.both(a, truth(m, b)), True)),
    "any": always(lambda m, iterable: any_of(m, iterable, partial(truth, m))),
    "dict": always(_dict),
    "enumerate": always(enumerated),
    "filter": always(_filter, "return sum(filter(None, row))"),
    "getattr": always(_getattr, "x, 'real'"),
    "hasattr": always(_hasattr, "x, 'real'"),
    "isinstance": always(_isinstance, "n, int"),
    "iter": always(iterator_of),
    "len": always(_len),
    "list": always(lambda m, iterable=(): entries(m, iterable)),
    "map": always(_map, "max, row, v"),
    "next": always(_next, "iter(row)"),
    "print": always(_print),
    "reversed": always(backwards),
    "setattr": always(set_attribute, "box, 'size', y"),
    "tuple": always(lambda m, iterable=(): tuple(items(m, iterable))),
    "zip": always(zipped),
}
_METHODS: Table = {
    **_methods("list", _moving, ("append", "insert", "pop", "clear", "reverse", "copy")),
    **_methods("list", _comparing, ("count", "index", "remove")),
    **_methods("dict", _moving, ("pop", "clear", "copy", "setdefault", "popitem", "items", "keys", "values")),
    **_methods("set", _moving, ("pop", "clear", "copy")),
    **_methods("set", _comparing, (*_READING[2:], "add", "remove", "discard", "update")),
    **{f"str.{name}": partial(text_method, name) for name in ("join", "format", "strip", "lower", "upper")},
    "str.replace": Meaning(partial(text_method, "replace"), "str(x), '.', ','"),
    "list.extend": always(extend),
    "list.sort": always(_sort),
    "dict.get": always(_get),
    "dict.update": always(_update),
    "tuple.index": lambda m, row, wanted: m.call(_index, row, wanted),
    "tuple.__new__": always(lambda m, kind, iterable=(): tuple.__new__(kind, items(m, iterable)), "tuple, row"),
    "complex.conjugate": Meaning(_conjugate, "return complex(x, y).conjugate()"),
    "float.conjugate": lambda m, x: x,
    "float.is_integer": lambda m, x: m.both(m.finite(x), m.op("eq", m.op("floor", x), x)),
    "object.__new__": always(new_instance, "return object.__new__(Box).__class__ is Box, x"),
    "object.__init__": always(initialise, "box"),
    "object.__setattr__": always(store_attribute, "box, 'size', y"),
}

_ON_DEQUE = "d = collections.deque(row, 4)\nd.{}\nreturn list(d)"
_COLLECTIONS: Table = {
    "OrderedDict": always(
        lambda m, source=(), /, **more: OrderedDict(_dict(m, source, **more)),
        "return list(collections.OrderedDict(table, r=y).values())",
    ),
    "deque": always(_deque, "return list(collections.deque(row, 2))"),
    **{
        f"deque.{call.partition('(')[0]}": always(partial(_moving, call.partition("(")[0]), _ON_DEQUE.format(call))
        for call in ("append(y)", "appendleft(y)", "pop()", "popleft()", "rotate(1)", "reverse()", "copy()")
    },
    "deque.clear": always(partial(_moving, "clear"), _ON_DEQUE.format("clear(); d.append(x)")),
    **{
        f"deque.{name}": always(partial(_extend_deque, name), _ON_DEQUE.format(f"{name}([y, x])"))
        for name in ("extend", "extendleft")
    },
}

LIBRARY = Library(
    {"builtins": {**_FUNCTIONS, **_METHODS}, "collections": _COLLECTIONS},
    pure=r"builtins\.(abs|ascii|bin|bool|callable|chr|complex|divmod|float|format|frozenset|hash|hex|id|int|issubclass"
    "|max|min|object|ord|pow|range|repr|round|set|slice|sorted|str|sum|type)",
)
