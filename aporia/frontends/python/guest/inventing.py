"""Makes up a call of a function that has no example, by trial.

Each parameter starts with its likeliest stand-in. While the call fails, the stand-in of one parameter, or of all that
share it, is changed, and a change is kept if the code gets further with it: that is, if more of its lines run.
"""

import inspect
import itertools
import keyword
import math
import random
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from .constructing import ObjectMaker
from .doctests import number_elsewhere
from .failure import describe
from .lifting.sources import signature_of
from .meanings import COUNT, documented_limits, kind_of, unlike_others, within_limits
from .parameters import Usage, is_setting, usages_of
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
    stand_ins,
)
from .suggestions import preparations, suggested_by, variants, with_further_field
from .trial_runs import Judge, Run, gives_numbers, run_trial
from .trials import Call, Made, NoCall, Series, Trial, argument_of, changes_of, code_of, named_in, single_changes_of

# A bound on the calls of the function that is scanned.
_MOST_TRIALS = 160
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
        most_trials: int = _MOST_TRIALS,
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
        self._trials: list[Trial] = []
        self._most_trials = most_trials
        self._objects = ObjectMaker(home, making, partial(Inventor, home=home))

    def calls(self) -> list[Call]:
        """One that works; else those that came nearest. Raises `NoCall`."""
        best = self.best()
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

    def _filled(self, best: Trial, names: Iterable[str]) -> Trial:
        """With those that were left out. Each is kept only if the call still works, as two may exclude each other."""
        for name in [name for name in names if best.chosen[name] == LEFT_OUT]:
            count = 1 if best.call and best.call.made_up else _MOST_FILLINGS
            options = itertools.islice(dict.fromkeys(self._stand_ins(name)), 1, 1 + count)
            trials = self._trials_of([best.chosen | {name: each} for each in options], best)
            best = next((each for each in trials if each.ending == "works"), best)
        return best

    def best(self, is_full: bool = False) -> Trial:
        best = self._with_other_numbers(self._tried(self._first_choice()))
        options: dict[str, list[StandIn]] = {}
        while best.ending not in ("works", "is broken"):
            options = options or {name: list(dict.fromkeys(self._stand_ins(name))) for name in best.chosen}
            options = {name: self._offered(name, own, best) for name, own in options.items()}
            # One that is left out may be what the message asks for.
            named = named_in(best.run.problem, best.chosen)
            asked_for = [best.chosen | {name: each} for name in named for each in options[name][1:2]]
            changes = itertools.chain(asked_for, changes_of(best.chosen, options, self._spread))
            trials = itertools.chain(self._trials_of(changes, best), self._with_other_objects(best))
            better = next((each for each in trials if each.is_better(best)), None)
            if better is None:
                break
            best = self._with_other_numbers(better)
        best = self._plainest(best) if best.ending == "works" else best
        return self._filled(best, self._parameters) if is_full and best.ending == "works" else best

    def _trials_of(self, choices: Iterable[dict[str, StandIn]], best: Trial) -> Iterator[Trial]:
        return (self._tried(each, best.series) for each in choices if self._may_go_on())

    def _with_other_objects(self, failed: Trial) -> Iterator[Trial]:
        """The last resort, as each needs many calls of a constructor. All objects change together, and then each."""
        if self._making or failed.call is None:
            return
        objects = {name: each for name, each in failed.chosen.items() if isinstance(each, Instance) and not each.count}
        others = {name: variants(each, failed.run.problem) for name, each in objects.items()}
        for names in dict.fromkeys(filter(None, [tuple(others), *zip(others)])):
            for instances in zip(*(others[name] for name in names), strict=True):
                yield self._tried(failed.chosen | dict(zip(names, instances, strict=True)), failed.series)

    def _plainest(self, best: Trial) -> Trial:
        """A change that several parameters shared may have been needed for only one of them."""
        for name, first in self._trials[0].chosen.items():
            if first not in (best.chosen[name], LEFT_OUT):
                trial = self._tried(best.chosen | {name: first}, best.series)
                best = trial if trial.ending == "works" else best
        return best

    def _offered(self, name: str, own: list[StandIn], failed: Trial) -> list[StandIn]:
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

    def _with_other_numbers(self, first: Trial) -> Trial:
        best, tried = first, list[object]()
        if _WRONG_TYPE.match(first.run.problem):
            return first
        for series in (Series(*each, reach) for reach in ("keeps", "scales", "overrules") for each in _SERIES):
            if best.ending == "works" or not (first.call and first.call.made_up):
                break
            call = self._call(first.chosen, series)
            if (numbers := repr([call.codes, *map(call.values.get, sorted(call.made_up))])) not in tried:
                tried.append(numbers)
                best = max(best, self._tried(first.chosen, series), key=lambda each: each.progress)
        return best

    def _tried(self, chosen: dict[str, StandIn], series: Series | None = None) -> Trial:
        trial = Trial(chosen, series)
        try:
            call = self._call(chosen, series)
            passed = {name: argument_of(call, name, each) for name, each in chosen.items() if each != LEFT_OUT}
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

    def _call(self, chosen: dict[str, StandIn], series: Series | None) -> Call:
        call, places = Call("signature", {}), itertools.count(self._first_place)

        def numbers(name: str, usage: Usage, shape: tuple[int, ...]) -> Any:
            call.made_up.add(name)
            own = list(itertools.islice(places, math.prod(shape)))
            if series and len(shape) > 1:  # evenly spaced rows would be parallel, and columns wholly correlated
                random.Random(0).shuffle(own)
            return _nested(shape, lambda: self._number(name, usage, own.pop(0), bool(shape), series))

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
                    is_second = any(chosen[other] == each for other in objects[: objects.index(name)])
                    made = self._objects.made(replace(each, is_new=is_second), place)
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

    def _number(self, name: str, usage: Usage, place: int, is_element: bool, series: Series | None) -> Any:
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

    def other_trials(self, best: Trial, complaint: str, count: int) -> Iterator[Trial]:
        """So many more, beside one that works. What the complaint about its result suggests comes first."""
        own = {name: list(dict.fromkeys(self._stand_ins(name))) for name in best.chosen}
        suggested = {name: list[StandIn]() for name in own}
        for name in (name for name, each in best.chosen.items() if isinstance(each, Numbers)):
            suggested[name] = suggested_by(Run(problem=complaint), name, self._usages[name], self._home, None)
        suggested |= {name: own[name][1:3] for name in named_in(complaint, best.chosen)}
        self._most_trials = len(self._trials) + count
        return self._trials_of([*changes_of(best.chosen, suggested, own), *single_changes_of(best.chosen, own)], best)

    def written(self, callee: str, best: Trial) -> Made:
        """Raises `NoCall` unless it works."""
        if best.call is None or best.ending != "works":
            raise NoCall(best.run.problem)
        passed = {name: each for name, each in best.chosen.items() if each != LEFT_OUT and name not in self._given}
        codes = {name: code_of(best.call, name, each, self._usages[name]) for name, each in passed.items()}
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
        def renumbered(series: Series) -> Made:
            trial = self._tried(best.chosen, series) if series.reach == "keeps" else best
            return self.written(callee, trial if trial.ending == "works" else best)

        return Made(f"{callee}({', '.join(written)})", best.call.made_up, renumbered)


def _is_one_row(stand_in: StandIn) -> bool:
    return stand_in in (Numbers(holder="row"), Numbers(holder="column"))


def _has_holder(trial: Trial) -> bool:
    return any(isinstance(each, Numbers) and each.holder for each in trial.chosen.values())


def _nested(shape: tuple[int, ...], number: Callable[[], float]) -> Any:
    return [_nested(shape[1:], number) for _ in range(shape[0])] if shape else number()
