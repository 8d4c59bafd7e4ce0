"""Keeps Python's garbage collector from holding up a key, or a command."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# A keystroke or a report makes many objects and few cycles. At Python's 700, collection takes a third of the time.
_ALLOCATIONS_PER_COLLECTION = 50_000


def collect_rarely() -> None:
    """No later collection walks the modules that are loaded by now."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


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
