import math

import numpy as np
import pytest

from aporia.execute.arrays import stored
from aporia.execute.enclosure.boxes import INTERVAL_TABLE
from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.executor import Flag
from aporia.execute.floats.lanes import lane_table
from aporia.execute.floats.numbers import number_table
from aporia.ir.formats import FORMATS
from aporia.ir.operators import OPERATORS, UnitRule
from aporia.ir.targets import retarget
from aporia.ir.text import to_text
from tests.execute.helpers import KINDS, PRECISIONS, awkward_numbers, awkward_points, compiled, model_of, run
from tests.execute.wild_models import ARITHMETIC, NUMERIC, tangled_model, wild_source

pytestmark = pytest.mark.filterwarnings("error")

OF_NUMBERS = [name for name, spec in OPERATORS.items() if spec.unit_rule != UnitRule.LOGIC and name != "select"]


def points_within(lo, hi, rng):
    """One for each interval: an end, its neighbour, a zero of either sign, a whole number, or any other."""
    share, size = rng.random(lo.shape), lo.shape
    inner = lo * (1 - share) + hi * share
    choices = [lo, hi, lo, hi, np.nextafter(lo, hi), np.nextafter(hi, lo), inner, inner, np.rint(inner)]
    choices += [np.rint(inner / (np.pi / 2)) * (np.pi / 2), rng.choice([0.0, -0.0], size), rng.choice([1, -1], size)]
    choices += [awkward_numbers("f64", rng, lo.size).reshape(size)]
    picked = np.choose(rng.integers(len(choices), size=size), choices).astype(lo.dtype)
    return np.where((lo <= picked) & (picked <= hi), picked, np.where(share < 0.5, lo, hi))


def random_interval(precision, rng, count):
    first, other = awkward_numbers(precision, rng, count), awkward_numbers(precision, rng, count)
    near = (first + np.abs(first) * 10 ** rng.uniform(-17, 0, count)).astype(first.dtype)
    second = np.choose(rng.integers(4, size=count), [first, other, other, np.where(np.isnan(near), first, near)])
    nan = rng.random(count) < 0.08
    return Interval(np.where(nan & (rng.random(count) < 0.3), np.nan, np.sort([first, second], axis=0)), nan)


def check_operation(name, precision, seed, count):
    rng, kind = np.random.default_rng(seed), KINDS[precision]
    operands = [random_interval(precision, rng, count) for _ in range(OPERATORS[name].arity)]
    enclosure = INTERVAL_TABLE[name](*operands)
    assert enclosure.ends.dtype == (np.bool_ if OPERATORS[name].gives_truth else kind)
    assert (np.isnan(enclosure.lo) == np.isnan(enclosure.hi)).all() and enclosure.nan[enclosure.empty].all()
    for attempt in range(12):
        numbers = [np.where(x.nan & (rng.random(count) < 0.5), np.nan, points_within(*x.ends, rng)) for x in operands]
        if attempt % 3:
            values = lane_table(kind)[name](*numbers)
        else:
            values = np.array(list(map(number_table(kind)[name], *numbers)))
        inside = np.where(np.isnan(values), enclosure.nan, (enclosure.lo <= values) & (values <= enclosure.hi))
        at = inside.argmin()
        assert inside[at], (
            [x.ends[:, at] for x in operands],
            [x[at] for x in numbers],
            values[at],
            enclosure.ends[:, at],
        )


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("name", OF_NUMBERS)
def test_no_value_falls_outside_its_interval(name, precision):
    library = OPERATORS[name].library
    is_unbounded = library and library.ulps == np.inf  # its interval is everything, and it may be slow
    with np.errstate(all="ignore"):
        check_operation(name, precision, 5, 10 if is_unbounded else 2000)


