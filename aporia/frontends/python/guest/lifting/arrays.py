"""Making arrays, going over their elements, and indexing them."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from .arithmetic import converted_to, nonzero, stay_exact, typed, unsigned_zero
from .instructions import NotLifted
from .kinds import has_numpy, is_array, is_number, is_truth_type, is_whole_type, name_of, types_of
from .machine import Machine
from .traps import numpy_traps, refuse_traps
from .values import (
    MOST_ELEMENTS,
    UNSET,
    Array,
    Choice,
    Number,
    Numeric,
    RealArray,
    Scalar,
    Truth,
    Value,
    from_ndarray,
    new_array,
    np,
)


def sample_type(number: Scalar) -> type:
    """Of the types that it may have, the one that decides what NumPy makes of it."""
    return max(types_of(number), key=lambda kind: (not is_whole_type(kind), not is_truth_type(kind), kind.__name__))


def may_be_whole(value: Value) -> bool:
    """Whether NumPy makes integers of this number, or of these nested lists, on some inputs."""
    if isinstance(value, list | tuple):
        return bool(value) and all(map(may_be_whole, value))
    if is_number(value):
        return any(map(is_whole_type, types_of(value)))
    return is_array(value) and is_whole_type(value.kind if isinstance(value, Array) else value.dtype.type)


def check_dtype_is_known(m: Machine) -> None:
    """Before what would truncate or raise if an array held integers."""
    if m.has_guessed_dtype:
        raise NotLifted("it relies on the dtype of an array that holds integers on some inputs only")


def cast(m: Machine, x: Scalar, kind: type) -> Scalar:
    if np.dtype(kind).kind not in "fiub":
        raise NotLifted(f"it makes an array of {np.dtype(kind)}")
    if not isinstance(x, Number):
        fixed: Scalar = m.really(kind, x)
        return fixed
    if is_truth_type(kind):
        return converted_to(nonzero(m, x), kind)
    if is_whole_type(kind) and not all(map(is_whole_type, x.types)):
        x = stay_exact(m, unsigned_zero(m, m.op("trunc", x)), kind)
    elif is_whole_type(kind) and x.types != {kind} and not x.is_truth:
        x = stay_exact(m, x, kind) if np.dtype(kind) != np.int64 or m.has_large_integers else x
    if x.types == {kind}:
        return x
    value = typed(m, x, [kind])
    if kind in (np.float32, np.float16) and (traps := numpy_traps()):
        if "under" in traps:
            refuse_traps("a cast")
        if "over" in traps:
            overflow = traps["over"]("overflow encountered in cast")
            m.throw_if(lambda: m.both(m.is_infinite(value), m.finite(x)), overflow, value)
    return value


def as_array(m: Machine, value: object, kind: type | None = None, masked: bool = False) -> Array:
    """As `np.asarray`, for reading the elements."""
    array = unread_array(m, value, kind, masked)
    _check_written(m, array)
    return array


def _check_written(m: Machine, array: Array) -> None:
    """Ends the runs that would read an element that was never written. In the others it is a plain number."""
    if not m.has_unset:
        return
    chosen = [True] * array.index.size if array.mask is None else spread(m, array.mask, array.shape)
    for at, is_chosen in zip(array.index.ravel().tolist(), chosen, strict=True):
        is_unset, number = _parts_of(array.cells[at], array.kind)
        if is_unset is not False:
            if not _excludes(is_chosen, is_unset):
                m.refuse_if(partial(m.both, is_chosen, is_unset), "it reads an element that this call has not written")
            m.heap.touch(array.cells)
            array.cells[at] = number


def _parts_of(element: object, kind: type) -> tuple[Value, Value]:
    """Whether it has never been written, and its value if it has."""
    if not isinstance(element, Choice):
        return (True, kind(0)) if element is UNSET else (False, element)
    (is_unset, _), (_, number) = sorted(element.options, key=lambda option: option[1] is not UNSET)
    return is_unset, number


def _excludes(a: Truth, b: Truth) -> bool:
    """Whether one truth value is plainly the other's negation."""
    pairs = [(a, b), (b, a)] if isinstance(a, Number) and isinstance(b, Number) else []
    return any(x.logic and x.logic[0] == "not" and x.logic[1][0].key == y.key for x, y in pairs)


def _written(m: Machine, condition: Truth, new: Scalar, old: Value, kind: type) -> Value:
    """An element after a write that is made if the condition holds."""
    was_unset, number = _parts_of(old, kind)
    if was_unset is False:
        return picked(m, condition, new, old, kind)
    value = cast(m, new, kind) if was_unset is True else picked(m, condition, new, number, kind)
    with m.implicit():
        is_unset = _identity(condition) != _identity(was_unset) and m.both(was_unset, m.negated(condition))
        if (outcome := m.decided(is_unset)) is not None:
            return UNSET if outcome else value
        return Choice([(is_unset, UNSET), (m.negated(is_unset), value)])


