"""Times every back end on workloads like a campaign's: so many rounds of so many lanes, from a cold start."""

import math
import platform
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import TypeVar

import numpy as np

from aporia.analysis.load import load_text
from aporia.bench.generated import Shape, tame_source
from aporia.bench.selector.timings import EngineTiming, Profile, Row, Status, Timings, error_flags
from aporia.evidence.instrument import instrument
from aporia.execute.backends import build_executor
from aporia.execute.executor import Executor, Floats, Runs, core_count
from aporia.execute.selector.prediction import ENGINES
from aporia.execute.selector.workload import ModelProfile
from aporia.ir.model import Model
from aporia.records import record

# Campaigns run instrumented models; replays and grids run plain ones.
_INSTRUMENTED_SHARE = 0.75
_WORKLOADS_PER_MODEL = 3
_TIMED_ROUNDS = 3
# A round this long is timed once only.
_LONG_ROUND_SECONDS = 0.1
# The scalar interpreter's time is in proportion to the lanes, so it runs only enough for this many instructions.
_SCALAR_INSTRUCTIONS = 50_000
# Keeps a generated model's round on the batch path to a fraction of a second.
_MOST_TERM_PASSES = 8000

_IMPORT_TIMER = """
import time, aporia.execute.backends
start = time.process_time()
import aporia.execute.native.executor
print(time.process_time() - start)
"""

Build = Callable[[Model, str], Executor]
Outcome = TypeVar("Outcome")


@record
class Subject:
    name: str
    source: str


@record
class _Prepared:
    executor: Executor | None
    seconds: float
    message: str = ""


