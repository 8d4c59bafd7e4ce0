"""Makes one call, and records all that its caller could see."""

import contextlib
import copy
import dis
import inspect
import io
import itertools
import numbers
import re
import reprlib
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from .variants import Call, Slot

_DEEPEST = 4
_MOST_ITEMS = 1000
_LIBRARIES = ("numpy", "fractions", "pandas", "pint", "astropy")  # what these raise is no choice of the author's
_PLAIN_TYPES = (bool, int, float, str, type(None))
# The relative error that a result may gain, by its type: well above rounding, and well below a finding.
_TOLERANCES = {"float32": 1e-4, "complex64": 1e-4, "float16": 1e-2, "Decimal": 1e-20, "Fraction": 0.0}
_TOLERANCE = 1e-9
_NUMERALS = re.compile(r"[-+]?(\d[\d.]*(e[-+]?\d+)?|\bnan\b|\binf\b)")
_OF_ARITHMETIC = re.compile("encountered in|Mean of empty slice|Degrees of freedom")  # NumPy's own warnings
_REPR = reprlib.Repr()
_REPR.maxother = _REPR.maxstring = 70
_REPR.maxlist = _REPR.maxtuple = 8


@dataclass
class Outcome:
    result: Any = None
    error: BaseException | None = None
    is_deliberate: bool = False  # the error came from a `raise` or an `assert`
    is_endless: bool = False
    # Of the result, and of the arguments and globals afterwards: all but the numbers, the numbers, their tolerances.
    structure: list[str] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    tolerances: list[float] = field(default_factory=list)
    returned: list[Any] = field(default_factory=list)  # the numbers of the result alone
    messages: list[str] = field(default_factory=list)  # what it printed and warned of, without the numerals
    arithmetic_warning: str = ""  # the first of NumPy's

    @property
    def shown(self) -> str:
        if self.error:
            return f"raises {type(self.error).__name__}: {self.error}".removesuffix(": ").partition("\n")[0][:120]
        return "does not end" if self.is_endless else f"gives {shown_value(self.result)}"


class _Endless(BaseException):
    pass


class ModuleState:
    """What a call may change in some modules: their globals, and the tables and caches that those hold."""

    def __init__(self, modules: Sequence[dict[str, Any]]) -> None:
        held = [value for names in modules for name, value in names.items() if not name.startswith("__")]
        self._memoised = [each for each in held if type(each).__name__ == "_lru_cache_wrapper"]
        self._tables = [(each, each.copy()) for each in held if type(each) in (dict, list, set)]
        self._numbers = [
            (names, name, value) for names in modules for name, value in names.items() if type(value) in _PLAIN_TYPES
        ]

    def changes(self) -> list[Any]:
        """What has changed since `reset`, as it is now."""
        return [*self._changed_tables(), *({name: names.get(name)} for names, name, _ in self._changed_numbers())]

    def reset(self) -> None:
        """Left as it is, a cache would hand the old version's value to the new one."""
        for function in self._memoised:
            function.cache_clear()
        for table, before in self._tables:
            if _has_changed(table, before):
                table.clear()
                (table.extend if isinstance(table, list) else table.update)(before)
        for names, name, value in self._changed_numbers():
            names[name] = value

    def _changed_tables(self) -> list[Any]:
        return [table for table, before in self._tables if _has_changed(table, before)]

    def _changed_numbers(self) -> list[tuple[dict[str, Any], str, Any]]:
        return [(names, name, value) for names, name, value in self._numbers if names.get(name) is not value]


def _has_changed(table: Any, before: Any) -> bool:
    try:
        return bool(table != before)
    except ValueError:  # it holds another array than before
        return True


def outcome_of(call: Call, state: ModuleState, seconds: float) -> Outcome:
    arguments = {name: copied(value) for name, value in call.arguments.items()}
    outcome, printed = Outcome(), io.StringIO()
    state.reset()
    with contextlib.ExitStack() as stack:
        warned = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")
        stack.enter_context(contextlib.redirect_stdout(printed))
        stack.enter_context(contextlib.redirect_stderr(printed))
        try:
            for slot, value in call.globals.items():
                stack.enter_context(_setting(call.function.__globals__, slot, value))
            with _limited_to(seconds):
                result = _invoke(call, arguments)
                if inspect.isgenerator(result):
                    result = list(itertools.islice(result, _MOST_ITEMS))
        except _Endless:
            return Outcome(is_endless=True)
        except (Exception, SystemExit) as error:
            return Outcome(error=error, is_deliberate=_is_deliberate(error))
    outcome.result = result
    _record(result, outcome, _DEEPEST)
    outcome.returned = list(outcome.values)
    for value in (*arguments.values(), *state.changes()):
        _record(value, outcome, _DEEPEST)
    if call.kind == "float64":  # a subclass of `float`, for which `math` gives a plain one
        outcome.structure = ["float" if each == "float64" else each for each in outcome.structure]
    if "float32" in call.kind:  # the result can be no better, whatever its type
        outcome.tolerances = [max(each, _TOLERANCES["float32"]) for each in outcome.tolerances]
    outcome.messages = _NUMERALS.sub("#", printed.getvalue()).splitlines()
    for warning in warned:
        if warning.category is RuntimeWarning and _OF_ARITHMETIC.search(str(warning.message)):
            outcome.arithmetic_warning = outcome.arithmetic_warning or str(warning.message)
        elif warning.category.__name__ != "ComplexWarning":
            outcome.messages.append(_NUMERALS.sub("#", f"{warning.category.__name__}: {warning.message}"))
    outcome.messages = list(dict.fromkeys(outcome.messages))
    return outcome


