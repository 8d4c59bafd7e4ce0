"""Makes up a call of a function that has no example, by trial.

Each parameter starts with its likeliest stand-in. While the call fails, the stand-in of one parameter, or of all that
share it, is changed, and a change is kept if the code gets further with it: that is, if more of its lines run.
"""

import contextlib
import inspect
import itertools
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from types import FrameType
from typing import Any, Literal, NamedTuple

from .abandoning import Endless, abandoning
from .calling import is_number, may_hold_floats, without_unit
from .describing import innermost
from .doctests import number_elsewhere, shown_calls
from .failure import describe
from .forms import dated_code
from .lifting.sources import arranged, signature_of
from .meanings import COUNT, documented_limits, kind_of, unlike_others, within_limits
from .parameters import Usage, is_setting, usages_of
from .results import leaves
from .stand_ins import FORMULA, LEFT_OUT, SERIES, Fields, Fixed, Instance, Numbers, StandIn, stand_ins, suggested_by

# Bounds on the calls of one function, on the lines that one call runs, and on objects within objects.
_MOST_TRIALS, _MOST_LINES, _MOST_NESTED = 160, 1_000_000, 3
# In place of the typical numbers, for code that checks an order or a range: a first number, and the step to the next.
_SERIES = ((0.2, 0.03), (0.8, -0.05), (2.0, 1.0), (9.0, -0.5))
_PLACES_APART = 2
_PLACEHOLDERS = (0.0, 0.5, 1.0, 2.0)
# If no call works, this many are offered all the same: the code may take tensors or quantities.
_MOST_OFFERED = 4

# A call is "out of range" if its arithmetic fails. The code "is broken" if it names something that does not exist, or
# does not end: no other arguments should hide that.
Ending = Literal["works", "no number", "out of range", "is broken", "fails"]


class NoCall(Exception):
    """Why no call can be made up."""


class NotNumeric(NoCall):
    pass


@dataclass
class Call:
    origin: str  # "example", "call" or "signature"
    values: dict[str, Any]  # by parameter, or by a field of one, as `module.b0`
    codes: dict[str, str] = field(default_factory=dict)  # how the module would spell a value that is no literal
    made_up: set[str] = field(default_factory=set)  # the numbers that nobody chose, an object's among them
    dated: set[str] = field(default_factory=set)  # the arrays that it takes as a series or a table with dates
    has_certain_types: bool = True  # of the arguments that are no numbers


class _Series(NamedTuple):
    first: float
    step: float
    # What it does for a parameter whose usual size is known: "keeps" that, "scales" it, or "overrules" it.
    reach: str


@dataclass(frozen=True)
class _Trial:
    chosen: dict[str, StandIn]
    series: _Series | None = None
    call: Call | None = None  # None if an argument could not be made
    ending: Ending = "fails"
    lines: int = -1
    problem: str = ""

    @property
    def progress(self) -> tuple[bool, int, bool]:
        return self.ending == "works", self.lines, self.ending == "out of range"


