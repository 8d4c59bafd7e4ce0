"""What checking Python costs: `python benchmarks/python.py [PACKAGE [FUNCTIONS]]`. All times are processor times.

First one function from the command line, against the same formula as a model. Then, if a package is named, the scan of
a random sample of its functions, against 10,000 Hypothesis examples for each on the same ranges. Hypothesis only checks
that the result is finite, and counts what is raised without stopping. The package must be installed beside Aporia.
"""

import contextlib
import math
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import psutil

FUNCTION = """import math

# aporia: input b in [2, 1e9] log
def root(b):
    disc = math.sqrt(b**2 - 4)
    return (-b + disc) / 2
"""
MODEL = "model root {\n input b in [2, 1e9] log\n let disc = sqrt(b^2 - 4)\n let root = (-b + disc) / 2\n}"
ROUNDS, EXAMPLES = 5, 10_000


def command_line() -> None:
    aporia = Path(sysconfig.get_path("scripts"), "aporia")
    best = {"root.ap": math.inf, "root.py": math.inf}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "root.py").write_text(FUNCTION)
        Path(folder, "root.ap").write_text(MODEL)
        for name in [*best] * ROUNDS:
            before = sum(os.times()[2:4])
            done = subprocess.run(
                [aporia, "run", name, "--no-cache", "--interpreter", sys.executable], cwd=folder, capture_output=True
            )
            assert b"error[inaccurate]" in done.stdout, done.stderr
            best[name] = min(best[name], sum(os.times()[2:4]) - before)
    model, function = best.values()
    print(f"model {model:.2f} s, function {function:.2f} s: {function / model:.2f}x (target: at most 2x)")


def scan(package: str, count: int) -> None:
    from aporia.frontends.python.hosts import Interpreter
    from aporia.scan.discovery import find_modules, list_functions
    from aporia.scan.scanner import Scanner

    def spent() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in (psutil.Process(), *psutil.Process().children()))

    with Interpreter(sys.executable, is_quiet=True) as host:
        targets = list_functions(host, find_modules(host, [package]), lambda: None, lambda _: None).targets
        random.Random(1).shuffle(targets)
        scanner, ours, reports = Scanner("", host, {}), 0.0, []
        while targets and len(reports) < count:
            before, report = spent(), scanner(targets.pop()).report
            ours += spent() - before
            if report.python.lifted and not any("[" in each.name for each in report.inputs):
                reports.append(report)
        memory = sum(each.memory_info().rss for each in (psutil.Process(), *psutil.Process().children())) >> 20
    theirs = sum(map(by_hypothesis, reports))
    print(f"{len(reports)} functions: scan {ours:.1f} s, Hypothesis {theirs:.1f} s: {ours / theirs:.3f} (target 0.1)")
    print(f"the worker and its interpreter hold {memory} MB")


def by_hypothesis(report) -> float:
    import hypothesis
    from hypothesis import strategies

    module, name = report.python.function.split(":")
    function = getattr(__import__(module, fromlist=[name]), name)
    points = strategies.fixed_dictionaries({each.name: strategies.floats(each.lo, each.hi) for each in report.inputs})

    @hypothesis.settings(max_examples=EXAMPLES, database=None, deadline=None, derandomize=True)
    @hypothesis.given(points)
    def is_finite(point):
        with contextlib.suppress(Exception):
            assert math.isfinite(function(**point, **report.python.arguments))

    before = time.process_time()
    is_finite()
    return time.process_time() - before


if __name__ == "__main__":
    command_line()
    if sys.argv[1:]:
        scan(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 20)
