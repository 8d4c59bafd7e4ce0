"""NumPy's functions that combine elements: sums, extremes, products of arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from ...arithmetic import nonzero, width_of
from ...arrays import as_array, cast, mapped, picked, spread, unpacked
from ...indexing import rearranged
from ...instructions import NotLifted
from ...kinds import is_complex_type, is_whole_type, name_of
from ...machine import Machine
from ...objects import count, get_attribute
from ...registry import Meaning, Run, Table
from ...traps import is_error, numpy_traps, refuse_traps
from ...ufuncs import numpy
from ...values import Array, Numeric, Scalar, Value, new_array
from .elementwise import KERNELS

# NumPy adds up to this many contiguous numbers in `_LANES` running sums, and halves any longer stretch.
_BLOCK, _LANES = 128, 8


def _reduced(
    name: str,
    m: Machine,
    a: object,
    axis: object = None,
    dtype: object = None,
    out: None = None,
    keepdims: bool = False,
    *,
    any_order: bool = False,
) -> Numeric:
    """`name` is the ufunc that combines two elements."""
    if out is not None:
        raise NotLifted("it gives `out` to a reduction")
    array, ufunc = as_array(m, a, masked=True), getattr(np, name)
    kind = m.really(ufunc.reduce, np.ones(1, array.kind), dtype=dtype).dtype.type
    if array.mask is not None:
        if axis is not None or keepdims:
            raise NotLifted("it needs the shape of an array whose length depends on the inputs")
        array = _filled(m, array, name)
        any_order = any_order or (name == "add" and array.index.size >= _LANES)
    is_pairwise = name == "add" and not is_whole_type(kind)
    any_order = any_order or (is_pairwise and is_complex_type(kind) and array.index.size >= _LANES // 2)
    if is_pairwise and array.index.size > 2 and sum(length > 1 for length in array.shape) > 1:
        # NumPy goes by the layout in memory, which is not followed here.
        any_order = True
        is_pairwise = axis is None or axis in (-1, len(array.shape) - 1)

    def combine(row: list[Scalar]) -> Scalar:
        if not row:
            return cast(m, m.really(ufunc.reduce, np.ones(0, kind)), kind)
        row = [cast(m, element, kind) for element in row]
        if kind is np.float16 and name in ("add", "multiply") and len(row) > 2:
            # NumPy keeps the running value in single precision, but not along every axis.
            row, m.is_reordered = [cast(m, element, np.float32) for element in row], True
        step = partial(_add_in_any_order, m, kind) if any_order else partial(numpy, m, name)
        return cast(m, _pairwise(step, row) if is_pairwise else reduce(step, row), kind)

    return _along(m, array, axis, keepdims, kind, combine)


def _add_in_any_order(m: Machine, kind: type, a: Scalar, b: Scalar) -> Value:
    """One addition of a sum whose order is the library's own. BLAS may also fuse the products."""
    if is_whole_type(kind):
        return numpy(m, "add", a, b)
    if width_of(kind) == m.precision and not is_complex_type(kind) and not numpy_traps():
        return m.op("add_any_order", a, b).typed(kind)
    m.is_reordered = True  # A-IR cannot say this of a sum that is rounded to another format, or that may raise
    return numpy(m, "add", a, b)


def _pairwise(add: Callable[[Scalar, Scalar], Scalar], row: Sequence[Scalar]) -> Scalar:
    if len(row) < _LANES:
        return reduce(add, row)
    if len(row) > _BLOCK:
        half = len(row) // 2 // _LANES * _LANES
        return add(_pairwise(add, row[:half]), _pairwise(add, row[half:]))
    whole = len(row) // _LANES * _LANES
    sums = [reduce(add, row[lane:whole:_LANES]) for lane in range(_LANES)]
    while len(sums) > 1:
        sums = list(map(add, sums[::2], sums[1::2]))
    return reduce(add, row[whole:], sums[0])


