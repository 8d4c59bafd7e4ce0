"""Faults at seams and corners, which leave no trace in even samples, and those that repeat."""

import math

import pytest

from tests.helpers import codes, labels_at, run

SRGB = "input x in [0, 1]\nlet y = if x <= 0.0031308 then x * 12.92 else 1.055 * x^(1 / 2.4) - 0.055"
ROOTS = "".join(f"let s{k} = sqrt(x + {k})\n" for k in range(1, 41))
# Intervals cannot tell that these divisors stay clear of zero.
QUOTIENTS = "".join(f"let s{k} = 1 / (x * x - x + 0.3 + {k} / 100)\n" for k in range(1, 41))
TOTAL = "let total = gap" + "".join(f" + s{k}" for k in range(1, 41))


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("input x in [0, 100]\nrequire x - floor(x / 0.1) * 0.1 >= 0", "rule-violated"),
        ("input a in [-720, 720]\nrequire a - 360 * floor(a / 360) < 360", "rule-violated"),
        ("input x in [0.01, 1]\nrequire (37 * x + 0.4) % 1 > 1e-9", "rule-violated"),
        (f"{SRGB}\ncheck monotone_up(y wrt x)", "relation-broken"),
        (
            "input x in [0, 3]\nlet y = if x < 1.234 then x else x + 1e-8\ncheck lipschitz(y wrt x, 2)",
            "relation-broken",
        ),
        ("input a in [0, 1]\ninput b in [0, 1]\nlet r = if a > b then 1 / (a - b) else 0", "non-finite"),
        (f"input x in [0, 1]\n{ROOTS}let gap = sqrt(abs(x - 0.61803) - 1e-9)\n{TOTAL}", "non-finite"),
        (f"input x in [0, 1]\nlet gap = 1 / (x - 0.61803)\n{QUOTIENTS}{TOTAL}", "non-finite"),
    ],
    ids=["index", "wrap", "comb", "drop", "leap", "guard", "late", "crowded"],
)
def test_a_fault_at_a_seam_is_found(body, code):
    assert codes(run(body, 1500)) == [code]


def test_formulas_that_meet_at_their_seam_are_monotone():
    body = "input x in [0, 1]\nlet y = if x < 0.3 then (x - 0.3) / 7 else 0.1 * x - 0.03\ncheck monotone_up(y wrt x)"
    assert run(body, 1500).verdict == "clean"


def test_the_best_of_many_valleys_is_found_along_every_input_at_once():
    inputs = "".join(f"input x{k} in [-1, 3]\n" for k in range(6))
    # Each term has a lesser peak at -1, and is 1.82 at its greater.
    assert codes(run(f"{inputs}require {' + '.join(f'x{k} * sin(x{k})' for k in range(6))} < 10.9", 3000))


def steps_to_one(dt):
    t = passes = 0
    while t < 1:
        t, passes = t + dt, passes + 1
    return t, passes


@pytest.mark.parametrize(
    ("rule", "fails"),
    [
        ("k <= ceil(1 / dt)", lambda dt: steps_to_one(dt)[1] > math.ceil(1 / dt)),
        ("t < 1 + dt", lambda dt: steps_to_one(dt)[0] >= 1 + dt),
    ],
)
def test_one_pass_too_many_withholds_trust_at_every_other_count(rule, fails):
    loop = "loop 99 until t >= 1 { advance t = t + dt; advance k = k + 1 }"
    report = run(f"input dt in [0.02, 0.2]\nstate t = 0\nstate k = 0\n{loop}\nrequire {rule}", 2000, backend="scalar")
    failing = [dt for n in range(6, 50) for dt in (1 / n, math.nextafter(1 / n, 0)) if fails(dt)]
    assert failing and not [dt for dt in failing if labels_at(report, dt=dt) == {"TRUSTED"}]


@pytest.mark.parametrize("value", ["floor(n * 0.07 / 0.07) + 0.5", "n * 0.07 / 0.07"])
def test_a_round_trip_that_fails_for_some_counts_is_trusted_for_none_that_fail(value):
    report = run(f"input n : count in [1, 100000]\nrequire {value} >= n", 2000)
    failing = [n for n in range(1, 100_001, 37) if n * 0.07 / 0.07 < n]
    assert len(failing) > 50 and not [n for n in failing if labels_at(report, n=n) == {"TRUSTED"}]


def test_a_hunt_for_a_jump_ends_at_a_gap_in_the_domain():
    report = run("input x in [-1, 1]\nassume abs(x) > 0.5\nlet y = 1 / x\ncheck monotone_down(y wrt x)", 600)
    assert report.cost.evaluations <= 600


def test_a_table_that_falls_is_blamed():
    body = "input x in [0, 3.0000001]\nlet t = [0, 1, 2, 1.5]\nlet y = t[floor(x)]\ncheck monotone_up(y wrt x)"
    (finding,) = run(body, 600).findings
    assert (finding.code, finding.blame) == ("relation-broken", "jumps from 2 to 1.5")
