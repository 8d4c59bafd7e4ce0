"""The editor's progress bar."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lsprotocol import types

from aporia_server.server import Server


@contextmanager
def progress_bar(server: Server, title: str, cancel: Callable[[], None]) -> Iterator[Callable[[str, int], None]]:
    """The work does not wait for the client to make the bar, and may be over before it has."""
    bars, token = server.work_done_progress, str(uuid.uuid4())
    is_shown = is_over = False

    def begin(_: None) -> None:
        nonlocal is_shown
        bars.begin(token, types.WorkDoneProgressBegin(title, cancellable=True, percentage=0))
        bars.tokens[token].add_done_callback(lambda _: cancel())
        is_shown = True
        if is_over:
            end()

    def report(message: str, percentage: int) -> None:
        if is_shown:
            bars.report(token, types.WorkDoneProgressReport(message=message, percentage=percentage))

    def end() -> None:
        bars.end(token, types.WorkDoneProgressEnd())
        bars.tokens.pop(token, None)

    if server.supports("window.work_done_progress"):
        bars.create(token, begin)
    try:
        yield report
    finally:
        is_over = True
        if is_shown:
            end()
