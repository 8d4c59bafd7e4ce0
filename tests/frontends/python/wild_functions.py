"""Seeded Python functions, each lifted and also run for real.

As a script it prints these trials as JSON, so that another Python can make them: `python -m` with FIRST and LAST seed.
"""

import contextlib
import dataclasses
import importlib
import json
import linecache
import math
import random
import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np

from tests.frontends.python import thin_branches

HEADER = """import math
import numpy as np
TABLE = (0.5, -2.0, 3.25, 0.0)
def helper(p, q=2.0):
    if p > q:
        return p - q
    for k in range(3):
        if p * k > 1:
            break
        q = q / (p + k)
    return q
"""
INPUTS = [{"name": "x", "shape": []}, {"name": "y", "shape": []}, {"name": "n", "shape": [], "whole": True}]
_CONSTANTS = ("0", "1", "2", "3", "0.0", "0.5", "1.0", "(-1.5)", "0.1", "7.0", "1e200")
_MATH = ("sqrt", "log", "exp", "acos", "sin", "tanh", "log1p", "cosh", "fabs", "floor", "ceil", "atanh")
_NUMPY = ("sqrt", "abs", "floor", "rint", "square", "float64")
_PLAIN_NUMBERS = ("{}", "{} * 1.5", "0.25 - {}", "math.sqrt(abs({})) * 3 - 2")
_EXCEPTIONS = ("ValueError", "ZeroDivisionError", "ArithmeticError", "IndexError", "Exception", "(KeyError, NameError)")


def lifted_and_real(source, points, lift, inputs=INPUTS):
    """What lifting gave, or its reason for refusing; and for each point the numbers or the exception's name."""
    file, names = f"<generated {hash(source)}>", {"__name__": "generated"}
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source, file, "exec"), names)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            lifted = lift(names["f"], inputs, {}, "f64").to_json()
    except Exception as refusal:
        if type(refusal).__name__ not in ("NotLifted", "TooLarge"):
            raise
        lifted = refusal.reason
    return lifted, [_outcome(names["f"], point) for point in points]


def _outcome(function, point):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return [float(number) for number in _flat(function(*point))]
    except Exception as exception:
        return type(exception).__name__


def _flat(value):
    if isinstance(value, dict):
        value = list(value.values())
    if dataclasses.is_dataclass(value):
        value = dataclasses.astuple(value)
    if value is None or isinstance(value, str | type | slice | np.dtype):
        return []
    if isinstance(value, tuple | list) or np.ndim(value):
        return [number for item in value for number in _flat(item)]
    return [value.real, value.imag] if isinstance(value, complex) else [value]


def trial(seed, lift):
    rng = random.Random(seed)
    source = HEADER + _Function(rng).text()
    awkward = (0.0, 1.0, -1.0, 0.5, 2.0, 2.5, -3.0, 1e-200, 800.0, 1e160, math.inf, math.nan)

    def number():
        return rng.choice(awkward) if rng.random() < 0.3 else rng.uniform(-2, 4)

    points = [[number(), number(), rng.randint(-1, 5)] for _ in range(24)]
    lifted, outcomes = lifted_and_real(source, points, lift)
    return {"source": source, "points": points, "lifted": lifted, "outcomes": outcomes}


def thin_trials(seed, lift):
    """One for each snippet of `thin_branches`, on generated numbers, in a branch that only the first points take."""
    rng = random.Random(seed)
    for is_modelled, table in ((True, thin_branches.MODELLED), (False, thin_branches.DOUBTFUL)):
        for snippet in (snippet for snippets in table.values() for snippet in snippets):
            a, b = (rng.choice(_PLAIN_NUMBERS).format(name) for name in ("x", "y"))
            edge = rng.uniform(-2, 2)
            test = f"if {edge!r} < x - y < {edge + 1e-6!r}:"
            lines = f"a, b = {a}, {b}\n{test}\n{textwrap.indent(snippet, '    ')}\nreturn b"
            source = f"{thin_branches.PRELUDE}def f(x, y, n):\n{textwrap.indent(lines, '    ')}\n"
            points = [[x, x - edge - 5e-7, 0] for x in (rng.uniform(-3, 4) for _ in range(12))] + [[9.0, 0.0, 0]]
            lifted, outcomes = lifted_and_real(source, points, lift)
            yield {"source": lines, "points": points, "lifted": lifted, "outcomes": outcomes, "modelled": is_modelled}


