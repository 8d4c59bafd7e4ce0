"""What library functions do to units. One table serves `math`, NumPy, SciPy, PyTorch and JAX, and arrays' methods."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from aporia.frontends.ap.semantics import units
from aporia.frontends.python.units import literals
from aporia.frontends.python.units.arithmetic import Arithmetic, as_difference, element_of, joined, operands_of
from aporia.frontends.python.units.values import (
    COMPARISON,
    PURE_NUMBER,
    SOME_NUMBER,
    UNKNOWN,
    Comparison,
    Constant,
    Items,
    Level,
    Library,
    Literal,
    Operand,
    Quantity,
    Value,
)
from aporia.ir.operators import LIBRARY, OPERATORS
from aporia.records import record

# The modules whose functions are in the table.
MODULES = frozenset(
    {"builtins", "math", "cmath", "statistics", "mpmath", "copy", "numpy", "numpy.linalg", "numpy.ma", "numpy.emath"}
    | {"scipy.special", "scipy.linalg", "scipy.integrate", "torch", "torch.linalg", "torch.special"}
    | {"torch.nn.functional", "jax.numpy", "jax.numpy.linalg", "jax.scipy.special", "jax.lax", "jax.nn"}
    | {"autograd.numpy", "cupy", "cupy.linalg"}
)
# An array of zeros that is no longer than this may be a state vector, with a unit for each element.
_STATE_SIZE = 12
_NUMBERS = {"pi": math.pi, "tau": math.tau, "e": math.e}
_NON_FINITE = ("inf", "nan", "Inf", "NaN", "infty")
# Those of `scipy.constants` that are quantities. The others convert, as `hour` does, or may, as `e` and `atm` do.
_PHYSICAL_CONSTANTS = {
    name: unit
    for names, unit in {
        "c speed_of_light speed_of_sound": "m/s",
        "h Planck hbar": "J*s",
        "G gravitational_constant": "m^3/(kg*s^2)",
        "g": "m/s^2",
        "R gas_constant": "J/(mol*K)",
        "k Boltzmann": "J/K",
        "N_A Avogadro": "1/mol",
        "sigma Stefan_Boltzmann": "W/(m^2*K^4)",
        "Wien": "m*K",
        "Rydberg": "1/m",
        "m_e electron_mass m_p proton_mass m_n neutron_mass": "kg",
        "mu_0": "N/A^2",
        "epsilon_0": "F/m",
        "alpha fine_structure": "1",
    }.items()
    for name in names.split()
}


@record
class Call:
    arithmetic: Arithmetic
    node: ast.AST
    module: str  # empty for a method, whose object is the first argument
    arguments: Sequence[Operand]
    keywords: Mapping[str, Operand]

    def apply(self, name: str, *operands: Operand) -> Value:
        return self.arithmetic.apply(name, self.node, *operands)

    def result(self, value: Value) -> Operand:
        return Operand(value, self.node)

    def argument(self, position: int, *names: str) -> Operand | None:
        """None if it is left out, or is Python's None."""
        given = [*self.arguments[position : position + 1], *(self.keywords[n] for n in names if n in self.keywords)]
        return given[0] if given and given[0].value != Literal(None) else None

    @property
    def first(self) -> Operand:
        return self.arguments[0]

    @property
    def element(self) -> Operand:
        return Operand(element_of(self.first.value), self.first.node)


Rule = Callable[[Call], Value]


def member(name: str) -> Value:
    """What a full name in a library stands for. For a constant of SciPy's, see `physical_constant`."""
    module, _, last = name.rpartition(".")
    if module in MODULES and last in _NUMBERS:
        return literals.pure(_NUMBERS[last])
    if module in MODULES and last in _NON_FINITE:
        return literals.SOME_CONSTANT
    if module == "scipy.constants":
        import scipy.constants  # Aporia's own, and only for a text that uses it

        value = getattr(scipy.constants, last, None)
        if isinstance(value, float):
            return literals.pure(value) if last == "pi" else literals.named(literals.literal(value), "")
    return Library(name)


def physical_unit(name: str) -> str | None:
    module, _, last = name.rpartition(".")
    return _PHYSICAL_CONSTANTS.get(last) if module == "scipy.constants" else None


