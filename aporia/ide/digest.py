"""All that an editor shows of a report, as plain data. A span's file is as in the report."""

from typing import Literal

from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Label
from aporia.source.spans import Span


@record
class Case:
    """A finding, in words."""

    code: str
    message: str
    span: Span  # the rule or value that failed
    origin: Span
    related: tuple[Label, ...]
    notes: tuple[str, ...]
    brief: str  # short enough for the end of a line
    details: str  # Markdown
    values: dict[str, str]  # at the witness, by name
    was_accepted: bool = False  # when it was run


@record
class Remark:
    """What is said at the end of a statement."""

    kind: Literal["inputs", "rules", "findings", "ranges"]
    span: Span
    label: str
    tooltip: str = ""  # Markdown


@record
class Digest:
    cases: tuple[Case, ...]  # accepted ones too, as a comment can change that at any moment
    remarks: tuple[Remark, ...]  # on inputs and rules
    shares: str
    doubt: str  # why no finding would not mean clean; empty if it would
    ending: str  # such as "cancelled"; empty if the campaign ran to its end
    all_proved: bool
    hints: tuple[Diagnostic, ...] = ()  # what was seen, and is no finding
    mistakes: tuple[Diagnostic, ...] = ()  # in a function's units, which fail a run as findings do
