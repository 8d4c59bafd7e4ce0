"""The file that `aporia bench engines` writes for each profile."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, field_validator

from aporia.bench.stored import BenchError, Stored, read_json
from aporia.execute.selector.workload import FEATURES

Profile = Literal["serial", "parallel"]
Status = Literal["ok", "warm_error", "warm_error_recovered", "timed_error"]
ResultSource = Literal["timed", "warm", "none"]
Seconds = Annotated[float, Field(gt=1e-12, lt=1e12)]
Amount = Annotated[float, Field(ge=0, lt=1e100)]


class EngineTiming(Stored):
    status: Status
    result_source: ResultSource
    warm_error: bool = False
    timed_error: bool = False
    warm_message: str = ""
    timed_message: str = ""
    seconds: Seconds | None = None  # for the whole workload: import, preparation and every round
    start_seconds: Amount = 0.0  # import and preparation
    noise: Amount = 0.0  # the spread of the timed rounds, as a share of their median


class Row(Stored):
    """One model under one workload."""

    model: str
    instrumented: bool
    lanes: int
    rounds: int
    measured_at: AwareDatetime
    features: dict[str, Amount] = Field(default_factory=dict)
    engines: dict[str, EngineTiming] = Field(default_factory=dict)
    error: str = ""  # the model could not be prepared
    any_engine_warm_error: bool = False
    any_engine_timed_error: bool = False
    any_engine_error: bool = False
    results_agree: bool = True
    yardstick_seconds: Seconds  # a fixed piece of work done beside this row, which shows the machine's drift

    @field_validator("features")
    @classmethod
    def _known_features(cls, features: dict[str, float]) -> dict[str, float]:
        if features and features.keys() != FEATURES.keys():
            raise ValueError("not the features of this version; run `aporia bench engines` again")
        return features

    @property
    def key(self) -> tuple[str, bool, int, int]:
        return self.model, self.instrumented, self.lanes, self.rounds

    @property
    def label(self) -> str:
        return f"{self.model}, {self.rounds} x {self.lanes}"

    @property
    def seconds(self) -> dict[str, float]:
        """Of the engines that were timed."""
        return {name: run.seconds for name, run in self.engines.items() if run.seconds and run.result_source == "timed"}


class Timings(Stored):
    format: Literal["aporia-engines/1"]
    profile: Profile
    machine: str
    threads: int
    rows: tuple[Row, ...]


def error_flags(error: str, engines: dict[str, EngineTiming]) -> dict[str, bool]:
    timed = any(run.timed_error for run in engines.values())
    return {
        "any_engine_warm_error": any(run.warm_error for run in engines.values()),
        "any_engine_timed_error": timed,
        "any_engine_error": bool(error) or timed,
    }


def read_pair(first: Path, second: Path) -> dict[str, Timings]:
    """A serial and a parallel file of the same workloads, in either order."""
    a, b = read_json(first, Timings), read_json(second, Timings)
    if a.profile == b.profile:
        raise BenchError(f"{first} and {second} are both {a.profile}; give one serial and one parallel file")
    if a.machine != b.machine:
        raise BenchError(f"{first} and {second} are not a pair: they were timed on different machines")
    if {row.key for row in a.rows} != {row.key for row in b.rows}:
        raise BenchError(f"{first} and {second} are not a pair: they time different models or workloads")
    return {timings.profile: timings for timings in sorted((a, b), key=lambda timings: timings.profile != "serial")}


def newest(pair: dict[str, Timings]) -> datetime:
    return max(row.measured_at for timings in pair.values() for row in timings.rows)
