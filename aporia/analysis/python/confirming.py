"""Calls the real function at each witness, so that no finding rests on the lifted one alone."""

from dataclasses import replace

import numpy as np

from aporia.analysis.outside.real import Outcome
from aporia.analysis.python.comparing import NOT_LIFTED, agrees, is_same_failure
from aporia.analysis.python.loaded import Files, LoadedFunction
from aporia.analysis.python.reproducing import reproduction
from aporia.evidence.policy import Policy
from aporia.execute.backends import build_executor
from aporia.execute.executor import Flag, Floats, Runs, keep_going
from aporia.execute.external.answers import ProgramFailed
from aporia.findings.finding import Finding, Point
from aporia.ir.formats import FORMATS
from aporia.source.numerals import number

# A run that met the step limit is confirmed if the real function is still going after this long.
_ENDLESS_SECONDS = 2.0
# The real function may round a little better than the lifted one and still have the fault.
_LUCK = 4


class Confirmer:
    """`files` gains the text of each file that a black box raises in."""

    def __init__(self, loaded: LoadedFunction, backend: str) -> None:
        self._loaded = loaded
        # The scalar interpreter has the native back end's bits, and needs no compiling.
        self._backend = "batch" if backend in ("batch", "external") else "scalar"
        self.files = Files(loaded.sources, loaded.own_file)

    def __call__(self, finding: Finding) -> Finding | None:
        """None if it does not reproduce."""
        if not self._loaded.python.lifted:
            found: Finding | None = self._located(finding)
        elif found := self._confirmed(finding, finding.witness):
            case = found.minimised
            if case and case.oracle == "rule" and not self._confirmed(finding, finding.witness | case.witness):
                found = replace(found, minimised=None)
        return found and replace(found, reproduce=reproduction(self._loaded, _simplest(found)))

    def _confirmed(self, finding: Finding, witness: Point) -> Finding | None:
        loaded, point = self._loaded, self._row(witness)
        seconds = _ENDLESS_SECONDS if finding.code == "step-limit" else None
        try:
            (outcome,) = loaded.real.calling(seconds=seconds).outcomes(point.tolist(), keep_going)
        except ProgramFailed:
            return None
        if finding.code == "step-limit":
            return finding if outcome.get("endless") else None
        runs = build_executor(loaded.model, self._backend).execute(point)
        if finding.code == "raised":
            return self._as_raised(finding, runs, outcome)
        values = dict(zip(outcome.get("names", ()), outcome.get("values", ()), strict=True))
        if not values.keys() >= set(loaded.supplied):
            # It raises, or returns no number. Only a rule that fails before the call is still to be believed.
            return finding if runs.raised[0] >= 0 and self._as_raised(finding, runs, outcome) else None
        given = [FORMATS[loaded.model.precision].round(values[name]) for name in loaded.supplied]
        real = build_executor(loaded.contract, "scalar").execute(np.hstack([point, [given]]))
        return finding if self._fails_too(finding, point, runs, real, outcome) else None

    def _fails_too(self, finding: Finding, point: Floats, lifted: Runs, real: Runs, outcome: Outcome) -> bool:
        """`real` is the contract, run on what the real function returned."""
        loaded = self._loaded
        if np.array_equal(lifted.results, real.results, equal_nan=True):
            return True
        if finding.code == "non-finite":
            return bool(real.flags[0] & Flag.NON_FINITE)
        if finding.code == "rule-violated":
            return bool((real.broken_at.astype(bool) & lifted.broken_at.astype(bool)).any())
        if finding.code != "inaccurate":
            return agrees(
                replace(loaded.model, results=loaded.returned, relations=()), point, outcome, loaded.is_reordered
            )
        from aporia.execute.exact.reference import ExactReference

        exact = ExactReference(loaded.model, self._backend).evaluate(point)
        got, ours = (np.abs(runs.results - exact.value - exact.remainder)[0] for runs in (real, lifted))
        limit = Policy().relative_error * np.abs(exact.value[0])
        is_subject = [result.name == finding.subject for result in loaded.model.results]
        return bool((got >= np.minimum(ours / _LUCK, limit))[is_subject if any(is_subject) else ours > limit].any())

    def _as_raised(self, finding: Finding, runs: Runs, outcome: Outcome) -> Finding | None:
        loaded, index = self._loaded, int(runs.raised[0])
        if index < len(loaded.contract.errors):
            return finding if index >= 0 else None
        error = loaded.model.errors[index]
        if error.exception != NOT_LIFTED:
            return finding if is_same_failure(error.exception, outcome, loaded.supplied) else None
        if "raised" not in outcome:
            return None
        at = ", ".join(f"{name} = {number(value)}" for name, value in finding.witness.items())
        message = f"{loaded.model.name} raises{' at ' * bool(at)}{at}: {outcome['raised']}"
        return replace(finding, message=message, blame=f"not lifted from here: {error.message}", minimised=None)

    def _located(self, finding: Finding) -> Finding:
        """A black box's exception, at the line that raised it."""
        if finding.code != "raised":
            return finding
        real = self._loaded.real
        try:
            (outcome,) = real.outcomes(self._row(finding.witness).tolist(), keep_going)
            places = [frame["place"] for frame in outcome.get("frames", ())]
            self.files.add(texts := real.ask("texts", keep_going, files=[place[0] for place in places])["texts"])
        except (ProgramFailed, TimeoutError):
            return finding
        spans = [self.files.span(place) for place in places if texts[place[0]]]
        if not spans:
            return finding
        return replace(finding, origin=spans[-1], calls=tuple(spans[:-1]), blame=f"raises {outcome['exception']}")

    def _row(self, witness: Point) -> Floats:
        inputs = self._loaded.model.inputs
        round = FORMATS[self._loaded.model.precision].round
        return np.array([[round(witness.get(spec.name, spec.lo)) for spec in inputs]]).reshape(1, len(inputs))


def _simplest(finding: Finding) -> Point:
    case = finding.minimised
    return finding.witness | (case.witness if case and case.verified and case.oracle == "rule" else {})
