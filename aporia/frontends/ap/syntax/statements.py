"""Parses one statement. One that does not parse is kept as `Broken`, with what is wrong with it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from aporia.frontends.ap.caches import Memo
from aporia.frontends.ap.stack import with_room
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.grammar import parse_tokens
from aporia.frontends.ap.syntax.lines import Piece
from aporia.frontends.ap.syntax.mistakes import decimal_comma_error, decimal_commas, explain
from aporia.frontends.ap.syntax.stream import Unexpected
from aporia.frontends.ap.syntax.summary import complete
from aporia.frontends.ap.syntax.tokens import STATEMENT_WORDS, Token
from aporia.frontends.ap.syntax.tree import Parsed
from aporia.source.diagnostics import Refusal, error
from aporia.source.limits import DEPTH_LIMIT
from aporia.source.spans import joined

TOO_DEEP = f"an expression may nest at most {DEPTH_LIMIT} deep"


@Memo
def parse_statement(pieces: tuple[tuple[int, Piece], ...]) -> Parsed:
    tokens = pieces[0][1].tokens
    if len(pieces) > 1:
        tokens = tuple(token.shifted(offset) for offset, piece in pieces for token in piece.tokens)
    kinds = {token.kind for token in tokens}
    if "UNKNOWN" in kinds:
        return Parsed(_broken(tokens), tokens)  # the character has its own diagnostic
    try:
        _limit_brackets(tokens)
        statement = with_room(parse_tokens, tokens)
        if "," in kinds:
            _refuse_decimal_commas(statement, tokens)
        if "~" in kinds or "==" in kinds:
            _refuse_plus_minus(statement, tokens)
    except Unexpected as unexpected:
        return Parsed(_broken(tokens), tokens, (explain(tokens, unexpected.index),))
    except Refusal as refusal:
        return Parsed(_broken(tokens), tokens, (refusal.diagnostic,))
    except RecursionError:
        broken = _broken(tokens)
        return Parsed(broken, tokens, (error("limit", TOO_DEEP, broken.span),))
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
    if isinstance(statement, tree.Rule):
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
