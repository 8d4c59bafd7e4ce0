"""Translates FPCore expressions. Bindings and loops, which are statements in Aporia, go to a listing."""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations, pairwise

from aporia.frontends.ap.printing import ModelPrinter
from aporia.frontends.fpcore.code import (
    TEXT_LIMIT,
    Expression,
    Listing,
    TextTooLong,
    Value,
    chosen,
    elements,
    indexed,
    mapped,
    negation,
    number,
    operation,
    shape_of,
    shaped,
)
from aporia.frontends.fpcore.reader import (
    CONSTANTS,
    DEPTH_LIMIT,
    INTEGER,
    Benchmark,
    Inexpressible,
    Node,
    arguments_of,
    brief,
    literal,
    precision_in,
    show,
    split_properties,
)
from aporia.frontends.printing import INFIX, Strength
from aporia.ir.formats import FORMATS
from aporia.ir.operators import LIBRARY, OPERATORS

# The earlier benchmarks by identifier; None for one that is known to be too large, so that it is not tried again.
Callees = Mapping[str, Benchmark | None]

_SYMBOLS = {symbol: op for op, (symbol, _) in INFIX.items()}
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
_TESTS = ("isnan", "isinf", "signbit")

# `while` has no cap and `loop` needs one. A model that never settles pays this many passes at every point.
PASS_LIMIT = 10_000
# No text that the importer allows has room for more passes than this, written out.
_MOST_UNROLLED = 10_000

Scope = Mapping[str, Value]


