"""The scan of one function, in whichever process it falls to."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from aporia.analysis.config import settings_for
from aporia.analysis.outside.hosts import HasEffects, Interpreter
from aporia.analysis.python.comparing import Obstacle
from aporia.analysis.python.functions import FunctionLoader
from aporia.analysis.python.loaded import Description, LoadedFunction, shown_path
from aporia.analysis.python.options import GivenRange, PythonOptions
from aporia.analysis.report import Config, Cost, PythonFunction, Report, Volume
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.analysis.targets import project_of
from aporia.errors import SettingsError
from aporia.execute.executor import Cancelled, Checkpoint
from aporia.execute.floats.scalar import ScalarExecutor
from aporia.outside.answers import ProgramFailed
from aporia.scan.preconditions import sifted
from aporia.scan.writing import GuessedContract, guessed_contract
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
        about: Description = dict(zip(("module", "name"), target.rsplit(":", 1), strict=True))
        try:
            loader = FunctionLoader(host, target, PythonOptions())
            about = loader.description(checkpoint)
            if loader.has_contract(about):
                return Scanned(self._report(loader.function(checkpoint), checkpoint))
            return self._guessed(loader, about, checkpoint)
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

    def _guessed(self, loader: FunctionLoader, about: Description, checkpoint: Checkpoint) -> Scanned:
        request = {"do": "examples", "target": loader.target, "calls": self.calls}
        reasons = []
        for example in loader.host.ask(request, checkpoint=checkpoint)["examples"]:
            ranges, point = _ranges_about(example["inputs"])
            options = PythonOptions(ranges=ranges, arguments=example["arguments"])
            containers = {spec["name"]: spec["container"] for spec in example["inputs"]}
            guesser = replace(loader, options=options, containers=containers)
            binding = guesser.binding(checkpoint)
            try:
                loaded = guesser.finished(binding.lifted(may_have_gaps=True))
                _check_example(loaded, point)
            except Obstacle as obstacle:
                reasons.append(binding.explained(obstacle))
                continue
            report = sifted(self._report(loaded, checkpoint), loaded, checkpoint)
            return Scanned(report, "run", True, guessed_contract(loaded, report))
        if reasons:
            return _unjudged(about, "not lifted", reasons[0])
        return _unjudged(about, "no example", "no example calls it with a float")

    def _report(self, loaded: LoadedFunction, checkpoint: Checkpoint) -> Report:
        settings = settings_for(project_of(loaded), **self.flags)
        if loaded.python.lifted and not settings.budget:
            settings = replace(settings, budget=SCAN_BUDGET)
        report = analyse(loaded, settings, checkpoint=checkpoint).report
        checkpoint()  # half a campaign says too little to be counted
        return report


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
    if not model.results:
        raise Obstacle("it returns no number")
    (index,) = ScalarExecutor(model).execute(np.array([[point[spec.name] for spec in model.inputs]])).raised
    if index >= 0:
        error = model.errors[index]
        reason = error.message if error.exception == "NotLifted" else f"its example raises {error.text}"
        raise Obstacle(reason, error.span)


def _unjudged(about: Description, standing: Standing, reason: str) -> Scanned:
    defaults = Settings()
    report = Report(
        model=about["name"],
        title="",
        path=shown_path(about.get("file") or about["module"]),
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
        python=PythonFunction(f"{about['module']}:{about['name']}", False, reason, {}),
    )
    return Scanned(report, standing)
