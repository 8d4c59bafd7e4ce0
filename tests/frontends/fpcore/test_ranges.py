import math

import pytest

from aporia.execute.executor import Flag
from tests.frontends.fpcore.helpers import imported, run, translation


def ranges(precondition, arguments="x", **given):
    model = imported(f"(FPCore ({arguments}) :pre {precondition} (* 2 x))", **given)
    return [(spec.lo, spec.hi) for spec in model.inputs]


@pytest.mark.parametrize(
    ("precondition", "expected"),
    [
        ("(<= -1 x 3/2)", (-1, 1.5)),
        ("(>= 4 x 1)", (1, 4)),
        ("(and (>= x 0) (and (< x 9) (<= x 5)))", (0, 5)),
        ("(< 0.5 x (* 2 PI))", (0.5, math.tau)),
        ("(<= (fabs x) 2)", (-2, 2)),
        ("(or (<= 1 x 2) (<= 5 x 6))", (1, 6)),
        ("(let ([top 7]) (<= (- top) x top))", (-7, 7)),
    ],
)
def test_range_from_the_precondition(precondition, expected):
    assert ranges(precondition) == [expected]


def test_bounds_pass_along_a_chain():
    assert ranges("(< 0 x y z 1)", "x y z") == [(0, 1)] * 3


def test_a_rebound_name_does_not_bound_the_input():
    assert "no finite range for x" in translation("(FPCore (x) :pre (let ([x 1]) (<= 0 x 2)) x)").skipped


def test_only_what_the_ranges_cannot_say_is_assumed():
    fpcore = "(FPCore (x y) :pre (and (<= 0 x 4) (< 0 y 4) (!= x y)) (+ x y))"
    assumed = [line.strip() for line in translation(fpcore).source.splitlines() if "assume" in line]
    assert assumed == ["assume 0 < y", "assume y < 4", "assume x != y"]
    assert [run(imported(fpcore), *point)[1] for point in [(0, 1), (1, 0), (2, 2)]] == [0, Flag.EXCLUDED, Flag.EXCLUDED]


@pytest.mark.parametrize(("bounds", "log"), [("1 x 1e3", True), ("1 x 100", False), ("0 x 1e9", False)])
def test_a_wide_positive_range_is_logarithmic(bounds, log):
    assert imported(f"(FPCore (x) :pre (<= {bounds}) x)").inputs[0].log is log


def test_the_default_range_fills_in_only_for_unbounded_inputs():
    assert ranges("(and (>= x 0) (<= -50 y 50))", "x y z", default=(-9, 9)) == [(0, 9), (-50, 50), (-9, 9)]


def test_a_named_range_wins_over_the_default_and_never_widens():
    assert ranges("(<= 0 y 5)", "x y", default=(-9, 9), named={"x": (20, 30), "y": (1, 99)}) == [(20, 30), (1, 5)]


def test_an_input_with_one_value_becomes_a_constant():
    assert run(imported("(FPCore (x y) :pre (and (<= 9 x 9) (<= 0 y 1)) (+ x y))"), 1)[0] == {"result": 10}


def test_an_integer_argument_is_a_count():
    (spec,) = imported("(FPCore ((! :precision integer n)) :pre (<= 0.5 n 9.5) (* n n))").inputs
    assert (spec.kind, spec.lo, spec.hi) == ("count", 1, 9)
