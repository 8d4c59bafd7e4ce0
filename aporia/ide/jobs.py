"""What an editor asks of a background worker. Front ends import this, so the engine is imported only inside a job."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from aporia.analysis.load import LoadedModel, ModelError, load_text
from aporia.analysis.outside.code import OutsideCode
from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.errors import SettingsError
from aporia.workers.background import JobError
from aporia.workers.children import Context

# A counter that moves faster than this cannot be read.
PROGRESS_SECONDS = 0.1
# A partial report takes up to 100 ms to build, and a campaign that ends sooner than this needs none.
PARTIAL_REPORT_SECONDS = 0.6


@dataclass(frozen=True)
class Progress:
    spent: int
    budget: int
    report: Report | None = None  # only now and then


@dataclass(frozen=True)
class Campaign:
    """If cancelled, it gives a report marked incomplete, unless that takes too long."""

    text: str
    path: str
    settings: Settings
    outside: OutsideCode | None = None

    def __call__(self, context: Context) -> Report:
        from aporia.analysis.run import analyse

        loaded = load(self.text, self.path)
        try:
            return analyse(
                loaded,
                self.settings,
                outside=self.outside,
                checkpoint=context.checkpoint,
                on_progress=_throttle(context),
            ).report
        except SettingsError as error:
            raise JobError(str(error)) from None


def warm_up(context: Context) -> None:
    """Run a tiny campaign, which loads all that a real one needs."""
    Campaign("model warm {\n input x : m in [1, 2]\n let y = sqrt(x)\n}", "", Settings(budget=40))(context)


def load(text: str, path: str) -> LoadedModel:
    try:
        return load_text(text, path)
    except ModelError as error:
        raise JobError(str(error)) from None


def _throttle(context: Context) -> Callable[[int, int, Callable[[], Report]], None]:
    last_count = last_report = time.monotonic()

    def on_progress(spent: int, budget: int, report: Callable[[], Report]) -> None:
        nonlocal last_count, last_report
        now = time.monotonic()
        if now - last_report >= PARTIAL_REPORT_SECONDS:
            context.send(Progress(spent, budget, report()))
            last_count = last_report = time.monotonic()
        elif now - last_count >= PROGRESS_SECONDS:
            context.send(Progress(spent, budget))
            last_count = now

    return on_progress
