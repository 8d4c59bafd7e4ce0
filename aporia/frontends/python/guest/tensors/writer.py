"""Writes the instructions for operations on whole tensors, whichever framework they come from.

A tensor is a NumPy array of objects, its `Elements`: a `Number` for each that depends on the inputs, and a plain
number for each other. Every operation is followed by a rounding to its tensor's format. The model then takes the widest
format as its precision, and lowering drops the roundings to that.
"""

import functools
import math
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from ..lifting.arithmetic import nonzero
from ..lifting.instructions import BACKWARD, NotLifted, Origin
from ..lifting.machine import Machine
from ..lifting.program import Block
from ..lifting.values import Number, Scalar, TooLarge, Truth
from .places import Places, Stack, origin_of

Elements = Any  # an `ndarray` of objects, which NumPy's types cannot describe
Kernel = Callable[..., Scalar]  # takes the writer, and one element of each operand
# What an element is: one of these formats, "int" or "bool".
FORMATS = {"float64": "f64", "float32": "f32", "float16": "f16", "bfloat16": "bf16"}
HALVES = ("f16", "bf16")
# A tensor that depends on the inputs may have this many elements, and one operation may combine this many.
MOST_ELEMENTS = 10_000
ADVICE = "give the inputs a smaller shape, as one pixel or one row has the same faults"
_MOST_NAMED_ELEMENTS = 16

_TESTS = frozenset({"lt", "le", "gt", "ge", "eq", "ne", "finite", "and", "or", "not"})
_EXACT = _TESTS | {"neg", "abs", "sign", "min", "max", "copysign", "floor", "ceil", "round", "trunc", "flush"}
_CORRECTLY_ROUNDED = frozenset({"add", "sub", "mul", "div", "add_any_order"})
# A kernel that has these, as `log_softmax` and `gelu` do, gives a small result as the difference from 1.
_COARSE = frozenset({"ln", "erf", "tanh"})
_MAY_UNDERFLOW = frozenset({"mul", "div", "pow", "exp", "exp2", "erfc"})
_FOLDED: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "lt", "le", "gt", "ge", "eq")},
    **{"add_any_order": operator.add, "div": np.divide, "min": np.minimum, "max": np.maximum, "finite": np.isfinite},
}


class Undecided(BaseException):
    """The code asks for a truth value that depends on the inputs. It is then run again for each answer."""

    def __init__(self, truth: Number) -> None:
        self.truth = truth


def kind_named(dtype: str) -> str:
    if dtype in FORMATS or dtype == "bool":
        return FORMATS.get(dtype, dtype)
    if dtype.startswith(("int", "uint")):
        return "int"
    raise NotLifted(f"it computes in {dtype}")


def rounded_constant(value: float, kind: str) -> float:
    if kind == "bf16":
        bits = int(np.float32(value).view(np.uint32))
        nearest = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
        return value if math.isnan(value) else float(np.uint32(nearest).view(np.float32))
    return float(np.float32(value) if kind == "f32" else np.float16(value) if kind == "f16" else value)


def check_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_ELEMENTS:
        raise TooLarge(f"a tensor of shape {list(shape)} is too large to unroll")


def widest(formats: Collection[str]) -> str:
    """The narrowest format that holds the numbers of them all."""
    return "f64" if "f64" in formats else next(iter(formats)) if len(set(formats)) == 1 else "f32"


def as_elements(values: Sequence[Any], shape: Sequence[int]) -> Elements:
    elements = np.empty(len(values), object)
    elements[:] = values
    return elements.reshape(shape)


def is_fixed(elements: Elements) -> bool:
    return not any(isinstance(each, Number) for each in elements.flat)


def rows_along(elements: Elements, axes: Sequence[int]) -> list[list[Scalar]]:
    """For each place on the other axes, the elements along these."""
    length = math.prod(elements.shape[axis] for axis in axes)
    others = [size for axis, size in enumerate(elements.shape) if axis not in axes and axis - elements.ndim not in axes]
    moved = np.moveaxis(elements, list(axes), list(range(-len(axes), 0)))
    return list(moved.reshape(math.prod(others), length).tolist())


