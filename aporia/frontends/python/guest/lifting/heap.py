"""Lets each path see its own state of the mutable objects, and puts them all back in the end.

The objects are the real ones. Whoever changes one calls `touch` first; a snapshot holds the contents of all that were.
"""

import contextlib
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType

from .instructions import NotLifted
from .kinds import ITEMS, VALUES, is_array, is_constant, name_of, viewed_dict
from .values import (
    MOST_ELEMENTS,
    STALE,
    UNSET,
    Array,
    Choice,
    Closure,
    Filtered,
    Lazy,
    Method,
    Scope,
    Symbolic,
    TwinObject,
    Value,
    np,
    view_like,
)

# A list's items by position, a dict's by key, or a scope's or an object's by name.
Contents = dict[Value, Value]
Snapshot = dict[int, Contents]

# Stands for the contents of an object that paths left in ways that cannot be merged.
TORN: Contents = {}

# Among the keys that have changed: the length of a list has.
LENGTH = object()

_KEPT = "it changes an array that has a second name in code that is not followed"

_PLAIN = frozenset({float, int, bool, str, type(None)})


class Heap:
    def __init__(self) -> None:
        self.objects: dict[int, Value] = {}
        self.made: dict[int, Value] = {}  # the instances that the lifted code made, which may hold any value
        self.outside: dict[int, Value] = {}  # the mutable objects that it found in globals, which every path can reach
        self.modules: set[int] = set()  # the globals that it assigns to
        self.frozen: dict[int, tuple[Value, str]] = {}  # what must not be changed: its owner, and the reason
        self.old: set[int] = set()  # the objects that are older than the call, and so outlive it
        self.carried: dict[int, set[Value]] = {}  # by object, what the call changes in those: keys, or `LENGTH`
        self.stale: set[int] = set()  # the lists whose length an earlier call may have changed
        self._found: dict[int, Value] = {}
        self._shadows: dict[int, tuple[Value, list[Value]]] = {}  # the real arrays that it writes to, and their cells
        self._kept: dict[int, list[tuple[Value, Value]]] = {}  # the copies that real code has kept, and fingerprints
        self._originals: Snapshot = {}
        self._current: Snapshot = {}
        self._dirty: set[int] = set()

    def find(self, value: object) -> Value:
        """Notes that it is older than the call, as its parts are."""
        if type(value) not in _PLAIN and id(value) not in self._found:
            self._found[id(value)] = value
            self.old |= self._within([value], self._current)
        return value

    def find_in_returned(self, returned: list[Value]) -> None:
        """`find`, for what real code has returned. A part that nothing else holds was made by that call.

        The caller holds each value in one variable beside this list, which is emptied.
        """
        pending, seen = returned, set[int]()
        while pending:
            holders = _holders_of_last(pending)
            thing = pending.pop()
            if type(thing) in _PLAIN or id(thing) in seen:
                continue
            seen.add(id(thing))
            if holders > _ONE_HOLDER or not (type(thing) in (tuple, list, deque, dict) or self._is_instance(thing)):
                self.find(thing)
            else:
                pending += self._parts(thing, self._current)

    def forget_carried(self, earlier: "Heap") -> None:
        """Makes unknown all that another lift of the same call has changed for the next."""
        roots = {id(cells): root for root, cells in earlier._shadows.values()}
        for key, changed in earlier.carried.items():
            thing = self.own(roots[key], to_write=True).cells if key in roots else earlier.objects[key]
            if LENGTH in changed:
                self.stale.add(key)
            else:
                self.touch(thing)
                write(thing, read(thing) | dict.fromkeys(changed, UNSET if key in roots else STALE))

    def _note_carried(self) -> None:
        for key in self._dirty & self.old:
            thing = self.objects[key]
            is_list = isinstance(thing, list | deque)
            if changed := carried_over(self._originals[key], read(thing), is_list, self.is_fixed):
                self.carried.setdefault(key, set()).update(changed)

    def touch(self, thing: object) -> None:
        if id(thing) not in self.objects:
            self.objects[id(thing)] = thing
            self._originals[id(thing)] = read(thing)
        self._dirty.add(id(thing))

    def own(self, value: Value, to_write: bool = False) -> Value:
        """A real array is never written to. It gets cells instead, which then stand for it and all its views."""
        if not (self._shadows or to_write) or isinstance(value, Symbolic) or not is_array(value):
            return value
        root = value if value.base is None else value.base
        if id(root) not in self._shadows:
            if not to_write:
                return value
            if not (is_array(root) and root.dtype == value.dtype and root.flags.forc and root.size <= MOST_ELEMENTS):
                raise NotLifted("it writes to an array that is too large, or whose memory is another object's")
            cells = list(root.ravel("K"))
            self._shadows[id(root)] = root, cells
            self.check_kept()
            self.outside[id(cells)] = cells
            if id(root) in self.old or id(value) in self.old:
                self.old.add(id(cells))
        return view_like(value, root, self._shadows[id(root)][1], np.arange(root.size))

    def note_kept(self, original: Value, copy: Value) -> None:
        """Real code holds a copy of an array's cells, or of a list or a dict of arrays. In Python the two are one.

        So the original may not change, nor be read once the copy has.
        """
        self._kept.setdefault(id(original), []).append((copy, fingerprint(copy)))
        self.frozen[id(original)] = original, _KEPT

    def check_kept(self) -> None:
        """Of several copies of one array none may change, as real code may read the others."""
        if any(len(copies) > 1 and self._has_changed(copies) for copies in self._kept.values()):
            raise NotLifted(_KEPT)

    def _has_changed(self, copies: list[tuple[Value, Value]]) -> bool:
        return any(id(copy) in self._shadows or fingerprint(copy) != before for copy, before in copies)

    def touch_again(self) -> None:
        """After real code has run, which may have changed anything."""
        self._dirty.update(key for key, contents in self._current.items() if contents is not TORN)

    def forget(self, scope: Scope) -> None:
        self._dirty.discard(id(scope))
        self._current.pop(id(scope), None)

    def save(self) -> Snapshot:
        self._note_carried()
        self._current.update({key: read(self.objects[key]) for key in self._dirty})
        self._dirty.clear()
        return dict(self._current)

    def load(self, snapshot: Snapshot) -> None:
        self._note_carried()
        for key in self._current.keys() | snapshot.keys() | self._dirty:
            wanted = snapshot.get(key, self._originals[key])
            if wanted is not TORN and (key in self._dirty or self._current.get(key) is not wanted):
                write(self.objects[key], wanted)
        self._current, self._dirty = dict(snapshot), set()

    def contents(self, thing: object, snapshot: Snapshot) -> Contents:
        if id(thing) in self.objects:
            return snapshot.get(id(thing), self._originals[id(thing)])
        return read(thing)

    def check(self, thing: object) -> None:
        if thing is STALE or id(thing) in self.stale:
            raise NotLifted("it reads what an earlier call may have changed, so one call may differ from the next")
        key = id(thing.cells if isinstance(thing, Array) else viewed_dict(thing))
        if key in self._kept and self._has_changed(self._kept[key]):
            raise NotLifted(_KEPT)
        if self._current.get(key) is TORN:
            kind = name_of(thing)
            raise NotLifted(f"it uses a {kind} whose length or contents depend on the inputs in ways it cannot follow")

    def changed_since(self, before: Snapshot) -> set[int]:
        changed = set()
        for key, contents in self.save().items():
            old = before.get(key, self._originals[key])
            if contents is not old and (contents is TORN or not _is_same(contents, old)):
                changed.add(key)
        return changed

    def freeze(self, value: object, reason: str) -> None:
        """Refuses any later change to it, or to a part of it."""
        self.frozen.update(dict.fromkeys(self._within([value], self.save()), (value, reason)))

    def reachable(self, roots: Iterable[Value], snapshot: Snapshot) -> set[int]:
        return self._within([*roots, *self.outside.values()], snapshot)

    def holders(self, thing: object, roots: Iterable[Value]) -> int:
        """How many places hold it, among all that can be reached from these."""
        snapshot, seen, pending, count = self.save(), set[int](), [*roots], 0
        while pending:
            part = pending.pop()
            count += part is thing
            if type(part) not in _PLAIN and id(part) not in seen:
                seen.add(id(part))
                pending += self._parts(part, snapshot)
        return count

    def _within(self, pending: list[Value], snapshot: Snapshot) -> set[int]:
        seen: set[int] = set()
        while pending:
            thing = pending.pop()
            if type(thing) not in _PLAIN and id(thing) not in seen:
                seen.add(id(thing))
                pending += self._parts(thing, snapshot)
        return seen

    def is_fixed(self, value: object) -> bool:
        """Whether nothing in it depends on the inputs, so that real code may have it.

        The words of an exception may, as the lifter only paraphrases them.
        """
        seen: set[int] = set()
        pending = [value]
        while pending:
            thing = pending.pop()
            if type(thing) in _PLAIN or id(thing) in seen:
                continue
            seen.add(id(thing))
            if thing is STALE or id(thing) in self.stale:
                return False
            self.check(thing)
            if isinstance(thing, Array) and thing.mask is None:
                pending += thing.elements()
            elif isinstance(thing, Symbolic | BaseException | TwinObject) or self.own(thing) is not thing:
                return False
            elif isinstance(thing, tuple | list | deque | dict):
                pending.extend(thing.values() if isinstance(thing, dict) else thing)
            elif isinstance(thing, (VALUES, ITEMS)):
                pending.append(viewed_dict(thing))
            elif isinstance(thing, slice):
                pending += (thing.start, thing.stop, thing.step)
            elif isinstance(thing, partial):
                pending += (thing.func, thing.args, thing.keywords)
            elif isinstance(thing, MethodType):
                pending += (thing.__self__, thing.__func__)
            elif self._is_instance(thing):
                pending += read(thing).values()
        return True

    def _is_instance(self, thing: object) -> bool:
        """Of a class in Python, whose attributes may have been given any value."""
        if id(thing) in self.made or id(thing) in self.objects:
            return True
        is_other = isinstance(thing, type | ModuleType | FunctionType | Symbolic)
        return bool(type(thing).__dictoffset__) and not is_other and not is_constant(thing)

    def _parts(self, thing: object, snapshot: Snapshot) -> Iterable[Value]:
        if isinstance(thing, tuple | Filtered):
            return thing.items if isinstance(thing, Filtered) else [*thing]  # its class may have its own `+`
        if isinstance(thing, Lazy):
            return [thing.cursor, *thing.holds]
        if isinstance(thing, (VALUES, ITEMS)):
            return [viewed_dict(thing)]
        if isinstance(thing, partial):
            return [thing.func, *thing.args, *thing.keywords.values()]
        if isinstance(thing, Choice):
            return [value for _, value in thing.options]
        if isinstance(thing, Array | Closure | Method | MethodType):
            return [getattr(thing, name, None) for name in ("cells", "scope", "owner", "__self__", "__func__")]
        if isinstance(thing, Scope):
            return [thing.parent, *self.contents(thing, snapshot).values()]
        if isinstance(thing, list | deque | dict) or self._is_instance(thing):
            return self.contents(thing, snapshot).values()
        return ()


