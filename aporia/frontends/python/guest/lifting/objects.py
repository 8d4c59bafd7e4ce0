"""Attributes, instances and methods."""

import dataclasses
import functools
import inspect
import operator
from collections.abc import Callable
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from .arrays import as_array, cast, check_dtype_is_known, spread, unread_array
from .heap import attributes_of, read, write
from .indexing import get_part, view
from .instructions import NotLifted
from .kinds import is_array, is_complex, is_complex_type, is_number, may_be_absent, name_of
from .machine import Machine
from .registry import mean
from .sources import signature_of
from .traps import is_error
from .values import (
    END,
    UNBOUND,
    Arguments,
    Array,
    Closure,
    Complex,
    Filtered,
    Keywords,
    Lazy,
    Method,
    Number,
    Symbolic,
    Text,
    TwinObject,
    Value,
    from_ndarray,
    new_array,
    np,
)

_COMPILED_FIELDS = (GetSetDescriptorType, MemberDescriptorType)


def stand_ins(value: Value) -> list[Value]:
    """Real objects of each type that the value may have, for questions that are only about types and shapes."""
    if isinstance(value, Number):
        return [kind(1) for kind in value.types]
    if isinstance(value, Complex):
        return [value.kind(1)]
    if isinstance(value, Array) and value.mask is None:
        return [np.ones(value.shape, value.kind)]
    if isinstance(value, Text | Closure):
        return ["" if isinstance(value, Text) else stand_ins]
    if isinstance(value, Lazy):
        return [value.sample]
    if isinstance(value, TwinObject):
        return [value.sample()]
    if isinstance(value, Symbolic):
        raise NotLifted("it asks about a list or an array whose length depends on the inputs")
    if type(value) in (list, tuple):
        return [type(value)(stand_ins(item)[0] for item in value)]
    return [value]


def asked(m: Machine, question: Callable[..., Value], value: object, *arguments: object, **options: object) -> Value:
    answers = [m.really(question, each, *arguments, **options) for each in stand_ins(value)]
    if any(answer != answers[0] for answer in answers[1:]):
        raise NotLifted("it asks about the type of a number whose type depends on the inputs")
    return answers[0]


def python_method(value: object, name: str) -> FunctionType | None:
    """The special method, if the value's class has one that is written in Python."""
    method = None if isinstance(value, Symbolic) else getattr(type(value), name, None)
    return method if isinstance(method, FunctionType) else None


def get_attribute(m: Machine, owner: object, name: str) -> Value:
    if isinstance(owner, Number | Array | Complex):
        return _of_numbers(m, owner, name)
    if isinstance(owner, Text | Filtered):
        return Method(owner, name)
    if isinstance(owner, Symbolic):
        raise NotLifted(f"it reads `{name}` of a {name_of(owner)}")
    if isinstance(owner, ModuleType):
        return m.heap.find(m.really(getattr, owner, name))
    if isinstance(owner, super):
        return _of_super(m, owner, name)
    member = inspect.getattr_static(owner, name, UNBOUND)
    is_slot = isinstance(member, MemberDescriptorType) and hasattr(type(owner), "__slots__")
    own = read(owner).get(name) if is_slot else member
    if may_be_absent(own):
        return m.each(functools.partial(_as_on_one_path, m, owner, name), own)
    if isinstance(owner, TwinObject) and name == "__dict__":
        raise NotLifted(f"it reads `{name}` of a {name_of(owner)}")
    if isinstance(owner, TwinObject) and (member is UNBOUND or name == "__class__"):
        real = m.really(getattr, owner.sample(), name)
        if name == "__class__":
            return real
        if not python_method(owner, "__getattr__"):
            raise NotLifted(f"it reads `{name}` of a {name_of(owner)}")
    is_own = name in attributes_of(owner)
    if isinstance(owner, BaseException) and isinstance(member, _COMPILED_FIELDS) and name != "__class__":
        raise NotLifted(f"it reads `{name}` of an exception")
    if python_method(owner, "__getattribute__") and not m.heap.is_fixed(owner):
        raise NotLifted(f"a {name_of(owner)} has its own `__getattribute__`")
    if isinstance(member, property) and not isinstance(owner, type):
        return m.call(member.fget, owner)
    if isinstance(member, functools.cached_property) and not isinstance(owner, type):
        value = m.call(member.func, owner)
        m.change(owner)
        vars(owner)[name] = value
        return value
    getter, fallback = python_method(member, "__get__"), python_method(owner, "__getattr__")
    if getter and not is_own and not isinstance(owner, type):
        return m.call(getter, member, owner, type(owner))
    if member is UNBOUND and fallback:
        return m.call(fallback, owner, name)
    if isinstance(member, Closure) and not is_own:
        raise NotLifted("it defines a method as it runs")
    value = m.really(getattr, owner, name)
    is_shared = value is member and (not is_own or isinstance(owner, type | FunctionType))
    return m.heap.find(value) if is_shared else value


