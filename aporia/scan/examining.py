"""The scan of one function, in whichever process it falls to."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from aporia.analysis.config import settings_for
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.real.loading import FunctionLoader
from aporia.analysis.report import Config, Cost, FunctionSummary, Report, Volume
from aporia.analysis.run import Analysis, analyse
from aporia.analysis.settings import Settings
from aporia.analysis.targets import project_of
from aporia.errors import SettingsError
from aporia.execute.executor import Cancelled, Checkpoint
from aporia.execute.floats.scalar import ScalarExecutor
from aporia.frontends.functions import FunctionOptions, GivenRange
from aporia.frontends.languages import MODULES
from aporia.frontends.python.function import PythonFunction
from aporia.frontends.python.hosts import HasEffects, Interpreter
from aporia.frontends.real import NOT_LIFTED, Description, Obstacle
from aporia.outside.answers import ProgramFailed
from aporia.scan.preconditions import sifted
from aporia.scan.writing import GuessedContract, guessed_contract
from aporia.source.files import shown_path
from aporia.source.sources import ModelError
from aporia.workers.children import worker_checkpoint

Standing = Literal["run", "not lifted", "no example", "with effects", "unusable", "internal error"]

# Each float of an example ranges from this many times smaller to this many times larger.
REACH = 10
# A fifth of a campaign's default. A package has hundreds of functions, and most are a few lines of algebra.
SCAN_BUDGET = 2000


@dataclass(frozen=True)
class Scanned:
    report: Report
    standing: Standing = "run"
    is_guessed: bool = False  # it was run, on ranges about an example
    contract: GuessedContract | None = None  # the contract that `--write` puts in


@dataclass(frozen=True)
class Scanner:
    key: str  # tells this scan from others that a worker serves
    host: Interpreter
    flags: Mapping[str, Any]  # settings
    calls: str | None = None  # the folder of a recording

    def __call__(self, target: str, checkpoint: Checkpoint = worker_checkpoint) -> Scanned:
        with _lock:
            host = _hosts.setdefault(self.key, self.host)
        module, _, name = target.rpartition(":")
        about, real = Description(module, name), PythonFunction(host=host, target=target)
        try:
            loader = FunctionLoader(MODULES, real, FunctionOptions())
            about = loader.description(checkpoint)
            if loader.has_contract(about):
                return Scanned(self._analysed(loader.function(checkpoint), checkpoint).report)
            return self._guessed(real, about, checkpoint)
        except HasEffects as effect:
            return _unjudged(about, "with effects", str(effect))
        except (ModelError, SettingsError, ProgramFailed, TimeoutError) as failure:
            return _unjudged(about, "unusable", str(failure) or "its example did not finish")
        except Cancelled:
            raise
        except Exception as fault:  # the other functions are still scanned
            return _unjudged(about, "internal error", f"internal error: {type(fault).__name__}: {fault}")

    def release(self) -> None:
        """Ends the interpreter that this process has for the scan."""
        if host := _hosts.pop(self.key, None):
            host.close()

    def _guessed(self, real: PythonFunction, about: Description, checkpoint: Checkpoint) -> Scanned:
        request = {"do": "examples", "target": real.target, "calls": self.calls}
        reasons = []
        for example in real.host.ask(request, checkpoint=checkpoint)["examples"]:
            ranges, point = _ranges_about(example["inputs"])
            options = FunctionOptions(ranges=ranges, arguments=example["arguments"])
            containers = {spec["name"]: spec["container"] for spec in example["inputs"]}
            guesser = FunctionLoader(MODULES, replace(real, containers=containers), options)
            binding = guesser.binding(checkpoint)
            try:
                loaded = guesser.finished(binding.lifted(may_have_gaps=True))
                _check_example(loaded, point)
            except Obstacle as obstacle:
                reasons.append(binding.explained(obstacle))
                continue
            report = sifted(self._analysed(loaded, checkpoint), loaded, checkpoint)
            return Scanned(report, "run", True, guessed_contract(loaded, report))
        if reasons:
            return _unjudged(about, "not lifted", reasons[0])
        return _unjudged(about, "no example", "no example calls it with a float")

    def _analysed(self, loaded: LoadedFunction, checkpoint: Checkpoint) -> Analysis:
        settings = settings_for(project_of(loaded), **self.flags)
        if loaded.summary.lifted and not settings.budget:
            settings = replace(settings, budget=SCAN_BUDGET)
        analysis = analyse(loaded, settings, checkpoint=checkpoint)
        checkpoint()  # half a campaign says too little to be counted
        return analysis


_hosts: dict[str, Interpreter] = {}
_lock = threading.Lock()


def _ranges_about(inputs: list[dict[str, Any]]) -> tuple[dict[str, GivenRange], dict[str, float]]:
    """The range of each input, a decade either way of the example; and the example's own point."""
    ranges, point = {}, {}
    for spec in inputs:
        for index, value in zip(np.ndindex(*spec["shape"]), spec["values"], strict=True):
            name = f"{spec['name']}{list(index)}" if index else spec["name"]
            # In round numbers, as they may be written into a contract.
            lo, hi = sorted(float(f"{bound:.3g}") for bound in (value / REACH, value * REACH))
            point[name] = value
            is_usable = math.isfinite(lo) and math.isfinite(hi)
            ranges[name] = GivenRange(lo, hi, "log" if lo > 0 else "") if is_usable else GivenRange(value, value)
    return ranges, point


def _check_example(loaded: LoadedFunction, point: Mapping[str, float]) -> None:
    model = loaded.model
    (index,) = ScalarExecutor(model).execute(np.array([[point[spec.name] for spec in model.inputs]])).raised
    if index >= 0:
        error = model.errors[index]
        reason = error.message if error.exception == NOT_LIFTED else f"its example raises {error.text}"
        raise Obstacle(reason, error.span)
    if not model.results:
        raise Obstacle("it returns no number")


def _unjudged(about: Description, standing: Standing, reason: str) -> Scanned:
    defaults = Settings()
    report = Report(
        model=about.name,
        title="",
        path=shown_path(about.file or about.module),
        verdict="inconclusive",
        verdict_reason=f"not scanned: {reason}",
        complete=True,
        stop="exhausted",
        error="",
        config=Config(0, defaults.seed, defaults.strategy, "none", False, {}),
        cost=Cost(0, 0, 0, 0, {}),
        inputs=(),
        volume=Volume(trusted=0.0, proved=0.0, suspicious=0.0, unknown=1.0, excluded=0.0),
        cells=(),
        bands=(),
        findings=(),
        accepted=(),
        rules=(),
        silent_channels=(),
        python=FunctionSummary(f"{about.module}:{about.name}", False, reason, {}),
    )
    return Scanned(report, standing)
