"""Runs code with a random error in the last place of each inexact operation (Monte Carlo arithmetic).

The spread of a few such runs shows how far rounding can have moved a result. That tells a repair that corrects the
old value from one that breaks it, for any arguments and any kind of number, with no exact value at hand.
"""

import ast
import builtins
import math
import operator
import random
import sys
from collections.abc import Callable
from decimal import Decimal, getcontext
from fractions import Fraction
from typing import Any

_BUILTIN_NAME = "_aporia_noise"
_OPERATORS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "Pow": operator.pow,
    "MatMult": operator.matmul,
}
# Library functions that round nothing.
_EXACT = frozenset(
    ["fabs", "absolute", "maximum", "minimum", "fmax", "fmin", "floor", "ceil", "trunc", "rint", "sign", "copysign"]
)
# These round many times inside, which is imitated by errors in their operands.
_SUMS = frozenset(["sum", "nansum", "mean", "nanmean", "average", "dot", "vdot", "inner", "cumsum", "cross", "einsum"])
# Of operands that are not 0, these give 0 only by underflow.
_NEVER_ZERO = frozenset(["Mult", "Div", "Pow", "exp", "exp2", "erfc", "pow", "power", "square", "ndtr", "expit"])
# These must be called by the user's own frame.
_READING_THE_FRAME = frozenset(["super", "locals", "globals", "vars", "dir", "eval", "exec"])
_UNITS = (-2, -1, 1, 2)  # in the last place
_WHOLE_LIMIT = 2**26  # sums and products of smaller whole numbers are exact


class Noise:
    def __init__(self) -> None:
        self._random = random.Random(0)
        self.has_left_the_range = False  # some operation overflowed or underflowed
        self.divisors: list[Any] = []  # those that are single floats, in order

    def start(self, seed: int) -> None:
        self._random.seed(seed)
        self.divisors = []
        self.has_left_the_range = False

    def operate(self, name: str, left: Any, right: Any) -> Any:
        if name == "MatMult":
            self._watch_the_squares((left, right))
            left = self.perturbed(left)
        if name == "Div" and isinstance(right, float):
            self.divisors.append(right)
        result = _OPERATORS[name](left, right)
        if getattr(getattr(result, "dtype", None), "kind", "") in ("i", "u"):  # these wrap around in silence
            unbounded = _OPERATORS[name](left * 1.0, right)
            self.has_left_the_range |= not sys.modules["numpy"].allclose(result, unbounded)
        if name in ("Add", "Sub", "Mult") and _is_small_and_whole(left) and _is_small_and_whole(right):
            return result
        self._watch_the_range(name, result, (left, right))
        return self.perturbed(result)

    def calling(self, function: Any) -> Any:
        name = getattr(function, "__name__", "")
        is_elementary = type(function).__name__ == "ufunc" or getattr(function, "__module__", "") in ("math", "cmath")
        if name in _SUMS or name == "norm":
            return self._noisy_sum(function, name)
        if name in _EXACT or not (is_elementary or name in ("pow", "prod")):
            return function

        def noisy(*arguments: Any, **keywords: Any) -> Any:
            if type(function).__name__ != "ufunc" and name != "pow":  # `math` first rounds these to floats
                arguments = tuple(
                    self.perturbed(float(x)) if isinstance(x, (Decimal, Fraction)) else x for x in arguments
                )
            result = function(*arguments, **keywords)
            self._watch_the_range(name, result, arguments)
            return self.perturbed(result)

        return noisy

    def perturbed(self, value: Any) -> Any:
        """With the same type."""
        if type(value) in (list, tuple):
            return type(value)(map(self.perturbed, value))
        if isinstance(value, Decimal):
            return value * (1 + Decimal(self._units()).scaleb(1 - getcontext().prec))
        if isinstance(value, (float, complex)):
            return value * (1 + self._units() * sys.float_info.epsilon)
        if getattr(getattr(value, "dtype", None), "kind", "") not in ("f", "c"):
            return value
        numpy = sys.modules["numpy"]
        units = numpy.array(self._random.choices(_UNITS, k=numpy.size(value))).reshape(numpy.shape(value))
        return value * numpy.asarray(1 + units * float(numpy.finfo(value.dtype).eps)).astype(value.dtype)

    def _noisy_sum(self, function: Any, name: str) -> Callable[..., Any]:
        owner = getattr(function, "__self__", None)
        if hasattr(owner, "dtype"):  # a method, as in `x.sum()`
            function = getattr(self.perturbed(owner), name)

        def noisy(*arguments: Any, **keywords: Any) -> Any:
            if name in ("norm", "dot", "vdot", "inner"):
                self._watch_the_squares(arguments[:2])
            return self.perturbed(function(*self.perturbed(arguments), **keywords))

        return noisy

    def _watch_the_squares(self, operands: tuple[Any, ...]) -> None:
        """A norm or an inner product overflows or underflows inside, where its operands' squares do."""
        for operand in operands:
            if getattr(getattr(operand, "dtype", None), "kind", "") == "f" and operand.size:
                size, limits = float(abs(operand).max()), sys.modules["numpy"].finfo(operand.dtype)
                self.has_left_the_range |= 0 < size < limits.tiny**0.5 or limits.max**0.5 < size < math.inf

    def _units(self) -> int:
        return self._random.choice(_UNITS)

    def _watch_the_range(self, name: str, result: Any, operands: tuple[Any, ...]) -> None:
        if isinstance(result, float) and sys.float_info.min <= abs(result) < math.inf:
            return
        if hasattr(result, "dtype") and getattr(result.dtype, "kind", "") in ("f", "c"):
            numpy = sys.modules["numpy"]
            size = numpy.abs(numpy.asarray(result))
            is_out = numpy.isinf(size) | ((size < numpy.finfo(size.dtype).tiny) & (name in _NEVER_ZERO))
            if is_out.any() and size.shape == _broadcast_shape(operands):
                for operand in map(numpy.asarray, operands):
                    is_out = is_out & numpy.isfinite(operand.astype(complex)) & (operand != 0)
            self.has_left_the_range |= bool(is_out.any())
        elif isinstance(result, float):
            is_out = math.isinf(result) or (abs(result) < sys.float_info.min and name in _NEVER_ZERO)
            self.has_left_the_range |= is_out and all(each != 0 and abs(each) != math.inf for each in operands)


