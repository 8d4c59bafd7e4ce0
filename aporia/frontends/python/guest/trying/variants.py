"""Other arguments that a function's callers might give, made from a few calls that were seen."""

import ast
import contextlib
import copy
import inspect
import math
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ..failure import is_users_own

# Nothing lies between 1e6 and 1e12: as the length of an array it would fill the memory, and a larger one is refused.
_SIZES = (1.0, 0.5, 2.0, 0.01, 3.0, 30.0, 500.0, 1e4, 1e6, 1e12, 1e17, 1e-5, 1e-10, 1e-20, 1e100, 1e-100, 1e200, 1e-200)
FINITE_EDGES = (0.0, *(sign * size for size in _SIZES for sign in (1, -1)))
EDGES = (*FINITE_EDGES, math.inf, -math.inf, math.nan)
_ORDINARY_RANGES = ((0.1, 0.9), (1.1, 3.0), (-2.0, 2.0))
_WHOLE_NUMBERS = (0, 1, 2, 3, -1, -2, 7, 40)
# NumPy's integers wrap around: at these sizes in a difference, a square or a cube, but not yet in a sum.
_SIZES_OF_INTEGERS = (("uint32", 1), ("int32", 2000), ("int32", 50_000), ("int64", 4_000_000_000))
_MOST_LITERALS = 8


class Slot(NamedTuple):
    """Something that a caller can set: a parameter or a global, or one attribute or key of either."""

    name: str
    member: str = ""
    is_global: bool = False

    def __str__(self) -> str:
        return f"{self.name}.{self.member}" if self.member else self.name


@dataclass(frozen=True)
class Call:
    function: FunctionType
    arguments: Mapping[str, Any]  # by parameter, with the defaults filled in
    globals: Mapping[Slot, Any] = field(default_factory=dict)  # to set while it runs
    kind: str = ""  # of the arguments, if that is not the one that was seen

    def value_of(self, slot: Slot) -> Any:
        if slot in self.globals:
            return self.globals[slot]
        whole = (self.function.__globals__ if slot.is_global else self.arguments)[slot.name]
        if not slot.member:
            return whole
        return whole[slot.member] if isinstance(whole, dict) else getattr(whole, slot.member)

    def with_only_infinities(self) -> "Call | None":
        """With 0 for each finite element of its sequences. None unless one of them has an infinite element."""
        sequences = {name: value for name, value in self.arguments.items() if _is_sequence_of_floats(value)}
        elements: list[float] = []
        _mapped([each.tolist() if hasattr(each, "tolist") else each for each in sequences.values()], elements.append)
        if not any(map(math.isinf, elements)):
            return None
        zeroed = {name: _mapped(each, lambda x: x if math.isinf(x) else 0.0) for name, each in sequences.items()}
        return replace(self, arguments={**self.arguments, **zeroed})

    def with_values(self, values: Mapping[Slot, Any]) -> "Call":
        arguments, names = dict(self.arguments), dict(self.globals)
        for slot, value in values.items():
            if slot.is_global:
                names[slot] = value
            elif slot.member:
                arguments[slot.name] = _with_member(arguments[slot.name], slot.member, value)
            else:
                arguments[slot.name] = value
        return replace(self, arguments=arguments, globals=names)


