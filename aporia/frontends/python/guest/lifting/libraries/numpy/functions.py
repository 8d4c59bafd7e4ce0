"""NumPy's functions that make, move and choose elements."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace

import numpy as np

from ...arithmetic import nonzero
from ...arrays import (
    as_array,
    cast,
    check_cast,
    check_dtype_is_known,
    mapped,
    may_be_whole,
    picked,
    sample_type,
    spread,
    unpacked,
    unread_array,
)
from ...indexing import as_real, rearranged, set_part, view
from ...instructions import NotLifted
from ...iterators import items
from ...kinds import is_array, is_complex, is_complex_type, is_number, is_whole_type
from ...machine import Machine
from ...objects import asked, get_attribute
from ...registry import Meaning, Run, Table, always
from ...traps import refuse_traps
from ...ufuncs import numpy
from ...values import MOST_ELEMENTS, UNSET, Array, Number, Numeric, Scalar, Value, laid_out, new_array


def _kind(m: Machine, dtype: Value) -> type | None:
    if dtype is None:
        return None
    if not m.really(np.dtype, dtype).isnative:
        raise NotLifted("it makes an array whose bytes are in another order than this machine's")
    kind: type = np.dtype(dtype).type
    return kind


def _common_kind(m: Machine, *values: object) -> type:
    samples = [sample_type(x)(1) if is_number(x) else as_array(m, x, masked=True).kind for x in values]
    kind: type = np.result_type(*samples).type
    return kind


def _converted(name: str, m: Machine, a: object, dtype: object = None, *arguments: object, **options: object) -> Array:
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


def make_array(m: Machine, object: object, dtype: object = None, **options: object) -> Array:
    return _converted("array", m, object, dtype, **options)


def _assembled(
    m: Machine, parts: Sequence[Value], arrange: Callable[[list[Value]], Value], dtype: object = None
) -> Array:
    """`arrange` makes new arrays from the elements of several, and from zeros."""
    arrays = [as_array(m, part) for part in parts]
    kind = _kind(m, dtype) or m.really(np.result_type, *[array.kind for array in arrays]).type
    pool, indices = [kind(0)], []
    for array in arrays:
        indices.append(laid_out(len(pool) + np.arange(array.index.size).reshape(array.shape), array.index))
        pool += [cast(m, element, kind) for element in array.elements()]
    index = m.really(arrange, indices)
    return new_array([pool[at] for at in index.ravel().tolist()], index.shape, kind, like=index)


def _joined(name: str, m: Machine, parts: object, *arguments: object, dtype: object = None, **options: object) -> Array:
    if len(arguments) > 1 or options.keys() - {"axis"} or not isinstance(parts, Array | list | tuple):
        raise NotLifted(f"it calls numpy.{name} with arguments that are not lifted")
    if isinstance(parts, Array):
        parts = [rearranged(parts, parts.index[at, ...]) for at in range(len(as_array(m, parts).index))]
    return _assembled(m, parts, lambda indices: getattr(np, name)(indices, *arguments, **options), dtype)


def _with_zeros(name: str, m: Machine, a: Value, k: int = 0) -> Value:
    if name == "diag" and len(as_array(m, a).shape) == 2:
        return view(np.diag, m, a, k)
    return _assembled(m, [a], lambda indices: getattr(np, name)(indices[0], k))


def _pad(m: Machine, array: Value, pad_width: Value, mode: Value = "constant") -> Array:
    if not m.heap.is_fixed([pad_width, mode]) or mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise NotLifted("it calls numpy.pad with a width that is not fixed, or to fill in what it computes")
    return _assembled(m, [array], lambda indices: np.pad(indices[0], as_real(pad_width), mode))


def _each_viewed(name: str, m: Machine, *parts: object, **options: object) -> Value:
    arrays = [as_array(m, part) for part in parts]
    indices = m.really(getattr(np, name), *[array.index for array in arrays], **options)
    if isinstance(indices, np.ndarray):
        return rearranged(arrays[0], indices)
    return type(indices)(map(rearranged, arrays, indices))


def _full(m: Machine, shape: object, fill_value: object, dtype: object = None) -> Array:
    if not m.heap.is_fixed(shape):
        raise NotLifted("the shape of an array depends on the inputs")
    filling, shape = as_array(m, fill_value, _kind(m, dtype)), m.really(np.empty, as_real(shape)).shape
    m.has_guessed_dtype |= dtype is None and may_be_whole(fill_value) and not is_whole_type(filling.kind)
    return new_array(spread(m, filling, shape), shape, filling.kind)


def _full_like(m: Machine, a: object, fill_value: object, dtype: object = None) -> Array:
    array = unread_array(m, a, masked=True)
    m.has_guessed_dtype |= dtype is None and may_be_whole(a) and not is_whole_type(array.kind)
    if dtype is None and not may_be_whole(fill_value):
        check_dtype_is_known(m)
    full = _full(m, array.shape, fill_value, dtype or array.kind)
    return new_array(full.cells, full.shape, full.kind, array.mask, array.index)


def _empty(m: Machine, shape: object, dtype: object = None, order: str = "C") -> Value:
    if not m.heap.is_fixed(shape):
        raise NotLifted("the shape of an array depends on the inputs")
    real = m.really(np.empty, as_real(shape), dtype, order)
    if real.dtype == object:
        return real
    if not is_array(real) or real.size > MOST_ELEMENTS:
        raise NotLifted(f"it makes an empty array of {real.size:,} elements of {real.dtype}")
    m.has_unset = True
    return new_array([UNSET] * real.size, real.shape, real.dtype.type, like=real)


def _empty_like(m: Machine, prototype: object, dtype: object = None, *, shape: object = None) -> Value:
    array = unread_array(m, prototype, masked=shape is None)
    if shape is not None:
        return _empty(m, shape, dtype or array.kind)
    made = _empty(m, array.shape, dtype or array.kind)
    return new_array(made.cells, made.shape, made.kind, array.mask, array.index) if isinstance(made, Array) else made


def choose_where(m: Machine, condition: object, *choices: object) -> Array | tuple[Array]:
    if not choices:
        mask = as_array(m, condition, np.bool_)
        if len(mask.shape) != 1:
            raise NotLifted("it asks where a condition holds in an array of several axes")
        return (new_array(list(np.arange(mask.index.size)), mask.shape, np.intp, make_array(m, mask)),)
    kind = _common_kind(m, *choices)
    m.has_guessed_dtype |= may_be_whole(choices) and not is_whole_type(kind)
    value = mapped(m, lambda truth, a, b: picked(m, nonzero(m, truth), a, b, kind), kind, condition, *choices)
    return as_array(m, value, masked=True)


def _select(m: Machine, condlist: Sequence[Value], choicelist: Sequence[Value], default: object = 0) -> Value:
    condlist, choicelist = items(m, condlist), items(m, choicelist)
    if not condlist or len(condlist) != len(choicelist):
        m.throw(ValueError("select needs as many choices as conditions, and at least one"))
    if any(as_array(m, each, masked=True).kind is not np.bool_ for each in condlist):
        m.throw(TypeError("invalid entry in condlist: should be boolean ndarray"))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = choose_where(m, condition, choice, default)
    return default


def _clip(
    m: Machine,
    a: object,
    a_min: object = None,
    a_max: object = None,
    out: object = None,
    *,
    min: object = None,
    max: object = None,
) -> Value:
    for name, limit in (("maximum", min if a_min is None else a_min), ("minimum", max if a_max is None else a_max)):
        a = a if limit is None else numpy(m, name, a, limit)
    if a_min is None and a_max is None and min is None and max is None:
        raise NotLifted("it calls numpy.clip with no limit")
    if out is not None:
        check_cast(m, as_array(m, a, masked=True).kind, unread_array(m, out).kind)
        set_part(m, out, ..., a)
    return a if out is None else out


def _round_array(m: Machine, a: object, decimals: int = 0) -> Value:
    kind = as_array(m, a, masked=True).kind
    if is_whole_type(kind):
        sample: Value = np.ones(1, kind)
        if decimals < 0 or m.really(np.round, sample, decimals).dtype.type is not kind:
            raise NotLifted("it rounds NumPy's integers or truth values")
        return a if is_number(a) or np.round(sample, decimals) is sample else make_array(m, a)
    if not decimals:
        return numpy(m, "rint", a)
    scale = 10.0 ** abs(decimals)
    there, back = ("multiply", "true_divide") if decimals > 0 else ("true_divide", "multiply")
    return numpy(m, back, numpy(m, "rint", numpy(m, there, a, scale)), scale)


def _nan_to_num(
    m: Machine, x: Value, copy: bool = True, nan: Value = 0.0, posinf: Value = None, neginf: Value = None
) -> Value:
    if not copy:
        raise NotLifted("it calls numpy.nan_to_num in place")
    kind = as_array(m, x, masked=True).kind
    if is_whole_type(kind):
        return x if is_number(x) else make_array(m, x)
    if is_complex_type(kind):
        raise NotLifted("it calls numpy.nan_to_num on complex numbers")
    largest = float(np.finfo(kind).max)

    def replaced(value: Scalar) -> Scalar:
        above, below = largest if posinf is None else posinf, -largest if neginf is None else neginf
        special = picked(m, m.is_nan(value), nan, picked(m, m.test("gt", value, 0), above, below, kind), kind)
        return picked(m, m.finite(value), value, special, kind)

    return mapped(m, replaced, kind, x)


def _isclose(
    m: Machine, a: object, b: object, rtol: object = 1e-5, atol: object = 1e-8, equal_nan: bool = False
) -> Value:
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


def _sorted_table(m: Machine, a: object, kind: type | None = None) -> list[Value]:
    """In any other, where NumPy's search ends depends on its version and on the searches before."""
    array = as_array(m, a, kind)
    if len(array.shape) != 1:
        raise NotLifted("it searches a table that is no row")
    table = array.elements()
    pairs = list(zip(table, table[1:] or table, strict=False))
    m.refuse_if(lambda: m.negated(m.both(*[m.test("le", *pair) for pair in pairs])), "a table is not sorted")
    return table


