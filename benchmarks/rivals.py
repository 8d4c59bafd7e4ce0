"""Evaluations and time to the first failure: Aporia, Hypothesis with target(), and SciPy's differential_evolution.

python benchmarks/rivals.py [--corpus DIR] [--seeds N] [--budget N]

The rivals get every advantage that a careful user would give them. They run the model as plain Python, draw from
the same log, count and choice axes, follow the rule's margin where there is a rule, stop at the very evaluation
that fails, and start afresh whenever they give up. Aporia is charged for its whole round, its enclosures and its
set-up. Entries whose fault is inaccuracy, a relation or an anomaly are left out, as the rivals cannot see those.
"""

import argparse
import contextlib
import itertools
import math
import statistics
import time
from pathlib import Path

import hypothesis
import numpy as np
from hypothesis import strategies
from scipy.optimize import differential_evolution

from aporia.analysis.load import load_text
from aporia.bench.corpus import bundled_corpus, read_corpus
from aporia.bench.direct import PLAIN_CODES
from aporia.evidence.equip import equip
from aporia.ir.model import Advance, Assume, Branch, Constant, Copy, Loop, Operation, Require
from aporia.ir.operators import OPERATORS
from aporia.search.campaign import Campaign, rounds_for

# Hypothesis starts to follow a target halfway through its examples, so short runs let it start early.
HYPOTHESIS_EXAMPLES = 200
# Each condition in Python, and its margin: how far it is from turning false.
CONDITIONS = {
    "lt": ("{0} < {1}", "{1} - {0}"),
    "le": ("{0} <= {1}", "{1} - {0}"),
    "gt": ("{0} > {1}", "{0} - {1}"),
    "ge": ("{0} >= {1}", "{0} - {1}"),
    "eq": ("{0} == {1}", "-abs({0} - {1})"),
    "ne": ("{0} != {1}", "abs({0} - {1})"),
    "near": ("math.isclose({0}, {1}, rel_tol={2})", "{2} * max(abs({0}), abs({1})) - abs({0} - {1})"),
    "finite": ("math.isfinite({0})", "math.inf"),
    "and": ("{0} and {1}", "min({0}_margin, {1}_margin)"),
    "or": ("{0} or {1}", "max({0}_margin, {1}_margin)"),
    "not": ("not {0}", "-{0}_margin"),
}
CALLS = {"ln": "math.log", "abs": "abs", "min": "min", "max": "max", "round": "round", "neg": "-"}


def as_python(model):
    """The model as a function from its inputs to whether it fails and its least rule margin."""
    lines = [f"def model({', '.join(f'r{index}' for index in range(len(model.inputs)))}):", " margin = math.inf"]
    lines += statements(model.body, " ", "float(np.float32({}))" if model.precision == "f32" else "{}")
    finite = " and ".join(f"math.isfinite(r{result.register})" for result in model.results) or "True"
    scope = {"math": math, "np": np}
    exec("\n".join([*lines, f" return not ({finite}), margin"]), scope)
    return scope["model"]


def statements(block, indent, rounded):
    yield f"{indent}pass"
    for instruction in block:
        match instruction:
            case Constant(target, value):
                yield f"{indent}r{target} = {value!r}".replace("inf", "math.inf")
            case Copy(target, source) | Advance(target, source):
                yield f"{indent}r{target} = r{source}"
            case Operation(target, name, operands) if name in CONDITIONS:
                test, margin = (form.format(*(f"r{each}" for each in operands)) for form in CONDITIONS[name])
                yield f"{indent}r{target} = {test}; r{target}_margin = {margin}"
            case Operation(target, name, operands):
                names, symbol = [f"r{each}" for each in operands], OPERATORS[name].symbol
                call = f"{CALLS.get(name, f'math.{name}')}({', '.join(names)})"
                yield f"{indent}r{target} = {rounded.format(symbol.join(names) if symbol and names[1:] else call)}"
            case Branch(target, condition, then, otherwise):
                for header, arm in ((f"if r{condition}:", then), ("else:", otherwise)):
                    yield indent + header
                    yield from statements(arm.body, indent + " ", rounded)
                    yield f"{indent} r{target} = r{arm.value}"
            case Loop(_, count, body, until):
                yield f"{indent}for _ in range(int(r{count})):"
                yield from statements(body, indent + " ", rounded)
                if until is not None:
                    yield f"{indent} if r{until}: break\n{indent}else: return True, 0"
            case Require(_, condition):
                yield f"{indent}if not r{condition}: return True, 0\n{indent}margin = min(margin, r{condition}_margin)"
            case Assume(condition):
                yield f"{indent}if not r{condition}: return False, math.inf"


class Finished(BaseException):
    """Passes through both rivals, which would catch an `Exception` and go on to shrink or report it."""


