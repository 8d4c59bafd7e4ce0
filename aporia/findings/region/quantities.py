"""Looks for one quantity whose value parts the failing points from the passing ones: `dt * c / j > 2`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aporia.atlas.combinations import products, sums
from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.execute.floats.batch import BatchExecutor
from aporia.execute.plan import advanced, has_effects, read, written
from aporia.findings.model_text import excerpt
from aporia.findings.region.boxes import Limit, edge
from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Block, Branch, Constant, Copy, Instruction, Loop, Model, Operation, Register
from aporia.ir.operators import OPERATORS
from aporia.source.spans import split_lines

# With fewer points on either side, some quantity would part them by chance.
FEWEST_POINTS = 12
MOST_QUANTITIES = 64
# A longer expression is no simpler than a box.
LONGEST_TEXT = 40
MOST_TERMS = 16
# Products of powers are tried for at most this many inputs.
MOST_FACTORS = 4
# A quantity that is not computed as the model computes it may differ by rounding, as may the edge of a rule.
_BLUR = 1e-9


@dataclass(frozen=True)
class _Quantity:
    text: str
    unit: str
    values: Floats  # at each observation


class Quantities:
    """The values that the model computes from its inputs alone, at every observation. Worked out on first use."""

    def __init__(self, model: Model, flow: Dataflow, source: str, points: Floats, checkpoint: Checkpoint) -> None:
        self.executions = 0
        self._model = model
        self._flow = flow
        self._source = source
        self._points = points
        self._checkpoint = checkpoint

    def deciding(
        self, failing: Bools, passing: Bools, inputs: list[int], about: list[Register], execute: bool
    ) -> Limit | None:
        """`inputs` are those that matter. `about` is what fails, and would itself be an answer that says nothing."""
        if min(np.count_nonzero(failing), np.count_nonzero(passing)) < FEWEST_POINTS:
            return None
        feeding = self._flow.upstream(about)
        tests = [self._flow.operation(part) for register in about for part in self._flow.conjuncts(register)]
        compared = {operand for test in tests if test and not self._is_number(test.target) for operand in test.operands}
        own = [
            quantity
            for register, quantity in (self._computed.items() if execute else ())
            if (register in feeding or not about) and register not in compared and register not in about
        ]
        limits = [limit for quantity in own if (limit := _parting(quantity, failing, passing))]
        limits = limits or [
            limit for each in self._combined(inputs, failing, passing) if (limit := _parting(each, failing, passing))
        ]
        return min(limits, key=lambda limit: (None not in (limit.lo, limit.hi), len(str(limit))), default=None)

    @cached_property
    def _computed(self) -> dict[Register, _Quantity]:
        model = self._model
        body = _invariant(model.body, set(range(len(model.inputs))), set(self._flow.advances))
        names = {variable.register: variable.name for variable in reversed(model.variables)}
        # `clamp`, `lerp` and `to` are several operations at one span, of which the last is the value.
        at_span = {each.span: each for each in body if isinstance(each, Operation | Branch) and not each.calls}
        unnamed = [each.target for each in list(at_span.values())[: 4 * MOST_QUANTITIES] if self._is_brief(each)]
        available = {each.target for each in body if isinstance(each, Operation | Copy | Branch)}
        chosen = [
            register
            for register in list(dict.fromkeys([*names, *unnamed]))[: 4 * MOST_QUANTITIES]
            if register in available and self._is_number(register) and len(self._flow.inputs_of(register)) > 1
        ][:MOST_QUANTITIES]
        if not chosen:
            return {}
        bare = replace(
            model, body=body, outputs=(), results=(), rules=(), relations=(), traces=(), gauges=tuple(chosen)
        )
        values = BatchExecutor(bare, self._checkpoint).execute(self._points).gauges
        self.executions += len(self._points)
        lines = split_lines(self._source)
        return {
            register: _Quantity(
                names.get(register) or excerpt(lines, self._flow.definitions[register].span, LONGEST_TEXT),
                model.units[register],
                values[:, column],
            )
            for column, register in enumerate(chosen)
        }

    def _is_brief(self, instruction: Operation | Branch) -> bool:
        line, column, end_line, end_column, _ = instruction.span
        is_short = line == end_line and end_column - column <= LONGEST_TEXT
        return is_short and len(self._flow.upstream([instruction.target])) <= MOST_TERMS

    def _is_number(self, register: Register) -> bool:
        match self._flow.definitions.get(register):
            case Operation(_, name):
                return not OPERATORS[name].gives_truth
            case Constant(_, value):
                return not isinstance(value, bool)
            case Copy(_, source):
                return self._is_number(source)
            case Branch(_, _, then):
                return self._is_number(then.value)
        return True

    def _combined(self, inputs: list[int], failing: Bools, passing: Bools) -> Iterator[_Quantity]:
        """Differences and sums of like inputs, and products of powers, which a loop or outside code may hide."""
        specs = self._model.inputs
        if 2 <= len(inputs) <= MOST_FACTORS:
            absolute = [index for index in inputs if not specs[index].zero_offset]
            # Most fail on a handful of points, which is far quicker to see than on all.
            bad, good = (self._points[chosen][:: max(chosen.sum() // 64, 1)] for chosen in (failing, passing))
            for each in sums(specs, absolute) + products(specs, inputs):
                low, high, others = (values := each.values(bad)).min(), values.max(), each.values(good)
                if not ((others > low + _BLUR * abs(low)) & (others < high - _BLUR * abs(high))).any():
                    yield _Quantity(each.text(specs), each.unit(specs), each.values(self._points))


def _invariant(block: Block, known: set[Register], states: set[Register]) -> Block:
    """The instructions that need only the inputs, lifted out of their loops. Adds what they define to `known`."""
    kept: list[Instruction] = []
    for instruction in block:
        if isinstance(instruction, Loop):
            kept += _invariant(instruction.body, known, states)
        elif isinstance(instruction, Constant | Operation | Copy | Branch) and instruction.target not in states:
            defined = written((instruction,))
            is_pure = not (has_effects((instruction,)) or advanced((instruction,)))
            if is_pure and read((instruction,)) - defined <= known:
                kept.append(instruction)
                known.add(instruction.target)
    return tuple(kept)


def _parting(quantity: _Quantity, failing: Bools, passing: Bools) -> Limit | None:
    """The stretch of values that holds every failing point, if no passing point lies in it."""
    bad, good = quantity.values[failing], quantity.values[passing]
    lo, hi = float(bad.min()), float(bad.max())
    if np.isnan(lo) or np.isnan(good).any():
        return None
    inner_lo, inner_hi = (end + way * _BLUR * abs(end) if np.isfinite(end) else end for end, way in ((lo, 1), (hi, -1)))
    if inner_lo > inner_hi:
        inner_lo, inner_hi = lo, hi
    if ((good >= inner_lo) & (good <= inner_hi)).any():
        return None
    bounds: list[tuple[float | None, bool]] = []
    for end, others, way in ((lo, good[good < inner_lo], -1), (hi, good[good > inner_hi], 1)):
        if not len(others):
            bounds.append((None, False))
        elif not np.isfinite(end):
            return None
        elif lo == hi:
            bounds.append((end, False))
        else:
            first = float(others.min() if way > 0 else others.max())
            is_blurred = way * (first - end) <= _BLUR * abs(end)
            start, stop = (end - way * _BLUR * abs(end), end + way * _BLUR * abs(end)) if is_blurred else (end, first)
            bound = edge(start, stop, np.inf)[0]
            bounds.append((bound, not (way * (bad - bound) >= 0).any() or bool((good == bound).any())))
    (low, open_lo), (high, open_hi) = bounds
    return Limit(quantity.text, quantity.unit, low, high, open_lo, open_hi, hi - lo)