def _searchsorted(m: Machine, a: object, v: object, side: str = "left") -> Value:
    m.really(np.searchsorted, [0], 0, side)
    table, comparison = _sorted_table(m, a), "le" if side == "left" else "lt"
    positions = list(np.arange(len(table) + 1, dtype=np.intp))
    return mapped(m, lambda x: m.tabulated(positions, lambda at: m.test(comparison, x, table[at])), np.intp, v)


def _interp(m: Machine, x: Value, xp: object, fp: object, left: object = None, right: Value = None) -> Value:
    xs, ys = _sorted_table(m, xp, np.float64), as_array(m, fp, np.float64).elements()
    if as_array(m, fp).shape != (len(xs),) or len(xs) < 2:
        raise NotLifted("it calls numpy.interp with tables that make no line")

    def line(at: int) -> tuple[Value, ...]:
        rise, run = (numpy(m, "subtract", values[at + 1], values[at]) for values in (ys, xs))
        return numpy(m, "true_divide", rise, run), xs[at], ys[at]

    def inside(x: Scalar) -> Value:
        slope, start, height = m.tabulated(lines, lambda at: m.test("lt", x, xs[at + 1]))
        found = numpy(m, "add", numpy(m, "multiply", slope, numpy(m, "subtract", x, start)), height)
        if not is_tame:
            # NumPy then tries other formulas.
            m.refuse_if(lambda: m.both(m.is_nan(found), m.test("eq", x, x)), "a table has an infinite slope")
        return found

    def value(x: Scalar) -> Scalar:
        def from_the_end() -> Value:
            return ys[-1] if right is None else picked(m, m.test("gt", x, xs[-1]), right, ys[-1], np.float64)

        def from_the_start() -> Value:
            return m.fork(m.test("ge", x, xs[-1]), from_the_end, lambda: inside(x))

        found = m.fork(m.test("lt", x, xs[0]), lambda: ys[0] if left is None else left, from_the_start)
        return cast(m, found, np.float64)

    with np.errstate(all="ignore"):
        lines = list(map(line, range(len(xs) - 1)))
        is_tame = m.heap.is_fixed([xs, ys]) and np.isfinite([*xs, *np.diff(ys) / np.diff(xs)]).all()
        return mapped(m, value, np.float64, as_array(m, x, np.float64, masked=True))


