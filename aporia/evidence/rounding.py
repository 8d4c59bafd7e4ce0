"""A running estimate of each value's rounding error, written as further instructions.

An operation's error is its own rounding plus its operands' errors times its partial derivatives, which is to
say their condition numbers. Errors are kept in units of the rounding unit, so that they underflow no sooner
than the values. Outside loops the terms add up by size, which gives a first-order bound. Inside loops they keep
their signs, because a bound grows exponentially on an oscillator whose real error does not.

The estimate only steers, and spares points that are plainly accurate. Only the exact reference reports one.
"""

import math
from collections.abc import Callable

from aporia.ir.builder import Builder
from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Operation, Register
from aporia.ir.operators import OPERATORS

# The exact value takes the same roundings to whole numbers, so these leave no error behind.
_WHOLE = frozenset({"floor", "ceil", "round", "trunc", "sign"})
_EXACT = frozenset({"neg", "abs", "min", "max", "mod"})
_MAY_UNDERFLOW = frozenset({"mul", "div", "pow", "exp", "erfc", "gamma", "fma"})
_GOLDEN = (math.sqrt(5) - 1) / 2


class RoundingEstimate:
    def __init__(self, builder: Builder, flow: Dataflow) -> None:
        self._emit = builder
        self._flow = flow
        self.errors: dict[Register, Register] = {}  # a value that is missing here is exact

    def error_of(self, register: Register) -> Register:
        return self.errors[register] if register in self.errors else self._emit.constant(0.0)

    def follow(self, operation: Operation) -> None:
        name, emit = operation.operator, self._emit
        if name in _WHOLE or OPERATORS[name].gives_truth:
            return
        if name == "select":
            truth, *values = operation.operands
            self.errors[operation.target] = emit("select", truth, *map(self.error_of, values))
            return
        terms = self._inherited(operation)
        if name not in _EXACT:
            terms.append(self._own_rounding(operation))
        if not emit.loop_depth:
            terms = [emit("abs", term) for term in terms]
            if name in _MAY_UNDERFLOW:
                terms.append(emit.constant(emit.format.smallest_normal))
        if terms:
            total = terms[0]
            for term in terms[1:]:
                total = emit("add", total, term)
            self.errors[operation.target] = total

    def _own_rounding(self, operation: Operation) -> Register:
        if not self._emit.loop_depth:
            return operation.target
        # Unlike weights keep the errors of two like terms from cancelling.
        weight = (0.5 + operation.target * _GOLDEN % 1) * (-1) ** operation.target
        return self._emit("mul", operation.target, self._emit.constant(weight))

    def _inherited(self, operation: Operation) -> list[Register]:
        name, operands, emit = operation.operator, operation.operands, self._emit
        inexact = [position for position, operand in enumerate(operands) if operand in self.errors]
        if not inexact:
            return []
        if name in ("min", "max"):
            return [self._chosen_error(operation)]
        terms = [self._carried(operation, position, self.errors[operands[position]]) for position in inexact]
        is_square = name == "pow" and self._flow.constant(operands[1]) == 2
        if not emit.loop_depth and (is_square or (name == "mul" and len(inexact) == 2)):
            # The product of two values that have cancelled to zero has no first-order error.
            first, second = (self.errors[operands[position]] for position in (inexact[0], inexact[-1]))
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
        emit, value, operands = self._emit, operation.target, operation.operands
        operand, other = operands[position], operands[min(1 - position, len(operands) - 1)]
        match operation.operator, position:
            case ("add", _) | ("sub" | "mod", 0) | ("fma", 2):
                return error
            case ("sub", 1) | ("neg", _):
                return emit("neg", error)
            case "abs", _:
                return emit("select", emit("lt", operand, emit.constant(0.0)), emit("neg", error), error)
            case "mul" | "fma", _:
                return emit("mul", error, other)
            case "div", 0:
                return emit("div", error, other)
            case "div", 1:
                return emit("neg", emit("mul", emit("div", error, self._towards_zero(operand, error)), value))
            case "mod", 1:
                return emit("mul", error, emit("div", emit("sub", value, other), operand))
            case "pow", 0:
                if self._flow.constant(other) == 2:
                    return emit("mul", error, emit("add", operand, operand))
                lower = emit("pow", self._off_zero(operand), emit("sub", other, emit.constant(1.0)))
                return emit("mul", emit("mul", error, lower), other)
            case "pow", 1:
                return emit("mul", emit("mul", error, value), emit("ln", self._off_zero(emit("abs", other))))
            case "hypot", _:
                return emit("mul", error, emit("div", operand, self._off_zero(value)))
            case "atan2", _:
                radius = self._off_zero(emit("hypot", *operands))
                turned = emit("div", emit("mul", error, emit("div", other, radius)), radius)
                return emit("neg", turned) if position else turned
        name = operation.operator
        # A value that has saturated shows no slope, though its operand may be wrong enough to reach where there is one.
        if name in ("exp", "expm1") and not emit.loop_depth:
            return emit("mul", error, emit("exp", emit("add", operand, emit("mul", emit("abs", error), self._unit()))))
        if name in ("tanh", "erf", "erfc", "atan") and not emit.loop_depth:
            operand = self._towards_zero(operand, error)
            value = emit(name, operand)
        if name in _SLOPES:
            return emit("mul", error, _SLOPES[name](emit, operand, value))
        return emit("div", error, self._off_zero(_INVERSE_SLOPES[name](emit, operand, value)))

    def _towards_zero(self, operand: Register, error: Register) -> Register:
        """The smallest size that the exact operand may have. In a loop, where signs matter, the operand itself."""
        emit = self._emit
        if emit.loop_depth:
            return operand
        least = emit("sub", emit("abs", operand), emit("mul", emit("abs", error), self._unit()))
        return emit("max", least, emit.constant(0.0))

    def _off_zero(self, divisor: Register) -> Register:
        """Keeps an error of zero from becoming NaN."""
        return self._emit("add", divisor, self._emit.constant(self._emit.format.smallest_normal))

    def _unit(self) -> Register:
        return self._emit.constant(self._emit.format.unit)


