"""A proof of a sum in any order holds for every order, with the products fused or not."""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from aporia.execute.enclosure.encloser import Enclosure
from aporia.ir.builder import Builder
from aporia.ir.fingerprint import fingerprint
from aporia.ir.model import Operation
from aporia.ir.text import from_text, to_text
from tests.execute.helpers import model_of


def in_any_order(*lines):
    model = model_of(*lines)
    build = Builder(model.precision, model.units)

    def write(each):
        is_add = isinstance(each, Operation) and each.operator == "add"
        build.block.append(replace(each, any_order=True) if is_add else each)

    build.rewrite(model.body, write)
    return build.finish(model)


def inputs(lo, hi, names="abcd"):
    return [f"input {name} in [{lo}, {hi}]" for name in names]


def every_sum(terms):
    """Of exact terms, each rounded or not, by every tree."""
    if len(terms) == 1:
        return {terms[0], Fraction(float(terms[0]))}
    sums = set()
    for chosen in itertools.product([False, True], repeat=len(terms) - 1):
        if any(chosen):
            left = every_sum([term for term, is_left in zip(terms[1:], chosen, strict=True) if is_left])
            right = every_sum(
                [terms[0], *(term for term, is_left in zip(terms[1:], chosen, strict=True) if not is_left)]
            )
            sums |= {Fraction(float(a + b)) for a in left for b in right}
    return sums


@pytest.mark.parametrize("scale", [1, 1e-160])
def test_every_order_is_within_the_range_and_the_bound(scale):
    model = in_any_order(*inputs(-9, 9), "let y = a * b + b * c + c * d + d * a")
    points = np.random.default_rng(0).uniform(-9, 9, (40, 4)) * scale
    points[:20, 2] = -points[:20, 0]
    measures, register = Enclosure(model).measure(points, points), model.results[0].register
    value, bounds, orders = measures.tightest(register), measures.absolute(register), 0
    for point, lo, hi, bound in zip(points, value.lo, value.hi, bounds, strict=True):
        terms = [Fraction(x) * Fraction(y) for x, y in zip(point, np.roll(point, -1), strict=True)]
        sums = every_sum(terms)
        orders += len(sums) > 1
        assert lo <= min(sums) and max(sums) <= hi
        assert max(abs(each - sum(terms)) for each in sums) <= bound < 2e-15 * sum(map(abs, terms)) + 1e-322
    assert orders > 20


@pytest.mark.parametrize(
    ("ranges", "rule", "is_proved"),
    [
        (inputs(-9, 9), "finite(sqrt(a * a + b * b + c * c))", True),
        (inputs(1, 2), "(a + b + c) ~ (c + b + a)", True),
        (inputs(1, 2), "a + b + c - (a + b + c) <= 0", False),
        ([*inputs(0.99e308, 1e308, "ac"), *inputs(-1e308, -0.99e308, "b")], "finite(a + b + c)", False),
    ],
)
def test_only_what_holds_in_every_order_is_proved(ranges, rule, is_proved):
    model = in_any_order(*ranges, f"require {rule}")
    box = np.array([[spec.lo for spec in model.inputs]]), np.array([[spec.hi for spec in model.inputs]])
    assert Enclosure(model_of(*ranges, f"require {rule}")).enclose(*box).holds[0]
    assert Enclosure(model).enclose(*box).holds[0] == is_proved


def test_it_is_stored_and_is_part_of_the_meaning():
    lines = *inputs(0, 1), "let y = a + b + c"
    model = in_any_order(*lines)
    assert from_text(to_text(model)) == model
    assert fingerprint(model) != fingerprint(model_of(*lines))
