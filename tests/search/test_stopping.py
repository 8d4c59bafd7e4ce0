"""A campaign stops once all is proved, and loses nothing by it."""

import math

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


BOWL = "input a in [1, 2]\ninput b in [1, 2]\nlet y = a * b\nrequire y < 3.8"


def test_a_small_failure_in_a_model_that_is_proved_elsewhere_leaves_most_of_the_budget():
    report = run(BOWL, 10_000)
    assert ([finding.where for finding in report.findings], report.stop) == (["a * b >= 3.8"], "exhausted")
    assert report.findings[0].volume == pytest.approx(0.2 - 3.8 * math.log(4 / 3.8), rel=0.01)
    assert report.volume.unknown < 0.002
    assert report.cost.evaluations < 3000


def test_a_rule_that_is_proved_does_not_prolong_the_search_for_one_that_fails():
    report = run(BOWL + "\nrequire y > 0.5", 2000)
    assert ([rule.status for rule in report.rules], report.stop) == (["fails", "proved"], "exhausted")


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (BOWL.replace("3.8", "2"), {}),
        (BOWL, {"prove": False}),
        (BOWL + "\ncheck continuous(y wrt a)", {}),
        (BOWL + "\nrequire floor(1e9 * hypot(a - 1.98, b - 1.97)) > 0", {}),
    ],
    ids=["a wide failure", "no proofs", "a check that is only sampled", "a rule that may fail inside the first"],
)
def test_a_failure_gets_the_whole_budget_while_another_could_hide(body, options):
    assert run(body, 640, **options).stop == "budget"


def test_a_spared_loss_beside_a_zero_is_still_noted():
    report = run("input x in [1, 2]\nlet y = x * x - 2", 2000)
    assert report.stop == "exhausted"
    assert [spared.result for spared in report.spared] == ["y"]


def test_an_anomaly_is_found_where_accuracy_is_proved():
    report = run("input x in [4, 9]\nlet y = 1 / (1 + 1e14 * sin(x / 2)^2)", 2000)
    assert (codes(report), report.volume.proved_accurate) == (["anomaly"], 1)


CANCELLING = "input x in [1, 1e20] log\nlet y = sqrt(x + 1) - sqrt(x)"


def test_a_wide_inaccuracy_in_a_model_that_cannot_fail_otherwise_leaves_much_of_the_budget():
    report = run(CANCELLING, 10_000)
    assert (codes(report), report.stop) == (["inaccurate"], "exhausted")
    assert report.volume.trusted > 0.4
    assert report.cost.evaluations < 7000


def test_a_second_inaccurate_region_among_the_quiet_cells_is_still_found():
    report = run(CANCELLING + " + (if abs(x - 1000) < 50 then x + 1e15 - 1e15 - x else 0)", 10_000)
    cells = [cell for cell in report.cells if cell.bounds["x"][0] < 1001 < cell.bounds["x"][1]]
    assert (report.stop, [cell.label for cell in cells]) == ("exhausted", ["SUSPICIOUS"])


@pytest.mark.parametrize(
    "body",
    [
        CANCELLING.replace("1e20] log", "1e10] log"),
        CANCELLING + "\ncheck continuous(y wrt x)",
        CANCELLING + "\nrequire floor(1e9 * abs(sin(x))) > 0",
    ],
    ids=["a narrow one", "a check that is only sampled", "a rule that is not proved"],
)
def test_an_inaccuracy_gets_the_whole_budget_while_more_could_hide(body):
    assert run(body, 2000).stop == "budget"
