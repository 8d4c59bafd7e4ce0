"""A local worker's end of `local`.

Many of these start at once, often only to tend a program, so this imports no part of the engine.
"""

import contextlib
import importlib
import pickle
import threading
import traceback

from aporia.workers.children import claim_standard_streams, listen

_cancelled = threading.Event()  # that of the work in hand


def main() -> None:
    global _cancelled
    requests, answers = claim_standard_streams()
    inbox = listen(requests)
    importlib.import_module("aporia.analysis.outside.shares")  # while the parent is still loading its model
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
