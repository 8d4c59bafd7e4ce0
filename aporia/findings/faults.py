"""Sorts a campaign's failures into faults: one for each thing that is wrong, however many causes it sets off."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import field
from functools import cached_property

import numpy as np

from aporia.evidence.causes import Cause
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Table
from aporia.evidence.observer import Observer
from aporia.execute.arrays import distinct
from aporia.execute.executor import Bools, Floats, Ints
from aporia.findings.blame.by_cause import Diagnoser, subject_array, subject_name
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.witnesses import Witness, deepest, most_central, worst
from aporia.ir.model import Register
from aporia.records import record
from aporia.source.spans import Span

# One cause's witnesses are examined in at most this many groups; the smaller ones go with the largest.
GROUPS_PER_CAUSE = 6
# Two causes fail in the same place when this share of the witnesses agree. Rounding blurs their common edge.
SAME_PLACE = 0.9
# A cause is set against this many of the faults before it, and against one that has the same origin.
COMPARED_FAULTS = 24
# So many operations that are alike, to this depth, are one operation that was written out for each element.
WRITTEN_OUT, _ALIKE_TO_DEPTH = 3, 3
_PLACES = 256
_ABOUT_A_RESULT = ("non-finite", "inaccurate", "anomaly")

# A rule of more characters than this, with an `and` in it, gives a finding for each part that fails.
LONG_RULE = 44
# A witness of a jump is at a seam when its gap there is under this share of the widest.
_AT_SEAM = 1e-6


class FailureSignature:
    """Tells apart, by the margins that were recorded, the points that fail one cause by different operations.

    Equal signatures prove nothing; different ones are worth a look each.
    """

    def __init__(self, observer: Observer, columns: Sequence[int]) -> None:
        """The causes are of one kind: one alone, or those of an array's elements."""
        model, flow, causes = observer.model, observer.flow, [observer.causes.all[column] for column in columns]
        self.observer, cause = observer, causes[0]
        feeding = flow.upstream(
            register for each in causes for register in each.registers if cause.provable or cause.kind == "inaccurate"
        )
        spans = {operation.span for register in feeding if (operation := flow.operation(register))}
        margins = [(column, margin) for column, margin in enumerate(observer.margins) if margin.span in spans]
        self._domains = [column for column, margin in margins if margin.kind is MarginKind.DOMAIN]
        self._poles = [column for column, margin in margins if margin.kind is MarginKind.POLE]
        ranks = _ranks(observer, self._domains + self._poles)
        self._keys = np.concatenate([ranks[: len(self._domains)], ranks + len(ranks), [2 * len(ranks)]])
        self._read = [
            index
            for index, result in enumerate(model.results)
            if result.register in feeding and cause.provable and cause.kind != "non-finite"
        ]
        text = model.rules[cause.index].text if cause.kind == "rule" else ""
        is_long = len(text) > LONG_RULE and " and " in text
        self.parts = [
            column for column, margin in enumerate(observer.margins) if is_long and margin.cause == columns[0]
        ]
        self._seams: list[int] | None = None
        if cause.is_jump:
            self._seams = [column for column, margin in enumerate(observer.margins) if margin.kind is MarginKind.SEAM]
            gaps = np.abs(observer.observations.table.margins[: len(observer.observations), self._seams])
            self._keys = np.append(_ranks(observer, self._seams), -1)
            self._widest = np.where(np.isfinite(gaps), gaps, 0).max(axis=0, initial=1e-300)

    def troubles(self, table: Table, ids: Ints) -> Ints:
        """How many operands are outside their domain or at a pole, and how many parts of a long rule fail."""
        margins = table.margins[ids]
        count: Ints = (margins[:, self._domains + self.parts] <= 0).sum(axis=1)
        count += (margins[:, self._poles] == 0).sum(axis=1)
        return count

    def of(self, table: Table, ids: Ints) -> Ints:
        margins = table.margins[ids]
        if self._seams is not None:
            nearness = np.nan_to_num(np.abs(margins[:, self._seams]) / self._widest, nan=np.inf)
            return self._keys[_first(nearness == nearness.min(axis=1, initial=_AT_SEAM)[:, None])]
        # Outside a domain; else at a pole, or on the edge of a domain, where a logarithm is infinite; else neither.
        trouble = _first(margins[:, self._domains] < 0, margins[:, self._domains + self._poles] == 0)
        is_finite = np.isfinite(table.results[ids][:, self._read]).all(axis=1)
        kinds: Ints = 2 * self._keys[trouble] + np.where(is_finite, 1, 0)
        return kinds * (len(self.parts) + 1) + self.part_of(table, ids)

    def part_of(self, table: Table, ids: Ints) -> Ints:
        """The first part of a long rule that fails; the number of parts if the margins do not tell."""
        slack = table.margins[ids][:, self.parts]
        broken = _first(slack < 0)
        return np.where(broken < len(self.parts), broken, _first(slack == 0))


