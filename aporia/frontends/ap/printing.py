"""A term as the language writes it."""

import math
from typing import ClassVar

from aporia.frontends.ap.syntax.lines import Context, read_line
from aporia.frontends.ap.syntax.tokens import OPERAND_ENDS
from aporia.frontends.printing import INFIX, Printed, Strength, TermPrinter
from aporia.ir.terms import Term
from aporia.source.numerals import number
from aporia.source.spans import split_lines

# How tightly each token binds.
BINDING = dict(INFIX.values()) | {
    "if": Strength.LOOSEST,
    "not": Strength.NOT,
    "~": Strength.COMPARISON,
    "to": Strength.CONVERSION,
    "@": Strength.PRODUCT,
    "^": Strength.POWER,
}


class ModelPrinter(TermPrinter):
    infix: ClassVar = INFIX | {"near": ("~", Strength.COMPARISON)}
    power = "^"

    def printed(self, term: Term) -> Printed:
        if term.op == "div" and term.args[1].op == "number" and term.args[1].unit:  # `1 / 2 [m]` has two readings
            return self.operation("div", [self.printed(term.args[0]), Printed(self.spell(term.args[1], Strength.ATOM))])
        return super().printed(term)

    def number(self, term: Term) -> Printed:
        text = term.text or ("(0 * inf)" if math.isnan(term.value) else number(term.value))
        if term.unit:
            return Printed(f"{text} [{term.unit}]", Strength.UNARY)
        return Printed(text, Strength.UNARY if text[0] == "-" else Strength.ATOM)

    def choice(self, condition: Printed, then: Printed, otherwise: Printed) -> Printed:
        return Printed(
            f"if {condition.at(Strength.OR)} then {then.at(Strength.OR)} else {otherwise.text}", Strength.LOOSEST
        )

    def binding_of(self, text: str) -> int:
        """That of the loosest operator outside all brackets."""
        binding, depth, last = Strength.ATOM, 0, ""
        for line in split_lines(text):
            for piece in read_line(line, Context(last=last or "=", brackets=1)).pieces:
                for kind in (token.kind for token in piece.tokens):
                    depth += (kind in ("(", "[")) - (kind in (")", "]"))
                    if depth == 0:
                        is_sign = kind in ("+", "-") and last not in OPERAND_ENDS
                        binding = min(binding, Strength.UNARY if is_sign else BINDING.get(kind, Strength.ATOM))
                    last = kind
        return binding


spell = ModelPrinter().spell
