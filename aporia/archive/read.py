"""Opens an archive. Anyone can compute digests, so what they vouch for is still checked as untrusted input."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from aporia.analysis.report import Report
from aporia.archive import layout
from aporia.archive.consistency import check_report
from aporia.archive.errors import ArchiveDamaged
from aporia.archive.layout import Arrays, RunRecord
from aporia.archive.manifest import damaged, read_verified
from aporia.ir.model import Model
from aporia.ir.text import from_text
from aporia.records import record

_REPORT = TypeAdapter(Report)
_TEXTS = TypeAdapter(dict[str, str])
_RUN = TypeAdapter(RunRecord)


@record
class Archive:
    folder: Path
    report: Report  # with its sources
    model: Model  # as it was run: inputs narrowed, no gauges
    run: RunRecord
    packed_executions: bytes = field(repr=False)

    def executions(self) -> Arrays:
        with blaming(self.folder, layout.EXECUTIONS), zipfile.ZipFile(io.BytesIO(self.packed_executions)) as packed:
            if sum(member.file_size for member in packed.infolist()) > layout.UNPACKED_LIMIT:
                raise ValueError("it unpacks to more than an archive allows")
            arrays = {}
            for member in packed.infolist():
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("it is not packed as NumPy packs arrays")
                with packed.open(member) as stream:
                    arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream, allow_pickle=False)
            return arrays


def is_archive(path: str | os.PathLike[str]) -> bool:
    """Whether the folder is meant as an archive, whole or damaged. Any one of the names could be a coincidence."""
    return sum(os.path.lexists(Path(path, name)) for name in (layout.MANIFEST, *layout.FILES)) > len(layout.FILES) // 2


def open_archive(folder: str | os.PathLike[str]) -> Archive:
    """Checks every digest, and executes nothing. Raises `ArchiveDamaged`."""
    folder = Path(folder)
    if not os.path.isdir(folder):  # noqa: PTH112 (`Path.is_dir` raises for a name that is too long)
        raise ArchiveDamaged(f"{folder} is not an archive: {'not a' if os.path.lexists(folder) else 'no such'} folder")
    files = read_verified(folder)
    with blaming(folder, layout.SOURCE):
        source = files[layout.SOURCE].decode()
    with blaming(folder, layout.OTHER_SOURCES):
        others = _TEXTS.validate_python(json.loads(files.get(layout.OTHER_SOURCES, b"{}")))
    with blaming(folder, layout.IR):
        model = from_text(files[layout.IR].decode())
    with blaming(folder, layout.RUN):
        run = _RUN.validate_python(json.loads(files[layout.RUN]))
    with blaming(folder, layout.REPORT):
        stored = json.loads(files[layout.REPORT])
        report = replace(_REPORT.validate_python(stored), source=source, other_sources=others)
        # Whole thresholds stay whole, so that the report prints as it did at the time.
        report.config.policy.update(each for each in stored["config"]["policy"].items() if type(each[1]) is int)
        check_report(report, model)
    return Archive(folder, report, model, run, files[layout.EXECUTIONS])


@contextmanager
def blaming(folder: Path, name: str) -> Iterator[None]:
    """Whatever goes wrong in decoding a file is damage: on bad bytes, zipfile and NumPy raise a dozen kinds."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(folder, f"{name}: {'.'.join(map(str, first['loc']))[:100]}: {first['msg']}") from None
    except Exception as error:
        raise damaged(folder, f"{name}: {str(error)[:200] or 'it cannot be decoded'}") from None
