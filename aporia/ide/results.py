"""The last campaign of a model or function, as it bears on the files of this moment.

An edit that keeps the meaning only moves the results. Any other change to what they came from makes them stale:
findings are then marked, what was said of inputs and of rules that held is dropped, and each witness of a model is
judged again.
"""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from aporia.ide.currency import Currency, Standing, out_of_date
from aporia.ide.digest import Case, Digest, Remark
from aporia.ide.snapshot import share_a_line
from aporia.records import record
from aporia.source.allowing import is_allowed
from aporia.source.diagnostics import Diagnostic, Fix, Label, Severity
from aporia.source.edits import Edit
from aporia.source.spans import NOWHERE, Span, start_of

State = Literal["clean", "findings", "inconclusive", "stale"]


@record
class Placed:
    """A case, where it is now."""

    index: int
    case: Case
    standing: Standing
    origin: Span | None  # None if that text is gone
    span: Span | None
    call: Span | None  # for an origin in another file, what leads there from the model's or the function's own
    accepted: bool

    @property
    def place(self) -> Span | None:
        return self.origin or self.span

    @property
    def places_here(self) -> list[Span]:
        return [each for each in (self.origin, self.call, self.span) if each and not each.file]

    @property
    def is_open(self) -> bool:
        return not self.accepted and self.standing not in ("passes", "gone")


