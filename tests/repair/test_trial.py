from dataclasses import replace

import pytest

from aporia.analysis.load import load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.execute.executor import Cancelled, keep_going
from aporia.repair.drafts import Draft, Drafter
from aporia.repair.narrowing import verified_narrowing
from aporia.repair.repairs import find_repairs
from aporia.repair.trial import Trial
from aporia.source.edits import apply_edits

SETTINGS = Settings(budget=400, backend="batch")


def repairs_of(body):
    loaded = load_text(f"model m {{ {body} }}")
    report = analyse(loaded, SETTINGS).report
    assert report.findings
    return loaded, find_repairs(loaded, report, SETTINGS)


def repaired(body, kind="rewrite"):
    loaded, repairs = repairs_of(body)
    repairs = [each for each in repairs if each.kind == kind]
    return {apply_edits(loaded.text, each.fix.edits).removeprefix("model m { ").removesuffix(" }") for each in repairs}


@pytest.mark.parametrize(
    ("inputs", "old", "new"),
    [
        ("x in [1e-18, 1] log", "exp(x) - 1", "expm1(x)"),
        ("x in [1e-18, 1] log", "ln(1 + x) * (exp(x) - 1) / x^2", "log1p(x) * expm1(x) / x^2"),
        ("x in [10, 1e9] log", "(-x + sqrt(x^2 - 4)) / 2", "-2 / (sqrt(x^2 - 4) + x)"),
        ("x in [0, 1000]", "exp(x) / (1 + exp(x))", "1 / (1 + exp(-x))"),
        (
            "x in [1, 2]; input c in {0.5, 1}",
            "asin(x * 0.1 / x / 0.1 * c)",
            "asin(c)",
        ),
    ],
)
def test_a_rewrite_that_works_is_offered(inputs, old, new):
    assert repaired(f"input {inputs}; let y = {old}") == {f"input {inputs}; let y = {new}"}


@pytest.mark.parametrize(
    "rest",
    ["let y = acos(x)", "let y = sqrt(1.5 - x)", "let y = 1.9 - x; require y >= 0", "let y = acos(1 + 1e-12 * x)"],
)
def test_no_clamp_hides_a_fault_of_the_model(rest):
    assert not repaired(f"input x in [0, 2]; {rest}")


def test_a_result_that_only_rounding_takes_past_its_rule_is_held_to_it():
    body = "input x in [1, 2]; let y = {}; require y <= 1"
    assert repaired(body.format("x * 0.1 / x / 0.1")) == {body.format("min(x * 0.1 / x / 0.1, 1)")}


def test_each_of_two_faults_in_one_result_gets_its_own_repair():
    body = "input x in [-500, 1000]; let y = {} + sqrt(x)"
    assert repaired(body.format("ln(1 + exp(x))")) == {body.format("max(x, 0) + log1p(exp(-abs(x)))")}


@pytest.mark.parametrize(
    ("text", "cures"),
    [
        ("expm1(x)", [True]),
        ("expm1(x) * (1 + 1e-9)", []),  # other exact values
        ("expm1(x) [m]", []),  # another unit
        ("expm1(x", []),
        ("if x < 1e-17 then exp(x) - 1 else expm1(x)", [False]),  # it says that the finding only shrinks
        ("expm1(x) + 0 * exp(710 * x)", []),  # a new finding
    ],
)
def test_the_trial_takes_no_proposal_on_trust(monkeypatch, text, cures):
    body = "input x in [1e-18, 1] log; let y = exp(x) - 1"

    def drafts(drafter, skipped):
        sources = drafter._trial.loaded.sources
        changed = drafter._trial.load(replace(sources, text=sources.text.replace("exp(x) - 1", text)))
        return [Draft(changed, formulas=frozenset("y"))] if changed else []

    monkeypatch.setattr(Drafter, "drafts", drafts)
    assert [not each.left for each in repairs_of(body)[1] if each.kind == "rewrite"] == cures


@pytest.mark.parametrize(
    ("old", "new", "rest"),
    [
        ("x : m in [-10, 2 * 5]", "x : m in [0, 2 * 5]", "let y = sqrt(x)"),
        ("x in [0, 10]", "x in [1e-6, 10]", "let y = ln(x)"),
        ("x in [0, 1e6]", "x in [1e-6, 1e6]", "let y = 1 / x"),
        ("x in [1, 1e6] log", "x in [1, 700] log", "let y = exp(x)"),
        ("x : count in [0, 20]", "x : count in [0, 12]", "require x < 13"),
        ("x in {1, 2, 4}", "x in {1, 4}", "let y = 1 / (x - 2)"),
    ],
)
def test_an_input_is_narrowed_to_round_numbers(old, new, rest):
    assert repaired(f"input {old}; {rest}", "narrowing") == {f"input {new}; {rest}"}


def test_an_assumption_that_admits_a_witness_gets_no_campaign():
    loaded = load_text("model m { input x in [1, 2]; input z in [1, 2]; let y = sqrt(x - z) }")
    trial = Trial(loaded, SETTINGS, keep_going)
    (symptom,) = trial.symptoms(loaded)

    def narrowed_by(condition):
        return verified_narrowing(trial, replace(symptom, finding=replace(symptom.finding, condition=condition)))

    assert narrowed_by("x < z - 0.5") is None
    assert not [texts for texts in trial.campaigns if "assume" in texts[0]]
    assert narrowed_by("x < z").title == "assume x >= z"


def test_a_model_that_fails_everywhere_is_not_narrowed():
    assert not repaired("input x in [1, 2]; require x < 0", "narrowing")


def test_the_search_can_be_cancelled_at_any_time():
    loaded = load_text("model m { input x in [1e-18, 1] log; let y = exp(x) - 1 }")
    report, calls = analyse(loaded, SETTINGS).report, []
    find_repairs(loaded, report, SETTINGS, lambda: calls.append(None))
    for patience in (0, len(calls) // 4, len(calls) - 1):
        left = iter(range(patience))

        def checkpoint(left=left):
            if next(left, None) is None:
                raise Cancelled

        with pytest.raises(Cancelled):
            find_repairs(loaded, report, SETTINGS, checkpoint)
