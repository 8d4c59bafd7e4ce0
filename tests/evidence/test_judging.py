import math

import numpy as np
import pytest

from aporia.evidence.accuracy import median_size
from aporia.evidence.observations import Status
from tests.helpers import failures, observer_for

SMALL_ROOT = "input b in [2, 1e9] log\nlet root = (-b + sqrt(b * b - 4)) / 2"


def test_an_unstable_formula_is_inaccurate_only_where_it_cancels():
    observer = observer_for(SMALL_ROOT)
    assert failures(observer, 10) == []
    assert observer.ledger.exact_evaluations == 0
    assert failures(observer, 3e7) == ["inaccurate"]


def test_an_ill_conditioned_problem_is_spared():
    observer = observer_for("input x in [1.414213, 1.414214]\nlet y = x * x - 2")
    assert failures(observer, math.sqrt(2)) == []
    assert observer.ledger.exact_evaluations == 2


def test_check_accurate_does_not_spare_it():
    observer = observer_for("input x in [1, 2]\nlet y = x * x - 2\ncheck accurate(y, 1e-6)")
    assert failures(observer, math.sqrt(2)) == ["inaccurate"]


def test_a_point_with_no_exact_value_is_not_quiet():
    observer = observer_for("input x in [1e-20, 1]\nlet y = sqrt((1 - x) - 1)")
    assert failures(observer, 1e-20) == []
    assert observer.observations.status == [Status.UNJUDGED]


def test_an_overflow_that_ends_as_zero_is_inaccurate():
    observer = observer_for("input x in [1, 800]\nlet y = 1e300 / exp(x)")
    assert failures(observer, 720) == ["inaccurate"]


@pytest.mark.parametrize("saturating", ["exp(-abs(noise))", "erfc(abs(noise))", "1 / (1 + abs(noise))"])
def test_an_error_so_large_that_the_result_saturates_is_still_seen(saturating):
    observer = observer_for(f"input x in [0.1, 1]\nlet noise = (x + 1e8 - 1e8 - x) * 1e30\nlet y = {saturating}")
    observer.observe([(0.5,)])
    assert failures(observer, 0.3) == ["inaccurate"]


def test_the_largest_float_is_not_far_from_an_exact_value_just_past_it():
    observer = observer_for(
        "input a in [0.1, 1]\ninput x in [0, 900]\nlet y = exp(a * x) - 1\ncheck accurate(y, 1e-13)"
    )
    assert failures(observer, 0.7999501304975234, 887.2837016126738) == []


@pytest.mark.parametrize(
    ("rule", "is_spared"),
    [
        ("abs(gap) < 1e-9", True),
        ("gap ~ 0", True),
        ("abs(gap) <= 1e-9 * x", True),
        ("gap in [-1e-3, 1e-3]", True),
        ("abs(gap) < 100", False),
        ("gap < 0.05", False),
    ],
)
def test_a_result_that_a_rule_holds_near_zero_is_a_residual(rule, is_spared):
    observer = observer_for(f"input x in [1, 9]\nlet gap = sqrt(x) * sqrt(x) - x\nrequire {rule}")
    assert failures(observer, 2) == ([] if is_spared else ["inaccurate"])


@pytest.mark.parametrize(
    ("step", "result", "is_spared"),
    [
        ("t - k * (t - 293.15)", "t - 293.15", True),
        ("t + k * (room - t)", "abs(t - room)", True),
        ("t - k * (t - room)", "(room - t)^2", True),
        ("t - k * (t - room)", "1e300 * (t - room)^2 + 1e-300", False),
        ("(1 - k) * t + k * room", "t - room", False),
    ],
)
def test_the_error_that_a_feedback_loop_drives_to_zero_is_a_residual(step, result, is_spared):
    body = f"input k in [0.1, 0.4]\nlet room = 293.15\nstate t = 400\nloop 200 {{ advance t = {step} }}"
    assert failures(observer_for(f"{body}\nlet gap = {result}"), 0.3) == ([] if is_spared else ["inaccurate"])


def test_the_median_size_takes_the_tiny_side_of_a_gulf_and_is_otherwise_the_median():
    assert median_size(np.array([1e-9] * 47 + [-1e3] * 53)) == 1e-9
    assert median_size(np.array([1e-9] * 30 + [-1e3] * 70)) == 1e3
    assert median_size(2.0 ** np.arange(101)) == 2.0**50