class Writer(Machine):
    def __init__(self, flushes_subnormals: bool) -> None:
        super().__init__("f64")
        self.places = Places()
        self.stack: Stack = ()  # where the operation in hand is written
        self.is_backward = False  # it belongs to the derivative of what is written there
        self.formats: set[str] = set()  # all that are computed in
        self.sum_formats: set[str] = set()  # and those of the sums whose order is the framework's own
        self.roundings = 0  # how many operations so far are not exact
        self.is_in_kernel = False  # the operation in hand is a step of one of the framework's own functions
        self.has_coarse_kernel = False
        self.has_weights = False  # tensors that are trained, and are no inputs
        self._flushes_subnormals = flushes_subnormals
        self._kind = ""  # of the operation in hand
        self._computed: dict[object, tuple[Block, Number]] = {}
        self._rounded: set[tuple[int, str]] = set()  # registers, each with a format that holds its value
        self._unnamed: tuple[Stack, Elements] | None = None

    def origin(self) -> Origin | None:
        origin = origin_of(self.stack)
        if origin and self.is_backward:
            return Origin(origin.place, (*origin.calls, (BACKWARD, origin.place)))
        return origin

    def refuse(self, reason: str) -> NoReturn:
        raise NotLifted(reason, self.stack[-1].place if self.stack else None)

    def decide(self, truth: Truth) -> bool:
        outcome = self.decided(truth)
        if outcome is None:
            assert isinstance(truth, Number)
            raise Undecided(truth)
        return outcome

    @contextmanager
    def computing_in(self, kind: str) -> Iterator[None]:
        outer, self._kind = self._kind, kind
        try:
            yield
        finally:
            self._kind = outer

    def op(self, operator: str, *operands: Scalar) -> Any:
        """Rounded to the format in hand. It is a plain number if that is all that the operands are."""
        kind = self._kind
        if operator not in _TESTS:
            operands = tuple(x if isinstance(x, Number) else rounded_constant(x, kind) for x in operands)
        fixed = [x for x in operands if not isinstance(x, Number)]
        if len(fixed) == len(operands) and operator in _FOLDED:
            folded = _FOLDED[operator](*operands)
            return bool(folded) if operator in _TESTS else rounded_constant(folded, kind)
        if operator == "mul" and fixed == [1]:  # as at the start of every backward pass
            return self.number(next(x for x in operands if isinstance(x, Number)))
        value = self._once(operator, *operands)
        if kind in FORMATS.values():
            self.formats.add(kind)
        if operator in _EXACT or kind not in FORMATS.values():
            return value
        self.roundings += 1
        self.has_coarse_kernel |= self.is_in_kernel and operator in _COARSE
        is_square = operator == "pow" and fixed == [2] and isinstance(operands[0], Number)
        # The frameworks have their own library functions, and even PyTorch's `sqrt` is not always the nearest number.
        self.is_reordered |= not (operator in _CORRECTLY_ROUNDED or is_square)
        value = self.cast(value, kind)
        return self._once("flush", value) if self._flushes_subnormals and operator in _MAY_UNDERFLOW else value

    def cast(self, value: Scalar, kind: str, source: str = "f64") -> Any:
        """An element of the kind `source`, as one of this kind."""
        if kind == "bool":
            return nonzero(self, value)
        if not isinstance(value, Number):
            if kind in HALVES and value and not rounded_constant(value, kind):
                # An epsilon that vanishes stays in the exact value, so that its rounding gets the blame.
                self.formats.update((kind, "f32"))
                return self._once(kind, float(value))
            return float(np.trunc(value)) if kind == "int" else rounded_constant(value, kind)
        if value.is_truth or source == "bool":
            return self.number(value)
        if kind == "int":
            return value if source == "int" else self._once("trunc", value)
        self.formats.add(kind)
        is_held = kind in ("f64", source) or (kind == "f32" and source in HALVES)
        if is_held or (value.register, kind) in self._rounded:
            return value
        value = self._once(kind, value)
        self._rounded.add((value.register, kind))
        return value

    def casts(self, elements: Elements, kind: str, source: str) -> Elements:
        return self.mapped(lambda _, x: self.cast(x, kind, source), kind, elements)

    def mapped(self, kernel: Kernel, kind: str, *operands: Elements) -> Elements:
        """The operands are broadcast against each other, and the kernel computes in this kind."""
        spread = np.broadcast_arrays(*operands)
        check_size(spread[0].shape)
        with self.computing_in(kind):
            values = [kernel(self, *row) for row in zip(*(each.flat for each in spread), strict=True)]
        return as_elements(values, spread[0].shape)

    def total(self, terms: Sequence[Scalar], kind: str) -> Any:
        """A sum in the framework's own order. It adds half-precision terms in single precision."""
        terms = [term for term in terms if isinstance(term, Number) or term != 0]
        if len(terms) < 2:
            return self.cast(terms[0] if terms else 0.0, kind, kind)
        wide = "f32" if kind in HALVES and len(terms) > 2 else kind
        name = "add" if kind == "int" else "add_any_order"
        self.sum_formats.add(wide)
        with self.computing_in(wide):
            return self.cast(functools.reduce(functools.partial(self.op, name), terms), kind, wide)

    def folded(self, kernel: Kernel, row: Sequence[Scalar], kind: str) -> Scalar:
        with self.computing_in(kind):
            return functools.reduce(functools.partial(kernel, self), row)

    def products(self, left: Elements, right: Elements, kind: str) -> Elements:
        """The product of matrices, over any leading axes."""
        check_size([*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), *left.shape[-2:], right.shape[-1]])
        wide = "f32" if kind in HALVES else kind
        self.is_reordered |= kind in HALVES  # some kernels keep partial sums in half precision
        terms = self.mapped(lambda m, a, b: m.op("mul", a, b), wide, left[..., :, :, None], right[..., None, :, :])
        sums = [self.cast(self.total(row, wide), kind, wide) for row in rows_along(terms, [-2])]
        return as_elements(sums, (*terms.shape[:-2], terms.shape[-1]))

    def extreme_place(self, row: Sequence[Scalar], is_largest: bool) -> Scalar:
        """That of the first largest or smallest element, or of the first NaN."""
        best, place = row[0], 0.0
        for at, element in enumerate(row[1:], 1):
            is_beaten = self.negated(self.test("le" if is_largest else "ge", element, best))
            is_better = self.both(is_beaten, self.negated(self.is_nan(best)))
            best, place = self.pick(is_better, element, best), self.pick(is_better, float(at), place)  # type: ignore[assignment]
        return place

    def looked_up(self, place: Scalar, options: Sequence[Scalar]) -> Scalar:
        """The option at a place that is known to be one of theirs."""
        value = options[-1]
        for at in reversed(range(len(options) - 1)):
            value = self.pick(self.test("eq", place, at), options[at], value)
        return value

    def note_value(self, elements: Elements) -> None:
        """Of the operation in hand. The last that an expression computes takes the name that it is assigned to."""
        if self._unnamed and self._unnamed[0] != self.stack:
            self.name_last_value()
        if self.stack and self.stack[-1].assigned_name and not self.is_backward:
            self._unnamed = self.stack, elements

    def name_last_value(self) -> None:
        if self._unnamed and self._unnamed[1].size <= _MOST_NAMED_ELEMENTS:
            stack, elements = self._unnamed
            for position, element in np.ndenumerate(elements):
                index = f"[{', '.join(map(str, position))}]" if position else ""
                self.name(stack[-1].assigned_name + index, element, origin_of(stack))
        self._unnamed = None

    def _select(self, condition: Number, then: Scalar, otherwise: Scalar) -> Number:
        write = functools.partial(super()._select, condition, then, otherwise)
        return self._remembered("select", (condition, then, otherwise), write)

    def _once(self, operator: str, *operands: Scalar) -> Number:
        return self._remembered(operator, operands, functools.partial(super().op, operator, *operands))

    def _remembered(self, name: str, operands: Sequence[Scalar], write: Callable[[], Number]) -> Number:
        """A run for another arm of a branch starts again from the top, and finds what is written already."""
        key = name, self.stack, self.is_backward, *(x.register if isinstance(x, Number) else repr(x) for x in operands)
        if key not in self._computed or not self._computed[key][0].holds(self.block):
            self._computed[key] = self.block, write()
        return self._computed[key][1]
