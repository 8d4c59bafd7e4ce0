"""Keeps Python's garbage collector from holding up a key, or a command."""

import gc

# A keystroke or a report makes many objects and few cycles. At Python's 700, collection takes a third of the time.
_ALLOCATIONS_PER_COLLECTION = 50_000


def collect_rarely() -> None:
    """No later collection walks the modules that are loaded by now."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
