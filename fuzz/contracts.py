"""Fuzzes the contracts of Python and C, and the units of Python. Seed it with small files of both languages:

python fuzz/contracts.py CORPUS_DIR -dict=fuzz/contracts.dict -max_total_time=60
"""

import sys

import atheris

with atheris.instrument_imports(include=["aporia"]):
    from aporia.frontends.functions import FunctionLanguage
    from aporia.frontends.languages import function_language_of
    from aporia.frontends.python.units import checking  # noqa: F401 (it is imported late, and would go unwatched)
    from aporia.ide.contracts import complete_contract, contract_words, hover_contract, hover_unit, unit_hints
    from aporia.ide.starting import starting_contract
    from aporia.render.diagnostics import render_diagnostic
    from aporia.source.edits import apply_edits
    from aporia.source.sources import Sources
    from aporia.source.spans import Span, split_lines


def check(data: bytes) -> None:
    text = data.decode("utf-8", errors="replace")
    path = "fuzzed.py" if "def " in text else "fuzzed.c"
    language = function_language_of(path)
    assert isinstance(language, FunctionLanguage)
    found, lines = language.contracts(text), split_lines(text)
    units = language.units(text, path, lambda _: None, None)
    for diagnostic in [*found.diagnostics()[:5], *units.mistakes[:5]]:
        assert 0 < diagnostic.span.line <= len(lines)
        assert "\x1b" not in render_diagnostic(diagnostic, Sources(text)).plain
        for fix in diagnostic.fixes:
            apply_edits(text, fix.edits)
    list(contract_words(found.contracts))
    unit_hints(units, range(1, len(lines) + 1))
    for contract in found.contracts[:3]:
        column = len(data) % (len(lines[contract.top - 1]) + 1) + 1
        place = Span(contract.top, column, contract.top, column)
        complete_contract(contract, place)
        hover_contract(contract, place)
        hover_unit(units, place._replace(line=contract.definition.span.line + 1))
    outline = language.outline(text)
    if definition := outline.definition_below(len(data) % len(lines) + 1):
        apply_edits(text, starting_contract(outline, definition).edits)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
