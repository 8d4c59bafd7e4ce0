"""Formulas in the model's own words: by name where they have one, else as they are written, else printed anew."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from aporia.execute.plan import read
from aporia.execute.terms import TermGraph
from aporia.frontends.languages import MODELS
from aporia.frontends.seam import LoadedModel
from aporia.ir.formats import FORMATS
from aporia.ir.model import BACKWARD, Branch, Model, Operation, Register, walk
from aporia.ir.terms import Term
from aporia.source.spans import Span

# A larger formula is not written out.
LARGEST = 80


class TermNames:
    def __init__(self, model: Model, graph: TermGraph, loaded: LoadedModel) -> None:
        self.spell, self._sources = loaded.language.spell, loaded.sources
        # A condition is in the model language, as rules are. Those on a Python function see only its inputs.
        self._is_quotable = loaded.language == MODELS
        self.summaries: dict[Term, Term] = {}  # of arrays, such as `norm(a - b)`
        self.lasting = {formula: spec.name for formula, spec in zip(graph.inputs, model.inputs, strict=True)}
        inputs = dict(self.lasting)
        self.local: dict[Term, str] = {}  # in a loop or an arm, and so of no use in a condition
        self.units = {formula: model.units[register] for register, formula in reversed(graph.of.items())}
        self.units |= {formula: spec.unit for formula, spec in zip(graph.inputs, model.inputs, strict=True)}
        uses = Counter([*self.lasting.values(), *(each.name for each in model.variables if not each.calls)])
        self._passing: set[Term] = set()  # whose name does not last
        for variable in model.variables:
            if (formula := graph.of.get(variable.register)) and not variable.calls:
                if not variable.local:
                    self.lasting.setdefault(formula, variable.name)
                    continue
                self._passing.add(formula)
                if uses[variable.name] == 1:
                    self.local.setdefault(formula, variable.name)
        self._all, self._format = self.local | self.lasting, FORMATS[model.precision]
        self._visible = self.lasting if self._is_quotable else inputs
        self._spans = {graph.of[register]: span for span, register in _expressions(model) if register in graph.of}

    def text(self, formula: Term) -> str:
        """For a message. Empty if it is too large to write out."""
        term = self._term(formula, self._all)
        return self.spell(term) if term else ""

    def comparison(self, formula: Term, operator: str, bound: float, has_sides: bool) -> Term | None:
        """For a condition, and so with no name that does not last to the end of the model."""
        if has_sides and bound == 0:
            first, second = (self._term(side, self._visible) for side in formula.args)
        else:
            first = self._term(formula, self._visible)
            second = Term("number", value=bound, unit=self._unit_needed(formula))
        return first and second and Term(operator, (first, second))

    def _unit_needed(self, formula: Term) -> str:
        """A bare number takes the unit of what it is compared with, unless that is a pure number with a scale."""
        unit = self.units.get(formula, "")
        return "" if unit in ("1", "count") else unit

    def _term(self, formula: Term, names: Mapping[Term, str]) -> Term | None:
        left = LARGEST

        def build(part: Term) -> Term:
            nonlocal left
            if (left := left - 1) < 0:
                return Term("name")
            if part in names or part in self.summaries:
                return self.summaries.get(part) or Term("name", text=names[part])
            if (self._is_quotable or names is self._all) and (text := self._written(part, names)):
                return Term("source", text=text)
            if part.op == "number":
                return Term("number", value=self._format.shortest(part.value))
            return Term(part.op, tuple(map(build, part.args)))

        term = build(formula)
        return term if left >= 0 else None

    def _written(self, formula: Term, names: Mapping[Term, str]) -> str | None:
        """Its text in the model, if that has no other names than these."""
        if (span := self._spans.get(formula)) is None or span.file or span.line != span.end_line:
            return None
        seen, pending = {formula}, [formula]
        while pending:
            fresh = [part for part in pending.pop().args if part not in names and part not in seen]
            if not self._passing.isdisjoint(fresh):
                return None
            seen.update(fresh)
            pending += fresh
        return self._sources.text_at(span)


def _expressions(model: Model) -> list[tuple[Span, Register]]:
    """Each stretch of source that stands for one number, with the register of that number.

    A call, or a conversion of units, is many instructions of which one is read elsewhere. An array has many such.
    """
    places: dict[Register, Span] = {}
    escaping = {variable.register for variable in model.variables if not variable.calls}
    for instruction in walk(model.body):
        if instruction.calls and instruction.calls[-1].name == BACKWARD:
            continue
        place = instruction.calls[0].span if instruction.calls else instruction.span
        match instruction:
            case Branch(_, condition, then, otherwise):
                operands = {condition, then.value, otherwise.value}
            case Operation():
                operands = set(instruction.operands)
            case _:
                operands = set() if hasattr(instruction, "body") else read((instruction,))
        escaping.update(operand for operand in operands if places.get(operand) != place)
        if isinstance(instruction, Operation | Branch):
            places[instruction.target] = place
    values = defaultdict[Span, list[Register]](list)
    for register in escaping & places.keys():
        values[places[register]].append(register)
    return [(span, registers[0]) for span, registers in values.items() if len(registers) == 1 and span.line]
