"""A term as Python writes it, with the brackets that it needs."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass

from aporia.frontends.editing import ARRAY, REDUCTIONS
from aporia.ir.terms import Term, apply, name
from aporia.source.numerals import number

# How tightly each form binds. Calls, names and numbers are atoms.
LOOSEST, OR, AND, NOT, COMPARISON, SUM, PRODUCT, UNARY, POWER, ATOM = range(10)
SYMBOLS: dict[type[ast.AST], tuple[str, str, int]] = {  # the operation, its symbol and its binding
    **{ast.Add: ("add", "+", SUM), ast.Sub: ("sub", "-", SUM), ast.Pow: ("pow", "**", POWER)},
    **{ast.Mult: ("mul", "*", PRODUCT), ast.Div: ("div", "/", PRODUCT), ast.Mod: ("mod", "%", PRODUCT)},
    **{ast.Lt: ("lt", "<", COMPARISON), ast.LtE: ("le", "<=", COMPARISON), ast.Eq: ("eq", "==", COMPARISON)},
    **{ast.Gt: ("gt", ">", COMPARISON), ast.GtE: ("ge", ">=", COMPARISON), ast.NotEq: ("ne", "!=", COMPARISON)},
    **{ast.And: ("and", "and", AND), ast.Or: ("or", "or", OR)},
}
_BY_OPERATION = {operation: (symbol, binding) for operation, symbol, binding in SYMBOLS.values()}


def _bare(function: str) -> str:
    return {"ln": "log", "finite": "isfinite", "near": "isclose"}.get(function, function)


@dataclass(frozen=True)
class Printer:
    function: Callable[[str], str] = _bare  # how the file calls an operation
    is_for_arrays: bool = False
    has_points: bool = False  # whole numbers are written as `2.0`
    with_numpy: "Printer | None" = None  # for whole arrays, if the function has NumPy

    def spell(self, term: Term, needed: int = LOOSEST) -> str:
        """In brackets if it binds less tightly than its place needs."""
        text, binding = self._spelled(term)
        return f"({text})" if binding < needed else text

    def _spelled(self, term: Term) -> tuple[str, int]:
        op, args = term.op, term.args
        match op:
            case "name":
                return term.text, ATOM
            case "source":
                return term.text, _binding_of(term.text)
            case "number":
                text = term.text or (number(term.value) if math.isfinite(term.value) else f'float("{term.value}")')
                return text + ".0" * (self.has_points and text.lstrip("-").isdigit()), UNARY if text[0] == "-" else ATOM
            case "if" | "select" if self.is_for_arrays:
                return self._call("where", args)
            case "if" | "select":
                return f"{self.spell(args[1], OR)} if {self.spell(args[0], OR)} else {self.spell(args[2])}", LOOSEST
            case "call" if term.text in REDUCTIONS and term.text != "len" and not self.is_for_arrays:
                return self.with_numpy._spelled(term) if self.with_numpy else self._by_elements(term)
            case "neg":
                return "-" + self.spell(args[0], POWER), UNARY
            case "not":
                return "not " + self.spell(args[0], NOT), NOT
            case "pow":
                exponent = Printer().spell(args[1]) if args[1].op == "number" else self.spell(args[1], POWER)
                return f"{self.spell(args[0], ATOM)} ** {exponent}", POWER
            case "min" if self.is_for_arrays and args[0].op == "max":
                return self._call("clip", (*args[0].args, args[1]))
            case "besseli" | "besselk" | "besselie" | "besselke" if args[0].op == "number" and args[0].value in (0, 1):
                return self._call(f"{op[6]}{args[0].value:.0f}{op[7:]}", args[1:])
        if op not in _BY_OPERATION:
            return self._call(term.text if op == "call" else op, args)
        symbol, binding = _BY_OPERATION[op]
        right = self.spell(args[1], binding + 1)
        right = f"({right})" if binding >= SUM and right[0] == "-" else right
        return f"{self.spell(args[0], binding + (binding == COMPARISON))} {symbol} {right}", binding

    def _by_elements(self, reduction: Term) -> tuple[str, int]:
        """For lists, as a generator."""
        function, (element,) = reduction.text, reduction.args
        arrays = [each for each in element.parts() if each.unit == ARRAY]
        if function == "norm":
            return self._spelled(apply("sqrt", Term("call", (apply("pow", element, Term("number", value=2)),), "sum")))
        if function == "mean":
            return self._spelled(apply("div", Term("call", (element,), "sum"), Term("call", (arrays[0],), "len")))
        names = {
            each: name(f"{each.text[0]}{'ij'[place]}" if each.text.isidentifier() else "each")
            for place, each in enumerate(arrays)
        }
        source = arrays[0].text if len(arrays) == 1 else f"zip({', '.join(each.text for each in arrays)})"
        generator = f"{self.spell(element.replaced(names))} for {', '.join(map(repr, names.values()))} in {source}"
        return f"{'max' if function == 'largest' else function}({source if element in names else generator})", ATOM

    def _call(self, function: str, args: tuple[Term, ...]) -> tuple[str, int]:
        return f"{self.function(function)}({', '.join(map(self.spell, args))})", ATOM


def binding_of(node: ast.AST) -> int:
    match node:
        case ast.BinOp(op=symbol) | ast.BoolOp(op=symbol) | ast.Compare(ops=[symbol, *_]):
            return SYMBOLS.get(type(symbol), ("", "", COMPARISON))[2]
        case ast.UnaryOp(op=symbol):
            return NOT if isinstance(symbol, ast.Not) else UNARY
        case ast.IfExp() | ast.Lambda() | ast.NamedExpr():
            return LOOSEST
    return ATOM


def _binding_of(text: str) -> int:
    try:
        return binding_of(ast.parse(text, mode="eval").body)
    except SyntaxError:
        return LOOSEST
