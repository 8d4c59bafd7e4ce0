"""What a finding says of its region is checked on fresh points, by running the model with the condition assumed."""

import random

import numpy as np
import pytest

import aporia
from aporia.analysis.load import load_text
from aporia.bench.metrics import score
from aporia.bench.needles import generate
from aporia.evidence.space import Space
from aporia.execute.executor import Flag
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.number_text import number
from aporia.render.projection import Projection, Shade, View
from tests.findings.helpers import analysed, findings, model

SQUARE = "input x in [0, 1]\ninput z in [0, 1]\n"
HARD = Flag.NON_FINITE | Flag.RULE_BROKEN | Flag.UNCONVERGED
PIPE = """input speed : m/s in [0.001, 2] log
input bore : mm in [5, 50]
let reynolds = speed * (bore to m) / 1.0e-6 [m^2/s]
let friction = if reynolds < 2300 then 64 / reynolds else 0.316 * reynolds^-0.25
check continuous(friction wrt speed)"""
EIGHT = "".join(f"input x{at} in [0, 1]\n" for at in range(8)) + "let s = -x0 + x1 - x2 + x3 - x4 + x5 - x6 + x7\n"


def run_at(body, count, box=None):
    """Random points of the domain or of a box, and the flags of their runs."""
    checked = model(body).model
    space, positions = Space(checked.inputs), np.random.default_rng(5).random((count, len(checked.inputs)))
    for index, spec in enumerate(checked.inputs):
        start, end = space.axes[index].extent(*(box or {}).get(spec.name, (spec.lo, spec.hi)))
        positions[:, index] = start + positions[:, index] * (end - start)
    points = space.points_at(positions)
    for index, spec in enumerate(checked.inputs):
        points[:, index] = points[:, index].clip(*(box or {}).get(spec.name, (spec.lo, spec.hi)))
    return points, BatchExecutor(checked).execute(points).flags


def generated(seed):
    """Two to four inputs, some arithmetic on them, and a rule or an operation that fails for some of them."""
    rng = random.Random(seed)
    ranges = ["[0, 1]", "[-5, 5]", "[0.5, 20]", "[0.001, 1000] log"]
    names = [f"x{index}" for index in range(rng.randint(2, 4))]
    lines = [f"input {name} in {rng.choice(ranges)}" for name in names]
    forms = [
        "{} * {}",
        "{} - {}",
        "{} / (1 + {}^2)",
        "sin({}) + {}",
        "hypot({}, {})",
        "if {0} < 0.6 then {1} else -{0}",
    ]
    for index in range(3):
        lines.append(f"let v{index} = {rng.choice(forms).format(names[-1], rng.choice(names[:-1]))}")
        names.append(f"v{index}")
    points, _ = run_at("\n".join(lines), 200)
    values = BatchExecutor(model("\n".join(lines)).model).execute(points).results[:, -1]
    low, high = (float(f"{each:.3g}") for each in np.quantile(values, [rng.uniform(0.1, 0.4), rng.uniform(0.5, 0.8)]))
    endings = [
        f"require v2 < {high}",
        f"let y = sqrt(v2 - ({low}))",
        f"require v2 < {low} or v2 > {high}",
        f"state s = 1\nloop 30 {{ advance s = s * (1 + tanh(v2 - ({high}))) }}\nrequire s < 2",
    ]
    return "\n".join([*lines, endings[seed % len(endings)]])


@pytest.mark.parametrize("seed", range(16))
def test_every_stated_condition_and_verified_box_fails_at_fresh_points(seed):
    body = generated(seed)
    found = [each for each in findings(body, budget=400) if each.code in ("rule-violated", "non-finite")]
    assert found
    _, everywhere = run_at(body, 4000)
    for finding in found:
        assert (f"where {finding.where}" in finding.message) <= (finding.condition is not None)
        if finding.condition:
            is_inside = run_at(f"{body}\nassume {finding.condition}", 4000)[1] & Flag.EXCLUDED == 0
            assert (everywhere[is_inside] & HARD != 0).sum() >= 0.9 * is_inside.sum()
            assert len(found) > 1 or is_inside[everywhere & HARD != 0].mean() >= 0.9
        if finding.minimised:
            assert (run_at(body, 500, finding.minimised.region)[1] & HARD != 0).mean() >= 0.9


