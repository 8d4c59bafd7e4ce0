"""Python's operators on any values: arithmetic, truth, `is`, `in` and indexing. It decides which meaning applies."""

import operator
from collections import defaultdict, deque
from functools import partial

from .arithmetic import exclusive, gives_complex, nonzero, of_one_number, of_two_numbers
from .arrays import as_array, check_cast
from .indexing import as_real, get_part, looked_up, position_of, set_part
from .instructions import NotLifted
from .iterators import any_of, items, stream
from .kinds import (
    BOOL,
    complex_type_of,
    has_numpy,
    is_array,
    is_complex,
    is_complex_type,
    is_number,
    is_numpy_type,
    is_truth,
    is_whole_type,
    name_of,
    types_of,
)
from .machine import Machine
from .numpy_complex import of_complex_elements
from .objects import described, python_method, stand_ins
from .overriding import adopted
from .python_complex import of_one_complex, of_two_complex, root_of_negative
from .registry import mean
from .texts import interpolated
from .ufuncs import apply, numpy
from .values import Array, Closure, Complex, Lazy, Method, Number, Scalar, Symbolic, Text, Truth, Value, np

# By the names in `operator`.
_UFUNCS = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "true_divide", "floordiv": "floor_divide"},
    **{"mod": "remainder", "pow": "power", "and_": "bitwise_and", "or_": "bitwise_or", "xor": "bitwise_xor"},
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal"},
    **{"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"},
}
_REFLECTED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def truth(m: Machine, value: object) -> Truth:
    """`bool(value)`."""
    holds: Truth = m.each(partial(_truth, m), value)
    return holds


def _truth(m: Machine, value: object) -> Truth:
    if isinstance(value, Array):
        m.really(bool, as_array(m, value).index)
        value = value.elements()[0] if value.index.size else False
    if isinstance(value, Complex):
        return nonzero(m, value)  # type: ignore[arg-type]
    if isinstance(value, Number):
        return nonzero(m, value.typed(bool)) if value.is_truth else nonzero(m, value)
    if isinstance(value, Symbolic) and not isinstance(value, Closure | Method | Lazy):
        raise NotLifted("it tests whether something is empty whose length depends on the inputs")
    if method := python_method(value, "__bool__") or python_method(value, "__len__"):
        return truth(m, m.call(method, value))
    return isinstance(value, Symbolic) or m.really(bool, value)


def unary(m: Machine, name: str, value: object) -> Value:
    return m.each(partial(_unary, m, name), value)


def _unary(m: Machine, name: str, value: object) -> Value:
    if method := python_method(value, f"__{name}__"):
        return m.call(method, value)
    if m.heap.is_fixed(value):
        return m.compute(getattr(operator, name), value)
    if isinstance(value, Complex) and value.kind is complex and name != "invert":
        return of_one_complex(m, name, value)
    if isinstance(value, Number) and not _is_numpy(value):
        if name == "invert" and value.is_truth and value.types != BOOL:
            raise NotLifted("it inverts a truth value that is NumPy's on some paths only")
        return of_one_number(m, name, value)
    return numpy(m, _UFUNCS[name], value)


def binary(m: Machine, name: str, a: object, b: object) -> Value:
    """`name` is that of a function in `operator`."""
    return m.each(partial(_binary, m, name), a, b)


