"""Units in Python: what is reported, what is excused, and what is inferred."""

import importlib
import re
import textwrap

import pytest

from aporia.frontends.ap.semantics import units
from aporia.frontends.python.units import library
from aporia.frontends.python.units.checking import FileUnits
from aporia.source.edits import apply_edits
from aporia.source.sources import Sources

HEAD = """\
import math
from dataclasses import dataclass
from typing import Annotated

import jax.numpy as jnp
import numpy as np
import torch
from scipy import constants

"""


def source(signature, body, above=""):
    """From `v: m/s, t: s, flag=True -> m`, and a body in which `;;` breaks the line."""
    parameters, _, result = signature.partition(" -> ")
    contract, names = [], []
    for parameter in parameters.split(", "):
        name, _, unit = parameter.partition(": ")
        names.append(name)
        if "=" not in name:
            domain = "" if " in " in unit else " in [200, 300]"
            contract.append(f"# aporia: input {name}{f' : {unit}' if unit else ''}{domain}\n")
    contract += [f"# aporia: output result : {result}\n"] if result else []
    body = textwrap.indent(body.replace(";;", "\n"), "    ")
    return f"{HEAD}{above.replace(';;', chr(10))}\n\n{''.join(contract)}def f({', '.join(names)}):\n{body}\n"


def mistakes(text):
    """Each as its code, and the text that it underlines."""
    compile(text, "<case>", "exec")
    return [(each.code, Sources(text).text_at(each.span)) for each in FileUnits(text).mistakes]


def hints(text):
    return {each.name: units.display(each.unit) for each in FileUnits(text).inferred(range(999)) if each.is_assigned}


