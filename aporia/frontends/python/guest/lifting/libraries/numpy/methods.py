"""The methods of NumPy's arrays, of its numbers, and of `errstate` and `vectorize`."""

import contextlib
from collections.abc import Callable
from functools import partial

import numpy as np

from ...arrays import as_array, cast, mapped, may_be_whole, unpacked
from ...indexing import set_part, view
from ...instructions import NotLifted
from ...iterators import items
from ...kinds import is_complex, is_complex_type, is_number, is_truth_type, is_whole_type
from ...machine import Machine
from ...registry import Meaning, Table, always
from ...traps import numpy_traps
from ...ufuncs import numpy
from ...values import Array, Complex, Number, Value
from .functions import choose_where, make_array

# An array's method of this name is NumPy's function, with the array first.
_LIKE_FUNCTIONS = (
    *("all", "any", "argmax", "argmin", "argsort", "choose", "clip", "cumprod", "cumsum", "diagonal", "dot", "max"),
    *("mean", "min", "prod", "ravel", "repeat", "round", "searchsorted", "squeeze", "std", "sum"),
    *("swapaxes", "take", "trace", "var"),
)


def _vectorized(m: Machine, function: Value, *arguments: Value) -> Array:
    """Unless `otypes` says otherwise, the type of the first result is the type of all."""
    arrays = [as_array(m, each) for each in arguments]
    kinds = [np.dtype(code).type for code in function.otypes or ()]
    is_plain = all(array.index.size and np.dtype(array.kind).itemsize >= 8 for array in arrays)
    if len(kinds) > 1 or function.signature or function.excluded or not (arrays and is_plain):
        raise NotLifted("it calls numpy.vectorize on narrow or empty arrays, or for several results")

    def of_elements(*row: Value) -> Value:
        value = m.call(function.pyfunc, *[_item(m, x) for x in row])
        if not is_number(value):
            value = as_array(m, value)
            if value.shape:
                raise NotLifted("it calls numpy.vectorize for several results")
            value = value.elements()[0]
        if not kinds:
            kinds.append(as_array(m, value).kind)
            if may_be_whole(value) and not is_whole_type(kinds[0]):
                if any(array.index.size > 1 for array in arrays):
                    raise NotLifted("numpy.vectorize takes its dtype from a first result that may be an integer")
                m.has_guessed_dtype = True
        return cast(m, value, kinds[0])

    values = as_array(m, mapped(m, of_elements, np.float64, *arrays))
    if not values.shape:
        return values
    return Array(values.cells, values.index, kinds[0])


def _plain(m: Machine, x: Value, kind: type) -> Value:
    if isinstance(x, Complex):
        return Complex(x.real, x.imag, complex)
    if not isinstance(x, Number):
        return x.item()
    return x.typed(bool if is_truth_type(kind) else int if is_whole_type(kind) else float)


def _tolist(m: Machine, owner: object) -> Value:
    array = as_array(m, owner)
    if not array.shape:
        return _plain(m, array.elements()[0], array.kind)
    return [_tolist(m, row) for row in items(m, array)]


def _item(m: Machine, owner: object, *position: int) -> Value:
    array = as_array(m, owner)
    return _plain(m, array.cells[m.really(array.index.item, *position)], array.kind)


def _astype(
    m: Machine, owner: object, dtype: object, order: str = "K", casting: str = "unsafe", *, copy: bool = True
) -> Value:
    m.really(np.ones(1, as_array(m, owner, masked=True).kind).astype, dtype, casting=casting)
    converted = make_array(m, owner, dtype, order=order) if copy else m.call(np.asarray, owner, dtype, order)
    return converted if isinstance(owner, Array) else unpacked(converted)


def _conjugate(m: Machine, a: object) -> Value:
    return numpy(m, "conjugate", a) if is_complex_type(as_array(m, a, masked=True).kind) else a


def _like_function(name: str, m: Machine, *arguments: object, **keywords: object) -> Value:
    return m.call(getattr(np, name), *arguments, **keywords)


def _errstate(m: Machine, manager: np.errstate, body: Callable[[], None]) -> None:
    if not m.heap.is_fixed(manager):
        raise NotLifted("it has NumPy call a function on floating-point errors")
    with contextlib.ExitStack() as stack:
        m.really(stack.enter_context, manager)
        body()


def _seterr(m: Machine, all: str | None = None, **modes: str | None) -> Value:
    """Where nothing raises, silencing a warning changes no value. Any other change must hold on every path."""
    before: dict[str, Value] = dict(np.geterr())
    wanted = {flag: modes.get(flag) or all or mode for flag, mode in before.items()}
    only_silences = not [flag for flag, mode in wanted.items() if mode not in ("ignore", before[flag])]
    if only_silences and modes.keys() <= before.keys() and not numpy_traps():
        return before
    if m.is_conditional:
        raise NotLifted("it changes NumPy's handling of errors on some inputs only")
    return m.really(np.seterr, all, **modes)


METHODS: Table = {
    "seterr": always(_seterr, "old = np.seterr(all='ignore')\nvalue = np.log(x)\nnp.seterr(**old)\nreturn value"),
    "vectorize.__call__": always(_vectorized, "return np.vectorize(lambda z: z * y)(v)"),
    "errstate.__enter__": always(_errstate, "with np.errstate(all='raise'): return np.log(x)"),
    **{f"ndarray.{name}": partial(_like_function, name) for name in _LIKE_FUNCTIONS},
    **{f"ndarray.{name}": partial(view, getattr(np.ndarray, name)) for name in ("reshape", "transpose", "flatten")},
    "ndarray.__array_namespace__": Meaning(lambda m, a: np, "return v.__array_namespace__().sum(v)"),
    "ndarray.conj": _conjugate,
    "ndarray.conjugate": _conjugate,
    "ndarray.astype": Meaning(_astype, "v, int"),
    "ndarray.copy": lambda m, a, order="C": a if is_number(a) or is_complex(a) else make_array(m, a, order=order),
    "ndarray.fill": lambda m, a, value: set_part(m, a, ..., value),
    "ndarray.item": _item,
    "ndarray.nonzero": Meaning(choose_where, "return v[v.nonzero()].sum()"),
    "ndarray.sort": lambda m, a, axis=-1: set_part(m, a, ..., m.call(np.sort, a, axis)),
    "ndarray.tolist": _tolist,
}
