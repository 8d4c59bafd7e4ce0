"""Fuzzes the archive reader: `python fuzz/archive.py -max_total_time=60`.

One file of a good archive is changed and its digest made right again. The archive must then be refused as damaged,
or be drawn, compared and replayed without any other error.
"""

import io
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import atheris
import numpy as np

with atheris.instrument_imports(include=["aporia.archive", "aporia.ir"]):
    from aporia.archive import layout
    from aporia.archive.compare import compare
    from aporia.archive.errors import ArchiveError
    from aporia.archive.manifest import manifest_of
    from aporia.archive.read import open_archive
    from aporia.archive.replay import replay

from aporia.render.comparison import render_comparison
from aporia.render.html import render_html
from aporia.render.text import render_report

GOOD = Path(__file__).parent.parent / "tests" / "archive" / "fixtures" / "version-1"
FILES = {name: (GOOD / name).read_bytes() for name in layout.FILES}
ORIGINAL = open_archive(GOOD)
# Random bytes rarely leave JSON or a zip file whole, so most changes are made to what those hold.
VALUES = [None, True, 0, -1, 1, 7, 10**30, 10**400, 0.5, 1e308, -1e308, 5e-324, "NaN", "Infinity", "", "\ud800", [], {}]
VALUES += ["f32", "scalar", "outside", "level", "EXCLUDED", [0, 0], [1, 1], [[]], {"level": 0}]


def changed_json(data: atheris.FuzzedDataProvider, value: Any) -> Any:
    if not (isinstance(value, dict | list) and value) or not data.ConsumeIntInRange(0, 15):
        return data.PickValueInList(VALUES)
    key = data.PickValueInList(list(value) if isinstance(value, dict) else list(range(len(value))))
    if data.ConsumeIntInRange(0, 15):
        value[key] = changed_json(data, value[key])
    else:
        del value[key]
    return value


def changed_arrays(data: atheris.FuzzedDataProvider, packed: bytes) -> bytes:
    arrays = dict(np.load(io.BytesIO(packed)))
    array = arrays[name := data.PickValueInList(sorted(arrays))]
    filled = np.full(array.shape, data.PickValueInList([np.nan, np.inf, -1e308, 5e-324]))
    arrays[name] = data.PickValueInList([filled, array.T, array[:0], array[None], array.astype(">f8"), array.sum()])
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def changed(data: atheris.FuzzedDataProvider, name: str) -> bytes:
    content = FILES[name]
    if name.endswith(".json") and data.ConsumeIntInRange(0, 7):
        return json.dumps(changed_json(data, json.loads(content))).encode()
    if name.endswith(".npz") and data.ConsumeBool():
        return changed_arrays(data, content)
    start = data.ConsumeIntInRange(0, len(content))
    end = start + data.ConsumeIntInRange(0, 4)
    return content[:start] + data.ConsumeBytes(data.ConsumeIntInRange(0, 4)) + content[end:]


def test_one_input(raw: bytes) -> None:
    data = atheris.FuzzedDataProvider(raw)
    name = data.PickValueInList([layout.SOURCE, layout.IR, layout.RUN, layout.EXECUTIONS, *[layout.REPORT] * 4])
    files = FILES | {name: changed(data, name)}
    with tempfile.TemporaryDirectory() as folder:
        for each, content in (files | {layout.MANIFEST: manifest_of(files)}).items():
            Path(folder, each).write_bytes(content)
        try:
            archive = open_archive(folder)
            if name in (layout.SOURCE, layout.REPORT):
                render_report(archive.report, limit=None).plain.encode()
                render_html(archive.report).encode()
            else:
                replay(folder)
            comparison = compare(ORIGINAL, archive)
            render_comparison(comparison).plain.encode()
            json.dumps([archive.report.to_dict(), comparison.to_dict()], allow_nan=False)
        except ArchiveError:
            pass


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
