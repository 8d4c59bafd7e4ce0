"""When a register's value is no longer needed, so that a long model holds only a few values at a time."""

from collections.abc import Collection, Iterator

from aporia.execute.plan import read, written
from aporia.ir.model import Block, Branch, Copy, Operation, Register

# Values are dropped after this many instructions at a time, which costs next to nothing.
_STRETCH = 256


class Lifetimes:
    def __init__(self, returned: Collection[Register]) -> None:
        self.most_alive = 0  # of the blocks seen so far, constants and inputs apart
        self._alive = 0
        self._returned = frozenset(returned)

    def stretches(self, block: Block, read_after: Register | None) -> Iterator[tuple[Block, list[Register]]]:
        """The block in parts, each with those of the block's own registers that nothing touches afterwards.

        Blocks inside a part must be asked about before the next part is taken.
        """
        parts = [block[start : start + _STRETCH] for start in range(0, len(block), _STRETCH)]
        unfinished = _defined(block) - self._returned - {read_after}
        endings = []
        for part in reversed(parts):
            endings.append(ending := [register for register in read(part) | written(part) if register in unfinished])
            unfinished.difference_update(ending)
        for part, ending in zip(parts, reversed(endings), strict=True):
            self._alive += len(_defined(part))
            self.most_alive = max(self.most_alive, self._alive)
            yield part, ending
            self._alive -= len(ending)


def _defined(block: Block) -> set[Register]:
    return {instruction.target for instruction in block if isinstance(instruction, Operation | Copy | Branch)}
