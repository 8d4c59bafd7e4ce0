"""Says why a statement did not parse, in terms of what its author probably meant."""

import re
from collections.abc import Sequence

from aporia.frontends.ap.syntax.grammar import Expected
from aporia.frontends.ap.syntax.tokens import BINARY_OPERATORS, OPERAND_ENDS, RESERVED, STATEMENT_WORDS, Token, written
from aporia.source.diagnostics import Diagnostic, Fix, closest, error, misspelt, replacement, wrapping
from aporia.source.edits import Edit
from aporia.source.spans import Span, end_of, joined

Tokens = Sequence[Token]

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "~"}
_FOREIGN_KEYWORDS = {"var": "let", "const": "let", "def": "fn", "function": "fn", "assert": "require", "param": "input"}
_FOREIGN_KEYWORDS |= {"import": "use", "include": "use"}
_SOUGHT = {"then": "`then`", "else": "`else`", "in": "`in`", "OPEN": "`{`", ",": "`,`", ")": "`)`", "]": "`]`"}
_SOUGHT |= {"}": "`}`", "END": "the end of the statement"}
# Shown when a statement's own frame is wrong, as opposed to an expression in it.
_FORMS = {
    "model": 'a model is written `model name "title" { ... }`, with one word for its name',
    "input": "an input is written `input x : unit in [lo, hi]`, one to a statement; a fixed value is a `let`",
    "output": "an `output y : unit` is supplied by outside code; a value that the model computes is a `let`",
    "let": "a value is written `let y = ...`, and a function `fn f(a, b) = ...`",
    "state": "a state needs its first value: `state s = 0 [m]`",
    "fn": "a function is `fn f(a, b) = a * b` or `fn f(a, b) { ... return c }`; each call gives its parameters units",
    "loop": "a loop is written `loop 100 { ... }`, or with a cap and a condition: `loop 100 until done { ... }`",
    "use": 'a library is read with `use "steps.ap"`, or for some of its names `use "steps.ap" (rk4, g)`',
    "unit": "a unit is made with `unit USD` or `unit bbl = 158.987 [L]`",
    "advance": "a state is changed with `advance s = s + ...`",
    "check": "`check` takes a relation, such as `monotone_up(y wrt x)`; a condition needs `require`",
}
_IF_FORM = "`if` chooses between values: `let y = if x > 0 then a else b`"


def explain(tokens: Tokens, index: int) -> Diagnostic:
    """`index` is that of the first token that the grammar cannot take."""
    expected = Expected(tokens[:index])
    if index < len(tokens):
        for habit in _HABITS:
            if diagnostic := habit(tokens, index, expected):
                return diagnostic
        message = f"expected {_sought(expected)}, not `{tokens[index].text}`"
        return error("syntax", message, tokens[index].span, note=_advice(tokens, index, expected))
    last = tokens[-1]
    if diagnostic := _keyword(tokens, index, expected) or _percent_sign(tokens, index, expected):
        return diagnostic
    opener = _innermost_open(tokens, index)
    if opener is not None and (closer := _CLOSERS[tokens[opener].kind]) in expected:
        fix = Fix(f"add `{closer}`", (Edit(end_of(last.span), closer),))
        return error("syntax", f"this `{tokens[opener].text}` is never closed", tokens[opener].span, fix)
    message = f"expected {_sought(expected)} after `{last.text}`"
    return error("syntax", message, last.span, note=_advice(tokens, index, expected))


def decimal_commas(tokens: Tokens) -> list[int]:
    """The indices of commas that stand, with no space, between whole numbers."""
    found: list[int] = []
    for index in [index for index, token in enumerate(tokens[1:-1], 1) if token.kind == ","]:
        before, comma, after = tokens[index - 1 : index + 2]
        tight = before.span.end == comma.span.start and comma.span.end == after.span.start
        if tight and before.text.isdigit() and after.kind == "NUMBER" and "." not in after.text:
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
    if all(
        _may_group_thousands(tokens[index - 1].text, tokens[index + 1].text, index - 2 in commas) for index in commas
    ):
        message = f"`{before.text},{after.text}` could group thousands or be a decimal comma"
        fixes.insert(0, Fix("group thousands with `_`", tuple(Edit(tokens[index].span, "_") for index in commas)))
    return error("decimal-comma", message, span, *fixes, note=note)


def _may_group_thousands(before: str, after: str, follows_comma: bool) -> bool:
    return len(after) == 3 and after.isdigit() and len(before) <= 3 and (follows_comma or before[0] != "0")