@record(frozen=False, eq=False)
class Fault:
    column: int  # of the cause that gives the finding its code
    cause: Cause
    members: Bools  # the observations at which that cause fails by this fault
    witness: Witness
    signature: FailureSignature
    diagnosis: Diagnosis | None = None  # put off for as long as nothing has to be compared with it
    folded: dict[int, Bools] = field(default_factory=dict)  # other causes that it sets off, and where
    is_one_part: bool = False  # of a long rule, the part that fails at the witness fails at every member
    copies: list[Span] = field(default_factory=list)  # where the operation at its origin is written again
    has_derivative: bool | None = None  # of a gradient: whether the true one is ordinary at the witness, if known

    def __post_init__(self) -> None:
        self.everywhere = self.members  # with the observations of the folded causes
        # The causes that its message speaks of, where they fail, and their signatures if another fault shares one.
        self.columns, self.failing = [self.column], self.members
        self.keys: Ints | None = None

    @property
    def is_hint(self) -> bool:
        """A gradient that nobody asked about is no finding where there truly is none."""
        return bool(self.cause.gradient and not self.cause.gradient.is_asked and not self.has_derivative)

    def is_alike(self, table: Table, ids: Ints) -> Bools:
        return np.ones(len(ids), bool) if self.keys is None else np.isin(self.signature.of(table, ids), self.keys)


def find_faults(observer: Observer, diagnoser: Diagnoser) -> list[Fault]:
    return _Sorter(observer, diagnoser).run()


