"""Gives a fragment its registers and its lines."""

from collections.abc import Mapping

from aporia.ir import model as ir
from aporia.semantics.names import Binding
from aporia.semantics.values import Place, Problem, Step
from aporia.syntax.diagnostics import Diagnostic, Label
from aporia.syntax.spans import Span, shifted


def link(steps: list[Step], registers: list[int], line: int, declared: Mapping[str, Binding]) -> list[ir.Instruction]:
    """`registers` is indexed by slot, so those that the statement reads stand at its end, backwards."""
    block: list[ir.Instruction] = []
    register = registers.__getitem__
    for operator, slot, operands, (function, span), calls, value, arms in steps:
        span = shifted(span, declared[function].placed.line if function else line)
        if operator == "constant":
            block.append(ir.Constant(registers[slot], value, span))
            continue
        sites = tuple(_located(call, line, declared) for call in calls) if calls else ()
        if arms:
            condition, *values = map(register, operands)
            then, otherwise = (
                ir.Arm(tuple(link(arm, registers, line, declared)), result)
                for arm, result in zip(arms, values, strict=True)
            )
            block.append(ir.Branch(registers[slot], condition, then, otherwise, span, sites))
        else:
            block.append(ir.Operation(registers[slot], operator, tuple(map(register, operands)), span, sites))
    return block


def locate(problem: Problem, line: int, declared: Mapping[str, Binding]) -> Diagnostic:
    """A problem inside a `fn` is the fault of the call, as other calls may be sound."""
    if problem.call is None:
        return problem.diagnostic.shifted(line)
    function = declared[problem.function]
    inner = problem.diagnostic.shifted(function.placed.line)
    message = f"in this call of `{function.name}`: {inner.message}"
    labels = inner.labels or (Label(inner.span, "here"),)
    return Diagnostic(inner.code, inner.severity, message, shifted(problem.call, line), labels, inner.notes)


def _located(place: Place, line: int, declared: Mapping[str, Binding]) -> Span:
    return shifted(place.span, declared[place.function].placed.line if place.function else line)