def _advice(tokens: Tokens, index: int, expected: Expected) -> str:
    """How the thing that the author was writing is written."""
    keyword = tokens[0].kind
    kind = tokens[index].kind if index < len(tokens) else ""
    in_expression = any(token.kind == "=" for token in tokens[:index])
    if kind in ("if", "else") or "then" in expected or "else" in expected:
        return _IF_FORM
    if kind == "wrt" and keyword != "check":
        return "a relation follows `check`, as in `check monotone_up(y wrt x)`"
    if kind == "in" and in_expression:
        return "a value is converted with `to`, as in `d to ft`"
    if kind == "STRING" and keyword == "input" and "NUMBER" in expected and "-" in expected:
        return "a set holds numbers; give each case one, as in `{1, 2}`"
    if kind == ":" and _innermost_open(tokens, index) is not None:
        return "a part of an array is written `u[1..3]`, with both ends included"
    if kind == "..":
        return "a run such as `0..n` stands in square brackets or after `for i in`; a range is written `[lo, hi]`"
    return "" if in_expression else _FORMS.get(keyword, "")


def _keyword(tokens: Tokens, index: int, expected: Expected) -> Diagnostic | None:
    first = tokens[0]
    if index > 1 or first.kind in STATEMENT_WORDS:
        return None
    following = [token.kind for token in tokens[1:]]
    if first.kind == "NAME" and following[:1] == ["("] and "=" in following:
        return error("spelling", "this needs `fn` before it", first.span, wrapping("add `fn`", first.span, "fn ", ""))
    if first.kind == "NAME" and following[1:2] == ["="] and following[0] in BINARY_OPERATORS:
        sign = tokens[1].text
        message = f"there is no `{sign}=`; a `state` changes with `advance {first.text} = {first.text} {sign} ...`"
        return error("spelling", message, joined(tokens[1].span, tokens[2].span))
    meant = _FOREIGN_KEYWORDS.get(first.text) or closest(first.text, sorted(STATEMENT_WORDS))
    if first.kind == "NAME" and meant:
        return misspelt("syntax", f"`{first.text}` does not start a statement", first.span, meant)
    note = "a statement starts with a word such as `input`, `let`, `require` or `check`"
    if first.text in ("for", "while", "do", "repeat", "until"):
        note = _FORMS["loop"]
        if first.text == "for":
            note += "; `loop 100 as k` counts the passes"
    elif first.kind == "if":
        note = _IF_FORM
    elif first.text == "print":
        note = "every `let` that nothing reads is a result, and `aporia eval` prints the values"
    return error("syntax", f"`{first.text}` does not start a statement", first.span, note=note)


def _decimal_comma(tokens: Tokens, index: int, expected: Expected) -> Diagnostic | None:
    commas = decimal_commas(tokens)
    return decimal_comma_error(tokens, commas) if commas and tokens[index].kind in (",", ";") else None


def _percent_sign(tokens: Tokens, index: int, expected: Expected) -> Diagnostic | None:
    if index > 1 and tokens[index - 1].kind == "%" and tokens[index - 2].kind == "NUMBER":
        number, sign = tokens[index - 2 : index]
        fix = replacement(joined(number.span, sign.span), f"({number.text} / 100)")
        message = f"`%` is the remainder; a share is `{number.text} / 100` or `{number.text} [percent]`"
        return error("spelling", message, sign.span, fix)
    for at in (index, index - 2):
        words = [token.kind for token in tokens[max(at, 0) : at + 3]]
        if words == ["%", "NAME", "NAME"]:
            message = "`%` is the remainder; a comment starts with `#`"
            return error("spelling", message, tokens[at].span, replacement(tokens[at].span, "#"))
    return None


def _open_range(tokens: Tokens, index: int, expected: Expected) -> Diagnostic | None:
    """`(0, 1]` and its like."""
    start = next((at + 1 for at in range(index) if tokens[at].kind == "in"), None)
    if start is None or (tokens[index].kind, index == start) not in (("(", True), (")", False)):
        return None
    if index > start and _innermost_open(tokens, index) != start:
        return None
    note = "to leave an end out, move it a little, or compare with `<` in an `assume` or a `require`"
    return error("spelling", "a range includes both its ends, and is written `[lo, hi]`", tokens[index].span, note=note)


def _reserved_word(tokens: Tokens, index: int, expected: Expected) -> Diagnostic | None:
    token = tokens[index]
    if "NAME" not in expected or "-" in expected:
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


def _operator_habit(tokens: Tokens, index: int, expected: Expected) -> Diagnostic | None:
    token, previous = tokens[index], tokens[index - 1]
    if token.kind in ("if", "not") and previous.kind in BINARY_OPERATORS | {"not"}:
        span = joined(token.span, tokens[_expression_end(tokens, index)].span)
        fix = wrapping("add brackets", span, "(", ")")
        return error("spelling", f"`{token.text}` needs brackets after `{previous.text}`", span, fix)
    if token.kind == "^" and "*" in expected and "+" not in expected:
        return error("syntax", "a unit's power is one number, as in `m^2` or `m^(1/2)`", token.span)
    if token.text in ("elif", "elseif", "elsif") and "else" in expected:
        return error("spelling", f"`{token.text}` is written `else if`", token.span, replacement(token.span, "else if"))
    if token.kind == "=" and "==" in expected:
        return error("spelling", "a comparison is written `==`", token.span, replacement(token.span, "=="))
    if token.kind in _COMPARISONS and "and" in expected:
        start = max((at for at in range(index) if tokens[at].kind in _COMPARISONS), default=index - 1) + 1
        middle = written(tokens[start:index])
        fix = Fix("join two comparisons with `and`", (Edit(end_of(previous.span), f" and {middle}"),))
        return error("spelling", "comparisons do not chain: write `a < x and x < b`", token.span, fix)
    if token.kind in ("+", "-", "%") and "to" in expected:
        start = _operand_start(tokens, index - 1)
        span = joined(tokens[start].span, previous.span)
        fix = wrapping("add brackets", span, "(", ")")
        return error("spelling", f"a conversion needs brackets before `{token.text}`", span, fix)
    return None


