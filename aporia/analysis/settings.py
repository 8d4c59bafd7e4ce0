"""What a user can ask of a campaign."""

import math
from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING

from aporia.errors import SettingsError
from aporia.records import record

# `--help` shows the defaults, and must not wait for the engine.
if TYPE_CHECKING:
    from aporia.ir.model import Target

STRATEGIES = ("adaptive", "stratified", "random")
BACKENDS = ("auto", "scalar", "batch", "native", "opencl")
TARGETS: "tuple[Target, ...]" = ("strict", "fma", "fast")
CHANNELS = ("physical", "behavioral", "sensitivity", "numerical", "differential")

DEFAULT_BUDGET = 10_000
DEFAULT_OUTSIDE_BUDGET = 640
# Every observation is kept in memory, at a few hundred bytes each.
BUDGET_LIMIT = 1_000_000
# Under a time limit, lifting a function and explaining its findings may each take as long as the search, or this long.
LEAST_STAGE_SECONDS = 20.0


@record
class Settings:
    budget: int | None = None  # None: the default, which is smaller for outside code
    seed: int = 1
    strategy: str = "adaptive"
    prove: bool = True
    minimise: bool = True
    backend: str = "auto"
    time: float | None = None  # seconds after which the search stops
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # narrows inputs; equal bounds pin one
    max_unknown: float = 0.5
    require_proved: bool = False
    ablate: tuple[str, ...] = ()  # channels that are paid for but not heard
    target: "Target" = "strict"
    device: str = ""  # part of the name of an OpenCL device; empty for the first GPU, or else the first of any kind

    def __post_init__(self) -> None:
        if self.budget is not None and not (isinstance(self.budget, int) and 1 <= self.budget <= BUDGET_LIMIT):
            raise SettingsError(f"the budget must be a whole number from 1 to {BUDGET_LIMIT}, not {self.budget}")
        if not isinstance(self.seed, int) or self.seed < 0:
            raise SettingsError(f"the seed must be a whole number, 0 or more, not {self.seed}")
        if self.time is not None and not 0 < self.time < math.inf:
            raise SettingsError(f"the time must be a positive number of seconds, not {self.time}")
        if not 0 <= self.max_unknown <= 1:
            raise SettingsError(f"max-unknown is a share from 0 to 1, not {self.max_unknown}")
        _check_choice("strategy", self.strategy, STRATEGIES)
        _check_choice("back end", self.backend, BACKENDS)
        _check_choice("target", self.target, TARGETS)
        for channel in self.ablate:
            _check_choice("channel", channel, CHANNELS)


def _check_choice(what: str, value: str, known: tuple[str, ...]) -> None:
    if value not in known:
        raise SettingsError(f"there is no {what} {value!r}; choose from {', '.join(known)}")