MOTION = "d: m, v: km/h, t: s"
CORRECT = [
    # Conversions, however they are written.
    (MOTION, "return d + v / 3.6 * t"),
    (MOTION, "return d + v * t * 1000 / 3600"),
    (MOTION, "return d + v * 0.2778 * t"),
    (MOTION, "return d + v * (5 / 18) * t"),
    (MOTION, "return d / 1000 + v * (t / 60 / 60)"),
    (MOTION, "return d + v * KMH * t", "KMH = 1 / 3.6"),
    (MOTION, "return d + v * constants.kmh * t"),
    ("v: m/s -> km/h", "return v * 3.6"),
    ("x: mm, y: cm -> m", "return x * 1e-3 + y / 100"),
    ("x: mm -> m^2", "return math.pi * (x / 2000) ** 2"),
    ("x: mm -> m^2", "return x**2 * 10**-6"),
    ("x: ft -> yd", "return x / 3"),
    ("a: deg", "return math.sin(a * math.pi / 360) + math.cos(2 * math.pi * a / 360) + math.tan(0.01745 * a)"),
    ("y: m, x: m -> deg", "return math.degrees(math.atan2(y, x)) % 360"),
    ("y: m, x: m -> deg", "return 90 - np.arctan(y / x) * 180 / np.pi"),
    ("n: rpm, r: m -> m/s", "return 2 * math.pi * n / 60 * r"),
    ("n: rpm, d: m -> m/s", "return math.pi * d * n / 60"),
    ("n: rpm -> Hz", "return n / 60"),
    ("f: Hz, t: s", "return math.sin(2 * math.pi * f * t) + math.sin(2 * math.pi * 60 * t)"),
    ("p: percent, x: m -> m", "return x * (1 - p / 100) + x * (100 - p) / 100"),
    ("e: eV, T: K", "return math.exp(-e * constants.e / (constants.k * T))"),
    # Constants that carry a unit.
    ("h: m -> Pa", "return 1000 * 9.81 * h"),
    ("volume: m^3 -> kg", "return 1000 * volume"),
    ("a: m/s^2 -> N", "return MASS * a", "MASS = 2"),
    ("a: m/s^2, mass=2 -> N", "return mass * a"),
    ("v: m/s -> J", "return energy(2, v)", "def energy(m, v): return 0.5 * m * v**2"),
    ("weight: kg -> mg", "return 10 * weight"),
    ("t: min -> L", "return 60 * t"),
    ("x: mm", "return math.exp(-x / 1000)"),
    ("x: cm -> cm", "return x + 0.01 * x"),
    ("age: yr -> 1/min", "return 220 - age"),
    ("v: m/s -> W/(m^2*K)", "return 10.45 - v + 10 * v**0.5"),
    ("v: m/s -> W/(m^2*K)", "return 5.7 + 3.6 * v"),
    ("T: K -> mmHg", "return math.exp(20.386 - 5132 / T)"),
    ("t: degC -> bar", "return 10 ** (5.4 - 1838.7 / (t + 241.4))"),
    ("x: m", "return max(x, 2) + 1 if x > 3 else 0"),
    ("x: m, k", "return x + k * x**2 * math.sin(k * x)"),
    ("volume: m^3 -> m", "return volume**0.333"),
    # Logarithms and powers.
    ("a: Pa, b: Pa", "return math.log(a) - math.log(b)"),
    ("c: mol/L", "return -math.log10(c)"),
    ("x: m -> m", "return np.exp(np.mean(np.log(x)))"),
    ("x: m -> s", "return 3.2 + 0.7 * math.log(x)"),
    ("p: Pa, V: m^3, gamma: 1", "return p * V**gamma"),
    ("r: 1, t: yr", "return (1 + r) ** t"),
    # Temperatures.
    ("t: degC, p: Pa -> kg/m^3", "return p / (287.05 * (t + 273.15))"),
    ("t: degC -> K", "return t + constants.zero_Celsius"),
    ("t: degC, p: Pa", "return p / (t + T0)", "T0 = 273.15  # aporia: is K"),
    ("T: K -> degC", "return T - 273.15"),
    ("T: K, c: J/(kg*K) -> J/kg", "return c * (T - 273.15)"),
    ("t: degF -> degC", "return (t - 32) * 5 / 9"),
    ("t: degF -> K", "return (t - 32) / 1.8 + 273.15"),
    ("t: degC -> degF", "return t * 9 / 5 + 32"),
    ("a: degC, b: degC -> degC", "return (a + b) / 2"),
    ("a: degC, b: degC -> K", "return 0.5 * (a + b) + 273.15"),
    ("a: degC, b: degC, m: kg, n: kg -> degC", "return (m * a + n * b) / (m + n)"),
    ("a: degC, b: degC, k: W/K -> W", "return k * (a - b)"),
    ("a: degC, b: degC, k: 1/s, t: s -> degC", "return b + (a - b) * math.exp(-k * t)"),
    ("t: degC, q: J, c: J/K -> degC", "return t - q / c"),
    ("t: degC, drop: K in [1,9] -> degC", "return t - drop"),
    ("t: degC, r: ohm, alpha: 1/K -> ohm", "return r * (1 + alpha * t)"),
    ("t: degC -> kg/m^3", "return 999.8 + 0.067 * t - 0.009 * t**2 + 1e-4 * t**3 - 1.1e-6 * t**4"),
    ("t: degC -> m/s", "return 331.3 * math.sqrt(1 + t / 273.15)"),
    ("t: degC", "return abs(t) + max(t, 0) - np.mean(t) if t < 0 else -t"),
    # Branches, loops and arrays.
    ("a: rad, in_degrees=False", "if in_degrees: a = math.radians(a);;return math.sin(a)"),
    ("a: deg, unit='deg'", "if unit == 'rad': return math.sin(a);;return math.sin(math.radians(a))"),
    ("a: rad", "if OPTIONS.degrees: a = math.radians(a);;return math.sin(a)", "from config import OPTIONS"),
    ("a: rad", "if abs(a) > 7: a = math.radians(a);;return math.sin(a)"),
    ("T: K", "if T < 150: T = T + 273.15;;return T"),
    ("r: m, n: count", "if n == 2: return r**2;;return r**3"),
    ("x: m, t: s", "if x > 1: a, b = x, x;;else: a, b = t, t;;return a / b"),
    ("x: m, t: s", "if x > 1: k = x;;else: k = t;;if x > 1: return k / x;;return k / t"),
    ("x: m, v: m/s, dt: s -> m", "for _ in range(9):;;    v -= 9.81 * dt;;    x += v * dt;;return x"),
    ("x: m", "term = 1;;for n in range(9): term *= x;;return term + x"),
    ("x: m, v: m/s -> m", "for second in range(9): y = x + v * second;;return y"),
    ("x: m, v: m/s, t: s -> m", "y = np.array([x, v]);;y = y + t * np.array([v, -9.81]);;return y[0] + y[1] * t"),
    ("x: m, t: s -> m", "y = np.zeros(2);;y[0] = x;;return y[0] + y[1] * t"),
    ("x: m, v: m/s, n: count -> m/s", "y = np.zeros((n, 2));;y[:, 0] = x;;y[:, 1] = v;;return y[0, 1]"),
    ("x: m, v: m/s -> m/s", "both = [];;both.append(x);;both.append(v);;return both[1]"),
    ("a: deg", "np.radians(a, out=a);;return np.sin(a)"),
    ("a: deg", "b = a;;b *= np.pi / 180;;return np.sin(a)"),
    ("a: deg", "convert(a);;return np.sin(a)", "def convert(x): x *= np.pi / 180"),
    ("a: deg", "a[:] = np.radians(a);;return np.sin(a)"),
    ("a: deg", "a.deg2rad_();;return a.sin()"),
    ("x: m, t: s -> m/s", "return np.gradient(x, t) + np.diff(x) / np.diff(t) + np.trapezoid(x, t) / t**2"),
    ("x: m", "_, at = torch.max(x, 0);;return torch.sin(at)"),
    (
        "x: m, t: s",
        "return min(x, t) <= 0 or x == t == 0 or np.isnan(x + t) or max(abs(x), abs(t)) < TOL",
        "TOL = 1e-9",
    ),
    ("a: m, b: m -> m", "return math.exp((math.log(a) + math.log(b)) / 2)"),
    ("A: m^2 -> m", "x = A / 2;;for _ in range(9): x = 0.5 * (x + A / x);;return x"),
    ("t: degC, m: kg, c: J/(kg*K) -> J", "return m * c * t"),
    ("t: degC", "return 0.3 * t"),
    ("rain: mm, rate: mm/h", "return rain + rate * 1"),
    ("q: m^3/s, h: m -> kW", "return 9.81 * q * h"),
    # What is not understood.
    ("a: deg", "return sin(a)", "from elsewhere import sin"),
    ("a: deg", "return sin(a)", "def sin(x): return math.sin(math.radians(x))"),
    ("a: deg, math=None", "return math.sin(a)"),
    ("a: deg", "return g(a)", "from other import takes_degrees;;@takes_degrees;;def g(a): return math.sin(a)"),
    ("a: deg", "return np.sin(a.to(u.rad)) + np.cos(a)", "import astropy.units as u"),
    ("x: m, t: s", "return x + t  # aporia: allow unit-mismatch"),
]
WRONG = [
    (MOTION, "return «d + v * t»", "unit-mismatch"),
    (MOTION, "return «d + v * 3.6 * t»", "unit-mismatch"),
    (MOTION, "return «d + v / 3.6»", "unit-mismatch"),
    (MOTION, "return «d + v * 1000 * t»", "unit-mismatch"),
    ("d: m, v: m/s, t: s", "return d + «v / 3.6» * t", "unit-mismatch"),
    ("x: m, t: s -> kg", "return «x + t» + x**2 + t**2", "unit-mismatch"),
    ("x: mm -> m", "return «x * 1000»", "unit-mismatch"),
    ("x: mm -> m", "return «x / 100»", "unit-mismatch"),
    ("x: mm -> m^2", "return «x**2 / 1000»", "unit-mismatch"),
    ("x: ft -> m", "return «x / 0.3048»", "unit-mismatch"),
    ("m: g, v: m/s -> J", "return «0.5 * (m / 1000) * v»", "unit-mismatch"),
    ("d: m -> m^2", "return «0.25 * math.pi * d»", "unit-mismatch"),
    ("d: m -> m^3", "return «4 / 3 * math.pi * d**2»", "unit-mismatch"),
    ("x: m -> s", "return «TWO_PI * math.sqrt(x / constants.g) ** 2»", "unit-mismatch", "TWO_PI = 2 * math.pi"),
    ("x: m -> s", "return «2 * math.pi * math.sqrt(G / x)»", "unit-mismatch", "G = 9.81  # aporia: is m/s^2"),
    ("x: m -> s", "return «math.sqrt(G / x)»", "unit-mismatch", 'G: Annotated[float, "m/s**2"] = 9.81'),
    ("x: m, t: s", "v = «x * t»  # aporia: is m/s", "unit-mismatch"),
    ("x: m, t: s", "return 1 if «x < t» else 0", "unit-mismatch"),
    ("x: m, y: km", "return «max(x, y)» + «np.hypot(x, y)» + «np.clip(x, 0, y)»", "unit-mismatch"),
    ("x: m, t: s", "return «np.where(x > 0, x, t)»", "unit-mismatch"),
    ("y: m, x: m -> deg", "return «math.atan2(y, x)»", "unit-mismatch"),
    ("a: deg", "return math.sin(«math.degrees(a)») + math.cos(«a * 180 / math.pi»)", "unit-mismatch"),
    ("a: rad", "return math.sin(«math.radians(a)»)", "unit-mismatch"),
    ("n: rpm, torque: N*m -> W", "return «n * torque»", "unit-mismatch"),
    ("a: deg", "return np.sin(«a») + torch.cos(«a») + jnp.tan(«a / 2») + «a».sin()", "unit-not-pure"),
    ("a: rad", "return math.sin(«math.degrees(a)»)", "unit-not-pure"),
    ("t: s, k: 1/h", "return math.exp(«-k * t») + math.e ** «t»", "unit-not-pure"),
    ("p: Pa, h: m", "return h * math.log(«p»)", "unit-not-pure"),
    ("p: percent, x: m", "return x * («1» - p)", "unit-ambiguous"),
    ("t: degC, p: Pa", "return p / («287.05 * t»)", "offset-temperature"),
    ("t: degC", "return 5.67e-8 * «t**4»", "offset-temperature"),
    ("a: degC, b: degC, k: W/K^4", "return k * («a**4» - b**4)", "offset-temperature"),
    ("cold: degC, hot: degC", "return 1 - «cold / hot»", "offset-temperature"),
    ("t: degC, n: mol, V: m^3", "return «n * constants.R * t» / V", "offset-temperature"),
    ("t: degC, rho: kg/m^3, R: J/(kg*K)", "return «rho * R * t»", "offset-temperature"),
    ("t: degC, T: K", "return 1 - «t / T»", "offset-temperature"),
    ("t: degC, r: 1", "return «t * r**0.286»", "offset-temperature"),
    ("t: day, half: s", "return 0.5 ** («t / half»)", "unit-not-pure"),
    ("E: kJ/mol, T: K", "return math.exp(«-E / (8.314 * T)»)", "unit-not-pure"),
    ("x: cm -> s", "return «2 * math.pi * math.sqrt(x / 9.81)»", "unit-mismatch"),
    ("µ: km, y: m", "return f'{«µ + y»}'", "unit-mismatch"),
    ("t: degC", "return «t - 273.15»", "offset-temperature"),
    ("T: K", "return «T + 273.15»", "offset-temperature"),
    ("t: degC, T: K", "return «T - t»", "offset-temperature"),
    ("t: degC -> K", "return «t»", "unit-mismatch"),
    ("a: degC, b: degF", "return «a - b»", "unit-mismatch"),
    ("t: degF -> degC", "return «t - 32»", "unit-mismatch"),
    ("x: m, v: m/s", "for _ in range(9): «x += v»", "unit-mismatch"),
    ("a: m/s^2, dt: s -> m", "x = v = 0;;while x < 9:;;    x += v;;    v += a * dt;;return «x»", "unit-mismatch"),
    ("x: m, t: s", "if x > 1: y = x;;else: y = «t»;;return 2 * y", "unit-mismatch"),
    ("x: m, t: s", "if x > 1: return x;;return «t»", "unit-mismatch"),
    ("x: m, y: m, t: s -> m", "if x == 0: return x;;if x / y == 1: return «t»;;return 0", "unit-mismatch"),
    ("a: deg", "if a > 45: return math.cos(«a»);;return 0", "unit-not-pure"),
    ("x: m, t: s -> m", "x = x / t;;return «x»", "unit-mismatch"),
    ("x: m, t: s -> m", "return x, «t»", "unit-mismatch"),
    ("m: kg, v: m/s -> J", "return «sum(a * b for a, b in zip(m, v)) / 2»", "unit-mismatch"),
    ("m: kg, v: m/s -> J", "return «0.5 * m * np.linalg.norm(v)»", "unit-mismatch"),
    ("f: N, v: m/s -> J", "return «(f @ v).sum()»", "unit-mismatch"),
    ("x: m -> m", "return «np.var(x)»", "unit-mismatch"),
    ("x: m, v: m/s, n: count", "y = np.zeros(n);;y[0] = x;;for i in range(n): y[i + 1] = «y[i] + v»", "unit-mismatch"),
    ("x: m, t: s -> s", "xs = [];;for _ in range(3): xs.append(x);;return «np.mean(xs)»", "unit-mismatch"),
    ("x: m, t: s", "return solve(lambda y: y + («x + t»))", "unit-mismatch", "from solvers import solve"),
    ("x: m, t: s", "print(x);;return g(t, b=x)", "unit-mismatch", "def g(a, b): return «a + b»"),
    ("x: km", "return g(«x»)", "unit-mismatch", 'def g(a: Annotated[float, "m"]): return a'),
    ("x: m", "return «g() + x»", "unit-mismatch", 'def g() -> Annotated[float, "s"]: return 3.0'),
    (
        "a: deg",
        "return g(a)",
        "unit-not-pure",
        "def timed(f):;;    def run(*args): return f(*args);;    return run;;@timed;;def g(x): return np.sin(«x»)",
    ),
]


