"""Says where a fault occurs, and claims no more than fresh points bore out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.evidence.space import Axis, Space
from aporia.execute.executor import Floats
from aporia.findings.faults import Fault
from aporia.findings.finding import Box
from aporia.findings.model_text import roundest
from aporia.findings.number_text import number
from aporia.findings.oracle import Oracle
from aporia.findings.region.condition import Bound, Condition, Limit, holds, rough_phrase, term_of, text_of
from aporia.findings.region.probes import Prober, random_points
from aporia.findings.region.quantities import MOST_INPUTS, Quantities, Quantity
from aporia.findings.region.trials import FEWEST_FRESH, ConditionSearch, Seen, TestedCondition
from aporia.frontends.seam import LoadedModel
from aporia.ir.model import Model, Register
from aporia.ir.terms import Term
from aporia.records import record

# A share is given when this many fresh points failed; under that, the runs are counted.
FEWEST_FAILING = 5
# A message leaves out a longer condition.
LONGEST_WHERE = 110
# A message says "most" from this share, which leaves room for the chance in a few dozen points.
MOST = 0.65
# A strip is drawn, though only some of it fails, when this share does.
DRAWN_RATE = 0.15
# A volume is measured on so many random points, if so many of them meet the condition.
_VOLUME_POINTS, _FEWEST_HITS = 4096, 24
_SPREAD, _ZEROS = 256, 8

# A face is put at a round number, up to this share of the box's width beyond the last witness.
SLACK = 0.02
# A gap at the end of a range counts when it is this many times the usual one between witnesses: 1 in 50 by chance.
GAPS = 4
# Witnesses lie in clusters, so however many there are, they count as no more than this many.
MOST_COUNTED = 40


@record
class Region:
    box: Box  # holds every witness; only the inputs that matter
    volume: float  # an estimate of the share of the domain that fails
    where: str = ""  # "x < 0"; empty for the whole domain
    phrase: str = ""  # for a message: "where x < 0", "when a is close to b"
    hedge: str = ""  # goes before that if not all of it fails: "at some points"
    figures: str = ""  # behind the hedge, for a note: "it fails at about 40% of the points with x < 0"
    condition: Term | None = None  # if it passed its test
    outline: Condition = ()  # in its smoothest quantities, if it parts every run that fails from every one that passes
    is_restated: bool = False  # says only that the rule is false
    is_detailed: bool = False
    rate: float = 1.0  # the share of the outline that fails; where that is less than all, it holds every witness
    rim: str = ""  # a wider condition, if some runs outside the stated one failed


class Regions:
    def __init__(self, observer: Observer, loaded: LoadedModel) -> None:
        self.observer = observer
        random = np.random.default_rng(len(observer.observations))
        self.quantities = Quantities(observer, loaded, random_points(observer.space, random, _SPREAD))
        self.graph = self.quantities.graph
        self._prober = Prober(observer.space, self.graph, random)

    def describe(self, fault: Fault, seen: Seen, oracle: Oracle | None, count: int) -> Region:
        """`count` fresh points are put to the oracle for each test. Without one, nothing is run."""
        inputs, origin = self._inputs(fault), fault.diagnosis.register if fault.diagnosis else None
        quantities = self.quantities.candidates(fault.cause, origin, inputs, seen.failing, seen.passing)
        return replace(self._find(fault, seen, quantities, oracle, count), is_detailed=True)

    def sketch(self, fault: Fault, seen: Seen) -> Region:
        """Quickly, by the inputs alone."""
        return self._find(fault, seen, list(map(self.quantities.input, self._inputs(fault)[:MOST_INPUTS])), None, 0)

    def zeros(self, register: Register | None) -> Floats:
        formula = None if register is None else self.graph.of.get(register)
        return self._prober.zeros(formula, _ZEROS) if formula else self._prober.anywhere(0)

    def ends(self, point: Point, register: Register | None) -> Floats:
        """The point, with one input of that register at a time moved to each end of its range, and just inside it."""
        inputs = () if register is None else self.observer.flow.inputs_of(register)[:MOST_INPUTS]
        moves = [
            (index, value)
            for index in inputs
            for axis in [self.observer.space.axes[index]]
            for value in (axis.lo, axis.step(axis.lo, 1), axis.step(axis.hi, -1), axis.hi)
        ]
        moved = [(*point[:index], value, *point[index + 1 :]) for index, value in moves]
        return np.array(moved, float).reshape(len(moved), len(point))

    def as_condition(self, box: Box) -> Condition:
        specs, limits = self.observer.model.inputs, []
        for index in (index for index, spec in enumerate(specs) if spec.name in box):
            axis, (lo, hi) = self.observer.space.axes[index], box[specs[index].name]
            low, high = Bound(lo, False, lo, axis.step(lo, -1)), Bound(hi, False, hi, axis.step(hi, 1))
            limits.append(Limit(self.quantities.input(index), lo, hi, low, high))
        return (tuple(limits),)

    def _inputs(self, fault: Fault) -> list[int]:
        """Those that can bear on it."""
        bearing = {
            index for column in fault.columns[:MOST_INPUTS] for index in self.observer.judges.cause_inputs(column)
        }
        free = self.observer.space.free
        return [index for index in free if index in bearing or len(fault.columns) > MOST_INPUTS] or free

    def _find(self, fault: Fault, seen: Seen, quantities: list[Quantity], oracle: Oracle | None, count: int) -> Region:
        model, space = self.observer.model, self.observer.space
        volume = 0.0 if fault.cause.is_jump else min(float(seen.failing_volumes.sum()), 1.0)
        if not len(seen.passing) or not quantities:
            is_all, tried = len(seen.failing) >= space.size(space.lo, space.hi), len(seen.failing)
            phrase = "for every input" if is_all else "at every point tried" if tried > 1 else "at the one point tried"
            return Region({}, volume, phrase=phrase if space.free else "")
        trials = ConditionSearch(self._prober, fault, seen, quantities, oracle, count)
        trial = trials.seam(model.relations[fault.cause.index].inputs[0]) if fault.cause.is_jump else trials.sharp()
        code = term_of(trial.condition, self.quantities.names, self.graph.format) if trial and trial.is_passed else None
        # That a rule fails where it is false says nothing of failures that rounding scatters.
        is_rounding = fault.diagnosis is not None and fault.diagnosis.culprit == "rounding"
        if not trial or (is_rounding and _is_restated(trial.condition) and not fault.cause.is_jump):
            trial = trials.ragged()
        condition = trial.condition if all(trial.condition) else ()
        box = _box_around(
            model, space, trials.seen.failing, trials.seen.passing, trial.rim or condition, self._inputs(fault)
        )
        region, text = Region(box, volume and self._volume(trial, volume), condition=code), self._text(condition)
        if not (trial.is_passed and condition):
            return self._hedged(region, trial, text, trials.seen, fault.cause.is_jump)
        outline = trials.smoothest(condition) if trial.is_sharp else ()
        # It is drawn as it is, but a condition that covers most of it tells a reader more than the rule's own words.
        plain = trials.ragged() if _is_restated(condition) and not fault.cause.is_jump else trial
        if plain.is_passed and all(plain.condition) and (words := self._text(plain.condition)):
            trial, condition, text = plain, plain.condition, words
        return replace(
            region,
            where=text,
            phrase=f"where {text}" if text else "",
            condition=code or term_of(condition, self.quantities.names, self.graph.format),
            outline=outline,
            is_restated=_is_restated(condition),
            rim=self._text(trial.rim),
        )

    def _hedged(self, region: Region, trial: TestedCondition, text: str, seen: Seen, is_jump: bool) -> Region:
        """With the share of fresh points that failed, or else the count of runs that did."""
        condition = trial.condition
        if all(condition) and holds(condition, self.graph, self.quantities.everywhere).all():
            condition, text = (), ""  # such as `x^2 >= 0`, which tells nobody where
        limits, tried = [limit for clause in condition for limit in clause], trial.failed + trial.passed
        if limits and not text:
            return region
        region = replace(
            region, where=f"{text} (in parts)" if text else "", phrase=rough_phrase(condition, self.graph.format)
        )
        among = f" with {text}" if text else ""
        if trial.failed >= FEWEST_FAILING and tried >= FEWEST_FRESH and (trial.passed or not limits):
            rate = trial.failed / tried
            share = "nearly all" if rate >= 0.95 else f"about {number(100 * rate, 1)}% of"
            is_strip = len(limits) == 1 and limits[0].axis is None and limits[0].low and limits[0].high
            return replace(
                region,
                hedge="at most points" if rate >= MOST else "at some points",
                figures=f"it fails at {share} the points{among}",
                outline=trial.condition if is_strip and rate >= DRAWN_RATE else (),
                rate=rate,
            )
        region = replace(region, hedge="at some points")
        if is_jump:
            return region
        failed, passed = (int(holds(trial.condition, self.graph, each).sum()) for each in (seen.failing, seen.passing))
        if not failed:  # they lie among the subnormal numbers, which a condition takes for zero
            return replace(region, where="", phrase="")
        if passed:
            return replace(region, figures=f"it fails in {failed:,} of {failed + passed:,} runs{among}")
        runs = f"all {failed:,} runs" if failed > 1 else "the one run"
        return replace(region, where=f"{text} (untested)" if text else "", figures=f"it fails in {runs}{among}")

    def _text(self, condition: Condition) -> str:
        text = text_of(condition, self.graph.format)
        is_written = all(limit.quantity.text for clause in condition for limit in clause)
        return text if is_written and len(text) <= LONGEST_WHERE else ""

    def _volume(self, trial: TestedCondition, otherwise: float) -> float:
        """From random points. Where too few of them fail, the campaign's estimate stands unless they refute it."""
        if not self.graph.knows_every_assumption:
            return otherwise
        points = self._prober.anywhere(_VOLUME_POINTS)
        hits = int((holds(trial.rim or trial.condition, self.graph, points) & self.graph.admits(points)).sum())
        tried = trial.failed + trial.passed + trial.hidden
        failed, tried = (trial.failed, tried) if tried >= FEWEST_FRESH else (1, 1)
        measured = hits / _VOLUME_POINTS * failed / tried
        if hits >= _FEWEST_HITS and failed >= FEWEST_FAILING and not trial.rim:
            return measured
        # What was not seen in so many tries is, 19 times in 20, rarer than 3 in so many.
        return otherwise if otherwise <= (hits + 3) / _VOLUME_POINTS * min((failed + 3) / tried, 1) else measured


