"""A finding, as plain data. Field names are those of the JSON report."""

from collections.abc import Iterable
from dataclasses import field
from typing import Literal

from aporia.ir.model import Input
from aporia.records import record
from aporia.source.spans import Span

Point = dict[str, float]
Box = dict[str, tuple[float, float]]


@record
class Value:
    """A named value at the witness."""

    name: str
    unit: str
    span: Span
    value: float
    exact: float | None  # None where there is no exact value
    pass_number: int = 0  # of the loop's pass that computed it; 0 outside loops


@record
class TraceValues:
    name: str
    unit: str
    values: tuple[float, ...]
    stride: int = 1  # a very long trace keeps one value in this many
    passes: int = 0  # how many values were watched, kept or not; 0 in a report that does not say


@record
class Minimised:
    """A verified smaller description of a failure, not a global minimum."""

    witness: Point  # in round numbers, where round numbers fail too
    region: Box  # only the inputs that matter
    text: str  # "x in [0.42, 0.58], any y"
    oracle: Literal["rule", "risk"]
    verified: bool
    queries: int
    executions: int


@record
class Finding:
    code: str
    message: str
    span: Span  # the rule or value that failed
    origin: Span  # the operation, branch or loop to blame
    witness: Point  # was run and failed
    region: Box  # only the inputs that matter
    risk: float  # ranks findings; not a probability
    channels: tuple[str, ...]
    where: str = ""  # the region in words, such as "dt * c / j > 2"; empty if it is the whole domain
    blame: str = ""  # what happens at the origin, such as "cancels: -1e9 + 1e9"
    calls: tuple[Span, ...] = ()  # the `fn` calls that lead to the origin, outermost first
    culprit: Literal["rounding", "model", "unknown"] = "unknown"
    notes: tuple[str, ...] = ()
    evidence: dict[str, float] = field(default_factory=dict)  # strength by channel
    volume: float = 0.0  # an estimate of the share of the domain that fails
    witnesses: int = 1
    values: tuple[Value, ...] = ()
    traces: tuple[TraceValues, ...] = ()
    minimised: Minimised | None = None
    outputs: Point = field(default_factory=dict)  # what outside code gave at the witness
    subject: str = ""  # the name of the result, or the text of the rule or relation, that failed
    reproduce: str = ""  # a line of Python that calls the real function where it fails
    condition: str | None = None  # the region in the model's language, if nearly all fresh points in it failed
    failing_pass: int = 0  # of the loop in which it first goes wrong; 0 if it is not in one, or that is not known
    fingerprint: str = ""  # the same for as long as the fault is, wherever its line moves
    # The opposite of `condition`, as an `assume` would say it. It is not part of the JSON.
    exclusion: str = field(default="", repr=False, compare=False)
    # `where`, as the message says it: "at some points when a is close to b". Nor is this.
    phrase: str = field(default="", repr=False, compare=False)
    # Whether a value on the way left the range of the format, or a number was divided by zero. Nor is this.
    trouble: Literal["", "range", "pole"] = field(default="", repr=False, compare=False)

    def witness_for(self, inputs: Iterable[Input]) -> list[float]:
        """In the order of the inputs."""
        return [self.witness[spec.name] for spec in inputs]
