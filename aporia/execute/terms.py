"""A model's values as terms, and the evaluator of terms in floating point.

Regions, preconditions and proofs of equality read a `TermGraph`. The search for repairs evaluates its own terms.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from aporia.execute.arrays import filled, float_type
from aporia.execute.executor import Bools, Floats
from aporia.execute.floats.lanes import lane_table
from aporia.execute.floats.numbers import number_table, numpy_scalar_function
from aporia.execute.plan import Footprints, advanced
from aporia.ir import model as ir
from aporia.ir.formats import F64, FORMATS, Format
from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Definitions, Term, apply, opened, parts_of
from aporia.records import record

# Caps a batch's memory: points times intermediate values.
_MOST_VALUES = 4_000_000

Table = Mapping[str, Callable[..., Any]]


class TermGraph:
    """The term of each register that depends on the inputs alone. What a loop changes has none.

    Each instruction gets a term of its own, so that equal values keep their own names and units.
    A value in an arm has a term too, which is computed whichever way the `if` goes.
    """

    def __init__(self, model: ir.Model) -> None:
        self.inputs = [Term.distinct("input", text=spec.name, value=at) for at, spec in enumerate(model.inputs)]
        self.of: dict[ir.Register, Term] = dict(enumerate(self.inputs))
        self.assumptions: list[Term] = []
        self.knows_every_assumption = True
        self.format = FORMATS[model.precision]
        # An emulated format is computed in its carrier, unrounded.
        self._arithmetic = Arithmetic(F64 if self.format.is_emulated else self.format, squares=True)
        self._footprints = Footprints()
        self._programs: dict[tuple[Term, ...], _Program] = {}
        self._read(model.body, frozenset())

    def values(self, terms: Sequence[Term], points: Floats) -> Floats:
        """[point, term]"""
        if (key := tuple(terms)) not in self._programs:
            self._programs[key] = _Program(terms, self._arithmetic)
        program, values = self._programs[key], np.empty((len(points), len(terms)), order="F")
        rows = max(_MOST_VALUES // max(len(program.steps), 1), 1)
        for start in range(0, len(points), rows):
            for column, computed in enumerate(program.run(points[start : start + rows])):
                values[start : start + rows, column] = computed
        return values

    def admits(self, points: Floats) -> Bools:
        """Whether each point meets the assumptions that have a term."""
        if not self.assumptions:
            return filled(len(points), True, np.bool_)
        return np.asarray(self.values(self.assumptions, points).all(axis=1))

    def _read(self, block: ir.Block, states: frozenset[ir.Register]) -> None:
        known = self.of
        for instruction in block:
            match instruction:
                case ir.Constant(target, value):
                    text = str(value).lower() if isinstance(value, bool) else ""
                    known[target] = Term.distinct("number", text=text, value=value)
                case ir.Operation(target, operator, operands) if all(operand in known for operand in operands):
                    op = "if" if operator == "select" else operator
                    known[target] = Term.distinct(op, tuple(known[operand] for operand in operands))
                case ir.Copy(target, source) | ir.Advance(target, source):
                    self._set(target, None if target in states else known.get(source))
                case ir.Branch():
                    self._read_branch(instruction, states)
                case ir.Loop(body=body):
                    changed = states.union(advanced(body))
                    for state in changed:
                        known.pop(state, None)
                    self._read(body, changed)
                case ir.Assume(condition) if condition in known:
                    self.assumptions.append(known[condition])
                case ir.Assume():
                    self.knows_every_assumption = False

    def _read_branch(self, branch: ir.Branch, states: frozenset[ir.Register]) -> None:
        changed = sorted(self._footprints.of_whole(branch).advanced)
        condition, before, ends = self.of.get(branch.condition), [self.of.get(each) for each in changed], []
        for arm in (branch.then, branch.otherwise):
            self._read(arm.body, states)
            ends.append([self.of.get(each) for each in (*changed, arm.value)])
            for register, term in zip(changed, before, strict=True):
                self._set(register, term)
        for register, then, otherwise in zip((*changed, branch.target), *ends, strict=True):
            self._set(register, condition and then and otherwise and Term.distinct("if", (condition, then, otherwise)))

    def _set(self, register: ir.Register, term: Term | None) -> None:
        if term:
            self.of[register] = term
        else:
            self.of.pop(register, None)


@record
class Arithmetic:
    """How the model computes."""

    format: Format
    raising: frozenset[str] = frozenset()  # the operations that raise an exception rather than give an infinity
    lacking: frozenset[str] = frozenset()  # those that cannot be written in its language
    fuses: bool = False  # a product goes unrounded into the sum that uses it
    squares: bool = False  # `x^2` is `x * x`

    def compiled(self, term: Term, definitions: Definitions) -> Term:
        """Its outermost operation as it is run. Of two products the first is fused, as `ir.targets` has it."""
        if self.squares and _is_square(term):
            return apply("mul", term.args[0], term.args[0])
        if self.fuses and term.op in ("add", "sub"):
            signed = (term.args[0], apply("neg", term.args[1]) if term.op == "sub" else term.args[1])
            for place in (0, 1):
                own, is_negative = opened(term.args[place], definitions), place and term.op == "sub"
                if own.op == "mul" or _is_square(own):
                    a, b = own.args if own.op == "mul" else own.args[:1] * 2
                    return apply("fma", apply("neg", a) if is_negative else a, b, signed[1 - place])
        return term

    def constant(self, term: Term) -> Any:
        return term.value if term.is_truth else self.kind(self.format.round(term.value))

    @cached_property
    def kind(self) -> Any:
        return float_type(self.format)

    @cached_property
    def on_numbers(self) -> Table:
        table = number_table(self.kind, numpy_scalar_function)
        nan = self.kind(math.nan)
        return self._completed(table, lambda value, is_raised: nan if is_raised else value)

    @cached_property
    def on_lanes(self) -> Table:
        table = self._completed(lane_table(self.kind), lambda values, is_raised: np.where(is_raised, math.nan, values))
        return {**table, "if": np.where}

    def _completed(self, table: Table, nan_where: Callable[[Any, Any], Any]) -> Table:
        def then(first: Callable[..., Any], second: Callable[[Any], Any]) -> Callable[..., Any]:
            return lambda *operands: second(first(*operands))

        def raising(function: Callable[..., Any]) -> Callable[..., Any]:
            """An exception counts as NaN. An infinity that is only handed on raises none."""

            def call(*operands: Any) -> Any:
                value = function(*operands)
                is_raised = abs(value) == math.inf
                for operand in operands:
                    is_raised = is_raised & (abs(operand) != math.inf)
                return nan_where(value, is_raised)

            return call

        if self.format.is_emulated:
            rounding = table[next(name for name, own in FORMATS.items() if own is self.format)]
            numeric = (name for name, facts in OPERATORS.items() if name in table and not facts.gives_truth)
            table = {**table, **{name: then(table[name], rounding) for name in numeric}}
        return {**table, **{name: raising(table[name]) for name in self.raising}}


class Evaluator:
    """Computes each term once. `given` has the inputs or the free names: numbers, or arrays of so many `lanes`.

    Evaluators that are given the same arrays can share a `cache`, and then compute only where their terms differ.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        definitions: Definitions,
        given: Mapping[Term, Any],
        lanes: int | None = None,
        cache: dict[tuple[Any, ...], tuple[Any, ...]] | None = None,
    ) -> None:
        self.arithmetic, self.definitions = arithmetic, definitions
        self._values, self._lanes, self._cache = dict(given), lanes, cache
        self._table = arithmetic.on_numbers if lanes is None else arithmetic.on_lanes

    def rounded(self, term: Term) -> Any:
        """Its floating-point value."""
        if (value := self._values.get(term)) is None:
            inner = self.passed_on(term) or self.arithmetic.compiled(term, self.definitions)
            value = self._values[term] = self._cached(term) if inner is term else self.rounded(inner)
        return value

    def passed_on(self, term: Term) -> Term | None:
        """The term whose value this one merely hands on."""
        if term.op == "if" and self._lanes is None:
            return term.args[1 if self.rounded(term.args[0]) else 2]
        if term.op == "name":
            return self.definitions[term]
        return _wrapped(term)

    def _cached(self, term: Term) -> Any:
        operands = [self.rounded(arg) for arg in term.args]
        if self._cache is None:
            return self._computed(term, operands)
        key = (term.op, term.value, *map(id, operands))
        if key not in self._cache:
            self._cache[key] = self._computed(term, operands), operands  # holding them keeps their ids in use
        return self._cache[key][0]

    def _computed(self, term: Term, operands: list[Any]) -> Any:
        if term.op != "number":
            return self._table[term.op](*operands)
        value = self.arithmetic.constant(term)
        return value if self._lanes is None else filled(self._lanes, value, type(value))


