"""Each construct and library function, lifted, against the real thing."""
# ruff: noqa: E501

import inspect
import json
import textwrap

import numpy as np
import pytest

from aporia.frontends.python.guest.lifting.instructions import Listing, NotLifted
from aporia.frontends.python.guest.lifting.lifter import lift
from aporia.frontends.python.lowering import lower
from aporia.ir.model import Branch, Input, Loop, Operation, walk
from aporia.source.spans import NOWHERE
from tests.execute.helpers import run
from tests.frontends.python.wild_functions import INPUTS, lifted_and_real

PRELUDE = """\
import bisect, collections, contextlib, dataclasses, functools, itertools, math, operator, random, time, warnings
import numpy as np
from scipy import interpolate, special, stats
Pair = collections.namedtuple("Pair", "low high")
GRID, SCRATCH, SEEN = np.array([-1.0, 0.0, 0.5, 2.0, 3.0]), np.zeros(3), []
SPLINE = interpolate.UnivariateSpline(np.arange(8.0), np.sin(np.arange(8.0)), s=0)
@dataclasses.dataclass(frozen=True)
class Point:
    x: float
    y: float = 2.0
    @property
    def size(self): return math.hypot(self.x, self.y)
    def __add__(self, other): return Point(self.x + other.x, self.y + other.y)
class Tank:
    def __init__(self, level): self.__level, self.history = level, np.zeros(2)
    def drain(self, amount):
        if amount > self.__level: raise ValueError("empty")
        self.__level -= amount
        self.history[0] = amount
        return self.__level
class Leaky(Tank):
    def drain(self, amount): return super().drain(2 * amount)
@functools.lru_cache
def cached(x, *, scale=2): return x * scale
@contextlib.contextmanager
def quietly():
    with np.errstate(all="raise"):
        yield 3.0
@np.errstate(all="ignore")
def hushed(x): return np.log(x) if x < 2 else math.sqrt(2.5 - x)
@np.errstate(invalid="raise")
def strict(x): return np.sqrt(x)
def noise(): return np.random.rand() > 2
RNG, DICE, TICKS = np.random.default_rng(1), random.Random(1), itertools.count()
def drawn(): return RNG.random() > 2
def rolled(): return DICE.random() > 2
def unseeded(): return np.random.default_rng().random() > 2
def seeded(): return np.random.default_rng(0).random() + random.Random(0).random()
def late(): return time.time() < 0
STATE, TANK = {'n': 0, 'last': None}, Tank(1e9)
def ticked(): return next(TICKS) < 0
def stepper(count=0):
    def step():
        nonlocal count
        count += 1
        return count < 0
    return step
stepped = stepper()
def remembered(value, seen=[]):
    seen.append(value)
    return len(seen) < 0
def tabled(key):
    if key not in STATE: STATE[key] = key / 7
    return STATE[key]
def counted():
    global COUNT
    COUNT += 1
    return COUNT < 0
COUNT = 0
def halves(x):
    for _ in range(3):
        x /= 2
        yield x
"""
POINTS = [
    [x, y, n] for x, y, n in zip(np.linspace(-2, 3, 21).tolist(), [0.0, 1.5, -0.7] * 7, [*range(7)] * 3, strict=True)
]
V = "v = np.array([x, y, x * y, 1.0])\n"
A = "a = np.array([[x, 1.0, y], [2.0, y, 0.5], [n, 3.0, x]])\n"


def source_of(body):
    return PRELUDE + "def f(x, y, n):\n" + textwrap.indent(body, "    ") + "\n"


def model_of(lifted):
    if isinstance(lifted, str):
        raise NotLifted(lifted)
    return lower(
        Listing.from_json(json.loads(json.dumps(lifted))),
        tuple(Input(name, "", "real", 0, 1, NOWHERE) for name in "xyn"),
        "f64",
        str,
    )


def lifted_model(body):
    return model_of(lifted_and_real(source_of(body), [], lift)[0])


