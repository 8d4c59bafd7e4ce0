"""Ends a loop that is too long to follow, by growing its states until one pass maps them into themselves."""

from typing import NamedTuple

import numpy as np

from aporia.execute.enclosure.intervals import Interval, hull
from aporia.execute.executor import Bools
from aporia.execute.walk.domain import FinishedPass
from aporia.execute.walk.state import WalkState
from aporia.ir.formats import Format

# A loop too long to follow still gets these passes, in which its states may take their lasting signs.
_TRIAL_PASSES = 4
# Along a row of cells, each pass widens one more. After this many passes, and this many times the cap, all go at once.
_PATIENT_PASSES, _PATIENT_CAPS = 12, 8


class Standing(NamedTuple):
    """Of each lane, after a pass."""

    settled: Bools  # the states lie inside what they were before it
    still: Bools  # they are just what they were
    hopeless: Bools
    overworked: Bools


def standing(walker: WalkState, progress: FinishedPass[Interval], work_cap: int) -> Standing:
    settled, still = np.ones((2, len(walker.lanes)), np.bool_)
    hopeless = walker.halted[walker.lanes]
    for register, before in zip(progress.carried, progress.before, strict=True):
        state = walker.registers[register]
        inside = ((state.lo >= before.lo) & (state.hi <= before.hi)) | state.empty
        settled &= inside & (before.nan | ~state.nan)
        still &= (state.ends == before.ends).all(axis=0) | state.empty
        hopeless |= (state.lo == -np.inf) & (state.hi == np.inf)
    overworked = np.full(len(settled), walker.work > work_cap)
    if progress.loop.test is None and progress.done >= _TRIAL_PASSES:
        overworked |= (progress.most - progress.done) * progress.pass_work > work_cap
    return Standing(settled, still, hopeless, overworked)


def is_past_patience(walker: WalkState, progress: FinishedPass[Interval], work_cap: int) -> bool:
    return progress.done > _PATIENT_PASSES and walker.work > _PATIENT_CAPS * work_cap


def anything(state: Interval, lanes: Bools) -> Interval:
    is_truth = state.ends.dtype == np.bool_
    ends = np.array([[False], [True]] if is_truth else [[-np.inf], [np.inf]], state.ends.dtype)
    return Interval(np.where(lanes, ends, state.ends), state.nan | (lanes & (not is_truth)))


def widened(state: Interval, before: Interval, lanes: Bools, format: Format) -> Interval:
    """Moves each end that is still growing out to the next rung, so that a few more passes settle it."""
    lo, hi = ends = hull(state.ends, before.ends)
    if ends.dtype != np.bool_:
        # Adding a modest step to a number this large leaves it as it is, and its square does not overflow.
        large = 2.0 ** min(2 * format.bits + 8, format.max_exponent)
        rungs = np.array([-np.inf, -large, 0, large, np.inf], ends.dtype)
        lo = np.where(lo < before.lo, rungs.take(rungs.searchsorted(lo, "right") - 1), lo)
        hi = np.where(hi > before.hi, rungs.take(rungs.searchsorted(hi), mode="clip"), hi)
    return Interval(np.where(lanes, (lo, hi), state.ends), state.nan | (lanes & before.nan))