def _unit_habit(tokens: Tokens, index: int, expected: Expected) -> Diagnostic | None:
    token, previous = tokens[index], tokens[index - 1]
    if previous.kind not in OPERAND_ENDS or token.kind not in ("NAME", "(") or "*" not in expected:
        return None
    if tokens[0].kind == "loop" and (previous.text == "until" or token.text == "times"):
        return None
    gap = Span(*previous.span.end, *token.span.start)
    if "+" not in expected:
        divisor = index - (3 if tokens[index - 2].kind == "^" else 1)
        if token.kind == "NAME" and tokens[divisor].kind == "NAME" and tokens[divisor - 1].kind == "/":
            # In `W/m^2 K`, the kelvin divides too.
            fix = Fix("write `/`", (Edit(gap, "/"),))
            return error("spelling", "each unit that divides needs its own `/`, as in `J/kg/K`", token.span, fix)
        return error("spelling", "units are multiplied with `*`", token.span, Fix("write `*`", (Edit(gap, "*"),)))
    multiply = Fix("multiply", (Edit(gap, " * "),))
    if previous.kind == token.kind == "NAME":
        note = f"a product needs `*`, and a call needs brackets: `{previous.text}({token.text})`"
        return error("syntax", f"expected an operator before `{token.text}`", token.span, multiply, note=note)
    if previous.kind != "NUMBER" or token.kind != "NAME" or token.text in ("pi", "π"):
        return error("syntax", f"expected an operator before `{token.text}`", token.span, multiply)
    if diagnostic := _power_of_ten(tokens, index):
        return diagnostic
    if tokens[0].kind == "input":  # its unit stands once, after its name
        return None
    end = index
    # The unit runs as far as it is written without spaces: in `9.81 m/s^2 * t`, the `t` is not part of it.
    while end + 1 < len(tokens) and tokens[end + 1].span.start in (tokens[end].span.end, tokens[end].span.start):
        kind = tokens[end + 1].kind
        if kind not in ("NAME", "NUMBER", "*", "/", "^") and (tokens[end].kind, kind) != ("^", "-"):
            break
        end += 1
    while tokens[end].kind not in ("NAME", "NUMBER"):
        end -= 1
    unit = "".join(part.text for part in tokens[index : end + 1])
    span = joined(token.span, tokens[end].span)
    fix = Fix(f"write `[{unit}]`", (Edit(joined(gap, span), f" [{unit}]"),))
    if end == index and gap.start == gap.end:  # `2x`
        message = f"a product needs `*`, `{previous.text} * {unit}`, and a unit goes in square brackets"
        return error("spelling", message, span, multiply, fix)
    message = f"a unit goes in square brackets, `{previous.text} [{unit}]`, and a product needs `*`"
    return error("spelling", message, span, fix, multiply)


_HABITS = (_keyword, _decimal_comma, _reserved_word, _percent_sign, _open_range, _operator_habit, _unit_habit)


def _power_of_ten(tokens: Tokens, index: int) -> Diagnostic | None:
    """Fortran's `1.5d-3`, and `1.5 x 10^3` as it is typed in a paper."""
    number = tokens[index - 1]
    for end in range(index + 1, min(index + 5, len(tokens)) + 1):
        if match := re.fullmatch(r"[\d.]+(?:[dD]| ?[xX] ?10\^)([-+]?\d+)", written(tokens[index - 1 : end])):
            span, meant = joined(number.span, tokens[end - 1].span), f"{number.text}e{match[1]}"
            return error("spelling", f"a power of ten is written `{meant}`", span, replacement(span, meant))
    return None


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
        ends = kind in (",", ":", "STRING", "OPEN", "in", "within", "until", "for", "as") or (
            kind == "then" and not open_ifs
        )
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


def _sought(expected: Expected) -> str:
    if "NAME" in expected and "NUMBER" in expected:
        return "a value" if "-" in expected else "a unit"
    if "NAME" in expected:
        return "a name"
    if "NUMBER" in expected:
        return "a number"
    if "{" in expected:
        return "a range such as `[0, 1]` or a set such as `{1, 2}`"
    if "=" in expected:
        return "`=`"
    sought = [text for kind, text in _SOUGHT.items() if kind in expected and not (kind == "in" and "END" in expected)]
    return " or ".join(sought) or ("a range such as `[0, 1]`" if "[" in expected else "`(`")
