"""Translates FPCore expressions. Bindings and loops, which are statements in Aporia, go to a listing."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from itertools import combinations, pairwise

from aporia.frontends.fpcore.code import TEXT_LIMIT, Code, Level, Listing, TooLarge, infix, negation, number
from aporia.frontends.fpcore.loops import Loop, Scope, named
from aporia.frontends.fpcore.precisions import INTEGER, precision_in
from aporia.frontends.fpcore.reader import (
    CONSTANTS,
    DEPTH_LIMIT,
    Benchmark,
    Inexpressible,
    Node,
    arguments_of,
    brief,
    literal,
    show,
    split_properties,
)
from aporia.frontends.fpcore.tensors import Value, chosen, indexed, mapped, shape_of, shaped
from aporia.ir.formats import FORMATS
from aporia.ir.operators import LIBRARY, OPERATORS

# The earlier benchmarks by identifier; None for one that is known to be too large, so that it is not tried again.
Callees = Mapping[str, Benchmark | None]

_ARITHMETIC = {"+": Level.SUM, "-": Level.SUM, "*": Level.PRODUCT, "/": Level.PRODUCT}
_WHOLE_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
# FPCore's functions have the C library's names. For each, its name in Aporia.
_BUILT_IN = {
    **{library.c: name for name, library in LIBRARY.items() if library.c not in ("", "pow")},
    **{name: name for name in ("sqrt", "floor", "ceil", "round", "trunc", "fma", "copysign")},
    "fabs": "abs",
    "isfinite": "finite",
}
# Those that Aporia lacks or defines otherwise: its `min` and `max` pass NaN on, and its `%` is never negative.
_DEFINED = {
    "fmax": ("a, b", "if a == a and b == b then max(a, b) else if a == a then a else b"),
    "fmin": ("a, b", "if a == a and b == b then min(a, b) else if a == a then a else b"),
    "fmod": ("a, b", "if a < 0 then -(-a % b) else a % b"),
    "fdim": ("a, b", "if a <= b then 0 else a - b"),
    "nearbyint": ("a", "if abs(a - trunc(a)) == 0.5 then 2 * round(a / 2) else round(a)"),
    "isnan": ("a", "not (a == a)"),
    "isinf": ("a", "abs(a) == inf"),
    "signbit": ("a", "a < 0 or 1 / a < 0"),
}
_TESTS = ("isfinite", "isnan", "isinf", "signbit")


class Translator:
    """The model computes in `widest`. Under a narrower precision, each operation's value is rounded to that."""

    def __init__(self, listing: Listing, widest: str, precision: str, callees: Callees) -> None:
        self.listing = listing
        self.guard: Code | None = None
        self._widest, self._precision = widest, precision
        self._callees = callees
        self._depth = 0
        self._visits = 0
        for name, (parameters, body) in _DEFINED.items():
            listing.add(f"fn {name}({parameters}) = {body}", defines=f"{name}(")

    def value(self, node: Node, scope: Scope) -> Value:
        self._visits += 1
        if self._visits > TEXT_LIMIT:
            raise TooLarge
        if self._depth > DEPTH_LIMIT:
            raise Inexpressible(f"with its calls expanded, it nests more than {DEPTH_LIMIT} deep")
        self._depth += 1
        value = self._value(node, scope)
        self._depth -= 1
        return value

    def scalar(self, node: Node, scope: Scope) -> Code:
        return _single(self.value(node, scope))

    def condition(self, node: Node, scope: Scope) -> Code:
        if not (code := self.scalar(node, scope)).is_truth:
            raise Inexpressible(f"{brief(node)} is a number, where a condition is needed")
        return code

    def bind(self, wanted: str, value: Value) -> Value:
        def bound(code: Code) -> Code:
            name = self.listing.fresh(wanted)
            self.listing.add(f"let {name} = {code.text}", defines=name)
            return replace(code, text=name, level=Level.ATOM)

        return mapped(value, bound)

    @contextmanager
    def context(self, precision: str) -> Iterator[None]:
        outer, self._precision = self._precision, precision
        yield
        self._precision = outer

    def rounded(self, code: Code) -> Code:
        if self._precision == INTEGER:
            return code if code.is_whole else Code(f"nearbyint({code.text})", is_whole=True)
        if self._precision == self._widest:
            return code
        if code.value is not None:
            return number(FORMATS[self._precision].round(code.value))
        return Code(f"{self._precision}({code.text})")

    def _value(self, node: Node, scope: Scope) -> Value:
        if (value := literal(node)) is not None:
            return self.rounded(number(value))
        match node:
            case str(name) if name in scope:
                return scope[name]
            case str(name) if name in CONSTANTS:
                return self.rounded(number(CONSTANTS[name]))
            case "TRUE" | "FALSE":
                return Code(show(node).lower(), is_truth=True)
            case ("!", *annotated):
                properties, rest = split_properties(tuple(annotated))
                with self.context(precision_in(properties, self._precision)):
                    return self.value(only(rest), scope)
            case ("#", operand):  # short for the precision `integer`
                with self.context(INTEGER):
                    return self.value(operand, scope)
            case ("let" | "let*" as form, tuple(bindings), body):
                inner = dict(scope)
                for name, (start,) in named(bindings, parts=1):
                    inner[name] = self.bind(name, self.value(start, inner if form == "let*" else scope))
                return self.value(body, inner)
            case ("while" | "while*" as form, condition, tuple(bindings), body):
                return self.value(body, Loop(self, bindings, scope, form == "while*").while_(condition))
            case ("for" | "for*" as form, tuple(indices), tuple(bindings), body):
                return self.value(body, Loop(self, bindings, scope, form == "for*").for_(indices))
            case ("tensor", tuple(indices), element):
                return Loop(self, (), scope, True).tensor(indices, element)
            case ("tensor*", tuple(indices), tuple(bindings), element):
                return Loop(self, bindings, scope, True).tensor(indices, element)
            case ("array", *parts):
                return shaped([self.value(part, scope) for part in parts], [len(parts)])
            case ("ref", tensor, *places):
                return reduce(indexed, [self.scalar(place, scope) for place in places], self.value(tensor, scope))
            case ("dim", tensor):
                return number(float(len(shape_of(self.value(tensor, scope)))))
            case ("size", tensor, axis) if sizes := shape_of(self.value(tensor, scope)):
                return indexed(tuple(number(float(size)) for size in sizes), self.scalar(axis, scope))
            case ("if", test, then, otherwise):
                return self._if(self.condition(test, scope), then, otherwise, scope)
            case ("not", operand):
                return negation(self.condition(operand, scope))
            case ("and" | "or" as word, *parts) if parts:
                return _join([self.condition(part, scope) for part in parts], str(word))
            case ("let" | "let*" | "while" | "while*" | "for" | "for*" | "tensor" | "tensor*" | "if" | "size", *_):
                raise Inexpressible(f"{brief(node)} is malformed")
            case (str(name), *operands) if name in self._callees:
                return self._call(self._callees[name], [self.value(operand, scope) for operand in operands])
            case (str(name), *operands):
                code = self._apply(name, [self.scalar(operand, scope) for operand in operands])
                return code if code.is_truth else self.rounded(code)
        raise Inexpressible(f"{brief(node)} is not defined")

    def _apply(self, name: str, operands: list[Code]) -> Code:
        if any(operand.is_truth for operand in operands):
            raise Inexpressible(f"`{brief(name)}` is given a condition, where a number is needed")
        listed = ", ".join(operand.text for operand in operands)
        match name, operands:
            case "cast" | "+" | "*", [operand]:
                return operand
            case "/", [operand]:
                return infix(number(1.0), "/", operand, Level.PRODUCT)
            case "-", [operand]:
                return Code(f"-{operand.at(Level.POWER)}", Level.SIGN, is_whole=operand.is_whole)
            case "+" | "-" | "*" | "/", [_, _, *_]:
                total = reduce(lambda left, right: self.rounded(self._arithmetic(left, name, right)), operands[:-1])
                return self._arithmetic(total, name, operands[-1])
            case "pow", [base, exponent]:
                return Code(f"{base.at(Level.ATOM)}^{exponent.at(Level.ATOM)}", Level.POWER)
            case "<" | "<=" | ">" | ">=" | "==", [_, _, *_]:
                return _join((_compared(a, name, b) for a, b in pairwise(operands)), "and")
            case "!=", [_, _, *_]:
                return _join((_differ(a, b) for a, b in combinations(operands, 2)), "and")
            case _ if name in _BUILT_IN and OPERATORS[_BUILT_IN[name]].arity == len(operands):
                return Code(f"{_BUILT_IN[name]}({listed})", is_truth=name in _TESTS)
            case _ if name in _DEFINED and _DEFINED[name][0].count(",") + 1 == len(operands):
                return Code(f"{name}({listed})", is_truth=name in _TESTS)
        raise Inexpressible(f"there is no operation `{brief(name)}` with {len(operands)} operands")

    def _arithmetic(self, left: Code, symbol: str, right: Code) -> Code:
        """Whole numbers are followed, as they may be indices or sizes."""
        code = infix(left, symbol, right, _ARITHMETIC[symbol])
        if symbol == "/" or not (left.is_whole and right.is_whole):
            return code
        known = (
            None if left.value is None or right.value is None else _WHOLE_ARITHMETIC[symbol](left.value, right.value)
        )
        is_exact = known is not None and abs(known) <= 2 ** FORMATS[self._widest].bits
        return replace(code, is_whole=True, value=known if is_exact else None)

    def _call(self, callee: Benchmark | None, operands: list[Value]) -> Value:
        if callee is None:
            raise TooLarge
        parameters = arguments_of(callee)
        if [len(each.sizes) for each in parameters] != [len(shape_of(operand)) for operand in operands]:
            raise Inexpressible(f"the call to `{callee.name}` does not match its arguments")
        scope: dict[str, Value] = {}
        for parameter, operand in zip(parameters, operands, strict=True):
            scope[parameter.name] = self.bind(parameter.name, operand)
            sizes = zip(parameter.sizes, shape_of(operand), strict=True)
            scope |= {size: number(float(length)) for size, length in sizes}
        with self.context(precision_in(callee.properties, self._precision)):
            return self.value(only(callee.body), scope)

    def _if(self, condition: Code, then: Node, otherwise: Node, scope: Scope) -> Value:
        if condition.value is not None:  # it compares indices, and the other arm may index out of range
            return self.value(then if condition.value else otherwise, scope)
        outer, arms = self.guard, []
        for taken, arm in ((condition, then), (negation(condition), otherwise)):
            self.guard = infix(outer, "and", taken, Level.AND) if outer else taken
            arms.append(self.value(arm, scope))
        self.guard = outer
        return chosen(condition, *arms)


def only(nodes: Sequence[Node]) -> Node:
    if len(nodes) != 1:
        raise Inexpressible(f"expected one expression after the properties, not {len(nodes)}")
    return nodes[0]


def _single(value: Value) -> Code:
    if not isinstance(value, Code):
        raise Inexpressible("it has a tensor where a single value is needed")
    return value


def _join(conditions: Iterable[Code], word: str) -> Code:
    parts = list(conditions)
    joined = reduce(lambda left, right: infix(left, word, right, Level[word.upper()]), parts)
    known = [part.value for part in parts]
    return joined if None in known else replace(joined, value=float((all if word == "and" else any)(known)))


def _compared(left: Code, symbol: str, right: Code) -> Code:
    code = infix(left, symbol, right, Level.COMPARISON)
    if left.value is None or right.value is None or not (left.is_whole and right.is_whole):
        return code
    return replace(code, value=float(_COMPARISONS[symbol](left.value, right.value)))


def _differ(left: Code, right: Code) -> Code:
    """FPCore's `!=` holds for NaN, and Aporia's does not."""
    if left.may_be_nan or right.may_be_nan:
        return negation(infix(left, "==", right, Level.COMPARISON))
    return _compared(left, "!=", right)
