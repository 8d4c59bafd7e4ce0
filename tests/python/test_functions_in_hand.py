"""`aporia.run(function)`: the contract, the comparison with the real function, and the confirming of witnesses."""

import functools
import itertools
import linecache
import math
from typing import Annotated

import numpy as np
import pytest
from annotated_types import Interval
from pydantic import Field

import aporia
from aporia.frontends.python.function import PythonFunction
from aporia.frontends.real import Outcome
from aporia.render.text import render_report
from aporia.testing import assert_trusted
from tests.python.helpers import underlined

run = functools.partial(aporia.run, budget=200)


# aporia: input speed : m/s in [0.001, 2] log
# aporia: assume speed > 0.01
# aporia: require result < density
def drag(speed, density=1.2):
    return 0.5 * density * speed**2


def annotated(
    x: Annotated[float, Interval(gt=0, le=1)], n: Annotated[int, Field(ge=1, lt=5)], y: float = Field(ge=2, le=3)
):
    return math.log(x) * n * y


def test_comments_give_ranges_assumptions_and_rules_that_may_name_a_default():
    report = run(drag)
    (finding,) = report.findings
    assert report.sources.text_at(finding.span) == "result < density"
    assert drag(**finding.witness) >= 1.2 and finding.region["speed"][0] == pytest.approx(2**0.5, rel=0.01)
    assert report.python.lifted and report.volume.excluded > 0
    assert_trusted(drag, ranges={"speed": (0.1, 1)}, budget=200)


def test_annotations_give_ranges():
    report = run(annotated)
    assert [(each.name, each.kind, each.lo, each.hi) for each in report.inputs] == [
        ("x", "real", 5e-324, 1),
        ("n", "count", 1, 4),
        ("y", "real", 2, 3),
    ]
    assert report.verdict == "clean"


def test_ranges_and_arguments_may_name_any_parameter():
    def f(state, model, mode):
        return math.sqrt(state - model) if mode == "root" else state

    ranges = {"state": (1e-3, 1, "log"), "model": (0, 2, "count")}
    report = run(f, ranges=ranges, arguments={"mode": "root"})
    assert (report.python.arguments, underlined(report, report.findings[0])) == (
        {"mode": "root"},
        "math.sqrt(state - model)",
    )
    assert run(f, ranges=ranges, arguments={"mode": "plain"}).volume.proved == 1
    with pytest.raises(aporia.ModelError, match=r"`mode` of .* has no range and no default"):
        run(f, ranges=ranges)
    with pytest.raises(aporia.SettingsError, match="no input 'sate'; did you mean state"):
        run(f, ranges=ranges | {"sate": (0, 1)}, arguments={"mode": ""})
    with pytest.raises(aporia.SettingsError, match="must start above 0"):
        run(f, ranges=ranges | {"state": (0, 1, "log")}, arguments={"mode": ""})


def test_a_models_text_is_a_contract_and_the_function_is_lifted_into_it():
    text = "model m {\n input x in [1e-12, 1] log\n output y\n check accurate(y, 1e-9)\n}"
    report = run(text, function=lambda x: (math.exp(x) - 1) / x)
    assert [(each.code, underlined(report, each)) for each in report.findings] == [("inaccurate", "math.exp(x) - 1")]
    assert run(text, function=lambda x: math.expm1(x) / x).verdict == "clean"


def test_a_function_from_a_notebook_cell_is_lifted():
    source, scope = "import math\ndef f(x):\n    return math.log(x)\n", {"__name__": "__main__"}
    linecache.cache["<cell 3>"] = len(source), None, source.splitlines(keepends=True), "<cell 3>"
    exec(compile(source, "<cell 3>", "exec"), scope)
    report = run(scope["f"], ranges={"x": (-1, 1)})
    (finding,) = report.findings
    assert underlined(report, finding) == "math.log(x)"
    with pytest.raises(ValueError):
        exec(finding.reproduce, scope)


def test_source_that_is_not_what_runs_is_not_believed():
    source, scope = "def f(x):\n    return x + 1 if x != 0.25 else 7.0\n", {}
    linecache.cache["<stale>"] = len(source), None, source.splitlines(keepends=True), "<stale>"
    exec(compile(source.replace("7.0", "8.0"), "<stale>", "exec"), scope)
    python = run(scope["f"], ranges={"x": (0, 1)}).python
    assert not python.lifted and "at x = 0.25: its result is 7, and the real one's is 8" in python.reason


def test_a_witness_that_the_real_function_survives_is_no_finding_and_no_trust(monkeypatch):
    def f(x):
        return 1 / (x * x - 0.25)

    assert [each.code for each in run(f, ranges={"x": (0, 0.9)}).findings] == ["raised"]
    outcomes = PythonFunction.outcomes
    survived = [Outcome(("result",), (1.0,))]
    monkeypatch.setattr(
        PythonFunction,
        "outcomes",
        lambda self, rows, *more: survived if rows == [[0.5]] else outcomes(self, rows, *more),
    )
    report = run(f, ranges={"x": (0, 0.9)})
    assert report.python.lifted and not report.findings
    assert "UNKNOWN" in {cell.label for cell in report.cells if cell.bounds["x"][0] <= 0.5 <= cell.bounds["x"][1]}


def test_what_cannot_be_lifted_is_a_black_box_and_the_report_says_where_and_what_is_lost():
    def f(x):
        (total,) = itertools.accumulate([x])
        return np.float64(float.fromhex(total.hex())) ** 0.5

    report = run(f, ranges={"x": (-1, 1)})
    assert [each.code for each in report.findings] == ["non-finite"] and not report.python.lifted
    assert "test_functions_in_hand.py:" in report.python.reason
    assert "accuracy is not judged and nothing is proved" in render_report(report).plain


def test_a_quantity_is_converted_to_the_unit_of_its_output_or_refused():
    import pint

    units, text = pint.UnitRegistry(), "model m {\n input x in [0, 1]\n output y UNIT\n require y <= 1\n}"
    assert run(text.replace("UNIT", ""), function=lambda x: 100 * x * units.percent, lift=False).verdict == "clean"
    assert run(text.replace("UNIT", ": m"), function=lambda x: 99 * x * units.cm, lift=False).verdict == "clean"
    assert "second for y, which is in m" in run(text.replace("UNIT", ": m"), function=lambda x: x * units.s).error


# aporia: allow raised
# aporia: input x in [-1, 1]
def accepted_throughout(x):
    return math.sqrt(x)


# aporia: input x in [-1, 1]
def accepted_on_its_line(x):
    return math.sqrt(x) + math.log(x + 0.5)  # aporia: allow raised


@pytest.mark.parametrize("function", [accepted_throughout, accepted_on_its_line])
def test_an_allow_comment_accepts_a_finding(function):
    report = run(function)
    assert not report.findings and {each.code for each in report.accepted} == {"raised"}


def test_a_dict_is_the_array_of_its_numbers():
    def parts(x):
        return {"kept": x, "name": "decay", "lost": 1 - math.exp(-x)}

    report = run(parts, ranges={"x": (1e-18, 1, "log")})
    assert report.python.lifted
    assert [finding.message.split()[0] for finding in report.findings] == ["result['lost']"]