class Translator:
    """The model computes in `widest`. Under a narrower precision, each operation's value is rounded to that."""

    def __init__(self, listing: Listing, widest: str, precision: str, callees: Callees) -> None:
        self.listing = listing
        self.guard: Expression | None = None  # holds when the arms that enclose this place are taken
        self._widest, self._precision = widest, precision
        self._callees = callees
        self._depth = 0
        self._visits = 0
        for name, (parameters, body) in _DEFINED.items():
            listing.add(f"fn {name}({parameters}) = {body}", defines=f"{name}(")

    def value(self, node: Node, scope: Scope) -> Value:
        self._visits += 1
        if self._visits > TEXT_LIMIT:
            raise TextTooLong
        if self._depth > DEPTH_LIMIT:
            raise Inexpressible(f"with its calls expanded, it nests more than {DEPTH_LIMIT} deep")
        self._depth += 1
        value = self._value(node, scope)
        self._depth -= 1
        return value

    def scalar(self, node: Node, scope: Scope) -> Expression:
        return _single(self.value(node, scope))

    def condition(self, node: Node, scope: Scope) -> Expression:
        if not (code := self.scalar(node, scope)).is_truth:
            raise Inexpressible(f"{brief(node)} is a number, where a condition is needed")
        return code

    def bind(self, wanted: str, value: Value) -> Value:
        def bound(code: Expression) -> Expression:
            name = self.listing.fresh(wanted)
            self.listing.add(f"let {name} = {code.text}", defines=name)
            return replace(code, text=name, binding=Strength.ATOM)

        return mapped(value, bound)

    @contextmanager
    def context(self, precision: str) -> Iterator[None]:
        outer, self._precision = self._precision, precision
        yield
        self._precision = outer

    def rounded(self, code: Expression) -> Expression:
        if self._precision == INTEGER:
            return code if code.is_whole else Expression(f"nearbyint({code.text})", is_whole=True)
        if self._precision == self._widest:
            return code
        if code.value is not None:
            return number(FORMATS[self._precision].round(code.value))
        return operation(self._precision, code)

    def _value(self, node: Node, scope: Scope) -> Value:
        if (value := literal(node)) is not None:
            return self.rounded(number(value))
        match node:
            case str(name) if name in scope:
                return scope[name]
            case str(name) if name in CONSTANTS:
                return self.rounded(number(CONSTANTS[name]))
            case "TRUE" | "FALSE":
                return Expression(show(node).lower(), is_truth=True)
            case ("!", *annotated):
                properties, rest = split_properties(tuple(annotated))
                with self.context(precision_in(properties, self._precision)):
                    return self.value(only(rest), scope)
            case ("#", operand):  # short for the precision `integer`
                with self.context(INTEGER):
                    return self.value(operand, scope)
            case ("let" | "let*" as form, tuple(bindings), body):
                inner = dict(scope)
                for name, (start,) in _named(bindings, parts=1):
                    inner[name] = self.bind(name, self.value(start, inner if form == "let*" else scope))
                return self.value(body, inner)
            case ("while" | "while*" as form, condition, tuple(bindings), body):
                return self.value(body, _LoopWriter(self, bindings, scope, form == "while*").while_(condition))
            case ("for" | "for*" as form, tuple(indices), tuple(bindings), body):
                return self.value(body, _LoopWriter(self, bindings, scope, form == "for*").for_(indices))
            case ("tensor", tuple(indices), element):
                return _LoopWriter(self, (), scope, True).tensor(indices, element)
            case ("tensor*", tuple(indices), tuple(bindings), element):
                return _LoopWriter(self, bindings, scope, True).tensor(indices, element)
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

    def _apply(self, name: str, operands: list[Expression]) -> Expression:
        if any(operand.is_truth for operand in operands):
            raise Inexpressible(f"`{brief(name)}` is given a condition, where a number is needed")
        match name, operands:
            case "cast" | "+" | "*", [operand]:
                return operand
            case "/", [operand]:
                return operation("div", number(1.0), operand)
            case "-", [operand]:
                return replace(operation("neg", operand), is_whole=operand.is_whole)
            case "+" | "-" | "*" | "/", [_, _, *_]:
                total = reduce(lambda left, right: self.rounded(self._arithmetic(left, name, right)), operands[:-1])
                return self._arithmetic(total, name, operands[-1])
            case "pow", [base, exponent]:
                return operation("pow", base, exponent)
            case "<" | "<=" | ">" | ">=" | "==", [_, _, *_]:
                return _join((_compared(a, name, b) for a, b in pairwise(operands)), "and")
            case "!=", [_, _, *_]:
                return _join((_differ(a, b) for a, b in combinations(operands, 2)), "and")
            case _ if name in _BUILT_IN and OPERATORS[_BUILT_IN[name]].arity == len(operands):
                return operation(_BUILT_IN[name], *operands)
            case _ if name in _DEFINED and _DEFINED[name][0].count(",") + 1 == len(operands):
                return Expression(ModelPrinter().call(name, operands).text, is_truth=name in _TESTS)
        raise Inexpressible(f"there is no operation `{brief(name)}` with {len(operands)} operands")

    def _arithmetic(self, left: Expression, symbol: str, right: Expression) -> Expression:
        """Whole numbers are followed, as they may be indices or sizes."""
        code = operation(_SYMBOLS[symbol], left, right)
        if symbol == "/" or not (left.is_whole and right.is_whole):
            return code
        known = _folded(left, symbol, right)
        is_exact = known is not None and abs(known) <= 2 ** FORMATS[self._widest].bits
        return replace(code, is_whole=True, value=known if is_exact else None)

    def _call(self, callee: Benchmark | None, operands: list[Value]) -> Value:
        if callee is None:
            raise TextTooLong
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

    def _if(self, condition: Expression, then: Node, otherwise: Node, scope: Scope) -> Value:
        if condition.value is not None:  # it compares indices, and the other arm may index out of range
            return self.value(then if condition.value else otherwise, scope)
        outer, arms = self.guard, []
        for taken, arm in ((condition, then), (negation(condition), otherwise)):
            self.guard = operation("and", outer, taken) if outer else taken
            arms.append(self.value(arm, scope))
        self.guard = outer
        return chosen(condition, *arms)


