"""Says how an `until` loop failed to end: it stalled, cycled, diverged or was too slow."""

from dataclasses import replace

import numpy as np

from aporia.execute.executor import Floats
from aporia.findings.blame.arithmetic import blame_non_finite
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.blame.recorder import Passes
from aporia.findings.blame.rules import deciding_comparison
from aporia.findings.blame.step_text import spelled

_LONGEST_PERIOD = 16
# A loop that settles into a cycle only comes close to repeating: within this share of the cycle's swing.
_NEARLY = 1e-6
# Over the second half of the passes, moves that grow or shrink by this much show a trend.
_TREND = 1.5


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
