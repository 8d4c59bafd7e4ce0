"""Generated functions give the same bits, or the same type of exception, lifted and real."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from aporia.execute.enclosure.encloser import Enclosure
from aporia.frontends.python.guest.lifting.instructions import Listing
from aporia.frontends.python.guest.lifting.lifter import lift
from aporia.frontends.python.lowering import lower
from aporia.ir.model import Input
from aporia.source.spans import NOWHERE
from tests.execute.helpers import run, same_bits
from tests.frontends.python import wild_functions
from tests.helpers import OTHER_PYTHONS

INPUTS = tuple(Input(name, "", "real", -9.0, 9.0, NOWHERE) for name in "xyn")


def compared(trial):
    """How many points gave numbers, raised, or went where A-IR cannot follow; and how many were proved."""
    if isinstance(trial["lifted"], str):
        return Counter(refused=1)
    model, points = lower(Listing.from_json(trial["lifted"]), INPUTS, "f64", str), np.array(trial["points"], float)
    runs, counts = run(model, "scalar", points), Counter()
    is_finite = np.isfinite(points).all(axis=1)
    boxes = np.where(is_finite[:, None], points, 0)
    reach = np.abs(boxes) * [1e-3, 1e-3, 0]
    proved = Enclosure(model).enclose(boxes - reach, boxes + reach).holds & is_finite
    for at, real in enumerate(trial["outcomes"]):
        about = f"{trial['source']}\nat {trial['points'][at]}"
        raised = model.errors[runs.raised[at]].exception if runs.raised[at] >= 0 else None
        if proved[at]:
            assert not isinstance(real, str) and np.isfinite(real).all(), about
        if raised in ("NotLifted", "ComplexResult"):
            counts["beyond"] += 1
        elif raised or isinstance(real, str):
            assert raised == real, about
            counts["raised"] += 1
        else:
            is_same = same_bits(runs.results[at], np.array(real))
            if trial["lifted"]["reordered"]:
                continue
            # An integer has no sign at zero, and one that meets a float on another path is held as a float.
            assert (is_same | ((runs.results[at] == 0) & (np.array(real) == 0))).all(), (
                f"{about}\n{runs.results[at]} {real}"
            )
            counts["numbers"] += 1
    return counts + Counter(proved=int(proved.sum()))


def assert_agreement(trials):
    counts = sum(map(compared, trials), Counter())
    points = len(trials) * len(trials[0]["points"])
    assert counts["numbers"] > points / 3 and counts["raised"] > points / 10 and counts["proved"] > points / 5
    assert counts["beyond"] < points / 10 and counts["refused"] <= len(trials) / 20


def test_lifted_functions_agree_with_python():
    assert_agreement([json.loads(json.dumps(wild_functions.trial(seed, lift))) for seed in range(30)])


def test_trial_passes_on_different_numbers_of_boxes_share_no_values():
    assert compared(json.loads(json.dumps(wild_functions.trial(276, lift))))["numbers"]


def assert_thin_agreement(trials):
    for trial in trials:
        counts = compared(trial)
        if trial["modelled"]:
            assert not counts["beyond"] and not counts["refused"], trial["source"]


def test_thin_branches_agree_with_python():
    assert_thin_agreement(json.loads(json.dumps(list(wild_functions.thin_trials(0, lift)))))


@pytest.mark.e2e
@pytest.mark.timeout(900)
@pytest.mark.parametrize("python", OTHER_PYTHONS)
def test_lifted_functions_agree_with_other_pythons(python):
    words = [python, "-m", wild_functions.__name__, "0", "300"]
    # With AVX-512, NumPy has its own logarithm, whose last bit may differ from the C library's. Its releases
    # have different names for those instructions, and pass over a name that they do not know.
    plain = os.environ | {"NPY_DISABLE_CPU_FEATURES": "AVX512F AVX512_SKX AVX512_ICL AVX512_SPR X86_V4"}
    trials = json.loads(subprocess.check_output(words, cwd=Path(__file__).parents[3], env=plain))
    assert_agreement(trials["wild"])
    assert_thin_agreement(trials["thin"])
