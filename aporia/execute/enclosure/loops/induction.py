"""Encloses a nonlinear loop by induction on its passes.

The first passes are followed until the states have all but settled. Then a box is sought that holds them ever after,
and on it a contraction shows that the loop ends. The walker is left a single pass to make, for the rules inside.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.loops.contraction import Contraction, bounded_steps, known_small, of_one_state, step_gaps
from aporia.execute.enclosure.loops.invariants import Step, find_invariant
from aporia.execute.enclosure.loops.iteration import Iteration, Stepper, as_iteration, box_of
from aporia.execute.enclosure.multiples import Gap, Multiples, sharpened
from aporia.execute.enclosure.proving import ProvingDomain
from aporia.execute.executor import Bools, Checkpoint, Floats, Ints
from aporia.execute.plan import Plan, advanced, pass_steps, read
from aporia.execute.walk.domain import Entry
from aporia.execute.walk.state import WalkState
from aporia.ir.dataflow import Dataflow
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Branch, Copy, Loop, Operation, Register, walk

# Newton's method from a poor start halves its distance in each pass, so this many cover ten decades.
_MOST_FOLLOWED = 36
# States have settled once a pass changes their box by a small share of its width, or keeps on moving them by no more
# than the creeping share of their size.
_SMALL_SHARE, _CREEPING = 0.2, 0.05
# The work of a step grows with the square of the states.
_MOST_STATES, _MOST_INSTRUCTIONS = 8, 200
# Most iterations have ended after so many passes. To show no more leaves steps for the loops around them.
_FEW_PASSES = 256


def iterations(plan: Plan) -> dict[int, Iteration]:
    """By index, the loops that induction is tried on."""
    found = {}
    for loop in plan.loops:
        if iteration := as_iteration(loop, plan.truths):
            states = advanced(iteration.body)
            operations = [each for each in walk(iteration.body) if isinstance(each, Operation)]
            is_small = len(states) <= _MOST_STATES and len(operations) <= _MOST_INSTRUCTIONS
            # The powers of its matrix say more of a linear system than any box can.
            if is_small and (iteration.exits or len(states) <= 2 or not _is_linear(plan, states, operations)):
                found[loop.index] = iteration
    return found


def _is_linear(plan: Plan, states: list[Register], operations: list[Operation]) -> bool:
    moving = Dataflow(plan.model).downstream(states)
    for operation in operations:
        moves = [operand in moving for operand in operation.operands]
        is_scaled = (operation.operator == "mul" and not all(moves)) or (operation.operator == "div" and not moves[1])
        if any(moves) and not (is_scaled or operation.operator in ("add", "sub", "neg")):
            return False
    return True


class InductionDomain(ProvingDomain):
    """Other loops are accelerated."""

    def __init__(self, plan: Plan, work_cap: int, checkpoint: Checkpoint) -> None:
        super().__init__(plan, work_cap, checkpoint)
        self._iterations, self.accelerates = iterations(plan), True

    def begin(self, lo: np.ndarray, hi: np.ndarray, remembers: bool = False) -> list[Interval]:
        # By the identities of the states that they are about. Few rules need gaps, so they are found on demand.
        self._gaps: list[tuple[set[int], Callable[[], list[Gap]]]] = []
        return super().begin(lo, hi, remembers)

    def decide(self, site: int, truth: Interval) -> Interval:
        if self._gaps and (truth.lo != truth.hi).any():
            leaves = {node.identity for node in graph.ancestry([truth], lambda node: node.operands)}
            known = leaves & self.facts.keys()
            for states, gaps in self._gaps:
                if not states.isdisjoint(known) and (truth.lo != truth.hi).any():
                    truth = sharpened(truth, gaps(), Multiples(self._plan.format), self.encloser)
        return super().decide(site, truth)

    def enter(self, walker: WalkState, loop: Loop, carried: Sequence[Register], fewest: Ints, most: Ints) -> Entry:
        registers, iteration = self.registers, self._iterations.get(loop.index)
        states = advanced(iteration.body) if iteration else []
        # A truth value has no derivative, so F may not read one that changes.
        if not (iteration and states) or any(registers[state].ends.dtype == np.bool_ for state in states):
            return super().enter(walker, loop, carried, fewest, most)
        at_entry = {register: registers[register] for register in carried}
        own = {each.target for each in walk(loop.body) if isinstance(each, Operation | Copy | Branch)}
        outer = {at: registers[at] for at in sorted((read((loop,)) | set(carried)) - own - set(states))}
        stepper = Stepper(self.rehearsal, loop, iteration, states, outer, len(most))
        may_skip = np.zeros(len(most), np.bool_) if loop.while_ is None else ~registers[loop.while_].lo
        orbit = _Orbit(stepper, [at_entry[state] for state in states], fewest, most)
        orbit.enclose(STEP_LIMIT // (2 * pass_steps(loop)))
        fails = ~orbit.holds
        self.overworked[walker.lanes] |= fails
        during = [self.rehearsal.leaf(reals.unknown_where(fails, ends), fails) for ends in orbit.during.swapaxes(0, 1)]
        walker.assign(dict(zip(states, during, strict=True)))

        def leave() -> None:
            ways_out = _WaysOut(orbit, carried)
            for register in carried:
                possible = [*ways_out.values(register), (may_skip, at_entry[register])]
                registers[register] = self.forgotten(_one_of(possible, orbit.holds, registers[register]))
            finals = {register: registers[register] for register in carried}
            self._offer(list(finals.values()), lambda: ways_out.gaps(finals, may_skip))

        return Entry(leave, np.where(orbit.holds, orbit.ends_by, 0))

    def _offer(self, states: Sequence[Interval], gaps: Callable[[], list[Gap]]) -> None:
        """Gaps rest on all that is known where the loop stands, such as the condition of a branch around it.

        So their states are entered among the facts, which are dropped together at the end of such a branch.
        """
        self.assume({state.identity: state for state in states})
        self._gaps.append(({state.identity for state in states}, cache(gaps)))


class _Orbit:
    """Where the states can be. In a lane where some way of leaving is ruled out, its box has its ends reversed."""

    def __init__(self, stepper: Stepper, starts: Sequence[Interval], fewest: Ints, most: Ints) -> None:
        # A start may be infinite, as that of an error often is.
        start = np.stack([value.ends for value in starts], axis=1).astype(np.float64)
        self.stepper, self._start, self._fewest, self._most = stepper, start, fewest, most
        self.holds: Bools = ~np.logical_or.reduce([each.nan for each in starts])  # else the rest means nothing
        self.ends_by = np.zeros_like(most)  # a pass by which an exit is taken, or 0
        nothing = -reals.around(np.full(start.shape[1:], np.inf))
        self.during = start  # before or after any pass
        self.at_count = nothing  # when the count runs out
        self.before_exit = [nothing] * len(stepper.exits)  # before the pass that takes each exit
        self.after_exit = [nothing] * len(stepper.exits)  # and what F makes of that
        self.pass_earlier = nothing  # before the pass before one that takes an exit
        self.may_leave_at_once = np.zeros_like(self.holds)  # and then there is no such pass
        self._previous = nothing  # before the last pass that was followed
        self._followed = start  # `during`, until the invariant takes over
        self._done = np.zeros_like(most)  # the passes until then
        self._goes_on = np.zeros_like(self.holds)  # the lanes that get so far
        self._contraction: Contraction | None = None

    def enclose(self, affordable: int) -> None:
        """A loop that needs more than the affordable passes is not shown to end."""
        box, running, settled = self._start, self.holds.copy(), np.zeros_like(self.holds)
        moves = np.full(box.shape[1:], np.inf)
        for done in range(_MOST_FOLLOWED + 1):
            self.at_count = _joined(self.at_count, box, running & (self._fewest <= done))
            running &= self._most > done
            if not (running | settled).any():
                return
            step = Step(self.stepper, box)
            self.holds &= ~running | reals.is_bounded(step.image).all(axis=0)
            running &= self.holds
            self._done[running] = done
            settled |= running & (_has_settled(step, moves) | (done == _MOST_FOLLOWED))
            running &= ~settled
            if not running.any():
                break
            leaves = self._take(step, step.image, running)
            self._followed, self._previous = self.during, np.where(running, box, self._previous)
            self.ends_by = np.where(leaves & (done < self._fewest), done + 1, self.ends_by)
            running &= ~leaves
            box, moves = np.where(running, step.image, box), _moves(step)
        if settled.any():
            self._induct(step, settled, affordable)

    def _induct(self, first: Step, running: Bools, affordable: int) -> None:
        fewest, most = np.maximum(self._fewest - self._done, 0), np.maximum(self._most - self._done, 0)
        invariant, holds = find_invariant(first, most, running)
        self.holds &= holds | ~running
        self._goes_on = holds
        if not holds.any():
            return
        self._contraction = Contraction(first, invariant)
        self._previous = _joined(self._previous, invariant.box, holds)
        self._take(invariant, reals.meet(invariant.box, invariant.image), holds)
        self.during = _joined(self.during, invariant.box, holds)
        goes_on = holds.copy()
        for limit in (_FEW_PASSES, affordable) if self.stepper.exits else ():
            if (wanted := goes_on & (fewest > (0 if limit == _FEW_PASSES else _FEW_PASSES))).any():
                passes = fewest.clip(1, limit)
                leaves = self._contraction.leaves_at(passes, wanted)
                self.ends_by = np.where(leaves, self._done + passes, self.ends_by)
                goes_on &= ~leaves
        self.at_count = _joined(self.at_count, invariant.reached(first.box, fewest, most), goes_on)

    def _take(self, step: Step, image: Floats, lanes: Bools) -> Bools:
        """Notes what passes from the step's box may do in these lanes. Gives those in which they must leave."""
        self.during = _joined(self.during, image, lanes)
        leaves = np.zeros_like(lanes)
        for at, test in enumerate(step.trial.tests):
            self.before_exit[at] = _joined(self.before_exit[at], step.box, lanes & test.may_leave)
            self.after_exit[at] = _joined(self.after_exit[at], image, lanes & test.may_leave)
            self.pass_earlier = _joined(self.pass_earlier, self._previous, lanes & test.may_leave)
            self.may_leave_at_once |= lanes & test.may_leave & (self._done == 0)
            leaves |= lanes & test.must_leave
        return leaves

    def offset_gaps(self, states: Sequence[Interval]) -> list[Gap]:
        """Of these values, which are the states before or after some pass."""
        if self._contraction is None:
            return []
        most = np.maximum(self._most - self._done, 0)
        followed, gaps = self.stepper.leaves(self._followed), []
        for offset, later in self._contraction.offsets(np.zeros_like(most), most).items():
            earlier = reals.sub(*box_of(offset.pair(followed, self.stepper.outer)).swapaxes(0, 1))
            ends = reals.unknown_where(~self.holds, np.where(self._goes_on, reals.hull(earlier, later), earlier))
            gaps.append(Gap(offset.pair(states, self.stepper.outer), ends, is_offset=True))
        return gaps

    def last_steps(self) -> Floats | None:
        """F(s) - s, once the count of a loop with no exit has run out."""
        if self._contraction is None:
            return None
        fewest, most = self._fewest - self._done, self._most - self._done
        steps = self._contraction.steps(np.maximum(fewest, 0), np.maximum(most, 0))
        return reals.unknown_where(~self._goes_on | (fewest < 0), steps)


