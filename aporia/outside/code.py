"""Names the outside code that supplies a model's `output`s. Plain, picklable data: making one starts nothing.

Pass one to `analyse(..., outside=...)`. Each raises `SettingsError` if it makes no sense. Loads no NumPy.
"""

import os
import shlex
from collections.abc import Callable
from dataclasses import field
from typing import Any

from aporia.errors import SettingsError
from aporia.records import record

DEFAULT_TIMEOUT_MS = 5000


@record
class Program:
    """A command that speaks the line protocol. It is split into words as a shell would, but no shell runs it."""

    command: str
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    folder: str = field(default_factory=os.getcwd)  # where it runs

    def __post_init__(self) -> None:
        check_timeout(self.timeout_ms)
        if not self.command.strip() or "\0" in self.command or not self.arguments[0]:
            raise SettingsError(f"{self.command!r} is not a command")

    @property
    def arguments(self) -> str | list[str]:
        try:
            # Windows hands a program its command line whole.
            return self.command if os.name == "nt" else shlex.split(self.command)
        except ValueError as error:
            raise SettingsError(f"cannot split the command {self.command!r}: {str(error).lower()}") from None


@record
class NamedFunction:
    """`module:function` or `file.py:function`, which is imported and called in a child process."""

    target: str
    vectorised: bool = False
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    folder: str = field(default_factory=os.getcwd)  # where it is looked for, and runs
    interpreter: str | None = None
    lift: bool = True
    reference: str | None = None  # an exact twin, named likewise
    setup: tuple[str, ...] = ()  # statements to run once after the import

    def __post_init__(self) -> None:
        check_timeout(self.timeout_ms)
        for target in filter(None, (self.target or " ", self.reference)):
            check_target(target)


@record
class Function:
    """A function in hand, which is called in the process that does the work, with no time-out."""

    function: Callable[..., Any]
    vectorised: bool = False
    lift: bool = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise SettingsError(f"the function must be callable, not {self.function!r}")


OutsideCode = Program | NamedFunction | Function


def is_target(text: str) -> bool:
    source, _, name = text.rpartition(":")
    return bool(source) and "\0" not in source and all(part.isidentifier() for part in name.split("."))


def check_target(text: str) -> None:
    if not is_target(text):
        raise SettingsError(f"name the function as MODULE:FUNCTION or FILE.py:FUNCTION, not {text!r}")


def check_timeout(milliseconds: float) -> None:
    if not milliseconds > 0:
        raise SettingsError(f"the time-out must be a positive number of milliseconds, not {milliseconds:g}")
