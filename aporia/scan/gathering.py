"""The outcome of a whole scan, in which one faulty helper is one finding."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.scan.examining import Scanned, Standing
from aporia.scan.preconditions import keeping

COUNTED = ("proved", "clean", "with findings", "inconclusive", *get_args(Standing)[1:])

# A fault over this share of the ranges is met in ordinary use. A thinner one needs bad luck, or round numbers.
_WIDE = 1e-3
_CALLERS_NAMED = 5


@dataclass(frozen=True)
class Scan:
    functions: tuple[Scanned, ...]
    counts: Mapping[str, int]  # by each of `COUNTED`. A function that shares a finding counts as having it
    unimported: Mapping[str, str]  # why, by module

    @property
    def findings(self) -> list[tuple[Report, Finding]]:
        """Those most worth a bug report first: the wide ones, and of those the ones that lose most."""
        found = [(each.report, finding) for each in self.functions for finding in each.report.findings]
        return sorted(found, key=lambda pair: (pair[1].volume < _WIDE, -_error(pair[1]), -pair[1].volume))


def gather(functions: Sequence[Scanned], unimported: Mapping[str, str]) -> Scan:
    counts = Counter(map(_counted_as, functions))
    by_origin: defaultdict[object, list[tuple[int, int, int]]] = defaultdict(list)
    for index, each in enumerate(functions):
        for place, finding in enumerate(each.report.findings if each.is_guessed else ()):
            file = os.path.realpath(each.report.sources.path_of(finding.origin.file))
            by_origin[file, *finding.origin[:4]].append((len(finding.calls), index, place))
    reports, homes = [each.report for each in functions], defaultdict[int, dict[int, str]](dict)
    for shared in by_origin.values():
        (_, owner, own), *others = sorted(shared)  # the function nearest to the fault keeps it
        callers = list(dict.fromkeys(_name(reports[index]) for _, index, _ in others if index != owner))
        for _, index, place in others:
            if index != owner:
                homes[index][place] = _name(reports[owner])
        if callers:
            reports[owner] = _noting_callers(reports[owner], own, callers)
    for index, moved in homes.items():
        kept = [place for place in range(len(reports[index].findings)) if place not in moved]
        reason = f"it shares a finding that is reported for {', '.join(dict.fromkeys(moved.values()))}"
        reports[index] = keeping(reports[index], kept, reason)
    merged = (replace(each, report=report) for each, report in zip(functions, reports, strict=True))
    return Scan(tuple(merged), {name: counts[name] for name in COUNTED}, unimported)


def _counted_as(scanned: Scanned) -> str:
    report = scanned.report
    if scanned.standing != "run":
        return scanned.standing
    if report.verdict != "clean":
        return "with findings" if report.findings else "inconclusive"
    return "proved" if all(cell.proved or cell.label == "EXCLUDED" for cell in report.cells) else "clean"


def _noting_callers(report: Report, place: int, callers: list[str]) -> Report:
    more = f" and {len(callers) - _CALLERS_NAMED} more" * (len(callers) > _CALLERS_NAMED)
    findings = list(report.findings)
    note = f"also met through {', '.join(callers[:_CALLERS_NAMED])}{more}"
    findings[place] = replace(findings[place], notes=(*findings[place].notes, note))
    return replace(report, findings=tuple(findings))


def _name(report: Report) -> str:
    return report.python.function if report.python else report.model


def _error(finding: Finding) -> float:
    """Relative, at the witness; 1 where there is no value at all."""
    for value in finding.values:
        if value.name == finding.subject and value.exact and math.isfinite(value.value):
            return min(abs(value.value / value.exact - 1), 1.0)
    return 1.0
