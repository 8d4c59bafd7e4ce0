"""Shares out the lanes among the families, by what each has lately gained per evaluation (UCB).

A uniform choice scores the same on the benchmarks, so these numbers are not worth tuning.
"""

import math
import random

from aporia.records import record

# Per round. What paid off while the search was finding regions says little about mapping them.
DISCOUNT = 0.9
# In evaluations. One long task that came to nothing must not bench its family for the rest of the campaign.
MEMORY = 20
CURIOSITY = 0.35
RANDOM_SHARE = 0.05
# Added in each round, so that a family which has been idle drifts back to an even record.
IDLE_GAIN, IDLE_COST = 0.05, 0.1


@record(frozen=False)
class _Yield:
    gain: float = 1.0  # one imagined success, so that every family is tried
    cost: float = 1.0
    in_flight: float = 0.0


class Bandit:
    def __init__(self, names: list[str], chance: random.Random) -> None:
        self._arms = {name: _Yield() for name in names}
        self._chance = chance

    def choose(self, names: list[str]) -> str:
        if self._chance.random() < RANDOM_SHARE:
            return self._chance.choice(names)
        total = math.log(2 + sum(arm.cost + arm.in_flight for arm in self._arms.values()))

        def bound(name: str) -> float:
            arm = self._arms[name]
            return arm.gain / arm.cost + CURIOSITY * math.sqrt(total / (arm.cost + arm.in_flight))

        return max(names, key=bound)

    def charge(self, name: str, cost: int) -> None:
        self._arms[name].in_flight += cost

    def settle(self, name: str, cost: int, gain: float) -> None:
        """A task has ended. It cannot have gained more than each of its evaluations being as good as can be."""
        arm = self._arms[name]
        arm.in_flight -= cost
        arm.cost += cost
        arm.gain += min(gain, cost)

    def age(self) -> None:
        for arm in self._arms.values():
            kept = min(DISCOUNT, MEMORY / arm.cost)
            arm.gain, arm.cost = arm.gain * kept + IDLE_GAIN, arm.cost * kept + IDLE_COST
