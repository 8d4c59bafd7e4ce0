"""Gives up a call of Python code that runs for too long."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any


class Endless(BaseException):
    """No `Exception`, which the code might catch."""


@contextlib.contextmanager
def abandoning(is_watched: Callable[[CodeType], bool], goes_on: Callable[[FrameType], bool]) -> Iterator[None]:
    """At each line of the code that is watched, raises `Endless` unless it `goes_on`."""

    def on_call(frame: FrameType, *_: Any) -> Any:
        return on_line if is_watched(frame.f_code) else None

    def on_line(frame: FrameType, *_: Any) -> Any:
        if not goes_on(frame):
            raise Endless
        return on_line

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)
