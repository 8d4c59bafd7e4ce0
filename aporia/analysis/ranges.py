"""Pins or narrows a model's inputs, as `--set` and `--range` ask."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import replace

from aporia.errors import SettingsError
from aporia.findings.number_text import number
from aporia.ir.elements import read_element
from aporia.ir.formats import FORMATS, Format
from aporia.ir.model import Input, Model


def narrowed(model: Model, ranges: Mapping[str, tuple[float, float]]) -> Model:
    """A range for an array is that of all its elements, except those that have one of their own."""
    if not ranges:
        return model
    names = list(dict.fromkeys(spec.whole_name for spec in model.inputs))
    known = {*names, *(spec.name for spec in model.inputs)}
    wanted = {}
    for name, bounds in ranges.items():
        element = read_element(name)
        array, spelt = (element.whole, element.name) if element else (name, name)
        if spelt not in known:
            close = difflib.get_close_matches(array, names, 1)
            advice = f"did you mean {close[0]}?" if close else f"its inputs are: {', '.join(names) or 'none'}"
            if array in names:
                advice = f"the last is {[each.name for each in model.inputs if each.whole_name == array][-1]}"
            raise SettingsError(f"{model.name} has no input {name!r}; {advice}")
        wanted[spelt] = bounds
    inputs = [
        _narrow(spec, *own, FORMATS[spec.precision or model.precision])
        if (own := wanted.get(spec.name) or wanted.get(spec.whole_name))
        else spec
        for spec in model.inputs
    ]
    return replace(model, inputs=tuple(inputs))


def _narrow(spec: Input, lo: float, hi: float, format: Format) -> Input:
    asked = f"{spec.name} = {number(lo)}" if lo == hi else f"{spec.name} in [{number(lo)}, {number(hi)}]"
    if not lo <= hi:
        raise SettingsError(f"{asked}: the bounds must be numbers, the lower one first")
    lo, hi = format.round(lo) + 0.0, format.round(hi) + 0.0
    if lo < spec.lo or hi > spec.hi:
        declared = ", ".join(number(format.shortest(bound)) for bound in (spec.lo, spec.hi))
        raise SettingsError(f"{asked} is outside its declared range [{declared}]")
    if spec.kind == "choice":
        if not (values := tuple(value for value in spec.values if lo <= value <= hi)):
            raise SettingsError(f"{asked} holds none of its choices: {', '.join(map(number, spec.values))}")
        return replace(spec, lo=values[0], hi=values[-1], values=values)
    if spec.kind == "count":
        lo, hi = float(math.ceil(lo)), float(math.floor(hi))
        if lo > hi:
            raise SettingsError(f"{asked} holds no whole number, and {spec.name} is a count")
    return replace(spec, lo=lo, hi=hi)
