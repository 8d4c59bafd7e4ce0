"""A campaign stops once all is proved, and loses nothing by it."""

import pytest

from tests.helpers import codes, run

TAME = "input a in [1, 2]\ninput b in [3, 5]\nlet y = a * sqrt(b)\nrequire y < 5"


def test_a_model_that_is_wholly_proved_leaves_its_budget():
    report = run(TAME + "\ncheck monotone_up(y wrt a)", 10_000)
    assert (report.verdict, report.stop, report.complete) == ("clean", "exhausted", True)
    assert report.volume.trusted == report.volume.proved == report.volume.proved_accurate == 1
    assert [rule.status for rule in report.rules] == ["proved", "proved"]
    assert report.cost.evaluations < 1000


@pytest.mark.parametrize(
    ("body", "options"),
    [(TAME, {"prove": False}), (TAME + "\ncheck continuous(y wrt a)", {})],
    ids=["no proofs", "a check that is only sampled"],
)
def test_what_no_proof_covers_gets_the_whole_budget(body, options):
    assert run(body, 200, **options).stop == "budget"


def test_a_spared_loss_beside_a_zero_is_still_noted():
    report = run("input x in [1, 2]\nlet y = x * x - 2", 2000)
    assert report.stop == "exhausted"
    assert [spared.result for spared in report.spared] == ["y"]


def test_an_anomaly_is_found_where_accuracy_is_proved():
    report = run("input x in [4, 9]\nlet y = 1 / (1 + 1e14 * sin(x / 2)^2)", 2000)
    assert (codes(report), report.volume.proved_accurate) == (["anomaly"], 1)
