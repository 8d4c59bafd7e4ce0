"""The native back end beside the batch evaluator and a plain Numba loop, on a 10,000-pass integrator.

python benchmarks/native.py [--no-campaign]
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numba
import numpy as np

from aporia.bench.engines import random_points
from aporia.execute.backends import build_executor
from aporia.frontends.ap.semantics.compile import compile_source

SOURCE = """model spring "a damped spring, by symplectic Euler" {
  input k in [0.5, 50]
  input c in [0, 1]
  input dt in [0.0001, 0.01]
  state x = 1
  state v = 0
  loop 10000 {
    advance v = v - (k * x + c * v) * dt
    advance x = x + v * dt
  }
  require abs(x) < 2
}
"""

# Each campaign starts a process of its own, so that it pays for every import and for the compiler.
CAMPAIGN = """
import sys, time
start = time.perf_counter()
import aporia
aporia.run(sys.argv[1], backend=sys.argv[2])
print(time.perf_counter() - start)
"""


@numba.njit
def plain_loop(points):
    results = np.empty((len(points), 2))
    for point in range(len(points)):
        k, c, dt = points[point]
        x, v = 1.0, 0.0
        for _ in range(10000):
            v = v - (k * x + c * v) * dt
            x = x + v * dt
        results[point] = x, v
    return results


def best_seconds(work, points):
    return min(timeit.repeat(lambda: work(points), number=1, repeat=7))


def compare_evaluation():
    model = compile_source(SOURCE).model
    batch, native = build_executor(model, "batch"), build_executor(model, "native")
    one_thread = build_executor(model, "native", threads=1)
    print("lanes  native ms  batch / native  Numba / native  Numba / native on one thread")
    for lanes in (8, 32, 128, 512):
        points = random_points(model, lanes, np.random.default_rng(1))
        results = native.execute(points).results
        if not (np.array_equal(results, batch.execute(points).results) and np.array_equal(results, plain_loop(points))):
            sys.exit("the three do not give the same bits")
        own, alone, lane_major, loop = (
            best_seconds(work, points) for work in (native.execute, one_thread.execute, batch.execute, plain_loop)
        )
        print(f"{lanes:5}  {own * 1e3:9.2f}  {lane_major / own:14.1f}  {loop / own:14.1f}  {loop / alone:28.1f}")


def compare_campaigns():
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "spring.ap"
        path.write_text(SOURCE, encoding="utf-8")
        for backend in ("batch", "native", "auto"):
            seconds[backend] = float(subprocess.check_output([sys.executable, "-c", CAMPAIGN, path, backend]))
            ratio = seconds["batch"] / seconds[backend]
            print(f"default campaign on {backend}: {seconds[backend]:.2f} s, batch / {backend} = {ratio:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-campaign", action="store_true", help="time evaluation alone")
    wants_campaigns = not parser.parse_args().no_campaign
    compare_evaluation()
    if wants_campaigns:
        compare_campaigns()