class Variants:
    """`seen` are calls of one function. `trees` are the edited modules, and `codes` the code that the calls ran."""

    def __init__(self, seen: Sequence[Call], trees: Sequence[ast.Module], codes: Sequence[CodeType]) -> None:
        self._seen = list(seen)
        self._random = random.Random(1)
        self._words = {name for code in codes for name in _names_in(code)}
        self._literals = [literal for code in codes for literal in _literals_in(code, seen[0].function.__globals__)]
        self._module_words = set().union(*map(_words_of, trees))
        used = [value for name, value in seen[0].function.__globals__.items() if name in self._words]
        used += filter(inspect.ismodule, seen[0].arguments.values())
        homes = [
            getattr(each, "__name__" if inspect.ismodule(each) else "__module__", None) or type(each).__module__
            for each in used
        ]
        self._uses_numpy = any(str(each).startswith("numpy") for each in homes)
        slots = list(self._slots(seen[0]))
        self._numbers = [slot for slot in slots if _is_float(seen[0].value_of(slot))]
        self._sequences = [slot for slot in slots if _is_sequence_of_floats(seen[0].value_of(slot))]
        self.inputs = [*self._numbers, *self._sequences]
        # All else that can be set: flags, counts, callbacks and the like.
        self.options = [slot for slot in slots if slot not in self.inputs and self._values_of_option(slot)]
        # A contract's ranges may be so extreme that rounding hides every difference, so tame calls are tried too.
        self._ordinary = [self._ordinary_call(lo, hi) for lo, hi in _ORDINARY_RANGES]
        self._bases = [*self._ordinary, *self._seen[:3]]

    def of_inputs(self) -> Iterator[Call]:
        """Each number in turn at zero, of either sign, huge, tiny, infinite, and at the function's own thresholds."""
        yield from (*self._seen, *self._ordinary)
        for base in self._bases:
            for slot in self.inputs:
                for value in self._values_of_input(base, slot, EDGES):
                    yield base.with_values({slot: value})
            for value in FINITE_EDGES[:7]:
                yield base.with_values({slot: _filled(base.value_of(slot), lambda x=value: x) for slot in self.inputs})  # type: ignore[misc]

    def of_option(self, slot: Slot) -> Iterator[Call]:
        with_arrays = [call for call in self._of_kinds_at(self._ordinary[0]) if call.kind in ("array", "2-D array")]
        for base in (*self._bases, *with_arrays):
            for value in self._values_of_option(slot):
                yield base.with_values({slot: value})

    def of_kinds(self) -> Iterator[Call]:
        for base in self._bases:
            yield from self._of_kinds_at(base)

    def mixed(self, options: Sequence[Slot], count: int) -> Iterator[Call]:
        """Several things changed at once."""
        for _ in range(count):
            base, values = self._random.choice(self._bases), {}
            for slot in self.inputs:
                if self._random.random() < 0.5:
                    values[slot] = self._random.choice(self._values_of_input(base, slot, FINITE_EDGES[:19]))
            for slot in options:
                if self._random.random() < 0.5:
                    values[slot] = self._random.choice(self._values_of_option(slot))
            yield base.with_values(values)

    def _slots(self, call: Call) -> Iterator[Slot]:
        for name, value in call.arguments.items():
            yield Slot(name)
            if not (inspect.ismodule(value) or isinstance(value, type)):
                yield from (Slot(name, member) for member in self._members_of(value))
        names = call.function.__globals__
        for name in sorted(self._words.intersection(names)):
            value = names[name]
            if type(value) in (bool, int, float, str) and getattr(math, name, None) != value:
                yield Slot(name, is_global=True)
            elif not inspect.ismodule(value) or is_users_own(getattr(value, "__file__", None) or "<built in>"):
                members = (each for each in self._members_of(value) if each in (*self._words, *self._literals))
                is_fixed = isinstance(value, tuple) or hasattr(value, "__members__")
                yield from (Slot(name, member, is_global=True) for member in members if not is_fixed)

    def _members_of(self, value: Any) -> Iterator[str]:
        """Its keys; or those of its attributes that hold plain values, and that the code names."""
        if isinstance(value, dict):
            yield from (key for key in value if isinstance(key, str) and key)
        elif (
            inspect.ismodule(value)
            or type(value).__module__.partition(".")[0] not in ("builtins", "numpy")
            or isinstance(value, type)
        ):
            fields = getattr(type(value), "_fields", getattr(type(value), "__slots__", ()))
            for member in sorted(self._words):
                held = inspect.getattr_static(value, member, inspect)
                is_settable = _is_plain(held) or _is_sequence_of_floats(held)
                if not member.startswith("__") and (is_settable or (member in fields and hasattr(value, member))):
                    yield member

    def _ordinary_call(self, lo: float, hi: float) -> Call:
        first = self._seen[0]
        slots = [slot for slot in self.inputs if not slot.is_global]
        return first.with_values(
            {slot: _filled(first.value_of(slot), lambda: round(self._random.uniform(lo, hi), 3)) for slot in slots}
        )

    def _values_of_input(self, base: Call, slot: Slot, edges: Sequence[float]) -> list[Any]:
        own = base.value_of(slot)
        literals = [float(each) for each in self._literals if type(each) in (int, float) and 0 < abs(each) < 1e300]
        thresholds = [each for each in dict.fromkeys(literals) if each not in EDGES][:_MOST_LITERALS]
        near = [each * factor for each in thresholds for factor in (1, 0.99, 1.01, -1)]
        numbers = [*edges, *(each for each in near if not 1e6 < abs(each) < 1e12)]
        if slot in self._numbers:
            others = [base.value_of(each) for each in self._numbers if each != slot]
            return [type(own)(each) for each in (*numbers, *others[:3], *(-each for each in others[:3]))]
        with_one = [_with_element(own, place % 2 - 1, each) for place, each in enumerate(numbers)]
        return [*with_one, *(_filled(own, lambda x=each: x) for each in numbers if not math.isnan(each))]  # type: ignore[misc]

    def _values_of_option(self, slot: Slot) -> list[Any]:
        own = self._seen[0].value_of(slot)
        words = list(dict.fromkeys(each for each in self._literals if type(each) is str))[:_MOST_LITERALS]
        if isinstance(own, bool):
            return [not own]
        if isinstance(own, int) or getattr(own, "shape", None) == ():
            counts = [each for each in self._literals if type(each) is int and abs(each) < 1000][:_MOST_LITERALS]
            return [*dict.fromkeys([*_WHOLE_NUMBERS, *counts, own + 1, 0.5, 2.5, -1.5, 1e-9, 1e4]), None]
        if isinstance(own, str):
            return [*words, "", 0, 1]
        if own is None:
            like_the_data = [self._seen[0].value_of(each) for each in self._sequences[:1]]
            weights = [_filled(each, lambda: round(self._random.uniform(0.1, 2), 3)) for each in like_the_data]
            return [0, 1, -1, 0.25, 2.5, True, *words, *weights]
        if hasattr(type(own), "__members__"):  # an enumeration
            return [each for each in type(own) if each is not own]
        if inspect.ismodule(own):
            return [each for each in (math, _numpy()) if each and each is not own]
        if callable(own) and not isinstance(own, type):
            return [_OtherCallback(own)]
        return []

    def _of_kinds_at(self, base: Call) -> Iterator[Call]:
        """Each kind is given to all the arguments at once, and to each on its own."""
        numbers = [slot for slot in self._numbers if not slot.is_global]
        counts = [slot for slot in self.options if not slot.is_global and type(base.value_of(slot)) is int]
        sequences = [slot for slot in self._sequences if not slot.is_global]
        for slots, kinds in ((numbers, self._kinds_of_number()), (sequences, self._kinds_of_sequence())):
            for kind, convert in kinds:
                singles = [[slot] for slot in slots] if len(slots) > 1 else []
                if slots is sequences and kind == "2-D array" and not self._uses_numpy:
                    singles = []  # loops over several sequences need them to be of one length
                if slots is numbers and kind == "int array":
                    singles += [[slot] for slot in counts]
                for chosen in filter(None, [slots, *singles]):
                    with contextlib.suppress(ArithmeticError, TypeError, ValueError):
                        values = {slot: convert(base.value_of(slot)) for slot in chosen}
                        yield replace(base.with_values(values), kind=kind)

    def _kinds_of_element(self) -> Iterator[tuple[str, Callable[[Any], Any]]]:
        yield "int", lambda x: max(-1000, min(math.ceil(x), 1000))
        yield "complex", lambda x: complex(x, x / 2)
        # NumPy takes these only by accident, as objects, unless the module says that it means to.
        if not self._uses_numpy or "Fraction" in self._module_words:
            yield "Fraction", lambda x: Fraction(f"{max(-1e3, min(x, 1e3)):.3g}")
        if not self._uses_numpy or "Decimal" in self._module_words:
            yield "Decimal", lambda x: Decimal(f"{x:.6g}")

    def _kinds_of_number(self) -> Iterator[tuple[str, Callable[[Any], Any]]]:
        yield from self._kinds_of_element()
        yield "list", lambda x: [x, x / 2, 0.25]
        if not (numpy := _numpy()):
            return
        yield "float64", numpy.float64
        yield "float32", numpy.float32
        yield "array", lambda x: numpy.array([x, x / 2, 0.25])
        yield "array", lambda x: numpy.array([x, 0.0, -1.0, -0.5, 1.0, -3.0, 1e-9, 40.0])
        yield "array", lambda x: numpy.array([x])[:0]
        yield "2-D array", lambda x: numpy.array([[x, x / 2, 0.25], [0.75, 2 * x, 1.5]])
        yield "int array", lambda _: numpy.array([0, 1, 2, 12])
        for dtype, size in _SIZES_OF_INTEGERS:
            yield "int array", partial(_as_integers, dtype=dtype, size=size)
        yield "float32 array", lambda x: numpy.array([x, x / 2, 0.25, -30, 30], numpy.float32)
        yield from self._kinds_of_container(lambda x: [x, x / 2, 0.25])

    def _kinds_of_sequence(self) -> Iterator[tuple[str, Callable[[Any], Any]]]:
        def as_list(values: Any) -> Any:
            return values.tolist() if hasattr(values, "tolist") else copy.deepcopy(values)

        def resized(values: Any, length: int) -> Any:
            chosen = [values[place % len(values)] for place in range(length)]
            return type(values)(chosen) if isinstance(values, (list, tuple)) else numpy.array(chosen)

        numpy = _numpy()
        yield "list", lambda x: list(as_list(x))
        yield "tuple", lambda x: tuple(as_list(x))
        yield "iterator", lambda x: iter(as_list(x))
        yield "dict view", lambda x: dict(enumerate(as_list(x))).values()
        for length in (0, 1, 2, 7):
            yield "other lengths", partial(resized, length=length)
        for kind, convert in self._kinds_of_element():
            yield kind, lambda x, convert=convert: _mapped(as_list(x), convert)  # type: ignore[misc]
        if not numpy:
            return
        yield "array", numpy.array
        for dtype, size in (("int64", 1), *_SIZES_OF_INTEGERS):
            yield "int array", partial(_as_integers, dtype=dtype, size=size)
        yield "float32 array", lambda x: numpy.array(x, numpy.float32)
        yield "complex", lambda x: numpy.array(x) * (1 + 0.5j)
        # Rows of very different size show up a maximum or a mean that is taken over the wrong axis.
        for offsets in ((0, 1), (0, 1, 2), (-450, 450), (1e9, 0)):
            for axis in (0, -1):
                yield "2-D array", partial(_stacked, offsets=offsets, axis=axis)
        yield from self._kinds_of_container(as_list)

    def _kinds_of_container(self, as_list: Callable[[Any], Any]) -> Iterator[tuple[str, Callable[[Any], Any]]]:
        """Those that the user's code shows some sign of."""
        if pandas := sys.modules.get("pandas"):
            yield "Series", lambda x: pandas.Series(as_list(x), index=range(5, 5 + len(as_list(x))))
        if pint := sys.modules.get("pint"):
            yield "quantity", lambda x: pint.Quantity(_numpy().array(as_list(x)), "m")
        if units := sys.modules.get("astropy.units"):
            yield "quantity", lambda x: units.Quantity(as_list(x), "m")
        if not {"ma", "masked", "MaskedArray"}.isdisjoint(self._module_words):
            yield "masked array", lambda x: _numpy().ma.masked_equal(as_list(x), as_list(x)[0])


