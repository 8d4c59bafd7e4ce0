"""A worker's end of `process`. Many start at once, often only to tend a program, so this imports none of the engine."""

import contextlib
import os
import pickle
import queue
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO


@dataclass(frozen=True)
class Context:
    """What a piece of work has of its worker."""

    cancelled: threading.Event
    send: Callable[[Any], None]  # to the `on_progress` of whoever asked for the work

    def checkpoint(self) -> None:
        if self.cancelled.is_set():
            from aporia.execute.executor import Cancelled

            raise Cancelled


_context = Context(threading.Event(), lambda _: None)


def current_context() -> Context:
    return _context


def worker_checkpoint() -> None:
    """The checkpoint for work that is handed to `Workers.map`. It cancels only in a local worker."""
    _context.checkpoint()


def serve() -> None:
    global _context
    requests, answers = claim_standard_streams()
    inbox: queue.SimpleQueue[tuple[bytes, threading.Event]] = queue.SimpleQueue()

    def listen() -> None:
        """Work arrives as bytes, and `None` cancels the last. The process ends with its input, so with its parent."""
        cancelled = threading.Event()
        with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):
            while True:
                if (work := pickle.load(requests)) is None:
                    cancelled.set()
                else:
                    inbox.put((work, cancelled := threading.Event()))
        kill_family(os.getpid())

    def send(kind: str, value: Any) -> None:
        message = pickle.dumps((kind, value))
        with contextlib.suppress(OSError):  # the parent has gone, which the listener sees to
            answers.write(message)
            answers.flush()

    threading.Thread(target=listen, daemon=True).start()
    while True:
        work, cancelled = inbox.get()
        _context = Context(cancelled, partial(send, "progress"))
        try:
            send("result", pickle.loads(work)())
        except Exception as error:
            error.add_note(traceback.format_exc())
            send("error", error)


def claim_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Take standard input and output for a protocol, so that a stray `print` or `input` cannot corrupt it."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return streams


def kill_family(pid: int) -> None:
    """End a worker, and first any outside program that it runs."""
    import psutil

    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(pid)
        for process in [*worker.children(recursive=True), worker]:
            with contextlib.suppress(psutil.Error):
                process.kill()
