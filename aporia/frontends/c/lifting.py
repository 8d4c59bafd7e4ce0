"""Lifts a C function to instructions: a partial evaluator over its tree, with C's own meaning.

What does not depend on an input is computed here, and what does is written down. A construct is modelled wholly or
refused, and a refusal ends only its own path. Each class adds to the one before it: `Writer`, `Arithmetic`,
`Addressing`, `Paths`, `Expressions`, `Statements`.
"""

import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from aporia.frontends.c.expressions import TooDeep
from aporia.frontends.c.signature import Passed, Signature
from aporia.frontends.c.statements import Statements
from aporia.frontends.c.tree import DOUBLE, FLOAT, LONG, CType, Symbol
from aporia.frontends.c.values import (
    NULL,
    TRUE,
    Address,
    Content,
    Number,
    Opaque,
    Storage,
    Value,
    fixed,
    split,
    zero_of,
)
from aporia.frontends.python.guest.lifting.instructions import Listing, Named, NotLifted
from aporia.frontends.real import NOT_LIFTED, UNDEFINED
from aporia.ir.formats import Precision
from aporia.ir.model import Input
from aporia.ir.unwritten import flag_of
from aporia.outside.answers import Checkpoint, is_whole
from aporia.records import record

# Each level of the user's calls, blocks and expressions takes several frames of the lifter's.
_RECURSION_LIMIT = 6000


@record
class Lifting:
    listing: Listing | NotLifted  # its `sources` are left for the caller to fill in
    written: dict[str, int]  # how many cells the function writes behind each pointer, as far as that was seen
    approximated: dict[str, str]  # the operation behind each library function that it calls
    statics: list[Symbol]  # whose initial values it uses
    unwritten: list[str]  # the results that some path may leave unwritten


def lift(
    signature: Signature,
    inputs: Sequence[Input],
    precision: Precision,
    defined: Callable[[Symbol], Symbol | None],
    wraps: bool,
    checkpoint: Checkpoint,
) -> Lifting:
    """A static that the function writes may differ at the next call, so it is lifted again with that unknown."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    changing: set[Symbol] = set()
    cuts_recursion = False
    while True:
        lifter = _Lifter(signature, inputs, precision, checkpoint, defined, changing)
        lifter.wraps, lifter.cuts_recursion = wraps, cuts_recursion
        try:
            listing: Listing | NotLifted = lifter.listing()
        except NotLifted as refusal:
            if isinstance(refusal, TooDeep) and not cuts_recursion:
                cuts_recursion = True
                continue
            listing = refusal
        except RecursionError:
            listing = NotLifted("it is nested too deeply to follow")
        changed = {symbol for symbol, storage in lifter.statics.items() if storage in lifter.written}
        if changed <= changing:
            statics = [symbol for symbol in lifter.statics if symbol not in changing and not symbol.is_system]
            return Lifting(listing, lifter.written_by_name(), lifter.approximated, statics, list(lifter.flags))
        changing |= changed


class _Lifter(Statements):
    def __init__(
        self,
        signature: Signature,
        inputs: Sequence[Input],
        precision: Precision,
        checkpoint: Checkpoint,
        defined: Callable[[Symbol], Symbol | None],
        changing: Collection[Symbol],
    ) -> None:
        super().__init__(precision, len(inputs), checkpoint, defined, changing)
        self._signature, self._inputs = signature, inputs
        self._pointees: dict[str, Storage] = {}
        self._results: list[Named] = []
        self.flags: dict[str, Named] = {}  # whether a result was written, for each that may not be

    def listing(self) -> Listing:
        symbol = self._signature.function.symbol
        assert symbol
        self.place = symbol.place
        if not self.follow(self.path, self._run):
            if self.refusal:
                raise self.refusal
            # It fails at every input, so its results are never read.
            self.block, names = self.root, self._signature.results(self.written_by_name())
            self._results = [Named(each.name, self.register(0), self.origin()) for each in names]
        errors, origins = list(self.errors), list(self.origins)
        results = [*self._results, *self.flags.values()]
        return Listing(symbol.name, symbol.place, self.root.code, results, self.named, self.truths, errors, origins, {})

    def written_by_name(self) -> dict[str, int]:
        return {name: self.written.get(storage, 0) for name, storage in self._pointees.items()}

    def _run(self) -> None:
        value = self.call(self._signature.function, [self._argument(each) for each in self._signature.parameters])
        returned = value if isinstance(value, tuple) else (value,)
        for name, owner, cell in self._signature.results(self.written_by_name()):
            if owner is None:
                number = self.number(self.definite(returned[cell], Storage(name, DOUBLE)))
            else:
                found, is_set = split(self.content((self._pointees[owner.name], cell)))
                if value == () and owner.is_open and self.written[self._pointees[owner.name]] == 1:
                    # With no status to return, it cannot tell its caller that there is no result.
                    self.require(is_set, UNDEFINED, f"`{owner.name}` is left unset")
                if not owner.columns and (is_set != TRUE or self.refusal):  # a refused path may not write it
                    self.flags[name] = Named(flag_of(name), self.register(is_set), self.origin())
                zero = zero_of(owner.type.leaves[cell][1])
                with self.implicit():
                    number = self.select(is_set, self.number(found or zero), self.number(zero))
            self._results.append(Named(name, self.register(number), self.origin()))

    def _argument(self, passed: Passed) -> Value:
        if passed.is_null:
            return NULL
        unknown = f"it reads what `{passed.name}` points at, which has no range"
        if passed.is_pointer and passed.type.element is None:
            return Opaque(unknown)
        contents: list[Content] = [
            self._given(passed.columns[cell], leaf) if cell in passed.columns else None
            for cell, (_, leaf) in enumerate(passed.type.leaves if passed.columns or not passed.is_pointer else ())
        ]
        if passed.type.element is None:
            unknowns = (
                Opaque(f"it reads `{passed.cell_name(cell)}`, which has no range") for cell in range(len(contents))
            )
            values = tuple(content or other for content, other in zip(contents, unknowns, strict=True))
            return values if passed.type.is_aggregate else self.definite(values[0])
        self._pointees[passed.name] = storage = Storage(
            passed.name, passed.type, lambda: contents, unknown, passed.is_open
        )
        return Address(storage, passed.type.element, 0, passed.type.length)

    def _given(self, column: int, type: CType) -> Number:
        if column >= len(self._inputs):
            value = self._signature.constants[column - len(self._inputs)]
            return self.converted(fixed(value, LONG if type.kind != "float" and value % 1 == 0 else DOUBLE), type)
        spec = self._inputs[column]
        number = Number(FLOAT if self.precision == "f32" else DOUBLE, column)
        if type.kind != "float" and is_whole(spec):
            # The range spares tests for overflow and ends loops, so nothing is said of a point outside it.
            whole, reason = replace(number, type=LONG), f"`{spec.name}` is outside its range"
            number = self.within(whole, int(spec.lo), int(spec.hi), NOT_LIFTED, reason)
        return self.converted(number, type)
