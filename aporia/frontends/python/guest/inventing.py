"""Makes up a call of a function that has no example, by trial.

Each parameter starts with its likeliest stand-in. While the call fails, the stand-in of one parameter, or of all that
share it, is changed, and a change is kept if the code gets further with it: that is, if more of its lines run.
"""

import contextlib
import inspect
import itertools
import keyword
import math
import re
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

from .doctests import number_elsewhere, shown_calls
from .failure import describe
from .forms import dated_code
from .lifting.sources import signature_of
from .meanings import COUNT, documented_limits, kind_of, unlike_others, within_limits
from .parameters import Usage, is_setting, usages_of
from .parts import with_call
from .stand_ins import (
    FORMULA,
    LEFT_OUT,
    SERIES,
    WORD,
    Fields,
    Fixed,
    Instance,
    Numbers,
    StandIn,
    factories_of,
    stand_ins,
)
from .suggestions import MOST_VARIANTS, preparations, suggested_by, variants, with_further_field
from .trial_runs import Judge, Run, gives_instance, gives_numbers, run_trial

# Bounds on the calls of one function: of the scanned one, and of each constructor by how deep its object lies.
_MOST_TRIALS = (160, 120, 60, 20)
# So many class methods are tried for an object, and they and its other constructions get so many calls each.
_MOST_FACTORIES, _FEW_TRIALS = 3, 40
# For an object that is to have numbers: so many stand-ins are tried in the place of a None.
_MOST_FILLINGS = 12
# In place of the typical numbers, for code that checks an order or a range: a first number, and the step to the next.
_SERIES = ((0.2, 0.03), (0.8, -0.05), (2.0, 1.0), (9.0, -0.5), (0.03, -0.013))
# No other numbers would mend these.
_WRONG_TYPE = re.compile(
    r"(Attribute|Type)Error: (object of type )?'(float|int|numpy\.\w+|list|str)' (object|has no len)"
)
_PLACES_APART = 2
_PLACEHOLDERS = (0.0, 0.5, 1.0, 2.0)
# If no call works, this many are offered all the same: the code may take tensors or quantities.
_MOST_OFFERED = 4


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
    held: set[str] = field(default_factory=set)  # the numbers that are one of a few choices, and so are not varied
    has_certain_types: bool = True  # of the arguments that are no numbers


class _Series(NamedTuple):
    first: float
    step: float
    # What it does for a parameter whose usual size is known: "keeps" that, "scales" it, or "overrules" it.
    reach: str


class _Made(NamedTuple):
    code: str  # an expression for an object
    made_up: set[str]  # which of the numbers in it are
    renumbered: "Callable[[_Series], _Made] | None" = None  # with other numbers, if it takes those


