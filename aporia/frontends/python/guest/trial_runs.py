"""Runs one trial of a call that is made up, and tells how far it got."""

import ast
import contextlib
import inspect
import itertools
import linecache
import math
import os
import re
import sys
import textwrap
import traceback
import warnings
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple

from .abandoning import Endless, abandoning
from .calling import is_number, may_hold_floats, without_unit
from .choices import strings_tested
from .describing import innermost
from .failure import describe
from .lifting.sources import arranged
from .results import leaves

_MOST_LINES = 1_000_000
# A `raise` follows the test that has failed within so many lines.
_LINES_TO_TEST = 2

# A call is "out of range" if its arithmetic fails. The code "is broken" if it names something that does not exist, or
# does not end: no other arguments should hide that.
Ending = Literal["works", "no number", "out of range", "is broken", "fails"]
Judge = Callable[[Any], tuple[Ending, str]]


class Run(NamedTuple):
    ending: Ending = "fails"
    lines: int = -1  # of its package that have run
    problem: str = ""
    expected: tuple[str | float, ...] = ()  # the values that the code which raised was looking for


def run_trial(function: Callable[..., Any], arguments: dict[str, Any], judge: Judge) -> Run:
    lines, folder = set[tuple[str, int]](), _package_folder(function)
    try:
        with warnings.catch_warnings(), _tracing(folder, lines):
            warnings.simplefilter("ignore")
            positional, keywords = arranged(function, arguments)
            returned = function(*positional, **keywords)
        ending, problem = judge(returned)
    except Endless:
        return Run("is broken", 0, "it does not end")
    except (Exception, SystemExit) as error:
        return Run(_ending_of(error), len(lines), describe(error), _expected(error, folder))
    return Run(ending, len(lines), problem)


def gives_numbers(returned: Any) -> tuple[Ending, str]:
    found = list(map(without_unit, leaves(returned).values()))
    if numbers := list(filter(is_number, found)):
        return "works" if all(abs(each) < math.inf for each in numbers) else "out of range", ""
    # An object may be all that a method returns, and the lifter has the last word on it.
    return ("works", "") if any(map(may_hold_floats, found)) else ("no number", "it returns no number")


def gives_instance(kind: type) -> Judge:
    return lambda returned: ("works", "") if isinstance(returned, kind) else ("no number", "it gives something else")


def _ending_of(error: BaseException) -> Ending:
    if isinstance(error, NameError | ImportError):
        return "is broken"
    return "out of range" if isinstance(error, ArithmeticError) or "math domain" in str(error) else "fails"


def _expected(error: BaseException, folder: str) -> tuple[str | float, ...]:
    """The keys of the tables that the failing line names, and the strings that its function tests for."""
    steps = [each for each in traceback.walk_tb(error.__traceback__) if each[0].f_code.co_filename.startswith(folder)]
    if not steps or isinstance(error, ArithmeticError | IndexError | TypeError):
        return ()
    frame, line = steps[-1]
    lines = linecache.getlines(frame.f_code.co_filename)[:line]
    near = lines[-1 - _LINES_TO_TEST :] if lines and lines[-1].lstrip().startswith("raise") else lines[-1:]
    found: list[Any] = []
    for name, attribute in re.findall(r"(?<![\w.])(?=(\w+)(?:\.(\w+))?)", "".join(near)):
        value = frame.f_locals.get(name, frame.f_globals.get(name))
        for table in (value, inspect.getattr_static(value, attribute, None)):
            if isinstance(table, dict | list | tuple | set | frozenset):
                keys = [each for each in table if type(each) in (str, int, float)]
                keys = sorted(keys, key=str) if isinstance(table, set | frozenset) else keys
                # The numbers in a list are mostly data.
                takes_numbers = isinstance(error, KeyError) or "not in" in str(error)
                found += [each for each in keys if takes_numbers or type(each) is str]
    return tuple(dict.fromkeys([*found, *_strings_tested_by(frame.f_code)]))


@lru_cache(maxsize=64)
def _strings_tested_by(code: CodeType) -> list[str]:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):
        return []
    return [text for strings in strings_tested(tree, {}).values() for text in strings]


def _package_folder(function: Callable[..., Any]) -> str:
    """Or the file of a module that stands alone."""
    top = sys.modules.get(str(innermost(function).__module__).partition(".")[0])
    folders = list(getattr(top, "__path__", ()))
    return os.path.join(folders[0], "") if folders else getattr(top, "__file__", None) or "?"


def _tracing(folder: str, lines: set[tuple[str, int]]) -> contextlib.AbstractContextManager[None]:
    """Gathers the `lines` that run under the folder."""
    steps = itertools.count()

    def goes_on(frame: FrameType) -> bool:
        lines.add((frame.f_code.co_filename, frame.f_lineno))
        return next(steps) < _MOST_LINES

    return abandoning(lambda code: code.co_filename.startswith(folder) and code.co_name != "<module>", goes_on)
