"""The user's own subclasses of `ndarray`. A twin stands for each instance that depends on the inputs.

The twin's class mirrors the user's, base for base, with `SubclassedArray` in the place of `ndarray`. So the user's
methods are followed as they are. Whatever NumPy does with an instance is done twice: on plain arrays for the numbers,
and for real on samples, for the class and the attributes of the result. That is refused if NumPy calls the user's code,
unless that is a hook which reads nothing but shapes.
"""

import inspect
import operator
import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from types import FrameType, FunctionType, GetSetDescriptorType
from weakref import WeakKeyDictionary

import numpy as np

from ...arrays import as_array, unpacked, unread_array
from ...indexing import as_real
from ...instructions import NotLifted
from ...kinds import is_array, is_complex, is_element_type, is_number, may_be_absent, name_of
from ...machine import Machine
from ...objects import new_instance, stand_ins
from ...registry import Meaning, Table, computed, is_library, refuse
from ...repeatable import is_users
from ...values import Array, TwinObject, Value, from_ndarray
from .hooks import reads_only_shapes

# A class with one of these takes over more than is modelled here, or hides a member of the twin.
_FORBIDDEN = {"__array_ufunc__", "__array_function__", "__array__", "__getattr__", "__getattribute__", "__setattr__"}
_FORBIDDEN |= {"__slots__", "sample", "is_array_like", "mirrored__", "plain__", "__len__"}
_NOT_MIRRORED = ("__dict__", "__weakref__", "__new__", "__init_subclass__", "__class_getitem__", "__module__")
# The lifter's own, and those of Python's import system.
_NO_USERS_FILES = (os.path.dirname(inspect.getfile(Machine)), "<frozen ")
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
_REFLECTED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_OPERATORS = {
    **{name: getattr(operator, name) for name in (*_REFLECTED, "neg", "pos", "abs", "invert", "getitem")},
    **{name: getattr(operator, f"__{name}__") for own in _ARITHMETIC for name in (own, f"i{own}")},
    **{"len": len, "bool": bool, "int": int, "float": float, "complex": complex, "copy": np.array},
}


class SubclassedArray(TwinObject):
    """Its methods are followed, never run. It is given the rest of `ndarray`'s members below."""

    mirrored__ = np.ndarray
    plain__: Value

    def sample(self) -> Value:
        real = _varied_sample(self.plain__).view(type(self).mirrored__)
        vars(real).clear()
        vars(real).update({name: each for name, each in vars(self).items() if name != "plain__"})
        return real

    def __array__(self) -> Value:
        return self.plain__[...]

    def __array_ufunc__(self, ufunc: Value, method: str, *operands: Value, **options: Value) -> Value:
        if len(operands) == 2 and may_be_reflected(*operands):
            refuse("it combines an array with one of a subclass that has an operator of its own")
        return by_numpy(ufunc, ufunc, operands, options)

    def __array_function__(self, function: Value, kinds: Value, arguments: Value, options: Value) -> Value:
        return by_numpy(function, function, arguments, options)

    def __iter__(self) -> Value:
        return _rows(self, len(self.plain__))

    @property
    def shape(self) -> Value:
        return self.plain__.shape

    @shape.setter
    def shape(self, shape: Value) -> None:
        if shape != self.plain__.shape:
            refuse("it changes the shape of an array in place")


def _rows(array: Value, count: int) -> Value:
    """As Python goes through a sequence: until its `__getitem__`, which may be the user's, finds no more."""
    for position in range(count + 1):
        try:
            row = array[position]
        except IndexError:
            return
        yield row
    refuse("it goes through a subclass of an array that has more items than rows")


def _member(real: Value, plainly: Value) -> Value:
    def member(self: Value, *arguments: Value, **options: Value) -> Value:
        return by_numpy(real, plainly, (self, *arguments), options)

    return member


def _method_named(name: str) -> Value:
    def method(array: Value, *arguments: Value, **options: Value) -> Value:
        return getattr(array, name)(*arguments, **options)

    return method


def _attribute_named(name: str) -> Value:
    def attribute(array: Value) -> Value:
        return getattr(array, name)

    return attribute


def _swapped(function: Value) -> Value:
    def swapped(a: Value, b: Value) -> Value:
        return function(b, a)

    return swapped


def _same_view(array: Value, *_: Value, **__: Value) -> Value:
    return array[...]


def _set_item(array: Value, key: Value, value: Value) -> None:
    array[key] = value


def _unknown(*_: Value, **__: Value) -> None:
    refuse("it uses a member of an array's subclass that is not modelled")


