"""What repairs ask of a language whose functions can be called: to try a change as the function's callers would."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from aporia.ir.model import Model
from aporia.source.sources import Sources

# `kind`: it breaks only for another kind of argument. `warning`: it only warns where it did not.
# `untried`: the calls could not be made, so nothing is known.
BreakageKind = Literal["value", "kind", "warning", "untried"]

# The exact results of a model at some points; NaN where there is none.
Exact = Callable[[Model, Sequence[Sequence[float]], Callable[[], None]], list[list[float]]]


class Breakage(NamedTuple):
    kind: BreakageKind
    text: str  # the call, what it gave, and what it would give


class CallReport(NamedTuple):
    breakages: tuple[Breakage, ...] = ()
    calls: int = 0  # how many were made of each version
    varied: tuple[str, ...] = ()  # the parameters and globals that were given other values
    kinds: tuple[str, ...] = ()  # the kinds of argument that the old version took
    skipped: tuple[str, ...] = ()  # what could not be varied, each with the reason
    contracts: int = 0  # how many other contracts or models reach the edited code, and were tried


class Callers(Protocol):
    def try_change(
        self, changed: Sources, points: Sequence[Sequence[float]], checkpoint: Callable[[], None]
    ) -> CallReport:
        """Calls the old and the new version at these points, and with all manner of other arguments."""

    def close(self) -> None:
        """Leave nothing running."""
