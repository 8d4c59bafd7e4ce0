"""Seeded models on which the proofs have something to do: most values are finite, and many rules only just hold."""

import random
import re
from dataclasses import replace

from aporia.ir.model import Advance, Arm, Branch, Constant, Copy, Loop
from aporia.ir.operators import OPERATORS
from aporia.ir.targets import retarget
from aporia.source.spans import NOWHERE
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


# Steps towards a fixed point of s, each with a residual that vanishes there.
_ITERATIONS = (
    ("(s + A / s) / 2", "s * s - A"),
    ("s - (s^3 - A) / (3 * s^2)", "s^3 - A"),
    ("s - (exp(s) - A) / exp(s)", "exp(s) - A"),
    ("s * (2 - A * s)", "A * s - 1"),
    ("H * cos(s) + A", "s - H * cos(s) - A"),
    ("A - H * s", "s + H * s - A"),
    ("sqrt(s + A)", "s * s - s - A"),
    ("1 / (1 + A * abs(s))", "s + A * s * s - 1"),
    ("s - H * (s + tanh(s) - A)", "s + tanh(s) - A"),
    ("s + H * s * (1 - s / A)", "s - A"),
    ("s + H * (A - s)", "A - s"),
    ("max(H * s, A - s * H)", "s + s * H - A"),
    ("(A - H * t) / 2", "2 * s + H * t - A"),
    ("sqrt(s * t)", "s - t"),
    ("if s > A then s - H * H else s + H * (A - s)", "s - A"),
    ("H * s + A / (k + 1)", "s"),
    ("floor(4 * s) / 8 + A * H", "s - A * H"),
)
_SECOND_STATES = ("t", "t + s", "t - H", "old", "(old + t) / 2", "(1 - H * s) / 3", "t + H * (s - t)")
_TERMS = ("exp(-A * u)", "1 / (1 + A * u^2)", "sin(A * u)", "sqrt(u + A)", "ln(1 + u)", "atan(u)", "abs(u - 0.3)")
_TERMS += ("tanh(u) * cos(u)", "erf(u)", "(u + 0.5)^A", "u^3", "if u > 0.4 then u else u * u", "hypot(u, A)")


def iteration(seed):
    """A model with a nonlinear loop, a sum, a running variance, or terms that cancel."""
    rng = random.Random(seed)
    lines = [f"precision {rng.choice(('f64', 'f64', 'f32', 'f32', 'f16', 'bf16'))}"]
    lines += [f"input {name} in {rng.choice(('[0.5, 4]', '[0.1, 2]', '[0, 1]', '[-2, 3]'))}" for name in "xy"]
    lines += (_fixed_point, _sum, _fixed_point, _bisection, _fixed_point, _running_mean, _cancelling)[seed % 7](rng)
    text = "\n".join(lines).replace("A", "y").replace("H", rng.choice(("0.02", "0.3", "0.6", "0.9", "1", "1.5")))
    model = compiled(f"model m {{\n{text}\n}}")
    model = with_break(model) if rng.random() < 0.4 else model
    return retarget(model, "fma") if model.precision == "f64" and rng.random() < 0.3 else model


def with_break(model):
    """Its `until` as Python's `break` is lifted: a branch that clears the flag of a `while`."""
    true, flag, false, target = range(model.register_count, model.register_count + 4)
    body = []
    for each in model.body:
        if isinstance(each, Loop) and each.until is not None:
            stop = Arm((Constant(false, False, NOWHERE), Advance(flag, false, NOWHERE)), each.until)
            branch = Branch(target, each.until, stop, Arm((), each.until), each.span)
            body += [Constant(true, True, NOWHERE), Copy(flag, true, NOWHERE)]
            each = replace(each, body=(*each.body, branch), until=None, while_=flag)
        body.append(each)
    return replace(model, body=tuple(body), units=(*model.units, "", "", "", ""))


