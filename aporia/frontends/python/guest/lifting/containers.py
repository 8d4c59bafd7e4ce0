"""Going through, indexing and changing tuples, lists, dicts and whatever else holds values."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from types import GeneratorType
from typing import Any

from .arrays import as_array, as_real, get_part, looked_up, position_of, set_part
from .machine import Machine
from .objects import python_method, stand_ins
from .program import SIZE_LIMIT
from .values import Array, Filtered, NotLifted, Number, Symbolic, TooLarge, is_array, is_number, name_of


def items(m: Machine, iterable: Any) -> list[Any]:
    """All that a `for` would get."""
    found = m.each(partial(entries, m), iterable)
    if not isinstance(found, list):
        raise NotLifted("it goes through a sequence whose length depends on the inputs")
    return found


def entries(m: Machine, iterable: Any) -> list[Any] | Filtered:
    if isinstance(iterable, Filtered):
        return iterable
    if isinstance(iterable, Array):
        m.really(iter, as_array(m, iterable).index)
        return [get_part(m, iterable, at) for at in range(iterable.shape[0])]
    if isinstance(iterable, Symbolic):
        m.really(iter, stand_ins(iterable)[0])
        raise NotLifted(f"it goes through a {name_of(iterable)} that depends on the inputs")
    if method := python_method(iterable, "__iter__"):
        if not isinstance(iterable, Iterator):
            return items(m, m.call(method, iterable))
        raise NotLifted(f"it goes through a {name_of(iterable)}")
    if isinstance(iterable, Iterator):
        left = remaining(m, iterable)
        m.change(left)
        found, left[:] = left[:], []
        return found
    return _listed(m, iterable)


def remaining(m: Machine, iterator: Any) -> list[Any]:
    """An iterator is read to its end at once, so that each path can take its own share."""
    if id(iterator) not in m.iterators:
        if m.is_conditional and (isinstance(iterator, GeneratorType) or hasattr(iterator, "read")):
            raise NotLifted(f"it reads from a {name_of(iterator)} on some inputs only")
        m.iterators[id(iterator)] = iterator, _listed(m, iterator)
    return m.iterators[id(iterator)][1]


def _listed(m: Machine, iterable: Any) -> list[Any]:
    found: list[Any] = m.really(lambda: [item for item, _ in zip(iterable, range(SIZE_LIMIT + 1), strict=False)])
    if len(found) > SIZE_LIMIT:
        raise TooLarge(f"it goes through over {SIZE_LIMIT:,} items, which are too many to unroll")
    return found


def get_item(m: Machine, container: Any, key: Any) -> Any:
    if isinstance(container, Number):
        m.really(lambda: [sample[()] for sample in stand_ins(container)])
        return get_part(m, container, key)
    if isinstance(container, Array) or (is_array(container) and not m.heap.is_fixed([key, *_bounds(key)])):
        return get_part(m, container, key)
    if isinstance(container, Symbolic):
        raise NotLifted("it indexes something whose length depends on the inputs")
    if method := python_method(container, "__getitem__"):
        return m.call(method, container, key)
    if isinstance(key, Array) and not key.shape:
        key = as_array(m, key).elements()[0]
    if m.heap.is_fixed([key, *_bounds(key)]):
        if isinstance(container, defaultdict):
            m.change(container)
        if is_array(container):
            # A view of a real array stays real, so that a write to it is refused and not lost.
            return m.really(container.__getitem__, as_real(key))
        return m.really(lambda: container[key])
    if isinstance(container, list | tuple | str | range) and isinstance(key, Number):
        return looked_up(m, key, len(container), container.__getitem__, type(container).__name__)
    if type(container) is dict and isinstance(key, Number):
        return by_key(m, container, key, lambda: m.throw(KeyError("...")))
    raise NotLifted(f"it indexes a {name_of(container)} with something that depends on the inputs")


def by_key(m: Machine, table: dict[Any, Any], key: Number, missing: Any) -> Any:
    m.lookups += 1
    options = [(m.op("eq", key, each), partial(table.__getitem__, each)) for each in table if is_number(each)]
    return m.among([*options, (True, missing)], lambda found: found())


def set_item(m: Machine, container: Any, key: Any, value: Any) -> None:
    if is_array(container):
        m.each(lambda value: set_part(m, container, key, value), value)
    elif method := python_method(container, "__setitem__"):
        m.call(method, container, key, value)
    elif isinstance(container, list) and isinstance(key, Number):
        position = position_of(m, key, len(container), "list assignment")
        with m.implicit():
            tests = [m.op("eq", position, at) for at in range(len(container))]
        changed = [
            m.among([(test, value), (True, old)], lambda each: each)
            for test, old in zip(tests, container[:], strict=True)
        ]
        m.change(container)
        container[:] = changed
    elif isinstance(container, list | dict) and m.heap.is_fixed([key, *_bounds(key)]):
        value = items(m, value) if isinstance(key, slice) else value
        m.change(container)
        m.really(container.__setitem__, key, value)
    elif isinstance(container, Number | tuple) or is_number(container):
        m.throw(TypeError(f"'{name_of(container)}' object does not support item assignment"))
    else:
        raise NotLifted(f"it stores in a {name_of(container)} in a way that depends on the inputs")


def _bounds(key: Any) -> list[Any]:
    slices = [part for part in (key if type(key) is tuple else [key]) if isinstance(part, slice)]
    return [bound for part in slices for bound in (part.start, part.stop, part.step)]