class Inventor:
    """For one function or class. `home` has the names of its module, and `given` the stand-ins of its object."""

    def __init__(
        self,
        function: Callable[..., Any],
        home: dict[str, Any],
        owner: type | None = None,
        given: Mapping[str, Sequence[StandIn]] | None = None,
        bounds: Mapping[str, list[float]] | None = None,
        has_degrees: bool = False,
        making: tuple[type, ...] = (),
        first_place: int = 0,
    ) -> None:
        """`making` are the classes whose constructors wait for this call. Its numbers depend on the `first_place`."""
        self._first_place = first_place
        self._function, self._home, self._owner = function, home, owner
        self._given, self._bounds, self._has_degrees, self._making = given or {}, bounds or {}, has_degrees, making
        signature = signature_of(function)
        self._parameters = {name: each for name, each in signature.parameters.items() if "VAR" not in each.kind.name}
        self._usages = usages_of(function, signature)
        self._instances: dict[tuple[Instance, int], tuple[str, set[str]] | NoCall] = {}
        self._trials: list[_Trial] = []

    def calls(self) -> list[Call]:
        """One that works; else those that came nearest. Raises `NoCall`."""
        best = self._best()
        if best.call is None:
            raise NoCall(best.problem)
        if best.ending == "is broken":
            return [best.call]
        if best.ending == "works":
            first = self._trials[0]
            # Other numbers may yet suit the plainest call. And rows that depend on one another need a longer column.
            may_suit = first.ending == "out of range" and first.chosen != best.chosen
            plainest = [first.call] if first.call and may_suit else []
            longer = {name: SERIES if _is_one_row(each) else each for name, each in best.chosen.items()}
            longest = self._tried(longer, best.series) if longer != best.chosen and "pandas" in sys.modules else None
            return [*plainest, best.call, *([longest.call] if longest and longest.call else [])]
        plain = (each for each in self._trials if each.series is None and not _has_holder(each))
        nearest = [self._trials[0], best, *sorted(plain, key=lambda each: -each.lines)]
        calls = [each.call for each in nearest if each.call]
        return list({repr(each.values): each for each in calls}.values())[:_MOST_OFFERED]

    def _best(self, is_full: bool = False) -> _Trial:
        best = self._with_other_numbers(self._tried(self._first_choice()))
        # Each is kept only if the call still works, as two of them may exclude each other.
        for name in [name for name, each in best.chosen.items() if is_full and each == LEFT_OUT]:
            for given in itertools.islice(self._stand_ins(name), 1, 2):
                if (trial := self._tried(best.chosen | {name: given}, best.series)).ending == "works":
                    best = trial
        options: dict[str, list[StandIn]] = {}
        while best.ending not in ("works", "is broken"):
            options = options or {name: list(dict.fromkeys(self._stand_ins(name))) for name in best.chosen}
            options = {name: self._offered(name, own, best.problem) for name, own in options.items()}
            trials = (self._tried(each, best.series) for each in _changes(best.chosen, options) if self._may_go_on())
            better = next((each for each in trials if each.progress > best.progress), None)
            if better is None:
                break
            best = self._with_other_numbers(better)
        return self._plainest(best) if best.ending == "works" else best

    def _plainest(self, best: _Trial) -> _Trial:
        """A change that several parameters shared may have been needed for only one of them."""
        for name, first in self._trials[0].chosen.items():
            if first not in (best.chosen[name], LEFT_OUT):
                trial = self._tried(best.chosen | {name: first}, best.series)
                best = trial if trial.ending == "works" else best
        return best

    def _offered(self, name: str, own: list[StandIn], problem: str) -> list[StandIn]:
        """What the problem suggests comes after the likeliest two of its own."""
        if "NoneType" in problem:
            own = [*own[:1], *(replace(each, is_full=True) for each in own if isinstance(each, Instance)), *own[1:]]
        may_change = name not in self._given and own != [LEFT_OUT]
        suggested = suggested_by(problem, self._usages[name], self._home, self._owner) if may_change else []
        return list(dict.fromkeys([*own[:2], *suggested, *own[2:]]))

    def _may_go_on(self) -> bool:
        return len(self._trials) < _MOST_TRIALS

    def _stand_ins(self, name: str) -> Iterator[StandIn]:
        if name in self._given:
            return iter(self._given[name])
        return stand_ins(self._parameters[name], self._usages[name], self._home, self._owner)

    def _first_choice(self) -> dict[str, StandIn]:
        chosen = {}
        for name in self._parameters:
            if (first := next(self._stand_ins(name), None)) is None:
                raise NoCall(f"`{name}` is no number, and no example gives it")
            chosen[name] = first
        # A round default, such as `sigma=1.0`, only holds the place of a number, whereas `g=9.81` is a constant. The
        # others stay as they are unless there is nothing else to vary. But all of an object's floats are its numbers.
        is_class = isinstance(self._function, type)
        needs_more = not any(isinstance(each, Numbers | Fields) for each in chosen.values())
        for name, parameter in self._parameters.items():
            default = parameter.default
            if is_setting(name):
                continue
            if is_class and needs_more and type(default) in (int, float) and default == 0:
                chosen[name] = Numbers()  # as `Vector(x=0, y=0)` has: nothing is learnt of the zero vector
            elif type(default) is float and math.isfinite(default):
                if is_class or needs_more or default in _PLACEHOLDERS:
                    chosen[name] = Fixed(repr(default))
            elif needs_more and type(default) is int:
                chosen[name] = Fixed(repr(default))
            elif needs_more and default is None and self._usages[name].form == "real":
                chosen[name] = Numbers()
        return chosen

    def _with_other_numbers(self, first: _Trial) -> _Trial:
        best, tried = first, list[object]()
        for series in (_Series(*each, reach) for reach in ("keeps", "scales", "overrules") for each in _SERIES):
            if best.ending == "works" or not (first.call and first.call.made_up):
                break
            call = self._call(first.chosen, series)
            if (numbers := repr([call.values.get(name) for name in sorted(call.made_up)])) not in tried:
                tried.append(numbers)
                best = max(best, self._tried(first.chosen, series), key=lambda each: each.progress)
        return best

    def _tried(self, chosen: dict[str, StandIn], series: _Series | None = None) -> _Trial:
        trial = _Trial(chosen, series)
        try:
            call = self._call(chosen, series)
            passed = {name: _held(call, name, each) for name, each in chosen.items() if each != LEFT_OUT}
        except Exception as error:
            trial = replace(trial, problem=str(error) if isinstance(error, NoCall) else describe(error))
        else:
            ending, lines, problem = _run(self._function, passed)
            # The call may have changed what it was given.
            trial = replace(trial, call=self._call(chosen, series), ending=ending, lines=lines, problem=problem)
        self._trials.append(trial)
        return trial

    def _call(self, chosen: dict[str, StandIn], series: _Series | None) -> Call:
        call, places = Call("signature", {}), itertools.count(self._first_place)

        def numbers(name: str, usage: Usage, shape: tuple[int, ...]) -> Any:
            call.made_up.add(name)
            return _nested(shape, lambda: self._number(name, usage, next(places), bool(shape), series))

        objects = [name for name, each in chosen.items() if isinstance(each, Instance)]
        for name, each in chosen.items():
            match each:
                case Numbers(holder="complex"):
                    call.values[name] = complex(*numbers(name, self._usages[name], (2,)))
                case Numbers(shape, holder):
                    value, numpy = numbers(name, self._usages[name], shape), sys.modules.get("numpy")
                    call.values[name] = numpy.array(value) if shape and numpy and holder != "list" else value
                    call.dated |= {name} if holder == "dated" else set()
                case Fields(names):
                    call.values |= {f"{name}.{own}": numbers(f"{name}.{own}", Usage(), ()) for own in names}
                case Instance():
                    # Two equal objects are a special case, as two equal numbers are.
                    place = 2 * self._first_place + _PLACES_APART * objects.index(name)
                    call.codes[name], made_up = self._listed(each, place) if each.count else self._instance(each, place)
                    call.made_up |= {f"{name}.{own}" for own in made_up}
                case Fixed(code) if code:
                    call.codes[name] = code
            if name in call.codes:
                call.values[name] = eval(call.codes[name], dict(self._home))
        call.has_certain_types = all(self._usages[name].is_declared for name in call.codes if name not in self._given)
        call.has_certain_types &= FORMULA not in chosen.values()
        return call

    def _number(self, name: str, usage: Usage, place: int, is_element: bool, series: _Series | None) -> Any:
        is_whole, own = usage.form == "whole" or usage.has_whole_elements, name.rpartition(".")[2]
        seen = [] if usage.unit else number_elsewhere(self._function, own)
        about = f"[{usage.unit}] {usage.about}" if usage.unit else usage.about
        kind = COUNT if is_whole else kind_of(name, about, seen, [name] * is_element, self._has_degrees)
        kind = within_limits(kind, self._bounds.get(name) or documented_limits(name, about), seen)
        if series and is_whole:
            return 3  # the likeliest length of a vector
        if series and (kind.is_guessed or series.reach != "keeps"):
            scale = kind.typical / series.first if series.reach == "scales" and not kind.is_guessed else 1.0
            value = float(f"{scale * (series.first + series.step * place):.4g}")
            if value and kind.limits[0] <= value <= kind.limits[1]:
                return value
        if seen and not is_element:
            return round(seen[0]) if is_whole else seen[0]
        value = unlike_others(seen[0] if seen else kind.typical, place, kind, is_whole)
        return round(value) if is_whole else float(value)

    def _listed(self, instance: Instance, place: int) -> tuple[str, set[str]]:
        """Their numbers are not varied."""
        return f"[{', '.join(self._instance(instance, place + at)[0] for at in range(instance.count))}]", set()

    def _instance(self, instance: Instance, place: int) -> tuple[str, set[str]]:
        """An expression for it, and which of its constructor's numbers are made up. Raises `NoCall`."""
        if (key := (instance, place)) not in self._instances:
            try:
                at_hand = None if instance.is_full or instance.count else _at_hand(instance, self._home)
                self._instances[key] = at_hand or self._constructed(instance, place)
            except NoCall as problem:
                self._instances[key] = NoCall(f"no {instance.kind.__name__} could be made: {problem}")
        found = self._instances[key]
        if isinstance(found, NoCall):
            raise found
        return found

    def _constructed(self, instance: Instance, place: int) -> tuple[str, set[str]]:
        if instance.kind in self._making or len(self._making) >= _MOST_NESTED:
            raise NoCall("it needs an object that needs another")
        try:
            inventor = Inventor(instance.kind, self._home, making=(*self._making, instance.kind), first_place=place)
        except (TypeError, ValueError):
            raise NoCall("its constructor is compiled") from None
        best = inventor._best(instance.is_full)
        if best.call is None or best.ending != "works":
            raise NoCall(best.problem)
        written = {name: _code(best.call, name, each) for name, each in best.chosen.items() if each != LEFT_OUT}
        return f"{instance.code}({', '.join(f'{name}={code}' for name, code in written.items())})", best.call.made_up


