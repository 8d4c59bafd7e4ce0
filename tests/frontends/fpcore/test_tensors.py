"""`for`, tensors, precisions and exact preconditions."""

import math
from fractions import Fraction

import numpy as np
import pytest

import aporia
from tests.frontends.fpcore.helpers import imported, run, translation

WIDE = {"default": (-9, 9)}


def results(fpcore, *point, **ranges):
    values, _ = run(imported(fpcore, **WIDE, **ranges), *point)
    return [value for name, value in values.items() if name.startswith("result")]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("(+ (* x) (+ x) (/ x))", [4.5]),
        ("(for ([i 4]) ([s 0 (+ s (* i x))]) s)", [12]),
        ("(for ([i 3]) ([a 1 b] [b x (+ a b)]) (array a b))", [5, 8]),
        ("(for* ([i 3]) ([a 1 b] [b x (+ a b)]) (array a b))", [8, 16]),
        ("(for ([i 3] [j (+ x 0.5)]) ([s 0 (+ (* s 2) (- i j))]) s)", [-222]),
        ("(if (< x 0) (for ([i 1e6]) ([s 0 (+ s 1)]) s) 7)", [7]),
        ("(tensor ([i 2] [j 3]) (+ (* 10 i) j x))", [2, 3, 4, 12, 13, 14]),
        ("(tensor* ([i 3]) ([p 1 (* p x)]) p)", [2, 4, 8]),
        ("(let ([t (tensor ([i 3]) (* i i))]) (tensor ([i 3]) (if (== i 0) x (ref t (- i 1)))))", [2, 0, 1]),
        ("(let ([t (array (array 1 2 3) (array 4 5 6))]) (array (dim t) (size t 1) (ref t 1 x)))", [2, 3, 6]),
        ("(while (< (ref v 0) 8) ([v (array x 1) (array (+ (ref v 0) (ref v 1)) (ref v 0))]) v)", [8, 5]),
        ("(while (< i 3) ([i (! :precision integer 0) (! :precision integer (+ i 1))] [s x (* s x)]) s)", [16]),
        ("(array (! :precision integer (/ 5 x)) (# (+ x 1.5)))", [2, 4]),
    ],
)
def test_a_form_has_its_meaning(body, expected):
    assert results(f"(FPCore (x) {body})", 2) == expected


DOT = "(FPCore dot ((a n) (b n)) (for ([i n]) ([s 0 (+ s (* (ref a i) (ref b i)))]) s))"


def test_a_tensor_argument_is_an_array_whose_size_must_be_given():
    assert "give --range n=3,3" in translation(DOT, **WIDE).skipped
    assert results(DOT, 1, 2, 3, 4, named={"n": (2, 2)}) == [11]
    product = DOT + "(FPCore ((m 2 k) (v k)) :pre (== k 2) (tensor ([i 2]) (dot (ref m i) v)))"
    assert results(product, 1, 2, 3, 4, 5, 6) == [17, 39]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("(ref (array 1 2) 2)", "the index 2 is outside a tensor of size 2"),
        ("(tensor ([i x]) i)", "size must be a constant"),
        ("(tensor ([i 1e9] [j 1e9]) i)", "expands to over"),
        ("(array (array 1 2) 3)", "rows differ in size"),
        ("(+ (array 1 2) 3)", "a tensor where a single value is needed"),
        ("(! :precision binary80 x)", "binary80"),
    ],
)
def test_what_has_no_model_is_skipped_with_its_reason(body, reason):
    assert reason in translation(f"(FPCore (x) {body})", **WIDE).skipped


@pytest.mark.parametrize(
    ("written", "precision"),
    [("(float 11 64)", "f64"), ("(float 8 32)", "f32"), ("binary16", "f16"), ("(float 8 16)", "bf16")],
)
def test_a_precision_has_its_format(written, precision):
    assert imported(f"(FPCore (x) :precision {written} (* x x))", **WIDE).precision == precision


def test_mixed_precisions_round_as_numpy_does():
    half = "(! :precision binary16 (* x 0.1 x))"
    fpcore = f"(FPCore (x) :precision binary32 (cast (! :precision binary64 (/ {half} 3))))"
    x, tenth = np.float32(1.7), np.float16(0.1)
    product = np.float16(float(np.float16(float(x) * float(tenth))) * float(x))
    assert results(fpcore, 1.7) == [np.float32(float(product) / 3)]


@pytest.mark.parametrize("precision", ["binary64", "binary32"])
def test_a_closed_bound_is_rounded_inwards(precision):
    fpcore = f"(FPCore (x y) :precision {precision} :pre (and (<= 1/3 x 1.1) (<= (sqrt 2) y PI)) (sqrt (fma 3 x -1)))"
    x, y = imported(fpcore).inputs
    assert 0 < Fraction(x.lo) - Fraction(1, 3) < 1e-7 and 0 < Fraction(11, 10) - Fraction(x.hi) < 2e-7
    assert Fraction(y.lo) ** 2 > 2 and y.hi <= math.pi
    assert not aporia.run(translation(fpcore).source, budget=200).findings
