"""Faults that need arrays of a particular shape, and checks on arrays."""

import pytest

from tests.helpers import codes, run

TWO = "input a[3] in [-1, 1]\ninput b[3] in [-1, 1]\n"


@pytest.mark.parametrize(
    "body",
    [
        f"{TWO}assume norm(a) > 0.1 and norm(b) > 0.1\nrequire dot(a, b) / (norm(a) * norm(b)) < 1 - 1e-13",
        f"{TWO}assume norm(a) > 0.1\nrequire any(a != -b)",
        "input v[40] in [1, 9]\nlet spread = max(v) - min(v)\nrequire spread > 1e-6 or spread <= 0",
        "input v[40] in [0, 9]\nrequire max(v) <= 0.99 * sum(v) or max(v) < 9",
        "input m[3, 3] in [1, 2]\nrequire any(m[0] != m[2]) or all(m[0] == m[1])",
    ],
    ids=["parallel", "opposite", "nearly alike", "dominant", "singular"],
)
def test_a_shape_that_even_samples_never_have_is_tried(body):
    assert "rule-violated" in codes(run(body, 1500, prove=False))


def test_the_far_corner_of_hundreds_of_inputs_is_reached():
    weights = "[if i % 3 == 0 then -1 else 1 for i in 0..199]"
    assert codes(run(f"input v[200] in [-1, 1]\nrequire dot({weights}, v) < 190", 3000, prove=False)) == [
        "rule-violated"
    ]


def test_a_check_on_an_array_is_one_rule_and_fares_as_its_worst_element():
    (rule,) = run("input x in [0, 1]\nlet y = [x, 3 * x, 2 * x]\ncheck lipschitz(y wrt x, 5)", 200, prove=False).rules
    assert (rule.status, rule.closest.left) == ("held", pytest.approx(3))


@pytest.mark.parametrize(
    ("formula", "tolerance", "expected"),
    [
        # It falls by 2 * sqrt(0.5^2 - 0.1^2) - 0.2 * acos(0.2), which is 0.706, and by under 1e-5 in a nudge.
        ("0.1 * x + 0.5 * sin(x)", 0.6, ["relation-broken"]),
        ("0.1 * x + 0.5 * sin(x)", 0.71, []),
        ("if x < 3.3 then x else x - 0.01", 0.009, ["relation-broken"]),
        ("if x < 3.3 then x else x - 0.01", 0.011, []),
    ],
)
def test_a_monotone_check_ignores_falls_up_to_its_tolerance(formula, tolerance, expected):
    body = f"input x in [0, 10]\nlet y = {formula}\ncheck monotone_up(y wrt x, {tolerance})"
    assert codes(run(body, 1000)) == expected


def test_an_element_may_be_pinned_at_zero():
    assert codes(run("input v[2] in [-1, 1]\nlet y = sum(v^2)", 3000, ranges={"v[0]": (0, 0)})) == []
