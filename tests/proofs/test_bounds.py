"""`aporia bound`, and the bounds that an editor shows."""

import math
from fractions import Fraction

import numpy as np
import pytest

from aporia.analysis.bound import bound
from aporia.errors import SettingsError
from aporia.execute.enclosure import vetting
from aporia.execute.executor import keep_going
from aporia.ide.bounds import find_bounds, with_errors
from aporia.ir.operators import LIBRARY
from aporia.render.bounds import render_bounds
from tests.helpers import loaded, run


def only_result(body):
    (result,) = bound(loaded(body)).results
    return result


def test_one_rounding_is_half_a_unit_in_the_last_place():
    result = only_result("input x in [1, 1.9]\nlet y = x + 0.05")
    assert 0 < result.seen <= result.absolute == pytest.approx(2.0**-53, rel=1e-6)


def test_a_bound_is_over_the_errors_that_fractions_show_and_near_the_largest():
    result = only_result("input x in [1, 2]\ninput t in [3, 4]\nlet y = (x * x - t) / (x + t)")
    errors = []
    for x, t in np.random.default_rng(1).uniform([1, 3], [2, 4], (4000, 2)).tolist():
        exact = (Fraction(x) ** 2 - Fraction(t)) / (Fraction(x) + Fraction(t))
        errors.append(abs(Fraction((x * x - t) / (x + t)) - exact))
        assert result.range[0] <= (x * x - t) / (x + t) <= result.range[1]
    assert max(errors) <= result.absolute < 2 * max(errors)
    assert result.range == pytest.approx((-0.6, 0.2), abs=0.01)


@pytest.mark.parametrize(
    "body, lo, hi",
    [
        ("input b in [2, 1e9] log\nlet y = (-b + sqrt(b^2 - 4)) / 2", -1, 0),
        ("input x in [1, 1e9]\nlet y = x * (ln(x + 1) - ln(x))", math.log(2), 1),
    ],
    ids=["conjugate", "Taylor model"],
)
def test_a_value_that_cancels_has_a_range_that_is_of_use(body, lo, hi):
    model = loaded(body).model
    hint = with_errors(model, find_bounds(model, keep_going), keep_going).ranges["y"]
    for least, most in (only_result(body).range, (hint.lo, hint.hi)):
        assert lo - 0.02 < least <= lo + 1e-6 and hi - 1e-6 <= most < hi + 0.02


def test_the_operation_whose_rounding_is_magnified_comes_first():
    result = only_result("input x in [1, 2]\nlet y = (x + 1e9) - 1e9 + x / 3")
    assert (result.operations[0].text, round(result.operations[0].share, 3)) == ("x + 1e9", 1)


def test_an_assume_and_a_counted_loop_are_followed():
    body = "input x in [-1, 1]\nassume x > 0.5\nstate s = 0\nloop 20 { advance s = s / 2 + 1 / x }"
    result = only_result(body)
    assert result.seen <= result.absolute < 1e-14 and result.relative < 1e-14


def test_where_there_is_no_bound_the_report_says_what_stopped_it():
    report = bound(loaded("input x in [-1, 1]\nlet y = 1 / x"))
    assert report.to_dict()["results"][0]["absolute"] is None
    assert "no bound is proved: the divisor may be zero" in render_bounds(report).plain


def test_a_flipped_branch_is_spoken_of_only_where_there_is_a_branch():
    texts = [
        render_bounds(bound(loaded(f"input x in [0, 1]\nlet y = {value}"))).plain
        for value in ("if x / 3 > 0.1 then x else 0", "x / 3")
    ]
    assert ["follows the run" in text for text in texts] == [True, False]


def test_a_hint_gives_the_error_of_what_is_rounded_and_lasts():
    model = loaded("input x in [0, 100]\nlet half = -x\nlet y = x / 3\nloop 2 { let inner = y / 7 }").model
    ranges = with_errors(model, find_bounds(model, keep_going), keep_going).ranges
    assert [str(ranges[name]) for name in ("half", "y", "inner")] == [
        "∈ [-100, 0]",
        "∈ [0, 33.4], error ≤ 4e-15",
        "∈ [0, 4.77]",
    ]


@pytest.mark.parametrize("name", LIBRARY)
def test_the_library_here_passes_its_vetting(name):
    assert vetting.keeps_its_bound(name)


def test_nothing_is_proved_on_a_careless_library(monkeypatch):
    monkeypatch.setattr(vetting, "is_glibc", lambda: False)
    monkeypatch.setattr(vetting, "keeps_its_bound", vetting.keeps_its_bound.__wrapped__)
    body = "input x in [0, 1]\nlet y = sin(x) + 1"
    assert run(body).volume.proved == 1
    monkeypatch.setattr(vetting, "c_function", lambda _: lambda x: math.sin(x) * (1 + 1e-14))
    assert run(body).volume.proved == 0
    assert run("input x in [0, 1]\nlet y = x + 1").volume.proved == 1
    with pytest.raises(SettingsError, match="sin is less accurate"):
        bound(loaded(body))
