"""A local worker's end of `workers_local`. Work arrives as bytes; `None` cancels the last piece.

Many of these start at once, often only to tend a program, so this imports no part of the engine.
"""

import contextlib
import importlib
import os
import pickle
import queue
import threading
import traceback
from typing import IO

import psutil

_cancelled = threading.Event()  # that of the work in hand


def main() -> None:
    global _cancelled
    requests, answers = claim_standard_streams()
    inbox: queue.SimpleQueue[tuple[bytes, threading.Event]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    importlib.import_module("aporia.analysis.simulator_shares")  # while the parent is still loading its model
    while True:
        work, _cancelled = inbox.get()
        try:
            answer = pickle.dumps((None, pickle.loads(work)()))
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = pickle.dumps((error, None))
        with contextlib.suppress(OSError):  # the parent has gone, which the listener sees to
            answers.write(answer)
            answers.flush()


def worker_checkpoint() -> None:
    """The checkpoint for work that is handed to `Workers.map`. It cancels only in a local worker."""
    if _cancelled.is_set():
        from aporia.execute.executor import Cancelled

        raise Cancelled


def claim_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Take standard input and output for a protocol, so that a stray `print` or `input` cannot corrupt it."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return streams


def kill_family(pid: int) -> None:
    """End a worker, and first any outside program that it runs."""
    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(pid)
        for process in [*worker.children(recursive=True), worker]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[tuple[bytes, threading.Event]]) -> None:
    """The worker ends with its standard input, so it cannot outlive its parent."""
    cancelled = threading.Event()
    with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):
        while True:
            if (work := pickle.load(requests)) is None:
                cancelled.set()
            else:
                inbox.put((work, cancelled := threading.Event()))
    kill_family(os.getpid())
