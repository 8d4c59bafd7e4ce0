"""A term as Python writes it."""

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import field

from aporia.frontends.editing import ARRAY, REDUCTIONS, Spelling
from aporia.frontends.printing import INFIX, Printed, Strength, TermPrinter
from aporia.ir.terms import Term, apply, name
from aporia.records import record
from aporia.source.numerals import number

SYMBOLS: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Mod: "mod", ast.Pow: "pow"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Eq: "eq", ast.Gt: "gt", ast.GtE: "ge", ast.NotEq: "ne"},
    **{ast.And: "and", ast.Or: "or"},
}


def _bare(function: str) -> str:
    return {"ln": "log", "finite": "isfinite", "near": "isclose"}.get(function, function)


@record
class PythonPrinter(TermPrinter):
    function: Callable[[str], str] = _bare  # how the file calls an operation
    is_for_arrays: bool = False
    has_points: bool = False  # whole numbers are written as `2.0`
    with_numpy: "PythonPrinter | None" = None  # for whole arrays, if the function has NumPy
    spelling: Spelling = field(default_factory=Spelling)

    power = " ** "

    def printed(self, term: Term) -> Printed:
        op, args = term.op, term.args
        match op:
            case "call" if term.text in REDUCTIONS and term.text != "len" and not self.is_for_arrays:
                return self.with_numpy.printed(term) if self.with_numpy else self._by_elements(term)
            case "call" if term.text in ("largest", "smallest"):
                return self._extreme(term)
            case "div" | "pow" if self.spelling.never_raises and (op == "pow" or not _is_number(args[1])):
                term = Term("call", args, "divide" if op == "div" else "power")
            case "pow" if args[1].op == "number":  # with no point, and no brackets for its sign
                return self.operation(op, [self.printed(args[0]), Printed(PythonPrinter().spell(args[1]))])
            case "min" if self.is_for_arrays and args[0].op == "max":
                term = Term("call", (*args[0].args, args[1]), "clip")
            case "if" | "min" | "max" if not self.is_for_arrays:
                term = term.with_args(*map(as_float, args))
            case "and" | "or" if self.is_for_arrays:
                left, right = (self.spell(arg, Strength.SUM) for arg in args)
                return Printed(f"{left} {'&' if op == 'and' else '|'} {right}", Strength.COMPARISON)
            case "scalar":  # the number in an array of no dimensions, and any other array as it is
                return Printed(f"{self.spell(args[0], Strength.ATOM)}[()]")
            case "besseli" | "besselk" | "besselie" | "besselke" if args[0].op == "number" and args[0].value in (0, 1):
                term = Term("call", args[1:], f"{op[6]}{args[0].value:.0f}{op[7:]}")
        return super().printed(term)

    def number(self, term: Term) -> Printed:
        text = term.text or (number(term.value) if math.isfinite(term.value) else f'float("{term.value}")')
        if self.has_points and text.lstrip("-").isdigit():
            text += ".0"
        return Printed(text, Strength.UNARY if text[0] == "-" else Strength.ATOM)

    def choice(self, condition: Printed, then: Printed, otherwise: Printed) -> Printed:
        if self.is_for_arrays:
            return self.call("where", (condition, then, otherwise))
        return Printed(f"{then.at(Strength.OR)} if {condition.at(Strength.OR)} else {otherwise.text}", Strength.LOOSEST)

    def call(self, function: str, operands: Sequence[Printed]) -> Printed:
        return super().call(self.function(function), operands)

    def binding_of(self, text: str) -> int:
        try:
            return binding_of(ast.parse(text, mode="eval").body)
        except SyntaxError:
            return Strength.LOOSEST

    def _extreme(self, term: Term) -> Printed:
        """Of a NumPy array."""
        printed = super().printed(term)
        if self.spelling.allows_infinity:
            printed = Printed(f"{self.function('nan_to_num')}({printed.text}, posinf=0, neginf=0)")
        if self.spelling.allows_empty:
            array = next(each for each in term.parts() if each.unit == ARRAY)
            # As a float, since a difference of unsigned integers would wrap around.
            return Printed(f"1.0 * {printed.text} if {self.function('size')}({array.text}) else 0", Strength.LOOSEST)
        return printed

    def _by_elements(self, reduction: Term) -> Printed:
        """For lists, as a generator."""
        function, element = reduction.text, reduction.args[0]
        inner = [each for each in element.parts() if each.op == "call" and each.text in REDUCTIONS]
        element = element.replaced({each: Term("source", text=self.spell(each)) for each in inner})
        arrays = [each for each in element.parts() if each.unit == ARRAY]
        if not arrays:  # as in a region's condition, which names its arrays as the contract does
            return super().printed(reduction)
        if function == "norm":
            return self.printed(apply("sqrt", Term("call", (apply("pow", element, Term("number", value=2)),), "sum")))
        if function == "mean":
            return self.printed(apply("div", Term("call", (element,), "sum"), Term("call", (arrays[0],), "len")))
        names = {
            each: name(f"{each.text[0]}{'ij'[place]}" if each.text.isidentifier() else "each")
            for place, each in enumerate(arrays)
        }
        source = arrays[0].text if len(arrays) == 1 else f"zip({', '.join(each.text for each in arrays)})"
        generator = f"{self.spell(element.replaced(names))} for {', '.join(map(repr, names.values()))} in {source}"
        values = source if element in names else generator
        if function == "sum":
            return Printed(f"sum({values})")
        if (self.spelling.allows_empty or self.spelling.allows_infinity) and element not in names:
            values = f"({values})"
        if self.spelling.allows_infinity:
            values = f"filter({self.function('isfinite')}, {values})"
        default = ", default=0" if self.spelling.allows_empty else ""
        return Printed(f"{'max' if function == 'largest' else 'min'}({values}{default})")


def _is_number(term: Term) -> bool:
    return term.op == "number" or (term.op == "source" and term.text.replace(".", "").isdigit())


def as_float(term: Term) -> Term:
    """A whole number that may become a result is written as `1.0`, or the result would be an `int`."""
    if term.op in ("number", "source") and (text := term.text or number(term.value)).lstrip("-").isdigit():
        return Term("number", text=f"{text}.0", value=float(text))
    return term


def binding_of(node: ast.AST) -> int:
    match node:
        case ast.BinOp(op=symbol) | ast.BoolOp(op=symbol) | ast.Compare(ops=[symbol, *_]):
            return Strength.POWER if isinstance(symbol, ast.Pow) else INFIX[SYMBOLS.get(type(symbol), "eq")][1]
        case ast.UnaryOp(op=symbol):
            return Strength.NOT if isinstance(symbol, ast.Not) else Strength.UNARY
        case ast.IfExp() | ast.Lambda() | ast.NamedExpr():
            return Strength.LOOSEST
    return Strength.ATOM
