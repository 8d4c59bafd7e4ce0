"""Calls the real function where a campaign saw something, so that no finding and no proof rests on the model alone."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from aporia.analysis.real.arms import ArmSearch
from aporia.analysis.real.comparing import check_agreement, difference_at, disagreement, is_same_failure
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.report import Report, Spared
from aporia.evidence.observer import Observer
from aporia.execute.backends import build_executor
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Executor, Flag, Floats, Runs, keep_going
from aporia.findings.finding import Finding, Point
from aporia.findings.model_text import lost_digits, point_text, right_digits, short
from aporia.findings.number_text import apart, number
from aporia.frontends.real import NO_SOLUTION, NOT_LIFTED, Died, Obstacle, Outcome, SourceFiles
from aporia.frontends.seam import Doubt
from aporia.ir.decisions import precision_of
from aporia.ir.formats import FORMATS
from aporia.ir.model import Relation
from aporia.ir.operators import LIBRARY
from aporia.outside.answers import ProgramFailed
from aporia.source.allowing import is_allowed

# A run that met the step limit is confirmed if the real function is still going after this long.
_ENDLESS_SECONDS = 2.0
# The real function may round a little better than the lifted one and still have the fault.
_LUCK = 4
# Where a witness does not reproduce, the real function is called at this many of the finding's other failing points.
_RETRIED = 24
# These findings are about one point, so any failing point can be their witness.
_POINTWISE = ("raised", "non-finite", "rule-violated", "inaccurate")
# A rounding estimate takes each library call to be off by one unit, and the worst are off by thousands. Where that
# could break a `check accurate`, it is tested by at most so many real calls, and so many exact steps.
_WORST_LIBRARY, _ACCURACY_CALLS, _EXACT_STEPS = 8192, 1000, 100_000
_SHOWN_ELEMENTS = 8  # of a gradient
_NO_ANSWER = Outcome()
# As a hint and a finding say how many digits are right.
_KEPT_DIGITS = re.compile(r"\d+(?= of \d+ digits)")
_LOST_DIGITS = re.compile(r"(?:all its |most of its )?digits \(\d+ of \d+ right\)")


class Confirmer:
    """For one report. It gathers what the real function shows on the way:

    - `doubts` stand against the campaign's proofs;
    - `unjudged` says why the run cannot be clean;
    - `files` gains the text of each file that the real function raises in.
    """

    def __init__(self, loaded: LoadedFunction, observer: Observer, is_exempt: Callable[[Finding], bool]) -> None:
        """A finding `is_exempt` if it needs arithmetic that the real function does not have."""
        self._loaded, self._observer, self._is_exempt = loaded, observer, is_exempt
        # The scalar interpreter has the native back end's bits, and needs no compiling.
        self._backend = "batch" if observer.ledger.instruments.executor.name in ("batch", "external") else "scalar"
        self._format = FORMATS[loaded.model.precision]
        self.files = SourceFiles(loaded.sources, loaded.own_file)
        self.doubts = list(loaded.doubts)
        self.unjudged = ""
        self._failed_by_library: set[str] = set()  # the results that only real calls showed to be inaccurate
        if not (loaded.summary.lifted or loaded.was_asked_as_black_box):
            missed = "accuracy and its gradient were" if loaded.real.has_gradient else "accuracy was"
            reason = f"it was not lifted, so its {missed} not judged"
            self._note_unlifted("what its compiled calls compute was not judged" if loaded.around else reason)
        if loaded.unjudged_gradient:
            self._note_unlifted(loaded.unjudged_gradient)
        if loaded.unopened:
            self._note_unlifted(self._caveats()[0])
        if loaded.real.late_inputs:
            self.unjudged = (
                f"`{loaded.real.late_inputs[0]}` is assigned after construction, so what is derived from it may be "
                "stale (make it a parameter of the constructor and let Aporia call the class, "
                "or put the contract on a function that builds the object from its inputs)"
            )

    def look_further(self, checkpoint: Checkpoint) -> None:
        """Once the campaign has ended, calls the real function where the model cannot speak for it."""
        self._run_remaining_arms(checkpoint)
        if self._loaded.summary.lifted and self._observer.model.target == "strict":
            for relation in self._loaded.model.relations:
                if relation.kind == "accurate":
                    self._test_accuracy(relation, checkpoint)

    def _test_accuracy(self, check: Relation, checkpoint: Checkpoint) -> None:
        """The user's library may be less accurate than the one that ran the model, which a tight limit can tell."""
        observer, model, seen = self._observer, self._loaded.model, self._observer.observations
        column, cause = check.subject, observer.causes.column("inaccurate", check.subject)
        feeding = filter(None, map(observer.flow.operation, observer.flow.upstream([model.results[column].register])))
        is_proved = observer.judges.accuracy.proved[column] and not self.doubts
        if is_proved or seen.witness_counts[cause] or not any(each.operator in LIBRARY for each in feeding):
            return
        ids = np.flatnonzero(seen.passing())
        (relative, absolute), moduli = check.parameters, observer.judges.accuracy.moduli
        limits = np.maximum(relative * moduli(seen.table.results[ids])[:, column], absolute)
        ids = ids[_WORST_LIBRARY * seen.estimates(column)[ids] > limits]
        affordable = min(_ACCURACY_CALLS, _EXACT_STEPS // (seen.table.steps[ids].max(initial=0) + 1)) + 1
        ids = ids[:: len(ids) // affordable + 1]
        exact = ExactReference(model, self._backend, checkpoint).evaluate(seen.table.points[ids])
        columns = (each[:, column] for each in (exact.value, exact.remainder, moduli(exact.value)))
        for observation, value, remainder, size in zip(ids, *columns, strict=True):
            checkpoint()
            point = seen.table.points[observation, None]
            real = self._contract_on(point, self._outcome(None, point))
            if real and abs(real.results[0, column] - value - remainder) > max(relative * size, absolute):
                seen.record_failure(int(observation), cause)
                self._failed_by_library.add(model.results[column].name)
                if seen.witness_counts[cause] == _RETRIED:
                    return

    def _run_remaining_arms(self, checkpoint: Checkpoint) -> None:
        """Hands the campaign's points in the arms that were never run to the comparison."""
        loaded, seen = self._loaded, self._observer.observations
        if not (loaded.unrun and loaded.compared):
            return
        search = ArmSearch(loaded.compared, checkpoint)
        search.has_point[:] = [index not in loaded.unrun for index in range(len(search.arms))]
        has_ended = ~seen.table.failed[: len(seen), self._observer.causes.column("step-limit")]
        search.limit_passes(int(seen.table.steps[: len(seen)][has_ended].max(initial=0)))
        points = search.among(seen.table.points[: len(seen)][has_ended])
        try:
            check_agreement(search, points, loaded.real, loaded.is_reordered, checkpoint)
        except Obstacle as obstacle:
            self._distrust(str(obstacle))
            # As a failure of outside code, it becomes a finding if the real function does fail there.
            outside = self._observer.causes.column("raised", len(loaded.model.errors))
            seen.record_failure(seen.ids[obstacle.points[0]], outside)
            return
        for index, doubt in loaded.unrun.items():
            if search.has_point[index]:
                self.doubts.remove(doubt)

    def confirmed(self, finding: Finding, failing: Floats) -> Finding | None:
        """The finding as the real function shows it. None if that fails at neither its witness nor `failing`."""
        if self._is_exempt(finding):
            return finding
        witness = self._row(finding.witness)
        if finding.code == "non-finite" and finding.subject in {claim.text for claim in self._loaded.model.gradients}:
            return self._confirmed_gradient(finding, witness, failing)
        if finding.code == "inaccurate" and finding.subject in self._failed_by_library:
            # What was said of its cause and its region is about the model.
            headline = f"{finding.subject} can lose {lost_digits(0, self._precision(finding.subject))}"
            message = f"{headline}: a library function that it calls is not accurate enough"
            finding = replace(self._moved(finding, witness), message=message, where="", condition=None)
        if self._loaded.summary.lifted:
            found = self._on_real_function(finding, witness, failing)
        else:
            found = self._located(finding, self._outcome(finding, witness)) if finding.code == "raised" else finding
        if found is None:
            return None
        simplest = self._row(_simplest(found))[0].tolist()
        return replace(found, reproduce=self._loaded.real.reproduction(self._loaded.description, simplest))

    def _confirmed_gradient(self, finding: Finding, witness: Floats, failing: Floats) -> Finding | None:
        """By the framework's own backward pass. The derivative of the operations as written has no real counterpart."""
        loaded, real = self._loaded, self._loaded.gradients.get(finding.subject)
        if real is None:
            return replace(finding, reproduce=loaded.real.reproduction(loaded.description, witness[0].tolist()))
        # Another point need not have a true derivative.
        is_asked = any(claim.is_asked for claim in loaded.model.gradients if claim.text == finding.subject)
        others = failing[:: len(failing) // _RETRIED + 1].tolist() if is_asked else []
        for point in [*witness.tolist(), *others]:
            try:
                (outcome,) = real.outcomes([point], keep_going)
            except ProgramFailed as failure:
                self.unjudged = f"its gradient could not be confirmed: {failure}"
                return None
            if not np.isfinite(outcome.values).all():
                values = [number(short(value, real.precision)) for value in outcome.values]
                shown = ", ".join([*values[:_SHOWN_ELEMENTS], "..."] if values[_SHOWN_ELEMENTS:] else values)
                note = f"at {point_text(loaded.model, point)}: the real gradient is [{shown}]"
                found = finding if point == witness[0].tolist() else self._moved(finding, np.array([point]))
                reproduce = real.reproduction(loaded.description, point)
                return replace(found, notes=(note, *found.notes[1:]), reproduce=reproduce)
        return None

    def amended(self, report: Report) -> Report:
        """With what a report says of a real function, beyond what it says of any model."""
        loaded = self._loaded
        summary: dict[str, Any] = {loaded.language.name: loaded.summary}
        spared = tuple(map(self._with_real_value, report.spared))
        others = self.files.sources.others
        return replace(report, caveats=self._caveats(), spared=spared, other_sources=others, **summary)

    def _caveats(self) -> tuple[str, ...]:
        loaded = self._loaded
        if loaded.real.failure:
            return ()
        if loaded.summary.lifted:
            unopened = [f"the numbers in {name} are not judged" for name in loaded.unopened]
            doubts = [f"nothing is proved, as {each.reason}" for each in self.doubts if each.boxes is None]
            return *unopened, *loaded.caveats, *doubts
        if loaded.around:
            return f"not lifted: {loaded.summary.reason}", *loaded.caveats
        accuracy = f"accuracy is judged against {loaded.twin.target}" if loaded.twin else "accuracy is not judged"
        if loaded.real.has_gradient:
            accuracy = f"gradient is not judged, its {accuracy}"
        return f"not lifted: {loaded.summary.reason}", f"as a black box, its {accuracy} and nothing is proved"

    def _with_real_value(self, spared: Spared) -> Spared:
        point = self._row(spared.point)
        runs = self._contract_on(point, self._outcome(None, point)) if self._loaded.summary.lifted else None
        if runs is None:
            return spared
        got = float(runs.results[0, self._column(spared.result)])
        digits = right_digits(got, spared.exact, self._precision(spared.result))
        return replace(spared, got=got, digits=digits, message=_KEPT_DIGITS.sub(str(digits), spared.message, count=1))

    def _on_real_function(self, finding: Finding, witness: Floats, failing: Floats) -> Finding | None:
        first = self._outcome(finding, witness)
        if self._reproduces(finding, witness, first):
            case = finding.minimised
            simplest = self._row(finding.witness | case.witness) if case and case.oracle == "rule" else witness
            if (simplest != witness).any() and not self._reproduces(
                finding, simplest, self._outcome(finding, simplest)
            ):
                finding = replace(finding, minimised=None)
            return self._with_real_values(finding, witness, first)
        if failure := self._other_failure(finding, witness, first):
            return failure
        # One that gave no answer, or that may never end, is not waited for again.
        if first == _NO_ANSWER or finding.code == "step-limit":
            failing = failing[:0]
        for point in failing[:: len(failing) // _RETRIED + 1, None]:
            outcome, moved = self._outcome(finding, point), self._moved(finding, point)
            if finding.code in _POINTWISE and self._reproduces(finding, point, outcome):
                return self._with_real_values(moved, point, outcome)
            if failure := self._other_failure(moved, point, outcome):
                return failure
        self._note_refuted(finding, witness, first)
        return None

    def _note_refuted(self, finding: Finding, witness: Floats, outcome: Outcome) -> None:
        loaded = self._loaded
        if gap := self._gap(witness):
            self._note_unlifted(f"a path was not lifted, as {gap}, so its accuracy was not judged there")
        elif outcome == _NO_ANSWER:
            self.unjudged = f"the real function gave no answer at {point_text(loaded.model, witness[0].tolist())}"
        elif finding.code != "step-limit" and (difference := self._difference(witness, outcome)):
            self._distrust(disagreement(loaded.model, witness[0].tolist(), difference))

    def _note_unlifted(self, reason: str) -> None:
        if not is_allowed("not-lifted", [self._loaded.model.span], self._loaded.allowed):
            self.unjudged = f"{reason} (--no-lift or `aporia: allow not-lifted` accepts that)"

    def _difference(self, point: Floats, outcome: Outcome) -> str:
        assert self._loaded.compared
        return difference_at(self._loaded.compared, point, outcome, self._loaded.is_reordered)

    def _distrust(self, reason: str) -> None:
        self.unjudged = reason
        self.doubts.append(Doubt(reason))

    def _outcome(self, finding: Finding | None, point: Floats) -> Outcome:
        seconds = _ENDLESS_SECONDS if finding and finding.code == "step-limit" else None
        try:
            return self._loaded.real.outcomes(point.tolist(), keep_going, seconds)[0]
        except Died as death:
            return Outcome(raised=f"its process {death.how}")
        except ProgramFailed:
            return _NO_ANSWER

    def _contract_on(self, point: Floats, outcome: Outcome) -> Runs | None:
        """The contract, run on what the real function returned. None if that is not a number for each output."""
        values = dict(zip(outcome.names or (), outcome.values, strict=True))
        if outcome.names is None or not values.keys() >= set(self._loaded.supplied):
            return None
        given = [self._format.round(values[name]) for name in self._loaded.supplied]
        return self._contract.execute(np.hstack([point, [given]]))

    @cached_property
    def _contract(self) -> Executor:
        return build_executor(self._loaded.contract, "scalar")

    @cached_property
    def _executor(self) -> Executor:
        return build_executor(self._loaded.model, self._backend)

    @cached_property
    def _reference(self) -> ExactReference:
        return ExactReference(self._loaded.model, self._backend)

    def _lifted(self, point: Floats) -> Runs:
        return self._executor.execute(point)

    def _gap(self, point: Floats) -> str:
        """Why the path that the point takes was not lifted; empty if it was."""
        index = self._lifted(point).raised[0]
        error = self._loaded.model.errors[index] if index >= 0 else None
        return error.message if error and error.exception == NOT_LIFTED else ""

    def _reproduces(self, finding: Finding, point: Floats, outcome: Outcome) -> bool:
        loaded = self._loaded
        if finding.code == "step-limit" or outcome == _NO_ANSWER:
            return outcome.is_endless
        lifted, real = self._lifted(point), self._contract_on(point, outcome)
        if finding.code == "raised" or real is None:
            # Where the call fails, only a rule that fails before it is still to be believed.
            index = lifted.raised[0]
            if index < len(loaded.contract.errors):
                return bool(index >= 0)
            return is_same_failure(loaded.model.errors[index].exception, outcome, loaded.supplied)
        if np.array_equal(lifted.results, real.results, equal_nan=True) and lifted.raised[0] < 0:
            return True
        if finding.code == "non-finite":
            return bool(real.flags[0] & Flag.NON_FINITE)
        if finding.code == "rule-violated":
            return bool(
                (real.broken_at.astype(bool) & lifted.broken_at[:, : len(loaded.contract.rules)].astype(bool)).any()
            )
        if finding.code == "inaccurate":
            return self._is_inaccurate_too(finding, point, lifted, real)
        return not self._difference(point, outcome)

    def _is_inaccurate_too(self, finding: Finding, point: Floats, lifted: Runs, real: Runs) -> bool:
        exact = self._reference.evaluate(point)
        real_error, lifted_error = (np.abs(runs.results - exact.value - exact.remainder)[0] for runs in (real, lifted))
        column = self._column(finding.subject)
        limit = self._observer.policy.relative_error * abs(exact.value[0, column])
        return bool(0 < real_error[column] >= min(lifted_error[column] / _LUCK, limit))

    def _with_real_values(self, finding: Finding, point: Floats, outcome: Outcome) -> Finding:
        """The model's figures may differ from the real ones by a library's last digit, or by all that this causes."""
        model, real = self._loaded.model, self._contract_on(point, outcome)
        if real is None or (finding.blame and np.array_equal(self._lifted(point).results, real.results, True)):
            return finding
        results = dict(zip((each.name for each in model.results), real.results[0].tolist(), strict=True))
        values = tuple(replace(each, value=results.get(each.name, each.value)) for each in finding.values)
        place, notes = f"at {point_text(model, point[0].tolist())}", finding.notes
        if finding.code == "inaccurate":
            got, column = results[finding.subject], self._column(finding.subject)
            exact = float(self._reference.evaluate(point).value[0, column])
            precision = self._precision(finding.subject)
            shown = apart(got, exact, digits=min(10, FORMATS[precision].digits))
            whose = f" for {finding.subject}" if model.results[column].array else ""
            notes = (f"{place}: got {shown[0]}{whose}, exact {shown[1]}", *notes[1:])
            lost = lost_digits(right_digits(got, exact, precision), precision)
            finding = replace(finding, message=_LOST_DIGITS.sub(lost, finding.message, count=1))
        elif finding.code in _POINTWISE:
            notes = (f"{place}: {self._results_text(real)}", *notes[1:])
        else:
            notes = (*notes, f"these figures are the lifted function's; the real one gives {self._results_text(real)}")
        return replace(finding, notes=notes, values=values)

    def _other_failure(self, finding: Finding, point: Floats, outcome: Outcome) -> Finding | None:
        """How the real function fails where the model fails in another way, or was not lifted."""
        if outcome == _NO_ANSWER or outcome.is_endless:
            return None
        model, real = self._loaded.model, self._contract_on(point, outcome)
        place = f" at {point_text(model, point[0].tolist())}" if model.inputs else ""
        changes: dict[str, Any]
        if real is None:
            how = outcome.raised or "it returns no number for a result"
            changes = {"code": "raised", "subject": outcome.exception}
            changes["message"] = f"{model.name} {'raises' if changes['subject'] else 'fails'}{place}: {how}"
        elif real.flags[0] & Flag.EXCLUDED:
            return None
        elif real.flags[0] & Flag.NON_FINITE:
            column = int(np.isfinite(real.results[0]).argmin())
            result, kind = model.results[column], "NaN" if np.isnan(real.results[0, column]) else "infinite"
            changes = {"code": "non-finite", "subject": result.name, "message": f"{result.name} is {kind}{place}"}
        elif real.broken_at.any():
            rule = model.rules[int(real.broken_at[0].astype(bool).argmax())]
            changes = {"code": "rule-violated", "subject": rule.text, "message": f"{rule.text} fails{place}"}
            changes["span"] = rule.span
        else:
            return None
        gap = self._gap(point)
        changes["blame"] = f"not lifted from here: {gap}" if gap else "the real function fails where this is reached"
        changes["notes"] = (f"{place.strip()}: {self._results_text(real)}",) if real and place else ()
        failure = replace(finding, **changes, culprit="unknown", values=(), traces=(), minimised=None)
        return failure if gap else self._located(failure, outcome)

    def _located(self, finding: Finding, outcome: Outcome) -> Finding:
        """An exception of the real function, at the line that raised it."""
        try:
            texts = self._loaded.real.texts([place[0] for place in outcome.frames], keep_going)
        except (ProgramFailed, TimeoutError):
            return finding
        self.files.add(texts)
        spans = [self.files.span(place) for place in outcome.frames if texts[place[0]]]
        if not spans:
            return finding
        blame = f"raises {outcome.exception}"
        if outcome.exception == NO_SOLUTION:
            blame, finding = (
                "finds no solution",
                replace(finding, message=finding.message.replace("raises", "fails", 1)),
            )
        return replace(finding, origin=spans[-1], calls=tuple(spans[:-1]), blame=blame)

    def _moved(self, finding: Finding, point: Floats) -> Finding:
        """With another witness, and without what was said of the old one."""
        witness = dict(zip(finding.witness, point[0].tolist(), strict=True))
        return replace(finding, witness=witness, blame="", notes=(), values=(), traces=(), minimised=None)

    def _results_text(self, real: Runs) -> str:
        model = self._loaded.model
        pairs = list(zip(model.results, real.results[0].tolist(), strict=True))
        pairs.sort(key=lambda pair: bool(np.isfinite(pair[1])))
        return ", ".join(f"{result.name} = {number(short(value, model.precision))}" for result, value in pairs[:4])

    def _column(self, result: str) -> int:
        return [each.name for each in self._loaded.model.results].index(result)

    def _precision(self, result: str) -> str:
        model = self._observer.model
        return precision_of(model, self._observer.flow, model.results[self._column(result)].register)

    def _row(self, witness: Point) -> Floats:
        return np.array([[self._format.round(witness.get(spec.name, spec.lo)) for spec in self._loaded.model.inputs]])


def _simplest(finding: Finding) -> Point:
    case = finding.minimised
    return finding.witness | (case.witness if case and case.verified and case.oracle == "rule" else {})