@pytest.mark.parametrize("case", CORRECT, ids=lambda case: case[1])
def test_what_some_reading_excuses_is_not_reported(case):
    assert mistakes(source(*case)) == []


@pytest.mark.parametrize("case", WRONG, ids=lambda case: case[1])
def test_a_mistake_is_reported_at_its_operation(case):
    signature, body, code, *above = case
    marked = source(signature, body, *above)
    assert mistakes(re.sub("[«»]", "", marked)) == [(code, each) for each in re.findall("«(.*?)»", marked)]


@pytest.mark.parametrize(
    ("signature", "before", "after"),
    [
        (MOTION, "return d + v * t", "return d + v / 3.6 * t"),
        (MOTION, "return d + v * 3.6 * t", "return d + v / 3.6 * t"),
        ("a: deg", "return math.sin(a)", "return math.sin(math.radians(a))"),
        ("a: deg", "return np.sin(2 * a)", "return np.sin(2 * np.radians(a))"),
        ("a: deg", "return torch.sin(a)", "return torch.sin(torch.deg2rad(a))"),
        ("y: m, x: m -> deg", "return math.atan2(y, x)", "return math.degrees(math.atan2(y, x))"),
        ("x: mm, y: mm -> m", "return x - y", "return (x - y) / 1000"),
        ("x: km, y: m", "return x + y", "return x * 1000 + y"),
        ("t: degC, p: Pa", "return p / t", "return p / (t + 273.15)"),
        ("t: degC, T: K", "return T - t", "return T - (t + 273.15)"),
        ("t: degF -> degC", "return t", "return (t - 32) / 1.8"),
        ("t: degC -> degF", "return t", "return t * 1.8 + 32"),
        ("a: degC, b: degC", "return 1 - a / b", "return 1 - (a + 273.15) / (b + 273.15)"),
        ("a: degC, b: degC", "return 5.67e-8 * (a**4 - b**4)", "return 5.67e-8 * ((a + 273.15)**4 - (b + 273.15)**4)"),
        ("a: deg", "return math.cos(math.pi / 2 - a)", "return math.cos(math.pi / 2 - math.radians(a))"),
        ("a: deg", "return math.cos(a + 23.5)", "return math.cos(math.radians(a + 23.5))"),
        ("x: km, y: m", "x += y", "x += y / 1000"),
        ("t: s, dt: ms -> 1", "return int(t / dt)", "return int(t / (dt / 1000))"),
        ("x: km, y: m -> 1", "return x // y", "return x * 1000 // y"),
        ("x: mm -> m^2", "return x**2", "return (x / 1000)**2"),
        ("x: nm -> m", "return x", "return x / 1e9"),
        ("m: g, h: m -> J", "return m * 9.81 * h", "return m / 1000 * 9.81 * h"),
        ("v: km/s", "return (1 - (v / constants.c)**2) ** -0.5", "return (1 - (v * 1000 / constants.c)**2) ** -0.5"),
        ("p: percent", "return 1 - p", "return 1 - p / 100"),
    ],
)
def test_the_fix_converts_and_leaves_no_mistake(signature, before, after):
    text = source(signature, before)
    (mistake,) = FileUnits(text).mistakes
    fixed = apply_edits(text, mistake.fixes[0].edits)
    assert fixed == source(signature, after)
    assert mistakes(fixed) == []


