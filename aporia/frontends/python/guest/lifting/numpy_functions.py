"""NumPy's other compiled functions. Those that it writes in Python are followed through their source."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from .arithmetic import nonzero
from .arrays import (
    as_array,
    as_real,
    cast,
    check_cast,
    check_dtype_is_known,
    element_at,
    mapped,
    may_be_whole,
    picked,
    rearranged,
    sample_type,
    set_part,
    spread,
    unpacked,
    unread_array,
)
from .machine import Machine
from .traps import refuse_traps
from .ufuncs import numpy
from .values import (
    MOST_ELEMENTS,
    UNSET,
    Array,
    NotLifted,
    Number,
    OnRealAxis,
    is_array,
    is_number,
    is_whole_type,
    laid_out,
    new_array,
    np,
)


def _kind(m: Machine, dtype: Any) -> type | None:
    return None if dtype is None else m.really(np.dtype, dtype).type


def _common_kind(m: Machine, *values: Any) -> type:
    samples = [sample_type(x)(1) if is_number(x) else as_array(m, x, masked=True).kind for x in values]
    kind: type = np.result_type(*samples).type
    return kind


def _converted(name: str, m: Machine, a: Any, dtype: Any = None, *arguments: Any, **options: Any) -> Array:
    """`array`, `asarray` and their like. NumPy itself says whether it copies, and into which order."""
    if not m.heap.is_fixed([arguments, options]):
        raise NotLifted(f"it calls numpy.{name} with options that depend on the inputs")
    array = unread_array(m, a, _kind(m, dtype), masked=not options.get("ndmin"))
    m.has_guessed_dtype |= dtype is None and may_be_whole(a) and not is_whole_type(array.kind)
    if array is not a and options.get("copy") is False:
        m.really(getattr(np, name), [1.0], copy=False)
    index = m.really(getattr(np, name), array.index, None, *arguments, **options)
    if index is array.index:
        return array
    converted = rearranged(array, index)
    converted.mask = array.mask
    return converted


def make_array(m: Machine, object: Any, dtype: Any = None, **options: Any) -> Array:
    return _converted("array", m, object, dtype, **options)


def view(function: Callable[..., Any], m: Machine, a: Any, *arguments: Any, **options: Any) -> Any:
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


def _assembled(m: Machine, parts: Sequence[Any], arrange: Callable[[list[Any]], Any], dtype: Any = None) -> Any:
    """`arrange` makes new arrays from the elements of several, and from zeros."""
    arrays = [as_array(m, part) for part in parts]
    kind = _kind(m, dtype) or m.really(np.result_type, *[array.kind for array in arrays]).type
    pool, indices = [kind(0)], []
    for array in arrays:
        indices.append(laid_out(len(pool) + np.arange(array.index.size).reshape(array.shape), array.index))
        pool += [cast(m, element, kind) for element in array.elements()]
    index = m.really(arrange, indices)
    return new_array([pool[at] for at in index.ravel().tolist()], index.shape, kind, like=index)


def _joined(name: str, m: Machine, parts: Any, *arguments: Any, dtype: Any = None, **options: Any) -> Any:
    if len(arguments) > 1 or options.keys() - {"axis"} or not isinstance(parts, Array | list | tuple):
        raise NotLifted(f"it calls numpy.{name} with arguments that are not lifted")
    if isinstance(parts, Array):
        parts = [rearranged(parts, parts.index[at, ...]) for at in range(len(as_array(m, parts).index))]
    return _assembled(m, parts, lambda indices: getattr(np, name)(indices, *arguments, **options), dtype)


def _with_zeros(name: str, m: Machine, a: Any, k: int = 0) -> Any:
    if name == "diag" and len(as_array(m, a).shape) == 2:
        return view(np.diag, m, a, k)
    return _assembled(m, [a], lambda indices: getattr(np, name)(indices[0], k))


def _each_viewed(name: str, m: Machine, *parts: Any, **options: Any) -> Any:
    arrays = [as_array(m, part) for part in parts]
    indices = m.really(getattr(np, name), *[array.index for array in arrays], **options)
    if isinstance(indices, np.ndarray):
        return rearranged(arrays[0], indices)
    return type(indices)(map(rearranged, arrays, indices))


def _full(m: Machine, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    if not m.heap.is_fixed(shape):
        raise NotLifted("the shape of an array depends on the inputs")
    filling, shape = as_array(m, fill_value, _kind(m, dtype)), m.really(np.empty, as_real(shape)).shape
    m.has_guessed_dtype |= dtype is None and may_be_whole(fill_value) and not is_whole_type(filling.kind)
    return new_array(spread(m, filling, shape), shape, filling.kind)


def _full_like(m: Machine, a: Any, fill_value: Any, dtype: Any = None) -> Array:
    array = unread_array(m, a, masked=True)
    m.has_guessed_dtype |= dtype is None and may_be_whole(a) and not is_whole_type(array.kind)
    if dtype is None and not may_be_whole(fill_value):
        check_dtype_is_known(m)
    full = _full(m, array.shape, fill_value, dtype or array.kind)
    return new_array(full.cells, full.shape, full.kind, array.mask, array.index)


def empty(m: Machine, shape: Any, dtype: Any = None, order: str = "C") -> Any:
    if not m.heap.is_fixed(shape):
        raise NotLifted("the shape of an array depends on the inputs")
    real = m.really(np.empty, as_real(shape), dtype, order)
    if real.dtype == object:
        return real
    if not is_array(real) or real.size > MOST_ELEMENTS:
        raise NotLifted(f"it makes an empty array of {real.size:,} elements of {real.dtype}")
    m.has_unset = True
    return new_array([UNSET] * real.size, real.shape, real.dtype.type, like=real)


def empty_like(m: Machine, prototype: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    array = unread_array(m, prototype, masked=shape is None)
    if shape is not None:
        return empty(m, shape, dtype or array.kind)
    made = empty(m, array.shape, dtype or array.kind)
    return new_array(made.cells, made.shape, made.kind, array.mask, array.index) if isinstance(made, Array) else made


def _where(m: Machine, condition: Any, *choices: Any) -> Any:
    if not choices:
        mask = as_array(m, condition, np.bool_)
        if len(mask.shape) != 1:
            raise NotLifted("it asks where a condition holds in an array of several axes")
        return (new_array(list(np.arange(mask.index.size)), mask.shape, np.intp, make_array(m, mask)),)
    kind = _common_kind(m, *choices)
    m.has_guessed_dtype |= may_be_whole(choices) and not is_whole_type(kind)
    value = mapped(m, lambda truth, a, b: picked(m, nonzero(m, truth), a, b, kind), kind, condition, *choices)
    return as_array(m, value, masked=True)


def _select(m: Machine, condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    if not condlist or len(condlist) != len(choicelist):
        m.throw(ValueError("select needs as many choices as conditions, and at least one"))
    if any(as_array(m, each, masked=True).kind is not np.bool_ for each in condlist):
        m.throw(TypeError("invalid entry in condlist: should be boolean ndarray"))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = _where(m, condition, choice, default)
    return default


def _clip(
    m: Machine, a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    for name, limit in (("maximum", min if a_min is None else a_min), ("minimum", max if a_max is None else a_max)):
        a = a if limit is None else numpy(m, name, a, limit)
    if a_min is None and a_max is None and min is None and max is None:
        raise NotLifted("it calls numpy.clip with no limit")
    if out is not None:
        check_cast(m, as_array(m, a, masked=True).kind, unread_array(m, out).kind)
        set_part(m, out, ..., a)
    return a if out is None else out


def round_array(m: Machine, a: Any, decimals: int = 0) -> Any:
    if is_whole_type(kind := as_array(m, a, masked=True).kind):
        sample = np.ones(1, kind)
        if decimals < 0 or m.really(np.round, sample, decimals).dtype.type is not kind:
            raise NotLifted("it rounds NumPy's integers or truth values")
        return a if is_number(a) or np.round(sample, decimals) is sample else make_array(m, a)
    if not decimals:
        return numpy(m, "rint", a)
    first, second = ("multiply", "true_divide")[:: 1 if decimals > 0 else -1]
    return numpy(m, second, numpy(m, "rint", numpy(m, first, a, 10.0 ** abs(decimals))), 10.0 ** abs(decimals))


def _nan_to_num(m: Machine, x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if not copy:
        raise NotLifted("it calls numpy.nan_to_num in place")
    if is_whole_type(kind := as_array(m, x, masked=True).kind):
        return x if is_number(x) else make_array(m, x)
    largest = np.finfo(kind).max

    def replaced(value: Any) -> Any:
        above, below = largest if posinf is None else posinf, -largest if neginf is None else neginf
        special = picked(m, m.is_nan(value), nan, picked(m, m.test("gt", value, 0), above, below, kind), kind)
        return picked(m, m.finite(value), value, special, kind)

    return mapped(m, replaced, kind, x)


def _isclose(m: Machine, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = (x if is_number(x) else as_array(m, x, masked=True) for x in (a, b))
    refuse_traps("numpy.isclose")
    gap = numpy(m, "absolute", numpy(m, "subtract", a, numpy(m, "multiply", b, 1.0) if may_be_whole(b) else b))
    # On Python's own numbers these give Python's, which take the other operand's type.
    allowed = m.call(operator.add, atol, m.call(operator.mul, rtol, m.call(abs, b)))
    is_near = numpy(m, "logical_and", numpy(m, "less_equal", gap, allowed), numpy(m, "isfinite", b))
    is_close = numpy(m, "logical_or", is_near, numpy(m, "equal", a, b))
    if not equal_nan:
        return is_close
    return numpy(m, "logical_or", is_close, numpy(m, "logical_and", numpy(m, "isnan", a), numpy(m, "isnan", b)))


def bisected(m: Machine, table: Sequence[Any], goes_left: Callable[[Any], Any], item: Callable[[int], Any]) -> Any:
    """`item` of the position at which a binary search of the table ends."""

    def between(lo: int, hi: int) -> Any:
        if lo >= hi:
            return item(lo)
        middle = (lo + hi) // 2
        return m.fork(goes_left(table[middle]), lambda: between(lo, middle), lambda: between(middle + 1, hi))

    return between(0, len(table))


def _sorted_table(m: Machine, a: Any, kind: type | None = None) -> list[Any]:
    """In any other, where NumPy's search ends depends on its version and on the searches before."""
    array = as_array(m, a, kind)
    if len(array.shape) != 1:
        raise NotLifted("it searches a table that is no row")
    table = array.elements()
    pairs = list(zip(table, table[1:] or table, strict=False))
    m.stop_if(lambda: m.negated(m.both(*[m.test("le", *pair) for pair in pairs])), "NotLifted", "a table is not sorted")
    return table


