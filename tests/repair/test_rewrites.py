import math

import numpy as np
import pytest

from aporia.analysis.load import load_text
from aporia.analysis.settings import Settings
from aporia.analysis.targets import load_target
from aporia.execute.floats.batch import BatchExecutor
from aporia.frontends.functions import FunctionOptions
from aporia.repair.repairs import Repairer
from aporia.source.edits import apply_edits, edits_between


def rewrites(loaded, improves_all=False, **settings):
    repairer = Repairer(loaded, Settings(backend="batch", **settings), improves_all=improves_all, most_offers=1)
    return [step for step in repairer.one_after_another() if step.repair.kind == "rewrite"]


def rewritten(body, **options):
    steps = rewrites(load_text(f"model m {{ {body} }}"), **options)
    return steps[-1].after.source.removeprefix("model m { ").removesuffix(" }") if steps else body


SMALL = "input x in [1e-18, 1] log; "


@pytest.mark.parametrize(
    ("start", "old", "new"),
    [
        (SMALL, "let u = exp(-x); let y = 1 - u", "let y = -expm1(-x)"),
        (SMALL, "fn f(t) = exp(t) - 1; let y = f(x)", "fn f(t) = expm1(t); let y = f(x)"),
        (SMALL + "fn loss(t) = -ln(t); ", "let y = loss(1 - x / 2)", "let y = -log1p(-x / 2)"),
        (SMALL + "state q = x; ", "loop 2 { advance q = e^q - 1 }", "loop 2 { advance q = expm1(q) }"),
        (
            "input h : km/h in [1, 1e18] log; ",
            "let y = sqrt(h + 1) - sqrt(h)",
            "let y = 1 [km/h] / (sqrt(h) + sqrt(h + 1))",
        ),
        (
            "input s[3] in [-900, 900]; ",
            "let p = exp(s) / sum(exp(s))",
            "let top = max(s); let p = exp(s - top) / sum(exp(s - top))",
        ),
        (
            "input x[3] in [1e8, 1.0000001e8]; ",
            "let v = mean(x^2) - mean(x)^2",
            "let mean_x = mean(x); let v = mean((x - mean_x)^2)",
        ),
    ],
)
def test_it_works_through_names_functions_loops_units_and_arrays(start, old, new):
    assert rewritten(start + old) == start + new


def test_a_state_is_never_read_after_it_has_moved_on():
    body = SMALL + "state q = x; let u = exp(q); loop 2 { advance q = q / 2 }; let y = u - 1"
    assert "expm1(q)" not in rewritten(body).partition("loop")[2]


def test_no_rewrite_gives_a_value_where_there_is_none():
    body = "input p in [-1000, 1e9]; input q in [1e-15, 1e-9] log; let y = ln(p + p * q) - ln(p)"
    model = load_text(f"model m {{ {rewritten(body)} }}").model
    outside, inside = BatchExecutor(model).execute(np.array([[-3, 1e-12], [7e8, 1e-12]])).results[:, 0]
    assert math.isnan(outside) and inside == pytest.approx(math.log1p(1e-12), rel=1e-15, abs=0)


def test_a_loss_that_is_no_finding_is_improved_only_when_asked():
    body = "input x in [-1, 1]; let y = exp(x) - 1"
    assert (rewritten(body), rewritten(body, improves_all=True)) == (body, body.replace("exp(x) - 1", "expm1(x)"))


def test_a_form_holds_under_the_target():
    body = "input t in [1, 2]; input b in [0.5, 2]; assume b <= t; let y = sqrt(t * t - b * b)"
    assert rewritten(body, target="fma") == body.replace("t * t - b * b", "(t + b) * (t - b)")


def test_a_repair_gives_its_digits_cost_and_bound():
    (step,) = rewrites(load_text(f"model m {{ {SMALL} let y = exp(x) - 1 }}"))
    digits, cost, bound = step.repair.figures
    assert "of 16 in place of 0" in digits and cost == "cost: 1 operation in place of 2"
    assert bound.startswith("proved: the relative error of y is at most")


@pytest.mark.parametrize(
    ("body", "claims"),
    [
        ("input x in [1, 1e100] log; let y = atan(x + 1) - atan(x)", ["proved: the error of y"]),
        ("input x in [-1e9, 1e9]; let y = (1 - cos(x)) / (x * x)", []),
    ],
)
def test_an_absolute_bound_is_given_only_if_it_is_small_beside_the_values(body, claims):
    (step,) = rewrites(load_text(f"model m {{ {body} }}"), improves_all=True)
    assert [each.partition(" is ")[0] for each in step.repair.figures[2:]] == claims


def test_spelling_units_comments_and_line_endings_stay():
    before = """model m {
  input Δt : ms in [1e-12, 9] log
  let u = exp(-1.50e-3 [1/s]*(Δt to s))  # survivors
  let y = 100 * (1 - # of all
    u)  // in percent
}""".replace("\n", "\r\n")
    (step,) = rewrites(load_text(before))
    assert step.after.source == apply_edits(before, step.repair.fix.edits)
    assert step.after.source.split("\r\n")[2:5] == [
        "  # survivors",
        "  # of all",
        "  let y = -100 * expm1(-1.50e-3 [1/s]*(Δt to s))  // in percent",
    ]


PYTHON = '''"""Größen."""

from math import exp, log


def grown(rate):  # ρ
    factor = exp(rate)
    return factor - 1.0


# aporia: input ρ in [1e-18, 1] log
def both(ρ):
    return grown(ρ), log(1.0 + ρ)
'''


def test_python_changes_only_in_its_expressions_and_imports(tmp_path):
    (tmp_path / "f.py").write_text(PYTHON, encoding="utf-8")
    steps = rewrites(load_target(str(tmp_path / "f.py"), FunctionOptions()))
    expected = PYTHON.replace("exp, log", "exp, expm1, log, log1p").replace("log(1.0 + ρ)", "log1p(ρ)")
    assert steps[-1].after.source == expected.replace(
        "factor = exp(rate)\n    return factor - 1.0", "return expm1(rate)"
    )
    assert steps[-1].after.verdict == "clean"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_the_edits_between_two_texts_turn_one_into_the_other(ending):
    texts = [each.replace("\n", ending) for each in ("", "a", "a\n", "a\nb\n", "b\n\na", "a\nab\nb", "\n\n")]
    assert all(apply_edits(old, edits_between(old, new)) == new for old in texts for new in texts)


def test_a_quadratic_is_repaired_though_its_coefficients_may_all_be_zero():
    ranges = "".join(f"input {name} in [-1e9, 1e9]; " for name in "abc")
    assert "-2 * c / (" in rewritten(ranges + "let x = (-b + sqrt(b * b - 4 * a * c)) / (2 * a)", improves_all=True)


def test_a_difference_keeps_its_sign():
    body = "input hot in [1, 100]; input cold in [1, 100]; assume hot > cold; let y = (hot - cold) / ln(hot / cold)"
    assert rewritten(body, improves_all=True).endswith("(hot - cold) / log1p((hot - cold) / cold)")


def test_a_pole_is_not_rewritten_away():
    body = "input x in [0, 1]; input k in [2, 3]; let y = 1 / (1 + k * (x^(2/3) - 1))"
    assert rewritten(body) == body