def _holders_of_last(things: list[Value]) -> int:
    return sys.getrefcount(things[-1])


_HELD = [object()]
# What `_holders_of_last` gives for something that is held in one other place.
_ONE_HOLDER = _holders_of_last(list(_HELD))


def carried_over(before: Contents, after: Contents, is_list: bool, is_fixed: Callable[[Value], bool]) -> set[Value]:
    """The keys at which a change may make the next call differ.

    A fixed value for what was absent, None or false is taken for a cache or a late set-up, which change no answer.
    """
    if is_list and len(before) != len(after):
        return {LENGTH}
    changed = before.keys() - after.keys()
    for key, value in after.items():
        old = before.get(key)
        is_equal = old is value or (type(old) is type(value) and isinstance(old, int | float | str) and old == value)
        if not is_equal and not ((old is None or old is False) and _is_surely(is_fixed, value)):
            changed.add(key)
    return changed


def _is_surely(is_fixed: Callable[[Value], bool], value: object) -> bool:
    with contextlib.suppress(NotLifted):
        return is_fixed(value)
    return False


def _is_same(a: Contents, b: Contents) -> bool:
    return list(a) == list(b) and all(a[key] is b[key] for key in a)


def read(thing: object) -> Contents:
    if isinstance(thing, Scope):
        return dict(thing.names)
    if isinstance(thing, list | deque):
        return dict(enumerate(thing))
    if isinstance(thing, dict):
        return dict(thing)
    if isinstance(thing, set):
        return dict.fromkeys(thing)
    return {**attributes_of(thing), **dict(_filled_slots(thing))}