def _fixed_point(rng):
    (update, residual), tolerance = rng.choice(_ITERATIONS), f"1e-{rng.choice((1, 2, 4, 7, 12, 15, 17))}"
    tests = (f"abs(s - old) < {tolerance}", f"abs((s - old) / s) <= {tolerance}", f"abs({residual}) < {tolerance}")
    tests += ("s ~ old", f"abs(s - old) + abs(t - before) < {tolerance}", f"k > 20 or hypot(s - old, 0) < {tolerance}")
    until = f" until {rng.choice(tests)}" if rng.random() < 0.7 else ""
    # Some test the error of the pass before, as `while error > tolerance` does.
    tests_state = until and tolerance in ("1e-4", "1e-17")
    until = " until before < 1e-4" if tests_state else until
    lines = [
        "input n : count in [0, 60]",
        f"state s = {rng.choice(('x', '1', 'y', '0.5'))}",
        f"state t = {rng.choice(('x', '1'))}",
        f"loop {rng.choice(('3', '6', '12', '25', '80', 'n'))} as k{until} {{",
        *("let old = s", "let before = t", f"advance s = {update}", f"advance t = {rng.choice(_SECOND_STATES)}"),
        f"require s {rng.choice(('<=', '>='))} {rng.choice(('A', '0', '1', '1.01 * A', '2'))}",
        "}",
        "let miss = " + re.sub(r"\bs\b", "(s + 4096 - 4096)" if tolerance in ("1e-12", "1e-15") else "s", residual),
        *_limits(rng, "abs(miss)"),
        *(f"require s - A {order} {rng.choice(('0', '1e-3', '-1e-3'))}" for order in ("<=", ">=")),
    ]
    return ["advance t = abs(s - old)" if tests_state and line.startswith("advance t") else line for line in lines]


def _sum(rng):
    """Against another rule for the same integral, so that the two differ by little."""
    count, term = rng.choice((3, 8, 20)), rng.choice(_TERMS)
    until = " until abs(s - old) < 0.02" if rng.random() < 0.2 else ""
    return [
        f"fn f(u) = {term}",
        *(f"let h = x / {count}", "state s = 0", "state t = 0", f"loop {count} as k{until} {{", "let old = s"),
        "advance s = s + h * f((k + 0.5) * h)",
        f"advance t = t + {rng.choice(('h * (f(k * h) + f(k * h + h)) / 2', 'f(h * k + h / 2) * x / ' + str(count)))}",
        "}",
        "let miss = s - t",
        *_limits(rng, "abs(miss)"),
    ]


def _bisection(rng):
    middle = rng.choice(("(s + t) / 2", "s + (t - s) / 2", "s + H * (t - s)"))
    return [
        *(
            "state s = 0",
            "state t = 2 + x",
            f"loop {rng.choice((8, 14, 45))} until t - s < 1e-{rng.choice((2, 4, 12))} {{",
        ),
        *(f"let middle = {middle}", "let is_left = middle * middle < A"),
        "advance s, t = if is_left then middle else s, if is_left then t else middle",
        "}",
        *_limits(rng, "abs(t - s)"),
    ]


def _running_mean(rng):
    step = rng.choice(("d / (k + 1)", "d / (k + 2)", "H * d", "d * H"))
    return [
        *(
            f"state mean = {rng.choice(('0', 'y', '1000 * y'))}",
            "state squares = 0",
            f"loop {rng.choice((1, 3))} as k {{",
        ),
        *("let u = x / 3 + k * 1e-3", "let d = u - mean", f"advance mean = mean + {step}"),
        *("let term = d * (u - mean)", "advance squares = squares + term", "require term >= 0", "}"),
        *("require mean >= 0", "require mean <= 1"),
    ]


def _cancelling(rng):
    scale = rng.choice(("1", "30", "1e4"))
    formulas = ("sqrt(u * u + y) - u", "u * (sqrt(u + 1) - sqrt(u))", "u * (ln(u + 2) - ln(u + y))", "hypot(u, y) - u")
    factor = rng.choice(("expm1(-y)", "cos(y)", "y", "1 / y", "tanh(y) * y"))
    return [
        *(f"let u = {scale} * x", f"let a = {rng.choice(formulas)}", f"let b = -u * {factor}"),
        *("require b <= u", "require abs(b) <= u", "require -u <= b", "require b >= u"),
    ]


def _limits(rng, size):
    """One for every three decades, so that a bound which is much too small proves one that breaks."""
    return [f"require {size} <= {10 ** -(power + 3 * rng.random()):.1e}" for power in range(0, 18, 3)]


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
