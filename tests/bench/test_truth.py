"""Reading a corpus, and catching a truth that is wrong."""

import json

import numpy as np
import pytest

from aporia.bench.conditions import holds
from aporia.bench.corpus import Entry, fingerprint, read_corpus
from aporia.bench.stored import BenchError
from aporia.bench.truth import Truth
from aporia.bench.verify import verify

RULE = "model m {\n input x in [0, 10]\n input y in [0, 10]\n require x < 6\n}\n"
TRUTH = '{\n\t"fault": "défaut",\n\t"later": 1,\n\t"regions": [{"axes": {"x": [6, 10]}}]\n}'


def corpus(folder, truth=TRUTH, model=RULE, entry="crête"):
    (folder / "family" / "crête").mkdir(parents=True)
    registry = {"families": [{"name": "family", "entries": [entry]}]}
    (folder / "registry.json").write_text(json.dumps(registry))
    for name, content in (("truth.json", truth), ("model.ap", model)):
        (folder / "family" / "crête" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_corpus(folder)


def test_files_saved_on_windows_read_the_same(tmp_path):
    saved = ["\ufeff" + text.replace("\n", "\r\n") for text in (TRUTH, RULE)]
    clean, windows = corpus(tmp_path / "clean"), corpus(tmp_path / "répertoire", *saved)
    assert clean == windows
    assert fingerprint(clean) != fingerprint(corpus(tmp_path / "other", TRUTH.replace("6", "7")))


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        (TRUTH.encode("latin-1"), "not UTF-8"),
        (TRUTH.replace("[6, 10]", "[6,5, 9,5]"), "regions.0.axes.x: .*decimal point"),
        (TRUTH.replace("[6, 10]", "[\u22126, 10]"), r"line 4.*u2212"),
        (TRUTH.replace("[6, 10]", '["6", 10]'), "regions.0.axes.x.0: .*number"),
        (TRUTH.replace("[6, 10]", "[NaN, 10]"), "finite"),
        (TRUTH.replace("[6, 10]", "[10, 6]"), "wrong order"),
        (TRUTH.replace('"later": 1', '"control": true'), "exactly one of"),
        (TRUTH.replace('"later": 1', '"schema": "aporia.truth/3"'), "schema"),
        ("", "Invalid JSON"),
        pytest.param("[" * 100_000, "Invalid JSON", id="deep"),
    ],
)
def test_a_bad_truth_file_names_its_cause(tmp_path, truth, cause):
    with pytest.raises(BenchError, match=f"truth.json.*{cause}"):
        corpus(tmp_path, truth)


@pytest.mark.parametrize(("entry", "cause"), [("other", "not listed"), ("../..", "entries.0")])
def test_the_registry_must_match_the_folders(tmp_path, entry, cause):
    with pytest.raises(BenchError, match=cause):
        corpus(tmp_path, entry=entry)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("-x^2 < -1", [True, False, True]),
        ("abs(x) == 2 or not x != 0", [True, True, False]),
        ("-1 < x <= 3 and 1 / x > 0", [False, True, True]),
        ("x < 9^9^9^9", [True, True, True]),
    ],
)
def test_conditions(condition, expected):
    assert holds(condition, {"x": np.array([-2.0, 0.0, 3.0])}).tolist() == expected


@pytest.mark.parametrize("condition", ["x", "x >", "z > 1", "x.real > 1", "len(x) > 1", "x in x", "'a' < x", "-" * 999])
def test_a_condition_is_only_arithmetic_on_inputs(condition):
    with pytest.raises(ValueError, match=r"condition|comparison|input"):
        holds(condition, {"x": np.zeros(1)})


def problems(source=RULE, **truth):
    return " ".join(verify(Entry("a/b", source, Truth.model_validate_json(json.dumps({"fault": "test"} | truth)))))


def region(lo, hi=10, **more):
    return [{"axes": {"x": [lo, hi]}} | more]


@pytest.mark.parametrize(
    "truth",
    [
        {"regions": region(6), "boundaries": [{"axis": "x", "at": 6, "tolerance": 0.01}]},
        {"regions": region(5.99995)},
        {"regions": region(6.15)},
        {"regions": region(9), "curved": True},
        {"regions": [{"where": "2 * x >= 12"}]},
    ],
)
def test_a_true_declaration_verifies(truth):
    assert problems(**truth) == ""


@pytest.mark.parametrize(
    ("truth", "problem"),
    [
        ({"regions": region(5.99)}, "in region 1"),
        ({"regions": region(5), "curved": True}, "in region 1"),
        ({"regions": region(6.5)}, "outside every region"),
        ({"regions": region(6, where="y > 5")}, "outside every region"),
        ({"regions": region(6, code="inaccurate")}, "show no inaccurate"),
        ({"regions": region(6, code="anomaly"), "curved": True}, "show no anomaly"),
        ({"regions": region(3, 3), "degenerate": True, "curved": True}, "in region 1"),
        ({"regions": region(6, where="x < 1"), "curved": True}, "holds no point"),
        ({"regions": region(11, 12)}, "no value that `x` can take"),
        ({"regions": [{"axes": {"z": [0, 1]}}]}, "no input `z`"),
        ({"regions": region(6), "boundaries": [{"axis": "x", "at": 7, "tolerance": 0.5}]}, "nothing changes"),
        ({"regions": region(6), "boundaries": [{"axis": "z", "at": 7, "tolerance": 0.5}]}, "not an input"),
        ({"control": True}, "declared a control"),
        ({"static": True}, "is accepted"),
    ],
)
def test_a_false_declaration_is_caught(truth, problem):
    assert problem in problems(**truth)


def test_a_control_must_be_accurate_too():
    assert "control" in problems("model m {\n input x in [1e-20, 1] log\n let y = ((1 + x) - 1) / x\n}", control=True)


def test_a_refused_model_must_be_declared_static():
    assert problems("model m { let y = nothing }", static=True) == ""
    assert "refused" in problems("model m { let y = nothing }", control=True)
