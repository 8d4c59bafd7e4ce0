"""From a campaign's witnesses to its findings."""

from dataclasses import replace

import numpy as np

from aporia.atlas.tree import Cell
from aporia.execute.arrays import quantile
from aporia.execute.executor import Checkpoint, Floats
from aporia.findings.blame.by_cause import Diagnoser, subject_of
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.derivatives import EXACT_RUNS, TrueDerivative
from aporia.findings.faults import Fault, find_faults
from aporia.findings.finding import Finding, Minimised
from aporia.findings.message import message, notes
from aporia.findings.minimise import PROBES, Minimiser, executions_for
from aporia.findings.oracle import Oracle, known_to_pass
from aporia.findings.region.cells import Drawn, draw_regions
from aporia.findings.region.describe import Region, Regions
from aporia.findings.region.trials import FEWEST_FRESH, Seen
from aporia.findings.spelling import as_written
from aporia.findings.witnesses import Witness, slacks, worst
from aporia.frontends.languages import MODELS
from aporia.frontends.seam import LoadedModel
from aporia.ir.model import Gradient
from aporia.ir.terms import opposite
from aporia.records import record
from aporia.search.campaign import Campaign

# Only the loudest findings get a tested condition, a minimised case, values and traces: nobody reads further.
DETAILED_FINDINGS = 12
# A batch takes about as long as its longest run. Minimising may have batches of this many steps in all, and so may
# the tests of conditions. Compiled code takes far less over a step, though the judging around it does not.
BATCH_STEPS, _NATIVE_SPEEDUP = 600_000, 10
_FEWEST_BATCHES, _MOST_BATCHES = 4, 40
# Fresh points for one test of a condition: where a run settles it, where it takes more runs, and of outside code.
FRESH_POINTS, FRESH_POINTS_IF_DEAR, FRESH_POINTS_OUTSIDE = 256, 96, FEWEST_FRESH
# And no more than take this many steps of the exact reference.
EXACT_STEPS_FOR_TEST = 120_000
# A test runs some points beside the condition too, and there are up to six tests.
_TESTS = 9
_CLEAR_OF_EDGE = 1e-3
# At so many of the points where a gradient fails, it is asked whether there truly is one.
_DERIVATIVE_TRIALS = 16


@record
class Explanation:
    findings: tuple[Finding, ...] = ()  # loudest first
    faults: tuple[Fault, ...] = ()  # one for each finding
    drawn: Drawn | None = None  # which findings fail in each cell
    executions: int = 0  # spent outside the budget

    @property
    def finding_of(self) -> dict[int, int]:
        """For every cause that has a witness, an index into `findings`: the louder, if it fails by two faults."""
        ranked = list(enumerate(self.faults))[::-1]
        return {column: rank for rank, fault in ranked for column in fault.folded} | {
            fault.column: rank for rank, fault in ranked
        }


def explain(
    campaign: Campaign, cells: list[Cell], loaded: LoadedModel, *, minimise: bool, execute: bool, checkpoint: Checkpoint
) -> Explanation:
    """Without `execute` nothing more is run: for a report that is partial, cancelled, or whose program failed."""
    if not campaign.observer.observations.has_witness:
        return Explanation()
    # Witnesses are where numbers are infinite or NaN.
    with np.errstate(all="ignore"):
        return _Explainer(campaign, cells, loaded, minimise and execute, execute, checkpoint).run()


