"""A running estimate of each value's rounding error, written as further instructions.

An operation's error is its own rounding plus its operands' errors times its partial derivatives, which is to
say their condition numbers. Errors are kept in units of the rounding unit, so that they underflow no sooner
than the values. Outside loops the terms add up by size, which gives a first-order bound. Inside loops they keep
their signs, because a bound grows exponentially on an oscillator whose real error does not.

The estimate only steers, and spares points that are plainly accurate. Only the exact reference reports one.
"""

import math
from functools import partial, reduce

from aporia.ir.builder import Builder
from aporia.ir.decisions import COMPARISONS, Decisions
from aporia.ir.facts import EVERYTHING
from aporia.ir.formats import F64
from aporia.ir.formulas import Formula, evaluate, formula
from aporia.ir.model import Operation, Register
from aporia.ir.operators import OPERATORS

_GOLDEN = (math.sqrt(5) - 1) / 2
# `1 - _CHAOS * x^2` wanders over [-1, 1] with no period.
_CHAOS = 1.99
# The safety factor on an estimate allows for a library function that is this many units in the last place off.
# One that may be worse counts as so much more, and one with no known bound as the most.
_USUAL_ULPS, _MOST_ULPS = 8, 2**16
# A decision is a close call within this many times its operands' estimates of its jump.
_CLOSE = 16
# An operand that is moved by this many times its error is sure to become another float.
_DIFFERENCE_STEP = 4
# How far each decision is from its nearest jump.
_GAPS = {
    **dict.fromkeys(COMPARISONS, "abs(a - b)"),
    **dict.fromkeys(("floor", "ceil", "trunc"), "abs(x - round(x))"),
    "round": "abs(abs(x - f) - 1 / 2)",
    "sign": "abs(x)",
    "copysign": "abs(b)",
    "mod": "min(f, abs(b) - f)",
    "near": "abs(abs(a - b) - c * max(abs(a), abs(b)))",
}


