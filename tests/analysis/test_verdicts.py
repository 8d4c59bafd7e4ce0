import json

import pytest

import aporia
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.execute.executor import Cancelled
from tests.helpers import codes, labels_at, loaded, run

ROOT = "input x in [-10, 10]\nlet y = sqrt(x)"


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("", "clean"),
        ("let y = 2 + 2\nrequire y == 4", "clean"),
        ("let y = sqrt(-1)", "findings"),
        ("input x in [0, 1]", "clean"),
        ("input x in [0, 1]\nrequire x < -1", "findings"),
        ("input x in [0, 1]\nassume x > 2", "inconclusive"),
        ("input x in [0, 1]\nassume sin(x) > x + 1e-3", "inconclusive"),
        ("input x in [-1e308, 1e308]\nlet y = x / 2", "clean"),
        ("input x in [-1e308, 1e308]\nrequire abs(x - 3) > 1", "findings"),
        ("input x in [1, 1.0000000000000002]\nlet y = 1 / (x - 1)", "findings"),
        ("input x in [0, 5e-324]\nlet y = x + 1", "clean"),
    ],
)
def test_odd_models_get_a_true_answer(body, verdict):
    report = run(body, minimise=True)
    assert report.verdict == verdict
    json.dumps(report.to_dict(), allow_nan=False)


def test_a_budget_of_one_trusts_nothing():
    report = run("input x in [0, 1]\nlet y = x", 1)
    assert (report.verdict, report.volume.unknown) == ("inconclusive", 1)


def test_a_small_discrete_domain_is_run_whole_and_then_the_campaign_stops():
    report = run("input a in {1, 2, 3}\ninput n : count in [0, 5]\nlet y = 1 / (a - n)")
    assert (report.stop, report.cost.evaluations) == ("exhausted", 18)
    assert report.volume.suspicious == pytest.approx(3 / 18)


def test_a_fault_in_a_speck_that_assume_leaves_is_found():
    body = "input x in [0, 1]\ninput y in [0, 1]\nassume abs(x - 0.3) + abs(y - 0.6) < 1e-3\nlet z = sqrt(x - 0.3)"
    assert codes(run(body)) == ["non-finite"]


def test_a_proof_can_be_required():
    unprovable = "input x in [0, 1]\nrequire x * (1 - x) <= 0.25"
    assert run(unprovable).verdict == "clean"
    assert run(unprovable, require_proved=True).verdict == "inconclusive"
    assert run("input x in [0, 1]\nrequire x >= 0", require_proved=True).verdict == "clean"


def test_each_rule_says_how_it_fared():
    report = run(
        "input x in [0, 1]\nlet y = x\nrequire y >= 0\ncheck monotone_up(y wrt x)\ncheck monotone_down(y wrt x)"
    )
    assert [(rule.status, rule.finding) for rule in report.rules] == [("proved", None), ("proved", None), ("fails", 0)]


def test_an_accepted_finding_leaves_the_verdict_clean_and_the_cells_suspicious():
    report = run(ROOT + "  # aporia: allow non-finite")
    assert (report.verdict, len(report.findings), len(report.accepted)) == ("clean", 0, 1)
    assert labels_at(report, x=-5) == {"SUSPICIOUS"}
    assert run(ROOT + "  # aporia: allow inaccurate").verdict == "findings"


def test_inputs_can_be_narrowed_or_pinned():
    assert run(ROOT, ranges={"x": (0, 5)}).verdict == "clean"
    assert run(ROOT, ranges={"x": (-1, -1)}).findings[0].witness == {"x": -1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"xx": (0, 1)}}, "did you mean x"),
        ({"ranges": {"x": (0, 11)}}, "outside its declared range"),
        ({"ranges": {"x": (2, 1)}}, "lower one first"),
        ({"budget": 0}, "from 1 to"),
        ({"strategy": "clever"}, "adaptive, stratified, random"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(aporia.SettingsError, match=message):
        run(ROOT, **options)


@pytest.mark.parametrize("calls", [0, 1, 5, 20])
def test_a_cancelled_campaign_is_never_clean(calls):
    remaining = iter(range(calls))

    def checkpoint():
        if next(remaining, None) is None:
            raise Cancelled

    report = analyse(loaded("input x in [0, 1]\nlet y = x"), Settings(backend="batch"), checkpoint=checkpoint).report
    assert (report.complete, report.stop, report.verdict) == (False, "cancelled", "inconclusive")


def test_partial_reports_do_not_change_the_final_one():
    settings, partial = Settings(budget=300, backend="batch"), []
    watched = analyse(
        loaded(ROOT), settings, on_progress=lambda _spent, _budget, report: partial.append(report())
    ).report
    assert partial and not any(report.complete for report in partial)
    assert watched.to_dict() == analyse(loaded(ROOT), settings).report.to_dict()