class _Program:
    """Terms as a list of steps, for a graph that is computed many times or is too deep for recursion."""

    def __init__(self, terms: Sequence[Term], arithmetic: Arithmetic) -> None:
        self._terms = tuple(terms)
        # Each has a part, its function and operands, and the parts that nothing reads afterwards.
        self.steps = [(part, *self._step(part, arithmetic), list[Term]()) for part in parts_of(terms)]
        last_readers = {arg: spent for part, _, _, spent in self.steps for arg in part.args}
        for arg in last_readers.keys() - set(terms):
            last_readers[arg].append(arg)

    def run(self, points: Floats) -> list[Any]:
        values: dict[Term, Any] = {}
        for part, function, operands, spent in self.steps:
            values[part] = function(*map(values.__getitem__, operands)) if operands else function(points)
            for each in spent:
                del values[each]
        return [values[term] for term in self._terms]

    @staticmethod
    def _step(term: Term, arithmetic: Arithmetic) -> tuple[Callable[..., Any], tuple[Term, ...]]:
        """A function with no operands is given the points."""
        if term.op == "input":
            return lambda points: np.ascontiguousarray(points[:, int(term.value)], arithmetic.kind), ()
        if term.op == "number":
            value = arithmetic.constant(term)
            return lambda points: filled(len(points), value, type(value)), ()
        if inner := _wrapped(term):
            return lambda value: value, (inner,)
        compiled = arithmetic.compiled(term, {})
        return arithmetic.on_lanes[compiled.op], compiled.args


def _wrapped(term: Term) -> Term | None:
    """What computes a term that is written otherwise."""
    return term.args[0] if term.text and term.args else None


def _is_square(term: Term) -> bool:
    return term.op == "pow" and term.args[1].op == "number" and term.args[1].value == 2
