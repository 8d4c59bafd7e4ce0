"""The box that holds a fault's witnesses, on the inputs that matter to it."""

from collections.abc import Sequence

from aporia.evidence.space import Space
from aporia.execute.executor import Floats
from aporia.findings.finding import Box
from aporia.findings.model_text import roundest
from aporia.findings.region.condition import Condition
from aporia.ir.model import Model

# A face is put at a round number, up to this share of the box's width beyond the last witness.
SLACK = 0.02
# A gap at the end of a range counts when it is this many times the usual one between witnesses: 1 in 50 by chance.
GAPS = 4
# Witnesses lie in clusters, so however many there are, they count as no more than this many.
MOST_COUNTED = 40


def box_around(
    model: Model, space: Space, failing: Floats, passing: Floats, condition: Condition, inputs: Sequence[int]
) -> Box:
    """`inputs` are those that can bear on the fault. A condition, if there is one, knows better."""
    limits = [limit for clause in condition for limit in clause]
    least, greatest, box = failing.min(axis=0), failing.max(axis=0), {}
    named = {index for limit in limits for index in limit.formula.inputs}
    is_all_inputs = bool(limits) and all(limit.axis is not None for limit in limits)
    counted = min(len(failing), MOST_COUNTED)
    for index in (index for index in inputs if index in named or not limits):
        axis, lo, hi = space.axes[index], float(least[index]), float(greatest[index])
        if is_all_inputs:
            own = [next((limit for limit in clause if limit.axis == index), None) for clause in condition]
            stretches = [limit.within(axis) if limit else (axis.lo, axis.hi) for limit in own]
            ends = [min(lo, *(start for start, _ in stretches)), max(hi, *(end for _, end in stretches))]
        else:
            start, end = axis.extent(lo, hi)
            chance = max(GAPS / counted * (end - start), SLACK * (end - start))
            slack = SLACK * hi - SLACK * lo
            ends = [
                axis.snap(roundest(lo - min(slack, SLACK * lo if axis.log else slack), lo, lo))
                if start > chance and (passing[:, index] < lo).any()
                else axis.lo,
                axis.snap(roundest(hi, hi + slack, hi))
                if 1 - end > chance and (passing[:, index] > hi).any()
                else axis.hi,
            ]
        if ends != [axis.lo, axis.hi]:
            box[model.inputs[index].name] = min(ends[0], lo), max(ends[1], hi)
    return box
