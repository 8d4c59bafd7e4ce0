import io
import json

import numpy as np
from typer.testing import CliRunner

from aporia.analysis.load import load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.archive import layout
from aporia.archive.manifest import manifest_of
from aporia.archive.write import write_archive
from aporia.cli.main import build_app

# Only + - * / and sqrt, which give the same bits on every processor. It leaves something in every array.
TANK = """model tank "a draining tank" {
  input level : m in [-1, 4]
  input inflow in [1e-18, 1] log
  input valves in {1, 2, 3}
  assume valves < 3 or level < 2

  let speed = sqrt(2 * 9.81 [m/s^2] * level)
  let gain = sqrt(1 + inflow) - 1
  state left = 1
  loop 6 until left < 0.1 {
    advance left = left / (1 + valves)
    watch left
  }
  require speed < 8 [m/s]
}
"""


def campaign(text=TANK, **options):
    loaded, settings = load_text(text, "tank.ap"), Settings(**{"budget": 200, "backend": "batch", **options})
    return loaded, settings, analyse(loaded, settings)


def archived(folder, text=TANK, **options):
    write_archive(folder, *campaign(text, **options))
    return folder


def aporia(*words):
    result = CliRunner().invoke(build_app(), [str(word) for word in words], catch_exceptions=False)
    return result.exit_code, result.output


def reseal(folder):
    """Makes the digests right again, as anyone can."""
    files = {name: (folder / name).read_bytes() for name in layout.FILES}
    (folder / layout.MANIFEST).write_bytes(manifest_of(files))


def edit_json(folder, name, change):
    data = json.loads((folder / name).read_bytes())
    change(data)
    (folder / name).write_text(json.dumps(data))
    if name != layout.MANIFEST:
        reseal(folder)


def edit_arrays(folder, change):
    arrays = dict(np.load(io.BytesIO((folder / layout.EXECUTIONS).read_bytes())))
    change(arrays)
    np.savez(folder / layout.EXECUTIONS, **arrays)
    reseal(folder)
