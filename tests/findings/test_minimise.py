import pytest

from aporia.findings.minimise import EXECUTIONS, PROBES, Minimiser
from aporia.findings.oracle import Oracle
from tests.findings.helpers import analysed, fault_at

WELL = "input x in [0, 1]\ninput y in [-5, 5]\nrequire x < 0.42 or x > 0.58"
CHAOS = "input growth in [2.5, 4]\nstate p = 0.3\nloop 44 { advance p = growth * p * (1 - p) }"


def shrink(body, *point):
    minimiser = Minimiser(Oracle(fault_at(body, *point), EXECUTIONS + 3 * PROBES), point, {})
    return minimiser.case(minimiser.rounded())


@pytest.mark.parametrize(
    ("body", "start", "witness", "text"),
    [
        (WELL, (0.5123456, 1.98765), {"x": 0.5, "y": 2}, "x in [0.42, 0.58], any y"),
        ("input n : count in [0, 400]\nlet y = gamma(n + 1)", (317,), {"n": 300}, "n in [173, 400]"),
        ("input x : m in [1, 2]\ninput k in {1, 2, 3}\nrequire k != 2", (1.234, 2), {"x": 1, "k": 2}, "k = 2, any x"),
        ("precision f32\ninput x in [0, 1]\nrequire x > 0.25", (0.125,), {"x": 0.1}, "x in [0, 0.25]"),
    ],
)
def test_the_minimised_case(body, start, witness, text):
    case = shrink(body, *start)
    assert (case.witness, case.text, case.oracle, case.verified) == (witness, text, "rule", True)
    assert 0 < case.queries <= case.executions <= EXECUTIONS


def test_the_box_of_a_curved_region_fails_at_its_worst_corner():
    case = shrink("input a in [0, 4]\ninput b in [0, 4]\nrequire a * b < 4", 3.1234, 2.9876)
    assert case.region["a"][0] * case.region["b"][0] >= 4
    assert all(lo < hi for lo, hi in case.region.values())


def test_the_start_is_never_a_success():
    assert shrink("input x in [0, 4]\nlet y = 1 / (x - 2)", 2.0) is None


def test_points_that_assume_rules_out_are_never_offered():
    case = shrink("input x in [0, 1]\nassume x != 0.5\nrequire x < 0.42 or x > 0.58", 0.5123456)
    assert case.witness == {"x": 0.51}


def test_an_anomaly_is_minimised_by_the_frozen_evidence():
    analysis = analysed(CHAOS)
    (finding,) = analysis.report.findings
    assert (finding.code, finding.minimised.oracle) == ("anomaly", "risk")
    assert 0.75 <= finding.risk < 1
    assert finding.minimised.queries <= EXECUTIONS

    observer = analysis.campaign.observer
    scales = dict(observer.judges.meter.evidence_model.scales)
    oracle = Oracle(analysis.explanation.faults[0], EXECUTIONS)
    assert oracle.ask([(finding.minimised.witness["growth"],), (2.8,)]) == [True, False]
    assert observer.judges.meter.evidence_model.scales == scales
