"""The user's settings. They come under the key `aporia`, at the start and whenever they change."""

from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Any

from pygls.uris import to_fs_path

from aporia.analysis.settings import Settings
from aporia.errors import SettingsError
from aporia.ide.files import key_of
from aporia.outside.code import DEFAULT_TIMEOUT_MS, NamedFunction, OutsideCode, Program
from aporia.records import record

HINT_KINDS = frozenset({"units", "ranges", "inputs", "rules", "findings"})

_OUTSIDE_KEYS = {"program": (str,), "python": (str,), "timeout": (int, float), "vectorised": (bool,)}


@record
class Options:
    """A bad value is reported when a campaign would use it."""

    run_on_save: bool = False
    run_on_pause: bool = False
    hints: frozenset[str] = HINT_KINDS
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that overrule the project's
    interpreter: str = ""
    outside: Mapping[str, Any] = field(default_factory=dict)  # by a model's path from its workspace folder
    other_outside: Mapping[str, str] = field(default_factory=dict)  # for the models that it does not name
    selected_interpreter: str = ""  # by the editor, in a workspace folder
    folders: Mapping[str, "Options"] = field(default_factory=dict)  # those of each workspace folder, by its key

    def over(self, project: Settings) -> Settings:
        """Raises `SettingsError`."""
        return replace(project, **self.settings)

    def outside_code(self, path: str, root: str, interpreter: str | None) -> OutsideCode:
        """What supplies a model's outputs. Raises `SettingsError`."""
        named = (choice for name, choice in self.outside.items() if key_of(Path(root, name)) == key_of(path))
        choice: Any = next(named, self.other_outside)
        if not isinstance(choice, dict) or any(type(v) not in _OUTSIDE_KEYS.get(k, ()) for k, v in choice.items()):
            raise SettingsError(
                "an entry of aporia.outside holds program or python (a string), "
                "and perhaps timeout (milliseconds) and vectorised (true or false)"
            )
        if bool(choice.get("program")) == bool(choice.get("python")):
            name = Path(path).relative_to(root).as_posix() if Path(path).is_relative_to(root) else path
            raise SettingsError(
                "this model takes its outputs from outside code: set aporia.outside to "
                f'{{"{name}": {{"program": "COMMAND"}}}}, or to {{"{name}": {{"python": "FILE.py:FUNCTION"}}}}'
            )
        timeout, folder = choice.get("timeout", DEFAULT_TIMEOUT_MS), str(Path(path).parent)
        if choice.get("python"):
            return NamedFunction(choice["python"], choice.get("vectorised", False), timeout, folder, interpreter)
        if choice.get("vectorised"):
            raise SettingsError("vectorised is for a Python function, not for a program")
        return Program(choice["program"], timeout, folder)


def read_options(settings: Any) -> Options | None:
    """None if the settings say nothing of Aporia."""
    own = settings.get("aporia") if isinstance(settings, dict) else None
    if not isinstance(own, dict):
        return None
    folders = settings.get("folders")
    by_key = {
        key_of(path): options
        for uri, each in (folders.items() if isinstance(folders, dict) else ())
        if (path := to_fs_path(uri)) and (options := read_options(each))
    }
    tables: dict[str, dict[str, Any]] = {name: value for name, value in own.items() if isinstance(value, dict)}
    return Options(
        run_on_save=own.get("runOnSave") is True,
        run_on_pause=own.get("runOnPause") is True,
        hints=frozenset(kind for kind in HINT_KINDS if tables.get("hints", {}).get(kind) is not False),
        settings={name: own[name] for name in ("budget", "target") if own.get(name) is not None},
        interpreter=str(own.get("interpreter") or ""),
        outside=tables.get("outside", {}),
        other_outside={name: str(own[name]) for name in ("program", "python") if own.get(name)},
        selected_interpreter=str(settings.get("interpreter") or ""),
        folders=by_key,
    )
