"""The scan of one function, in whichever process it falls to."""

import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from aporia.analysis.cache import ResultCache
from aporia.analysis.changes import Changes
from aporia.analysis.config import settings_for
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.real.loading import FunctionLoader
from aporia.analysis.report import Config, Cost, FunctionSummary, Report, Volume
from aporia.analysis.run import Analysis, analyse
from aporia.analysis.settings import Settings
from aporia.errors import SettingsError
from aporia.execute.executor import Cancelled, Checkpoint
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.languages import MODULES
from aporia.frontends.python.guest.hashing import digest_of
from aporia.frontends.python.hosts import HasEffects, Interpreter, Reply
from aporia.frontends.real import NOT_LIFTED, Description, Obstacle, TimedOut, Transcript
from aporia.garbage import collecting_afterwards
from aporia.ir.fingerprint import fingerprint
from aporia.outside.answers import ProgramFailed
from aporia.records import record
from aporia.scan.guessing import (
    NO_NUMBER,
    GuessedFunction,
    NotCallable,
    Plan,
    ScannedFunction,
    first_lifting,
    guessed_black_box,
    guessed_function,
)
from aporia.scan.limits import Limits, OverLimit
from aporia.scan.remembering import all_but_the_survey, files_and_a_few_calls
from aporia.scan.sorting import sorted_out
from aporia.scan.writing import GuessedContract, guessed_contract
from aporia.source.files import is_installed, shown_path
from aporia.source.sources import ModelError
from aporia.workers.children import worker_checkpoint

Standing = Literal[
    "run", "not lifted", "no example", "not numeric", "with effects", "over the limit", "unusable", "internal error"
]

# The probes have already been to the likely places, so the campaign is there to prove, to confirm and to explain.
SCAN_BUDGET = 600
# Each point of a black box is a real call.
_BLACK_BOX_BUDGET = 100
# An iteration whose runs take more steps is sampled in a few large batches: a search needs many rounds.
_LONG_RUN = 600


@record
class Scanned:
    report: Report
    standing: Standing = "run"
    plan: Plan | None = None  # if it was run on guessed ranges
    contract: GuessedContract | None = None  # the contract that `--write` puts in
    is_repeatable: bool = True  # another try would end alike

    @property
    def is_black_box(self) -> bool:
        """Whether it was run, but not lifted."""
        return self.standing == "run" and bool(self.report.function and not self.report.function.lifted)

    @property
    def name(self) -> str:
        return self.report.function.function if self.report.function else self.report.model


