"""The outcome of a whole scan, in which one faulty formula is one finding."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from aporia.analysis.baseline import Baseline, new_mistakes
from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.records import record
from aporia.scan.examining import Scanned, Standing
from aporia.scan.runner import RANGE_ERRORS
from aporia.scan.sorting import keeping

COUNTED = (
    "proved finite",
    "clean",
    "with findings",
    "with accepted findings",
    "inconclusive",
    "black box",
    *get_args(Standing)[1:],
)

_CALLERS_NAMED = 5


@record
class ScanOutcome:
    functions: tuple[Scanned, ...]
    counts: Mapping[str, int]  # by each of `COUNTED`. A function that shares a finding counts as having it
    unimported: Mapping[str, str]  # why, by module
    private: tuple[str, ...] = ()  # the functions that are examined only through those that call them
    broken: tuple[str, ...] = ()  # those of `unimported` that fail the scan
    unaffected: int = 0  # how many were passed over under `--since`

    @property
    def findings(self) -> list[tuple[Report, Finding]]:
        """Those most worth a bug report first."""
        found = [(each.report, finding) for each in self.functions for finding in each.report.findings]
        return sorted(found, key=lambda pair: (-pair[1].risk, -pair[1].volume))


def gather(functions: Sequence[Scanned], unimported: Mapping[str, str], baseline: Baseline) -> ScanOutcome:
    functions = [replace(each, report=_accepting(each.report, baseline)) for each in functions]
    functions = [replace(each, report=_folded(each.report)) if each.plan else each for each in functions]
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
    rank: float
    function: int
    finding: int


def _accepting(report: Report, baseline: Baseline) -> Report:
    known = tuple(each for each in report.findings if each.fingerprint in baseline)
    mistakes = new_mistakes(report.model, report.sources, report.mistakes, baseline)
    if not known and mistakes == report.mistakes:
        return report
    kept = [place for place, each in enumerate(report.findings) if each not in known]
    report = keeping(replace(report, accepted=(*report.accepted, *known), mistakes=mistakes), kept)
    return report if kept or mistakes else replace(report, verdict="clean", verdict_reason="")


def _folded(report: Report) -> Report:
    """With one finding for all that is wrong with its arithmetic: a formula that loses its digits ends by failing."""
    findings = list(report.findings)
    places = [place for place, each in enumerate(findings) if each.code != "raised" or each.subject in RANGE_ERRORS]
    if len(places) < 2:
        return report
    best, *others = sorted(places, key=lambda place: -findings[place].risk)
    notes = (f"also, at line {findings[place].origin.line}: {findings[place].message}" for place in others)
    findings[best] = replace(findings[best], notes=(*findings[best].notes, *notes))
    return keeping(replace(report, findings=tuple(findings)), set(range(len(findings))) - set(others))


def _by_origin(functions: Sequence[Scanned]) -> list[list[_Occurrence]]:
    """The findings on guessed ranges, grouped by the operation that they blame. The nearest to it comes first.

    Each class keeps its own: those who use it would not look for its faults under another's name.
    """
    groups = defaultdict[object, list[_Occurrence]](list)
    for index, each in enumerate(functions):
        for place, finding in enumerate(each.report.findings if each.plan else ()):
            file = os.path.realpath(each.report.sources.path_of(finding.origin.file))
            key = finding.origin._replace(file=file), each.report.model.rpartition(".")[0]
            groups[key].append(_Occurrence(len(finding.calls), -finding.risk, index, place))
    return [sorted(group) for group in groups.values()]


def _counted_as(scanned: Scanned) -> str:
    report = scanned.report
    if scanned.standing != "run":
        return scanned.standing
    if report.findings or report.mistakes:
        return "with findings"
    if report.verdict != "clean":
        return "black box" if scanned.is_black_box else "inconclusive"
    if report.accepted:
        return "with accepted findings"
    return "proved finite" if all(cell.proved or cell.label == "EXCLUDED" for cell in report.cells) else "clean"


def _noting_callers(report: Report, place: int, callers: list[str]) -> Report:
    more = f" and {len(callers) - _CALLERS_NAMED} more" if len(callers) > _CALLERS_NAMED else ""
    findings = list(report.findings)
    note = f"also met through {', '.join(callers[:_CALLERS_NAMED])}{more}"
    findings[place] = replace(findings[place], notes=(*findings[place].notes, note))
    return replace(report, findings=tuple(findings))


def _name(report: Report) -> str:
    return report.function.function if report.function else report.model
