"""One campaign, from a loaded model to its report."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import Any

from aporia.analysis.assemble import Analysis as Analysis
from aporia.analysis.assemble import Stop, assemble
from aporia.analysis.load import LoadedModel
from aporia.analysis.ranges import narrowed
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.report import Report
from aporia.analysis.settings import DEFAULT_BUDGET, DEFAULT_OUTSIDE_BUDGET, LEAST_STAGE_SECONDS, Settings
from aporia.errors import SettingsError
from aporia.evidence.equip import Outside, equip
from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.execute.backends import BackendUnavailable
from aporia.execute.executor import Cancelled, Checkpoint, keep_going
from aporia.frontends.real import RealFunction
from aporia.garbage import collecting_rarely
from aporia.ir.gradients import DEFAULT_CLAIM
from aporia.ir.model import Model
from aporia.ir.targets import retarget
from aporia.outside.answers import ProgramFailed
from aporia.outside.code import OutsideCode, Program
from aporia.search.campaign import Campaign, rounds_for
from aporia.workers.pool import Workers

# The exact reference has one working precision for the whole process, so the campaigns that use it take turns:
# a Dask worker runs several threads.
_EXACT_ARITHMETIC = threading.RLock()

# Is told the executions spent, the budget, and how to build a partial report, which it must do before it returns.
OnProgress = Callable[[int, int, Callable[[], Report]], None]


@collecting_rarely()
def analyse(
    loaded: LoadedModel,
    settings: Settings,
    *,
    outside: OutsideCode | None = None,
    workers: Workers | None = None,
    checkpoint: Checkpoint = keep_going,
    on_progress: OnProgress | None = None,
) -> Analysis:
    """Run a campaign. `workers` share the evaluations of `outside`, none of which is left running.

    If the checkpoint cancels it or outside code fails, the report holds what was learnt and is marked incomplete.
    """
    with ExitStack() as held:
        code: Program | RealFunction | None = None
        if outside and (isinstance(loaded, LoadedFunction) or not loaded.model.outputs):
            name = loaded.model.name
            raise SettingsError(f"{name} declares no `output`, so there is nothing for outside code to supply")
        if isinstance(outside, Program):
            code = outside
        elif outside:
            from aporia.analysis.real.attaching import attach

            loaded = attach(loaded, outside, settings.ranges, checkpoint)
            held.callback(loaded.real.close)
        if isinstance(loaded, LoadedFunction) and not loaded.summary.lifted:
            from aporia.analysis.real.around import opened

            loaded = opened(loaded, settings.ranges, checkpoint)
        if isinstance(loaded, LoadedFunction):
            code = None if loaded.summary.lifted else loaded.real
        settings = replace(settings, target=loaded.arithmetic(settings.target))
        if any(doubt.boxes is None for doubt in loaded.doubts):
            settings = replace(settings, prove=False)
        if code is None or (isinstance(loaded, LoadedFunction) and loaded.around):
            held.enter_context(_EXACT_ARITHMETIC)
        analysis = _analyse(loaded, settings, code, workers, checkpoint, on_progress)
        if isinstance(loaded, LoadedFunction) and analysis.report.complete and not settings.time:
            return _with_values_searched(
                analysis, loaded, lambda other: _analyse(other, settings, code, workers, checkpoint, on_progress)
            )
        return analysis


def _with_values_searched(first: Analysis, loaded: LoadedFunction, run: Callable[[LoadedModel], Analysis]) -> Analysis:
    """A gradient that fails draws the budget to itself. Unless it was asked for, the values get a campaign too."""
    claims = [fault.cause.gradient for fault in first.explanation.faults]
    if loaded.without_default_gradient is None or all(claim is None or claim.is_asked for claim in claims):
        return first
    values = run(replace(loaded, model=loaded.without_default_gradient))
    if not (first.report.findings or first.report.accepted):
        return replace(values, report=replace(values.report, hints=first.report.hints))
    known = {(each.code, each.origin) for each in first.report.findings if each.subject != DEFAULT_CLAIM}
    if all((each.code, each.origin) in known for each in values.report.findings):
        return first
    witnesses = [tuple(each.witness.values()) for each in (*first.report.findings, *values.report.findings)]
    return run(replace(loaded, suspects=(*loaded.suspects, *witnesses)))


def _analyse(
    loaded: LoadedModel,
    settings: Settings,
    outside: Program | RealFunction | None,
    workers: Workers | None,
    checkpoint: Checkpoint,
    on_progress: OnProgress | None,
) -> Analysis:
    start, seconds = time.monotonic(), settings.time or math.inf
    deadline = math.inf  # of the stage in hand

    def timed_checkpoint() -> None:
        checkpoint()
        if time.monotonic() > deadline:
            raise _OutOfTime

    def concluded(stop: Stop, **how: Any) -> Analysis:
        contrast = None
        if not is_plain and stop in ("budget", "exhausted", "time"):
            from aporia.analysis.contrast import Contrast

            contrast = Contrast(written, campaign.observer, timed_checkpoint)
        confirmer = None
        if isinstance(loaded, LoadedFunction):
            from aporia.analysis.real.confirming import Confirmer

            is_exempt = contrast.is_absent_from_strict if contrast else lambda _: False
            confirmer = Confirmer(loaded, campaign.observer, is_exempt)
            if stop in ("budget", "exhausted", "time"):
                confirmer.look_further(timed_checkpoint)
        analysis = assemble(loaded, settings, campaign, stop, confirmer=confirmer, **how)
        return contrast.amended(analysis) if contrast else analysis

    def partial_report() -> Report:
        with campaign.undisturbed():
            return concluded("running").report

    is_plain = settings.target == "strict" and settings.backend != "opencl"
    if outside and not is_plain:
        asked = "on an OpenCL device" if settings.backend == "opencl" else f"under the target {settings.target}"
        raise SettingsError(f"{loaded.model.name} calls outside code as a black box, which cannot be run {asked}")
    written, outside_code = narrowed(loaded.model, settings.ranges), ExitStack()
    model = retarget(written, settings.target)
    join = outside_code.enter_context(_joined(model, outside, workers, timed_checkpoint)) if outside else None
    twin, suspects = (loaded.twin, loaded.suspects) if isinstance(loaded, LoadedFunction) else (None, ())
    points = (*suspects, *loaded.preferred)
    around = loaded.around if isinstance(loaded, LoadedFunction) else ()
    observer = _equipped(model, settings, join, twin, around, timed_checkpoint)
    campaign = Campaign(observer, settings.strategy, settings.seed, trusts_proofs=not loaded.doubts)
    try:
        with outside_code:
            deadline = start + seconds
            stop = _search(campaign, points, timed_checkpoint, on_progress, partial_report)
            deadline = time.monotonic() + max(seconds, LEAST_STAGE_SECONDS)
            return concluded(stop, checkpoint=timed_checkpoint)
    except Cancelled:
        deadline = math.inf
        return concluded("cancelled")
    except BackendUnavailable as error:
        raise SettingsError(str(error)) from None
    except ProgramFailed as error:
        deadline = math.inf
        return concluded("program-failed", error=str(error))


def _search(
    campaign: Campaign,
    suspects: Sequence[Point],
    checkpoint: Checkpoint,
    on_progress: OnProgress | None,
    partial_report: Callable[[], Report],
) -> Stop:
    ledger = campaign.ledger
    try:
        for done, _ in enumerate(campaign.rounds()):
            if on_progress:
                on_progress(ledger.spent, ledger.budget, partial_report)
            if not done:  # the first round's points must be spread evenly
                _observe(campaign, suspects)
            checkpoint()
    except _OutOfTime:
        return "time"
    return "exhausted" if ledger.remaining >= campaign.observer.cost_per_point() else "budget"


def _observe(campaign: Campaign, points: Sequence[Point]) -> None:
    ledger, spent = campaign.ledger, campaign.ledger.spent
    if inside := [point for point in points if campaign.atlas.root.holds(point)]:
        campaign.observer.observe(inside)
        ledger.by_family["coverage"] += ledger.spent - spent


def _joined(
    model: Model, code: Program | RealFunction, workers: Workers | None, checkpoint: Checkpoint
) -> AbstractContextManager[Outside]:
    from aporia.analysis.outside.joining import joined  # most campaigns need none of its imports

    return joined(model, code, workers, checkpoint)


class _OutOfTime(Cancelled):
    pass


def _equipped(
    model: Model,
    settings: Settings,
    outside: Outside | None,
    twin: RealFunction | None,
    around: Sequence[int],
    checkpoint: Checkpoint,
) -> Observer:
    if model.outputs and not outside:
        names = ", ".join(output.name for output in model.outputs)
        raise SettingsError(
            f"{model.name} takes {names} from outside code: give it with --program or --python (in Python, function=)"
        )
    budget = settings.budget or (DEFAULT_OUTSIDE_BUDGET if outside else DEFAULT_BUDGET)
    try:
        return equip(
            model,
            budget,
            backend=settings.backend,
            device=settings.device,
            rounds=rounds_for(budget),
            prove=settings.prove and settings.strategy == "adaptive",
            follows_margins=settings.strategy == "adaptive",
            muted=settings.ablate,
            outside=outside,
            twin=twin,
            around=around,
            checkpoint=checkpoint,
        )
    except BackendUnavailable as error:
        raise SettingsError(str(error)) from None