class _WaysOut:
    """What the carried registers hold once the loop has ended."""

    def __init__(self, orbit: _Orbit, carried: Sequence[Register]) -> None:
        self._orbit, self._stepper = orbit, orbit.stepper
        stepper, self._values = orbit.stepper, []
        at_count = dict(zip(stepper.states, stepper.leaves(orbit.at_count), strict=True))
        self._values.append((_is_reached(orbit.at_count), stepper.outer | at_count))
        # For the last exit: the register that ends up with each state as it was before its pass, or as F leaves it.
        self._holders: list[dict[int, Register]] = [{}, {}]
        for way, before, after in zip(stepper.exits, orbit.before_exit, orbit.after_exit, strict=True):
            is_reached = _is_reached(before)
            trial = stepper.on(np.where(is_reached, before, orbit.during))
            registers = stepper.registers_after(way.body, trial.before, stepper.fixed)
            values = {register: registers[register] for register in carried}
            self._holders = [_holders(states, values) for states in (trial.before, trial.after)]
            for at, state in enumerate(trial.after):
                tighter = stepper.rehearsal.leaf(after[:, at])
                values |= {register: tighter for register in carried if registers[register].identity == state.identity}
            self._values.append((is_reached, values))

    def values(self, register: Register) -> list[tuple[Bools, Interval]]:
        """For each way out, the lanes that may take it, and the register's value then."""
        return [(lanes, values[register]) for lanes, values in self._values]

    def gaps(self, finals: dict[Register, Interval], may_skip: Bools) -> list[Gap]:
        orbit, stepper = self._orbit, self._stepper
        if not stepper.exits:
            states, steps = [finals[state] for state in stepper.states], orbit.last_steps()
            if steps is None:
                return []
            return step_gaps(stepper.from_values(states, stepper.outer), steps) + orbit.offset_gaps(states)
        if len(stepper.exits) > 1:
            return []
        # Only there are the final values known to come from the exit.
        is_unsure = ~orbit.holds | may_skip | _is_reached(orbit.at_count) | ~_is_reached(orbit.before_exit[0])
        box = np.where(is_unsure, orbit.during, reals.hull(orbit.before_exit[0], orbit.after_exit[0]))
        return [gap._replace(ends=reals.unknown_where(is_unsure, gap.ends)) for gap in self._at_exit(box, finals)]

    def _at_exit(self, box: Floats, finals: dict[Register, Interval]) -> list[Gap]:
        """The test bounds some values, those bound the step, and the next step is at most J times that."""
        stepper, step = self._stepper, Step(self._stepper, box)
        test, is_later = of_one_state(stepper, step.trial, step.trial.tests[0])
        small = list(known_small(test.truth, test.outcome, stepper.format))
        steps = bounded_steps(step, small)
        if not is_later:
            steps = reals.meet(steps, self._steps_by_pass_before(box))
        gaps: list[Gap] = []
        for holders in self._holders[is_later:]:
            if holders:
                states = [finals[holders[at]] if at in holders else free for at, free in enumerate(stepper.leaves(box))]
                gaps += step_gaps(stepper.from_values(states, stepper.outer), steps)
                gaps += self._restated(small, step.trial.before, states) + self._orbit.offset_gaps(states)
            steps, small = step.linearised.change(steps), []
        return gaps

    def _steps_by_pass_before(self, box: Floats) -> Floats:
        """For a test of a state such as the last error, which bounds the step before."""
        orbit, stepper = self._orbit, self._stepper
        step = Step(stepper, reals.hull(box, orbit.pass_earlier))
        (test,) = stepper.from_values(step.trial.after, stepper.fixed).tests
        steps = step.linearised.change(bounded_steps(step, list(known_small(*test, stepper.format))))
        return reals.unknown_where(orbit.may_leave_at_once | ~reals.is_bounded(steps), steps)

    def _restated(self, gaps: list[Gap], old: Sequence[Interval], new: Sequence[Interval]) -> list[Gap]:
        """The same gaps, of the run's own values in place of a trial's."""
        stepper, restated = self._stepper, []
        leaves = {stepper.fixed[register].identity: value for register, value in stepper.outer.items()}
        leaves |= {before.identity: after for before, after in zip(old, new, strict=True)}
        for (plus, minus), ends, _ in gaps:
            first, second = (node and stepper.rehearsal.rebuilt(node, leaves) for node in (plus, minus))
            if first and (second or not minus):
                restated.append(Gap((first, second), ends))
        return restated


