"""The server's jobs. They run in a worker, which hands back little that the server has to take apart."""

import json
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.frontends.languages import MODELS, function_language_of
from aporia.ide import jobs
from aporia.ide.bounds import Bounds, find_bounds, with_errors
from aporia.ide.currency import Recheck, Standing
from aporia.ide.digest import Digest
from aporia.ide.jobs import CampaignJob, Progress
from aporia.ide.provenance import Choices, Provenance, RunStart
from aporia.ide.snapshot import Snapshot
from aporia.ir.fingerprint import fingerprint
from aporia.ir.targets import retarget
from aporia.ir.text import to_text
from aporia.source.diagnostics import Fix
from aporia.source.sources import ModelError, Sources
from aporia.workers.background import JobError
from aporia.workers.children import Context

_STANDINGS: dict[str, Standing] = {"fails": "fails", "fixed": "passes", "gone": "gone"}


@dataclass(frozen=True)
class CampaignOutcome:
    request: CampaignJob
    provenance: Provenance
    wording: str  # of a model's text; see `Snapshot`
    digest: Digest
    complete: bool
    error: str
    json: str  # the report, as the command's answer
    packed: bytes  # the report, for later jobs. Thousands of cells would slow the server's garbage collector

    @property
    def report(self) -> Report:
        report: Report = pickle.loads(self.packed)
        return report


@dataclass(frozen=True)
class Update:
    spent: int
    budget: int
    # Now and then, how it stands.
    so_far: CampaignOutcome | None = None
    if_cancelled: CampaignOutcome | None = None


def run_campaign(request: CampaignJob, key: str, context: Context) -> CampaignOutcome:
    from aporia_server.digest import digest

    start = RunStart(key, request.choices, request.buffers)
    wording = "" if request.function else Snapshot.of(request.sources).wording
    path, root = Path(request.sources.path), request.folder or ""

    def outcome(report: Report) -> CampaignOutcome:
        provenance = start.provenance(replace(report.sources, path=request.sources.path), report.imported)
        # As it would be typed in the editor's terminal.
        report = replace(
            report, path=str(path.relative_to(root)) if path.is_relative_to(root) else request.sources.path
        )
        answer, packed = json.dumps(report.to_dict()), pickle.dumps(report)
        return CampaignOutcome(
            request, provenance, wording, digest(report), report.complete, report.error, answer, packed
        )

    def send(progress: Progress) -> None:
        reports = [progress.report, replace(progress.report, stop="cancelled")] if progress.report else []
        context.send(Update(progress.spent, progress.budget, *map(outcome, reports)))

    return outcome(request(replace(context, send=send)))


def plain_request(sources: Sources) -> CampaignJob:
    return CampaignJob(sources, Choices(Settings()))


def list_instructions(request: CampaignJob, key: str, context: Context) -> tuple[str, Provenance]:
    start = RunStart(key, None, request.buffers)
    loaded = request.load()
    sources = replace(loaded.sources, path=request.sources.path)
    return to_text(loaded.model), start.provenance(sources, loaded.imported)


def survey(sources: Sources, context: Context) -> Bounds:
    try:
        model = MODELS.load(sources).model
    except ModelError as failure:
        return Bounds(errors=tuple(each for each in failure.diagnostics if each.severity == "error"))
    return with_errors(model, find_bounds(model, context.checkpoint), context.checkpoint)


def recheck_edits(
    outcome: CampaignOutcome, texts: Mapping[str, str | None], edits: Mapping[str, str | None], context: Context
) -> Recheck:
    """This imports none of the user's code, so the witnesses of a function are not run again."""
    from aporia.analysis.recheck import recheck

    provenance, request = outcome.provenance, outcome.request
    languages = {key: language for key in edits if (language := function_language_of(key))}
    harmless = []
    for key, language in languages.items():
        meanings = [language.meaning(text) if text else None for text in (edits[key], provenance.texts[key])]
        if meanings[0] is not None and meanings[0] == meanings[1]:
            harmless.append(key)
    if request.function or len(languages) == len(edits):
        return Recheck(edits, tuple(harmless), {})
    now = {file: text for file, key in provenance.keys.items() if (text := texts[key]) is not None}
    try:
        earlier, loaded = request.load(), jobs.load(Sources(now.pop("", ""), request.sources.path, now))
    except JobError:
        return Recheck(edits, tuple(harmless), {})
    if fingerprint(loaded.model) == fingerprint(earlier.model):
        return Recheck(edits, (*harmless, *edits.keys() - languages.keys()), {})
    report = outcome.report
    findings = (*report.findings, *report.accepted)
    loaded = replace(loaded, model=retarget(loaded.model, report.config.target))
    standings = recheck(loaded, earlier.model, findings, report.config.backend, context.checkpoint)
    return Recheck(
        edits, tuple(harmless), {i: _STANDINGS[each] for i, each in enumerate(standings) if each in _STANDINGS}
    )


def find_repairs(outcome: CampaignOutcome, context: Context) -> list[tuple[int, Fix]]:
    """Each after the index of its finding."""
    from aporia.repair import repairs

    request = outcome.request
    as_run = {
        key: text for key, text in outcome.provenance.texts.items() if text is not None and function_language_of(key)
    }
    loaded = replace(request, buffers=as_run).load()
    found = repairs.find_repairs(loaded, outcome.report, request.choices.settings, context.checkpoint)
    fixes = []
    for each in found:
        fix = replace(each.fix, title=f"{each.fix.title} ({'verified, but partial' if each.left else 'verified'})")
        fixes += [(index, fix) for index in each.findings]
    return fixes


def draw_atlas(outcome: CampaignOutcome, notice: str, context: Context) -> str:
    from aporia.render.html import render_html

    return render_html(outcome.report, notice)