def _filled(m: Machine, array: Array, name: str) -> Array:
    """With what changes nothing in place of the elements that the mask leaves out."""
    assert array.mask is not None
    chosen = spread(m, array.mask, array.shape)
    neutral = getattr(np, name).identity
    if neutral is None:
        m.throw_if(lambda: m.negated(m.either(*chosen)), ValueError("zero-size array to reduction operation"))
        if is_whole_type(array.kind):
            raise NotLifted("it takes an extreme of integers that a mask has chosen")
        neutral = math.inf if name.endswith(("min", "minimum")) else -math.inf
    elements = [picked(m, *pair, neutral, array.kind) for pair in zip(chosen, array.elements(), strict=True)]
    return new_array(elements, array.shape, array.kind)


def _along(
    m: Machine, array: Array, axis: Value, keepdims: bool, kind: type, combine: Callable[[list[Scalar]], Scalar]
) -> Numeric:
    like = np.asarray(m.really(np.sum, array.index, axis, keepdims=keepdims))
    shape = like.shape
    axes = range(array.index.ndim) if axis is None or not array.shape else np.atleast_1d(axis).tolist()
    index = np.moveaxis(array.index, list(axes), list(range(-len(axes), 0)))
    rows = index.reshape(math.prod(shape), math.prod(array.shape[each] for each in axes)).tolist()
    return unpacked(new_array([combine([array.cells[at] for at in row]) for row in rows], shape, kind, like=like))


def _by_rows(
    m: Machine, a: object, axis: int | None, kind: type | None, change: Callable[[list[Scalar]], list[Scalar]]
) -> Array:
    """Each row along the axis is replaced by one as long."""
    array = as_array(m, a)
    index = array.index.ravel() if axis is None else m.really(np.moveaxis, array.index, axis, -1)
    rows = index.reshape(-1, index.shape[-1]).tolist() if index.size else []
    changed = new_array(
        [x for row in rows for x in change([array.cells[at] for at in row])], index.shape, kind or array.kind
    )
    moved = Array(changed.cells, np.moveaxis(changed.index, -1, axis or 0), changed.kind)
    return moved if axis is None else new_array(moved.elements(), moved.shape, moved.kind, like=array.index)


def _accumulated(name: str, m: Machine, a: object, axis: int | None = None, dtype: object = None) -> Array:
    kind = getattr(np, name).accumulate(np.ones(1, as_array(m, a).kind), dtype=dtype).dtype.type

    def running(row: list[Scalar]) -> list[Scalar]:
        values = [cast(m, row[0], kind)]
        for element in row[1:]:
            values.append(numpy(m, name, values[-1], element))
        return values

    return _by_rows(m, a, axis, kind, running)


def _sort(m: Machine, a: object, axis: int | None = -1) -> Array:
    kind = as_array(m, a).kind

    def ordered(row: list[Scalar]) -> list[Scalar]:
        for end in range(1, len(row)):
            for at in range(end, 0, -1):
                low, high = row[at - 1 : at + 1]
                swap = m.either(m.test("lt", high, low), m.is_nan(low))
                row[at - 1 : at + 1] = picked(m, swap, high, low, kind), picked(m, swap, low, high, kind)
        return row

    return _by_rows(m, a, axis, None, ordered)


def _position_of_extreme(
    comparison: str, m: Machine, a: object, axis: object = None, *, keepdims: bool = False
) -> Numeric:
    array = as_array(m, a)
    m.really(np.argmax, array.index, axis)

    def combine(row: list[Scalar]) -> Scalar:
        position, best = cast(m, 0, np.intp), row[0]
        for at, element in enumerate(row[1:], 1):
            wins = m.either(m.test(comparison, element, best), m.both(m.is_nan(element), m.test("eq", best, best)))
            position, best = picked(m, wins, at, position, np.intp), picked(m, wins, element, best, array.kind)
        return position

    return _along(m, array, axis, keepdims, np.intp, combine)