@pytest.mark.parametrize("rule", ["", "require total > 0"])
def test_a_compensation_is_spared_but_its_sum_is_not(rule):
    body = """input x in [0.1, 1]
    state total = 0
    state lost = 0
    loop 50 {
      let term = x - lost
      let next = total + term
      advance lost = (next - total) - term
      advance total = next
    }
    """
    observer = observer_for(body + rule)
    assert [failures(observer, x) for x in (0.1, 0.37, 0.9)] == [[], [], []]
    assert observer.judges.accuracy.judged.tolist() == [True, False]


@pytest.mark.parametrize(
    ("formula", "check", "holds_at", "breaks_at"),
    [
        ("x * (2 - x)", "monotone_up(y wrt x)", 0.5, 1.5),
        ("x * (2 - x)", "monotone_down(y wrt x)", 1.5, 0.5),
        ("x * x", "lipschitz(y wrt x, 2)", 0.9, 1.1),
        ("min(x * x, 1)", "scales_as(y wrt x, 2)", 0.5, 1.5),
        ("x + max(z, 1)", "symmetric(y wrt (x, z))", 1.2, 0.5),
        ("if x <= 1 then x else x + 0.01", "continuous(y wrt x)", 0.5, 1),
    ],
)
def test_each_relation_holds_and_breaks(formula, check, holds_at, breaks_at):
    observer = observer_for(f"input x in [0, 2]\ninput z in [0, 2]\nlet y = {formula}\ncheck {check}")
    assert failures(observer, holds_at, 1.7, jumps=True) == []
    assert failures(observer, breaks_at, 1.7, jumps=True) == ["relation-broken"]


def test_a_trace_that_drifts_is_not_conserved():
    observer = observer_for("input k in [0, 1]\nstate q = 1\nloop 9 { advance q = q + k; watch q }\ncheck conserved(q)")
    assert failures(observer, 1e-5) == []
    assert failures(observer, 1e-3) == ["relation-broken"]


def test_a_breach_that_is_only_rounding_does_not_break_a_relation():
    observer = observer_for(
        "input x in [0, 1]\nlet y = (0.7 * x + 1e8) - 1e8 - 0.7 * x + 1\ncheck monotone_up(y wrt x)"
    )
    assert not any(failures(observer, step / 17) for step in range(17))
    assert observer.ledger.exact_evaluations


@pytest.mark.parametrize("formula", ["x - 1", "if x > 1 then sqrt(x - 1) else 0", "cbrt(x - 1)"])
def test_a_zero_crossing_or_a_steep_start_is_no_jump(formula):
    observer = observer_for(f"input x in [0, 2]\nlet y = {formula}\ncheck continuous(y wrt x)")
    assert failures(observer, 1, jumps=True) == []


def test_an_excluded_point_is_never_judged():
    observer = observer_for("input x in [-1, 1]\nassume x > 0\nlet y = sqrt(x)")
    assert failures(observer, -1) == []
    assert observer.observations.status == [Status.EXCLUDED]


def test_every_kind_of_run_is_paid_for_and_a_known_point_is_free():
    observer = observer_for(SMALL_ROOT + "\ncheck scales_as(root wrt b, -1)")
    observer.observe([(3e7,)])
    spent = observer.ledger.spent
    logged = sum(len(entry.points) for entry in observer.ledger.log + observer.ledger.exact_log)
    assert spent == logged > 3
    assert observer.observe([(3e7,)]) == [0]
    assert observer.ledger.spent == spent


def test_a_doubt_that_cannot_be_paid_for_is_neither_quiet_nor_a_failure():
    observer = observer_for(SMALL_ROOT, budget=2)
    assert observer.observe([(3e7,)]) == [0]
    assert observer.observations.status == [Status.UNJUDGED]
    assert observer.observe([(5.0,)]) == [-1]


def test_the_estimate_allows_for_a_library_function_that_is_far_from_correctly_rounded():
    observer = observer_for("input x in [-30, -5]\nlet y = normcdf(x)\ncheck accurate(y, 1e-14)")
    assert failures(observer, -29.1087) == ["inaccurate"]
