"""Gives the model of a loaded function the units that were inferred, and the mistakes that were found."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from aporia.frontends.ap.semantics import units
from aporia.frontends.functions import Loaded
from aporia.frontends.python.units.checking import FileUnits, read_from_disk
from aporia.frontends.python.units.declarations import Stated
from aporia.ir.model import Branch, Model, Operation, walk
from aporia.source.sources import Sources
from aporia.source.spans import Span


def with_units(
    loaded: Loaded, name: str, arguments: Mapping[str, object], result_units: Mapping[str, str] | None = None
) -> Loaded:
    """`name` is the function's, in the model's own file. `arguments` are passed to it but not varied."""
    sources = loaded.sources
    texts = {os.path.realpath(sources.path_of(file)): text for file, text in sources.others.items()}
    inferred = FileUnits(
        sources.text, sources.path, lambda path: texts.get(os.path.realpath(path)) or read_from_disk(path)
    )
    inputs = dict.fromkeys(spec.whole_name for spec in loaded.model.inputs)
    found = inferred.of_function(name, Stated(inputs, {}, {own: repr(value) for own, value in arguments.items()}))
    if found is None:
        return loaded
    mistakes, values = found
    others = {**inferred.sources(mistakes).others, **sources.others}
    shown = {each.span: units.display(each.unit) for each in values}
    return replace(
        loaded,
        model=_with_shown_units(loaded.model, shown, result_units or {}),
        sources=Sources(sources.text, sources.path, others),
        mistakes=(*loaded.mistakes, *(each for each in mistakes if each.severity == "error")),
        diagnostics=(*loaded.diagnostics, *(each for each in mistakes if each.severity != "error")),
    )


def _with_shown_units(model: Model, shown: Mapping[Span, str], result_units: Mapping[str, str]) -> Model:
    """For each register that has no declared unit."""
    at_place: defaultdict[object, list[Operation | Branch]] = defaultdict(list)
    for instruction in walk(model.body):
        if isinstance(instruction, Operation | Branch) and instruction.span in shown:
            at_place[instruction.span, instruction.calls].append(instruction)
    found: dict[int, str] = {}
    for instructions in at_place.values():
        # One call, such as `norm`, is many operations, and only the last has its unit.
        inner = {operand for each in instructions if isinstance(each, Operation) for operand in each.operands}
        found |= {each.target: shown[each.span] for each in instructions if each.target not in inner}
    found |= {each.register: shown[each.span] for each in model.variables if each.span in shown}
    found |= {each.register: result_units[each.name] for each in model.results if each.name in result_units}
    return replace(model, units=tuple(unit or found.get(register, "") for register, unit in enumerate(model.units)))
