"""Going through sequences and iterators. An item is worked out when Python would do so, or else not trusted."""

import itertools
import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial
from types import GeneratorType

from .arrays import unread_array
from .indexing import get_part
from .instructions import NotLifted
from .kinds import ITEMS, VALUES, is_array, may_be_absent, name_of, viewed_dict
from .machine import Machine
from .objects import python_method, stand_ins
from .program import SIZE_LIMIT
from .values import END, UNBOUND, Array, Choice, Filtered, Lazy, Symbolic, TooLarge, Truth, Value

_TOO_MANY = f"it goes through over {SIZE_LIMIT:,} items, which are too many to unroll"
_UNKNOWN_LENGTH = "it goes through a sequence whose length depends on the inputs"
GENERATOR = (_ for _ in ())


def items(m: Machine, iterable: object) -> list[Value]:
    """All that a `for` would get."""
    found = m.each(partial(entries, m), iterable)
    if not isinstance(found, list):
        raise NotLifted(_UNKNOWN_LENGTH)
    return found


def entries(m: Machine, iterable: object) -> list[Value] | Filtered:
    """Likewise, where a filter may be undecided."""
    if isinstance(iterable, Lazy) and iterable.whole and _step_of(m, iterable) == 0:
        _move(m, iterable, END)
        with _iterating(m):
            return gathered(iterable.whole())
    return gathered(list(stream(m, iterable)))


def gathered(found: list[Value]) -> list[Value] | Filtered:
    found = [item for item in found if item is not UNBOUND]
    return Filtered(found) if any(map(may_be_absent, found)) else found


def stream(m: Machine, iterable: object) -> Iterator[Value]:
    """Each item as it is when its turn comes. One that a filter may have left out is a `Choice` with `UNBOUND`."""
    advance = _advance_of(m, iterable)
    for step in itertools.count():
        item = advance(step)
        if item is END:
            return
        if step >= SIZE_LIMIT:
            raise TooLarge(_TOO_MANY)
        yield item


def iterator_of(m: Machine, iterable: object) -> Lazy:
    """`iter(iterable)`."""
    if isinstance(iterable, Lazy):
        return iterable
    if method := python_method(iterable, "__iter__"):
        if isinstance(iterable, Iterator):
            raise NotLifted(f"it goes through a {name_of(iterable)}")
        return iterator_of(m, m.call(method, iterable))
    if isinstance(iterable, Iterator):
        return _of_real(m, iterable)
    return Lazy(iter(()), _advance_of(m, iterable), [iterable])


def pull(m: Machine, iterator: Lazy) -> Value:
    """The next item, or `END`."""
    while (step := _step_of(m, iterator)) is not END:
        _move(m, iterator, step + 1)
        with _iterating(m):
            item = iterator.advance(step)
        if item is END:
            _move(m, iterator, END)
        elif item is not UNBOUND:
            return item
    return END


def pull_present(m: Machine, iterator: Lazy) -> Value:
    """For those who count the items, or pair them."""
    item = pull(m, iterator)
    if may_be_absent(item):
        raise NotLifted(_UNKNOWN_LENGTH)
    return item


def if_present(m: Machine, item: object, run: Callable[[Value], Value]) -> Value:
    if not may_be_absent(item):
        return run(item)
    return m.each(lambda option: UNBOUND if option is UNBOUND else run(option), item)


@contextmanager
def ahead(m: Machine, iterators: Sequence[Value]) -> Iterator[None]:
    """For reading further than Python may. It must raise nothing and change nothing, and spoils the iterators."""
    before, outer = m.heap.save(), (m.is_ahead, m.catching)
    m.is_ahead, m.catching = True, [()] * len(m.catching)
    try:
        yield
    finally:
        m.is_ahead, m.catching = outer
    spoiled = list(_with_sources(iterators))
    changed = m.heap.changed_since(before) - {id(each.cursor) for each in spoiled}
    if changed & (m.heap.reachable([*m.scopes, *iterators], before) | m.heap.modules):
        raise NotLifted("an iterator changes something at an item that Python may ask for later, or never")
    for each in spoiled:
        _move(m, each, None)