@dataclass(frozen=True)
class _Trial:
    chosen: dict[str, StandIn]
    series: _Series | None = None
    call: Call | None = None  # None if an argument could not be made
    run: Run = field(default_factory=Run)

    @property
    def ending(self) -> str:
        return self.run.ending

    @property
    def has_numbers(self) -> bool:
        return bool(self.call and (self.call.made_up or any(type(each) is float for each in self.call.values.values())))

    @property
    def progress(self) -> tuple[bool, int, bool]:
        return self.ending == "works", self.run.lines, self.ending == "out of range"

    def is_better(self, other: "_Trial") -> bool:
        """One line may need several fields, or several calls that prepare an object."""
        if self.progress != other.progress:
            return self.progress > other.progress
        return self.run.problem != other.run.problem and self._supplied > other._supplied

    @property
    def _supplied(self) -> int:
        fields = sum(len(each.names) for each in self.chosen.values() if isinstance(each, Fields))
        return fields + sum(len(each.calls) for each in self.chosen.values() if isinstance(each, Instance))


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
        judge: Judge = gives_numbers,
    ) -> None:
        """`making` are the classes whose constructors wait for this call. Its numbers depend on the `first_place`."""
        self._first_place, self._judge = first_place, judge
        self._function, self._home, self._owner = function, home, owner
        self._given, self._bounds, self._has_degrees, self._making = given or {}, bounds or {}, has_degrees, making
        self._parameters, self._usages = dict(signature_of(function).parameters), usages_of(function)
        # The keys that the body reads from `**kwargs` stand in its place.
        for gathering in [each for each in self._parameters.values() if each.kind is each.VAR_KEYWORD]:
            del self._parameters[gathering.name]
            for key in self._usages[gathering.name].fields:
                if not (key in self._usages or keyword.iskeyword(key)):
                    self._parameters[key] = inspect.Parameter(key, gathering.KEYWORD_ONLY, default=None)
                    self._usages[key] = Usage()
        self._trials: list[_Trial] = []
        self._most_trials = _MOST_TRIALS[len(making)]

    def calls(self) -> list[Call]:
        """One that works; else those that came nearest. Raises `NoCall`."""
        best = self._best()
        if best.call is None:
            raise NoCall(best.run.problem)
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
        nearest = [self._trials[0], best, *sorted(plain, key=lambda each: -each.run.lines)]
        calls = [each.call for each in nearest if each.call]
        return list(
            {
                repr([each.codes, *(value for name, value in each.values.items() if name not in each.codes)]): each
                for each in calls
            }.values()
        )[:_MOST_OFFERED]

    def fuller_calls(self) -> list[Call]:
        """After `calls`, if those have nothing to vary: one whose objects were given numbers, if that works too."""
        working = next((each for each in reversed(self._trials) if each.ending == "works"), None)
        if working is None:
            return []
        objects = {name: each for name, each in working.chosen.items() if isinstance(each, Instance)}
        full = {name: replace(each, is_full=True) for name, each in objects.items()}
        trial = self._with_other_numbers(self._tried(working.chosen | full))
        if not full:
            trial = self._filled(trial, self._spread)
        elif trial.ending != "works":
            others = map(self._with_other_numbers, self._with_other_objects(trial))
            trial = next((each for each in others if each.ending == "works"), trial)
        return [trial.call] if trial.call and trial.ending == "works" else []

    @property
    def _spread(self) -> list[str]:
        return [name for name, each in self._parameters.items() if each.kind is each.VAR_POSITIONAL]

    def _filled(self, best: _Trial, names: Iterable[str]) -> _Trial:
        """With those that were left out. Each is kept only if the call still works, as two may exclude each other."""
        for name in [name for name in names if best.chosen[name] == LEFT_OUT]:
            count = 1 if best.call and best.call.made_up else _MOST_FILLINGS
            options = itertools.islice(dict.fromkeys(self._stand_ins(name)), 1, 1 + count)
            trials = self._trials_of([best.chosen | {name: each} for each in options], best)
            best = next((each for each in trials if each.ending == "works"), best)
        return best

    def _best(self, is_full: bool = False) -> _Trial:
        best = self._with_other_numbers(self._tried(self._first_choice()))
        options: dict[str, list[StandIn]] = {}
        while best.ending not in ("works", "is broken"):
            options = options or {name: list(dict.fromkeys(self._stand_ins(name))) for name in best.chosen}
            options = {name: self._offered(name, own, best) for name, own in options.items()}
            # One that is left out may be what the message asks for.
            named = _named_in(best.run.problem, best.chosen)
            asked_for = [best.chosen | {name: each} for name in named for each in options[name][1:2]]
            changes = itertools.chain(asked_for, _changes(best.chosen, options, self._spread))
            trials = itertools.chain(self._trials_of(changes, best), self._with_other_objects(best))
            better = next((each for each in trials if each.is_better(best)), None)
            if better is None:
                break
            best = self._with_other_numbers(better)
        best = self._plainest(best) if best.ending == "works" else best
        return self._filled(best, self._parameters) if is_full and best.ending == "works" else best

    def _trials_of(self, choices: Iterable[dict[str, StandIn]], best: _Trial) -> Iterator[_Trial]:
        return (self._tried(each, best.series) for each in choices if self._may_go_on())

    def _with_other_objects(self, failed: _Trial) -> Iterator[_Trial]:
        """The last resort, as each needs many calls of a constructor. All objects change together, and then each."""
        if self._making or failed.call is None:
            return
        objects = {name: each for name, each in failed.chosen.items() if isinstance(each, Instance) and not each.count}
        others = {name: variants(each, failed.run.problem) for name, each in objects.items()}
        for names in dict.fromkeys(filter(None, [tuple(others), *zip(others)])):
            for instances in zip(*(others[name] for name in names), strict=True):
                yield self._tried(failed.chosen | dict(zip(names, instances, strict=True)), failed.series)

    def _plainest(self, best: _Trial) -> _Trial:
        """A change that several parameters shared may have been needed for only one of them."""
        for name, first in self._trials[0].chosen.items():
            if first not in (best.chosen[name], LEFT_OUT):
                trial = self._tried(best.chosen | {name: first}, best.series)
                best = trial if trial.ending == "works" else best
        return best

    def _offered(self, name: str, own: list[StandIn], failed: _Trial) -> list[StandIn]:
        """What the problem suggests comes after the likeliest two of its own."""
        if "NoneType" in failed.run.problem:
            own = [*own[:1], *(replace(each, is_full=True) for each in own if isinstance(each, Instance)), *own[1:]]
        may_change = name not in self._given and own != [LEFT_OUT] and name not in self._spread
        suggested = suggested_by(failed.run, name, self._usages[name], self._home, self._owner) if may_change else []
        if isinstance(present := failed.chosen[name], Instance) and failed.call and failed.ending != "no number":
            suggested += preparations(present, self._function, failed.run.problem)
        if isinstance(present, Fields):
            suggested += with_further_field(present, failed.run.problem)
        return list(dict.fromkeys([*own[:2], *suggested, *own[2:]]))

    def _may_go_on(self) -> bool:
        return len(self._trials) < self._most_trials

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
        is_class |= bool(self._making) and not self._given  # or a class method that makes one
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
        if _WRONG_TYPE.match(first.run.problem):
            return first
        for series in (_Series(*each, reach) for reach in ("keeps", "scales", "overrules") for each in _SERIES):
            if best.ending == "works" or not (first.call and first.call.made_up):
                break
            call = self._call(first.chosen, series)
            if (numbers := repr([call.codes, *map(call.values.get, sorted(call.made_up))])) not in tried:
                tried.append(numbers)
                best = max(best, self._tried(first.chosen, series), key=lambda each: each.progress)
        return best

    def _tried(self, chosen: dict[str, StandIn], series: _Series | None = None) -> _Trial:
        trial = _Trial(chosen, series)
        try:
            call = self._call(chosen, series)
            passed = {name: _held(call, name, each) for name, each in chosen.items() if each != LEFT_OUT}
        except Exception as error:
            trial = replace(trial, run=Run(problem=str(error) if isinstance(error, NoCall) else describe(error)))
        else:
            run = run_trial(self._function, passed, self._judge)
            if WORD in chosen.values() and run.problem.startswith("UnboundLocalError"):  # it is none of its choices
                run = run._replace(ending="fails")
            # The call may have changed what it was given.
            trial = replace(trial, call=self._call(chosen, series), run=run)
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
                case Numbers(shape, "pair"):
                    call.codes[name] = repr([numbers(name, Usage(), shape), numbers(name, Usage(), ())])
                case Numbers(near=near) if near:
                    call.made_up.add(name)
                    call.values[name] = math.ceil(near) if self._usages[name].form == "whole" else float(f"{near:.3g}")
                case Numbers(shape, holder):
                    value, numpy = numbers(name, self._usages[name], shape), sys.modules.get("numpy")
                    call.values[name] = numpy.array(value) if shape and numpy and holder != "list" else value
                    call.dated |= {name} if holder == "dated" else set()
                case Fields(names):
                    call.values |= {f"{name}.{own}": numbers(f"{name}.{own}", Usage(), ()) for own in names}
                case Instance():
                    # Two equal objects are a special case, as two equal numbers are.
                    place = 2 * self._first_place + _PLACES_APART * objects.index(name)
                    made = self._listed(each, place) if each.count else self._instance(each, place)
                    call.codes[name] = (made.renumbered(series) if series and made.renumbered else made).code
                    call.made_up |= {f"{name}.{own}" for own in made.made_up}
                case Fixed(code) if code:
                    call.codes[name] = code
                    call.held |= set() if each.is_varied else {name}
            if name in call.codes:
                call.values[name] = eval(call.codes[name], dict(self._home))
        call.has_certain_types = all(self._usages[name].is_declared for name in call.codes if name not in self._given)
        is_by_trial = any(
            each.calls or each.variant or each.is_full for each in chosen.values() if isinstance(each, Instance)
        )
        call.has_certain_types &= not (is_by_trial or FORMULA in chosen.values() or WORD in chosen.values())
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

    def _listed(self, instance: Instance, place: int) -> _Made:
        items = [self._instance(instance, place + at) for at in range(instance.count)]
        made_up = {f"item_{at}.{own}" for at, item in enumerate(items) for own in item.made_up}
        return _Made(f"[{', '.join(item.code for item in items)}]", made_up)

    def _instance(self, instance: Instance, place: int) -> _Made:
        """Raises `NoCall`."""
        # The variants of an object are all found at once.
        key = replace(instance, variant=min(instance.variant, 1)) if not instance.calls else instance
        if (whole_key := (key, place, self._making, self._home["__name__"])) not in _instances:
            try:
                _instances[whole_key] = self._made(key, place)
            except NoCall as problem:
                _instances[whole_key] = f"no {instance.kind.__name__} could be made: {problem}"
        if isinstance(found := _instances[whole_key], str):
            raise NoCall(found)
        if (rank := instance.variant - key.variant) >= len(found):
            raise NoCall(f"no other {instance.kind.__name__} could be made")
        return found[rank]

    def _made(self, instance: Instance, place: int) -> list[_Made]:
        if instance.kind in self._making or len(self._making) >= len(_MOST_TRIALS) - 1:
            raise NoCall("it needs an object that needs another")
        if instance.calls:
            return [self._prepared(instance, place)]
        if instance.variant:
            return list(itertools.islice(self._constructed_otherwise(instance, place), MOST_VARIANTS))
        at_hand = None if instance.is_full or instance.count else _at_hand(instance, self._home)
        return [at_hand or self._constructed(instance, place)]

    def _constructed(self, instance: Instance, place: int) -> _Made:
        """By the first of its makers that works; or for a full one, the first that takes numbers."""
        made, problems = list[_Made](), list[NoCall]()
        for inventor, code in self._makers(instance, place):
            try:
                best = inventor._best(instance.is_full)
                made.append(inventor._written(code, best))
            except NoCall as problem:
                problems.append(problem)
                continue
            if best.has_numbers or not instance.is_full:
                return made[-1]
        if not made:
            raise problems[0] if problems else NoCall("its constructor is compiled")
        return made[0]

    def _constructed_otherwise(self, instance: Instance, place: int) -> Iterator[_Made]:
        for inventor, code in self._makers(instance, place):
            with contextlib.suppress(NoCall):
                if (best := inventor._best()).ending != "works":
                    continue
                own = {name: list(dict.fromkeys(inventor._stand_ins(name))) for name in best.chosen}
                usages, run = inventor._usages, Run(problem=instance.complaint)
                changeable = [name for name, each in best.chosen.items() if isinstance(each, Numbers)]
                suggested = {name: suggested_by(run, name, usages[name], self._home, None) for name in changeable}
                suggested |= {name: own[name][1:3] for name in _named_in(instance.complaint, best.chosen)}
                suggested = {name: suggested.get(name, []) for name in own}
                inventor._most_trials = len(inventor._trials) + _FEW_TRIALS
                changes = [*_changes(best.chosen, suggested, own), *_single_changes(best.chosen, own)]
                trials = itertools.chain([best] if code != instance.code else [], inventor._trials_of(changes, best))
                yield from (
                    inventor._written(code, each) for each in trials if each.ending == "works" and each.has_numbers
                )

    def _makers(self, instance: Instance, place: int) -> Iterator[tuple["Inventor", str]]:
        """For its class, and then for a few class methods. Each with its code."""
        kind, making = instance.kind, (*self._making, instance.kind)
        factories = itertools.islice(factories_of(kind), _MOST_FACTORIES if len(making) < 3 else 0)
        for name in itertools.chain([""], factories):
            maker, code = (getattr(kind, name), f"{instance.code}.{name}") if name else (kind, instance.code)
            try:
                inventor = Inventor(maker, self._home, making=making, first_place=place, judge=gives_instance(kind))
            except (TypeError, ValueError):  # it is compiled
                continue
            inventor._most_trials = _FEW_TRIALS if name else inventor._most_trials
            yield inventor, code

    def _prepared(self, instance: Instance, place: int) -> _Made:
        """It is never one that is at hand, as the call changes it."""
        *earlier, name = instance.calls
        unprepared = replace(instance, calls=tuple(earlier))
        is_new = earlier or instance.variant
        code, made_up, _ = self._instance(unprepared, place) if is_new else self._constructed(unprepared, place)
        method, making = getattr(instance.kind, name), (*self._making, instance.kind)
        given = dict.fromkeys(list(signature_of(method).parameters)[:1], (Fixed(code),))
        inventor = Inventor(
            method, self._home, None, given, making=making, first_place=place + 1, judge=gives_instance(object)
        )
        call, own, _ = inventor._written(name, inventor._best())
        return _Made(with_call(code, f"a_{instance.kind.__name__.lower()}", call), made_up | own)

    def _written(self, callee: str, best: _Trial) -> _Made:
        """Raises `NoCall` unless it works."""
        if best.call is None or best.ending != "works":
            raise NoCall(best.run.problem)
        passed = {name: each for name, each in best.chosen.items() if each != LEFT_OUT and name not in self._given}
        codes = {name: _code(best.call, name, each, self._usages[name]) for name, each in passed.items()}
        # What stands before `*args` is passed by position too.
        has_spread = not codes.keys().isdisjoint(self._spread)
        written = []
        for name, parameter in self._parameters.items():
            is_in_order = parameter.kind <= (parameter.VAR_POSITIONAL if has_spread else parameter.POSITIONAL_ONLY)
            if name in codes and name in self._spread:
                written.append(codes[name][1:-1])
            elif name in codes:
                written.append(codes[name] if is_in_order else f"{name}={codes[name]}")
            elif is_in_order and has_spread and name not in self._given:
                written.append(repr(parameter.default))

        @cache
        def renumbered(series: _Series) -> _Made:
            trial = self._tried(best.chosen, series) if series.reach == "keeps" else best
            return self._written(callee, trial if trial.ending == "works" else best)

        return _Made(f"{callee}({', '.join(written)})", best.call.made_up, renumbered)


