"""A term as the language writes it, with the brackets that it needs."""

import math

from aporia.frontends.ap.syntax.lines import Context, read_line
from aporia.frontends.ap.syntax.tokens import OPERAND_ENDS
from aporia.frontends.seam import Term
from aporia.ir.operators import OPERATORS
from aporia.source.numerals import number
from aporia.source.spans import split_lines

# How tightly each form binds. Calls, names and numbers are atoms.
LOOSEST, COMPARISON, SUM, PRODUCT, UNARY, POWER, ATOM = 0, 4, 6, 7, 8, 9, 10
BINDING = {
    **{"if": LOOSEST, "or": 1, "and": 2, "not": 3, "to": 5, "^": POWER},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "~"), COMPARISON),
    **dict.fromkeys("+-", SUM),
    **dict.fromkeys("*/%@", PRODUCT),
}


def spell(term: Term, needed: int = LOOSEST) -> str:
    """In brackets if it binds less tightly than its place needs."""
    text, binding = _spelled(term)
    return f"({text})" if binding < needed else text


def _spelled(term: Term) -> tuple[str, int]:
    op, args = term.op, term.args
    match op:
        case "name" | "input":
            return term.text, ATOM
        case "source":
            return term.text, _binding_of(term.text)
        case "number":
            text = term.text or ("(0 * inf)" if math.isnan(term.value) else number(term.value))
            return text + f" [{term.unit}]" * bool(term.unit), UNARY if text[0] == "-" or term.unit else ATOM
        case "if" | "select":
            return f"if {spell(args[0], 1)} then {spell(args[1], 1)} else {spell(args[2])}", LOOSEST
        case "neg":
            return "-" + spell(args[0], POWER), UNARY
        case "not":
            return "not " + spell(args[0], BINDING[op]), BINDING[op]
        case "pow":
            return f"{spell(args[0], ATOM)}^{spell(args[1], POWER)}", POWER
    symbol = "" if op == "call" else OPERATORS[op].symbol
    if not symbol:
        return f"{term.text or op}({', '.join(map(spell, args))})", ATOM
    binding = BINDING[symbol]
    right = spell(args[1], binding + 1)
    # `1 - -2` is hard to read, and `1 / 2 [m]` has two readings.
    if (binding >= SUM and right[0] == "-") or (op == "div" and args[1].op == "number" and args[1].unit):
        right = f"({right})"
    return f"{spell(args[0], binding + (binding == COMPARISON))} {symbol} {right}", binding


def _binding_of(text: str) -> int:
    """That of the loosest operator outside all brackets."""
    binding, depth, last = ATOM, 0, ""
    for line in split_lines(text):
        for piece in read_line(line, Context(last=last or "=", brackets=1)).pieces:
            for kind, _, _ in piece.tokens:
                depth += (kind in ("(", "[")) - (kind in (")", "]"))
                if depth == 0:
                    is_sign = kind in ("+", "-") and last not in OPERAND_ENDS
                    binding = min(binding, UNARY if is_sign else BINDING.get(kind, ATOM))
                last = kind
    return binding