def test_a_mistake_names_both_units_and_where_each_was_declared():
    text = source("x: m, t: s", "é = 'ü'; return x + constants.c * t * t")
    (mistake,) = FileUnits(text).mistakes
    assert mistake.message == "cannot add a length in m and a quantity in m*s"
    assert [Sources(text).text_at(label.span) for label in mistake.labels] == ["x", "constants.c * t * t", "m", "s"]
    assert mistake.notes == ("`scipy.constants.c` is in m/s",)


def test_units_are_shown_only_where_the_constants_leave_one_reading():
    body = (
        "a = v / 3.6;;b = x / 1000;;c = t + 273.15;;d = 0.5 * m * a**2;;e = t - t;;g = 0.7 * x;;h = 1000 * m;;i = t + t"
    )
    shown = hints(source("v: km/h, x: mm, t: degC, m: kg", body))
    assert shown == {"a": "m/s", "b": "m", "c": "K", "d": "J", "e": "delta_degC"}


def test_a_helper_has_a_unit_only_where_all_its_calls_agree():
    helper = "def g(a, b):;;    same = a * a;;    mixed = b * b"
    assert hints(source("x: m, t: s", "g(x, x);;g(x, t)", helper)) == {"same": "m^2"}


def test_annotations_are_enough_in_functions_and_classes():
    text = HEAD + textwrap.dedent("""
        Metres = Annotated[float, "m"]

        def travel(d: Metres, v: Annotated[float, "a speed", "m/s"] | None = None) -> Metres:
            return d + v

        @dataclass
        class Pipe:
            length: Metres

            def __init__(self):
                self.delay = 3.0  # aporia: is s

            @property
            def speed(self):
                return self.length / self.delay

            def wrong(self):
                return self.speed - self.delay

        def volume(pipe: Pipe) -> tuple[Metres, Annotated[float, "m^3"]]:
            return pipe.length, pipe.length**2

        def described(x: Annotated[float, "how far it is"], t: Annotated[float, "s"]):
            return x + t
        """)
    assert [text for _, text in mistakes(text)] == ["d + v", "self.speed - self.delay", "pipe.length**2"]