@pytest.mark.parametrize(
    "body",
    [
        "return Pair(min(x, y), max(x, y))._replace(low=x - 1).low, Pair(x, high=y)[1]",
        "p = Point(x) + Point(y, x) if x > 0 else dataclasses.replace(Point(y), y=x)\nreturn p.size, p.x",
        "tank = Leaky(2.0)\ntank.drain(x)\nreturn tank.drain(y), tank.history",
        "return cached(x), cached(y, scale=n), functools.partial(cached, scale=y)(x), list(halves(x))",
        "total = 0\ndef add(z):\n    nonlocal total\n    total += z\nadd(x)\nif y > 0: add(y)\nreturn total",
        "regime = 'low' if x < 0 else 'mid' if x < 1 else None\nreturn {'low': 1, 'mid': y}.get(regime, x)",
        "return seeded() * x",
        "rows = [(k / 3, [x, -k], GRID[:2] * k) for k in range(7)]\nreturn rows[n], ['a', 1.0, None, y][n % 4] is None",
        "grid = np.outer(GRID, [x, y, 1.0])\nreturn grid[n % 5, n % 3], grid[n - 6], np.interp(y, GRID + x, GRID * x)",
        "return GRID[: np.searchsorted([-9.0, 0.0, x * x + 1], -1.0)], [x, y, 2][n % 3]",
        "SEEN.append(x)\nSTATE['last'] = y\nreturn tabled(3) * STATE['last'] + (tabled(4) if x > 0 else 0)",
        "step = math.sin if x > 0 else (lambda z: -z)\nreturn step(y)",
        "last = None\nfor k in range(20):\n    if last is not None and last < x: break\n    last = 3 - k / 4\nreturn last",
        "for k in itertools.count(1):\n    if k * k > 10 * x: return k",
        "k, terms = 0, []\nwhile k < 20:\n    terms.append(x**k)\n    k += 1\nreturn terms[-1], math.fsum(terms)",
        "u, w = [x, y], [0.0, 0.0]\nfor _ in range(30):\n    w[0], w[1] = u[1] / 2, u[0] + 1\n    u, w = w, u\nreturn u",
        "def odd(z): return -odd(-z) if z < 0 else z * z\nreturn odd(x)",
        "return sorted([x, y, 0.3]), bisect.bisect(GRID, x), [0.0, 1.5].index(y), x in (0.5, 1.0), n >> 1, n & 1",
        "return any(z > 1 for z in (x, y)), max((z for z in (x, y) if z < 0), default=9), len([z for z in GRID if z > x])",
        "first, *rest = zip([x, y], (1, 2))\nreturn first, rest, functools.reduce(operator.mul, map(abs, [x, y]))",
        "match n:\n    case 0 | 1: return x\n    case 2 if y > 0: return y\n    case other: return other",
        "with contextlib.suppress(ValueError):\n    return math.log(x, 3)\nreturn math.factorial(n)",
        "with np.errstate(divide='raise', invalid='raise'):\n    return np.log(x), np.float64(1) / y",
        "try:\n    with quietly() as three:\n        return np.sqrt(x) * three\nexcept FloatingPointError:\n    return y",
        "with np.errstate(all='raise'):\n    return hushed(x), hushed(y), np.sqrt(y)",
        "try:\n    return strict(x) + strict(x + 1)\nexcept FloatingPointError:\n    return np.sqrt(y)",
        V + "return np.median(v, axis=0), np.size(v, axis=0), np.size(v, axis=None), np.zeros_like(v, subok=False) + x",
        "if x > 2: warnings.warn(f'{x:.2f} is large')\nif x < -1: raise ValueError('%g is small' % x)\nreturn x",
        "return math.modf(x), divmod(x, -0.7), math.isclose(x, y, abs_tol=0.3), math.copysign(2, y), (x).is_integer()",
        "SCRATCH[:2] = x, y\nif x > 0: SCRATCH[1:][0] += 1\nreturn SCRATCH.sum()",
        V
        + "return v.mean(), v.std(), np.var(v, ddof=1), v.argmax(), np.cumsum(v), np.sort(v), np.median(v), np.ptp(v)",
        V
        + "return np.polyval(v, x), np.diff(v), np.trapezoid(v, GRID[:4]), np.average(v, weights=GRID[1:]), np.sinc(v)",
        V
        + "return np.cross(v[:3], v[1:]), np.linalg.norm(v), np.outer(v, v[:2]), np.roll(v, 1), np.argsort(v + GRID[1:] / 7)",
        V
        + "return v[v > 0].sum(), len(v[v > 0]), np.count_nonzero(v), np.nansum(np.sqrt(v)), np.nan_to_num(np.log(v))",
        V + "out = np.full_like(v, -1)\nout[~(v < 0)] = v[~(v < 0)] ** 2\nout[np.where(v > 2)] = 0\nreturn out",
        V
        + "return np.interp(v, GRID, GRID**2), np.searchsorted(GRID, v), np.digitize(x, GRID), GRID[n % 5], v.round(1)",
        V
        + "return np.piecewise(v, [v < 0, v > 1], [np.abs, 7]), np.select([v < 0, v < 1], [v, 2]), np.heaviside(v, 0.5)",
        V
        + "return np.divide(1, v, out=np.zeros(4), where=v != 0), v.astype(np.float32) / 3, v.astype(int), v.tolist()",
        V
        + "return np.stack([v, v]).T.ravel(), np.append(v, y), np.linspace(x, y, 4), np.isclose(v, 1), np.allclose(x, y)",
        A
        + "return a @ a[0], np.einsum('...ij,...j->...i', a, a[1]), a.sum(axis=0), a.max(1), a[n % 3, 1:], np.diag(a)",
        A + "return np.linalg.solve(a, a[:, 0] + 1), np.linalg.inv(a), np.linalg.det(a), np.trace(a)",
        "return np.vectorize(lambda z: z if z > 0 else 0.0)([x, y]), np.logaddexp(x, y), np.choose(n % 2, [x, y])",
        "return special.expit(x), special.xlogy(y, x), special.i0e(x), special.gammaln(x), special.lambertw(abs(x)).real",
        "return SPLINE(x), stats.norm.cdf(x), stats.norm.pdf(x, y, 2), special.softmax(np.array([x, y]))",
        "return interpolate.interp1d(GRID, GRID**2)(x), np.isscalar(x), isinstance(n, int), np.ndim([x, y])",
    ],
)
def test_agrees_with_python(body):
    lifted, outcomes = lifted_and_real(source_of(body), POINTS, lift)
    model = model_of(lifted)
    runs = run(model, "scalar", POINTS)
    assert not all(isinstance(real, str) for real in outcomes)
    for at, real in enumerate(outcomes):
        if isinstance(real, str) or runs.raised[at] >= 0:
            assert runs.errors[at].partition(":")[0] == real, POINTS[at]
        else:
            np.testing.assert_allclose(runs.results[at], real, rtol=1e-12, atol=1e-14, err_msg=str(POINTS[at]))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "from scipy.optimize import brentq\nreturn brentq(lambda z: z - x, -9, 9)",
            "optimize.brentq, where it calls .*_brentq, which is compiled",
        ),
        ("return x + np.random.normal()", "another value each time"),
        ("import random\nreturn x if random.random() < 0.99 else y", "another value each time"),
        ("import time\nreturn x + time.time()", "another value each time"),
        ("return x + noise()", "draws random numbers"),
        ("return x + drawn()", "draws random numbers"),
        ("return x + rolled()", "draws random numbers"),
        ("return x + unseeded()", "draws random numbers"),
        ("return x + late()", "reads a clock"),
        ("return x + counted()", "keeps state"),
        ("return x + next(TICKS)", "that other code may read too"),
        ("return x + stepped()", "keeps state"),
        ("return x + ticked()", "keeps state"),
        ("return x + remembered(1.0)", "keeps state"),
        ("return x + TANK.drain(1e-9)", "keeps state"),
        ("return remembered(x)", "an earlier call may have changed"),
        ("return TANK.drain(x)", "an earlier call may have changed"),
        ("STATE['n'] += 1\nreturn x * (STATE['n'] < 3000)", "an earlier call may have changed"),
        ("last, STATE['last'] = STATE['last'], x\nreturn x if last is None else y", "an earlier call may have changed"),
        ("global COUNT\nCOUNT += 1\nreturn x * COUNT", "it assigns to `COUNT`, which outlives the call"),
        ("return [k * x for k in range(10**6)]", "too many to unroll"),
        ("row = ()\nfor k in range(90_000): row += (x * k + y,)\nreturn row", "too large"),
        ("row = []\nfor k in range(n): row.append(x)\nreturn sum(row)", "length or contents depend on the inputs"),
        ("return f(x, y, n)", "recursion of f"),
        ("a, b = [x], [y]\n(a if x > 0 else b)[0] = 1\nreturn a", "a second name on some paths"),
        ("return 'text'", "returns no number"),
    ],
)
def test_says_why_it_cannot(body, words):
    with pytest.raises(NotLifted, match=words):
        lifted_model(body)


