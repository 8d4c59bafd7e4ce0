"""Runs a model on boxes of inputs. What it proves holds for the floating-point run on every back end."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.measures import Measures
from aporia.execute.enclosure.proving import ProvingDomain
from aporia.execute.enclosure.ranges import Ranges, find_ranges
from aporia.execute.enclosure.verdicts import Enclosures, verdicts_of
from aporia.execute.executor import Checkpoint, Floats, keep_going
from aporia.execute.plan import Plan
from aporia.execute.tally import checked_points
from aporia.execute.walk.walker import Walker
from aporia.ir.model import Model, Register
from aporia.ir.targets import covering, is_provable

# Only a model with a loop loads what is under `loops`.
if TYPE_CHECKING:
    from aporia.execute.enclosure.loops.attempts import Attempt

# The instructions followed in loops before their states are widened: some 40 ms of work.
WORK_CAP = 5000
# Every instruction that is followed keeps its interval, so a long model encloses fewer boxes at once: some 50 MB.
_MOST_INTERVALS = 3_000_000
# Acceleration is tried until this many runs in a row have proved nothing by it, and then in one run of so many.
_PATIENCE, _RUNS_PER_LATE_TRY = 8, 4


class Enclosure:
    def __init__(self, model: Model, checkpoint: Checkpoint = keep_going, work_cap: int = WORK_CAP) -> None:
        self.model = model
        self._checkpoint = checkpoint
        self._work_cap = work_cap
        self.work = 0  # the instructions followed in all runs so far, each on a batch of boxes
        self._whole = np.array([(spec.lo, spec.hi) for spec in model.inputs]).reshape(-1, 2).T
        self._always = np.zeros(len(model.rules), np.bool_)
        self._always_ends = False
        self._of_whole: Enclosures | None = None  # if a run that measured has shown that all is well everywhere
        self._can_follow = True
        self._idle_accelerations = 0
        self._parent: Enclosure | None = None

    @property
    def _original(self) -> "Enclosure":
        """The one whose attempts it shares."""
        return self._parent or self

    @cached_property
    def _plan(self) -> Plan:
        return Plan(covering(self.model)) if self._original is self else self._original._plan

    @cached_property
    def attempts(self) -> "list[Attempt]":
        from aporia.execute.enclosure.loops.attempts import suitable_attempts

        return suitable_attempts(self._plan, self._work_cap, self._checkpoint)

    @cached_property
    def _prepared(self) -> tuple[ProvingDomain, Walker[Interval]]:
        domain = ProvingDomain(self._plan, self._work_cap, self._checkpoint)
        walker = Walker(self._plan, domain, self._checkpoint, domain.registers)
        domain.walker = walker.weakly
        return domain, walker

    @cached_property
    def _inducting(self) -> tuple[ProvingDomain, Walker[Interval]]:
        from aporia.execute.enclosure.loops.induction import InductionDomain

        domain = InductionDomain(self._plan, self._work_cap, self._checkpoint)
        domain.attend_to(())
        return domain, Walker(self._plan, domain, self._checkpoint, domain.registers)

    @property
    def _most_boxes(self) -> int:
        in_loops = self._work_cap if self._plan.loops else 0
        return max(_MOST_INTERVALS // (self.model.register_count + 1 + in_loops), 1)

    def enclose(self, lo: Floats, hi: Floats) -> Enclosures:
        """`lo` and `hi` are [box, input]. Nothing can be told of a model with outputs, or under `fast`."""
        if self.model.outputs or not (len(lo) and is_provable(self.model)):
            never, rules = np.zeros(len(lo), np.bool_), np.zeros((len(lo), len(self.model.rules)), np.bool_)
            return Enclosures(never, rules, never, never, never, never, np.zeros(lo.shape))
        if self._of_whole and self._is_whole(lo, hi):
            return self._of_whole
        boxes = self._most_boxes
        parts = [self._by_all_means(lo[at : at + boxes], hi[at : at + boxes]) for at in range(0, len(lo), boxes)]
        found = Enclosures(
            *(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Enclosures))
        )
        if self._is_whole(lo, hi):
            self._always = found.rules[0].copy()
            self._original._always_ends = bool(found.ends[0])
            self._prepared[0].attend_to(np.flatnonzero(~self._always).tolist())
        return found

    def measure(self, lo: Floats, hi: Floats, accelerates: bool = False) -> Measures:
        """Ranges, errors and slopes, to be asked for before the next run. An accelerated loop has no slope."""
        domain, walker = self._run(lo, hi, accelerates=accelerates, measures=True)
        if not self._plan.loops and self._is_whole(lo, hi):
            found = verdicts_of(domain, walker)
            if found.holds[0] and found.admitted[0]:
                self._original._of_whole = found
        return Measures(domain, walker)

    def by_induction(self, lo: Floats, hi: Floats, registers: Sequence[Register]) -> list[Interval]:
        """The final values of these registers, with each loop that it suits enclosed by induction."""
        domain, walker = self._inducting
        with np.errstate(all="ignore"):
            walker.run(domain.begin(checked_points(self._plan, lo), checked_points(self._plan, hi)), len(lo))
        return [walker.registers[register] for register in registers]

    @property
    def suits_induction(self) -> bool:
        from aporia.execute.enclosure.loops.induction import iterations

        return bool(iterations(self._plan))

    def afresh(self, work_cap: int = WORK_CAP) -> "Enclosure":
        """Another of the same model, which has tired of none but the dearest ways of proving."""
        fresh = Enclosure(self.model, self._checkpoint, work_cap)
        fresh._parent = self._original
        return fresh

    def ranges(self) -> Ranges:
        return find_ranges(self._plan, self._checkpoint)

    def _is_whole(self, lo: Floats, hi: Floats) -> bool:
        return len(lo) == 1 and [lo[0].tolist(), hi[0].tolist()] == self._whole.tolist()

    def _by_all_means(self, lo: Floats, hi: Floats) -> Enclosures:
        found = self._by_plain_means(lo, hi)
        # What holds on the whole domain holds on its parts, and needs no more work.
        is_inside = ((lo >= self._whole[0]) & (hi <= self._whole[1])).all(axis=1)
        ends = found.ends | (is_inside & self._original._always_ends)
        found = replace(found, ends=ends, rules=found.rules | (is_inside[:, None] & self._always))
        if self._plan.loops and not (found.holds | found.fails).all():
            for attempt in self._original.attempts:
                found = attempt.improved(found, lo, hi)
        return found

    def _by_plain_means(self, lo: Floats, hi: Floats) -> Enclosures:
        """Follows the passes of loops while that is affordable, and accelerates them where it proves nothing."""
        first = self._verdicts(lo, hi, accelerates=not self._can_follow)
        if not self._plan.loops or (first.holds | first.fails).all():
            return first
        if self._can_follow:
            self._idle_accelerations += 1
            if self._idle_accelerations > _PATIENCE and self._idle_accelerations % _RUNS_PER_LATE_TRY:
                return first
        elif not first.gave_up.any():
            return first
        second = self._verdicts(lo, hi, accelerates=self._can_follow)
        if (second.holds & ~first.holds).any():
            self._idle_accelerations = 0
        self._can_follow &= not (first.gave_up.all() and not second.gave_up.all())
        return Enclosures(
            first.ends | second.ends,
            first.rules | second.rules,
            first.fails | second.fails,
            first.excluded | second.excluded,
            first.admitted | second.admitted,
            first.is_too_long & second.is_too_long,
            first.spreads,
        )

    def _run(
        self, lo: Floats, hi: Floats, *, accelerates: bool, measures: bool = False
    ) -> tuple[ProvingDomain, Walker[Interval]]:
        domain, walker = self._prepared
        domain.accelerates, domain.measures, remembers = accelerates, measures, measures and not accelerates
        self._checkpoint()
        with np.errstate(all="ignore"):
            inputs = domain.begin(checked_points(self._plan, lo), checked_points(self._plan, hi), remembers)
            walker.run(inputs, len(lo))
        self.work += self.model.register_count + walker.work + domain.trial_work
        return domain, walker

    def _verdicts(self, lo: Floats, hi: Floats, accelerates: bool) -> Enclosures:
        return verdicts_of(*self._run(lo, hi, accelerates=accelerates))
