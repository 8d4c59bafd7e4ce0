"""Seeded models on which the proofs have something to do: most values are finite, and many rules only just hold."""

import random

from aporia.ir.operators import OPERATORS
from tests.execute.helpers import PRECISIONS, compiled
from tests.execute.wild_models import NUMERIC, tangled_model, wild_source

_CONSTANTS = ("1", "2", "3", "0.5", "0.1", "(-1)", "4", "0.25", "7", "1e-3", "pi", "1024", "1.5")
_COMMON = ("add", "sub", "mul", "div", "add", "sub", "mul", "sqrt", "abs", "max", "min", "fma", "pow", "exp", "ln")
_BOUNDED = tuple(name for name in NUMERIC if not (OPERATORS[name].library and OPERATORS[name].library.ulps > 1e6))
# Equal in exact arithmetic, or nearly so, or only for some signs.
_PAIRS = (
    ("A / (A + B) + B / (A + B)", "1"),
    ("(A + B) * (A - B)", "A * A - B * B"),
    ("(A * 0.1 + 3) * 10 - 30", "A"),
    ("A * 0.3048 * 3.280839895013123", "A"),
    ("hypot(A * cos(B), A * sin(B))", "A"),
    ("hypot(A, B) * cos(atan2(B, A))", "A"),
    ("sqrt(A * A)", "A"),
    ("sqrt(A)^2", "A"),
    ("exp(ln(A))", "A"),
    ("ln(exp(A - B))", "A - B"),
    ("10^log10(A)", "A"),
    ("exp(A) * exp(B)", "exp(A + B)"),
    ("1 / (1 + exp(A)) + 1 / (1 + exp(-A))", "1"),
    ("cosh(A)^2 - sinh(A)^2", "1"),
    ("sin(asin(A))", "A"),
    ("asin(sin(A))", "A"),
    ("tan(-A) * cos(A)", "-sin(A)"),
    ("(if A > B then A * B else B * A) / B", "A"),
    ("(if A > B then A + 1 - 1 else A + 1e-3)", "A"),
    ("A * B - abs(B) * 0.5", "A"),
    ("A / (A + abs(B))", "1"),
    ("A / hypot(A, B)", "1"),
    ("max(A, B) * 0.5", "min(A, B) / 2"),
    ("A - A * A", "0.25"),
    ("sqrt(A * A - 2 * A + 1.01)", "0.1"),
)
_UPDATES = (
    "s + H * t",
    "s - H * t",
    "s - H * s * t",
    "s + H * (t - 2 * s + A)",
    "s * (1 - H) + A",
    "s + H * sin(t)",
    "(s + A / s) / 2",
    "s - (s * s - A) / (2 * s)",
    "cos(s) * H + A",
    "s / (1 + H * abs(t))",
    "if s > t then s * 0.5 else s + H",
    "fma(s, H, t)",
)


def subject(seed):
    precision = PRECISIONS[seed // 8 % len(PRECISIONS)] if seed // 32 % 2 else "f64"
    kind, writer = seed % 8, _Writer(random.Random(seed), precision)
    if kind == 0:
        return tangled_model(seed, _BOUNDED, precision)
    if kind == 1:
        return compiled(wild_source(seed, _BOUNDED, precision))
    return compiled(writer.model(writer.formulas if kind < 5 else writer.identity if kind < 7 else writer.loop))


class _Writer:
    def __init__(self, rng, precision):
        self.rng, self.names = rng, ["x", "y"]
        self.lines = [f"precision {precision}"]
        widest = {"f64": "1.7e308", "f16": "65000"}.get(precision, "3e38")
        ranges = ("[0, 1]", "[-1, 1]", "[0.5, 4]", "[-9, 9]", "[1e-3, 1e3] log", f"[-{widest}, {widest}]")
        self.lines += [f"input {name} in {rng.choice(ranges)}" for name in self.names]

    def model(self, write):
        write()
        return "model m {\n" + "\n".join(self.lines) + "\n}"

    def formulas(self):
        for name in "abc"[: self.rng.randint(1, 3)]:
            self.lines.append(f"let {name} = {self.number(self.rng.randint(1, 2))}")
            self.names.append(name)
        if self.rng.random() < 0.2:
            self.lines.append(f"assume {self.condition()}")
        self.lines.append(f"require {self.condition()}")

    def identity(self):
        rng = self.rng
        parts = {name: self.number(rng.choice((0, 0, 1))) for name in "AB"}
        for name, side in zip("ab", rng.choice(_PAIRS), strict=True):
            self.lines.append(f"let {name} = " + "".join(parts.get(letter, letter) for letter in side))
        for _ in range(3):
            tolerance = f"1e-{rng.choice((2, 3, 6, 7, 9, 14, 15, 16))}"
            tests = (f"a ~ b within {tolerance}", f"abs(a - b) <= {tolerance}", f"a {rng.choice(('<', '<=', '>='))} b")
            self.lines.append(f"require {rng.choice(tests)}")

    def loop(self):
        rng = self.rng
        self.lines += ["input n : count in [0, 40]", "state s = x", f"state t = {rng.choice(('1', 'y', '1 - x'))}"]
        until = rng.choice(("", "", "", " until abs(s - old) < 1e-3", " until abs(s * s - y) < 1e-3"))
        self.lines += [f"loop {rng.choice(('2', '5', '30', 'n'))}{until} {{", "let old = s"]
        step = rng.choice(("0.01", "0.3", "y"))
        if rng.random() < 0.25:
            self.lines += [f"let flow = {step} * s * t", "advance s = s - flow", "advance t = t + flow"]
        else:
            first, second = (rng.choice(_UPDATES).replace("H", step).replace("A", "y") for _ in range(2))
            swapped = " ".join({"s": "t", "t": "s"}.get(word, word) for word in second.replace("(", "( ").split())
            self.lines += [f"advance s = {first}", f"advance t = {swapped}"]
        self.lines += [
            f"require s {rng.choice(('>= 0', '< 2', '> -5'))}",
            "}",
            f"require t {rng.choice(('>= 0', '<= 1'))}",
        ]

    def number(self, depth):
        rng = self.rng
        if depth <= 0:
            return rng.choice(self.names)
        if rng.random() < 0.12:
            return f"(if {self.condition()} then {self.number(depth)} else {self.number(depth - 1)})"
        name = rng.choice(_COMMON if rng.random() < 0.7 else _BOUNDED)
        facts = OPERATORS[name]
        operands = [rng.choice(_CONSTANTS) if rng.random() < 0.3 else self.number(depth - 1) for _ in facts.parameters]
        operands[rng.randrange(facts.arity)] = self.number(depth - 1)
        if not facts.symbol:
            return f"{name}({', '.join(operands)})"
        return f"({f' {facts.symbol} '.join(operands)})" if facts.arity == 2 else f"(-{operands[0]})"

    def condition(self):
        other = self.rng.choice((*_CONSTANTS[:5], "0", *self.names))
        return f"{self.number(self.rng.randint(0, 1))} {self.rng.choice(('<', '<=', '>', '>='))} {other}"
