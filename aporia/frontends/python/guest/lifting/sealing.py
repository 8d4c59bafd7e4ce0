"""Lifts around the compiled calls that cannot be followed. What each returns becomes further inputs.

A real run supplies those at every point, and what is computed from them is believed only where it gives that run's
own result. So a call that is taken for another, or that changes its arguments, costs no more than those points.
"""

import ast
import copy
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import NamedTuple

from .arrays import as_array
from .instructions import NotLifted, Place
from .kinds import is_array, is_complex, is_number, is_truth_type, module_of
from .machine import Machine
from .registry import is_library
from .values import Arguments, Array, Closure, Complex, Keywords, Number, Scalar, Scope, Value, new_array, np

# These take a bracket after the function. It need not be accurate, and nor need a first guess.
BRACKETING = ("brentq", "brenth", "bisect", "ridder", "toms748")
_STARTED = (*BRACKETING, "newton", "fsolve", "root", "root_scalar", "minimize", "minimize_scalar", "least_squares")
_MOST_NUMBERS = 500  # that the calls may return in all
_MOST_JUDGED = 32  # of the numbers that they are given


class Site(NamedTuple):
    function: str  # `module:name`
    file: str
    line: int
    end_line: int
    ordinal: int  # among the calls of that function from that line


class Slot(NamedTuple):
    """One number that a sealed call returns."""

    site: Site
    position: int  # among its numbers
    place: Place


class Unsealed(BaseException):
    """A function must be sealed, so the lift has to start again."""

    def __init__(self, function: str) -> None:
        self.function = function


class Sealer:
    """For one lift. `sample` gives what a call has returned in some real run, or None."""

    def __init__(self, sealed: Sequence[str], sample: Callable[[Site], Value]) -> None:
        self._sealed, self._sample = sealed, sample
        self.begin([])

    def begin(self, supply: Sequence[Number]) -> None:
        """`supply` are the inputs that stand for what the calls return. If they run out, the lift only counts."""
        self._supply = list(supply)
        self._ordinals: Counter[tuple[str, str, int]] = Counter()
        self._judged: set[int] = set()
        self.slots: list[Slot] = []
        self.given: dict[str, Scalar] = {}  # the numbers that the sealed calls are given, by a name for the report

    def intercept(
        self, m: Machine, function: object, arguments: Arguments, keywords: Keywords, follow: Callable[[], Value]
    ) -> Value:
        """A call that the user's code makes of a library."""
        name = _name_of(function)
        if name in self._sealed:
            return self._sealed_call(m, name, arguments, keywords)
        refusals = len(m.refusals)
        try:
            return follow()
        except NotLifted as refusal:
            if name:
                raise Unsealed(name) from refusal
            raise
        finally:
            if name and len(m.refusals) > refusals:
                raise Unsealed(name)

    def _sealed_call(self, m: Machine, name: str, arguments: Arguments, keywords: Keywords) -> Value:
        origin = m.origin()
        assert origin
        file, line, _, end_line, _ = origin.place
        site = Site(name, file, line, end_line, self._ordinals[name, file, line])
        self._ordinals[name, file, line] += 1
        sample = self._sample(site)
        numbers = numbers_in(sample)
        if not numbers or len(self.slots) + len(numbers) > _MOST_NUMBERS:
            raise NotLifted(f"no numbers were seen to come of {short_name(name)}, or too many")
        self._note_given(m, short_name(name), arguments, keywords)
        self.slots += [Slot(site, position, origin.place) for position in range(len(numbers))]
        supplied = (self._supply.pop(0) if self._supply else m.variable(frozenset([float])) for _ in numbers)
        return _symbolic(m, sample, supplied)

    def _note_given(self, m: Machine, function: str, arguments: Arguments, keywords: Keywords) -> None:
        named = {f"argument {place}": value for place, value in enumerate(arguments, 1)} | keywords
        for label, value in named.items():
            if function not in _STARTED or label == "args" or isinstance(value, Closure | tuple):
                for own, number in _varying(m, label, value, set()):
                    if number.key not in self._judged and len(self.given) < _MOST_JUDGED:
                        self._judged.add(number.key)
                        with m.implicit():  # an infinite limit is no fault
                            self.given.setdefault(
                                f"{own} as given to {function}", m.pick(m.is_infinite(number), 0.0, number)
                            )