def _moves(step: Step) -> Floats:
    """How far both ends of each state move one way. Following a box that only grows would gain nothing."""
    rises = step.image - step.box
    moves: Floats = np.maximum(np.maximum(rises.min(axis=0), -rises.max(axis=0)), 0.0)
    return moves


def _has_settled(step: Step, last_moves: Floats) -> Bools:
    """Whether the states have all but stopped, or else creep, as they do in the small steps of a simulation."""
    moves, size, width = _moves(step), reals.size(step.box), step.box[1] - step.box[0]
    noise = step.stepper.format.unit**0.5 * size
    is_still = moves <= _SMALL_SHARE * width + noise
    creeps = (moves <= _CREEPING * size) & (moves >= (1 - _SMALL_SHARE) * last_moves)
    shrinks = step.image[1] - step.image[0] < (1 - _SMALL_SHARE) * width - noise
    has_settled = (is_still | creeps) & ~shrinks
    has_settled[list(step.increments)] = True
    return np.asarray(has_settled.all(axis=0))


def _joined(box: Floats, other: Floats, lanes: Bools) -> Floats:
    return np.where(lanes, reals.hull(box, other), box)


def _is_reached(box: Floats) -> Bools:
    return np.asarray(box[0, 0] <= box[1, 0])


def _holders(states: Sequence[Interval], values: dict[Register, Interval]) -> dict[int, Register]:
    """Of several registers that hold one state, the last is the one that a `return` reads."""
    registers = {value.identity: register for register, value in values.items()}
    return {at: registers[state.identity] for at, state in enumerate(states) if state.identity in registers}


def _one_of(possible: list[tuple[Bools, Interval]], lanes: Bools, otherwise: Interval) -> Interval:
    """In these lanes, the hull of the values that are possible in each."""
    is_possible = np.array([where for where, _ in possible])
    ends = np.where(is_possible[:, None], np.array([value.ends for _, value in possible], np.float64), np.nan)
    hull = np.array((np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1]))).astype(otherwise.ends.dtype)
    nan = (is_possible & np.array([value.nan for _, value in possible])).any(axis=0)
    lanes = lanes & is_possible.any(axis=0)
    return Interval(np.where(lanes, hull, otherwise.ends), np.where(lanes, nan, otherwise.nan))
