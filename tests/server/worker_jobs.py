"""Jobs that misbehave. A worker has to import them, so they stand apart from the tests."""

import os
import subprocess
import sys
import time

from aporia.ide.jobs import Progress


def chatter(context):
    print("noise on standard output", flush=True)
    context.send(Progress(1, 2))
    return os.getpid()


def wait_for_cancel(context):
    context.send(Progress(0, 1))
    context.cancelled.wait()
    return "what there was"


def hang_with_a_child(context):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    context.send(Progress(child.pid, os.getpid()))
    time.sleep(600)


def crash(context):
    print("out of luck", file=sys.stderr, flush=True)
    os._exit(7)


def divide_by_zero(context):
    return 1 / 0
