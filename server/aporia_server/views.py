"""Keeps what the client shows in step with the files, the settings and the results."""

import logging
from collections import Counter
from contextlib import suppress
from typing import Any

from lsprotocol import types

from aporia.errors import SettingsError
from aporia.frontends.ap.syntax.parser import FILE_START
from aporia.garbage import collector_paused
from aporia.ide.currency import Currency, Recheck, out_of_date
from aporia.ide.provenance import Choices, Provenance
from aporia.ide.setbacks import Setback
from aporia.ide.snapshot import Snapshot
from aporia.source.diagnostics import Diagnostic, error
from aporia_server import convert
from aporia_server.capabilities import fitted_diagnostic
from aporia_server.document import Document
from aporia_server.server import Server
from aporia_server.subject import Subject
from aporia_server.tasks import CampaignOutcome

# For a file of several functions, the first of these that any has.
_STATES = {
    "running": "running",
    "failed": "could not run",
    "stale": "out of date",
    "findings": "with findings",
    "inconclusive": "inconclusive",
    "idle": "not run",
    "clean": "with no findings",
}


class Views:
    """After any change, `update` sends whatever now differs from what was last sent."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._published: dict[str, object] = {}  # by URI, all that its diagnostics were made from
        self._marked: dict[str, set[str]] = {}  # by URI, the texts that they were sent for: itself, or its cells
        self._announced: dict[str, dict[str, object]] = {}

    @collector_paused()  # so that the client does not wait for the collection that a long text sets off
    def update(self, edited: Document | None = None) -> bool:
        """Returns whether anything had changed. The client asks again by itself about the file that it `edited`."""
        server = self._server
        for subject in server.subjects.values():
            self._judge(subject)
        # A finding is shown in a closed file too, if it belongs to an open one.
        documents = {}
        for subject in server.subjects.values():
            if subject.results and (own := server.document_of(subject.key)):
                for file in {placed.place.file for placed in subject.results.cases if placed.place}:
                    holder = convert.beside(own, file)
                    documents[holder.uri] = holder
        documents |= server.documents
        runnable = {uri: self._runnable(document) for uri, document in server.documents.items()}
        shown = [subject for subject in server.subjects.values() if self._is_shown(subject, runnable)]
        changed = [document for document in documents.values() if self._publish(document, shown)]
        for uri in self._published.keys() - documents.keys():
            del self._published[uri]
            self._send(uri, {}, {})
        self._announce(runnable)
        if any(document is not edited or len(document.parts) > 1 for document in changed):
            self.refresh_hints()
        return bool(changed)

    def forget(self, uri: str) -> None:
        """The client has opened it anew, and knows nothing of it."""
        self._published.pop(uri, None)
        self._announced.pop(uri, None)

    def refresh_hints(self) -> None:
        if self._server.supports("workspace.inlay_hint.refresh_support"):
            self._server.workspace_inlay_hint_refresh(None)

    def _judge(self, subject: Subject) -> None:
        setback, files = subject.setback, self._server.files
        is_current = setback and not setback.provenance.objection(files, self._choices(subject, setback.provenance))
        subject.current_setback = setback if is_current else None
        self._judge_outcome(subject)
        if subject.currency and subject.currency.objection and not subject.campaign:
            # An undo may have brought back all that an earlier result came from.
            current = (each for each in subject.earlier if not self._currency(subject, each, None).objection)
            if earlier := next(current, None):
                subject.keep(earlier, next(self._server.outcome_numbers))
                self._judge_outcome(subject)

    def _judge_outcome(self, subject: Subject) -> None:
        if (outcome := subject.outcome) is None:
            return
        files, provenance = self._server.files, outcome.provenance
        texts, stamps = list(map(files.text, provenance.texts)), list(map(files.stamp, provenance.stamps))
        on_disk = stamps, provenance.rerouted(files)
        judged_on = texts, on_disk, self._choices(subject, provenance), self._snapshot(subject), subject.recheck
        if subject.currency is None or judged_on != subject.judged_on:
            subject.currency, subject.judged_on = self._currency(subject, outcome, subject.recheck), judged_on

    def _currency(self, subject: Subject, outcome: CampaignOutcome, recheck: Recheck | None) -> Currency:
        provenance, snapshot = outcome.provenance, self._snapshot(subject)
        choices = self._choices(subject, provenance)
        return Currency(provenance, self._server.files, choices, snapshot, outcome.wording, recheck, subject.function)

    def _snapshot(self, subject: Subject) -> Snapshot | None:
        document = self._server.document_of(subject.key)
        return document.snapshot if document and not document.holds_functions else None

    def _choices(self, subject: Subject, provenance: Provenance) -> Choices | None:
        with suppress(SettingsError):
            return self._server.choices(subject, bool(provenance.choices and provenance.choices.outside))
        return None

    def _publish(self, document: Document, shown: list[Subject]) -> bool:
        server = self._server
        wanted = sorted(shown, key=lambda each: (each.key != document.key, -each.outcome_number))
        setbacks = [each.current_setback for each in wanted if each.current_setback and each.key == document.key]
        try:
            document.all_results = list(filter(None, (each.seen_from(document.key) for each in wanted)))
            read: object = document.buffer.text
            if document.version >= 0:
                read = document.units if document.holds_functions else document.snapshot
            made_from = document.version, read, document.bounds, *document.all_results, *setbacks
            if made_from == self._published.get(document.uri):
                return False
            found = _diagnostics(document, setbacks)
        except Exception as failure:
            # Left to pygls, this would be a pop-up at each keystroke, over diagnostics that never change.
            made_from = (document.version,)
            if made_from == self._published.get(document.uri):
                return False
            logging.exception("checking %s failed", document.uri)
            found = [error("internal", f"Aporia failed to check this text: {failure!r}", FILE_START)]
        self._published[document.uri] = made_from
        sent: dict[str, list[types.Diagnostic]] = {uri: [] for uri in document.parts}
        for each in found if sent else ():
            uri = document.uri_at(each.span.line)
            sent[uri].append(fitted_diagnostic(convert.diagnostic(document, each), uri, server.supports))
        self._send(document.uri, sent, document.parts)
        return True

    def _send(self, uri: str, found: dict[str, list[types.Diagnostic]], versions: dict[str, int | None]) -> None:
        """In place of all that was sent for this document."""
        for part in self._marked.pop(uri, set()) | found.keys():
            params = types.PublishDiagnosticsParams(part, found.get(part, []), versions.get(part))
            self._server.text_document_publish_diagnostics(params)
        if found:
            self._marked[uri] = set(found)

    def _is_shown(self, subject: Subject, runnable: dict[str, list[str]]) -> bool:
        """Not if its file was deleted. A function that has lost its contract has been taken out of Aporia's hands."""
        own = self._server.document_of(subject.key)
        if own is None:
            return self._server.files.stamp(subject.key) is not None
        return subject.function in runnable[own.uri]

    def _runnable(self, document: Document) -> list[str]:
        if not document.holds_functions:
            return [""]
        return [*document.contracts.runnable_names(), *self._server.guessed(document)]

    def _announce(self, runnable: dict[str, list[str]]) -> None:
        """Sends each file's status, and has the lenses drawn again, if they have changed."""
        server = self._server
        subjects: dict[str, dict[str, Subject | None]] = {}
        for subject in server.subjects.values():
            subjects.setdefault(subject.uri, {})[subject.function] = subject
        for uri in runnable:
            if runnable[uri] or uri in self._announced:
                subjects[uri] = dict.fromkeys(runnable[uri]) | subjects.get(uri, {})
        needs_lenses = False
        for uri in subjects.keys() | self._announced.keys():
            own = subjects.get(uri, {})
            state, summary = _summed([_standing(own[name]) for name in runnable.get(uri, own)])
            results = [self._result(name, subject) for name, subject in own.items()]
            status: dict[str, object] = {"uri": uri, "state": state, "summary": summary, "results": results}
            status["report"] = max((each.outcome_number for each in own.values() if each), default=0)
            if status != (earlier := self._announced.get(uri)):
                if earlier and uri in runnable:
                    needs_lenses |= _shown_in_lenses(status) != _shown_in_lenses(earlier)
                self._announced[uri] = status
                if server.has_plugin:
                    server.protocol.notify("aporia/status", status)
            if uri not in subjects:
                del self._announced[uri]
        if needs_lenses and server.supports("workspace.code_lens.refresh_support"):
            server.workspace_code_lens_refresh(None)

    def _result(self, function: str, subject: Subject | None) -> dict[str, object]:
        listing = subject and subject.listing
        return {
            "function": function,
            "running": bool(subject and subject.campaign),
            "summary": _standing(subject)[1],
            "report": subject.outcome_number if subject else 0,
            "notice": subject.results.notice if subject and subject.results else "",
            "listing": listing and out_of_date(listing.objection(self._server.files, None)),
        }