class _OtherCallback:
    """Takes what the original takes, and gives another value."""

    def __init__(self, original: Callable[..., Any]) -> None:
        self._original = original

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return 1.5 * self._original(*arguments, **keywords) + 0.25

    def __repr__(self) -> str:
        return "<another function>"


def _numpy() -> Any:
    try:
        return __import__("numpy")
    except ImportError:
        return None


def _as_integers(values: Any, dtype: str, size: int) -> Any:
    """From `size` up to a few times that, and as different from each other as the values are."""
    numpy = _numpy()
    return (size + numpy.abs(numpy.atleast_1d(values)) * 7 * size % (3 * size + 9)).astype(dtype)


def _stacked(values: Any, offsets: Sequence[float], axis: int) -> Any:
    numpy = _numpy()
    if len(offsets) == len(values):  # code for vectors takes a square matrix by accident, as `@` does
        offsets = [*offsets, 3]
    return numpy.stack([numpy.array(values) * (1 + place / 2) + each for place, each in enumerate(offsets)], axis)


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, (bool, int, float, str))


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or type(value).__name__ in ("float32", "float16")


def _is_sequence_of_floats(value: Any) -> bool:
    if type(value) in (list, tuple):
        return bool(value) and all(_is_float(each) or _is_sequence_of_floats(each) for each in value)
    return type(value).__name__ == "ndarray" and value.dtype.kind == "f" and value.ndim > 0 and value.size > 0


