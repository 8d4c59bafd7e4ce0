import json

import pytest
from typer.testing import CliRunner

from aporia.cli.main import build_app

QUADRATIC = """input b in [3, 1e10] log
input k : count in [0, 5]
let disc = sqrt(b^2 - 4)
let root = (-b + disc) / 2
require root < 0"""


@pytest.fixture
def run(tmp_path):
    def run(body, *words):
        path = tmp_path / "m.ap"
        path.write_text(f"model m {{\n{body}\n}}\n", encoding="utf-8")
        return CliRunner().invoke(build_app(), ["eval", str(path), "--backend", "batch", *words])

    return run


def test_text_shows_what_lost_digits_and_hides_the_rest(run):
    result = run(QUADRATIC, "b=1e9", "k=1")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert ["root", "0", "-1e-9", "0", "of", "16"] in rows
    assert ["fails", "root", "<", "0"] in rows
    assert "cancels: -1e9 + 1e9" in result.stdout
    assert "b^2" not in result.stdout
    assert "b^2" in run(QUADRATIC, "b=1e9", "k=1", "--all").stdout


def test_json_has_every_operation(run):
    data = json.loads(run(QUADRATIC, "b=1e9", "k=1", "--json").stdout)
    assert data["schema"] == "aporia.eval/1"
    assert [(each["name"], each["value"], each["exact"]) for each in data["values"]] == [
        ("disc", 1e9, 1e9),
        ("root", 0, -1e-9),
    ]
    assert [each["text"] for each in data["operations"] if each["lost_digits"] > 1] == ["-b + disc"]


def test_json_is_strict(run):
    (value,) = json.loads(run("input x in [-1, 1]\nlet y = sqrt(x)", "x=\N{MINUS SIGN}1", "--json").stdout)["values"]
    assert (value["value"], value["exact"]) == ("NaN", None)


def test_outputs_are_given_like_inputs(run):
    body = "input x in [0, 9]\noutput y\nlet gap = y - x\nrequire gap > 0"
    data = json.loads(run(body, "x=3", "y=2", "--json").stdout)
    assert [(each["name"], each["value"]) for each in data["values"]] == [("y", 2), ("gap", -1)]
    assert data["rules"][0]["status"] == "fails"
    assert "needs a value for y" in run(body, "x=3").stderr


def test_a_loop_shows_its_trace_and_its_worst_pass(run):
    body = "input x in [0, 9]\nstate s = x\nloop 6 { advance s = sqrt(s - 1); watch s }"
    data = json.loads(run(body, "x=2", "--json").stdout)
    assert data["traces"][0]["values"] == [1, 0, *["NaN"] * 4]
    assert [each["pass_number"] for each in data["operations"] if each["spoils"]] == [3]


def test_points_that_are_not_judged_say_why(run):
    assert "rules this point out" in run("input x in [0, 9]\nassume x > 5\nlet y = 1 / x", "x=0").stdout
    assert "cut short" in run("input n in [0, 1e9]\nstate s = 0\nloop n { advance s = s + 1 }", "n=1e9").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["b=5"], "needs a value for k"),
        (["b=5", "k=1", "bb=2"], "did you mean b?"),
        (["b=1", "k=1"], "outside its declared range"),
        (["b=3,5", "k=1"], "decimal point"),
        (["b=5m", "k=1"], "plain number"),
        (["b=nan", "k=1"], "not NaN"),
        (["b=5", "k=1.5"], "whole number"),
        (["b=5", "b=6"], "twice"),
        (["b", "=", "5"], "NAME=VALUE"),
    ],
)
def test_bad_values_are_refused(run, words, message):
    result = run(QUADRATIC, *words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_an_unusable_model_exits_3(run):
    assert run("let y = z").exit_code == 3
