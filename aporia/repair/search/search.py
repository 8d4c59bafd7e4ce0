"""Improves a formula at one bad point after another, and picks the versions that are worth offering."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.ir.terms import Term
from aporia.repair.algebra.probe import HARMLESS_BITS, NO_VALUE, Probe
from aporia.repair.algebra.rewriting import Change, Rewriter, faulty_parts
from aporia.repair.search.programs import Program, Reason, names_in
from aporia.repair.search.regimes import Regimes, tests_for, tests_of_new_forms
from aporia.repair.search.sample import Sample

# How many bits of mean error one more operation must save: in the repair, and in a shorter and a longer one.
PRICES = (0.04, 0.4, 0.004)
# Where a repair needs guards for other callers too, each further `if` is harder to review.
_PRICES_WITH_GUARDS = (0.15, 0.6, 0.01)
MOST_IFS = 4
# The search ends after this many points, or this many in a row that brought nothing, or this many terms in e-graphs.
_MOST_PROBES, _PATIENCE, _MOST_WORK = 16, 4, 8000
# A point with fewer wrong bits is left alone.
_WORTH_PROBING = 3.0
# What it costs, in bits of mean error, to fail at one point: where the original passes, or where no point need fail.
_COST_OF_FAILING = 4.0
# And outside the ranges, where that would break another caller.
_COST_OF_BREAKING = 12.0
_MOST_JOINED = 24
SERIES, LIMIT = "use a series", "take the limit"


class Version(NamedTuple):
    program: Program
    bits: Floats  # wrong, by row
    growth: float


class Search:
    """If the checkpoint interrupts `run`, `offers` still gives the best so far."""

    def __init__(self, sample: Sample, checkpoint: Checkpoint, seed: int, earlier: "Search | None" = None) -> None:
        self._sample, self._checkpoint = sample, checkpoint
        self._random = np.random.default_rng(seed)
        self._prices = _PRICES_WITH_GUARDS if sample.is_outside.any() else PRICES
        self._tests = tests_for(sample)
        self._work = _MOST_WORK // 2 if earlier else 0
        self._shorter_series: dict[Term, list[Term]] = {}
        self.versions: dict[Program, Version] = {}
        self._refused: set[Program] = set()
        self.original = self._scored(sample.original)
        self._passes = ~self.fails(self.original)
        if earlier:
            self._shorter_series, self._refused = earlier._shorter_series, earlier._refused
            for program in earlier._promising():
                self._scored(program)

    def fails(self, version: Version) -> Bools:
        return version.bits > self._sample.failing_bits

    def run(self) -> None:
        tried = np.isnan(self._sample.exact) | self._sample.is_outside
        best, fruitless = self._chosen(self._prices[0]), 0
        for _ in range(_MOST_PROBES):
            if (row := self._bad_row(best, tried)) is None or fruitless == _PATIENCE or self._work > _MOST_WORK:
                return
            tried[row] = True
            for start in dict.fromkeys([best.program, self._best_at(row).program, self.original.program]):
                if self._scored(start).bits[row] > _WORTH_PROBING:
                    self._improve(start, row)
            before, best = best, self._pruned(self._chosen(self._prices[0]), self._prices[0])
            fruitless = fruitless + 1 if best is before else 0

    def offers(self) -> list[Version]:
        """The repair first, then a shorter and a more accurate one, where they differ enough to be a choice."""
        first, shorter, longer = (self._pruned(self._chosen(price), price) for price in self._prices)
        offers = [first]
        if shorter.growth < first.growth - 4:
            offers.append(shorter)
        inside = ~self._sample.is_outside
        if longer.bits[inside].max(initial=0) < first.bits[inside].max(initial=0) - 6:
            offers.append(longer)
        return [self._with_its_series(each) for each in offers if any(each.program.changes(self.original.program))]

    def _with_its_series(self, version: Version) -> Version:
        program = version.program
        arms = [part.args[1] for part in program.parts if part.op == "if" and part.args[1] in self._shorter_series]
        reasons = [Reason(SERIES if self._shorter_series[arm] else LIMIT, frozenset({arm})) for arm in arms]
        return version._replace(
            program=program.changed(0, program.expressions[0], tuple(sorted(reasons, key=lambda each: each.title)))
        )

    def _promising(self) -> list[Program]:
        """Those that a later search, on more points, should start from."""
        usable = [each for each in self.versions.values() if each.program not in self._refused]
        losses = np.array([self._losses(each, self._passes) for each in usable])
        charges = self._prices[0] * np.array([each.growth for each in usable])
        return [usable[index].program for index in _covering(losses, losses.sum(axis=1) + charges, charges)]

    def refuse(self, program: Program) -> None:
        """It did not compile, or its trial went against it. Nor will any version that has its new expressions."""
        spoilt = {new for _, _, new in program.changes(self.original.program)}
        self._refused |= {each for each in self.versions if spoilt <= set(each.expressions)} | {program}

    def _bad_row(self, version: Version, tried: Bools) -> int | None:
        bits = np.where(tried, 0, version.bits)
        if bits.max() <= _WORTH_PROBING:
            return None
        chances = np.where(bits > max(_WORTH_PROBING, bits.max() / 4), self._sample.weights * bits, 0)
        return int(min(self._random.choice(len(bits), 4, p=chances / chances.sum()), key=self._sample.spread))

    def _best_at(self, row: int) -> Version:
        def total(version: Version) -> float:
            return float(version.bits[row] + version.bits @ self._sample.weights + 0.2 * version.growth)

        return min((each for each in self.versions.values() if each.program not in self._refused), key=total)

    def _improve(self, start: Program, row: int) -> None:
        """Rewrites each expression that loses digits there: on its own, and after the best change to those before."""
        with self._sample.probe(row, start) as probe:
            places = self._faulty_places(start, probe)
        current = self._scored(start)
        for place in places:
            if self._work > _MOST_WORK:
                return
            found = self._rewritten(current.program, place, row)
            if current.program is not start and place == places[-1]:
                self._rewritten(start, place, row)
            # A change that is of no use yet may be of use together with the next.
            current = min(found, key=lambda each: each[0], default=(0, current))[1]

    def _faulty_places(self, program: Program, probe: Probe) -> list[int]:
        pending = [len(program.names)]
        for place in pending:
            for part in faulty_parts(program.expressions[place], probe):
                inner = [part] if part.op == "name" else sorted(names_in(part), key=repr) if part.text else []
                names = [each for each in inner if each in program.definitions]
                pending += [index for index in map(program.names.index, names) if index not in pending]
        return sorted(pending)

    def _rewritten(self, program: Program, place: int, row: int) -> list[tuple[float, Version]]:
        """The new versions that make this one expression better at the row, each after a figure of merit."""
        expression, found = program.expressions[place], []
        with self._sample.probe(row, program) as probe:
            if (before := probe.bits(expression)) <= HARMLESS_BITS:
                return []
            # First as if the names that it reads were exact, which keeps to the author's own terms.
            read = [each for each in sorted(names_in(expression), key=repr) if each in program.definitions]
            closed = {each: probe.rounded(each) for each in read if probe.bits(each) <= 2 * HARMLESS_BITS}
            changes: list[Change] = []
            for free in [closed, {}] if closed else [{}]:
                with self._sample.probe(row, program, free) as own:
                    rewriter = Rewriter(expression, own, self._checkpoint)
                    changes += [*rewriter.identities(), *rewriter.series(), *rewriter.clamps()]
                    self._work += rewriter.work
                    self._shorter_series |= rewriter.shorter_series
            for new, title in dict(changes[::-1]).items():
                reason = Reason(title, frozenset(new.parts()) - program.parts)
                version = self._scored(program.changed(place, new, (reason,)))
                if (bits := min(probe.bits(new), version.bits[row])) < before - 1 and version.program.ifs() <= MOST_IFS:
                    mean = float(version.bits @ self._sample.weights)
                    found.append((max(bits, HARMLESS_BITS) + mean + 0.2 * version.growth, version))
        return found

    def _scored(self, program: Program) -> Version:
        if program not in self.versions:
            self.versions[program] = Version(program, self._sample.bits(program), program.growth(self._sample.original))
        return self.versions[program]

    def _chosen(self, price: float) -> Version:
        """The shortest of the nearly best. One that fails nowhere goes before all others."""
        usable = [each for each in self.versions.values() if each.program not in self._refused]
        hopeless = np.logical_and.reduce([self.fails(each) for each in usable])
        if not (hopeless & ~np.isnan(self._sample.exact)).any():
            cure = self._best(usable, price, ~hopeless)
            if not (self.fails(cure) & ~hopeless).any():
                return cure
        return self._best(usable, price, self._passes)

    def _best(self, usable: list[Version], price: float, must_pass: Bools) -> Version:
        losses = np.array([self._losses(each, must_pass) for each in usable])
        growths = np.array([each.growth for each in usable])
        totals = losses.sum(axis=1) + price * growths
        kept = _covering(losses, totals, price * growths)
        programs = [usable[index].program for index in kept]
        further = tests_of_new_forms(self._sample, programs)
        regimes = Regimes(programs, losses[kept], growths[kept], [*self._tests, *further], price)
        joins = [program for _, program in regimes.joined(self._sample.is_judged, 2)]
        allowed = MOST_IFS + self.original.program.ifs()
        finalists = [self._scored(each) for each in joins if each not in self._refused and each.ifs() <= allowed]
        finalists += [usable[index] for index in np.argsort(totals)[:8] if usable[index].program.ifs() <= allowed]
        return min([self.original, *finalists], key=lambda each: self._total(each, price, must_pass))

    def _losses(self, version: Version, must_pass: Bools) -> Floats:
        costs = np.where(self._sample.is_outside, _COST_OF_BREAKING, _COST_OF_FAILING)
        losses: Floats = version.bits * self._sample.weights + costs * (self.fails(version) & must_pass)
        return losses

    def _total(self, version: Version, price: float, must_pass: Bools) -> float:
        return float(self._losses(version, must_pass).sum()) + price * version.growth

    def _pruned(self, version: Version, price: float) -> Version:
        """Without the changes and the arms that the others have made needless."""
        must_pass = ~self.fails(version)
        while True:
            program, simpler = version.program, []
            for place, old, new in program.changes(self.original.program):
                others = (
                    new.replaced({part: each})
                    for part in new.parts()
                    if part.op == "if"
                    for each in self._in_place_of(part)
                )
                simpler += [program.changed(place, each) for each in (old, *others)]
            options = [version, *(self._scored(each) for each in simpler if each not in self._refused)]
            if (best := min(options, key=lambda each: self._total(each, price, must_pass))) is version:
                return version
            version = best

    def _in_place_of(self, choice: Term) -> Iterator[Term]:
        _, then, otherwise = choice.args
        yield otherwise
        # A series keeps its test even if the ranges make that needless, as they may be widened.
        if then in self._shorter_series:
            yield from (each.with_args(*each.args[:2], otherwise) for each in self._shorter_series[then])
        else:
            yield then
        for inner, other in ((then, otherwise), (otherwise, then)):
            if inner.op == "if":
                yield inner.with_args(*inner.args[:2], other)


def _covering(losses: Floats, totals: Floats, charges: Floats) -> list[int]:
    """The versions that are worth joining: the best overall, the original, and those that are best somewhere."""
    somewhere = (losses + (charges + totals / NO_VALUE)[:, None] / math.sqrt(losses.shape[1]) / 8).argmin(axis=0)
    counts = np.bincount(somewhere, weights=losses[totals.argmin()] + 1e-3, minlength=len(totals))
    useful = [index for index in np.argsort(-counts)[:_MOST_JOINED].tolist() if counts[index]]
    return list(dict.fromkeys([0, *np.argsort(totals)[:4].tolist(), *useful]))
