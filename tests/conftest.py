import compileall
import os
import signal
from pathlib import Path

from aporia.garbage import collect_rarely

ROOT = Path(__file__).parents[1]


def pytest_configure(config):
    # A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Nothing can be kept there, so no test sees the user's results or another test's.
    os.environ["APORIA_CACHE_DIR"] = os.devnull
    # OpenBLAS starts a thread for each core as it loads, and the tests' own processes already fill the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Under PYTHONDONTWRITEBYTECODE, each command that a test starts would compile an editable Aporia afresh.
    if not hasattr(config, "workerinput"):
        for package in ("aporia", "server", "tui"):
            compileall.compile_dir(ROOT / package, quiet=1)


def pytest_collection_finish():
    collect_rarely()  # or each full collection walks every test and library
