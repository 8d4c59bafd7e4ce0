"""The grammar of one statement, and the tree that each of its rules builds."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, cast

import lark
from lark.lexer import Lexer

from aporia.frontends.ap.caches import cache_folder
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import LEADING_WORDS, RESERVED, TRAILING_WORDS, Token, string_value
from aporia.source.diagnostics import Refusal, error
from aporia.source.limits import UNIT_POWER_LIMIT
from aporia.source.spans import Span, joined

# The terminal for each kind of token. One that starts with `_` is left out of the tree.
TERMINALS = {
    **{word: word.upper() for word in RESERVED | LEADING_WORDS | TRAILING_WORDS},
    **{kind: kind for kind in ("NAME", "NUMBER", "STRING", "CLOSE", "UNKNOWN")},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "~"), "COMPARE"),
    **{"+": "PLUS", "-": "MINUS", "*": "STAR", "/": "SLASH", "%": "PERCENT", "^": "CARET", ";": "UNKNOWN"},
    **{"(": "LPAR", ")": "RPAR", "[": "LSQB", "]": "RSQB", "{": "LBRACE", "}": "RBRACE", "OPEN": "_OPEN"},
    **{",": "_COMMA", ":": "_COLON", "=": "_EQUALS", "in": "_IN", "wrt": "_WRT", "then": "_THEN", "else": "_ELSE"},
    **{"to": "_TO", "within": "_WITHIN", "until": "_UNTIL"},
}

GRAMMAR = """
start: MODEL name [STRING] _OPEN                            -> header
     | INPUT name [_COLON unit] _IN domain [STRING]         -> input
     | OUTPUT name [_COLON unit]                            -> output
     | (LET | STATE) name [_COLON unit] _EQUALS expr [_COLON unit] -> definition
     | FN name LPAR names RPAR _EQUALS expr                 -> function
     | PRECISION name                                       -> precision
     | ASSUME condition [STRING]                            -> rule
     | REQUIRE condition [STRING]                           -> rule
     | REQUIRE expr _WITHIN expr [STRING]                   -> rule_within
     | LOOP expr [_UNTIL expr] _OPEN                        -> loop
     | ADVANCE name _EQUALS expr                            -> advance
     | name _EQUALS expr                                    -> assignment
     | WATCH [name _EQUALS] expr                            -> watch
     | CHECK name LPAR name [wrt] [_COMMA exprs] RPAR [STRING] -> check
     | CLOSE                                                -> close

domain: LSQB expr _COMMA expr RSQB [LOG]                    -> interval
      | LBRACE exprs RBRACE                                 -> choice
wrt: _WRT name                                              -> wrt_one
   | _WRT LPAR names RPAR                                   -> wrt_several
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
?term: unary | term (STAR | SLASH | PERCENT) unary          -> binary
?unary: power | (PLUS | MINUS) unary                        -> prefix
?power: atom | atom CARET unary                             -> binary
?atom: plain
     | plain LSQB unit RSQB                                 -> with_unit
     | (TRUE | FALSE)                                       -> truth
     | name LPAR [exprs] RPAR                               -> call
?plain: name
      | NUMBER                                              -> number
      | LPAR expr RPAR                                      -> group

?unit: factor | unit (STAR | SLASH) factor                  -> unit_product
?factor: base | base CARET exponent                         -> unit_power
base: (NAME | NUMBER)                                       -> unit_name
    | LPAR unit RPAR                                        -> unit_group
    | NAME LPAR unit RPAR                                   -> unit_root
exponent: MINUS? NUMBER | LPAR MINUS? NUMBER (SLASH NUMBER)? RPAR

