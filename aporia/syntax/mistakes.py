"""Says why a statement did not parse, in terms of what its author probably meant."""

from collections.abc import Sequence

from aporia.syntax.diagnostics import Diagnostic, Edit, Fix, closest, error, misspelt, replacement, wrapping
from aporia.syntax.grammar import TERMINALS
from aporia.syntax.spans import Span, end_of, joined
from aporia.syntax.tokens import BINARY_OPERATORS, OPERAND_ENDS, RESERVED, STATEMENT_WORDS, Token, written

Tokens = Sequence[Token]

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "~"}
_FOREIGN_KEYWORDS = {"var": "let", "const": "let", "def": "fn", "function": "fn", "assert": "require", "param": "input"}
_SOUGHT = {"_EQUALS": "`=`", "_THEN": "`then`", "_ELSE": "`else`", "_IN": "`in`", "_OPEN": "`{`", "_COMMA": "`,`"}
_SOUGHT |= {"RPAR": "`)`", "RSQB": "`]`", "RBRACE": "`}`", "$END": "the end of the statement"}


def explain(tokens: Tokens, index: int, expected: set[str]) -> Diagnostic:
    """`index` is that of the first token that the grammar cannot take."""
    if index < len(tokens):
        for habit in (_keyword, _decimal_comma, _reserved_word, _operator_habit, _unit_habit):
            if diagnostic := habit(tokens, index, expected):
                return diagnostic
        return error("syntax", f"expected {_sought(expected)}, not `{tokens[index].text}`", tokens[index].span)
    last = tokens[-1]
    if diagnostic := _keyword(tokens, index, expected):
        return diagnostic
    opener = _innermost_open(tokens, index)
    if opener is not None and TERMINALS[closer := _CLOSERS[tokens[opener].kind]] in expected:
        fix = Fix(f"add `{closer}`", (Edit(end_of(last.span), closer),))
        return error("syntax", f"this `{tokens[opener].text}` is never closed", tokens[opener].span, fix)
    return error("syntax", f"expected {_sought(expected)} after `{last.text}`", last.span)


def decimal_commas(tokens: Tokens) -> list[int]:
    """The indices of commas that stand, with no space, between whole numbers."""
    found: list[int] = []
    for index in range(1, len(tokens) - 1):
        before, comma, after = tokens[index - 1 : index + 2]
        tight = before.span[2:] == comma.span[:2] and comma.span[2:] == after.span[:2]
        if comma.kind == "," and tight and before.text.isdigit() and after.kind == "NUMBER" and "." not in after.text:
            found.append(index)
    return found


def decimal_comma_error(tokens: Tokens, commas: list[int]) -> Diagnostic:
    before, _, after = tokens[commas[0] - 1 : commas[0] + 2]
    span = joined(before.span, after.span)
    message = f"`{before.text},{after.text}` looks like a decimal comma; write `{before.text}.{after.text}`"
    edits = [Edit(tokens[index].span, ".") for index in commas]
    edits += [Edit(token.span, ",") for token in tokens if token.kind == ";"]
    fixes = [] if any(index + 2 in commas for index in commas) else [Fix("write decimal points", tuple(edits))]
    note = "for two numbers, put a space after the comma; thousands are grouped as `1_000`"
    return error("decimal-comma", message, span, *fixes, note=note)


def _keyword(tokens: Tokens, index: int, expected: set[str]) -> Diagnostic | None:
    first = tokens[0]
    if index > 1 or first.kind in STATEMENT_WORDS:
        return None
    meant = _FOREIGN_KEYWORDS.get(first.text) or closest(first.text, sorted(STATEMENT_WORDS))
    if first.kind == "NAME" and meant:
        return misspelt("syntax", f"`{first.text}` does not start a statement", first.span, meant)
    note = "a statement starts with a word such as `input`, `let`, `require` or `check`"
    if first.text in ("for", "while"):
        note = "repeat with `loop 100 { ... }` or `loop 100 until done { ... }`"
    elif first.kind == "if":
        note = "`if` chooses between values: `let y = if x > 0 then a else b`"
    return error("syntax", f"`{first.text}` does not start a statement", first.span, note=note)


def _decimal_comma(tokens: Tokens, index: int, expected: set[str]) -> Diagnostic | None:
    commas = decimal_commas(tokens)
    return decimal_comma_error(tokens, commas) if commas and tokens[index].kind in (",", ";") else None


def _reserved_word(tokens: Tokens, index: int, expected: set[str]) -> Diagnostic | None:
    token = tokens[index]
    if "NAME" not in expected or "MINUS" in expected:
        return None
    following = tokens[index + 1].kind if index + 1 < len(tokens) else ""
    in_unit = "NUMBER" in expected
    if in_unit and token.kind == "in" and following not in ("[", "{"):
        return error("spelling", "`in` is a keyword; the unit is `inch`", token.span, replacement(token.span, "inch"))
    if in_unit and token.kind == "%":
        return error("spelling", "the unit `%` is written `percent`", token.span, replacement(token.span, "percent"))
    if not in_unit and token.kind in RESERVED:
        return error("syntax", f"`{token.text}` is a keyword, so it cannot be a name", token.span)
    return None


