"""What an editor asks of a background worker. Front ends import this, so the engine is imported only inside a job."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import field, replace

from aporia.analysis.load import LoadedModel, ModelError
from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.errors import SettingsError
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.languages import MODELS, MODULES, function_language_of
from aporia.frontends.outline import definition_named
from aporia.ide.files import is_notebook
from aporia.ide.provenance import Choices
from aporia.outside.answers import ProgramFailed
from aporia.records import record
from aporia.source.sources import Sources
from aporia.workers.background import JobError
from aporia.workers.children import Context

# A counter that moves faster than this cannot be read.
PROGRESS_SECONDS = 0.1
# A partial report takes up to 100 ms to build, and a campaign that ends sooner than this needs none.
PARTIAL_REPORT_SECONDS = 0.6


@record
class Progress:
    spent: int
    budget: int
    report: Report | None = None  # only now and then


@record
class CampaignJob:
    """If cancelled, it gives a report marked incomplete, unless that takes too long."""

    sources: Sources
    choices: Choices
    function: str = ""  # in a file of functions
    buffers: Mapping[str, str] = field(default_factory=dict)  # texts to use in place of these files
    folder: str | None = None  # where code is imported from and runs

    def __call__(self, context: Context) -> Report:
        from aporia.analysis.real.loaded import LoadedFunction
        from aporia.analysis.run import analyse

        loaded = self.load()
        with refusing():
            report = analyse(
                loaded,
                self.choices.settings,
                outside=self.choices.outside,
                checkpoint=context.checkpoint,
                on_progress=_throttle(context),
            ).report
        if isinstance(loaded, LoadedFunction) and report.complete:
            with suppress(ProgramFailed):  # a call may have read a file that the import did not
                return replace(report, imported=(*report.imported, *loaded.real.users_files(lambda: None)))
        return report

    def load(self) -> LoadedModel:
        """This imports a function's module."""
        language = function_language_of(self.sources.path, self.function)
        if not (language and self.function):
            return load(self.sources)
        from aporia.analysis.real.loading import only_function

        with refusing():
            return only_function(language, self.sources.path, self.function, self.options)

    @property
    def options(self) -> FunctionOptions:
        texts = {key: self.as_run(key, text) for key, text in self.buffers.items()}
        return FunctionOptions(self.choices.interpreter, folder=self.folder, texts=texts)

    def as_run(self, key: str, text: str) -> str:
        """Of a notebook, only the cells that the function needs."""
        definition = definition_named(MODULES.outline(text), self.function) if is_notebook(key) else None
        return MODULES.notebook_script(text, definition.span.line) if definition else text


@contextmanager
def refusing() -> Iterator[None]:
    """Turns the engine's errors into a `JobError`, whose `__cause__` they are."""
    try:
        yield
    except (ModelError, SettingsError) as error:
        raise JobError(str(error)) from error


def warm_up(context: Context) -> None:
    """Run a tiny campaign, which loads all that a real one needs."""
    sources = Sources("model warm {\n input x : m in [1, 2]\n let y = sqrt(x)\n}")
    CampaignJob(sources, Choices(Settings(budget=40)))(context)


def load(sources: Sources) -> LoadedModel:
    with refusing():
        return MODELS.load(sources)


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