def test_an_annotation_that_is_nearly_a_unit_gets_a_warning():
    text = HEAD + 'def f(a: Annotated[float, "kmh"], b: Annotated[float, "m s-1"], c: Annotated[float, "m"]): b + c\n'
    assert mistakes(text) == [("unknown-unit", '"kmh"'), ("unit-mismatch", "b + c")]
    assert FileUnits(text).mistakes[0].severity == "warning"


def test_a_constructor_may_declare_or_convert_an_attribute():
    text = HEAD + textwrap.dedent("""
        @dataclass
        class Converted:
            angle: Annotated[float, "deg"]

            def __post_init__(self):
                self.angle = math.radians(self.angle)

            def rise(self):
                return math.sin(self.angle)

        class Kept:
            def __init__(self, given: Annotated[float, "deg"]):
                self.slope = given

            def rise(self):
                return math.sin(self.slope)
        """)
    assert mistakes(text) == [("unit-not-pure", "self.slope")]


def test_a_script_is_checked_where_it_calls_a_function_with_units():
    script = 'FAR = 3.0  # aporia: is km\n\nif __name__ == "__main__":\n    print(f(FAR))\n'
    assert mistakes(source("x: m", "return x") + script) == [("unit-mismatch", "FAR")]


@pytest.mark.parametrize("body", ["both = [x, y];;return sum(both)", "n = x // y;;return math.exp(n)"])
def test_no_fix_is_offered_that_would_change_the_value(body):
    (mistake,) = FileUnits(source("x: km, y: m", body)).mistakes
    assert not mistake.fixes


