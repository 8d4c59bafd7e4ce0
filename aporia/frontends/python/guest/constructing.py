"""Makes up the objects that a call needs: by their constructors and class methods, and by calls that prepare them."""

import contextlib
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from typing import Any, Protocol

from .doctests import shown_calls
from .lifting.sources import signature_of
from .meanings import UNKNOWN, unlike_others
from .parts import with_call
from .stand_ins import (
    Fixed,
    Instance,
    factories_of,
)
from .suggestions import MOST_VARIANTS
from .trial_runs import gives_instance
from .trials import Made, NoCall, Trial

# Bounds on the calls of one constructor, by how deep its object lies within others.
_MOST_TRIALS = (120, 60, 20)
# So many class methods are tried for an object, and they and its other constructions get so many calls each.
_MOST_FACTORIES, _FEW_TRIALS = 3, 40


class Search(Protocol):
    """For the arguments of one function, as `inventing.Inventor` does it."""

    def best(self, is_full: bool = False) -> Trial: ...
    def other_trials(self, best: Trial, complaint: str, count: int) -> Iterator[Trial]: ...
    def written(self, callee: str, best: Trial) -> Made: ...


class ObjectMaker:
    def __init__(self, home: dict[str, Any], making: tuple[type, ...], search: Callable[..., Search]) -> None:
        """`home` has the names that its code may use. `making` are the classes whose constructors wait for it."""
        self._home, self._making, self._search = home, making, search

    def made(self, instance: Instance, place: int) -> Made:
        """Its numbers depend on the `place`. Raises `NoCall`."""
        if not instance.count:
            return self._instance(instance, place)
        items = [self._instance(instance, place + at) for at in range(instance.count)]
        made_up = {f"item_{at}.{own}" for at, item in enumerate(items) for own in item.made_up}
        return Made(f"[{', '.join(item.code for item in items)}]", made_up)

    def _instance(self, instance: Instance, place: int) -> Made:
        """Raises `NoCall`."""
        # The variants of an object are all found at once.
        key = replace(instance, variant=min(instance.variant, 1)) if not instance.calls else instance
        if (whole_key := (key, place, self._making, self._home["__name__"])) not in _instances:
            try:
                _instances[whole_key] = self._all_made(key, place)
            except NoCall as problem:
                _instances[whole_key] = f"no {instance.kind.__name__} could be made: {problem}"
        if isinstance(found := _instances[whole_key], str):
            raise NoCall(found)
        if (rank := instance.variant - key.variant) >= len(found):
            raise NoCall(f"no other {instance.kind.__name__} could be made")
        return found[rank]

    def _all_made(self, instance: Instance, place: int) -> list[Made]:
        if instance.kind in self._making or len(self._making) >= len(_MOST_TRIALS):
            raise NoCall("it needs an object that needs another")
        if instance.calls:
            return [self._prepared(instance, place)]
        if instance.variant:
            return list(itertools.islice(self._constructed_otherwise(instance, place), MOST_VARIANTS))
        at_hand = None if instance.is_full or instance.count else _at_hand(instance, self._home)
        if at_hand and not instance.is_new:
            return [at_hand]
        try:
            return [self._constructed(instance, place)]
        except NoCall:
            if not at_hand:
                raise
            return [at_hand]

    def _constructed(self, instance: Instance, place: int) -> Made:
        """By the first of its makers that works; or for a full one, the first that takes numbers."""
        made, problems = list[Made](), list[NoCall]()
        for inventor, code in self._makers(instance, place):
            try:
                best = inventor.best(instance.is_full)
                made.append(inventor.written(code, best))
            except NoCall as problem:
                problems.append(problem)
                continue
            if best.has_numbers or not instance.is_full:
                return made[-1]
        if not (made or problems):
            return self._of_plain_numbers(instance, place)
        if not made:
            raise problems[0]
        return made[0]

    def _of_plain_numbers(self, instance: Instance, place: int) -> Made:
        """A compiled constructor has no signature, and is most often that of a vector."""
        for count in (3, 2, 4, 1):
            numbers = [unlike_others(UNKNOWN.typical, place + at, UNKNOWN, False) for at in range(count)]
            with contextlib.suppress(Exception):
                instance.kind(*numbers)
                return Made(f"{instance.code}({', '.join(map(repr, numbers))})", set())
        raise NoCall("its constructor is compiled")

    def _constructed_otherwise(self, instance: Instance, place: int) -> Iterator[Made]:
        for inventor, code in self._makers(instance, place):
            with contextlib.suppress(NoCall):
                if (best := inventor.best()).ending == "works":
                    first = [] if code == instance.code else [best]
                    trials = itertools.chain(first, inventor.other_trials(best, instance.complaint, _FEW_TRIALS))
                    working = (each for each in trials if each.ending == "works" and each.has_numbers)
                    yield from (inventor.written(code, each) for each in working)

    def _makers(self, instance: Instance, place: int) -> Iterator[tuple[Search, str]]:
        """For its class, and then for a few class methods. Each with its code."""
        kind, making = instance.kind, (*self._making, instance.kind)
        factories = itertools.islice(factories_of(kind), _MOST_FACTORIES if len(making) < len(_MOST_TRIALS) else 0)
        for name in itertools.chain([""], factories):
            maker, code = (getattr(kind, name), f"{instance.code}.{name}") if name else (kind, instance.code)
            most = _FEW_TRIALS if name else _MOST_TRIALS[len(self._making)]
            try:
                inventor = self._search(
                    maker, making=making, first_place=place, judge=gives_instance(kind), most_trials=most
                )
            except (TypeError, ValueError):  # it is compiled
                continue
            yield inventor, code

    def _prepared(self, instance: Instance, place: int) -> Made:
        """It is never one that is at hand, as the call changes it."""
        *earlier, name = instance.calls
        unprepared = replace(instance, calls=tuple(earlier))
        is_new = earlier or instance.variant
        code, made_up, _ = self._instance(unprepared, place) if is_new else self._constructed(unprepared, place)
        method, making = getattr(instance.kind, name), (*self._making, instance.kind)
        given = dict.fromkeys(list(signature_of(method).parameters)[:1], (Fixed(code),))
        inventor = self._search(
            method,
            given=given,
            making=making,
            first_place=place + 1,
            judge=gives_instance(object),
            most_trials=_MOST_TRIALS[len(self._making)],
        )
        call, own, _ = inventor.written(name, inventor.best())
        return Made(with_call(code, f"a_{instance.kind.__name__.lower()}", call), made_up | own)


# Each object that has been made up, or why it could not be: the methods of a class all need the same.
_instances: dict[tuple[Instance, int, tuple[type, ...], str], list[Made] | str] = {}


def _at_hand(instance: Instance, home: dict[str, Any]) -> Made | None:
    """An object of the class in this module or in its own, or one that its docstrings make."""
    kind = instance.kind
    for name, value in list(home.items()):
        if type(value) is kind:
            return Made(name, set())
    for name, value in list(vars(sys.modules[kind.__module__]).items()):
        if type(value) is kind:
            return Made(f"__import__({kind.__module__!r}, fromlist='_').{name}", set())
    if issubclass(kind, Enum):
        return Made(f"{instance.code}.{next(iter(kind.__members__))}", set())
    methods = filter(inspect.isfunction, [kind.__init__, *vars(kind).values()])
    docstrings = [inspect.cleandoc(kind.__doc__ or ""), *(inspect.getdoc(each) or "" for each in methods)]
    for shown in (each for docstring in docstrings for each in shown_calls(docstring, kind.__name__, home)):
        with contextlib.suppress(Exception):  # an example need not work
            if "rand" not in (code := shown.spelled(shown.call)):  # it would differ from call to call
                eval(code, dict(home))
                return Made(code, set())
    return None
