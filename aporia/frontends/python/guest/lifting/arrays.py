"""Making arrays, casting them, and going over their elements."""

from collections.abc import Callable
from functools import partial, reduce

from .arithmetic import converted_to, nonzero, stay_exact, typed, unsigned_zero
from .complexes import chosen, from_parts, parts_of
from .instructions import NotLifted
from .kinds import (
    is_array,
    is_complex,
    is_complex_type,
    is_element_type,
    is_number,
    is_truth_type,
    is_whole_type,
    name_of,
    types_of,
)
from .machine import Machine
from .traps import numpy_traps, refuse_traps
from .values import (
    MOST_ELEMENTS,
    UNSET,
    Array,
    Choice,
    Number,
    Numeric,
    Scalar,
    Truth,
    TwinObject,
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
    if not is_element_type(np.dtype(kind)):
        raise NotLifted(f"it makes an array of {np.dtype(kind)}")
    if is_complex_type(kind) or is_complex(x):
        return _cast_complex(m, x, kind)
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
    if kind in (np.float32, np.float16):
        traps = numpy_traps()
        if "under" in traps:
            refuse_traps("a cast")
        if "over" in traps:
            overflow = traps["over"]("overflow encountered in cast")
            m.throw_if(lambda: m.both(m.is_infinite(value), m.finite(x)), overflow, value)
    return value


def _cast_complex(m: Machine, x: Value, kind: type) -> Scalar:
    if is_truth_type(kind):
        return converted_to(nonzero(m, x), kind)
    if not is_complex_type(kind):
        raise NotLifted("it casts a complex number to a real one, which drops its imaginary part")
    element: Scalar = from_parts(parts_of(m, x), kind)
    return element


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


def after_write(m: Machine, condition: Truth, new: Scalar, old: Value, kind: type) -> Value:
    """An element after a write that is made if the condition holds."""
    was_unset, number = _parts_of(old, kind)
    if was_unset is False:
        return picked(m, condition, new, old, kind)
    value = cast(m, new, kind) if was_unset is True else picked(m, condition, new, number, kind)
    with m.implicit():
        is_unset = truth_key(condition) != truth_key(was_unset) and m.both(was_unset, m.negated(condition))
        outcome = m.decided(is_unset)
        if outcome is not None:
            return UNSET if outcome else value
        return Choice([(is_unset, UNSET), (m.negated(is_unset), value)])


def unread_array(m: Machine, value: Value, kind: type | None = None, masked: bool = False) -> Array:
    """As `np.asarray`, for a caller that reads no element, so that some may be unwritten.

    An array whose length is not fixed is refused, unless `masked` says that the caller can deal with its mask.
    """
    if isinstance(value, Choice):
        value = m.each(lambda option: as_array(m, option, kind), value)
    if isinstance(value, TwinObject) and value.is_array_like:
        value = m.call(type(value).__array__, value)  # type: ignore[attr-defined]
    value = m.heap.own(value)
    if isinstance(value, Array):
        m.heap.check(value)
        if value.mask is not None and not masked:
            raise NotLifted("it needs the shape of an array whose length depends on the inputs")
        array = value
    elif is_array(value):
        if value.size > MOST_ELEMENTS:
            raise NotLifted(f"it computes with an array of over {MOST_ELEMENTS:,} elements")
        array = from_ndarray(value)
    elif is_complex(value):
        return new_array([cast(m, value, kind or np.complex128)], (), kind or np.complex128)  # type: ignore[arg-type]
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
    elements = [cast(m, element, kind) for element in array.elements()]
    return new_array(elements, array.shape, kind, array.mask, like=array.index)


def check_cast(m: Machine, source: type, target: type) -> None:
    """As NumPy does before it writes a result into an array."""
    m.really(np.maximum, np.ones(1, source), np.ones(1, source), out=np.ones(1, target))


def unpacked(array: Array) -> Numeric:
    """NumPy's functions give a number where the result has no axes."""
    return array if array.shape or array.mask is not None else array.elements()[0]


def spread(m: Machine, array: Array, shape: tuple[int, ...]) -> list[Value]:
    """Its elements, broadcast to this shape."""
    return Array(array.cells, m.really(np.broadcast_to, array.index, shape), array.kind).elements()


def mapped(m: Machine, function: Callable[..., Value], kind: type, *operands: object) -> Value:
    """`function` of the elements, with broadcasting. It must give numbers of this kind."""
    if all(map(is_number, operands)):
        return function(*operands)
    arrays = [new_array([x], (), kind) if is_number(x) else as_array(m, x, masked=True) for x in operands]
    mask = next((array.mask for array in arrays if array.mask is not None), None)
    if mask is not None and not all(fits_under(array, mask) for array in arrays):
        raise NotLifted("it combines arrays whose lengths depend on the inputs in different ways")
    shape = m.really(np.broadcast_shapes, *[array.shape for array in arrays])
    columns = [spread(m, array, shape) for array in arrays]
    like = reduce(np.add, [array.index for array in arrays]) if len(shape) > 1 else None
    return unpacked(new_array([function(*row) for row in zip(*columns, strict=True)], shape, kind, mask, like))


def picked(m: Machine, condition: Truth, then: Scalar, otherwise: Scalar, kind: type) -> Scalar:
    """One of two numbers, as this type."""
    outcome = m.decided(condition)
    if outcome is not None:
        return cast(m, then if outcome else otherwise, kind)
    if is_complex_type(kind):
        return cast(m, from_parts(chosen(condition, parts_of(m, then), parts_of(m, otherwise)), kind), kind)
    value = m.pick(condition, cast(m, then, kind), cast(m, otherwise, kind))
    return converted_to(value, kind)


def element_at(m: Machine, array: Array, position: int) -> Value:
    _check_written(m, Array(array.cells, np.asarray(position), array.kind))
    return array.cells[position]


def fits_under(array: Array, mask: Array) -> bool:
    """Whether it can be combined with an array that this mask has chosen."""
    if array.mask is None:
        lengths = zip(reversed(array.shape), reversed(mask.shape), strict=False)
        return all(length == 1 or masked == 1 for length, masked in lengths)
    own, other = (list(map(truth_key, each.elements())) for each in (array.mask, mask))
    return array.mask.shape == mask.shape and own == other


def truth_key(truth: Truth) -> object:
    """Equal for truth values that are computed alike."""
    return ("key", truth.key) if isinstance(truth, Number) else bool(truth)
