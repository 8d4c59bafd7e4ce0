"""What a campaign proves, and what it must not."""

import pytest

from tests.helpers import run


def statuses(report):
    return [rule.status for rule in report.rules]


def test_a_true_rule_is_proved_beside_one_that_fails():
    assert statuses(run("input x in [0, 1]\nlet y = x + 1\nrequire y > 0\nrequire y < 1.5")) == ["proved", "fails"]


@pytest.mark.parametrize(
    "body",
    [
        "input x in [1, 2]\nlet y = x * x + 1 / x\ncheck accurate(y, 1e-14)",
        "input x in [1, 2]\nlet y = x * x - x\ncheck monotone_up(y wrt x)",
        "input x in [0, 1]\nlet y = sin(x) * x\ncheck lipschitz(y wrt x, 2)",
        "input a in [1, 9]\ninput b in [1, 9]\nlet s = a + b\nrequire a / s + b / s ~ 1",
        "input c in [-40, 100]\nlet back = (c * 1.8 + 32 - 32) / 1.8\nrequire abs(back - c) < 1e-12",
        "input k in [0.1, 1]\nstate y = 1\nloop 100000 { advance y = y - 0.001 * k * y }\nrequire y <= 1",
    ],
)
def test_a_true_claim_is_proved(body):
    assert statuses(run(body, 200 if "loop" in body else 2000)) == ["proved"]


@pytest.mark.parametrize(
    "body",
    [
        "input x in [1e-9, 1]\nlet y = (1 + x) - 1\ncheck accurate(y, 1e-12)",
        "input x in [0.499999, 2]\nlet y = x * x - x\ncheck monotone_up(y wrt x)",
        "input a in [1, 9]\ninput b in [1, 9]\nlet s = a + b\nrequire a / s + b / s >= 1",
    ],
)
def test_a_claim_that_only_just_fails_is_not_proved(body):
    assert statuses(run(body, 2000)) != ["proved"]


def test_accuracy_is_proved_only_where_it_holds():
    assert run("input x in [1, 2]\nlet y = sqrt(x) + x").volume.proved_accurate == 1
    assert run("input x in [1, 1e15]\nlet y = sqrt(x + 1) - sqrt(x)").volume.proved_accurate < 0.01