def only(nodes: Sequence[Node]) -> Node:
    if len(nodes) != 1:
        raise Inexpressible(f"expected one expression after the properties, not {len(nodes)}")
    return nodes[0]


def _single(value: Value) -> Expression:
    if not isinstance(value, Expression):
        raise Inexpressible("it has a tensor where a single value is needed")
    return value


def _join(conditions: Iterable[Expression], word: str) -> Expression:
    parts = list(conditions)
    joined = reduce(partial(operation, word), parts)
    known = [part.value for part in parts]
    return joined if None in known else replace(joined, value=float((all if word == "and" else any)(known)))


def _compared(left: Expression, symbol: str, right: Expression) -> Expression:
    return replace(operation(_SYMBOLS[symbol], left, right), value=_folded(left, symbol, right))


def _folded(left: Expression, symbol: str, right: Expression) -> float | None:
    """The value of an operation on two whole numbers, if both are known."""
    if left.value is None or right.value is None or not (left.is_whole and right.is_whole):
        return None
    return float(getattr(operator, _SYMBOLS[symbol])(left.value, right.value))


def _differ(left: Expression, right: Expression) -> Expression:
    """FPCore's `!=` holds for NaN, and Aporia's does not."""
    if left.may_be_nan or right.may_be_nan:
        return negation(operation("eq", left, right))
    return _compared(left, "!=", right)


