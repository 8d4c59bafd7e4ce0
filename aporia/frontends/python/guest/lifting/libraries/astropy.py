"""astropy's quantities. They are arrays of NumPy's, so a twin stands for each that depends on the inputs.

The twin asks astropy itself for each unit and each conversion, and so does the real arithmetic.
"""

from fractions import Fraction

import numpy as np
from astropy import units
from astropy.units.quantity_helper import converters_and_unit

from ..instructions import NotLifted
from ..kinds import is_number
from ..machine import Machine
from ..objects import stand_ins
from ..registry import Library, Meaning, computed, refuse
from ..values import InUnit, Symbolic, TwinObject, Value
from ._operators import with_operators

# Functions whose result has the unit of their first argument; and those whose result has none.
_KEEPING = (
    *(np.sum, np.mean, np.max, np.min, np.amax, np.amin, np.median, np.std, np.cumsum, np.diff, np.sort, np.round),
    *(np.around, np.ravel, np.reshape, np.squeeze, np.transpose, np.flip, np.roll, np.copy, np.broadcast_to),
    *(np.atleast_1d, np.zeros_like, np.ones_like, np.empty_like, np.linalg.norm, np.real),
)
_DROPPING = (np.shape, np.size, np.ndim, np.argmax, np.argmin, np.iscomplexobj, np.isrealobj)
_JOINING = (np.concatenate, np.stack, np.hstack, np.vstack)
_MULTIPLYING = (np.dot, np.cross, np.outer, np.inner)
_METHODS = ("sum", "mean", "max", "min", "std", "cumsum", "round", "clip", "dot", "squeeze", "ravel", "copy")


def _is_unit(thing: Value) -> bool:
    return isinstance(thing, (units.UnitBase, str))


def _number_of(thing: Value) -> Value:
    return thing.value if isinstance(thing, units.Quantity) else thing


def _unit_of(thing: Value) -> Value:
    return thing.unit if isinstance(thing, units.Quantity) else units.dimensionless_unscaled


def _ufunc_rule(m: Machine, ufunc: Value, *operands: Value) -> Value:
    """astropy's converter for each operand, and the unit of the result. An exponent's value decides that."""
    samples = [stand_ins(each)[0] for each in operands]
    if ufunc in (np.power, np.float_power) and not m.heap.is_fixed(operands[1]):
        if _unit_of(samples[0]) != units.dimensionless_unscaled:
            raise NotLifted("it raises a quantity to a power that depends on the inputs")
    elif ufunc in (np.power, np.float_power):
        samples[1] = m.compute(lambda exponent: exponent, operands[1])
        if not is_number(samples[1]):
            raise NotLifted("it raises a quantity to several powers")
    return m.really(converters_and_unit, ufunc, "__call__", *samples)


ufunc_rule = computed(_ufunc_rule)


