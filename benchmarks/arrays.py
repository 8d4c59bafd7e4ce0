"""A default campaign on the heat equation, against 10,000 such simulations in vectorised NumPy; and how it scales.

python benchmarks/arrays.py
"""

import resource
import subprocess
import sys
import time

import numpy as np

from aporia.analysis.settings import DEFAULT_BUDGET

PASSES = 1000
SOURCE = """model heat {{
  input r in [0, 0.6]
  let n = {last}
  state u = [if i == {middle} then 1 else 0 for i in 0..n]
  loop {passes} {{
    advance u = [if i == 0 or i == n then 0 else u[i] + r * (u[i-1] - 2 * u[i] + u[i+1]) for i in 0..n]
  }}
  require abs(u) <= 1
}}"""


def numpy_time(cells):
    start = time.process_time()
    r = np.linspace(0, 0.6, DEFAULT_BUDGET)
    u = np.zeros((cells, DEFAULT_BUDGET))
    u[cells // 2] = 1
    for _ in range(PASSES):
        u[1:-1] += r * (u[:-2] - 2 * u[1:-1] + u[2:])
    return time.process_time() - start


def campaign(cells):
    """Processor seconds, imports aside, and peak megabytes of a new process; and its findings."""
    child = subprocess.run([sys.executable, __file__, str(cells)], capture_output=True, text=True, check=True)
    seconds, megabytes, findings = child.stdout.split(maxsplit=2)
    return float(seconds), float(megabytes), findings.strip()


def run_here(cells):
    from aporia.analysis.load import load_text
    from aporia.api import run

    start = time.process_time()
    report = run(load_text(SOURCE.format(last=cells - 1, middle=cells // 2, passes=PASSES)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(time.process_time() - start, peak, [finding.message for finding in report.findings])


def main():
    baseline, times = numpy_time(100), {}
    print(f"{DEFAULT_BUDGET:,} simulations of 100 cells in NumPy: {baseline:.1f} s")
    for cells in (10, 100, 1000):
        times[cells], megabytes, findings = campaign(cells)
        print(f"{cells} cells: {times[cells]:.1f} s, {megabytes:.0f} MB, {findings}", flush=True)
    print(f"100 cells over NumPy: {times[100] / baseline:.2f} (target: 2, and under 500 MB)")
    print(f"ten times the cells: {times[100] / times[10]:.1f} and {times[1000] / times[100]:.1f} (target: 13)")


if __name__ == "__main__":
    run_here(int(sys.argv[1])) if sys.argv[1:] else main()