class _LoopWriter:
    """One loop's variables. Each method gives the scope, or the tensor, that the loop leaves.

    `while` and a long `for` become a `loop`; tensors and the `for`s that index them are unrolled.
    """

    def __init__(self, within: Translator, bindings: Sequence[Node], scope: Scope, sequential: bool) -> None:
        self._within, self._listing = within, within.listing
        self._variables = _named(bindings, parts=2)
        self._outer, self._sequential = scope, sequential

    def while_(self, condition: Node) -> Scope:
        if condition == "TRUE":
            raise Inexpressible("its loop never ends")
        within, listing, inner = self._within, self._listing, self._started(as_states=True)
        # `while` tests before each pass and `until` after, so the first test decides a loop of one pass around it.
        entered = within.condition(condition, inner)
        entered = operation("and", within.guard, entered) if within.guard else entered
        guard, within.guard = within.guard, None
        entry = listing.loop = listing.add(f"loop (if {entered.at(Strength.OR)} then 1 else 0) {{")
        header = listing.loop = listing.add("")
        self._advance_all(inner)
        header.text = f"loop {PASS_LIMIT} until {negation(within.condition(condition, inner)).text} {{"
        listing.loop, within.guard = entry.loop, guard
        return inner

    def for_(self, indices: Sequence[Node]) -> Scope:
        counts = self._counts(indices)
        updates = tuple(update for _, (_, update) in self._variables)
        if all(count.value is not None for _, count in counts) and _needs_constants(updates):
            inner = self._started(as_states=False)
            for position in self._positions(counts):
                inner = self._next(inner, position)
            return inner
        within, listing, inner = self._within, self._listing, self._started(as_states=True)
        guard, outer_loop, counters = within.guard, listing.loop, {}
        for name, count in counts:
            counters[name] = replace(self._state(name, number(0.0)), is_whole=True)
            count = count if count.is_whole else operation("ceil", count)
            count = operation("if", within.guard, count, number(0.0)) if within.guard else count
            listing.loop, within.guard = listing.add(f"loop {count.at(Strength.ATOM)} {{"), None
        self._advance_all(inner | counters)
        for counter in reversed(counters.values()):
            self._advance(counter, operation("add", counter, number(1.0)))
            listing.loop = listing.loop and listing.loop.loop
        listing.loop, within.guard = outer_loop, guard
        return inner

    def tensor(self, indices: Sequence[Node], element: Node) -> Value:
        counts, inner, found = self._counts(indices), self._started(as_states=False), []
        for position in self._positions(counts):
            inner = self._next(inner, position)
            found.append(self._within.bind("element", self._within.value(element, inner | position)))
        return shaped(found, [_size(count) for _, count in counts])

    def _counts(self, indices: Sequence[Node]) -> list[tuple[str, Expression]]:
        return [(name, self._within.scalar(count, self._outer)) for name, (count,) in _named(indices, parts=1)]

    def _positions(self, counts: list[tuple[str, Expression]]) -> Iterator[dict[str, Value]]:
        sizes = [_size(count) for _, count in counts]
        if max([math.prod(sizes), *sizes]) > _MOST_UNROLLED:
            raise TextTooLong
        for position in itertools.product(*map(range, sizes)):
            yield {name: number(float(index)) for (name, _), index in zip(counts, position, strict=True)}

    def _started(self, as_states: bool) -> dict[str, Value]:
        inner = dict(self._outer)
        for name, (start, _) in self._variables:
            value = self._within.value(start, inner if self._sequential else self._outer)
            inner[name] = self._states(name, value) if as_states else self._within.bind(name, value)
        return inner

    def _next(self, inner: dict[str, Value], position: dict[str, Value]) -> dict[str, Value]:
        """One unrolled pass."""
        after = dict(inner)
        for name, (_, update) in self._variables:
            scope = (after if self._sequential else inner) | position
            after[name] = self._within.bind(name, self._within.value(update, scope))
        return after

    def _advance_all(self, inner: Scope) -> None:
        waiting = []
        for position, (name, (_, update)) in enumerate(self._variables, 1):
            value = self._within.value(update, inner)
            if shape_of(value) != shape_of(inner[name]):
                raise Inexpressible(f"`{brief(name)}` changes its shape from pass to pass")
            is_last = self._sequential or position == len(self._variables)
            if not (is_last and isinstance(value, Expression)):
                value = mapped(value, lambda each: self._within.bind(f"next_{name}", replace(each, value=None)))  # noqa: B023
            pairs = list(zip(elements(inner[name]), elements(value), strict=True))
            if any(state.is_truth != each.is_truth for state, each in pairs):
                raise Inexpressible(f"`{brief(name)}` changes between a number and a condition")
            for pair in pairs if is_last else ():
                self._advance(*pair)
            waiting += [] if is_last else pairs
        for pair in waiting:
            self._advance(*pair)

    def _states(self, name: str, start: Value) -> Value:
        return mapped(start, lambda each: self._state(name, each))

    def _state(self, wanted: str, start: Expression) -> Expression:
        """A state is always a result, so in an arm that is not taken it must hold something harmless."""
        listing, guard = self._listing, self._within.guard
        state = Expression(listing.fresh(wanted), is_truth=start.is_truth)
        idle = Expression("false" if start.is_truth else "0")
        start = operation("if", guard, start, idle) if guard else start
        nested = listing.loop is not None
        listing.add_outside_loops(f"state {state.text} = {(idle if nested else start).text}", defines=state.text)
        if nested:
            self._advance(state, start)
        return state

    def _advance(self, state: Expression, value: Expression) -> None:
        self._listing.add(f"advance {state.text} = {value.text}", defines=state.text)


def _named(bindings: Sequence[Node], parts: int) -> list[tuple[str, list[Node]]]:
    found = []
    for binding in bindings:
        match binding:
            case (str(name), *values) if len(values) == parts:
                found.append((name, values))
            case _:
                raise Inexpressible(f"the binding {brief(binding)} is malformed")
    return found


def _size(count: Expression) -> int:
    if count.value is None or not math.isfinite(count.value):
        raise Inexpressible(f"a tensor's size must be a constant, and {brief(count.text)} is not")
    return max(math.ceil(count.value), 0)


def _needs_constants(node: Node) -> bool:
    """Whether it indexes or makes a tensor, for which an index that is known now is needed, or far shorter."""
    return isinstance(node, tuple) and (
        node[:1] in (("ref",), ("tensor",), ("tensor*",)) or any(map(_needs_constants, node))
    )