Slope = Callable[[Builder, Register, Register], Register]  # from the operand x and the value y


def _one_minus_square(emit: Builder, x: Register) -> Register:
    return emit("sub", emit.constant(1.0), emit("mul", x, x))


def _bell(emit: Builder, x: Register, height: float) -> Register:
    return emit("mul", emit.constant(height), emit("exp", emit("neg", emit("mul", x, x))))


def _digamma(emit: Builder, x: Register) -> Register:
    """Right in size: the logarithm for large x, and the nearest pole."""
    pole = emit("min", emit("round", x), emit.constant(0.0))
    return emit("sub", emit("log1p", emit("abs", x)), emit("div", emit.constant(1.0), emit("sub", x, pole)))


_SLOPES: dict[str, Slope] = {
    "exp": lambda emit, x, y: y,
    "expm1": lambda emit, x, y: emit("add", y, emit.constant(1.0)),
    "sin": lambda emit, x, y: emit("cos", x),
    "cos": lambda emit, x, y: emit("neg", emit("sin", x)),
    "tan": lambda emit, x, y: emit("add", emit.constant(1.0), emit("mul", y, y)),
    "sinh": lambda emit, x, y: emit("cosh", x),
    "cosh": lambda emit, x, y: emit("sinh", x),
    "tanh": lambda emit, x, y: _one_minus_square(emit, y),
    "erf": lambda emit, x, y: _bell(emit, x, 2 / math.sqrt(math.pi)),
    "erfc": lambda emit, x, y: _bell(emit, x, -2 / math.sqrt(math.pi)),
    "gamma": lambda emit, x, y: emit("mul", y, _digamma(emit, x)),
    "lgamma": lambda emit, x, y: _digamma(emit, x),
}

_INVERSE_SLOPES: dict[str, Slope] = {
    "sqrt": lambda emit, x, y: emit("add", y, y),
    "cbrt": lambda emit, x, y: emit("mul", emit.constant(3.0), emit("mul", y, y)),
    "ln": lambda emit, x, y: x,
    "log1p": lambda emit, x, y: emit("add", x, emit.constant(1.0)),
    "log2": lambda emit, x, y: emit("mul", x, emit.constant(math.log(2))),
    "log10": lambda emit, x, y: emit("mul", x, emit.constant(math.log(10))),
    "asin": lambda emit, x, y: emit("sqrt", _one_minus_square(emit, x)),
    "acos": lambda emit, x, y: emit("neg", emit("sqrt", _one_minus_square(emit, x))),
    "atan": lambda emit, x, y: emit("add", emit.constant(1.0), emit("mul", x, x)),
    "asinh": lambda emit, x, y: emit("hypot", x, emit.constant(1.0)),
    "acosh": lambda emit, x, y: emit("sinh", y),
    "atanh": lambda emit, x, y: _one_minus_square(emit, x),
}
