"""The number formats that a model can compute in, and all that is known of each."""

import math
from collections.abc import Collection
from functools import cached_property
from typing import Literal

from aporia.records import record

Precision = Literal["f64", "f32", "f16", "bf16"]


@record
class Format:
    """A binary format of IEEE 754's kind, with subnormals. Its numbers are held as Python floats."""

    bits: int  # of the significand, the leading one included
    max_exponent: int  # the largest numbers are between 2^max_exponent and twice that
    digits: int  # how many decimal digits a finding calls "all"
    carrier: Literal["float64", "float32"]  # the processor's type that executors keep its numbers in
    # A problem is ill-conditioned where moving its inputs by this many units in the last place explains an error.
    conditioning_factor: int = 1000

    @cached_property
    def is_emulated(self) -> bool:
        """Whether each operation is computed in the wider carrier, and then rounded."""
        return self.carrier == "float64" and self is not F64

    @cached_property
    def unit(self) -> float:
        """The largest relative error of one rounding, above the subnormals."""
        return 2.0**-self.bits

    @cached_property
    def largest(self) -> float:
        return math.ldexp(2 - 2 * self.unit, self.max_exponent)

    @cached_property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.max_exponent)

    @cached_property
    def smallest(self) -> float:
        return self.smallest_normal * 2 * self.unit

    def spacing(self, number: float) -> float:
        """The gap between numbers of this size: a unit in the last place."""
        return max(math.ulp(number) * 2.0 ** (53 - self.bits), self.smallest)

    def round(self, number: float) -> float:
        """To the nearest; a tie goes to the even one."""
        if self is F64 or not abs(number) < 2 * self.largest:
            return float(number) if self is F64 else number * math.inf
        nearest = abs(number - math.remainder(number, self.spacing(number)))
        return math.copysign(nearest if nearest <= self.largest else math.inf, number)

    def neighbour(self, number: float, direction: int) -> float:
        """The next number above (1) or below (-1) a finite one of this format."""
        beside = math.nextafter(number, direction * math.inf)
        return beside if self is F64 else self.round(number + direction * self.spacing(beside))

    def shortest(self, number: float) -> float:
        """The shortest decimal that is stored as this number: 0.1 rather than f32's 0.10000000149."""
        stored = self.round(number)
        is_count = stored.is_integer() and abs(stored) < 1e6  # 256, though bf16 stores 260 as that too
        if self is F64 or is_count or not math.isfinite(stored):
            return stored
        decimals = (float(f"{stored:.{places}e}") for places in range(17))
        return next(decimal for decimal in decimals if self.round(decimal) == stored)

    def rank(self, number: float) -> int:
        """How many steps a finite number of this format is above zero."""
        gap = self.spacing(number)
        binades = math.frexp(gap)[1] - math.frexp(self.smallest)[1]
        return ((binades << (self.bits - 1)) + int(abs(number) / gap)) * (-1 if number < 0 else 1)


F64 = Format(53, 1023, 16, "float64")
F32 = Format(24, 127, 7, "float32")
FORMATS: dict[str, Format] = {
    "f64": F64,
    "f32": F32,
    "f16": Format(11, 15, 3, "float64", 16),
    "bf16": Format(8, 127, 2, "float64", 8),
}


def widest(names: Collection[str]) -> Precision:
    """The narrowest format that holds the numbers of them all."""
    options: tuple[Precision, ...] = ("bf16", "f16", "f32", "f64")
    bits, exponent = max(FORMATS[name].bits for name in names), max(FORMATS[name].max_exponent for name in names)
    return next(each for each in options if FORMATS[each].bits >= bits and FORMATS[each].max_exponent >= exponent)
