"""A worker's end of `process`. Many start at once, often only to tend a program, so this imports none of the engine."""

import base64
import contextlib
import os
import pickle
import queue
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

from aporia.records import record


@record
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
        """An empty line cancels the last work. The process ends with its input, so with its parent."""
        cancelled = threading.Event()
        with contextlib.suppress(OSError, ValueError):
            for work in map(base64.b64decode, requests):
                if work:
                    cancelled = threading.Event()
                    inbox.put((work, cancelled))
                else:
                    cancelled.set()
        from aporia.outside.child import descendants_of, kill_each

        kill_each(descendants_of(os.getpid()))
        os._exit(0)

    def send(kind: str, value: Any) -> None:
        message = as_line(pickle.dumps((kind, value)))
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


def as_line(message: bytes) -> bytes:
    return base64.b64encode(message) + b"\n"
