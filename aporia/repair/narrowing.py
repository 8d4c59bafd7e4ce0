"""Shrinks one input's range to a part in which no run failed, ending on a round number."""

import math
from dataclasses import dataclass
from decimal import Decimal

from aporia.evidence.space import Axis
from aporia.findings.number_text import number
from aporia.frontends.ap.syntax import tree
from aporia.ir.model import Input
from aporia.repair.source import Source
from aporia.source.diagnostics import Fix
from aporia.source.edits import Edit
from aporia.source.spans import shifted

# Of what is left of the range, this share may be given up for a rounder bound.
_ROUNDING_COST = 0.03
# With less than this left, the model is wrong, rather than its range.
_LEAST_KEPT = 0.02


@dataclass(frozen=True)
class NarrowerRange:
    fix: Fix
    kept: float  # share of the input's range


def narrowing(source: Source, spec: Input, failing: list[float], margin: float) -> NarrowerRange | None:
    """`failing` holds the input's value at each witness. `margin` is a share of the rest to give up for safety."""
    placed = source.statement_at(spec.span)
    assert placed and isinstance(placed.statement, tree.Input)
    spans = [shifted(node.span, placed.line) for node in placed.statement.values]
    if spec.kind == "choice":
        values = [value for value in spec.values if value not in failing]
        text = f"{{{', '.join(map(number, values))}}}"
        fix = Fix(f"narrow {spec.name} to {text}", (Edit(shifted(placed.statement.domain, placed.line), text),))
        return NarrowerRange(fix, len(values) / len(spec.values)) if len(values) > 1 else None
    axis = Axis(spec)
    keeps_top = axis.share(max(failing), spec.hi) > axis.share(spec.lo, min(failing))
    edge, end = (max(failing), spec.hi) if keeps_top else (min(failing), spec.lo)
    if edge == end:
        return None
    bound = _round_past(axis, axis.between(edge, end, margin), end)
    lo, hi = sorted((bound, end))
    if lo == hi or axis.share(lo, hi) < _LEAST_KEPT:
        return None
    title = f"narrow {spec.name} to {'at least' if keeps_top else 'at most'} {number(bound)} {spec.unit}"
    edit = Edit(spans[0 if keeps_top else 1], number(bound))
    return NarrowerRange(Fix(title.removesuffix(" count").rstrip(), (edit,)), axis.share(lo, hi))


def _round_past(axis: Axis, edge: float, end: float) -> float:
    """The roundest number just beyond `edge`, on the way to `end`."""
    direction = 1 if end > edge else -1
    furthest = axis.between(edge, end, _ROUNDING_COST)
    coarsest = math.ceil(math.log10(max(abs(edge), abs(end))))
    for exponent in range(coarsest, -1 if axis.discrete else -330, -1):
        for step in (Decimal(multiple).scaleb(exponent) for multiple in (5, 1)):
            bound = float(direction * (math.floor(direction * Decimal(edge) / step) + 1) * step) + 0.0
            if direction * edge < direction * bound <= direction * furthest:
                return bound
    return axis.step(edge, direction)
