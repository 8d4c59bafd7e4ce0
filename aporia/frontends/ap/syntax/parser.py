"""Text to tree, one statement at a time. Parsing always yields a tree; what is wrong comes beside it."""

from dataclasses import field
from functools import cached_property

from aporia.frontends.ap.caches import age_memos
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.chunks import read_chunks
from aporia.frontends.ap.syntax.lines import Line
from aporia.frontends.ap.syntax.summary import with_body
from aporia.frontends.ap.syntax.tokens import STATEMENT_WORDS, Token
from aporia.frontends.ap.syntax.tree import Parsed, Placed
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Fix, Label, error
from aporia.source.edits import Edit
from aporia.source.limits import BLOCK_LIMIT, FILE_LIMIT
from aporia.source.spans import Span, shifted, with_line_feeds

FILE_START = Span(1, 1, 1, 1)
_LONGEST_ARM = 50  # statements from an `if {` to its `} else`
_ABOVE_MODEL = (tree.Use, tree.UnitDefinition, tree.Broken)


@record(frozen=False)
class Document:
    lines: list[Line] = field(default_factory=list)
    statements: list[Placed] = field(default_factory=list)  # all of them in source order, closing braces too
    header: Placed | None = None
    body: list[Placed] = field(default_factory=list)  # the model's own statements; a loop holds its own
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @property
    def is_library(self) -> bool:
        statements = (placed.statement for placed in tree.unfolded(self.body))
        return self.header is None and bool(self.body) and all(map(_suits_library, statements))

    @cached_property
    def tokens(self) -> list[Token]:
        """With spans in the file. Comments and the `;` between statements are left out."""
        return [token.shifted(placed.line) for placed in self.statements for token in placed.tokens]

    @cached_property
    def comments(self) -> list[Token]:
        return [comment.shifted(number) for number, line in enumerate(self.lines, 1) for comment in line.comments]


def parse(text: str, folds: bool = False) -> Document:
    """If it `folds`, each run of `let`s, rules and `fn`s with no body is one `Section`, which costs little."""
    document = Document()
    if len(text) > FILE_LIMIT:
        document.diagnostics.append(error("limit", f"a model may have at most {FILE_LIMIT:,} characters", FILE_START))
        return document
    text = with_line_feeds(text.removeprefix("\ufeff"))
    for chunk in read_chunks(text):
        first = len(document.lines) + 1
        document.lines += chunk.lines
        if chunk.problems:
            document.diagnostics += [problem.shifted(first) for problem in chunk.problems]
        for row, parsed in chunk.statements:
            if parsed.problems and not _follows_from_mistake(parsed, document.statements):
                document.diagnostics += (problem.shifted(first + row) for problem in parsed.problems)
            document.statements.append(Placed(first + row, parsed.statement, parsed.tokens))
    if not folds:
        document.statements = list(tree.unfolded(document.statements))
    line_count, last_column = len(document.lines), len(text) - text.rfind("\n")
    age_memos(line_count)
    end = Span(line_count, last_column, line_count, last_column)
    if document.lines[-1].after.open_comments:
        opened = next(token for token in reversed(document.comments) if token.text.startswith("/*"))
        document.diagnostics.append(error("syntax", "this comment is never closed with `*/`", opened.span))
    _nest(document, end)
    for placed in document.statements:
        if isinstance(placed.statement, tree.BlockFunction):
            placed.statement = with_body(placed.statement, _inner(placed.body or [], placed))
    return document


def _inner(body: list[Placed], owner: Placed) -> tuple[tree.Inner, ...]:
    for placed in body:
        placed.owner = placed.owner or owner
    return tuple(
        tree.Inner(each.line - owner.line, each.statement, _inner(each.body or [], owner))
        for each in tree.unfolded(body)
    )


def _suits_library(statement: tree.Statement) -> bool:
    if isinstance(statement, tree.Definition):
        return statement.kind == "let"
    return isinstance(statement, (tree.Function, tree.BlockFunction, tree.Use, tree.UnitDefinition, tree.Broken))


