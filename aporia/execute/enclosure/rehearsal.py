"""Trial passes of loops, from states that are only supposed."""

from collections.abc import Mapping, Sequence

import numpy as np

from aporia.execute.arrays import stored
from aporia.execute.enclosure import graph
from aporia.execute.enclosure.boxes import BoxDomain, Numbering
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.execute.plan import Plan
from aporia.execute.walk.domain import Action
from aporia.execute.walk.walker import Walker
from aporia.ir.model import Block, Loop, Register


class Rehearsal:
    """Runs the bodies of loops apart from the real run, so that the rules which they break are not held against it."""

    def __init__(self, plan: Plan, numbering: Numbering, work_cap: int, checkpoint: Checkpoint) -> None:
        self.plan, self.domain = plan, BoxDomain(plan, work_cap)
        self.domain.numbering = numbering
        self._checkpoint = checkpoint
        self._walker = Walker(plan, self.domain, checkpoint, self.domain.registers)
        self._prepared: dict[int, tuple[Block, list[Action]]] = {}

    def run(self, loop: Loop, body: Block, values: dict[Register, Interval], lanes: int) -> Sequence[Interval]:
        """The registers after it, which the next run overwrites."""
        self._checkpoint()
        if id(body) not in self._prepared:
            self._prepared[id(body)] = body, self._walker.prepare(body, loop, loop.until)
        self.domain.reset(lanes)
        self._walker.reset(lanes, 0)
        self._walker.assign(values)
        for action in self._prepared[id(body)][1]:
            action()
        return self.domain.registers

    def leaf(self, ends: Floats, nan: Bools | None = None) -> Interval:
        """A value with no past. A float between these ends stays between them when they are rounded to the nearest."""
        rounded = stored(ends, self.plan.format).astype(self.plan.float_type)
        return self.domain.forgotten(Interval(rounded, np.zeros(ends.shape[1], np.bool_) if nan is None else nan))

    def rebuilt(self, root: Interval, leaves: Mapping[int, Interval]) -> Interval | None:
        """The same formula of other values, which replace the nodes with these identities. None if it reads more."""
        made: dict[Interval, Interval] = {}
        for node in graph.ancestry([root], lambda each: () if each.identity in leaves else each.operands):
            if node.identity in leaves:
                made[node] = leaves[node.identity]
            elif node.operation:
                made[node] = self.domain.operation(node.operation)(*(made[each] for each in node.operands))
            elif node.name == "select":
                made[node] = self.domain.merge(*(made[each] for each in node.operands))
            else:
                return None
        return made[root]