def generated_subjects(count: int, seed: int) -> list[Subject]:
    rng, subjects = random.Random(seed), []
    for index in range(count):
        terms = _log_uniform(rng, 1, 60)
        passes = 0 if rng.random() < 0.2 else _log_uniform(rng, 2, _MOST_TERM_PASSES // (terms + 2))
        ending = rng.choice(("fixed", "fixed", "input", "until"))
        shape = Shape(terms, passes, rng.choice((0, 0, 0.2, 0.7)), rng.choice((0, 0, 0.3)), ending)
        subjects.append(Subject(f"generated/{seed}-{index}", tame_source(rng.getrandbits(32), shape)))
    return subjects


def time_engines(
    subjects: Sequence[Subject],
    profile: Profile,
    advance: Callable[[], None] = lambda: None,
    build: Build | None = None,
) -> Timings:
    threads = 1 if profile == "serial" else core_count()
    rows: list[Row] = []
    for subject in subjects:
        rows += _time_subject(subject, build or partial(_build_cold, threads=threads))
        advance()
    machine = f"{platform.system()} {platform.machine()}, {core_count()} cores, Python {platform.python_version()}"
    return Timings(format="aporia-engines/1", profile=profile, machine=machine, threads=threads, rows=tuple(rows))


def random_points(model: Model, count: int, rng: np.random.Generator) -> Floats:
    points = rng.random((count, len(model.inputs) + len(model.outputs)))
    for shares, spec in zip(points.T, model.inputs, strict=False):
        if spec.values:
            shares[:] = rng.choice(spec.values, count)
            continue
        values = spec.lo ** (1 - shares) * spec.hi**shares if spec.log else spec.lo * (1 - shares) + spec.hi * shares
        shares[:] = np.clip(values.round() if spec.kind == "count" else values, spec.lo, spec.hi)
    return points


def _time_subject(subject: Subject, build: Build) -> Iterator[Row]:
    rng = random.Random(subject.name)
    instrumented = rng.random() < _INSTRUMENTED_SHARE
    workloads = sorted({(_log_uniform(rng, 4, 400), rng.randint(20, 100)) for _ in range(_WORKLOADS_PER_MODEL)})
    model, error = _attempt(lambda: _prepare_model(subject.source, instrumented))
    if model is not None:
        profile = ModelProfile(model)
        prepared = {engine: _prepare_engine(build, model, engine) for engine in ENGINES}
    for lanes, rounds in workloads:
        features, engines, outcomes = {}, {}, []
        if model is not None:
            features = profile.features(lanes, rounds)
            points = random_points(model, lanes, np.random.default_rng(rng.getrandbits(32)))
            few = max(1, int(_SCALAR_INSTRUCTIONS * features["points"] / (features["point_instructions"] + 1)))
            for engine, ready in prepared.items():
                engines[engine], runs = _time_rounds(
                    ready, points[:few] if engine == "scalar" else points, lanes, rounds
                )
                outcomes += [runs] if runs else []
        yield Row(
            model=subject.name,
            instrumented=instrumented,
            lanes=lanes,
            rounds=rounds,
            measured_at=datetime.now(UTC),
            features=features,
            engines=engines,
            error=error,
            results_agree=all(_agree(outcomes[0], runs) for runs in outcomes[1:]),
            yardstick_seconds=_timed(lambda: sum(range(50_000)))[1],
            **error_flags(error, engines),
        )


def _prepare_model(source: str, instrumented: bool) -> Model:
    model = load_text(source).model
    return instrument(model).model if instrumented else model


def _prepare_engine(build: Build, model: Model, engine: str) -> _Prepared:
    loading = _native_import_seconds() if engine == "native" else 0.0
    (executor, message), seconds = _timed(lambda: _attempt(lambda: build(model, engine)))
    return _Prepared(executor, seconds + loading, message)


def _build_cold(model: Model, engine: str, threads: int) -> Executor:
    if native := sys.modules.get("aporia.execute.native.executor"):
        native.compile_kernel.cache_clear()
    return build_executor(model, engine, threads=threads)


@cache
def _native_import_seconds() -> float:
    """Timed in a new process. It is also imported here, so that no one model pays for it twice."""
    _attempt(lambda: __import__("aporia.execute.native.executor"))
    timer = subprocess.run([sys.executable, "-P", "-c", _IMPORT_TIMER], capture_output=True, text=True)
    return 0.0 if timer.returncode else float(timer.stdout)


def _time_rounds(ready: _Prepared, points: Floats, lanes: int, rounds: int) -> tuple[EngineTiming, Runs | None]:
    if (executor := ready.executor) is None:
        return EngineTiming(
            status="warm_error", result_source="none", warm_error=True, warm_message=ready.message
        ), None

    def one_round() -> tuple[tuple[Runs | None, str], float]:
        return _timed(lambda: _attempt(lambda: executor.execute(points)))

    (warm, warm_message), warm_seconds = one_round()
    samples: list[float] = []
    for _ in range(1 if warm_seconds > _LONG_ROUND_SECONDS else _TIMED_ROUNDS):
        (timed, timed_message), seconds = one_round()
        if timed is None:
            samples = [warm_seconds] if warm else []
            break
        samples.append(seconds)
    status: Status = "timed_error" if timed is None else "warm_error_recovered" if warm is None else "ok"
    typical = statistics.median(samples) if samples else 0.0
    timing = EngineTiming(
        status=status,
        result_source="timed" if timed else "warm" if warm else "none",
        warm_error=warm is None,
        timed_error=timed is None,
        warm_message=warm_message,
        timed_message=timed_message,
        seconds=ready.seconds + rounds * typical * lanes / len(points) if samples else None,
        start_seconds=ready.seconds,
        noise=(max(samples) - min(samples)) / typical if samples else 0.0,
    )
    return timing, timed or warm


def _agree(a: Runs, b: Runs) -> bool:
    """On most points: libraries differ in the last place, and an unstable model can make much of that."""
    count = min(len(a.flags), len(b.flags))
    close = np.isclose(a.results[:count], b.results[:count], rtol=1e-4, equal_nan=True).all(axis=1)
    return bool(np.mean(close & (a.flags[:count] == b.flags[:count])) >= 0.5)


def _attempt(work: Callable[[], Outcome]) -> tuple[Outcome | None, str]:
    """A failure of any kind is a result to record."""
    try:
        return work(), ""
    except Exception as error:
        return None, f"{type(error).__name__}: {error}"


def _timed(work: Callable[[], Outcome]) -> tuple[Outcome, float]:
    """The wall time; or the processor time if that is less, as it is when other programs take turns on the cores."""
    wall, processor = time.perf_counter(), time.process_time()
    outcome = work()
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    # Some systems count processor time in ticks of 16 ms.
    is_precise = sys.platform != "win32" and processor > 0
    return outcome, min(wall, processor) if is_precise else wall


def _log_uniform(rng: random.Random, lo: int, hi: int) -> int:
    return round(math.exp(rng.uniform(math.log(lo), math.log(hi))))
