"""A simulator that sleeps 50 ms a point, on one worker and on eight: `python benchmarks/workers.py`.

Each run is the whole command, start-up included. A round waits for its slowest worker, so the widths of the rounds
bound the gain; that bound is printed too.
"""

import math
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aporia

WORKERS = 8
SLEEP_SECONDS = 0.05
MODEL = """model slow {
  input a in [0, 1]
  input b in [0, 1]
  output y
  require y < 1.6
}"""
SIMULATOR = """import json, sys, time
for line in sys.stdin:
    time.sleep(float(sys.argv[1]))
    print(json.dumps({"y": [sum(json.loads(line)["x"])]}), flush=True)
"""


def timed_run(model: Path, jobs: int) -> tuple[float, bytes]:
    program = shlex.join([sys.executable, "-S", "-c", SIMULATOR, str(SLEEP_SECONDS)])
    command = [Path(sys.executable).with_name("aporia"), "run", model, "--json", "--program", program]
    start = time.perf_counter()
    done = subprocess.run([*command, "--jobs", str(jobs)], stdout=subprocess.PIPE)
    assert done.returncode == 1, "the rule fails in one corner"
    return time.perf_counter() - start, done.stdout


def batch_widths(model: Path) -> list[int]:
    widths: list[int] = []
    aporia.run(model, function=lambda a, b: widths.append(len(a)) or a + b, vectorised=True)
    return widths


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "slow.ap")
        model.write_text(MODEL)
        widths = batch_widths(model)
        bound = sum(widths) / sum(math.ceil(width / WORKERS) for width in widths)
        print(f"{sum(widths)} points in {len(widths)} batches allow {WORKERS} workers at most {bound:.2f}x")
        print("widths:", *widths)
        (alone, expected), (shared, report) = timed_run(model, 1), timed_run(model, WORKERS)
    print(f"1 worker {alone:.1f} s, {WORKERS} workers {shared:.1f} s: {alone / shared:.2f}x (target 5x)")
    fixed = alone - sum(widths) * SLEEP_SECONDS
    print(f"without the {fixed:.1f} s that one worker spends awake: {(alone - fixed) / (shared - fixed):.2f}x")
    print(f"identical reports: {report == expected}")


if __name__ == "__main__":
    main()