def fingerprint(thing: Value) -> Value:
    """Of a real array, a list or a dict. It differs once that has been changed."""
    return thing.tobytes() if is_array(thing) else [(key, id(part)) for key, part in read(thing).items()]


def is_held_elsewhere(last: list[Value]) -> bool:
    """Of the one item of a new list, which the caller holds in one variable."""
    return _holders_of_last(last) > _ONE_HOLDER


def attributes_of(thing: object) -> Contents:
    """Its `__dict__`. Its own `__getattr__` is not asked, as that may need an object that is whole."""
    has_own = type(thing).__dictoffset__ or isinstance(thing, type) or not hasattr(type(thing), "__getattr__")
    return getattr(thing, "__dict__", {}) if has_own else {}


def write(thing: object, contents: Contents) -> None:
    if isinstance(thing, Scope):
        thing.names = dict(contents)
    elif isinstance(thing, list):
        thing[:] = contents.values()
    elif isinstance(thing, deque):
        thing.clear()
        thing.extend(contents.values())
    elif isinstance(thing, set):
        thing.clear()
        thing.update(contents)
    elif isinstance(thing, dict | ModuleType):
        names = thing if isinstance(thing, dict) else vars(thing)
        for key in names.keys() - contents.keys():
            del names[key]
        names.update(contents)
        if list(names) != list(contents):
            for key in contents:  # into their old order
                names[key] = names.pop(key)
    else:
        for name in read(thing).keys() - contents.keys():
            object.__delattr__(thing, name)
        for name, value in contents.items():
            if isinstance(getattr(type(thing), name, None), MemberDescriptorType):
                object.__setattr__(thing, name, value)
            else:
                vars(thing)[name] = value


def _filled_slots(thing: object) -> Iterator[tuple[str, Value]]:
    for kind in type(thing).__mro__:
        for name, member in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(member, MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    yield name, member.__get__(thing)