class RoundingEstimate:
    def __init__(self, builder: Builder, decisions: Decisions) -> None:
        self._emit = builder
        self._decisions, self._flow = decisions, decisions.flow
        # Registers that hold 1 once rounding may have decided something that a result depends on.
        self._close_calls: list[Register] = []
        self._nested_close_call: Register | None = None  # one state serves all arms and loops
        self._format = builder.format
        self.errors: dict[Register, Register] = {}  # a value that is missing here is exact

    def start_noise(self) -> None:
        """Before the first loop."""
        self._noise = self._emit.state(_GOLDEN)

    def advance_noise(self) -> None:
        """At the start of each pass."""
        emit, noise = self._emit, self._noise
        squared = emit("mul", emit("mul", noise, noise), emit.constant(_CHAOS))
        emit.advance(noise, emit("sub", emit.constant(1.0), squared))

    def carried_on(self, source: Register) -> Register:
        """The error that a state takes to the next pass.

        With the same weights in every pass, the errors of an alternating series would cancel as its terms do.
        """
        emit, error = self._emit, self.error_of(source)
        if source not in self.errors or not emit.loop_depth:
            return error
        return emit("add", error, emit("mul", source, self._noise))

    def error_of(self, register: Register) -> Register:
        return self.errors[register] if register in self.errors else self._emit.constant(0.0)

    def follow(self, operation: Operation) -> None:
        self._follow_error(operation)
        site, operands = operation.target, operation.operands
        if site in self._decisions.steering and not self._decisions.whole_numbers.issuperset(operands):
            self._follow_decision(operation)

    def _follow_decision(self, operation: Operation) -> None:
        emit, name = self._emit, operation.operator
        sources = {"mod": [operation.target], "copysign": operation.operands[1:]}.get(name, operation.operands)
        if self.errors.keys().isdisjoint(operation.operands):
            return
        if name == "finite":
            is_clear = operation.target
        else:
            error = reduce(partial(emit, "add"), [emit("abs", self.error_of(source)) for source in sources])
            reach = emit("mul", error, emit.constant(_CLOSE * self._format.unit))
            names = OPERATORS[name].names(operation.operands, operation.target)
            gap = evaluate(formula(_GAPS[name]), names, emit, emit.constant)
            is_clear = emit("or", emit("gt", gap, reach), emit("eq", error, emit.constant(0.0)))
            if operation.target in self._decisions.stopping:
                widest = emit.state(0.0)
                emit.advance(widest, emit("max", widest, gap))
                has_converged = emit("le", reach, emit("mul", widest, emit.constant(self._decisions.converged)))
                is_clear = emit("or", is_clear, has_converged)
        if not emit.depth:
            self._close_calls.append(emit("select", is_clear, emit.constant(0.0), emit.constant(1.0)))
            return
        if (state := self._nested_close_call) is None:
            state = self._nested_close_call = emit.state(0.0)
            self._close_calls.append(state)
        emit.advance(state, emit("select", is_clear, state, emit.constant(1.0)))

    def close_call(self) -> Register:
        """At the end of the run: 1 if there was one, of which the estimates say nothing."""
        return reduce(partial(self._emit, "max"), self._close_calls, self._emit.constant(0.0))

    def _follow_error(self, operation: Operation) -> None:
        facts, emit = OPERATORS[operation.operator], self._emit
        if facts.whole or facts.gives_truth:
            return
        if operation.operator == "select":
            truth, *values = operation.operands
            self.errors[operation.target] = emit("select", truth, *map(self.error_of, values))
            return
        terms = self._inherited(operation)
        if operation.operator == "flush":
            terms.append(emit("div", emit("sub", operation.target, *operation.operands), self._unit()))
        if not facts.exact:
            terms.append(self._own_rounding(operation))
        if not emit.loop_depth:
            terms = [emit("abs", term) for term in terms]
            if facts.may_underflow:
                format = facts.rounds_to or self._format
                terms.append(emit.constant(format.smallest_normal * (format.unit / self._format.unit)))
        if terms:
            total = terms[0]
            for term in terms[1:]:
                total = emit("add", total, term)
            self.errors[operation.target] = total

    def _own_rounding(self, operation: Operation) -> Register:
        facts = OPERATORS[operation.operator]
        coarseness = (facts.rounds_to or self._format).unit / self._format.unit
        if facts.library:
            coarseness = min(facts.library.ulps, _MOST_ULPS) / _USUAL_ULPS * F64.unit / self._format.unit
        if not self._emit.loop_depth and coarseness <= 1:
            return operation.target
        # Unlike weights keep the errors of two like terms from cancelling.
        weight = (0.5 + operation.target * _GOLDEN % 1) * (-1) ** operation.target if self._emit.loop_depth else 1
        return self._emit("mul", operation.target, self._emit.constant(weight * max(coarseness, 1)))

    def _inherited(self, operation: Operation) -> list[Register]:
        name, operands, emit = operation.operator, operation.operands, self._emit
        inexact = [position for position, operand in enumerate(operands) if operand in self.errors]
        if not inexact:
            return []
        if name in ("min", "max"):
            return [self._chosen_error(operation)]
        terms = [self._carried(operation, position, self.errors[operands[position]]) for position in inexact]
        is_square = name == "pow" and self._flow.constant(operands[1]) == 2
        if not emit.loop_depth and (is_square or (name in ("mul", "fusable", "fused") and inexact[:2] == [0, 1])):
            # The product of two values that have cancelled to zero has no first-order error.
            first, second = (self.errors[operands[position]] for position in (inexact[0], inexact[:2][-1]))
            terms.append(emit("mul", emit("mul", first, self._unit()), second))
        return terms

    def _chosen_error(self, operation: Operation) -> Register:
        emit, (a, b) = self._emit, operation.operands
        error_a, error_b = self.error_of(a), self.error_of(b)
        chosen = emit("select", emit("eq", operation.target, a), error_a, error_b)
        if emit.loop_depth:
            return chosen
        either = emit("add", emit("abs", error_a), emit("abs", error_b))
        is_close = emit("le", emit("abs", emit("sub", a, b)), emit("mul", either, self._unit()))
        return emit("select", is_close, either, chosen)

    def _carried(self, operation: Operation, position: int, error: Register) -> Register:
        """One operand's error times the partial derivative."""
        emit, name, value, operands = self._emit, operation.operator, operation.target, operation.operands
        facts, first, last = OPERATORS[name], operands[0], operands[-1]
        match name, position:
            case "div", 0:
                return emit("div", error, last)
            case "div", 1:
                return emit("neg", emit("mul", emit("div", error, self._towards_zero(last, error)), value))
            case "pow", 0 if self._flow.constant(last) == 2:
                return emit("mul", error, emit("add", first, first))
            case "pow", _:
                operands = (self._off_zero(first), last)
            # A value that has saturated shows no derivative, though its operand may be wrong enough to reach one.
            case _ if emit.loop_depth or facts.domain != EVERYTHING or not facts.trend or facts.even:
                pass
            case _ if all(map(math.isfinite, facts.range)):
                operands = (self._towards_zero(first, error),)
                value = emit(name, *operands)
            case _ if facts.growth and math.isfinite(facts.range[0]):
                operands = (emit("add", first, emit("mul", emit("abs", error), self._unit())),)
                value = emit(name, *operands) if "f" in facts.derivatives[0] else value
        derivative = facts.rough_derivative(position)
        if derivative is None:
            return self._by_difference(operation, position, error)
        return self._times(error, derivative, facts.names(operands, value))

    def _by_difference(self, operation: Operation, position: int, error: Register) -> Register:
        """For want of a derivative: how far the value moves when the operand moves by a few times its error."""
        emit, operands = self._emit, list(operation.operands)
        reach = emit.constant(_DIFFERENCE_STEP * self._format.unit)
        operands[position] = emit("add", operands[position], emit("mul", error, reach))
        return emit("div", emit("sub", emit(operation.operator, *operands), operation.target), reach)

    def _times(self, error: Register, derivative: Formula, names: dict[str, Register]) -> Register:
        """Takes the derivative's factors one by one, as it alone may overflow where the product does not."""
        emit = self._emit
        match derivative:
            case 1:
                return error
            case "neg", operand:
                return emit("neg", self._times(error, operand, names))
            case "mul" | "div" as operator, first, second:
                factor = evaluate(second, names, emit, emit.constant)
                factor = self._off_zero(factor) if operator == "div" else factor
                return emit(operator, self._times(error, first, names), factor)
        return emit("mul", error, evaluate(derivative, names, emit, emit.constant))

    def _towards_zero(self, operand: Register, error: Register) -> Register:
        """The smallest size that the exact operand may have. In a loop, where signs matter, the operand itself."""
        emit = self._emit
        if emit.loop_depth:
            return operand
        least = emit("sub", emit("abs", operand), emit("mul", emit("abs", error), self._unit()))
        return emit("max", least, emit.constant(0.0))

    def _off_zero(self, divisor: Register) -> Register:
        """Keeps an error of zero from becoming NaN."""
        return self._emit("add", divisor, self._emit.constant(self._format.smallest_normal))

    def _unit(self) -> Register:
        return self._emit.constant(self._format.unit)
