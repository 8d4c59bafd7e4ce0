"""Printing, logging, warning and sleeping. They give nothing back, but they may raise."""

import contextlib
import io
import logging
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from . import texts
from .machine import Machine
from .objects import described
from .traps import has_error_filter, is_error
from .values import NotLifted, Number, Text, name_of

LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "exception": 40, "critical": 50}


def _print(m: Machine, *values: Any, file: Any = None, **options: Any) -> None:
    if not any(file is stream for stream in (None, sys.stdout, sys.stderr)) or not m.heap.is_fixed(options):
        raise NotLifted("it prints to a file, or with options that depend on the inputs")
    m.really(print, file=io.StringIO(), **options)
    for value in values:
        m.each(partial(texts.converted, "__str__", m), value)


def log(m: Machine, logger: logging.Logger, level: Any, msg: Any, *arguments: Any, **options: Any) -> None:
    """Python's own handlers report a record that cannot be formatted. What others do is not known."""
    if not m.really(logger.isEnabledFor, level) and type(level) is int:
        return
    extra = options.pop("extra", None)
    m.really(logger.makeRecord, "", level, "", 0, "", (), None, extra=extra and dict.fromkeys(extra))
    if type(level) is not int or options.keys() - {"exc_info", "stack_info", "stacklevel"}:
        m.throw(TypeError("a logger got the wrong arguments"))
    loggers = [logger]
    while loggers[-1].parent and loggers[-1].propagate:
        loggers.append(loggers[-1].parent)
    handlers = [handler for each in loggers for handler in each.handlers]
    for each in (logger, *handlers):
        is_plain = isinstance(each, logging.Logger | logging.StreamHandler | logging.NullHandler)
        if each.filters or not is_plain:
            raise NotLifted(f"it logs through a filter or a {name_of(each)}")


def _log_at_root(level: int, m: Machine, msg: Any, *arguments: Any, **options: Any) -> None:
    log(m, logging.getLogger(), level, msg, *arguments, **options)


def _warn(m: Machine, message: Any, category: Any = None, stacklevel: int = 1, **options: Any) -> None:
    if isinstance(category, Number):
        category = 1.0
    if not m.heap.is_fixed([category, stacklevel, options]):
        raise NotLifted("it warns in a way that depends on the inputs")
    category = type(message) if isinstance(message, Warning) else category or UserWarning
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        m.really(warnings.warn, "", category, stacklevel, **options)
    if not isinstance(message, str | Text | Warning):
        raise NotLifted(f"it warns with a {name_of(message)}")
    if is_error(category, message if isinstance(message, str) else None):
        m.throw(message if isinstance(message, Warning) else category(described(m, message)))


def _set_filter(function: Callable[..., None], m: Machine, action: Any, *arguments: Any, **options: Any) -> None:
    """The real filters hold the state, so a change must be one that all paths make before they next differ."""
    if not m.heap.is_fixed([action, arguments, options]):
        raise NotLifted("it filters warnings in a way that depends on the inputs")
    # Outside `catch_warnings`, a filter is in force from the start of the next call.
    is_sure = m.block is m.filtering[-1] if m.filtering else not m.size
    if not is_sure and (action == "error" or has_error_filter()):
        raise NotLifted("it changes which warnings are errors, on some inputs only or for later calls")
    with contextlib.nullcontext() if is_sure else warnings.catch_warnings():
        m.really(function, action, *arguments, **options)


def _sleep(m: Machine, seconds: Any) -> None:
    if not (m.heap.is_fixed(seconds) and isinstance(seconds, int | float) and 0 <= seconds < 1e9):
        raise NotLifted("it sleeps for a time that may be invalid")


EFFECTS: dict[str, Callable[..., Any]] = {
    "builtins.print": _print,
    "time.sleep": _sleep,
    "warnings.warn": _warn,
    "warnings.simplefilter": partial(_set_filter, warnings.simplefilter),
    "warnings.filterwarnings": partial(_set_filter, warnings.filterwarnings),
    **{f"logging.{name}": partial(_log_at_root, level) for name, level in LEVELS.items()},
    **{
        f"logging.Logger.{name}": lambda m, logger, msg, *rest, _level=level, **options: log(
            m, logger, _level, msg, *rest, **options
        )
        for name, level in LEVELS.items()
    },
    "logging.Logger.log": log,
    "logging.Logger.isEnabledFor": lambda m, logger, level: m.really(logger.isEnabledFor, level),
    "logging.Logger.getEffectiveLevel": lambda m, logger: logger.getEffectiveLevel(),
    "logging.getLogger": lambda m, name=None: m.really(logging.getLogger, name),
}
