"""Whole campaigns on models whose first witness would give the wrong blame."""

import re

import pytest

from tests.findings.helpers import failure_at, findings, model, text_at

LOG_MEAN = """input hot in [80, 150]
input cold in [21, 49]
input other in [50, 79]
let d1 = hot - cold
let d2 = other - 10.1
let mean = (d2 - d1) / ln(d2 / d1)"""
SOFTMAX = "precision f32\n" + "".join(
    [
        *(f"input s{at} in [-200, 200]\nlet e{at} = exp(s{at})\n" for at in range(4)),
        "let total = e0 + e1 + e2 + e3\n",
        *(f"let w{at} = e{at} / total\n" for at in range(4)),
    ]
)


def test_a_plain_model_error_is_not_blamed_on_rounding():
    inputs = "".join(f"input x{at} in [0, 1]\n" for at in range(5))
    (finding,) = findings(inputs + "let s = x0 + x1 + x2 + x3 + x4\nrequire s < 4.9", budget=2000)
    assert finding.culprit == "model"


@pytest.mark.parametrize(
    "rule", ["wind < 1.4 or feels < air", "feels < air or wind < 1.4", "not (wind >= 1.4 and feels >= air)"]
)
def test_the_side_of_an_or_that_says_where_it_applies_is_not_blamed(rule):
    body = "input air in [-40, 10]\ninput wind in [0, 30]\nlet feels = if wind <= 4.8 then air else air - wind\n"
    body += f"require {rule}"
    assert failure_at(body, air=-20, wind=2)[1].startswith("if wind <= 4.8")


def test_a_subtraction_whose_operands_errors_cancel_is_not_blamed():
    assert failure_at(LOG_MEAN, hot=100.3, cold=40.1000000000003, other=70.3)[1] == "ln(d2 / d1)"


def test_the_digits_are_those_of_the_worst_witness():
    body = """input NTU in [0.01, 20] log
    input Cr in [0, 1]
    let eff = if Cr < 1 then (1 - exp(-NTU * (1 - Cr))) / (1 - Cr * exp(-NTU * (1 - Cr))) else NTU / (1 + NTU)"""
    assert findings(body, budget=3000)[0].message.startswith("eff can lose all its digits (0 of 16 right)")


def test_cancellation_in_a_series_is_called_that():
    body = """input x in [0, 30]
    state term = 1
    state total = 1
    state k = 0
    loop 120 { advance k = k + 1; advance term = -term * x / k; advance total = total + term }
    check accurate(total, 1e-6)"""
    failure, text = failure_at(body, x=20)
    assert text == "total + term"
    (finding,) = findings(body, budget=2000)
    assert finding.region["x"] == pytest.approx((12, 30), abs=1)
    assert re.fullmatch(r"cancels: terms as large as 4\.31e7 add up to \S+", failure.blame)


@pytest.mark.parametrize(
    ("body", "point", "origin"),
    [
        (
            "input n : count in [1, 1000]\nlet r = floor(n * 0.07 / 0.07)\nrequire r >= n",
            {"n": 63},
            "floor(n * 0.07 / 0.07)",
        ),
        (
            "input dt in [0.01, 1]\nstate t = 0\nstate k = 0\n"
            "loop 200 until t >= 1 { advance t = t + dt; advance k = k + 1 }\nrequire k <= 10",
            {"dt": 0.1},
            "t >= 1",
        ),
    ],
)
def test_a_step_that_rounding_decides_is_blamed(body, point, origin):
    failure, text = failure_at(body, **point)
    assert text == origin
    assert any(note.startswith("rounding is at fault") for note in failure.notes)


def test_one_softmax_overflows_once_and_underflows_once():
    found = findings(SOFTMAX, budget=3000)
    assert len(found) <= 3
    assert found[0].message == "w0, w1, w2 or w3 is NaN where max(s0, s1, s2, s3) > 88.73: exp overflows"


def test_a_long_and_quotes_the_part_that_fails():
    body = "input x in [0, 10]\nlet pressure = 2 * x\nrequire pressure >= 1 and finite(pressure)\n  and pressure <= 15"
    messages = [finding.message for finding in findings(body)]
    assert messages == ["pressure <= 15 fails where x > 7.5", "pressure >= 1 fails where x < 0.5"]


def test_values_are_those_of_the_pass_that_fails():
    body = "input x in [1, 2]\nstate s = x\nloop 9 { advance s = s - 0.75\nrequire s > -1 }"
    (finding,) = findings(body)
    (value,) = finding.values
    assert value.pass_number == finding.failing_pass in (3, 4)
    assert value.value == finding.witness["x"] - 0.75 * finding.failing_pass
    assert text_at(model(body), finding.origin) == "s - 0.75"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            """input r in [0, 0.6]
            state u = [if i == 10 then 1 else 0 for i in 0..20]
            loop 200 {
              advance u = [if i == 0 or i == 20 then 0 else u[i] + r * (u[i-1] - 2 * u[i] + u[i+1]) for i in 0..20]
            }
            require abs(u) <= 1""",
            "abs(u) <= 1 fails where r > 0.506",
        ),
        (
            "precision f32\ninput s[8] in [0, 100]\nlet w = exp(s) / 2",
            "w is infinite where max(s) > 88.73: exp overflows",
        ),
        (
            "input a[3] in [-1, 1]\ninput b[3] in [-1, 1]\nrequire sum((a - b)^2) + 1 > 1.25",
            "sum((a - b)^2) + 1 > 1.25 fails where norm(a - b) <= 0.5",
        ),
        (
            "input x in [0, 0.6]\nlet y = [sin(x * i) for i in 1..5]\ncheck monotone_up(y wrt x)",
            "y falls as x grows where x > 0.3142",
        ),
    ],
)
def test_one_fault_in_many_elements_is_one_finding(body, message):
    assert [finding.message for finding in findings(body)] == [message]


def test_states_that_feed_each_other_overflow_in_one_finding():
    body = """input stiffness in [1, 60]
state x = 1
state v = 0
loop 200 {
  let half = v - stiffness * x / 2
  advance x = x + half
  advance v = half - stiffness * x / 2
}"""
    for seed in (1, 2, 3):
        assert [finding.code for finding in findings(body, seed=seed)] == ["non-finite"]
