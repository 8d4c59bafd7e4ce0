"""How long `aporia --help` takes, and what ten times the model costs in `check` and `run`.

python benchmarks/scaling.py

Each figure is from a fresh process, as processor time and peak resident memory. What a one-term model costs is taken
off both sizes, so that starting up does not flatter the ratio. Needs `os.wait4`, which Windows lacks.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

APORIA = Path(sysconfig.get_path("scripts"), "aporia")
NO_CACHE = os.environ | {"APORIA_CACHE_DIR": os.devnull}
BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss


def long_sum(size):
    return ["input x in [1, 2]", "let y = " + " + ".join(f"x / {term + 1}" for term in range(size))]


def many_lines(size):
    steps = (f"let y{line + 1} = sqrt(y{line} * x + 1)" for line in range(size))
    return ["input x in [1, 2]", "let y0 = x", *steps, f"require y{size} > 0"]


def many_inputs(size):
    names = [f"x{index}" for index in range(size)]
    return [*(f"input {name} in [1, 2]" for name in names), "let y = " + " + ".join(names)]


def long_loop(size):
    return ["input x in [1, 2]", "state y = x", f"loop {size} {{ advance y = y + (2 - y) / 1000 }}", "require y > 0"]


# Each shape with its smaller size, and the commands whose work grows with it.
SHAPES = [
    (long_sum, 500, ("check", "run")),
    (many_lines, 300, ("check", "run")),
    (many_inputs, 10, ("run",)),
    (long_loop, 500, ("run",)),
]


def cost(*arguments):
    """Seconds on the processor, megabytes, and seconds on the clock."""
    start = time.perf_counter()
    process = subprocess.Popen([APORIA, *arguments], stdout=subprocess.DEVNULL, env=NO_CACHE)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 10):
        raise SystemExit(f"aporia {' '.join(map(str, arguments))} exited with {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * BYTES_PER_UNIT / 1e6, time.perf_counter() - start


def model_cost(command, statements):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "scaled.ap")
        file.write_text("\n".join(["model scaled {", *statements, "}"]))
        return cost(command, file)


def compared(base, small, large, unit, noise):
    ratio = f"x{(large - base) / (small - base):.1f}" if small - base > noise else "too small to tell"
    return f"{small:7.2f} -> {large:7.2f} {unit}  {ratio:18}"


def main():
    seconds, _, clock = min((cost("--help") for _ in range(5)), key=lambda each: each[2])
    print(f"aporia --help: {clock:.2f} s, {seconds:.2f} s of it on the processor (target 0.3 s)")
    bases = {command: min(model_cost(command, long_sum(1)) for _ in range(2)) for command in ("check", "run")}
    for command, (seconds, megabytes, _) in bases.items():
        print(f"aporia {command}, one term: {seconds:.2f} s, {megabytes:.0f} MB")
    for shape, size, commands in SHAPES:
        for command in commands:
            base, small, large = bases[command], model_cost(command, shape(size)), model_cost(command, shape(10 * size))
            times = compared(base[0], small[0], large[0], "s", noise=base[0] / 4)  # starting up varies by that much
            memory = compared(base[1], small[1], large[1], "MB", noise=0.5)
            print(f"{command:6}{shape.__name__:12}{size:4} -> {10 * size:<6}{times}{memory}", flush=True)


if __name__ == "__main__":
    main()