def _searchsorted(m: Machine, a: Any, v: Any, side: str = "left") -> Any:
    m.really(np.searchsorted, [0], 0, side)
    table, comparison = _sorted_table(m, a), "le" if side == "left" else "lt"
    return mapped(m, lambda x: bisected(m, table, partial(m.test, comparison, x), np.intp), np.intp, v)


def _interp(m: Machine, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    xs, ys = _sorted_table(m, xp, np.float64), as_array(m, fp, np.float64).elements()
    if as_array(m, fp).shape != (len(xs),) or len(xs) < 2:
        raise NotLifted("it calls numpy.interp with tables that make no line")

    def line(at: int) -> tuple[Any, ...]:
        rise, run = (numpy(m, "subtract", values[at + 1], values[at]) for values in (ys, xs))
        return numpy(m, "true_divide", rise, run), xs[at], ys[at]

    def inside(x: Any) -> Any:
        slope, start, height = bisected(m, xs[1:-1], partial(m.test, "lt", x), line)
        found = numpy(m, "add", numpy(m, "multiply", slope, numpy(m, "subtract", x, start)), height)
        if not is_tame:
            # NumPy then tries other formulas.
            m.stop_if(lambda: m.both(m.is_nan(found), m.test("eq", x, x)), "NotLifted", "a table has an infinite slope")
        return found

    def value(x: Any) -> Any:
        def from_the_end() -> Any:
            return ys[-1] if right is None else picked(m, m.test("gt", x, xs[-1]), right, ys[-1], np.float64)

        def from_the_start() -> Any:
            return m.fork(m.test("ge", x, xs[-1]), from_the_end, lambda: inside(x))

        found = m.fork(m.test("lt", x, xs[0]), lambda: ys[0] if left is None else left, from_the_start)
        return cast(m, found, np.float64)

    with np.errstate(all="ignore"):
        is_tame = m.heap.is_fixed([xs, ys]) and np.isfinite([xs[1:], np.diff(ys) / np.diff(xs), xs[:-1]]).all()
        return mapped(m, value, np.float64, as_array(m, x, np.float64, masked=True))


def _linspace(m: Machine, start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    if isinstance(num, Number) or not (is_number(start) and is_number(stop)) or num < 2:
        raise NotLifted("it calls numpy.linspace with arrays, or a count that is not fixed")
    if _common_kind(m, start, stop, 1.0) is not np.float64:
        raise NotLifted("it calls numpy.linspace on narrow numbers")
    width = numpy(m, "subtract", cast(m, stop, np.float64), cast(m, start, np.float64))
    step = numpy(m, "true_divide", width, m.really(operator.index, num) - bool(endpoint))
    m.stop_if(
        lambda: m.both(m.test("eq", step, 0), nonzero(m, width)), "NotLifted", "the step of a linspace underflows"
    )
    values = numpy(m, "add", numpy(m, "multiply", np.arange(float(num)), step), start)
    if endpoint:
        set_part(m, values, -1, stop)
    return values


def _broadcast(m: Machine, *parts: Any) -> SimpleNamespace:
    """Only for its shape."""
    real = m.really(np.broadcast, *[as_array(m, part).index for part in parts])
    return SimpleNamespace(shape=real.shape, size=real.size, ndim=real.ndim, nd=real.nd)


def _vectorize(m: Machine, pyfunc: Any, otypes: Any = None) -> Any:
    vectorized = m.really(np.vectorize, float, otypes)
    vectorized.pyfunc = pyfunc
    return vectorized


def _copyto(m: Machine, dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    source = sample_type(src)(1) if is_number(src) else np.ones(1, as_array(m, src).kind)
    m.really(np.copyto, np.ones(1, unread_array(m, dst).kind), source, casting)
    set_part(m, dst, ..., src, where is True or as_array(m, where, np.bool_))


def scalar_of(kind: type, m: Machine, x: Any) -> Any:
    """`np.float64(x)` and its like."""
    return unpacked(as_array(m, x, kind, masked=True))


def _viewing(name: str) -> Callable[..., Any]:
    return lambda m, a, *arguments, **options: view(getattr(np, name), m, a, *arguments, **options)


_VIEWS = (
    "reshape ravel transpose squeeze expand_dims swapaxes moveaxis rollaxis flip fliplr flipud roll tile repeat take"
)
_MORE_VIEWS = "broadcast_to diagonal resize delete split array_split hsplit vsplit"
_CONVERSIONS = ("asarray", "asanyarray", "ascontiguousarray")

# These may give a view or the array itself, so they are used even if all its elements are fixed.
SHARING: dict[str, Callable[..., Any]] = {
    **{name: _viewing(name) for name in f"{_VIEWS} {_MORE_VIEWS}".split()},
    **{name: partial(_each_viewed, name) for name in ("atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays")},
    **{name: partial(_converted, name) for name in _CONVERSIONS},
    "array": make_array,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_joined, name) for name in ("concatenate", "stack", "hstack", "vstack", "dstack", "column_stack")},
    **{name: partial(_with_zeros, name) for name in ("diag", "triu", "tril")},
    **dict.fromkeys(("round", "around"), round_array),
    "meshgrid": partial(_each_viewed, "meshgrid"),
    "append": lambda m, arr, values, axis=None: _assembled(m, [arr, values], lambda both: np.append(*both, axis)),
    "copy": lambda m, a, order="K", subok=False: make_array(m, a, order=order),
    "real": lambda m, val: val.real if isinstance(val, OnRealAxis) else val,
    "full": _full,
    "full_like": _full_like,
    "zeros_like": lambda m, a, dtype=None: _full_like(m, a, 0, dtype),
    "ones_like": lambda m, a, dtype=None: _full_like(m, a, 1, dtype),
    "where": _where,
    "nonzero": _where,
    "select": _select,
    "clip": _clip,
    "fix": lambda m, x: numpy(m, "trunc", x),
    "nan_to_num": _nan_to_num,
    "isclose": _isclose,
    "searchsorted": _searchsorted,
    "interp": _interp,
    "linspace": _linspace,
    "broadcast": _broadcast,
    "vectorize": _vectorize,
    "copyto": _copyto,
}