def shown_value(value: Any) -> str:
    if type(value).__name__ == "ndarray":
        return f"array({_REPR.repr(value.tolist())}{'' if value.dtype == float else f', {value.dtype}'})"
    if isinstance(value, Iterator):
        return "<an iterator>"
    return " ".join(_REPR.repr(value).split())


def _invoke(call: Call, arguments: dict[str, Any]) -> Any:
    names = inspect.getargs(call.function.__code__)
    count = call.function.__code__.co_argcount
    positional = [*(arguments[name] for name in names.args[:count]), *arguments.get(names.varargs or "", ())]
    keywords = {name: arguments[name] for name in names.args[count:]} | arguments.get(names.varkw or "", {})
    return call.function(*positional, **keywords)


def copied(value: Any) -> Any:
    """A function may change what it is given. A bare `object` is a marker, which is known by its identity."""
    if type(value) in (object, float, int) or callable(value) or inspect.ismodule(value):
        return value
    try:
        return copy.deepcopy(value)
    except Exception:
        return value


def _is_deliberate(error: BaseException) -> bool:
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    if not entry or entry.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        return False
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _record(value: Any, outcome: Outcome, depth: int) -> None:
    kind = type(value).__name__
    outcome.structure.append(kind)
    if isinstance(value, (numbers.Number, Decimal)):
        outcome.values.append(value.item() if hasattr(value, "item") else value)
        outcome.tolerances.append(_TOLERANCES.get(kind, _TOLERANCE))
    elif isinstance(value, str):
        outcome.structure.append(_NUMERALS.sub("#", value))
    elif not depth or inspect.ismodule(value):
        return
    elif kind == "Quantity":  # of pint or Astropy
        outcome.structure.append(str(getattr(value, "units", None) or value.unit))
        _record(value.magnitude if hasattr(value, "magnitude") else value.value, outcome, depth - 1)
    elif hasattr(value, "dtype") and hasattr(value, "tolist") and hasattr(value, "shape"):
        outcome.structure.append(f"{value.dtype}{tuple(value.shape)}")
        for element in _elements(value.tolist()):
            if isinstance(element, (int, float, complex)):
                outcome.values.append(element)
                outcome.tolerances.append(_TOLERANCES.get(str(value.dtype).rpartition(".")[2], _TOLERANCE))
            else:
                _record(element, outcome, depth - 1)
    elif isinstance(value, (list, tuple)):
        outcome.structure.append(str(len(value)))
        for element in value[:_MOST_ITEMS]:
            _record(element, outcome, depth - 1)
    elif isinstance(value, Mapping) or (hasattr(value, "__dict__") and not inspect.isroutine(value)):
        members = value if isinstance(value, Mapping) else vars(value)
        for key, member in itertools.islice(members.items(), _MOST_ITEMS):
            outcome.structure.append(_NUMERALS.sub("#", str(key)))
            _record(member, outcome, depth - 1)
    elif hasattr(value, "__slots__") and not isinstance(value, Fraction):
        for name in value.__slots__:
            _record(getattr(value, name, None), outcome, depth - 1)


def _elements(nested: Any) -> Iterator[Any]:
    if isinstance(nested, list):
        for each in nested[:_MOST_ITEMS]:
            yield from _elements(each)
    else:
        yield nested


@contextlib.contextmanager
def _setting(names: dict[str, Any], slot: Slot, value: Any) -> Iterator[None]:
    holder, key = (names[slot.name], slot.member) if slot.member else (names, slot.name)
    if isinstance(holder, dict):
        before, assign = holder[key], holder.__setitem__
    else:  # a dataclass may be frozen
        before, assign = (
            getattr(holder, key),
            partial(setattr if isinstance(holder, type) else object.__setattr__, holder),
        )
    assign(key, value)
    try:
        yield
    finally:
        assign(key, before)


@contextlib.contextmanager
def _limited_to(seconds: float) -> Iterator[None]:
    """Of processor time. Windows has no such timer, and there the limit on the whole request applies."""
    if sys.platform == "win32":
        yield
        return

    def stop(*_: Any) -> None:
        raise _Endless

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