def _at_hand(instance: Instance, home: dict[str, Any]) -> tuple[str, set[str]] | None:
    """An object of the class in this module or in its own, or one that its docstrings make."""
    kind = instance.kind
    for name, value in list(home.items()):
        if type(value) is kind:
            return name, set()
    for name, value in list(vars(sys.modules[kind.__module__]).items()):
        if type(value) is kind:
            return f"__import__({kind.__module__!r}, fromlist='_').{name}", set()
    if issubclass(kind, Enum):
        return f"{instance.code}.{next(iter(kind.__members__))}", set()
    methods = filter(inspect.isfunction, [kind.__init__, *vars(kind).values()])
    docstrings = [inspect.cleandoc(kind.__doc__ or ""), *(inspect.getdoc(each) or "" for each in methods)]
    for shown in (each for docstring in docstrings for each in shown_calls(docstring, kind.__name__, home)):
        with contextlib.suppress(Exception):  # an example need not work
            eval(code := shown.spelled(shown.call), dict(home))
            return code, set()
    return None


def _changes(chosen: dict[str, StandIn], options: dict[str, list[StandIn]]) -> Iterator[dict[str, StandIn]]:
    """The likelier first. Two parameters that meet on one line, such as two vectors, can only change together."""
    left_out = [name for name, each in chosen.items() if each == LEFT_OUT]
    given = {name: options[name][1] for name in left_out if len(options[name]) > 1}
    changes = [*({name: each} for name, each in given.items()), given]
    for rank in range(max(map(len, options.values()), default=0)):
        for name in (name for name in chosen if rank < len(options[name]) and name not in left_out):
            each = options[name][rank]
            sharing = [other for other in chosen if each in options[other] and other not in left_out]
            changes += [dict.fromkeys(sharing, each), {name: each}]
    distinct = {tuple((chosen | change).values()): chosen | change for change in changes}
    return (each for each in distinct.values() if each != chosen)


