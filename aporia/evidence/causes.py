"""The ways in which one model can fail."""

from typing import Literal

from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Gradient, Model, Register
from aporia.records import record
from aporia.source.spans import Span

CauseKind = Literal["rule", "non-finite", "loop", "step-limit", "raised", "relation", "inaccurate", "anomaly"]

# The finding's code, and the channel that reports it.
_CODES: dict[CauseKind, tuple[str, str]] = {
    "rule": ("rule-violated", "physical"),
    "non-finite": ("non-finite", "physical"),
    "loop": ("no-convergence", "physical"),
    "step-limit": ("step-limit", "physical"),
    "raised": ("raised", "physical"),
    "relation": ("relation-broken", "behavioral"),
    "inaccurate": ("inaccurate", "differential"),
    "anomaly": ("anomaly", ""),
}


@record
class Cause:
    kind: CauseKind
    index: int  # of the rule, error, loop or relation; of the result for non-finite, inaccurate and anomaly
    span: Span
    registers: tuple[Register, ...] = ()  # the value or condition that fails, then what decides whether it is tested
    is_jump: bool = False  # of `check continuous`, for which only some points are tested
    gradient: Gradient | None = None  # the claim that its rule stands for

    @property
    def code(self) -> str:
        return "non-finite" if self.gradient else _CODES[self.kind][0]

    @property
    def channel(self) -> str:
        """Empty for an anomaly, which no channel can report alone."""
        return _CODES[self.kind][1]

    @property
    def may_follow_hazard(self) -> bool:
        """Whether an operand outside its domain, or at a pole, can lead to it."""
        return self.kind in ("rule", "non-finite", "raised")

    @property
    def provable(self) -> bool:
        """Whether a proof rules it out."""
        return self.channel == "physical"

    @property
    def is_frayed(self) -> bool:
        """Whether rounding blurs the edge of its region."""
        return self.kind in ("inaccurate", "anomaly")


class Causes:
    """A model's causes in a fixed order, which gives the columns of `Observations.failed`."""

    def __init__(self, model: Model, flow: Dataflow) -> None:
        results = [result.span for result in model.results]
        accuracy = list(results)
        for relation in model.relations:
            if relation.kind == "accurate":
                accuracy[relation.subject] = relation.span
        loops = [loop.span for loop in model.loops]
        spans: dict[CauseKind, list[Span]] = {
            # The last is outside code's, which a run names by -1.
            "raised": [*(error.span for error in model.errors), model.outputs[0].span if model.outputs else model.span],
            "step-limit": [loops[0] if loops else model.span],
            "non-finite": results,
            "rule": [rule.span for rule in model.rules],
            "loop": loops,
            "inaccurate": accuracy,
            "relation": [relation.span for relation in model.relations],
            "anomaly": results,
        }
        gradients = {("rule", claim.rule): claim for claim in model.gradients}
        self.all: list[Cause] = []
        self.columns: dict[CauseKind, slice] = {}
        for kind, places in spans.items():
            self.columns[kind] = slice(len(self.all), len(self.all) + len(places))
            for index, span in enumerate(places):
                is_jump = kind == "relation" and model.relations[index].kind == "continuous"
                registers = _registers(model, flow, kind, index)
                self.all.append(Cause(kind, index, span, registers, is_jump, gradients.get((kind, index))))
        self.of_rules = [self.column("rule", index) for index in range(len(model.rules))]
        self.of_relations = [
            self.column("inaccurate", relation.subject) if relation.kind == "accurate" else self.column("relation", at)
            for at, relation in enumerate(model.relations)
        ]

    def column(self, kind: CauseKind, index: int = 0) -> int:
        start: int = self.columns[kind].start
        return start + index


def _registers(model: Model, flow: Dataflow, kind: CauseKind, index: int) -> tuple[Register, ...]:
    match kind:
        case "rule":
            return tuple(flow.conditions.get(index, ()))
        case "raised":
            return tuple(flow.guards.get(index, ()))
        case "loop" if (until := model.loops[index].until) is not None:
            return until, model.loops[index].count
        case "non-finite" | "inaccurate" | "anomaly":
            return (model.results[index].register,)
        case "relation" if model.relations[index].kind != "conserved":
            return (model.results[model.relations[index].subject].register,)
    return ()
