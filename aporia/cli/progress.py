"""A progress bar on standard error: only on a terminal, and only once the work has proved to be long."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

# A bar that is up for less than this is only a flicker.
PATIENCE_SECONDS = 0.7


Step = TypeVar("Step")


def gathered(steps: Iterable[Step], total: int, label: str) -> list[Step]:
    """Takes every step under a bar. A log, which has no bar, gets a line now and then."""
    bar, taken = Bar(), []
    bar.update(label, 0, total)
    with bar.shown():
        for done, step in enumerate(steps, 1):
            taken.append(step)
            bar.update(label, done, total)
            if not sys.stderr.isatty() and done % max(total // 10, 100) == 0:
                print(f"{label}: {done} of {total}", file=sys.stderr)
    return taken


class Bar:
    def __init__(self, label: str = "") -> None:
        self._start = time.monotonic()
        self._state: tuple[str, int, int | None] = (label, 0, None)
        self._progress: Progress | None = None

    def update(self, label: str, done: int, total: int | None) -> None:
        self._state = label, done, total
        if progress := self._progress:
            for task in progress.task_ids:
                progress.update(task, description=label, completed=done, total=total)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Nothing else may be printed to standard output meanwhile."""
        # On a timer, as one round of a slow simulator can take minutes.
        timer = threading.Timer(max(self._start + PATIENCE_SECONDS - time.monotonic(), 0.1), self._appear)
        if sys.stderr.isatty():
            timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()
            if self._progress:
                self._progress.stop()
                self._progress = None

    def _appear(self) -> None:
        from rich import progress
        from rich.console import Console

        self._progress = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:,}/{task.total:,}", markup=False),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        label, done, total = self._state
        self._progress.add_task(label, completed=done, total=total)
        self._progress.start()
