"""Carries out the plan of `aporia run`, and hands out what comes of each model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from aporia.analysis.cache import ResultCache
from aporia.analysis.load import ModelError
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.report import Report
from aporia.cli.pages import Pages
from aporia.cli.printer import Printer
from aporia.cli.progress import Bar
from aporia.cli.pull_requests import History
from aporia.cli.run_plan import Task
from aporia.cli.status import VERDICTS, ExitStatus, complain, own_fault, worst
from aporia.errors import SettingsError
from aporia.execute.executor import Cancelled, Checkpoint
from aporia.outside.code import OutsideCode
from aporia.records import record
from aporia.source.diagnostics import error
from aporia.source.spans import NOWHERE
from aporia.workers.children import worker_checkpoint
from aporia.workers.pool import RemoteWorkers, Workers, WorkersFailed

if TYPE_CHECKING:
    from aporia.analysis.run import OnProgress

# After Ctrl-C, how long workers have to hand in their partial reports.
GRACE_SECONDS = 2.0

_TALLY = {
    ExitStatus.CLEAN: "clean",
    ExitStatus.FINDINGS: "with findings",
    ExitStatus.INCONCLUSIVE: "inconclusive",
    ExitStatus.PROGRAM_FAILED: "failed in outside code",
    ExitStatus.UNUSABLE_MODEL: "unusable",
    ExitStatus.INTERNAL_ERROR: "stopped by an internal error",
    ExitStatus.USAGE: "not run",
}


@record
class _Done:
    report: Report | None
    problem: str = ""  # why there is no report, or else no archive
    is_crash: bool = False


def run_tasks(
    tasks: list[Task | ModelError],
    outside: OutsideCode | None,
    workers: Workers,
    printer: Printer,
    checkpoint: Checkpoint,
    history: History,
    html: Path | None = None,
) -> ExitStatus:
    bar = Bar()
    usable = [task for task in tasks if isinstance(task, Task)]
    results = _results(usable, outside, workers, history.cache, bar, checkpoint)
    reports: list[Report] = []
    verdicts: list[ExitStatus] = []
    mishaps: list[ExitStatus] = []
    causes = {task.path: str(task) for task in tasks if isinstance(task, ModelError)}
    pages = Pages(html) if html else None
    for task in tasks:
        if isinstance(task, ModelError):
            printer.diagnostics(task, to_stderr=True)
            verdicts.append(ExitStatus.UNUSABLE_MODEL)
            continue
        try:
            with bar.shown():
                done = next(results)
        except (Cancelled, WorkersFailed) as cause:
            complain(
                f"{str(cause) or 'interrupted'}; no report for {len(tasks) - len(verdicts)} of {len(tasks)} models"
            )
            mishaps.append(ExitStatus.PROGRAM_FAILED)
            left = (each.loaded.path for each in tasks[len(verdicts) :] if isinstance(each, Task))
            causes |= dict.fromkeys(left, str(cause) or "interrupted")
            break
        verdicts.append(_print(task, done, printer, len(tasks) > 1))
        mishaps += _keep(task, done, pages)
        reports += [done.report] if done.report and history.new_baseline else []
        if not done.report:
            causes[task.loaded.path] = done.problem
    if pages and not all([pages.write_failures(causes, len(tasks) == 1), pages.remove_outdated()]):
        mishaps.append(ExitStatus.USAGE)
    if len(tasks) > 1:
        counts = Counter(verdicts) + Counter({ExitStatus.USAGE: len(tasks) - len(verdicts)})
        tally = ", ".join(f"{counts[status]} {words}" for status, words in _TALLY.items() if counts[status])
        noun = "functions" if usable and all(isinstance(each.loaded, LoadedFunction) for each in usable) else "models"
        printer.paragraph(Text(f"{len(tasks)} {noun}: {tally}", "bold"))
    printer.finish()
    status = history.status_after_recording(reports, worst(verdicts + mishaps))
    return worst([status, *(each for each in verdicts if each is ExitStatus.INCONCLUSIVE)])


def _results(
    tasks: list[Task],
    outside: OutsideCode | None,
    workers: Workers,
    cache: ResultCache | None,
    bar: Bar,
    checkpoint: Checkpoint,
) -> Iterator[_Done]:
    """Outside code is where the time goes, so workers share its points. Otherwise they share the models."""
    if isinstance(workers, RemoteWorkers) and not outside and len(tasks) > 1:
        bar.update("models", 0, len(tasks))
        work = partial(_perform_in_worker, Path.cwd(), cache)
        for number, done in enumerate(workers.map(work, tasks, checkpoint, GRACE_SECONDS), 1):
            bar.update("models", number, len(tasks))
            yield done
        return
    for number, task in enumerate(tasks, 1):
        if number > 1:
            checkpoint()
        label = task.loaded.model.name + (f" ({number} of {len(tasks)})" if len(tasks) > 1 else "")
        bar.update(label, 0, task.settings.budget)
        yield _perform(Path(), task, outside, workers, cache, checkpoint, partial(_show_progress, bar, label))
        host, *later = (
            each.loaded.real.host if isinstance(each.loaded, LoadedFunction) else None
            for each in tasks[number - 1 : number + 1]
        )
        if host and host not in later:
            host.close()


def _show_progress(bar: Bar, label: str, spent: int, budget: int, _report: object) -> None:
    bar.update(label, spent, budget)


def _perform_in_worker(folder: Path, cache: ResultCache | None, task: Task) -> _Done:
    return _perform(folder, task, None, None, cache, worker_checkpoint, None)


def _perform(
    folder: Path,
    task: Task,
    outside: OutsideCode | None,
    workers: Workers | None,
    cache: ResultCache | None,
    checkpoint: Checkpoint,
    on_progress: "OnProgress | None",
) -> _Done:
    work = partial(_run, folder, task, outside, workers, checkpoint, on_progress)
    loaded, settings = task.loaded, task.settings
    # Outside code and a black box would take as long to ask again, and a clock or a device is not part of the key.
    if not cache or task.archive or loaded.model.outputs or outside or settings.time or settings.backend == "opencl":
        return work()
    question = replace(loaded, baseline=frozenset()), sorted(loaded.baseline), settings
    real = loaded.real if isinstance(loaded, LoadedFunction) else None
    return cache.answer(
        question, real, work, lambda done, asked: asked if done.report and done.report.complete else None, checkpoint
    )


def _run(
    folder: Path,
    task: Task,
    outside: OutsideCode | None,
    workers: Workers | None,
    checkpoint: Checkpoint,
    on_progress: "OnProgress | None",
) -> _Done:
    from aporia.analysis.run import analyse  # a cached result needs none of the engine

    try:
        analysis = analyse(
            task.loaded, task.settings, outside=outside, workers=workers, checkpoint=checkpoint, on_progress=on_progress
        )
    except SettingsError as cause:
        return _Done(None, str(cause))
    except Cancelled:
        raise
    except Exception as cause:  # the other models still run
        return _Done(None, own_fault(cause), is_crash=True)
    if task.archive:
        from aporia.archive.errors import ArchiveNotWritten
        from aporia.archive.write import write_archive

        try:
            write_archive(folder / task.archive, task.loaded, task.settings, analysis)
        except ArchiveNotWritten as cause:
            return _Done(analysis.report, str(cause))
    return _Done(analysis.report)


def _print(task: Task, done: _Done, printer: Printer, is_one_of_many: bool) -> ExitStatus:
    if done.report is None:
        cause = error("internal", done.problem, NOWHERE) if done.is_crash else error("settings", done.problem, NOWHERE)
        misfit = ModelError([cause], "", task.loaded.path)
        printer.diagnostics(misfit, to_stderr=True)
        return ExitStatus.INTERNAL_ERROR if done.is_crash else ExitStatus.USAGE
    printer.report(task.loaded, done.report, is_one_of_many)
    if done.report.stop == "program-failed":
        complain(done.report.error)
        return ExitStatus.PROGRAM_FAILED
    return VERDICTS[done.report.verdict]


def _keep(task: Task, done: _Done, pages: Pages | None) -> list[ExitStatus]:
    """Writes the page and looks for the archive. Gives a status for each that is missing."""
    mishaps = []
    if done.report and task.archive and (done.problem or not task.archive.is_dir()):
        complain(done.problem or f"the archive {task.archive} is on a worker's disk, which this machine does not share")
        mishaps.append(ExitStatus.ARCHIVE_NOT_WRITTEN)
    if done.report and pages and task.html and not pages.write_report(task.html, done.report):
        mishaps.append(ExitStatus.USAGE)
    return mishaps
