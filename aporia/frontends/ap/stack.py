"""Room on Python's stack for the deepest expression that a model may have."""

import sys
from collections.abc import Callable
from threading import RLock
from typing import TypeVar, TypeVarTuple

from aporia.source.limits import DEPTH_LIMIT

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

# An index or a comprehension takes the most, about ten.
_FRAMES_PER_LEVEL = 16

_changing_the_limit = RLock()


def with_room(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Calls a pure function. It raises `RecursionError` only past `DEPTH_LIMIT`, however deep the caller is.

    The process may be someone else's, so its limit is raised only when it is met, and is put back.
    """
    try:
        return function(*arguments)
    except RecursionError:
        pass
    with _changing_the_limit:
        usual = sys.getrecursionlimit()
        sys.setrecursionlimit(usual + _FRAMES_PER_LEVEL * DEPTH_LIMIT)
        try:
            return function(*arguments)
        finally:
            sys.setrecursionlimit(usual)
