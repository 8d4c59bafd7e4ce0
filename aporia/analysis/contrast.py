"""Sets findings against plainer arithmetic: those under a target against `strict`, and a device's against the host."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aporia.analysis.assemble import Analysis
from aporia.analysis.settings import DEFAULT_BUDGET
from aporia.evidence.equip import equip
from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.execute.executor import Bools, Checkpoint
from aporia.findings.blame.by_cause import RECORDED_STEPS
from aporia.findings.blame.recorder import Recorder
from aporia.findings.build import DETAILED_FINDINGS
from aporia.findings.faults import Fault
from aporia.findings.finding import Finding
from aporia.findings.number_text import apart
from aporia.ir.model import Model, Operation, walk
from aporia.ir.targets import retarget

# A finding is said to need the target only if none of this many of its failing points fails without it.
_RETRIED = 16


class Contrast:
    """`strict` is the model as written, with the campaign's ranges."""

    def __init__(self, strict: Model, observer: Observer, checkpoint: Checkpoint) -> None:
        self._strict, self._observer, self._checkpoint = strict, observer, checkpoint
        self._target = observer.model.target
        self._device = observer.ledger.instruments.device
        self._host = "batch" if self._device else observer.ledger.instruments.executor.name

    def amended(self, analysis: Analysis) -> Analysis:
        found = zip(analysis.explanation.findings, analysis.explanation.faults, strict=True)
        faults = {self._key(finding): fault for finding, fault in list(found)[:DETAILED_FINDINGS]}

        def amend(finding: Finding) -> Finding:
            fault = faults.get(self._key(finding))
            return self._amended(finding, fault) if fault and finding.code != "anomaly" else finding

        report = replace(analysis.report, findings=tuple(map(amend, analysis.report.findings)))
        return replace(analysis, report=report)

    def is_absent_from_strict(self, finding: Finding) -> bool:
        """At its witness. Real code that does not fuse cannot be expected to show such a finding."""
        alike = [column for column, cause in enumerate(self._observer.causes.all) if cause.code == finding.code]
        return not self._fails(self._strict, alike, [tuple(finding.witness.values())])[0]

    def _key(self, finding: Finding) -> tuple[object, ...]:
        return finding.code, finding.span, *finding.witness.values()

    def _amended(self, finding: Finding, fault: Fault) -> Finding:
        witness, columns = tuple(finding.witness.values()), [fault.column]
        if self._device and not self._fails(self._observer.model, columns, [witness])[0]:
            return self._only_on_device(finding)
        if self._target == "strict":
            return finding
        members = np.flatnonzero(fault.members)
        spread = members[np.linspace(0, len(members) - 1, min(_RETRIED, len(members))).astype(int)]
        others = [self._observer.observations.points[member] for member in spread.tolist()]
        here, *elsewhere = self._fails(self._strict, columns, [witness, *others]).tolist()
        if here:
            return finding
        if any(elsewhere):
            note = f"under strict this point does not fail, but {sum(elsewhere)} of {len(elsewhere)} others tried do"
            return replace(finding, notes=(*finding.notes, note))
        notes = [note for note in finding.notes if not note.startswith("the model is at fault")]
        notes.append(f"{len({witness, *others})} of its failing points were tried under strict, and none fails there")
        message = f"only under {self._target}: {finding.message}"
        finding = replace(finding, message=message, culprit="rounding", notes=tuple(notes))
        return self._at_rewrite(finding, fault, witness)

    def _only_on_device(self, finding: Finding) -> Finding:
        """What was said of its cause came from a run on the host, which does not have it."""
        return replace(
            finding,
            message=f"only on the device: {finding.message.partition(': ')[0]}",
            origin=finding.span,
            blame="",
            calls=(),
            culprit="unknown",
            notes=(*finding.notes[:1], f"it fails on {self._device}, and not on the host with the same target"),
            values=(),
            traces=(),
        )

    def _at_rewrite(self, finding: Finding, fault: Fault, witness: Point) -> Finding:
        """Rewrites the first so many operations, and blames the one that brings the failure."""
        operations = [each for each in walk(self._strict.body) if isinstance(each, Operation)]

        def up_to(count: int) -> Model:
            return retarget(self._strict, self._target, {each.target for each in operations[:count]})

        def fails(count: int) -> bool:
            return bool(self._fails(up_to(count), [fault.column], [witness])[0])

        count = bisect_left(range(len(operations)), True, lo=1, key=fails)
        culprit = operations[count - 1]
        blame = f"is rewritten under {self._target}"
        if fault.witness.steps <= RECORDED_STEPS // 4:
            with np.errstate(all="ignore"):
                recorders = (Recorder(up_to(each), self._host, self._checkpoint) for each in (count, count - 1))
                runs = [recorder.record(witness) for recorder in recorders]
            steps = [run.registers[culprit.target] for run in runs]
            if steps[0] and steps[1] and steps[0].pass_number == steps[1].pass_number:
                blame = _change(culprit, self._target, steps[0].value, steps[1].value, steps[0].pass_number)
        then = [f"then {finding.blame}"] if finding.blame and finding.origin != culprit.span else []
        notes = (*finding.notes[:1], *then, *finding.notes[1:])
        calls = tuple(call.span for call in culprit.calls)
        return replace(finding, origin=culprit.span, calls=calls, blame=blame, notes=notes)

    def _fails(self, model: Model, columns: list[int], points: Sequence[Point]) -> Bools:
        """A point that cannot be judged counts as failing."""
        observer = equip(model, DEFAULT_BUDGET, backend=self._host, checkpoint=self._checkpoint)
        observer.judges.take_sizes(self._observer.judges)
        causes, table = [observer.causes.all[column] for column in columns], observer.observations
        ids = observer.observe(points, jumps=any(cause.is_jump for cause in causes))
        failed: Bools = table.table.failed[np.ix_(ids, columns)].any(axis=1) | (np.array(ids) < 0)
        return failed if all(cause.provable for cause in causes) else failed | table.table.unjudged[ids]


def _change(operation: Operation, target: str, rewritten: float, written: float, pass_number: int) -> str:
    if target == "fma":
        how = "fused with its product"
    elif operation.operator == "div" and rewritten:
        how = "as a product by the reciprocal"
    elif operation.operator in ("add", "sub"):
        how = "regrouped, fused or flushed"
    else:
        how = "with subnormals flushed to zero"
    got, wanted = apart(rewritten, written, digits=4)
    if got == wanted:  # it differed only in an earlier pass
        return f"computed {how}"
    return f"{how}, it is {got}{f' in pass {pass_number:,}' if pass_number else ''}; as written, {wanted}"