def _diagnostics(document: Document, setbacks: list[Setback]) -> list[Diagnostic]:
    is_open = document.version >= 0
    hazards = list(document.bounds.hazards) if document.bounds else []
    findings: dict[tuple[object, ...], Diagnostic] = {}
    for results in document.all_results:
        findings |= {(each.span, each.message): each for each in results.diagnostics()}
        hazards = results.unsettled(hazards)
    refusals = {(each.span, each.message): each for setback in setbacks for each in setback.diagnostics}
    own = [*document.problems(), *hazards] if is_open else []
    own = [*(each for each in own if (each.span, each.message) not in refusals), *refusals.values()]
    # Some unit mistakes show only in a run. The others have been read from the text.
    read = {(each.span.line, each.code) for each in own if not each.span.file}
    mistakes = {(each.span.line, each.code): each for results in document.all_results for each in results.mistakes}
    own += (each for place, each in mistakes.items() if place not in read and each.span.line and not each.span.file)
    return [*map(convert.brought_here, own), *findings.values()]


def _shown_in_lenses(status: dict[str, Any]) -> list[object]:
    """Progress is left out. VS Code draws lenses once requests for them pause, and it would never pause."""
    return [each["function"] if each["running"] else each for each in status["results"]]


def _standing(subject: Subject | None) -> tuple[str, str]:
    if subject and subject.campaign:
        return "running", subject.progress
    if subject and subject.current_setback:
        return "failed", "could not run"
    results = subject and subject.results
    return (results.state, results.verdict) if results else ("idle", "")


def _summed(standings: list[tuple[str, str]]) -> tuple[str, str]:
    counts = Counter(state for state, _ in standings)
    if len(standings) == 1 or counts.keys() <= {"idle"}:
        return standings[0] if standings else ("idle", "")
    present = [state for state in _STATES if counts[state]]
    return present[0], f"{len(standings)} functions: " + ", ".join(
        f"{counts[each]} {_STATES[each]}" for each in present
    )
