"""Lends fixed values to real code, which needs real arrays, and takes back what it changes and returns."""

import weakref
from collections.abc import Callable, Container, Iterator

from .heap import fingerprint, is_held_elsewhere, read, write
from .instructions import NotLifted
from .kinds import is_array
from .paths import Paths
from .values import MOST_ELEMENTS, Arguments, Array, Keywords, RealArray, Value, from_ndarray, laid_out, np, view_like


class Loan:
    """For one call."""

    def __init__(self, paths: Paths, function: object, unread: dict[int, Value], begun: Container[int]) -> None:
        """`unread` and `begun` are the real iterators that nobody has used yet, and that the lifter has."""
        self._paths = paths
        self._unread = unread
        self._begun = begun
        self._copies: dict[int, tuple[Array, RealArray, bytes]] = {}  # each with its real copy, and that copy's bytes
        self._containers: list[tuple[Value, Value, Value]] = []  # likewise, each list or dict with such an array
        self._returned: dict[int, list[tuple[Array, RealArray]]] = {}  # by the array that owns the real ones' memory
        self._real_arrays = [getattr(function, "__self__", None)]  # a view of one must stay real
        self._locked: list[RealArray] = []  # which a call on some paths only must not write to

    def call(self, function: Callable[..., Value], arguments: Arguments, keywords: Keywords) -> Value:
        try:
            return function(*self._lent(arguments), **self._lent(keywords))
        except ValueError as error:
            if self._locked and "read-only" in str(error):
                raise NotLifted("it has NumPy write to an array that outlives the call") from None
            raise
        finally:
            # A view can be unlocked only after its base.
            for array in sorted(self._locked, key=lambda array: array.base is not None):
                array.flags.writeable = True
            self._write_back()

    def owned(self, value: Value) -> Value:
        """What the call has returned, with the lifter's arrays in the place of real ones."""
        if isinstance(value, Iterator):
            self._unread[id(value)] = value
        for container, copy, _ in self._containers:
            if copy is value:
                return container
        if isinstance(value, Array) or not is_array(value):
            return _mapped(value, self.owned)
        for array, copy, _ in self._copies.values():
            if copy is value:
                return array
            if np.may_share_memory(value, copy):
                return view_like(value, copy, array.cells, laid_out(array.index, copy).ravel("K"))
        is_view = any(is_array(other) and np.may_share_memory(value, other) for other in self._real_arrays)
        root = _root(value)
        if is_view or not is_array(root) or max(value.size, root.size) > MOST_ELEMENTS:
            return value
        relatives = self._returned.setdefault(id(root), [])
        for array, real in relatives:
            if real is value:
                return array
        made = from_ndarray(value)
        for array, real in relatives:
            if np.shares_memory(real, value):
                self._paths.alias(made.cells, array.cells)
        relatives.append((made, value))
        return made

    def close(self) -> None:
        """Tells the heap which real arrays the real code has kept, as an attribute or a view. Call it last."""
        copies = [(array.cells, weakref.ref(_root(copy))) for array, copy, _ in self._copies.values()]
        copies += [(array.cells, weakref.ref(_root(real))) for each in self._returned.values() for array, real in each]
        self._copies, self._returned = {}, {}
        while self._containers:  # the outermost first
            container, lent, _ = self._containers.pop()
            if is_held_elsewhere([lent]):
                self._paths.heap.note_kept(container, lent)
            del lent
        for cells, reference in copies:
            if (kept := reference()) is not None:
                self._paths.heap.note_kept(cells, kept)
        self._paths.heap.check_kept()

    def _write_back(self) -> None:
        for container, copy, before in self._containers:
            if fingerprint(copy) != before:
                self._paths.change(container)
                write(container, read(_mapped(copy, self.owned)))
        for array, copy, before in self._copies.values():
            if copy.tobytes() != before:
                if any(_overlap(array, other) for other, _, _ in self._copies.values()):
                    raise NotLifted("it has code that is not followed change one of two views of an array")
                self._paths.change(array.cells)
                for at, element in zip(array.index.ravel().tolist(), copy.ravel(), strict=True):
                    array.cells[at] = element

    def _lent(self, value: Value) -> Value:
        if isinstance(value, Array):
            if id(value) not in self._copies:
                copy = laid_out(np.array(value.elements(), value.kind).reshape(value.shape), value.index)
                copy.flags.writeable = value.index.flags.writeable
                self._copies[id(value)] = value, copy, copy.tobytes()
            return self._copies[id(value)][1]
        if is_array(value):
            self._real_arrays.append(value)
            if self._paths.is_conditional and value.flags.writeable:
                value.flags.writeable = False
                self._locked.append(value)
            return value
        if isinstance(value, Iterator):
            is_unread = self._unread.pop(id(value), None) is not None
            if id(value) in self._begun or (self._paths.is_conditional and not is_unread):
                raise NotLifted("it shares an iterator with code that is not followed")
        lent = _mapped(value, self._lent)
        if lent is not value and type(value) is not tuple:
            self._containers.append((value, lent, fingerprint(lent)))
        return lent


def _root(array: RealArray) -> RealArray:
    return array if array.base is None else array.base


def _overlap(array: Array, other: Array) -> bool:
    return other is not array and other.cells is array.cells and bool(np.isin(array.index, other.index).any())


def _mapped(value: Value, convert: Callable[[Value], Value]) -> Value:
    """The container with its items converted; the same one if none changes."""
    if type(value) not in (tuple, list, dict):
        return value
    old = list(value.values() if isinstance(value, dict) else value)
    new = [item if type(item) is float else convert(item) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    return dict(zip(value, new, strict=True)) if isinstance(value, dict) else type(value)(new)
