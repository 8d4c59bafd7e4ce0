"""Fuzzes the A-IR reader: `python fuzz/ir_text.py CORPUS_DIR -max_total_time=60`. Seed the folder with `aporia ir`."""

import sys

import atheris

with atheris.instrument_imports(include=["aporia"]):
    from aporia.ir.text import from_text, to_text
    from aporia.ir.verify import InvalidModel


def check(data: bytes) -> None:
    try:
        text = to_text(from_text(data.decode("utf-8", errors="replace")))
    except InvalidModel:
        return
    assert to_text(from_text(text)) == text


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
