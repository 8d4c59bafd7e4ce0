"""Complex numbers. The A-IR is real, so each operation is written out on the two parts."""

from collections.abc import Sequence
from functools import cache

from aporia.frontends.ap.semantics import unit_rules
from aporia.frontends.ap.semantics.emitter import Emitter, unit_text
from aporia.frontends.ap.semantics.operations import common_shape, require_kind, result_type
from aporia.frontends.ap.semantics.values import NUMBER, Type, Value, of_parts, parts_of, unknown
from aporia.frontends.ap.syntax import tree
from aporia.ir.complex_parts import COMPLEX_CALL, COMPLEX_PARTS
from aporia.ir.formulas import Formula, evaluate, formula
from aporia.ir.model import Call

# Up to here a constant whole exponent is applied by multiplying.
_MOST_MULTIPLIED = 100
_NOUNS = {"add": "addition", "sub": "subtraction", "mul": "multiplication", "div": "division", "pow": "power"}

# The operands are x + iy and u + iv. Steps are parted by `;`, and the last gives the parts of the value.
_FORMULAS = {
    "add": "x + u, y + v",
    "sub": "x - u, y - v",
    "mul": "x * u - y * v, x * v + y * u",
    # Smith's: scaling by the larger part of the divisor keeps its square from overflowing.
    "div": """wide = abs(v) <= abs(u); larger = select(wide, u, v); smaller = select(wide, v, u)
        ratio = smaller / larger; divisor = larger + smaller * ratio
        select(wide, x + y * ratio, x * ratio + y) / divisor, select(wide, y - x * ratio, y * ratio - x) / divisor""",
    "neg": "-x, -y",
    "conj": "x, -y",
    "abs": "hypot(x, y)",
    "arg": "atan2(y, x)",
    "sqrt": """larger = sqrt(abs(x) / 2 + hypot(x, y) / 2); smaller = y / select(larger == 0, 1, 2 * larger)
        above = copysign(select(0 <= x, 0, larger), y)
        select(0 <= x, larger, abs(smaller)), select(0 <= x, smaller, above)""",
    "exp": "size = exp(x); size * cos(y), size * sin(y)",
    "ln": "real_ln(x, y), atan2(y, x)",
    "sin": "sin(x) * cosh(y), cos(x) * sinh(y)",
    "cos": "cos(x) * cosh(y), -(sin(x) * sinh(y))",
    "sinh": "sinh(x) * cos(y), cosh(x) * sin(y)",
    "cosh": "cosh(x) * cos(y), sinh(x) * sin(y)",
    "pow": """log = real_ln(x, y); angle = atan2(y, x); size = exp(u * log - v * angle); turn = u * angle + v * log
        vanishes = select(0 < u, hypot(x, y), 1) == 0
        select(vanishes, 0, size * cos(turn)), select(vanishes, 0, size * sin(turn))""",
}
_FORMULAS |= {
    name: f"real_{name}(x, y), imag_{name}(x, y)"
    for name, facts in ((key.partition("_")[2], facts) for key, facts in COMPLEX_PARTS.items())
    if name not in _FORMULAS and facts.arity == 2
}
# By the operation, and the place of an operand that is real. That has no imaginary part to multiply an infinity by.
_WITH_REAL = {
    **{("add", 0): "x + u, v", ("sub", 0): "x - u, -v", ("mul", 0): "x * u, x * v"},
    **{("add", 1): "x + u, y", ("sub", 1): "x - u, y", ("mul", 1): "x * u, y * u", ("div", 1): "x / u, y / u"},
}


def apply(emitter: Emitter, name: str, node: tree.Node, operands: Sequence[Value]) -> Value:
    """An operation of which some operand is complex. Raises `Refusal`."""
    if any(operand.type.kind == "unknown" for operand in operands):
        return unknown(node)
    if name in ("eq", "ne", "finite"):
        tests = (
            emitter.apply(name, node, *row) for row in zip(*[both_parts(emitter, x) for x in operands], strict=True)
        )
        return emitter.apply("or" if name == "ne" else "and", node, *tests)
    if name == "near":
        return _near(emitter, node, *operands)
    if name not in _FORMULAS:
        require_kind(next(operand for operand in operands if operand.type.kind == "complex"), "number")
    stand_ins = tuple(parts_of(operand)[0] if operand.type.kind == "complex" else operand for operand in operands)
    own = NUMBER if name == "arg" else result_type("neg" if name == "conj" else name, node.span, stand_ins)
    own = Type("number", own.unit, shape=common_shape(node.span, operands))
    outer = emitter.build.calls
    emitter.build.calls += (Call(COMPLEX_CALL + _NOUNS.get(name, name), emitter.at(node).span),)
    try:
        if name == "pow" and operands[1].type.constant is not None:
            return _constant_power(emitter, node, operands[0], operands[1], own)
        return _written_out(emitter, name, node, operands, own)
    finally:
        emitter.build.calls = outer


