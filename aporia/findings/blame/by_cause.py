"""Diagnoses a cause at one witness, running it again where that is allowed and can be afforded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from aporia.evidence.causes import Cause
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.evidence.relations import companion_of
from aporia.execute.executor import Checkpoint, Runs
from aporia.execute.external.around import AroundReference
from aporia.findings.blame.arithmetic import blame_loss, blame_non_finite, through_branches
from aporia.findings.blame.diagnosis import Diagnosis, in_pass
from aporia.findings.blame.endings import blame_guard, blame_loop
from aporia.findings.blame.gradients import blame_gradient
from aporia.findings.blame.recorder import Recorder, Recording, Watched, thinned_traces, trace_room, watched_in
from aporia.findings.blame.relations import blame_relation
from aporia.findings.blame.rules import (
    blame_close_call,
    blame_lenient_assume,
    blame_rule,
    blame_turn,
    deciding_comparison,
)
from aporia.findings.blame.step import Step, spelled
from aporia.findings.blame.values import element_named, shortfall, summarised, values_read
from aporia.findings.finding import TraceValues, Value
from aporia.findings.model_text import lost_digits, point_text, right_digits, short, with_unit
from aporia.findings.number_text import apart, number, percent
from aporia.findings.witnesses import Witness
from aporia.ir.decisions import precision_of
from aporia.ir.formats import FORMATS
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Advance, Model, Named, Relation, Watch, walk

# Recording takes some 5 microseconds a step, so these come to about two seconds for all of a report's findings.
RECORDED_STEPS = 400_000
# What the first may take alone, so that a long simulation still has its loudest finding explained.
LONGEST_RECORDING = 1_000_000
# A recording holds the whole model's values, and each costs at least as much as this many steps.
_LEAST_STEPS = 4000
# What makes under this share of an error is not to blame for it.
_HARMLESS = 0.1


def subject_of(model: Model, cause: Cause) -> str:
    """What names a cause in a way that outlasts an edit elsewhere in the model."""
    if cause.kind in ("rule", "relation"):
        return (model.rules if cause.kind == "rule" else model.relations)[cause.index].text
    if cause.kind == "raised" and cause.index < len(model.errors):
        return model.errors[cause.index].exception
    return subject_name(model, cause)


def subject_name(model: Model, cause: Cause) -> str:
    subject = _subject(model, cause)
    return subject.name if subject else ""


def subject_array(model: Model, cause: Cause) -> str:
    subject = _subject(model, cause)
    return subject.array if subject else ""


def _subject(model: Model, cause: Cause) -> Named | None:
    """The result or the trace that a cause is about, if it is about one."""
    if cause.kind == "relation":
        relation = model.relations[cause.index]
        return (model.traces if relation.kind == "conserved" else model.results)[relation.subject]
    return model.results[cause.index] if cause.kind in ("non-finite", "inaccurate", "anomaly") else None


class Diagnoser:
    def __init__(self, observer: Observer, execute: bool, checkpoint: Checkpoint) -> None:
        self.model = observer.model
        self.flow = observer.flow
        self.executions = 0
        self.recordings: dict[Point, Recording] = {}
        self._observer = observer
        self._execute = execute
        self._checkpoint = checkpoint
        self._tools = observer.ledger.instruments
        self._steps_left = RECORDED_STEPS
        self._diagnoses: dict[tuple[Cause, Point], Diagnosis] = {}
        self._reruns: dict[Point, Runs] = {}

    def diagnose(self, cause: Cause, witness: Witness) -> Diagnosis:
        if (cause, witness.point) not in self._diagnoses:
            found, run = self._diagnose(cause, witness), self.recordings.get(witness.point)
            if run and found.culprit == "model" and cause.provable:
                found = self._past_close_calls(found, cause, witness, run)
            self._diagnoses[cause, witness.point] = found
        return self._diagnoses[cause, witness.point]

    def _past_close_calls(self, found: Diagnosis, cause: Cause, witness: Witness, run: Recording) -> Diagnosis:
        """A turn that rounding decided is to blame only if the run passes when it takes the right one."""
        if run.lenient_assume:
            return blame_lenient_assume(found, run.lenient_assume)
        feeding = self.flow.upstream(cause.registers)
        if not (step := next((step for register, step in run.close_calls.items() if register in feeding), None)):
            return found
        self._charge(witness)
        is_harmless = self._recorder.record(self._row(witness.point), true_way=True).fails_by(cause)
        return found if is_harmless else blame_close_call(found, step)

    def _diagnose(self, cause: Cause, witness: Witness) -> Diagnosis:
        base = Diagnosis(cause.span, subject=subject_name(self.model, cause))
        match cause.kind:
            case "raised" if cause.index < len(self.model.errors):
                return blame_guard(base, self.model.errors[cause.index], self._record(witness))
            case "raised":
                error = witness.observer.errors.get(witness.id, "")
                return replace(base, headline="the code raises", reason=error.partition("\n")[0], blame=error)
            case "step-limit":
                blame = f"would take over {STEP_LIMIT:,} steps"
                return replace(base, headline=f"a run exceeds {STEP_LIMIT:,} steps", blame=blame, culprit="model")
            case "non-finite":
                return self._non_finite(base, cause.index, witness)
            case "rule" if cause.gradient:
                return self._gradient(base, cause.index, witness)
            case "rule":
                return self._rule(base, cause.index, witness)
            case "loop":
                base = replace(base, headline="the loop does not converge", blame="reaches its cap")
                passes = run.unconverged.get(cause.index) if (run := self._record(witness)) else None
                return blame_loop(base, passes, self.model.precision) if passes else base
            case "inaccurate":
                return self._inaccurate(base, cause.index, witness)
            case "anomaly":
                return self._anomaly(base, cause.index, witness)
        relation = self.model.relations[cause.index]
        notes = (f"the check says: {relation.note}",) if relation.note else ()
        base = replace(base, headline=f"{relation.text} fails", notes=notes)
        return (self._drift if relation.kind == "conserved" else self._relation)(base, relation, witness)

    def values(self, witness: Witness, diagnosis: Diagnosis) -> tuple[Value, ...]:
        if run := self.recordings.get(witness.point):
            return summarised(self.model, run.values(diagnosis.pass_number, diagnosis.calls))
        exacts = witness.observer.observations.exact([witness.id], range(len(self.model.results)))[0].tolist()
        values = [
            Value(each.name, self.model.units[each.register], each.span, value, None if math.isnan(exact) else exact)
            for each, value, exact in zip(self.model.results, witness.results, exacts, strict=True)
        ]
        return summarised(self.model, values)

    def traces(self, witness: Witness) -> tuple[TraceValues, ...]:
        return thinned_traces(self.model, watched) if (watched := self._watched(witness)) else ()

    def can_record(self, steps: int) -> bool:
        allowed = self._steps_left if self.recordings else LONGEST_RECORDING
        has_reference = self._tools.reference is not None and (bool(self._around) or not self.model.outputs)
        return self._execute and has_reference and max(steps, _LEAST_STEPS) <= allowed

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder(
            self.model, self._around.backend if self._around else self._tools.executor.name, self._checkpoint
        )

    @property
    def _around(self) -> AroundReference | None:
        return self._tools.reference if isinstance(self._tools.reference, AroundReference) else None

    def _row(self, point: Point) -> Sequence[float]:
        """With the outputs, if there are any."""
        return self._around.rows(np.array([point]))[0].tolist() if self._around else point

    def _record(self, witness: Witness, point: Point | None = None) -> Recording | None:
        """The witness, or a point beside it."""
        point = witness.point if point is None else point
        if point not in self.recordings and self.can_record(witness.steps) and not self._is_cut_short(witness):
            self.recordings[point] = self._recorder.record(self._row(point))
            self._charge(witness)
        return self.recordings.get(point)

    def _past_harmless_subtraction(
        self, witness: Witness, value: Callable[[Recording], Step], blame: Callable[[Recording], Diagnosis]
    ) -> Diagnosis:
        """A subtraction shows up its operands' errors, but these may cancel later, as in `(b - a) / ln(b / a)`.

        So the point is run again with its operands taken as exact. If the exact value hardly moves, they are harmless.
        """
        found = blame(run := self.recordings[witness.point])
        operation = None if found.register is None else self.flow.operation(found.register)
        is_suspect = operation and operation.operator in ("add", "sub") and found.mechanism == "loss"
        if not (operation and is_suspect and not found.in_loop and self.can_record(witness.steps)):
            return found
        self._charge(witness)
        again = self._recorder.record(self._row(witness.point), operation.operands)
        first, second = value(run).exact, value(again).exact
        is_harmless = first is not None and second is not None and abs(second - first) < _HARMLESS * value(run).error
        if not is_harmless or (other := blame(again)).mechanism != "loss" or other.register is None:
            return found
        names = ("origin", "register", "calls", "in_loop", "blame", "reason", "out_of_range")
        return replace(found, **{name: getattr(other, name) for name in names})

    def _charge(self, witness: Witness) -> None:
        self._steps_left -= max(witness.steps, _LEAST_STEPS)
        self.executions += 2

    def _is_cut_short(self, witness: Witness) -> bool:
        return bool(witness.observer.observations.table.failed[witness.id, self._observer.causes.column("step-limit")])

    def _rerun(self, witness: Witness, point: Point | None = None) -> Runs | None:
        """What the executor alone tells, where there is no recording."""
        point = witness.point if point is None else point
        # A few are enough for the findings that get read.
        if point not in self._reruns and self._execute and len(self._reruns) < 6 and not self._is_cut_short(witness):
            length = min(trace_room(self.model), witness.steps)
            self._reruns[point] = self._tools.executor.execute(np.array([point], float), length)
            self.executions += 1
        return self._reruns.get(point)

    def _watched(self, witness: Witness) -> list[Watched]:
        if not self.model.traces:
            return []
        run = self.recordings.get(witness.point) or self._rerun(witness)
        return watched_in(run) if run else []

    def _non_finite(self, base: Diagnosis, result: int, witness: Witness) -> Diagnosis:
        name, value = self.model.results[result].name, witness.results[result]
        headline = f"{name} is {'NaN' if math.isnan(value) else 'infinite'}"
        base = replace(base, headline=headline, outcome=f"{name} = {number(value)}")
        if run := self._record(witness):
            return blame_non_finite(base, run.result(result), self.model.precision)
        # The margins tell which operand left its domain, though not whether that reached this result.
        margins = zip(witness.observer.margins, witness.observer.observations.table.margins[witness.id], strict=True)
        outside = {margin.span for margin, slack in margins if margin.kind is MarginKind.DOMAIN and slack < 0}
        for register in sorted(self.flow.upstream([self.model.results[result].register])) if outside else ():
            if (operation := self.flow.operation(register)) and operation.span in outside:
                return replace(
                    base,
                    origin=operation.span,
                    calls=tuple(call.span for call in operation.calls),
                    register=register,
                    mechanism="invalid",
                )
        return base

    def _gradient(self, base: Diagnosis, rule: int, witness: Witness) -> Diagnosis:
        note = self.model.rules[rule].note
        base = replace(
            base, headline="the gradient is NaN or infinite", notes=(f"the check says: {note}",) if note else ()
        )
        run = self._record(witness)
        return blame_gradient(base, run.broken[rule][0]) if run and rule in run.broken else base

    def _rule(self, base: Diagnosis, index: int, witness: Witness) -> Diagnosis:
        rule = self.model.rules[index]
        base = plain = replace(base, headline=f"{rule.text} fails")

        def blame(run: Recording) -> Diagnosis:
            return blame_rule(plain, *run.broken[index], self._recorder.constants, self.model.precision)

        def worse_side(run: Recording) -> Step:
            return max(deciding_comparison(run.broken[index][0]).operands, key=lambda side: side.error)

        if (run := self._record(witness)) and index in run.broken:
            base = self._past_harmless_subtraction(witness, worse_side, blame)
            base = replace(base, outcome=base.outcome + element_named(run, index))
        elif self.model.loops and (runs := self._rerun(witness)) and (test := int(runs.broken_at[0, index])) > 1:
            base = replace(base, outcome=f"it first fails at its test number {test:,}{shortfall(witness, index)}")
        else:
            base = replace(base, outcome=values_read(witness, index))
        return replace(base, notes=(f"the rule says: {rule.note}", *base.notes)) if rule.note else base

    def _inaccurate(self, base: Diagnosis, result: int, witness: Witness) -> Diagnosis:
        name = self.model.results[result].name
        precision = precision_of(self.model, self.flow, self.model.results[result].register)
        base = replace(base, headline=f"{name} is inaccurate", culprit="rounding")
        run, value = self._record(witness), witness.results[result]
        exact = float(witness.observer.observations.exact([witness.id], [result])[0, 0])
        register = self.model.results[result].register
        if run and (recorded := run.exact_of(register, run.result(result))) is not None:
            exact = recorded
        if math.isnan(exact):
            return replace(base, outcome=f"got {number(short(value, precision))}")
        kept = right_digits(value, exact, precision)
        got, wanted = apart(value, exact, digits=min(10, FORMATS[precision].digits))
        headline = f"{name} can lose {lost_digits(kept, precision)}"
        whose = f" for {name}" if self.model.results[result].array else ""
        outcome = f"got {got}{whose}, exact {wanted}"
        base = replace(base, headline=headline, outcome=outcome, digits=kept)
        if not run:
            return base
        feeding = self.flow.upstream([register]) if run.turns else set()
        turn = next((step for site, step in run.turns.items() if site in feeding), None)
        if turn and not run.result(result).error > abs(value - exact) / 2:
            return blame_turn(base, turn, precision)
        return self._past_harmless_subtraction(
            witness, lambda run: run.result(result), lambda run: blame_loss(base, run.result(result), precision)
        )

    def _anomaly(self, base: Diagnosis, result: int, witness: Witness) -> Diagnosis:
        name = self.model.results[result].name
        strengths = witness.observer.strengths(witness.id, result)
        signs = {
            "sensitivity": "it is far steeper than elsewhere",
            "behavioral": "its trend reverses",
            "numerical": "it changes in lower precision",
            "differential": "it differs from its exact value",
        }
        loud = [
            sign for channel, sign in signs.items() if strengths.get(channel, 0) >= self._observer.policy.loud_strength
        ]
        base = replace(
            base,
            headline=f"{name} is erratic",
            outcome=f"{name} = {number(witness.results[result], 10)}",
            notes=("no rule is broken; independent measurements agree that this place is unlike the rest",),
        )
        if (run := self._record(witness)) and (step := run.result(result)).instruction:
            last = through_branches(step)
            base = blame_loss(base, step, self.model.precision) if step.loss_origin else base.at(last, spelled(last))
        return replace(base, reason=", and ".join(loud), culprit="unknown", mechanism="other")

    def _relation(self, base: Diagnosis, relation: Relation, witness: Witness) -> Diagnosis:
        partner = witness.observer.observations.table.partners[witness.id, self.model.relations.index(relation)]
        other = companion_of(relation, witness.point, float(partner))
        axis, subject = relation.inputs[0], relation.subject
        is_backwards = relation.kind != "symmetric" and other[axis] < witness.point[axis]
        here = witness.results[subject]
        if (first := self._record(witness)) and (second := self._record(witness, other)):
            there = second.result(subject).value
            steps = [first.result(subject), second.result(subject)][:: -1 if is_backwards else 1]
            base = replace(blame_relation(base, relation.kind, *steps), culprit="model")
        elif runs := self._rerun(witness, other):
            there = float(runs.results[0, subject])
        else:
            return base
        result = self.model.results[subject]
        got, other_got = (with_unit(text, self.model.units[result.register]) for text in apart(here, there, digits=4))
        moved = replace(self.model, inputs=tuple(self.model.inputs[index] for index in relation.inputs))
        place = point_text(moved, [other[index] for index in relation.inputs])
        outcome = f"{result.name} = {got}, but {other_got} at {place}"
        breach = self._breach(relation, witness.point[axis], other[axis], here, there)
        return replace(base, outcome=outcome, headline=breach[0], notes=(*breach[1:], *base.notes))

    def _breach(self, relation: Relation, x: float, other_x: float, y: float, other_y: float) -> tuple[str, ...]:
        """A headline, and the figure that breaks the relation."""
        name = self.model.results[relation.subject].name
        inputs = [self.model.inputs[index].name for index in relation.inputs]
        with np.errstate(all="ignore"):
            match relation.kind:
                case "monotone_up" | "monotone_down":
                    return (f"{name} {'falls' if relation.kind == 'monotone_up' else 'rises'} as {inputs[0]} grows",)
                case "continuous":
                    share = abs(other_y - y) / (max(abs(y), abs(other_y)) or 1)
                    return f"{name} jumps", f"the jump is {percent(share)} of the larger value"
                case "lipschitz":
                    slope, limit = apart(abs((other_y - y) / (other_x - x)), relation.parameters[0])
                    return f"{name} is steeper than {limit} in {inputs[0]}", f"the slope there is {slope}"
                case "scales_as":
                    found = np.log(np.float64(other_y) / y) / np.log(np.float64(other_x) / x)
                    power, wanted = apart(float(found), relation.parameters[0])
                    return f"{name} does not scale as {inputs[0]}^{wanted}", f"the power there is {power}"
        return (f"{name} changes when {inputs[0]} and {inputs[1]} are swapped",)

    def _drift(self, base: Diagnosis, relation: Relation, witness: Witness) -> Diagnosis:
        name, tolerance = self.model.traces[relation.subject].name, relation.parameters[0]
        base = replace(base, headline=f"{name} is not conserved")
        if self._tools.reference is not None:
            instructions = list(walk(self.model.body))
            watch = next(each for each in instructions if isinstance(each, Watch) and each.trace == relation.subject)
            feeding = self.flow.upstream([watch.source])
            # The last update is the one that should make up for the others.
            for update in (each for each in instructions if isinstance(each, Advance) and each.target in feeding):
                base = replace(base, origin=update.span, register=update.source, in_loop=True, culprit="model")
        self._record(witness)
        if not (watched := self._watched(witness)) or not len(values := watched[relation.subject].values):
            return base
        with np.errstate(all="ignore"):
            drifts = np.nan_to_num(np.abs(values - values[0]) / (abs(values[0]) or 1), nan=0.0)
        if not drifts.max() > tolerance:
            return base
        start, furthest = apart(values[0], values[int(drifts.argmax())], digits=4)
        first = int((drifts > tolerance).argmax()) + 1
        limit = f"{number(tolerance)} of itself" if values[0] else number(tolerance)
        blame = f"{name} first drifts by over {limit}{in_pass(first)}"
        return replace(base, outcome=f"{name} goes from {start} to {furthest}", blame=blame, pass_number=first)
