"""Text to tree, one statement at a time. Parsing always yields a tree; what is wrong comes beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise

from aporia.frontends.ap.caches import Memo, age_memos
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.grammar import Unexpected, parse_tokens
from aporia.frontends.ap.syntax.lines import Context, Line, Piece, read_line
from aporia.frontends.ap.syntax.mistakes import decimal_comma_error, decimal_commas, explain
from aporia.frontends.ap.syntax.summary import complete, with_body
from aporia.frontends.ap.syntax.tokens import STATEMENT_WORDS, Token
from aporia.frontends.ap.syntax.tree import Parsed, Placed
from aporia.source.diagnostics import Diagnostic, Fix, Label, Refusal, error
from aporia.source.edits import Edit
from aporia.source.limits import BLOCK_LIMIT, DEPTH_LIMIT, FILE_LIMIT
from aporia.source.spans import Span, joined, shifted, split_lines

FILE_START = Span(1, 1, 1, 1)
_ABOVE_MODEL = (tree.Use, tree.UnitDefinition, tree.Broken)


@dataclass
class Document:
    lines: list[Line] = field(default_factory=list)
    statements: list[Placed] = field(default_factory=list)  # all of them in source order, closing braces too
    header: Placed | None = None
    body: list[Placed] = field(default_factory=list)  # the model's own statements; a loop holds its own
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @property
    def is_library(self) -> bool:
        statements = [placed.statement for placed in self.body]
        return self.header is None and bool(statements) and all(map(_suits_library, statements))

    @cached_property
    def tokens(self) -> list[Token]:
        """With spans in the file. Comments and the `;` between statements are left out."""
        return [token.shifted(placed.line) for placed in self.statements for token in placed.tokens]

    @cached_property
    def comments(self) -> list[Token]:
        return [comment.shifted(number) for number, line in enumerate(self.lines, 1) for comment in line.comments]


def parse(text: str) -> Document:
    age_memos()
    document = Document()
    if len(text) > FILE_LIMIT:
        document.diagnostics.append(error("limit", f"a model may have at most {FILE_LIMIT:,} characters", FILE_START))
        return document
    texts = split_lines(text.removeprefix("\ufeff"))
    for number, pieces in _gather(texts, document):
        parsed = _parse_statement(pieces)
        if parsed.problems and not _follows_from_mistake(parsed, document.statements):
            document.diagnostics += (problem.shifted(number) for problem in parsed.problems)
        document.statements.append(Placed(number, parsed.statement, parsed.tokens))
    end = Span(len(texts), len(texts[-1]) + 1, len(texts), len(texts[-1]) + 1)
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
    return tuple(tree.Inner(each.line - owner.line, each.statement, _inner(each.body or [], owner)) for each in body)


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
        return parsed.tokens[0].kind == "else" and any(_opens_foreign_block(each.statement) for each in earlier[-50:])
    return _opens_foreign_block(previous)


def _opens_foreign_block(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Broken) and statement.is_foreign_block


def _gather(texts: list[str], document: Document) -> Iterator[tuple[int, tuple[tuple[int, Piece], ...]]]:
    """Each statement's first line, and its pieces with their distance from that line."""
    context = Context()
    start = 0
    pieces: list[tuple[int, Piece]] = []
    for number, text in enumerate(texts, 1):
        line = read_line(text, context)
        document.lines.append(line)
        context = line.after
        for problem in line.problems:
            document.diagnostics.append(problem.shifted(number))
        for piece in line.pieces:
            if not piece.continues:
                if pieces:
                    yield start, tuple(pieces)
                start, pieces = number, []
            pieces.append((number - start, piece))
    if pieces:
        yield start, tuple(pieces)


@Memo
def _parse_statement(pieces: tuple[tuple[int, Piece], ...]) -> Parsed:
    tokens = tuple(token.shifted(offset) if offset else token for offset, piece in pieces for token in piece.tokens)
    if any(token.kind == "UNKNOWN" for token in tokens):
        return Parsed(_broken(tokens), tokens)  # the character has its own diagnostic
    try:
        _limit_brackets(tokens)
        statement = parse_tokens(tokens)
        _refuse_decimal_commas(statement, tokens)
        _refuse_plus_minus(statement, tokens)
    except Unexpected as unexpected:
        return Parsed(_broken(tokens), tokens, (explain(tokens, unexpected.index, unexpected.expected),))
    except Refusal as refusal:
        return Parsed(_broken(tokens), tokens, (refusal.diagnostic,))
    complete(statement, tokens)
    return Parsed(statement, tokens)


def _limit_brackets(tokens: Sequence[Token]) -> None:
    if len(tokens) <= DEPTH_LIMIT:
        return
    depths = accumulate((token.kind in ("(", "[")) - (token.kind in (")", "]")) for token in tokens)
    for token, depth in zip(tokens, depths, strict=True):
        if depth > DEPTH_LIMIT:
            raise Refusal(error("limit", f"brackets may nest at most {DEPTH_LIMIT} deep", token.span))


def _refuse_decimal_commas(statement: tree.Statement, tokens: Sequence[Token]) -> None:
    """Where the number of values is free, `{1,5, 2,5}` would parse. `{1,2,3}` has one reading and is left alone."""
    if isinstance(statement, tree.Check) or (isinstance(statement, tree.Input) and statement.is_choice):
        commas = decimal_commas(tokens)
        spaced = any(
            token.kind == "," and token.span.end != tokens[index + 1].span.start for index, token in enumerate(tokens)
        )
        if commas and spaced:
            raise Refusal(decimal_comma_error(tokens, commas))
    elif commas := decimal_commas(tokens):
        at = {tokens[index].span.start: index for index in commas}
        for node in tree.walk(statement):
            if isinstance(node, tree.Rule) and node.tolerance and node.tolerance.span.end in at:
                raise Refusal(decimal_comma_error(tokens, [at[node.tolerance.span.end]]))
            if isinstance(node, tree.Array):
                tight = [at.get(element.span.end) for element in node.elements[:-1]]
                # Two in a row, as in `[1,2,3, 4,5,6]`, cannot both be decimal commas.
                if any(tight) and not all(tight) and not any(a and b for a, b in pairwise(tight)):
                    raise Refusal(decimal_comma_error(tokens, list(filter(None, tight))))


def _refuse_plus_minus(statement: tree.Statement, tokens: Sequence[Token]) -> None:
    """`y ~ 1 +- 0.1` would parse, as `y ~ 0.9`."""
    if isinstance(statement, tree.Rule) and any(token.kind in ("~", "==") for token in tokens):
        for plus, minus in pairwise(tokens):
            if (plus.kind, minus.kind) == ("+", "-") and plus.span.end == minus.span.start:
                note = "a tolerance is written `a ~ b within 0.01`, or `a in [lo, hi]`"
                raise Refusal(error("spelling", "`+-` would only subtract", joined(plus.span, minus.span), note=note))


def _broken(tokens: Sequence[Token]) -> tree.Broken:
    first, *rest = tokens
    named = rest[0] if rest and rest[0].kind == "NAME" else None
    if named is None and first.kind == "NAME":
        named = first
    names = tuple(dict.fromkeys(token.text for token in tokens if token.kind == "NAME"))
    return tree.Broken(
        joined(first.span, tokens[-1].span),
        first.kind if first.kind in STATEMENT_WORDS else "",
        tree.Name(named.span, named.text) if named else None,
        tokens[-1].kind == "OPEN",
        tokens[-1].kind == "OPEN" and first.kind in ("if", "else", "fn", "let"),
        reads=names,
        calls=tuple(map(tree.function_key, names)),
    )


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
