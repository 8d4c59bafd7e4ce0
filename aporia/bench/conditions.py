"""The `where` of a declared region: a condition on the inputs, evaluated on arrays without running any code."""

import ast
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from aporia.execute.executor import Bools, Floats

# Far above any condition that is derived by hand, and short enough that no nesting can exhaust the stack.
LENGTH_LIMIT = 400

_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type, np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


def holds(condition: str, inputs: Mapping[str, Floats]) -> Bools:
    """Where the condition holds. Raises `ValueError` if it is not a condition on these inputs."""
    if len(condition) > LENGTH_LIMIT:
        raise ValueError(f"a condition may have {LENGTH_LIMIT} characters at most")
    try:
        tree = ast.parse(condition.strip().replace("^", "**"), mode="eval")
    except SyntaxError as error:
        raise ValueError(f"cannot read the condition: {error.msg}") from None
    with np.errstate(all="ignore"):
        return np.asarray(_truth(tree.body, inputs))


def _truth(node: ast.expr, inputs: Mapping[str, Floats]) -> Any:
    match node:
        case ast.BoolOp(operator, parts):
            combine = np.logical_and if isinstance(operator, ast.And) else np.logical_or
            return reduce(combine, (_truth(part, inputs) for part in parts))
        case ast.UnaryOp(ast.Not(), operand):
            return np.logical_not(_truth(operand, inputs))
        case ast.Compare(first, operators, rest) if all(type(operator) in _COMPARISONS for operator in operators):
            sides = [_number(side, inputs) for side in (first, *rest)]
            links = zip(operators, sides, sides[1:], strict=False)
            return reduce(np.logical_and, (_COMPARISONS[type(operator)](a, b) for operator, a, b in links))
    raise ValueError(f"`{ast.unparse(node)}` is not a comparison")


def _number(node: ast.expr, inputs: Mapping[str, Floats]) -> Any:
    match node:
        case ast.Constant(int() | float() as value):
            return np.float64(repr(value))
        case ast.Name() | ast.Subscript():
            if (name := ast.unparse(node)) not in inputs:
                raise ValueError(f"the model has no input `{name}`")
            return inputs[name]
        case ast.UnaryOp(operator, operand) if type(operator) in _ARITHMETIC:
            return _ARITHMETIC[type(operator)](_number(operand, inputs))
        case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
            return _ARITHMETIC[type(operator)](_number(left, inputs), _number(right, inputs))
        case ast.Call(ast.Name("abs"), [operand], []):
            return np.abs(_number(operand, inputs))
    raise ValueError(f"`{ast.unparse(node)}` is not arithmetic on the inputs; the only function is abs")
