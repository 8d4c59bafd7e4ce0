"""Memory of pure functions across compilations."""

from collections.abc import Callable
from typing import Generic, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

# New entries after which whatever has not been asked for since the last time is dropped: this many, or as many
# as the text has lines. A keystroke asks only for what it changed, so the rest must outlast many.
GENERATION = 300

_upkeep: list[tuple[Callable[[int], None], Callable[[], None]]] = []


class Memo(Generic[*Arguments, Result]):
    """Remembers a pure function's results.

    An LRU cache would need a fixed size: too small and a long file never hits, too large and memory grows for
    thousands of edits. Two generations hold about as much as the open files need.
    """

    def __init__(self, function: Callable[[*Arguments], Result]) -> None:
        self.function = function
        self.young: dict[tuple[*Arguments], Result] = {}
        self.old: dict[tuple[*Arguments], Result] = {}
        self.misses = 0
        _upkeep.append((self.age, self.clear))

    def __call__(self, *arguments: *Arguments) -> Result:
        result = self.young.get(arguments)
        if result is None:
            result = self.old.pop(arguments, None)
            if result is None:
                result = self.function(*arguments)
                self.misses += 1
            self.young[arguments] = result
        return result

    def age(self, generation: int) -> None:
        if self.misses > generation:
            self.old, self.young, self.misses = self.young, {}, 0

    def clear(self) -> None:
        self.old, self.young, self.misses = {}, {}, 0


class ChunkMemo(Memo[*Arguments, Result]):
    """For results that each stand for dozens of lines or more: a text has few, and they are large."""

    def age(self, generation: int) -> None:
        super().age(max(GENERATION, generation // 8))


def hints() -> dict[int, str]:
    """A table that only saves time. It is emptied with the memos, and when it has grown far beyond the text."""
    table: dict[int, str] = {}

    def age(generation: int) -> None:
        if len(table) > generation:
            table.clear()

    _upkeep.append((age, table.clear))
    return table


def age_memos(lines: int) -> None:
    """Called between the reading of a text and its check, so that nothing either needs is dropped halfway."""
    for age, _ in _upkeep:
        age(max(GENERATION, lines))


def clear_memos() -> None:
    for _, clear in _upkeep:
        clear()
