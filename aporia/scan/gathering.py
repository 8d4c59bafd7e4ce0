"""The outcome of a whole scan, in which one faulty helper is one finding."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.scan.examining import Scanned, Standing
from aporia.scan.preconditions import keeping

COUNTED = ("proved", "clean", "with findings", "inconclusive", *get_args(Standing)[1:])

# A fault over this share of the ranges is met in ordinary use. A thinner one needs bad luck, or round numbers.
_WIDE = 1e-3
_CALLERS_NAMED = 5


@dataclass(frozen=True)
class ScanOutcome:
    functions: tuple[Scanned, ...]
    counts: Mapping[str, int]  # by each of `COUNTED`. A function that shares a finding counts as having it
    unimported: Mapping[str, str]  # why, by module

    @property
    def findings(self) -> list[tuple[Report, Finding]]:
        """Those most worth a bug report first: the wide ones, and of those the ones that lose most."""
        found = [(each.report, finding) for each in self.functions for finding in each.report.findings]
        return sorted(found, key=lambda pair: (pair[1].volume < _WIDE, -_error(pair[1]), -pair[1].volume))


def gather(functions: Sequence[Scanned], unimported: Mapping[str, str]) -> ScanOutcome:
    counts = Counter(map(_counted_as, functions))
    reports = [each.report for each in functions]
    owners = defaultdict[int, dict[int, str]](dict)  # by function and finding: the function that keeps it instead
    for nearest, *others in _by_origin(functions):
        callers = [each for each in others if each.function != nearest.function]
        for caller in callers:
            owners[caller.function][caller.finding] = _name(reports[nearest.function])
        if callers:
            names = list(dict.fromkeys(_name(reports[caller.function]) for caller in callers))
            reports[nearest.function] = _noting_callers(reports[nearest.function], nearest.finding, names)
    for index, moved in owners.items():
        kept = [place for place in range(len(reports[index].findings)) if place not in moved]
        reason = f"it shares a finding that is reported for {', '.join(dict.fromkeys(moved.values()))}"
        reports[index] = keeping(reports[index], kept, reason)
    merged = (replace(each, report=report) for each, report in zip(functions, reports, strict=True))
    return ScanOutcome(tuple(merged), {name: counts[name] for name in COUNTED}, unimported)


class _Occurrence(NamedTuple):
    depth: int  # how many calls lie between the function and the fault
    function: int
    finding: int


def _by_origin(functions: Sequence[Scanned]) -> list[list[_Occurrence]]:
    """The findings on guessed ranges, grouped by the operation that they blame. The nearest to it comes first."""
    groups = defaultdict[object, list[_Occurrence]](list)
    for index, each in enumerate(functions):
        for place, finding in enumerate(each.report.findings if each.is_guessed else ()):
            file = os.path.realpath(each.report.sources.path_of(finding.origin.file))
            groups[finding.origin._replace(file=file)].append(_Occurrence(len(finding.calls), index, place))
    return [sorted(group) for group in groups.values()]


def _counted_as(scanned: Scanned) -> str:
    report = scanned.report
    if scanned.standing != "run":
        return scanned.standing
    if report.verdict != "clean":
        return "with findings" if report.findings else "inconclusive"
    return "proved" if all(cell.proved or cell.label == "EXCLUDED" for cell in report.cells) else "clean"


def _noting_callers(report: Report, place: int, callers: list[str]) -> Report:
    more = f" and {len(callers) - _CALLERS_NAMED} more" if len(callers) > _CALLERS_NAMED else ""
    findings = list(report.findings)
    note = f"also met through {', '.join(callers[:_CALLERS_NAMED])}{more}"
    findings[place] = replace(findings[place], notes=(*findings[place].notes, note))
    return replace(report, findings=tuple(findings))


def _name(report: Report) -> str:
    return report.function.function if report.function else report.model


def _error(finding: Finding) -> float:
    """Relative, at the witness; 1 where there is no value at all."""
    for value in finding.values:
        if value.name == finding.subject and value.exact and math.isfinite(value.value):
            return min(abs(value.value / value.exact - 1), 1.0)
    return 1.0
