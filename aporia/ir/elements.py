"""Arrays in a model. Instructions hold single numbers, so each element is an input, a variable or a trace of its own,
whose `element` says where it belongs.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, product
from math import prod
from typing import Literal, NamedTuple, TypeVar

from aporia.ir.complex_parts import PARTS
from aporia.ir.model import Element, Input, Model, Named, Trace, Variable

Shape = tuple[int, ...]
Record = TypeVar("Record", Input, Variable, Trace)

_SPELLING = re.compile(r"(.+)\[\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\]")


class Array(NamedTuple):
    shape: Shape
    places: list[int]  # where its elements stand among the records, row by row


@lru_cache(maxsize=256)  # a keystroke links the whole model again
def elements_of(name: str, shape: Shape, is_complex: bool = False) -> tuple[tuple[str, Element | None], ...]:
    """The name and the place of each, row by row; with no shape, the name alone. An expression is put in brackets."""
    if not shape and not is_complex:
        return ((name, None),)
    whole = name if all(map(str.isidentifier, name.split("."))) else f"({name})"
    parts: Sequence[Literal["", "real", "imag"]] = PARTS if is_complex else ("",)
    elements = (Element(whole, index, part) for index in product(*map(range, shape)) for part in parts)
    return tuple((element.name, element) for element in elements)


def element_names(name: str, shape: Shape, is_complex: bool = False) -> list[str]:
    return [own for own, _ in elements_of(name, shape, is_complex)]


def other_parts(records: Sequence[Named]) -> list[int]:
    """For each part of a complex number, where the other part stands. Any other record gets its own place."""
    elements = {place: record.element for place, record in enumerate(records) if record.element and record.element.part}
    places = {element: place for place, element in elements.items()}
    others = list(range(len(records)))
    for place, element in elements.items():
        others[place] = places.get(replace(element, part="imag" if element.part == "real" else "real"), place)
    return others


def arrays_among(records: Iterable[Named]) -> dict[str, Array]:
    """The real arrays whose elements are all there."""
    found: dict[str, dict[Shape, int]] = {}
    for place, record in enumerate(records):
        if record.element and not record.element.part:
            found.setdefault(record.element.whole, {})[record.element.index] = place
    arrays = {}
    for array, places in found.items():
        shape = tuple(last + 1 for last in max(places))
        if prod(shape) == len(places):
            arrays[array] = Array(shape, [places[index] for index in sorted(places)])
    return arrays


def arrays_by_element(model: Model) -> dict[str, str]:
    """For the name of each element in the model, that of its array."""
    records = (*model.inputs, *model.outputs, *model.variables, *model.results, *model.traces)
    return {record.name: record.array for record in records if record.array}


def read_element(text: str) -> Element | None:
    """Only for a name that comes from outside with no model: as a user typed it, or as a report or a guest gave it."""
    for part in PARTS:
        if (number := text.removesuffix(f".{part}")) != text:
            return replace(read_element(number) or Element(number), part=part)
    match = _SPELLING.fullmatch(text)
    return Element(match[1], tuple(map(int, match[2].split(",")))) if match else None


def complex_among(names: Sequence[str]) -> list[str]:
    """Likewise: `z` for each `z.real` that `z.imag` follows."""
    pairs = ((first.removesuffix(".real"), second) for first, second in pairwise(names) if first.endswith(".real"))
    return [number for number, second in pairs if second == f"{number}.imag"]


def read_whole(text: str) -> str:
    """Likewise: `v` for `v[0]`, and any other name itself."""
    element = read_element(text)
    return element.whole if element else text


def with_elements_read(model: Model) -> Model:
    """For a model that came with names alone, as the first two versions of the text form do."""

    def read(records: tuple[Record, ...]) -> tuple[Record, ...]:
        elements = [(record, None if record.element else read_element(record.name)) for record in records]
        return tuple([replace(record, element=element) if element else record for record, element in elements])

    return replace(
        model,
        inputs=read(model.inputs),
        outputs=read(model.outputs),
        variables=read(model.variables),
        results=read(model.results),
        traces=read(model.traces),
    )
