"""Changed models that might be repairs. None is trusted: each still goes on trial."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import field, replace
from functools import partial

import numpy as np

from aporia.analysis.real.loaded import editor_of
from aporia.execute.executor import Checkpoint, Floats
from aporia.execute.terms import Arithmetic
from aporia.frontends.callers import Breakage, CallReport
from aporia.frontends.editing import Editor, Spelling
from aporia.frontends.seam import LoadedModel
from aporia.ir.formats import FORMATS
from aporia.ir.model import Register
from aporia.ir.operators import LIBRARY
from aporia.ir.terms import Term, apply, number
from aporia.records import record
from aporia.repair.arrays import ArrayChanges
from aporia.repair.callers import CallerCheck
from aporia.repair.formulas.layout import Layout
from aporia.repair.formulas.outside import Outside, disagreeing
from aporia.repair.formulas.reading import Formula, formulas_behind
from aporia.repair.formulas.rows import Points, rows_at
from aporia.repair.formulas.writing import replacements
from aporia.repair.search.programs import Program, Reason
from aporia.repair.search.sample import Rows, Sample, Tolerance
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
# Outside the ranges: the rows that a search starts with, those that its best version is then tried on, and how many
# of these get an exact value. Some that it fails at join the sample, and the search goes on, up to so many times.
_OUTSIDE_ROWS, _FRESH_ROWS, _MOST_JUDGED, _MOST_LEARNT, _OUTSIDE_ROUNDS = 150, 6000, 500, 30, 4
# How many versions that break a caller are passed over before the best of them is given as a suggestion.
_MOST_BROKEN = 3


class OutOfTime(Exception):
    """Raised by the search's checkpoint. The search then gives the best that it has."""


@record
class Draft:
    loaded: LoadedModel
    programs: tuple[tuple[Program, Program], ...] = ()  # the formulas that it changes, before and after
    formulas: frozenset[Hashable] = frozenset()  # which they are
    titles: tuple[str, ...] = ()  # of its changes to whole arrays
    calls: CallReport = field(default_factory=CallReport)  # how it fared with the other callers of the code
    spares: str = ""  # a call for whose sake the old form is kept
    gives_new_values: bool = False  # as `Idiom` says
    tried_outside: int = 0  # at how many values outside the ranges its formulas were compared with the old ones

    @property
    def breaks_nothing(self) -> bool:
        return not self.calls.breakages


