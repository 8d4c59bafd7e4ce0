"""Sorts a campaign's failures into faults: one for each thing that is wrong, however many causes it sets off."""

from dataclasses import dataclass, field

import numpy as np

from aporia.evidence.causes import Cause
from aporia.evidence.margins import MarginKind
from aporia.evidence.observer import Observer
from aporia.execute.executor import Bools, Floats, Ints
from aporia.findings.blame.by_cause import Diagnoser, Witness
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.signature import Signature
from aporia.ir.model import Register

# One cause's witnesses are examined in at most this many groups; the smaller ones go with the largest.
GROUPS_PER_CAUSE = 4
# Two causes fail in the same place when this share of the witnesses agree. Rounding blurs their common edge.
SAME_PLACE = 0.9
# Distances are measured between at most this many witnesses and passing points.
_COMPARED = 96
# A cause is set against this many of the faults before it, and against one that has the same origin.
COMPARED_FAULTS = 24


@dataclass(eq=False)
class Fault:
    column: int  # of the cause that gives the finding its code
    cause: Cause
    members: Bools  # the observations at which that cause fails by this fault
    witness: Witness
    diagnosis: Diagnosis | None = None  # put off for as long as nothing has to be compared with it
    folded: dict[int, Bools] = field(default_factory=dict)  # other causes that it sets off, and where

    def __post_init__(self) -> None:
        self.everywhere = self.members  # with the observations of the folded causes


def find_faults(observer: Observer, diagnoser: Diagnoser) -> list[Fault]:
    return _Sorter(observer, diagnoser).run()


