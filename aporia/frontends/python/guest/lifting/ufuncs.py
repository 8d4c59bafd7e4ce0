"""Applies a kernel to each element, as a ufunc does: with broadcasting, promotion, `out`, `where` and flags."""

from collections.abc import Callable
from functools import partial

from .arithmetic import may_wrap, nonzero, stay_exact, typed, unsigned_zero
from .arrays import as_array, cast, check_cast, mapped, may_be_whole, sample_type
from .indexing import set_part
from .instructions import NotLifted
from .kinds import is_array, is_complex_type, is_element_type, is_number, is_truth_type, is_whole_type, name_of
from .machine import Machine
from .numpy_complex import of_complex_elements
from .registry import mean
from .traps import numpy_traps, refuse_traps
from .values import Arguments, Array, Number, Numeric, Scalar, Truth, Value, np

# Takes the machine and single numbers, of which at least one depends on the inputs.
Kernel = Callable[..., Scalar]


def operation(name: str, *first: float) -> Kernel:
    return lambda m, *operands: m.op(name, *first, *operands)


def same(*names: str) -> dict[str, Kernel]:
    return {name: operation(name) for name in names}


def renamed(**operators: str) -> dict[str, Kernel]:
    return {name: operation(operator) for name, operator in operators.items()}


_COMPARING = frozenset({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"})
# In a narrow type these give the exact value, rounded once. NumPy's others are less accurate than that.
_CORRECTLY_ROUNDED = frozenset(
    {"add", "subtract", "multiply", "divide", "sqrt", "square", "reciprocal", "negative", "positive", "conjugate"}
    | {"absolute", "fabs", "sign", "copysign", "floor", "ceil", "trunc", "rint", "fmod", "remainder", "heaviside"}
    | {"minimum", "maximum", "fmin", "fmax"}
)
# These never set a floating-point flag.
_QUIET = frozenset({"minimum", "maximum", "fmin", "fmax"})
_WITH_POLES = frozenset({"reciprocal", "log", "log2", "log10", "log1p", "arctanh"})


def numpy(m: Machine, name: str, *operands: object) -> Value:
    """`np.name(*operands)`."""
    return mean(m, getattr(np, name), *operands)


def apply(
    ufunc: Value,
    kernel: Kernel,
    m: Machine,
    *operands: Value,
    out: Value = None,
    where: Value = True,
    dtype: Value = None,
) -> Value:
    """`ufunc(*operands, out=out, where=where, dtype=dtype)`."""
    if len(operands) > ufunc.nin:
        operands, out = operands[: ufunc.nin], operands[ufunc.nin]
    elif type(out) is tuple:
        out = out[0]
    operands = tuple(x if is_number(x) else as_array(m, x, masked=True) for x in operands)
    samples = [_sample(x) for x in operands]
    with np.errstate(all="ignore"):
        kind = m.really(ufunc, *samples, dtype=dtype).dtype.type
    element_kernel: Callable[..., Value] = partial(_of_elements, m, ufunc, kernel, kind)
    if is_complex_type(kind) or any(map(np.iscomplexobj, samples)):
        element_kernel = partial(of_complex_elements, m, ufunc, False)
    elif kind is np.bool_ and ufunc.__name__ in _COMPARING:
        operands = _in_common_type(m, operands, np.result_type(*samples).type)
    may_give_integers = _check_types(m, ufunc, operands, kind, dtype)
    if where is not True and out is None:
        raise NotLifted(f"it calls {name_of(ufunc)} with `where` but without `out`")
    value = _of_chosen(m, element_kernel, kind, operands, where)
    if may_give_integers and isinstance(value, Number):
        value = value.typed(kind, np.int64)
    if where is not True and not is_truth_type(as_array(m, where).kind):
        raise NotLifted(f"it calls {name_of(ufunc)} with a `where` of numbers")
    if out is None:
        return value
    if out is ...:
        return as_array(m, value, masked=True)
    if not is_array(out):
        m.throw(TypeError("return arrays must be of ArrayType"))
    check_cast(m, kind, out.kind if isinstance(out, Array) else out.dtype.type)
    set_part(m, out, ..., value, True if where is True else as_array(m, where))
    return out


def _check_types(m: Machine, ufunc: Value, operands: Arguments, kind: type, dtype: object) -> bool:
    """Refuses what is not modelled. Says whether a result that is lifted as floats is integers on some inputs."""
    if any(isinstance(x, Number) and len(x.types) > 1 and may_wrap(list(x.types)) for x in operands):
        raise NotLifted(f"it calls {name_of(ufunc)} on what is a narrow integer on some inputs only")
    may_give_integers = False
    if not is_whole_type(kind) and all(map(may_be_whole, operands)):
        with np.errstate(all="ignore"):
            may_give_integers = is_whole_type(ufunc(*[1] * ufunc.nin, dtype=dtype).dtype.type)
    if may_give_integers and not all(map(is_number, operands)):
        m.has_guessed_dtype = True
    if (may_give_integers or m.has_guessed_dtype) and _differs_for_integers(ufunc, operands):
        raise NotLifted(f"it calls {name_of(ufunc)} on what is an integer on some inputs only")
    if ufunc is np.reciprocal and is_whole_type(kind):
        raise NotLifted("it takes the reciprocal of an integer")
    if not is_element_type(np.dtype(kind)):
        raise NotLifted(f"{name_of(ufunc)} gives it a {np.dtype(kind)}")
    return may_give_integers


def _of_chosen(m: Machine, compute: Callable[..., Scalar], kind: type, operands: Arguments, where: Value) -> Value:
    """Every element is computed, unless one that a mask or `where` leaves out could then raise."""

    def if_chosen(is_chosen: Scalar, *row: Scalar) -> Value:
        return m.fork(nonzero(m, is_chosen), lambda: compute(*row), lambda: kind(0))

    mask = next((x.mask for x in operands if isinstance(x, Array) and x.mask is not None), None)
    chosen = where if mask is None else Array(mask.cells, mask.index, mask.kind, mask)
    if chosen is not True and numpy_traps():
        return mapped(m, if_chosen, kind, chosen, *operands)
    return mapped(m, compute, kind, *operands)


def _sample(operand: Numeric) -> Value:
    """A real operand of the same type. A fixed number stands for itself, as NumPy checks that its value fits."""
    if isinstance(operand, Array):
        return np.ones(1 if operand.shape else (), operand.kind)
    return sample_type(operand)(1) if isinstance(operand, Number) else operand


def _in_common_type(m: Machine, operands: tuple[Value, ...], kind: type) -> tuple[Value, ...]:
    """NumPy rounds both sides of a comparison to one type first."""
    if kind in (np.float32, np.float16):
        return tuple(cast(m, x, kind) if is_number(x) else as_array(m, x, kind, masked=True) for x in operands)
    if m.precision != "f64" and kind is np.float64:
        narrow = np.dtype(f"float{m.precision[1:]}").type
        fixed = [x for each in operands for x in as_array(m, each, masked=True).elements() if not isinstance(x, Number)]
        if any(float(narrow(x)) != float(x) for x in fixed):
            raise NotLifted(f"it compares in f64 as well as in {m.precision}")
    return operands


def _differs_for_integers(ufunc: object, operands: tuple[Value, ...]) -> bool:
    """Whether it may give another value for integers than for the same numbers as floats."""
    last = operands[-1]
    is_by_positive = is_number(last) and not isinstance(last, Number) and last > 0
    is_division = ufunc in (np.power, np.floor_divide, np.remainder, np.fmod)
    return ufunc is np.reciprocal or (is_division and not is_by_positive and (is_array(last) or may_be_whole(last)))


def _of_elements(m: Machine, ufunc: Value, kernel: Kernel, kind: type, *operands: Scalar) -> Scalar:
    if not any(isinstance(x, Number) for x in operands):
        return cast(m, m.really(ufunc, *operands), kind)
    if kind in (np.float32, np.float16):
        operands = tuple(cast(m, x, kind) for x in operands)
        m.is_reordered |= ufunc.__name__ not in _CORRECTLY_ROUNDED
    elif is_whole_type(kind) and kind is not np.bool_:
        operands = tuple(cast(m, x, kind) if isinstance(x, Number) else x for x in operands)
    module = "numpy" if getattr(np, ufunc.__name__, None) is ufunc else "scipy.special"
    with m.provided_by((f"{module}.{ufunc.__name__}", ufunc.nin)):
        value = kernel(m, *operands)
    if is_whole_type(kind) and isinstance(value, Number) and kind is not np.bool_:
        if ufunc is np.power:
            m.throw_if(lambda: m.test("lt", operands[1], 0), ValueError("Integers to negative integer powers"), value)
        value = stay_exact(m, unsigned_zero(m, value), kind)
    value = typed(m, value, [kind])
    name = ufunc.__name__
    if name in ("floor_divide", "remainder", "fmod") and not is_whole_type(kind) and numpy_traps():
        m.refuse_if(lambda: m.negated(m.finite(value)), f"the flags that numpy.{name} sets are not known")
    if not is_whole_type(kind) and name not in _QUIET and getattr(np, name, None) is ufunc:
        _raise_as_asked(m, name, operands, value)
    return value


def _raise_as_asked(m: Machine, name: str, operands: tuple[Value, ...], value: Scalar) -> None:
    """What `np.errstate`, `np.seterr` and the filters of warnings ask for."""
    traps = numpy_traps()
    if not traps:
        return
    if name == "logaddexp":
        refuse_traps(name)

    def is_invalid() -> Truth:
        return m.both(m.is_nan(value), *[m.test("eq", x, x) for x in operands])

    def is_infinite(at_pole: bool) -> Truth:
        if name in ("power", "float_power"):
            is_pole = m.test("eq", operands[0], 0)
        elif name in ("divide", "floor_divide"):
            is_pole = m.test("eq", operands[1], 0)
        else:
            is_pole = name in _WITH_POLES
        return m.both(is_pole if at_pole else m.negated(is_pole), m.is_infinite(value), *map(m.finite, operands))

    def is_tiny() -> Truth:
        tiny = float(np.finfo(np.float64 if m.precision == "f64" else np.float32).tiny)
        return m.both(m.op("lt", m.op("abs", value), tiny), *[nonzero(m, x) for x in operands])

    for mode, words, condition in (
        ("invalid", "invalid value", is_invalid),
        ("divide", "divide by zero", partial(is_infinite, True)),
        ("over", "overflow", partial(is_infinite, False)),
    ):
        if mode in traps:
            m.throw_if(condition, traps[mode](f"{words} encountered in {name}"), value)
    if "under" in traps and name not in ("add", "subtract", "negative", "absolute", "sqrt", "log"):
        # Only a result that is tiny and also inexact counts, and A-IR cannot tell the second.
        m.refuse_if(is_tiny, "it asks NumPy to raise on underflow", value)
