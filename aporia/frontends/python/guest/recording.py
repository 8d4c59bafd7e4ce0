"""Records real calls of the functions under scan while the user's command runs, and reads them back.

This file is copied into a folder as `sitecustomize.py`, so it imports nothing of its package. `files.txt` beside it
lists the source files, and the calls of each function are appended to a file of its own there.
"""

import contextlib
import hashlib
import importlib
import math
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

# For each function and process: how many calls are kept, and how many are looked at to find them.
_KEPT, _SEEN = 32, 2000
_PICKLE_LIMIT = 100_000


def recorded_calls(folder: str, code: CodeType) -> Iterator[dict[str, Any]]:
    """Calls as they were made come before those cut down to one point."""
    calls = []
    with contextlib.suppress(FileNotFoundError, EOFError), open(_log_of(folder, code), "rb") as log:
        while True:
            calls.append(pickle.load(log))
    for _, call in sorted(calls, key=lambda each: each[0]):
        with contextlib.suppress(Exception):  # an object of a class that only the tests can import
            yield pickle.loads(call)


def record(folder: str) -> None:
    with open(os.path.join(folder, "files.txt"), encoding="utf-8") as listing:
        files = set(listing.read().splitlines())
    watches: dict[CodeType, _Watch | None] = {}  # None once no more calls of a function are wanted

    def notice(frame: FrameType, event: str, _: Any) -> None:
        if event != "call":
            return
        code = frame.f_code
        if code not in watches:
            is_named = code.co_name[0] != "<" and (code.co_name == "__call__" or not code.co_name.startswith("__"))
            watches[code] = _Watch() if is_named and os.path.realpath(code.co_filename) in files else None
        if watch := watches[code]:
            watch.seen += 1
            with contextlib.suppress(Exception):  # the command must run as it would have
                watch.consider(folder, frame)
            if watch.kept >= _KEPT or watch.seen >= _SEEN:
                watches[code] = None

    threading.setprofile(notice)
    sys.setprofile(notice)


class _Watch:
    """Keeps each call that gives some parameter a number of a new sign or order of magnitude."""

    def __init__(self) -> None:
        self.seen = self.kept = 0
        self._sizes: set[tuple[str, bool, int]] = set()

    def consider(self, folder: str, frame: FrameType) -> None:
        code, values = frame.f_code, frame.f_locals
        call = {name: values[name] for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}
        numbers = [(name, each) for name, value in call.items() for each in _extremes(value)]
        sizes = {(name, each < 0, math.frexp(each)[1] // 2) for name, each in numbers}
        if sizes <= self._sizes:
            return
        self._sizes |= sizes
        self.kept += 1
        with open(_log_of(folder, code), "ab", buffering=0) as log:
            for form in filter(None, (call, one_point(call))):
                if not any(map(_is_series, form.values())) and len(data := pickle.dumps(form)) < _PICKLE_LIMIT:
                    log.write(pickle.dumps((form is not call, data)))


def one_point(call: dict[str, Any]) -> dict[str, Any]:
    """Columns of one length are many points. Gives the one with the most numbers that are finite and not zero."""
    columns = {name: value.tolist() for name, value in call.items() if getattr(value, "ndim", 0) == 1}
    if not columns or len(set(map(len, columns.values()))) > 1:
        return {}
    rows = zip(*columns.values(), strict=True)
    best = max(rows, key=lambda row: sum(any(_extremes(each)) for each in row), default=())
    return {**call, **dict(zip(columns, best, strict=False))}


def _extremes(value: Any) -> list[float]:
    """The finite numbers at the ends and the middle of a sequence or an array, or the number itself."""
    if getattr(value, "ndim", 0) and hasattr(value, "tolist") and len(value) < _PICKLE_LIMIT:
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [each for part in (*value[:1], *value[len(value) // 2 :][:1], *value[-1:]) for each in _extremes(part)]
    is_number = isinstance(value, float) or type(value) is int
    return [float(value)] if is_number and abs(value) < 1e300 else []


def _is_series(value: Any) -> bool:
    return type(value).__name__ == "Series"


def _log_of(folder: str, code: CodeType) -> str:
    place = f"{os.path.realpath(code.co_filename)}:{code.co_firstlineno}"
    return os.path.join(folder, hashlib.sha256(os.fsencode(place)).hexdigest()[:24])


if __name__ == "sitecustomize":
    _folder = os.path.dirname(os.path.abspath(__file__))
    record(_folder)
    # The one that this file hides, if there is one, still runs.
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
    _this = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, _this)
