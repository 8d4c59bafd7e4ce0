"""Whether a call gives the same value each time: it must read no clock, draw no random number, and keep no count."""

import contextlib
import gc
import pickle
import random
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)

from .heap import Contents, carried_over, read
from .instructions import NotLifted
from .kinds import is_array, module_of, name_of
from .registry import LIBRARY_NAMES, is_library
from .values import Symbolic, Value

_PLAIN = (float, int, bool, str, type(None))
_FRAMEWORKS = ("torch", "jax")  # `tensors` sees all that these do
_CLOCKS = r"time\..*(time|counter|monotonic)(_ns)?|datetime\.(now|utcnow|today)"
_ENTROPY = r"(posix|nt)\.(urandom|getrandom)"
_UNREPEATABLE = re.compile(rf"(_?random|numpy\.random|secrets|uuid)\..*|scipy\.stats\..*\.rvs|{_CLOCKS}|{_ENTROPY}")


def is_unrepeatable(function: object) -> bool:
    return not isinstance(function, Symbolic) and bool(_UNREPEATABLE.fullmatch(_path_of(function)))


@contextlib.contextmanager
def watching(function: object, older_arguments: list[Value]) -> Iterator[None]:
    """For code that is run for real, and not followed. A generator that it makes and seeds itself is repeatable."""
    shared = [getattr(random, "_inst", None), getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)]
    things = list(_within_reach([function, *older_arguments, *shared]))
    states, causes = list(map(_state_of, things)), []

    def watch(frame: FrameType, event: str, called: object) -> None:
        if event == "c_call" and _varies(called, frame) and not _is_importing(frame):
            causes.append("draws random numbers or reads a clock")

    outer = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(outer if callable(outer) else None)
        for thing, before in zip(things, states, strict=True):
            is_iterator = isinstance(thing, Iterator) and not hasattr(thing, "read")
            if is_iterator or carried_over(before, _state_of(thing), isinstance(thing, list | deque), lambda _: True):
                is_random = _is_generator(thing)
                causes.append(
                    "draws random numbers" if is_random else "keeps state, so one call may differ from the next"
                )
        if causes:
            raise NotLifted(f"it calls {name_of(function)}, which {causes[0]}")


def _within_reach(pending: list[Value]) -> Iterator[Value]:
    """The mutable objects that code can get at from these. Of a module it gets only what some code names."""
    seen: set[int] = set()
    names: set[str] = set()
    while pending:
        thing = pending.pop()
        if type(thing) in _PLAIN or id(thing) in seen or isinstance(thing, Symbolic):
            continue
        seen.add(id(thing))
        if isinstance(thing, FunctionType):
            if _is_users_code(thing.__globals__):
                own = list(names_in_code(thing.__code__))
                names.update(own)
                pending += [thing.__globals__.get(name) for name in own]
                pending += [thing.__defaults__, thing.__kwdefaults__, vars(thing), *(thing.__closure__ or ())]
                if id(thing.__globals__) not in seen:
                    seen.add(id(thing.__globals__))
                    yield thing.__globals__
        elif isinstance(thing, ModuleType):
            if "__file__" in vars(thing) and _is_users_code(vars(thing)):
                pending += [value for name, value in vars(thing).items() if name in names]
                yield vars(thing)
        elif isinstance(
            thing, tuple | MethodType | BuiltinMethodType | partial | property | staticmethod | classmethod
        ):
            pending += gc.get_referents(thing)
        elif _is_generator(thing) or is_array(thing) or isinstance(thing, Iterator):
            yield thing
        elif isinstance(thing, list | dict | set | deque | CellType | SimpleNamespace) or is_users(thing):
            pending += [type(thing), *(thing.__bases__ if isinstance(thing, type) else ()), *_state_of(thing).values()]
            yield thing


def names_in_code(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in_code(constant)


def _is_users_code(names: Mapping[str, object]) -> bool:
    return not is_library(names) and str(names.get("__name__")).partition(".")[0] not in _FRAMEWORKS


def is_users(thing: object) -> bool:
    """Whether it is a class that no library defines, or an instance of one."""
    name = (thing if isinstance(thing, type) else type(thing)).__module__
    return str(name).partition(".")[0] not in (*sys.stdlib_module_names, *LIBRARY_NAMES, *_FRAMEWORKS)


def _is_generator(thing: object) -> bool:
    numpy = sys.modules.get("numpy.random")
    is_numpys = bool(numpy and isinstance(thing, numpy.Generator | numpy.RandomState))
    return is_numpys or (isinstance(thing, random.Random) and not isinstance(thing, random.SystemRandom))


def _state_of(thing: Value) -> Contents:
    if _is_generator(thing):
        return {0: pickle.dumps(thing).hex()}
    if is_array(thing):
        return {0: hash(thing.tobytes())}
    if isinstance(thing, CellType | deque):
        return dict(enumerate(gc.get_referents(thing)))
    return dict(vars(thing)) if isinstance(thing, type) else read(thing)


def _path_of(function: object) -> str:
    return f"{module_of(function)}.{getattr(function, '__name__', '')}"


def _varies(called: Value, frame: FrameType) -> bool:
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