def short_name(function: str) -> str:
    return function.partition(":")[2].removesuffix(".__call__")


def numbers_in(value: Value) -> list[Value]:
    """Of what a real call has returned, in order. A complex number is two."""
    if is_complex(value):
        return [value.real, value.imag]
    if is_array(value):
        return [number for element in value.ravel() for number in numbers_in(element)]
    if isinstance(value, tuple | list | dict):
        return [
            number for part in (value.values() if isinstance(value, dict) else value) for number in numbers_in(part)
        ]
    return [value] if is_number(value) else []


def with_numbers(value: Value, numbers: Iterator[Value]) -> Value:
    """A copy, with these in the place of its own."""

    def leaf(old: Value) -> Value:
        if is_array(old):
            new = old.copy(order="K")
            new[...] = np.reshape([leaf(element) for element in old.ravel()], old.shape)
            return new
        return type(old)(complex(next(numbers), next(numbers)) if is_complex(old) else next(numbers))

    return _mapped(value, leaf)


def _symbolic(m: Machine, sample: Value, numbers: Iterator[Number]) -> Value:
    def leaf(old: Value) -> Value:
        if is_array(old):
            return new_array([leaf(element) for element in old.ravel()], old.shape, old.dtype.type, like=old)
        if is_complex(old):
            return Complex(next(numbers), next(numbers), type(old))
        number = next(numbers)
        return (m.op("ne", number, 0.0) if is_truth_type(type(old)) else number).typed(type(old))

    return _mapped(sample, leaf)


def _mapped(value: Value, leaf: Callable[[Value], Value]) -> Value:
    if isinstance(value, dict):
        changed = copy.copy(value)
        changed.update({key: _mapped(part, leaf) for key, part in value.items()})
        return changed
    if isinstance(value, tuple | list):
        parts = [_mapped(part, leaf) for part in value]
        return tuple.__new__(type(value), parts) if isinstance(value, tuple) else parts
    return leaf(value) if is_number(value) or is_complex(value) or is_array(value) else value


def _varying(m: Machine, name: str, value: Value, seen: set[int]) -> Iterator[tuple[str, Number]]:
    """The computed real numbers in an argument. Those of a function are the variables around it that it reads."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, Number) and not value.is_truth:
        yield name, value
    elif isinstance(value, tuple | list):
        for place, part in enumerate(value):
            yield from _varying(m, f"{name}[{place}]", part, seen)
    elif isinstance(value, Array) and value.mask is None:
        for position, element in zip(value.positions(), as_array(m, value).elements(), strict=True):
            yield from _varying(m, f"{name}[{position}]" if position else name, element, seen)
    elif isinstance(value, Closure):
        own = {node.arg for node in ast.walk(value.node) if isinstance(node, ast.arg)}
        read = dict.fromkeys(node.id for node in ast.walk(value.node) if isinstance(node, ast.Name))
        scope: Scope | None = value.scope
        while scope:
            for each in [each for each in read if each in scope.names and each not in own]:
                yield from _varying(m, each, scope.names[each], seen)
            scope = scope.parent


def _name_of(function: Value) -> str:
    """Where a real run can find it. Empty for what is not sealed: a class, or a function of Python's or the user's."""
    is_users = isinstance(function, FunctionType) and not is_library(function.__globals__)
    if isinstance(function, type) or is_users or not isinstance(getattr(function, "__name__", None), str):
        return ""
    path = getattr(function, "__qualname__", function.__name__)
    for module in (module_of(function), "scipy.special"):
        owner = sys.modules.get(module)
        for attribute in path.split("."):
            owner = getattr(owner, "__dict__", {}).get(attribute)
        is_patchable = isinstance(function, FunctionType) or "." not in path
        if owner is function and is_patchable and module not in ("builtins", "operator", "_operator"):
            return f"{module}:{path}"
    return ""
