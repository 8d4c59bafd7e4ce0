"""What a run on boxes has shown of each."""

from functools import cached_property

import numpy as np

from aporia.execute.enclosure.intervals import Interval, finite
from aporia.execute.enclosure.proving import ProvingDomain
from aporia.execute.executor import Bools, Floats
from aporia.execute.walk.walker import Walker
from aporia.records import record


@record
class Enclosures:
    """One entry for each box. False always means "cannot tell"."""

    ends: Bools  # at every admitted point, nothing raises, loops end in time and results are finite
    rules: Bools  # [box, rule]: it holds at every admitted point
    fails: Bools  # every point is admitted, and breaks a rule, raises or has a result that is not finite
    excluded: Bools  # no point is admitted
    admitted: Bools  # every point is
    is_too_long: Bools  # a loop could be neither followed nor accelerated
    spreads: Floats  # [box, input]: its share of the blame for what is not proved; all 0 if that is not known

    @cached_property
    def holds(self) -> Bools:
        return self.ends & self.rules.all(axis=1)

    @cached_property
    def gave_up(self) -> Bools:
        """Smaller boxes will not help."""
        return self.is_too_long & ~self.holds & ~self.fails


def verdicts_of(domain: ProvingDomain, walker: Walker[Interval]) -> Enclosures:
    """Of the run that they have just made."""
    may_fail, must_fail = domain.may_raise.any(axis=0) | walker.halted, domain.must_break
    for result in walker.plan.model.results:
        must_be_finite, may_be_finite = finite(walker.registers[result.register]).ends
        may_fail, must_fail = may_fail | ~must_be_finite, must_fail | ~may_be_finite
    if walker.plan.loops:
        may_fail |= walker.unconverged.any(axis=1)
    spreads = np.zeros((len(may_fail), len(domain.inputs)))
    for index, value in enumerate(domain.inputs):
        spreads[:, index] = domain.tightener.spreads.get(value.identity, 0.0)
    return Enclosures(
        ~may_fail | walker.excluded,
        (~domain.may_break | walker.excluded).T,
        must_fail & ~domain.may_exclude & ~walker.halted,
        walker.excluded,
        ~domain.may_exclude,
        domain.overworked,
        spreads,
    )
