"""Reading and writing parts of an array, by positions, slices and masks that may depend on the inputs."""

from collections.abc import Callable, Sequence
from functools import partial

from .arrays import after_write, as_array, check_dtype_is_known, element_at, fits_under, spread, unpacked, unread_array
from .instructions import NotLifted
from .kinds import has_numpy, is_array, is_number, is_truth_type, is_whole_type, name_of
from .machine import Machine
from .values import Array, Number, RealArray, Scalar, Truth, TwinObject, Value, new_array, np

# Lists that nest deeper in a table, as one does that holds itself, are not compared.
_DEEPEST_ENTRY = 3


def get_part(m: Machine, value: Value, key: Value) -> Value:
    """`value[key]`."""
    key = _as_key(m, key)
    narrowed = _mask_within(m, value, key)
    if narrowed is not None:
        return new_array(value.elements(), value.shape, value.kind, narrowed)
    array = unread_array(m, value)
    keys = list(key) if type(key) is tuple else [key]
    at = _undecided_key(m, keys)
    if at is None:
        index = m.really(array.index.__getitem__, as_real(key))
        if not isinstance(index, np.ndarray):
            return element_at(m, array, index)
        return rearranged(array, index)
    mask = _as_mask(m, keys[at])
    if mask is not None:
        part, mask = _under_mask(m, array, keys, at, mask)
        return new_array(part.elements(), part.shape, part.kind, mask)

    def at_position(position: object) -> Value:
        return get_part(m, array, (*keys[:at], position, *keys[at + 1 :]))

    if isinstance(keys[at], Number):
        count = array.shape[_axis_of(array, keys, at)]
        is_within = partial(_is_within, m, position_of(m, keys[at], count, "array"))
        if m.has_unset or _undecided_key(m, keys[at + 1 :]) is not None:  # to read an entry may then fail
            return bisected(m, count, is_within, at_position)
        return m.tabulated(list(map(at_position, range(count))), is_within)
    has_later_array = any(is_array(each) or isinstance(each, list) for each in keys[at + 1 :])
    if has_later_array or (at > 0 and as_array(m, keys[at]).shape):
        raise NotLifted("it indexes several axes with arrays that depend on the inputs")
    positions = as_array(m, keys[at])
    rows = [as_array(m, at_position(position)) for position in positions.elements()]
    elements = [element for row in rows for element in row.elements()]
    return unpacked(new_array(elements, positions.shape + rows[0].shape, array.kind))


def set_part(m: Machine, target: Value, key: Value, value: Value, condition: Value = True) -> None:
    """`target[key] = value`, where the condition holds. That is a truth value, or an array of them."""
    array, key = _writable(m, target), _as_key(m, key)
    keys = list(key) if type(key) is tuple else [key]
    at = _undecided_key(m, keys)
    given = as_array(m, value, masked=True)
    mask = array.mask if key is ... else _mask_within(m, array, key)
    if mask is not None:
        part = array
    elif at is None:
        cells = unread_array(m, array).cells
        part = Array(cells, np.asarray(m.really(array.index.__getitem__, as_real(key))), array.kind)
        if given.mask is None and given.index.ndim > part.index.ndim:
            # Whether NumPy takes a value with too many axes depends on its version.
            ones = np.ones(given.shape)
            m.really(np.ones(array.shape).__setitem__, as_real(key), ones if is_array(value) else ones.tolist())
    elif (mask := _as_mask(m, keys[at])) is not None:
        part, mask = _under_mask(m, unread_array(m, array), keys, at, mask)
    elif isinstance(keys[at], Number):
        count = array.shape[_axis_of(array, keys, at)]
        position = position_of(m, keys[at], count, "array")
        for each in range(count):
            with m.implicit():
                is_here = m.both(condition, m.op("eq", position, each))
            set_part(m, array, (*keys[:at], each, *keys[at + 1 :]), value, is_here)
        return
    else:
        raise NotLifted("it writes at positions that depend on the inputs")
    _write(m, part, mask, given, condition)


def _as_key(m: Machine, key: Value) -> Value:
    return as_array(m, key, masked=True) if isinstance(key, TwinObject) else key


