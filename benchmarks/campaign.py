"""What a campaign costs: against Hypothesis, at the default budget, and at ten times that budget.

python benchmarks/campaign.py
"""

import contextlib
import math
import subprocess
import sys
import time

import psutil

import aporia
from aporia.analysis.load import load_text
from aporia.analysis.settings import DEFAULT_BUDGET

# The same formula twice: it holds on the first range, so Hypothesis runs all its examples, and fails on the second.
SOURCE = """model cable {{
  input span in [10, 100]
  input sag in [{lowest_sag}, 8]
  input load in [1, 50]
  let tension = load * span * sqrt(span^2 + 16 * sag^2) / (8 * sag)
  require tension < 2e5
}}"""
MODELS = {"sound": SOURCE.format(lowest_sag=0.5), "faulty": SOURCE.format(lowest_sag=0.05)}
EXAMPLES = 640


def best_time(action, repeats):
    def once():
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def campaign_time(source, budget, repeats):
    loaded = load_text(source)
    return best_time(lambda: aporia.run(loaded, budget=budget, minimise=False), repeats)


def hypothesis_time():
    from hypothesis import given, settings
    from hypothesis.strategies import floats

    @settings(max_examples=EXAMPLES, database=None, deadline=None)
    @given(floats(10, 100), floats(0.5, 8), floats(1, 50))
    def test(span, sag, load):
        assert load * span * math.sqrt(span**2 + 16 * sag**2) / (8 * sag) < 2e5

    return best_time(test, 3)


def peak_megabytes(source):
    """Of a new process that runs the default campaign, imports and minimising included."""
    script = f"import aporia, aporia.analysis.load as sources; aporia.run(sources.load_text({source!r}))"
    child, peak = psutil.Popen([sys.executable, "-c", script]), 0
    with contextlib.suppress(psutil.NoSuchProcess):
        while child.poll() is None:
            peak = max(peak, child.memory_info().rss)
            time.sleep(0.005)
    if child.wait():
        raise subprocess.CalledProcessError(child.returncode, script)
    return peak / 1e6


def main():
    examples = hypothesis_time()
    print(f"{EXAMPLES} Hypothesis examples on the sound model: {examples * 1e3:.0f} ms")
    for name, source in MODELS.items():
        small = campaign_time(source, EXAMPLES, 5)
        default = campaign_time(source, DEFAULT_BUDGET, 3)
        large = campaign_time(source, 10 * DEFAULT_BUDGET, 1)
        print(f"{name} model")
        print(f"  budget {EXAMPLES}: {small * 1e3:.0f} ms, {examples / small:.1f} times faster than Hypothesis")
        print(f"  default budget: {default:.2f} s, {peak_megabytes(source):.0f} MB (target: about 1 s, under 300 MB)")
        print(f"  ten times that: {large:.2f} s, {large / default:.1f} times the time (target: 13)")


if __name__ == "__main__":
    main()
