"""What an editor asks about the contracts in a text of functions. Nothing here imports that text."""

from collections.abc import Collection, Iterable, Iterator

from aporia.frontends.ap.semantics.units import display, phrase
from aporia.frontends.contracts import RESULT, Contract
from aporia.frontends.functions import TextUnits
from aporia.ide import outline
from aporia.ide.completion import Completion, complete
from aporia.ide.cursor import tokens_before
from aporia.ide.hints import Hint
from aporia.ide.hover import hover
from aporia.ide.results import Results
from aporia.ide.snapshot import Snapshot
from aporia.source.spans import Span, shifted

_STATEMENTS = ("input", "output", "assume", "require", "check", "let", "precision")
_OWN_WORDS = (
    Completion("set", "keyword", "set NAME = EXPRESSION", "Passes a parameter this value, in place of its default."),
    Completion("setup", "keyword", "setup STATEMENT", "Runs once after the import."),
    Completion("allow", "keyword", "allow CODE", "Accepts the function's findings of this kind."),
)


def contract_at(contracts: Iterable[Contract], place: Span) -> Contract | None:
    """The one with a statement on this line, which starts before the place."""
    for contract in contracts:
        if 0 <= (index := place.line - contract.top) < len(contract.lines):
            line = contract.lines[index]
            return contract if line and place.column > len(line) - len(line.lstrip()) else None
    return None


def complete_contract(contract: Contract, place: Span) -> list[Completion]:
    snapshot, place = _snapshot(contract), shifted(place, -contract.offset)
    before = [token.text for token in tokens_before(snapshot, place) if token.span.end < place.start]
    given = contract.given()
    if before == ["input"]:
        return [Completion(each.name, "variable") for each in contract.definition.parameters if each.name not in given]
    found = complete(snapshot, place)
    if not before:
        return [*(each for each in found if each.label in _STATEMENTS), *_OWN_WORDS]
    takes_names = any(each.kind in ("variable", "function") for each in found) or before[-1:] == ["("]
    if takes_names and before[0] != "input" and all(each.label != RESULT for each in found):
        return [Completion(RESULT, "variable", help="What the function returns."), *found]
    return found


def hover_contract(contract: Contract, place: Span) -> str:
    found = hover(_snapshot(contract), shifted(place, -contract.offset), None, None)
    return found[1] if found else ""


def contract_words(contracts: Iterable[Contract]) -> Iterator[outline.Word]:
    """For an editor whose own grammar sees only a comment. So each statement's first word is among them."""
    for contract in contracts:
        snapshot = _snapshot(contract)
        firsts = (shifted(placed.tokens[0].span, placed.line) for placed in snapshot.document.statements)
        words = {span: outline.Word(span, "keyword") for span in firsts} | {w.span: w for w in outline.words(snapshot)}
        for span, word in sorted(words.items()):
            if 1 < span.line <= len(contract.lines) + 1:
                yield word._replace(span=shifted(span, contract.offset))


def result_hints(lines: list[str], wanted: range, kinds: Collection[str], results: Iterable[Results]) -> list[Hint]:
    hints: dict[int, Hint] = {}
    for remark in (remark for each in results for remark in each.remarks() if remark.kind in kinds):
        if (line := remark.span.line) in wanted:
            hints.setdefault(line, Hint(line, len(lines[line - 1].rstrip()) + 1, remark.label, remark.tooltip))
    return [hints[line] for line in sorted(hints)]


def unit_hints(inferred: TextUnits, wanted: range) -> list[Hint]:
    """After each name that is assigned a value with a unit."""
    shown = ((each.span, display(each.unit)) for each in inferred.inferred(wanted) if each.is_assigned)
    return [Hint(*span.end, f": {unit}", is_unit=True) for span, unit in shown if unit]


def hover_unit(inferred: TextUnits, place: Span) -> str:
    """Of the name at this place, or of the operation whose sign or function is there."""
    found = inferred.at(place)
    if found is None:
        return ""
    subject = f"`{found.name}` is" if found.name else "This gives"
    return f"{subject} {phrase(found.unit)}.".replace("*", r"\*")


def _snapshot(contract: Contract) -> Snapshot:
    return Snapshot(contract.model_text([] if contract.declared("output") else [f"output {RESULT}"]))
