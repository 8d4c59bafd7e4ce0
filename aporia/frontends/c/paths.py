"""Follows both ways of a condition that depends on the inputs, and merges the memories where paths meet.

A path that jumps (by `return`, `break`, `goto` or to a `case`) waits under a key until its destination is reached. Its
block stays open meanwhile, so a join can still add the assignments that carry its values out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from aporia.frontends.c.memory import MIXED, Addressing
from aporia.frontends.c.values import (
    FALSE,
    TRUE,
    Address,
    Content,
    Either,
    MaybeSet,
    Memory,
    Number,
    Pointer,
    Single,
    split,
)
from aporia.frontends.c.writing import Block, Ended
from aporia.frontends.python.guest.lifting.instructions import If
from aporia.ir.formats import Precision
from aporia.outside.answers import Checkpoint


class Path(NamedTuple):
    block: Block  # it stands at the end of this
    memory: Memory


class Paths(Addressing):
    def __init__(self, precision: Precision, inputs: int, checkpoint: Checkpoint) -> None:
        super().__init__(precision, inputs, checkpoint)
        self.waiting: list[tuple[object, Path]] = []

    @property
    def path(self) -> Path:
        return Path(self.block, self.memory)

    def follow(self, path: Path, run: Callable[[], object]) -> list[Path]:
        """Where the path stands afterwards; nowhere, if it has ended or jumped."""
        self.block, self.memory = path
        place, calls = self.place, self.calls
        try:
            run()
        except Ended:
            return []
        finally:
            self.place, self.calls = place, calls
        return [self.path]

    def fork(self, condition: Number) -> tuple[Path, Path]:
        then, otherwise = Block(self.block), Block(self.block)
        self.spend(len(self.memory) // 50)
        self.write(If(self.truth_register(condition), then.code, otherwise.code, self.here()))
        return Path(then, dict(self.memory)), Path(otherwise, dict(self.memory))

    def branch(self, condition: Number, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        if condition.is_fixed:
            (then if condition.fixed else otherwise)()
            return
        paths = self.fork(condition)
        self.join([*self.follow(paths[0], then), *self.follow(paths[1], otherwise)])

    def jump(self, key: object) -> None:
        self.waiting.append((key, self.path))
        raise Ended

    def taken(self, key: object) -> list[Path]:
        """The paths that wait under the key, which then wait no more."""
        found = [path for each, path in self.waiting if each is key]
        self.waiting = [pair for pair in self.waiting if pair[0] is not key]
        return found

    def arrive(self, key: object, paths: Sequence[Path]) -> None:
        """Goes on with these paths, and with those that wait under the key."""
        self.join([*self.taken(key), *paths])

    def join(self, paths: Sequence[Path], home: Block | None = None) -> None:
        """Goes on with all of them as one, in the innermost block that holds them or else in `home`."""
        if not paths:
            raise Ended
        if len(paths) == 1 and home in (None, paths[0].block):
            self.block, self.memory = paths[0]
            return
        if home is None:
            levels = zip(*(path.block.chain for path in paths), strict=False)
            home = [level[0] for level in levels if len(set(level)) == 1][-1]
        self.block, self.memory = home, self.merged(paths)
        for path in paths:
            for block in path.block.chain[len(home.chain) :]:
                block.is_leaky = True
        if home.is_leaky or any(home in path.block.chain for _, path in self.waiting):
            # Other paths come through here too, on their way to somewhere else.
            with self.implicit():
                self.block = self.fork(self.flag_of(paths))[0].block

    def flag_of(self, paths: Sequence[Path]) -> Number:
        """Whether a run took one of them."""
        flag = self.flag()
        for path in paths:
            self.assign(flag, TRUE, path.block)
        return flag

    def merged(self, paths: Sequence[Path]) -> Memory:
        cells = {cell: None for path in paths for cell in path.memory}
        self.spend(len(cells) // 10)
        memory: Memory = {}
        for cell in cells:
            contents = [self.content(cell, path.memory) for path in paths]
            is_same = all(each is contents[0] or each == contents[0] for each in contents)
            memory[cell] = contents[0] if is_same else self._merged_content(contents, paths)
        return memory

    def _merged_content(self, contents: Sequence[Content], paths: Sequence[Path]) -> Content:
        parts = [split(each) for each in contents]
        having = [(value, path) for (value, _), path in zip(parts, paths, strict=True) if value is not None]
        value = self._merged_value([each for each, _ in having], [path for _, path in having])
        is_set = self._merged_number([each for _, each in parts], paths, is_truth=True)
        return value if is_set == TRUE else MaybeSet(value, is_set)

    def _merged_value(self, values: Sequence[Single], paths: Sequence[Path]) -> Single:
        first = values[0]
        if all(each == first for each in values):
            return first
        numbers = [each for each in values if isinstance(each, Number)]
        if len(numbers) == len(values):
            is_truth = all(each.is_truth or (each.is_fixed and 0 <= each.lo <= 1) for each in numbers)
            return self._merged_number(numbers, paths, is_truth)
        pointers = [each for each in values if isinstance(each, Address | Either)]
        if len(pointers) < len(values):
            return MIXED
        addresses = [each for each in pointers if isinstance(each, Address)]
        if len(addresses) == len(values) and len({replace(each, index=FALSE) for each in addresses}) == 1:
            return replace(addresses[0], index=self._merged_number([each.index for each in addresses], paths))
        chosen: Pointer = pointers[0]
        for pointer, path in zip(pointers[1:], paths[1:], strict=True):
            chosen = Either(self.flag_of([path]), pointer, chosen)
        return chosen

    def _merged_number(self, numbers: Sequence[Number], paths: Sequence[Path], is_truth: bool = False) -> Number:
        if all(each == numbers[0] for each in numbers):
            return numbers[0]
        lo, hi = min(each.lo for each in numbers), max(each.hi for each in numbers)
        variable = self.variable(numbers[0].type, lo, hi, is_truth)
        for number, path in zip(numbers, paths, strict=True):
            self.assign(variable, number, path.block)
        return variable