class Drafter:
    """For one finding; or, with none, for the results whose loss of digits was spared."""

    def __init__(
        self,
        trial: Trial,
        callers: CallerCheck,
        symptom: Symptom | None,
        improves_all: bool,
        most_offers: int,
        checkpoint: Checkpoint,
    ) -> None:
        self._callers, self._most_offers = callers, most_offers
        self._trial, self._symptom, self._improves_all, self._checkpoint = trial, symptom, improves_all, checkpoint
        self._is_for_a_rule = bool(symptom and symptom.cause[0] == "rule")
        self._none = trial.spread[0][:0]
        self._witnesses = trial.some(symptom.witnesses) if symptom else self._none
        others = [each.witnesses for each in trial.symptoms(trial.loaded) if each.finding.culprit != "model"]
        self._must_hold = trial.some(np.concatenate([self._none, *others]))
        self._earlier: dict[Program, Search] = {}  # by the formula that each began with
        self._array_draft: Draft | None = None
        self.searched: set[Hashable] = set()

    @property
    def is_out_of_time(self) -> bool:
        try:
            self._checkpoint()
        except OutOfTime:
            return True
        return False

    def learn(self, witnesses: Floats, counterexamples: Floats) -> None:
        """From a trial: where the finding is left, and where a draft was wrong."""
        self._witnesses = np.concatenate([self._witnesses, witnesses])
        self._must_hold = np.concatenate([self._must_hold, counterexamples])

    def drafts(self, skipped: set[Hashable]) -> list[Draft]:
        """The repair first, then any other offers. One formula after another is changed, until the witnesses pass."""
        unchanged, done = Draft(self._trial.loaded), set(skipped)
        is_for_rounding = self._symptom is not None and self._symptom.finding.culprit != "model"
        arrays = self._with_arrays_changed(unchanged) if is_for_rounding else unchanged
        draft, others = arrays if arrays.breaks_nothing else unchanged, list[Draft]()
        for count in range(_MOST_CHANGED if self._symptom else 1):
            if draft.formulas and (self._is_cured(draft) or not draft.breaks_nothing):
                break
            offers = _first_harmless(self._offers(draft, done))
            if not offers or (draft.formulas and not offers[0].breaks_nothing):
                break
            draft, others = offers[0], offers[1:] if not count else []
        self.searched |= done
        draft = draft if draft.formulas else arrays
        if self._is_for_a_rule and not self._is_cured(draft):
            return [self._held_to_its_rule(draft)] if is_for_rounding else []
        return [draft, *others] if draft.formulas else []

    def _with_arrays_changed(self, unchanged: Draft) -> Draft:
        """By the first change that breaks nothing and cures the witnesses; or else by the one that comes nearest."""
        if self._array_draft is None:
            best, best_merit = unchanged, (False, False, False)
            with suppress(OutOfTime):
                for draft in self._array_drafts():
                    if (merit := (True, draft.breaks_nothing, self._is_cured(draft))) > best_merit:
                        best, best_merit = draft, merit
                    if all(merit):
                        break
            self._array_draft = best
        return self._array_draft

    def _array_drafts(self) -> Iterator[Draft]:
        """Those that keep the exact values at a few points, and get nearer them."""
        assert self._symptom
        trial, (layout, editor) = self._trial, self._read(self._trial.loaded)
        points = np.concatenate([trial.spread[0][:_FEW_POINTS], self._witnesses[:_FEW_POINTS]])
        changes = ArrayChanges(layout, editor, points, self._callers.makes_real_calls, self._checkpoint)
        for title, write in changes.for_finding(self._symptom.finding):
            self._checkpoint()
            plain = trial.load(write(Spelling()))
            if not (plain and trial.compare(plain, points).is_a_gain and (spelled := self._callers.spelled(write))):
                continue
            loaded = plain if spelled.sources.texts == plain.sources.texts else trial.load(spelled.sources)
            if loaded:
                yield Draft(loaded, (), frozenset({title}), (title,), spelled.report, spelled.spares)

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
            if self.is_out_of_time:
                return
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
        sample = self._sample(formula, layout, editor, self._rows(formula, layout, [points]))
        return bool(sample.bits(formula.program).max(initial=0) > _AT_FAULT)

    def _searched(self, draft: Draft, formula: Formula, layout: Layout, editor: Editor) -> list[Draft]:
        spread = zip(self._trial.spread, _WEIGHTS, (self._improves_all, self._improves_all, False), strict=True)
        kinds = [Points(points, weight, has_exact_inputs=is_exact) for points, weight, is_exact in spread]
        kinds += [
            Points(self._witnesses, _WITNESS_WEIGHT, self._is_for_a_rule),
            Points(self._must_hold, _WITNESS_WEIGHT),
        ]
        rows = self._rows(formula, layout, kinds)
        trial = self._trial
        outside = Outside(formula, layout, draft.loaded.model, rows, trial.settings.seed, trial.checkpoint)
        rows += outside.rows(_OUTSIDE_ROWS)
        for _ in range(_OUTSIDE_ROUNDS):
            sample = self._sample(formula, layout, editor, rows)
            search = Search(sample, self._checkpoint, trial.settings.seed, self._earlier.get(formula.program))
            self._earlier[formula.program] = search
            with suppress(OutOfTime):
                search.run()
            fresh = outside.rows(_FRESH_ROWS)
            broken = [self._broken(fresh, formula, layout, editor, each.program) for each in search.offers()[:1]]
            if not broken or not len(broken[0]) or self.is_out_of_time:
                break
            rows += replace(learnt := broken[0][:_MOST_LEARNT], weights=np.zeros(len(learnt)))
        return self._drafts_of(
            search, draft, formula, layout, editor, outside.rows(_FRESH_ROWS) + rows[rows.is_outside]
        )

    def _drafts_of(
        self, search: Search, draft: Draft, formula: Formula, layout: Layout, editor: Editor, outside: Rows
    ) -> list[Draft]:
        """The best version that can be written and breaks nothing, and the other offers. Or else the best of all."""

        def written(program: Program) -> Draft | None:
            if not (changed := self._written(draft, formula, program, editor)):
                return None
            changed = replace(changed, tried_outside=draft.tried_outside + len(outside))
            if not changed.breaks_nothing or not len(broken := self._broken(outside, formula, layout, editor, program)):
                return changed
            where = ", ".join(f"{own.text} = {values[0]:.3g}" for own, values in broken.columns.items())
            breakage = Breakage("value", f"the old form is right at {where}, and the new one is not")
            return replace(changed, calls=changed.calls._replace(breakages=(breakage,)))

        harmful: list[Draft] = []
        for _ in range(_MOST_REFUSED):
            programs = [version.program for version in search.offers()]
            if not programs or len(harmful) == _MOST_BROKEN or (harmful and self.is_out_of_time):
                break
            first = written(programs[0])
            if first and first.breaks_nothing:
                others = map(written, programs[1 : self._most_offers])
                return [first, *(each for each in others if each and each.breaks_nothing)]
            harmful += [first] if first else []
            search.refuse(programs[0])
        return harmful[:1]

    def _broken(self, rows: Rows, formula: Formula, layout: Layout, editor: Editor, program: Program) -> Rows:
        """Those of the rows outside the ranges at which the formula is right and this version of it is not."""
        if len(rows):
            rows = disagreeing(rows, formula.program, program, self._arithmetic(formula, layout, editor))[:_MOST_JUDGED]
        if not len(rows):
            return rows
        sample = self._sample(formula, layout, editor, rows)
        return rows[sample.bits(program) > sample.failing_bits]

    def _written(self, draft: Draft, formula: Formula, program: Program, editor: Editor) -> Draft | None:
        spelled = self._callers.spelled(partial(editor.replace, replacements(formula, program, editor)))
        if not spelled or not (loaded := self._trial.load(spelled.sources)):
            return None
        programs = (*draft.programs, (formula.program, program))
        return replace(
            draft, loaded=loaded, programs=programs, calls=spelled.report, spares=draft.spares or spelled.spares
        )

    def _rows(self, formula: Formula, layout: Layout, kinds: list[Points]) -> Rows:
        return rows_at(formula, layout, kinds, np.random.default_rng(self._trial.settings.seed), self._trial.checkpoint)

    def _sample(self, formula: Formula, layout: Layout, editor: Editor, rows: Rows) -> Sample:
        arithmetic, tolerance = self._arithmetic(formula, layout, editor), self._tolerance(formula, layout)
        return Sample(formula.program, rows, arithmetic, tolerance, self._trial.checkpoint, formula.read_elsewhere)

    def _arithmetic(self, formula: Formula, layout: Layout, editor: Editor) -> Arithmetic:
        raising = frozenset(layout.raising)
        if editor.raises_on_overflow(formula.placed[-1].span):
            raising |= {*LIBRARY, "pow"}
        fuses = self._trial.settings.target != "strict"
        return Arithmetic(FORMATS[layout.model.precision], raising, editor.lacking, fuses)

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
            return Tolerance(failing_bits, _FREE_BITS, floor if is_declared else 0.0, not is_declared)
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
        return Layout(self._trial.as_written(loaded)), editor_of(loaded)


def _first_harmless(offers: Iterable[list[Draft]]) -> list[Draft]:
    """The first offers whose repair breaks no caller; or else the first of all."""
    harmful: list[Draft] = []
    for drafts in filter(None, offers):
        if drafts[0].breaks_nothing:
            return drafts
        harmful = harmful or drafts
    return harmful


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