class _Explainer:
    def __init__(
        self,
        campaign: Campaign,
        cells: list[Cell],
        loaded: LoadedModel,
        minimise: bool,
        execute: bool,
        checkpoint: Checkpoint,
    ) -> None:
        self._observer = observer = campaign.observer
        self._model, self._sources = observer.model, loaded.sources
        self._points = observer.observations.table.points[: len(observer.observations)]
        self._cells, self._has_guessed_ranges = cells, loaded.has_guessed_ranges
        ids = observer.observations.ids
        self._preferred = [ids[point] for point in loaded.preferred if point in ids]
        self._execute, self._minimise = execute, minimise
        self._checkpoint = checkpoint
        self._diagnoser = Diagnoser(observer, execute, checkpoint)
        self._regions = Regions(observer, loaded)
        steps = BATCH_STEPS * (_NATIVE_SPEEDUP if campaign.ledger.instruments.executor.name == "native" else 1)
        self._steps_left = {"testing": steps, "minimising": steps}
        self._derivatives: dict[Gradient, TrueDerivative] = {}
        self._oracles: dict[Fault, list[Oracle]] = {}
        # The share of the domain that each observation stands for.
        sampled = [cell for cell in cells if cell.samples]
        shares = np.repeat(
            [cell.volume / len(cell.samples) for cell in sampled], [len(cell.samples) for cell in sampled]
        )
        samples = [each for cell in sampled for each in cell.samples]
        self._volumes = np.bincount(samples, shares, len(self._points)).astype(float)

    def run(self) -> Explanation:
        faults = find_faults(self._observer, self._diagnoser)
        faults.sort(key=lambda fault: (-self._risk(fault), -self._volumes[fault.everywhere].sum(), fault.column))
        found = [self._finding(fault, rank < DETAILED_FINDINGS) for rank, fault in enumerate(faults)]
        later = [self._failing_points(fault) for fault in faults]
        drawn = draw_regions(self._regions, self._cells, faults, [region for _, region in found], later)
        findings = [replace(each, volume=drawn.volumes.get(rank, each.volume)) for rank, (each, _) in enumerate(found)]
        order = sorted(
            range(len(faults)),
            key=lambda rank: (
                faults[rank].is_hint,
                rank >= DETAILED_FINDINGS,
                -findings[rank].risk,
                -findings[rank].volume,
            ),
        )
        spent = sum(oracle.ledger.evaluations for oracles in self._oracles.values() for oracle in oracles)
        return Explanation(
            tuple(findings[rank] for rank in order),
            tuple(faults[rank] for rank in order),
            drawn.renumbered(order),
            self._diagnoser.executions + spent,
        )

    def _finding(self, fault: Fault, is_detailed: bool) -> tuple[Finding, Region]:
        self._checkpoint()
        diagnoser = self._diagnoser
        if preferred := [each for each in self._preferred if fault.members[each]]:
            fault.witness, fault.diagnosis = Witness(self._observer, preferred[0]), None
        if not fault.diagnosis and diagnoser.can_record(3 * fault.witness.steps):
            fault.diagnosis = diagnoser.diagnose(fault.cause, fault.witness)
        if fault.cause.gradient and self._execute:
            self._seek_derivative(fault)
        is_expected = self._is_expected(fault)
        # The code's own test says where it raises. Only a region can say where it gives NaN.
        needs_region = is_detailed and not fault.is_hint and (not is_expected or fault.cause.kind == "non-finite")
        is_detailed = needs_region and not is_expected
        region = self._region(fault, needs_region and self._execute)
        witness, case = self._minimised(fault, region) if is_detailed and self._minimise else (fault.witness, None)
        if fault.has_derivative and not self._has_derivative(fault, witness):
            witness, case = fault.witness, None
        diagnosis = as_written(self._diagnose(fault, witness), self._observer.flow, self._sources)
        evidence, spell = self._evidence(fault), MODELS.spell
        finding = Finding(
            code=fault.cause.code,
            message=message(fault, diagnosis, region, self._sources),
            span=fault.cause.span,
            origin=diagnosis.origin,
            witness={spec.name: value for spec, value in zip(self._model.inputs, witness.point, strict=True)},
            region=region.box,
            risk=self._risk(fault),
            channels=tuple(evidence),
            where=region.where,
            phrase=f"{region.hedge} {region.phrase}".strip(),
            blame=diagnosis.blame,
            calls=diagnosis.calls,
            culprit=diagnosis.culprit,
            notes=notes(fault, witness, diagnosis, region),
            evidence=evidence,
            volume=region.volume,
            witnesses=int(np.count_nonzero(fault.everywhere)),
            values=diagnoser.values(witness, diagnosis) if is_detailed else (),
            traces=diagnoser.traces(witness) if is_detailed else (),
            minimised=case,
            outputs={
                result.name: value
                for result, value in zip(self._model.results, witness.results, strict=True)
                if result.kind == "output"
            },
            subject=subject_of(self._model, self._observer.causes.all[witness.worst_of(fault.columns)]),
            condition=spell(region.condition) if region.condition else None,
            exclusion=spell(opposite(region.condition)) if region.condition else "",
            failing_pass=diagnosis.pass_number,
            trouble=diagnosis.trouble,
        )
        return finding, region

    def _seek_derivative(self, fault: Fault) -> None:
        """Takes a witness at which the true derivative is ordinary, if one of a few is. The plainest is tried first."""
        ids = np.flatnonzero(fault.members).tolist()
        plainest = Witness(self._observer, min(ids, key=lambda each: len(str(self._points[each].tolist()))))
        others = (Witness(self._observer, each) for each in ids[:: len(ids) // _DERIVATIVE_TRIALS + 1])
        tried = (plainest, fault.witness, *others)
        ordinary = next((each for each in tried if self._has_derivative(fault, each)), None)
        fault.has_derivative, fault.witness = ordinary is not None, ordinary or plainest
        fault.diagnosis = self._diagnoser.diagnose(fault.cause, fault.witness)

    def _has_derivative(self, fault: Fault, witness: Witness) -> bool:
        claim = fault.cause.gradient
        assert claim
        if claim not in self._derivatives:
            self._derivatives[claim] = TrueDerivative(self._model, claim, self._observer.judges.sizes, self._checkpoint)
        self._diagnoser.executions += EXACT_RUNS
        return self._derivatives[claim].is_ordinary(np.array(witness.point))

    def _is_expected(self, fault: Fault) -> bool:
        """Whether it only shows that guessed ranges are too wide, so that little is spent on explaining it."""
        if not (self._has_guessed_ranges and fault.diagnosis) or fault.cause.gradient:
            return False
        is_own = fault.diagnosis.culprit != "rounding" and not self._is_preferred(fault.witness)
        return fault.cause.kind == "anomaly" or (is_own and fault.cause.kind in ("raised", "non-finite"))

    def _diagnose(self, fault: Fault, witness: Witness) -> Diagnosis:
        if witness is fault.witness and fault.diagnosis:
            return fault.diagnosis
        return self._diagnoser.diagnose(self._observer.causes.all[witness.worst_of(fault.columns)], witness)

    def _region(self, fault: Fault, is_detailed: bool) -> Region:
        passing = known_to_pass(self._observer, fault)
        points, volumes = self._points, self._volumes
        seen = Seen(points[fault.failing], points[passing], volumes[fault.failing], volumes[passing])
        if not is_detailed:
            return self._regions.sketch(fault, seen)
        # Outside code may be dear, and one who declines minimising expects no runs past the budget.
        is_affordable = not self._oracles or self._steps_left["testing"] >= _FEWEST_BATCHES * fault.witness.steps
        count = self._fresh_points(fault) if is_affordable and (self._minimise or not self._model.outputs) else 0
        oracle = self._oracle(fault, _TESTS * count * self._cost_of_point(fault)) if count else None
        region = self._regions.describe(fault, seen, oracle, count)
        if oracle:
            if not self._is_preferred(fault.witness):
                self._deepen(fault, oracle)
            self._charge("testing", fault, oracle)
        return region

    def _is_preferred(self, witness: Witness) -> bool:
        return witness.observer is self._observer and witness.id in self._preferred

    def _deepen(self, fault: Fault, oracle: Oracle) -> None:
        """Digits are lost worst where the value that is blamed comes nearest to zero."""
        while (known := fault.diagnosis) and known.digits and self._diagnoser.can_record(2 * fault.witness.steps):
            regions, start = self._regions, fault.witness.point
            oracle.judge(np.vstack([regions.zeros(known.register), regions.ends(start, known.register)]))
            if not len(points := oracle.failing_points()):
                return
            ids = np.array([oracle.witness(tuple(point)).id for point in points.tolist()])
            witness = Witness(oracle.observer, int(worst(oracle.observer, fault.columns, ids)[0]))
            found = self._diagnose(fault, witness)
            if found.digits is None or found.digits >= known.digits:
                return
            fault.witness, fault.diagnosis = witness, found

    def _minimised(self, fault: Fault, region: Region) -> tuple[Witness, Minimised | None]:
        first, free = fault.witness, self._observer.space.free
        batches = min(self._steps_left["minimising"] // max(first.steps, 1), _MOST_BATCHES)
        if batches < _FEWEST_BATCHES or not free:
            return first, None
        probes = min(self._fresh_points(fault), PROBES)
        oracle = self._oracle(fault, executions_for(len(free)) + 3 * probes * self._cost_of_point(fault))
        if not oracle.reproduces(first):
            return first, None
        specs, known = self._model.inputs, fault.diagnosis
        seen = {index: region.box[spec.name] for index, spec in enumerate(specs) if spec.name in region.box}
        minimiser, witness = Minimiser(oracle, first.point, seen, batches), first
        # The round witness must show what the worst one does, and its figures must be its own.
        recordings = self._diagnoser.recordings
        can_diagnose = not known or first.point not in recordings or self._diagnoser.can_record(first.steps)
        if can_diagnose and not self._is_preferred(first):
            point = minimiser.rounded(self._least_severity(fault))
            witness = first if point == first.point else oracle.witness(point)
            if known and not self._diagnose(fault, witness).agrees_with(known):
                witness = first
        case = minimiser.case(witness.point, probes)
        self._charge("minimising", fault, oracle)
        return witness, case

    def _least_severity(self, fault: Fault) -> float:
        """A round witness keeps no more digits than the worst, and does not lie on the edge of a rule's region."""
        if fault.diagnosis and fault.diagnosis.digits is not None:
            return 10.0 ** -(fault.diagnosis.digits + 1)
        if fault.cause.kind != "rule":
            return 0.0
        slack = slacks(self._observer, fault.column, np.arange(len(self._points)))
        sizes = np.abs(slack[np.isfinite(slack)])
        depth = min(-slack[fault.witness.id], quantile(sizes, 0.75)) if len(sizes) else 0.0
        return max(_CLEAR_OF_EDGE * float(depth), 0.0)

    def _fresh_points(self, fault: Fault) -> int:
        """How many one test can afford; none if they would be too few to tell."""
        if self._model.outputs:
            return FRESH_POINTS_OUTSIDE
        if fault.cause.provable:
            return FRESH_POINTS
        if fault.cause.kind == "relation" and not fault.cause.is_jump:
            return FRESH_POINTS_IF_DEAR
        exact_runs = self._cost_of_point(fault) if fault.cause.kind == "inaccurate" else 1
        count = min(EXACT_STEPS_FOR_TEST // max(exact_runs * fault.witness.steps, 1), FRESH_POINTS_IF_DEAR)
        return count if count >= FEWEST_FRESH else 0

    def _cost_of_point(self, fault: Fault) -> int:
        """At most: a run with its companions, and exact runs or measurements along each input."""
        more = {"inaccurate": 1, "anomaly": 3, "relation": 2}.get(fault.cause.kind, 0)
        return self._observer.cost_per_point() + more * (1 + len(self._observer.space.free))

    def _oracle(self, fault: Fault, executions: int) -> Oracle:
        self._oracles.setdefault(fault, []).append(oracle := Oracle(fault, executions))
        return oracle

    def _charge(self, account: str, fault: Fault, oracle: Oracle) -> None:
        self._steps_left[account] -= fault.witness.steps * sum(entry.purpose == "sample" for entry in oracle.ledger.log)

    def _failing_points(self, fault: Fault) -> Floats:
        return np.vstack([self._points[:0], *(oracle.failing_points() for oracle in self._oracles.get(fault, ()))])

    def _risk(self, fault: Fault) -> float:
        if fault.cause.kind != "anomaly":
            return 1.0
        strengths = self._observer.strengths(fault.witness.id, fault.cause.index)
        return self._observer.judges.meter.evidence_model.fuse(strengths)

    def _evidence(self, fault: Fault) -> dict[str, float]:
        """Each channel's strongest word on the fault, loudest first."""
        observer, evidence = self._observer, dict[str, float]()
        for column, members in {fault.column: fault.members, **fault.folded}.items():
            cause = observer.causes.all[column]
            shown = fault.witness.id if column == fault.column else int(members.argmax())
            strengths = {cause.channel: 1.0} if cause.channel else observer.strengths(shown, cause.index)
            evidence |= {name: value for name, value in strengths.items() if value > evidence.get(name, 0.0)}
        return dict(sorted(evidence.items(), key=lambda item: -item[1]))