class Results:
    """As seen from the file `here`, which is "" in its spans. Any other file is named by its key."""

    def __init__(self, digest: Digest, currency: Currency, here: str) -> None:
        self.digest, self.currency, self.here = digest, currency, here
        self.stale = bool(currency.objection)
        self.cases = [self._place(index, case) for index, case in enumerate(digest.cases)]
        self.mistakes = [] if self.stale else list(filter(None, map(self._open_mistake, digest.mistakes)))

    @property
    def notice(self) -> str:
        """For whatever was drawn from the report, and so cannot follow a comment as these results do."""
        is_reaccepted = any(placed.accepted != placed.case.was_accepted for placed in self.cases)
        return out_of_date(self.currency.objection or ("an allow comment has changed" if is_reaccepted else ""))

    @property
    def state(self) -> State:
        if self.stale:
            return "stale"
        return "findings" if self._open or self.mistakes else "inconclusive" if self.digest.doubt else "clean"

    @property
    def verdict(self) -> str:
        count = len(self._open)
        if self.stale:
            standings = [placed.standing for placed in self.cases if not placed.accepted]
            counts = {"still failing": standings.count("fails"), "now passing": standings.count("passes")}
            parts = [f"{n} witness{'es' if n > 1 else ''} {words}" for words, n in counts.items() if n]
            return ", ".join(["out of date", *(parts or [self.currency.objection])])
        counts = {"unit mistake": len(self.mistakes), "finding": count}
        text = ", ".join(f"{n} {noun}{'s' if n > 1 else ''}" for noun, n in counts.items() if n)
        text = text or self.digest.doubt or "no findings"
        accepted = len(self.cases) - count
        if accepted:
            text += f", {accepted} accepted"
        return f"{text} ({self.digest.ending})" if self.digest.ending else text

    @property
    def summary(self) -> str:
        return self.verdict if self.stale else f"{self.verdict} · {self.digest.shares}"

    def unsettled(self, hazards: list[Diagnostic]) -> list[Diagnostic]:
        """The hazards that the campaign has neither confirmed nor proved harmless."""
        confirmed = {placed.origin for placed in self.cases if placed.standing != "passes"}
        is_safe = self.digest.all_proved and not self.stale
        return [hazard for hazard in hazards if hazard.span not in confirmed and not is_safe]

    def diagnostics(self) -> list[Diagnostic]:
        """Those that are underlined here."""
        found = [self.diagnostic(placed) for placed in self._open]
        hints = () if self.stale else self.digest.hints
        found += (replace(hint, span=span) for hint in hints if (span := self._near(hint.span)))
        return [each for each in found if each and not each.span.file]

    def diagnostic(self, placed: Placed) -> Diagnostic | None:
        if placed.place is None:
            return None
        case = placed.case
        unchecked = "before your edit: " if self.currency.edits else "out of date: "
        prefix = {"unchecked": unchecked, "fails": "still fails at the old witness: "}.get(placed.standing)
        severity: Severity = "warning" if case.code == "anomaly" or placed.standing == "unchecked" else "error"
        labels = [Label(span, each.message) for each in case.related if (span := self._near(each.span))]
        notes = () if self.stale else case.notes
        place, message = placed.place, case.message
        if place.file and placed.call and not placed.call.file:
            labels = [Label(place, "it happens here"), *(each for each in labels if each.span != placed.call)]
            place, message = placed.call, f"in {Path(place.file).name}: {message}"
        return Diagnostic(case.code, severity, (prefix or "") + message, place, tuple(labels), notes)

    def remarks(self) -> list[Remark]:
        """Those that stand here."""
        remarks = []
        for remark in () if self.stale else self.digest.remarks:
            if (span := self._near(remark.span)) and not span.file:
                remarks.append(Remark(remark.kind, span, remark.label, remark.tooltip))
        rules = [remark.span for remark in self.digest.remarks if remark.kind == "rules"]
        for placed in self.cases:
            on_rule = any(rule.covers(placed.case.span) or placed.case.span.covers(rule) for rule in rules)
            on_rule = on_rule and not (placed.span and placed.span.file)
            places = placed.places_here
            # A model's result has a line of its own. A function's may be no more than the function's name.
            is_at_result = placed.span in places and (on_rule or not self.currency.function)
            span = placed.span if is_at_result else next(iter(places), None)
            if span and not placed.accepted and (label := self._label(placed, on_rule)):
                tooltip = "" if self.stale else placed.case.details
                remarks.append(Remark("rules" if on_rule else "findings", span, label, tooltip))
        return remarks

    def at(self, place: Span) -> list[Placed]:
        """The open cases whose origin, call or rule shares a line with `place`."""
        return [placed for placed in self._open if any(share_a_line(span, place) for span in placed.places_here)]

    def locate(self, line: int, column: int, file: str = "") -> Span | None:
        """Where a place in a text that was run is now. The start of an origin stands for all of it."""
        place = Span(line, column, line, column, file)
        origins = [placed.origin for placed in self.cases if start_of(placed.case.origin) == place]
        return next(filter(None, origins), None) or self._now(place)

    def moved(self, fix: Fix) -> Fix | None:
        """A repair of the texts that were run, for those of now."""
        edits = [Edit(span, edit.text) for edit in fix.edits if (span := self._now(edit.span))]
        return None if self.stale or len(edits) < len(fix.edits) else Fix(fix.title, tuple(edits))

    @property
    def _open(self) -> list[Placed]:
        return [placed for placed in self.cases if placed.is_open]

    def _now(self, span: Span) -> Span | None:
        """The same words."""
        relocation = self.currency.relocations.get(span.file)
        return self._filed(relocation.span(span._replace(file="")), span.file) if relocation else None

    def _near(self, span: Span) -> Span | None:
        """The same words, or what they have been edited into."""
        relocation = self.currency.relocations.get(span.file)
        return self._filed(relocation.successor(span._replace(file="")), span.file) if relocation else None

    def _filed(self, moved: Span | None, file: str) -> Span | None:
        if moved is None:
            return None
        key = self.currency.provenance.keys[file]
        return moved if key == self.here else moved._replace(file=key)

    def _open_mistake(self, mistake: Diagnostic) -> Diagnostic | None:
        """Where it is now, unless a comment has accepted it since."""
        span = self._near(mistake.span) or NOWHERE
        if is_allowed(mistake.code, [span._replace(file=span.file or self.here)], self.currency.allowed):
            return None
        return replace(mistake, span=span, labels=(), fixes=())

    def _place(self, index: int, case: Case) -> Placed:
        currency, origin, span = self.currency, self._near(case.origin), self._near(case.span)
        # Its places in the model's or the function's own file.
        own = [each for each in (*(label.span for label in case.related), case.span) if each.line and not each.file]
        call = next(filter(None, map(self._near, own)), None) if case.origin.file else None
        standing: Standing = "current"
        if self.stale:
            recheck = None if currency.has_other_choices else currency.recheck
            is_orphan = bool(case.origin.file and own) and call is None
            otherwise: Standing = "gone" if is_orphan else "unchecked"
            standing = recheck.standings.get(index, otherwise) if recheck else otherwise
        places = filter(None, [origin, span, *(self._near(label.span) for label in case.related)])
        keyed = (place._replace(file=place.file or self.here) for place in places)
        if self.here != currency.provenance.keys[""]:
            case = replace(case, values={})  # they go by the names of the model's own file
        return Placed(index, case, standing, origin, span, call, is_allowed(case.code, keyed, currency.allowed))

    @staticmethod
    def _label(placed: Placed, on_rule: bool) -> str:
        if placed.standing == "current":
            return "" if on_rule else f"✗ {placed.case.brief}"
        labels = {"fails": "✗ still fails at the old witness", "passes": "✓ the old witness passes now"}
        return labels.get(placed.standing, "")
