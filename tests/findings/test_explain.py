"""Whole campaigns. What is asserted holds for any witness that the search might find."""

import re

import pytest

import aporia
from aporia.analysis.evaluate import evaluate
from aporia.execute.executor import keep_going
from aporia.findings.build import DETAILED_FINDINGS, explain
from tests.findings.helpers import analysed, findings, model, text_at
from tests.helpers import loaded

ROOT = "input x : m in [-10, 10]\ninput z in [0, 1]\nlet y = sqrt(value(x)) + z"
SPREADING = """input x in [-1, 1]
let a = sqrt(x)
let b = a + 1
let c = a * 2
require finite(a)
require b < 100"""


def test_a_finding_reads_plainly():
    (finding,) = findings(ROOT)
    assert finding.message == "y is NaN where x < 0 m: sqrt of a negative number"
    assert text_at(model(ROOT), finding.origin) == "sqrt(value(x))"
    assert finding.region == {"x": (-10, 0)}
    assert (finding.culprit, finding.risk, finding.channels) == ("model", 1.0, ("physical",))
    assert finding.volume == pytest.approx(0.5, abs=0.02)


def test_a_nan_that_spreads_is_one_finding():
    report = analysed(SPREADING).report
    (finding,) = report.findings
    assert finding.code == "non-finite"
    assert "it also makes b and c NaN or infinite" in finding.notes
    assert [rule.finding for rule in report.rules] == [0, 0]


def test_two_faults_in_one_result_stay_apart():
    body = "input x in [-1, 1]\ninput z in [-1, 3]\nlet y = sqrt(x) + sqrt(z - 0.5)"
    found = {text_at(model(body), finding.origin): finding.where for finding in findings(body)}
    assert found == {"sqrt(x)": "x < 0", "sqrt(z - 0.5)": "z < 0.5"}


def test_a_rule_that_also_fails_without_the_nan_is_its_own_finding():
    found = {each.code: each.where for each in findings("input x in [-4, 9]\nlet y = sqrt(x)\nrequire y <= 2")}
    assert found == {"non-finite": "x < 0", "rule-violated": "x > 4"}


def test_a_relation_that_breaks_with_a_rule_is_a_note():
    body = "input x in [0, 3]\nlet y = if x > 2 then -x else x\nrequire y >= 0\ncheck monotone_up(y wrt x)"
    (finding,) = findings(body)
    assert finding.code == "rule-violated"
    assert "it also breaks `monotone_up(y wrt x)`" in finding.notes
    assert finding.channels == ("physical", "behavioral")


def test_one_subtraction_is_one_finding_with_the_figures_of_its_witness():
    body = "input b in [3, 1e10] log\nlet root = (-b + sqrt(b^2 - 4)) / 2\nlet twice = 2 * root\nrequire root < 1"
    (finding,) = findings(body)
    assert finding.message.startswith("root can lose all its digits (0 of 16 right)")
    (failure,) = evaluate(model(body), finding.witness, backend="batch").failures
    assert finding.notes[0].endswith(f": {failure.notes[0]}")
    assert finding.minimised.witness == finding.witness


def test_each_jump_is_a_finding():
    body = "input x in [0, 9]\nlet y = if x < 2 then 1 else if x < 5 then 3 else 4\ncheck continuous(y wrt x)"
    assert sorted(finding.where for finding in findings(body)) == ["x = 2", "x = 5"]


def test_the_calls_lead_to_the_origin():
    body = "input x in [-1, 4]\nfn root(a) = sqrt(a)\nfn outer(a) = root(a - 1)\nlet y = outer(x + 5) + outer(x)"
    (finding,) = findings(body)
    assert [text_at(model(body), span) for span in (*finding.calls, finding.origin)] == [
        "outer(x)",
        "root(a - 1)",
        "sqrt(a)",
    ]


@pytest.mark.parametrize(
    ("update", "where"),
    [
        ("let loss = dt * c / j\nadvance w = w - loss * w", "loss > 2"),
        ("advance w = w - dt * w * c / j", "dt * c / j > 2"),
    ],
)
def test_the_deciding_quantity_replaces_the_box(update, where):
    inputs = "input dt in [1e-4, 1e-2] log\ninput c in [0.01, 100] log\ninput j in [1e-3, 1] log"
    (finding,) = findings(f"{inputs}\nstate w = 1\nloop 5 {{ {update}\nwatch w\nrequire abs(w) <= 1 }}")
    assert finding.where == where
    assert len(finding.traces[0].values) == 5


