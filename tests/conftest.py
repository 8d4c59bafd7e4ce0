import os
import signal


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Nothing can be kept there, so no test sees the user's results or another test's.
    os.environ["APORIA_CACHE_DIR"] = os.devnull
