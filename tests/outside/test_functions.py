"""Python functions as black boxes."""

import math
import shlex
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import aporia
from aporia.analysis.load import load_text
from aporia.execute.executor import keep_going
from aporia.frontends.python.function import PythonFunction
from aporia.frontends.python.hosts import Interpreter
from aporia.frontends.real import CallFailed
from aporia.ir.model import Input
from aporia.render.text import render_report
from aporia.source.spans import NOWHERE
from aporia.testing import assert_trusted
from tests.outside.helpers import APORIA, CLEAN, FAILING, OUTSIDE, ROOT, strict_json, write
from tests.outside.helpers import aporia as command

PAIR = "model pair {\n input x in [0, 1]\n output a\n output b\n require a < 0.75\n require b == 2\n}"


def run(function, model=OUTSIDE, **options):
    return aporia.run(load_text(model), function=function, budget=150, lift=False, **options)


def judged(report):
    """The report without what tells one function from another."""
    findings = [{**finding, "reproduce": ""} for finding in report["findings"]]
    return {**report, "python": None, "caveats": [], "findings": findings}


def codes(report):
    return [finding.code for finding in report.findings]


@pytest.mark.parametrize(
    ("function", "vectorised"),
    [
        (lambda x: [x, 2], False),
        (lambda x: np.array([x, 2]), False),
        (lambda x: {"b": Fraction(2), "a": np.float64(x), "spare": None}, False),
        (lambda x: (x, np.full_like(x, 2)), True),
        (lambda x: {"a": list(x), "b": 0 * x + 2}, True),
    ],
)
def test_every_way_to_return_outputs_gives_one_report(function, vectorised):
    expected = run(lambda x: (x, 2), PAIR)

    assert codes(expected) == ["rule-violated"]
    assert judged(run(function, PAIR, vectorised=vectorised).to_dict()) == judged(expected.to_dict())


def test_an_exception_is_a_finding_where_it_is_raised_and_breaks_no_rule():
    def half(x):
        if np.any(x > 0.5):
            raise ValueError("off the table")
        return x

    report = run(half)

    assert codes(report) == ["raised"]
    assert "ValueError: off the table (test_functions.py:" in report.findings[0].message
    assert report.volume.suspicious == pytest.approx(0.5, abs=0.01)
    assert judged(run(half, vectorised=True).to_dict()) == judged(report.to_dict())
    assert report.sources.text_at(report.findings[0].origin) == 'raise ValueError("off the table")'
    assert "aporia eval" not in render_report(report).plain  # which could not raise it again


def test_an_assumption_on_an_output_does_not_hide_an_exception():
    model = "model m {\n input x in [0, 1]\n output y\n assume y < 10\n}"

    assert codes(run(lambda x: math.sqrt(x - 0.5), model)) == ["raised"]


def test_nan_and_complex_results_are_findings():
    model = "model m {\n input x in [-1, 1]\n output y\n}"

    assert codes(run(np.sqrt, model)) == ["non-finite"]
    assert codes(run(lambda x: x**0.5, model)) == ["raised"]


def test_points_that_the_inputs_rule_out_are_never_sent():
    model = """model m {
      input n : count in [1, 9]
      input x in [0, 10]
      output y
      assume y < 8
      let gap = n - x
      assume gap > 0 and y >= 0
    }"""
    sent = []

    report = run(lambda n, x: sent.append((n, x)) or x, model)

    assert sent and all(type(n) is int and x < n for n, x in sent)
    assert report.complete and not report.findings


def test_outputs_are_rounded_to_the_precision_of_the_model():
    model = "model m {\n precision f32\n input x in [0, 1]\n output y\n}"

    assert codes(run(lambda x: 1e100, model)) == ["non-finite"]


@pytest.mark.parametrize(
    ("function", "vectorised", "cause"),
    [
        (lambda z: z, False, "does not take the model's inputs (x)"),
        (lambda x: None, False, "returned None for y"),
        (lambda x: "1", False, "not a number"),
        (lambda x: (x, x), False, "2 values, but the model declares 1"),
        (lambda x: {"Y": x}, False, "a dict without y"),
        (lambda x: x.sum(), True, "an array of size 1"),
    ],
)
def test_a_function_that_does_not_fit_the_model_ends_the_campaign(function, vectorised, cause):
    report = run(function, vectorised=vectorised)

    assert (report.stop, report.verdict) == ("program-failed", "inconclusive")
    assert cause in report.error


