"""The user's settings. They come under the key `aporia`, at the start and whenever they change."""

from dataclasses import dataclass
from typing import Any

HINT_KINDS = frozenset({"units", "ranges", "inputs", "rules", "findings"})


@dataclass(frozen=True)
class Options:
    run_on_save: bool = False
    budget: int | None = None  # None leaves it to the project's configuration
    hints: frozenset[str] = HINT_KINDS
    # What supplies a model's outputs, as `--program` and `--python` do.
    program: str = ""
    python: str = ""


def read_options(settings: Any) -> Options | None:
    """None if the settings say nothing of Aporia. A bad budget is reported when a campaign would use it."""
    own = settings.get("aporia") if isinstance(settings, dict) else None
    if not isinstance(own, dict):
        return None
    hints = own["hints"] if isinstance(own.get("hints"), dict) else {}
    shown = frozenset(kind for kind in HINT_KINDS if hints.get(kind) is not False)
    program, python = (str(own.get(name) or "") for name in ("program", "python"))
    return Options(own.get("runOnSave") is True, own.get("budget"), shown, program, python)
