"""From a campaign's witnesses to its findings."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aporia.atlas.tree import Cell
from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.findings.blame.by_cause import Diagnoser, Witness, subject_of
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.faults import Fault, find_faults
from aporia.findings.finding import Finding, Minimised
from aporia.findings.minimise import shrink as minimiser
from aporia.findings.minimise.oracles import oracle_for
from aporia.findings.model_text import listed, point_text
from aporia.findings.region.boxes import Region, describe
from aporia.findings.region.quantities import Quantities
from aporia.search.campaign import Campaign

# Only the loudest findings get a minimised case, a deciding quantity, values and traces: nobody reads further.
DETAILED_FINDINGS = 12
# A batch takes about as long as its longest run. All minimising together may have batches of this many steps.
MINIMISING_STEPS = 600_000
# Compiled code takes far less over a step, though the judging around it does not.
_NATIVE_SPEEDUP = 10
_FEWEST_BATCHES = 4
_MOST_BATCHES = 40


@dataclass(frozen=True)
class Explanation:
    findings: tuple[Finding, ...]  # loudest first
    finding_of: dict[int, int]  # for every cause that has a witness, an index into `findings`
    executions: int  # spent outside the budget
    faults: tuple[Fault, ...] = ()  # one for each finding. One cause may fail by two, and `finding_of` has the louder
    # For each finding, the cells that the campaign left quiet and in which minimising it met a failure.
    met_in: tuple[frozenset[Cell], ...] = ()


def explain(
    campaign: Campaign, cells: list[Cell], source: str, *, minimise: bool, execute: bool, checkpoint: Checkpoint
) -> Explanation:
    """Without `execute` nothing more is run: for a report that is partial, cancelled, or whose program failed."""
    if not campaign.observer.observations.witness_counts.any():
        return Explanation((), {}, 0)
    # Witnesses are where numbers are infinite or NaN.
    with np.errstate(all="ignore"):
        return _Explainer(campaign, cells, source, minimise and execute, execute, checkpoint).run()


class _Explainer:
    def __init__(
        self, campaign: Campaign, cells: list[Cell], source: str, minimise: bool, execute: bool, checkpoint: Checkpoint
    ) -> None:
        self._observer = observer = campaign.observer
        self._model = observer.model
        self._count = count = len(observer.observations)
        self._points = observer.observations.table.points[:count]
        self._execute = execute
        self._checkpoint = checkpoint
        self._diagnoser = Diagnoser(observer, execute, checkpoint)
        self._quantities = Quantities(self._model, self._diagnoser.flow, source, self._points, checkpoint)
        is_native = campaign.ledger.instruments.executor.name == "native"
        self._minimising_steps = MINIMISING_STEPS * (_NATIVE_SPEEDUP if is_native else 1) if minimise else 0
        self._minimising_executions = 0
        self._cells = cells
        self._met_in: dict[Fault, frozenset[Cell]] = {}
        suspicious = [cell for cell in cells if cell.witnesses]
        self._volumes = np.array([cell.volume for cell in suspicious])
        self._cell_witnesses = np.array([each for cell in suspicious for each in cell.witnesses], np.int64)
        self._cell_of = np.repeat(np.arange(len(suspicious)), [len(cell.witnesses) for cell in suspicious])

    def run(self) -> Explanation:
        faults = find_faults(self._observer, self._diagnoser)
        ranked = sorted(faults, key=lambda fault: (-self._risk(fault), -self._volume(fault), fault.column))
        findings = tuple(self._finding(fault, rank < DETAILED_FINDINGS) for rank, fault in enumerate(ranked))
        finding_of: dict[int, int] = {}
        for rank, fault in enumerate(ranked):
            finding_of.setdefault(fault.column, rank)
        for rank, fault in enumerate(ranked):
            for column in fault.folded:
                finding_of.setdefault(column, rank)
        executions = self._diagnoser.executions + self._quantities.executions + self._minimising_executions
        met_in = tuple(self._met_in.get(fault, frozenset()) for fault in ranked)
        return Explanation(findings, finding_of, executions, tuple(ranked), met_in)

    def _finding(self, fault: Fault, is_detailed: bool) -> Finding:
        self._checkpoint()
        region = self._region(fault, is_detailed)
        witness, case = self._minimised(fault, region) if is_detailed else (fault.witness, None)
        # The figures in the notes must be those of the witness that is shown.
        if fault.witness.point in self._diagnoser.recordings and not self._diagnoser.can_record(witness.steps):
            witness = fault.witness
        known = fault.diagnosis if witness is fault.witness else None
        diagnosis = known or self._diagnoser.diagnose(fault.cause, witness)
        evidence = self._evidence(fault)
        headline = " ".join(filter(None, [self._headline(fault, diagnosis), region.phrase]))
        return Finding(
            code=fault.cause.code,
            message=f"{headline}: {diagnosis.reason}" if diagnosis.reason else headline,
            span=fault.cause.span,
            origin=diagnosis.origin,
            witness={spec.name: value for spec, value in zip(self._model.inputs, witness.point, strict=True)},
            region=region.box,
            risk=self._risk(fault),
            channels=tuple(evidence),
            where=region.where,
            blame=diagnosis.blame,
            calls=diagnosis.calls,
            culprit=diagnosis.culprit,
            notes=self._notes(fault, witness, diagnosis),
            evidence=evidence,
            volume=self._volume(fault),
            witnesses=int(np.count_nonzero(fault.everywhere)),
            values=self._diagnoser.values(witness) if is_detailed else (),
            traces=self._diagnoser.traces(witness) if is_detailed else (),
            minimised=case,
            outputs={
                result.name: value
                for result, value in zip(self._model.results, witness.results, strict=True)
                if result.kind == "output"
            },
            subject=subject_of(self._model, fault.cause),
        )

    def _headline(self, fault: Fault, diagnosis: Diagnosis) -> str:
        if fault.cause.kind == "non-finite":
            is_nan = np.isnan(
                self._observer.observations.table.results[: self._count, fault.cause.index][fault.members]
            )
            if is_nan.any() != is_nan.all():
                return f"{self._model.results[fault.cause.index].name} is NaN or infinite"
        return diagnosis.headline

    def _minimised(self, fault: Fault, region: Region) -> tuple[Witness, Minimised | None]:
        steps = max(fault.witness.steps, 1)
        batches = min(self._minimising_steps // steps, _MOST_BATCHES)
        if batches < _FEWEST_BATCHES or not self._observer.space.free:
            return fault.witness, None
        oracle = oracle_for(fault.witness, fault.column, minimiser.executions_for(len(self._observer.space.free)))
        seen = {
            index: region.box[spec.name] for index, spec in enumerate(self._model.inputs) if spec.name in region.box
        }
        shrunk = minimiser.minimise(oracle, fault.witness.point, seen, batches)
        self._minimising_steps -= steps * sum(entry.purpose == "sample" for entry in oracle.ledger.log)
        self._minimising_executions += oracle.ledger.evaluations
        seen_by_oracle = oracle.observer.observations
        self._met_in[fault] = self._quiet_cells_at(seen_by_oracle.table.points[seen_by_oracle.witnesses(fault.column)])
        if not shrunk:
            return fault.witness, None
        return fault.witness if shrunk.point == fault.witness.point else oracle.witness(shrunk.point), shrunk.case

    def _quiet_cells_at(self, points: Floats) -> frozenset[Cell]:
        """The cells that hold those of the points which lie in no cell with a witness."""
        lo, hi = self._bounds
        holding = (np.flatnonzero(((lo <= point) & (point <= hi)).all(axis=1)).tolist() for point in points)
        groups = ([self._cells[row] for row in rows] for rows in holding)
        return frozenset(cell for cells in groups if not any(cell.witnesses for cell in cells) for cell in cells)

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        return np.array([cell.lo for cell in self._cells]), np.array([cell.hi for cell in self._cells])

    def _region(self, fault: Fault, is_detailed: bool) -> Region:
        observer, flow = self._observer, self._diagnoser.flow
        failing, passing = self._failing(fault), self._passing(fault)
        bearing = observer.judges.cause_inputs(fault.column)
        if fault.cause.kind == "non-finite" and fault.diagnosis and fault.diagnosis.register is not None:
            bearing = flow.inputs_of(fault.diagnosis.register)
        is_ragged = fault.cause.kind in ("inaccurate", "anomaly", "loop")
        region = describe(self._model, observer.space, self._points[failing], self._points[passing], bearing, is_ragged)
        if region.is_plain or not is_detailed:
            return region
        inputs = [index for index in observer.space.free if index in bearing]
        about = list(fault.cause.registers[:1])
        if limit := self._quantities.deciding(failing, passing, inputs, about, self._execute):
            return replace(region, where=str(limit), phrase=f"where {limit}")
        return region

    def _failing(self, fault: Fault) -> Bools:
        causes = self._observer.causes.all
        alike = [
            members
            for column, members in fault.folded.items()
            if causes[column].kind == fault.cause.kind == "non-finite"
        ]
        failing: Bools = np.logical_or.reduce([fault.members, *alike])
        return failing

    def _passing(self, fault: Fault) -> Bools:
        """The observations that are known not to show the fault."""
        observations, columns = self._observer.observations, self._observer.causes.columns
        table, count = observations.table, self._count
        if not fault.cause.provable:
            passing: Bools = observations.passing() & ~table.unjudged[:count]
            if fault.cause.is_jump:
                # Most points are never tested for a jump, so one that lies at a known jump tells nothing.
                values = self._points[:, self._model.relations[fault.cause.index].inputs[0]]
                passing &= ~np.isin(values, values[fault.members])
            return passing
        # A run that was cut short never got to the rest.
        hidden = table.failed[:count, np.r_[fault.column, columns["raised"], columns["step-limit"]]].any(axis=1)
        return np.logical_not(hidden | table.excluded[:count] | self._failing(fault))

    def _volume(self, fault: Fault) -> float:
        cells = np.unique(self._cell_of[fault.everywhere[self._cell_witnesses]])
        met = [cell.volume for cell in self._met_in.get(fault, ())]
        return min(math.fsum(self._volumes[cells].tolist() + met), 1.0)

    def _risk(self, fault: Fault) -> float:
        if fault.cause.kind != "anomaly":
            return 1.0
        return self._observer.judges.meter.evidence_model.fuse(
            self._observer.strengths(fault.witness.id, fault.cause.index)
        )

    def _evidence(self, fault: Fault) -> dict[str, float]:
        """Each channel's strongest word on the fault, loudest first."""
        observer, evidence = self._observer, dict[str, float]()
        for column, members in {fault.column: fault.members, **fault.folded}.items():
            cause = observer.causes.all[column]
            shown = fault.witness.id if column == fault.column else int(members.argmax())
            strengths = {cause.channel: 1.0} if cause.channel else observer.strengths(shown, cause.index)
            evidence |= {name: value for name, value in strengths.items() if value > evidence.get(name, 0.0)}
        return dict(sorted(evidence.items(), key=lambda item: -item[1]))

    def _notes(self, fault: Fault, witness: Witness, diagnosis: Diagnosis) -> tuple[str, ...]:
        place = f"at {point_text(self._model, witness.point)}" if self._model.inputs else ""
        model, others = self._model, dict[str, list[str]]()
        for cause in (self._observer.causes.all[column] for column in fault.folded):
            if cause.kind in ("rule", "relation"):
                others.setdefault("it also breaks {}", []).append(f"`{subject_of(model, cause)}`")
            elif cause.kind == "loop":
                others.setdefault("it also keeps {} from converging", []).append(f"the loop on line {cause.span.line}")
            else:
                effect = {"non-finite": "NaN or infinite", "inaccurate": "inaccurate", "anomaly": "erratic"}[cause.kind]
                others.setdefault(f"it also makes {{}} {effect}", []).append(model.results[cause.index].name)
        notes = [": ".join(filter(None, [place, diagnosis.outcome])), *diagnosis.notes]
        return tuple(filter(None, [*notes, *(form.format(listed(names)) for form, names in others.items())]))
