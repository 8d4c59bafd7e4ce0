"""What the walker asks of a kind of number."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from aporia.execute.executor import Bools, Ints
from aporia.execute.walk.state import WalkState
from aporia.ir.model import Assume, Guard, Loop, Operation, Register, Require, Watch
from aporia.records import record

Value = TypeVar("Value")
Action = Callable[[], None]


class Domain(ABC, Generic[Value]):
    """A value holds one number or truth value for each lane, and is never changed once made."""

    @abstractmethod
    def constants(self, lanes: int) -> Sequence[Value]:
        """The plan's numbers, then its truths."""

    @abstractmethod
    def operation(self, operation: Operation) -> Callable[..., Value]:
        """The function of the operands that computes this instruction. Asked for once."""

    @abstractmethod
    def statement(self, statement: Require | Assume | Watch, loop: Loop | None, walker: WalkState) -> Action | None:
        """What to do at a statement whose innermost loop is `loop`. Asked for once."""

    @abstractmethod
    def verdict(self, truth: Value) -> bool | None:
        """The truth value, if all lanes agree on it."""

    @abstractmethod
    def outcomes(self, truth: Value) -> tuple[Bools, Bools]:
        """The lanes where it may hold, and those where it may not."""

    @abstractmethod
    def counts(self, count: Value) -> tuple[Ints, Ints]:
        """The fewest and the most passes that a count asks of each lane."""

    def narrow(self, truth: Value, outcome: bool, among: Iterable[Register]) -> dict[Register, Value]:
        """Tighter values for some of these registers, at the points where the truth value has this outcome."""
        return {}


class LaneDomain(Domain[Value]):
    """A domain whose lanes can part ways."""

    @abstractmethod
    def merge(self, truth: Value, then: Value, otherwise: Value) -> Value: ...

    @abstractmethod
    def take(self, values: Sequence[Value], positions: Ints) -> list[Value]:
        """Each value, in these lanes only."""

    @abstractmethod
    def gather(self, parts: Sequence[Value], positions: Ints, lanes: int) -> Value:
        """Undo `take`. The positions are those of the parts, end to end, and name every lane."""


@record
class FinishedPass(Generic[Value]):
    """Where a loop stands after a pass."""

    loop: Loop
    carried: Sequence[Register]
    before: Sequence[Value]  # what they held before the pass
    done: int
    fewest: Ints
    most: Ints
    pass_work: int


class Entry(NamedTuple):
    """What a domain makes of a loop, before its first pass."""

    leave: Action | None = None  # what to do once it has ended
    ends_by: Ints | None = None  # for each lane, a pass by which the test is sure to have ended it, or 0


class SetDomain(LaneDomain[Value]):
    """A domain whose lanes each stand for many points, so that one lane can go both ways."""

    @abstractmethod
    def guard(self, guard: Guard, walker: WalkState) -> Action:
        """What to do at a guard, which ends no lane here: its other points go on. Asked for once."""

    def enter(self, walker: WalkState, loop: Loop, carried: Sequence[Register], fewest: Ints, most: Ints) -> Entry:
        """Before a loop. It may widen the carried registers."""
        return Entry()

    @abstractmethod
    def detach(self, value: Value) -> Value:
        """The same set with no known tie to other values, which a later pass might not have."""

    @abstractmethod
    def review(self, walker: WalkState, progress: FinishedPass[Value]) -> Bools:
        """After a pass, the lanes where further passes reach no new state. May widen the carried registers."""
