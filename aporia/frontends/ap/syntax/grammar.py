"""The grammar of one statement."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, cast

import lark
from lark.lexer import Lexer

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.nodes import Nodes
from aporia.frontends.ap.syntax.tokens import LEADING_WORDS, RESERVED, TRAILING_WORDS, Token
from aporia.source.diagnostics import Refusal
from aporia.source.files import cache_folder

# The terminal for each kind of token. One that starts with `_` is left out of the tree.
TERMINALS = {
    **{word: word.upper() for word in RESERVED | LEADING_WORDS | TRAILING_WORDS},
    **{kind: kind for kind in ("NAME", "NUMBER", "STRING", "CLOSE", "UNKNOWN")},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "~"), "COMPARE"),
    **{"+": "PLUS", "-": "MINUS", "*": "STAR", "/": "SLASH", "%": "PERCENT", "^": "CARET", ";": "UNKNOWN"},
    **{"(": "LPAR", ")": "RPAR", "[": "LSQB", "]": "RSQB", "{": "LBRACE", "}": "RBRACE", "OPEN": "_OPEN"},
    **{",": "_COMMA", ":": "_COLON", "=": "_EQUALS", "in": "_IN", "wrt": "_WRT", "then": "_THEN", "else": "_ELSE"},
    **{"to": "_TO", "within": "_WITHIN", "until": "_UNTIL", "as": "_AS", "..": "_DOTS", "@": "AT"},
}

GRAMMAR = """
start: MODEL name [STRING] _OPEN                            -> header
     | INPUT name [shape] [_COLON declared] _IN domain [STRING] -> input
     | OUTPUT name [shape] [_COLON declared]                    -> output
     | (LET | STATE) name [_COLON declared] _EQUALS expr [_COLON declared] -> definition
     | (LET | STATE) name _COMMA names _EQUALS values       -> definitions
     | FN name LPAR [names] RPAR _EQUALS expr               -> function
     | FN name LPAR [names] RPAR _OPEN                      -> block_function
     | RETURN values                                        -> give
     | USE STRING [LPAR names RPAR]                         -> use
     | UNIT name [_EQUALS expr]                             -> unit_definition
     | PRECISION name                                       -> precision
     | ASSUME condition [STRING]                            -> rule
     | REQUIRE condition [STRING]                           -> rule
     | REQUIRE expr _WITHIN expr [_COMMA expr] [STRING]     -> rule_within
     | LOOP expr [_AS name] [_UNTIL expr] _OPEN             -> loop
     | ADVANCE target _EQUALS expr                          -> advance
     | ADVANCE target (_COMMA target)+ _EQUALS values       -> advance
     | name _EQUALS expr                                    -> assignment
     | WATCH [name _EQUALS] expr                            -> watch
     | CHECK name LPAR expr [wrt] [_COMMA exprs] RPAR [STRING] -> check
     | CLOSE                                                -> close

domain: LSQB expr _COMMA expr RSQB [LOG]                    -> interval
      | LBRACE exprs RBRACE                                 -> choice
declared: unit                                              -> declared_unit
        | NAME LSQB unit RSQB                               -> complex_unit
shape: LSQB exprs RSQB
target: name [LSQB indices RSQB]
wrt: _WRT target                                            -> several
   | _WRT LPAR target (_COMMA target)* RPAR                 -> wrt_several
values: exprs
indices: index (_COMMA index)*                              -> several
?index: expr | range
range: sum _DOTS sum
comprehension: expr clause+
clause: FOR name _IN (disj | range) [IF disj]
?condition: expr
          | expr _IN LSQB expr _COMMA expr RSQB             -> between
names: name (_COMMA name)*                                  -> several
exprs: expr (_COMMA expr)*                                  -> several
name: NAME

?expr: IF expr _THEN expr _ELSE expr                        -> branch
     | disj
?disj: conj | disj OR conj                                  -> binary
?conj: neg | conj AND neg                                   -> binary
?neg: cmp | NOT neg                                         -> prefix
?cmp: conv | conv COMPARE conv                              -> binary
?conv: sum | conv _TO unit                                  -> convert
?sum: term | sum (PLUS | MINUS) term                        -> binary
?term: unary | term (STAR | SLASH | PERCENT | AT) unary       -> binary
?unary: power | (PLUS | MINUS) unary                        -> prefix
?power: atom | atom CARET unary                             -> binary
?atom: plain
     | number
     | number LSQB unit RSQB                                -> with_unit
     | (TRUE | FALSE)                                       -> truth
number: NUMBER
?plain: name
      | LPAR expr RPAR                                      -> group
      | name LPAR [exprs] RPAR                              -> call
      | name LPAR comprehension RPAR                        -> call_over
      | LSQB expr (_COMMA expr)* _COMMA? RSQB               -> array
      | LSQB (comprehension | range) RSQB                   -> generated
      | plain LSQB indices RSQB                             -> subscript

?unit: factor | unit (STAR | SLASH) factor                  -> unit_product
?factor: base | base CARET exponent                         -> unit_power
base: (NAME | NUMBER)                                       -> unit_name
    | LPAR unit RPAR                                        -> unit_group
    | NAME LPAR unit RPAR                                   -> unit_root
exponent: MINUS? NUMBER | LPAR MINUS? NUMBER (SLASH NUMBER)? RPAR

%declare """ + " ".join(sorted(set(TERMINALS.values())))

_UNIT_KINDS = frozenset({"NAME", "NUMBER", *"*/^-()"})


class Unexpected(Exception):
    def __init__(self, index: int, expected: set[str]) -> None:
        self.index = index  # the number of tokens if the statement ended too soon
        self.expected = expected  # terminals


def parse_tokens(tokens: Sequence[Token]) -> tree.Statement:
    """Raises `Unexpected` or `Refusal`."""
    try:
        return cast(tree.Statement, _parser().parse(cast(Any, tokens), "start"))
    except lark.UnexpectedToken as failure:
        index = len(tokens) if failure.token.type == "$END" else failure.token.start_pos
        raise Unexpected(index, set(failure.accepts or failure.expected)) from None


@cache
def _parser() -> lark.Lark:
    tables = cache_folder() / f"parser-2-{lark.__version__}.cache"
    starts = ["start", "unit"]
    return lark.Lark(GRAMMAR, parser="lalr", start=starts, lexer=_Feed, transformer=Nodes(as_unit), cache=str(tables))


def as_unit(tokens: Sequence[Token]) -> tree.UnitText | None:
    """None if the tokens spell no unit."""
    if not all(token.kind in _UNIT_KINDS for token in tokens):
        return None
    try:
        return cast(tree.UnitText, _parser().parse(cast(Any, tokens), "unit"))
    except (lark.UnexpectedToken, Refusal):
        return None


class _Feed(Lexer):
    """Hands lark the tokens that were already needed to find where the statement ends."""

    def __init__(self, configuration: Any) -> None:
        pass

    def lex(self, tokens: Sequence[Token]) -> Iterator[lark.Token]:  # type: ignore[override]
        for index, token in enumerate(tokens):
            fed = lark.Token(TERMINALS[token.kind], token.text, index, *token.span[:4])
            if token.kind == "[":  # what it holds may have to be read again, as a unit
                fed.value = tokens
            yield fed