# Each object that has been made up, or why it could not be: the methods of a class all need the same.
_instances: dict[tuple[Instance, int, tuple[type, ...], str], list[_Made] | str] = {}


def _at_hand(instance: Instance, home: dict[str, Any]) -> _Made | None:
    """An object of the class in this module or in its own, or one that its docstrings make."""
    kind = instance.kind
    for name, value in list(home.items()):
        if type(value) is kind:
            return _Made(name, set())
    for name, value in list(vars(sys.modules[kind.__module__]).items()):
        if type(value) is kind:
            return _Made(f"__import__({kind.__module__!r}, fromlist='_').{name}", set())
    if issubclass(kind, Enum):
        return _Made(f"{instance.code}.{next(iter(kind.__members__))}", set())
    methods = filter(inspect.isfunction, [kind.__init__, *vars(kind).values()])
    docstrings = [inspect.cleandoc(kind.__doc__ or ""), *(inspect.getdoc(each) or "" for each in methods)]
    for shown in (each for docstring in docstrings for each in shown_calls(docstring, kind.__name__, home)):
        with contextlib.suppress(Exception):  # an example need not work
            if "rand" not in (code := shown.spelled(shown.call)):  # it would differ from call to call
                eval(code, dict(home))
                return _Made(code, set())
    return None


