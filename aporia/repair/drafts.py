"""Changed models that might be repairs. None is trusted: each still goes on trial."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from aporia.execute.executor import Checkpoint, Floats
from aporia.execute.terms import Arithmetic
from aporia.frontends.editing import Editor
from aporia.frontends.seam import LoadedModel
from aporia.ir.formats import FORMATS
from aporia.ir.model import Register
from aporia.ir.terms import Term, apply, number
from aporia.repair.arrays import array_changes
from aporia.repair.formulas.layout import Layout
from aporia.repair.formulas.reading import Formula, formulas_behind
from aporia.repair.formulas.rows import Points, rows_at
from aporia.repair.formulas.writing import replacements
from aporia.repair.search.programs import Program, Reason
from aporia.repair.search.sample import Sample, Tolerance
from aporia.repair.search.search import Search
from aporia.repair.trial import Symptom, Trial
from aporia.source.spans import Span

# How many formulas one repair may change, how many are searched for it, and how many versions may fail to compile.
_MOST_CHANGED, _MOST_SEARCHED, _MOST_REFUSED = 4, 6, 12
# The weights of points spread as the ranges say, spread by size, at corners and zeros; and of the witnesses.
_WEIGHTS, _WITNESS_WEIGHT = (0.25, 0.5, 0.05), 0.1
# A formula with fewer wrong bits at every witness is not at fault.
_AT_FAULT = 4
_FEW_POINTS = 8
# So many wrong bits count as none. Unless all is to be improved, so does this share of all the bits.
_FREE_BITS, _FREE_SHARE = 2.0, 1 / 8
# An error within this many bits of the limit passed by luck.
_MARGIN_BITS = 6


class OutOfTime(Exception):
    """Raised by the search's checkpoint. The search then gives the best that it has."""


@dataclass(frozen=True)
class Draft:
    loaded: LoadedModel
    programs: tuple[tuple[Program, Program], ...] = ()  # the formulas that it changes, before and after
    formulas: frozenset[Hashable] = frozenset()  # which they are
    titles: tuple[str, ...] = ()  # of its changes to whole arrays


