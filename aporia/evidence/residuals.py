"""Results that are meant to be zero, which the default accuracy judgement spares."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from aporia.ir.dataflow import Dataflow, reached
from aporia.ir.model import Advance, Copy, Loop, Model, Operation, Register, Require, walk
from aporia.records import record

# `abs(drift) < 0.1` is a tolerance; `abs(sine) <= 1` is a range.
LOOSEST_TOLERANCE = 0.1
# With no `abs` and no lower bound, only a bound this small reads as a tolerance rather than a small quantity.
TIGHT_TOLERANCE = 1e-6
# The operands through which "is near zero" passes on.
_PASSES_ON = {"abs": 1, "neg": 1, "sqrt": 1, "div": 1, "pow": 1, "max": 2, "hypot": 2}


@record
class Residuals:
    spared: frozenset[int]  # indices into `Model.results`
    held: frozenset[int]  # a rule holds them near zero, but only their values can tell whether they are residuals
    fits: frozenset[int]  # of those, the differences between a named formula and another
    # States that feed only each other, as a sum and its compensation do. The one that is exactly zero is spared.
    mutual: frozenset[int]
    # By state that an `until` drives: its tolerance. An iteration whose answer is 0 has no size to be judged against.
    tolerances: dict[int, float]


def find_residuals(model: Model, flow: Dataflow) -> Residuals:
    conditions = [
        instruction.condition if isinstance(instruction, Require) else instruction.until
        for instruction in walk(model.body)
        if isinstance(instruction, Require | Loop)
    ]
    tests = [part for condition in conditions if condition is not None for part in flow.conjuncts(condition)]
    held, looped = _held_near_zero(tests, flow), flow.downstream(flow.advances)
    varying = flow.downstream(range(len(model.inputs)))
    meetings = {
        register
        for register in varying
        if (operation := flow.operation(register)) and len(varying.intersection(operation.operands)) > 1
    }
    compared = flow.downstream(meetings)
    # What a loop leaves over is a residual, and so is a tight bound on how far two formulas differ.
    near_zero = {
        register
        for register, tolerance in held.items()
        if register in looped or (tolerance <= TIGHT_TOLERANCE and register in compared)
    }
    near_zero |= {state for state, sources in flow.advances.items() if near_zero.issuperset(sources)}
    near_zero |= _feedback_errors(model, flow)
    spared = {index for index, result in enumerate(model.results) if result.register in near_zero}

    feeders = _feeding_states(model, flow)
    others = [result.register for index, result in enumerate(model.results) if index not in feeders | spared]
    judged_through = flow.upstream(others)
    spared |= {index for index in feeders if model.results[index].register in judged_through}
    bounded = frozenset(index for index, result in enumerate(model.results) if result.register in held)
    named = {variable.register for variable in model.variables}
    fits = frozenset(
        index
        for index in bounded
        for operation in filter(None, map(flow.operation, _passed_on(model.results[index].register, flow)))
        if operation.operator == "sub" and operation.target in meetings and _is_named(operation, named, flow)
    )
    return Residuals(frozenset(spared), bounded, fits, frozenset(feeders - spared), _stopping_tolerances(model, flow))


def _is_named(difference: Operation, named: set[Register], flow: Dataflow) -> bool:
    """Whether one side is a `let`, or the value of a call."""
    sides = [flow.definitions.get(side) for side in difference.operands]
    return any(side and (side.target in named or len(side.calls) > len(difference.calls)) for side in sides)


def _stopping_tolerances(model: Model, flow: Dataflow) -> dict[int, float]:
    tolerances: dict[int, float] = {}
    for loop in model.loops:
        tests = [] if loop.until is None else flow.conjuncts(loop.until)
        advanced = {instruction.target for instruction in walk(loop.body) if isinstance(instruction, Advance)}
        for _, bound in _orderings(tests, flow):
            if 0 < (tolerance := flow.constant(bound) or 0) <= TIGHT_TOLERANCE:
                states = [index for index, result in enumerate(model.results) if result.register in advanced]
                tolerances |= dict.fromkeys(states, tolerance)
    return tolerances


def _feedback_errors(model: Model, flow: Dataflow) -> set[Register]:
    """The results that measure how far a state is from a set point, by the very difference that drives that state."""
    gaps = {register: sides for register in flow.definitions if (sides := _state_and_set_point(register, flow))}
    feeding = {state: flow.upstream(flow.advances[state]) for state in {state for state, _ in gaps.values()}}
    driving = {sides for register, sides in gaps.items() if register in feeding[sides[0]]}
    errors = set()
    for result in model.results if driving else ():
        register = result.register
        while (operation := flow.operation(register)) and _PASSES_ON.get(operation.operator) == 1:
            register = operation.operands[0]
        if gaps.get(register) in driving:
            errors.add(result.register)
    return errors


def _state_and_set_point(register: Register, flow: Dataflow) -> tuple[Register, Register | str] | None:
    """The sides of a difference between a state and a value that no state feeds, in either order."""
    operation = flow.operation(register)
    if not operation or operation.operator != "sub":
        return None
    for one, other in permutations(operation.operands):
        if one not in flow.advances and isinstance(copy := flow.definitions.get(one), Copy):
            one = copy.source
        if one in flow.advances and flow.advances.keys().isdisjoint(flow.upstream([other])):
            literal = flow.constant(other)
            return one, other if literal is None else repr(literal)
    return None


def _held_near_zero(tests: list[Register], flow: Dataflow) -> dict[Register, float]:
    """The values that a test holds near zero, each with its tolerance."""
    orderings = list(_orderings(tests, flow))
    bounded_below = {large for small, large in orderings if -LOOSEST_TOLERANCE <= (flow.constant(small) or 0) < 0}
    held: dict[Register, float] = {}
    for small, large in orderings:
        tolerance = _tolerance(large, flow)
        if tolerance is None or not 0 < tolerance <= LOOSEST_TOLERANCE:
            continue
        chain = _passed_on(small, flow)
        is_size = any(operation.operator in ("abs", "hypot") for operation in filter(None, map(flow.operation, chain)))
        if is_size or small in bounded_below or tolerance <= TIGHT_TOLERANCE:
            held |= {register: min(tolerance, held.get(register, tolerance)) for register in chain}
    return held


def _orderings(tests: list[Register], flow: Dataflow) -> Iterator[tuple[Register, Register]]:
    """The smaller and the larger side of each comparison."""
    for operation in filter(None, map(flow.operation, tests)):
        if operation.operator in ("lt", "le"):
            yield operation.operands[0], operation.operands[1]
        elif operation.operator in ("gt", "ge"):
            yield operation.operands[1], operation.operands[0]


def _tolerance(bound: Register, flow: Dataflow) -> float | None:
    """The literal that a bound is, or the smallest literal factor of a relative one such as `1e-9 * abs(x)`."""
    factors, pending = [], [bound]
    while pending:
        operation = flow.operation(register := pending.pop())
        if (value := flow.constant(register)) is not None:
            factors.append(value)
        elif operation and operation.operator == "mul":
            pending += set(operation.operands)
    return min(factors, default=None)


def _passed_on(start: Register, flow: Dataflow) -> set[Register]:
    def sources(register: Register) -> Sequence[Register]:
        match flow.definitions.get(register):
            case Operation(_, operator, operands):
                return operands[: _PASSES_ON.get(operator, 0)]
            case Copy(_, source):
                return flow.advances.get(register, [source])
        return ()

    return reached([start], sources)


def _feeding_states(model: Model, flow: Dataflow) -> set[int]:
    """The states that feed another state, and that no rule or check reads."""
    states = {index: result.register for index, result in enumerate(model.results) if result.kind == "state"}
    read = {relation.subject for relation in model.relations if relation.kind != "conserved"}
    readers = [instruction.condition for instruction in walk(model.body) if isinstance(instruction, Require)]
    readers += [result.register for result in model.results if result.kind == "let"]

    def sources(register: Register) -> Sequence[Register]:
        definition = flow.definitions.get(register)
        if isinstance(definition, Copy) and register not in flow.advances:
            return [definition.source]
        return definition.operands if isinstance(definition, Operation) else ()

    read_registers = reached(readers, sources)
    fed = flow.feeding_another(states.values())
    return {index for index, register in states.items() if register in fed - read_registers and index not in read}