def _linspace(m: Machine, start: Value, stop: Value, num: Value = 50, endpoint: bool = True) -> Value:
    if isinstance(num, Number) or not (is_number(start) and is_number(stop)) or num < 2:
        raise NotLifted("it calls numpy.linspace with arrays, or a count that is not fixed")
    if _common_kind(m, start, stop, 1.0) is not np.float64:
        raise NotLifted("it calls numpy.linspace on narrow numbers")
    width = numpy(m, "subtract", cast(m, stop, np.float64), cast(m, start, np.float64))
    count = m.really(operator.index, num)
    step = numpy(m, "true_divide", width, count - 1 if endpoint else count)
    m.refuse_if(lambda: m.both(m.test("eq", step, 0), nonzero(m, width)), "the step of a linspace underflows")
    values = numpy(m, "add", numpy(m, "multiply", np.arange(float(num)), step), start)
    if endpoint:
        set_part(m, values, -1, stop)
    return values


def _part(name: str, m: Machine, val: object) -> Value:
    return get_attribute(m, val if is_number(val) or is_complex(val) else as_array(m, val, masked=True), name)


def _broadcast(m: Machine, *parts: object) -> SimpleNamespace:
    """Only for its shape."""
    real = m.really(np.broadcast, *[as_array(m, part).index for part in parts])
    return SimpleNamespace(shape=real.shape, size=real.size, ndim=real.ndim, nd=real.nd)


def _vectorize(m: Machine, pyfunc: object, otypes: object = None) -> Value:
    vectorized = m.really(np.vectorize, float, otypes)
    vectorized.pyfunc = pyfunc
    return vectorized


