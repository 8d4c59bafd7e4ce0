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
_KEPT, _SEEN = 6, 100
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
    chances: dict[CodeType, float] = {}  # how many more calls of each function are looked at

    def notice(frame: FrameType, event: str, _: Any) -> None:
        if event != "call":
            return
        code = frame.f_code
        left = chances.get(code)
        if left == 0:
            return
        if left is None:
            is_wanted = code.co_name[0] not in "_<" and os.path.realpath(code.co_filename) in files
            left = _SEEN if is_wanted else 0
        if left:
            with contextlib.suppress(Exception):  # the command must run as it would have
                if _keep(folder, frame):
                    left -= _SEEN // _KEPT
        chances[code] = max(left - 1, 0)

    threading.setprofile(notice)
    sys.setprofile(notice)


def _keep(folder: str, frame: FrameType) -> bool:
    code = frame.f_code
    call = {name: frame.f_locals[name] for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}
    forms = [form for form in (call, _one_point(call)) if any(map(_has_floats, form.values()))]
    with open(_log_of(folder, code), "ab", buffering=0) as log:
        for form in forms:
            if not any(map(_is_series, form.values())) and len(data := pickle.dumps(form)) < _PICKLE_LIMIT:
                log.write(pickle.dumps((form is not call, data)))
    return bool(forms)


def _one_point(call: dict[str, Any]) -> dict[str, Any]:
    """Columns of one length are many points. Gives the one with the most numbers that are finite and not zero."""
    columns = {name: value.tolist() for name, value in call.items() if getattr(value, "ndim", 0) == 1}
    if not columns or len(set(map(len, columns.values()))) > 1:
        return {}
    rows = zip(*columns.values(), strict=True)
    best = max(rows, key=lambda row: sum(map(_has_floats, row)), default=())
    return {**call, **dict(zip(columns, best, strict=False))}


def _has_floats(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return bool(value) and isinstance(value[0], float)
    if getattr(value, "ndim", 0):
        return bool(getattr(value, "dtype", None) == float)  # noqa: E721 (a dtype, not a type)
    return isinstance(value, float) and math.isfinite(value) and value != 0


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
