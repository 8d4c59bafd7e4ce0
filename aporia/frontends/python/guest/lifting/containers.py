"""Indexing and changing tuples, lists, dicts and whatever else holds values."""

from collections import defaultdict
from functools import partial
from typing import Any

from .arrays import as_array, as_real, get_part, looked_up, position_of, set_part
from .iterators import items
from .machine import Machine
from .objects import python_method, stand_ins
from .values import Array, Lazy, NotLifted, Number, Symbolic, is_array, is_number, name_of


def get_item(m: Machine, container: Any, key: Any) -> Any:
    if isinstance(container, Number):
        m.really(lambda: [sample[()] for sample in stand_ins(container)])
        return get_part(m, container, key)
    if isinstance(container, Array) or (is_array(container) and not m.heap.is_fixed(key)):
        return get_part(m, container, key)
    if _is_flat(container) and is_number(key):
        return get_part(m, container.holds[0], key)
    if isinstance(container, Lazy):
        m.really(lambda: container.sample[0])
    if isinstance(container, Symbolic):
        raise NotLifted("it indexes something whose length depends on the inputs")
    if method := python_method(container, "__getitem__"):
        return m.call(method, container, key)
    if isinstance(key, Array) and not key.shape:
        key = as_array(m, key).elements()[0]
    if m.heap.is_fixed(key):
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
    elif _is_flat(container) and is_number(value):
        set_part(m, container.holds[0], key, value)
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
    elif isinstance(container, list | dict) and m.heap.is_fixed(key):
        value = items(m, value) if isinstance(key, slice) else value
        m.change(container)
        m.really(container.__setitem__, key, value)
    elif isinstance(container, Number | tuple) or is_number(container):
        m.throw(TypeError(f"'{name_of(container)}' object does not support item assignment"))
    else:
        raise NotLifted(f"it stores in a {name_of(container)} in a way that depends on the inputs")


def _is_flat(value: Any) -> bool:
    """Whether it is an array's `flat`."""
    return isinstance(value, Lazy) and name_of(value) == "numpy.flatiter"
