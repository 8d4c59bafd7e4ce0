"""What changed between two archives of one model."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from aporia.analysis.report import InputRange, Report
from aporia.archive.errors import ArchivesIncomparable
from aporia.archive.read import Archive
from aporia.findings.finding import Finding
from aporia.findings.number_text import number
from aporia.render.comparison import Change, Comparison, Pair, source_diff
from aporia.source.spans import Span


def compare(before: Archive, after: Archive) -> Comparison:
    """Raises `ArchivesIncomparable`."""
    old, new = before.report, after.report
    if old.model != new.model:
        raise ArchivesIncomparable(f"{before.folder} is of the model {old.model}, and {after.folder} of {new.model}")
    units = {spec.name: spec.unit for spec in old.inputs}
    for spec in new.inputs:
        if units.get(spec.name, spec.unit).split() != spec.unit.split() and "" not in (units[spec.name], spec.unit):
            raise ArchivesIncomparable(
                f"{spec.name} is in {units[spec.name]} in {before.folder} and in {spec.unit} in {after.folder}, "
                "so their regions cannot be set side by side"
            )
    return Comparison(
        old,
        new,
        source=tuple(_source_changes(before, after)),
        options=_changes(_options(before), _options(after)),
        environment=_changes(before.run.environment, after.run.environment),
        findings=_pairs(old, new),
        same_atlas=old.cells == new.cells and old.bands == new.bands,
    )


def _source_changes(before: Archive, after: Archive) -> Iterator[str]:
    old, new = before.report.sources.texts, after.report.sources.texts
    for file in old | new:
        names = (str(archive.folder) + (f": {file}" if file else "") for archive in (before, after))
        yield from source_diff(old.get(file, ""), new.get(file, ""), *names)


def _options(archive: Archive) -> dict[str, str]:
    """What the run was made under, with each default as it was resolved then."""
    config = vars(archive.report.config)
    options: dict[str, Any] = archive.run.options | config | config["policy"]
    del options["policy"]
    options.pop("ranges", None)
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in options.items()}
    return texts | {f"input {spec.name}": _range(spec) for spec in archive.report.inputs}


def _range(spec: InputRange) -> str:
    if spec.values:
        return f"{{{', '.join(map(number, spec.values))}}}"
    return f"[{number(spec.lo)}, {number(spec.hi)}]" + (" log" if spec.log else "")


def _changes(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[Change, ...]:
    values = ((name, old.get(name, "absent"), new.get(name, "absent")) for name in {**old, **new})
    return tuple(Change(name, was, now) for name, was, now in values if was != now)


def _pairs(old: Report, new: Report) -> tuple[Pair, ...]:
    """The likeliest matches first, each finding at most once."""
    firsts, seconds = (*old.findings, *old.accepted), (*new.findings, *new.accepted)
    first_causes, second_causes = _causes(old), _causes(new)
    candidates = []
    for i, (first, (subject, origin)) in enumerate(zip(firsts, first_causes, strict=True)):
        for j, (second, (new_subject, new_origin)) in enumerate(zip(seconds, second_causes, strict=True)):
            # An edit may reword the rule or the operation, but if the region has moved too it is another finding.
            likeness = (subject == new_subject, origin == new_origin, _overlap(first, second))
            if first.code == second.code and (likeness[0] or likeness[1]) and sum(likeness) >= 2:
                candidates.append((likeness, -i, -j))
    partner: dict[int, int] = {}
    for _, i, j in sorted(candidates, reverse=True):
        if -i not in partner and -j not in partner.values():
            partner[-i] = -j
    pairs = [Pair(first, seconds[partner[i]] if i in partner else None) for i, first in enumerate(firsts)]
    return (*pairs, *(Pair(None, second) for j, second in enumerate(seconds) if j not in partner.values()))


def _causes(report: Report) -> list[tuple[str, str]]:
    """The text of what failed and of what is blamed, which stays the same when lines move."""

    def text(span: Span) -> str:
        return "".join(report.sources.text_at(span).split())

    return [(text(finding.span), text(finding.origin)) for finding in (*report.findings, *report.accepted)]


def _overlap(first: Finding, second: Finding) -> bool:
    shared = [(first.region[name], second.region[name]) for name in first.region.keys() & second.region.keys()]
    return all(max(a[0], b[0]) <= min(a[1], b[1]) for a, b in shared)
