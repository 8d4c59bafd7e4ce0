"""Records what a real call gets from the compiled functions that lifting could not follow, such as `brentq`.

It also watches the solvers among them, which may hand back a number that is no solution.
"""

import contextlib
import copy
import importlib
import inspect
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from types import ModuleType
from typing import Any, NamedTuple

from .lifting.sealing import BRACKETING, Site, numbers_in, with_numbers

# A value at a root is not this many times the smaller of those at the ends, and also near the largest that was met.
_POLE_GROWTH = 1e3
# Nor this many times the larger, which is all that a pole may show in a narrow bracket.
_PAST_BOTH_ENDS = 10
# A solver that warns is believed if what it leaves open is over this share of its answer.
_UNSETTLED = 1e-6


class Made(NamedTuple):
    """One call that the user's code made."""

    function: str  # `module:name`
    file: str
    line: int
    value: Any
    fault: str  # how it failed without raising, or nothing

    def place(self, slots: Sequence[Sequence[Any]]) -> Sequence[Any]:
        """Its place in the source, which the lifter's slots know to the column."""
        places = (place for site, _, place in slots if site[:2] == [self.function, self.file])
        whole_line = self.file, self.line, 1, self.line + 1, 1
        return next((place for place in places if place[1] <= self.line <= place[3]), whole_line)


@dataclass
class Recorder:
    functions: Sequence[str]
    spoils: bool = False  # it moves each value that is at fault, to see whether the result depends on it
    made: list[Made] = field(default_factory=list)
    _is_inside: bool = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for name in self.functions:
                function, places = places_of(name, len(sys.modules))
                for owner, attribute in places:
                    stack.callback(setattr, owner, attribute, function)
                    setattr(owner, attribute, self._standing_for(name, function))
            yield

    def value_at(self, site: Site) -> Any:
        """None if no such call was made."""
        function, file, line, end_line, ordinal = site
        values = [each.value for each in self.made if each[:2] == (function, file) and line <= each.line <= end_line]
        return values[ordinal] if ordinal < len(values) else None

    def _standing_for(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def recorded(*arguments: Any, **keywords: Any) -> Any:
            if self._is_inside:
                return function(*arguments, **keywords)
            caller, self._is_inside = sys._getframe(1), True
            try:
                value, fault = _watcher_of(name)(function, *arguments, **keywords)
            finally:
                self._is_inside = False
            if fault and self.spoils:
                value = with_numbers(value, (x + 1 + abs(x) if type(x) is not int else x for x in numbers_in(value)))
            kept = with_numbers(value, iter(numbers_in(value)))  # the caller may change an array
            self.made.append(Made(name, caller.f_code.co_filename, caller.f_lineno, kept, fault))
            return value

        return recorded


@lru_cache(maxsize=32)
def places_of(name: str, modules_loaded: int) -> tuple[Any, list[tuple[Any, str]]]:
    """The function, and each module or class through which the user's code may reach it. Kept until an import."""
    module, _, path = name.partition(":")
    *owners, attribute = path.split(".")
    owner: Any = importlib.import_module(module)
    for each in owners:
        owner = getattr(owner, each)
    function = vars(owner)[attribute]
    if owners:
        return function, [(owner, attribute)]
    package = module.partition(".")[0]
    modules = [
        each
        for own, each in list(sys.modules.items())
        if isinstance(each, ModuleType) and not (own.startswith(f"{package}.") and "._" in own)
    ]
    return function, [(each, key) for each in modules for key, value in list(vars(each).items()) if value is function]


def _watcher_of(name: str) -> Callable[..., tuple[Any, str]]:
    module, _, function = name.partition(":")
    if module.startswith("scipy.optimize") and function in BRACKETING:
        return _bracketing
    if module.startswith("scipy.optimize") and function in _REPORTING:
        return _reporting
    if module.startswith("scipy.") and function in _WARNING:
        return partial(_warning, _WARNING[function])
    return lambda function, /, *arguments, **keywords: (function(*arguments, **keywords), "")


def _bracketing(solver: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> tuple[Any, str]:
    """A change of sign may be a pole, on which such a solver closes in as on a root."""
    bound, sizes = inspect.signature(solver).bind(*arguments, **keywords), {}
    callback = bound.arguments["f"]

    def watched(x: float, *rest: Any) -> Any:
        value = callback(x, *rest)
        with contextlib.suppress(TypeError, ValueError):
            sizes[x] = abs(float(value))
        return value

    wants_details = bound.arguments.get("full_output", False)
    bound.arguments.update(f=watched, full_output=True)
    root, details = solver(*bound.args, **bound.kwargs)
    value = (root, details) if wants_details else root
    if not details.converged:
        return value, f"{solver.__name__} does not converge in {details.iterations} iterations"
    size, met = sizes.get(root, 0.0), list(sizes.values())
    ends = met[:2] or [math.inf]
    has_grown = size > min(_POLE_GROWTH * min(ends), _PAST_BOTH_ENDS * max(ends))
    is_pole = has_grown and _POLE_GROWTH * size >= max(met)
    return value, f"{solver.__name__} ends at a pole inside its bracket, not at a root" if is_pole else ""


def _reporting(solver: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> tuple[Any, str]:
    """For a solver that only sets a flag in what it returns."""
    value = solver(*arguments, **keywords)
    return value, "" if value.converged else f"{solver.__name__} does not converge: {value.flag}"


def _warning(
    is_unsettled: Callable[..., bool], solver: Callable[..., Any], /, *arguments: Any, **keywords: Any
) -> tuple[Any, str]:
    """For a solver that only warns when it gives up. A warning that the user's filters make an error still raises."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filters[:] = [each for each in warnings.filters if each[0] == "error"]  # type: ignore[index]
        warnings.simplefilter("always", append=True)
        value = solver(*arguments, **keywords)
    words = next((str(each.message) for each in caught if _is_giving_up(each)), "")
    if not (words and is_unsettled(value, words, inspect.signature(solver).bind(*arguments, **keywords).arguments)):
        return value, ""
    return value, f"{solver.__name__} does not converge: {' '.join(words.split()).partition('. ')[0].rstrip('.')}"


def _is_giving_up(warning: warnings.WarningMessage) -> bool:
    return warning.category.__name__ == "IntegrationWarning" or "making good progress" in str(warning.message)


def _is_integral_unsettled(value: Any, words: str, arguments: dict[str, Any]) -> bool:
    allowed = max(_UNSETTLED * abs(value[0]), arguments.get("epsabs", 1.49e-8))
    return "probably divergent" in words or not abs(value[1]) <= allowed


def _is_root_unsettled(value: Any, words: str, arguments: dict[str, Any]) -> bool:
    numpy, rest = sys.modules["numpy"], arguments.get("args", ())
    rest = rest if isinstance(rest, tuple) else (rest,)
    start = numpy.asarray(arguments["x0"], float).flatten()
    first, last = (numpy.linalg.norm(numpy.ravel(arguments["func"](x, *rest))) for x in (start, copy.copy(value)))
    return not last <= _UNSETTLED * max(first, 1.0)


_REPORTING = ("root_scalar",)
_WARNING: dict[str, Callable[..., bool]] = {"quad": _is_integral_unsettled, "fsolve": _is_root_unsettled}
