"""Errors that lie only beside a root or a pole."""

import pytest

from aporia.search.sensitivity.roots import RootVisits
from tests.helpers import codes, run

WIDE = "input x in [-1000, 1000]\n"


@pytest.mark.parametrize(
    "body",
    [
        "let y = if x > 0 and x < 30 then ln(sinh(x)) else 1",
        "let y = if abs(x) < 1 then x * atanh(x) - 1 else 1",
        "let y = ln(x * x * 0.3 + 0.1)^2",
        "let y = if x > 0 and x < 3 then 1 / (exp(x) - 2.5) else 1",
        "input a in [1, 3]\nlet y = ln(a * x * x / 7 + 0.6)",
    ],
    ids=["logarithm near 1", "narrow arm", "no change of sign", "pole", "two inputs"],
)
def test_an_error_beside_a_root_near_one_is_found_in_a_wide_range(body):
    report = run(f"{WIDE}{body}\ncheck accurate(y, 1e-3)", 1500)
    assert report.rules[0].status == "fails"


def test_the_default_limit_excuses_an_ill_conditioned_root():
    assert codes(run(f"{WIDE}let y = ln(x * x * 0.3 + 0.1)", 1500)) == []


def test_no_root_is_sought_of_a_result_that_is_proved_accurate(monkeypatch):
    monkeypatch.delattr(RootVisits, "_scan")
    assert run(f"{WIDE}let y = x - 0.3\ncheck accurate(y, 1e-3)", 1500).rules[0].status == "proved"