def _is_restated(condition: Condition) -> bool:
    return all(limit.quantity.is_restated for clause in condition for limit in clause)


def _box_around(
    model: Model, space: Space, failing: Floats, passing: Floats, condition: Condition, inputs: Sequence[int]
) -> Box:
    """The box that holds the witnesses, on those of `inputs` that matter. A condition, if there is one, says which."""
    limits = [limit for clause in condition for limit in clause]
    least, greatest, box = failing.min(axis=0), failing.max(axis=0), {}
    named = {index for limit in limits for index in limit.formula.inputs}
    is_all_inputs = bool(limits) and all(limit.axis is not None for limit in limits)
    counted = min(len(failing), MOST_COUNTED)
    for index in (index for index in inputs if index in named or not limits):
        axis, lo, hi = space.axes[index], float(least[index]), float(greatest[index])
        if is_all_inputs:
            own = [next((limit for limit in clause if limit.axis == index), None) for clause in condition]
            stretches = [limit.within(axis) if limit else (axis.lo, axis.hi) for limit in own]
            ends = [min(lo, *(start for start, _ in stretches)), max(hi, *(end for _, end in stretches))]
        else:
            ends = _ends_by_gaps(axis, lo, hi, passing[:, index], counted)
        if ends != [axis.lo, axis.hi]:
            box[model.inputs[index].name] = min(ends[0], lo), max(ends[1], hi)
    return box


def _ends_by_gaps(axis: Axis, lo: float, hi: float, passing: Floats, witnesses: int) -> list[float]:
    """Round numbers just outside the witnesses, or the ends of the range where the gap to them may be chance."""
    start, end = axis.extent(lo, hi)
    chance, slack = max(GAPS / witnesses, SLACK) * (end - start), SLACK * hi - SLACK * lo
    first, last = axis.lo, axis.hi
    if start > chance and (passing < lo).any():
        first = axis.snap(roundest(lo - min(slack, SLACK * lo if axis.log else slack), lo, lo))
    if 1 - end > chance and (passing > hi).any():
        last = axis.snap(roundest(hi, hi + slack, hi))
    return [first, last]
