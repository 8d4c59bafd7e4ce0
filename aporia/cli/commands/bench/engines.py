"""`aporia bench engines` and `aporia bench selector`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from aporia.cli.files import overwrite
from aporia.cli.output import say
from aporia.cli.progress import Bar
from aporia.cli.status import ExitStatus, fail

app = typer.Typer()
selector = typer.Typer(help="Train and inspect the selector behind --backend auto.", no_args_is_help=True)
app.add_typer(selector, name="selector")

Serial = Annotated[Path, typer.Argument(help="engines-serial.json, from `aporia bench engines`.")]
Parallel = Annotated[Path, typer.Argument(help="engines-parallel.json, from the same run.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that are already there.")]

_RATIO_MEANS = "Each figure is the chosen engine's time over the fastest engine's, import and compile time included."


@app.command()
def engines(
    out: Out,
    models: Annotated[int, typer.Option(min=0, max=100_000, help="How many models to generate.")] = 80,
    seed: Annotated[int, typer.Option(help="Seeds the generated models.")] = 1,
    corpus: Annotated[Path | None, typer.Option(help="A corpus to time in place of the bundled one.")] = None,
    force: Force = False,
) -> None:
    """Time each back end, on one thread and on all cores."""
    from aporia.bench.corpus import bundled_corpus, read_corpus
    from aporia.bench.engines import Subject, generated_subjects, time_engines

    with _clear_errors():
        entries = [entry for entry in read_corpus(corpus or bundled_corpus()) if not entry.truth.static]
        subjects = [Subject(entry.name, entry.source) for entry in entries] + generated_subjects(models, seed)
        serial, parallel = _claim(out, ("engines-serial.json", "engines-parallel.json"), force)
        bar, done = Bar(), count(1)

        def advance() -> None:
            bar.update("timing", next(done), 2 * len(subjects))

        with bar.shown():
            timed = {
                serial: time_engines(subjects, "serial", advance),
                parallel: time_engines(subjects, "parallel", advance),
            }
        for path, timings in timed.items():
            overwrite(path, timings.model_dump_json(indent=1), ExitStatus.USAGE)
            failed = sum(row.any_engine_error or row.any_engine_warm_error for row in timings.rows)
            hint = "; `aporia bench selector errors` lists them" if failed else ""
            say(f"{path}: {len(timings.rows)} rows, {failed} with failures{hint}")


@selector.command()
def train(serial: Serial, parallel: Parallel, out: Out, force: Force = False) -> None:
    """Fit a selector, and report its regret on models left out of training."""
    from aporia.bench.selector import training
    from aporia.bench.selector.policies import Regret
    from aporia.bench.selector.text import regrets_text
    from aporia.bench.selector.timings import read_pair
    from aporia.execute.selector.prediction import ARTIFACT_VARIABLE

    with _clear_errors():
        trained, report = training.train(read_pair(serial, parallel))
        artifact, report_path = _claim(out, ("selector.json", "selector-report.json"), force)
        overwrite(artifact, trained.to_json(), ExitStatus.USAGE)
        overwrite(report_path, json.dumps(report, indent=1) + "\n", ExitStatus.USAGE)
    regrets = {profile: Regret(**part["held_out"]) for profile, part in report["profiles"].items()}
    say(f"{regrets_text('on models left out', regrets)}\n\n{_RATIO_MEANS}")
    say(f"Wrote {artifact} and {report_path}. To use it, set {ARTIFACT_VARIABLE} to {artifact.resolve()}")


@selector.command()
def features(serial: Serial, parallel: Parallel) -> None:
    """Show which features matter, and which are stable."""
    from aporia.bench.selector.inspection import inspect_features
    from aporia.bench.selector.scoring import score_rows
    from aporia.bench.selector.text import features_text
    from aporia.bench.selector.timings import read_pair

    with _clear_errors():
        pair = read_pair(serial, parallel)
        for profile in pair:
            say(features_text(profile, inspect_features(score_rows(pair, profile))) + "\n")
    say("Under each engine: the feature's mean share of its predicted time.")
    say("Without it: the mean of chosen time over best time, on models left out, with the feature withheld.")


@selector.command()
def compare(
    serial: Serial,
    parallel: Parallel,
    artifact: Annotated[list[Path] | None, typer.Option(help="A selector.json to include. May be repeated.")] = None,
) -> None:
    """Set selectors against each fixed engine and the best choice."""
    from aporia.bench.selector.inspection import compare_policies
    from aporia.bench.selector.scoring import score_rows
    from aporia.bench.selector.text import regrets_text
    from aporia.bench.selector.timings import read_pair
    from aporia.execute.selector.prediction import SHIPPED_ARTIFACT, read_selector

    with _clear_errors():
        pair = read_pair(serial, parallel)
        artifacts = {"shipped selector": read_selector(SHIPPED_ARTIFACT)}
        artifacts |= {str(path): read_selector(path) for path in artifact or ()}
        for profile in pair:
            say(regrets_text(profile, compare_policies(score_rows(pair, profile), profile, artifacts)) + "\n")
    say(_RATIO_MEANS)


@selector.command()
def errors(files: Annotated[list[Path], typer.Argument(help="Files from `aporia bench engines`.")]) -> None:
    """List the failures in files of timings. Exits 1 if a row misreports its own."""
    from aporia.bench.selector.failures import list_failures
    from aporia.bench.selector.text import failures_text
    from aporia.bench.selector.timings import Timings
    from aporia.bench.stored import read_json

    with _clear_errors():
        found = {path: list_failures(read_json(path, Timings)) for path in files}
    for path, failures in found.items():
        say(f"{path}\n{failures_text(failures)}")
    if any(failures["inconsistent"] or failures["undiagnosed"] for failures in found.values()):
        raise typer.Exit(ExitStatus.FINDINGS)


def _claim(folder: Path, names: tuple[str, ...], force: bool) -> list[Path]:
    paths = [folder / name for name in names]
    for path in paths:
        if os.path.lexists(path) and not force:
            fail(f"{path} is already there; choose another --out, or pass --force")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        fail(f"cannot write {folder}: {error.strerror}")
    return paths


@contextmanager
def _clear_errors() -> Iterator[None]:
    from aporia.bench.stored import BenchError
    from aporia.execute.selector.prediction import DamagedArtifact

    try:
        yield
    except (BenchError, DamagedArtifact) as error:
        fail(str(error))
