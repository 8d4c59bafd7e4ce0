"""Numbers as messages spell them."""

import math
from decimal import Decimal

# Seventeen significant digits tell any two floats apart.
_ALL_DIGITS = 17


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
    scientific = f"{'-' * sign}{shown[0]}{'.' * (len(shown) > 1)}{shown[1:]}e{exponent}"
    plain = f"{Decimal(scientific):f}"
    return plain if -4 <= exponent < 6 or (0 < exponent < 16 and len(plain) <= len(scientific)) else scientific


def apart(*values: float, digits: int = 3) -> list[str]:
    """The values to the fewest digits, `digits` or more, at which those that differ read differently."""
    for enough in range(digits, _ALL_DIGITS):
        texts = [number(value, enough) for value in values]
        if len(set(texts)) >= len(set(values)):
            return texts
    return [number(value) for value in values]


def percent(share: float) -> str:
    """A share that is neither nothing nor everything never reads as 0% or 100%."""
    if 0 < share < 0.001:
        return f"{number(100 * share, 2)}%"
    # Shares are sums of many cells, so the whole domain may fall short of 1 by rounding.
    if 0.999 < share < 1 - 1e-12:
        return f"{apart(100 * share, 100)[0]}%"
    return f"{number(round(100 * share, 1))}%"
