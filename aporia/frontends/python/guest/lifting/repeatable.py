"""Whether a call gives the same value each time: it must read no clock, and draw no random number."""

import contextlib
import gc
import pickle
import random
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .instructions import NotLifted
from .kinds import module_of, name_of
from .values import Symbolic

_CLOCKS = r"time\..*(time|counter|monotonic)(_ns)?|datetime\.(now|utcnow|today)"
_ENTROPY = r"(posix|nt)\.(urandom|getrandom)"
_UNREPEATABLE = re.compile(rf"(_?random|numpy\.random|secrets|uuid)\..*|scipy\.stats\..*\.rvs|{_CLOCKS}|{_ENTROPY}")


def is_unrepeatable(function: Any) -> bool:
    return not isinstance(function, Symbolic) and bool(_UNREPEATABLE.fullmatch(_path_of(function)))


class Watcher:
    """For code that is run for real, and not followed."""

    def __init__(self) -> None:
        self._generators: list[Any] = []
        self._modules = 0  # how many there were when the generators were looked for

    @contextlib.contextmanager
    def watching(self, function: Any) -> Iterator[None]:
        """A generator that the call makes and seeds for itself is repeatable."""
        if self._modules != len(sys.modules):
            self._generators, self._modules = _generators(), len(sys.modules)
        names, causes = getattr(function, "__globals__", {}), []
        states, numbers = list(map(_state_of, self._generators)), _numbers_in(names)

        def watch(frame: FrameType, event: str, called: Any) -> None:
            if event == "c_call" and _varies(called, frame) and not _is_importing(frame):
                causes.append("draws random numbers or reads a clock")

        outer = sys.getprofile()
        sys.setprofile(watch)
        try:
            yield
        finally:
            sys.setprofile(outer if callable(outer) else None)
            if states != list(map(_state_of, self._generators)):
                causes.append("draws random numbers")
            if any(numbers.get(name, value) != value for name, value in _numbers_in(names).items()):
                causes.append("changes a global number, so one call may differ from the next")
            if causes:
                raise NotLifted(f"it calls {name_of(function)}, which {causes[0]}")


def _path_of(function: Any) -> str:
    return f"{module_of(function)}.{getattr(function, '__name__', '')}"


def _varies(called: Any, frame: FrameType) -> bool:
    if not called.__name__.endswith(("time", "counter", "monotonic", "_ns", "now", "today", "random", "seed")):
        return False
    path = _path_of(called)
    if path == "_random.seed":
        return frame.f_locals.get("a") is None
    if re.fullmatch(_CLOCKS, path):
        # Python's own modules read it for their logs and time-outs.
        return str(frame.f_globals.get("__name__")).partition(".")[0] not in sys.stdlib_module_names
    return bool(re.fullmatch(_ENTROPY, path))


def _is_importing(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__package__") != __package__:
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False


def _generators() -> list[Any]:
    bases = [random.Random]
    if "numpy.random" in sys.modules:
        bases += [sys.modules["numpy.random"].BitGenerator, sys.modules["numpy.random"].RandomState]
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, tuple(bases))} - {random.SystemRandom}
    return [each for each in objects if type(each) in kinds]


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    return pickle.dumps(generator.state if hasattr(generator, "state") else generator.get_state(legacy=False))


def _numbers_in(names: dict[str, Any]) -> dict[str, Any]:
    return {name: repr(value) for name, value in names.items() if type(value) in (int, float)}