def check_model(model, seed, boxes=24, samples=16, executed=None):
    """How many boxes were proved to hold, to fail and to be excluded."""
    source, rng, format = to_text(model), np.random.default_rng(seed), FORMATS[model.precision]
    first, second = awkward_points(model, rng, boxes), awkward_points(model, rng, boxes)
    second = first + (second - first) * rng.choice([0, 1e-9, 0.01, 0.3, 1], (boxes, 1))
    bounds = np.array([(spec.lo, spec.hi) for spec in model.inputs]).T
    lo, hi = stored(np.sort([first, second.clip(*bounds)], axis=0), format).astype(KINDS[model.precision])
    verdicts, ranges = Enclosure(model).enclose(lo, hi), Enclosure(model).ranges()
    with np.errstate(all="ignore"):
        points = points_within(lo.repeat(samples, axis=0), hi.repeat(samples, axis=0), rng)
    runs = run(executed or model, "batch", points)
    flags = runs.flags.reshape(boxes, samples)
    assert np.isin(flags[verdicts.holds], (0, Flag.EXCLUDED)).all(), source
    assert (flags[verdicts.fails] & (Flag.RULE_BROKEN | Flag.NON_FINITE | Flag.RAISED)).all(), source
    assert (flags[verdicts.excluded] == Flag.EXCLUDED).all(), source
    assert (flags[verdicts.admitted] != Flag.EXCLUDED).all(), source
    registers, values = (
        [result.register for result in model.results],
        runs.results[runs.flags & (Flag.EXCLUDED | Flag.RAISED) == 0],
    )
    inside = (ranges.lo[registers] <= values) & (values <= ranges.hi[registers])
    assert np.where(np.isnan(values), ranges.may_be_nan[registers], inside).all(), source
    return np.array([(verdicts.holds & ~verdicts.excluded).sum(), verdicts.fails.sum(), verdicts.excluded.sum()])


@pytest.mark.parametrize("generate", [lambda *how: compiled(wild_source(*how)), tangled_model], ids=["wild", "tangled"])
def test_no_point_contradicts_its_box(generate):
    models = [
        generate(seed, NUMERIC if seed % 3 else (*ARITHMETIC, "abs", "max"), PRECISIONS[seed % 4])
        for seed in range(100)
    ]
    assert (sum(check_model(model, seed) for seed, model in enumerate(models)) > 100).all()


