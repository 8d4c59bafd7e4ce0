"""The quantities in whose terms a region may be told, and what each costs a reader."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from aporia.atlas.combinations import Combination, products, sums
from aporia.evidence.causes import Cause
from aporia.evidence.observer import Observer
from aporia.execute.executor import Floats
from aporia.findings.region.naming import TermNames
from aporia.frontends.seam import LoadedModel
from aporia.ir.elements import arrays_by_element
from aporia.ir.model import BACKWARD, Register
from aporia.ir.terms import Term, apply, chained, parts_of
from aporia.records import record

# Costs. A condition is as cheap as it is plain: an input, then a name, a sum of two inputs, a short expression.
INPUT, NAME, SUM, EXPRESSION, PER_CHARACTER = 1.0, 1.2, 1.28, 1.3, 0.012
# The operands of the operation that is blamed say best why it fails.
AT_ORIGIN = -0.15
# Added for a quantity of one input, which that input tells better, and for an element, which says little of its array.
ROUNDABOUT = 1.2
# Added for a constant term or a sign: `a * b = 1` is plainer than `1 - a * b = 0`.
SHIFTED = 0.3
# To say that a rule fails where it is false is always right, and the last resort.
RESTATED = 4.5
LONGEST_TEXT = 48
MOST_NAMES = MOST_EXPRESSIONS = 48
MOST_INPUTS = 32
# Sums are tried of this many inputs, and products of powers of this many; and so many of both are kept.
MOST_TERMS, MOST_FACTORS, MOST_COMBINATIONS = 8, 4, 8
# That choice is made on this many points of each kind.
_SAMPLE = 160
# A formula of more operations takes too long to work out at every observation.
_MOST_PARTS = 5000


@record(eq=False)
class Quantity:
    formula: Term
    text: str  # empty if it is too large to write out
    unit: str
    cost: float
    sides: tuple[str, str] | None = None  # of a difference, which is told against zero as `a < b`
    is_invented: bool = False  # the model does not compute it
    size: float = 0.0  # its median magnitude over the domain
    spread: float = 0.0  # the width of the middle half of its values there
    is_stepped: bool = False  # takes some value over a whole part of the domain, so that rounding cannot fray an edge

    @property
    def is_restated(self) -> bool:
        return self.cost >= RESTATED


class Quantities:
    def __init__(self, observer: Observer, loaded: LoadedModel, everywhere: Floats) -> None:
        """`everywhere` holds points that are spread over the domain."""
        self.graph = observer.judges.graph
        self.names = TermNames(observer.model, self.graph, loaded)
        self._observer = observer
        self.everywhere = everywhere
        self._arrays = arrays_by_element(observer.model)
        # The formulas that only a derivative computes stand nowhere in the source.
        formulas: dict[bool, set[Term]] = {True: set(), False: set()}
        for register, definition in observer.flow.definitions.items() if observer.model.gradients else ():
            if register in self.graph.of:
                formulas[any(call.name == BACKWARD for call in definition.calls)].add(self.graph.of[register])
        self._backward = formulas[True] - formulas[False]

    def input(self, index: int) -> Quantity:
        return self._quantity(self.graph.inputs[index])

    def candidates(
        self, cause: Cause, origin: Register | None, inputs: Sequence[int], failing: Floats, passing: Floats
    ) -> list[Quantity]:
        """For a fault that can depend on these inputs."""
        known, names, specs = self.graph.of, self.names, self._observer.model.inputs
        bad, good = (points[:: len(points) // _SAMPLE + 1] for points in (failing, passing))
        ranked = sorted(inputs, key=lambda index: -_contrast(bad[:, index], good[:, index]))
        single = [index for index in ranked if not specs[index].array]
        found = [self.input(index) for index in sorted(ranked[:MOST_INPUTS])]
        feeding, restated = self._feeding(cause, origin), self._restated(cause)
        feeding = [formula for formula in feeding if formula not in self._backward]
        at_origin = known[origin].args if origin in known and known[origin].op not in ("add", "sub") else ()
        at_origin = at_origin[0].args if at_origin and at_origin[0].is_truth else at_origin
        named = [each for each in (*names.local, *names.lasting) if names.lasting.get(each) not in self._arrays]
        if cause.kind == "raised":  # a run that raises has no results to speak of
            returned = {known.get(result.register) for result in self._observer.model.results} - set(feeding)
            named = [each for each in named if each not in returned]
        named.sort(key=set(feeding).__contains__, reverse=True)
        compared = [apply("sub", *each.args[:2]) for each in feeding if self._compares(each)][:MOST_TERMS]
        wanted, total = set(inputs), set[Term]()
        for group, most in ((compared, MOST_TERMS), (named, MOST_NAMES), (feeding, MOST_EXPRESSIONS)):
            usable = (each for each in group if each.args and not each.is_truth and each.inputs & wanted)
            for formula in list(usable)[:most]:
                if formula not in total and (formula.size < _MOST_PARTS or len(parts_of([formula])) < _MOST_PARTS):
                    total.add(formula)
                    quantity = self._quantity(formula)
                    is_restated = formula in restated or (formula in compared and restated.issuperset(formula.args))
                    cost = quantity.cost + AT_ORIGIN if formula in at_origin else quantity.cost
                    found.append(replace(quantity, cost=RESTATED if is_restated else cost))
        found += [*self._combinations(single, bad, good), *self._extremes(single), *self._summaries(inputs)]
        values = self.graph.values([quantity.formula for quantity in found], self.everywhere)
        ordered = np.sort(np.abs(values), axis=0)
        rising = np.sort(values, axis=0)
        ties = (np.diff(rising, axis=0) == 0).sum(axis=0)
        sizes = np.nan_to_num(ordered[len(ordered) // 2], posinf=0).tolist()
        spreads = np.nan_to_num(rising[3 * len(rising) // 4] - rising[len(rising) // 4], posinf=0).tolist()
        return [
            replace(quantity, size=size, spread=spread, is_stepped=bool(tied > 2))
            for quantity, size, spread, tied in zip(found, sizes, spreads, ties, strict=True)
        ]

    def _quantity(self, formula: Term) -> Quantity:
        names, text = self.names, self.names.text(formula)
        if formula.op == "input":
            return Quantity(formula, text, names.units[formula], INPUT + ROUNDABOUT if text in self._arrays else INPUT)
        is_named = formula in names.lasting or formula in names.local
        cost = NAME if is_named else EXPRESSION + PER_CHARACTER * len(text)
        specs = self._observer.model.inputs
        is_element = "[" in text and any(specs[index].array for index in formula.inputs)
        is_roundabout = len(formula.inputs.intersection(self._observer.space.free)) == 1
        if is_element or is_roundabout:
            cost += ROUNDABOUT / 3 if is_named else ROUNDABOUT
        is_shifted = formula.op in ("add", "sub") and not all(each.inputs for each in formula.args)
        if not is_named and (is_shifted or formula.op == "neg"):
            cost += SHIFTED
        if not 0 < len(text) <= LONGEST_TEXT:
            cost = RESTATED + 0.1
        sides = [names.text(operand) for operand in formula.args] if formula.op == "sub" and not is_named else []
        unit = names.units.get(formula, names.units.get(formula.args[0], ""))
        return Quantity(formula, text, unit, cost, (sides[0], sides[1]) if sides and sides[0] and sides[1] else None)

    def _feeding(self, cause: Cause, origin: Register | None) -> list[Term]:
        """The formulas that bear on a fault, the nearest to its origin first."""
        flow, known = self._observer.flow, self.graph.of
        registers = flow.upstream(cause.registers) if cause.registers else known.keys()
        first = [known[register] for register in (origin, *cause.registers) if register in known]
        pending, seen = deque(first), dict.fromkeys(first)
        while pending and len(seen) < 4 * MOST_EXPRESSIONS:
            fresh = [operand for operand in pending.popleft().args if operand not in seen]
            seen |= dict.fromkeys(fresh)
            pending += fresh
        return list(seen | dict.fromkeys(known[register] for register in sorted(registers) if register in known))

    def _restated(self, cause: Cause) -> set[Term]:
        """The result that fails, or the sides of a rule's comparisons."""
        known, found = self.graph.of, set[Term]()
        pending = [known[register] for register in cause.registers if register in known and cause.kind != "raised"]
        while pending:
            if (formula := pending.pop()) not in found:
                found.add(formula)
                pending += formula.args if formula.is_truth else ()
        return found

    def _compares(self, formula: Term) -> bool:
        """Whether it sets two numbers against each other, neither of them a constant."""
        is_test = formula.is_truth or formula.op in ("min", "max")
        return is_test and len(formula.args) > 1 and all(x.inputs and not x.is_truth for x in formula.args[:2])

    def _combinations(self, inputs: list[int], bad: Floats, good: Floats) -> Iterator[Quantity]:
        """The most promising sums and products of inputs, which a loop or outside code may hide."""
        specs, terms = self._observer.model.inputs, sorted(inputs[:MOST_TERMS])
        options = sums(specs, [index for index in terms if not specs[index].zero_offset])
        factors = [index for index in inputs if specs[index].lo >= 0 and not specs[index].zero_offset]
        options += products(specs, sorted(factors[:MOST_FACTORS]))

        if not options:
            return
        points = np.vstack([bad, good])
        values = np.array([option.values(points) for option in options])
        failing, others = values[:, : len(bad)], values[:, len(bad) :]
        is_among = (others > failing.min(axis=1)[:, None]) & (others < failing.max(axis=1)[:, None])
        degrees = [sum(map(abs, option.weights)) for option in options]
        for place in np.lexsort((degrees, is_among.sum(axis=1)))[:MOST_COMBINATIONS].tolist():
            option = options[place]
            quantity = self._quantity(self._formula_of(option))
            yield replace(
                quantity,
                unit=option.unit(specs),
                cost=quantity.cost + PER_CHARACTER if option.is_product else SUM,
                is_invented=True,
            )

    def _formula_of(self, combination: Combination) -> Term:
        parts = sorted(zip(combination.inputs, combination.weights, strict=True), key=lambda part: part[1] < 0)
        operators, formula = ("mul", "div") if combination.is_product else ("add", "sub"), None
        for index, weight in parts:
            part = self.graph.inputs[index]
            part = apply("pow", part, Term("number", value=2)) if abs(weight) == 2 else part
            formula = apply(operators[weight < 0], formula, part) if formula else part
        assert formula is not None
        return formula

    def _extremes(self, inputs: list[int]) -> Iterator[Quantity]:
        """Of several inputs with one range, which stand for an array."""
        specs, groups = self._observer.model.inputs, defaultdict[object, list[int]](list)
        for index in sorted(inputs):
            groups[specs[index].lo, specs[index].hi, specs[index].unit].append(index)
        for group in (group for group in groups.values() if 2 < len(group) <= MOST_TERMS):
            for operator in ("min", "max"):
                formula = chained(operator, (self.graph.inputs[index] for index in group))
                text = f"{operator}({', '.join(specs[index].name for index in group)})"
                yield Quantity(formula, text, specs[group[0]].unit, EXPRESSION + PER_CHARACTER * len(text))

    def _summaries(self, inputs: Sequence[int]) -> Iterator[Quantity]:
        """Of each array: its length, extremes and spread. Of two alike: how nearly equal or opposite they are."""
        specs, arrays = self._observer.model.inputs, defaultdict[str, list[Term]](list)
        for formula, spec in zip(self.graph.inputs, specs, strict=True):
            arrays[spec.array].append(formula)
        chosen = list(dict.fromkeys(filter(None, (specs[index].array for index in inputs))))[:MOST_FACTORS]
        units = {name: self.names.units[arrays[name][0]] for name in chosen}

        def norm(parts: Sequence[Term]) -> Term:
            return apply("sqrt", chained("add", [apply("mul", part, part) for part in parts]))

        def summary(formula: Term, function: str, argument: Term, unit: str) -> Quantity:
            self.names.summaries[formula], self.names.units[formula] = Term("call", (argument,), function), unit
            text = self.names.text(formula)
            return Quantity(formula, text, unit, EXPRESSION + PER_CHARACTER * len(text))

        for name in chosen:
            least, greatest, array = chained("min", arrays[name]), chained("max", arrays[name]), Term("name", text=name)
            yield summary(least, "min", array, units[name])
            yield summary(greatest, "max", array, units[name])
            yield summary(norm(arrays[name]), "norm", array, units[name])
            yield self._quantity(apply("sub", greatest, least))
        for first, second in combinations(chosen, 2):
            if len(arrays[first]) == len(arrays[second]) and units[first] == units[second]:
                for operator in ("sub", "add"):
                    parts = [apply(operator, *pair) for pair in zip(arrays[first], arrays[second], strict=True)]
                    both = Term(operator, (Term("name", text=first), Term("name", text=second)))
                    yield summary(norm(parts), "norm", both, units[first])


def _contrast(failing: Floats, passing: Floats) -> float:
    """How unlike the values of one input are at the two kinds of point: the largest gap between their ranks."""
    ranks = np.searchsorted(np.sort(passing), np.sort(failing)) / max(len(passing), 1)
    return float(np.abs(ranks - np.linspace(0, 1, len(ranks))).max())