def _binary(m: Machine, name: str, a: object, b: object) -> Value:
    if is_number(a) and is_number(b):
        if m.dialect:
            _as_compiled(m, name, a, b)
        if not (isinstance(a, Number) or isinstance(b, Number)):
            return m.really(getattr(operator, name), a, b)
        if name == "pow" and (_is_numpy(a) or _is_numpy(b)):
            return apply(np.power, Machine.power, m, a, b)
        if name in _UFUNCS and (_is_numpy(a) or _is_numpy(b)):
            return numpy(m, _UFUNCS[name], a, b)
        of_reals = partial(of_two_numbers, m, name, a, b)
        if name == "pow" and m.has_complex and not any(map(is_numpy_type, types_of(a) | types_of(b))):
            with m.implicit():
                is_root = gives_complex(m, a, b)
            return m.fork(is_root, partial(root_of_negative, m, a, b), of_reals)
        return of_reals()
    if all(is_number(x) or is_complex(x) for x in (a, b)) and not m.heap.is_fixed([a, b]):
        return _of_complex_numbers(m, name, a, b)
    if name == "pow" and type(b) is float and b == 0.5 and isinstance(a, Array) and is_complex_type(a.kind):
        return numpy(m, "sqrt", a)  # NumPy's short cut, which is exact on the axes
    is_fixed = m.heap.is_fixed([a, b])
    if not is_fixed:
        a, b = adopted(m, a), adopted(m, b)
        if _is_numpys(a) and name in _UFUNCS and python_method(b, "__array_ufunc__"):
            return m.call(getattr(np, _UFUNCS[name]), a, b)
    if m.is_conditional or not is_fixed:
        value = _by_special_method(m, name, a, b)
        if value is not NotImplemented:
            return value
    if m.heap.is_fixed([a, b]):
        return m.compute(getattr(operator, name), a, b)
    operands, is_equality = (a, b), name in ("eq", "ne")
    has_numpys = any(map(_is_numpys, operands))
    if is_equality and any(isinstance(x, Closure) for x in operands):
        return (a is b) == (name == "eq")
    if is_equality and any(x is None or isinstance(x, str | type) for x in operands):
        if not any(isinstance(x, Text) or is_array(x) for x in operands):
            return name == "ne"
    elif has_numpys and not any(isinstance(x, str | Text) for x in operands):
        has_sequence = any(isinstance(x, list | tuple) for x in operands)
        if name == "mul" and has_sequence and any(map(is_number, operands)):
            raise NotLifted("it multiplies a sequence by one of NumPy's numbers")
        if name == "matmul":
            return mean(m, np.matmul, a, b)
        if name in _UFUNCS and a is not None and b is not None:
            return numpy(m, _UFUNCS[name], a, b)
    return _of_containers(m, name, a, b)


def _as_compiled(m: Machine, name: str, a: Value, b: Value) -> None:
    """Compiled code has one kind of float, and multiplies out a whole power."""
    assert m.dialect
    if name in ("truediv", "floordiv", "mod") and m.dialect.division_raises and (_is_numpy(a) or _is_numpy(b)):
        m.throw_if(lambda: m.test("eq", b, 0), ZeroDivisionError("division by zero"))
    if name == "pow" and isinstance(a, Number) and all(map(is_whole_type, types_of(b))):
        m.is_reordered |= isinstance(b, Number) or b not in (0, 1, 2)


def _by_special_method(m: Machine, name: str, a: object, b: object) -> Value:
    """Such as `__add__` and `__radd__`, where they are written in Python. Or else `NotImplemented`."""
    stem = name.rstrip("_")
    reflected = f"__{_REFLECTED.get(name, 'r' + stem)}__"
    tries = [(a, b, f"__{stem}__"), (b, a, reflected)]
    is_subclass = type(b) is not type(a) and isinstance(b, type(a))
    is_overridden = name in _REFLECTED or python_method(b, reflected) is not python_method(a, reflected)
    if is_subclass and is_overridden:
        tries.reverse()
    if type(b) is type(a) and name not in _REFLECTED:
        del tries[1]
    for left, right, special in tries:
        method = python_method(left, special)
        value = m.call(method, left, right) if method else NotImplemented
        if value is not NotImplemented:
            return value
    return NotImplemented


def _of_complex_numbers(m: Machine, name: str, a: Value, b: Value) -> Value:
    """Of two single numbers. Real operands of the same types show whether Python computes it, or NumPy."""
    pairs = [(first, second) for first in stand_ins(a) for second in stand_ins(b)]
    by_numpy = {is_numpy_type(type(m.really(getattr(operator, name), *pair))) for pair in pairs}
    if len(by_numpy) > 1 or name not in _UFUNCS:
        raise NotLifted("it combines a complex number with one whose type depends on the inputs")
    if not by_numpy.pop():
        return of_two_complex(m, name, a, b)
    if any(np.result_type(*pair) != np.complex128 for pair in pairs):
        raise NotLifted("it computes with complex numbers of another precision than complex128")
    return of_complex_elements(m, getattr(np, _UFUNCS[name]), True, a, b)


def _is_numpys(value: object) -> bool:
    """Whether it is an array, or one of NumPy's real or complex numbers."""
    if is_complex(value):
        return complex_type_of(value) is not complex
    return is_array(value) or (is_number(value) and _is_numpy(value))


