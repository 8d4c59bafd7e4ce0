"""Repairs as diffs for a terminal, and the last line of `aporia fix`."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from aporia.analysis.report import Report
from aporia.render.comparison import diff_lines, source_diff
from aporia.render.diagnostics import printable
from aporia.render.phrases import counted
from aporia.repair.repairs import Repair


def repair_text(repair: Repair, others: Sequence[Repair], before: Report, test_command: str | None) -> Text:
    """`before` is the report on the text that they change."""
    lines = [_line(f"{repair.kind}: {repair.fix.title}", "bold")]
    findings = [before.findings[index] for index in repair.findings]
    lines += [_line(f"  for {each.code}: {each.message}") for each in findings]
    if not findings:
        lines.append(_line("  for a loss of digits that is no finding"))
    lines += _change(repair, before, test_command)
    for other in others:
        lines += [_line(f"or else: {other.fix.title}", "bold"), *_change(other, before, test_command)]
    return Text("\n").join(lines)


def summary_of(left: Report, applied: int, waiting: Sequence[str], improves_all: bool) -> str:
    """`left` is the report on the files as they are left, and `waiting` has the kind of each repair not applied."""
    flags = "--write --all" if improves_all else "--write"
    if "narrowing" in waiting:
        flags += " --narrow"
    parts = [f"applied {counted(applied, 'repair')}"] if applied else []
    if left.findings:
        parts.append(counted(len(left.findings), "finding") + (" left" if applied else ""))
    elif not left.mistakes:
        parts.append(f"no findings in {left.cost.evaluations:,} evaluations")
    if left.mistakes:
        parts.append(f"{counted(len(left.mistakes), 'unit mistake')}, which `aporia check` shows")
    if waiting and applied:
        parts.append(f"{flags} also applies the narrowing")
    elif waiting:
        parts.append(f"{flags} applies the {counted(len(waiting), 'repair')} shown")
    if left.verdict == "inconclusive":
        parts.append(f"inconclusive: {left.verdict_reason}")
    return "; ".join(parts)


def _change(repair: Repair, before: Report, test_command: str | None) -> Iterator[Text]:
    old = before.sources
    new = old.edited(repair.fix.edits)
    for file, text in old.texts.items():
        yield from diff_lines(source_diff(text, new.texts[file], old.path_of(file), old.path_of(file)))
    yield from (_line(f"  {figure}") for figure in repair.figures)
    yield from (_line(f"  it leaves {each.code}: {each.message}", "yellow") for each in repair.left)
    yield from (_line(f"  never applied, because {each}", "red") for each in repair.breaks)
    if repair.verified:
        tested = f"; `{test_command}` still passes" if test_command else ""
        yield _line(f"  verified: {repair.verified}{tested}", "dim")
    yield Text()


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
