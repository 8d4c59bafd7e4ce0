import numpy as np
import pytest

import aporia
from aporia.analysis.load import load_text

MODEL = load_text("model m { input a in [0, 1]; input b in [0, 1]; assume a < b; let y = a / b }")


def test_a_number_spreads_over_the_points_and_nothing_is_ruled_out():
    assert aporia.evaluate(MODEL, {"a": [0.5, 3, 0], "b": 2})["y"].tolist() == [0.25, 1.5, 0]
    assert aporia.evaluate(MODEL, {"a": 1, "b": 0})["y"].tolist() == [np.inf]
    assert aporia.evaluate(MODEL, {"a": [], "b": 0})["y"].shape == (0,)


def test_inputs_are_rounded_to_the_precision():
    model = load_text("model m { precision f32; input a in [0, 1]; let y = a * 3 }")
    assert aporia.evaluate(model, {"a": 0.1})["y"][0] == np.float32(0.1) * np.float32(3)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": 1}, "no value is given for b"),
        ({"a": 1, "b": 1, "c": 1}, "no input 'c'"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "differ in length: 2 and 3"),
        ({"a": "x", "b": 1}, "must be a number"),
        ({"a": [[1]], "b": 1}, "single number"),
    ],
)
def test_bad_inputs_are_named(inputs, message):
    with pytest.raises(aporia.SettingsError, match=message):
        aporia.evaluate(MODEL, inputs)
