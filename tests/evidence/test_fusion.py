import numpy as np
import pytest

from aporia.evidence.anomaly.fusion import EvidenceModel, Signal
from aporia.evidence.policy import Policy
from tests.helpers import observer_for

SLOPE, ROUNDING = ("sensitivity", 0, 0), ("numerical", 0, -1)


def fitted(rows):
    model = EvidenceModel(Policy(), {"sensitivity": 1.0, "behavioral": 1.0, "numerical": 1e-7, "differential": 1e-16})
    model.fit([[Signal(SLOPE, slope), Signal(ROUNDING, rounding)] for slope, rounding in rows])
    return model


def test_a_signal_is_judged_against_its_own_claims_scale():
    steep = fitted([(500.0, 1e-7)] * 8)
    assert steep.strength(Signal(SLOPE, 500.0)) == 0
    assert steep.strength(Signal(SLOPE, 500_000.0)) == pytest.approx(0.7)


def test_too_few_measurements_set_no_scale():
    assert fitted([(500.0, 1e-7)] * 7).scales == {}


def test_correlated_channels_add_less_than_independent_ones():
    together = fitted([(10.0**power, 1e-7 * 10**power) for power in range(8)])
    apart = fitted([(10.0**power, 1e-7 * 10 ** (7 - power)) for power in range(8)])
    strengths = {"sensitivity": 0.8, "numerical": 0.8}
    assert 0.8 < together.fuse(strengths) < apart.fuse(strengths) == pytest.approx(0.96)


@pytest.mark.parametrize(
    ("strengths", "is_anomaly"),
    [
        ({"sensitivity": 0.9, "numerical": 0.9}, True),
        ({"sensitivity": 0.95}, False),
        ({"sensitivity": 0.95, "numerical": 0.6}, False),
        ({"sensitivity": 0.95, "behavioral": 0.95}, False),
        ({"numerical": 0.95, "differential": 0.95}, False),
    ],
)
def test_an_anomaly_needs_two_loud_channels_that_do_not_share_their_evidence(strengths, is_anomaly):
    assert fitted([]).is_anomaly(strengths) == is_anomaly


def test_a_slope_against_the_trend_is_a_behavioral_signal():
    observer = observer_for("input x in [0, 1]\nlet y = x - 0.5 * exp(-((x - 0.5) / 0.001)^2)")
    ids = observer.observe([(step / 10 + 0.03,) for step in range(10)] + [(0.4993,)])
    table, meter = observer.observations.table, observer.judges.meter
    observer.calibrate(ids[:10])
    usual, dip = meter.slopes(table.points[ids[9:]], table.results[ids[9:]], observer.judges.sizes, observer.ledger)
    assert meter.evidence_model.strengths(usual)["behavioral"] == 0
    assert meter.evidence_model.strengths(dip)["behavioral"] > 0.5


def test_a_run_in_f32_that_would_never_meet_its_tolerance_is_not_made():
    body = "input a in [1, 9]\nstate x = a\nloop 1e6 until abs(x * x - a) < 1e-12 { advance x = (x + a / x) / 2 }"
    in_f32 = observer_for(body).ledger.instruments.lower_precision
    assert in_f32.ending(np.array([[2.0], [4.0]]), 80).tolist() == [False, True]