def _of_containers(m: Machine, name: str, a: Value, b: Value) -> Value:
    sequences = [isinstance(x, list | tuple) for x in (a, b)]
    if isinstance(a, str | Text) and name == "mod":
        return interpolated(m, a, b)
    if isinstance(a, str | Text) and isinstance(b, str | Text) and name == "add":
        return Text(described(m, a) + described(m, b))
    if any(isinstance(x, str | Text) for x in (a, b)) and any(isinstance(x, Number) for x in (a, b)) and name == "add":
        m.throw(TypeError("a string and a number cannot be added"))
    if (all(sequences) and name == "add") or (
        any(sequences) and name == "mul" and not any(isinstance(x, Symbolic) for x in (a, b))
    ):
        return m.really(getattr(operator, name), a, b)
    if name in ("eq", "ne") and any(sequences):
        is_alike = all(sequences) and isinstance(a, list) == isinstance(b, list) and len(a) == len(b)
        pairs = list(zip(a, b, strict=True)) if is_alike else []
        equal = is_alike and m.negated(any_of(m, pairs, lambda pair: m.negated(_is_equal(m, *pair))))
        return equal if name == "eq" else m.negated(equal)
    if isinstance(a, dict) and isinstance(b, dict) and name == "or_":
        return a | b
    has_none = (a is None or b is None) and name not in ("eq", "ne")
    if has_none or (any(sequences) and name != "mul" and any(map(is_number, (a, b)))):
        m.throw(TypeError(f"unsupported operand types: '{name_of(a)}' and '{name_of(b)}'"))
    raise NotLifted(f"it combines a {name_of(a)} and a {name_of(b)}")


def in_place(m: Machine, name: str, a: object, b: object) -> Value:
    """`a += b` and its like."""
    if isinstance(a, list) and name in ("add", "mul") and not _is_numpys(b):
        if name == "add":
            if hasattr(type(b), "__radd__") and not is_number(b):  # Python asks that before it extends the list
                raise NotLifted(f"it adds a {name_of(b)} to a list")
            extend(m, a, b)
        else:
            value = binary(m, name, a, b)
            m.change(a)
            a[:] = value
        return a
    if not m.heap.is_fixed(b) and (twin := adopted(m, a)) is not a:
        if m.has_second_name(a):
            raise NotLifted(f"it changes in place a {name_of(a)} that was fixed, and that has a second name")
        a = twin
    if method := python_method(a, f"__i{name.rstrip('_')}__"):
        return m.call(method, a, b)
    if isinstance(a, deque | dict | set):
        raise NotLifted(f"it changes a {name_of(a)} with an operator")
    value = binary(m, name, a, b)
    if not is_array(a):
        return value
    own, result = as_array(m, a, masked=True), as_array(m, value, masked=True)
    check_cast(m, result.kind, own.kind)
    if result.shape != own.shape:
        m.throw(ValueError("non-broadcastable output operand"))
    set_part(m, a, ..., value)
    return a


def extend(m: Machine, row: list[Value], iterable: object) -> None:
    """An iterator may read the list as it grows."""
    for part in ([item] for item in stream(m, iterable)) if isinstance(iterable, Lazy) else [items(m, iterable)]:
        part = items(m, part)
        m.change(row)
        row += part


def identical(m: Machine, a: object, b: object) -> Truth:
    if m.may_be_same(a, b):
        raise NotLifted("it compares with `is` two objects that are one on some paths only")
    if a is b or not (is_number(a) and is_number(b) and (isinstance(a, Number) or isinstance(b, Number))):
        return a is b
    if is_truth(a) and is_truth(b) and len(types_of(a)) == len(types_of(b)) == 1:
        return types_of(a) == types_of(b) and m.negated(exclusive(m, a, b))
    if types_of(a).isdisjoint(types_of(b)):
        return False
    raise NotLifted("it compares two numbers with `is`")


def contains(m: Machine, container: object, item: object) -> Truth:
    if method := python_method(container, "__contains__"):
        return truth(m, m.call(method, container, item))
    if id(container) in m.iterators:
        container = m.iterators[id(container)]
    if m.heap.is_fixed(item) and (isinstance(container, dict) or m.heap.is_fixed(container)):
        run = m.really if isinstance(container, dict) else m.compute
        return bool(run(operator.contains, container, item))
    if is_array(container):
        return truth(m, m.call(np.any, binary(m, "eq", container, item)))
    if isinstance(container, str | bytes | dict | set | frozenset) and not isinstance(item, Number):
        raise NotLifted(f"it looks for a {name_of(item)} that depends on the inputs in a {name_of(container)}")
    if isinstance(container, str | bytes):
        m.really(operator.contains, "", 1.0)
    return any_of(m, container, lambda member: _is_equal(m, member, item))