class Drafter:
    """For one finding; or, with none, for the results whose loss of digits was spared."""

    def __init__(self, trial: Trial, symptom: Symptom | None, improves_all: bool, checkpoint: Checkpoint) -> None:
        self._trial, self._symptom, self._improves_all, self._checkpoint = trial, symptom, improves_all, checkpoint
        self._is_for_a_rule = bool(symptom and symptom.cause[0] == "rule")
        self._none = trial.spread[0][:0]
        self._witnesses = trial.some(symptom.witnesses) if symptom else self._none
        others = [each.witnesses for each in trial.symptoms(trial.loaded) if each.finding.culprit != "model"]
        self._must_hold = trial.some(np.concatenate([self._none, *others]))
        self._earlier: dict[Program, Search] = {}  # by the formula that each began with
        self._array_draft: Draft | None = None
        self.searched: set[Hashable] = set()

    def learn(self, witnesses: Floats, counterexamples: Floats) -> None:
        """From a trial: where the finding is left, and where a draft was wrong."""
        self._witnesses = np.concatenate([self._witnesses, witnesses])
        self._must_hold = np.concatenate([self._must_hold, counterexamples])

    def drafts(self, skipped: set[Hashable]) -> list[Draft]:
        """The repair first, then any other offers. One formula after another is changed, until the witnesses pass."""
        draft, others, done = Draft(self._trial.loaded), [], set(skipped)
        if self._symptom and self._symptom.finding.culprit != "model":
            draft = self._with_arrays_changed(draft, self._symptom)
        for count in range(_MOST_CHANGED if self._symptom else 1):
            if draft.formulas and self._is_cured(draft):
                break
            if not (offers := next(filter(None, self._offers(draft, done)), None)):
                break
            draft, others = offers[0], offers[1:] if not count else []
        self.searched |= done
        if self._symptom and self._is_for_a_rule and not self._is_cured(draft):
            return [self._held_to_its_rule(draft)] if self._symptom.finding.culprit != "model" else []
        return [draft, *others] if draft.formulas else []

    def _with_arrays_changed(self, draft: Draft, symptom: Symptom) -> Draft:
        """By the first change that cures the witnesses, or else the first that gets nearer the exact values."""
        if self._array_draft is None:
            trial, (layout, editor) = self._trial, self._read(draft.loaded)
            points = np.concatenate([trial.spread[0][:_FEW_POINTS], self._witnesses[:_FEW_POINTS]])
            self._array_draft = draft
            with suppress(OutOfTime):
                for title, sources in array_changes(symptom.finding, layout, editor, points, self._checkpoint):
                    self._checkpoint()
                    if (loaded := trial.load(sources)) and trial.compare(loaded, points).is_a_gain:
                        changed = Draft(loaded, formulas=frozenset({title}), titles=(title,))
                        if (is_cured := self._is_cured(changed)) or self._array_draft is draft:
                            self._array_draft = changed
                        if is_cured:
                            break
        return self._array_draft

    def _is_cured(self, draft: Draft) -> bool:
        return bool(self._symptom and not self._trial.fails(draft.loaded, self._symptom.cause, self._witnesses).any())

    def _offers(self, draft: Draft, done: set[Hashable]) -> Iterator[list[Draft]]:
        layout, editor = self._read(draft.loaded)
        formulas = formulas_behind(self._failing_registers(layout), layout, editor)
        if self._symptom and draft.loaded is self._trial.loaded:
            origin = self._symptom.finding.origin
            formulas.sort(key=lambda each: -len(each.scope) if each.holds(origin) else 1)
        searches = 0
        for formula in formulas:
            key = _key_of(formula, layout, editor)
            if key not in done and searches < _MOST_SEARCHED and self._is_at_fault(formula, layout, editor):
                done.add(key)
                searches += 1
                yield [
                    replace(each, formulas=draft.formulas | {key})
                    for each in self._searched(draft, formula, layout, editor)
                ]

    def _failing_registers(self, layout: Layout) -> list[Register]:
        model, results = layout.model, [result.register for result in layout.model.results]
        if not self._symptom:
            return results
        registers = []
        for kind, index in (self._symptom.cause, *sorted(self._symptom.effects)):
            if kind == "rule":
                registers += layout.flow.conditions[index]
            elif kind == "loop":
                registers += [each for each in (model.loops[index].until,) if each is not None]
            else:
                registers += [results[index]] if kind in ("non-finite", "inaccurate", "anomaly") else results
        return list(dict.fromkeys(registers))

    def _is_at_fault(self, formula: Formula, layout: Layout, editor: Editor) -> bool:
        if not formula.instances[0].free:
            return False
        points = (
            Points(self._witnesses[::2], 1, self._is_for_a_rule)
            if self._symptom
            else Points(np.concatenate(self._trial.spread[:2]), 1, has_exact_inputs=True)
        )
        sample = self._sample(formula, layout, editor, [points])
        return bool(sample.bits(formula.program).max(initial=0) > _AT_FAULT)

    def _searched(self, draft: Draft, formula: Formula, layout: Layout, editor: Editor) -> list[Draft]:
        spread = zip(self._trial.spread, _WEIGHTS, (self._improves_all, self._improves_all, False), strict=True)
        kinds = [Points(points, weight, has_exact_inputs=is_exact) for points, weight, is_exact in spread]
        kinds += [
            Points(self._witnesses, _WITNESS_WEIGHT, self._is_for_a_rule),
            Points(self._must_hold, _WITNESS_WEIGHT),
        ]
        sample = self._sample(formula, layout, editor, kinds)
        search = Search(sample, self._checkpoint, self._trial.settings.seed, self._earlier.get(formula.program))
        self._earlier[formula.program] = search
        with suppress(OutOfTime):
            search.run()
        drafts: list[Draft] = []
        for _ in range(_MOST_REFUSED):
            programs = [version.program for version in search.offers()]
            written = [self._written(draft, formula, program, editor) for program in programs]
            if ((drafts := [each for each in written if each]) and written[0]) or not programs:
                break
            search.refuse(programs[0])
        return drafts

    def _written(self, draft: Draft, formula: Formula, program: Program, editor: Editor) -> Draft | None:
        if not (loaded := self._trial.load(editor.replace(replacements(formula, program, editor)))):
            return None
        return replace(draft, loaded=loaded, programs=(*draft.programs, (formula.program, program)))

    def _sample(self, formula: Formula, layout: Layout, editor: Editor, kinds: list[Points]) -> Sample:
        trial = self._trial
        rows = rows_at(formula, layout, kinds, np.random.default_rng(trial.settings.seed), trial.checkpoint)
        arithmetic = Arithmetic(
            FORMATS[layout.model.precision],
            frozenset(layout.raising),
            editor.lacking,
            trial.settings.target != "strict",
        )
        return Sample(formula.program, rows, arithmetic, self._tolerance(formula, layout), trial.checkpoint)

    def _tolerance(self, formula: Formula, layout: Layout) -> Tolerance:
        """As a campaign would judge it, if it is a result."""
        judges, results = self._trial.original.judges, [each.register for each in layout.model.results]
        relative, floor, is_declared = judges.policy.relative_error, 0.0, False
        if (register := formula.instances[0].register) in results:
            index, huge = results.index(register), np.full(len(results), 1e300)
            relative = float(judges.accuracy.limit(huge, 0 * huge)[index]) / 1e300
            floor = float(judges.accuracy.limit(0 * huge, judges.sizes)[index]) / relative
            is_declared = bool(judges.accuracy.declared[index])
        failing_bits = max(float(np.log2(relative / judges.unit)) - _MARGIN_BITS, 1.0)
        if self._improves_all:
            return Tolerance(failing_bits, _FREE_BITS, floor * is_declared, not is_declared)
        free_bits = min(max(_FREE_SHARE * FORMATS[layout.model.precision].bits, _FREE_BITS), failing_bits / 2)
        return Tolerance(failing_bits, free_bits, floor, not is_declared)

    def _held_to_its_rule(self, draft: Draft) -> Draft:
        """For `require y >= 0` and its like, `y` held to that bound. The trial checks that no exact value moves."""
        assert self._symptom
        layout, editor = self._read(draft.loaded)
        tests = [
            part for each in layout.flow.conditions[self._symptom.cause[1]][:1] for part in layout.flow.conjuncts(each)
        ]
        bounds: dict[Register, list[tuple[str, Term]]] = {}
        for test in filter(None, map(layout.flow.operation, tests)):
            if test.operator in ("le", "ge") and (
                bound := _bound(test.operands[1], test.span, test.operator, layout, editor)
            ):
                bounds.setdefault(test.operands[0], []).append(("min" if test.operator == "le" else "max", bound))
        for register, limits in list(bounds.items())[:1]:
            for formula in formulas_behind([register], layout, editor)[:1]:
                held = formula.program.root
                for function, bound in limits:
                    held = apply(function, held, bound)
                title = f"clamp {_name_of(register, layout) or 'the value'} against rounding"
                program = formula.program.changed(len(formula.program.names), held, (Reason(title, frozenset({held})),))
                if written := self._written(draft, formula, program, editor):
                    return replace(written, formulas=draft.formulas | {title})
        return draft

    def _read(self, loaded: LoadedModel) -> tuple[Layout, Editor]:
        return Layout(self._trial.as_written(loaded)), loaded.front_end.editor(loaded.sources)


def _bound(register: Register, test: Span, operator: str, layout: Layout, editor: Editor) -> Term | None:
    if (shape := editor.shape(test)) and len(shape.operands) in (2, 3):
        return Term("source", text=editor.sources.text_at(shape.operands[1 if operator == "ge" else -1]))
    value = layout.flow.constant(register)
    return None if value is None else number(value)


def _name_of(register: Register, layout: Layout) -> str:
    return next((each.name for each in layout.model.variables if each.register == register), "")


def _key_of(formula: Formula, layout: Layout, editor: Editor) -> Hashable:
    """The same after the formula has been changed, if it has a name."""
    own = _name_of(formula.instances[0].register, layout) or editor.sources.text_at(formula.placed[-1].span)
    return *(call.name for call in formula.scope), own
