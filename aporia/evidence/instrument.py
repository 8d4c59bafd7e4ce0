"""Rewrites a model so that each run also yields its margins, drifts and rounding estimates.

Doing this in A-IR gives every executor the same measurements with no code of its own. The model's own
instructions are untouched, and the added ones count as no steps.
"""

import math
from dataclasses import replace

from aporia.evidence.causes import Causes
from aporia.evidence.margins import Candidate, Margin, MarginKind, choose
from aporia.evidence.rounding import RoundingEstimate
from aporia.evidence.slacks import Least, Slacks
from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.executor import Floats
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.dataflow import Dataflow
from aporia.ir.decisions import Decisions
from aporia.ir.formulas import evaluate, formula
from aporia.ir.model import Block, Model, Operation, Register
from aporia.ir.operators import OPERATORS, order_hazards
from aporia.records import record
from aporia.source.spans import Span

_NOISE = 16  # times its rounding estimate
# With no more registers than this, nearly always each candidate becomes a margin, and a draft would be wasted.
_SHORT = 100
# Their values are zero at operands that are not, so that a small error of an operand is a large share of the value.
_CROSSING_ZERO = frozenset(
    {
        "add",
        "sub",
        "fma",
        "fused",
        "sin",
        "cos",
        "tan",
        "ln",
        "log2",
        "log10",
        "lgamma",
        "digamma",
        "besselj",
        "bessely",
    }
)


@record
class Instrumented:
    """The gauges are the margins, then each result's rounding estimate, the mark of a close call, each trace's drift,
    and five for each rule.

    Those five are its least slack, the two sides that gave it, 1 if the run reached the rule at all, and 1 if it has a
    `~` and broke by no more than subnormal noise.
    """

    model: Model
    margins: tuple[Margin, ...]

    @property
    def estimates(self) -> slice:
        return slice(len(self.margins), len(self.margins) + len(self.model.results))

    @property
    def close_call(self) -> int:
        return len(self.margins) + len(self.model.results)

    @property
    def drifts(self) -> slice:
        return slice(self.close_call + 1, self.close_call + 1 + len(self.model.traces))

    def rule_gauges(self, gauges: Floats) -> Floats:
        """As [gauge, point, rule]."""
        return gauges[:, self.drifts.stop :].reshape(len(gauges), len(self.model.rules), 5).transpose(2, 0, 1)


def instrument(model: Model, ranks: bool = True) -> Instrumented:
    """If there are too many margins, it `ranks` them by their enclosures, which needs inputs with narrow ranges."""
    flow = Dataflow(model)
    first = _Instrumenter(model, flow, None, is_draft=model.register_count > _SHORT)
    written = first.run()
    groups = choose(first.candidates, (lambda: Enclosure(written).ranges()) if ranks else None)
    margins = tuple(first.margin(group) for group in groups)
    if first.is_draft or groups != [[index] for index in range(len(first.candidates))]:
        written = _Instrumenter(model, flow, groups).run()
    return Instrumented(written, margins)