@with_operators
class Quantity(TwinObject):
    """Its methods are followed, never run."""

    def __init__(self, value: Value, unit: Value) -> None:
        self._array = np.asarray(value)
        self.unit = unit

    def sample(self) -> Value:
        if isinstance(self.unit, Symbolic):
            raise NotLifted("the unit of a quantity depends on the inputs")
        return units.Quantity(stand_ins(self._array)[0], self.unit)

    @property
    def value(self) -> Value:
        return self._array if self._array.shape else self._array[()]

    @property
    def shape(self) -> Value:
        return self._array.shape

    @property
    def ndim(self) -> Value:
        return self._array.ndim

    @property
    def size(self) -> Value:
        return self._array.size

    @property
    def dtype(self) -> Value:
        return self._array.dtype

    @property
    def isscalar(self) -> bool:
        return not self._array.shape

    @property
    def si(self) -> "Quantity":
        return self._unscaled(self.unit.si)

    @property
    def cgs(self) -> "Quantity":
        return self._unscaled(self.unit.cgs)

    def decompose(self, bases: Value = ()) -> "Quantity":
        return self._unscaled(self.unit.decompose(bases=bases))

    def to(self, unit: Value, equivalencies: Value = (), copy: bool = True) -> "Quantity":
        unit = units.Unit(unit)
        if not isinstance(unit, units.UnitBase):
            refuse("it converts a quantity to a logarithmic unit")
        return Quantity(np.array(self.to_value(unit, equivalencies), copy=copy or None), unit)

    def to_value(self, unit: Value = None, equivalencies: Value = ()) -> Value:
        if unit is None or self.unit == unit:
            return self.value
        converted = np.asarray(self.unit.to(unit, self._array, None if equivalencies is None else list(equivalencies)))
        return converted if converted.shape else converted[()]

    def _unscaled(self, unit: Value) -> "Quantity":
        return Quantity(self.value * unit.scale, units.Unit(unit / unit.scale))

    def _in_own_unit(self, other: Value) -> Value:
        if isinstance(other, units.Quantity):
            return other.to_value(self.unit)
        if not self.unit.is_equivalent("") and np.all((other == 0) | ~np.isfinite(other)):
            return other  # these may have any unit
        return units.dimensionless_unscaled.to(self.unit, other)

    def _operated(self, ufunc: Value, a: Value, b: Value) -> Value:
        """For `with_operators`."""
        if ufunc is np.multiply and (_is_unit(a) or _is_unit(b)):
            return Quantity(np.array(self._array), units.Unit(a if _is_unit(a) else b) * self.unit)
        if ufunc is np.true_divide and _is_unit(b):
            return Quantity(np.array(self._array), self.unit / b)
        if ufunc is np.true_divide and _is_unit(a):
            return Quantity(1.0 / self.value, a / self.unit)
        if ufunc is np.power and isinstance(b, Fraction):
            return Quantity(self.value ** float(b), self.unit**b)
        if ufunc is np.equal or ufunc is np.not_equal:
            other = b if a is self else a
            if other is None or (isinstance(other, units.Quantity) and not self.unit.is_equivalent(other.unit)):
                return ufunc is np.not_equal
            return ufunc(self.value, self._in_own_unit(other))
        return ufunc(a, b)

    def _assign(self, result: Value) -> None:
        """For `with_operators`."""
        if result.shape != self.shape:
            raise ValueError("non-broadcastable output operand")
        self._array[...] = result.value
        self.unit = result.unit

    def __array_ufunc__(self, ufunc: Value, method: str, *operands: Value, **options: Value) -> Value:
        if options or len(operands) != ufunc.nin:
            refuse("it gives options to a ufunc of a quantity")
        converters, unit = ufunc_rule(ufunc, *operands)
        numbers = [_number_of(each) for each in operands]
        result = ufunc(*[each if convert is None else convert(each) for each, convert in zip(numbers, converters)])  # noqa: B905
        return result if unit is None else Quantity(result, unit)

    def __array_function__(self, function: Value, kinds: Value, arguments: Value, options: Value) -> Value:
        first, *rest = arguments
        if function is np.where and not isinstance(first, units.Quantity):
            (then, otherwise), unit = _in_one_unit(rest)
            return Quantity(np.where(first, then, otherwise), unit)
        if any(isinstance(each, units.Quantity) for each in options.values()):
            refuse(f"it gives numpy.{function.__name__} a quantity by name")
        if function is np.clip and first is self:
            limits = [None if each is None else self._in_own_unit(each) for each in rest]
            return Quantity(np.clip(self._array, *limits, **options), self.unit)
        if function in _JOINING:
            parts, unit = _in_one_unit(first)
            return Quantity(function(parts, *rest, **options), unit)
        if function is np.linspace:
            ends, unit = _in_one_unit(arguments[:2])
            return Quantity(np.linspace(*ends, *arguments[2:], **options), unit)
        if function is np.interp and len(arguments) == 3 and not options:
            (at, table), _ = _in_one_unit(arguments[:2])
            found = np.interp(at, table, _number_of(arguments[2]))
            return Quantity(found, arguments[2].unit) if isinstance(arguments[2], units.Quantity) else found
        if function in _MULTIPLYING and len(arguments) == 2:
            product = function(_number_of(first), _number_of(rest[0]), **options)
            return Quantity(product, _unit_of(first) * _unit_of(rest[0]))
        is_alone = first is self and not any(isinstance(each, units.Quantity) for each in rest)
        if not (is_alone and (function in _KEEPING or function in _DROPPING)):
            refuse(f"it calls numpy.{function.__name__} on a quantity")
        result = function(self._array, *rest, **options)
        return result if function in _DROPPING else Quantity(result, self.unit)

    def __getattr__(self, name: str) -> Value:
        if name not in _METHODS:
            refuse(f"it reads `{name}` of a quantity")
        return lambda *arguments, **options: getattr(np, name)(self, *arguments, **options)

    def __array__(self) -> Value:
        return self._array

    def __lshift__(self, unit: Value) -> "Quantity":
        return self.to(unit, copy=False)

    def __ilshift__(self, unit: Value) -> "Quantity":
        self._assign(self.to(unit))
        return self

    def __getitem__(self, key: Value) -> "Quantity":
        self._must_be_array()
        return Quantity(self._array[key], self.unit)

    def __setitem__(self, key: Value, value: Value) -> None:
        self._array[key] = self._in_own_unit(value)

    def __iter__(self) -> Value:
        self._must_be_array()
        return iter([Quantity(each, self.unit) for each in self._array])

    def __len__(self) -> int:
        self._must_be_array()
        return len(self._array)

    def __float__(self) -> float:
        if not self.unit.is_equivalent(""):
            raise TypeError("only dimensionless scalar quantities can be converted to Python scalars")
        return float(self.to_value(units.dimensionless_unscaled))

    def __int__(self) -> int:
        return int(float(self))

    def __bool__(self) -> bool:
        refuse("it takes the truth of a quantity")
        return True

    def _must_be_array(self) -> None:
        if not self._array.shape:
            raise TypeError("a Quantity with a scalar value has no elements")


