"""Says why a guard ended a run."""

from dataclasses import replace

from aporia.findings.blame.arithmetic import blame_non_finite
from aporia.findings.blame.diagnosis import Diagnosis, in_pass
from aporia.findings.blame.recorder import Recording
from aporia.findings.blame.rules import deciding_comparison
from aporia.findings.blame.step_text import spelled
from aporia.ir.model import Error

# Guards that end a run where Python would go on with something that is not a float: a headline, and a label.
_NO_EXCEPTION = {
    "ComplexResult": ("a power is complex", "is complex"),
    "NoResult": ("no number is returned", "returns no number"),
}


def blame_guard(base: Diagnosis, error: Error, run: Recording | None) -> Diagnosis:
    calls = tuple(call.span for call in error.calls)
    headline, verb = _NO_EXCEPTION.get(error.exception, (f"{error.exception} is raised", f"raises {error.exception}"))
    outcome = error.message if error.exception in _NO_EXCEPTION else error.text
    base = replace(base, headline=headline, reason=error.message, calls=calls)
    if not (run and run.raised):
        return replace(base, blame=verb, outcome=outcome)
    guard, test, pass_number = run.raised
    base = replace(base, outcome=outcome + in_pass(pass_number), pass_number=pass_number)
    if guard.value is not None and (step := run.registers[guard.value]) and step.non_finite_origin:
        found = blame_non_finite(base, step, run.model.precision)
        blame = f"{spelled(step)} {verb}"
        return found.at(step, blame, found.reason) if step.non_finite_origin is step else found
    comparison, exactly = deciding_comparison(test), test.holds_exactly()
    why = f", as {spelled(comparison)} is {'true' if comparison.value else 'false'}" if comparison.operands else ""
    is_rounding = exactly is not None and exactly != bool(test.value)
    return replace(
        base,
        origin=guard.span,
        calls=tuple(call.span for call in guard.calls),
        in_loop=pass_number > 0,
        blame=f"{verb}{why}{in_pass(pass_number)}",
        culprit="unknown" if exactly is None else "rounding" if is_rounding else "model",
        notes=("rounding is at fault: in exact arithmetic the test comes out the other way",) * is_rounding,
    )