def _copyto(m: Machine, dst: object, src: object, casting: str = "same_kind", where: object = True) -> None:
    source = sample_type(src)(1) if is_number(src) else np.ones(1, as_array(m, src).kind)
    m.really(np.copyto, np.ones(1, unread_array(m, dst).kind), source, casting)
    set_part(m, dst, ..., src, where is True or as_array(m, where, np.bool_))


def _scalar_of(kind: type, m: Machine, x: object) -> Numeric:
    """`np.float64(x)` and its like."""
    return unpacked(as_array(m, x, kind, masked=True))


def _about_types(function: Callable[..., Value], m: Machine, value: object, *arguments: object) -> Value:
    return asked(m, function, value, *[asked(m, lambda sample: sample, each) for each in arguments])


def _size(m: Machine, a: object, axis: Value = None) -> Value:
    if not m.heap.is_fixed(axis):
        raise NotLifted("it asks for the size along an axis that depends on the inputs")
    return asked(m, np.size if axis is None else partial(np.size, axis=axis), a)


def _sharing(run: Run, example: str = "") -> Meaning:
    """It may give a view or the array itself, so Python must not be given a copy even of fixed elements."""
    return Meaning(run, example, "array")


_VIEWS = (
    *("reshape", "ravel", "transpose", "squeeze", "expand_dims", "swapaxes", "moveaxis", "rollaxis", "flip", "fliplr"),
    *("flipud", "roll", "tile", "repeat", "take", "broadcast_to", "diagonal", "resize", "delete", "split"),
    *("array_split", "hsplit", "vsplit"),
)
_SCALARS = ("complex128", "float64", "float32", "float16", "int64", "int32", "bool_")
_ABOUT_TYPES = ("isscalar", "ndim", "shape", "iterable", "iscomplexobj", "isrealobj", "result_type")

FUNCTIONS: Table = {
    **{name: _sharing(partial(view, getattr(np, name))) for name in _VIEWS},
    **{f"atleast_{axes}d": _sharing(partial(_each_viewed, f"atleast_{axes}d")) for axes in (1, 2, 3)},
    **{name: _sharing(partial(_converted, name)) for name in ("asarray", "asanyarray", "ascontiguousarray")},
    **{name: partial(_joined, name) for name in ("concatenate", "stack", "hstack", "vstack", "dstack", "column_stack")},
    **{name: partial(_with_zeros, name) for name in ("diag", "triu", "tril")},
    **{name: partial(_scalar_of, getattr(np, name)) for name in _SCALARS},
    **{name: partial(_about_types, getattr(np, name)) for name in _ABOUT_TYPES},
    "append": lambda m, arr, values, axis=None: _assembled(
        m, [arr, values], lambda both: np.append(both[0], both[1], axis)
    ),
    "around": _round_array,
    "array": _sharing(make_array),
    "broadcast": Meaning(_broadcast, "return np.broadcast(a, v).shape"),
    "broadcast_arrays": _sharing(partial(_each_viewed, "broadcast_arrays")),
    "clip": _clip,
    "copy": lambda m, a, order="K", subok=False: make_array(m, a, order=order),
    "copyto": _copyto,
    "empty": always(_empty, "out = np.empty(2)\nout[:] = x\nreturn out"),
    "empty_like": always(_empty_like, "out = np.empty_like(v)\nout[:] = x\nreturn out"),
    "fix": lambda m, x: numpy(m, "trunc", x),
    "full": _full,
    "full_like": _full_like,
    "interp": Meaning(_interp, "v, [-1, 0.5, 2], row"),
    "isclose": _isclose,
    "linspace": Meaning(_linspace, "x, y, 4"),
    "meshgrid": partial(_each_viewed, "meshgrid"),
    "nan_to_num": _nan_to_num,
    "nonzero": Meaning(choose_where, "return v[np.nonzero(v)].sum()"),
    "ones_like": lambda m, a, dtype=None, *, subok=True: _full_like(m, a, 1, dtype),
    "pad": Meaning(_pad, "return np.pad(v, (1, 2)), np.pad(a, 1, 'edge'), np.pad(v, 2, mode='reflect')"),
    **{name: partial(_part, name) for name in ("real", "imag")},
    "round": _round_array,
    "searchsorted": _searchsorted,
    "select": Meaning(_select, "[v < 0, v < 1], [v, 2]"),
    "size": _size,
    "vectorize": Meaning(_vectorize, "return np.vectorize(lambda z: z * y)(v)"),
    "where": choose_where,
    "zeros_like": lambda m, a, dtype=None, *, subok=True: _full_like(m, a, 0, dtype),
}
