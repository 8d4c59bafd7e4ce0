"""f16, bf16 and mixed precision, against NumPy's float16 and against bits cut by hand."""

import numpy as np
import pytest

import aporia
from tests.execute.helpers import ENGINES, awkward_numbers, model_of, one_operation, run, same_bits


def brain(values):
    """bf16 is the upper half of an f32."""
    bits = values.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("precision", "store"), [("f16", np.float16), ("bf16", brain)])
def test_arithmetic_is_rounded_after_each_operation(engine, precision, store):
    inputs = [f"input {name} in [-1, 1]" for name in "abc"]
    model = model_of(f"precision {precision}", *inputs, "let y = sqrt(abs(a * b - c)) / (a + c^2)")
    points = awkward_numbers(precision, np.random.default_rng(0), 1500).reshape(-1, 3)
    with np.errstate(all="ignore"):
        a, b, c = store(points).T
        wanted = store(store(np.sqrt(abs(store(store(a * b) - c)))) / store(a + store(c * c))).astype(float)
    assert same_bits(run(model, engine, points).results[:, 0], wanted).all() and np.isfinite(wanted).sum() > 200


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("name", "store"), [("f32", np.float32), ("f16", np.float16), ("bf16", brain)])
def test_one_value_is_rounded(engine, name, store):
    values = np.append(awkward_numbers("f32", np.random.default_rng(1), 500), [65519, 65520, 2049, 257, 2.0**-25])
    with np.errstate(all="ignore"):
        wanted = store(values).astype(float)
    assert same_bits(run(one_operation(name), engine, values[:, None]).results[:, 0], wanted).all()


def campaign(tmp_path, *lines):
    (path := tmp_path / "m.ap").write_text("model m {\n" + "\n".join(lines) + "\n}")
    return aporia.run(path, budget=600)


@pytest.mark.parametrize("precision", ["f16", "bf16"])
def test_ordinary_rounding_is_no_finding_and_cancellation_is(tmp_path, precision):
    head = f"precision {precision}", "input x in [0.001, 1] log"
    assert not campaign(tmp_path, *head, "let y = 2 * sin(x / 2)^2 / x + sqrt(x)").findings
    (finding,) = campaign(tmp_path, *head, "let y = (1 - cos(x)) / x").findings
    assert finding.code == "inaccurate" and "subtraction cancels" in finding.message


def test_a_rounding_that_overflows_is_blamed_and_not_proved(tmp_path):
    report = campaign(tmp_path, "input a in [0, 400]", "let y = sqrt(f16(a * a))")
    (finding,) = report.findings
    assert finding.code == "non-finite" and "f16 overflows" in finding.message
    assert any(note.startswith("the range of f16 is at fault") for note in finding.notes)
    assert 0.5 < report.to_dict()["volume"]["proved"] <= 256 / 400


def test_a_declared_accuracy_counts_what_a_rounding_loses(tmp_path):
    (finding,) = campaign(tmp_path, "input a in [1, 2]", "let y = f32(a) * 3", "check accurate(y, 1e-10)").findings
    assert finding.code == "inaccurate"


def softplus(x):
    return np.log(1 + np.exp(x))


def test_a_python_function_is_called_in_half_precision():
    report = aporia.run("model m {\n precision f16\n input x in [0, 20]\n output y\n}", function=softplus, budget=300)
    (finding,) = report.findings
    assert report.python.lifted and "exp overflows" in finding.message and "np.float16(" in finding.reproduce


def half_product(v):
    return np.prod(v.astype(np.float16))


def test_a_product_of_halves_runs_in_single_precision_as_in_numpy():
    ranges = "input a in [280, 300]\n input b in [280, 300]\n input c in [0.001, 0.002]"
    assert np.isfinite(half_product(np.array([300, 300, 0.001])))
    source = f"model m {{\n {ranges}\n output y\n}}"
    report = aporia.run(source, function=lambda a, b, c: half_product(np.array([a, b, c])), budget=200)
    assert report.python.lifted and report.verdict == "clean"