def built_in(emitter: Emitter, name: str, values: Sequence[Value], node: tree.Node) -> Value:
    """`complex`, `real`, `imag`, `conj` or `arg`. All but the first take a real number too."""
    if any(value.type.kind == "unknown" for value in values):
        return unknown(node)
    if name == "complex":
        for value in values:
            require_kind(value, "number")
        unit_rules.refuse_points(node.span, *values)
        own = unit_rules.common("make one complex number of {} and {}", node.span, *values)
        own = own._replace(shape=common_shape(node.span, values))
        real, imag = (Value(spread(value, own.size), own, node) for value in values)
        return of_parts(real, imag, node)
    real, imag = both_parts(emitter, values[0])
    if name in ("real", "imag"):
        return (real if name == "real" else imag).at(node)
    return apply(emitter, name, node, [of_parts(real, imag, values[0].node)])


def both_parts(emitter: Emitter, value: Value) -> tuple[Value, Value]:
    """Of a complex value or a real one."""
    if value.type.kind == "complex":
        return parts_of(value)
    require_kind(value, "number")
    zero = emitter.at(value.node).literal(0.0)
    return value, Value((zero,) * value.type.size, value.type.varying, value.node)


def promoted(emitter: Emitter, value: Value) -> Value:
    return value if value.type.kind == "unknown" else of_parts(*both_parts(emitter, value), value.node)


def spread(value: Value, size: int) -> Sequence[int]:
    """A slot for each element, where a single real value spreads over an array."""
    return value.slots if value.type.shape else tuple(value.slots) * size


def _near(emitter: Emitter, node: tree.Node, a: Value, b: Value, tolerance: Value) -> Value:
    gap, *sizes = (emitter.apply("abs", node, each) for each in (emitter.apply("sub", node, a, b), a, b))
    size = emitter.apply("max", node, *sizes)
    is_close = emitter.apply("le", node, gap, emitter.apply("mul", node, tolerance, size))
    return emitter.apply("and", node, emitter.apply("finite", node, size), is_close)


def _constant_power(emitter: Emitter, node: tree.Node, base: Value, exponent: Value, own: Type) -> Value:
    power = exponent.type.constant
    assert power is not None
    if power == 0.5:
        return _written_out(emitter, "sqrt", node, [base], own)
    if not (power.is_integer() and abs(power) <= _MOST_MULTIPLIED):
        return _written_out(emitter, "pow", node, [base, exponent], own)
    one = emitter.constant(1.0, node)
    if not power:
        return promoted(emitter, Value(spread(one, own.size), own, node))
    value = base
    for digit in f"{int(abs(power)):b}"[1:]:
        value = _written_out(emitter, "mul", node, [value, value], own)
        if digit == "1":
            value = _written_out(emitter, "mul", node, [value, base], own)
    return _written_out(emitter, "div", node, [one, value], own) if power < 0 else value.at(node)


def _written_out(emitter: Emitter, name: str, node: tree.Node, operands: Sequence[Value], own: Type) -> Value:
    """`own` is the type of each part."""
    real_at = next((at for at, operand in enumerate(operands) if operand.type.kind != "complex"), -1)
    steps, results = _read(_WITH_REAL.get((name, real_at)) or _FORMULAS[name])
    columns = [spread(part, own.size) for operand in operands for part in both_parts(emitter, operand)]
    build, rows = emitter.at(node), []

    def operation(operator: str, *slots: int) -> int:
        emitter.spend(1)
        return build(operator, *slots)

    def literal(number: float) -> int:
        return build.literal(float(number))

    for at in emitter.sample(range(own.size)):
        names = dict(zip("xyuv", [column[at] for column in columns], strict=False))
        for target, step in steps:
            names[target] = evaluate(step, names, operation, literal)
        first_own = len(emitter.fragment.units)
        rows.append([evaluate(result, names, operation, literal) for result in results])
        for slot in rows[-1]:
            if slot >= first_own:
                emitter.fragment.units[slot] = unit_text(own)
    rows += rows[-1:] * (own.size - len(rows))  # a sketch leaves some out
    parts = [Value([row[at] for row in rows], own, node) for at in range(len(results))]
    return of_parts(parts[0], parts[1], node) if len(parts) == 2 else parts[0]


@cache
def _read(text: str) -> tuple[list[tuple[str, Formula]], tuple[Formula, ...]]:
    *lines, last = (line.strip() for line in text.replace("\n", ";").split(";"))
    steps = [(target, formula(step)) for target, step in (line.split(" = ") for line in lines)]
    parts = formula(f"parts({last})")
    assert isinstance(parts, tuple)
    return steps, parts[1:]