def test_a_file_that_declares_no_unit_gets_no_word():
    text = HEAD + "def f(x: np.ndarray):\n    ratio = constants.h / constants.k\n    return np.exp(ratio)\n"
    assert (mistakes(text), hints(text)) == ([], {})


def test_a_comment_above_the_def_allows_throughout_and_at_a_call_for_its_helper():
    text = source("x: m, t: s", "return x + t")
    assert mistakes(text.replace("def f", "# aporia: allow unit-mismatch\ndef f")) == []
    assert mistakes(text.replace("def f", "# aporia: allow unit-not-pure\ndef f"))
    assert mistakes(source("x: m, t: s", "g(x, t)  # aporia: allow unit-mismatch", "def g(a, b): a + b")) == []


def test_is_must_name_a_unit_and_stand_on_an_assignment():
    text = "G = 9.81  # aporia: is Nm/kg\n\ndef f(x):\n    return x  # aporia: is m\n"
    assert mistakes(text) == [("unit-misread", "Nm"), ("contract", "m")]


def test_helpers_are_followed_into_other_files_and_nothing_is_imported(tmp_path):
    package = tmp_path / "pack"
    package.mkdir()
    (package / "__init__.py").write_text("raise SystemExit\nfrom .angles import *\n")
    (package / "angles.py").write_text("from math import sin\n\ndef rise(a):\n    return sin(a)\n")
    for line in ("from pack import rise", "from .angles import rise", "import pack.angles\nrise = pack.angles.rise"):
        found = FileUnits(source("a: deg", "return rise(a)", line), str(package / "main.py"))
        (mistake,) = found.mistakes
        assert (mistake.span.file, found.sources([mistake]).text_at(mistake.span)) == ("angles.py", "a")
        assert not mistake.fixes  # it would break the helper's other callers