def _writable(m: Machine, array: Value) -> Array:
    if not is_array(array):
        raise NotLifted(f"it writes to a {name_of(array)}")
    check_dtype_is_known(m)
    if not isinstance(array, Array):
        if not array.flags.writeable and array.base is not None and array.base.flags.writeable:
            raise NotLifted("it writes to a view of an array that outlives the call")
        # Real code would see the array without what is written here, so no more of it is run.
        m.is_conditional = True
    own: Array = m.heap.own(array, to_write=True)
    if not own.index.flags.writeable:
        m.throw(ValueError("assignment destination is read-only"))
    return own


def _write(m: Machine, part: Array, mask: Array | None, given: Array, condition: Value) -> None:
    """Into those elements of a view that the mask and the condition choose."""
    if not (given.mask is None if mask is None else fits_under(given, mask)):
        raise NotLifted("it assigns between arrays whose lengths depend on the inputs in different ways")
    while given.index.ndim > part.index.ndim and given.shape[0] == 1:
        given = Array(given.cells, given.index[0, ...], given.kind)
    chosen = [True] * part.index.size if mask is None else spread(m, mask, part.shape)
    conditions = [condition] * len(chosen)
    if is_array(condition):
        conditions = spread(m, as_array(m, condition), part.shape)
    columns = conditions, chosen, spread(m, given, part.shape), part.elements()
    values = [
        after_write(m, m.both(holds, is_chosen), new, old, part.kind)
        for holds, is_chosen, new, old in zip(*columns, strict=True)
    ]
    m.change(part.cells)
    for position, element in zip(part.index.ravel().tolist(), values, strict=True):
        part.cells[position] = element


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


def looked_up(m: Machine, index: Number, entries: Sequence[Value], what: str) -> Value:
    """`entries[index]`, by a tree of comparisons."""
    is_within = partial(_is_within, m, position_of(m, index, len(entries), what))
    m.need_room(len(entries))
    if len(set(map(_layout, entries))) == 1:
        return m.tabulated(entries, is_within)
    return bisected(m, len(entries), is_within, entries.__getitem__)


def _is_within(m: Machine, position: Scalar, last: int) -> Truth:
    with m.implicit():
        return m.op("lt", position, last + 1)


def _layout(value: Value, depth: int = _DEEPEST_ENTRY) -> object:
    """Equal for values that differ only in their numbers."""
    if is_number(value):
        return "number"
    if is_array(value) and getattr(value, "mask", None) is None:
        return value.shape
    if isinstance(value, (tuple, list)) and depth:
        return type(value), *[_layout(part, depth - 1) for part in value]
    return id(value)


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


def bisected(m: Machine, count: int, is_within: Callable[[int], Truth], entry: Callable[[int], Value]) -> Value:
    """As `m.tabulated`, with a path for each entry: the test and the entries may do anything."""

    def search(first: int, last: int) -> Value:
        if first == last:
            return entry(first)
        middle = (first + last) // 2
        return m.fork(is_within(middle), lambda: search(first, middle), lambda: search(middle + 1, last))

    return search(0, count - 1)


def rearranged(array: Array, index: RealArray) -> Array:
    """The array that NumPy would make as it made `index`: a view if that is one."""
    view = Array(array.cells, index, array.kind)
    if np.may_share_memory(index, array.index):
        return view
    return new_array(view.elements(), view.shape, view.kind, like=index)


def as_real(key: Value) -> Value:
    if isinstance(key, Array):
        return np.array(key.elements(), key.kind).reshape(key.shape)
    return type(key)(as_real(part) for part in key) if type(key) in (tuple, list) else key


def _undecided_key(m: Machine, keys: Sequence[Value]) -> int | None:
    """The position of the first key that depends on the inputs."""
    if any(isinstance(key, slice) and not m.heap.is_fixed(key) for key in keys):
        raise NotLifted("it takes a slice whose bounds depend on the inputs")
    return next((at for at, key in enumerate(keys) if not m.heap.is_fixed(key)), None)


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
    if not (is_truth_type(key.kind) and key.shape == array.shape and fits_under(key, array.mask)):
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