def test_a_model_and_its_outside_code_must_both_be_there():
    with pytest.raises(aporia.SettingsError, match="takes y from outside code"):
        run(None)
    with pytest.raises(aporia.SettingsError, match="declares no `output`"):
        run(abs, CLEAN)


def test_a_named_function_may_print_and_gives_the_report_of_a_function_in_hand(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "m.ap", OUTSIDE)
    write(tmp_path, "lib/scale.py", "ONE = 1")
    source = "import os, scale\nprint('hello')\ndef f(x):\n    os.write(1, b'raw\\n')\n    return x * scale.ONE"
    write(tmp_path, "lib/sim.py", source)

    done = subprocess.run(
        [*APORIA, "run", "m.ap", "--python", "lib/sim.py:f", "--no-lift", "--json"], capture_output=True
    )

    assert done.returncode == 1
    assert b"hello" in done.stderr and b"raw" in done.stderr
    assert judged(strict_json(done.stdout)) == judged(aporia.run("m.ap", function=lambda x: x, lift=False).to_dict())


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("absent:f", "No module named 'absent'"),
        ("sim:absent", "has no attribute 'absent'"),
        ("sim:hang", "gave no answer in 300 ms"),
        ("sim:leave", "exited with status 3"),
        ("sim:nothing", "the function returned None for y"),
    ],
)
def test_a_named_function_that_fails_gives_status_4(tmp_path, monkeypatch, target, cause):
    monkeypatch.chdir(tmp_path)
    source = "import sys, time\ndef hang(x): time.sleep(60)\ndef leave(x): sys.exit(3)\ndef nothing(x): pass"
    write(tmp_path, "sim.py", source)
    timeout = 300 if "hang" in target else 30_000

    result = command("run", write(tmp_path, "m.ap", OUTSIDE), "--python", target, "--timeout", timeout)

    assert result.exit_code == 4
    assert cause in result.stderr
    assert "input domain" not in result.stdout


@pytest.mark.parametrize(
    ("failure", "cause"), [("os._exit(3)", "status 3"), ("time.sleep(60)", "no answer"), ("return", "returned None")]
)
def test_the_call_that_fails_among_many_is_named(tmp_path, failure, cause):
    file = write(tmp_path, "sim.py", f"import os, time\ndef f(x):\n    if x == 35: {failure}\n    return x")
    with Interpreter(sys.executable) as host:
        inputs = (Input("x", "", "real", 0, 99, NOWHERE),)
        real = PythonFunction(host=host, target=f"{file}:f", inputs=inputs, outputs={"y": ""}, timeout_ms=1000)
        assert [each.values for each in real.outcomes([[x] for x in range(35)], keep_going)] == [
            (x,) for x in range(35)
        ]
        with pytest.raises(CallFailed, match=f"x = 35.*{cause}") as raised:
            real.outcomes([[x] for x in range(40)], keep_going)
    assert raised.value.row == [35]


def test_assert_trusted_fails_with_the_rendered_finding_or_the_reason():
    assert assert_trusted(load_text(CLEAN), budget=200).verdict == "clean"
    with pytest.raises(AssertionError, match=r"(?s)error\[non-finite\].*let y = sqrt\(x\)"):
        assert_trusted(load_text(FAILING), budget=200)
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_trusted(load_text(OUTSIDE), function=lambda x: 0, budget=200, require_proved=True, lift=False)


@pytest.mark.e2e
@pytest.mark.parametrize(("name", "code"), [("colebrook", "raised"), ("bessel", "non-finite")])
def test_the_scipy_examples_run_as_their_first_line_says(name, code, monkeypatch):
    monkeypatch.chdir(ROOT)
    first_line = (ROOT / f"examples/outside/{name}.ap").read_text().splitlines()[0]

    report = strict_json(command(*shlex.split(first_line)[2:], "--json").stdout)

    assert code in [finding["code"] for finding in report["findings"]]


@pytest.mark.e2e
def test_the_c_and_node_examples_find_the_unstable_step(tmp_path):
    folder = ROOT / "examples/outside"
    subprocess.run(["cc", "-o", tmp_path / "cooling", folder / "cooling.c"], check=True)

    for words in ([tmp_path / "cooling"], ["node", folder / "cooling.js"]):
        (finding,) = aporia.run(folder / "cooling.ap", program=shlex.join(map(str, words))).findings
        assert finding.witness["rate"] * finding.witness["dt"] > 1
