"""The ordinary range of each input of a function that has no contract, and how odd each value outside it is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from aporia.execute.executor import Floats
from aporia.findings.model_text import rounded
from aporia.frontends.functions import GivenRange
from aporia.frontends.python.guest.meanings import (
    ATTRIBUTE,
    COUNT,
    VARIABLE,
    Interval,
    Kind,
    documented_limits,
    kind_of,
    within_limits,
)
from aporia.records import record

# `--wide` takes each range this many times further.
WIDE = 1000
# In a range that holds zero, a value under this share of its length counts as small.
_SMALL_SHARE = 1e-3
# Any change from the example costs a little, and each decade of it a little more.
_CHANGE, _CHANGE_BY_DECADE = 0.1, 0.1
# Where nothing at all is known of an input, its ordinary range is itself in doubt, and the first decade costs more.
_BLIND_DECADE = 0.4
# Where zero is ordinary and the result is plainly wrong, no value is too small: 0.07 - 0.04 - 0.03 is 7e-18.
_BESIDE_ZERO = 2.0
_ORIGINS = {"example": "example", "call": "recorded calls", "signature": "signature"}


@record
class Guess:
    """Of one input."""

    name: str
    kind: Kind
    base: float  # its value in the call that the scan starts from
    seen: tuple[float, ...]  # in all the calls that are known
    lo: float
    hi: float
    reason: str
    unit: str = ""
    is_whole: bool = False
    is_made_up: bool = False  # the call that the scan starts from is
    is_divisor: bool = False
    choices: tuple[float, ...] = ()  # if it may be a switch: the values that it is known to take as one

    @property
    def range(self) -> GivenRange:
        is_log = self.lo > 0 and self.hi >= 20 * self.lo
        return GivenRange(self.lo, self.hi, "count" if self.is_whole else "log" if is_log else "", self.unit)

    @property
    def is_blind(self) -> bool:
        """Whether nothing tells which values it takes. Those of a variable are all of them."""
        return self.kind.is_guessed and not self.seen and self.kind.name != VARIABLE.name

    @cached_property
    def sizes(self) -> Interval:
        """The least and the greatest magnitude that are ordinary."""
        least, most = sorted((abs(self.lo), abs(self.hi)))
        return (_SMALL_SHARE * most if self.lo <= 0 <= self.hi else least) or 1.0, most or 1.0

    def oddness(self, values: Floats, is_glaring: bool = False) -> Floats:
        """How unlikely it is that anyone passes each value: 0 for an example's, and infinite for nonsense.

        A failure `is_glaring` if it shows beside the result's usual size.
        """
        kind, (least, most), sizes = self.kind, self.sizes, np.abs(values)
        with np.errstate(all="ignore"):
            decades_under, decades_over = np.log10(least / sizes).clip(0), np.log10(sizes / most).clip(0)
            if kind.usual and kind.has_two_ends:
                gap = kind.limits[1] - kind.usual[1]
                decades_under += np.log10(gap / (kind.limits[1] - sizes).clip(1e-17)).clip(0)
            decades = np.abs(np.log10(sizes / (abs(self.base) or most)))
        change = _CHANGE + _CHANGE_BY_DECADE * decades.clip(max=3)
        if self.is_blind and not kind.name:
            change += _BLIND_DECADE * np.where(sizes > 0, decades, 0).clip(max=1)
        inward = kind.inward * decades_under
        # A formula that divides by a pure number, and yet stays finite as that vanishes, is meant for small ones too.
        if is_glaring and (kind.may_vanish or (self.is_divisor and not kind.is_measured)):
            inward = np.where(sizes > 1e-20, np.minimum(inward, _BESIDE_ZERO + 0.01 * decades_under), inward)
        if kind.may_vanish or self.lo <= 0 <= self.hi:
            inward = np.where(np.isin(sizes, (0.0, kind.limits[1])), 0.0, inward)
        has_other_sign = ((values < 0) & (self.lo >= 0)) | ((values > 0) & (self.hi <= 0))
        cost = change + inward + kind.outward * decades_over + np.where(has_other_sign, kind.other_sign, 0.0)
        cost = np.where((kind.limits[0] <= values) & (values <= kind.limits[1]), cost, np.inf)
        return np.where(values == self.base, 0.0, np.where(np.isin(values, self.seen), _CHANGE, cost))

    def reaching(self, value: float, why: str) -> "Guess":
        """With its range grown to hold the value."""
        if self.lo <= value <= self.hi:
            return self
        lo, hi = self.lo, self.hi
        if value < lo:
            lo = max(_round_down(value), self.kind.limits[0])
        else:
            hi = min(_round_up(value), self.kind.limits[1])
        return replace(self, lo=lo, hi=hi)._because(why)

    def within(self, limits: Interval, why: str) -> "Guess":
        """With no value outside the limits, unless they rule out its base."""
        lo, hi = max(self.kind.limits[0], limits[0]), min(self.kind.limits[1], limits[1])
        if not lo <= self.base <= hi:
            return self
        narrowed = replace(self, kind=replace(self.kind, limits=(lo, hi)), lo=max(self.lo, lo), hi=min(self.hi, hi))
        return narrowed if (narrowed.lo, narrowed.hi) == (self.lo, self.hi) else narrowed._because(why)

    def moved_to(self, base: float) -> "Guess":
        """For a made-up base at which the function does not work."""
        if self.lo <= base <= self.hi:
            return replace(self, base=base)
        lo, hi = _about([base], self.kind, self.kind.factor, self.is_whole)
        return replace(self, base=base, lo=lo, hi=hi)._because("where it works")

    def widened(self) -> "Guess":
        factor = 10 if self.is_whole else WIDE
        lo = self.lo / factor if self.lo > 0 else self.lo * factor
        hi = self.hi * factor if self.hi > 0 else self.hi / factor
        return self.reaching(math.ceil(lo) if self.is_whole else lo, "--wide").reaching(hi, "--wide")

    def _because(self, why: str) -> "Guess":
        return self if why in self.reason else replace(self, reason=f"{self.reason}; {why}")


def guesses_for(specs: Sequence[Mapping[str, Any]], origin: str, survey: Mapping[str, Any]) -> list[Guess]:
    """One for each element of the inputs of one call. See `guest.examples.survey`."""
    guesses: list[Guess] = []
    # A method's object counts as a further input: a distribution's `_mean(self, c)` takes a parameter, and no variable.
    names = [*(spec["name"] for spec in specs for _ in spec["values"]), *filter(None, [survey["object"]])]
    for spec in specs:
        name, facts, unit = spec["name"], survey["parameters"][spec["name"]], spec.get("unit", "")
        alike = [each for call in survey["calls"] for each in call["inputs"] if each["name"] == name]
        shown = [each for each in alike if each.get("unit", "") == unit and not each["is_made_up"]]
        seen, reason = [value for each in shown for value in each["values"]], _ORIGINS[origin]
        if not any(seen) and facts["elsewhere"] and not unit:
            seen, reason = [*seen, *facts["elsewhere"]], "the module's other examples"
        about = f"[{unit}] {facts['about']}" if unit else facts["about"]
        others = names[: names.index(name)] + names[names.index(name) + 1 :]
        kind = COUNT if spec["is_whole"] else kind_of(name, about, seen, others, survey["has_degrees"])
        kind = ATTRIBUTE if spec.get("is_assigned") else kind
        kind = within_limits(kind, facts.get("bounds") or documented_limits(name, about), [*seen, *spec["values"]])
        if 0 in seen:
            kind = replace(kind, may_vanish=True)
        for base, index in zip(spec["values"], np.ndindex(*spec["shape"]), strict=True):
            if any(seen):
                lo, hi = _about([base, *seen], kind, kind.factor, spec["is_whole"])
            else:
                lo, hi = _about([base, kind.typical], kind, kind.blind_factor, spec["is_whole"])
            element, why = f"{name}{list(index)}" if index else name, "; ".join(filter(None, [reason, kind.name]))
            guesses.append(
                Guess(element, kind, base, tuple(seen), lo, hi, why, unit, spec["is_whole"], origin == "signature")
            )
    return guesses


def _about(values: Sequence[float], kind: Kind, factor: float, is_whole: bool) -> Interval:
    """In round numbers, as it may be written into a contract."""
    if kind.usual:
        lo, hi = min(*values, kind.usual[0]), max(*values, kind.usual[1])
    else:
        sizes = [abs(value) for value in values if value] or [1.0]
        # Calls that are far apart show the range themselves.
        factor = max(factor / math.sqrt(max(sizes) / min(sizes)), min(factor, 2))
        least, most = min(sizes) / factor, min(max(sizes) * factor, 1e300)
        lo = -most if min(values) < 0 else least if min(values) > 0 else 0.0
        hi = most if max(values) > 0 else -least if max(values) < 0 else 0.0
        hi = most if lo == hi else hi
    if (lo, hi) == kind.usual and kind.limits[0] <= lo and hi <= kind.limits[1]:
        return lo, hi
    lo, hi = (math.ceil(lo), math.floor(hi)) if is_whole else (_round_down(lo), _round_up(hi))
    # A limit itself is most often a pole, which the probes try and the range keeps clear of.
    width = kind.limits[1] - kind.limits[0]
    margin = 0.0 if is_whole or not math.isfinite(width) or kind.usual else width / 100
    if hi >= kind.limits[1]:
        hi = max(_round_down(kind.limits[1] - margin) if margin else kind.limits[1], *values)
    if lo <= kind.limits[0]:
        lo = min(_round_up(kind.limits[0] + margin) if margin else kind.limits[0], *values)
    return float(lo), float(hi)


def _round_down(value: float) -> float:
    return min(rounded(float(f"{value:.12g}"), 2) if float(f"{value:.12g}") <= value else rounded(value, 2))


def _round_up(value: float) -> float:
    return -_round_down(-value) + 0.0
