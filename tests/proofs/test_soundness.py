from collections import Counter

import pytest

from aporia.execute.enclosure import linear, mean_value, order, propagation, rounding, roundoff
from aporia.execute.enclosure.propagation import ErrorBound
from aporia.ir.formats import F64
from tests.proofs.soundness import Unsound, check

BOXES = 60


def test_nothing_that_is_proved_of_a_box_is_contradicted_by_a_point():
    claims = sum((check(seed, BOXES) for seed in range(24, 52)), Counter())
    kinds = ("a rule", "a range", "an absolute error", "a forward error", "a relative error", "a slope")
    assert all(claims[kind] > 500 for kind in kinds), claims


def weakened_nearest(part, factor):
    nearest = rounding._nearest

    def weak(*how):
        sound = nearest(*how)
        return sound._replace(**{part: getattr(sound, part) * factor})

    return rounding, "_nearest", weak


def without_second_order(value, a, b):
    return ErrorBound(a.error.relative + b.error.relative, 0.0)


class NoRounding:
    unit, smallest, smallest_normal = 0.0, 0.0, F64.smallest_normal


# Each with the first seed to try.
WEAKENINGS = {
    "a quarter of a unit for a half": (weakened_nearest("most", 0.5), 7),
    "no subnormals": (weakened_nearest("absolute", 0.0), 39),
    "a product forgets absolute errors": (
        (propagation, "_RULES", propagation._RULES | {"mul": without_second_order}),
        7,
    ),
    "only one arm of a branch": (
        (roundoff, "_of_arms_taken", lambda truth, then, otherwise: then + 0 * truth.lo),
        16,
    ),
    "a mean-value form without rounding": ((mean_value, "rough_rounding", lambda *_: 0.0), 41),
    "any factor shrinks": ((order, "_keeps_order", lambda name, x, other, is_under: x.lo >= 0), 6),
    "acceleration without rounding": (
        (linear, "_Forms", lambda states, _, forms=linear._Forms: forms(states, NoRounding)),
        55,
    ),
}


@pytest.mark.parametrize("name", WEAKENINGS)
def test_the_check_notices_a_weakened_rule(name, monkeypatch):
    change, first = WEAKENINGS[name]
    monkeypatch.setattr(*change)
    with pytest.raises(Unsound):
        for seed in range(first, first + 300):
            check(seed, BOXES)