class _Sorter:
    def __init__(self, observer: Observer, diagnoser: Diagnoser) -> None:
        self._observer = observer
        self._diagnoser = diagnoser
        self._table = observer.observations.table
        self._failed = self._table.failed[: len(observer.observations)]
        self._faults: list[Fault] = []
        self._by_origin: dict[Hashable, Fault] = {}

    def run(self) -> list[Fault]:
        for columns in self._arrays():
            signature = FailureSignature(self._observer, columns)
            for ids in self._groups(columns, signature):
                self._place(self._fault(columns, ids, signature))
        self._join_copies()
        hosts = [fault for fault in self._faults if fault.cause.kind in ("rule", "loop") and not fault.cause.gradient]
        hosts = hosts[:COMPARED_FAULTS]
        for fault in [fault for fault in self._faults if fault.cause.kind == "non-finite"][:COMPARED_FAULTS]:
            if host := next((other for other in hosts if self._runs_away(other, fault)), None):
                self._faults.remove(fault)
                _fold(host, fault)
        for fault in self._faults:
            self._settle(fault)
        return self._faults

    def _arrays(self) -> list[list[int]]:
        """The causes that have a witness, with those of one array's elements together."""
        groups = defaultdict[Hashable, list[int]](list)
        for column in np.flatnonzero(self._observer.observations.witness_counts).tolist():
            cause = self._observer.causes.all[column]
            array = subject_array(self._observer.model, cause)
            check = cause.span if cause.kind == "relation" else None
            groups[(cause.kind, array, check) if array else column].append(column)
        return list(groups.values())

    def _groups(self, columns: list[int], signature: FailureSignature) -> list[Ints]:
        ids = np.flatnonzero(self._failed[:, columns].any(axis=1))
        if len(self._faults) >= COMPARED_FAULTS:
            return [ids]
        keys = signature.of(self._table, ids)
        groups = sorted((ids[keys == key] for key in distinct(keys)), key=len, reverse=True)
        return [np.concatenate([groups[0], *groups[GROUPS_PER_CAUSE:]]), *groups[1:GROUPS_PER_CAUSE]]

    def _fault(self, columns: list[int], ids: Ints, signature: FailureSignature) -> Fault:
        observer, is_shown = self._observer, np.zeros(len(self._failed), bool)
        is_shown[ids] = True
        # Where two faults overlap, either may get the blame, so each is judged where it stands alone.
        best = worst(observer, columns, ids)
        troubles = signature.troubles(self._table, best)
        best = best[troubles == troubles.min()]
        witness = self._witness(best, ids)
        column = witness.worst_of(columns)
        fault = Fault(column, observer.causes.all[column], is_shown & self._failed[:, column], witness, signature)
        others = {each: is_shown & self._failed[:, each] for each in columns if each != column}
        fault.folded = {each: shown for each, shown in others.items() if shown.any()}
        fault.everywhere = is_shown
        parts = distinct(signature.part_of(self._table, ids))
        fault.is_one_part = len(parts) == 1 and parts[0] < len(signature.parts)
        # On the edge of its region, a rule that the model breaks may seem to be broken by rounding.
        if fault.cause.kind == "rule" and self._has_room(witness) and self._diagnosis(fault).culprit != "model":
            fault.witness, fault.diagnosis = deepest(observer, column, best) or witness, None
        return fault

    def _witness(self, best: Ints, ids: Ints) -> Witness:
        observations, witness = self._observer.observations, most_central(self._observer, best)
        if not self._has_room(witness):
            recorded = [observations.ids[point] for point in self._diagnoser.recordings if point in observations.ids]
            if len(known := np.intersect1d(ids, recorded)):
                return Witness(self._observer, int(known[0]))
        return witness

    def _has_room(self, witness: Witness) -> bool:
        """Where runs are long or faults many, a point that has been recorded already will do."""
        return len(self._faults) < COMPARED_FAULTS and self._diagnoser.can_record(4 * witness.steps)

    def _place(self, fault: Fault) -> None:
        hosts = self._faults[:COMPARED_FAULTS]
        if len(self._faults) >= COMPARED_FAULTS:
            hosts.append(self._by_origin.setdefault(self._diagnosis(fault).site, fault))
        if host := next((other for other in hosts if other is not fault and self._explains(other, fault)), None):
            _fold(host, fault)
        else:
            self._faults.append(fault)

    def _diagnosis(self, fault: Fault) -> Diagnosis:
        fault.diagnosis = fault.diagnosis or self._diagnoser.diagnose(fault.cause, fault.witness)
        return fault.diagnosis

    def _explains(self, host: Fault, fault: Fault) -> bool:
        kind, host_kind = fault.cause.kind, host.cause.kind
        is_same_cause = host.signature is fault.signature
        if host.cause.gradient or fault.cause.gradient:
            is_of_both = bool(host.cause.gradient and fault.cause.gradient)
            return is_of_both and self._diagnosis(fault).site == self._diagnosis(host).site
        if host_kind in ("raised", "step-limit"):
            return is_same_cause
        if kind == "anomaly":
            about = [host.column, *host.folded]
            return host_kind != "anomaly" and any(fault.cause.index in self._results_of(column) for column in about)
        is_inside = self._share(fault.everywhere, host.everywhere) >= SAME_PLACE
        if not (is_inside or host_kind == kind or host_kind == "non-finite"):
            return False
        ours, theirs = self._diagnosis(fault), self._diagnosis(host)
        if is_same_cause and ours.part != theirs.part and host.is_one_part and fault.is_one_part:
            return False
        if ours.register is None or theirs.register is None:
            return is_same_cause or (is_inside and self._explains_unseen(host, fault))
        if is_same_cause and kind in ("rule", "loop") and ours.is_finite and theirs.is_finite:
            return True
        is_same_place = is_inside and self._share(host.members, fault.members) >= SAME_PLACE
        if ours.site == theirs.site:
            is_same_way = ours.mechanism == theirs.mechanism
            if not (ours.is_finite and theirs.is_finite):
                # Beside a pole the quotient overflows.
                division = self._observer.flow.operation(ours.register)
                is_pole = kind == host_kind and not (ours.is_finite or theirs.is_finite) and not ours.in_loop
                return is_same_way or (is_pole and division is not None and division.operator == "div")
            return is_inside or (is_same_way and (kind == host_kind == "inaccurate" or is_same_cause))
        if ours.mechanism == theirs.mechanism == "overflow":
            # Values that feed each other from pass to pass grow together, and which overflows first is chance.
            upstream = self._observer.flow.upstream
            return ours.register in upstream([theirs.register]) and theirs.register in upstream([ours.register])
        return (kind, host_kind) == ("relation", "rule") and is_same_place and self._feeds(theirs, fault)

    def _explains_unseen(self, host: Fault, fault: Fault) -> bool:
        """With no origins to compare: the two fail in the same place, or one reads a result that the other spoils."""
        if host.cause.kind == fault.cause.kind in ("non-finite", "inaccurate"):
            return self._share(host.members, fault.everywhere) == 1
        if host.cause.kind != "non-finite" or fault.cause.kind != "rule":
            return False
        model, causes = self._observer.model, self._observer.causes.all
        spoilt = [causes[column] for column in (host.column, *host.folded) if causes[column].kind == "non-finite"]
        read = self._observer.flow.upstream(fault.cause.registers)
        return any(model.results[cause.index].register in read for cause in spoilt)

    def _results_of(self, column: int) -> list[int]:
        cause = self._observer.causes.all[column]
        return [cause.index] if cause.kind in _ABOUT_A_RESULT else self._observer.judges.cause_results(column)

    def _feeds(self, diagnosis: Diagnosis, fault: Fault) -> bool:
        if self._observer.model.relations[fault.cause.index].kind == "conserved":
            return diagnosis.in_loop
        return diagnosis.register in self._observer.flow.upstream(fault.cause.registers)

    def _runs_away(self, host: Fault, overflow: Fault) -> bool:
        """Whether an overflow is only the end of a growth that broke a rule, or kept a loop going, before it."""
        if not self._failed[overflow.everywhere, host.column].all():
            return False
        ours, theirs = self._diagnosis(overflow), self._diagnosis(host)
        if not (ours.mechanism == "overflow" and ours.in_loop and theirs.in_loop and theirs.is_finite):
            return False
        until = self._observer.model.loops[host.cause.index].until if host.cause.kind == "loop" else theirs.register
        return until is not None and ours.register in self._observer.flow.upstream([until])

    def _join_copies(self) -> None:
        """Joins the faults of one operation on each of several like values, such as the `exp`s of a softmax."""
        copies, flow = defaultdict[Hashable, list[Fault]](list), self._observer.flow
        candidates = [fault for fault in self._faults[: 2 * COMPARED_FAULTS] if fault.cause.kind in _ABOUT_A_RESULT[:2]]
        for fault in candidates if len(candidates) > 1 else ():
            found = self._diagnosis(fault)
            if found.out_of_range:
                root, way = found.out_of_range
                # The partial sums of one sum differ in shape.
                is_sum = (operation := flow.operation(root)) and operation.operator == "add"
                copies["sum" if is_sum else self._shape(root), way].append(fault)
            elif found.register is not None:
                copies[self._shape(found.register), fault.cause.kind, found.reason].append(fault)
        for faults in copies.values():
            founds = list(map(self._diagnosis, faults))
            shared = set.intersection(*(flow.upstream(fault.cause.registers) for fault in faults))
            is_linked = any(flow.operation(register) and flow.inputs_of(register) for register in shared)
            results = {
                self._observer.causes.all[each].index for fault in faults for each in (fault.column, *fault.folded)
            }
            is_many = max(len(results), len({found.register for found in founds})) >= WRITTEN_OUT
            is_one_kind = len({fault.cause.kind for fault in faults}) == 1
            if len(faults) > 1 and is_linked and (is_many or (is_one_kind and founds[0].out_of_range)):
                faults.sort(key=lambda fault: (fault.cause.kind != "non-finite", self._diagnosis(fault).origin))
                for fault in faults[1:]:
                    self._faults.remove(fault)
                    _fold(faults[0], fault)
                    if fault.cause.kind == faults[0].cause.kind:
                        faults[0].copies.append(self._diagnosis(fault).origin)

    def _shape(self, register: Register, depth: int = _ALIKE_TO_DEPTH) -> Hashable:
        flow, inputs = self._observer.flow, self._observer.model.inputs
        if register < len(inputs):
            return inputs[register].lo, inputs[register].hi, inputs[register].unit
        if operation := flow.operation(register):
            return operation.operator, *(self._shape(operand, depth - 1) for operand in operation.operands if depth)
        return register if (value := flow.constant(register)) is None else (value,)

    def _share(self, part: Bools, whole: Bools) -> float:
        return float(self._weights[part & whole].sum() / self._weights[part].sum())

    @cached_property
    def _weights(self) -> Floats:
        """The many points with which the search closed in on one place count as one."""
        positions = self._observer.observations.positions(list(range(len(self._failed))))
        places = np.floor(positions * _PLACES + 0.3) @ np.random.default_rng(0).random(positions.shape[1])
        _, place, counts = np.unique(places, return_inverse=True, return_counts=True)
        return 1 / counts[place]

    def _settle(self, fault: Fault) -> None:
        """A message speaks of several results where the fault spoils now one and now another."""
        causes = self._observer.causes.all
        own = subject_array(self._observer.model, fault.cause)
        for column, shown in fault.folded.items():
            cause = causes[column]
            name = subject_name(self._observer.model, cause)
            if cause.kind != fault.cause.kind or not name:
                continue
            is_element = bool(own) and own == subject_array(self._observer.model, cause)
            if is_element or (cause.kind != "relation" and self._share(shown, fault.members) < SAME_PLACE):
                fault.columns, fault.failing = sorted([*fault.columns, column]), fault.failing | shown
        if (self._failed[:, fault.columns].any(axis=1) & ~fault.failing).any():
            fault.keys = distinct(fault.signature.of(self._table, np.flatnonzero(fault.failing)))


def _fold(host: Fault, fault: Fault) -> None:
    host.everywhere = host.everywhere | fault.everywhere
    if host.column == fault.column and host.diagnosis and fault.diagnosis:
        host.is_one_part &= fault.is_one_part and host.diagnosis.part == fault.diagnosis.part
        if (host.diagnosis.mechanism, fault.diagnosis.mechanism) == ("overflow", "invalid"):
            host.witness, host.diagnosis = fault.witness, fault.diagnosis
    for column, members in {fault.column: fault.members, **fault.folded}.items():
        if column == host.column:
            host.members = host.failing = host.members | members
        else:
            host.folded[column] = host.folded.get(column, members) | members


def _ranks(observer: Observer, margins: list[int]) -> Ints:
    """One number for each place in the source, which the elements of an array share."""
    places: dict[tuple[Span, int], int] = {}
    keys = [(observer.margins[column].span, observer.margins[column].kind) for column in margins]
    return np.array([places.setdefault(key, len(places)) for key in keys], np.int64)


def _first(*blocks: Bools) -> Ints:
    """In each row, the first column that holds, or else the number of columns."""
    first: Ints = np.column_stack([*blocks, np.ones(len(blocks[0]), bool)]).argmax(axis=1)
    return first
