"""What every child process of ours does alike. Many start at once, so this imports no part of the engine."""

import contextlib
import os
import pickle
import queue
import threading
from typing import BinaryIO

# Each piece of work, pickled, with the event that cancels it.
Inbox = queue.SimpleQueue[tuple[bytes, threading.Event]]


def claim_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Take standard input and output for a protocol, so that a stray `print` or `input` cannot corrupt it."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return streams


def listen(requests: BinaryIO) -> Inbox:
    """Work arrives as bytes, and `None` cancels the last. The process ends with `requests`, and so with its parent."""
    inbox: Inbox = queue.SimpleQueue()

    def receive() -> None:
        cancelled = threading.Event()
        with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):
            while True:
                if (work := pickle.load(requests)) is None:
                    cancelled.set()
                else:
                    inbox.put((work, cancelled := threading.Event()))
        kill_family(os.getpid())

    threading.Thread(target=receive, daemon=True).start()
    return inbox


def kill_family(pid: int) -> None:
    """End a worker, and first any outside program that it runs."""
    import psutil

    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(pid)
        for process in [*worker.children(recursive=True), worker]:
            with contextlib.suppress(psutil.Error):
                process.kill()
