"""Models at the edge of what makes sense each get a true answer."""

import pytest

import aporia
from aporia.analysis.load import load_text
from aporia.render import phrases
from aporia.render.text import render_report
from tests.limits.models import model


@pytest.mark.parametrize(
    ("statements", "budget", "verdict", "codes"),
    [
        ("let y = 2 + 2", 200, "clean", []),
        ("let y = sqrt(-1)", 200, "findings", ["non-finite"]),
        ("input x in [0, 1]", 200, "clean", []),
        ("input x in [0, 1]; require x > 2", 200, "findings", ["rule-violated"]),
        ("input x in [0, 1]; assume x > 2; let y = 1 / x", 200, "inconclusive", []),
        ("input x in [-1e308, 1e308]; let y = x * 2", 200, "findings", ["non-finite"]),
        ("input x in [1, 1.0000000000000002]; let y = 1 / (x - 1)", 200, "findings", ["non-finite"]),
        ("input x in [0, 1]; let y = sqrt(abs(x - 0.3) - 1e-9)", 1, "inconclusive", []),
    ],
)
def test_verdict(statements, budget, verdict, codes):
    report = aporia.run(load_text(model(statements), "odd.ap"), budget=budget)
    assert (report.verdict, [finding.code for finding in report.findings]) == (verdict, codes)
    assert render_report(report).plain.count(f"odd.ap: {phrases.verdict(report)}") == 1