def _add_members() -> None:
    members = {f"__{name}__": _member(getattr(np.ndarray, f"__{name}__"), each) for name, each in _OPERATORS.items()}
    for name in _ARITHMETIC:
        members[f"__r{name}__"] = _member(getattr(np.ndarray, f"__r{name}__"), _swapped(_OPERATORS[name]))
    members |= {"view": _member(np.ndarray.view, _same_view), "__contains__": _unknown, "__index__": _unknown}
    members["__setitem__"] = _member(np.ndarray.__setitem__, _set_item)
    for name, real in vars(np.ndarray).items():
        if name in members or name in vars(SubclassedArray) or name in vars(object):
            continue
        if isinstance(real, GetSetDescriptorType):
            members[name] = property(_member(real.__get__, _attribute_named(name)), _unknown)
        else:
            members[name] = _unknown if name.startswith("__") else _member(real, _method_named(name))
    for name, member in members.items():
        setattr(SubclassedArray, name, member)


_add_members()
# For each lift, the mirror of each class. Between two lifts a class may have changed.
_mirrors: "WeakKeyDictionary[Machine, dict[type, type]]" = WeakKeyDictionary()


def _mirror_of(m: Machine, kind: type) -> type:
    known = _mirrors.setdefault(m, {np.ndarray: SubclassedArray, object: object})
    if kind not in known:
        is_marker = kind.__module__ in ("abc", "typing")
        if not is_marker and (not is_users(kind) or _FORBIDDEN & vars(kind).keys()):
            raise NotLifted(f"it computes with a {name_of(kind)}, which is no plain subclass of an array")
        own = {} if is_marker else {name: each for name, each in vars(kind).items() if name not in _NOT_MIRRORED}
        if any(getattr(each, "__objclass__", None) is np.ndarray for each in own.values()):
            raise NotLifted(f"it computes with a {name_of(kind)}, which has another name for a member of an array")
        members = {name: _mirrored_member(name, each) for name, each in own.items()} | {"mirrored__": kind}
        known[kind] = type(kind.__name__, tuple(_mirror_of(m, base) for base in kind.__bases__), members)
    return known[kind]


def _mirrored_member(name: str, member: Value) -> Value:
    if isinstance(member, classmethod):
        return property(_bound_to_class(member.__func__))
    # The lifter takes a special method that is no function for a missing one.
    is_special = name.startswith("__") and (callable(member) or hasattr(member, "__get__"))
    return _unknown if is_special and not isinstance(member, FunctionType) else member


def _bound_to_class(function: Value) -> Value:
    def bound(self: Value) -> Value:
        return partial(function, type(self))

    return bound


def _twin(m: Machine, real: Value, plain: Array) -> Value:
    """Of the real one's class, and with its attributes."""
    twin = new_instance(m, _mirror_of(m, type(real)))
    twin.__dict__.update(vars(real), plain__=plain)
    return twin


def _is_users_array(value: Value) -> bool:
    is_subclass = isinstance(value, np.ndarray) and type(value) is not np.ndarray and is_element_type(value.dtype)
    return is_subclass and is_users(value) and not _FORBIDDEN & _own_names(type(value))


def _own_names(kind: type) -> set[str]:
    return {name for each in kind.__mro__ if each not in (np.ndarray, object) for name in vars(each)}


def adopt(m: Machine, value: Value) -> Value:
    """A copy, which must not change as the real one would not."""
    if not _is_users_array(value):
        return None
    twin = _twin(m, value, from_ndarray(np.asarray(value)))
    for part in (twin, twin.plain__.cells):
        m.heap.frozen[id(part)] = twin, f"it changes a {name_of(value)} that was fixed"
    return twin


def open_twin(m: Machine, value: Value) -> Value:
    return value.plain__ if isinstance(value, SubclassedArray) else None


def _may_be_reflected(m: Machine, a: Value, b: Value) -> bool:
    """Whether an operator may have become this call of a ufunc, where Python would first ask the right operand."""
    names = {*(f"__r{name}__" for name in _ARITHMETIC), *(f"__{name}__" for name in _REFLECTED)}
    is_mixed = isinstance(b, SubclassedArray) and not isinstance(a, SubclassedArray)
    return is_mixed and bool(names & _own_names(type(b).mirrored__))


def _varied_sample(array: Array) -> Value:
    """As a matrix it is regular, so that linear algebra takes it."""
    if array.mask is not None:
        raise NotLifted("it needs the shape of an array whose length depends on the inputs")
    sample: Value = np.ones(array.shape, array.kind)
    if sample.dtype.kind in "fc" and sample.ndim == 2:
        sample += np.eye(*sample.shape)
    return sample


class _Samples:
    """Real arguments in the place of those of one call."""

    def __init__(self, m: Machine) -> None:
        self._m = m
        self.originals: dict[int, tuple[Value, Value]] = {}  # by a sample's id: itself, and what it stands for

    def of(self, value: Value) -> Value:
        if type(value) in (list, tuple):
            return type(value)(map(self.of, value))
        if isinstance(value, SubclassedArray):
            if any(map(may_be_absent, vars(value).values())):
                raise NotLifted(f"it computes with a {name_of(value)} that has an attribute on some paths only")
            sample = value.sample()
        elif is_array(value):
            is_fixed = self._m.heap.is_fixed(value)
            sample = np.array(as_real(value)) if is_fixed else _varied_sample(unread_array(self._m, value))
        elif is_number(value) or is_complex(value):
            samples = stand_ins(value)
            return samples[0] if len(samples) == 1 else 1.0
        elif self._m.heap.is_fixed(value) and not isinstance(value, np.ndarray):
            return value
        else:
            raise NotLifted(f"it combines a subclass of an array with a {name_of(value)}")
        self.originals[id(sample)] = sample, value
        return sample


