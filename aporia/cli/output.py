"""The one way to standard output, where a closed pipe, a full disk or a legacy code page may be waiting."""

import io
import json
import os
import sys
from typing import TYPE_CHECKING, Any

from aporia.cli.status import fail

if TYPE_CHECKING:
    from rich.text import Text


def say(text: str, end: str = "\n") -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A legacy code page would draw suspicious cells as "?", which is the mark for unknown ones.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        print(text, end=end, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        # A reader that has seen enough, such as `head`, changes neither the exit status nor the files written.
        if not isinstance(error, BrokenPipeError):
            fail(f"cannot write to standard output: {error.strerror}")


def say_json(value: Any) -> None:
    say(json.dumps(value, allow_nan=False))


def show(text: "Text", to_stderr: bool = False) -> None:
    """In colour on a terminal. No line is broken, so that a command in it can be pasted."""
    from rich.console import Console

    console = Console(stderr=to_stderr, soft_wrap=True, highlight=False)
    if to_stderr:
        console.print(text)
        return
    with console.capture() as captured:
        console.print(text)
    say(captured.get(), end="")


def terminal_width() -> int:
    from rich.console import Console

    return Console().width