@pytest.mark.parametrize(
    ("body", "where", "condition"),
    [
        (SQUARE + "require x <= 0.5", "x > 0.5", "x > 0.5"),
        (SQUARE + "require x > 0.25 or z < 0.5", "x <= 0.25 and z >= 0.5", "x <= 0.25 and z >= 0.5"),
        (SQUARE + "require x in [0.2, 0.8]", "x < 0.2 or x > 0.8", "x < 0.2 or x > 0.8"),
        (SQUARE + "let y = sqrt(1.5 - x - z)", "x + z > 1.5", "x + z > 1.5"),
        (SQUARE + "let y = 1 / (x - z)", "x = z", "x == z"),
        (EIGHT + "require s < 3.9", "s >= 3.9", "s >= 3.9"),
        (PIPE, "reynolds = 2300", "reynolds == 2300"),
        ("input d : mm in [1, 9]\nlet y = sqrt(value(d) - 4)", "d < 4 mm", "d < 4 [mm]"),
    ],
)
def test_the_region_is_told_plainly(body, where, condition):
    (finding,) = [each for each in findings(body, budget=2000) if each.code != "inaccurate"]
    assert (finding.where, finding.condition) == (where, condition)
    assert f"where {where}" in finding.message


def test_a_condition_has_no_name_from_inside_a_loop():
    body = SQUARE + "state w = 1\nloop 5 { let loss = 4 * x * z\nadvance w = w - loss * w\nrequire abs(w) <= 1 }"
    (finding,) = findings(body)
    assert (finding.where, finding.condition) == ("loss > 2", "4 * x * z > 2")


def test_scattered_failures_get_their_share_and_no_condition_on_the_inputs():
    (finding,) = findings("input x in [1, 2]\nlet y = x * 0.07 / 0.07\nrequire y >= x and y <= x")
    _, flags = run_at("input x in [1, 2]\nlet y = x * 0.07 / 0.07\nrequire y >= x and y <= x", 4000)
    assert " where " not in finding.message
    assert finding.volume == pytest.approx((flags != 0).mean(), rel=0.4)


def test_outside_code_is_not_run_past_its_budget_without_minimising():
    calls = []

    def function(x):
        calls.append(x)
        return x

    report = aporia.run(
        model("input x in [0, 4]\noutput y\nrequire y < 3"), function=function, budget=100, minimise=False, lift=False
    )
    (finding,) = report.findings
    assert len(calls) <= 100
    assert (finding.where, finding.condition) == ("x >= 3 (untested)", None)
    assert f"y = {number(finding.outputs['y'])}" in finding.notes[0]


def test_a_needle_beside_a_wide_fault_keeps_its_own_cells_and_extent():
    body = "input x in [0, 1]\nlet y = sqrt(0.5 - x)\nrequire abs(x - 0.7) > 0.001"
    report = analysed(body, budget=2000).report
    assert [finding.volume for finding in report.findings] == pytest.approx([0.5, 0.002], rel=0.05)
    lo, hi = np.array([cell.bounds["x"] for cell in report.cells if 1 in cell.findings]).T
    # Its cells may run on to the nearest point that was seen to pass.
    assert 0.6989 < lo.min() <= 0.699 and 0.701 <= hi.max() < 0.7011


@pytest.mark.parametrize("kind", ["slab_2d", "slab_3d", "round_3d"])
def test_oblique_strips_and_round_wells_are_drawn_as_they_are(kind):
    needle = generate(kind, 3)
    report = aporia.run(load_text(needle.source), budget=640, minimise=False)
    result, space = score(report.to_dict(), needle.truth), Space(report.inputs)
    assert result.overlap > 0.9
    assert result.false_trust == 0
    assert sum(space.volume(*zip(*cell.bounds.values(), strict=True)) for cell in report.cells) == pytest.approx(1)


@pytest.mark.parametrize("view", [View("x", "z"), View("x", "z", {"x": (0.4, 0.42), "z": (0.49, 0.53)})])
def test_a_picture_of_a_thin_strip_has_just_the_pixels_that_it_touches(view):
    report = analysed(SQUARE + "require abs(x - z + 0.1) > 1e-6").report
    (left, right), (bottom, top) = (view.windows.get(name, (0, 1)) for name in "xz")
    xs, zs = np.linspace(left, right, 62), np.linspace(top, bottom, 38)[:, None]
    least, greatest = xs[:-1] - zs[:-1] + 0.1, xs[1:] - zs[1:] + 0.1
    is_drawn = Projection(report).picture(view, 61, 37) == Shade.SUSPICIOUS
    assert is_drawn[(least < 0) & (greatest > 0)].all()
    assert not is_drawn[(least > 1e-5) | (greatest < -1e-5)].any()
