"""How a request fails, and how an exception of the user's code is told."""

import itertools
import linecache
import os
import site
import sys
import sysconfig
from functools import cache
from types import TracebackType
from typing import Any

_HERE = os.path.dirname(__file__)


class Failure(Exception):
    """The request cannot be met. The message is for the user."""

    def __init__(self, message: str, place: list[Any] | None = None) -> None:
        super().__init__(message)
        self.place = place  # file, line, column, end line, end column


class ImportFailure(Failure):
    def __init__(self, source: str, cause: str, places: list[list[Any]]) -> None:
        """`places` lead from the first import to the line that failed."""
        self.cause, self.places = f"{cause}; the interpreter is {sys.executable}", places
        super().__init__(f"{source} could not be imported: {self.cause}", places[-1] if places else None)


def describe(error: BaseException) -> str:
    """What was raised, and where."""
    steps = frames(error)
    place = f" ({os.path.basename(steps[-1]['place'][0])}:{steps[-1]['place'][1]})" if steps else ""
    return f"{type(error).__name__}: {error}".removesuffix(": ") + place


def frames(error: BaseException) -> list[dict[str, Any]]:
    """The calls that led to it, as far as the user's own code goes: its line says more than a library's."""
    steps, entry = [], error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        is_machinery = code.co_filename.startswith((_HERE, "<frozen")) or "importlib" in entry.tb_frame.f_globals.get(
            "__name__", ""
        )
        if not is_machinery:
            steps.append({"function": code.co_name, "place": _place(entry)})
        entry = entry.tb_next
    while steps and steps[-1]["place"][0] != steps[0]["place"][0] and not is_users_own(steps[-1]["place"][0]):
        steps.pop()
    return steps


def is_users_own(file: str) -> bool:
    """Whether it lies outside the standard library and the installed packages."""
    is_absolute = file.startswith("/") or os.path.isabs(file)  # the first test is far quicker
    return not (file.startswith("<") or _is_installed(file if is_absolute else os.path.realpath(file)))


@cache  # each function that is loaded asks about every module, and following links is slow
def _is_installed(absolute_path: str) -> bool:
    folder, name = os.path.split(absolute_path)
    is_plain = name not in ("", ".", "..") and not os.path.islink(absolute_path)
    real = os.path.join(_real_folder(folder), name) if is_plain else os.path.realpath(absolute_path)
    return real.startswith(_installed())


@cache  # most modules share theirs with many others
def _real_folder(folder: str) -> str:
    return os.path.realpath(folder)


@cache
def _installed() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = [paths[kind] for kind in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages(), _HERE]
    return tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)


def _place(entry: TracebackType) -> list[Any]:
    code, line = entry.tb_frame.f_code, entry.tb_lineno or 1
    text = linecache.getline(code.co_filename, line, entry.tb_frame.f_globals)
    positions: Any = getattr(code, "co_positions", tuple)()  # from Python 3.11
    first, last, start, end = next(itertools.islice(positions, entry.tb_lasti // 2, None), [None] * 4)
    if start is None or first != last:
        return [code.co_filename, line, len(text) - len(text.lstrip()) + 1, line, len(text.rstrip()) + 1]
    column, end_column = (len(text.encode()[:offset].decode(errors="ignore")) + 1 for offset in (start, end))
    return [code.co_filename, line, column, line, end_column]