class Objective:
    """Counts a rival's evaluations, and ends its search at the first failure or at the budget."""

    def __init__(self, model, budget):
        self.function, self.budget, self.evaluations, self.found = as_python(model), budget, 0, False
        self.inputs = model.inputs
        self.bounds = [self.search_range(spec) for spec in model.inputs]

    @staticmethod
    def search_range(spec):
        if spec.values:
            return 0, len(spec.values) - 1
        return (math.log(spec.lo), math.log(spec.hi)) if spec.log and spec.kind == "real" else (spec.lo, spec.hi)

    def __call__(self, coordinates):
        point = [
            spec.values[int(x)] if spec.values else math.exp(x) if spec.log and spec.kind == "real" else float(x)
            for spec, x in zip(self.inputs, coordinates, strict=True)
        ]
        self.evaluations += 1
        try:
            self.found, margin = self.function(*point)
        except (ArithmeticError, ValueError):  # how Python's math reports a NaN or an overflow
            self.found, margin = True, 0
        if self.found or self.evaluations == self.budget:
            raise Finished
        return min(margin, 1e100)


def with_hypothesis(objective, seed):
    axes = [
        strategies.floats(lo, hi) if spec.kind == "real" else strategies.integers(int(lo), int(hi))
        for spec, (lo, hi) in zip(objective.inputs, objective.bounds, strict=True)
    ]

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=HYPOTHESIS_EXAMPLES,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.tuples(*axes))
    def test(coordinates):
        hypothesis.target(-objective(coordinates))

    test()


def with_evolution(objective, seed):
    whole = [spec.kind != "real" for spec in objective.inputs]
    differential_evolution(objective, objective.bounds, integrality=whole, seed=seed)


def rival(search):
    def contestant(model, budget, seed):
        objective = Objective(model, budget)
        start = time.process_time()
        with contextlib.suppress(Finished), np.errstate(all="ignore"):
            for attempt in itertools.count():
                search(objective, 1000 * seed + attempt)
        return objective.evaluations if objective.found else math.inf, time.process_time() - start

    return contestant


def with_aporia(model, budget, seed):
    start = time.process_time()
    observer = equip(model, budget, rounds=rounds_for(budget), prove=True)
    plain = [cause.code in PLAIN_CODES for cause in observer.causes.all]
    found = any(
        observer.observations.witness_counts[plain].any() for _ in Campaign(observer, "adaptive", seed).rounds()
    )
    return observer.ledger.spent if found else math.inf, time.process_time() - start


CONTESTANTS = {
    "Aporia": with_aporia,
    "Hypothesis": rival(with_hypothesis),
    "differential_evolution": rival(with_evolution),
}


def median_evaluations(outcomes):
    return statistics.median_low(evaluations for evaluations, _ in outcomes)


def cell(outcomes):
    """The medians over the seeds. A search that missed counts as the worst."""
    evaluations, milliseconds = median_evaluations(outcomes), 1e3 * statistics.median(each for _, each in outcomes)
    misses = sum(spent == math.inf for spent, _ in outcomes)
    note = f", missed {misses} of {len(outcomes)}" if misses else ""
    return f"{'none' if evaluations == math.inf else evaluations} ({milliseconds:.1f} ms{note})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=Path, default=bundled_corpus())
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", type=int, default=1000)
    arguments = parser.parse_args()

    def print_row(label, cells):
        print(f"| {label} | {' | '.join(map(str, cells))} |", flush=True)

    print_row("evaluations to the first failure (time)", CONTESTANTS)
    print_row("---", ["---"] * len(CONTESTANTS))
    rows = []
    for entry in read_corpus(arguments.corpus):
        if entry.truth.target == "strict" and any(region.codes[0] in PLAIN_CODES for region in entry.truth.regions):
            model = load_text(entry.source).model
            seeds = range(1, arguments.seeds + 1)
            rows.append([[run(model, arguments.budget, seed) for seed in seeds] for run in CONTESTANTS.values()])
            print_row(entry.name + " (no rule)" * (not model.rules), map(cell, rows[-1]))
    columns = [[outcome for outcomes in column for outcome in outcomes] for column in zip(*rows, strict=True)]
    medians = np.array([[median_evaluations(outcomes) for outcomes in row] for row in rows])
    found = [f"{sum(spent < math.inf for spent, _ in column)} of {len(column)}" for column in columns]
    print_row(f"**found within {arguments.budget}**", found)
    print_row("**entries with the fewest evaluations**", (medians == medians.min(axis=1, keepdims=True)).sum(axis=0))
    print_row("**median of all searches**", map(cell, columns))
    print_row("**total time**", [f"{sum(seconds for _, seconds in column):.2f} s" for column in columns])


if __name__ == "__main__":
    main()
