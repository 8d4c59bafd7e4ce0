"""The methods of numbers, arrays and Python's own containers."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .arrays import as_array, set_part, unpacked
from .builtin_functions import sorted_list
from .containers import by_key
from .iterators import items
from .machine import Machine
from .numpy_functions import make_array, view
from .operators import extend
from .values import Array, Lazy, NotLifted, Number, is_truth_type, is_whole_type, name_of, np

# These only move their arguments about, whatever they are.
_MOVING = frozenset({"append", "insert", "pop", "clear", "reverse", "copy", "get", "setdefault", "popitem", "update"})
_VIEWING = frozenset({"items", "keys", "values"})
_CHANGING = _MOVING - {"copy", "get"} | {"extend", "sort", "remove", "add", "discard"}
# An array's method of this name is NumPy's function, with the array first.
_LIKE_FUNCTIONS = re.compile(
    "all|any|argmax|argmin|argsort|choose|clip|cumprod|cumsum|diagonal|dot|max|mean|min|nonzero|prod|ravel|repeat"
    "|round|searchsorted|squeeze|std|sum|swapaxes|take|trace|var"
)
_READING = frozenset({"count", "index", "union", "intersection", "difference", "issubset", "issuperset", "isdisjoint"})


def of_container(m: Machine, owner: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Of a list, a dict or a set."""
    if name == "get" and arguments and isinstance(arguments[0], Number):
        return by_key(m, owner, arguments[0], lambda: (*arguments, None)[1])
    if name == "extend" and len(arguments) == 1:
        return extend(m, owner, arguments[0])
    if name == "update" or name in _READING - {"count", "index"}:
        arguments = tuple(items(m, each) if isinstance(each, Lazy | Iterator) else each for each in arguments)
    if name == "update" and isinstance(owner, dict) and arguments and isinstance(arguments[0], list | tuple):
        arguments = ([tuple(items(m, pair)) for pair in arguments[0]], *arguments[1:])
    elif name == "update" and not (isinstance(owner, dict) and all(isinstance(each, dict) for each in arguments)):
        if not m.heap.is_fixed(arguments):
            raise NotLifted(f"it calls {name_of(owner)}.{name}")
    elif name == "sort":
        name, arguments, keywords = "__setitem__", (slice(None), sorted_list(m, owner, **keywords)), {}
    elif name not in _MOVING | _VIEWING and not (name in _CHANGING | _READING and m.heap.is_fixed([owner, arguments])):
        raise NotLifted(f"it calls {name_of(owner)}.{name}")
    if name not in _READING | _VIEWING | {"copy", "get"}:
        m.change(owner)
    return m.really(getattr(owner, name), *arguments, **keywords)


def of_numbers(owner: Any, name: str) -> Callable[..., Any]:
    """Of an array or a single number. It takes the machine, the owner and the arguments."""
    if name in _OWN:
        return _OWN[name]
    if name in ("reshape", "transpose", "flatten"):
        return partial(view, getattr(np.ndarray, name))
    if not _LIKE_FUNCTIONS.fullmatch(name):
        raise NotLifted(f"it calls {name_of(owner)}.{name}")
    return lambda m, *arguments, **keywords: m.call(getattr(np, name), *arguments, **keywords)


def _plain(m: Machine, x: Any, kind: type) -> Any:
    if not isinstance(x, Number):
        return x.item()
    return x.typed(bool if is_truth_type(kind) else int if is_whole_type(kind) else float)


def _tolist(m: Machine, owner: Any) -> Any:
    array = as_array(m, owner)
    if not array.shape:
        return _plain(m, array.elements()[0], array.kind)
    return [_tolist(m, row) for row in items(m, array)]


def _item(m: Machine, owner: Any, *position: int) -> Any:
    array = as_array(m, owner)
    return _plain(m, array.cells[m.really(array.index.item, *position)], array.kind)


def _astype(m: Machine, owner: Any, dtype: Any, order: str = "K", casting: str = "unsafe", *, copy: bool = True) -> Any:
    m.really(np.ones(1, as_array(m, owner, masked=True).kind).astype, dtype, casting=casting)
    converted = make_array(m, owner, dtype, order=order) if copy else m.call(np.asarray, owner, dtype, order)
    return converted if isinstance(owner, Array) else unpacked(converted)


_OWN: dict[str, Callable[..., Any]] = {
    "astype": _astype,
    "item": _item,
    "tolist": _tolist,
    "copy": lambda m, owner, order="C": make_array(m, owner, order=order) if isinstance(owner, Array) else owner,
    "fill": lambda m, owner, value: set_part(m, owner, ..., value),
    "sort": lambda m, owner, axis=-1: set_part(m, owner, ..., m.call(np.sort, owner, axis)),
    "conj": lambda m, owner: owner,
    "conjugate": lambda m, owner: owner,
    "is_integer": lambda m, x: m.both(m.finite(x), m.op("eq", m.op("floor", x), x)),
}