def has_member(module: str, name: str) -> bool:
    """Whether `from module import *` is known to bring it."""
    if module in MODULES and name in RULES:
        return module != "math" or hasattr(math, name)
    return not isinstance(member(f"{module}.{name}"), Library)


def call(name: str, given: Call) -> Value:
    rule = RULES.get(name)
    return rule(given) if rule and given.arguments else UNKNOWN


def _operator(name: str) -> Rule:
    arity = OPERATORS[name].arity

    def rule(call: Call) -> Value:
        is_plain = len(call.arguments) == arity and not {"alpha", "where"} & call.keywords.keys()
        return call.apply(name, *call.arguments) if is_plain else UNKNOWN

    return rule


def _always(value: Value) -> Rule:
    return lambda _: value


def _power(power: float) -> Rule:
    return lambda call: call.apply("pow", call.first, call.result(literals.pure(power)))


def _times(size: float) -> Rule:
    def rule(call: Call) -> Value:
        return call.apply("mul", call.first, call.result(literals.literal(size)))

    return rule


def _same(call: Call) -> Value:
    """Each element stays where it is."""
    value = call.first.value
    return _as_array(value) if isinstance(value, Items) else _copied(value)


def _rounded(call: Call) -> Value:
    value = call.first.value
    if isinstance(value, Literal):  # float("inf")
        return literals.SOME_CONSTANT
    return literals.SOME_CONSTANT if isinstance(value, Constant) else _same(call)


def _number(call: Call) -> Value:
    return literals.SOME_CONSTANT if isinstance(call.first.value, Literal) else _same(call)


def _any_element(call: Call) -> Value:
    """The elements are moved about, or one is picked."""
    value = call.first.value
    while isinstance(value, Items):
        value = element_of(value)
    return literals.SOME_CONSTANT if isinstance(value, Constant) else _copied(value)


def _sorted(call: Call) -> Value:
    """PyTorch's gives the indices too."""
    return (
        UNKNOWN if call.module in ("torch", "") and len(call.arguments) + len(call.keywords) > 1 else _any_element(call)
    )


def _agreed_elements(what: str) -> Rule:
    """For a reduction, whose elements must have one unit unless it goes along an axis."""

    def rule(call: Call) -> Value:
        value = call.first.value
        is_flat = isinstance(value, Items) and not any(isinstance(each, Items) for each in value.elements)
        if is_flat and isinstance(value, Items) and value.elements and len(call.arguments) + len(call.keywords) == 1:
            agreed = call.arithmetic.agreed(what, call.node, *operands_of(call.first))
            return literals.SOME_CONSTANT if isinstance(agreed, Constant) else _copied(agreed)
        return _any_element(call)

    return rule


def _total(call: Call) -> Value:
    total = _without_level(_agreed_elements("add {} and {}")(call), Level.SHIFTED)
    start = call.argument(1, "start") if call.module == "builtins" else None
    return call.apply("add", call.result(total), start) if start else total


def _spread(call: Call) -> Value:
    return _without_level(_agreed_elements("combine {} and {}")(call), Level.UNSTATED)


def _variance(call: Call) -> Value:
    return call.apply("pow", call.result(_spread(call)), call.result(literals.pure(2)))


def _extreme(call: Call) -> Value:
    """Python's and PyTorch's `max` take several values, and NumPy's an axis."""
    if "key" in call.keywords:
        return UNKNOWN
    if len(call.arguments) > 1 and call.module == "builtins":
        return _agreeing("compare {} with {}")(call)
    if call.module in ("torch", "jax.lax", "") and isinstance(
        (call.argument(1) or call.result(UNKNOWN)).value, Quantity
    ):
        return call.apply("max", *call.arguments[:2])
    if call.module == "torch" and len(call.arguments) + len(call.keywords) > 1:
        return UNKNOWN
    return _agreed_elements("compare {} with {}")(call)


def _agreeing(what: str, count: int | None = None, *keywords: str) -> Rule:
    """The first arguments, and the named ones, have one unit."""

    def rule(call: Call) -> Value:
        given = [*call.arguments[:count], *(call.keywords[name] for name in keywords if name in call.keywords)]
        agreed = call.arithmetic.agreed(what, call.node, *(each for each in given if each.value != Literal(None)))
        return literals.SOME_CONSTANT if isinstance(agreed, Constant) else _copied(agreed)

    return rule


def _hypot(call: Call) -> Value:
    return _without_level(_agreeing("take `hypot` of {} and {}")(call), Level.SHIFTED)


