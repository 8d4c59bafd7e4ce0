"""Two runs of one model side by side, as plain data and for a terminal."""

import difflib
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from rich.text import Text

from aporia.analysis.report import Report, plain
from aporia.findings.finding import Finding
from aporia.findings.number_text import apart, percent
from aporia.records import record
from aporia.render import phrases
from aporia.render.diagnostics import printable
from aporia.source.spans import split_lines

_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
_FATE_STYLES = {"gone": "green", "new": "bold red", "changed": "yellow", "same": "dim"}


class Change(NamedTuple):
    name: str
    before: str
    after: str


@record
class Pair:
    """One finding in both runs, or in only one."""

    before: Finding | None
    after: Finding | None

    @property
    def fate(self) -> Literal["gone", "new", "changed", "same"]:
        if self.before is None or self.after is None:
            return "new" if self.after else "gone"
        is_same = (self.before.region, self.before.volume) == (self.after.region, self.after.volume)
        return "same" if is_same else "changed"


@record
class Comparison:
    before: Report
    after: Report
    source: tuple[str, ...]  # the lines of a unified diff
    options: tuple[Change, ...]
    environment: tuple[Change, ...]  # shown, but no difference in itself
    findings: tuple[Pair, ...]
    same_atlas: bool

    @property
    def outcome(self) -> tuple[Change, ...]:
        old, new = self.before, self.after
        changes = [
            Change("verdict", phrases.verdict(old), phrases.verdict(new)),
            Change("stopped by", old.stop, new.stop),
            Change("evaluations", f"{old.cost.evaluations:,}", f"{new.cost.evaluations:,}"),
        ]
        for label, was in vars(old.volume).items():
            changes.append(Change(f"{label} share of the domain", *_shares(was, getattr(new.volume, label))))
        return tuple(change for change in changes if change.before != change.after)

    @property
    def differs(self) -> bool:
        same_findings = all(pair.fate == "same" for pair in self.findings)
        return bool(self.source or self.options or self.outcome) or not (self.same_atlas and same_findings)

    def to_dict(self) -> dict[str, Any]:
        """What `aporia compare --json` prints."""
        changes = {name: getattr(self, name) for name in ("options", "environment", "outcome")}
        return {
            "schema": "aporia.compare/1",
            "model": self.after.model,
            "differs": self.differs,
            "source": list(self.source),
            **{name: [change._asdict() for change in each] for name, each in changes.items()},
            "same_atlas": self.same_atlas,
            "findings": [{"fate": pair.fate, **plain(pair)} for pair in self.findings],
        }


def render_comparison(comparison: Comparison) -> Text:
    verdict = "the runs differ" if comparison.differs else "the runs are the same"
    sections = {
        "findings": [line for pair in comparison.findings for line in _pair(comparison, pair)],
        "outcome": [
            *_changes(comparison.outcome),
            *([Text("the atlas has other cells")] if not comparison.same_atlas else []),
        ],
        "options": _changes(comparison.options),
        "source": diff_lines(comparison.source),
        "environment": _changes(comparison.environment),
    }
    blocks = [Text(f"{printable(comparison.after.model)}: {verdict}", "bold")]
    for which, report in (("first", comparison.before), ("second", comparison.after)):
        if not report.complete:
            blocks.append(Text(printable(f"the {which} run may have missed findings; {phrases.incomplete(report)}")))
    blocks += [Text("\n  ").join([Text(title, "bold"), *lines]) for title, lines in sections.items() if lines]
    return Text("\n\n").join(blocks)


def source_diff(before: str, after: str, before_name: str, after_name: str) -> tuple[str, ...]:
    old, new = split_lines(before.rstrip()), split_lines(after.rstrip())
    return tuple(difflib.unified_diff(old, new, before_name, after_name, n=1, lineterm=""))


def diff_lines(lines: Iterable[str]) -> list[Text]:
    return [Text(printable(line), _DIFF_STYLES.get(line[:1], "")) for line in lines]


def _changes(changes: Iterable[Change]) -> list[Text]:
    return [Text(printable(f"{name}: {before} -> {after}")) for name, before, after in changes]


def _pair(comparison: Comparison, pair: Pair) -> list[Text]:
    finding = pair.after or pair.before
    assert finding is not None
    accepted = " (accepted)" if finding in (comparison.after if pair.after else comparison.before).accepted else ""
    title = printable(f"{finding.code}, line {phrases.blamed(finding).line}: {finding.message}{accepted}")
    lines = [Text.assemble((f"{pair.fate:8}", _FATE_STYLES[pair.fate]), title)]
    if pair.before and pair.after:
        old, new = pair.before, pair.after
        changes = [Change("share of the domain", *_shares(old.volume, new.volume))]
        changes += [_region_change(name, old, new) for name in old.region | new.region]
        lines += [Text(" " * 10) + line for line in _changes(each for each in changes if each.before != each.after)]
    return lines


def _region_change(name: str, old: Finding, new: Finding) -> Change:
    regions = old.region.get(name, ()), new.region.get(name, ())
    bounds = iter(apart(*regions[0], *regions[1]))
    return Change(name, *(f"[{next(bounds)}, {next(bounds)}]" if region else "any" for region in regions))


def _shares(before: float, after: float) -> list[str]:
    texts = [percent(before), percent(after)]
    return (
        texts if texts[0] != texts[1] or before == after else [f"{each}%" for each in apart(100 * before, 100 * after)]
    )