def _in_one_unit(things: Value) -> Value:
    """Their numbers in the unit of the first quantity among them, and that unit."""
    first = next(each for each in things if isinstance(each, units.Quantity))
    own = Quantity(first.value, first.unit)
    return [own._in_own_unit(each) for each in things], first.unit


def _made(value: Value, unit: Value, copy: Value) -> Value:
    """`astropy.units.Quantity`."""
    if isinstance(value, (list, tuple)) and any(isinstance(each, units.Quantity) for each in value):
        value = np.stack(value)
    if isinstance(value, units.Quantity):
        return value.to(value.unit if unit is None else unit, copy=bool(copy))
    unit = units.Unit("" if unit is None else unit)
    if not isinstance(unit, units.UnitBase):
        refuse("it makes a quantity in a logarithmic unit")
    array = np.array(value, copy=copy or None)
    return Quantity(array if array.dtype.kind == "f" else array.astype(float), unit)


def _quantity(m: Machine, value: Value, unit: Value = None, *, copy: Value = True, subok: bool = False) -> Value:
    return m.call(_made, value, unit, copy)


def _adopt(m: Machine, value: Value) -> Value:
    """A subclass such as `Angle` has rules of its own. `Constant` has none."""
    is_plain = type(value) is units.Quantity or type(value).__module__.startswith("astropy.constants")
    if not (is_plain and isinstance(value, units.Quantity)):
        return None
    if not isinstance(value.unit, units.UnitBase) or value.dtype.kind != "f":
        raise NotLifted(f"it computes with a quantity of {value.dtype} in {value.unit}")
    return m.call(Quantity, np.array(value.view(np.ndarray)), value.unit)


def _open(m: Machine, value: Value) -> Value:
    if not isinstance(value, Quantity):
        return None

    def in_unit(unit: Value) -> InUnit:
        roots = [(base.decompose(), float(power)) for base, power in zip(unit.bases, unit.powers, strict=True)]
        factors = [(str(units.CompositeUnit(1, root.bases, root.powers)), root.scale, power) for root, power in roots]
        return InUnit(value._array, units.Quantity(1.0, unit), str(unit), tuple(factors))

    return m.each(in_unit, value.unit)


LIBRARY = Library(
    {"astropy.units": {"Quantity": Meaning(_quantity, "return astropy.units.Quantity(x, 'km').to_value('m')")}},
    pure=r"astropy\.(units|constants)\..*",
    impure=r"enable|def_unit|\.(_?set|fill|put|sort)\w*$|\.__(init|i(add|sub|mul|pow|mod|truediv|lshift)|set\w+)__$",
    constants=(units.UnitBase,),
    adopt=_adopt,
    open=_open,
)
