"""One campaign, from a loaded model to its report."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from aporia.analysis.assemble import Stop, assemble
from aporia.analysis.ranges import narrowed
from aporia.analysis.report import Report
from aporia.analysis.settings import DEFAULT_BUDGET, DEFAULT_OUTSIDE_BUDGET, Settings, SettingsError
from aporia.analysis.sources import LoadedModel
from aporia.evidence.equip import Outside, equip
from aporia.execute.backends import BackendUnavailable
from aporia.execute.executor import Cancelled, Checkpoint, keep_going
from aporia.search.campaign import Campaign, rounds_for


@dataclass(frozen=True)
class Progress:
    spent: int
    budget: int
    report: Callable[[], Report]  # builds a partial report; call it before returning


@dataclass(frozen=True)
class Analysis:
    report: Report
    campaign: Campaign


def analyse(
    loaded: LoadedModel,
    settings: Settings,
    *,
    outside: Outside | None = None,
    checkpoint: Checkpoint = keep_going,
    on_progress: Callable[[Progress], None] | None = None,
) -> Analysis:
    """Run a campaign. If the checkpoint cancels it, the report holds what was learnt and is marked incomplete."""
    deadline = time.monotonic() + settings.time if settings.time else None
    is_searching = True

    def timed_checkpoint() -> None:
        checkpoint()
        if deadline and is_searching and time.monotonic() > deadline:
            raise _OutOfTime

    campaign = _prepare(loaded, settings, outside, timed_checkpoint)
    ledger = campaign.ledger

    def partial_report() -> Report:
        return assemble(loaded, settings, campaign, "running")

    stop: Stop
    try:
        for _ in campaign.rounds():
            if on_progress:
                on_progress(Progress(ledger.spent, ledger.budget, partial_report))
            timed_checkpoint()
        stop = "exhausted" if ledger.remaining >= campaign.observer.cost_per_point() else "budget"
    except _OutOfTime:
        stop = "time"
    except Cancelled:
        stop = "cancelled"
    is_searching = False
    try:
        return Analysis(assemble(loaded, settings, campaign, stop, checkpoint=checkpoint), campaign)
    except Cancelled:
        return Analysis(assemble(loaded, settings, campaign, "cancelled"), campaign)


class _OutOfTime(Cancelled):
    pass


def _prepare(loaded: LoadedModel, settings: Settings, outside: Outside | None, checkpoint: Checkpoint) -> Campaign:
    model = narrowed(loaded.model, settings.ranges)
    if model.outputs and not outside:
        names = ", ".join(output.name for output in model.outputs)
        raise SettingsError(f"{model.name} takes {names} from outside code: give it with --program or --python")
    if outside and not model.outputs:
        raise SettingsError(f"{model.name} declares no `output`, so there is nothing for outside code to supply")
    budget = settings.budget or (DEFAULT_OUTSIDE_BUDGET if outside else DEFAULT_BUDGET)
    try:
        observer = equip(
            model,
            budget,
            backend=settings.backend,
            rounds=rounds_for(budget),
            prove=settings.prove and settings.strategy == "adaptive",
            muted=settings.ablate,
            outside=outside,
            checkpoint=checkpoint,
        )
    except BackendUnavailable as error:
        raise SettingsError(str(error)) from None
    return Campaign(observer, settings.strategy, settings.seed)
