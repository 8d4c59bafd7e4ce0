"""What JAX's primitives compute, element by element.

A meaning takes the `Step`, and then the elements of each operand. It gives the elements of each result.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from ..lifting.values import Number, Scalar, Truth
from .kernels import COMPOUND, FOR_INTEGERS, KERNELS
from .writer import HALVES, Elements, Kernel, Writer, as_elements, check_size, is_fixed, kind_named, rows_along


@dataclass(frozen=True)
class Step:
    m: Writer
    equation: Any

    def __getitem__(self, parameter: str) -> Any:
        return self.equation.params[parameter]

    @property
    def kind(self) -> str:
        return kind_of(self.equation.outvars[0])

    @property
    def operand_kind(self) -> str:
        return kind_of(self.equation.invars[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.equation.outvars[0].aval.shape)


def kind_of(variable: Any) -> str:
    return kind_named(variable.aval.dtype.name)


def _elementwise(name: str, kernel: Kernel, step: Step, *operands: Elements) -> Elements:
    m, kind = step.m, step.operand_kind
    if kind == "bool" and name in ("maximum", "minimum"):
        kernel = KERNELS["logical_or" if name == "maximum" else "logical_and"]
    elif step.kind == "int" and name == "div":
        return m.mapped(lambda m, a, b: m.op("trunc", m.op("div", a, b)), kind, *operands)
    elif step.kind == "int" and name not in FOR_INTEGERS:
        m.refuse(f"it calls lax.{step.equation.primitive.name} on integers")
    if kind in HALVES and name in COMPOUND:
        return m.casts(m.mapped(kernel, "f32", *operands), kind, "f32")
    return m.mapped(kernel, kind, *operands)


def _whole_power(step: Step, x: Elements) -> Elements:
    def kernel(m: Writer, base: Scalar) -> Any:
        size = abs(step["y"])
        power = 1.0 if size == 0 else base if size == 1 else m.op("pow", base, size)
        return m.op("div", 1.0, power) if step["y"] < 0 else power

    return step.m.mapped(kernel, step.kind, x)


def _select(step: Step, which: Elements, *cases: Elements) -> Elements:
    if step.operand_kind == "bool":
        return step.m.mapped(Writer.pick, step.kind, which, cases[-1], cases[0])
    return step.m.mapped(lambda m, place, *options: m.looked_up(place, options), step.kind, which, *cases)


def _reduced(combine: Callable[[Step, list[Scalar]], Scalar], step: Step, x: Elements) -> Elements:
    return as_elements([combine(step, row) for row in rows_along(x, step["axes"])], step.shape)


def _folded(name: str, neutral: float, step: Step, row: list[Scalar]) -> Scalar:
    return step.m.folded(KERNELS[name], row or [neutral], step.kind)


def _running(name: str, step: Step, x: Elements) -> Elements:
    order = -1 if step["reverse"] else 1
    rows = np.moveaxis(x, step["axis"], -1)[..., ::order]
    with step.m.computing_in(step.kind):
        values = [
            each for row in rows_along(rows, [-1]) for each in itertools.accumulate(row, partial(step.m.op, name))
        ]
    return np.moveaxis(as_elements(values, rows.shape)[..., ::order], -1, step["axis"])


def _dot(step: Step, left: Elements, right: Elements) -> Elements:
    def stacked(x: Elements, summed: Sequence[int], batch: Sequence[int]) -> Elements:
        free = [axis for axis in range(x.ndim) if axis not in (*summed, *batch)]
        sizes = [math.prod(x.shape[axis] for axis in axes) for axes in (batch, free, summed)]
        return x.transpose([*batch, *free, *summed]).reshape(sizes)

    summed, batch = step["dimension_numbers"]
    left, right = stacked(left, summed[0], batch[0]), stacked(right, summed[1], batch[1])
    return step.m.products(left, right.swapaxes(1, 2), step.kind).reshape(step.shape)


def _broadcast(step: Step, x: Elements) -> Elements:
    check_size(step.shape)
    sizes = dict(zip(step["broadcast_dimensions"], x.shape, strict=True))
    return np.broadcast_to(x.reshape([sizes.get(axis, 1) for axis in range(len(step.shape))]), step.shape)


def _reshape(step: Step, x: Elements) -> Elements:
    order = step["dimensions"] if step.equation.primitive.name == "reshape" else None
    return (x if order is None else x.transpose(order)).reshape(step.shape)


def _slice(step: Step, x: Elements) -> Elements:
    return x[(*map(slice, step["start_indices"], step["limit_indices"], step["strides"] or [1] * x.ndim), ...)]


def _pad(step: Step, x: Elements, filling: Elements) -> Elements:
    padded = np.full(step.shape, filling[()], object)
    for position, element in np.ndenumerate(x):
        place = [low + at * (gap + 1) for at, (low, _, gap) in zip(position, step["padding_config"], strict=True)]
        if all(0 <= at < size for at, size in zip(place, step.shape, strict=True)):
            padded[tuple(place)] = element
    return padded


def _windows(
    m: Writer, starts: Sequence[Elements], sizes: Sequence[int], shape: Sequence[int]
) -> list[tuple[Truth, Any]]:
    """Each slice that a window may be, with its condition. A window that would stick out is moved inside."""
    choices = []
    for start, size, length in zip(starts, sizes, shape, strict=True):
        place = m.op("min", m.op("max", start[()], 0), length - size)
        tests = [(m.test("eq", place, at), slice(at, at + size)) for at in range(length - size + 1)]
        choices.append([(test, part) for test, part in tests if test is not False])
    windows = itertools.product(*choices)
    return [(m.both(*[test for test, _ in each]), (*[part for _, part in each], ...)) for each in windows]


def _chosen(step: Step, options: Sequence[tuple[Truth, Elements]]) -> Elements:
    chosen = options[-1][1]
    for test, option in options[:-1]:
        chosen = step.m.mapped(Writer.pick, step.kind, as_elements([test], ()), option, chosen)
    return chosen


def _dynamic_slice(step: Step, x: Elements, *starts: Elements) -> Elements:
    return _chosen(step, [(test, x[window]) for test, window in _windows(step.m, starts, step.shape, x.shape)])


def _dynamic_update(step: Step, x: Elements, update: Elements, *starts: Elements) -> Elements:
    options = []
    for test, window in _windows(step.m, starts, update.shape, x.shape):
        changed = x.copy()
        changed[window] = update
        options.append((test, changed))
    return _chosen(step, options)


def _sources(
    step: Step, shape: Sequence[int], indices: Elements, numbers: Any, sizes: Sequence[int]
) -> list[tuple[Elements, Any]]:
    """Where `gather` takes each of its elements from: conditions, each with the places that hold under it.

    The places count through the operand, and -1 stands for one outside it.
    """
    m, serials = step.m, np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    is_clipped = step["mode"] == jax.lax.GatherScatterMode.CLIP
    mode = (
        "clip"
        if is_clipped or (step.equation.primitive.name == "gather" and "PROMISE" in str(step["mode"]))
        else "fill"
    )

    def gathered(places: Any) -> Any:
        return np.asarray(
            jax.lax.gather(serials, np.asarray(places, np.int32), numbers, sizes, mode=mode, fill_value=-1)
        )

    if is_fixed(indices):
        return [(as_elements([True], ()), gathered(indices))]
    ends, found = [shape[axis] for axis in numbers.start_index_map], []
    near = m.mapped(lambda m, at, end: m.op("min", m.op("max", at, -1), end), "int", indices, np.array(ends, object))
    for start in itertools.product(*(range(-1, end + 1) for end in ends)):
        tests = m.mapped(lambda m, at, own: m.test("eq", at, own), "int", near, np.array(start, object))
        holds = as_elements([m.both(*row) for row in rows_along(tests, [-1])], indices.shape[:-1])  # type: ignore[arg-type]
        found.append((np.expand_dims(holds, numbers.offset_dims), gathered(np.broadcast_to(start, indices.shape))))
    return found


def _gather(step: Step, x: Elements, indices: Elements) -> Elements:
    filling = math.nan if step["fill_value"] is None else step["fill_value"]
    pool = as_elements([*x.flat, filling], (-1,))
    *others, (_, last) = _sources(step, x.shape, indices, step["dimension_numbers"], step["slice_sizes"])
    values = pool[last.ravel()].reshape(step.shape)
    for holds, places in others:
        values = step.m.mapped(Writer.pick, step.kind, holds, pool[places.ravel()].reshape(step.shape), values)
    return values


def _scatter(name: str, step: Step, x: Elements, indices: Elements, updates: Elements) -> Elements:
    m, own, values = step.m, step["dimension_numbers"], list(x.flat)
    numbers = jax.lax.GatherDimensionNumbers(*own)
    window_sizes = (updates.shape[axis] for axis in own.update_window_dims)
    single = (*own.inserted_window_dims, *own.operand_batching_dims)
    sizes = [1 if axis in single else next(window_sizes) for axis in range(x.ndim)]
    sources: list[tuple[Elements, Any]] = [
        (np.broadcast_to(holds, places.shape), places)
        for holds, places in _sources(step, x.shape, indices, numbers, sizes)
    ]
    with m.computing_in(step.kind):
        for position, update in np.ndenumerate(updates):
            for holds, places in sources:
                if (place := places[position]) >= 0:
                    new = m.op(name, values[place], update) if name else update
                    values[place] = m.pick(holds[position], new, values[place])
    return as_elements(values, x.shape)


def _sort(step: Step, *operands: Elements) -> list[Elements]:
    """By exchanges of neighbours, which keep equal keys in their order. NaN is the largest."""
    m, axis = step.m, step["dimension"]
    if step["num_keys"] != 1:
        m.refuse("it sorts by several keys")
    rows = [np.moveaxis(each, axis, -1).copy() for each in operands]
    for last in reversed(range(1, rows[0].shape[-1])):
        for at in range(last):
            pair = [each[..., at : at + 2] for each in rows]
            is_wrong = m.mapped(_is_after, step.operand_kind, pair[0][..., :1], pair[0][..., 1:])
            for own in pair:
                own[...] = m.mapped(Writer.pick, step.kind, is_wrong, own[..., ::-1], own)
    return [np.moveaxis(each, -1, axis) for each in rows]


def _is_after(m: Writer, a: Scalar, b: Scalar) -> Truth:
    return m.both(m.negated(m.test("le", a, b)), m.negated(m.is_nan(b)))


def _rounded(step: Step, x: Elements) -> Elements:
    is_to_even = step["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN
    return step.m.mapped(KERNELS["round"] if is_to_even else lambda m, each: m.op("round", each), step.kind, x)


def _converted(step: Step, x: Elements) -> Elements:
    return step.m.casts(x, step.kind, step.operand_kind)


def _sign(m: Writer, x: Scalar) -> Any:
    return m.op("sign", x) if isinstance(x, Number) else float(np.sign(x))


_RENAMED = {
    **{"max": "maximum", "min": "minimum", "rem": "fmod", "logistic": "sigmoid", "erf_inv": "erfinv", "add_any": "add"},
    **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "not": "bitwise_not", "is_finite": "isfinite"},
    **{"bessel_i0e": "i0e", "bessel_i1e": "i1e"},
}
MEANINGS: dict[str, Callable[..., Any]] = {
    **{name: partial(_elementwise, name, kernel) for name, kernel in KERNELS.items()},
    **{name: partial(_elementwise, own, KERNELS[own]) for name, own in _RENAMED.items()},
    "pow": partial(_elementwise, "pow", lambda m, a, b: m.op("pow", a, b)),
    "square": partial(_elementwise, "mul", lambda m, x: m.op("mul", x, x)),
    "sign": partial(_elementwise, "sign", _sign),
    "clamp": partial(_elementwise, "clamp", lambda m, lo, x, hi: m.op("min", m.op("max", x, lo), hi)),
    "one_minus_square": partial(_elementwise, "mul", lambda m, x: m.op("mul", m.op("add", 1, x), m.op("sub", 1, x))),
    "igamma": partial(_elementwise, "igamma", lambda m, a, x: m.op("gammainc", a, x)),
    "round": _rounded,
    "integer_pow": _whole_power,
    "select_n": _select,
    "convert_element_type": _converted,
    **dict.fromkeys(("stop_gradient", "copy", "name", "device_put", "optimization_barrier"), lambda _, *x: list(x)),
    "reduce_sum": partial(_reduced, lambda step, row: step.m.total(row, step.kind)),
    "reduce_prod": partial(_reduced, partial(_folded, "mul", 1.0)),
    "reduce_max": partial(_reduced, partial(_folded, "maximum", -math.inf)),
    "reduce_min": partial(_reduced, partial(_folded, "minimum", math.inf)),
    "reduce_and": partial(_reduced, partial(_folded, "bitwise_and", True)),
    "reduce_or": partial(_reduced, partial(_folded, "bitwise_or", False)),
    "argmax": partial(_reduced, lambda step, row: step.m.extreme_place(row, is_largest=True)),
    "argmin": partial(_reduced, lambda step, row: step.m.extreme_place(row, is_largest=False)),
    "cumsum": partial(_running, "add"),
    "cumprod": partial(_running, "mul"),
    "cummax": partial(_running, "max"),
    "cummin": partial(_running, "min"),
    "dot_general": _dot,
    "broadcast_in_dim": _broadcast,
    **dict.fromkeys(("reshape", "squeeze"), _reshape),
    "transpose": lambda step, x: x.transpose(step["permutation"]),
    "rev": lambda step, x: np.flip(x, step["dimensions"]),
    "tile": lambda step, x: np.tile(x, step["reps"]),
    "concatenate": lambda step, *parts: np.concatenate(parts, step["dimension"]),
    "stack": lambda step, *parts: np.stack(parts, step["axis"]),
    "unstack": lambda step, x: [
        part.squeeze(step["axis"]) for part in np.split(x, x.shape[step["axis"]], step["axis"])
    ],
    "split": lambda step, x: np.split(x, np.cumsum(step["sizes"][:-1], dtype=int), step["axis"]),
    "slice": _slice,
    "pad": _pad,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "gather": _gather,
    "scatter": partial(_scatter, ""),
    **{
        f"scatter{sign}{name}": partial(_scatter, name) for name in ("add", "sub", "mul", "min", "max") for sign in "-_"
    },
    "sort": _sort,
}
