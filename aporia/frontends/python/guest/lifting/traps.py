"""Whether a warning or one of NumPy's floating-point flags is an exception, by the settings in force."""

import warnings

from .instructions import NotLifted
from .kinds import has_numpy
from .values import np


def has_error_filter() -> bool:
    return any(action == "error" for action, *_ in warnings.filters)


def is_error(category: type[Warning], message: str | None = None) -> bool:
    """`message` is None if it is not known."""
    if not has_error_filter():
        return False
    fitting = [
        (action, pattern, module or line)
        for action, pattern, kind, module, line in warnings.filters
        if issubclass(category, kind) and (pattern is None or message is None or pattern.match(message))
    ]
    if all(action != "error" for action, *_ in fitting):
        return False
    action, pattern, place = fitting[0]
    if place or (pattern and message is None):
        raise NotLifted("whether a warning is an error depends on its words or its place")
    return action == "error"


def numpy_traps() -> dict[str, type[Exception]]:
    """The exception for each of "divide", "over", "under" and "invalid" that raises one."""
    traps: dict[str, type[Exception]] = {}
    for flag, mode in np.geterr().items() if has_numpy() else ():
        if mode in ("call", "log"):
            raise NotLifted("it has NumPy call a function on floating-point errors")
        if mode == "raise":
            traps[flag] = FloatingPointError
        elif mode == "warn" and is_error(RuntimeWarning):
            traps[flag] = RuntimeWarning
    return traps


def refuse_traps(function: str) -> None:
    """For a function whose floating-point flags are not modelled."""
    if numpy_traps():
        raise NotLifted(f"it calls {function} while floating-point errors raise")
