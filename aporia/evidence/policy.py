"""Every threshold that decides a verdict. Reports record them under `policy`."""

from dataclasses import replace

from aporia.ir.formats import F64, FORMATS
from aporia.records import record


@record
class Policy:
    # The default accuracy judgement. An error counts when it is over all three.
    relative_error: float = 1e-6
    conditioning_factor: float = F64.conditioning_factor  # times the effect of the inputs' last place
    negligible_error: float = 1e-12  # times the result's median size, and only if its losses are confined to a sliver
    sliver: float = 1e-3  # of the domain
    # The rounding estimate is first-order and takes most library functions as correctly rounded, so it is
    # multiplied by this before it may spare a point the exact reference.
    estimate_safety: float = 16
    # An error this close under the limit passed by luck; its neighbours will not.
    marginal_error: float = 1 / 16

    # Relations are tested between a point and a companion this share of the range away.
    nudge: float = 2.0**-20
    relation_slack: float = 1e-12  # of the value: the rounding of stored literals is no breach
    exponent_tolerance: float = 1e-4
    jump_factor: float = 1000  # a jump stands this far above the steps beside it

    # A measured signal is loud at this many times its calibrated scale, and never under its own floor.
    loud_factor: float = 1000
    loud_numerical: float = 0.05
    loud_differential: float = 1e-6
    loud_strength: float = 0.7
    anomaly_risk: float = 0.75

    # Quiet samples needed for TRUSTED: for the whole domain. 64 quiet samples leave a
    # failing share over 5% about one chance in 25 of going unseen.
    sampled_density: float = 64
    spare_samples: float = 0.75  # so that only a cell under 1/256 of the domain gets by with one
    proved_density: float = 8
    scattered_minimum: float = 24  # beside failures that come and go from one float to the next
    unjudged_share: float = 0.2  # of a TRUSTED cell's samples, at the most
    excluded_minimum: float = 8  # samples, all ruled out, where there is no enclosure to ask
    # A cell is where a needle hides once this many cuts in a row have proved only its sibling.
    cornered_after: float = 5


# With three digits or fewer there is little room between ordinary rounding and a ruined result.
_FEW_DIGITS = Policy(estimate_safety=4, marginal_error=1 / 2, jump_factor=30, loud_differential=0.25)
POLICIES: dict[str, Policy] = {
    "f64": Policy(),
    "f32": Policy(
        relative_error=1e-3, negligible_error=1e-5, nudge=2.0**-9, relation_slack=1e-6, loud_differential=0.05
    ),
    "f16": replace(
        _FEW_DIGITS,
        relative_error=0.05,
        conditioning_factor=FORMATS["f16"].conditioning_factor,
        negligible_error=2e-3,
        nudge=2.0**-5,
        relation_slack=4e-3,
    ),
    "bf16": replace(
        _FEW_DIGITS,
        relative_error=0.2,
        conditioning_factor=FORMATS["bf16"].conditioning_factor,
        negligible_error=0.02,
        nudge=2.0**-4,
        relation_slack=0.03,
    ),
}