def _near(call: Call) -> Value:
    _agreeing("compare {} with {}", 2)(call)
    return COMPARISON


def _where(call: Call) -> Value:
    if len(call.arguments) != 3 or not call.module:
        return UNKNOWN
    condition, then, otherwise = call.arguments
    if isinstance(condition.value, Comparison):
        return call.arithmetic.chosen(call.node, then, otherwise)
    return joined(then.value, otherwise.value)


def _contraction(call: Call) -> Value:
    """A sum of products. A matrix with a unit for each element is left alone."""
    if len(call.arguments) < 2:
        return UNKNOWN
    factors = (Operand(_any_element(replace(call, arguments=[each])), each.node) for each in call.arguments[:2])
    return _without_level(call.apply("mul", *factors), Level.SHIFTED)


def _integral(call: Call) -> Value:
    step = call.argument(1, "x") or call.argument(2, "dx")
    if step is None:
        return UNKNOWN
    width = Operand(_without_level(element_of(step.value), Level.UNSTATED), step.node)
    return _without_level(call.apply("mul", call.element, width), Level.SHIFTED)


def _gradient(call: Call) -> Value:
    if len(call.arguments) != 2 or call.module == "torch":
        return UNKNOWN
    rise, run = (Operand(_without_level(element_of(each.value), Level.UNSTATED), each.node) for each in call.arguments)
    return call.apply("div", rise, run)


def _interpolated(call: Call) -> Value:
    if len(call.arguments) < 3:
        return UNKNOWN
    _near(call)
    return _any_element(replace(call, arguments=call.arguments[2:]))


def _solved(call: Call) -> Value:
    matrix, *rest = (Operand(_any_element(replace(call, arguments=[each])), each.node) for each in call.arguments)
    return call.apply("div", rest[0], matrix) if rest else UNKNOWN


def _logarithm(call: Call) -> Value:
    return call.apply("ln" if len(call.arguments) == 1 else "log10", call.first)


def _inverse(name: str) -> Rule:
    return lambda call: call.apply("div", call.result(literals.pure(1)), call.result(call.apply(name, call.first)))


def _zeros(call: Call) -> Value:
    size, zero = call.first.value, literals.literal(0.0)
    if isinstance(size, Constant) and 0 < size.value <= _STATE_SIZE and len(call.arguments) == 1:
        return Items((zero,) * int(size.value), is_array=True)
    return zero


def _filled(call: Call) -> Value:
    value = call.argument(1, "fill_value")
    return _copied(value.value) if value else UNKNOWN


def _appended(call: Call) -> Value:
    return _any_element(replace(call, arguments=[call.result(Items(tuple(each.value for each in call.arguments[:2])))]))


def _sequence(call: Call) -> Value:
    value = call.first.value
    return replace(value, is_array=False) if isinstance(value, Items) else Items((element_of(value),), repeats=True)


def _zipped(call: Call) -> Value:
    return Items((Items(tuple(element_of(each.value) for each in call.arguments)),), repeats=True)


def _enumerated(call: Call) -> Value:
    return Items((Items((SOME_NUMBER, call.element.value)),), repeats=True)


def _reordered(call: Call) -> Value:
    return Items((call.element.value,), repeats=True)


def _finiteness(call: Call) -> Value:
    call.arithmetic.withdraw(call.first.node)  # `isfinite(x + t)` tests both at once
    return COMPARISON


def _truth(call: Call) -> Value:
    return COMPARISON if isinstance(call.element.value, Comparison | Quantity) else UNKNOWN


def _as_array(items: Items) -> Items:
    elements = (_as_array(each) if isinstance(each, Items) else _as_element(each) for each in items.elements)
    return Items(tuple(elements), is_array=True, repeats=items.repeats)


def _as_element(value: Value) -> Value:
    """The 2 in `array([2, 3])` is data, and no pure number."""
    return literals.named(value, "") if isinstance(value, Constant) and value.value != 0 else value


def _copied(value: Value) -> Value:
    """A new object, since a change in place is traced by identity."""
    if isinstance(value, Quantity):
        return replace(value)
    return value if isinstance(value, Constant | Comparison) else UNKNOWN


