"""The values that a finding shows of its witness."""

import math
from collections.abc import Iterable

import numpy as np

from aporia.findings.blame.recorder import Recording
from aporia.findings.blame.rules import deciding_comparison
from aporia.findings.blame.step import figure
from aporia.findings.finding import Value
from aporia.findings.model_text import SHORT_ARRAY, listed, short, with_unit
from aporia.findings.number_text import number
from aporia.findings.witnesses import Witness, slacks
from aporia.ir.elements import arrays_by_element
from aporia.ir.model import Model


def summarised(model: Model, values: Iterable[Value]) -> tuple[Value, ...]:
    """Of a long array, only its least element, its greatest, and the one that is furthest off."""
    groups: dict[object, list[Value]] = {}
    arrays = arrays_by_element(model)
    for value in values:
        key = (arrays[value.name], value.span) if value.name in arrays else len(groups)
        groups.setdefault(key, []).append(value)
    kept = []
    for group in groups.values():
        finite = [value for value in group if math.isfinite(value.value)] or group
        telling = min(finite, key=_size), max(finite, key=_size), max(group, key=_error)
        kept += [value for value in group if len(group) <= SHORT_ARRAY or any(value is each for each in telling)]
    return tuple(kept)


def element_named(run: Recording, rule: int) -> str:
    """Which element of an array broke a rule, as the end of a sentence."""
    test, pass_number = run.broken[rule]
    sides = deciding_comparison(test).operands
    near = [*sides, *(operand for side in sides for operand in side.operands)]
    registers = run.moments.get(pass_number, run.registers) if pass_number else run.registers
    names = {registers[index]: spec.name for index, spec in enumerate(run.model.inputs) if spec.array}
    names |= {registers[each.register]: each.name for each in run.model.variables if each.array}
    step = next((step for step in near if step in names), None)
    return f", with {names[step]} = {figure(step.value)}" if step else ""


def values_read(witness: Witness, rule: int) -> str:
    """The results that a rule reads, for a run that was not recorded."""
    model, observer = witness.observer.model, witness.observer
    read = observer.flow.upstream(observer.causes.all[observer.causes.column("rule", rule)].registers)
    values = [
        Value(result.name, model.units[result.register], result.span, short(value, model.precision), None)
        for result, value in zip(model.results, witness.results, strict=True)
        if result.register in read
    ]
    shown = summarised(model, values)  # the last are the nearest to the rule
    return listed([f"{each.name} = {with_unit(number(each.value), each.unit)}" for each in shown[::-1]])


def shortfall(witness: Witness, rule: int) -> str:
    """By how much a rule in a loop fails at its worst, as the end of a sentence."""
    (slack,) = slacks(witness.observer, witness.observer.causes.column("rule", rule), np.array([witness.id]))
    return f", and misses by up to {number(-slack, 4)}" if slack < 0 else ""


def _size(value: Value) -> float:
    return value.value


def _error(value: Value) -> float:
    if not math.isfinite(value.value):
        return math.inf
    return (
        0.0
        if value.exact is None or value.exact == value.value
        else abs(value.value - value.exact) / max(abs(value.value), abs(value.exact))
    )
