"""What complex numbers share, whoever computes with them: their parts, and formulas on those."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from .instructions import NotLifted, Origin
from .kinds import is_complex
from .machine import Machine
from .values import Complex, Number, Scalar, Truth, Value


@dataclass(eq=False)
class Real:
    """A float on which formulas can be written as usual. Each operation is A-IR's, so none raises."""

    m: Machine
    value: Scalar

    def apply(self, operator: str, *others: "Operand") -> "Real":
        return Real(self.m, self.m.op(operator, self.value, *map(_plain, others)))

    def where(self, condition: Truth, otherwise: "Operand") -> "Real":
        return Real(self.m, self.m.pick(condition, self.value, _plain(otherwise)))

    def equals(self, other: "Operand") -> Truth:
        return self.m.test("eq", self.value, _plain(other))

    def __add__(self, other: "Operand") -> "Real":
        return self._arithmetic("add", self.value, _plain(other))

    def __radd__(self, other: float) -> "Real":
        return self._arithmetic("add", other, self.value)

    def __sub__(self, other: "Operand") -> "Real":
        return self._arithmetic("sub", self.value, _plain(other))

    def __rsub__(self, other: float) -> "Real":
        return self._arithmetic("sub", other, self.value)

    def __mul__(self, other: "Operand") -> "Real":
        return self._arithmetic("mul", self.value, _plain(other))

    def __rmul__(self, other: float) -> "Real":
        return self._arithmetic("mul", other, self.value)

    def __truediv__(self, other: "Operand") -> "Real":
        return self.apply("div", other)

    def __rtruediv__(self, other: float) -> "Real":
        return Real(self.m, other) / self

    def __neg__(self) -> "Real":
        return self.apply("neg") if isinstance(self.value, Number) else Real(self.m, -self.value)

    def __abs__(self) -> "Real":
        return self.apply("abs") if isinstance(self.value, Number) else Real(self.m, abs(self.value))

    def __lt__(self, other: "Operand") -> Truth:
        return self.m.test("lt", self.value, _plain(other))

    def __gt__(self, other: "Operand") -> Truth:
        return self.m.test("gt", self.value, _plain(other))

    def __ge__(self, other: "Operand") -> Truth:
        return self.m.test("ge", self.value, _plain(other))

    def _arithmetic(self, operator: str, a: Scalar, b: Scalar) -> "Real":
        """The zeros and ones of numbers such as `1j` are worked out here, as no rounding comes of them."""
        if isinstance(a, Number) or isinstance(b, Number) or not {a, b} & ({0, 1, -1} if operator == "mul" else {0}):
            return Real(self.m, self.m.op(operator, a, b))
        return Real(self.m, a * b if operator == "mul" else a + b if operator == "add" else a - b)


Operand: TypeAlias = Real | Scalar
# The real part and the imaginary part.
Parts = tuple[Real, Real]


def _plain(operand: Operand) -> Scalar:
    return operand.value if isinstance(operand, Real) else operand


def parts_of(m: Machine, z: Value) -> Parts:
    """Of a complex number or a real one, fixed or not."""
    if m.precision != "f64":
        raise NotLifted(f"it computes with complex numbers in {m.precision}")
    m.has_complex = True
    x, y = (z.real, z.imag) if is_complex(z) else (z, 0.0)
    return _as_real(m, x), _as_real(m, y)


def _as_real(m: Machine, x: Scalar) -> Real:
    return Real(m, m.number(x).typed(float) if isinstance(x, Number) else m.really(float, x))


def from_parts(parts: Parts, kind: type) -> Value:
    x, y = (part.value.typed(float) if isinstance(part.value, Number) else float(part.value) for part in parts)
    return Complex(x, y, kind) if isinstance(x, Number) or isinstance(y, Number) else kind(complex(x, y))


def chosen(condition: Truth, then: Parts, otherwise: Parts) -> Parts:
    return then[0].where(condition, otherwise[0]), then[1].where(condition, otherwise[1])


def is_zero(m: Machine, z: Parts) -> Truth:
    return m.both(z[0].equals(0), z[1].equals(0))


def are_equal(m: Machine, a: Parts, b: Parts) -> Truth:
    return m.both(a[0].equals(b[0]), a[1].equals(b[1]))


def is_finite(m: Machine, z: Parts) -> Truth:
    return m.both(*[m.finite(part.value) for part in z])


def is_infinite(m: Machine, z: Parts) -> Truth:
    return m.either(*[m.is_infinite(part.value) for part in z])


def is_nan(m: Machine, z: Parts) -> Truth:
    return m.either(*[m.is_nan(part.value) for part in z])


def product(a: Parts, b: Parts) -> Parts:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def smith_quotient(a: Parts, b: Parts) -> tuple[Parts, Real]:
    """A numerator and a real divisor for `a / b`, scaled by the larger part of `b` so that no square overflows."""
    is_wide = abs(b[0]) >= abs(b[1])
    larger, smaller = chosen(is_wide, b, (b[1], b[0]))
    ratio = smaller / larger
    wide = a[0] + a[1] * ratio, a[1] - a[0] * ratio
    tall = a[0] * ratio + a[1], a[1] * ratio - a[0]
    return chosen(is_wide, wide, tall), larger + smaller * ratio


def whole_power(base: Parts, count: int, one: Parts) -> Parts:
    """By squaring, for a count of 0 or more."""
    value = one
    while count:
        if count % 2:
            value = product(value, base)
        count //= 2
        base = product(base, base) if count else base
    return value


@contextmanager
def complex_operation(m: Machine, name: str) -> Iterator[None]:
    """What is written meanwhile stands inside a call such as "complex division", by which a finding names it."""
    here = m.origin()
    with m.moved(here and Origin(here.place, (*here.calls, (f"complex {name}", here.place)))):
        yield


# By the names in `operator`, and those of NumPy's ufuncs.
OPERATION_NAMES = {
    **{"add": "addition", "sub": "subtraction", "mul": "multiplication", "truediv": "division", "pow": "power"},
    **{"subtract": "subtraction", "multiply": "multiplication", "divide": "division", "absolute": "abs"},
}
