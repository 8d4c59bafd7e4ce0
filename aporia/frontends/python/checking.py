"""All that the text of a Python file shows to be wrong: in its contracts, and in its units. This imports nothing."""

from pathlib import Path

from aporia.frontends.python.blocks import module_contracts
from aporia.frontends.python.units.checking import FileUnits, read_from_disk
from aporia.source.diagnostics import Diagnostic, error
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import NOWHERE


def check_python(text: str, path: str, name: str = "") -> tuple[Sources, tuple[Diagnostic, ...]]:
    """The warnings and hints of a file, or of one function in it. Raises `ModelError` if there is an error."""
    contracts, units = module_contracts(text), FileUnits(text, path)
    if name:
        named = [contract for contract in contracts.contracts if contract.definition.name == name]
        mistakes, inferred = units.of_function(name) or ([], [])
        if not (named or mistakes or any(not each.unit.is_plain for each in inferred)):
            raise ModelError([error("contract", f"it has no contract for `{name}`", NOWHERE)], "", path)
        found = named[-1].diagnostics() if named else []
    else:
        found, mistakes = contracts.diagnostics(), units.mistakes
    diagnostics = sorted([*found, *mistakes], key=lambda each: (each.span.file, each.span))
    sources = units.sources(mistakes)
    if any(each.severity == "error" for each in diagnostics):
        raise ModelError(diagnostics, text, path, sources.others)
    return sources, tuple(diagnostics)


def declares_units(file: Path) -> bool:
    """Whether a file with no contract has something to check."""
    text = read_from_disk(str(file)) or ""
    return ("Annotated" in text or "aporia:" in text) and FileUnits(text, str(file)).declares_any()
