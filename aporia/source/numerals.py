"""A number as text."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal


def number(value: float, digits: int | None = None) -> str:
    """The shortest text that reads back exactly, or the value to that many significant digits: `1e9`, `0.25`."""
    value = float(value)
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else repr(value)
    decimal = Decimal(repr(value) if digits is None else f"{value:.{digits - 1}e}")
    if not decimal:
        # The sign of a zero can decide a result, but is noise in a rounded figure.
        return "-0" if digits is None and decimal.is_signed() else "0"
    sign, figures, _ = decimal.as_tuple()
    shown = "".join(map(str, figures)).rstrip("0")
    exponent = decimal.adjusted()
    scientific = f"{'-' if sign else ''}{shown[0]}{'.' if len(shown) > 1 else ''}{shown[1:]}e{exponent}"
    plain = f"{Decimal(scientific):f}"
    return plain if -4 <= exponent < 6 or (0 < exponent < 16 and len(plain) <= len(scientific)) else scientific


def rounded_up(value: float, digits: int) -> str:
    """For an upper bound, which still holds as it is shown."""
    return _rounded(value, digits, ROUND_CEILING)


def rounded_down(value: float, digits: int) -> str:
    return _rounded(value, digits, ROUND_FLOOR)


def _rounded(value: float, digits: int, rounding: str) -> str:
    # From the shortest text, so that 0.1 stays 0.1.
    nearby = float(Context(digits, rounding).create_decimal(Decimal(repr(float(value)))))
    return number(nearby + 0.0) if math.isfinite(nearby) else number(value)