%declare """ + " ".join(sorted(set(TERMINALS.values())))


class Unexpected(Exception):
    def __init__(self, index: int, expected: set[str]) -> None:
        self.index = index  # the number of tokens if the statement ended too soon
        self.expected = expected  # terminals


def parse_tokens(tokens: Sequence[Token]) -> tree.Statement:
    """Raises `Unexpected` or `Refusal`."""
    try:
        return cast(tree.Statement, _parser().parse(cast(Any, tokens)))
    except lark.UnexpectedToken as failure:
        index = len(tokens) if failure.token.type == "$END" else failure.token.start_pos
        raise Unexpected(index, set(failure.accepts or failure.expected)) from None


@cache
def _parser() -> lark.Lark:
    tables = cache_folder() / f"parser-{lark.__version__}.cache"
    return lark.Lark(GRAMMAR, parser="lalr", lexer=_Feed, transformer=_Build(), cache=str(tables))


class _Feed(Lexer):
    """Hands lark the tokens that were already needed to find where the statement ends."""

    def __init__(self, configuration: Any) -> None:
        pass

    def lex(self, tokens: Sequence[Token]) -> Iterator[lark.Token]:  # type: ignore[override]
        for index, token in enumerate(tokens):
            yield lark.Token(TERMINALS[token.kind], token.text, index, *token.span[:4])


def _span(first: Any, *others: Any) -> Span:
    """From the first token or node to the last one that is present."""
    last = next((other for other in reversed(others) if other is not None), first)
    start = first.span if isinstance(first, tree.Node) else first
    end = last.span if isinstance(last, tree.Node) else last
    return Span(start.line, start.column, end.end_line, end.end_column)


def _note(token: lark.Token | None) -> str:
    return string_value(token.value) if token else ""


def _raised(unit: tree.UnitText, power: Fraction) -> tuple[tree.UnitFactor, ...]:
    return tuple(tree.UnitFactor(factor.span, factor.name, factor.power * power) for factor in unit.factors)


class _Build(lark.Transformer[lark.Token, tree.Statement]):
    """Texts of rules, relations and traces are left empty; the parser, which has the tokens, fills them in."""

    def header(self, parts: list[Any]) -> tree.Node:
        return tree.Header(_span(*parts), parts[1], _note(parts[2]))

    def input(self, parts: list[Any]) -> tree.Node:
        keyword, name, unit, (values, is_choice, log, domain), note = parts
        return tree.Input(_span(keyword, domain, note), name, unit, values, is_choice, log, domain, _note(note))

    def interval(self, parts: list[Any]) -> object:
        return (parts[1], parts[2]), False, parts[4] is not None, _span(*parts)

    def choice(self, parts: list[Any]) -> object:
        return parts[1], True, False, _span(*parts)

    def output(self, parts: list[Any]) -> tree.Node:
        return tree.Output(_span(*parts), parts[1], parts[2])

    def definition(self, parts: list[Any]) -> tree.Node:
        keyword, name, before, value, after = parts
        return tree.Definition(_span(*parts), keyword.value, name, tuple(filter(None, (before, after))), value)

    def function(self, parts: list[Any]) -> tree.Node:
        return tree.Function(_span(*parts), parts[1], parts[3], parts[5])

    def precision(self, parts: list[Any]) -> tree.Node:
        return tree.Precision(_span(*parts), parts[1])

    def rule(self, parts: list[Any]) -> tree.Node:
        return tree.Rule(_span(*parts), parts[0].value, parts[1], None, "", _note(parts[2]))

    def rule_within(self, parts: list[Any]) -> tree.Node:
        return tree.Rule(_span(*parts), "require", parts[1], parts[2], "", _note(parts[3]))

    def loop(self, parts: list[Any]) -> tree.Node:
        return tree.Loop(_span(*parts), parts[1], parts[2] and tree.Until(parts[2].span, parts[2]))

    def advance(self, parts: list[Any]) -> tree.Node:
        return tree.Advance(_span(*parts), parts[1], parts[2])

    def assignment(self, parts: list[Any]) -> tree.Node:
        return tree.Assignment(_span(*parts), parts[0], parts[1])

    def watch(self, parts: list[Any]) -> tree.Node:
        return tree.Watch(_span(*parts), parts[1] or tree.Name(parts[2].span, ""), parts[2])

    def check(self, parts: list[Any]) -> tree.Node:
        _, relation, _, subject, inputs, parameters, end, note = parts
        place = _span(relation, end)
        return tree.Check(_span(*parts), relation, subject, inputs or (), parameters or (), "", place, _note(note))

    def close(self, parts: list[Any]) -> tree.Node:
        return tree.Close(_span(*parts))

    def wrt_one(self, parts: list[Any]) -> object:
        return (parts[0],)

    def wrt_several(self, parts: list[Any]) -> object:
        return parts[1]

    def several(self, parts: list[Any]) -> object:
        return tuple(parts)

    def between(self, parts: list[Any]) -> tree.Node:
        return tree.Between(_span(*parts), parts[0], parts[2], parts[3])

    def name(self, parts: list[Any]) -> tree.Node:
        return tree.Name(_span(*parts), parts[0].value)

    def number(self, parts: list[Any]) -> tree.Node:
        return tree.Number(_span(*parts), parts[0].value)

    def truth(self, parts: list[Any]) -> tree.Node:
        return tree.Truth(_span(*parts), parts[0].value == "true")

    def branch(self, parts: list[Any]) -> tree.Node:
        return tree.If(_span(*parts), *parts[1:])

    def binary(self, parts: list[Any]) -> tree.Node:
        left, operator, right = parts
        return tree.Binary(joined(left.span, right.span), operator.value, left, right)

    def prefix(self, parts: list[Any]) -> tree.Node:
        return tree.Unary(_span(*parts), parts[0].value, parts[1])

    def convert(self, parts: list[Any]) -> tree.Node:
        return tree.Convert(_span(*parts), *parts)

    def with_unit(self, parts: list[Any]) -> tree.Node:
        return tree.WithUnit(_span(*parts), parts[0], parts[2])

    def call(self, parts: list[Any]) -> tree.Node:
        return tree.Call(_span(*parts), parts[0], parts[2] or ())

    def group(self, parts: list[Any]) -> tree.Node:
        return tree.Group(_span(*parts), parts[1])

    def unit_name(self, parts: list[Any]) -> tree.Node:
        span, text = _span(*parts), parts[0].value
        return tree.UnitText(span, (tree.UnitFactor(span, text, Fraction(1)),), text)

    def unit_group(self, parts: list[Any]) -> tree.Node:
        return tree.UnitText(_span(*parts), parts[1].factors, f"({parts[1].text})", bracketed=True)

    def unit_root(self, parts: list[Any]) -> tree.Node:
        name, _, unit, _ = parts
        if name != "sqrt":
            raise Refusal(error("syntax", "`sqrt` is the only function in a unit; multiply with `*`", _span(name)))
        return tree.UnitText(_span(*parts), _raised(unit, Fraction(1, 2)), f"sqrt({unit.text})")

    def unit_product(self, parts: list[Any]) -> tree.Node:
        left, operator, right = parts
        factors = left.factors + _raised(right, Fraction(1 if operator == "*" else -1))
        if len(factors) > UNIT_POWER_LIMIT:
            raise Refusal(error("limit", f"a unit may have at most {UNIT_POWER_LIMIT} factors", _span(*parts)))
        return tree.UnitText(_span(*parts), factors, left.text + operator.value + right.text)

    def unit_power(self, parts: list[Any]) -> tree.Node:
        unit, _, exponent = parts
        span = _span(unit, exponent[-1])
        top, bottom, *_ = [float(token) for token in exponent if token.type == "NUMBER"] + [1.0]
        if not (bottom > 0 and top / bottom <= UNIT_POWER_LIMIT):
            raise Refusal(error("limit", f"a unit's power may be at most {UNIT_POWER_LIMIT}", span))
        power = tree.as_power(-top / bottom if "-" in exponent else top / bottom)
        return tree.UnitText(span, _raised(unit, power), f"{unit.text}^{''.join(exponent)}")

    def exponent(self, parts: list[Any]) -> object:
        return parts
