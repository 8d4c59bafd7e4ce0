"""One evaluated point, for a terminal."""

import math
from collections.abc import Sequence

from rich.text import Text

from aporia.analysis.evaluate import Evaluation, OperationValue
from aporia.findings.model_text import right_digits, short
from aporia.findings.number_text import number
from aporia.ir.formats import FORMATS
from aporia.render import phrases
from aporia.render.diagnostics import excerpt, heading, printable
from aporia.render.tables import aligned
from aporia.render.text import ALARM
from aporia.render.traces import braille, by_array
from aporia.source.diagnostics import Label

# An operation that loses fewer digits than this is harmless.
_HARMFUL_DIGITS = 1
_PLOT_WIDTH = 72
_PLOT_ROWS = 4


def render_evaluation(evaluation: Evaluation, width: int = 80, everything: bool = False) -> Text:
    """Harmless operations are left out, unless `everything` is asked for."""
    place = ", ".join(
        f"{name} = {phrases.quantity(value, evaluation.units[name])}" for name, value in evaluation.point.items()
    )
    title = Text.assemble((printable(evaluation.model), "bold"), printable(f" at {place}" if place else ""))
    rules = [(rule.status, rule.text) for rule in evaluation.rules]
    blocks = [
        Text("\n").join([title, *(Text(f"  {note}") for note in evaluation.notes)]),
        _values(evaluation),
        _operations(evaluation, everything),
        _table(("", "rule"), rules, [status == "fails" for status, _ in rules]),
    ]
    for elements in by_array(evaluation.traces):
        lines = braille(elements, min(width - 2, _PLOT_WIDTH), _PLOT_ROWS)
        blocks.append(Text("\n".join(f"  {printable(line)}" for line in lines)))
    for failure in evaluation.failures:
        source = excerpt(evaluation.sources, [Label(failure.origin, failure.blame)], failure.notes)
        blocks.append(Text("\n").join([heading("error", failure.code, failure.message), source]))
    return Text("\n\n").join(block for block in blocks if block)


def _values(evaluation: Evaluation) -> Text:
    precision, rows, alarms = evaluation.precision, [], []
    for value in evaluation.values:
        is_comparable = value.exact is not None and math.isfinite(value.value)
        digits = right_digits(value.value, value.exact or 0.0, precision) if is_comparable else None
        right = "" if digits is None else f"{digits} of {FORMATS[precision].digits}"
        rows.append((phrases.with_unit(value.name, value.unit), *_figures(value.value, value.exact, precision), right))
        alarms.append(not math.isfinite(value.value) or (digits is not None and 2 * digits < FORMATS[precision].digits))
    return _table(("name", "got", "exact", "digits right"), rows, alarms)


def _operations(evaluation: Evaluation, everything: bool) -> Text:
    shown = [each for each in evaluation.operations if everything or _is_harmful(each)]
    rows = [
        (
            f"{each.span.line}:{each.span.column}",
            each.text,
            each.computed + (f" (pass {each.pass_number:,})" if each.pass_number else ""),
            *_figures(each.value, each.exact, evaluation.precision, digits=6),
            "all" if each.spoils else number(each.lost_digits),
        )
        for each in shown
    ]
    table = _table(("at", "operation", "computes", "got", "exact", "digits lost"), rows, list(map(_is_harmful, shown)))
    if not (hidden := len(evaluation.operations) - len(shown)):
        return table
    rest = Text(f"  {phrases.counted(hidden, 'harmless operation')} not shown; --all lists every one", "dim")
    return Text("\n").join(filter(None, [table, rest]))


def _is_harmful(operation: OperationValue) -> bool:
    return operation.spoils or operation.lost_digits >= _HARMFUL_DIGITS


def _figures(got: float, exact: float | None, precision: str, digits: int | None = None) -> tuple[str, str]:
    exact_digits = digits or (None if precision == "f64" else FORMATS[precision].digits + 2)
    return number(short(got, precision), digits), "-" if exact is None else number(exact, exact_digits)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]], alarms: Sequence[bool]) -> Text:
    if not rows:
        return Text()
    lines = [f"  {line}" for line in aligned([headings, *rows])]
    styles = ["dim", *(ALARM if alarm else "" for alarm in alarms)]
    return Text("\n").join(Text(line, style) for line, style in zip(lines, styles, strict=True))
