"""Tries the floats on both sides of many steps of each `floor`, `round` and `%`.

An index that is computed by `floor` is off by one at only some of its steps, and there only for a float or two.
"""

from collections import Counter

from aporia.evidence.margins import MarginKind
from aporia.search import tuning
from aporia.search.lines import close_seam, seam_between, staircase
from aporia.search.state import Search
from aporia.search.tasks import Task


class StepVisits:
    def __init__(self, search: Search) -> None:
        self._search, margins = search, search.judges.margins
        steps = [column for column, margin in enumerate(margins) if margin.kind is MarginKind.STEP]
        affordable = int(tuning.STEP_SHARE * search.ledger.budget / (tuning.STEP_COST + len(search.space.free)))
        self._left = Counter(dict.fromkeys(steps, -(-affordable // max(len(steps), 1))))
        self._visited: set[tuple[int, float]] = set()
        self._round, self._started = -1, 0

    def next_task(self, lanes: int) -> Task | None:
        search = self._search
        if self._round != search.round:
            self._round, self._started = search.round, 0
        if self._started > tuning.STEP_SHARE * lanes or search.round > tuning.LATE * search.rounds:
            return None
        self._started += 1
        for column in search.random.sample(list(+self._left), len(+self._left)):
            self._left[column] -= 1
            is_line = len(search.judges.margins[column].inputs) == 1
            for _ in range(tuning.REDRAWS):
                # Landmarks and descents reach steps that even samples miss, such as the first few.
                first, second = search.random.choice(search.spread), search.random.randrange(len(search.observations))
                level = seam_between(search, first, second, column)
                if level is not None and not (is_line and (column, level) in self._visited):
                    self._visited.add((column, level))
                    return self._visit(column, first, second, level)
        return None

    def _visit(self, column: int, first: int, second: int, level: float) -> Task:
        search, inputs = self._search, self._search.judges.margins[column].inputs
        side, axes = search.margin(first, column) > level, search.random.sample(inputs, len(inputs))
        bracket = yield from staircase(
            search, first, second, axes, lambda at: (search.margin(at, column) > level) == side
        )
        if bracket:
            yield (yield from close_seam(search, bracket, column, level))
        return tuning.STEP_GAIN
