"""Imports a folder of .fpcore files, runs every model, and checks each `inaccurate` witness with mpmath.

python benchmarks/fpcore.py FOLDER [--budget N]
"""

import argparse
import operator
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import mpmath
import numpy as np
import scipy.special

import aporia
from aporia.analysis.load import load_text
from aporia.execute.backends import choose_executor
from aporia.frontends.fpcore.model import GivenRanges, translate
from aporia.frontends.fpcore.reader import read
from aporia.ir.model import Advance, Branch, Constant, Copy, Loop, Operation

DEFAULT_RANGE = (-1000.0, 1000.0)
# Enough for a cancellation across the whole range of binary64, twice over.
mpmath.mp.prec = 4400

# These decide something, and the exact value follows what the floating-point run decided.
DECISIONS = {
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "sign")},
    "ne": lambda a, b: a < b or a > b,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    "finite": np.isfinite,
    "round": lambda a: np.trunc(a) + np.sign(a) * (abs(a - np.trunc(a)) >= 0.5),
}
# Each operation in floating point and in mpmath, where the two libraries do not share its name.
RENAMED = {
    **{name: (getattr(operator, name),) * 2 for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: (getattr(scipy.special, name), getattr(mpmath, name)) for name in ("erf", "erfc", "gamma")},
    "div": (operator.truediv, operator.truediv),
    "pow": (np.power, mpmath.power),
    "ln": (np.log, mpmath.log),
    "log2": (np.log2, lambda a: mpmath.log(a, 2)),
    "min": (np.minimum, min),
    "max": (np.maximum, max),
    "mod": (lambda a, b: a % abs(b), lambda a, b: a % abs(b)),
    "f32": (np.float32, lambda a: a),
    "exp2": (np.exp2, lambda a: 2**a),
    "copysign": (np.copysign, lambda a, b: abs(a) * (-1 if b < 0 else 1)),
    "cbrt": (np.cbrt, lambda a: mpmath.sign(a) * mpmath.cbrt(abs(a))),
    "lgamma": (scipy.special.gammaln, lambda a: mpmath.log(abs(mpmath.gamma(a)))),
    "fma": (lambda a, b, c: float(mpmath.mpf(float(a)) * float(b) + float(c)), lambda a, b, c: a * b + c),
}


class Shadow:
    """Runs a model in floating point and in mpmath side by side, sharing nothing with the engine's executors."""

    def __init__(self, model, point, shifts):
        self.float_type = np.float32 if model.precision == "f32" else np.float64
        self.registers = {
            index: (self.float_type(value), mpmath.mpf(value) + shift)
            for index, (value, shift) in enumerate(zip(point, shifts, strict=True))
        }
        with np.errstate(all="ignore"):
            self.run(model.body)

    def run(self, block):
        registers = self.registers
        for instruction in block:
            match instruction:
                case Constant(target, value):
                    registers[target] = (value, value) if isinstance(value, bool) else self.stored(value)
                case Copy(target, source) | Advance(target, source):
                    registers[target] = registers[source]
                case Operation(target, name, operands):
                    registers[target] = self.apply(name, *zip(*(registers[each] for each in operands), strict=True))
                case Branch(target, condition, then, otherwise):
                    arm = then if registers[condition][0] else otherwise
                    self.run(arm.body)
                    registers[target] = registers[arm.value]
                case Loop(_, count, body, until):
                    for _ in range(int(registers[count][0])):
                        self.run(body)
                        if until is not None and registers[until][0]:
                            break

    def stored(self, value):
        return self.float_type(value), mpmath.mpf(float(value))

    def apply(self, name, floats, exacts):
        if name in DECISIONS:
            decided = DECISIONS[name](*floats)
            return (bool(decided),) * 2 if isinstance(decided, bool | np.bool_) else self.stored(decided)
        rounded, exact = RENAMED.get(name) or (getattr(np, name), getattr(mpmath, name))
        try:
            value = exact(*exacts)
        except (ZeroDivisionError, ValueError):
            value = mpmath.nan
        return self.float_type(rounded(*floats)), value if isinstance(value, mpmath.mpf) else mpmath.nan


def objection(model, finding, backend):
    """Why the witness is not inaccurate by the language's definition; empty if it is."""
    index = next(index for index, result in enumerate(model.results) if result.span == finding.span)
    point = [finding.witness[spec.name] for spec in model.inputs]
    got = choose_executor(model, backend, lanes=1, rounds=1).execute(np.array([point])).results[0, index]

    def exact_value(shifts):
        return Shadow(model, point, shifts).registers[model.results[index].register][1]

    exact = exact_value([0] * len(point))
    error, effect = abs(exact - float(got)), 0
    for moved, spec in enumerate(model.inputs):
        last_place = float(np.spacing((np.float32 if model.precision == "f32" else np.float64)(abs(point[moved]))))
        step = (last_place if point[moved] < spec.hi else -last_place) * (spec.kind == "real")
        # The next float may be one with no value, as 0 is for a divisor. Then the float on the other side stands in.
        values = (exact_value([way * step * (each == moved) for each in range(len(point))]) for way in (1, -1))
        effect += abs(next(filter(mpmath.isfinite, values), mpmath.nan) - exact)
    if not error > (1e-3 if model.precision == "f32" else 1e-6) * abs(exact):
        return f"got {got}, and the exact value is {mpmath.nstr(exact, 17)}"
    if not error > 1000 * effect:
        return f"the error is {mpmath.nstr(error, 3)}, and the inputs' last places move it by {mpmath.nstr(effect, 3)}"
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=int, default=1000)
    arguments = parser.parse_args()
    counts = Counter({"crashes": 0, "false witnesses": 0})
    for path in sorted(arguments.folder.glob("*.fpcore")):
        benchmarks = read(path.read_text(encoding="utf-8-sig"))
        counts["benchmarks"] += len(benchmarks)
        counts["imported with no range flag"] += sum(not each.skipped for each in translate(benchmarks, GivenRanges()))
        for translation in translate(benchmarks, GivenRanges(default=DEFAULT_RANGE)):
            label = f"{path.stem}: {translation.name}"
            if translation.skipped:
                print(f"{label}: skipped: {translation.skipped}")
                continue
            counts["imported with a default range"] += 1
            start = time.process_time()
            try:
                loaded = load_text(translation.source)
                report = aporia.run(loaded, budget=arguments.budget)
            except Exception:
                counts["crashes"] += 1
                print(f"{label}: CRASH\n{traceback.format_exc()}")
                continue
            codes = ", ".join(sorted({finding.code for finding in report.findings})) or report.verdict
            print(f"{label}: {codes} ({time.process_time() - start:.1f} s)", flush=True)
            for finding in (finding for finding in report.findings if finding.code == "inaccurate"):
                counts["inaccurate witnesses"] += 1
                if reason := objection(loaded.model, finding, report.config.backend):
                    counts["false witnesses"] += 1
                    print(f"{label}: FALSE WITNESS {finding.witness}: {reason}")
    print(*(f"{name}: {count}" for name, count in counts.items()), sep="\n")
    sys.exit(bool(counts["crashes"] or counts["false witnesses"]))


if __name__ == "__main__":
    main()
