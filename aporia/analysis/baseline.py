"""A file of known findings, which a later run accepts wherever their lines have moved to."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from aporia.analysis.fingerprints import mistake_fingerprints, path_in_project
from aporia.analysis.report import Report
from aporia.errors import SettingsError
from aporia.frontends.seam import LoadedModel
from aporia.source.diagnostics import Diagnostic
from aporia.source.sources import Sources

SCHEMA = "aporia.baseline/1"
# In bytes: room for some 100,000 findings.
_SIZE_LIMIT = 20_000_000

Baseline = frozenset[str]  # fingerprints
Loaded = TypeVar("Loaded", bound=LoadedModel)


def read_baseline(file: Path) -> Baseline:
    """Raises `SettingsError`."""
    try:
        with file.open("rb") as opened:
            data = opened.read(_SIZE_LIMIT + 1)
    except OSError as error:
        raise SettingsError(f"the baseline {file} cannot be read: {error.strerror}") from None
    if len(data) > _SIZE_LIMIT:
        raise SettingsError(f"the baseline {file} is larger than the limit of {_SIZE_LIMIT:,} bytes")
    try:
        document = json.loads(data)
        if document["schema"] == SCHEMA:
            return frozenset(each["fingerprint"] for each in document["findings"])
    except json.JSONDecodeError as error:
        raise SettingsError(f"the baseline {file} is not JSON: {error.msg}, on line {error.lineno}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise SettingsError(f"{file} is not a baseline of the kind that --write-baseline makes ({SCHEMA})")


def baseline_text(reports: Iterable[Report]) -> str:
    """Sorted and without line numbers, so that it changes only when the findings do."""
    entries = sorted({entry for report in reports for entry in _entries(report)})
    findings = [dict(zip(("model", "code", "blamed", "fingerprint"), entry, strict=True)) for entry in entries]
    return json.dumps({"schema": SCHEMA, "findings": findings}, indent=1) + "\n"


def accepting(loaded: Loaded, baseline: Baseline) -> Loaded:
    """A campaign on it accepts the findings of the baseline, as if each had an `allow` comment."""
    mistakes = new_mistakes(loaded.model.name, loaded.sources, loaded.mistakes, baseline)
    return replace(loaded, baseline=baseline, mistakes=mistakes)


def new_mistakes(
    model: str, sources: Sources, mistakes: tuple[Diagnostic, ...], baseline: Baseline
) -> tuple[Diagnostic, ...]:
    pairs = zip(mistakes, mistake_fingerprints(model, sources, mistakes), strict=True)
    return tuple(mistake for mistake, fingerprint in pairs if fingerprint not in baseline)


def _entries(report: Report) -> Iterator[tuple[str, str, str, str]]:
    faults = [(each.code, each.origin, each.fingerprint) for each in report.findings]
    fingerprints = mistake_fingerprints(report.model, report.sources, report.mistakes)
    faults += [(each.code, each.span, own) for each, own in zip(report.mistakes, fingerprints, strict=True)]
    name, sources = f"{path_in_project(report.path)}:{report.model}", report.sources
    for code, span, fingerprint in faults:
        yield name, code, " ".join(sources.text_at(span).split()), fingerprint
