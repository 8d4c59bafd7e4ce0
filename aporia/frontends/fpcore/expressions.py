"""Translates FPCore expressions. Bindings and loops, which are statements in Aporia, go to a listing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from itertools import combinations, pairwise

from aporia.frontends.fpcore.code import TEXT_LIMIT, Code, Level, Listing, TooLarge, choice, infix, negation, number
from aporia.frontends.fpcore.reader import (
    CONSTANTS,
    DEPTH_LIMIT,
    Benchmark,
    Inexpressible,
    Node,
    literal,
    show,
    split_properties,
)
from aporia.ir.operators import LIBRARY, OPERATORS

# `while` has no cap and `loop` needs one. A model that never settles pays this many passes at every point.
PASS_LIMIT = 10_000

Scope = Mapping[str, Code]
# The earlier benchmarks by identifier; None for one that is known to be too large, so that it is not tried again.
Callees = Mapping[str, Benchmark | None]

_ARITHMETIC = {"+": Level.SUM, "-": Level.SUM, "*": Level.PRODUCT, "/": Level.PRODUCT}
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
    def __init__(self, listing: Listing, precision: str, callees: Callees) -> None:
        self._listing = listing
        self._precision = precision
        self._callees = callees
        self._guard: Code | None = None  # holds when the arms that enclose this place are taken
        self._depth = 0
        self._visits = 0
        for name, (parameters, body) in _DEFINED.items():
            listing.add(f"fn {name}({parameters}) = {body}", defines=f"{name}(")

    def values(self, node: Node, scope: Scope) -> list[Code]:
        """One value, or one for each element of an `array`."""
        self._visits += 1
        if self._visits > TEXT_LIMIT:
            raise TooLarge
        if self._depth > DEPTH_LIMIT:
            raise Inexpressible(f"with its calls expanded, it nests more than {DEPTH_LIMIT} deep")
        self._depth += 1
        match node:
            case ("let" | "let*" as form, tuple(bindings), body):
                values = self.values(body, self._let(bindings, scope, sequential=form == "let*"))
            case ("while" | "while*" as form, condition, tuple(bindings), body):
                values = self.values(body, self._while(condition, bindings, scope, sequential=form == "while*"))
            case ("array", *elements) if elements:
                values = [self._value(element, scope) for element in elements]
            case ("!", *annotated):
                properties, rest = split_properties(tuple(annotated))
                self.check_context(properties)
                values = self.values(only(rest), scope)
            case _:
                values = [self._scalar(node, scope)]
        self._depth -= 1
        return values

    def condition(self, node: Node, scope: Scope) -> Code:
        if not (code := self._value(node, scope)).is_truth:
            raise Inexpressible(f"{_brief(node)} is a number, where a condition is needed")
        return code

    def check_context(self, properties: Mapping[str, Node]) -> None:
        if (precision := properties.get(":precision", self._precision)) != self._precision:
            raise Inexpressible(f"it mixes {self._precision} and {_brief(precision)}; a model has one precision")
        if (rounding := properties.get(":round", "nearestEven")) != "nearestEven":
            raise Inexpressible(f"it rounds {_brief(rounding)}; a model rounds to nearest")

    def _value(self, node: Node, scope: Scope) -> Code:
        first, *others = self.values(node, scope)
        if others:
            raise Inexpressible("an array can only be the result")
        return first

    def _scalar(self, node: Node, scope: Scope) -> Code:
        if (value := literal(node)) is not None:
            return number(value)
        match node:
            case str(name) if name in scope:
                return scope[name]
            case str(name) if name in CONSTANTS:
                return number(CONSTANTS[name])
            case "TRUE" | "FALSE":
                return Code(show(node).lower(), is_truth=True)
            case ("if", test, then, otherwise):
                return self._if(self.condition(test, scope), then, otherwise, scope)
            case ("not", operand):
                return negation(self.condition(operand, scope))
            case ("and" | "or" as word, *parts) if parts:
                return _join([self.condition(part, scope) for part in parts], str(word))
            case ("for" | "for*" | "tensor" | "tensor*" | "ref" | "dim" | "size" as form, *_):
                raise Inexpressible(f"`{form}` needs tensors, which a model does not have")
            case ("let" | "let*" | "while" | "while*" | "if", *_):
                raise Inexpressible(f"{_brief(node)} is malformed")
            case (str(name), *operands):
                return self._apply(name, [self._value(operand, scope) for operand in operands])
        raise Inexpressible(f"{_brief(node)} is not defined")

    def _apply(self, name: str, operands: list[Code]) -> Code:
        if name in self._callees:
            return self._call(self._callees[name], operands)
        if any(operand.is_truth for operand in operands):
            raise Inexpressible(f"`{_brief(name)}` is given a condition, where a number is needed")
        listed = ", ".join(operand.text for operand in operands)
        match name, operands:
            case "cast", [operand]:
                return operand
            case "-", [operand]:
                return Code(f"-{operand.at(Level.POWER)}", Level.SIGN)
            case "+" | "-" | "*" | "/", [_, _, *_]:
                return reduce(lambda left, right: infix(left, name, right, _ARITHMETIC[name]), operands)
            case "pow", [base, exponent]:
                return Code(f"{base.at(Level.ATOM)}^{exponent.at(Level.ATOM)}", Level.POWER)
            case "<" | "<=" | ">" | ">=" | "==", [_, _, *_]:
                return _join((infix(a, name, b, Level.COMPARISON) for a, b in pairwise(operands)), "and")
            case "!=", [_, _, *_]:
                return _join((_differ(a, b) for a, b in combinations(operands, 2)), "and")
            case _ if name in _BUILT_IN and OPERATORS[_BUILT_IN[name]].arity == len(operands):
                return Code(f"{_BUILT_IN[name]}({listed})", is_truth=name in _TESTS)
            case _ if name in _DEFINED and _DEFINED[name][0].count(",") + 1 == len(operands):
                return Code(f"{name}({listed})", is_truth=name in _TESTS)
        raise Inexpressible(f"there is no operation `{_brief(name)}` with {len(operands)} operands")

    def _call(self, callee: Benchmark | None, operands: list[Code]) -> Code:
        if callee is None:
            raise TooLarge
        self.check_context(callee.properties)
        names = (
            [name for name in callee.arguments if isinstance(name, str)] if isinstance(callee.arguments, tuple) else []
        )
        if tuple(names) != callee.arguments or len(names) != len(operands):
            raise Inexpressible(f"the call to `{callee.name}` does not match its plain arguments")
        scope = {name: self._bind(name, operand) for name, operand in zip(names, operands, strict=True)}
        return self._value(only(callee.body), scope)

    def _if(self, condition: Code, then: Node, otherwise: Node, scope: Scope) -> Code:
        with self._guarded(condition):
            first = self._value(then, scope)
        with self._guarded(negation(condition)):
            second = self._value(otherwise, scope)
        if first.is_truth != second.is_truth:
            raise Inexpressible("one arm of an `if` is a number and the other a condition")
        return choice(condition, first, second)

    @contextmanager
    def _guarded(self, condition: Code) -> Iterator[None]:
        outer, self._guard = self._guard, self._under_guard(condition)
        yield
        self._guard = outer

    def _under_guard(self, condition: Code) -> Code:
        return infix(self._guard, "and", condition, Level.AND) if self._guard else condition

    def _bind(self, wanted: str, value: Code) -> Code:
        name = self._listing.fresh(wanted)
        self._listing.add(f"let {name} = {value.text}", defines=name)
        return replace(value, text=name, level=Level.ATOM)

    def _let(self, bindings: Sequence[Node], scope: Scope, sequential: bool) -> Scope:
        inner = dict(scope)
        for name, (value,) in _bindings(bindings, parts=1):
            inner[name] = self._bind(name, self._value(value, inner if sequential else scope))
        return inner

    def _while(self, condition: Node, bindings: Sequence[Node], scope: Scope, sequential: bool) -> Scope:
        if condition == "TRUE":
            raise Inexpressible("its loop never ends")
        listing, inner = self._listing, dict(scope)
        variables = _bindings(bindings, parts=2)
        for name, (start, _) in variables:
            inner[name] = self._start_state(name, self._value(start, inner if sequential else scope))
        # `while` tests before each pass and `until` after, so the first test decides a loop of one pass around it.
        entered = self._under_guard(self.condition(condition, inner))
        guard, self._guard = self._guard, None
        entry = listing.loop = listing.add(f"loop (if {entered.at(Level.OR)} then 1 else 0) {{")
        header = listing.loop = listing.add("")
        updates = []
        for position, (name, (_, update)) in enumerate(variables, 1):
            value = self._value(update, inner)
            if value.is_truth != inner[name].is_truth:
                raise Inexpressible(f"`{_brief(name)}` changes between a number and a condition")
            if sequential or position == len(variables):
                self._advance(inner[name], value)
            else:
                updates.append((inner[name], self._bind(f"next_{name}", value)))
        for state, value in updates:
            self._advance(state, value)
        ended = negation(self.condition(condition, inner))
        header.text = f"loop {PASS_LIMIT} until {ended.text} {{"
        listing.loop, self._guard = entry.loop, guard
        return inner

    def _start_state(self, wanted: str, start: Code) -> Code:
        """A state is always a result, so in an arm that is not taken it must hold something harmless."""
        state = Code(self._listing.fresh(wanted), is_truth=start.is_truth)
        idle = Code("false" if start.is_truth else "0")
        start = choice(self._guard, start, idle) if self._guard else start
        nested = self._listing.loop is not None
        self._listing.add_outside_loops(f"state {state.text} = {(idle if nested else start).text}", defines=state.text)
        if nested:
            self._advance(state, start)
        return state

    def _advance(self, state: Code, value: Code) -> None:
        self._listing.add(f"advance {state.text} = {value.text}", defines=state.text)


def only(nodes: Sequence[Node]) -> Node:
    if len(nodes) != 1:
        raise Inexpressible(f"expected one expression after the properties, not {len(nodes)}")
    return nodes[0]


def _bindings(bindings: Sequence[Node], parts: int) -> list[tuple[str, list[Node]]]:
    named = []
    for binding in bindings:
        match binding:
            case (str(name), *values) if len(values) == parts:
                named.append((name, values))
            case _:
                raise Inexpressible(f"the binding {_brief(binding)} is malformed")
    return named


def _join(conditions: Iterator[Code] | list[Code], word: str) -> Code:
    return reduce(lambda left, right: infix(left, word, right, Level[word.upper()]), conditions)


def _differ(left: Code, right: Code) -> Code:
    """FPCore's `!=` holds for NaN, and Aporia's does not."""
    if left.may_be_nan or right.may_be_nan:
        return negation(infix(left, "==", right, Level.COMPARISON))
    return infix(left, "!=", right, Level.COMPARISON)


def _brief(node: Node) -> str:
    text = show(node)
    return text if len(text) <= 40 else f"{text[:37]}..."
