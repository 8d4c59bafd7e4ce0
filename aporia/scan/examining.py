"""The scan of one function: its calls are found, its ranges guessed, and a campaign is run on those."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.real.loading import FunctionLoader
from aporia.analysis.report import Config, Cost, FunctionSummary, Report, Volume
from aporia.analysis.run import Analysis, analyse
from aporia.analysis.settings import Settings
from aporia.execute.executor import Checkpoint
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.languages import MODULES
from aporia.frontends.python.hosts import Interpreter, Reply
from aporia.frontends.real import Description, Obstacle
from aporia.records import record
from aporia.scan.guessing import (
    NO_NUMBER,
    GuessedFunction,
    NotCallable,
    Plan,
    ScannedFunction,
    guessed_black_box,
    guessed_function,
)
from aporia.scan.limits import Limits, OverLimit
from aporia.scan.sorting import sorted_out
from aporia.scan.writing import GuessedContract, guessed_contract
from aporia.source.files import shown_path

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
class Examination:
    """Of one function. Each of its stages has the `limits` anew."""

    real: ScannedFunction
    about: Description
    options: FunctionOptions
    recording: str | None  # the folder of `--calls`
    is_wide: bool
    limits: Limits
    checkpoint: Checkpoint

    @property
    def host(self) -> Interpreter:
        assert isinstance(self.real.host, Interpreter)
        return self.real.host

    @property
    def loader(self) -> FunctionLoader:
        return FunctionLoader(MODULES, self.real, self.options)

    @cached_property
    def survey(self) -> Reply | OverLimit | None:
        """The ways to call it. None if it has a contract."""
        try:
            return None if self.loader.has_contract(self.about) else self.survey_in(self.host, self.watch())
        except OverLimit as limit:
            return limit

    def survey_in(self, host: Interpreter, watch: Checkpoint) -> Reply:
        return host.ask({"do": "survey", "target": self.real.target, "recording": self.recording}, checkpoint=watch)

    def watch(self) -> Checkpoint:
        return self.limits.watching(self.host, self.checkpoint)

    def scanned(self, settings: Settings) -> Scanned:
        try:
            if isinstance(survey := self.survey, OverLimit):
                raise survey
            if survey is None:
                watch = self.watch()
                return Scanned(_analysed(self.loader.function(watch), settings, watch).report)
            if not survey["calls"]:
                return unjudged(self.about, "no example" if survey["is_numeric"] else "not numeric", survey["reason"])
            return self._on_guessed_ranges(survey, settings)
        except OverLimit as limit:
            return replace(unjudged(self.about, "over the limit", str(limit)), is_repeatable=limit.is_repeatable)

    def _on_guessed_ranges(self, survey: Reply, settings: Settings) -> Scanned:
        try:
            guessed, watch = self._guessed(survey)
        except Obstacle as obstacle:
            standing: Standing = "no example" if isinstance(obstacle, NotCallable) else "not lifted"
            return unjudged(self.about, "not numeric" if str(obstacle) == NO_NUMBER else standing, str(obstacle))
        analysis = _analysed(guessed.loaded, settings if settings.budget else _sparing(settings, guessed), watch)
        if analysis.report.error and not analysis.report.findings:
            return unjudged(self.about, "unusable", analysis.report.error)
        report = sorted_out(analysis, guessed, self.is_wide, watch)
        contract = guessed_contract(guessed.loaded, report)
        return Scanned(report, "run", replace(guessed.plan, assumptions=contract.assumptions), contract)

    def _guessed(self, survey: Reply) -> tuple[GuessedFunction, Checkpoint]:
        """With the watch on what is left of its limits. Raises `Obstacle`."""
        watch = self.watch()
        try:
            return guessed_function(self.real, survey, self.options, self.is_wide, watch), watch
        except NotCallable:
            raise
        except Obstacle as refusal:
            obstacle = refusal
        except OverLimit as limit:
            if not limit.is_repeatable:  # the machine is busy, and the next scan may lift it
                raise
            obstacle = Obstacle(f"to be lifted and probed, {limit}")
            self.real.reset(self.checkpoint)
        watch = self.watch()
        return guessed_black_box(self.real, survey, self.options, obstacle, watch), watch


def _sparing(settings: Settings, guessed: GuessedFunction) -> Settings:
    """Leaves out the dear parts of a campaign where they would add little to the probes."""
    # A failure that no probe has met with round numbers is far-fetched, and is not worth describing closely.
    settings = replace(settings, minimise=settings.minimise and bool(guessed.loaded.preferred))
    if guessed.steps > _LONG_RUN and guessed.loaded.model.loops:
        return replace(settings, strategy="stratified", prove=False)
    whole = tuple(zip(*((spec.lo, spec.hi) for spec in guessed.loaded.model.inputs), strict=True))
    # An arm that no point takes and no enclosure rules out anywhere would void every proof.
    is_void = any(whole in (each.boxes or ()) for each in guessed.loaded.doubts)
    return replace(settings, prove=settings.prove and not is_void)


def _analysed(loaded: LoadedFunction, settings: Settings, checkpoint: Checkpoint) -> Analysis:
    if not settings.budget and (loaded.summary.lifted or loaded.has_guessed_ranges):
        settings = replace(settings, budget=SCAN_BUDGET if loaded.summary.lifted else _BLACK_BOX_BUDGET)
    analysis = analyse(loaded, settings, checkpoint=checkpoint)
    checkpoint()  # half a campaign says too little to be counted
    return analysis


def unjudged(about: Description, standing: Standing, reason: str) -> Scanned:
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
