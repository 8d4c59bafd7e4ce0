"""Fuzzes the .ap reader: `python fuzz/model_text.py CORPUS_DIR -max_total_time=60`. Seed the folder with models."""

import sys

import atheris

with atheris.instrument_imports(include=["aporia"]):
    from aporia.frontends.ap.semantics.compile import compile_source
    from aporia.frontends.ap.syntax.formatter import format_source
    from aporia.ir.fingerprint import fingerprint
    from aporia.ir.text import from_text, to_text
    from aporia.render.diagnostics import render_diagnostic
    from aporia.source.edits import apply_edits
    from aporia.source.sources import Sources


def check(data: bytes) -> None:
    text = data.decode("utf-8", errors="replace")
    compilation = compile_source(text)
    assert all(symbol.span.line > 0 for symbol in compilation.symbols.definitions)
    for diagnostic in compilation.diagnostics[:5]:
        assert "\x1b" not in render_diagnostic(diagnostic, Sources(text)).plain
        for fix in diagnostic.fixes:
            apply_edits(text, fix.edits)
    formatted = format_source(text)
    assert format_source(formatted) == formatted
    if model := compilation.model:
        assert from_text(to_text(model)) == model
        again = compile_source(formatted).model
        assert again is not None and fingerprint(again) == fingerprint(model)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
