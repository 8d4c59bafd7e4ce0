"""The outcome of a replay, as plain data and for a terminal."""

from typing import Any

from aporia.analysis.report import plain
from aporia.findings.number_text import number
from aporia.records import record
from aporia.render.diagnostics import printable
from aporia.render.phrases import counted


@record
class Disagreement:
    """One quantity of one series, at the execution where it differs most."""

    series: str
    quantity: str
    executions: int  # in how many it differs
    point: dict[str, float]
    stored: float
    replayed: float
    ulps: int | None  # the distance in units in the last place; None for a count, or if either is not finite


@record
class Replay:
    executions: int  # how many were run again
    disagreements: tuple[Disagreement, ...] = ()
    changes: tuple[str, ...] = ()  # how this computer differs from the recorded one
    not_replayed: str = ""  # why nothing was run; the archive's integrity was still checked

    @property
    def agrees(self) -> bool:
        """Whether it was replayed, and gave the same bits."""
        return not self.disagreements and not self.not_replayed

    def to_dict(self) -> dict[str, Any]:
        """What `aporia replay --json` prints."""
        return {"schema": "aporia.replay/1", "agrees": self.agrees, **plain(self)}


def render_replay(replay: Replay, folder: str) -> str:
    executions = counted(replay.executions, "execution")
    if replay.not_replayed:
        verdict = f"but not replayed: {replay.not_replayed}"
    else:
        verdict = f"and {executions} replayed bit for bit" if replay.agrees else f"but its {executions} do not replay"
    notes = [f"note: {change}" for change in replay.changes]
    if replay.disagreements and not notes:
        notes = ["note: the processor and libraries are the recorded ones"]
    details = [f"  {line}" for line in (*map(_described, replay.disagreements), *notes)]
    return "\n".join(map(printable, [f"{folder}: intact, {verdict}", *details]))


def _described(disagreement: Disagreement) -> str:
    point = ", ".join(f"{name} = {number(value)}" for name, value in disagreement.point.items())
    place = f", at {point}" if point else ""
    distance = f", {counted(disagreement.ulps, 'unit')} in the last place apart" if disagreement.ulps else ""
    return (
        f"{counted(disagreement.executions, f'{disagreement.series} execution')}: {disagreement.quantity} "
        f"was {number(disagreement.stored)} and is {number(disagreement.replayed)}{distance}{place}"
    )