def _nested(value: Value, change: Callable[[Value], Value]) -> Value:
    return type(value)(_nested(each, change) for each in value) if type(value) in (list, tuple) else change(value)


def _by_numpy(m: Machine, real: Value, plainly: Value, arguments: Value, options: Value) -> Value:
    """`real` is NumPy's own function or method. `plainly` does the same on plain arrays."""
    given = _nested([list(arguments), list(options.values())], partial(_adopted, m))
    samples = _Samples(m)
    shown = _watched(real, lambda: samples.of(given), list(options))
    if shown is NotImplemented:
        return shown
    in_order, by_name = _nested(given, lambda each: each.plain__ if isinstance(each, SubclassedArray) else each)
    return _like(m, shown, m.call(plainly, *in_order, **dict(zip(options, by_name, strict=True))), samples)


def _adopted(m: Machine, value: Value) -> Value:
    return adopt(m, value) if _is_users_array(value) else value


def _watched(function: Value, arguments: Callable[[], Value], names: list[str]) -> Value:
    """What it returns or raises. Raises `NotLifted` if it runs code of the user's that may read the numbers."""
    called = []

    def watch(frame: FrameType, event: str, _: object) -> None:
        is_own = event != "call" or is_library(frame.f_globals) or frame.f_code.co_filename.startswith(_NO_USERS_FILES)
        if not (is_own or reads_only_shapes(frame.f_code)):
            called.append(frame.f_code.co_name)

    outer = sys.getprofile()
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        sys.setprofile(watch)
        try:
            in_order, by_name = arguments()
            shown = function(*in_order, **dict(zip(names, by_name, strict=True)))
        except NotLifted:
            raise
        except Exception as error:
            shown = error
        finally:
            sys.setprofile(outer if callable(outer) else None)
    if called:
        raise NotLifted(f"it has NumPy call `{called[0]}` of an array's subclass")
    return shown


def _like(m: Machine, shown: Value, value: Value, samples: _Samples) -> Value:
    """The value of the plain call, in the form of what the real one has shown."""
    if id(shown) in samples.originals:
        original = samples.originals[id(shown)][1]
        if value is not getattr(original, "plain__", original):
            raise NotLifted("whether NumPy copies an array of a subclass is not known here")
        return original
    if type(shown) in (list, tuple) and type(value) is type(shown) and len(value) == len(shown):
        return type(shown)(_like(m, *pair, samples) for pair in zip(shown, value, strict=True))
    if isinstance(shown, np.ndarray | np.generic) and (is_array(value) or is_number(value) or is_complex(value)):
        array = unread_array(m, value)
        if array.shape == shown.shape and array.kind is shown.dtype.type and shown.dtype.isnative:
            if isinstance(shown, np.generic):
                return unpacked(as_array(m, array))
            if type(shown) is np.ndarray:
                return value if is_array(value) else array
            if isinstance(value, np.ndarray):
                raise NotLifted("it views an array that outlives the call as one of a subclass")
            return _twin(m, shown, array)
    elif not isinstance(shown, Exception) and type(shown) in map(type, stand_ins(value)):
        return value
    raise NotLifted("what NumPy does with a subclass of an array is not known here")


def _view(m: Machine, array: Value, *arguments: Value, **options: Value) -> Value:
    return _by_numpy(m, np.ndarray.view, _same_view, (array, *arguments), options)


def _new(m: Machine, kind: Value, shape: Value, dtype: Value = float, buffer: Value = None) -> Value:
    """`ndarray.__new__`, where it views the whole of an array."""
    array = unread_array(m, buffer) if isinstance(buffer, Array) and m.heap.is_fixed([shape, dtype]) else None
    if array is None or not array.index.flags.c_contiguous or shape != array.shape:
        raise NotLifted("it makes an array on memory that is not a whole array's")
    return _by_numpy(m, _new_on, _same_view, (buffer, kind, dtype), {})


def _new_on(buffer: Value, kind: Value, dtype: Value) -> Value:
    return np.ndarray.__new__(kind, buffer.shape, dtype, buffer)


by_numpy, may_be_reflected = computed(_by_numpy), computed(_may_be_reflected)

SUBCLASSES: Table = {
    "ndarray.view": Meaning(_view, "return v.view(), v.view(np.ndarray)", "array"),
    "ndarray.__new__": Meaning(_new, "return np.ndarray.__new__(np.ndarray, (3,), float, v)", "array"),
}
