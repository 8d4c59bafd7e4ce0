"""Points, source excerpts and round numbers, as a finding spells them."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from aporia.findings.number_text import apart, number
from aporia.ir.formats import FORMATS
from aporia.ir.model import Input, Model
from aporia.source.spans import Span

# A longer list of names ends in a count.
_LISTED = 3
# An array of more elements is summed up, and not listed.
SHORT_ARRAY = 9


def short(value: float, precision: str) -> float:
    """The shortest decimal that is stored as this value: 0.1 rather than f32's 0.10000000149."""
    return FORMATS[precision].shortest(value)


def within(value: float, slack: float) -> str:
    """To four digits, or as many more as it takes to be that close."""
    texts = (number(value, digits) for digits in range(4, 17))
    return next((text for text in texts if abs(float(text) - value) <= slack), number(value))


def with_unit(text: str, unit: str) -> str:
    return text if unit in ("", "1", "count") else f"{text} {unit}"


def point_text(model: Model, point: Sequence[float]) -> str:
    """An array is given as one, and a long one in brief."""
    groups: dict[str, tuple[Input, list[float]]] = {}
    for spec, value in zip(model.inputs, point, strict=True):
        groups.setdefault(spec.whole_name, (spec, []))[1].append(short(value, model.precision))
    return ", ".join(_given_text(name, spec, values) for name, (spec, values) in groups.items())


def _given_text(name: str, spec: Input, values: list[float]) -> str:
    if len(values) == 1:
        return f"{spec.name} = {with_unit(number(values[0]), spec.unit)}"
    if spec.element and spec.element.part and len(values) <= 2 * SHORT_ARRAY:
        pairs = zip(values[::2], values[1::2], strict=True)
        text = ", ".join(f"{number(x)} {'-' if y < 0 else '+'} {number(abs(y))}i" for x, y in pairs)
        text = f"[{text}]" if spec.array else f"({text})" if spec.unit else text
        return f"{name} = {with_unit(text, spec.unit)}"
    return f"{name} = {with_unit(_array_text(values), spec.unit)}"


def _array_text(values: list[float]) -> str:
    if len(values) <= SHORT_ARRAY:
        return f"[{', '.join(map(number, values))}]"
    if min(values) == max(values):
        return f"{len(values)} times {number(values[0])}"
    return "{} values from {} to {}".format(len(values), *apart(min(values), max(values), digits=4))


def range_text(spec: Input, lo: float, hi: float, precision: str) -> str:
    # A declared end such as pi / 2 is not round, and need not be spelt out.
    slack = (hi / 2 - lo / 2) / 500
    start, end = (
        within(end, slack)
        if end in (spec.lo, spec.hi) and slack and len(repr(end)) > 12
        else number(short(end, precision))
        for end in (lo, hi)
    )
    return with_unit(f"{spec.name} = {start}" if start == end else f"{spec.name} in [{start}, {end}]", spec.unit)


def listed(names: Sequence[str], joint: str = "and") -> str:
    if len(names) > _LISTED + 1:
        names = [*names[:_LISTED], f"{len(names) - _LISTED} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def excerpt(lines: Sequence[str], span: Span, longest: int) -> str:
    """The text at a span. Of a long one, the end: in a chain of operations, that is what tells one from the next."""
    start = span.column - 1 if span.line == span.end_line else 0
    end = span.end_column - 1
    text = lines[span.end_line - 1][max(start, end - longest) : end].strip()
    return text if span.line == span.end_line and end - start <= longest else f"... {text}"


def right_digits(got: float, exact: float, precision: str) -> int:
    if got == exact:
        return FORMATS[precision].digits
    error = abs(got / exact - 1) if exact else math.inf
    return min(int(-math.log10(max(error, 1e-17))), FORMATS[precision].digits) if error < 1 else 0


def lost_digits(kept: int, precision: str) -> str:
    """What follows "loses": in words first, as a bare count leaves open whether it is of right or wrong digits."""
    digits = FORMATS[precision].digits
    share = "all its digits" if not kept else "most of its digits" if 2 * kept < digits else "digits"
    return f"{share} ({kept} of {digits} right)"


def rounded(value: float, digits: int) -> tuple[float, float]:
    """The numbers of that many significant digits on either side of the value, the nearer first."""
    exact = Decimal(repr(value))
    quantum = Decimal(1).scaleb(exact.adjusted() - digits + 1)
    below, above = (float(exact.quantize(quantum, way)) for way in (ROUND_FLOOR, ROUND_CEILING))
    return (below, above) if value - below <= above - value else (above, below)


def roundest(lo: float, hi: float, near: float) -> float:
    """The number from `lo` to `hi` with the fewest significant digits, and of those the nearest to `near`."""
    if lo <= 0 <= hi:
        return 0.0
    for digits in range(1, 17):
        for candidate in rounded(near, digits):
            if lo <= candidate <= hi:
                return candidate
    return near
