"""A model's text with its tree, and the edits that change a formula in it and nothing else."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from aporia.analysis.load import LoadedModel
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import parse
from aporia.repair.terms import RewriteKind, Term
from aporia.source.diagnostics import Fix
from aporia.source.edits import Edit
from aporia.source.spans import LINE_BREAK, Span, shifted, split_lines, start_of


@dataclass(frozen=True)
class Proposal:
    """New text for one expression."""

    title: str
    placed: tree.Placed
    old: Term
    new: Term
    text: str
    kind: RewriteKind

    def overlaps(self, other: "Proposal") -> bool:
        return self.old.span.covers(other.old.span) or other.old.span.covers(self.old.span)


class Source:
    def __init__(self, loaded: LoadedModel) -> None:
        self.loaded = loaded
        self.document = parse(loaded.text)
        self.lines = split_lines(loaded.text)
        self._line_ending = (LINE_BREAK.findall(loaded.text) or ["\n"])[0]
        self._givers: dict[str, list[tree.Placed]] = {}
        for placed in self.document.statements:
            if isinstance(statement := placed.statement, tree.Definition | tree.Advance | tree.Watch | tree.Function):
                name = statement.name.text
                key = tree.function_key(name) if isinstance(statement, tree.Function) else name
                self._givers.setdefault(key, []).append(placed)

    def statement_at(self, span: Span) -> tree.Placed | None:
        return next((each for each in reversed(self.document.statements) if _span(each).start <= span.start), None)

    def upstream(self, span: Span) -> list[tree.Placed]:
        """The statement at the span and all that it depends on, the nearest first."""
        start = self.statement_at(span)
        found, seen = [start] if start else [], set()
        for placed in found:
            for key in (*_reads(placed), *_given(placed)):
                if key not in seen:
                    seen.add(key)
                    found += (giver for giver in self._givers.get(key, ()) if giver is not start)
        return found

    def fix(self, proposals: Iterable[Proposal]) -> Fix:
        proposals = list(proposals)
        edits = [edit for each in proposals for edit in self._replacing(each)]
        for placed in self._left_unread(proposals):
            edits = [edit for edit in edits if not _span(placed).covers(edit.span)] + list(self._removing(placed))
        title = " and ".join(dict.fromkeys(each.title for each in proposals))
        return Fix(title, tuple(sorted(edits, key=lambda edit: edit.span)))

    def _replacing(self, proposal: Proposal) -> Iterator[Edit]:
        yield Edit(proposal.old.span, proposal.text)
        if comments := self._comments_within(proposal.old.span, proposal.placed):
            yield Edit(start_of(_span(proposal.placed)), comments)

    def _removing(self, placed: tree.Placed) -> Iterator[Edit]:
        span = _span(placed)
        before, after = (
            self.lines[span.line - 1][: span.column - 1],
            self.lines[span.end_line - 1][span.end_column - 1 :],
        )
        gap = len(after) - len(after.lstrip(" \t;"))
        comments = self._comments_within(span, placed)
        if comments or before.strip() or after[gap:]:
            yield Edit(span._replace(end_column=span.end_column + gap), comments)
        else:
            yield Edit(Span(span.line, 1, span.end_line + 1, 1), "")

    def _comments_within(self, span: Span, placed: tree.Placed) -> str:
        """To go in front of the statement, each on a line of its own."""
        line = self.lines[placed.line - 1]
        ending = self._line_ending + line[: len(line) - len(line.lstrip())]
        return "".join(comment.text + ending for comment in self.document.comments if span.covers(comment.span))

    def _left_unread(self, proposals: list[Proposal]) -> Iterator[tree.Placed]:
        """The `let`s that only the old forms read. Left in place, each would become a result of the model."""
        readers = Counter(key for placed in self.document.statements for key in _reads_with_repeats(placed))
        before = readers.copy()
        for proposal in proposals:
            readers.subtract(_names(proposal.old))
            readers.update(_names(proposal.new))
        for placed in reversed(self.document.statements):
            statement = placed.statement
            is_let = isinstance(statement, tree.Definition) and statement.kind == "let"
            if is_let and before[name := _given(placed)[0]] and readers[name] <= 0:
                readers.subtract(_reads_with_repeats(placed))
                yield placed


def _span(placed: tree.Placed) -> Span:
    return shifted(placed.statement.span, placed.line)


def _names(term: Term) -> list[str]:
    return [part.label for part in term.walk() if part.op == "name"]


def _given(placed: tree.Placed) -> list[str]:
    return [placed.statement.name.text] if isinstance(placed.statement, tree.Definition) else []


def _reads(placed: tree.Placed) -> list[str]:
    return [*_reads_with_repeats(placed), *placed.statement.calls]


def _reads_with_repeats(placed: tree.Placed) -> list[str]:
    statement = placed.statement
    parts: list[tree.Node] = [statement]
    if isinstance(statement, tree.Check):
        parts.append(statement.subject)
    if isinstance(statement, tree.Loop) and statement.until:
        parts.append(statement.until)
    return [node.text for part in parts for node in tree.walk(part) if isinstance(node, tree.Name)]
