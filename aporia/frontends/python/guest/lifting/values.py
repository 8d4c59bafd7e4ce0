"""The values that depend on the inputs. All others are Python's own objects, and containers may hold both."""

import ast
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from .instructions import NotLifted, Origin

# Up to here a float holds every whole number.
WHOLE_LIMIT = 2**53
# From here no loop has the passes to count up to that in small steps.
MODEST_LIMIT = 2**52
# A larger array is never taken apart into its elements.
MOST_ELEMENTS = 10_000


# Any object of the lifted program, whose type is known only as the lifter runs.
Value: TypeAlias = Any
Arguments = tuple[Value, ...]
Keywords = dict[str, Value]

if TYPE_CHECKING:
    from numpy.typing import NDArray as _NDArray

    RealArray: TypeAlias = _NDArray[Any]
else:
    RealArray = object


class TooLarge(NotLifted):
    """Ends the whole lift, where any other refusal ends one path."""


class _NumPy:
    """The user's NumPy. It is asked for only once their code has used it."""

    def __getattr__(self, name: str) -> Value:
        value = getattr(importlib.import_module("numpy"), name)
        setattr(self, name, value)
        return value


np: Any = _NumPy()


class Symbolic:
    """Refuses whatever Python would ask of it, so that real code cannot quietly take it for a plain value."""

    def _refuse(self, *_: object) -> NoReturn:
        raise NotLifted("it needs a fixed value where there is one that depends on the inputs")

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __index__ = __float__ = _refuse


@dataclass(eq=False, repr=False)
class Number(Symbolic):
    """A number or a truth value in a register."""

    register: int
    types: frozenset[type]  # more than one where paths with different types have met
    key: int  # equal for numbers that are computed alike
    is_truth: bool = False
    logic: tuple[str, tuple["Number", ...]] | None = None  # `and`, `or` or `not`, and of what

    def typed(self, *types: type) -> "Number":
        return Number(self.register, frozenset(types), self.key, self.is_truth, self.logic)


# A real number or a truth value, fixed or not. NumPy's own count as `float`.
Scalar = Number | float
Truth = Number | bool


@dataclass(eq=False, repr=False)
class Choice(Symbolic):
    """Values too unlike to share a register, such as None and a number. Exactly one of the truth values holds."""

    options: list[tuple[Truth, Value]]


@dataclass(eq=False, repr=False)
class Text(Symbolic):
    """A string with such a value in it. It can only become a message."""

    pattern: str


@dataclass(eq=False, repr=False)
class Complex(Symbolic):
    """A complex number. Its parts are floats, of which at least one depends on the inputs."""

    real: Scalar
    imag: Scalar
    kind: type  # `complex`, or NumPy's `complex128`


@dataclass(eq=False, repr=False)
class Filtered(Symbolic):
    """What a comprehension gives if its `if` is undecided. Where an item is left out, it is `UNBOUND`."""

    items: list[Value]


@dataclass(eq=False, repr=False)
class Range(Symbolic):
    """One whose bounds depend on the inputs. Only a `for` can use it."""

    start: Scalar
    stop: Scalar
    step: int


@dataclass(eq=False, repr=False)
class Lazy(Symbolic):
    """An iterator. Like Python's, it works out each item only when that is asked for."""

    sample: Any  # a real iterator of the same type
    advance: Callable[[int], Value]  # the item of this step, or `END`
    holds: list[Value]  # what it reads
    whole: Callable[[], Any] | None = None  # a generator's way to give all its items at once
    cursor: list[Any] = field(default_factory=lambda: [0])  # the next step, which each path has for itself


@dataclass(eq=False, repr=False)
class Array(Symbolic):
    """A NumPy array. Views of it share the cells, so NumPy itself works out slices and shapes on `index`."""

    cells: list[Value]  # numbers, or what `arrays` holds for an element that may not have been written
    index: RealArray  # of positions in `cells`
    kind: type  # of its elements
    mask: "Array | None" = None  # of `a[mask]`, whose length is not fixed: the elements that are really there

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.index.shape)

    def positions(self) -> list[str]:
        """Of the elements, as they are written in brackets."""
        return [", ".join(map(str, position)) for position in np.ndindex(self.shape)]

    def elements(self) -> list[Any]:
        return [self.cells[at] for at in self.index.ravel().tolist()]


Numeric = Scalar | Array


@dataclass(eq=False, repr=False)
class Scope:
    """The variables of one call or one comprehension."""

    names: dict[str, Value]
    parent: "Scope | None"
    assigned_at: dict[str, Origin | None] = field(default_factory=dict)  # the origin of each name's latest assignment
    is_captured: bool = False


@dataclass(eq=False, repr=False)
class Closure(Symbolic):
    """A function that the lifted code defines."""

    node: ast.FunctionDef | ast.Lambda
    frame: Any  # in which it was defined
    scope: Scope
    defaults: Arguments
    keyword_defaults: Keywords


@dataclass(eq=False, repr=False)
class Method(Symbolic):
    """`owner.name`, where the lifter has its own way to call it."""

    owner: Symbolic
    name: str


class TwinObject:
    """Stands for a compiled object that holds such values. It is plain Python, whose methods are followed.

    Real code never gets it, and questions about its type are put to its `sample`.
    """

    is_array_like = False  # NumPy takes it for what its `__array__` gives, wherever it wants an array
    mirrored__: type | None = None  # the user's class whose members this one has, if there is such a class

    def sample(self) -> Value:
        """A real object of the class that it stands for. This method alone is run."""
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class InUnit(Symbolic):
    """What a quantity holds."""

    magnitude: Value
    sample: Value  # a real quantity in its unit
    unit: str = ""
    # Each factor of the unit: its dimension in base units such as `s`, its size in those, and its power.
    factors: tuple[tuple[str, float, float], ...] = ()


UNBOUND = object()
END = object()
# An element of `np.empty` that has not been written.
UNSET = Symbolic()
# In place of a value that an earlier call may have changed.
STALE = Symbolic()


def new_array(
    elements: list[Any], shape: tuple[int, ...], kind: type, mask: Array | None = None, like: RealArray | None = None
) -> Array:
    """`like` is an ndarray whose order in memory it takes. That order decides whether `ravel` gives a view."""
    index = np.arange(len(elements)).reshape(shape)
    return Array(elements, index if like is None else laid_out(index, like), kind, mask)


def laid_out(values: RealArray, like: RealArray) -> RealArray:
    """A copy of an ndarray, with the other's order in memory."""
    copy: RealArray = np.empty_like(like, values.dtype)
    copy[...] = values
    return copy


def from_ndarray(array: RealArray) -> Array:
    own = new_array(list(array.ravel()), array.shape, array.dtype.type, like=array)
    own.index.flags.writeable = array.flags.writeable
    return own


def view_like(view: RealArray, root: RealArray, cells: list[Any], positions: RealArray) -> Array:
    """What stands for a real view of `root`, whose elements are at these positions in the order of its memory."""
    if view.dtype != root.dtype:
        raise NotLifted("it views an array as another type")
    scale = positions.itemsize / root.itemsize
    start = int((view.ctypes.data - root.ctypes.data) * scale) if view.size else 0
    index = np.ndarray(view.shape, positions.dtype, positions, start, [int(each * scale) for each in view.strides])
    index.flags.writeable = view.flags.writeable
    return Array(cells, index, view.dtype.type)
