"""Puts a lifted function in the place of its contract's outputs, which makes one model of the two."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from aporia.ir import model as ir
from aporia.ir.builder import Builder, numbered, relocated
from aporia.ir.dataflow import Dataflow
from aporia.ir.verify import verify
from aporia.source.spans import Span

T = TypeVar("T")


def joined(contract: ir.Model, function: ir.Model, supplied: Sequence[ir.Variable]) -> ir.Model:
    """`supplied` has a result of the function for each output, under the name and place that it is to have.

    The two have the same inputs. The function's registers keep their numbers.
    """
    count, first_own = len(contract.inputs), len(contract.inputs) + len(contract.outputs)
    outputs = {output.register: each for output, each in zip(contract.outputs, supplied, strict=True)}

    def register(old: ir.Register) -> ir.Register:
        if old < first_own:
            return old if old < count else outputs[old].register
        return old - first_own + function.register_count

    def moved(variable: ir.Variable) -> ir.Variable:
        if variable.kind == "output":
            return replace(outputs[variable.register], kind="let")
        return replace(variable, register=register(variable.register))

    before, after = (relocated(part, register, lambda span: span) for part in _around_outputs(contract))
    own = [*map(moved, contract.outputs), *map(moved, contract.variables)]
    taken = {each.name for each in own} | {spec.name for spec in contract.inputs}
    inner = (
        replace(each, local=each.local or each.name in taken)
        for each in function.variables
        if each not in function.results
    )
    units = [*contract.units[:count], *function.units[count:], *contract.units[first_own:]]
    for old, each in outputs.items():
        if each.register >= count:
            units[each.register] = contract.units[old]
    body = (*before, *_with_errors_from(len(contract.errors), function.body), *after)
    model = replace(
        contract,
        outputs=function.outputs,
        variables=(*inner, *own),
        results=tuple(map(moved, contract.results)),
        body=numbered(body) if contract.loops else body,
        units=tuple(units),
        errors=(*contract.errors, *function.errors),
        negligible_error=function.negligible_error,
    )
    verify(model)
    return model


def widened(contract: ir.Model, precision: ir.Precision) -> ir.Model:
    """For a function that computes in a wider format than its inputs have. Each input is rounded before it is read."""
    if precision == contract.precision:
        return contract
    build = Builder(precision, contract.units)
    rounded = [
        build(contract.precision, register, unit=contract.units[register]) for register in range(len(contract.inputs))
    ]
    build.block += relocated(contract.body, lambda old: rounded[old] if old < len(rounded) else old, lambda span: span)
    inputs = tuple(replace(spec, precision=contract.precision) for spec in contract.inputs)
    return build.finish(contract, precision=precision, inputs=inputs)


def with_spans(value: T, place: Callable[[Span], Span]) -> T:
    """A model, or any part of one, with each span mapped."""
    if isinstance(value, Span):
        return place(value)  # type: ignore[return-value]
    if isinstance(value, tuple):
        parts = [with_spans(part, place) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)  # type: ignore[return-value]
    if names := getattr(value, "__dataclass_fields__", ()):
        return type(value)(*[with_spans(getattr(value, name), place) for name in names])
    return value


def _around_outputs(contract: ir.Model) -> tuple[list[ir.Instruction], list[ir.Instruction]]:
    """What can run before the function, and the rest. Its assumptions must come first, to narrow a proof."""
    flow, before, after = Dataflow(contract), list[ir.Instruction](), list[ir.Instruction]()
    late = {output.register for output in contract.outputs}
    settled = set(range(len(contract.inputs)))
    for instruction in contract.body:
        parts: Sequence[ir.Instruction] = [instruction]
        if isinstance(instruction, ir.Assume) and instruction.condition in late:
            parts = [replace(instruction, condition=each) for each in flow.conjuncts(instruction.condition)]
        for part in parts:
            touched = _registers_of(part)
            if late.isdisjoint(touched):
                before.append(part)
                if isinstance(part, ir.Constant | ir.Operation | ir.Branch):
                    settled.add(part.target)
            else:
                after.append(part)
                late |= touched - settled  # a state that it reads must not move on before it does
    return before, after


def _registers_of(instruction: ir.Instruction) -> set[ir.Register]:
    touched: set[ir.Register] = set()

    def note(register: ir.Register) -> ir.Register:
        touched.add(register)
        return register

    relocated([instruction], note, lambda span: span)
    return touched


def _with_errors_from(first: int, block: ir.Block) -> ir.Block:
    if not first:
        return block

    def write(each: ir.Instruction) -> None:
        build.block.append(replace(each, error=each.error + first) if isinstance(each, ir.Guard) else each)

    build = Builder("f64")
    build.rewrite(block, write)
    return tuple(build.block)
