"""Says why a run ended badly: a guard raised, or an `until` loop stalled, cycled, diverged or was too slow."""

from dataclasses import replace

import numpy as np

from aporia.execute.executor import Floats
from aporia.findings.blame.arithmetic import blame_non_finite
from aporia.findings.blame.diagnosis import Diagnosis, in_pass
from aporia.findings.blame.recorder import Passes, Recording
from aporia.findings.blame.rules import deciding_comparison
from aporia.findings.blame.step import spelled
from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Advance, Branch, Error, Guard, walk

# Guards that end a run where Python would go on with something that is not a float: a headline, and a label.
_NO_EXCEPTION = {
    "ComplexResult": ("a power is complex", "is complex"),
    "NoResult": ("no number is returned", "returns no number"),
}
_LONGEST_PERIOD = 16
# A loop that settles into a cycle only comes close to repeating: within this share of the cycle's swing.
_NEARLY = 1e-6
# Over the second half of the passes, moves that grow or shrink by this much show a trend.
_TREND = 1.5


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
        notes=("rounding is at fault: in exact arithmetic the test comes out the other way",) if is_rounding else (),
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


def blame_loop(base: Diagnosis, passes: Passes, precision: str) -> Diagnosis:
    assert passes.last_test is not None
    comparison, count = deciding_comparison(passes.last_test), len(passes.states)
    if comparison.operands:
        truth = str(bool(comparison.value)).lower()
        base = replace(base, outcome=f"{spelled(comparison)} is still {truth} after {count:,} passes")
    non_finite = next((side for side in comparison.operands if side.non_finite_origin), None)
    if non_finite and (found := blame_non_finite(base, non_finite, precision)).mechanism == "invalid":
        return found
    with np.errstate(all="ignore"):
        reason, blame = _behaviour(np.array(passes.states).reshape(count, -1))
    base = replace(base, reason=reason, blame=blame, in_loop=True)
    holds = passes.last_test.holds_exactly()
    if holds:
        note = f"rounding is at fault: exact arithmetic meets the condition, which asks too much of {precision}"
        return replace(base, culprit="rounding", notes=(note,))
    if holds is None:
        return base
    return replace(
        base, culprit="model", notes=("the model is at fault: exact arithmetic does not end the loop either",)
    )


def _behaviour(states: Floats) -> tuple[str, str]:
    """`states` is [pass, state]."""
    count = len(states)
    finite = np.asarray(np.isfinite(states).all(axis=1))
    if not finite[-1]:
        return "it diverges", f"diverges: not finite from pass {int(finite.argmin()) + 1:,}"
    if count < 4:
        return "it is given too few passes", "reaches its cap"
    for period in range(1, min(_LONGEST_PERIOD, count // 2) + 1):
        swing = np.ptp(states[-period:], axis=0)
        repeats = (np.abs(states[period:] - states[:-period]) <= _NEARLY * swing).all(axis=1)
        if repeats[-period:].all():
            start = 1 if repeats.all() else len(repeats) - int(repeats[::-1].argmin()) + 1
            if period == 1:
                return "it stalls", f"stalls: nothing changes after pass {start:,}"
            return "it cycles", f"cycles through {period} states from pass {start:,}"
    moves = np.abs(np.diff(states, axis=0)).max(axis=1)
    half = moves[len(moves) // 2 :]
    early, late = half[: len(half) // 2].max(), half[len(half) // 2 :].max()
    if late > _TREND * early and late >= moves.max():
        return "it diverges", f"diverges: its steps grow after pass {int(moves.argmin()) + 2:,}"
    if late * _TREND < early or (np.diff(half) < 0).all():
        return "it converges too slowly", f"is still closing in after {count:,} passes"
    return "it does not settle", f"is still moving after {count:,} passes"