def _as_on_one_path(m: Machine, owner: object, name: str, own: object) -> Value:
    """Of an attribute that only some paths have set. On the others, the class answers for it."""
    m.change(owner)
    others = {key: value for key, value in read(owner).items() if key != name}
    write(owner, others if own is UNBOUND else others | {name: own})
    return get_attribute(m, owner, name)


def _of_super(m: Machine, proxy: Value, name: str) -> Value:
    classes = proxy.__self_class__.__mro__
    later = classes[classes.index(proxy.__thisclass__) + 1 :]
    member = next((vars(kind)[name] for kind in later if name in vars(kind)), None)
    if isinstance(member, property):
        return m.call(member.fget, proxy.__self__)
    return m.really(getattr, proxy, name)


def _of_numbers(m: Machine, owner: Number | Array | Complex, name: str) -> Value:
    if name == "dtype":
        check_dtype_is_known(m)
    if isinstance(owner, Array) and name in ("size", "dtype"):
        return count(m, owner) if name == "size" else np.dtype(owner.kind)
    if isinstance(owner, Array) and name == "ndim" and len(owner.shape) == 1:  # with a mask too
        return 1
    samples = [np.ones(1, owner.kind)] if isinstance(owner, Array) else stand_ins(owner)
    if not any(hasattr(sample, name) for sample in samples):
        m.really(getattr, samples[0], name)
    if not all(hasattr(sample, name) for sample in samples):
        raise NotLifted(f"it reads `{name}` of a number whose type depends on the inputs")
    if name in ("shape", "ndim", "size", "dtype", "itemsize", "__class__"):
        return asked(m, getattr, owner, name)
    if name in ("real", "imag") and not isinstance(owner, Number) and is_complex_type(owner.kind):
        return _part_of(m, owner, name)
    if name == "real" or (name == "T" and not isinstance(owner, Array)):
        return owner
    if name == "imag":
        return (
            from_ndarray(np.ones(unread_array(m, owner).shape, owner.kind).imag)
            if isinstance(owner, Array)
            else samples[0].imag
        )
    if name == "T":
        return view(np.transpose, m, owner)
    if name == "flat":
        array = unread_array(m, owner)
        flat = Array(array.cells, array.index.flatten(), array.kind)
        flat.index.flags.writeable = array.index.flags.writeable
        return Lazy(np.ones(1).flat, lambda step: get_part(m, flat, step) if step < flat.index.size else END, [flat])
    if not callable(getattr(samples[0], name)):
        raise NotLifted(f"it reads `{name}` of a {name_of(owner)}")
    return Method(owner, name)


def _part_of(m: Machine, z: Complex | Array, name: str) -> Value:
    if isinstance(z, Complex):
        return getattr(z, name) if z.kind is complex else cast(m, getattr(z, name), np.float64)
    parts = [cast(m, getattr(element, name), np.float64) for element in as_array(m, z, masked=True).elements()]
    array = new_array(parts, z.shape, np.float64, z.mask, z.index)
    m.alias(array.cells, z.cells)
    return array


def set_attribute(m: Machine, owner: object, name: str, value: object) -> None:
    if setter := python_method(owner, "__setattr__"):
        m.call(setter, owner, name, value)
    else:
        store_attribute(m, owner, name, value)


def store_attribute(m: Machine, owner: object, name: str, value: object) -> None:
    """`object.__setattr__`."""
    if isinstance(owner, Array) and name == "shape":
        raise NotLifted("it changes the shape of an array in place")
    if isinstance(owner, TwinObject) and name == "__class__":
        raise NotLifted(f"it changes the class of a {name_of(owner)}")
    if isinstance(owner, Closure):
        return  # reading it back is refused
    if isinstance(owner, Number) or (isinstance(owner, Array) and not hasattr(np.ndarray, name)):
        m.really(setattr, stand_ins(owner)[0], name, None)
    if isinstance(owner, Symbolic | type | list | dict | set) or is_array(owner):
        raise NotLifted(f"it sets an attribute of a {name_of(owner)}")
    member = inspect.getattr_static(type(owner), name, None)
    if isinstance(member, property) and member.fset:
        m.call(member.fset, owner, value)
    elif setter := python_method(member, "__set__"):
        m.call(setter, member, owner, value)
    else:
        m.change(owner)
        if isinstance(owner, ModuleType | FunctionType):
            m.heap.find(owner)
        m.really(object.__setattr__, owner, name, value)


