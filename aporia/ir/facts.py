"""The record of all that is known of an operation. `operators.py` holds one for each."""

from enum import Enum, auto
from math import inf
from typing import Any

from aporia.ir.formats import Format
from aporia.ir.formulas import Formula, formula
from aporia.records import record

EVERYTHING = (-inf, inf)
# Some of SciPy's functions take a step for each order, seconds in all, and cannot be interrupted.
LARGEST_ORDER = 100_000


class UnitRule(Enum):
    SAME = auto()  # the operands agree, and the value has their unit
    COMPARE = auto()  # the operands agree, and the value is a truth value
    RATIO = auto()  # the operands agree, and the value is a pure number
    PURE = auto()  # unscaled pure numbers in and out
    LOGIC = auto()  # truth values in and out
    OWN = auto()  # a rule of its own


@record
class Poles:
    """Where a finite argument gives a value that is not finite, though those beside it do not."""

    at: tuple[float, ...]  # ascending; empty if no pole is a float
    gap: str = ""  # a formula that is zero at each of them; not needed for those at an end of the domain
    repeat: bool = False  # there is one at every whole number below these, too

    def within(self, lo: Any, hi: Any) -> Any:
        """Whether there is one from `lo` to `hi`, which are floats or arrays."""
        found = self.repeat and (lo <= self.at[0]) & ((lo == -inf) | (-(-lo // 1) <= hi))
        for pole in self.at:
            found = found | ((lo <= pole) & (pole <= hi))
        return found


@record
class Library:
    """Who computes a function that IEEE 754 does not round correctly. It is computed in f64, and then rounded."""

    c: str = ""  # its name in the C library
    numpy: str = ""  # its name in NumPy, if that has it
    scipy: str = ""  # its name in `scipy.special`, for one that neither has
    of_complex: str = ""  # or the full name of a function of NumPy or SciPy, whose last two operands make one complex
    part: str = ""  # of its value: "real" or "imag"
    # Every back end is within ulps * 2^-52 * max(|exact|, floor): twice the worst that the tests measure, or more.
    ulps: float = 8  # infinite if no bound is known, and then nothing is proved
    floor: float = 0.0  # for a function that loses its digits where it crosses zero, or underflows early
    trusted_from: float = -inf  # nor is a bound known for an argument under this
    limited: int = 0  # so many of its first operands make it NaN past `LARGEST_ORDER`

    @property
    def needs_python(self) -> bool:
        """Whether every back end calls SciPy or NumPy for it."""
        return bool(self.scipy or self.of_complex)


@record
class Operator:
    """Formulas name the operands by `parameters`, and the operation's own value `f`."""

    parameters: tuple[str, ...]
    unit_rule: UnitRule
    help: str
    symbol: str = ""  # how it is written, unless as a call
    gives_truth: bool = False
    internal: bool = False  # only the engine writes it

    library: Library | None = None
    exact: bool = False  # its value needs no rounding. If neither this nor `library`, it is rounded to the nearest
    rounds_to: Format | None = None  # it only rounds its operand to this format, so its error is of that size
    whole: bool = False  # its value is a whole number
    may_underflow: bool = False  # operands of ordinary size may give a value under the smallest normal number
    range: tuple[float, float] = EVERYTHING  # every back end keeps the value in here

    derivatives: tuple[str, ...] = ()  # the partial derivative by each operand; empty where there is no closed form
    rough_derivatives: tuple[str, ...] = ()  # right in size only: for estimates, where `derivatives` is missing or dear
    jumps: bool = False  # the derivatives hold only between its steps, or away from its cut
    cut: tuple[str, str] | None = None  # formulas: a number that changes sign across its cut, and where the cut lies

    argument: int = 0  # the operand that the rest is about
    domain: tuple[float, float] = EVERYTHING  # outside this closed range, the value is NaN
    poles: Poles = Poles(())
    order: int | None = None  # the operand that is an exponent or an order: see `order_hazards`
    growth: str = ""  # the logarithm of the value's size where that nears overflow, as a formula
    trend: int = 0  # 1 if the value never falls as the argument grows, -1 if it never rises; between poles
    even: bool = False  # it depends on the argument's size alone, and `trend` is about that
    anchor: tuple[float, float] | None = None  # an argument, and the value there, which every back end gets exactly
    flattens: bool = False  # on one side or both, it is flat far from zero

    @property
    def arity(self) -> int:
        return len(self.parameters)

    @property
    def keeps_sign(self) -> bool:
        return self.trend > 0 and self.anchor == (0, 0) and not self.even

    def derivative(self, position: int) -> Formula | None:
        return formula(self.derivatives[position]) if self.derivatives and self.derivatives[position] else None

    def rough_derivative(self, position: int) -> Formula | None:
        if self.rough_derivatives and self.rough_derivatives[position]:
            return formula(self.rough_derivatives[position])
        return self.derivative(position)

    def names(self, operands: Any, value: Any = None) -> dict[str, Any]:
        """What `formulas.evaluate` needs for one of this operator's formulas."""
        return dict(zip(self.parameters, operands, strict=True), f=value)