def test_a_path_that_cannot_be_lifted_ends_only_its_own_runs():
    model = lifted_model("if x > 1: return float(x.hex()[0])\nif x > 0: return (-x) ** 0.5\nif y > 0: return x")
    runs = run(model, "scalar", [[2, 0, 0], [0.5, 0, 0], [-1, 0, 0], [-1, 1, 0]])
    assert [error.partition(":")[0] for error in runs.errors] == ["NotLifted", "ComplexResult", "NoResult", ""]


@pytest.mark.parametrize("empty", ["np.empty(2)", "np.empty_like(GRID[:2])"])
def test_a_run_that_reads_an_unwritten_element_is_not_lifted(empty):
    model = lifted_model(f"out = {empty}\nout[np.array([x, y]) > 0] = 1\nreturn out[0]")
    assert [error.partition(":")[0] for error in run(model, "scalar", [[1, 0, 0], [0, 1, 0]]).errors] == [
        "",
        "NotLifted",
    ]


def test_a_run_that_reads_what_an_earlier_call_wrote_to_an_array_is_not_lifted():
    model = lifted_model("if y > 0: SCRATCH[0] = x\nreturn SCRATCH[0]")
    assert [error.partition(":")[0] for error in run(model, "scalar", [[1, 1, 0], [1, 0, 0]]).errors] == [
        "",
        "NotLifted",
    ]


