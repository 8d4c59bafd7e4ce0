"""What is shown among the code: units after names, and everything else at the end of a statement."""

from collections.abc import Collection, Mapping

from aporia.frontends.ap.semantics.symbols import Symbol
from aporia.frontends.ap.syntax import tree
from aporia.ide.bounds import Range
from aporia.ide.digest import Remark
from aporia.ide.results import Results
from aporia.ide.snapshot import Snapshot, extent
from aporia.records import record

_RANGE_MEANS = "It stays in this range for all inputs. The real values may fill less of it."
_ERROR_MEANS = " With each operation rounded as written, it ends within that error of its value in exact arithmetic."


@record
class Hint:
    line: int
    column: int
    label: str
    tooltip: str = ""  # Markdown
    is_unit: bool = False
    written: str = ""  # what to insert at its place to make it part of the text


def find_hints(
    snapshot: Snapshot, lines: range, kinds: Collection[str], ranges: Mapping[str, Range], results: Results | None
) -> list[Hint]:
    hints = []
    remarks = [remark for remark in results.remarks() if remark.kind in kinds] if results else []
    for symbol in snapshot.compilation.symbols.definitions:
        if symbol.kind not in ("let", "state") or symbol.type != "number":
            continue
        if symbol.statement.end_line < lines.start or symbol.span.line >= lines.stop:
            continue
        if "units" in kinds and symbol.unit and not _states_its_unit(snapshot, symbol):
            hints.append(Hint(*symbol.span.end, f": {symbol.unit}", is_unit=True, written=f" : {symbol.unit}"))
        found = ranges.get(symbol.name)
        is_constant = symbol.kind == "let" and symbol.constant is not None
        size = f"{' × '.join(map(str, symbol.shape))} elements" if symbol.shape else ""
        size = f"{symbol.name}: {size}".rstrip() if _is_one_of_several(snapshot, symbol) else size
        if "ranges" in kinds and found and found.says_anything and not is_constant:
            means = _RANGE_MEANS + _ERROR_MEANS * found.shows_error
            remarks.append(Remark("ranges", symbol.span, f"{size} {found}".lstrip(), means))
    taken = set()
    for remark in remarks:
        placed = snapshot.statement_before(remark.span)
        # One is enough for a statement, and a campaign's comes first.
        if placed and placed not in taken:
            taken.add(placed)
            hints.append(Hint(*extent(placed).end, remark.label, remark.tooltip))
    return sorted((hint for hint in hints if hint.line in lines), key=lambda hint: (hint.line, hint.column))


def _is_one_of_several(snapshot: Snapshot, symbol: Symbol) -> bool:
    placed = snapshot.statement_before(symbol.span)
    return bool(placed and isinstance(placed.statement, tree.Definition) and len(placed.statement.names) > 1)


def _states_its_unit(snapshot: Snapshot, symbol: Symbol) -> bool:
    placed = snapshot.statement_before(symbol.span)
    if placed is None or not isinstance(placed.statement, tree.Definition):
        return True
    if len(placed.statement.names) > 1:  # there a unit cannot be written
        return True
    value = placed.statement.value
    while isinstance(value, tree.Unary):
        value = value.operand
    return (
        bool(placed.statement.units)
        or isinstance(value, tree.Convert)
        or (isinstance(value, tree.WithUnit) and value.spaced)
    )