NOISE = Noise()


def with_noise(text: str) -> ast.Module:
    """The module, with `NOISE` doing its arithmetic."""
    setattr(builtins, _BUILTIN_NAME, NOISE)
    return ast.fix_missing_locations(_Instrumenter().visit(ast.parse(text)))  # type: ignore[no-any-return]


class _Instrumenter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if (name := type(node.op).__name__) not in _OPERATORS:
            return node
        return ast.copy_location(_call_of_noise("operate", ast.Constant(name), node.left, node.right), node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not (isinstance(node.func, ast.Name) and node.func.id in _READING_THE_FRAME):
            node.func = _call_of_noise("calling", node.func)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if type(node.op).__name__ not in _OPERATORS or not isinstance(node.target, ast.Name):
            return node
        value = _call_of_noise("perturbed", ast.Name(node.target.id, ast.Load()))
        return [node, ast.copy_location(ast.Assign([ast.Name(node.target.id, ast.Store())], value, lineno=0), node)]

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node  # a pattern holds only literals


def _call_of_noise(method: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(_BUILTIN_NAME, ast.Load()), method, ast.Load()), list(arguments), [])


def _is_small_and_whole(value: Any) -> bool:
    if getattr(value, "shape", None) == ():
        value = value.item()
    return isinstance(value, (int, float)) and abs(value) < _WHOLE_LIMIT and value % 1 == 0


def _broadcast_shape(operands: tuple[Any, ...]) -> Any:
    numpy = sys.modules["numpy"]
    try:
        return numpy.broadcast_shapes(*map(numpy.shape, operands))
    except ValueError:
        return None
