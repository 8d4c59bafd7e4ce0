"""The OpenCL back end beside the native one, on a 10,000-pass integrator, in processor time.

python benchmarks/opencl.py [DEVICE]
"""

import sys
import time

import numpy as np

from aporia.analysis.load import load_text
from aporia.bench.engines import random_points
from aporia.execute.backends import build_executor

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


def timed(work):
    """Seconds of the processor and of the clock. On a GPU, only the second tells anything."""
    start = np.array([time.process_time(), time.perf_counter()])
    work()
    return np.array([time.process_time(), time.perf_counter()]) - start


def main(device=""):
    model = load_text(SOURCE).model
    native, opencl = build_executor(model, "native"), build_executor(model, "opencl", device=device)
    print(f"on {opencl.device}\npoints  native ms  OpenCL / native, processor  OpenCL / native, clock")
    for count in (32, 512, 8192):
        points = random_points(model, count, np.random.default_rng(1))
        if not np.array_equal(native.execute(points).results, opencl.execute(points).results):
            sys.exit("the two do not give the same bits")
        host, other = (
            np.min([timed(lambda: executor.execute(points)) for _ in range(5)], axis=0)  # noqa: B023
            for executor in (native, opencl)
        )
        print(f"{count:6}  {host[0] * 1e3:9.2f}  {other[0] / host[0]:26.1f}  {other[1] / host[1]:22.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
