"""An error that a `round` or a guard hides is still an error, and so is a small one in a tail."""

import math

import numpy as np
import pytest

from aporia.execute.exact.reference import ExactReference
from aporia.proofs.bounds import find_bounds
from tests.execute.helpers import model_of
from tests.helpers import codes, run

SAVINGS = "input r in [1e-17, 0.1] log\nlet total = 1000 * ((1 + r)^30 - 1) / r"
TINY = "input x in [1e-20, 1] log"


@pytest.mark.parametrize(
    ("formula", "x", "exact"),
    [
        ("if x + 1 > 1 then 1 else 2", 1e-18, 1),
        ("if cos(x) == 1 then 0 else 7", 1e-9, 7),
        ("if erf(1 / x) < 1 then 3 else 4", 0.05, 3),
        ("if finite(exp(1 / x) / exp(1 / x)) then 1 else 0", 1e-3, 1),
        ("ceil(x + 1)", 1e-18, 2),
        ("floor(1 - x)", 1e-18, 0),
        ("trunc(x - 1)", 1e-18, 0),
        ("round(((1 + x) - 1) / x * 5)", 1e-18, 5),
        ("floor(((1 + x) - 1) / x * 5.5)", 1e-18, 5),
        ("sign(1 - cos(x))", 1e-9, 1),
        ("copysign(2, cos(x) - 1)", 1e-9, -2),
        ("(3 - x) % 3", 1e-18, 3),
        ("if floor(3 * (1 - cos(x)) / x^2) < 1 then 5 else 7", 1e-10, 7),
        ("if floor(3 * (1 - cos(x)) / x^2) / 4 < 0.25 then 5 else 7", 1e-10, 7),
    ],
)
def test_the_exact_value_decides_for_itself(formula, x, exact):
    model = model_of(TINY, f"let y = {formula}")
    runs = ExactReference(model).evaluate(np.array([[x]]))
    assert runs.got[0, 0] != runs.value[0, 0] == exact
    assert find_bounds(model, [model.results[0].register])[0].absolute >= abs(runs.got[0, 0] - exact)


@pytest.mark.parametrize(
    ("formula", "x"),
    [
        ("if x * 3 == 1 then 0 else 5", 1 / 3),
        ("floor(x * 10)", 0.7),
        ("floor(x / 49 * 49)", 1.0),
        ("floor(10 * 0.7)", 0.5),
        ("if finite(exp(1000 * x)) then 1 else 0", 0.9),
    ],
)
def test_within_rounding_of_a_jump_it_follows_the_run(formula, x):
    runs = ExactReference(model_of(TINY, f"let y = {formula}")).evaluate(np.array([[x]]))
    assert runs.got[0, 0] == runs.value[0, 0]


def test_past_a_turn_of_its_own_it_follows_only_what_the_run_really_decided():
    lines = "let d = 1 - cos(x)", "let q = if d > 0 then d / d else 1", "let y = floor(q * 0.7 * 10)"
    runs = ExactReference(model_of(TINY, *lines)).evaluate(np.array([[1e-9]]))
    assert runs.got[0, -1] == runs.value[0, -1] == 7


@pytest.mark.parametrize(
    "body",
    [
        f"{SAVINGS.replace('let total = ', 'let y = round(100 * ')}) / 100",
        f"{SAVINGS.replace('let total = ', 'let y = if ')} > 29000 then 1 else 0",
        f"{TINY}\nlet y = if 1 + x == 1 then 0 else log1p(x) / x",
        f"{TINY}\nstate s = 0\nloop ((1 + x) - 1) / x * 5.5 {{\nadvance s = s + 1\n}}",
        f"{TINY}\nstate n = 0\nloop 50 until n >= 20.5 - ((1 + x) - 1) / x * 5 {{\nadvance n = n + 1\n}}",
    ],
    ids=["round", "test", "guard", "count", "until"],
)
def test_an_error_behind_a_decision_is_found(body):
    report = run(body, 1000)
    assert set(codes(report)) == {"inaccurate"} and report.volume.proved_accurate < 1


def test_the_blame_goes_past_the_decision_to_the_cancellation():
    (finding,) = run(f"{SAVINGS.replace('let total = ', 'let y = round(')})", 1000).findings
    assert finding.blame.startswith("cancels") and any("decides round" in note for note in finding.notes)
    assert math.isclose(finding.values[-1].exact, 30000, rel_tol=1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "input x in [-1, 1]\nlet bin = floor((x + 1) / 0.25)",
        "input x in [0, 100]\nlet y = round(x * 1.19 * 100) / 100",
        "input a in [-5, 5]\ninput b in [-5, 5]\nlet y = if a * 0.3 + b > 1 then 10 else 20",
        "input t in [-720, 720]\nlet y = (t + 180) % 360",
    ],
)
def test_an_ordinary_jump_is_proved_accurate(body):
    report = run(body, 1000)
    assert report.verdict == "clean" and report.volume.proved_accurate > 0.99


@pytest.mark.parametrize(
    "body",
    [
        f"{TINY}\nlet y = if 1 + x == 1 then x else ln(1 + x) * x / ((1 + x) - 1)",
        "input x in [0.1, 2]\nstate s = 1\nstate t = 1\nstate n = 0\n"
        "loop 99 until s + t == s {\nadvance n = n + 1\nadvance t = t * x / n\nadvance s = s + t\n}\nlet terms = 2 * n",
        "input x in [0, 6]\nlet y = if 1 - erf(x) > 1e-6 then 1 - erf(x) else 0",
    ],
    ids=["log1p", "series", "cutoff"],
)
def test_a_test_of_the_rounding_itself_is_no_fault(body):
    assert run(body, 1000).verdict == "clean"


@pytest.mark.parametrize("budget", [500, 4000])
@pytest.mark.parametrize(
    "body",
    [
        "input x in [0, 7.2]\nlet y = 1 - (1 + erf(x / sqrt2)) / 2",
        "input x in [0.01, 1e4] log\ninput c in [1, 10]\nlet y = 1 - 1 / (1 + x^-c)",
    ],
)
def test_a_tail_is_not_negligible_at_any_budget(body, budget):
    assert codes(run(body, budget)) == ["inaccurate"]


def test_a_small_loss_in_a_sliver_is_spared():
    report = run("input x in [-1, 1]\nlet y = exp(x) - 1", 1000)
    assert report.verdict == "clean" and [each.reason for each in report.spared] == ["negligible"]


def test_a_zero_that_rounded_constants_hide_is_no_tail():
    hat = "input x in [0, 1.6]\nlet y = max(x - 0.1, 0) - 2 * max(x - 0.7, 0) + max(x - 1.3, 0)"
    assert run(hat, 1000).verdict == "clean"
    assert codes(run("input x in [1e-10, 1e14] log\nlet y = 0.5 - atan(x) / pi", 1000)) == ["inaccurate"]
