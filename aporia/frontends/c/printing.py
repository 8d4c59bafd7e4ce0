"""A term as C writes it."""

import math
import re
from collections.abc import Sequence

from aporia.frontends.printing import INFIX, Printed, Strength, TermPrinter
from aporia.ir.formats import F32
from aporia.ir.operators import LIBRARY
from aporia.ir.terms import Term
from aporia.records import record
from aporia.source.numerals import number

# The function of <math.h> for each operation that has one.
FUNCTIONS = {
    **{name: library.c for name, library in LIBRARY.items() if library.c},
    **{name: name for name in ("sqrt", "floor", "ceil", "round", "trunc", "copysign", "fma")},
    **{"abs": "fabs", "min": "fmin", "max": "fmax"},
}
# The signs of each strength, the loosest first. Those of bits and shifts are always put in brackets.
_SIGNS = (
    (Strength.LOOSEST, r"[?,^]|<<|>>|(?<![&|])[&|](?![&|])|(?<![<>=!])=(?!=)"),
    (Strength.OR, r"\|\|"),
    (Strength.AND, r"&&"),
    (Strength.COMPARISON, r"[<>=]"),
    (Strength.SUM, r".[-+]"),
    (Strength.PRODUCT, r".[*/%]"),
    (Strength.UNARY, r"^[-+*!~]|^#."),
)


@record
class CPrinter(TermPrinter):
    """With no `suffix`, for a reader. With one, for a compiler: "" for doubles, and "f" for floats."""

    suffix: str | None = None

    infix = INFIX | {"and": ("&&", Strength.AND), "or": ("||", Strength.OR)}
    power = ""

    def printed(self, term: Term) -> Printed:
        if term.op == "source" and self.suffix is not None and term.text.isdigit():
            return self.number(Term("number", value=float(term.text)))  # lest a quotient become one of integers
        return super().printed(term)

    def operation(self, op: str, operands: Sequence[Printed]) -> Printed:
        if op == "pow" and re.fullmatch(r"2(\.0f?)?", operands[1].text) and operands[0].text.isidentifier():
            return super().operation("mul", [operands[0], operands[0]])
        if op in ("pow", "mod"):
            return self.call(op, operands)
        if op in ("not", "f32"):
            return Printed(("!" if op == "not" else "(float) ") + operands[0].at(Strength.ATOM), Strength.UNARY)
        return super().operation(op, operands)

    def call(self, function: str, operands: Sequence[Printed]) -> Printed:
        name = FUNCTIONS[function] + (self.suffix or "") if function in FUNCTIONS else function
        return super().call({"finite": "isfinite", "mod": "fmod"}.get(name, name), operands)

    def number(self, term: Term) -> Printed:
        if math.isfinite(term.value):
            text = term.text or number(F32.shortest(term.value) if self.suffix else term.value)
            if self.suffix is not None:
                text += (".0" if text.lstrip("-").isdigit() else "") + self.suffix
        else:
            text = str(term.value).replace("inf", "INFINITY").replace("nan", "NAN")
        return Printed(text, Strength.UNARY if text[0] == "-" else Strength.ATOM)

    def choice(self, condition: Printed, then: Printed, otherwise: Printed) -> Printed:
        return Printed(f"{condition.at(Strength.OR)} ? {then.at(Strength.OR)} : {otherwise.text}", Strength.LOOSEST)

    def binding_of(self, text: str) -> int:
        outer = re.sub(r"\b\d[\d.]*[eEpP][-+]|->", "0", text)
        while (shorter := re.sub(r"\([^()]*\)|\[[^][]*\]", "#", outer)) != outer:
            outer = shorter
        return next((strength for strength, signs in _SIGNS if re.search(signs, outer)), Strength.ATOM)
