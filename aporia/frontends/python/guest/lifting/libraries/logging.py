"""Python's `logging`, apart from the rest of its library as it is slow to import."""

import logging
from functools import partial

from ..instructions import NotLifted
from ..kinds import name_of
from ..machine import Machine
from ..registry import Library, always, really
from ..values import Value

_LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40, "exception": 40, "critical": 50}


def _log(m: Machine, logger: logging.Logger, level: Value, msg: object, *arguments: object, **options: Value) -> None:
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


def _log_at(level: int, m: Machine, logger: logging.Logger, msg: object, *arguments: object, **options: object) -> None:
    _log(m, logger, level, msg, *arguments, **options)


def _log_at_root(level: int, m: Machine, msg: object, *arguments: object, **options: object) -> None:
    _log(m, logging.getLogger(), level, msg, *arguments, **options)


LIBRARY = Library(
    {
        "logging": {
            **{name: always(partial(_log_at_root, level)) for name, level in _LEVELS.items()},
            **{f"Logger.{name}": always(partial(_log_at, level), "log, x") for name, level in _LEVELS.items()},
            "Logger.log": always(_log, "log, 40, x"),
            "Logger.isEnabledFor": really(logging.Logger.isEnabledFor, "log, 40"),
            "Logger.getEffectiveLevel": really(logging.Logger.getEffectiveLevel, "log"),
            "getLogger": really(logging.getLogger, "return logging.getLogger().level"),
        },
    }
)
