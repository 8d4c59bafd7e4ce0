"""The server's jobs. They run in a worker, which hands back little that the server has to take apart."""

import json
import pickle
from dataclasses import dataclass, replace
from pathlib import Path

from aporia.analysis.config import settings_for
from aporia.analysis.outside.code import NamedFunction, OutsideCode, Program
from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.errors import SettingsError
from aporia.ide import jobs
from aporia.ide.bounds import Bounds, find_bounds
from aporia.ide.jobs import Progress
from aporia.ide.results import Digest, Recheck
from aporia.ide.snapshot import Snapshot
from aporia.ir.fingerprint import fingerprint
from aporia.source.diagnostics import Fix
from aporia.workers.background import JobError
from aporia.workers.children import Context
from aporia_server.options import Options


@dataclass(frozen=True)
class Outcome:
    digest: Digest
    complete: bool
    error: str
    json: str  # the report, as the command's answer
    # The report and its settings, for later jobs. Thousands of cells would slow the server's garbage collector.
    packed: bytes

    def unpack(self) -> tuple[Report, Settings]:
        report, settings = pickle.loads(self.packed)
        return report, settings


@dataclass(frozen=True)
class Update:
    spent: int
    budget: int
    partial: Outcome | None  # as it would stand if cancelled now


def run_campaign(text: str, path: str, root: str | None, options: Options, context: Context) -> Outcome:
    from aporia_server.digest import digest

    snapshot = Snapshot(text)
    try:
        settings = settings_for(path or None, budget=options.budget)
        outside = _outside_code(options, Path(path).parent) if snapshot.has_outputs else None
    except SettingsError as error:
        raise JobError(str(error)) from None

    def outcome(report: Report) -> Outcome:
        answer, packed = json.dumps(report.to_dict()), pickle.dumps((report, settings))
        return Outcome(digest(report, snapshot.wording), report.complete, report.error, answer, packed)

    def send(progress: Progress) -> None:
        partial = outcome(replace(progress.report, stop="cancelled")) if progress.report else None
        context.send(Update(progress.spent, progress.budget, partial))

    # As it would be typed in the editor's terminal.
    shown = str(Path(path).relative_to(root)) if root and Path(path).is_relative_to(root) else path
    return outcome(jobs.Campaign(text, shown, settings, outside)(replace(context, send=send)))


def survey(text: str, context: Context) -> Bounds:
    return find_bounds(jobs.load(text, "").model, context.checkpoint)


def recheck_witnesses(text: str, outcome: Outcome, context: Context) -> Recheck:
    from aporia.analysis.recheck import recheck

    report, _ = outcome.unpack()
    loaded, wording = jobs.load(text, report.path), Snapshot(text).wording
    if fingerprint(loaded.model) == fingerprint(jobs.load(report.source, report.path).model):
        return Recheck(wording, True, {})
    findings = (*report.findings, *report.accepted)
    standings = recheck(loaded, findings, backend=report.config.backend, checkpoint=context.checkpoint)
    return Recheck(
        wording, False, {index: each == "fails" for index, each in enumerate(standings) if each != "unknown"}
    )


def find_repairs(outcome: Outcome, context: Context) -> list[tuple[int, Fix]]:
    """Each after the index of its finding."""
    from aporia.repair import repairs

    report, settings = outcome.unpack()
    found = repairs.find_repairs(jobs.load(report.source, report.path), report, settings, context.checkpoint)
    return [
        (each.finding, replace(each.fix, title=f"{each.fix.title} (verified)"))
        for each in found
        if each.finding is not None
    ]


def draw_atlas(outcome: Outcome, context: Context) -> str:
    from aporia.render.html import render_html

    return render_html(outcome.unpack()[0])


def _outside_code(options: Options, folder: Path) -> OutsideCode:
    if bool(options.program) == bool(options.python):
        raise SettingsError(
            "this model takes its outputs from outside code: in a trusted workspace, "
            "set one of aporia.program and aporia.python"
        )
    if options.program:
        return Program(options.program, folder=str(folder))
    return NamedFunction(options.python, folder=str(folder))