def _is_equal(m: Machine, a: object, b: object) -> Truth:
    """As containers compare their items: an object equals itself, even if it is NaN."""
    if is_number(a) and is_number(b) and (isinstance(a, Number) or isinstance(b, Number)):
        m.refuse_if(lambda: _are_nan(m, a, b), "it looks for a NaN in a container")
    return a is b or truth(m, binary(m, "eq", a, b))


def _are_nan(m: Machine, *numbers: Scalar) -> Truth:
    if any(not isinstance(x, Number) and x == x for x in numbers):
        return False
    return m.both(*map(m.is_nan, numbers))


def _is_numpy(number: Scalar) -> bool:
    return has_numpy() and all(map(is_numpy_type, types_of(number)))


def get_item(m: Machine, container: Value, key: Value) -> Value:
    if isinstance(container, Number):
        m.really(lambda: [sample[()] for sample in stand_ins(container)])
        return get_part(m, container, key)
    if isinstance(container, Array) or (is_array(container) and not m.heap.is_fixed(key)):
        return get_part(m, container, key)
    if _is_flat(container) and is_number(key):
        return get_part(m, container.holds[0], key)
    if isinstance(container, Lazy):
        m.really(lambda: container.sample[0])
    if isinstance(container, Symbolic):
        raise NotLifted("it indexes something whose length depends on the inputs")
    if not m.heap.is_fixed(key):
        container = adopted(m, container)
    if method := python_method(container, "__getitem__"):
        return m.call(method, container, key)
    if isinstance(key, Array) and not key.shape:
        key = as_array(m, key).elements()[0]
    if m.heap.is_fixed(key):
        if isinstance(container, defaultdict):
            m.change(container)
        if is_array(container):
            # A view of a real array stays real, so that a write to it is refused and not lost.
            return m.really(container.__getitem__, as_real(key))
        # An array of objects or of strings takes real arrays as its keys too.
        return m.really(lambda: container[as_real(key) if has_numpy() and isinstance(container, np.ndarray) else key])
    if isinstance(container, list | deque | tuple | str | range) and isinstance(key, Number):
        return looked_up(m, key, container, type(container).__name__)
    if type(container) is dict and isinstance(key, Number):
        return by_key(m, container, key, lambda: m.throw(KeyError("...")))
    raise NotLifted(f"it indexes a {name_of(container)} with something that depends on the inputs")


def by_key(m: Machine, table: dict[Value, Value], key: Number, missing: object) -> Value:
    m.lookups += 1
    options = [(m.op("eq", key, each), partial(table.__getitem__, each)) for each in table if is_number(each)]
    return m.among([*options, (True, missing)], lambda found: found())


def set_item(m: Machine, container: Value, key: Value, value: Value) -> None:
    if is_array(container):
        m.each(lambda value: set_part(m, container, key, value), value)
    elif _is_flat(container) and is_number(value):
        set_part(m, container.holds[0], key, value)
    elif method := python_method(container, "__setitem__"):
        m.call(method, container, key, value)
    elif isinstance(container, list) and isinstance(key, Number):
        position = position_of(m, key, len(container), "list assignment")
        with m.implicit():
            tests = [m.op("eq", position, at) for at in range(len(container))]
        changed = [
            m.among([(test, value), (True, old)], lambda each: each)
            for test, old in zip(tests, container[:], strict=True)
        ]
        m.change(container)
        container[:] = changed
    elif isinstance(container, list | deque | dict) and m.heap.is_fixed(key):
        value = items(m, value) if isinstance(key, slice) else value
        m.change(container)
        m.really(container.__setitem__, key, value)
    elif isinstance(container, Number | tuple) or is_number(container):
        m.throw(TypeError(f"'{name_of(container)}' object does not support item assignment"))
    else:
        raise NotLifted(f"it stores in a {name_of(container)} in a way that depends on the inputs")


def _is_flat(value: object) -> bool:
    """Whether it is an array's `flat`."""
    return isinstance(value, Lazy) and name_of(value) == "numpy.flatiter"
