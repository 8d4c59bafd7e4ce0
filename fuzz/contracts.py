"""Fuzzes contract comments: `python fuzz/contracts.py CORPUS_DIR -max_total_time=60`. Seed it with Python files."""

import sys

import atheris

with atheris.instrument_imports(include=["aporia"]):
    from aporia.frontends.languages import MODULES
    from aporia.frontends.python.comments import PythonText
    from aporia.ide.contracts import complete_contract, contract_words, hover_contract, starting_contract
    from aporia.render.diagnostics import render_diagnostic
    from aporia.source.edits import apply_edits
    from aporia.source.sources import Sources
    from aporia.source.spans import Span, split_lines


def check(data: bytes) -> None:
    text = data.decode("utf-8", errors="replace")
    found, lines = MODULES.contracts(text), split_lines(text)
    for diagnostic in found.diagnostics()[:5]:
        assert 0 < diagnostic.span.line <= len(lines)
        assert "\x1b" not in render_diagnostic(diagnostic, Sources(text)).plain
        for fix in diagnostic.fixes:
            apply_edits(text, fix.edits)
    list(contract_words(found.contracts))
    for contract in found.contracts[:3]:
        column = len(data) % (len(lines[contract.top - 1]) + 1) + 1
        place = Span(contract.top, column, contract.top, column)
        complete_contract(contract, place)
        hover_contract(contract, place)
    starting_contract(PythonText(text), len(data) % len(lines) + 1, found.contracts)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
