"""Failures with no volume, or no smooth edge, must not lie in TRUSTED cells."""

import numpy as np
import pytest

from tests.helpers import codes, failures, labels_at, observer_for, run

MEAN_DIFFERENCE = "input a in [1, 80]\ninput b in [1, 80]\nlet mean = (a - b) / ln(a / b)"
CURVED_POLE = "input a in [1, 3]\ninput b in [1, 9]\nlet y = 1 / (a * a - b)"
NEWTON = """input start in [-3, 3]
input c in [0, 3]
state x = start
loop 30 until abs(x^3 - 2 * x + c) < 1e-10 { advance x = x - (x^3 - 2 * x + c) / (3 * x^2 - 2) }"""
# It has no margin: only the way in which its witnesses line up tells where it goes on.
HIDDEN_DIAGONAL = """input a in [-1, 1]
input b in [-1, 1]
state x = 0
loop 5 until floor(100 * abs(a + b)) + floor(2 + 2 * sin(300 * a)) > 0 { advance x = x + 1 }"""


@pytest.mark.parametrize("prove", [True, False])
@pytest.mark.parametrize(
    ("body", "curve"),
    [(MEAN_DIFFERENCE, lambda t: (1 + 79 * t, 1 + 79 * t)), (CURVED_POLE, lambda t: (1 + 2 * t, (1 + 2 * t) ** 2))],
)
def test_no_cell_along_a_pole_is_trusted(body, curve, prove):
    report = run(body, 4000, prove=prove)
    points = [curve(t) for t in np.random.default_rng(1).random(200)]
    assert [point for point in points if labels_at(report, a=point[0], b=point[1]) == {"TRUSTED"}] == []
    assert report.volume.trusted > 0.8


@pytest.mark.parametrize(
    ("body", "draw", "names"),
    [
        (NEWTON, lambda u, v: (6 * u - 3, 3 * v), ("start", "c")),
        (HIDDEN_DIAGONAL, lambda u, v: (1.9 * u - 0.95, 0.95 - 1.9 * u + (v - 0.5) / 100), ("a", "b")),
    ],
)
def test_scattered_failures_are_seldom_in_trusted_cells(body, draw, names):
    report, observer = run(body, 10_000), observer_for(body)
    failing = [
        point for u, v in np.random.default_rng(1).random((600, 2)) if failures(observer, *(point := draw(u, v)))
    ]
    trusted = [point for point in failing if labels_at(report, **dict(zip(names, point, strict=True))) == {"TRUSTED"}]
    assert len(failing) > 50
    assert len(trusted) <= 0.02 * len(failing)
    assert report.volume.trusted > 0.4


def test_an_edge_is_carved_finely_only_where_no_formula_can_draw_it():
    inputs = "input a in [1, 2]\ninput b in [1, 2]\n"
    drawn = run(inputs + "let y = a * b\nrequire y < 3", 2000)
    carved = run(inputs + "state y = 0\nloop 2 { advance y = y + a * b / 2 }\nrequire y < 3", 2000)
    assert drawn.cost.by_family["boundary"] < carved.cost.by_family["boundary"] / 2
    assert drawn.volume.suspicious == pytest.approx(1 - 3 * np.log(4 / 3), rel=0.002)
    assert drawn.volume.unknown < 0.005


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_result_that_is_tiny_and_wrong_on_half_of_the_domain_is_not_negligible(seed):
    assert codes(run("input b in [-1e9, 1e9]\nlet root = (-b + sqrt(b * b + 4)) / 2", 2000, seed=seed)) == [
        "inaccurate"
    ]


def test_samples_without_a_verdict_leave_only_their_own_stretch_unknown():
    report = run("input age in [1e-9, 1e9] log\nlet decayed = 1 - exp(-1.5e-10 * age)", seed=2)
    assert labels_at(report, age=1e7) == {"TRUSTED"}


def test_a_witness_found_before_any_point_is_spread_is_surveyed():
    body = """input x in [1, 1.0000000000000002]
input k in {0, 1}
let s = x
require sinh(k) + (k - s) >= k
check monotone_up(s wrt x)"""
    assert codes(run(body, 7)) == ["rule-violated"]


@pytest.mark.parametrize("seed", range(1, 13))
def test_a_minimised_witness_lies_in_a_suspicious_cell(seed):
    body = "input a in [0, 9]\ninput b in [0, 9]\nrequire sin(40 * a) * sin(40 * b) < 0.5"
    report = run(body, 40, seed=seed, minimise=True)
    assert [finding.code for finding in report.findings] == ["rule-violated"]
    assert "SUSPICIOUS" in labels_at(report, **report.findings[0].witness)


def test_an_overflow_beside_a_curved_pole_is_followed_though_it_has_some_width():
    body = """input a in [0, 1]
input b in [0, 1]
state p = a
loop 2 { advance p = (p + (4 * b * (1 - b))^2) / 2 }
let y = exp(0.1 / abs(p - 0.5))"""
    report = run(body, 1500, seed=2)
    curve = [(2 - 3 * (4 * b * (1 - b)) ** 2, b) for b in np.linspace(0, 1, 301)]
    assert [(a, b) for a, b in curve if labels_at(report, a=a, b=b) == {"TRUSTED"}] == []


@pytest.mark.parametrize("seed", [2, 3, 5])
def test_a_tolerance_is_not_asked_of_subnormal_numbers(seed):
    body = "input x in [-9, 9]\ninput k in [1, 3]\nlet y = x / k * k\nrequire y ~ x"
    assert failures(observer_for(body), 5e-324, 3) == []
    assert failures(observer_for(body.replace("* k", "* k * 2")), 1e-320, 3) == ["rule-violated"]
    assert codes(run(body, 3000, seed=seed)) == []


@pytest.mark.parametrize(
    "rule",
    [
        "require not (x >= 0 and k >= k)",
        "require not (y ~ y)",
        "require y ~ x and k ~ k * 1.001",
        "require y ~ x and k < k",
        "state s = k\nloop 2 {\nrequire s / k * k ~ s * 1.001\nadvance s = x\n}",
        "state s = x\nloop 2 {\nrequire s / k * k ~ s\nadvance s = ln(-k)\n}",
    ],
)
def test_subnormal_noise_excuses_no_other_breach_of_a_rule(rule):
    body = f"input x in [-9, 9]\ninput k in [1, 3]\nlet y = x / k * k\n{rule}"
    assert "rule-violated" in failures(observer_for(body), 5e-324, 3)


def test_a_second_piece_of_a_formula_is_not_trusted_beside_the_edge_of_the_first():
    pieces = "(x - 0.47)^2 + (y - 0.69)^2 - 0.0625, (x - 0.3849)^2 + (y - 0.451)^2 - 0.000004"
    report = run(f"input x in [0, 1]\ninput y in [0, 1]\nlet r = 1 + min({pieces})\nrequire r > 1", 10_000)
    island = {"x": 0.3849, "y": 0.451}
    cells = [cell for cell in report.cells if all(lo <= island[name] <= hi for name, (lo, hi) in cell.bounds.items())]
    assert cells and "TRUSTED" not in {cell.label for cell in cells}
