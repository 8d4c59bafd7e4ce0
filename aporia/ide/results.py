"""The last campaign, as it bears on the text of this moment.

An edit that keeps the A-IR only moves the results. Any other makes them stale: findings are then marked, what was
said of inputs and of rules that held is dropped, and each witness is judged again on the edited model.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from aporia.ide.relocation import Relocation
from aporia.ide.snapshot import Snapshot, share_a_line
from aporia.source.allowing import is_allowed
from aporia.source.diagnostics import Diagnostic, Fix, Label, Severity
from aporia.source.edits import Edit
from aporia.source.spans import Span

State = Literal["clean", "findings", "inconclusive", "stale"]
Standing = Literal["current", "unchecked", "fails", "passes"]


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Remark:
    """What is said at the end of a statement."""

    kind: Literal["inputs", "rules", "findings", "ranges"]
    span: Span
    label: str
    tooltip: str = ""  # Markdown


@dataclass(frozen=True)
class Digest:
    """All that an editor shows of a report."""

    text: str
    wording: str  # see `Snapshot`
    cases: tuple[Case, ...]  # accepted ones too, as a comment can change that at any moment
    remarks: tuple[Remark, ...]  # on inputs and rules
    shares: str
    doubt: str  # why no finding would not mean clean; empty if it would
    ending: str  # such as "cancelled"; empty if the campaign ran to its end
    all_proved: bool


@dataclass(frozen=True)
class Placed:
    """A case, where it is now."""

    index: int
    case: Case
    standing: Standing
    origin: Span | None  # None if that text was changed
    span: Span | None
    accepted: bool

    @property
    def place(self) -> Span | None:
        return self.origin or self.span

    @property
    def is_open(self) -> bool:
        return not self.accepted and self.standing != "passes"


@dataclass(frozen=True)
class Recheck:
    """What was learnt of an edited text, too slowly for a keystroke."""

    wording: str
    same_model: bool  # other words, such as a pair of brackets, for the same A-IR
    fails: Mapping[int, bool]  # by case; one that is absent could not be judged


class Results:
    def __init__(self, digest: Digest, snapshot: Snapshot, recheck: Recheck | None = None) -> None:
        self.digest, self.snapshot = digest, snapshot
        self.relocation = Relocation(digest.text, snapshot.text)
        wording = snapshot.wording if snapshot.is_sound else None
        recheck = recheck if recheck and recheck.wording == wording else None
        self.stale = wording != digest.wording and not (recheck and recheck.same_model)
        self.needs_recheck = self.stale and snapshot.is_sound and recheck is None
        self._fails = recheck.fails if recheck else {}
        self.cases = [self._place(index, case) for index, case in enumerate(self.digest.cases)]

    @property
    def state(self) -> State:
        if self.stale:
            return "stale"
        return "findings" if self._open else "inconclusive" if self.digest.doubt else "clean"

    @property
    def verdict(self) -> str:
        count = len(self._open)
        if self.stale:
            standings = [placed.standing for placed in self.cases if not placed.accepted]
            counts = {"still failing": standings.count("fails"), "now passing": standings.count("passes")}
            parts = [f"{n} witness{'es' * (n > 1)} {words}" for words, n in counts.items() if n]
            return "out of date" + (f", {', '.join(parts)}" if parts else "")
        text = f"{count} finding{'s' * (count > 1)}" if count else self.digest.doubt or "no findings"
        accepted = len(self.cases) - count
        return text + f", {accepted} accepted" * bool(accepted) + f" ({self.digest.ending})" * bool(self.digest.ending)

    @property
    def summary(self) -> str:
        return self.verdict if self.stale else f"{self.verdict} · {self.digest.shares}"

    def unsettled(self, hazards: list[Diagnostic]) -> list[Diagnostic]:
        """The hazards that the campaign has neither confirmed nor proved harmless."""
        confirmed = {placed.origin for placed in self.cases if placed.standing != "passes"}
        is_safe = self.digest.all_proved and not self.stale
        return [hazard for hazard in hazards if hazard.span not in confirmed and not is_safe]

    def diagnostics(self) -> list[Diagnostic]:
        return [diagnostic for placed in self._open if (diagnostic := self.diagnostic(placed))]

    def diagnostic(self, placed: Placed) -> Diagnostic | None:
        if placed.place is None:
            return None
        case = placed.case
        prefix = {"unchecked": "before your edit: ", "fails": "still fails at the old witness: "}.get(placed.standing)
        severity: Severity = "warning" if case.code == "anomaly" or placed.standing == "unchecked" else "error"
        labels = [Label(span, each.message) for each in case.related if (span := self.relocation.span(each.span))]
        notes = () if self.stale else case.notes
        return Diagnostic(case.code, severity, (prefix or "") + case.message, placed.place, tuple(labels), notes)

    def remarks(self) -> list[Remark]:
        remarks = []
        for remark in () if self.stale else self.digest.remarks:
            if span := self.relocation.span(remark.span):
                remarks.append(Remark(remark.kind, span, remark.label, remark.tooltip))
        rules = [remark.span for remark in self.digest.remarks if remark.kind == "rules"]
        for placed in self.cases:
            on_rule = any(rule.covers(placed.case.span) or placed.case.span.covers(rule) for rule in rules)
            span = placed.span or placed.origin
            if span and not placed.accepted and (label := self._label(placed, on_rule)):
                tooltip = "" if self.stale else placed.case.details
                remarks.append(Remark("rules" if on_rule else "findings", span, label, tooltip))
        return remarks

    def at(self, place: Span) -> list[Placed]:
        """The open cases whose origin or rule shares a line with `place`."""
        return [
            placed
            for placed in self._open
            if any(span and share_a_line(span, place) for span in (placed.origin, placed.span))
        ]

    def locate(self, line: int, column: int) -> Span | None:
        """Where a place in the text that was run is now. The start of an origin stands for all of it."""
        origins = [placed.origin for placed in self.cases if placed.case.origin[:2] == (line, column)]
        return next(filter(None, origins), None) or self.relocation.span(Span(line, column, line, column))

    def moved(self, fix: Fix) -> Fix | None:
        """A repair of the text that was run, for the text of now."""
        edits = [Edit(span, edit.text) for edit in fix.edits if (span := self.relocation.span(edit.span))]
        return None if self.stale or len(edits) < len(fix.edits) else Fix(fix.title, tuple(edits))

    @property
    def _open(self) -> list[Placed]:
        return [placed for placed in self.cases if placed.is_open]

    def _place(self, index: int, case: Case) -> Placed:
        origin, span = self.relocation.span(case.origin), self.relocation.span(case.span)
        standing: Standing = "current"
        if self.stale:
            standing = "unchecked" if index not in self._fails else "fails" if self._fails[index] else "passes"
        places = [origin, span, *(self.relocation.span(label.span) for label in case.related)]
        accepted = is_allowed(case.code, filter(None, places), self.snapshot.allowed)
        return Placed(index, case, standing, origin, span, accepted)

    @staticmethod
    def _label(placed: Placed, on_rule: bool) -> str:
        if placed.standing == "current":
            return "" if on_rule else f"✗ {placed.case.brief}"
        labels = {"fails": "✗ still fails at the old witness", "passes": "✓ the old witness passes now"}
        return labels.get(placed.standing, "")