def instantiate(m: Machine, kind: Value, arguments: Arguments, keywords: Keywords) -> Value:
    if issubclass(kind, BaseException):
        words = [described(m, argument) for argument in arguments]
        if isinstance(kind.__new__, FunctionType):
            raise NotLifted(f"it makes a {name_of(kind)}, which is not a plain class")
        if isinstance(kind.__init__, FunctionType):
            exception = kind.__new__(kind, *words)
            m.call(kind.__init__, exception, *arguments, **keywords)
            return exception
        return m.really(kind, *words, **keywords)
    if issubclass(kind, tuple) and hasattr(kind, "_fields") and kind.__new__.__module__.startswith("namedtuple_"):
        return m.really(kind, *arguments, **keywords)
    if kind is SimpleNamespace and not arguments:
        namespace = m.really(kind)
        m.heap.made[id(namespace)] = namespace
        for name, value in keywords.items():
            store_attribute(m, namespace, name, value)
        return namespace
    has_own_new = isinstance(kind.__new__, FunctionType)
    if not (has_own_new or kind.__new__ is object.__new__) or isinstance(type(kind).__call__, FunctionType):
        raise NotLifted(f"it makes a {name_of(kind)}, which is not a plain class")
    instance = m.call(kind.__new__, kind, *arguments, **keywords) if has_own_new else new_instance(m, kind)
    if has_own_new and kind.__init__ is object.__init__:
        return instance
    mirrored = instance.mirrored__ if isinstance(instance, TwinObject) else None
    if not (issubclass(mirrored, kind) if mirrored else isinstance(instance, kind)):
        raise NotLifted(f"the `__new__` of a {name_of(kind)} gives something else")
    if hasattr(kind, "__dataclass_fields__") and kind.__init__.__code__.co_filename.startswith("<"):
        _fill_fields(m, instance, m.really(signature_of(kind).bind, *arguments, **keywords).arguments)
    elif kind.__init__ is not object.__init__:
        m.call(MethodType(kind.__init__, instance), *arguments, **keywords)
    elif arguments or keywords:
        m.throw(TypeError(f"{kind.__name__}() takes no arguments"))
    return instance


def new_instance(m: Machine, kind: type) -> Value:
    """`object.__new__`."""
    instance = m.really(object.__new__, kind)
    m.heap.made[id(instance)] = instance
    return instance


def initialise(m: Machine, instance: object, /, *arguments: object, **keywords: object) -> None:
    """The `__init__` of `object` or of an exception."""
    if isinstance(instance, BaseException) and not keywords:
        instance.args = tuple(described(m, argument) for argument in arguments)
    elif arguments or keywords:
        raise NotLifted(f"it passes arguments to the compiled `__init__` of a {name_of(instance)}")


def _fill_fields(m: Machine, instance: Value, given: dict[str, Any]) -> None:
    """What a dataclass's `__init__` does, which has no source."""
    fields = dataclasses.fields(instance)
    store = store_attribute if instance.__dataclass_params__.frozen else set_attribute
    for field in fields:
        if field.name in given or field.default is not dataclasses.MISSING:
            store(m, instance, field.name, given.get(field.name, field.default))
        elif field.default_factory is not dataclasses.MISSING:
            store(m, instance, field.name, m.call(field.default_factory))
    if finish := python_method(instance, "__post_init__"):
        extra = [
            each
            for name, each in signature_of(type(instance)).parameters.items()
            if name not in {field.name for field in fields}
        ]
        m.call(finish, instance, *[given.get(each.name, each.default) for each in extra])


def described(m: Machine, value: object) -> Value:
    """For a message."""
    if isinstance(value, Text):
        return value.pattern
    if isinstance(value, BaseException):
        return BaseException.__str__(value)
    if isinstance(value, Array) and m.heap.is_fixed(value):
        return np.array(as_array(m, value).elements()).reshape(value.shape)
    return value if m.heap.is_fixed(value) else "..."


def one_number(m: Machine, value: object) -> Value:
    """The number that `float`, `int` and the functions of `math` take it for."""
    if method := python_method(value, "__float__"):
        return m.call(method, value)
    if isinstance(value, Complex):
        if value.kind is complex:
            m.really(float, 1j)
        if is_error(RuntimeWarning):
            raise NotLifted("it drops an imaginary part while warnings are errors")
        return value.real
    if isinstance(value, Array):
        m.really(float, as_array(m, value).index)
        return value.elements()[0]
    if not is_number(value):
        if isinstance(value, Symbolic):
            raise NotLifted("it makes a number of something that depends on the inputs")
        return m.really(operator.mul, stand_ins(value)[0], 1.0) if value is None else m.really(float, value)
    return value


def one_complex(m: Machine, value: object) -> Value:
    """The complex or real number that `complex` and the functions of `cmath` take it for."""
    if method := python_method(value, "__complex__"):
        return m.call(method, value)
    if isinstance(value, Array) and is_complex_type(value.kind):
        m.really(complex, as_array(m, value).index)
        return value.elements()[0]
    return value if is_complex(value) else one_number(m, value)


def count(m: Machine, array: Array) -> Value:
    """Of its elements."""
    if array.mask is None:
        return array.index.size
    return mean(m, np.sum, new_array(spread(m, array.mask, array.shape), array.shape, np.bool_))