def _mapped(value: Any, convert: Callable[[Any], Any]) -> Any:
    """With each number converted, in the same containers."""
    if type(value) in (list, tuple):
        return type(value)(_mapped(each, convert) for each in value)
    if type(value).__name__ == "ndarray":
        return _numpy().array(_mapped(value.tolist(), convert), value.dtype)
    return convert(value)


def _filled(value: Any, number: Callable[[], float]) -> Any:
    return _mapped(value, lambda old: type(old)(number()))


def _with_element(values: Any, place: int, number: float) -> Any:
    """With its first number (0) or its last (-1) replaced."""
    elements: list[Any] = []
    _mapped(values.tolist() if hasattr(values, "tolist") else values, elements.append)
    elements[place] = number
    return _filled(values, iter(elements).__next__)


def _with_member(whole: Any, member: str, value: Any) -> Any:
    if isinstance(whole, tuple):
        return whole._replace(**{member: value})  # type: ignore[attr-defined]
    changed = copy.copy(whole)
    if isinstance(changed, dict):
        changed[member] = value
    else:
        object.__setattr__(changed, member, value)  # a dataclass may be frozen
    return changed


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _names_in(each)


def _literals_in(code: CodeType, names: Mapping[str, Any]) -> Iterator[Any]:
    """Its numbers and short words, and the keys of the global tables that it reads."""
    tables = [names[name] for name in code.co_names if type(names.get(name)) in (dict, tuple, list, set, frozenset)]
    for each in (*code.co_consts, *tables):
        if isinstance(each, CodeType):
            yield from _literals_in(each, names)
            continue
        parts = sorted(each, key=repr) if isinstance(each, (dict, tuple, list, set, frozenset)) else [each]
        for part in parts[: _MOST_LITERALS * 2]:
            if type(part) in (int, float) or (type(part) is str and " " not in part):
                yield part


@cache
def _words_of(tree: ast.Module) -> set[str]:
    return set(_words_in(tree))


def _words_in(tree: ast.Module) -> Iterator[str]:
    """Its names, and the words of its docstrings."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from (kind for kind in ("Decimal", "Fraction", "masked") if kind in node.value)
        else:
            yield getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", None) or ""
