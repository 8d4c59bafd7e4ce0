"""A-IR has no arrays. An element is an input, a variable or a trace with a name such as `v[0]` or `a[0, 1]`."""

import re
from collections.abc import Iterable
from itertools import product
from math import prod
from typing import NamedTuple

Shape = tuple[int, ...]

_ELEMENT = re.compile(r"(.+)\[\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\]")


class Array(NamedTuple):
    shape: Shape
    places: list[int]  # where its elements stand among the names, row by row


def element_name(array: str, index: Iterable[int]) -> str:
    return f"{array}[{', '.join(map(str, index))}]"


def element_names(array: str, shape: Shape) -> list[str]:
    """Row by row. With no shape, the name itself. An expression is put in brackets."""
    if shape and not array.isidentifier():
        array = f"({array})"
    return [element_name(array, index) for index in product(*map(range, shape))] if shape else [array]


def split_element(name: str) -> tuple[str, Shape]:
    """The array and the index; for any other name, itself and no index."""
    match = _ELEMENT.fullmatch(name)
    return (match[1], tuple(map(int, match[2].split(",")))) if match else (name, ())


def arrays_among(names: Iterable[str]) -> dict[str, Array]:
    """Those whose elements are all there."""
    found: dict[str, dict[Shape, int]] = {}
    for place, name in enumerate(names):
        array, index = split_element(name)
        if index:
            found.setdefault(array, {})[index] = place
    arrays = {}
    for array, places in found.items():
        shape = tuple(last + 1 for last in max(places))
        if prod(shape) == len(places):
            arrays[array] = Array(shape, [places[index] for index in sorted(places)])
    return arrays
