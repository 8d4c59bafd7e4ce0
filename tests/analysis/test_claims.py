"""What a report says beside its findings: what was not tested, what was spared or pinned, and what came closest."""

import math

import mpmath
import pytest

from aporia.render.github import render_github
from aporia.render.html import render_html
from aporia.render.junit import render_junit
from aporia.render.remarks import remarks_on
from aporia.render.sarif import render_sarif
from aporia.render.text import render_report
from aporia.testing import assert_trusted
from tests.helpers import codes, loaded, run


def every_format(report):
    files = [remarks_on("model.ap", (), report)]
    return [
        render_report(report).plain,
        render_html(report),
        *(each(files) for each in (render_github, render_junit, render_sarif)),
    ]


def test_a_check_that_cannot_be_tested_is_not_clean():
    model = loaded("input x in [0, 1]\noutput y\ncheck accurate(y, 1e-9)")
    with pytest.raises(AssertionError, match=r"accurate\(y, 1e-9\)` was never tested: outside code has no exact value"):
        assert_trusted(model, function=lambda x: 42, lift=False, budget=100)


def test_a_rule_that_no_run_reaches_is_not_said_to_hold():
    body = "input x in [0, 1]\nstate s = x\nloop floor(x / 2) {\nadvance s = s + 1\nrequire s < 0\n}"
    report = run(body, 100, prove=False)
    assert (report.verdict, report.rules[0].status, report.rules[0].runs) == ("inconclusive", "untested", 0)


def test_a_pinned_input_is_named_in_every_format_and_leaves_its_check_untested():
    report = run(
        "input x : m in [0, 9]\ninput k in [1, 2]\nlet y = k * x\ncheck monotone_up(y wrt x)", ranges={"x": (6, 6)}
    )
    assert (report.verdict, report.to_dict()["config"]["ranges"]) == ("clean", {"x": [6, 6]})
    assert all("x = 6 m" in text for text in every_format(report))
    assert "not tested: `monotone_up(y wrt x)`" in render_report(report).plain.replace("check ", "")


@pytest.mark.parametrize(
    "body",
    [
        "input x in [1e-9, 0.1] log\nlet y = 1 - cos(x)\nrequire abs(y) < 0.1",
        "input x in [1e-9, 1e-3] log\nlet y = 1 - cos(x)\nrequire abs(y) < 1e-6",
        "input x in [1e4, 1e15] log\nlet y = sqrt(x + 1) - sqrt(x)\nrequire y in [-0.01, 0.01]",
    ],
)
def test_a_true_rule_hides_no_loss_of_digits(body):
    assert codes(run(body)) == ["inaccurate"]


def test_a_negligible_loss_is_a_hint_whose_check_would_report_it():
    body = "input x in [-1, 1]\nlet y = exp(x) - 1"
    report = run(body)
    (spared,) = report.spared
    assert (report.verdict, spared.result, spared.reason, spared.digits) == ("clean", "y", "negligible", 0)
    assert spared.exact == float(mpmath.expm1(spared.point["x"])) != spared.got
    assert all("keeps 0 of 16 digits" in text for text in every_format(report))
    assert codes(run(f"{body}\n{spared.check}")) == ["inaccurate"]


@pytest.mark.parametrize(
    ("formula", "reasons"), [("x * x - 2", ["ill-conditioned"]), ("expm1(x - 1)", []), ("x * x + 2", [])]
)
def test_only_a_real_loss_is_spared(formula, reasons):
    assert [spared.reason for spared in run(f"input x in [1, 2]\nlet y = {formula}").spared] == reasons


def test_the_error_of_a_fit_is_no_finding_and_its_largest_value_is_given():
    report = run("input x in [0, 1]\nlet fit = x - x^3 / 6\nlet error = fit - sin(x)\nrequire abs(error) < 0.01")
    closest = report.rules[0].closest
    assert (report.verdict, closest.point, closest.right) == ("clean", {"x": 1}, 0.01)
    assert closest.left == pytest.approx(math.sin(1) - 5 / 6)


@pytest.mark.parametrize(
    ("rule", "left", "right", "x"),
    [
        ("require x * x in [0, 4.5]", 4, 4.5, 2),
        ("require x * x < 3", 4, 3, 2),
        ("require x > 9 or x > 0.5", 1, 0.5, 1),
        ("require 100 * x + 1 ~ 100 * x within 0.1", 101, 100, 1),
        ("state s = x\nloop 3 {\nadvance s = s / 2\nrequire s > 0.1\n}", 0.125, 0.1, 1),
        ("let y = x * x\ncheck lipschitz(y wrt x, 5)", 4, 5, 2),
    ],
)
def test_the_closest_run_of_a_rule_has_both_its_sides(rule, left, right, x):
    closest = run(f"input x in [1, 2]\n{rule}", 200).rules[0].closest
    assert (closest.left, closest.right, closest.point["x"]) == pytest.approx((left, right, x), rel=1e-5)


@pytest.mark.parametrize("seed", range(1, 7))
def test_a_tail_that_only_f32_cannot_hold_is_no_anomaly(seed):
    assert not run("input x in [-800, 800]\nlet y = max(x, 0) + log1p(exp(-abs(x)))", 2500, seed=seed).findings


WELFORD = """input base in [0, 2e8]
input spread in [0.1, 10]
state n = 0
state mean = 0
state squares = 0
loop 10 {
  advance n = n + 1
  let x = base + spread * sin(n)
  let step = x - mean
  advance mean = mean + step / n
  advance squares = squares + step * (x - mean)
}"""
SHELL = """input x in [-1.1, 1.1]
input y in [-1.1, 1.1]
input z in [-1.1, 1.1]
let r = sqrt(x^2 + y^2 + z^2)
assume r in [0.99, 1.01]
let height = z / r"""


@pytest.mark.parametrize("body", [WELFORD, SHELL], ids=["welford", "shell"])
def test_a_sound_model_is_not_left_unknown(body):
    report = run(body, 2000)
    assert report.verdict == "clean" and report.volume.unknown < 0.2 * (1 - report.volume.excluded)


def test_a_drift_that_is_excused_as_rounding_is_not_the_closest_run():
    body = """input big in [1, 1e20] log
state a = 1
state b = 0
loop 3 {
  advance a = a + big
  advance b = b - big
  watch total = a + b
}
check conserved(total)"""
    (rule,) = run(body).rules
    assert rule.status == "fails" or rule.closest.left <= rule.closest.right
