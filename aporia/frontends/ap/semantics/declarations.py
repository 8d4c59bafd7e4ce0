"""Inputs and relations, from their checked statements. Spans in errors are the statement's own."""

import math
from dataclasses import replace
from typing import Literal

from aporia.frontends.ap.semantics import units
from aporia.frontends.ap.semantics.builtins import RELATIONS, CheckKind
from aporia.frontends.ap.semantics.units import PURE, Unit
from aporia.frontends.ap.semantics.values import Fragment, Type
from aporia.frontends.ap.syntax import tree
from aporia.ir import model as ir
from aporia.ir.formats import FORMATS
from aporia.source.diagnostics import Refusal, closest, error, misspelt
from aporia.source.spans import shifted


def declare_input(statement: tree.Input, fragment: Fragment, line: int, precision: ir.Precision) -> ir.Input:
    def refuse(message: str) -> Refusal:
        return Refusal(error("domain", message, statement.domain))

    assert fragment.constants is not None
    values = [FORMATS[precision].round(number) + 0.0 for number, _ in fragment.constants]
    written = statement.unit.text if statement.unit else ""
    kind: Literal["real", "count", "choice"] = "count" if written in ("count", "counts") else "real"
    if kind == "count" and fragment.type.kind == "complex":
        raise refuse("a `count` cannot be complex")
    if not all(map(math.isfinite, values)):
        raise refuse(f"this domain does not fit in {precision}")
    if kind == "count" and not all(value.is_integer() for value in values):
        raise refuse("a `count` takes whole numbers only")
    if statement.is_choice:
        if len(values) < 2 or len(set(values)) < len(values):
            raise refuse("a set needs two or more values, all different; a single value is a `let`")
        kind, values = "choice", sorted(values)
    elif values[0] >= values[1]:
        raise refuse(f"the lower bound must be below the upper one, but these are {values[0]:g} and {values[1]:g}")
    if statement.log and values[0] <= 0:
        raise refuse("a `log` range must start above 0")
    unit = fragment.type.unit
    return ir.Input(
        name=statement.name.text,
        unit=written,
        kind=kind,
        lo=values[0],
        hi=values[-1],
        span=shifted(statement.name.span, line),
        log=statement.log,
        values=tuple(values) if statement.is_choice else (),
        zero_offset=float(unit.zero / unit.scale),
        note=statement.note,
    )


def relation_kind(statement: tree.Check) -> CheckKind:
    """Refuses a relation that is unknown or not written in its form."""
    name = statement.relation
    if name.text not in RELATIONS:
        unknown = misspelt("relation", f"`{name.text}` is not a relation", name.span, closest(name.text, RELATIONS))
        raise Refusal(replace(unknown, notes=(f"the relations are {', '.join(RELATIONS)}",)))
    kind = name.text
    form = RELATIONS[kind]
    optional = len(statement.parameters) - form.required
    has_right_inputs = len(statement.inputs) == form.inputs or kind == "differentiable"
    if not has_right_inputs or not 0 <= optional <= len(form.defaults):
        raise Refusal(error("relation", f"this relation is written `{form.usage}`", statement.place))
    return kind


def check_axes(statement: tree.Check, axes: list[list[str]], inputs: list[ir.Input], axis_units: list[Unit]) -> None:
    kind, names = statement.relation.text, [target.name for target in statement.inputs]
    for name, elements in zip(names, axes, strict=True):
        if kind in ("scales_as", "symmetric") and len(elements) > 1:
            message = f"`{kind}` varies single numbers; name one element, such as `{elements[0]}`"
            raise Refusal(error("relation", message, name.span))
    if kind == "continuous" and inputs[0].kind != "real":
        message = f"`{names[0].text}` takes separate values, so nothing is continuous over it"
        raise Refusal(error("relation", message, names[0].span))
    for name, spec in zip(names, inputs, strict=True):
        if kind == "differentiable" and spec.kind != "real":
            message = f"`{name.text}` takes separate values, so there is no derivative by it"
            raise Refusal(error("relation", message, name.span))
    if kind == "scales_as" and inputs[0].hi <= 0:
        raise Refusal(error("relation", f"`scales_as` needs positive values of `{names[0].text}`", names[0].span))
    if kind == "symmetric":
        if axes[0] == axes[1]:
            raise Refusal(error("relation", "`symmetric` needs two different inputs", names[1].span))
        if not units.matches(*axis_units):
            message = f"cannot swap {units.phrase(axis_units[0])} and {units.phrase(axis_units[1])}"
            raise Refusal(error("unit-mismatch", message, statement.place))


def relation_parameters(
    statement: tree.Check, fragment: Fragment, subject: Type, axis_units: list[Unit], precision: ir.Precision
) -> tuple[float, ...]:
    assert fragment.constants is not None
    kind = relation_kind(statement)
    form = RELATIONS[kind]
    for index, (node, (number, own)) in enumerate(zip(statement.parameters, fragment.constants, strict=True)):
        if number < 0 and kind != "scales_as":
            raise Refusal(error("relation", "this cannot be negative", node.span))
        needed = PURE
        if kind in ("lipschitz", "monotone_up", "monotone_down") or (kind, index) == ("accurate", 1):
            if subject.kind == "unknown" or own.unit is PURE:
                continue
            needed = units.product(subject.unit, axis_units[0] if kind == "lipschitz" else PURE, -1)
        if not units.matches(own.unit, needed):
            message = f"this must be {units.phrase(needed)}, not {units.phrase(own.unit)}"
            raise Refusal(error("unit-mismatch", message, node.span))
    defaults = [each for each in form.defaults[len(fragment.constants) - form.required :] if each != 0]
    return (
        *(number for number, _ in fragment.constants),
        *(each or FORMATS[precision].smallest_normal for each in defaults),
    )
