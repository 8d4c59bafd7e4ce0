import math

import numpy as np
import pytest

from aporia.analysis.load import ModelError, load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.execute.backends import build_executor
from aporia.ir.gradients import _Differentiator
from aporia.ir.text import from_text, to_text


def model(body, x="[-1, 1]"):
    return load_text(f"model m {{\n  input x in {x}\n  input k in [1, 2]\n{body}\n}}")


def report(body, **ranges):
    return analyse(model(body, **ranges), Settings(budget=600)).report


@pytest.mark.parametrize(
    ("body", "by_x"),
    [
        ("let y = k * sin(x) / (2 + x)", lambda x, k: k * (math.cos(x) * (2 + x) - math.sin(x)) / (2 + x) ** 2),
        ("let y = if x > 0 then k * x^3 else floor(k) - x", lambda x, k: 3 * k * x * x if x > 0 else -1),
        ("let y = max(x, 0.25) * k", lambda x, k: k if x > 0.25 else 0),
        ("state y = 1\nloop 3 {\nadvance y = if y > 0 then y * x else y\n}", lambda x, k: 3 * x * x if x > 0 else 1),
    ],
)
def test_the_derivative_is_that_of_the_path_taken(body, by_x):
    whole = model(f"{body}\nrequire k > 0\ncheck differentiable(y wrt x)").model
    differentiator = _Differentiator(whole, whole.gradients[0])
    gauges = tuple(differentiator.gradient())
    points = np.array([[0.5, 1.5], [-0.75, 1.25]])
    runs = build_executor(differentiator.build.finish(whole, gauges=gauges), "scalar").execute(points)
    assert runs.gauges[:, 0].tolist() == pytest.approx([by_x(*point) for point in points])


def test_an_infinite_derivative_is_a_finding_at_its_operation():
    loaded = model("let y = k * sqrt(x)\ncheck differentiable(y)", x="[0, 1]")
    (finding,) = analyse(loaded, Settings(budget=600)).report.findings
    assert (finding.code, finding.witness["x"]) == ("non-finite", 0)
    assert finding.message.startswith("the gradient is")
    assert loaded.sources.text_at(finding.origin) == "sqrt(x)"


@pytest.mark.parametrize(
    "body",
    [
        "let y = k * sqrt(x + 1)\ncheck differentiable(y wrt k)",
        "let y = if x > 0.5 then sqrt(x - 0.25) else k\ncheck differentiable(y)",
        "let y = k * sqrt(max(x - 2, 0))\ncheck differentiable(y)",
    ],
)
def test_what_the_run_does_not_depend_on_spoils_no_gradient(body):
    found = report(body)
    assert found.verdict == "clean"
    assert [rule.status for rule in found.rules] in (["proved"], ["held"])


def test_a_result_with_no_value_is_not_reported_again_for_its_gradient():
    (finding,) = report("let y = k * ln(x)\ncheck differentiable(y)", x="[-2, -1]").findings
    assert "gradient" not in finding.message


def test_a_derivative_with_no_closed_form_is_never_clean():
    found = report("let y = gammainc(k, x + 2)\ncheck differentiable(y)")
    assert found.verdict == "inconclusive"
    assert "no closed form" in found.verdict_reason


def test_there_is_no_derivative_by_a_count():
    with pytest.raises(ModelError, match="no derivative by it"):
        load_text("model m {\n input n : count in [1, 3]\n let y = 2 * n\n check differentiable(y wrt n)\n}")


def test_a_claim_is_stored_with_its_model():
    whole = model("let y = k * x\ncheck differentiable(y)").model
    assert from_text(to_text(whole)) == whole
