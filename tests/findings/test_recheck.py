import pytest

from aporia.analysis.recheck import recheck
from tests.findings.helpers import findings, model

X = "input x in [-10, 10]\n"
B = "input b in [3, 1e10] log\n"
NAN = X + "let y = sqrt(x)"
RULES = X + "require x < 5\nrequire x < 20"
CANCELS = B + "let root = (-b + sqrt(b^2 - 4)) / 2"
# Its worst witness lies where the error all but vanishes beside the median size.
NEGLIGIBLE = "precision f32\ninput x in [1e-8, 3] log\nlet slope = (cos(x) - sin(x) / x) / x"
JUMPS = X + "let y = if x < 1 then x else x + 1\ncheck continuous(y wrt x)"


@pytest.mark.parametrize(
    ("before", "after", "standing"),
    [
        (NAN, X + "let z = 2 * sqrt(x)", "fails"),
        (NAN, X + "let y = sqrt(abs(x))", "fixed"),
        (NAN, "input u in [-10, 10]\nlet y = sqrt(u)", "fails"),
        (NAN, "input u in [-10, 10]\nlet y = sqrt(abs(u))", "fixed"),
        (NAN, "input k in [1, 2]\n" + X + "let y = sqrt(x * k)", "fails"),
        (NAN, "input k in [1, 2]\n" + X + "let y = sqrt(abs(x) * k)", "unknown"),
        (NAN, "input x in [0, 10]\nlet y = sqrt(x)", "fixed"),
        (NAN, "input x in [-1e-300, 10]\nlet y = sqrt(x)", "fails"),
        (NAN, X + "assume x >= 0\nlet y = sqrt(x)", "unknown"),
        (NAN, X + "output y", "unknown"),
        (RULES, X + "require x < 50", "fixed"),
        (RULES, X + "require x < 20", "gone"),
        (RULES, X + "require x < 4.5\nrequire x < 20", "fails"),
        (RULES, X + "require x < 4.5", "unknown"),
        (RULES, X + "require x > -20\nrequire x < 5", "fails"),
        (CANCELS, CANCELS + " * 3", "fails"),
        (NEGLIGIBLE, NEGLIGIBLE, "fails"),
        (CANCELS, B + "let root = -2 / (b + sqrt(b^2 - 4))", "fixed"),
        (CANCELS, B + "let root = sqrt(-b)", "unknown"),
        (JUMPS, JUMPS.replace("x + 1", "x + 2"), "fails"),
        (JUMPS, JUMPS.replace("x + 1", "2 * x - 1"), "fixed"),
    ],
)
def test_a_witness_on_an_edited_model(before, after, standing):
    assert recheck(model(after), model(before).model, findings(before, budget=300)) == [standing]


@pytest.mark.parametrize(("second", "standing"), [("require x < 11", "fixed"), ("", "gone")])
def test_another_rule_that_fails_at_the_witness_is_not_taken_for_its_own(second, standing):
    first = X + "input z in [0, 1]\nrequire z > 2\n"
    before = first + "require x < 5"
    found = sorted(findings(before, budget=300), key=lambda finding: finding.span)
    assert recheck(model(first + second), model(before).model, found) == ["fails", standing]
