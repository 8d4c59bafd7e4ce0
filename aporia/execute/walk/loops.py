"""Runs one loop for the walker. Lanes that leave it are dropped from its registers until it ends."""

from typing import Generic, cast

import numpy as np

from aporia.execute.executor import Bools, Ints
from aporia.execute.plan import advanced, pass_steps, read, written
from aporia.execute.walk.domain import Action, Domain, Entry, FinishedPass, LaneDomain, SetDomain, Value
from aporia.execute.walk.state import WalkState
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Constant, Loop, walk

# Sorting and reviewing sets costs as much as this many instructions, so after the first few passes only some get it.
_WORK_PER_REVIEW = 30
_PASSES_PER_REVIEW = 8


class LoopWalker(Generic[Value]):
    def __init__(self, walker: WalkState, domain: Domain[Value], loop: Loop, body: list[Action]) -> None:
        self._walker = walker
        self._domain = cast(LaneDomain[Value], domain)  # lanes part ways only if it is one
        self._sets = domain if isinstance(domain, SetDomain) else None
        self._loop = loop
        self._body = body
        self._goes_on = loop.until is None  # the outcome of its test that asks for another pass
        self._cost = pass_steps(loop)
        self._least_cost = walker.plan.least_pass_steps(loop)
        self._work = 1 + sum(not isinstance(instruction, Constant) for instruction in walk(loop.body))
        self._carried = advanced(loop.body)
        needed = read(loop.body) | ({loop.test} if loop.test is not None else set())
        constants = {instruction.target for instruction in walk(loop.body) if isinstance(instruction, Constant)}
        self._fixed = sorted(needed - (written(loop.body) - constants))
        self._live = self._carried + self._fixed

    def run(self) -> None:
        walker, registers, body, cost = self._walker, self._walker.registers, self._body, self._cost
        index, test, goes_on, verdict = self._loop.index, self._loop.test, self._goes_on, self._domain.verdict
        lanes, present, sets = walker.lanes, walker.present, self._sets
        self._on_entry = {register: registers[register] for register in self._fixed}
        divided = walker.divided[lanes]
        self._fewest, self._most = self._domain.counts(registers[self._loop.count])
        self._positions = np.arange(len(lanes))  # of the running lanes, among those that entered
        self._final_steps = np.zeros(len(lanes), np.int64)
        self._parts: list[tuple[Ints, list[Value]]] = []
        self._widened = False
        entry = sets.enter(walker, self._loop, self._carried, self._fewest, self._most) if sets else Entry()
        self._converges = np.zeros(len(lanes), np.bool_)  # by position
        if entry.ends_by is not None:
            self._converges = entry.ends_by > 0
            self._most = np.where(self._converges, entry.ends_by, self._most)
            self._fewest = np.minimum(self._fewest, self._most)
        done = 0
        while self._sort_lanes(done):
            # Until the first of these limits, no lane can leave but by the test.
            quiet_until, halts = int(self._fewest.min()), walker.halts
            if sets:
                quiet_until = min(
                    quiet_until, done + (1 if done < _PASSES_PER_REVIEW or self._widened else _PASSES_PER_REVIEW)
                )
            while True:
                if sets:
                    for register in self._carried:
                        registers[register] = sets.detach(registers[register])
                    self._before = [registers[register] for register in self._carried], walker.most_steps, walker.saved
                walker.current_pass[index] = done = done + 1
                walker.most_steps += cost
                for action in body:
                    action()
                walker.work += self._work
                if walker.work > walker.next_checkpoint:
                    walker.pause()
                if done >= quiet_until or walker.most_steps + cost > STEP_LIMIT or walker.halts != halts:
                    break
                if test is not None and verdict(registers[test]) is not goes_on:
                    break
        walker.assign(self._on_entry)
        self._gather(len(lanes))
        walker.lanes, walker.present = lanes, present
        walker.divided[lanes] = divided
        walker.most_steps = int(self._final_steps.max())
        walker.saved = walker.most_steps - self._final_steps
        if entry.leave:
            entry.leave()

    def _sort_lanes(self, done: int) -> bool:
        """Between passes, set aside the lanes that leave. Returns whether any stay."""
        walker, loop, lanes = self._walker, self._loop, self._walker.lanes
        steps = walker.most_steps - walker.saved
        # A set that may have halted goes on, for the sake of its other points.
        running = walker.here(~(walker.excluded if self._sets else walker.excluded | walker.halted)[lanes])
        walker.present = None  # the absent leave before the first pass
        test = loop.test if done else loop.while_
        truth = None if test is None else walker.registers[test]
        going, converged = running, None
        if truth is not None:
            may_go, may_stop = self._domain.outcomes(truth)[:: 1 if self._goes_on else -1]
            going, converged = running & may_go, running & may_stop
        capped = going & (self._fewest <= done)
        staying = going & (self._most > done)
        needed: int | Ints = self._most * self._least_cost if not done and loop.test is None else self._cost
        if np.count_nonzero(over := staying & (steps + needed > STEP_LIMIT)):
            walker.halt(over, steps)
            if not self._sets:
                staying, running = staying & ~over, running & ~over
        ended = capped | ~running
        exits = {register: walker.registers[register] for register in self._carried}

        if converged is not None and np.count_nonzero(converged):
            before = walker.assign(self._domain.narrow(cast(Value, truth), not self._goes_on, self._carried))
            self._leave(converged, [walker.registers[register] for register in self._carried], steps, done)
            walker.assign(before)
            narrowed = self._domain.narrow(cast(Value, truth), self._goes_on, self._live)
            self._on_entry = walker.assign(narrowed) | self._on_entry
        if self._sets:
            if done and np.count_nonzero(staying):
                settled, steps = self._settle(self._sets, staying, steps, done)
                capped, ended, staying = capped | settled, ended | settled, staying & ~settled
            walker.divided[lanes] |= staying & (ended if converged is None else ended | converged)
        if np.count_nonzero(ended):
            self._leave(ended, list(exits.values()), steps, done)
            if loop.until is not None:
                walker.unconverged[lanes[capped & ~self._converges[self._positions]], loop.index] = True

        if not (count := np.count_nonzero(staying)):
            return False
        if count < len(lanes):
            self._keep(staying.nonzero()[0])
        return True

    def _settle(self, sets: SetDomain[Value], staying: Bools, steps: Ints, done: int) -> tuple[Bools, Ints]:
        """The lanes that need no more passes, and the steps with the passes that those skip."""
        walker, (before, most_steps, saved) = self._walker, self._before
        after = [walker.registers[register] for register in self._carried]
        progress = FinishedPass(self._loop, self._carried, before, done, self._fewest, self._most, self._work)
        walker.work += _WORK_PER_REVIEW
        settled = staying & sets.review(walker, progress)
        self._widened = any(walker.registers[at] is not value for at, value in zip(self._carried, after, strict=True))
        if np.count_nonzero(settled):
            steps = steps + settled * (self._most - done) * (steps - (most_steps - saved))
            walker.halt(steps > STEP_LIMIT, steps)
        return settled, np.minimum(steps, STEP_LIMIT)

    def _leave(self, leaving: Bools, values: list[Value], steps: Ints, done: int) -> None:
        walker, index, chosen = self._walker, self._loop.index, leaving.nonzero()[0]
        lanes, positions = walker.lanes[chosen], self._positions[chosen]
        self._parts.append((positions, values if len(chosen) == len(leaving) else self._domain.take(values, chosen)))
        self._final_steps[positions] = np.maximum(self._final_steps[positions], steps[chosen])
        passes = walker.passes[:, index]
        passes[lanes] = np.maximum(passes[lanes], done)
        walker.total_passes[:, index][lanes] += done

    def _keep(self, chosen: Ints) -> None:
        walker, registers = self._walker, self._walker.registers
        kept = self._domain.take([registers[register] for register in self._live], chosen)
        for register, value in zip(self._live, kept, strict=True):
            registers[register] = value
        walker.lanes, walker.saved = walker.lanes[chosen], walker.saved[chosen]
        self._positions, self._fewest, self._most = self._positions[chosen], self._fewest[chosen], self._most[chosen]

    def _gather(self, lanes: int) -> None:
        values = self._parts[0][1]
        if len(self._parts) > 1:
            positions = np.concatenate([positions for positions, _ in self._parts])
            columns = zip(*(values for _, values in self._parts), strict=True)
            values = [self._domain.gather(parts, positions, lanes) for parts in columns]
        self._walker.assign(dict(zip(self._carried, values, strict=True)))