class _Sorter:
    def __init__(self, observer: Observer, diagnoser: Diagnoser) -> None:
        self._observer = observer
        self._diagnoser = diagnoser
        self._count = count = len(observer.observations)
        self._table = table = observer.observations.table
        self._positions = observer.space.positions(table.points[:count])
        self._passing = self._positions[_spread(np.flatnonzero(observer.observations.passing()))]
        self._faults: list[Fault] = []
        self._by_origin: dict[Register | None, Fault] = {}

    def run(self) -> list[Fault]:
        causes = self._observer.causes
        for column in np.flatnonzero(self._observer.observations.witness_counts).tolist():
            for ids in self._groups(column, causes.all[column]):
                members = np.zeros(self._count, bool)
                members[ids] = True
                self._place(Fault(column, causes.all[column], members, self._most_telling(causes.all[column], ids)))
        hosts = [fault for fault in self._faults if fault.cause.kind in ("rule", "loop")][:COMPARED_FAULTS]
        for fault in [fault for fault in self._faults if fault.cause.kind == "non-finite"][:COMPARED_FAULTS]:
            if host := next((other for other in hosts if self._runs_away(other, fault)), None):
                self._faults.remove(fault)
                for column, members in {fault.column: fault.members, **fault.folded}.items():
                    _fold(host, column, members)
        return self._faults

    def _groups(self, column: int, cause: Cause) -> list[Ints]:
        ids = self._observer.observations.witnesses(column)
        if len(self._faults) >= COMPARED_FAULTS:
            return [ids]
        if cause.is_jump:
            keys = self._nearest_seams(self._table.margins[ids])
        else:
            keys = Signature(self._observer, cause).of(self._table, ids)
        if (keys == keys[0]).all():
            return [ids]
        groups = sorted((ids[keys == key] for key in np.unique(keys)), key=len, reverse=True)
        return [np.concatenate([groups[0], *groups[GROUPS_PER_CAUSE:]]), *groups[1:GROUPS_PER_CAUSE]]

    def _nearest_seams(self, margins: Floats) -> Ints:
        seams = [index for index, margin in enumerate(self._observer.margins) if margin.kind is MarginKind.SEAM]
        gaps = np.abs(self._table.margins[: self._count, seams])
        widest = np.where(np.isfinite(gaps), gaps, 0).max(axis=0, initial=1e-300)
        nearness = np.nan_to_num(np.abs(margins[:, seams]) / widest, nan=np.inf)
        # A jump that is at no seam, such as that of a `floor`, falls to the last column.
        nearest: Ints = np.column_stack([nearness, np.full(len(margins), 1e-6)]).argmin(axis=1)
        return nearest

    def _most_telling(self, cause: Cause, ids: Ints) -> Witness:
        """The worst witness where failures have a size, and of equals the one furthest from all that passes."""
        table, observer = self._table, self._observer
        severity = np.zeros(len(ids))
        if cause.kind == "inaccurate":
            error = table.estimates[ids, cause.index] / np.abs(table.results[ids, cause.index])
            severity = np.floor(np.log10(np.clip(np.nan_to_num(error, nan=1.0), 1e-20, 1)))
        elif cause.kind == "anomaly":
            fuse = observer.judges.meter.evidence_model.fuse
            severity = np.array([round(fuse(observer.strengths(each, cause.index)), 2) for each in ids.tolist()])
        elif len(self._faults) < COMPARED_FAULTS:
            # Where two faults overlap, either may get the blame, so each is judged where it stands alone.
            severity -= Signature(observer, cause).troubles(table, ids)
        every, ids = ids, _spread(ids[severity == severity.max()])
        # Where runs are long or faults many, a point that has been recorded already will do.
        if len(self._faults) >= COMPARED_FAULTS or not self._diagnoser.can_record(4 * int(table.steps[ids[0]])):
            recorded = [
                observer.observations.ids[point]
                for point in self._diagnoser.recordings
                if point in observer.observations.ids
            ]
            if len(known := np.intersect1d(every, recorded)):
                return Witness(observer, int(known[0]))
        others = self._passing if len(self._passing) else np.full((1, self._positions.shape[1]), 0.5)
        distances = ((self._positions[ids, None] - others) ** 2).sum(axis=2).min(axis=1)
        return Witness(observer, int(ids[distances.argmax() if len(self._passing) else distances.argmin()]))

    def _place(self, fault: Fault) -> None:
        hosts = self._faults[:COMPARED_FAULTS]
        if len(self._faults) >= COMPARED_FAULTS:
            hosts.append(self._by_origin.setdefault(self._diagnosis(fault).register, fault))
        if host := next((other for other in hosts if other is not fault and self._explains(other, fault)), None):
            _fold(host, fault.column, fault.members)
        else:
            self._faults.append(fault)

    def _diagnosis(self, fault: Fault) -> Diagnosis:
        fault.diagnosis = fault.diagnosis or self._diagnoser.diagnose(fault.cause, fault.witness)
        return fault.diagnosis

    def _explains(self, host: Fault, fault: Fault) -> bool:
        kind, host_kind = fault.cause.kind, host.cause.kind
        if host_kind in ("raised", "step-limit"):
            return False
        if kind == "anomaly":
            about = [host.column, *host.folded]
            return host_kind != "anomaly" and any(fault.cause.index in self._results_of(column) for column in about)
        is_inside = _share(fault.members, host.everywhere) >= SAME_PLACE
        if not (is_inside or host_kind == kind or host_kind == "non-finite"):
            return False
        ours, theirs = self._diagnosis(fault), self._diagnosis(host)
        if ours.register is None or theirs.register is None:
            return host.column == fault.column or (is_inside and self._explains_unseen(host, fault))
        if host.column == fault.column and kind in ("rule", "loop") and _is_finite(ours) and _is_finite(theirs):
            return True
        is_same_place = is_inside and _share(host.members, fault.members) >= SAME_PLACE
        if ours.register == theirs.register:
            is_same_way = ours.mechanism == theirs.mechanism
            if not (_is_finite(ours) and _is_finite(theirs)):
                return is_same_way
            return is_inside or (is_same_way and (kind == host_kind == "inaccurate" or host.column == fault.column))
        return (kind, host_kind) == ("relation", "rule") and is_same_place and self._feeds(theirs, fault)

    def _explains_unseen(self, host: Fault, fault: Fault) -> bool:
        """With no origins to compare: the two fail in the same place, or one reads a result that the other spoils."""
        if host.cause.kind == fault.cause.kind in ("non-finite", "inaccurate"):
            return _share(host.members, fault.members) == 1
        if host.cause.kind != "non-finite" or fault.cause.kind != "rule":
            return False
        model, causes = self._observer.model, self._observer.causes.all
        non_finite = [causes[column] for column in (host.column, *host.folded) if causes[column].kind == "non-finite"]
        read = self._observer.flow.upstream(fault.cause.registers)
        return any(model.results[cause.index].register in read for cause in non_finite)

    def _results_of(self, column: int) -> list[int]:
        cause = self._observer.causes.all[column]
        return (
            [cause.index] if cause.kind in ("non-finite", "inaccurate") else self._observer.judges.cause_results(column)
        )

    def _feeds(self, diagnosis: Diagnosis, fault: Fault) -> bool:
        model = self._observer.model
        relation = model.relations[fault.cause.index]
        if relation.kind == "conserved":
            return diagnosis.in_loop
        return diagnosis.register in self._observer.flow.upstream([model.results[relation.subject].register])

    def _runs_away(self, host: Fault, overflow: Fault) -> bool:
        """Whether an overflow is only the end of a growth that broke a rule, or kept a loop going, before it."""
        if not self._table.failed[: self._count, host.column][overflow.members].all():
            return False
        ours, theirs = self._diagnosis(overflow), self._diagnosis(host)
        if not (ours.mechanism == "overflow" and ours.in_loop and theirs.in_loop and _is_finite(theirs)):
            return False
        flow = self._observer.flow
        until = self._observer.model.loops[host.cause.index].until if host.cause.kind == "loop" else theirs.register
        return until is not None and ours.register in flow.upstream([until])


def _fold(host: Fault, column: int, members: Bools) -> None:
    host.everywhere = host.everywhere | members
    if column == host.column:
        host.members = host.members | members
    else:
        host.folded[column] = host.folded.get(column, members) | members


def _is_finite(diagnosis: Diagnosis) -> bool:
    return diagnosis.mechanism not in ("invalid", "overflow")


def _share(part: Bools, whole: Bools) -> float:
    return np.count_nonzero(part & whole) / np.count_nonzero(part)


def _spread(ids: Ints) -> Ints:
    return ids[:: -(-len(ids) // _COMPARED) or 1]
