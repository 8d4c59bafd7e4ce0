"""How a function gets its inputs and gives its results. The lifter and the real call both follow this."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from aporia.frontends.c.tree import CType, Node
from aporia.frontends.contracts import RESULT
from aporia.frontends.real import Argument, Refused
from aporia.ir.model import Input
from aporia.records import record
from aporia.source.numerals import number

# The elements behind a result pointer whose length is not declared.
OPEN_LENGTH = 1024


@record
class Passed:
    """One parameter. For a pointer, `type` is that of the array that it points into."""

    name: str
    type: CType
    columns: Mapping[int, int]  # for each cell that is given a number, the column of the row that holds it
    is_pointer: bool = False
    is_null: bool = False
    is_open: bool = False  # its length is not known
    is_single: bool = False  # it points at one value, which is named without an index

    @property
    def is_writable(self) -> bool:
        return self.is_pointer and not self.is_null and not is_constant(self.type)

    def cell_name(self, cell: int, is_single: bool = False) -> str:
        designator = self.type.leaves[cell][0]
        return self.name + spelled(designator.removeprefix("[0]") if is_single or self.is_single else designator)


class Result(NamedTuple):
    name: str
    owner: Passed | None  # None for what the function returns
    cell: int


@record
class Signature:
    """A row holds the inputs, and then the `constants` that are passed but not varied."""

    function: Node
    parameters: tuple[Passed, ...]
    constants: tuple[float, ...]

    def results(self, written: Mapping[str, int]) -> list[Result]:
        """What it returns, and then what it writes through pointers: up to so many cells of each, by its name."""
        outs = [each for each in self.parameters if each.is_writable and written.get(each.name)]
        stem = "returned" if any(each.name == RESULT for each in outs) else RESULT
        leaves = enumerate(self.function.type.leaves)
        found = [Result(stem + spelled(name), None, cell) for cell, (name, leaf) in leaves if leaf.is_number]
        for each in outs:
            assert each.type.element
            size = each.type.element.cells
            count = -(-written[each.name] // size) * size if each.is_open else each.type.cells
            named = replace(each, name=f"{each.name}_after") if each.columns else each
            cells = (cell for cell in range(count) if each.type.leaves[cell][1].is_number)
            found += (Result(named.cell_name(cell, each.is_open and count == size), each, cell) for cell in cells)
        return found


def is_constant(type: CType) -> bool:
    return type.is_const or (type.kind == "array" and type.element is not None and is_constant(type.element))


def is_result_pointer(type: CType) -> bool:
    return type.element is not None and not is_constant(type.element) and type.element.kind not in ("void", "function")


def signature_of(
    function: Node,
    inputs: Sequence[Input],
    passed_as: Sequence[str],
    arguments: Mapping[str, Argument],
    enumerators: Mapping[str, int],
) -> Signature:
    """Raises `Refused` if the contract does not fit the parameters."""
    owners = list(dict.fromkeys(_owner(spec) for spec in inputs))
    renamed = dict(zip(passed_as, owners, strict=False))
    parameters, constants = [], list[float]()
    for node in function.children[:-1]:
        assert node.symbol
        name = node.symbol.name
        own = {column: spec for column, spec in enumerate(inputs) if _owner(spec) == renamed.get(name, name)}
        shown = arguments[name]["shown"] if name in arguments else []
        try:
            numbers = [] if shown == "NULL" else list(_numbers(shown, enumerators))
            passed = _passed(name, node.type, own, range(len(numbers)), len(inputs) + len(constants))
            for cell, value in zip(() if own else passed.columns, numbers, strict=False):
                leaf = passed.type.leaves[cell][1]
                if leaf.kind != "float" and (value % 1 or not leaf.limits[0] <= value <= leaf.limits[1]):
                    raise Refused(f"`{name}` is set to {number(value)}, which no `{leaf.name}` holds")
        except Refused as refusal:
            raise Refused(str(refusal), node.symbol.place) from None
        parameters.append(replace(passed, is_null=passed.is_pointer and shown == "NULL"))
        constants += numbers
    return Signature(function, tuple(parameters), tuple(constants))


def _passed(name: str, type: CType, inputs: Mapping[int, Input], constants: range, first_constant: int) -> Passed:
    columns = list(inputs) or [first_constant + each for each in constants]
    has_fields = any("." in spec.name for spec in inputs.values())
    passed = Passed(name, type, {})
    if type.element is not None:
        element = type.element
        if element.kind in ("void", "function", "other"):
            if columns:
                raise Refused(f"`{name}` is a `{type.name}`, which can only be set to NULL")
            return replace(passed, type=CType("pointer"), is_pointer=True)
        length = 1 if has_fields else -(-len(columns) // element.cells)
        is_single = length == 1 and not any(spec.array for spec in inputs.values() if element.is_number)
        array = CType("array", element=element, length=type.length or length or OPEN_LENGTH)
        passed = Passed(name, array, {}, True, False, not (type.length or length), is_single and not type.length)
    cells = [cell for cell, (_, leaf) in enumerate(passed.type.leaves) if leaf.is_number]
    if has_fields:
        by_name = {passed.cell_name(cell).removeprefix(name): cell for cell in cells}
        fields = [spec.name.removeprefix(_owner(spec)) for spec in inputs.values()]
        for field in fields:
            if field not in by_name:
                raise Refused(f"`{name}` has no number `{name}{field}`")
        cells = [by_name[field] for field in fields]
    elif len(columns) != len(cells) and (columns or not passed.is_pointer):
        raise Refused(f"`{name}` is a `{type.name}`, which takes {len(cells)} numbers, not {len(columns)}")
    for cell, spec in zip(cells, inputs.values(), strict=False):
        leaf = passed.type.leaves[cell][1]
        if leaf.kind != "float" and spec.kind != "real" and not leaf.limits[0] <= spec.lo <= spec.hi <= leaf.limits[1]:
            raise Refused(f"the range of `{spec.name}` goes past {list(leaf.limits)}, which a `{leaf.name}` holds")
    return replace(passed, columns=dict(zip(cells, columns, strict=False)))


def _numbers(shown: Any, enumerators: Mapping[str, int]) -> Iterator[float]:
    if isinstance(shown, list | tuple):
        for each in shown:
            yield from _numbers(each, enumerators)
    elif isinstance(shown, int | float):
        yield float(shown)
    elif isinstance(shown, str) and shown in (known := {"false": 0, "true": 1, **enumerators}):
        yield known[shown]
    else:
        raise Refused(f"`{shown}` is no number, enumerator, list of those, or NULL")


def _owner(spec: Input) -> str:
    """The parameter that an input is, or is a part of."""
    return re.split(r"[.\[]", spec.name.lstrip("("))[0]


def spelled(designator: str) -> str:
    """As contracts write an element of a matrix."""
    return designator.replace("][", ", ")
