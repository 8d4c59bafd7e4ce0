"""Sorts a campaign's failures into faults: one for each thing that is wrong, however many causes it sets off."""

from dataclasses import dataclass, field

import numpy as np

from aporia.evidence.causes import Cause
from aporia.evidence.margins import MarginKind
from aporia.evidence.observer import Observer
from aporia.execute.executor import Bools, Floats, Ints
from aporia.findings.diagnosis import Diagnosis
from aporia.findings.examiner import Examiner, Witness

# One cause's witnesses are examined in at most this many groups; the smaller ones go with the largest.
GROUPS_PER_CAUSE = 4
# Two causes fail in the same place when this share of the witnesses agree. Rounding blurs their common edge.
SAME_PLACE = 0.9
# Distances are measured between at most this many witnesses and passing points.
_COMPARED = 96


@dataclass
class Fault:
    column: int  # of the cause that gives the finding its code
    cause: Cause
    members: Bools  # the observations at which that cause fails by this fault
    witness: Witness
    diagnosis: Diagnosis | None = None  # put off for as long as nothing has to be compared with it
    folded: dict[int, Bools] = field(default_factory=dict)  # other causes that it sets off, and where

    @property
    def everywhere(self) -> Bools:
        everywhere: Bools = np.logical_or.reduce([self.members, *self.folded.values()])
        return everywhere


def find_faults(observer: Observer, examiner: Examiner) -> list[Fault]:
    return _Sorter(observer, examiner).run()


def signatures(observer: Observer, cause: Cause, margins: Floats) -> Ints:
    """For each row of margins, a number that differs between points that fail this cause by different operations."""
    if cause.kind != "non-finite":
        return np.zeros(len(margins), np.int64)
    kinds = np.array([margin.kind for margin in observer.margins], np.int64)
    is_domain = kinds == MarginKind.DOMAIN
    # Outside a domain; else at a pole, or on the edge of a domain, where a logarithm is infinite; else neither.
    outside, on_edge = is_domain & (margins < 0), (is_domain | (kinds == MarginKind.POLE)) & (margins == 0)
    first: Ints = np.column_stack([outside, on_edge, np.ones(len(margins), bool)]).argmax(axis=1)
    return first


class _Sorter:
    def __init__(self, observer: Observer, examiner: Examiner) -> None:
        self._observer = observer
        self._examiner = examiner
        self._count = count = len(observer.observations)
        self._table = table = observer.observations.table
        self._positions = observer.space.positions(table.points[:count])
        self._passing = self._positions[_spread(np.flatnonzero(observer.observations.passing()))]
        self._faults: list[Fault] = []
        # Where some result is not finite.
        self._spoilt = np.asarray(table.failed[:count, observer.causes.columns["non-finite"]].any(axis=1))

    def run(self) -> list[Fault]:
        causes = self._observer.causes
        for column in np.flatnonzero(self._observer.observations.witness_counts).tolist():
            for ids in self._groups(column, causes.all[column]):
                members = np.zeros(self._count, bool)
                members[ids] = True
                self._place(Fault(column, causes.all[column], members, self._most_telling(causes.all[column], ids)))
        for fault in [fault for fault in self._faults if fault.cause.kind == "non-finite"]:
            if host := next((other for other in self._faults if self._runs_away(other, fault)), None):
                self._faults.remove(fault)
                for column, members in {fault.column: fault.members, **fault.folded}.items():
                    _fold(host, column, members)
        return self._faults

    def _groups(self, column: int, cause: Cause) -> list[Ints]:
        ids = self._observer.observations.witnesses(column)
        margins = self._table.margins[ids]
        keys = signatures(self._observer, cause, margins)
        if cause.kind in ("rule", "loop"):
            spoilt = signatures(self._observer, Cause("non-finite", 0, cause.span), margins)
            keys = np.where(self._spoilt[ids], spoilt, -1)
        elif cause.kind == "relation" and self._observer.model.relations[cause.index].kind == "continuous":
            keys = self._nearest_seams(margins)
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
            fuse = observer.meter.evidence_model.fuse
            severity = np.array([round(fuse(observer.strengths(each, cause.index)), 2) for each in ids.tolist()])
        ids = _spread(ids[severity == severity.max()])
        # Where a run is long, a second inspection may not be affordable.
        known = [each for each in ids.tolist() if observer.observations.points[each] in self._examiner.inspections]
        if known and not self._examiner.can_inspect(4 * int(table.steps[known[0]])):
            return Witness(observer, known[0])
        others = self._passing if len(self._passing) else np.full((1, self._positions.shape[1]), 0.5)
        distances = ((self._positions[ids, None] - others) ** 2).sum(axis=2).min(axis=1)
        return Witness(observer, int(ids[distances.argmax() if len(self._passing) else distances.argmin()]))

    def _place(self, fault: Fault) -> None:
        if host := next((other for other in self._faults if self._explains(other, fault)), None):
            _fold(host, fault.column, fault.members)
        else:
            self._faults.append(fault)

    def _diagnosis(self, fault: Fault) -> Diagnosis:
        fault.diagnosis = fault.diagnosis or self._examiner.diagnose(fault.cause, fault.witness)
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
        spoilt = [causes[column] for column in (host.column, *host.folded) if causes[column].kind == "non-finite"]
        read = self._examiner.flow.upstream(self._examiner.flow.conditions[fault.cause.index])
        return any(model.results[cause.index].register in read for cause in spoilt)

    def _results_of(self, column: int) -> list[int]:
        cause = self._observer.causes.all[column]
        return [cause.index] if cause.kind in ("non-finite", "inaccurate") else self._observer.cause_results(column)

    def _feeds(self, diagnosis: Diagnosis, fault: Fault) -> bool:
        model = self._observer.model
        relation = model.relations[fault.cause.index]
        if relation.kind == "conserved":
            return diagnosis.in_loop
        return diagnosis.register in self._examiner.flow.upstream([model.results[relation.subject].register])

    def _runs_away(self, host: Fault, overflow: Fault) -> bool:
        """Whether an overflow is only the end of a growth that broke a rule, or kept a loop going, before it."""
        if (
            host.cause.kind not in ("rule", "loop")
            or not self._table.failed[: self._count][overflow.members, host.column].all()
        ):
            return False
        ours, theirs = self._diagnosis(overflow), self._diagnosis(host)
        if not (ours.mechanism == "overflow" and ours.in_loop and theirs.in_loop and _is_finite(theirs)):
            return False
        flow = self._examiner.flow
        until = self._observer.model.loops[host.cause.index].until if host.cause.kind == "loop" else theirs.register
        return until is not None and ours.register in flow.upstream([until])


def _fold(host: Fault, column: int, members: Bools) -> None:
    if column == host.column:
        host.members = host.members | members
    else:
        host.folded[column] = host.folded.get(column, members) | members


def _is_finite(diagnosis: Diagnosis) -> bool:
    return diagnosis.mechanism not in ("spoilt", "overflow")


def _share(part: Bools, whole: Bools) -> float:
    return np.count_nonzero(part & whole) / np.count_nonzero(part)


def _spread(ids: Ints) -> Ints:
    return ids[:: -(-len(ids) // _COMPARED) or 1]
