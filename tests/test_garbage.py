import subprocess
import sys

SCRIPT = """
import gc
from aporia.garbage import collect_late
collect_late()
def has_been_collected(cycles):
    before = gc.get_stats()[0]["collected"]
    for _ in range(cycles):
        cycle = []
        cycle.append(cycle)
    return gc.get_stats()[0]["collected"] > before
print(*map(has_been_collected, (200_000, 110_000, 60_000, 60_000)))
"""


def test_only_the_first_collection_is_put_off():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["False", "True", "True", "True"], "")