def generator(m: Machine, produce: Callable[[], list[Value]], reads: Callable[[], list[Value]]) -> Lazy:
    """One whose code cannot be paused. Asked for one item, it runs ahead to its end.

    That is right as long as nothing changes that it reads: the values that `reads` gives, and their parts.
    """

    def run_ahead() -> Callable[[int], Value]:
        values = reads()
        with ahead(m, values):
            found = produce()
        snapshot = m.heap.save()
        watched = m.heap.reachable(values, snapshot) | m.heap.modules

        def item_at(step: int) -> Value:
            is_rebound = any(old is not new for old, new in zip(values, reads(), strict=True))
            if is_rebound or m.heap.changed_since(snapshot) & watched:
                raise NotLifted("it changes what a generator reads while that is paused")
            return found[step] if step < len(found) else END

        return item_at

    def advance(step: int) -> Value:
        if not step:
            item_at = run_ahead()
            m.heap.touch(lazy.cursor)
            lazy.cursor.append(item_at)
        return lazy.cursor[1](step)

    lazy = Lazy(GENERATOR, advance, reads(), produce)
    return lazy


def yielded(m: Machine, so_far: Value) -> list[Value]:
    """The items of a tuple; or of a `Choice` of tuples, where paths have yielded different numbers of items."""
    if not isinstance(so_far, Choice):
        return list(so_far)
    return [
        m.fork(flag, partial(lambda item: item, item), lambda: UNBOUND) for flag, row in so_far.options for item in row
    ]


def _with_sources(values: Sequence[Value]) -> Iterator[Lazy]:
    for value in values:
        if isinstance(value, Lazy):
            yield value
            yield from _with_sources(value.holds)


def _step_of(m: Machine, iterator: Lazy) -> Value:
    m.heap.check(iterator.cursor)
    step = iterator.cursor[0]
    if step is not END and type(step) is not int:
        raise NotLifted("it goes on with an iterator whose position depends on the inputs")
    return step


def _move(m: Machine, iterator: Lazy, step: object) -> None:
    m.heap.touch(iterator.cursor)
    iterator.cursor[0] = step


@contextmanager
def _iterating(m: Machine) -> Iterator[None]:
    m.iterating.append(len(m.catching))
    try:
        yield
    finally:
        m.iterating.pop()


def _advance_of(m: Machine, iterable: Value) -> Callable[[int], Value]:
    if isinstance(iterable, Choice):
        iterable = m.each(partial(entries, m), iterable)
        if isinstance(iterable, Choice):
            raise NotLifted(_UNKNOWN_LENGTH)
    if isinstance(iterable, Lazy | Iterator) or python_method(iterable, "__iter__"):
        iterator = iterator_of(m, iterable)
        return lambda _: pull(m, iterator)
    if is_array(iterable):
        m.really(iter, unread_array(m, iterable).index if isinstance(iterable, Array) else iterable)
        return lambda step: row_of(m, iterable, step) if step < iterable.shape[0] else END
    if isinstance(iterable, Filtered):
        iterable = iterable.items
    elif isinstance(iterable, Symbolic):
        m.really(iter, stand_ins(iterable)[0])
        raise NotLifted(f"it goes through a {name_of(iterable)} that depends on the inputs")
    if isinstance(viewed_dict(iterable), dict | set):
        return _of_table(m, iterable)
    if isinstance(iterable, deque):
        return _of_deque(m, iterable)
    if not isinstance(iterable, list | tuple):
        if not m.heap.is_fixed(iterable):
            raise NotLifted(f"it goes through a {name_of(iterable)}")
        if isinstance(iterable, Sized) and m.really(len, iterable) > SIZE_LIMIT:
            raise TooLarge(_TOO_MANY)
        iterable = m.really(lambda: list(itertools.islice(iterable, SIZE_LIMIT + 1)))

    def advance(step: int) -> Value:
        m.heap.check(iterable)
        return iterable[step] if step < len(iterable) else END

    return advance


def row_of(m: Machine, array: object, position: int) -> Value:
    array = m.heap.own(array)
    return get_part(m, array, position) if isinstance(array, Array) else array[position]


def _of_deque(m: Machine, row: deque[Value]) -> Callable[[int], Value]:
    m.heap.check(row)
    before = list(row)

    def advance(step: int) -> Value:
        m.heap.check(row)
        if len(row) != len(before) or any(map(operator.is_not, row, before)):
            raise NotLifted("it changes a deque while it goes through it")
        return before[step] if step < len(before) else END

    return advance


def _of_table(m: Machine, iterable: object) -> Callable[[int], Value]:
    """A set, a dict or a view of one."""
    table = viewed_dict(iterable)
    keys = list(table)

    def advance(step: int) -> Value:
        m.heap.check(table)
        if len(table) != len(keys):
            m.throw(RuntimeError(f"{'Set' if isinstance(table, set) else 'dictionary'} changed size during iteration"))
        if step == len(keys) and list(table) == keys:
            return END
        if step == len(keys) or keys[step] not in table:
            raise NotLifted(f"it changes the keys of a {name_of(table)} while it goes through them")
        key = keys[step]
        if isinstance(iterable, ITEMS):
            return key, table[key]
        return table[key] if isinstance(iterable, VALUES) else key

    return advance