class _Instrumenter:
    """Gauges the worst of each group of candidates for margins, or with no `groups` each one. A draft gauges none."""

    def __init__(self, model: Model, flow: Dataflow, groups: list[list[int]] | None, is_draft: bool = False) -> None:
        self.model, self.flow, self.is_draft = model, flow, is_draft
        self.causes = Causes(model, self.flow)
        self.emit = Builder(model.precision, model.units)
        self.rounding = RoundingEstimate(self.emit, Decisions(model, flow))
        self.varying = flow.downstream(range(len(model.inputs)))
        self.candidates: list[Candidate] = []
        self.gauges_each = groups is None and not is_draft
        self.group_of = {index: place for place, group in enumerate(groups or ()) for index in group}
        self.gauges: dict[int, Least] = {}  # by group
        self.gauged: set[tuple[MarginKind, Register]] = set()
        self.slacks = Slacks(self.emit, flow)
        self.closest = [Least(self.emit, (math.inf, math.nan, math.nan, 0.0)) for _ in model.rules]
        nears = [each for each in flow.definitions if getattr(flow.operation(each), "operator", "") == "near"]
        approximate = flow.downstream(nears)
        self.excuses = {
            rule: Least(self.emit, (1.0,))
            for rule, conditions in flow.conditions.items()
            if not approximate.isdisjoint(conditions)
        }
        self.drifts = [self.emit.state(0.0) for _ in model.traces]
        self.conserved = {relation.subject for relation in model.relations if relation.kind == "conserved"}
        self.truths: set[Register] = set()
        self.calls: ir.Calls = ()  # of the instruction in hand

    def run(self) -> Model:
        if self.model.loops:
            self.rounding.start_noise()
        self.rewrite(self.model.body)
        for output in self.model.outputs:
            self.gauge_output(output.register, output.span)
        estimates = [self.rounding.error_of(result.register) for result in self.model.results]
        estimates.append(self.rounding.close_call())
        rules: list[Register] = []
        for rule, closest in enumerate(self.closest):
            rules += closest.at_end()
            rules += self.excuses[rule].at_end() if rule in self.excuses else [self.emit.constant(0.0)]
        margins = [self.gauges[place].at_end()[0] for place in range(len(self.gauges))]
        return self.emit.finish(self.model, gauges=(*margins, *estimates, *self.drifts, *rules))

    def margin(self, group: list[int]) -> Margin:
        first, *others = members = [self.candidates[index] for index in group]
        cause = first.cause if all(other.cause == first.cause for other in others) else None
        abouts = tuple(member.about for member in members)
        return Margin(first.kind, first.span, self.flow.inputs_of(*abouts), cause, abouts, first.in_loop)

    def rewrite(self, block: Block) -> None:
        emit, rounding = self.emit, self.rounding
        for instruction in block:
            self.calls = instruction.calls
            if not isinstance(instruction, ir.Branch | ir.Loop):
                emit.block.append(instruction)
            match instruction:
                case ir.Constant(target, value) if isinstance(value, bool):
                    self.truths.add(target)
                case Operation():
                    if not self.is_draft:
                        rounding.follow(instruction)
                    self.gauge_operation(instruction)
                case ir.Copy(target, source) if source in self.truths:
                    self.truths.add(target)
                    self.slacks[target] = emit.copy(self.slacks.of(source))
                case ir.Copy(target, source):
                    rounding.errors[target] = emit.copy(rounding.error_of(source))
                case ir.Advance(target, source) if target in self.truths:
                    emit.advance(self.slacks[target], self.slacks.of(source))
                case ir.Advance(target, source):
                    emit.advance(rounding.errors[target], rounding.carried_on(source))
                case ir.Branch():
                    self.rewrite_branch(instruction)
                case ir.Loop():
                    with emit.nested(is_loop=True) as body:
                        rounding.advance_noise()
                        self.rewrite(instruction.body)
                        if (test := instruction.test) is not None and test in self.slacks:
                            self.gauge(MarginKind.SEAM, self.slacks[test], test, instruction.span)
                    emit.block.append(replace(instruction, body=tuple(body)))
                case ir.Require() | ir.Guard():
                    self.gauge_test(instruction, instruction.condition, True)
                    if isinstance(instruction, ir.Require) and not self.is_draft:
                        self.follow_rule(instruction)
                case ir.Assume(condition, span):
                    self.gauge_condition(MarginKind.ASSUMPTION, condition, True, span)
                case ir.Watch(trace, source) if trace in self.conserved:
                    self.follow_drift(self.drifts[trace], source)

    def rewrite_branch(self, branch: ir.Branch) -> None:
        emit = self.emit
        if branch.condition in self.slacks:
            self.gauge(MarginKind.SEAM, self.slacks[branch.condition], branch.condition, branch.span)
        # A test that always fails, as a `raise` does, is as near as the arm that it stands in.
        for arm, outcome in ((branch.then, False), (branch.otherwise, True)):
            for test in arm.body:
                if isinstance(test, ir.Require | ir.Guard) and self.flow.constant(test.condition) == 0:
                    self.gauge_test(test, branch.condition, outcome)
        # One register carries out of the arms the slack of a truth value, or the error of a number.
        carried = emit.state(0.0)
        arms = []
        for arm in (branch.then, branch.otherwise):
            with emit.nested() as body:
                self.rewrite(arm.body)
                is_truth = arm.value in self.truths
                emit.advance(carried, self.slacks.of(arm.value) if is_truth else self.rounding.error_of(arm.value))
            arms.append(ir.Arm(tuple(body), arm.value))
        emit.block.append(replace(branch, then=arms[0], otherwise=arms[1]))
        if is_truth:
            self.truths.add(branch.target)
        (self.slacks if is_truth else self.rounding.errors)[branch.target] = carried

    def follow_drift(self, drift: Register, value: Register) -> None:
        emit = self.emit
        zero, one = emit.constant(0.0), emit.constant(1.0)
        first, size, started = emit.state(0.0), emit.state(1.0), emit.state(0.0)
        # A first value that is no more than its own rounding is zero, and drift from zero is absolute.
        noise = emit("mul", emit("abs", self.rounding.error_of(value)), emit.constant(_NOISE * emit.format.unit))
        own_size = emit("select", emit("le", emit("abs", value), noise), one, value)
        is_first = emit("eq", started, zero)
        emit.advance(first, emit("select", is_first, value, first))
        emit.advance(size, emit("select", is_first, own_size, size))
        emit.advance(started, one)
        emit.advance(drift, emit("max", drift, emit("abs", emit("div", emit("sub", value, first), size))))

    def follow_rule(self, test: ir.Require) -> None:
        emit = self.emit
        sides = self.slacks.sides(test.condition) or tuple(map(emit.constant, (math.inf, math.nan, math.nan)))
        kept = [emit.copy(side) if side in self.flow.advances else side for side in sides]
        self.closest[test.rule].take((*kept, emit.constant(1.0)))
        if test.rule in self.excuses:
            holds = self.slacks.lenient(test.condition)
            self.excuses[test.rule].take((emit("select", holds, emit.constant(1.0), emit.constant(0.0)),))

    def gauge_test(self, test: ir.Require | ir.Guard, condition: Register, outcome: bool) -> None:
        """The test fails unless the condition has this outcome."""
        if isinstance(test, ir.Require):
            cause = self.causes.column("rule", test.rule)
        elif test.value is not None and (failing := self.flow.operation(test.value)) and failing.operator != "select":
            return  # the operation's own margins lead there
        else:
            cause = self.causes.column("raised", test.error)
        self.gauge_condition(MarginKind.RULE, condition, outcome, test.span, cause)

    def gauge_condition(
        self, kind: MarginKind, condition: Register, outcome: bool, span: Span, cause: int | None = None
    ) -> None:
        for part, wanted in self.flow.demands(condition, outcome):
            test = self.flow.operation(part)
            if cause is not None and test and test.operator == ("ne" if wanted else "eq"):
                # It fails at a single value, which a change of sign gives away and a distance does not.
                self.gauge(MarginKind.POLE, self.emit("sub", *test.operands), part, span, cause)
            elif part in self.slacks:
                self.gauge(
                    kind, self.slacks[part] if wanted else self.emit("neg", self.slacks[part]), part, span, cause
                )

    def gauge_operation(self, operation: Operation) -> None:
        emit, name, span = self.emit, operation.operator, operation.span
        facts = OPERATORS[name]
        (lo, hi), argument = facts.domain, operation.operands[facts.argument]

        def computed(text: str) -> Register:
            value: Register = evaluate(formula(text), facts.names(operation.operands), emit, emit.constant)
            return value

        if facts.gives_truth:
            self.truths.add(operation.target)
            self.slacks.follow(operation)
        elif math.isfinite(hi):
            reach = emit("abs", argument) if lo == -hi else argument
            self.gauge(MarginKind.DOMAIN, emit("sub", emit.constant(hi), reach), argument, span)
        elif math.isfinite(lo):
            self.gauge(MarginKind.DOMAIN, emit("sub", argument, emit.constant(lo)) if lo else argument, argument, span)
        elif facts.poles.gap:
            self.gauge(MarginKind.POLE, computed(facts.poles.gap), argument, span)
        elif facts.order is not None:
            exponent = self.flow.constant(operation.operands[facts.order])
            needs_sign, has_pole = (True, True) if exponent is None else order_hazards(exponent, exponent)
            if needs_sign or has_pole:
                self.gauge(MarginKind.DOMAIN if needs_sign else MarginKind.POLE, argument, argument, span)
        if facts.growth:
            ceiling = emit.constant(math.log(emit.format.largest))
            self.gauge(MarginKind.DOMAIN, emit("sub", ceiling, computed(facts.growth)), argument, span)
        if name == "mod" or (facts.whole and facts.jumps and not facts.flattens):
            steps = argument if facts.whole else emit("div", *operation.operands)
            # Negated, so that of a loop's passes it is the furthest along that counts.
            offset = emit.constant(0.5 if name == "round" else 0.0)
            self.gauge(MarginKind.STEP, emit("sub", offset, steps), operation.target, span)
        if not emit.loop_depth:
            self.gauge_features(operation)

    def gauge_features(self, operation: Operation) -> None:
        """Places where nothing need fail, but a formula changes its behaviour."""
        emit, name, span = self.emit, operation.operator, operation.span
        first, value = operation.operands[0], operation.target
        if name in _CROSSING_ZERO:
            self.gauge(MarginKind.CANCELLATION, value, value, span)
        elif name in ("min", "max"):
            self.gauge(MarginKind.SEAM, emit("sub", *operation.operands), value, span)
        elif (cut := OPERATORS[name].cut) and self.model.relations:
            names = OPERATORS[name].names(operation.operands)
            across, is_beside = (evaluate(formula(text), names, emit, emit.constant) for text in cut)
            self.gauge(MarginKind.SEAM, emit("select", is_beside, across, emit.constant(math.inf)), across, span)
        elif OPERATORS[name].flattens:
            self.gauge(MarginKind.PEAK, first, first, span)

    def gauge_output(self, value: Register, span: Span) -> None:
        """Outside code shows no operands, but roots and logarithms fail beside a zero, and quotients at a peak."""
        self.gauge(MarginKind.PEAK, value, value, span)
        self.gauge(MarginKind.PEAK, self.emit("div", self.emit.constant(1.0), value), value, span)

    def gauge(self, kind: MarginKind, value: Register, about: Register, span: Span, cause: int | None = None) -> None:
        """Report `value` as a margin: in a loop, the worst of its passes; if it is never reached, infinity."""
        if (kind, value) in self.gauged or about not in self.varying:
            return
        self.gauged.add((kind, value))
        definition = self.flow.definitions.get(about)
        origin = (definition.span, definition.calls) if definition and cause is not None else (span, self.calls)
        self.candidates.append(Candidate(kind, value, about, span, cause, origin, self.emit.loop_depth > 0))
        index = len(self.candidates) - 1
        if (place := index if self.gauges_each else self.group_of.get(index)) is None:
            return
        least = self.gauges.setdefault(place, Least(self.emit, (math.inf,), kind.two_sided))
        least.take((self.emit.copy(value) if about in self.flow.advances else value,))