def test_what_is_proved_under_fma_holds_fused_and_as_written():
    proved = 0
    for seed in range(24):
        how = seed, (*ARITHMETIC, "mul", "add"), PRECISIONS[seed // 2 % 2]
        written = tangled_model(*how) if seed % 2 else compiled(wild_source(*how))
        fused = retarget(written, "fma")
        proved += sum(check_model(fused, seed, executed=executed)[0] for executed in (fused, written))
    assert proved > 50


def over_whole_domain(*lines):
    model = model_of(*lines)
    lo, hi = (np.array([[getattr(spec, end) for spec in model.inputs]]) for end in ("lo", "hi"))
    return Enclosure(model).enclose(lo, hi)


X = "input x in [-2, 2]"
POSITIVE = "input x in [0, 2]"


@pytest.mark.parametrize(
    "lines",
    [
        (X, "let y = sqrt(x * x) + sqrt(x^2) + sqrt(x^4) + sqrt((x - 1) * (x - 1))"),
        (X, "let y = acos(sin(100 * x)) + asin(cos(x)) + atanh(0.5 * tanh(x)) + sqrt(exp(-1000 * x * x))"),
        (X, "let y = sqrt(0.5 * x * x) + sqrt(x * (x * 3)) + asin(exp(-x * x))"),
        ("input x in [0, pi]", "require sin(x) >= 0"),
        (POSITIVE, "require exp(x) >= 1 and exp(-x) <= 1 and ln(1 + x) >= 0 and x^3 >= 0 and (x / 2)^1.4 <= 1"),
        (X, "let y = if x > 0 then sqrt(x) else sqrt(-x)"),
        (X, "let y = if x > 0 then ln(x) else 0"),
        (X, "let y = if abs(x) <= 1 then asin(x) else 0"),
        (X, "let y = if x < -1 or x > 1 then 0 else acos(x)"),
        (X, "let y = if x^3 - x >= 0 then sqrt(x^3 - x) else 0"),
        (X, "input k in [-2, 2]", "let y = sqrt(x - k)", "assume k <= x"),
        (POSITIVE, "let y = if x == 0 then 0 else ln(x)"),
        (X, "input n : count in [0, 50]", "state s = 0", "loop n { advance s = s + x * x }", "require s <= 200"),
        (POSITIVE, "state s = x", "loop 20 until s < 0.01 { advance s = s / 2 }", "require s < 0.01"),
        (POSITIVE, "state s = x", "loop 100000 { advance s = 0.999 * s }", "require s >= 0 and s <= 2"),
        (POSITIVE, "state t = 0", "loop 100000 { advance t = t + x }", "require sqrt(t) >= 0"),
    ],
)
def test_is_proved(lines):
    assert over_whole_domain(*lines).holds.all()


@pytest.mark.parametrize(
    "lines",
    [
        (POSITIVE, "let y = 1 / x"),
        (X, "let y = sqrt(x * x * x)"),
        (POSITIVE, "let y = x * exp(1000 * x)"),
        (X, "let y = if sqrt(x) < 1 then 0 else sqrt(x)"),
        (X, "state s = x", "let big = s > 0", "loop 1 { advance s = -s }", "let y = if big then sqrt(s) else 0"),
        (POSITIVE, "state s = x", "loop 5 until s < 0.01 { advance s = s / 2 }"),
        ("input x in [1, 1e9]", "state s = 0", "loop x { advance s = s * 0 }"),
        # The two states are the same value at first, and only then.
        (X, "state a = x", "state b = x", "loop 9 { require a * b >= 0; advance b = -b }"),
        # What `until` ruled out for the later passes is not ruled out after the loop.
        (X, "let done = x < 0", "state s = 0", "loop 1 until done or s > 0 { advance s = x + 3 }", "let y = sqrt(x)"),
        # Only some points reach the pass that breaks the rule.
        ("input x in [1, 5]", "state s = 0", "loop x { advance s = s + 1; require s < 3 }"),
    ],
)
def test_is_neither_proved_nor_refuted(lines):
    verdicts = over_whole_domain(*lines)
    assert not verdicts.holds.any() and not verdicts.fails.any()


@pytest.mark.parametrize(
    "line", ["require x > 2", "let y = sqrt(x - 3)", "let y = exp(x + 1000)", "let y = (x + 10)^400"]
)
def test_fails_everywhere(line):
    assert over_whole_domain(X, line).fails.all()
    assert not over_whole_domain(X, "assume x > 0", line).fails.any()


def test_admitted_and_excluded():
    verdicts = Enclosure(model_of(X, "assume x > 0")).enclose(np.array([[-2], [0], [1]]), np.array([[0], [1], [2]]))
    assert verdicts.excluded.tolist() == [True, False, False]
    assert verdicts.admitted.tolist() == [False, False, True]


def test_a_long_loop_that_cannot_be_accelerated_is_given_up_early():
    step = "advance v = v - 0.001 * q^3; advance q = q + 0.001 * v"
    model = model_of(X, "state q = x", "state v = 0", f"loop 100000 {{ {step} }}", "require q < 3")
    checkpoints = []
    enclosure = Enclosure(model, lambda: checkpoints.append(None))
    # Induction is tried the first time, and not the second.
    for most_checkpoints in (32, 12):
        checkpoints.clear()
        verdicts = enclosure.enclose(np.array([[1.0]]), np.array([[1.1]]))
        assert verdicts.gave_up.all() and not verdicts.holds.any()
        assert len(checkpoints) < most_checkpoints


def test_ranges_and_hazards():
    model = model_of(
        X,
        "let root = sqrt(x + 2)",
        "let bad = ln(x)",
        "let pole = 1 / root",
        "let never = if x > 5 then 1 / (x - x) else 1",
        "state s = 0",
        "loop 4 { advance s = s + 1 }",
    )
    ranges = Enclosure(model).ranges()
    found = {
        v.name: (ranges.lo[v.register], ranges.hi[v.register], ranges.may_be_nan[v.register]) for v in model.variables
    }
    assert (found["root"], found["never"], found["s"]) == ((0, 2, False), (1, 1, False), (0, 4, False))
    assert found["bad"] == (-math.inf, pytest.approx(math.log(2)), True)
    assert [(hazard.operation.operator, hazard.kind) for hazard in ranges.hazards] == [
        ("ln", "domain"),
        ("div", "pole"),
    ]


def test_outputs_are_not_enclosed():
    model = model_of(X, "output y", "require abs(y) >= 0")
    assert not Enclosure(model).enclose(np.zeros((1, 1)), np.ones((1, 1))).holds.any()
    assert Enclosure(model).ranges().may_be_nan[1]


@pytest.mark.parametrize(("limit", "holds"), [(5, True), (3, False)])
def test_a_run_that_measures_the_whole_domain_answers_for_it_only_if_all_holds(limit, holds):
    enclosure = Enclosure(model_of(f"input x in [1, 2]\nlet y = x * x\nrequire y < {limit}"))
    lo, hi = np.array([[1.0]]), np.array([[2.0]])
    enclosure.afresh().measure(lo, hi)
    assert enclosure.enclose(lo, hi).holds.tolist() == [holds]
    assert (enclosure.work == 0) == holds
    assert enclosure.enclose(lo, hi + 1).holds.tolist() == [False]
