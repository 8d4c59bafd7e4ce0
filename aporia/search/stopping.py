"""What a campaign can still learn. The budget is a limit, and need not be spent.

Once every rule, every check and the accuracy of every result is proved everywhere, two things are left that no proof
speaks of: an anomaly, and a loss of digits too small to report, which gets a note. Both lie where a result is far
larger or far smaller than usual, or where its rounding is loud.

If a rule fails, its region and that region's edge stay unproved. If the other rules are proved even there, all that
is left is to map those cells.

If a result is widely inaccurate and all else is proved everywhere, no run can fail in a new way. All that is left is to
map that region, and to look for another in the cells that are quiet.

If an inaccuracy is thin, and the atlas has been cut along the proof that corners it, only the cells on it can fail.
"""

from enum import Enum, auto
from functools import cached_property

import numpy as np

from aporia.atlas.labels import samples_missing
from aporia.atlas.tree import Cell, Proof
from aporia.ir.formats import F32
from aporia.search import tuning
from aporia.search.claims import Claims
from aporia.search.state import Search
from aporia.search.uncertainty import is_partly_excluded


class Remaining(Enum):
    ANYTHING = auto()
    OPEN_CELLS = auto()  # something fails, and all is proved outside a small part of the domain
    QUIET_CELLS = auto()  # some results are widely inaccurate, and nothing else can fail
    EXTREMES = auto()  # all is proved, but a result may have a peak or a zero, which the margins lead to
    NOTHING = auto()


class Stopping:
    def __init__(self, search: Search, claims: Claims) -> None:
        self._search, self._claims = search, claims

    def remaining(self) -> Remaining:
        search = self._search
        if search.follows_proof and self._is_confined_by_accuracy():
            return Remaining.OPEN_CELLS
        if not self._claims.are_all_proved:
            return Remaining.QUIET_CELLS if self._has_found_every_cause() else Remaining.ANYTHING
        if self._is_noisy():
            return Remaining.ANYTHING
        if search.observations.has_witness:
            return Remaining.OPEN_CELLS if self._is_confined() else Remaining.ANYTHING
        is_every_check_tested = all(map(search.observations.times_held, search.judges.causes.of_relations))
        if not (is_every_check_tested and all(map(self._is_settled, search.atlas.cells()))):
            return Remaining.ANYTHING
        return Remaining.EXTREMES if self._may_have_extremes else Remaining.NOTHING

    def _is_confined(self) -> bool:
        """Whether little of the domain is not proved, and no rule can fail there but those that have."""
        search = self._search
        if search.scattered or not all(cause.provable for cause in search.causes_seen()):
            return False
        # The proof of its accuracy shows that a result is finite and that nothing raises, but not that loops converge.
        model = search.judges.model
        may_not_converge = any(loop.until is not None for loop in model.loops)
        if may_not_converge or not (model.results and search.judges.accuracy.judged.all()):
            return False
        if sum([cell.volume for cell in search.atlas.open_cells()]) > tuning.CONFINED_SHARE:
            return False
        return self._is_all_tested() and self._claims.are_unbroken_rules_proved()

    def _is_confined_by_accuracy(self) -> bool:
        """Whether nothing can fail outside the few cells that are not proved accurate and safe."""
        search, causes = self._search, self._search.judges.causes
        inaccurate = range(len(causes.all))[causes.columns["inaccurate"]]
        if search.scattered or search.observer.anomalous:
            return False
        if not self._claims.proved.issuperset(set(causes.of_relations).difference(inaccurate)):
            return False
        admitted = [cell for cell in search.atlas.cells() if cell.proof is not Proof.EXCLUDED]
        unproved = sum([cell.volume for cell in admitted if not (cell.is_accurate and cell.proof is Proof.HOLDS)])
        return unproved <= tuning.CONFINED_SHARE and not self._is_noisy() and self._is_all_tested()

    def _has_found_every_cause(self) -> bool:
        """Whether each cause that no proof rules out is an inaccuracy that many of the even samples show."""
        search, causes = self._search, self._search.judges.causes
        seen, judged = search.observations, search.judges.accuracy.judged.nonzero()[0].tolist()
        if not seen.has_witness or search.observer.anomalous or search.atlas.has_open_cell:
            return False
        inaccurate = {causes.column("inaccurate", result) for result in judged} - self._claims.proved
        if not self._claims.proved.issuperset(set(causes.of_relations) - inaccurate):
            return False
        counts = seen.table.failed.take(search.spread, axis=0)[:, list(inaccurate)].sum(axis=0)
        if not inaccurate or counts.min() <= tuning.WIDESPREAD_SHARE * len(search.spread):
            return False
        return not self._is_noisy() and self._is_all_tested()

    def _is_all_tested(self) -> bool:
        """The report calls nothing proved that no run has tested."""
        seen, causes = self._search.observations, self._search.judges.causes
        stated = causes.of_rules + causes.of_relations
        return bool((seen.held(stated).any(axis=0) | (seen.witness_counts[stated] > 0)).all())

    def _is_settled(self, cell: Cell) -> bool:
        search = self._search
        if cell.proof is not Proof.HOLDS:
            return cell.proof is Proof.EXCLUDED
        return not (is_partly_excluded(search, cell) or samples_missing(search.atlas, cell, search.judges.policy))

    def _is_noisy(self) -> bool:
        """Whether a run in f32 might move a result far enough for an anomaly, at some point of the pilot sample."""
        judges = self._search.judges
        if self._search.ledger.instruments.lower_precision is None:
            return False
        has_finding = self._search.observations.witness_counts[judges.causes.columns["inaccurate"]] > 0
        is_audited = judges.accuracy.judged & ~judges.accuracy.declared & ~has_finding
        in_f32 = judges.noise[is_audited] * (F32.unit / judges.unit)
        return bool((judges.policy.estimate_safety * in_f32 >= judges.policy.loud_numerical).any())

    @cached_property
    def _may_have_extremes(self) -> bool:
        """Whether a result may rise to a peak, or fall so low that an error within its limit is a loss of digits."""
        judges = self._search.judges
        count = len(judges.model.results)
        least, most = np.reshape([self._claims.sizes_of(result) for result in range(count)], (count, 2)).T
        floor = judges.accuracy.limit(np.zeros(count), judges.sizes)
        keeps_digits = judges.accuracy.judged & (judges.policy.relative_error * least >= floor)
        has_no_peak = most <= tuning.PEAK_HEIGHT * judges.sizes
        return not (judges.accuracy.declared | (keeps_digits & has_no_peak)).all()