class _Function:
    def __init__(self, rng):
        self.rng = rng
        self.lines = []
        self.counters = []
        self.has_numpy = rng.random() < 0.5

    def text(self):
        start = ["a, b, c = x, y, 0.25", "row = [x, 1.0, y]", "box = {'p': y, 'q': 2.0}"]
        start += ["v = np.array([x, y, 1.5, -2.0])", "w = v[1:3]"] if self.has_numpy else []
        self.lines += [f"    {line}" for line in start]
        self.block(1, 3, self.rng.randint(2, 4))
        self.lines.append(f"    {self.result()}")
        return "def f(x, y, n):\n" + "\n".join(self.lines) + "\n"

    def result(self):
        return f"return {self.number(1)}, a, b, c, row, box{', v' if self.has_numpy else ''}"

    def block(self, level, depth, count=None):
        for _ in range(count or self.rng.randint(1, 2)):
            self.statement(level, depth)

    def say(self, level, line):
        self.lines.append("    " * level + line)

    def statement(self, level, depth):
        rng = self.rng
        kind = rng.choice(("plain", "plain", "if", "if", "exit", "for", "while", "try")) if depth else "plain"
        if kind == "plain":
            self.say(level, self.plain())
        elif kind == "exit":
            exits = [self.result(), "raise KeyError('no')", *["break", "continue"] * 2 * bool(self.counters)]
            self.say(level, f"if {self.condition(1)}: {rng.choice(exits)}")
        elif kind == "if":
            for word in ("if", *["elif"] * rng.randint(0, 1), *["else"] * rng.randint(0, 1)):
                self.say(level, "else:" if word == "else" else f"{word} {self.condition(1)}:")
                self.block(level + 1, depth - 1)
        elif kind == "try":
            self.say(level, "try:")
            self.block(level + 1, depth - 1)
            self.say(level, f"except {rng.choice(_EXCEPTIONS)}:")
            self.block(level + 1, depth - 1)
            if rng.random() < 0.4:
                self.say(level, rng.choice(("else:", "finally:")))
                self.say(level + 1, self.plain())
        else:
            self.loop(level, depth, kind)

    def loop(self, level, depth, kind):
        rng, counter = self.rng, f"i{len(self.lines)}"
        if kind == "for":
            over = rng.choice(("range(2)", "range(n)", "range(1, n + 2, 2)", "range(15)", "range(n, -1, -1)"))
            self.say(level, f"for {counter} in {over}:")
        else:
            self.say(level, f"{counter} = 0")
            self.say(level, f"while {counter} < {rng.choice(('3', 'n'))} and {self.condition(0)}:")
            self.say(level + 1, f"{counter} += 1")
        self.counters.append(counter)
        self.block(level + 1, depth - 1, rng.randint(1, 3) if len(self.counters) < 2 else 1)
        self.counters.pop()
        if rng.random() < 0.2:
            self.say(level, "else:")
            self.block(level + 1, 0)

    def plain(self):
        rng, value = self.rng, self.number(2)
        forms = [
            *[f"{rng.choice('abc')} {rng.choice(('=', '=', '+=', '*='))} {value}"] * 6,
            f"a, b, c = b, c, {rng.choice(('a', value))}",
            f"late = {value}",
            f"row[{self.index()}] = {value}",
            f"row = [item * {self.number(0)} for item in reversed(row)]",
            f"box['{rng.choice('pq')}'] -= {value}",
            f"assert {self.condition(1)}",
        ]
        if self.has_numpy:
            forms += [
                f"v[{self.index()}] = {value}",
                f"w *= {value}",
                f"v[v > {self.number(0)}] = {value}",
                f"v[v < 1] = np.sqrt(v[v < 1]) + {self.number(0)}",
                f"v[:] = np.where(v > {self.number(0)}, v[::-1], 1 / v)",
            ]
        return rng.choice(forms)

    def index(self):
        return self.rng.choice(("0", "-1", "2", "n", "n - 3", *[f"{each} % 3" for each in self.counters]))

    def number(self, depth):
        rng = self.rng
        if depth <= 0:
            names = ["a", "b", "c", "x", "y", "n", "row[0]", "box['p']", *self.counters]
            return rng.choice(names + ["late"] * (rng.random() < 0.1 and any("late =" in line for line in self.lines)))
        a, b = self.number(depth - 1), rng.choice((self.number(depth - 1), rng.choice(_CONSTANTS)))
        forms = [
            *[f"({a} {rng.choice('+-*/')} {b})"] * 5,
            f"({b} {rng.choice(('-', '/', '%', '//'))} {a})",
            f"(float({a}) ** {rng.choice(('3', '-1', '1.5', self.number(0)))})",
            f"math.{rng.choice(_MATH)}({a})",
            f"{rng.choice(('min', 'max', 'helper', 'math.pow', 'math.fmod'))}({a}, {b})",
            f"{rng.choice(('abs', 'round', 'int', 'helper', '-'))}({a})",
            f"round(float({a}), 2)",
            f"({a} if {self.condition(depth - 1)} else {b})",
            f"({a} {rng.choice(('and', 'or'))} {b})",
            f"{rng.choice(('row', 'TABLE'))}[{self.index()}]",
            f"sum(float(item) for item in row{rng.choice(('', ' if item > 0'))})",
        ]
        if self.has_numpy:
            forms += [
                f"float(np.{rng.choice(_NUMPY)}({a}))",
                "float(v.sum())",
                f"float(np.clip({a}, 0.25, 2.0) / w[0])",
            ]
        return rng.choice(forms)

    def condition(self, depth):
        rng, draw = self.rng, self.rng.random()
        if depth > 0 and draw < 0.3:
            return f"({self.condition(depth - 1)} {rng.choice(('and', 'or', 'and not'))} {self.condition(depth - 1)})"
        if draw < 0.4:
            return f"0 < {self.number(0)} <= {self.number(depth)}"
        return f"{self.number(depth)} {rng.choice(('<', '<=', '>', '>', '==', '!='))} {rng.choice(_CONSTANTS[:9])}"


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[3] / "aporia/frontends/python/guest"))
    lift = importlib.import_module("lifting.lifter").lift
    seeds = range(*map(int, sys.argv[1:]))
    with contextlib.redirect_stdout(sys.stderr):
        thin = [each for seed in seeds[::30] for each in thin_trials(seed, lift)]
    print(json.dumps({"wild": [trial(seed, lift) for seed in seeds], "thin": thin}))
