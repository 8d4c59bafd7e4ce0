"""What PyTorch's primitive operations compute, element by element. Any other is first decomposed into these.

A meaning takes the `Call`, and then the operation's own arguments. It gives the elements of each result.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from ..lifting.arithmetic import nonzero, stay_exact
from ..lifting.values import Number, Scalar
from .kernels import COMPOUND, FOR_INTEGERS, KERNELS
from .writer import HALVES, Elements, Kernel, Writer, as_elements, kind_named, rounded_constant, rows_along


@dataclass(frozen=True)
class Call:
    m: Writer
    name: str
    result: Any  # what the operation gave for stand-ins of its operands: the right shapes and types
    read: Callable[[Any], Elements]  # of a tensor or a number

    @property
    def kind(self) -> str:
        return kind_of(self.result[0] if isinstance(self.result, tuple) else self.result)

    def read_as(self, operand: Any, kind: str) -> Elements:
        return self.m.casts(self.read(operand), kind, kind_of(operand))


def kind_of(operand: Any) -> str:
    if isinstance(operand, torch.Tensor | torch.dtype):
        return kind_named(str(getattr(operand, "dtype", operand)).removeprefix("torch."))
    return kind_named({bool: "bool", int: "int", float: "float64"}.get(type(operand), type(operand).__name__))


def _elementwise(kernel: Kernel, call: Call, *operands: Any) -> Elements:
    m, kind = call.m, call.kind
    if kind == "bool" and call.name in ("add", "mul", "maximum", "minimum"):
        kernel = KERNELS["logical_or" if call.name in ("add", "maximum") else "logical_and"]
    elif kind == "bool" and not call.name.startswith("logical"):  # a comparison, in the type that both have
        kind = kind_of(torch.result_type(*operands) if operands[1:] else operands[0])
    elif kind == "int" and call.name not in FOR_INTEGERS:
        m.refuse(f"it calls aten.{call.name} on integers")
    wide = "f32" if kind in HALVES and call.name in COMPOUND else kind
    elements = [call.read_as(each, kind) for each in operands]
    # In half precision, a single number that a tensor is multiplied or divided by keeps single precision.
    if kind in HALVES and call.name in ("mul", "div") and elements[1].size == 1:
        (factor,) = call.read(operands[1]).flat
        is_held = (
            kind_of(operands[1]) == kind if isinstance(factor, Number) else rounded_constant(factor, kind) == factor
        )
        if not is_held:
            wide, elements[1] = "f32", call.read_as(operands[1], "f32")
    values = m.mapped(kernel, wide, *elements)
    if call.kind == "int" and call.name in ("add", "sub", "rsub", "mul", "neg"):
        _keep_in_range(call, values)
    return values if wide == kind else m.casts(values, kind, wide)


def _keep_in_range(call: Call, integers: Elements) -> None:
    """Integers wrap around, and only small ones are exact in every format."""
    if call.result.dtype.itemsize < 4:
        call.m.refuse(f"it computes in {call.result.dtype}")
    for each in integers.flat:
        if isinstance(each, Number):
            stay_exact(call.m, each)


def _sum_or_difference(name: str, call: Call, a: Any, b: Any, alpha: float = 1) -> Elements:
    if alpha == 1:
        return _elementwise(KERNELS[name], call, a, b)
    call.m.is_reordered = True  # the product may be fused
    return _elementwise(lambda m, x, y: m.op(name, x, m.op("mul", y, alpha)), call, a, b)


def _quotient(call: Call, a: Any, b: Any, rounding_mode: str | None = None) -> Elements:
    kernels = {None: KERNELS["div"], "floor": KERNELS["floor_divide"], "trunc": _truncated_quotient}
    return _elementwise(kernels[rounding_mode], call, a, b)


def _truncated_quotient(m: Writer, a: Scalar, b: Scalar) -> Any:
    return m.op("trunc", m.op("div", a, b))


def _power(call: Call, base: Any, exponent: Any) -> Elements:
    """PyTorch takes short cuts for some plain exponents."""
    short_cuts: dict[float, Kernel] = {
        0: lambda m, x: 1.0,
        1: lambda m, x: x,
        0.5: KERNELS["sqrt"],
        -0.5: KERNELS["rsqrt"],
        -1: KERNELS["reciprocal"],
        -2: lambda m, x: m.op("div", 1.0, m.op("mul", x, x)),
    }
    if not isinstance(exponent, torch.Tensor) and exponent in short_cuts:
        call.m.is_reordered |= exponent < 0
        return _elementwise(short_cuts[exponent], call, base)
    call.m.is_reordered |= isinstance(exponent, torch.Tensor)
    return _elementwise(lambda m, x, y: m.op("pow", x, y), call, base, exponent)


def _clamp(call: Call, x: Any, min: Any = None, max: Any = None) -> Elements:
    limits = {name: limit for name, limit in (("max", min), ("min", max)) if limit is not None}

    def clamped(m: Writer, value: Scalar, *bounds: Scalar) -> Scalar:
        for name, bound in zip(limits, bounds, strict=True):
            value = m.op(name, value, bound)
        return value

    return _elementwise(clamped, call, x, *limits.values())


def _sign(m: Writer, x: Scalar) -> Scalar:
    return m.pick(m.is_nan(x), 0.0, m.op("sign", x))


def _where(call: Call, condition: Any, then: Any, otherwise: Any) -> Elements:
    arms = [call.read_as(arm, call.kind) for arm in (then, otherwise)]
    return call.m.mapped(Writer.pick, call.kind, call.read_as(condition, "bool"), *arms)


def _converted(call: Call, x: Any, **_: Any) -> Elements:
    if kind_of(x) != "bool" and call.kind == "int" and call.result.dtype.itemsize < 4:
        call.m.refuse(f"it converts to {call.result.dtype}")
    # What a float that is too large becomes as an integer depends on the processor.
    call.m.is_reordered |= call.kind == "int" and kind_of(x) not in ("int", "bool")
    return call.read_as(x, call.kind)


def _axes(x: Any, dim: int | Sequence[int] | None) -> list[int]:
    chosen = [dim] if isinstance(dim, int) else list(dim or range(x.ndim))
    return chosen if x.ndim else []


def _reduced(
    combine: Callable[[Call, list[Scalar]], Scalar], call: Call, x: Any, dim: Any = None, *_: Any, **__: Any
) -> Elements:
    rows = rows_along(call.read_as(x, call.kind), _axes(x, dim))
    return as_elements([combine(call, row) for row in rows], call.result.shape)


def _sum(call: Call, row: list[Scalar]) -> Any:
    return call.m.total(row, call.kind)


def _mean(call: Call, row: list[Scalar]) -> Any:
    wide = "f32" if call.kind in HALVES else call.kind
    with call.m.computing_in(wide):
        return call.m.cast(call.m.op("div", call.m.total(row, wide), len(row)), call.kind, wide)


def _product(call: Call, row: list[Scalar]) -> Scalar:
    call.m.is_reordered |= len(row) > 2 or call.kind == "int"
    return call.m.folded(KERNELS["mul"], row or [1.0], call.kind)


def _extreme(name: str, call: Call, row: list[Scalar]) -> Scalar:
    if call.kind == "bool":
        return call.m.either(*row) if name == "maximum" else call.m.both(*row)  # type: ignore[arg-type]
    return call.m.folded(KERNELS[name], row, call.kind)


def _place_of_extreme(name: str, call: Call, x: Any, dim: int | None = None, keepdim: bool = False) -> Elements:
    places = [call.m.extreme_place(row, name == "maximum") for row in rows_along(call.read(x), _axes(x, dim))]
    return as_elements(places, (call.result[1] if isinstance(call.result, tuple) else call.result).shape)


def _extreme_and_place(name: str, call: Call, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    if isinstance(dim, torch.Tensor):
        return _elementwise(KERNELS[name], call, x, dim)
    if dim is None:
        return _reduced(partial(_extreme, name), call, x)
    values = _reduced(partial(_extreme, name), Call(call.m, call.name, call.result[0], call.read), x, dim)
    return values, _place_of_extreme(name, call, x, dim)


def _running(name: str, call: Call, x: Any, dim: int, **_: Any) -> Elements:
    """PyTorch keeps the running value in a wider type."""
    m, rows = call.m, np.moveaxis(np.atleast_1d(call.read_as(x, call.kind)), dim, -1)
    m.is_reordered = True
    with m.computing_in(call.kind):
        values = [each for row in rows_along(rows, [-1]) for each in itertools.accumulate(row, partial(m.op, name))]
    return np.moveaxis(as_elements(values, rows.shape), -1, dim).reshape(x.shape)


def _matrix_product(call: Call, a: Any, b: Any) -> Elements:
    call.m.is_reordered |= call.kind == "int" or torch.get_float32_matmul_precision() != "highest"
    left, right = np.atleast_2d(call.read(a)), call.read(b)
    return call.m.products(left, right if b.ndim > 1 else right[:, None], call.kind).reshape(call.result.shape)


def _checked_places(call: Call, index: Any, size: int) -> Elements:
    m, places = call.m, np.atleast_1d(call.read(index))
    for place in () if m.is_backward else places.flat:  # a backward pass has the places of its forward pass
        is_inside = m.both(m.test("ge", place, 0), m.test("lt", place, size))
        if m.decided(is_inside) is not True:
            m.guard(is_inside, "RuntimeError", f"an index is out of bounds for a dimension with size {size}")
    return places


def _line(position: tuple[int, ...], dim: int) -> tuple[Any, ...]:
    """The index of all the elements along one axis that pass through a position."""
    line: list[Any] = list(position)
    line[dim] = slice(None)
    return tuple(line)


def _gather(call: Call, x: Any, dim: int, index: Any, **_: Any) -> Elements:
    source = np.atleast_1d(call.read(x))
    places = _checked_places(call, index, source.shape[dim])
    values = [call.m.looked_up(place, list(source[_line(at, dim)])) for at, place in np.ndenumerate(places)]
    return as_elements(values, index.shape)


def _scatter(call: Call, x: Any, dim: int, index: Any, source: Any, adds: bool = False) -> Elements:
    m, values, given = call.m, np.atleast_1d(call.read(x)).copy(), call.read_as(source, call.kind)
    with m.computing_in(call.kind):
        for at, place in np.ndenumerate(_checked_places(call, index, values.shape[dim])):
            line, new = values[_line(at, dim)], given[at if given.ndim else ()]
            for own, old in enumerate(line):
                if (is_here := m.test("eq", place, own)) is not False:
                    line[own] = m.pick(is_here, m.op("add", old, new) if adds else new, old)
    return values.reshape(x.shape)


MEANINGS: dict[str, Callable[..., Any]] = {
    **{name: partial(_elementwise, kernel) for name, kernel in KERNELS.items()},
    **{f"special_{name}": partial(_elementwise, KERNELS[name]) for name in ("i1", "i0e", "i1e", "erfcx", "ndtri")},
    **dict.fromkeys(("sign", "sgn"), partial(_elementwise, _sign)),
    "add": partial(_sum_or_difference, "add"),
    "sub": partial(_sum_or_difference, "sub"),
    "rsub": lambda call, a, b, alpha=1: _sum_or_difference("sub", call, b, a, alpha),
    "div": _quotient,
    "pow": _power,
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda call, x, limit: _clamp(call, x, max=limit),
    "isposinf": lambda call, x: _elementwise(KERNELS["eq"], call, x, math.inf),
    "where": _where,
    "_to_copy": _converted,
    "sum": partial(_reduced, _sum),
    "mean": partial(_reduced, _mean),
    "prod": partial(_reduced, _product),
    "amax": partial(_reduced, partial(_extreme, "maximum")),
    "amin": partial(_reduced, partial(_extreme, "minimum")),
    **dict.fromkeys(
        ("any", "_is_any_true"), partial(_reduced, lambda call, row: call.m.either(*[nonzero(call.m, x) for x in row]))
    ),
    **dict.fromkeys(
        ("all", "_is_all_true"), partial(_reduced, lambda call, row: call.m.both(*[nonzero(call.m, x) for x in row]))
    ),
    "max": partial(_extreme_and_place, "maximum"),
    "min": partial(_extreme_and_place, "minimum"),
    "argmax": partial(_place_of_extreme, "maximum"),
    "argmin": partial(_place_of_extreme, "minimum"),
    "cumsum": partial(_running, "add"),
    "cumprod": partial(_running, "mul"),
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), _matrix_product),
    "gather": _gather,
    "scatter": _scatter,
    "scatter_add": partial(_scatter, adds=True),
}
# These only move elements about, or add zeros. The operation itself is run on the elements' serial numbers.
MOVING = frozenset(
    {"clone", "cat", "stack", "flip", "roll", "repeat", "tril", "triu", "diag_embed", "index", "index_select"}
    | {"select_backward", "slice_backward", "diagonal_backward", "select_scatter", "slice_scatter", "masked_select"}
    | {"index_put", "_index_put_impl", "masked_scatter", "take", "embedding", "im2col", "_unsafe_index"}
    | {"reflection_pad1d", "reflection_pad2d", "replication_pad1d", "replication_pad2d", "pixel_shuffle"}
)
# These are linear in their first operand. A backward one reads only the shape of its forward operand.
LINEAR = frozenset(
    name + suffix
    for name in (
        *("avg_pool2d", "avg_pool3d", "_adaptive_avg_pool2d", "convolution", "upsample_linear1d", "upsample_nearest1d"),
        *("upsample_nearest2d", "upsample_bilinear2d", "upsample_bicubic2d", "col2im", "unfold"),
        *("reflection_pad1d", "reflection_pad2d", "replication_pad1d", "replication_pad2d"),
    )
    for suffix in ("", "_backward")
)
# These read only the shape and the type of their operand.
SHAPED_ALIKE = frozenset(
    {"empty_like", "zeros_like", "ones_like", "full_like", "new_empty", "new_empty_strided", "new_zeros", "new_ones"}
    | {"new_full", "is_same_size"}
)
