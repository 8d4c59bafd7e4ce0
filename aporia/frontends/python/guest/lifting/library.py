"""Which functions the lifter has its own meaning for, and which may be run without harm."""

import inspect
import math
import re
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

from . import twins, ufuncs
from .builtin_functions import BUILTINS, ITERATING, one_number
from .effects import EFFECTS
from .machine import Machine
from .math_functions import MATH
from .numpy_functions import FUNCTIONS, SHARING, empty, empty_like, scalar_of
from .objects import asked, python_method, stand_ins, store_attribute
from .reductions import REDUCTIONS
from .traps import refuse_traps
from .values import NotLifted, Number, Symbolic, module_of, name_of


class Meaning(NamedTuple):
    run: Callable[..., Any]  # takes the machine, then the function's own arguments
    when: str = "undecided"  # or "array", to be used also on fixed arrays; or "always"


_STANDARD = ("builtins", "math", "operator", "functools", "bisect", "copy", "dataclasses", "warnings", "logging")
_MODULES = (*_STANDARD, "time", "numpy", "scipy.special", "scipy.interpolate", "scipy.stats")
_SCALAR_TYPES = ("float64", "float32", "float16", "int64", "int32", "bool_")
_ABOUT_TYPES = ("isscalar", "ndim", "shape", "size", "iterable", "iscomplexobj", "isrealobj", "result_type")

# Packages whose functions only compute, and the parts of them that do more.
_HARMLESS = re.compile(
    "math|cmath|operator|itertools|bisect|fractions|decimal|statistics|re|string|numbers|typing|collections|copy|enum"
    "|textwrap|datetime|numpy|scipy"
)
_HARMFUL = re.compile(
    r"save|load|file|dump|memmap|genfromtxt|datasets|\.io\b|insort|\.set(?!diff|xor)|delitem|operator\.i(?!s_|nv|ndex|temg)"
    r"|ndarray\.(fill|put|sort|resize|partition)|deque\.|numpy\.ndarray$"
)
_HARMLESS_BUILTINS = re.compile(
    "abs|ascii|bin|bool|callable|chr|complex|divmod|float|format|frozenset|hash|hex|id|int|issubclass|max|min|object|ord|pow"
    "|range|repr|round|set|slice|sorted|str|sum|type"
)


def meaning_of(function: Any) -> Meaning | None:
    return _meanings(tuple(name for name in _MODULES if name in sys.modules)).get(id(function), (None, None))[1]


def is_harmless(function: Any) -> bool:
    """Whether calling it on fixed values has no effect but its result."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, str | bytes | tuple | float | int | complex | frozenset | range):
        return True
    if type(function).__name__ == "ufunc":
        return True
    module = module_of(function)
    package, name = module.lstrip("_").partition(".")[0], name_of(function)
    if package == "builtins":
        return bool(_HARMLESS_BUILTINS.fullmatch(name))
    return bool(_HARMLESS.fullmatch(package)) and not _HARMFUL.search(f"{module}.{name}")


@lru_cache(maxsize=1)
def _meanings(loaded: tuple[str, ...]) -> dict[int, tuple[Any, Meaning]]:
    """By the function's identity, since it may have been imported under any name."""
    found: dict[int, tuple[Any, Meaning]] = {}
    found |= {id(object.__setattr__): (object.__setattr__, Meaning(store_attribute, "always"))}
    found[id(twins.refuse)] = twins.refuse, Meaning(_refuse, "always")
    found[id(twins.reordered)] = twins.reordered, Meaning(lambda m: setattr(m, "is_reordered", True), "always")
    for path, meaning in _all_meanings(loaded):
        module = max((name for name in loaded if path.startswith(f"{name}.")), key=len, default=None)
        function = sys.modules[module] if module else None
        for name in path.split(".")[len((module or "").split(".")) :]:
            function = getattr(function, name, None)
        if function is not None:
            found[id(function)] = function, meaning
    return found


def _all_meanings(loaded: tuple[str, ...]) -> Iterator[tuple[str, Meaning]]:
    yield from ((path, Meaning(run)) for path, run in BUILTINS.items())
    yield from ((path, Meaning(run, "always")) for path, run in ITERATING.items())
    yield from ((path, Meaning(run, "always")) for path, run in EFFECTS.items())
    yield from ((f"math.{name}", Meaning(partial(_of_numbers, name))) for name in MATH)
    yield from ((path, Meaning(_twin(twin))) for path, twin in twins.TWINS.items())
    yield "scipy.special.lambertw", Meaning(ufuncs.lambertw)
    yield "functools.update_wrapper", Meaning(lambda m, wrapper, *_, **__: wrapper)
    if "numpy" in loaded:
        numpy = sys.modules["numpy"]
        yield "numpy.empty", Meaning(empty, "always")
        yield "numpy.empty_like", Meaning(empty_like, "always")
        yield from ((f"numpy.{name}", Meaning(run)) for name, run in (FUNCTIONS | REDUCTIONS).items())
        yield from ((f"numpy.{name}", Meaning(run, "array")) for name, run in SHARING.items())
        yield from ((f"numpy.{name}", Meaning(partial(scalar_of, getattr(numpy, name)))) for name in _SCALAR_TYPES)
        yield from ((f"numpy.{name}", Meaning(partial(_about_types, getattr(numpy, name)))) for name in _ABOUT_TYPES)
    for module, kernels in (("numpy", ufuncs.NUMPY), ("scipy.special", ufuncs.SPECIAL)):
        for name, kernel in kernels.items() if module in loaded else ():
            yield f"{module}.{name}", Meaning(partial(ufuncs.apply, getattr(sys.modules[module], name), kernel))


def _twin(twin: Callable[..., Any]) -> Callable[..., Any]:
    def run(m: Machine, *arguments: Any, **keywords: Any) -> Any:
        refuse_traps(twin.__name__)
        return m.call(twin, *arguments, **keywords)

    own = inspect.signature(twin)
    machine = inspect.Parameter("machine", inspect.Parameter.POSITIONAL_ONLY)
    run.__signature__ = own.replace(parameters=[machine, *own.parameters.values()])  # type: ignore[attr-defined]
    return run


def _refuse(m: Machine, reason: str) -> None:
    raise NotLifted(reason)


def _of_numbers(name: str, m: Machine, *arguments: Any, **keywords: Any) -> Any:
    for argument in arguments:
        if isinstance(argument, str | bytes):
            m.really(math.fabs, argument)
    if name in ("floor", "ceil", "trunc") and arguments:
        if method := python_method(arguments[0], f"__{name}__"):
            return m.call(method, *arguments)
        for sample in stand_ins(arguments[0]) if isinstance(arguments[0], Symbolic) else ():
            m.really(getattr(math, name), sample)
    numbers = [one_number(m, argument) for argument in arguments]
    if any(isinstance(number, Number) for number in (*numbers, *keywords.values())):
        try:
            inspect.signature(MATH[name]).bind(m, *numbers, **keywords)
        except TypeError:
            m.really(getattr(math, name), *[1] * len(numbers), **dict.fromkeys(keywords, 1))
            raise NotLifted(f"it calls math.{name} with arguments that are not lifted") from None
        return MATH[name](m, *numbers, **keywords)
    return m.really(getattr(sys.modules["math"], name), *numbers, **keywords)


def _about_types(function: Callable[..., Any], m: Machine, value: Any, *arguments: Any) -> Any:
    return asked(m, function, value, *[asked(m, lambda sample: sample, each) for each in arguments])