def _is_one_row(stand_in: StandIn) -> bool:
    return stand_in in (Numbers(holder="row"), Numbers(holder="column"))


def _has_holder(trial: _Trial) -> bool:
    return any(isinstance(each, Numbers) and each.holder for each in trial.chosen.values())


def _nested(shape: tuple[int, ...], number: Callable[[], float]) -> Any:
    return [_nested(shape[1:], number) for _ in range(shape[0])] if shape else number()


class _Record(dict[str, float]):
    """Stands for any form that `fitting` may give to fields."""

    def __getattr__(self, name: str) -> float:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def _held(call: Call, name: str, stand_in: StandIn) -> Any:
    """The argument for a trial. `fitting` finds these forms again for the calls that count."""
    match stand_in:
        case Fields(names):
            return _Record({own: call.values[f"{name}.{own}"] for own in names})
        case Numbers(holder="numpy"):
            return sys.modules["numpy"].float64(call.values[name])
        case Numbers(holder="row"):
            return sys.modules["numpy"].array([call.values[name]])
        case Numbers(holder="column"):
            return sys.modules["pandas"].Series(call.values[name])
        case Numbers(holder="dated"):
            return eval(_code(call, name, stand_in))
    return call.values[name]


def _code(call: Call, name: str, stand_in: StandIn) -> str:
    """For an argument of a constructor."""
    if isinstance(stand_in, Fields):
        return repr(dict(_held(call, name, stand_in)))
    value = call.values[name]
    if isinstance(stand_in, Numbers) and stand_in.holder in ("column", "dated") and stand_in.shape:
        return dated_code("__import__('pandas')", str(value.tolist()), stand_in.shape)
    if name in call.made_up and hasattr(value, "tolist"):
        return f"__import__('numpy').array({value.tolist()})"
    return call.codes.get(name) or repr(value)


def _run(function: Callable[..., Any], arguments: dict[str, Any]) -> tuple[Ending, int, str]:
    """How it ends, how many lines of its package it runs, and what went wrong."""
    lines: set[tuple[str, int]] = set()
    ending: Ending
    try:
        with warnings.catch_warnings(), _tracing(_package_folder(function), lines):
            warnings.simplefilter("ignore")
            positional, keywords = arranged(function, arguments)
            returned = function(*positional, **keywords)
        ending, problem = ("works", "") if isinstance(function, type) else _judged(returned)
    except Endless:
        return "is broken", 0, "it does not end"
    except (Exception, SystemExit) as error:
        ending, problem = _ending_of(error), describe(error)
    return ending, len(lines), problem


def _ending_of(error: BaseException) -> Ending:
    if isinstance(error, NameError | ImportError):
        return "is broken"
    return "out of range" if isinstance(error, ArithmeticError) or "math domain" in str(error) else "fails"


def _judged(returned: Any) -> tuple[Ending, str]:
    found = list(map(without_unit, leaves(returned).values()))
    if numbers := list(filter(is_number, found)):
        return "works" if all(each - each == 0 for each in numbers) else "out of range", ""
    # An object may be all that a method returns, and the lifter has the last word on it.
    return ("works", "") if any(map(may_hold_floats, found)) else ("no number", "it returns no number")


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
