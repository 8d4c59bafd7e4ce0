"""Values that a formula may meet outside the ranges that it is being repaired for. There it must stay right."""

from dataclasses import replace

import numpy as np

from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.execute.floats.batch import BatchExecutor
from aporia.execute.terms import Arithmetic, Evaluator
from aporia.ir.model import Assume, Model
from aporia.repair.formulas.layout import Layout
from aporia.repair.formulas.reading import Formula
from aporia.repair.formulas.rows import Points, rows_at, spread_points
from aporia.repair.search.programs import Program
from aporia.repair.search.sample import Rows

# Together these rows weigh little: enough to prefer the wider of two guards, and too little to pay for another.
_WEIGHT = 0.1
_ROUND_NUMBERS = (0.0, 0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0)
# Powers of ten that values are drawn between. One value in a row may be extreme.
_MODERATE, _WIDE, _EXTREME = (-2, 3), (-20, 20), (-200, 200)
# Two versions agree where they differ by fewer units of rounding.
_AGREEMENT = 1000


class Outside:
    """`declared` is the model before flags narrowed its ranges."""

    def __init__(
        self, formula: Formula, layout: Layout, declared: Model, inside: Rows, seed: int, checkpoint: Checkpoint
    ) -> None:
        self._formula, self._layout, self._declared, self._inside = formula, layout, declared, inside
        self._random, self._checkpoint = np.random.default_rng(seed), checkpoint

    def rows(self, count: int) -> Rows:
        """About so many, drawn afresh. There are none if nothing but the model's own ranges can reach the formula."""
        rows = self._inside[:0]
        if self._declared.inputs != self._layout.model.inputs:
            few = count // 30 if self._declared.loops else count // 3
            points = np.concatenate(spread_points(self._declared, few, self._random, self._checkpoint))
            rows += self._rows_at(points, self._layout)
        if self._formula.is_shared:
            rows += self._of_other_callers(count)
        everywhere = np.ones(len(rows), bool)
        weights = np.full(len(rows), _WEIGHT / max(len(rows), 1))
        return Rows(rows.columns, weights, ~everywhere, everywhere, everywhere)

    def _of_other_callers(self, count: int) -> Rows:
        names, model = list(self._inside.columns), self._layout.model
        if self._formula.scope or model.loops:
            rows, free = self._inside[self._random.integers(len(self._inside), size=count)], names
        else:
            # The function's own guards keep some values from its formula, so it is run on other inputs.
            rows = self._rows_of_other_inputs(count)
            registers = self._formula.instances[0].free
            free = [each for each in names if registers[each] not in self._layout.varying]
        if not free or not len(rows):
            return rows
        values = np.column_stack([rows.columns[each] for each in free])
        sizes = np.abs(np.column_stack(list(rows.columns.values())))
        is_tame = ((sizes == 0) | (np.abs(np.log10(sizes)) <= _WIDE[1])).all(axis=1)
        values = self._scattered(values, is_tame, changes_each_row=free == names)
        return replace(rows, columns={**rows.columns, **dict(zip(free, values.T, strict=True))})

    def _rows_of_other_inputs(self, count: int) -> Rows:
        body = tuple(each for each in self._declared.body if not isinstance(each, Assume))
        model = replace(self._declared, body=body)
        points = np.concatenate(spread_points(model, count // 3, self._random, self._checkpoint))
        points = self._scattered(points, np.ones(len(points), bool), changes_each_row=True)
        raised = BatchExecutor(model, self._checkpoint).execute(points).raised
        refusals = [index for index, error in enumerate(model.errors) if error.deliberate]
        return self._rows_at(points[~np.isin(raised, refusals)], Layout(model))

    def _rows_at(self, points: Floats, layout: Layout) -> Rows:
        if not len(points):
            return self._inside[:0]
        return rows_at(self._formula, layout, [Points(points, 1.0)], self._random, self._checkpoint)

    def _scattered(self, values: Floats, may_be_extreme: Bools, changes_each_row: bool) -> Floats:
        """[row, name], with about half of the values drawn anew."""
        random, shape = self._random, values.shape
        rows, columns = np.arange(shape[0]), np.asarray(random.integers(shape[1], size=shape[0]))

        def drawn(powers: tuple[int, int]) -> Floats:
            return np.asarray(random.choice([-1.0, 1.0], shape) * 10 ** random.uniform(*powers, shape))

        ways = [random.choice(_ROUND_NUMBERS, shape), drawn(_MODERATE), drawn(_MODERATE), drawn(_WIDE)]
        fresh = np.choose(random.integers(len(ways), size=shape), ways)
        is_fresh = random.random(shape) < 0.5
        is_fresh[rows, columns] |= changes_each_row
        scattered = np.where(is_fresh, fresh, values)
        chance = random.random(shape[0])
        equal, extreme = rows[chance < 0.05], rows[may_be_extreme & (chance > 0.9)]
        scattered[equal, columns[equal]] = scattered[equal, columns[equal] - 1]
        scattered[extreme] = np.where(is_fresh, drawn(_MODERATE), values)[extreme]
        scattered[extreme, columns[extreme]] = drawn(_EXTREME)[extreme, 0]
        infinite = rows[may_be_extreme & (chance > 0.97)]
        scattered[infinite, columns[infinite]] *= np.inf
        return scattered


def disagreeing(rows: Rows, old: Program, new: Program, arithmetic: Arithmetic) -> Rows:
    """Only at these can the new version be wrong where the old is right. Floats alone tell, which is quick."""
    columns = {name: values.astype(arithmetic.kind) for name, values in rows.columns.items()}
    before, after = (
        Evaluator(arithmetic, each.definitions, columns, len(rows)).rounded(each.root) for each in (old, new)
    )
    tolerance = _AGREEMENT * arithmetic.format.unit
    return rows[~np.isclose(after, before, rtol=tolerance, atol=0, equal_nan=True)]
