"""Proved ranges and error bounds, for a terminal."""

import math

from rich.text import Text

from aporia.analysis.bound import BoundReport, ResultBound
from aporia.findings.model_text import point_text, with_unit
from aporia.findings.number_text import number, percent
from aporia.render.diagnostics import printable
from aporia.render.tables import aligned
from aporia.source.numerals import rounded_down, rounded_up
from aporia.source.spans import Span

_RANGE_DIGITS, _ERROR_DIGITS = 4, 3
_SHOWN_OPERATIONS = 3
_EXACT_MEANS = "errors are distances from exact arithmetic on the stored inputs and constants"
_PATH_MEANS = "where the inputs lie within rounding of a jump, the exact value follows the run"


def render_bounds(report: BoundReport) -> Text:
    model = report.model
    fused = ", with any choice of fused products" if model.target == "fma" else ""
    title = Text.assemble((printable(model.name), "bold"), f" in {model.precision}{fused}")
    arrays: dict[str, list[ResultBound]] = {}
    for declared, result in zip(model.results, report.results, strict=True):
        arrays.setdefault(declared.whole_name, []).append(result)
    blocks = [_block(report, name, results) for name, results in arrays.items()] or [Text("it has no result to bound")]
    if arrays:
        blocks.append(Text(f"{_EXACT_MEANS}\n{_PATH_MEANS}" if report.may_flip else _EXACT_MEANS, "dim"))
    return Text("\n\n").join([title, *blocks])


def _block(report: BoundReport, name: str, results: list[ResultBound]) -> Text:
    """An array is summed up by its widest range and its worst element."""
    worst = max(results, key=lambda each: math.inf if each.absolute is None else each.absolute)
    ranges, unit = [each.range for each in results if each.range], worst.unit
    may_be_nan = any(each.may_be_nan for each in results)
    if not ranges:
        fate = "is always NaN" if may_be_nan else "is never computed, as no point is admitted"
        return Text.assemble((printable(name), "bold"), f" {fate}")
    lo, hi = min(lo for lo, _ in ranges), max(hi for _, hi in ranges)
    span = with_unit(f"[{rounded_down(lo, _RANGE_DIGITS)}, {rounded_up(hi, _RANGE_DIGITS)}]", unit)
    of_array = f" in all {len(results)} elements; the worst is {worst.name}" if len(results) > 1 else ""
    or_nan = ", or NaN" if may_be_nan else ""
    lines = [f"  {line}" for line in aligned(_rows(report, worst, results))]
    heading = Text.assemble((printable(name), "bold"), printable(f" ∈ {span}{or_nan}{of_array}"))
    return Text("\n").join([heading, *map(Text, lines)])


def _rows(report: BoundReport, worst: ResultBound, results: list[ResultBound]) -> list[tuple[str, str]]:
    relatives = [math.inf if each.relative is None else each.relative for each in results]
    if worst.absolute is None:
        stopped = worst.stopped
        place = f" at {report.sources.place(stopped.span)}" if stopped and stopped.span else ""
        rows = [("error", "no bound is proved" + (f": {stopped.reason}{place}" if stopped else ""))]
    else:
        rows = [("error", with_unit(f"≤ {rounded_up(worst.absolute, _ERROR_DIGITS)}", worst.unit))]
        if max(relatives) < math.inf:
            rows.append(("relative", f"≤ {rounded_up(max(relatives), _ERROR_DIGITS)}"))
        else:
            has_zero = any(each.range and each.range[0] <= 0 <= each.range[1] for each in results)
            why = "the value may be zero" if has_zero else "the error may be as large as the value"
            rows.append(("relative", f"no bound is proved: {why}"))
    if worst.seen and worst.at is not None:
        point = point_text(report.model, list(worst.at.values()))
        seen = with_unit(number(worst.seen, _ERROR_DIGITS), worst.unit)
        rows.append(("seen", f"{seen} at {point}" if point else seen))
    causes = [
        (percent(round(each.share, 2)), _place(each.span), each.text)
        for each in worst.operations[:_SHOWN_OPERATIONS]
        if each.share >= 0.01
    ]
    return rows + [("" if at else "mostly from", line) for at, line in enumerate(aligned(causes))]


def _place(span: Span) -> str:
    return f"{span.file}:{span.line}:{span.column}" if span.file else f"{span.line}:{span.column}"
