"""From a campaign's witnesses to its findings."""

from dataclasses import dataclass

from aporia.atlas.tree import Cell
from aporia.execute.executor import Checkpoint
from aporia.findings.finding import Finding
from aporia.search.campaign import Campaign


@dataclass(frozen=True)
class Explanation:
    findings: tuple[Finding, ...]  # loudest first
    finding_of: dict[int, int]  # for every cause that has a witness, an index into `findings`
    executions: int  # spent outside the budget


def explain(
    campaign: Campaign, cells: list[Cell], source: str, *, minimise: bool, execute: bool, checkpoint: Checkpoint
) -> Explanation:
    """Without `execute` nothing more is run: for a report that is partial, cancelled, or whose program failed."""
    observer = campaign.observer
    observations, names = observer.observations, [spec.name for spec in observer.model.inputs]
    findings: list[Finding] = []
    finding_of = {}
    for column, cause in enumerate(observer.causes.all):
        if len(witnesses := observations.witnesses(column)):
            points = observations.table.points[witnesses]
            hull = zip(points.min(axis=0).tolist(), points.max(axis=0).tolist(), strict=True)
            witness = dict(zip(names, points[0].tolist(), strict=True))
            finding_of[column] = len(findings)
            region = dict(zip(names, hull, strict=True))
            findings.append(
                Finding(cause.code, cause.code, cause.span, cause.span, witness, region, 1.0, (cause.channel,))
            )
    return Explanation(tuple(findings), finding_of, 0)