def _mean(m: Machine, a: object, axis: object = None, dtype: object = None, *, keepdims: bool = False) -> Value:
    array = as_array(m, a, masked=True)
    total = _reduced("add", m, array, axis, dtype or (float if is_whole_type(array.kind) else None), keepdims=keepdims)
    terms = count(m, array) if axis is None else array.index.size // max(as_array(m, total).index.size, 1)
    if is_error(RuntimeWarning):
        m.throw_if(lambda: m.test("eq", terms, 0), RuntimeWarning("Mean of empty slice"))
    mean = numpy(m, "true_divide", total, terms)
    return mean if array.mask is None else cast(m, mean, as_array(m, total).kind)


def _squared_sizes(m: Machine, a: object) -> Value:
    if not is_complex_type(as_array(m, a).kind):
        return numpy(m, "multiply", a, a)
    m.is_reordered = True
    return numpy(m, "add", *[_squared_sizes(m, get_attribute(m, a, part)) for part in ("real", "imag")])


def _variance(
    m: Machine, a: object, axis: object = None, dtype: Value = None, *, ddof: int = 0, keepdims: bool = False
) -> Value:
    array = as_array(m, a)
    if dtype is not None and m.really(np.dtype, dtype).type is not array.kind:
        raise NotLifted("it takes a variance in another type than its array's")
    if dtype is not None and np.dtype(dtype).kind != "f":
        raise NotLifted("it takes a variance in a type that is no float")
    gaps = numpy(m, "subtract", array, _mean(m, array, axis, keepdims=True))
    total = _reduced("add", m, _squared_sizes(m, gaps), axis, keepdims=keepdims)
    freedom = max(array.index.size // max(as_array(m, total).index.size, 1) - ddof, 0)
    if not freedom and is_error(RuntimeWarning):
        m.throw(RuntimeWarning("Degrees of freedom <= 0 for slice"))
    return numpy(m, "true_divide", total, freedom)


def _extreme_without_nan(name: str, m: Machine, a: object, axis: object = None, *, keepdims: bool = False) -> Value:
    value = _reduced(name, m, a, axis, keepdims=keepdims)
    if is_error(RuntimeWarning):
        elements = as_array(m, value).elements()
        m.throw_if(lambda: m.either(*map(m.is_nan, elements)), RuntimeWarning("All-NaN slice encountered"))
    return value


def _without_nan(name: str, m: Machine, a: object, axis: object = None, *, keepdims: bool = False) -> Numeric:
    kind, neutral = as_array(m, a).kind, getattr(np, name).identity
    return _reduced(
        name, m, mapped(m, lambda x: picked(m, m.is_nan(x), neutral, x, kind), kind, a), axis, keepdims=keepdims
    )


def _count_nonzero(m: Machine, a: object, axis: object = None) -> Numeric:
    return _reduced("add", m, mapped(m, lambda x: cast(m, nonzero(m, x), np.bool_), np.bool_, a), axis)


@dataclass(eq=False)
class _Term:
    """Lets NumPy's own products of object arrays say which elements to multiply and add."""

    m: Machine
    kind: type  # of the whole product
    value: Scalar

    def __mul__(self, other: "_Term") -> "_Term":
        return _Term(self.m, self.kind, numpy(self.m, "multiply", self.value, other.value))

    def __add__(self, other: object) -> "_Term":
        if not isinstance(other, _Term):
            return self
        return _Term(self.m, self.kind, _add_in_any_order(self.m, self.kind, self.value, other.value))

    __radd__ = __add__


def _product(name: str, m: Machine, *arguments: Value, **options: object) -> Numeric:
    """`dot`, `matmul`, `einsum` and their like."""
    if options.keys() - {"axes", "optimize"}:
        raise NotLifted(f"it calls numpy.{name} with `{min(options)}`")
    if name != "outer":
        refuse_traps(f"numpy.{name}")
    if name == "einsum" and len(arguments) == 2:
        index = as_array(m, arguments[1]).index
        if np.may_share_memory(m.really(np.einsum, arguments[0], index), index):
            return rearranged(as_array(m, arguments[1]), np.einsum(arguments[0], index))
    if len(arguments) != 2 and name not in ("einsum", "tensordot"):
        raise NotLifted(f"it calls numpy.{name} with `out`")
    given = list(arguments)
    arrays = {at: as_array(m, given[at]) for at in (range(1, len(given)) if name == "einsum" else range(2))}
    kind = np.result_type(*[array.kind for array in arrays.values()]).type
    m.is_reordered |= len(arrays) > 2 or bool(options.get("optimize"))  # it may multiply in any order too
    for at, array in arrays.items():
        given[at] = np.array([_Term(m, kind, element) for element in array.elements()], object).reshape(array.shape)
    terms = np.asarray(m.really(getattr(np, name), *given, **options), object)
    elements = [cast(m, getattr(term, "value", term), kind) for term in terms.ravel()]
    return unpacked(new_array(elements, terms.shape, kind))


def _norm(m: Machine, x: object, ord: object = None, axis: object = None, keepdims: bool = False) -> Value:
    array = as_array(m, x)
    array = as_array(m, array, np.float64) if is_whole_type(array.kind) else array
    is_vector = isinstance(axis, int) or len(array.shape) == 1
    if ord is None or ord == (2 if is_vector else "fro"):
        squares = _squared_sizes(m, array)
        # With no axis, NumPy calls `dot`.
        return numpy(m, "sqrt", _reduced("add", m, squares, axis, keepdims=keepdims, any_order=axis is None))
    if not is_vector or ord not in (1, math.inf, -math.inf):
        raise NotLifted(f"it takes the norm of order {ord}")
    name = "add" if ord == 1 else "maximum" if ord > 0 else "minimum"
    return _reduced(name, m, numpy(m, "absolute", array), axis, keepdims=keepdims)


def _by_ufunc(
    fold: Run, m: Machine, ufunc: np.ufunc, array: object, axis: object = 0, *rest: object, **options: object
) -> Value:
    known = ("dtype", "out", "keepdims") if fold is _reduced else ("dtype",)
    if ufunc.__name__ not in KERNELS or len(rest) > len(known) or options.keys() - known:
        raise NotLifted(f"it folds an array with {name_of(ufunc)}, or with options that are not lifted")
    return fold(ufunc.__name__, m, array, axis, *rest, **options)


REDUCTIONS: Table = {
    "ufunc.reduce": Meaning(partial(_by_ufunc, _reduced), "np.add, a"),
    "ufunc.accumulate": Meaning(partial(_by_ufunc, _accumulated), "np.maximum, a"),
    **{name: partial(_reduced, ufunc) for name, ufunc in (("sum", "add"), ("prod", "multiply"))},
    **{name: partial(_reduced, "maximum") for name in ("max", "amax")},
    **{name: partial(_reduced, "minimum") for name in ("min", "amin")},
    **{name: partial(_product, name) for name in ("dot", "matmul", "inner", "outer", "tensordot")},
    "vdot": lambda m, a, b: _product("dot", m, numpy(m, "conjugate", m.call(np.ravel, a)), m.call(np.ravel, b)),
    "einsum": Meaning(partial(_product, "einsum"), "'ij,j', a, v"),
    "all": partial(_reduced, "logical_and"),
    "any": partial(_reduced, "logical_or"),
    "nanmax": partial(_extreme_without_nan, "fmax"),
    "nanmin": partial(_extreme_without_nan, "fmin"),
    "nansum": partial(_without_nan, "add"),
    "nanprod": partial(_without_nan, "multiply"),
    "cumsum": partial(_accumulated, "add"),
    "cumprod": partial(_accumulated, "multiply"),
    "argmax": partial(_position_of_extreme, "gt"),
    "argmin": partial(_position_of_extreme, "lt"),
    "count_nonzero": _count_nonzero,
    "mean": _mean,
    "var": _variance,
    "std": lambda m, a, axis=None, dtype=None, *, ddof=0, keepdims=False: numpy(
        m, "sqrt", _variance(m, a, axis, dtype, ddof=ddof, keepdims=keepdims)
    ),
    "sort": _sort,
    "linalg.norm": _norm,
}
