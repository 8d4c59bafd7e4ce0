"""The child's end of `worker`. A job arrives as bytes; `None` cancels the last one."""

import contextlib
import os
import pickle
import queue
import threading
import traceback
from typing import Any, BinaryIO

from aporia.analysis.jobs import Context, JobCancelled, JobError

Inbox = queue.SimpleQueue[tuple[bytes, threading.Event]]


def main() -> None:
    requests, answers = claim_standard_streams()
    inbox: Inbox = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    def send(kind: str, value: Any) -> None:
        answers.write(pickle.dumps((kind, value)))
        answers.flush()

    while True:
        work, cancelled = inbox.get()
        try:
            send("result", pickle.loads(work)(Context(cancelled, lambda progress: send("progress", progress))))
        except JobError as error:
            send("error", error)
        except Exception as error:
            cause = JobError(f"internal error: {type(error).__name__}: {error}")
            cause.add_note(traceback.format_exc())
            send("error", JobCancelled() if cancelled.is_set() else cause)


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


def _listen(requests: BinaryIO, inbox: Inbox) -> None:
    cancelled = threading.Event()
    with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):
        while True:
            if (work := pickle.load(requests)) is None:
                cancelled.set()
            else:
                cancelled = threading.Event()
                inbox.put((work, cancelled))
    kill_family(os.getpid())


if __name__ == "__main__":
    main()