def _without_level(value: Value, level: Level) -> Value:
    """For a sum or a difference, which is no temperature, and which settles any doubt."""
    if not isinstance(value, Quantity):
        return value
    is_logarithm = value.doubt and value.doubt.power == 0
    return SOME_NUMBER if is_logarithm else replace(as_difference(value, level), doubt=None)


_OTHER_NAMES = {
    **{library.numpy: name for name, library in LIBRARY.items() if library.numpy},
    **{library.scipy: name for name, library in LIBRARY.items() if library.scipy},
    **{"subtract": "sub", "multiply": "mul", "divide": "div", "true_divide": "div", "floor_divide": "div"},
    **{"power": "pow", "negative": "neg", "fabs": "abs", "absolute": "abs", "fmod": "mod", "remainder": "mod"},
    **{"minimum": "min", "maximum": "max", "fmin": "min", "fmax": "max", "sgn": "sign", "gammaln": "lgamma"},
    **{"less": "lt", "greater": "gt", "less_equal": "le", "greater_equal": "ge", "equal": "eq", "not_equal": "ne"},
    **{"clamp_min": "max", "clamp_max": "min"},
    # These share the rule of `erf`: a pure number in, and one out.
    **dict.fromkeys(("sinc", "expit", "sigmoid", "logit", "erfinv", "exp1", "expi", "j0", "j1", "y0", "y1"), "erf"),
}
_GROUPS: dict[str, Rule] = {
    "array asarray asanyarray ascontiguousarray atleast_1d tensor as_tensor from_numpy copy deepcopy clone detach "
    "astype float16 float32 float64 double cpu numpy item real imag conj conjugate nan_to_num relu "
    "stop_gradient": _same,
    "float": _number,
    "int round around rint fix floor ceil trunc": _rounded,
    "reshape ravel flatten squeeze unsqueeze expand_dims transpose flip roll tile repeat broadcast_to take unique "
    "concatenate concat cat stack hstack vstack column_stack diag percentile quantile average": _any_element,
    "sort median nanmedian": _sorted,
    "mean nanmean fmean": _agreed_elements("add {} and {}"),
    "amin amax nanmin nanmax": _agreed_elements("compare {} with {}"),
    "min max": _extreme,
    "sum fsum nansum cumsum trace": _total,
    "diff ediff1d ptp std nanstd stdev pstdev norm vector_norm": _spread,
    "var nanvar variance pvariance": _variance,
    "clip clamp": _agreeing("compare {} with {}", 3, "a_min", "a_max", "min", "max"),
    "linspace geomspace": _agreeing("go from {} to {}", 2),
    "complex dist": _agreeing("combine {} and {}", 2),
    "hypot": _hypot,
    "isclose allclose": _near,
    "where": _where,
    "dot vdot inner outer matmul mm mv cross kron convolve": _contraction,
    "trapz trapezoid simpson cumulative_trapezoid": _integral,
    "gradient": _gradient,
    "interp": _interpolated,
    "solve": _solved,
    "append": _appended,
    "log": _logarithm,
    "square": _power(2),
    "reciprocal": _power(-1),
    "rsqrt": _inverse("sqrt"),
    "radians deg2rad": _times(literals.PER_DEGREE),
    "degrees rad2deg": _times(1 / literals.PER_DEGREE),
    "angle phase": lambda call: UNKNOWN if call.argument(1, "deg") else Quantity(units.parsed("rad")),
    "zeros empty": _zeros,
    "zeros_like empty_like": _always(literals.literal(0.0)),
    "ones ones_like": _always(literals.SOME_CONSTANT),
    "full full_like": _filled,
    "len size numel count_nonzero": _always(PURE_NUMBER),
    "range arange argmin argmax": _always(SOME_NUMBER),  # an index may count seconds, or degrees
    "isnan isinf isfinite": _finiteness,
    "isscalar isinstance ndim": _always(COMPARISON),
    "any all bool logical_not logical_and logical_or": _truth,
    "list tuple tolist": _sequence,
    "sorted reversed": _reordered,
    "zip": _zipped,
    "enumerate": _enumerated,
}
RULES: dict[str, Rule] = {
    **{
        name: _operator(name)
        for name, each in OPERATORS.items()
        if not each.internal and name not in ("near", "select")
    },
    **{own: _operator(name) for own, name in _OTHER_NAMES.items()},
    **{name: rule for names, rule in _GROUPS.items() for name in names.split()},
}