def test_an_edited_text_gives_what_a_fresh_check_would():
    helper = (
        'G = 9.81  # aporia: is m/s^2;;;;def g(a, t):;;    """;;def g(): text;;""";;    h = a * t;;    return h + G'
    )
    text = source("v: m/s, t: s", "w = v * t;;return g(v, t)", helper)
    lines, found = text.split("\n"), FileUnits(text)
    assert len(found.mistakes) == 1
    for number, line in enumerate(lines):
        for changed in ([line, ""], [line + "("], [], [line.replace("m/s^2", "m")]):
            edited = "\n".join([*lines[:number], *changed, *lines[number + 1 :]])
            found, fresh = FileUnits(edited, earlier=found), FileUnits(edited)
            assert (found.mistakes, found.inferred(range(99))) == (fresh.mistakes, fresh.inferred(range(99)))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_syntax_error_hides_only_its_own_statement(ending):
    text = source("x: m, t: s", "return x + t", "def typing(a):;;    return max(a,").replace("\n", ending)
    (mistake,) = FileUnits(text).mistakes
    assert Sources(text).text_at(mistake.span) == "x + t"


def test_huge_expressions_and_deep_calls_end_quietly():
    helpers = ";;".join(f"def g{n}(x): return g{n + 1}(x) + g{n + 1}(x) + g{n + 1}(x)" for n in range(30))
    assert mistakes(source("x: m", "return g0(x) + x**1e300 + x**1000", helpers)) == []
    assert FileUnits(source("x: m", "return " + " + ".join(["x"] * 2000))).mistakes == []


def test_scipys_constants_have_the_units_that_scipy_gives():
    table = importlib.import_module("scipy.constants")
    entries = table.physical_constants.items()
    stated = {value: unit for key, (value, unit, _) in entries if not re.search("relationship|unit of|equiv", key)}
    names = [name for name in dir(table) if library.physical_unit(f"scipy.constants.{name}")]
    checked = [name for name in names if getattr(table, name) in stated]
    assert len(checked) > 20
    for name in checked:
        theirs = units.parsed(stated[getattr(table, name)].replace(" ", "*") or "1")
        assert units.matches(theirs, units.parsed(library.physical_unit(f"scipy.constants.{name}"))), name