def unread_array(m: Machine, value: object, kind: type | None = None, masked: bool = False) -> Array:
    """An array whose length is not fixed is refused, unless the caller can deal with its mask."""
    if isinstance(value, Choice):
        value = m.each(lambda option: as_array(m, option, kind), value)
    if isinstance(value := m.heap.own(value), Array):
        m.heap.check(value)
        if value.mask is not None and not masked:
            raise NotLifted("it needs the shape of an array whose length depends on the inputs")
        array = value
    elif is_array(value):
        if value.size > MOST_ELEMENTS:
            raise NotLifted(f"it computes with an array of over {MOST_ELEMENTS:,} elements")
        array = from_ndarray(value)
    elif is_number(value):
        own = kind or np.dtype(sample_type(value)).type
        return new_array([cast(m, value, own)], (), own)
    elif isinstance(value, list | tuple | range):
        m.heap.check(value)
        rows = [as_array(m, row, kind) for row in value]
        if len({row.shape for row in rows}) > 1:
            m.throw(ValueError("setting an array element with a sequence"))
        own = kind or (np.result_type(*{row.kind for row in rows}).type if rows else np.float64)
        m.has_guessed_dtype |= not kind and not is_whole_type(own) and may_be_whole(value)
        elements = [cast(m, element, own) for row in rows for element in row.elements()]
        return new_array(elements, (len(rows), *(rows[0].shape if rows else ())), own)
    elif value is None and kind is not None and not is_whole_type(kind):
        return new_array([kind("nan")], (), kind)
    else:
        raise NotLifted(f"it makes an array of a {name_of(value)}")
    if kind is None or kind is array.kind:
        return array
    _check_written(m, array)
    return new_array(
        [cast(m, element, kind) for element in array.elements()], array.shape, kind, array.mask, array.index
    )


def check_cast(m: Machine, source: type, target: type) -> None:
    """As NumPy does before it writes a result into an array."""
    m.really(np.maximum, np.ones(1, source), np.ones(1, source), out=np.ones(1, target))


def unpacked(array: Array) -> Numeric:
    """NumPy's functions give a number where the result has no axes."""
    return array if array.shape or array.mask is not None else array.elements()[0]


def spread(m: Machine, array: Array, shape: tuple[int, ...]) -> list[Value]:
    return Array(array.cells, m.really(np.broadcast_to, array.index, shape), array.kind).elements()


def mapped(m: Machine, function: Callable[..., Value], kind: type, *operands: object) -> Value:
    """`function` of the elements, with broadcasting. It must give numbers of this kind."""
    if all(map(is_number, operands)):
        return function(*operands)
    arrays = [new_array([x], (), kind) if is_number(x) else as_array(m, x, masked=True) for x in operands]
    mask = next((array.mask for array in arrays if array.mask is not None), None)
    if mask is not None and not all(_fits_under(array, mask) for array in arrays):
        raise NotLifted("it combines arrays whose lengths depend on the inputs in different ways")
    shape = m.really(np.broadcast_shapes, *[array.shape for array in arrays])
    columns = [spread(m, array, shape) for array in arrays]
    like = reduce(np.add, [array.index for array in arrays]) if len(shape) > 1 else None
    return unpacked(new_array([function(*row) for row in zip(*columns, strict=True)], shape, kind, mask, like))


def picked(m: Machine, condition: Truth, then: Scalar, otherwise: Scalar, kind: type) -> Scalar:
    if (outcome := m.decided(condition)) is not None:
        return cast(m, then if outcome else otherwise, kind)
    value = m.pick(condition, cast(m, then, kind), cast(m, otherwise, kind))
    return converted_to(value, kind)


