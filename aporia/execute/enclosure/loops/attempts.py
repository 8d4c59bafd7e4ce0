"""The dear ways of proving a loop: when each is worth trying, and on which parts of the boxes.

A run costs about as much for a few hundred boxes as for one. So the boxes that stay open are cut into that many parts,
and the parts that stay open are cut again, for as long as that gains ground.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from aporia.execute.arrays import stored
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.loops.induction import InductionDomain, iterations
from aporia.execute.enclosure.proving import ProvingDomain
from aporia.execute.enclosure.taylor import ORDERS, varying_inputs
from aporia.execute.enclosure.verdicts import Enclosures, verdicts_of
from aporia.execute.executor import Checkpoint, Floats, Ints
from aporia.execute.plan import Plan, advanced, pass_count
from aporia.execute.tally import checked_points
from aporia.execute.walk.walker import Walker
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import Format
from aporia.ir.model import Input
from aporia.ir.operators import OPERATORS

# The parts in one run: for induction on one or two states and on more, and for Taylor models in one input and in more.
_PARTS_OF_FEW_STATES, _PARTS_OF_MANY_STATES, _PARTS_OF_LINE, _PARTS_OF_SPACE = 512, 128, 16, 64
# The instructions followed in loops for Taylor models: a sum of a thousand terms, in about half a second.
_TAYLOR_WORK_CAP = 20_000
# The terms of a sum are expanded all at once, but products and functions that feed each other only one by one.
_MOST_IN_SEQUENCE, _USUAL_PASSES = 400, 30
_MOST_RUNS = 10  # for one set of boxes
_LEAST_GAIN = 1 / 4  # the parts that stay open are cut again only if this share of all were proved
# So many probes go along with the parts, each this share of one. If none is proved, finer parts will not be either.
_PROBES, _PROBE_SHARE = 4, 1 / 64
# A way starts with this credit, and gets it back when it proves a box. A run costs 1, or more if it proves no part.
_CREDIT, _COST_OF_NOTHING, _FIRST_PAUSE = 8, 2, 16


def suitable_attempts(plan: Plan, work_cap: int, checkpoint: Checkpoint) -> list["Attempt"]:
    found, varying = [], len(varying_inputs(plan))
    if plan.loops and varying in ORDERS and _is_short_enough(plan):
        parts = _PARTS_OF_LINE if varying == 1 else _PARTS_OF_SPACE
        found.append(Attempt(plan, lambda: TaylorDomain(plan, checkpoint), parts, checkpoint, only_rules=True))
    if states := [len(advanced(each.body)) for each in iterations(plan).values()]:
        parts = _PARTS_OF_FEW_STATES if max(states) <= 2 else _PARTS_OF_MANY_STATES
        found.append(Attempt(plan, lambda: InductionDomain(plan, work_cap, checkpoint), parts, checkpoint))
    return found


class Attempt:
    """One way of proving. Out of credit, it is tried only after pauses that grow, so a hopeless loop costs little."""

    def __init__(
        self,
        plan: Plan,
        domain: Callable[[], ProvingDomain],
        parts: int,
        checkpoint: Checkpoint,
        only_rules: bool = False,
    ) -> None:
        """With `only_rules`, it is kept for boxes whose runs are known to end well."""
        self._plan, self._new_domain, self._checkpoint = plan, domain, checkpoint
        self._parts, self._only_rules = parts, only_rules
        self._credit, self._pause, self._waited = _CREDIT, _FIRST_PAUSE, 0
        self._is_too_long = False

    def improved(self, found: Enclosures, lo: Floats, hi: Floats) -> Enclosures:
        wanted = ~(found.holds | found.fails)
        rows = np.flatnonzero(wanted & found.ends if self._only_rules else wanted)[: self._parts]
        if not len(rows) or self._is_too_long or not self._is_due():
            return found
        better = self._by_parts(found, lo[rows], hi[rows], rows)
        if better.holds[rows].any():
            self._credit, self._pause = _CREDIT, _FIRST_PAUSE
        return better

    def run(self, lo: Floats, hi: Floats) -> Enclosures:
        """On these boxes as they are."""
        domain, walker = self.runner
        self._checkpoint()
        with np.errstate(all="ignore"):
            walker.run(domain.begin(checked_points(self._plan, lo), checked_points(self._plan, hi)), len(lo))
        self._is_too_long = domain.has_forgotten
        return verdicts_of(domain, walker)

    @cached_property
    def runner(self) -> tuple[ProvingDomain, Walker[Interval]]:
        domain = self._new_domain()
        return domain, Walker(self._plan, domain, self._checkpoint, domain.registers)

    def _is_due(self) -> bool:
        if self._credit > 0:
            return True
        self._waited += 1
        if self._waited <= self._pause:
            return False
        self._pause, self._waited = 4 * self._pause, 0
        return True

    def _by_parts(self, found: Enclosures, lo: Floats, hi: Floats, owners: Ints) -> Enclosures:
        """A claim is proved of a box once it is proved of every part."""
        inputs, format, is_too_long = self._plan.model.inputs, self._plan.format, found.is_too_long.copy()
        known = np.column_stack((found.ends, found.rules))
        claims, known[owners] = known[owners], True  # [part, claim]
        for _ in range(_MOST_RUNS):
            with np.errstate(all="ignore"):
                lo, hi, parents = _divided(lo, hi, inputs, format, max(self._parts, 2 * len(lo)))
            count, owners, claims = len(parents), owners[parents], claims[parents]
            probes = np.linspace(0, count - 1, _PROBES).astype(np.int64)
            probe_lo, probe_hi = _corners(lo[probes], hi[probes], inputs, format)
            parts = self.run(np.vstack((lo, probe_lo)), np.vstack((hi, probe_hi)))
            proved = np.vstack((claims, claims[probes])) | np.column_stack((parts.ends, parts.rules))
            claims, is_open = proved[:count], ~proved[:count].all(axis=1)
            is_too_long[np.concatenate((owners, owners[probes]))[proved.all(axis=1)]] = False
            self._credit -= _COST_OF_NOTHING if is_open.all() else 1
            if not proved.all(axis=1).any():
                self._credit = 0
            # A box with a part that fails will never be proved.
            is_lost = is_open & np.isin(owners, owners[parts.fails[:count]])
            np.logical_and.at(known, owners[is_lost], claims[is_lost])
            kept = is_open & ~is_lost
            lo, hi, owners, claims = lo[kept], hi[kept], owners[kept], claims[kept]
            if not 0 < len(owners) <= min((1 - _LEAST_GAIN) * count, self._parts) or self._is_too_long:
                break
        np.logical_and.at(known, owners, claims)
        return replace(found, ends=known[:, 0], rules=known[:, 1:], is_too_long=is_too_long)


class TaylorDomain(ProvingDomain):
    """Follows every pass of each loop, and decides by Taylor models the rules that intervals leave open."""

    def __init__(self, plan: Plan, checkpoint: Checkpoint) -> None:
        super().__init__(plan, _TAYLOR_WORK_CAP, checkpoint)

    def begin(self, lo: np.ndarray, hi: np.ndarray, remembers: bool = False) -> list[Interval]:
        inputs = super().begin(lo, hi, remembers=True)
        self._forms = self.taylor_forms()
        return inputs

    def decide(self, site: int, truth: Interval) -> Interval:
        if self._forms is None or self.has_forgotten or (truth.lo == truth.hi).all():
            return truth
        self._checkpoint()
        return self.tightener.by_differences(truth, self._forms.difference)


def _is_short_enough(plan: Plan) -> bool:
    """For Taylor models. A loop whose passes are not known in advance is taken to make the usual number."""
    flow, work, in_sequence = Dataflow(plan.model), 0, 0
    for loop in plan.loops:
        passes = pass_count(plan.numbers.get(loop.count, _USUAL_PASSES))
        passes = passes if loop.test is None else min(passes, _USUAL_PASSES)
        work += passes * plan.least_pass_steps(loop)
        if work > _TAYLOR_WORK_CAP:
            return False
        cycles = set().union(*(flow.upstream([state]) & flow.downstream([state]) for state in advanced(loop.body)))
        names = [operation.operator for operation in map(flow.operation, cycles) if operation]
        in_sequence += passes * sum(name not in ("add", "sub") and not OPERATORS[name].gives_truth for name in names)
    return in_sequence <= _MOST_IN_SEQUENCE


def _corners(lo: Floats, hi: Floats, inputs: Sequence[Input], format: Format) -> tuple[Floats, Floats]:
    """A small box in each, at the corner furthest from zero, which is often a case of its own."""
    far, near = np.where(np.abs(lo) > np.abs(hi), (lo, hi), (hi, lo))
    is_real = np.array([spec.kind == "real" for spec in inputs], bool)
    inner = np.where(is_real, stored(far * (1 - _PROBE_SHARE) + near * _PROBE_SHARE, format).clip(lo, hi), far)
    return np.minimum(far, inner), np.maximum(far, inner)


def _divided(lo: Floats, hi: Floats, inputs: Sequence[Input], format: Format, most: int) -> tuple[Floats, Floats, Ints]:
    """Parts that cover the boxes, and the box that each is of."""
    owners = np.arange(len(lo))
    is_log = np.array([spec.log for spec in inputs], bool)
    is_real = np.array([spec.kind == "real" for spec in inputs], bool)

    def widths(lo: Floats, hi: Floats) -> Floats:
        return np.where(is_log, np.log(hi) - np.log(lo), hi / 2 - lo / 2)

    whole = widths(*np.array([(spec.lo, spec.hi) for spec in inputs]).reshape(-1, 2).T)
    while 2 * len(lo) <= most:
        # A formula changes as much from 0.01 to 0.1 as from 0.1 to 1, whatever the scale that its range is given in.
        by_decades = np.sign(lo) * np.sqrt(np.abs(lo)) * np.sqrt(np.abs(hi))
        middles = stored(np.where((lo > 0) | (hi < 0), by_decades, lo / 2 + hi / 2), format)
        shares = np.where(is_real & (lo < middles) & (middles < hi), widths(lo, hi) / whole, 0.0)
        rows = np.flatnonzero(shares.max(axis=1, initial=0.0) > 0)
        if not len(rows):
            break
        axes = shares[rows].argmax(axis=1)
        upper_lo, upper_hi, hi = lo[rows], hi[rows], hi.copy()
        upper_lo[np.arange(len(rows)), axes] = hi[rows, axes] = middles[rows, axes]
        lo, hi, owners = np.vstack((lo, upper_lo)), np.vstack((hi, upper_hi)), np.concatenate((owners, owners[rows]))
    return lo, hi, owners
