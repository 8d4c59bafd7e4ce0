"""A project's default settings, from `aporia.toml` or `[tool.aporia]` in `pyproject.toml`. Loads no NumPy."""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from aporia.analysis.quoting import with_its_line
from aporia.analysis.settings import Settings
from aporia.errors import SettingsError
from aporia.source.diagnostics import closest

CONFIG_NAMES = ("aporia.toml", "pyproject.toml")  # within one folder, the first wins

_WHOLE = ((int,), "a whole number")
_NUMBER = ((int, float), "a number")
_WORD = ((str,), "a string")
_SWITCH = ((bool,), "true or false")
_KEYS = {
    "budget": _WHOLE,
    "seed": _WHOLE,
    "strategy": _WORD,
    "prove": _SWITCH,
    "minimise": _SWITCH,
    "backend": _WORD,
    "device": _WORD,
    "target": _WORD,
    "time": _NUMBER,
    "max-unknown": _NUMBER,
    "require-proved": _SWITCH,
}
# Opening a project must never start a program or send work anywhere.
_FLAGS_ONLY = ("program", "python", "vectorised", "timeout", "scheduler", "jobs")

# Each model and function asks for its settings.
_parsed = lru_cache(maxsize=8)(tomllib.loads)


class ConfigError(SettingsError):
    """A configuration file cannot be used. The message names it."""


def settings_for(path: str | os.PathLike[str] | None, **chosen: Any) -> Settings:
    """The settings for a model file or folder: each chosen one that is not None, else the project's, else the default.

    The nearest file at or above `path` that speaks of Aporia is the project's. Raises `SettingsError`.
    """
    defaults = Settings() if path is None else _project_settings(os.path.abspath(path))  # noqa: PTH100
    settings = replace(defaults, **{name: value for name, value in chosen.items() if value is not None})
    if path is not None and chosen.get("device") and settings.backend != "opencl":
        raise SettingsError("a device is chosen only for the back end opencl; add --backend opencl")
    return settings


def _project_settings(start: str) -> Settings:
    for file in _files_at_or_above(start):
        try:
            if (table := _read_table(file)) is not None:
                return Settings(**{key.replace("-", "_"): _checked(key, value) for key, value in table.items()})
        except SettingsError as error:
            raise ConfigError(f"{file}: {error}") from None
    return Settings()


def _files_at_or_above(folder: str) -> Iterator[Path]:
    """Nearest first. On plain strings, as a `Path` for each place would take most of the time."""
    while True:
        for name in CONFIG_NAMES:
            if os.path.isfile(file := os.path.join(folder, name)):  # noqa: PTH113, PTH118
                yield Path(file)
        if folder == (parent := os.path.dirname(folder)):  # noqa: PTH120
            return
        folder = parent


def _read_table(file: Path) -> dict[str, Any] | None:
    try:
        text = file.read_text(encoding="utf-8-sig")
        document = _parsed(text)
    except OSError as error:
        raise SettingsError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError("the file is not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(with_its_line(f"not valid TOML: {error}", text)) from None
    if file.name == "aporia.toml":
        if "tool" in document or "aporia" in document:
            raise SettingsError("settings stand at the top of this file, under no [heading]")
        return document
    tools = document.get("tool")
    table = tools.get("aporia") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise SettingsError("tool.aporia must be a table: write [tool.aporia]")
    return table


def _checked(written: str, value: Any) -> Any:
    key = written.replace("_", "-")
    if key in _FLAGS_ONLY:
        raise SettingsError(f"{key} cannot be set in a file, which never starts or places work; pass --{key}")
    if key not in _KEYS:
        meant = closest(key, _KEYS) if key else None
        advice = f"did you mean {meant}?" if meant else f"the settings are {', '.join(_KEYS)}"
        raise SettingsError(f"there is no setting {written!r}; {advice}")
    types, wanted = _KEYS[key]
    if type(value) not in types:
        raise SettingsError(f"{key} must be {wanted}, not {value!r}")
    return value
