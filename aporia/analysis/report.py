"""The outcome of a campaign, as plain data. Field names are those of the JSON report."""

import math
from collections.abc import Mapping
from dataclasses import field, fields, is_dataclass
from typing import Any, Literal

from aporia.findings.finding import Box, Finding, Point
from aporia.frontends.real import Versions
from aporia.ir.model import Target
from aporia.proofs.unproved import Unproved
from aporia.records import record
from aporia.source.diagnostics import Diagnostic
from aporia.source.sources import Sources
from aporia.source.spans import Span

SCHEMA = "aporia.report/1"

Label = Literal["TRUSTED", "SUSPICIOUS", "UNKNOWN", "EXCLUDED"]
SparedReason = Literal["negligible", "ill-conditioned", "residual", "far-fetched"]
RuleStatus = Literal["proved", "held", "fails", "untested"]

# Shown wherever "proved" is.
PROVED_MEANS = "proved: rules hold, loops end and results are finite; accuracy and checks are proved apart"


@record
class Config:
    budget: int
    seed: int
    strategy: str
    backend: str
    prove: bool
    policy: dict[str, float]  # every threshold that the labels were made under
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # what `--set` and `--range` changed
    target: Target = "strict"
    device: str = ""  # the name of the OpenCL device, if one was used


@record
class Cost:
    evaluations: int  # executions of every kind
    enclosures: int
    instruction_steps: int
    exact_evaluations: int  # how many of the evaluations ran on the exact reference
    by_family: dict[str, int]  # budget units
    explaining: int = 0  # executions spent on minimising and explaining, outside the budget
    proving: int = 0  # boxes enclosed to prove rules, checks and accuracy one by one, outside the budget


@record
class InputRange:
    name: str
    unit: str
    kind: Literal["real", "count", "choice"]
    log: bool
    lo: float
    hi: float
    values: tuple[float, ...]  # of a choice
    span: Span


@record
class Volume:
    """Shares of the domain. The four labels add up to 1; what is proved is counted apart."""

    trusted: float
    proved: float
    suspicious: float
    unknown: float
    excluded: float
    proved_accurate: float = 0.0  # where every result that has an accuracy limit is proved within it

    @property
    def unknown_of_admitted(self) -> float:
        """Measured against what `assume` leaves, or a small admitted region could be wholly unknown and still pass."""
        return self.unknown / max(1 - self.excluded, 1e-300)


@record
class Constraint:
    """The part of a suspicious cell in which its finding lies: where `lo <= sum(weight * position) <= hi`.

    An input's position runs from 0 to 1 across the cell's bounds, by decades on a `log` input.
    """

    weights: dict[str, float]
    lo: float
    hi: float
    share: float  # of the cell's volume
    outside: Label  # of the rest of the cell


@record
class LabelledCell:
    label: Label
    proved: bool
    samples: int
    bounds: Box
    reason: str  # why it has its label
    findings: tuple[int, ...] = ()  # indices into `Report.findings`
    constraint: Constraint | None = None
    # Indices into `Report.preconditions`, if those are all that fails here. They are not part of the JSON.
    preconditions: tuple[int, ...] = field(default=(), repr=False)


@record
class Band:
    """One of `lo` and `hi` failed and the other did not, with the other inputs alike."""

    code: str
    axis: str
    lo: float
    hi: float


@record
class ClosestRun:
    """Where a rule came nearest to failing, or failed worst, and the values of its two sides there."""

    left: float
    right: float
    point: Point


@record
class Spared:
    """A loss of digits that was seen, and is no finding."""

    result: str
    span: Span
    point: Point
    got: float
    exact: float
    digits: int  # how many are right
    reason: SparedReason
    message: str
    check: str  # that would make it a finding


@record
class RuleOutcome:
    """How one `require` or `check` fared."""

    text: str
    span: Span
    status: RuleStatus
    runs: int  # how many runs it held in
    finding: int | None = None  # index into `Report.findings`, unless the finding is an accepted one
    closest: ClosestRun | None = None


@record
class FunctionSummary:
    function: str  # `module:name`
    lifted: bool
    reason: str | None  # why it is not
    arguments: dict[str, Any]  # the parameters that were passed but not varied
    interpreter: Versions | None = None


@record
class Precondition:
    """Where a scanned function fails in exact arithmetic too, or by its own `raise`."""

    assume: str  # a condition that excludes it; empty if none was found
    code: str
    message: str
    origin: Span
    witness: Point


@record
class Guessed:
    """How a scan came by the ranges of a function that has no contract."""

    reasons: dict[str, str]  # by input, such as "example; a latitude"
    probes: int  # how many single points were tried besides the campaign
    probed: Box  # how far those reached


@record
class Report:
    model: str
    title: str
    path: str
    verdict: Literal["clean", "findings", "inconclusive"]
    verdict_reason: str  # why it is inconclusive
    complete: bool
    stop: Literal["budget", "exhausted", "time", "running", "cancelled", "program-failed"]
    error: str  # how the outside program failed
    config: Config
    cost: Cost
    inputs: tuple[InputRange, ...]
    volume: Volume
    cells: tuple[LabelledCell, ...]
    bands: tuple[Band, ...]
    findings: tuple[Finding, ...]  # loudest first
    accepted: tuple[Finding, ...]  # by an `aporia: allow` comment or a baseline; their cells stay SUSPICIOUS
    rules: tuple[RuleOutcome, ...]
    silent_channels: tuple[str, ...]
    spared: tuple[Spared, ...] = ()
    hints: tuple[Diagnostic, ...] = ()  # where a gradient is not finite, and there truly is no derivative
    unproved: tuple[Unproved, ...] = ()  # what stopped each proof, if there is no finding
    python: FunctionSummary | None = None
    c: FunctionSummary | None = None
    preconditions: tuple[Precondition, ...] = ()
    guessed: Guessed | None = None
    caveats: tuple[str, ...] = ()  # what was not judged of a real function, and why
    mistakes: tuple[Diagnostic, ...] = ()  # in the units of a function's text. They fail a run as findings do
    # The texts are for rendering, and are not part of the JSON.
    source: str = field(default="", repr=False)
    other_sources: Mapping[str, str] = field(default_factory=dict, repr=False)
    imported: tuple[str, ...] = field(default=(), repr=False)  # the absolute paths of the user's files behind it
    is_in_doubt: bool = field(default=False, repr=False, compare=False)  # inconclusive once its findings are accepted

    @property
    def function(self) -> FunctionSummary | None:
        """The real function that the model stands for. Its field has the name of its language."""
        return self.python or self.c

    @property
    def sources(self) -> Sources:
        return Sources(self.source, self.path, self.other_sources)

    def to_dict(self) -> dict[str, Any]:
        """What `aporia run --json` prints."""
        return {"schema": SCHEMA, **plain(self)}


def plain(value: Any) -> Any:
    """The value in the types of strict JSON."""
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, Span):
        return value.to_dict()
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in fields(value) if item.repr}
    return value
