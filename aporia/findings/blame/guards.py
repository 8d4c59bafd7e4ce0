"""Says why a guard ended a run."""

from dataclasses import replace

from aporia.findings.blame.arithmetic import blame_non_finite
from aporia.findings.blame.diagnosis import Diagnosis, in_pass
from aporia.findings.blame.recorder import Recording
from aporia.findings.blame.rules import deciding_comparison
from aporia.findings.blame.step_text import spelled
from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Advance, Branch, Error, Guard, walk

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
    if error.deliberate and not deciding_comparison(test).operands and (ran_out := _after_loop(base, guard, run)):
        return ran_out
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


def _after_loop(base: Diagnosis, guard: Guard, run: Recording) -> Diagnosis | None:
    """A `raise` that follows a loop only reports that its way out was not taken. The fault lies in the loop."""
    deciding = (flow := Dataflow(run.model)).upstream(flow.guards[guard.error])
    loop = next((loop for loop in reversed(run.model.loops) if loop.while_ in deciding), None)
    exits = [
        deciding_comparison(test)
        for branch in walk(loop.body if loop else ())
        if isinstance(branch, Branch) and loop and (test := run.registers[branch.condition])
        for each in (*branch.then.body, *branch.otherwise.body)
        if isinstance(each, Advance) and each.target == loop.while_
    ]
    if not (loop and (exits := [test for test in exits if test.operands])):
        return None
    state = f"{spelled(exits[0])} is {'true' if exits[0].value else 'false'}"
    if non_finite := next((side for test in exits for side in test.operands if side.non_finite_origin), None):
        found = blame_non_finite(base, non_finite, run.model.precision)
        note = f"the loop on line {loop.span.line} then ends where {state}"
        return replace(found, reason=base.reason, notes=(note, *found.notes))
    calls = tuple(call.span for call in loop.calls)
    return replace(base, origin=loop.span, calls=calls, in_loop=True, blame=f"ends where {state}")
