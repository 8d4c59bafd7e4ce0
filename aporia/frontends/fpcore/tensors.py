"""FPCore's tensors, as nested tuples of expressions. Their shapes are known when a benchmark is translated."""

import math
from collections.abc import Callable, Sequence

from aporia.frontends.fpcore.code import Code, Level, choice, infix, number
from aporia.frontends.fpcore.reader import Inexpressible

Value = Code | tuple["Value", ...]


def elements(value: Value) -> list[Code]:
    return [value] if isinstance(value, Code) else [element for part in value for element in elements(part)]


def shape_of(value: Value) -> tuple[int, ...]:
    return () if isinstance(value, Code) else (len(value), *shape_of(value[0]))


def shaped(flat: Sequence[Value], shape: Sequence[int]) -> Value:
    if not flat or len({shape_of(each) for each in flat}) > 1:
        raise Inexpressible("it has a tensor that is empty, or whose rows differ in size")
    if not shape:
        return flat[0]
    stride = len(flat) // shape[0]
    return tuple(shaped(flat[at : at + stride], shape[1:]) for at in range(0, len(flat), stride))


def mapped(value: Value, change: Callable[[Code], Value]) -> Value:
    return change(value) if isinstance(value, Code) else tuple(mapped(part, change) for part in value)


def chosen(condition: Code, then: Value, otherwise: Value) -> Value:
    pairs = list(zip(elements(then), elements(otherwise), strict=False))
    if shape_of(then) != shape_of(otherwise):
        raise Inexpressible("the arms of an `if` differ in shape")
    if any(first.is_truth != second.is_truth for first, second in pairs):
        raise Inexpressible("one arm of an `if` is a number and the other a condition")
    return shaped([choice(condition, *pair) for pair in pairs], shape_of(then))


def indexed(tensor: Value, index: Code) -> Value:
    """An index that is known only at run time gives NaN where it is out of range."""
    if isinstance(tensor, Code):
        raise Inexpressible("`ref` has more indices than its tensor has dimensions")
    if index.value is not None:
        if index.value not in range(len(tensor)):
            raise Inexpressible(f"the index {index.text} is outside a tensor of size {len(tensor)}")
        return tensor[int(index.value)]
    found = mapped(tensor[0], lambda _: number(math.nan))
    for at in reversed(range(len(tensor))):
        found = chosen(infix(index, "==", number(float(at)), Level.COMPARISON), tensor[at], found)
    return found