def _operator_habit(tokens: Tokens, index: int, expected: set[str]) -> Diagnostic | None:
    token, previous = tokens[index], tokens[index - 1]
    if token.kind in ("if", "not") and previous.kind in BINARY_OPERATORS | {"not"}:
        span = joined(token.span, tokens[_expression_end(tokens, index)].span)
        fix = wrapping("add brackets", span, "(", ")")
        return error("spelling", f"`{token.text}` needs brackets after `{previous.text}`", span, fix)
    if token.kind == "=" and "COMPARE" in expected:
        return error("spelling", "a comparison is written `==`", token.span, replacement(token.span, "=="))
    if token.kind in _COMPARISONS and "AND" in expected:
        start = max((at for at in range(index) if tokens[at].kind in _COMPARISONS), default=index - 1) + 1
        middle = written(tokens[start:index])
        fix = Fix("join two comparisons with `and`", (Edit(end_of(previous.span), f" and {middle}"),))
        return error("spelling", "comparisons do not chain: write `a < x and x < b`", token.span, fix)
    if token.kind in ("+", "-", "%") and "_TO" in expected:
        start = _operand_start(tokens, index - 1)
        span = joined(tokens[start].span, previous.span)
        fix = wrapping("add brackets", span, "(", ")")
        return error("spelling", f"a conversion needs brackets before `{token.text}`", span, fix)
    if token.kind == "[" and previous.kind == ")" and "STAR" in expected:
        opener = _innermost_open(tokens, index - 1)
        if opener:
            span = joined(tokens[opener - 1].span, previous.span)
            return error("spelling", "a call needs brackets before a unit", span, wrapping("add them", span, "(", ")"))
    return None


def _unit_habit(tokens: Tokens, index: int, expected: set[str]) -> Diagnostic | None:
    token, previous = tokens[index], tokens[index - 1]
    if previous.kind not in OPERAND_ENDS or token.kind not in ("NAME", "(") or "STAR" not in expected:
        return None
    gap = Span(*previous.span[2:], *token.span[:2])
    if "PLUS" not in expected:
        return error("spelling", "units are multiplied with `*`", token.span, Fix("write `*`", (Edit(gap, "*"),)))
    multiply = Fix("multiply", (Edit(gap, " * "),))
    if previous.kind != "NUMBER" or token.kind != "NAME":
        return error("syntax", f"expected an operator before `{token.text}`", token.span, multiply)
    end = index
    # The unit runs as far as it is written without spaces: in `9.81 m/s^2 * t`, the `t` is not part of it.
    while end + 1 < len(tokens) and tokens[end + 1].span[:2] in (tokens[end].span[2:], tokens[end].span[:2]):
        kind = tokens[end + 1].kind
        if kind not in ("NAME", "NUMBER", "*", "/", "^") and (tokens[end].kind, kind) != ("^", "-"):
            break
        end += 1
    while tokens[end].kind not in ("NAME", "NUMBER"):
        end -= 1
    unit = "".join(part.text for part in tokens[index : end + 1])
    span = joined(token.span, tokens[end].span)
    fix = Fix(f"write `[{unit}]`", (Edit(joined(gap, span), f" [{unit}]"),))
    message = f"a unit goes in square brackets, `{previous.text} [{unit}]`, and a product needs `*`"
    return error("spelling", message, span, fix, multiply)


def _innermost_open(tokens: Tokens, end: int) -> int | None:
    stack = []
    for index in range(end):
        if tokens[index].kind in _CLOSERS:
            stack.append(index)
        elif tokens[index].kind in _CLOSERS.values() and stack:
            stack.pop()
    return stack[-1] if stack else None


def _expression_end(tokens: Tokens, start: int) -> int:
    depth = open_ifs = 0
    for index in range(start, len(tokens)):
        kind = tokens[index].kind
        depth += (kind in _CLOSERS) - (kind in _CLOSERS.values())
        open_ifs += (kind == "if") - (kind == "else")
        ends = kind in (",", ":", "STRING", "OPEN", "in", "within", "until") or (kind == "then" and not open_ifs)
        if depth < 0 or open_ifs < 0 or (depth == 0 and ends):
            return index - 1
    return len(tokens) - 1


def _operand_start(tokens: Tokens, end: int) -> int:
    boundaries = _COMPARISONS | STATEMENT_WORDS | {"=", ",", "and", "or", "not", "if", "then", "else", "until"}
    depth = 0
    for index in range(end, -1, -1):
        kind = tokens[index].kind
        depth += (kind in _CLOSERS.values()) - (kind in _CLOSERS)
        if depth < 0 or (depth == 0 and kind in boundaries):
            return index + 1
    return 0


def _sought(expected: set[str]) -> str:
    if {"NAME", "NUMBER"} <= expected:
        return "a value" if "MINUS" in expected else "a unit"
    if "NAME" in expected:
        return "a name"
    if "NUMBER" in expected:
        return "a number"
    if "LBRACE" in expected:
        return "a range such as `[0, 1]` or a set such as `{1, 2}`"
    if {"_IN", "$END"} <= expected:
        expected = expected - {"_IN"}
    return " or ".join(text for terminal, text in _SOUGHT.items() if terminal in expected) or "`(`"
