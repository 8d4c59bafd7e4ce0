"""Whether the new version's outcome of a call is one that a caller of the old version could accept."""

import cmath
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .noise import NOISE
from .outcomes import Outcome
from .variants import Call
from .versions import Version

# The new value may be this many times further from the old than the furthest of so many noisy runs.
_NOISY_RUNS, _MARGIN = 16, 16
# Smaller numbers are subnormal or nearly so, and have few digits. By tolerance, as that stands for the type.
_NEGLIGIBLE = {1e-9: sys.float_info.min * 1e3, 1e-4: 1e-35, 1e-2: 1e-4}


class Judge:
    """`run` makes a call with a version. It is used only where the old and the new version disagree."""

    def __init__(self, call: Call, old: Outcome, run: Callable[[Version, Call], Outcome]) -> None:
        self._call, self._old, self._run = call, old, run
        self._runs: list[Outcome] = []
        self._divisors: list[list[float]] = []  # by run
        self._has_left_the_range = False

    def objection(self, new: Outcome) -> str:
        """Empty if there is none. Otherwise it says what the old version does and what the new one would."""
        old = self._old
        if not (self._keeps_the_error(new) if old.error else self._keeps_the_result(new)):
            if old.shown == new.shown:
                return "would leave its arguments or a global otherwise, or give another type"
            return f"{old.shown}; after the change it {new.shown}"
        if not (old.error or new.error) and old.messages != new.messages and self._is_old_reliable():
            return f"prints or warns {old.messages or 'nothing'}; after the change, {new.messages or 'nothing'}"
        return ""

    def new_warning(self, new: Outcome) -> str:
        """Many test suites turn warnings into errors."""
        old = self._old
        if old.error or old.arithmetic_warning or not new.arithmetic_warning:
            return ""
        if not all(map(_is_finite, (*old.returned, *new.returned))):
            return ""  # a NaN or an infinity deserves one
        return f"is silent; after the change it warns: {new.arithmetic_warning}"

    def _keeps_the_error(self, new: Outcome) -> bool:
        """An error that the author raises must stay, and so must a function's refusal of an argument."""
        old = self._old
        if old.is_deliberate:
            return type(new.error) is type(old.error) or not self._is_old_reliable()
        is_domain_error = type(old.error) is ValueError and not self._call.kind
        return not is_domain_error or new.error is not None or not self._is_old_reliable()

    def _keeps_the_result(self, new: Outcome) -> bool:
        old = self._old
        if new.error or new.is_endless or new.structure != old.structure:
            # The old version had no answer either, or rounding decided which way it went.
            has_no_answer = any(map(_is_nan, old.returned)) and not self._call.kind and not self._has_nan_argument()
            is_overflow = not all(map(_is_finite, old.returned)) and self._overflowed()
            if new.error and (has_no_answer or is_overflow) and isinstance(new.error, (ArithmeticError, ValueError)):
                return True
            if isinstance(new.error, ZeroDivisionError) and self._divides_by_noise():
                return True
            if new.error and not (new.is_deliberate or isinstance(new.error, ValueError)):
                return False
            return any(
                (type(run.error), run.structure) == (type(new.error), new.structure) and not new.is_endless
                for run in self._noisy_runs()
            )
        is_one_vector = old.structure[0] in ("ndarray", "list") and not self._call.kind
        if is_one_vector and any(map(_is_nan, old.returned)) and not self._has_nan_argument():
            return True  # a vector with a NaN in it is no answer
        return all(self._keeps_the_value(place, value) for place, value in enumerate(new.values))

    def _keeps_the_value(self, place: int, new: Any) -> bool:
        old, tolerance = self._old.values[place], self._old.tolerances[place]
        if _is_nan(old):
            return _is_nan(new) or (place < len(self._old.returned) and not self._has_nan_argument())
        if not _is_nan(new) and old == new:
            return True
        noisy = (run.values[place] for run in self._noisy_runs() if len(run.values) == len(self._old.values))
        if _is_finite(old) and not _is_finite(new):
            # Unless it was only by luck that the old version had a value.
            return (_is_nan(new) and any(map(_is_nan, noisy))) or self._divides_by_noise()
        if _is_finite(old) and _distance(old, new) <= tolerance * _size(old) + _NEGLIGIBLE.get(tolerance, 0.0):
            return True
        if self._overflowed():
            return True
        if not _is_finite(old):
            return any(_is_nan(each) or each != old for each in noisy) or self._is_infinite_by_chance()
        # A run that moves the old value by half of itself shows that it has no digits at all.
        needed = min(_distance(old, new) / _MARGIN, _size(old) / 2 or math.inf)
        return any(_is_finite(each) and _distance(each, old) >= needed for each in noisy)

    def _is_old_reliable(self) -> bool:
        """Whether it takes the same course however it is rounded."""
        old = self._old
        is_steady = all(
            (type(run.error), run.messages) == (type(old.error), old.messages) for run in self._noisy_runs()
        )
        return is_steady and not self._overflowed()

    def _divides_by_noise(self) -> bool:
        """Whether rounding decides the very sign of a divisor, so that the quotient means nothing."""
        list(self._noisy_runs())
        alike = [each for each in self._divisors if len(each) == len(self._divisors[0])]
        return any(min(values) < 0 < max(values) for values in zip(*alike, strict=True))

    def _is_infinite_by_chance(self) -> bool:
        """A norm is infinite with an element, whatever the others are. An area has no value then, but for luck."""
        call = self._call.with_only_infinities()
        return call is not None and any(map(_is_nan, self._run("old", call).returned))

    def _overflowed(self) -> bool:
        """Or underflowed. The old result may then be anything, and noise does not show that."""
        next(self._noisy_runs())
        return self._has_left_the_range

    def _has_nan_argument(self) -> bool:
        return any(map(math.isnan, _floats_in([*self._call.arguments.values(), *self._call.globals.values()])))

    def _noisy_runs(self) -> Iterator[Outcome]:
        """Each is made when it is first needed."""
        for seed in range(_NOISY_RUNS):
            if seed == len(self._runs):
                NOISE.start(seed)
                self._runs.append(self._run("noisy", self._call))
                self._divisors.append(NOISE.divisors)
                self._has_left_the_range |= NOISE.has_left_the_range
            yield self._runs[seed]


def _as_complex(value: Any) -> complex:
    try:
        return complex(value)
    except OverflowError:  # a huge integer or fraction
        return complex(sys.float_info.max)


def _is_nan(value: Any) -> bool:
    return cmath.isnan(_as_complex(value))


def _is_finite(value: Any) -> bool:
    return cmath.isfinite(_as_complex(value))


def _size(value: Any) -> float:
    number = _as_complex(value)
    return max(abs(number.real), abs(number.imag))


def _distance(first: Any, second: Any) -> float:
    try:
        return _size(first - second)
    except (TypeError, OverflowError):
        return _size(_as_complex(first) - _as_complex(second))


def _floats_in(value: Any) -> Iterator[float]:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        yield from (number for each in value for number in _floats_in(each))
    elif isinstance(value, float):
        yield value