@record
class Scanner:
    key: str  # tells this scan from others that a worker serves
    host: Interpreter
    flags: Mapping[str, Any]  # settings
    recording: str | None = None  # the folder of `--calls`
    is_wide: bool = False
    limits: Limits = field(default_factory=Limits)
    cache: ResultCache | None = None
    changes: Changes | None = None
    texts: Mapping[str, str] = field(default_factory=dict)  # that the host reads in place of files

    @collecting_afterwards()
    def __call__(self, target: str, checkpoint: Checkpoint = worker_checkpoint) -> Scanned | None:
        """None if the `changes` cannot affect it."""
        host = self._kept(self.key, lambda: self.host)
        real = ScannedFunction(host=host, target=target, most_registers=self.limits.registers)
        module, _, name = target.rpartition(":")
        about = Description(module, name)
        try:
            about = self._loader(real).description(checkpoint)  # which may import, and so is not charged to it
            host.ask({"do": "reset", "target": target}, checkpoint=checkpoint)
            return self._with_history(real, about, checkpoint)
        except OverLimit as limit:
            return _unjudged(about, "over the limit", str(limit))
        except HasEffects as effect:
            return _unjudged(about, "with effects", str(effect))
        except (ModelError, SettingsError, ProgramFailed, TimeoutError) as failure:
            reason = failure.what if isinstance(failure, TimedOut) else str(failure)
            return _unjudged(about, "unusable", reason or "its example did not finish")
        except Cancelled:
            raise
        except Exception as fault:  # the other functions are still scanned
            return _unjudged(about, "internal error", f"internal error: {type(fault).__name__}: {fault}")

    def release(self) -> None:
        """Ends the interpreters that this process has for the scan."""
        for key in (self.key, f"{self.key} earlier"):
            if host := _hosts.pop(key, None):
                host.close()

    def _kept(self, key: str, make: Callable[[], Interpreter]) -> Interpreter:
        with _lock:
            return _hosts.get(key) or _hosts.setdefault(key, make())

    def _loader(self, real: ScannedFunction) -> FunctionLoader:
        return FunctionLoader(MODULES, real, FunctionOptions(texts=self.texts))

    def _survey(self, real: ScannedFunction, checkpoint: Checkpoint) -> Reply:
        request = {"do": "survey", "target": real.target, "recording": self.recording}
        return real.host.ask(request, checkpoint=checkpoint)

    def _with_history(self, real: ScannedFunction, about: Description, checkpoint: Checkpoint) -> Scanned | None:
        assert isinstance(real.host, Interpreter)
        watch = partial(self.limits.watching, real.host, checkpoint)

        @cache
        def survey() -> Reply | OverLimit | None:
            try:
                return None if self._loader(real).has_contract(about) else self._survey(real, watch())
            except OverLimit as limit:
                return limit

        def work() -> Scanned:
            try:
                if isinstance(found := survey(), OverLimit):
                    raise found
                if found and not found["calls"]:
                    return _unjudged(about, "no example" if found["is_numeric"] else "not numeric", found["reason"])
                return self._examined(real, about, found, settings, watch())
            except OverLimit as limit:
                return replace(_unjudged(about, "over the limit", str(limit)), is_repeatable=limit.is_repeatable)

        def evidence(scanned: Scanned, asked: Transcript) -> Transcript | None:
            if scanned.standing == "run" and not scanned.is_black_box:
                return all_but_the_survey(asked)
            return files_and_a_few_calls(real, asked, checkpoint) if scanned.is_repeatable else None

        def surveyed() -> str:
            return digest_of(str(found) if isinstance(found := survey(), OverLimit) else found)

        if self.changes and not self._may_be_affected(self.changes, real, about, survey(), watch()):
            return None
        settings = settings_for("." if is_installed(about.file) else about.file or ".", **self.flags)
        if self.cache is None or settings.time:
            return work()
        host, code = real.host, digest_of([about.file, about.text, about.line])
        how = real.target, code, host.path, host.setup, host.allows_effects, settings, self.is_wide, self.limits
        if self.recording:
            calls = surveyed()
        else:
            calls = self.cache.answer(
                how, real, surveyed, lambda *_: files_and_a_few_calls(real, [], checkpoint), watch()
            )
        return self.cache.answer((how, calls), real, work, evidence, watch())

    def _may_be_affected(
        self,
        changes: Changes,
        real: ScannedFunction,
        about: Description,
        survey: Reply | OverLimit | None,
        watch: Checkpoint,
    ) -> bool:
        if isinstance(survey, OverLimit):
            return True
        if survey and not survey["calls"]:
            return os.path.realpath(about.file) in changes.earlier
        return not changes.covers(about.file) or self._is_affected(changes, real, survey, watch)

    def _is_affected(self, changes: Changes, real: ScannedFunction, survey: Reply | None, watch: Checkpoint) -> bool:
        if survey is None:
            return changes.affect(self._loader(real).function(watch))
        texts = changes.in_language(MODULES)
        if changes.others or not texts:
            return bool(changes.others)
        earlier_host = self._kept(f"{self.key} earlier", lambda: self.host.with_texts(texts))
        earlier = ScannedFunction(host=earlier_host, target=real.target)
        try:
            if self._survey(earlier, watch) != survey:
                return True
            now, then = (_meaning(each, survey, watch) for each in (real, earlier))
        except (ProgramFailed, TimeoutError, HasEffects):
            return True
        return now is None or now != then

    def _examined(
        self, real: ScannedFunction, about: Description, survey: Reply | None, settings: Settings, watch: Checkpoint
    ) -> Scanned:
        if survey is None:
            return Scanned(_analysed(self._loader(real).function(watch), settings, watch).report)
        try:
            guessed = self._guessed(real, survey, watch)
        except Obstacle as obstacle:
            standing: Standing = "no example" if isinstance(obstacle, NotCallable) else "not lifted"
            return _unjudged(about, "not numeric" if str(obstacle) == NO_NUMBER else standing, str(obstacle))
        analysis = _analysed(guessed.loaded, settings if settings.budget else _sparing(settings, guessed), watch)
        report = sorted_out(analysis, guessed, self.is_wide, watch)
        contract = guessed_contract(guessed.loaded, report)
        return Scanned(report, "run", replace(guessed.plan, assumptions=contract.assumptions), contract)

    def _guessed(self, real: ScannedFunction, survey: Reply, watch: Checkpoint) -> GuessedFunction:
        """Raises `Obstacle`."""
        options = FunctionOptions(texts=self.texts)
        try:
            return guessed_function(real, survey, options, self.is_wide, watch)
        except NotCallable:
            raise
        except Obstacle as obstacle:
            return guessed_black_box(real, survey, options, obstacle, watch)


_hosts: dict[str, Interpreter] = {}
_lock = threading.Lock()


def _meaning(real: ScannedFunction, survey: Reply, checkpoint: Checkpoint) -> object:
    """Equal for two functions that must get the same verdict. None if that cannot be told."""
    try:
        with np.errstate(all="ignore"):
            lifting = first_lifting(real, survey, FunctionOptions(), checkpoint)
    except NotCallable:
        return "no verdict"
    except Obstacle:
        return None
    if any(error.exception == NOT_LIFTED for error in lifting.model.errors):
        return None
    return fingerprint(lifting.model), lifting.comments


def _sparing(settings: Settings, guessed: GuessedFunction) -> Settings:
    """Leaves out the dear parts of a campaign where they would add little to the probes."""
    # A failure that no probe has met with round numbers is far-fetched, and is not worth describing closely.
    settings = replace(settings, minimise=settings.minimise and bool(guessed.loaded.preferred))
    if guessed.steps > _LONG_RUN and guessed.loaded.model.loops:
        return replace(settings, strategy="stratified")
    whole = tuple(zip(*((spec.lo, spec.hi) for spec in guessed.loaded.model.inputs), strict=True))
    # An arm that no point takes and no enclosure rules out anywhere would void every proof.
    return (
        replace(settings, prove=False)
        if any(whole in (each.boxes or ()) for each in guessed.loaded.doubts)
        else settings
    )


def _analysed(loaded: LoadedFunction, settings: Settings, checkpoint: Checkpoint) -> Analysis:
    if not settings.budget and (loaded.summary.lifted or loaded.has_guessed_ranges):
        settings = replace(settings, budget=SCAN_BUDGET if loaded.summary.lifted else _BLACK_BOX_BUDGET)
    analysis = analyse(loaded, settings, checkpoint=checkpoint)
    checkpoint()  # half a campaign says too little to be counted
    return analysis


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