def _changes(
    chosen: dict[str, StandIn], options: dict[str, list[StandIn]], wanted: Container[str]
) -> Iterator[dict[str, StandIn]]:
    """The likelier first. Two parameters that meet on one line, such as two vectors, can only change together.

    One that is left out gets only its likeliest stand-in, unless it is `wanted`.
    """
    left_out = [name for name, each in chosen.items() if each == LEFT_OUT and name not in wanted]
    given = {name: options[name][1] for name in left_out if len(options[name]) > 1}
    changes = [*({name: each} for name, each in given.items()), given]
    for rank in range(max(map(len, options.values()), default=0)):
        for name in (name for name in chosen if rank < len(options[name]) and name not in left_out):
            each = options[name][rank]
            sharing = [other for other in chosen if each in options[other] and other not in left_out]
            changes += [dict.fromkeys(sharing, each), {name: each}]
    distinct = {tuple((chosen | change).values()): chosen | change for change in changes}
    return (each for each in distinct.values() if each != chosen)


def _named_in(problem: str, chosen: dict[str, StandIn]) -> list[str]:
    """Of the parameters that are left out."""
    words = re.findall(r"\w+", problem)
    return [name for name, each in chosen.items() if each == LEFT_OUT and name in words]


def _single_changes(chosen: dict[str, StandIn], options: dict[str, list[StandIn]]) -> Iterator[dict[str, StandIn]]:
    for rank in range(max(map(len, options.values()), default=0)):
        yield from (
            chosen | {name: own[rank]} for name, own in options.items() if own[rank:] and own[rank] != chosen[name]
        )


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
            return eval(_code(call, name, stand_in, Usage()))
    return call.values[name]


def _code(call: Call, name: str, stand_in: StandIn, usage: Usage) -> str:
    """For an argument of a constructor."""
    if isinstance(stand_in, Fields):
        fields = dict(_held(call, name, stand_in))
        if usage.members.isdisjoint(fields):
            return repr(fields)
        return f"__import__('types').SimpleNamespace({', '.join(f'{own}={each}' for own, each in fields.items())})"
    value = call.values[name]
    if isinstance(stand_in, Numbers) and stand_in.holder in ("column", "dated") and stand_in.shape:
        return dated_code("__import__('pandas')", str(value.tolist()), stand_in.shape)
    if name in call.made_up and hasattr(value, "tolist"):
        return f"__import__('numpy').array({value.tolist()})"
    return call.codes.get(name) or repr(value)
