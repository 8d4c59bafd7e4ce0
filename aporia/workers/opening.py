"""Starts the workers that `--jobs` and `--scheduler` ask for."""

import contextlib

from aporia.errors import SettingsError
from aporia.workers.pool import Workers

# Each local worker is a process of about 50 MB; more than this is a slip of the keyboard.
JOBS_LIMIT = 256


def open_workers(jobs: int = 1, scheduler: str | None = None) -> contextlib.closing[Workers]:
    """Raises `SettingsError` if the choice is bad or the scheduler cannot be reached."""
    if not (isinstance(jobs, int) and 1 <= jobs <= JOBS_LIMIT):
        raise SettingsError(f"jobs must be a whole number from 1 to {JOBS_LIMIT}, not {jobs}")
    if scheduler is None and jobs == 1:
        return contextlib.closing(Workers())
    if scheduler is None:
        from aporia.workers.local import LocalWorkers

        return contextlib.closing(LocalWorkers(jobs))
    if jobs > 1:
        raise SettingsError("choose --jobs for this machine or --scheduler for a cluster, not both")
    try:
        from aporia.workers.cluster import DaskWorkers
    except ImportError as error:
        raise SettingsError(f"--scheduler needs Dask ({error}); install Aporia with the extra `cluster`") from None
    return contextlib.closing(DaskWorkers(scheduler))
