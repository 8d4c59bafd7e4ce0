"""A claim that is left open, as a report holds it. Front ends import this, so it must not load the engine."""

from aporia.records import record
from aporia.source.spans import Span


@record
class Unproved:
    """What stopped the proof of a claim that no run has broken."""

    claim: str
    reason: str
    span: Span | None  # of what the reason is about
    near: dict[str, float] | None  # a point of what stayed open, if that is a small part of the domain
