"""The losses of digits that a campaign saw and did not report, each with its reason."""

from collections.abc import Iterator

import numpy as np

from aporia.analysis.report import Spared, SparedReason
from aporia.evidence.ledger import Ledger
from aporia.evidence.observer import Observer
from aporia.execute.arrays import distinct, without_nan
from aporia.execute.executor import Floats
from aporia.findings.model_text import point_text, right_digits
from aporia.findings.number_text import number
from aporia.ir.decisions import precision_of
from aporia.ir.formats import FORMATS

MOST_RESULTS = 8
TRIED = 6  # points for each result, from the worst estimate to the mildest that could still be a loss
EXACT_RUNS = 300
_WHY = {
    "negligible": "the error is negligible beside its usual size",
    "ill-conditioned": "the last digit of an input moves it about as much",
    "residual": "it is meant to be near zero",
}


def find_spared(observer: Observer) -> tuple[tuple[Spared, ...], int]:
    """The worst for each result, an array counting as one, and the executions that it took outside the budget."""
    ledger, found = Ledger(observer.ledger.instruments, EXACT_RUNS), dict[str, Spared]()
    with np.errstate(all="ignore"):
        for name, result, ids in _suspects(observer):
            if len(found) < MOST_RESULTS and (spared := _worst(observer, ledger, result, ids)):
                found[name] = spared
    return tuple(found.values()), ledger.evaluations


def _suspects(observer: Observer) -> Iterator[tuple[str, int, list[int]]]:
    """For each result that no finding or check speaks of, the points whose estimate allows a loss."""
    seen, causes = observer.observations, observer.causes
    ids = np.flatnonzero(seen.passing())

    def losses_of(result: int) -> Floats:  # one at a time, as a simulation has thousands of results
        return without_nan(seen.estimates(result)[ids] / np.abs(seen.table.results[ids, result]))

    is_spoken_of = observer.judges.accuracy.declared | (seen.witness_counts[causes.columns["inaccurate"]] > 0)
    names = [result.whole_name for result in observer.model.results]
    done = {name for name, spoken in zip(names, is_spoken_of.tolist(), strict=True) if spoken}
    for result in sorted(range(len(names)), key=lambda result: -losses_of(result).max(initial=0)):
        if names[result] in done:
            continue
        losses = losses_of(result)
        if len(rows := np.flatnonzero(losses > observer.policy.relative_error)):
            done.add(names[result])
            # Of the values that are wholly lost, the one with the largest error is the plainest example.
            rows = rows[np.lexsort((-seen.estimates(result)[ids[rows]], -np.minimum(losses[rows], 1)))]
            places = distinct(np.geomspace(1, len(rows), TRIED).astype(int) - 1)
            yield names[result], result, ids[rows[places]].tolist()


def _worst(observer: Observer, ledger: Ledger, result: int, ids: list[int]) -> Spared | None:
    model, table, judges = observer.model, observer.observations.table, observer.judges
    if not (ids := ids[: ledger.exact_runs_left(2 * float(table.steps[ids].mean()))]):
        return None
    precision = precision_of(model, observer.flow, model.results[result].register)
    exact, format = ledger.execute_exactly(points := table.points[ids]), FORMATS[precision]
    error = np.abs(exact.got - exact.value - exact.remainder)
    is_lost = exact.decided & (error > observer.policy.relative_error * np.abs(exact.value))
    # Zero has no digits to lose, and no check asks for those of a number that is too small to store.
    is_lost &= (np.abs(exact.value) >= format.smallest_normal) & (np.arange(len(model.results)) == result)
    if not is_lost.any():
        return None
    is_judged = judges.accuracy.judged[result]
    unstable, unsettled = judges.accuracy.unstable(points, exact, error, is_lost & is_judged, ledger)
    is_negligible = error <= judges.accuracy.limit(exact.value, judges.sizes)
    # An error that nothing spares lay where the campaign could not pay to judge it, and its cell says so.
    rows = np.flatnonzero((is_lost & ~((unstable | unsettled) & ~is_negligible))[:, result]).tolist()
    got, wanted = exact.got[:, result].tolist(), exact.value[:, result].tolist()
    digits = {row: right_digits(got[row], wanted[row], precision) for row in rows}
    if not rows:
        return None
    # A loss that a better formula could mend matters more than one that the problem itself causes.
    row = min(rows, key=lambda row: (not unstable[row, result], digits[row]))
    reason: SparedReason = (
        "residual" if not is_judged else "negligible" if (unstable | unsettled)[row, result] else "ill-conditioned"
    )
    spec, point = model.results[result], points[row].tolist()
    place = f" at {point_text(model, point)}" if 0 < len(point) <= 4 else (" at one point" if point else "")
    return Spared(
        spec.name,
        spec.span,
        {each.name: value for each, value in zip(model.inputs, point, strict=True)},
        got[row],
        wanted[row],
        digits[row],
        reason,
        f"{spec.name} keeps {digits[row]} of {format.digits} digits{place}; spared, as {_WHY[reason]}",
        f"check accurate({spec.whole_name}, {number(observer.policy.relative_error)})",
    )
