"""Keeps results between commands, under all that they came from.

A result depends on three things: Aporia itself, what it was asked, and what the user's code answered. The first two
make the key. For the third, each request to the user's code is kept with a digest of its answer, and all are put again
before the result is used. So it does not matter how a helper, a data file or a library reaches the function.
"""

import hashlib
import io
import os
import pickle
import platform
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from aporia.execute.executor import Checkpoint
from aporia.execute.selector.prediction import ARTIFACT_VARIABLE
from aporia.frontends.real import RealFunction, Transcript
from aporia.records import record
from aporia.source.files import cache_folder

FOLDER_VARIABLE = "APORIA_CACHE_DIR"
# Hundreds of reports hold the text of one source file, so a text of this length is stored once.
_LONG_TEXT = 2000
_KEPT_SECONDS = 30 * 24 * 3600

T = TypeVar("T")


@record
class ResultCache:
    """A folder that is missing, read-only or damaged only makes it slower."""

    folder: Path

    @classmethod
    def opened(cls) -> "ResultCache | None":
        """The user's own, less what has not been used for a month. None if its folder cannot be made."""
        chosen = os.environ.get(FOLDER_VARIABLE)
        folder = (Path(chosen) if chosen else cache_folder()).absolute() / "results"
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            for file in (*folder.glob("*.result"), *folder.glob("*.text")):
                if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    file.unlink()
        return cls(folder) if os.path.isdir(folder) else None  # noqa: PTH112 (never raises)

    def answer(
        self,
        question: object,
        real: RealFunction | None,
        work: Callable[[], T],
        evidence: Callable[[T, Transcript], Transcript | None],
        checkpoint: Checkpoint,
    ) -> T:
        """What `work` gives. `question` is all that it depends on, apart from what `real` answers.

        `evidence` takes the result and the requests behind it, and gives those to put again; None to keep nothing.
        """
        name = f"{_digest(_own_version(), os.getcwd(), question)}.result"  # noqa: PTH109
        if kept := self._read(name):
            result, transcript = kept
            if real is None or real.answers_alike(transcript, checkpoint):
                return result  # type: ignore[no-any-return]
        if real is None:
            result, transcript = work(), []
        else:
            with real.transcribed() as transcript:
                result = work()
        if transcript is not None and (wanted := evidence(result, transcript)) is not None:
            self._write(name, (result, wanted))
        return result

    def _read(self, name: str) -> Any:
        with suppress(Exception):  # a damaged pickle may raise anything
            return _Unpickler(self.folder, name).load()

    def _write(self, name: str, entry: object) -> None:
        with suppress(OSError):
            _Pickler(self.folder, stream := io.BytesIO()).dump(entry)
            _store(self.folder / name, stream.getvalue())


class _Pickler(pickle.Pickler):
    def __init__(self, folder: Path, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self._folder = folder

    def persistent_id(self, value: Any) -> str | None:
        if type(value) is not str or len(value) < _LONG_TEXT:
            return None
        data = value.encode(errors="surrogatepass")
        file = self._folder / f"{hashlib.sha256(data).hexdigest()[:40]}.text"
        if not file.exists():
            _store(file, data)
        return file.name


class _Unpickler(pickle.Unpickler):
    """Builds only plain records, so that a cache which CI restores from elsewhere runs no code."""

    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(io.BytesIO(_fetch(folder / name)))
        self._folder = folder

    def persistent_load(self, name: Any) -> str:
        return _text(self._folder / Path(name).name)

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("numpy") and name in ("dtype", "scalar"):
            return super().find_class(module, name)
        found = getattr(sys.modules.get(module), name, None) if module.startswith("aporia.") else None
        if isinstance(found, type) and (is_dataclass(found) or issubclass(found, tuple)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a result")


@lru_cache(maxsize=64)
def _text(file: Path) -> str:
    return _fetch(file).decode(errors="surrogatepass")


def _fetch(file: Path) -> bytes:
    data = zlib.decompress(file.read_bytes())  # which checks that it is whole
    with suppress(OSError):
        os.utime(file)
    return data


def _store(file: Path, data: bytes) -> None:
    """Whole or not at all, as several commands may share the folder."""
    with tempfile.NamedTemporaryFile(dir=file.parent, suffix=".text", delete=False) as draft:
        draft.write(zlib.compress(data, 1))
    Path(draft.name).replace(file)


def _digest(*parts: object) -> str:
    return hashlib.sha256(pickle.dumps(parts)).hexdigest()[:40]


@cache
def _own_version() -> str:
    """Of Aporia's files, of the packages installed beside it, and of the arithmetic of this machine."""
    digest = hashlib.sha256()
    files: list[str] = []
    for folder, subfolders, names in os.walk(Path(__file__).parents[1]):
        subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
        files += [f"{folder}/{name}" for name in sorted(names)]
    for file in (*files, *filter(None, [os.environ.get(ARTIFACT_VARIABLE)])):
        with suppress(OSError), open(file, "rb", buffering=0) as stream:  # noqa: PTH123 (twice as quick)
            digest.update(stream.read())
    packages = sorted(each.name for folder in sys.path if folder for each in Path(folder).glob("*.dist-info"))
    machine = sys.version, sys.platform, platform.libc_ver(), np.show_config(mode="dicts").get("SIMD Extensions")
    digest.update(repr((packages, machine)).encode())
    return digest.hexdigest()
