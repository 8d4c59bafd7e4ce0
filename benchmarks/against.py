"""This checkout's speed beside that of another, as one table. It takes two to three minutes on a quiet machine.

python benchmarks/against.py OTHER/.venv [--fix FOLDER] [--rows campaign command editor fix heat]

`--fix` names a folder of models to repair, of which a few are timed. Campaigns and commands are timed in processor
time, that of their children included, so that other work on the machine matters little. Edits are timed by the clock.
"""

import argparse
import json
import math
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import arrays
import campaign

import server

EXAMPLES = Path(__file__).absolute().parents[1] / "examples"
ROWS = ("campaign", "command", "editor", "fix", "heat")
REPEATS, REPAIRED = 3, 5

# The work, the other checkout's figure, this one's, and the target.
Row = tuple[str, str, str, str]


# aporia: input span in [10, 100]
# aporia: input sag in [0.5, 8]
# aporia: input load in [1, 50]
# aporia: require result < 2e5
def tension(span, sag, load):
    return load * span * math.sqrt(span**2 + 16 * sag**2) / (8 * sag)


def campaigns_here() -> dict[str, float]:
    """How many times faster than Hypothesis each campaign is, with the Aporia of this interpreter."""
    import aporia
    from aporia.analysis.load import load_text

    sound, faulty = (load_text(campaign.MODELS[name]) for name in ("sound", "faulty"))
    options = {"budget": campaign.EXAMPLES, "minimise": False}
    runs = {
        "a sound model": lambda: aporia.run(sound, **options),
        "a sound Python function": lambda: aporia.run(tension, **options),
        "a sound model, with no proofs": lambda: aporia.run(sound, prove=False, **options),
        "a faulty model, with its explanation": lambda: aporia.run(faulty, **options),
    }
    examples = campaign.hypothesis_time()
    return {name: examples / campaign.best_time(run, 7) for name, run in runs.items()}


def campaigns(pythons: list[str]) -> Iterator[Row]:
    script = "import against, json; print(json.dumps(against.campaigns_here()))"
    other, own = (
        json.loads(subprocess.check_output([python, "-c", script], cwd=Path(__file__).parent)) for python in pythons
    )
    for name, target in zip(own, (30, 30, 15, 6), strict=True):
        yield f"times faster than Hypothesis: {name}", f"{other[name]:.1f}", f"{own[name]:.1f}", str(target)


def aporia_command(python: str, *words: object) -> list[str]:
    return [python, "-c", "from aporia.cli.main import main; main()", *map(str, words)]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_of(command: list[str], cache: str = os.devnull) -> float:
    start = children_seconds()
    done = subprocess.run(command, capture_output=True, env=os.environ | {"APORIA_CACHE_DIR": cache})
    if done.returncode not in (0, 1, 10) or b"Traceback" in done.stderr:
        raise SystemExit(done.stderr.decode())
    return children_seconds() - start


def faster(work: str, other: float, own: float, target: str) -> Row:
    return work, f"{other * 1e3:,.1f} ms", f"{own * 1e3:,.1f} ms, {other / own:.2f} times faster", target


def commands(pythons: list[str]) -> Iterator[Row]:
    for name in ("quadratic.ap", "heat.py"):
        runs = [aporia_command(python, "run", EXAMPLES / name, "--interpreter", python) for python in pythons]
        other, own = map(min, zip(*([seconds_of(run) for run in runs] for _ in range(REPEATS)), strict=True))
        yield faster(f"`aporia run {name}`", other, own, "2.5")
        with tempfile.TemporaryDirectory() as cache:
            again = min(seconds_of(runs[1], cache) for _ in range(REPEATS))
        yield faster(f"`aporia run {name}` again, from the cache", other, again, "")


def editing(python: str, lines: int) -> tuple[float, float]:
    """The seconds to open a model, and for an edit at the 95th percentile."""
    client = server.Client(aporia_command(python, "lsp"))
    client.open("model warm {\n input x : m in [0, 1]\n let y = x\n}")
    client.settle()
    opening = client.open(server.model(lines))
    delays = client.edits(server.EDITS)
    client.close()
    return opening, statistics.quantiles(delays, n=20)[-1]


def editor(pythons: list[str]) -> Iterator[Row]:
    _, short = zip(*(editing(python, 200) for python in pythons), strict=True)
    openings, long = zip(*(editing(python, 2000) for python in pythons), strict=True)
    yield faster("an edit in 200 lines, at the 95th percentile", *short, "2")
    yield faster("an edit in 2,000 lines, at the 95th percentile", *long, "")
    yield "the second over the first", f"{long[0] / short[0]:.2f}", f"{long[1] / short[1]:.2f}", "at most 1.5"
    yield faster("opening 2,000 lines", *openings, "3")


def repairs(pythons: list[str], folder: Path) -> Iterator[Row]:
    def seconds(python: str, model: Path) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            return seconds_of(aporia_command(python, "fix", shutil.copy(model, scratch), "--write", "--all"))

    models = sorted(folder.glob("*.ap"))
    chosen = models[:: math.ceil(len(models) / REPAIRED)]
    other, own = zip(*([seconds(python, model) for python in pythons] for model in chosen), strict=True)
    yield faster(f"`aporia fix`, the median of {len(chosen)}", statistics.median(other), statistics.median(own), "2")


def heat() -> Iterator[Row]:
    """The other checkout is left out, as each run takes most of a minute."""
    _, megabytes, _ = arrays.campaign(1000)
    yield "peak memory of the heat model of 1,000 cells", "", f"{megabytes:,.0f} MB", "500 MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("environment", type=Path)
    parser.add_argument("--fix", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    given = parser.parse_args()
    pythons = [str(given.environment.absolute() / "bin" / "python"), sys.executable]
    # An installed package has its bytecode, and a checkout would be compiled again by each command.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    folder = given.fix and given.fix.absolute()
    tables = {
        "campaign": campaigns(pythons),
        "command": commands(pythons),
        "editor": editor(pythons),
        "fix": repairs(pythons, folder) if folder else (),
        "heat": heat(),
    }
    print("| work | other | this | target |\n|---|---|---|---|")
    # `python -c` would import the Aporia of the current folder, if it held one.
    with tempfile.TemporaryDirectory() as empty:
        os.chdir(empty)
        for name in given.rows:
            for row in tables[name]:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
