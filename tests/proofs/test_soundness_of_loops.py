"""The soundness run on the dear means: induction, contraction, Taylor models, and better forms of what cancels."""

from collections import Counter

import numpy as np
import pytest

from aporia.execute.enclosure import conditioning, multiples, order, reals, taylor
from aporia.execute.enclosure.loops import contraction, induction, invariants
from tests.proofs.soundness import Unsound, check
from tests.proofs.subjects import iteration

BOXES = 60


def checked(seed):
    return check(seed, BOXES, iteration, usual_means=False, dear_means=True)


def test_nothing_that_they_prove_of_a_box_is_contradicted_by_a_point():
    claims = sum(map(checked, range(14)), Counter())
    kinds = ("an end, by induction", "a rule, by induction", "a range, by induction", "a rule, by Taylor models")
    assert all(claims[kind] > 500 for kind in (*kinds, "a range, by a better form")), claims


def changed(owner, name, change):
    """With this change to what the function returns."""
    sound = getattr(owner, name)
    return owner, name, lambda *arguments: change(sound(*arguments))


def scaled(field, factor):
    return lambda found: found._replace(**{field: np.nan_to_num(getattr(found, field)) * factor})


def unless_none(factor):
    return lambda found: None if found is None else found * factor


def without_remainder(values, factors, remainder, series=taylor._series):
    return series(values, factors, np.zeros_like(remainder))


def without_cut_terms(variables, order):
    ring = taylor.Polynomials(variables, min(order, 2))
    ring._is_cut *= 0
    return ring


def without_error(node, errors, sound=conditioning._by_conjugates):
    return [reals.sub(ends, reals.around(errors.absolute(node))[::-1]) for ends in sound(node, errors)]


# Each with the first seed to try.
WEAKENINGS = {
    "half the Jacobian": (changed(invariants, "_linearised", scaled("jacobian", 0.5)), 0),
    "a pass without rounding": ((invariants, "rough_rounding", lambda name, size, format: 0 * size), 7),
    "no branch jumps": (changed(invariants, "_may_jump", np.zeros_like), 56),
    "any box is invariant": (changed(invariants, "_contains", np.ones_like), 0),
    "half an increment": (changed(invariants, "_increment", unless_none(0.5)), 0),
    "steps that are too small": (changed(contraction.Contraction, "steps", lambda steps: steps / 1000), 14),
    "offsets that shrink too fast": (changed(multiples.Multiples, "factor", unless_none(0.5)), 45),
    "a test that says more than it does": (
        changed(induction, "known_small", lambda gaps: [gap._replace(ends=gap.ends / 1000) for gap in gaps]),
        51,
    ),
    "algebra without rounding": (changed(multiples.Multiples, "error", np.zeros_like), 25),
    "a series without its remainder": ((taylor, "_series", without_remainder), 27),
    "a product without its high terms": ((taylor, "polynomials", without_cut_terms), 253),
    "a Taylor model without rounding": ((taylor, "rough_rounding", lambda *_: 0.0), 29),
    "a conjugate without the error": ((conditioning, "_by_conjugates", without_error), 6),
    "a whole step stops short": ((order, "_LARGEST_SHARE", 1.0), 5),
    "any factor keeps the size": (changed(order, "_no_larger_in_size", lambda found: found is not None or None), 6),
}


@pytest.mark.parametrize("name", WEAKENINGS)
def test_the_check_notices_a_weakened_rule(name, monkeypatch):
    change, first = WEAKENINGS[name]
    monkeypatch.setattr(*change)
    # Every seventh model is of one kind.
    with pytest.raises(Unsound):
        for seed in range(first, first + 7 * 60, 7):
            checked(seed)
