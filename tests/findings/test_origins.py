"""The blame at a chosen point, so that nothing here depends on the search."""

import pytest

from tests.findings.helpers import failure_at

X = "input x in [-1e12, 1e12]\n"
GROWTH = "state s = 1\nloop 9000 { advance s = s * 1.0001\n"

# The model after its input, the value of x, the text to blame, part of the label, and who is at fault.
CASES = [
    ("let y = 1 + sqrt(x) * 2", -1, "sqrt(x)", "sqrt(-1) is NaN", "the model"),
    ("let a = sqrt(x)\nlet y = if x < 0 then ln(x) else a", -2, "ln(x)", "ln(-2)", "the model"),
    ("let y = 1 / (x - 3) + 1", 3, "1 / (x - 3)", "1 / 0 is inf", "the model"),
    ("let y = exp(x) / (exp(x) + 1)", 1000, "exp(x)", "exp(1000) is inf", "the range of f64"),
    ("let y = sqrt((1 + x) - 1 - x)", 1e-20, "sqrt((1 + x) - 1 - x)", "is NaN", "rounding"),
    ("let y = -x + sqrt(x^2 - 4)\ncheck accurate(y, 1e-6)", 1e9, "-x + sqrt(x^2 - 4)", "cancels: -1e9 + 1e9", None),
    ("let y = ln(1 + x)\ncheck accurate(y, 1e-9)", 1e-13, "ln(1 + x)", "magnifies", None),
    ("let y = 1e300 / exp(x)\ncheck accurate(y, 1e-9)", 720, "exp(x)", "overflows", None),
    ("let y = exp(-x) * 1e300\ncheck accurate(y, 1e-9)", 800, "exp(-x)", "underflows", None),
    ("let d = 1 - x\nlet y = 3 * sqrt(x) / d\nrequire y > 0", 4, "1 - x", "is negative: 1 - 4 = -3", "the model"),
    ("let y = 5 + 2 / (x - 1)\nrequire y < 100", 1.001, "2 / (x - 1)", "nearly zero", "the model"),
    ("let later = x + 1e-6\nrequire later > x", 1e12, "x + 1e-6", "loses the smaller term", "rounding"),
    ("require x > 5 and ln(x - 20) < 9", 7, "ln(x - 20)", "is NaN", "the model"),
    ("state s = x\nloop 9 { advance s = s - 2\nrequire s > 0 }", 5, "s - 2", "-1 in pass 3", "the model"),
    ("let y = if x < 2 then x else x + 1\ncheck monotone_down(y wrt x)", 1e9, "x + 1", "rises", None),
    ("let y = x + -3 * max(x, 0)\ncheck monotone_up(y wrt x)", 1e9, "-3 * max(x, 0)", "outweighs", None),
    # Far more steps than are remembered lie between the fault and the result.
    (GROWTH + "}\nlet y = s + sqrt(x)", -1, "sqrt(x)", "is NaN", "the model"),
    ("state s = sqrt(x)\nloop 9000 { advance s = s * 1.0001 }", -1, "sqrt(x)", "is NaN", "the model"),
    (GROWTH + "require x - s > 0 }", 1.5, "x - s", "in pass 4,055", "the model"),
]


@pytest.mark.parametrize(("body", "x", "origin", "blame", "culprit"), CASES)
def test_the_operation_is_blamed(body, x, origin, blame, culprit):
    failure, text = failure_at(X + body, x=x)
    assert text == origin
    assert blame in failure.blame
    assert culprit is None or any(note.startswith(f"{culprit} is at fault") for note in failure.notes)


def test_a_jump_names_its_branch_and_both_runs():
    body = "input x in [0, 9]\nlet y = 2 * (if x <= 2 then 1 else if x < 5 then 3 else 4)\ncheck continuous(y wrt x)"
    failure, text = failure_at(body, x=2)
    assert text.startswith("if x <= 2")
    assert failure.blame == "jumps from 1 to 3"
    assert "y = 2, but 6 at x = 2.0000000000000004" in failure.notes


def test_error_that_mounts_is_not_blamed_on_one_pass():
    body = (
        "precision f32\ninput dt in [1e-4, 1]\nstate t = 1000\nloop 500 { advance t = t + dt }\ncheck accurate(t, 1e-6)"
    )
    failure, text = failure_at(body, dt=1e-4)
    assert (text, failure.blame) == ("t + dt", "the error builds up here, over 500 passes")


@pytest.mark.parametrize(
    ("update", "until", "blame", "culprit"),
    [
        ("-s", "abs(s) < 1e-9", "cycles through 2 states from pass 1", "the model"),
        ("s * 3", "abs(s) < 1e-9", "diverges", "the model"),
        ("s * 0.99", "abs(s) < 1e-9", "still closing in after 80 passes", "the model"),
        ("max(s - 0.25, 0.5)", "s < 0.1", "stalls: nothing changes after pass 2", "the model"),
        ("(s + 2 / s) / 2", "abs(s * s - 2) < 1e-20", "stalls", "rounding"),
    ],
)
def test_a_loop_that_does_not_end_says_how(update, until, blame, culprit):
    loop = f"loop 80 until {until} {{ advance s = {update}; advance n = n + 1 }}"
    body = f"input x in [1, 2]\nstate s = x\nstate n = 0\n{loop}"
    failure, text = failure_at(body, x=1)
    assert (failure.code, text) == ("no-convergence", f"loop 80 until {until}")
    assert blame in failure.blame
    assert any(note.startswith(f"{culprit} is at fault") for note in failure.notes)