def test_without_execution_nothing_is_run():
    campaign = analysed(SPREADING).campaign
    campaign.ledger.instruments.executor.execute = None
    explanation = explain(
        campaign, campaign.cells(), model(SPREADING), minimise=True, execute=False, checkpoint=keep_going
    )
    (finding,) = explanation.findings
    assert explanation.executions == 0
    assert (text_at(model(SPREADING), finding.origin), finding.minimised) == ("sqrt(x)", None)


def test_outside_code_has_no_inner_origin():
    def function(x):
        if x > 2:
            raise ValueError("too hot")
        return x

    (finding,) = aporia.run(model("input x in [0, 4]\noutput y"), function=function).findings
    assert (finding.code, finding.where, finding.origin) == ("raised", "x > 2", finding.span)
    assert "too hot" in finding.message


def test_a_model_without_inputs_has_no_region():
    (finding,) = findings("let y = ln(0)")
    assert (finding.message, finding.witness, finding.region) == ("y is infinite: ln of 0", {}, {})


def test_a_budget_of_one_claims_only_its_point():
    (finding,) = findings("input x in [1, 2]\nrequire x > 5", budget=1, minimise=False)
    assert finding.witnesses == 1
    assert "every" not in finding.message


def test_many_faults_are_all_reported_and_few_in_detail():
    lets = "\n".join(f"let y{index} = sqrt(x - {index})" for index in range(1, 41))
    found = findings(f"input x in [0, 50]\n{lets}", budget=200)
    assert len({finding.origin for finding in found}) == len(found) == 40
    assert sum(bool(finding.values) for finding in found) == DETAILED_FINDINGS


def test_the_same_campaign_gives_the_same_findings():
    assert analysed(ROOT).report.to_dict() == analysed(ROOT).report.to_dict()


def test_overlapping_faults_are_each_blamed_where_they_stand_alone():
    body = "input x in [-1000, 1000]\ninput z in [-1, 5]\nlet y = ln(1 + exp(x)) + sqrt(z)"
    found = {text_at(model(body), finding.origin): finding.where for finding in findings(body)}
    assert found == {"exp(x)": "x > 709.8", "sqrt(z)": "z < 0"}


def test_a_passing_face_does_not_hide_the_input_that_decides():
    body = "input v in [0, 1000]\ninput a in [0, 2]\nlet reach = v * v * (1 - a)\nrequire reach >= 0"
    (finding,) = aporia.run(loaded(body), minimise=False).findings
    assert finding.where == "v > 0 and a > 1"


def test_witnesses_on_a_diagonal_are_told_by_it():
    body = "input a in [1, 80]\ninput b in [1, 80]\nlet mean = (a - b) / ln(a / b)"
    (finding,) = [each for each in aporia.run(loaded(body), minimise=False).findings if each.code == "inaccurate"]
    assert re.match(r"(a - b|ln\(a / b\)) in \[-[\d.]+e-(9|1\d), [\d.]+e-(9|1\d)\]", finding.where)


def test_a_point_that_only_rounding_admits_is_not_blamed_on_the_model():
    body = "input a in [0, 1]\ninput b in [0, 1]\nassume a + b <= 1\nlet y = sqrt(1 - a - b)"
    (finding,) = aporia.run(loaded(body)).findings
    assert finding.culprit == "rounding"


def test_an_overflow_from_lost_digits_is_blamed_on_rounding_and_not_on_the_range():
    (finding,) = findings("let x = 1e-10\nlet y = exp((1 - cos(x) - x^2 / 2) * -1e24)")
    assert "rounding is at fault: in exact arithmetic the value is 1" in finding.notes


def test_a_clamp_does_not_take_the_blame_for_the_subtraction_before_it():
    body = "let x = 1e-10\nlet y = max(1 - cos(x) - x^2 / 4, 0)\ncheck accurate(y, 1e-6)"
    (finding,) = findings(body)
    assert text_at(model(body), finding.origin) == "1 - cos(x)"


@pytest.mark.parametrize("sign", ["", "-"])
def test_an_edge_beside_an_overflow_is_a_finite_number(sign):
    (finding,) = findings(f"input a in [1, 1e200] log\ninput b in [1, 1e200] log\nlet y = {sign}a * b")
    assert "inf" not in finding.where + str(finding.condition)
