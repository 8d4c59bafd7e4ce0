"""Small formulas over A-IR's operators, as data, so that each number domain can compute them in its own way."""

import ast
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

# A name, a number, or (operator, operand, ...). An int is exact; a float is the nearest to an irrational number.
Formula = str | int | float | tuple[Any, ...]
Value = TypeVar("Value")

_CONSTANTS = {"pi": math.pi, "ln2": math.log(2), "ln10": math.log(10), "two_over_root_pi": 1.1283791670955126}
# Formulas and identities are written in Python's notation.
OPERATOR_OF: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Mod: "mod", ast.Pow: "pow"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Eq: "eq", ast.Gt: "gt", ast.GtE: "ge", ast.NotEq: "ne"},
    **{ast.And: "and", ast.Or: "or", ast.USub: "neg"},
}


@cache
def formula(text: str) -> Formula:
    """Reads Python's notation, with the operators' own names as functions."""
    return _read(ast.parse(text, mode="eval").body)


def evaluate(
    formula: Formula, names: Mapping[str, Value], apply: Callable[..., Value], constant: Callable[[float], Value]
) -> Value:
    """`apply(operator, *operands)` computes one operation. A part that is repeated is computed once."""
    values: dict[Formula, Value] = {}
    for part in _parts(formula):
        if isinstance(part, tuple):
            values[part] = apply(part[0], *[values[operand] for operand in part[1:]])
        else:
            values[part] = names[part] if isinstance(part, str) else constant(part)
    return values[formula]


@cache
def _parts(formula: Formula) -> tuple[Formula, ...]:
    """Each once, and after its operands."""
    inner = [part for operand in formula[1:] for part in _parts(operand)] if isinstance(formula, tuple) else []
    return (*dict.fromkeys(inner), formula)


def _read(node: ast.expr) -> Formula:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return _CONSTANTS.get(name, name)
        case ast.UnaryOp(operator, operand):
            return OPERATOR_OF[type(operator)], _read(operand)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return OPERATOR_OF[type(operator)], _read(left), _read(right)
        case ast.Call(ast.Name(name), operands):
            return name, *map(_read, operands)
    raise ValueError(f"not a formula: {ast.unparse(node)}")
