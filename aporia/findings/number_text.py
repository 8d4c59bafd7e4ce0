"""Numbers as messages spell them."""

import math
from itertools import pairwise

from aporia.source.numerals import number

__all__ = ["apart", "number", "percent"]

# Seventeen significant digits tell any two floats apart.
_ALL_DIGITS = 17
# A figure may be off by this share of the gap to its neighbour.
_GAP_SHARE = 0.2


def apart(*values: float, digits: int = 3) -> list[str]:
    """The values to the fewest digits, `digits` or more, at which the gaps between them read about right."""
    ordered = sorted({value for value in values if math.isfinite(value)})
    slack = min((_GAP_SHARE * (above - below) for below, above in pairwise(ordered)), default=math.inf)
    for enough in range(digits, _ALL_DIGITS):
        texts = [number(value, enough) for value in values]
        if not any(abs(float(text) - value) > slack for text, value in zip(texts, values, strict=True)):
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
