"""The one place where the budget is charged. Every execution of a campaign goes through it."""

from collections import Counter
from dataclasses import replace
from typing import Literal

from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.enclosure.verdicts import Enclosures
from aporia.execute.exact.reference import ExactReference, ExactRuns
from aporia.execute.executor import Checkpoint, Executor, Floats, Runs, keep_going
from aporia.execute.external.around import AroundReference
from aporia.execute.external.twin import Twinned
from aporia.records import record

ENCLOSURE_COST = 2
# Enough of each trace to tell runs apart; a witness is run again for the whole.
KEPT_TRACE = 16
# An exact step costs about as much as a thousand native ones, so the reference has an allowance of steps:
# this many, and as many again for each 5,000 units of budget.
EXACT_STEPS = 250_000
_WORTH_SHARING = 16_384  # bytes

Purpose = Literal["sample", "companion", "perturbation", "lower-precision", "other-backend"]


@record
class Instruments:
    """What a campaign can do with a model. Outside code offers only the executor."""

    executor: Executor  # of the instrumented model
    reference: ExactReference | Twinned | AroundReference | None = None
    lower_precision: Executor | None = None
    other_backend: Executor | None = None
    enclosure: Enclosure | None = None
    checkpoint: Checkpoint = keep_going  # raises once the campaign is cancelled or out of time

    @property
    def knows_exact_function(self) -> bool:
        """Around compiled calls, exact values still hold the noise of those, so two points cannot be compared."""
        return self.reference is not None and not isinstance(self.reference, AroundReference)

    @property
    def device(self) -> str:
        """The name of the OpenCL device, if the executor runs on one."""
        return getattr(self.executor, "device", "")


@record
class Execution:
    """One batch of runs. Executions are numbered through the ledger's log, in order."""

    purpose: Purpose
    points: Floats
    runs: Runs  # without its gauges


@record
class ExactExecution:
    points: Floats
    shifts: Floats | None
    runs: ExactRuns


class Ledger:
    def __init__(self, instruments: Instruments, budget: int) -> None:
        self.instruments = instruments
        self.budget = budget
        self.evaluations = 0
        self.exact_evaluations = 0
        self.enclosures = 0
        self.instruction_steps = 0
        self.by_family: Counter[str] = Counter()
        self.log: list[Execution] = []
        self.exact_log: list[ExactExecution] = []
        self._exact_steps_left = EXACT_STEPS * (1 + budget / 5000)

    @property
    def spent(self) -> int:
        return self.evaluations + ENCLOSURE_COST * self.enclosures

    @property
    def remaining(self) -> int:
        return self.budget - self.spent

    def execute(self, purpose: Purpose, points: Floats) -> Runs:
        tools = self.instruments
        special = {"lower-precision": tools.lower_precision, "other-backend": tools.other_backend}
        executor = special.get(purpose, tools.executor)
        assert executor is not None and len(points) <= self.remaining
        runs = executor.execute(points, KEPT_TRACE if purpose == "sample" else 0)
        self.evaluations += len(points)
        self.instruction_steps += sum(runs.steps.tolist())
        # Results and gauges are views of one array, all of which a view of the results would keep alive.
        kept = replace(runs, results=runs.results.copy(), gauges=runs.gauges[:, :0].copy())
        self.log.append(Execution(purpose, points, kept))
        return runs

    def share_results(self, results: Floats) -> None:
        """Has the log keep this array in place of its own copy of the last samples' results, if that saves much."""
        if results.nbytes >= _WORTH_SHARING:
            at = next(at for at in reversed(range(len(self.log))) if self.log[at].purpose == "sample")
            self.log[at] = replace(self.log[at], runs=replace(self.log[at].runs, results=results))

    def exact_runs_left(self, steps_each: float, overdraw: bool = False) -> int:
        """How many exact runs can be paid for. `overdraw` waives the allowance of steps, to finish a verdict."""
        if self.instruments.reference is None:
            return 0
        if overdraw:
            return self.remaining
        # Rounded to the nearest, so that a long loop gets a run or two and an endless one gets none.
        return min(self.remaining, max(0, round(self._exact_steps_left / max(steps_each, 1))))

    def execute_exactly(self, points: Floats, shifts: Floats | None = None) -> ExactRuns:
        reference = self.instruments.reference
        assert reference is not None and len(points) <= self.remaining
        extra_before = reference.extra_steps
        runs = reference.evaluate(points, shifts)
        steps = int(runs.steps.sum())
        self.evaluations += len(points)
        self.exact_evaluations += len(points)
        self.instruction_steps += steps
        self._exact_steps_left -= steps + reference.extra_steps - extra_before
        self.exact_log.append(ExactExecution(points, shifts, runs))
        return runs

    def enclose(self, lo: Floats, hi: Floats) -> Enclosures:
        assert self.instruments.enclosure is not None and ENCLOSURE_COST * len(lo) <= self.remaining
        enclosures = self.instruments.enclosure.enclose(lo, hi)
        self.enclosures += len(lo)
        return enclosures
