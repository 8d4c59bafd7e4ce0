"""The lifter's instructions as a tree that can be tidied: what is not needed goes, and the rest moves where it fits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Node:
    kind: str  # as in `guest/lifting/program.py`; a "select" has arms too, and each ends in a "give" of its value
    origin: int | None
    target: int | None = None
    reads: list[int] = field(default_factory=list)
    detail: Any = None  # a constant's value, an operator, or an error
    blocks: list["Block"] = field(default_factory=list)
    block: Any = None  # that it stands in


class Block:
    def __init__(self, nodes: list[Node], owner: Node | None = None) -> None:
        self.nodes = nodes
        self.owner = owner
        for node in nodes:
            node.block = self

    def chain(self) -> list["Block"]:
        """From the outermost block to this one."""
        return [*self.owner.block.chain(), self] if self.owner else [self]

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()


def around(blocks: Iterable[Block]) -> Block:
    """The innermost block that holds them all."""
    chains = [block.chain() for block in set(blocks)]
    shared: list[Block] = [level[0] for level in zip(*chains, strict=False) if len(set(level)) == 1]
    return shared[-1]


def readers_in(root: Block) -> dict[int, list[Node]]:
    readers: dict[int, list[Node]] = defaultdict(list)
    for node in root.walk():
        for register in node.reads:
            readers[register].append(node)
    return readers


def tidied(code: Sequence[Sequence[Any]], results: Sequence[int], keeps_arms: bool) -> Block:
    """The last node is an "end" that reads the results."""
    root = Block([*_read(code), Node("end", None, reads=list(results))])
    _drop_unneeded(root, keeps_arms)
    _sink(root, readers_in(root))
    if keeps_arms:
        for node in [node for node in root.walk() if node.kind == "select" and not _selects_code(node)]:
            node.origin = None
    return root


def _selects_code(select: Node) -> bool:
    """Whether an arm computes something that is written elsewhere, as in `np.where(x > 0, np.log(x), 0)`."""
    inside = (node for block in select.blocks for node in block.walk())
    return any(node.kind == "operation" and node.origin not in (None, select.origin) for node in inside)


def _read(code: Sequence[Sequence[Any]]) -> list[Node]:
    nodes = []
    for instruction in code:
        match instruction:
            case ["constant", target, value, origin]:
                nodes.append(Node("constant", origin, target, detail=value))
            case ["operation", target, operator, operands, origin]:
                nodes.append(Node("operation", origin, target, list(operands), operator))
            case ["set", target, source, origin]:
                nodes.append(Node("set", origin, target, [source]))
            case ["guard", error, condition, value, origin]:
                nodes.append(
                    Node("guard", origin, None, [condition, *([] if value is None else [value])], (error, True))
                )
            case ["select", target, condition, then, otherwise, origin]:
                arms = [[Node("give", None, reads=[value])] for value in (then, otherwise)]
                nodes.append(_holding(Node("select", origin, target, [condition]), arms))
            case ["loop", count, going, body, origin]:
                nodes.append(
                    _holding(Node("loop", origin, None, [count, *([] if going is None else [going])]), [_read(body)])
                )
            case ["branch", condition, then, otherwise, origin]:
                nodes += _branch(condition, _read(then), _read(otherwise), origin)
    return nodes


def _holding(node: Node, blocks: list[list[Node]]) -> Node:
    node.blocks = [Block(nodes, node) for nodes in blocks]
    return node


def _branch(condition: int, then: list[Node], otherwise: list[Node], origin: int | None) -> list[Node]:
    """`if c: raise` is a guard on the condition itself, and what follows need stand in no arm."""
    for raising, other, holds in ((otherwise, then, True), (then, otherwise, False)):
        if _only_raises(raising):
            guard = raising[-1]
            return [Node("guard", guard.origin, None, [condition, *guard.reads[1:]], (guard.detail[0], holds)), *other]
    return [_holding(Node("branch", origin, None, [condition]), [then, otherwise])]


def _only_raises(nodes: list[Node]) -> bool:
    if len(nodes) < 2 or nodes[-1].kind != "guard" or nodes[-2].target != nodes[-1].reads[0]:
        return False
    return nodes[-2].detail is False and all(node.kind in ("constant", "operation", "select") for node in nodes[:-1])


def _drop_unneeded(root: Block, keeps_arms: bool) -> None:
    writers: dict[int | None, list[Node]] = defaultdict(list)
    for node in root.walk():
        writers[node.target].append(node)
    # A loop may never end, so it is needed even if its values are not.
    pending = [node for node in writers[None] if node.kind in ("guard", "loop", "end")]
    if keeps_arms:
        pending += [node for node in writers[None] if node.kind == "branch"]
    needed: set[Node] = set()
    while pending:
        if (node := pending.pop()) not in needed:
            needed.add(node)
            pending += [writer for register in node.reads for writer in writers.pop(register, ())]
            pending += [node.block.owner] if node.block.owner else []
            pending += [block.nodes[-1] for block in node.blocks] if node.kind == "select" else []
    for block in [root, *(block for node in needed for block in node.blocks)]:
        block.nodes = [node for node in block.nodes if node in needed]


def _sink(block: Block, readers: dict[int, list[Node]]) -> None:
    """Moves into an arm of a selection what only that arm reads.

    In `np.where(x > 0, np.log(x), 0)` the logarithm then stands where it is known that x > 0.
    """
    staying = []
    for node in reversed(block.nodes):
        home = block
        if node.kind in ("constant", "operation", "select") and node.target is not None:
            for inner in around(reader.block for reader in readers[node.target]).chain():
                if inner.owner and inner.owner.block is home and inner.owner.kind == "select":
                    home = inner
        elif node.kind in ("branch", "loop"):
            for inner in node.blocks:
                _sink(inner, readers)
        if home is block:
            staying.append(node)
        else:
            home.nodes.insert(0, node)
            node.block = home
    block.nodes = staying[::-1]