def test_it_notes_a_function_that_two_libraries_compute_of_one_number():
    def contested(body):
        return lifted_and_real(source_of(body), [], lift)[0]["contested"]

    assert contested("return math.erf(x) - special.erf(x)") == ["erf"]
    assert contested("return math.erf(x) - special.erf(y)") == []


calls_made = []
counter = 0


def with_side_effects(x, path):
    global counter
    if x > 5:
        calls_made.append(x)
        counter = [1]
        path.write_text("large")
    return x


def test_nothing_happens_that_happens_only_on_some_inputs(tmp_path):
    lift(with_side_effects, INPUTS[:1], {"path": tmp_path / "log"})
    assert not calls_made and not counter and not (tmp_path / "log").exists()


def gap(größe, other):
    return größe - other


def spread(x, y, n):
    width = 2 * gap(x, y)
    return width, np.where(width > 0, np.log(width), 0.0)


def test_operations_and_names_keep_their_places_and_calls():
    model, lines = (
        model_of(lift(spread, INPUTS, {}).to_json()),
        inspect.getsource(inspect.getmodule(spread)).split("\n"),
    )

    def text(span):
        return lines[span.line - 1][span.column - 1 : span.end_column - 1]

    difference = next(each for each in walk(model.body) if isinstance(each, Operation))
    assert text(difference.span) == "größe - other"
    assert [(name, text(span)) for name, span in difference.calls] == [("gap", "gap(x, y)")]
    names = {each.name: each.local for each in model.variables}
    assert names == {"größe": True, "other": True, "width": False, "result[0]": False, "result[1]": False}
    assert [text(each.span) for each in (model, model.results[0])] == ["spread", "width"]
    (choice,) = (each for each in model.body if isinstance(each, Branch))
    assert [each.operator for each in choice.then.body] == ["ln"]


@pytest.mark.parametrize("body", ["v @ v", "np.dot(v, v[::-1])", "np.linalg.norm(v)", "np.outer(v, v).sum()"])
def test_a_sum_in_the_librarys_own_order_says_so_and_is_not_barred_from_proofs(body):
    lifted = lifted_and_real(source_of(f"{V}return {body}"), [], lift)[0]
    adds = [each for each in walk(model_of(lifted).body) if isinstance(each, Operation) and each.operator == "add"]
    assert adds and all(each.any_order for each in adds) and not lifted["reordered"]


def test_the_tests_that_python_makes_by_itself_are_written_once():
    model = lifted_model("return x**y, n**y, (x + 1) ** y")
    tests = [each for each in walk(model.body) if isinstance(each, Operation) and each.span == NOWHERE]
    assert tests and len({(each.operator, each.operands) for each in tests}) == len(tests)


def test_a_table_that_there_is_no_time_to_judge_is_refused():
    table = np.arange(100.0)

    def looked_up(x, y, n):
        return table[n]

    assert lift(looked_up, INPUTS, {}, affordable=1000).results
    with pytest.raises(NotLifted, match="over 300 operations"):
        lift(looked_up, INPUTS, {}, affordable=300)


def test_a_long_loop_stays_a_loop_unless_it_indexes_with_its_counter():
    def loops(body):
        return sum(isinstance(each, Loop) for each in walk(lifted_model(body).body))

    assert loops("for k in range(10**6): x = x * y + k\nreturn x") == 1
    assert loops("table = list(range(50))\nfor k in range(50): x = x * y + table[k]\nreturn x") == 0
