import math
import random

import pytest

from aporia.analysis.run import analyse
from aporia.analysis.settings import STRATEGIES, Settings
from aporia.evidence.space import Space
from aporia.search.bandit import Bandit
from tests.helpers import codes, labels_at, loaded, run

MIXED = """
input x in [-3, 7]
input k in [1e-9, 1e3] log
input n : count in [1, 50]
input mode in {1, 2, 5}
assume n > mode
let y = (sqrt(x + n / 40 + k) - sqrt(x + n / 40)) / k
require y * mode < 3
check monotone_down(y wrt x)
"""
CHAOS = "input r in [2.5, 3.95]\nstate p = 0.3\nloop 44 { advance p = r * p * (1 - p) }"


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("budget", [1, 2, 7, 40, 500])
def test_the_budget_is_kept_and_the_cells_tile_the_domain(strategy, budget):
    report = run(MIXED, budget, strategy=strategy)
    spent = report.cost.evaluations + 2 * report.cost.enclosures
    assert 0 < spent == sum(report.cost.by_family.values()) <= budget
    space = Space(report.inputs)
    volumes = [space.volume(*zip(*cell.bounds.values(), strict=True)) for cell in report.cells]
    assert math.fsum(volumes) == pytest.approx(1)


def test_the_seed_alone_decides_the_report():
    assert run(MIXED, seed=4).to_dict() == run(MIXED, seed=4).to_dict() != run(MIXED, seed=5).to_dict()


def test_no_failed_run_lies_in_a_cell_that_is_not_suspicious():
    analysis = analyse(loaded(MIXED), Settings(budget=800, minimise=False, backend="batch"))
    observations = analysis.campaign.observer.observations
    witnesses = [point for index, point in enumerate(observations.points) if observations.table.failed[index].any()]
    assert witnesses
    for x, k, n, mode in witnesses:
        assert labels_at(analysis.report, x=x, k=k, n=n, mode=mode) == {"SUSPICIOUS"}


def test_all_five_families_get_a_turn():
    spent = run(MIXED, 2000).cost.by_family
    assert {"coverage", "boundary", "uncertainty", "sensitivity", "contradiction"} <= set(spent)


def test_a_band_ends_at_neighbouring_floats():
    (band,) = run("input x in [0, 10]\nrequire x * x < 7").bands
    assert band.lo * band.lo < 7 <= band.hi * band.hi
    assert math.nextafter(band.lo, 10) == band.hi


def test_a_cause_that_begins_inside_another_gets_its_own_band():
    report = run("input x in [0, 10]\nrequire x < 2\nrequire x * x < 49")
    assert {2, 7} <= {band.hi for band in report.bands}


def test_a_pole_is_hit_exactly():
    (finding,) = run("input x in [0, 1]\nlet y = 1 / (x - 0.31831)").findings
    assert (finding.code, finding.witness) == ("non-finite", {"x": 0.31831})


@pytest.mark.parametrize(
    ("formula", "check"),
    [
        ("x * z + 0.001 * floor(x / 7.3)", "continuous(y wrt x)"),
        ("if x * z > 19 then x - 0.001 else x", "monotone_up(y wrt x)"),
    ],
)
def test_a_small_jump_is_found(formula, check):
    assert codes(run(f"input x in [0, 10]\ninput z in [1, 2]\nlet y = {formula}\ncheck {check}", 10_000)) == [
        "relation-broken"
    ]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_nan_that_only_rounding_makes_is_found_on_a_line_through_three_inputs(seed):
    body = """input a in [0.1, 1.2]
    input b in [2, 9]
    input t in [-1, 2]
    let angle = acos(cos(a) * cos(b / 7) + sin(a) * sin(b / 7) * cos(t - 0.37))
    check accurate(angle, 1e-6, 1e-6)"""
    assert codes(run(body, 10_000, seed=seed)) == ["non-finite"]


def test_failures_that_come_and_go_between_floats_leave_no_trust_among_them():
    report = run("input x in [1, 4]\nrequire sqrt(x) * sqrt(x) <= x", 2000)
    assert report.volume.trusted < 0.25  # below 2 the square rounds back less often, but it fails there too


def test_chaos_is_an_anomaly_that_one_channel_cannot_find():
    assert codes(run(CHAOS, 2000)) == ["anomaly"]
    deaf = Settings(budget=2000, minimise=False, backend="batch", ablate=("sensitivity", "behavioral"))
    assert not analyse(loaded(CHAOS), deaf).report.findings


@pytest.mark.parametrize(
    "body",
    [
        "input b in [0, 0.999999]\nlet gamma = 1 / sqrt((1 - b) * (1 + b))",
        "input a in [-1, 1]\nstate x = a\nloop 60 until abs(atan(x)) < 1e-12 { advance x = x - atan(x) * (1 + x^2) }",
        "input x in [-3, 3]\nlet y = x^3 - 2 * x + 1",
        "input x in [-1, 1]\ninput y in [-1, 1]\nlet angle = atan2(y - 0.3, x - 0.2)",
        "input x in [0, 1]\nlet y = if x < 0.3 then 0 else 1000",
        "input x in [-800, 800]\nlet y = 1 / (1 + exp(-x))\nrequire y in [0, 1]\ncheck monotone_up(y wrt x)",
        "precision f32\ninput x in [-5, 5]\nlet y = x * x * x - x\ncheck continuous(y wrt x)",
        "input r in [0, 10]\nlet volume = 4 / 3 * pi * r^3\ncheck scales_as(volume wrt r, 3)",
    ],
)
def test_correct_but_awkward_formulas_get_no_finding(body):
    report = run(body, 3000)
    assert (report.verdict, report.volume.trusted) == ("clean", 1)


def test_the_bandit_favours_the_family_that_pays_without_dropping_the_other():
    bandit, choices = Bandit(["good", "poor"], random.Random(1)), []
    for _ in range(300):
        choices.append(name := bandit.choose(["good", "poor"]))
        bandit.charge(name, 5)
        bandit.settle(name, 5, 5 if name == "good" else 0)
        bandit.age()
    assert 0 < choices.count("poor") < 60
