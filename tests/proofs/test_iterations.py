"""Nonlinear loops, sums and running variances: what is proved on the whole domain, and what must not be."""

from pathlib import Path

import numpy as np
import pytest

from aporia.execute.enclosure.encloser import Enclosure
from tests.execute.helpers import compiled, model_of
from tests.proofs.subjects import with_break

TUNED = Path(__file__).parents[2] / "benchmarks" / "iterations" / "tuned"
HERON = "input a in [0.1, 100] log\nstate x = 1\nloop {} {{\nlet old = x\nadvance x = (x + a / x) / 2\n}}\n"
TRAPEZOID = """input b in [0.1, 2]
let h = b / 40
state total = 0
loop 40 as k { advance total = total + h * (exp(k * h) + exp((k + 1) * h)) / 2 }
"""


def is_proved(model):
    lo, hi = np.array([(spec.lo, spec.hi) for spec in model.inputs]).T
    return bool(Enclosure(model).enclose(lo[None], hi[None]).holds[0])


@pytest.mark.parametrize("name", ["agm", "gauss_seidel", "halley", "logistic", "welford"])
def test_a_textbook_iteration_is_proved(name):
    assert is_proved(compiled((TUNED / f"{name}.ap").read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "header", ["20", "40 until abs(x - old) <= 1e-13 * x", "40 until abs(x * x - a) < 1e-12 * a", "40 until x ~ old"]
)
def test_the_residual_is_as_small_as_the_last_step(header):
    model = model_of(HERON.format(header) + "require abs(x * x - a) <= 1e-7 * a")
    assert is_proved(model) and is_proved(with_break(model))


@pytest.mark.parametrize("first_error, is_right", [("inf", True), ("1", True), ("0", False)])
def test_a_loop_may_test_the_error_of_the_pass_before(first_error, is_right):
    body = "let last = error\nlet old = x\nadvance x = c + cos(x) / 2\nadvance error = abs(x - old)"
    lines = (
        "input c in [0, 2]",
        "state x = 0",
        f"state error = {first_error}",
        f"loop 99 until last < 1e-10 {{\n{body}\n}}",
    )
    assert is_proved(model_of(*lines, "require abs(x - c - cos(x) / 2) < 1e-8")) == is_right


@pytest.mark.parametrize(
    "body",
    [
        HERON.format("5 until abs(x - old) <= 1e-13 * x"),
        HERON.format("40 until abs(x * x - a) < 1e-17 * a"),
        HERON.format("40 until abs(x - old) <= 1e-3 * x") + "require x * x ~ a within 1e-9",
        TRAPEZOID + "require abs(total - expm1(b)) < 0.00133",
    ],
    ids=["too few passes", "a tolerance under rounding", "a loose test", "just over the limit"],
)
def test_what_is_false_is_not_proved(body):
    assert not is_proved(model_of(body))


def test_a_sum_is_proved_near_its_integral_almost_to_its_true_error():
    assert is_proved(model_of(TRAPEZOID + "require abs(total - expm1(b)) < 0.00134"))


def test_a_bisection_ends():
    lines = "input a in [1, 50]", "fn f(x) = x * x - a", "let root = bisect(f, 0, 8, 1e-9)"
    lo, hi = np.array([[[1.0]], [[50.0]]])
    assert Enclosure(model_of(*lines)).enclose(lo, hi).ends[0]


@pytest.mark.parametrize("product", ["top * -expm1(-t)", "-top * expm1(-t)", "abs(top * cos(t))", "top / cosh(t)"])
def test_a_product_with_a_factor_of_at_most_one_does_not_pass_the_other(product):
    assert is_proved(model_of("input top in [1, 12]", "input t in [0, 50]", f"require {product} <= top"))


def test_a_loop_of_no_passes_says_nothing_of_what_it_would_compute():
    model = model_of(
        "input a in [0.5, 1.41422]\ninput n : count in [0, 1]\nstate s = 2\nstate t = 1",
        "loop n {\nadvance t = cos(t)\nadvance s = a * a\n}",
        "require a * a <= 2.00001",  # it is 2.000018 at the end of the range
    )
    assert not Enclosure(model).enclose(np.array([[0.5, 0]]), np.array([[1.41422, 0]])).holds[0]


@pytest.mark.parametrize(("limit", "holds"), [(1.00005, False), (1.0002, True)])
def test_what_a_loop_shows_inside_a_branch_is_not_used_outside_it(limit, holds):
    model = model_of(
        "input b in [-2, 1.0001]\nfn f(c) {\nstate s = 1\nloop 50 { advance s = s + c }\nreturn s\n}",
        "let y = if b < 1 then f(b) else 0",
        f"require b + 0 * y < {limit}",
    )
    assert is_proved(model) == holds
