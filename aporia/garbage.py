"""Keeps Python's garbage collector from holding up a key, or a command."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

# A keystroke or a report makes many objects and few cycles. At Python's 700, collection takes a third of the time.
_ALLOCATIONS_PER_COLLECTION = 50_000
# Loading the engine makes some 100,000 objects that stay. A short command ends before it has made this many.
_ALLOCATIONS_BEFORE_THE_FIRST = 300_000
# Some 100 MB of small objects.
_ALLOCATIONS_IN_A_TASK = 700_000


def collect_late() -> None:
    """For a process that has its modules yet to load: no collection for a while, and from then on rarely."""

    def resume(*_: object) -> None:
        gc.callbacks.remove(resume)
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)

    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BEFORE_THE_FIRST)
    gc.callbacks.append(resume)


def collect_rarely() -> None:
    """No later collection walks the modules that are loaded by now."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def leave_to_the_system() -> None:
    """For a process that is about to end. Python would search all that is loaded for cycles, and free it piecemeal."""
    kept: list[object] = [vars(module).copy() for module in list(sys.modules.values()) if type(module) is ModuleType]
    kept.append(kept)
    gc.freeze()


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """For work in someone else's process, whose own setting is put back afterwards."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _ALLOCATIONS_PER_COLLECTION:
        yield
        return
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def collecting_afterwards() -> Iterator[None]:
    """For one of many like tasks, whose objects nearly all live until it ends, and then lie in cycles.

    Left alone, the collector would walk them several times while they are in use, and then be slow to free them.
    """
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and _ALLOCATIONS_IN_A_TASK)
    try:
        yield
    finally:
        gc.collect(1)
        gc.set_threshold(*usual)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Thousands of new objects, none in a cycle, would set off passes over the whole heap that double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
