"""A thin inaccuracy gets its cells from the proof that corners it."""

import numpy as np
import pytest

from tests.helpers import codes, run

RANGES = "input a in [0, 3]\ninput b in [0.5, 2]\n"
QUOTIENT = "(if a == b then exp(a) else (exp(a) - exp(b)) / (a - b))"
NARROWER = "input a in [0.25, 3]\ninput b in [0.5, 2]\n"
LOG_MEAN = "(if a == b then a else (a - b) / ln(a / b))"


def trusted_among(report, points):
    trusted = [[cell.bounds[name] for name in "ab"] for cell in report.cells if cell.label == "TRUSTED"]
    lo, hi = np.array(trusted).transpose(2, 0, 1)
    return [point for point in points if ((lo < point) & (point < hi)).all(axis=1).any()]


def test_an_inaccuracy_along_a_diagonal_is_cornered_and_leaves_some_of_the_budget():
    report = run(f"{RANGES}let y = {QUOTIENT}", 10_000)
    assert (codes(report), report.stop) == (["inaccurate"], "exhausted")
    assert report.volume.unknown < 0.015
    assert trusted_among(report, [(x, x) for x in np.linspace(0.5, 2, 500)]) == []


def test_a_rule_that_breaks_away_from_the_diagonal_is_still_found():
    well = "30 * exp(-20000 * ((a - 2.6)^2 + (b - 0.8)^2))"
    report = run(f"{RANGES}let y = {QUOTIENT} - {well}\nrequire y > 0", 10_000)
    assert sorted(codes(report)) == ["inaccurate", "rule-violated"]
    assert trusted_among(report, [(2.6 + offset, 0.8 + offset) for offset in (-0.003, 0, 0.003)]) == []


def test_a_second_line_that_is_not_surveyed_yet_does_not_stall_the_campaign():
    second = "let d = a - b - 0.01\nlet z = if d == 0 then 1 else ln(1 + d / 9) / d"
    report = run(f"{NARROWER}let y = {LOG_MEAN}\n{second}", 10_000, seed=25)
    assert codes(report) == ["inaccurate", "inaccurate"]
    assert trusted_among(report, [(x + 0.01, x) for x in np.linspace(0.5, 2, 500)]) == []


@pytest.mark.parametrize("zero", ["(a - 2.2)^2 + (b - 0.9)^2", "(a + b - 3.1) / 9"])
@pytest.mark.parametrize(("budget", "prove"), [(2000, True), (10_000, True), (10_000, False)])
def test_a_line_is_not_trusted_when_the_same_result_is_inaccurate_elsewhere_too(zero, budget, prove):
    result = f"let d = {zero}\nlet y = {LOG_MEAN} + (if d == 0 then 1 else ln(1 + d) / d)"
    report = run(NARROWER + result, budget, prove=prove)
    assert trusted_among(report, [(x, x) for x in np.linspace(0.5, 2, 500)]) == []


def test_a_speck_that_no_run_finds_but_the_proof_leaves_open_is_not_trusted():
    speck = "let d = abs(a - 2.2) + abs(b - 0.9)\nlet z = if d == 0 then 1 else ln(1 + d) / d"
    report = run(f"{NARROWER}let y = {LOG_MEAN}\n{speck}", 10_000)
    assert trusted_among(report, [(2.2 + 1e-13, 0.9 + 1e-13)]) == []


def test_a_count_is_cut_between_its_values():
    report = run(f"{RANGES}input n : count in [1, 2]\nlet y = n * {QUOTIENT}", 10_000)
    assert codes(report) == ["inaccurate"]
    assert report.volume.trusted + report.volume.unknown + report.volume.suspicious == pytest.approx(1)
    assert trusted_among(report, [(x, x) for x in np.linspace(0.5, 2, 500)]) == []


def test_a_check_that_is_only_sampled_gets_the_whole_budget():
    assert run(f"{RANGES}let y = {QUOTIENT}\nlet z = a * b\ncheck continuous(z wrt a)", 10_000).stop == "budget"


def test_stripes_along_an_axis_are_still_surveyed():
    report = run("input x in [0.5, 14]\ninput b in [1, 2]\nlet y = b * (1 - cos(x))\ncheck accurate(y, 1e-9)", 10_000)
    assert codes(report) == ["inaccurate"]
    assert report.volume.unknown + report.volume.suspicious < 0.005