def _of_real(m: Machine, iterator: Iterator[Value]) -> Lazy:
    """What it has given is kept, so that each path can take its own share."""
    given: list[Value] = []

    def advance(step: int) -> Value:
        if step == len(given):
            if m.is_conditional and (isinstance(iterator, GeneratorType) or hasattr(iterator, "read")):
                raise NotLifted(f"it reads from a {name_of(iterator)} on some inputs only")
            given.append(m.really(next, iterator, END))
        return given[step]

    if id(iterator) not in m.iterators:
        if m.unread.pop(id(iterator), None) is None:
            raise NotLifted(f"it reads from a {name_of(iterator)} that other code may read too")
        m.iterators[id(iterator)] = Lazy(iterator, advance, [])
    return m.iterators[id(iterator)]


def backwards(m: Machine, sequence: object) -> Lazy:
    """`reversed(sequence)`."""
    if method := python_method(sequence, "__reversed__"):
        return iterator_of(m, m.call(method, sequence))
    m.really(reversed, [] if isinstance(sequence, Filtered) else stand_ins(sequence)[0])
    if not (isinstance(sequence, list) or is_array(sequence)):
        return Lazy(reversed(()), _advance_of(m, list(stream(m, sequence))[::-1]), [sequence])
    forwards, last = _advance_of(m, sequence), len(stand_ins(sequence)[0]) - 1
    return Lazy(reversed(()), lambda step: forwards(last - step) if step <= last else END, [sequence])


def zipped(m: Machine, *iterables: object, strict: bool = False) -> Lazy:
    sources = [iterator_of(m, each) for each in iterables]

    def advance(_: int) -> Value:
        row: list[Value] = []
        for source in sources:
            item = pull_present(m, source)
            if item is END:
                if strict and (row or any(pull_present(m, other) is not END for other in sources[1:])):
                    m.throw(ValueError("zip() has arguments of different lengths"))
                return END
            row.append(item)
        return tuple(row) if row else END

    return Lazy(zip(strict=False), advance, sources)


def enumerated(m: Machine, iterable: object, start: int = 0) -> Lazy:
    sample, source = m.really(enumerate, (), start), iterator_of(m, iterable)

    def advance(step: int) -> Value:
        item = pull_present(m, source)
        return END if item is END else (int(start) + step, item)

    return Lazy(sample, advance, [source])


def transformed(m: Machine, sample: object, iterable: object, change: Callable[[Value], Value], *holds: object) -> Lazy:
    """`change` gives what becomes of an item, or `UNBOUND` to leave it out."""
    source = iterator_of(m, iterable)

    def advance(_: int) -> Value:
        item = pull(m, source)
        return END if item is END else if_present(m, item, change)

    return Lazy(sample, advance, [source, *holds])


def fold(m: Machine, iterable: object, step: Callable[[Value, Value], Value], value: object) -> Value:
    found = entries(m, iterable)
    for item in found.items if isinstance(found, Filtered) else found:
        value = m.each(lambda item, so_far=value: so_far if item is UNBOUND else step(so_far, item), item)
    return value


def fold_until(m: Machine, iterable: object, step: Callable[[Value, Value], Value], start: object) -> Value:
    """For a search, in which Python stops at the first item that makes the value other than `start`."""
    value, source = start, stream(m, iterable)

    def with_item(so_far: object, item: object) -> Value:
        return m.each(lambda item: so_far if item is UNBOUND else step(so_far, item), item)

    for item in source:
        value = with_item(value, item)
        if value is not start:
            break
    else:
        return value
    is_undecided = may_be_absent(value) if start is UNBOUND else isinstance(value, Symbolic)
    if is_undecided:
        with ahead(m, [m.iterators.get(id(iterable), iterable)]):
            for item in source:
                value = with_item(value, item)
    return value


def any_of(m: Machine, iterable: object, test: Callable[[Value], Truth]) -> Truth:
    found: Truth = fold_until(m, iterable, lambda so_far, item: m.either(so_far, test(item)), False)
    return found


def if_absent(m: Machine, value: object, instead: Callable[[], Value]) -> Value:
    return m.each(lambda option: instead() if option is UNBOUND else option, value)
