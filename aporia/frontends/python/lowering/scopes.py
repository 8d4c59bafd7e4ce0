"""Fits the lifter's registers to A-IR's rule that nothing is read outside the block that defines it."""

from collections import defaultdict
from collections.abc import Sequence

from aporia.frontends.python.lowering.tree import Block, Node, around, readers_in


class Scopes:
    """Decides for each variable whether it is the value of a branch, or else where the copy that holds it stands."""

    def __init__(self, root: Block, truths: set[int], preferred: Sequence[int]) -> None:
        """`truths` are the registers that hold truth values. `preferred` variables get a branch's one value first."""
        self.truths = truths
        self.given_by: dict[Node, int] = {}  # the variable that each of these branches gives
        self.declared_before: dict[Node, list[int]] = defaultdict(list)
        self.exports = self._export(root)
        readers = readers_in(root)
        setters: dict[int, list[Node]] = defaultdict(list)
        for node in root.walk():
            if node.kind == "set" and node.target is not None:
                setters[node.target].append(node)
        first = {self.exports.get(register, register) for register in preferred}
        for variable in sorted(setters, key=lambda variable: (variable not in first, variable in truths)):
            self._place(variable, setters[variable], readers[variable])

    def _export(self, root: Block) -> dict[int, int]:
        """Gives a variable to each register that is read outside its block."""
        readers = readers_in(root)
        exports: dict[int, int] = {}
        for node in list(root.walk()):
            if node.kind not in ("constant", "operation", "select") or node.target is None:
                continue
            outside = [
                reader
                for reader in readers[node.target]
                if reader.block is not node.block and node.block not in reader.block.chain()
            ]
            if not outside:
                continue
            # The lifter's registers count up from 0.
            exports[node.target] = variable = -1 - len(exports)
            if node.target in self.truths:
                self.truths.add(variable)
            setter = Node("set", None, variable, [node.target], block=node.block)
            node.block.nodes.insert(node.block.nodes.index(node) + 1, setter)
            for reader in outside:
                reader.reads = [variable if register == node.target else register for register in reader.reads]
        return exports

    def _place(self, variable: int, setters: list[Node], readers: list[Node]) -> None:
        home = around(node.block for node in (*setters, *readers))
        holders = {_within(home, setter) for setter in setters}
        first = _within(home, setters[0])
        branches = self._branches(home, setters) if len(holders) == 1 else None
        if branches and all(_within(home, reader) is not first for reader in readers):
            self.given_by.update(dict.fromkeys(branches, variable))
        elif first.kind != "set":
            self.declared_before[first].append(variable)

    def _branches(self, home: Block, setters: list[Node]) -> set[Node] | None:
        """Those between the setters and their home, if each is free to give one value from each arm."""
        holder_in: dict[Block, Node] = {}
        for node in setters:
            while node.block is not home:
                if holder_in.setdefault(node.block, node) is not node:
                    return None
                node = node.block.owner
                if node.kind != "branch" or node in self.given_by:
                    return None
        return {block.owner for block in holder_in if block.owner}


def _within(block: Block, node: Node) -> Node:
    """The node of this block that holds the given one."""
    while node.block is not block:
        node = node.block.owner
    return node