def looked_up(m: Machine, index: Number, count: int, item: Callable[[int], Value], what: str) -> Value:
    """`item(index)`, by a tree of comparisons."""

    def between(first: int, end: int) -> Value:
        if end - first == 1:
            return item(first)
        with m.implicit():
            is_early = m.op("lt", position, middle := (first + end) // 2)
        return m.fork(is_early, lambda: between(first, middle), lambda: between(middle, end))

    position = position_of(m, index, count, what)
    return between(0, count)


def position_of(m: Machine, index: Number, count: int, what: str) -> Scalar:
    """From 0, for an index that may count from the end."""
    if not all(map(is_whole_type, index.types)):
        if any(map(is_whole_type, index.types)):
            raise NotLifted("it indexes with a number that is an integer on some paths only")
        m.throw((IndexError if what == "array" else TypeError)(f"{what} indices must be integers"))
    if what != "array" and has_numpy() and np.bool_ in index.types:
        raise NotLifted("it indexes with one of NumPy's truth values")
    m.lookups += 1
    outside = IndexError(f"{what} index out of range")
    m.throw_if(lambda: not count or m.negated(m.both(m.op("ge", index, -count), m.op("lt", index, count))), outside)
    with m.implicit():
        return m.pick(m.op("lt", index, 0), m.op("add", index, count), index)


def get_part(m: Machine, value: Value, key: Value) -> Value:
    if (both := _mask_within(m, value, key)) is not None:
        return new_array(value.elements(), value.shape, value.kind, both)
    array, keys = unread_array(m, value), list(key) if type(key) is tuple else [key]
    at = _undecided_key(m, keys)
    if at is None:
        index = m.really(array.index.__getitem__, as_real(key))
        if not isinstance(index, np.ndarray):
            return element_at(m, array, index)
        return rearranged(array, index)
    if (mask := _as_mask(m, keys[at])) is not None:
        part, mask = _under_mask(m, array, keys, at, mask)
        return new_array(part.elements(), part.shape, part.kind, mask)

    def at_position(position: object) -> Value:
        return get_part(m, array, (*keys[:at], position, *keys[at + 1 :]))

    if isinstance(keys[at], Number):
        return looked_up(m, keys[at], array.shape[_axis_of(array, keys, at)], at_position, "array")
    if any(is_array(each) or isinstance(each, list) for each in keys[at + 1 :]) or (at and as_array(m, keys[at]).shape):
        raise NotLifted("it indexes several axes with arrays that depend on the inputs")
    positions = as_array(m, keys[at])
    rows = [as_array(m, at_position(position)) for position in positions.elements()]
    elements = [element for row in rows for element in row.elements()]
    return unpacked(new_array(elements, positions.shape + rows[0].shape, array.kind))


def element_at(m: Machine, array: Array, position: int) -> Value:
    _check_written(m, Array(array.cells, np.asarray(position), array.kind))
    return array.cells[position]


def set_part(m: Machine, array: Value, key: Value, value: Value, condition: Value = True) -> None:
    if not is_array(array):
        raise NotLifted(f"it writes to a {name_of(array)}")
    check_dtype_is_known(m)
    if not isinstance(array, Array):
        if not array.flags.writeable and array.base is not None and array.base.flags.writeable:
            raise NotLifted("it writes to a view of an array that outlives the call")
        # Real code would see the array without what is written here, so no more of it is run.
        array, m.is_conditional = m.heap.own(array, to_write=True), True
    if not array.index.flags.writeable:
        m.throw(ValueError("assignment destination is read-only"))
    keys = list(key) if type(key) is tuple else [key]
    at = _undecided_key(m, keys)
    given, mask = as_array(m, value, masked=True), None
    if (both := _mask_within(m, array, key)) is not None:
        part, mask = array, both
    elif key is ... and array.mask is not None:
        part, mask = array, array.mask
    elif at is None:
        part = Array(
            unread_array(m, array).cells, np.asarray(m.really(array.index.__getitem__, as_real(key))), array.kind
        )
    elif (mask := _as_mask(m, keys[at])) is not None:
        part, mask = _under_mask(m, unread_array(m, array), keys, at, mask)
    elif isinstance(keys[at], Number):
        position = position_of(m, keys[at], count := array.shape[_axis_of(array, keys, at)], "array")
        for each in range(count):
            with m.implicit():
                is_here = m.both(condition, m.op("eq", position, each))
            set_part(m, array, (*keys[:at], each, *keys[at + 1 :]), value, is_here)
        return
    else:
        raise NotLifted("it writes at positions that depend on the inputs")
    if not (given.mask is None if mask is None else _fits_under(given, mask)):
        raise NotLifted("it assigns between arrays whose lengths depend on the inputs in different ways")
    if at is None and mask is None and given.index.ndim > part.index.ndim:
        ones = np.ones(given.shape)
        m.really(np.ones(array.shape).__setitem__, as_real(key), ones if is_array(value) else ones.tolist())
    while given.index.ndim > part.index.ndim and given.shape[0] == 1:
        given = Array(given.cells, given.index[0, ...], given.kind)
    chosen = [True] * part.index.size if mask is None else spread(m, mask, part.shape)
    conditions = spread(m, as_array(m, condition), part.shape) if is_array(condition) else [condition] * len(chosen)
    columns = conditions, chosen, spread(m, given, part.shape), part.elements()
    values = [
        _written(m, m.both(holds, is_chosen), new, old, array.kind)
        for holds, is_chosen, new, old in zip(*columns, strict=True)
    ]
    m.change(array.cells)
    for position, element in zip(part.index.ravel().tolist(), values, strict=True):
        array.cells[position] = element


def rearranged(array: Array, index: RealArray) -> Array:
    """The array that NumPy would make as it made `index`: a view if that is one."""
    view = Array(array.cells, index, array.kind)
    if np.may_share_memory(index, array.index):
        return view
    return new_array(view.elements(), view.shape, view.kind, like=index)


def _fits_under(array: Array, mask: Array) -> bool:
    if array.mask is None:
        extra = mask.shape[::-1]
        return all(length == 1 or own == 1 for length, own in zip(array.shape[::-1], extra, strict=False))
    return array.mask.shape == mask.shape and list(map(_identity, array.mask.elements())) == list(
        map(_identity, mask.elements())
    )


def _identity(truth: Truth) -> Value:
    return ("key", truth.key) if isinstance(truth, Number) else bool(truth)


def _undecided_key(m: Machine, keys: Sequence[Value]) -> int | None:
    if any(isinstance(key, slice) and not m.heap.is_fixed([key.start, key.stop, key.step]) for key in keys):
        raise NotLifted("it takes a slice whose bounds depend on the inputs")
    return next((at for at, key in enumerate(keys) if not m.heap.is_fixed(key)), None)


def as_real(key: Value) -> Value:
    if isinstance(key, Array):
        return np.array(key.elements(), key.kind).reshape(key.shape)
    return type(key)(as_real(part) for part in key) if type(key) in (tuple, list) else key


def _as_mask(m: Machine, key: object) -> Array | None:
    """A truth array, or the positions that `np.where` gave for one."""
    if isinstance(key, Array) and key.mask is not None:
        positions = key.elements()
        return key.mask if m.heap.is_fixed(positions) and positions == list(range(len(positions))) else None
    array = as_array(m, key)
    return new_array(array.elements(), array.shape, array.kind) if is_truth_type(array.kind) else None


def _mask_within(m: Machine, array: object, key: object) -> Array | None:
    """For `a[key]` where both were chosen by one mask: the mask that chooses as much from what they came from."""
    if not (isinstance(array, Array) and array.mask is not None and isinstance(key, Array) and key.mask is not None):
        return None
    if not (is_truth_type(key.kind) and key.shape == array.shape and _fits_under(key, array.mask)):
        return None
    return new_array(list(map(m.both, spread(m, array.mask, key.shape), key.elements())), key.shape, key.kind)


def _axis_of(array: Array, keys: Sequence[Value], at: int) -> int:
    if any(key is Ellipsis for key in keys[:at]):
        return -sum(key is not None for key in keys[at:])
    return sum(key is not None for key in keys[:at])


def _under_mask(m: Machine, array: Array, keys: Sequence[Value], at: int, mask: Array) -> tuple[Array, Array]:
    """The view that the mask chooses from, and the mask with as many axes."""
    if at or not m.heap.is_fixed(keys[1:]):
        raise NotLifted("it puts a mask that depends on the inputs on a later axis")
    if mask.shape != array.shape[: len(mask.shape)]:
        m.throw(IndexError("boolean index did not match indexed array"))
    rest = (*[slice(None)] * len(mask.shape), *as_real(tuple(keys[1:])))
    index = np.asarray(m.really(array.index.__getitem__, rest))
    shape = mask.shape + (1,) * (index.ndim - len(mask.shape))
    return Array(array.cells, index, array.kind), Array(mask.cells, mask.index.reshape(shape), mask.kind)


def view(function: Callable[..., Value], m: Machine, a: object, *arguments: object, **options: object) -> Value:
    """A function that only moves the elements of one array."""
    if not m.heap.is_fixed([arguments, options]):
        raise NotLifted("the shape of an array depends on the inputs")
    if options.get("out") is not None:
        raise NotLifted("it gives `out` to a function that moves elements")
    array = unread_array(m, a)
    options = {name: as_real(value) for name, value in options.items()}
    index = m.really(function, array.index, *map(as_real, arguments), **options)
    if isinstance(index, list | tuple):
        return type(index)(rearranged(array, part) for part in index)
    return rearranged(array, index) if isinstance(index, np.ndarray) else element_at(m, array, index)


def bisected(
    m: Machine, table: Sequence[Value], goes_left: Callable[[Value], Value], item: Callable[[int], Value]
) -> Value:
    """`item` of the position at which a binary search of the table ends."""

    def between(lo: int, hi: int) -> Value:
        if lo >= hi:
            return item(lo)
        middle = (lo + hi) // 2
        return m.fork(goes_left(table[middle]), lambda: between(lo, middle), lambda: between(middle + 1, hi))

    return between(0, len(table))