def _follows_from_mistake(parsed: Parsed, earlier: list[Placed]) -> bool:
    """Braces after `if` or `fn` are one mistake, though they cut the text into several broken statements."""
    if not earlier or parsed.tokens[0].kind in STATEMENT_WORDS:
        return False
    previous = earlier[-1].statement
    if isinstance(previous, tree.Close):
        recent = list(tree.unfolded(earlier[-_LONGEST_ARM:]))[-_LONGEST_ARM:]
        return parsed.tokens[0].kind == "else" and any(_opens_foreign_block(each.statement) for each in recent)
    return _opens_foreign_block(previous)


def _opens_foreign_block(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Broken) and statement.is_foreign_block


def _nest(document: Document, end: Span) -> None:
    """Hangs each statement in its block."""
    statements, problems = document.statements, document.diagnostics
    # A closing brace too many belongs to a broken header, if there is one.
    spare = sum((last == "CLOSE") - (last == "OPEN") for last in (placed.tokens[-1].kind for placed in statements))
    blocks: list[Placed] = []
    closed = None
    for placed in statements:
        statement = placed.statement
        opens = isinstance(statement, (tree.Header, tree.Loop, tree.BlockFunction))
        is_header = isinstance(statement, tree.Header)
        if isinstance(statement, tree.Broken):
            heads = statement.keyword in ("loop", "model") or not (statement.keyword or statement.name is None)
            opens = statement.opens or (spare > 0 and heads)
            spare -= opens and not statement.opens
            is_header = statement.keyword == "model" or (
                opens and not blocks and statement.keyword not in ("loop", "fn")
            )
        if closed:
            span, label = shifted(statement.span, placed.line), Label(closed, "the model ends here")
            problems.append(error("syntax", "text after the model's closing brace", span, labels=[label]))
            return
        if isinstance(statement, tree.Close):
            brace = shifted(statement.span, placed.line)
            if blocks:
                blocks.pop().end = brace
                closed = brace if document.header and not blocks else None
            elif document.header:
                closed = brace
            elif document.is_library and not _any_broken(document):
                problems.append(error("syntax", "this `}` closes nothing", brace))
            continue
        if is_header and document.header is None and not blocks:
            document.header, placed.body = placed, document.body
            if stray := [other for other in document.body if not isinstance(other.statement, _ABOVE_MODEL)]:
                span = shifted(stray[0].statement.span, stray[0].line)
                problems.append(error("syntax", "this must stand inside the model's braces", span))
            if opens:
                blocks.append(placed)
            continue
        body = blocks[-1].body if blocks else document.body
        assert body is not None
        body.append(placed)
        if opens:
            if len(blocks) > BLOCK_LIMIT:
                span = shifted(statement.span, placed.line)
                problems.append(error("limit", f"loops may nest at most {BLOCK_LIMIT} deep", span))
                return
            placed.body = []
            blocks.append(placed)
    _report_unfinished(document, blocks, end)


def _report_unfinished(document: Document, blocks: list[Placed], end: Span) -> None:
    if document.lines[-1].after.open_comments:
        return
    if document.header is None and not document.is_library:
        first = document.statements[0] if document.statements else None
        if first is None or not isinstance(first.statement, tree.Broken):
            span = shifted(first.tokens[0].span, first.line) if first else FILE_START
            document.diagnostics.append(error("syntax", "a file holds one model: `model name { ... }`", span))
    elif blocks and not _any_broken(document):
        brace = shifted(blocks[-1].tokens[-1].span, blocks[-1].line)
        fix = Fix("add `}` at the end", (Edit(end, ("" if end.column == 1 else "\n") + "}\n" * len(blocks)),))
        document.diagnostics.append(error("syntax", "this `{` is never closed", brace, fix))


def _any_broken(document: Document) -> bool:
    return any(isinstance(placed.statement, tree.Broken) for placed in document.statements)
