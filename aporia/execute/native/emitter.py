"""Writes LLVM IR on vectors of lanes, and knows how each operation is computed there.

No instruction carries a fast-math flag, so LLVM neither reorders nor fuses any.
"""

import ctypes
import math
import struct
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.floats.numbers import c_function, numpy_function
from aporia.ir.formats import F32, F64, Format
from aporia.ir.operators import LIBRARY, OPERATORS

# Two AVX-512 registers of f64, so that a loop has two chains to overlap. More would triple the time to compile.
WIDTH = 16
MASK, WHOLE, DOUBLE, SINGLE = (f"<{WIDTH} x {element}>" for element in ("i1", "i32", "double", "float"))
# LLVM's instruction scheduler takes time and memory in the square of a basic block's length.
_LONGEST_BLOCK = 300


class Vector(NamedTuple):
    kind: str
    text: str

    def __str__(self) -> str:
        return f"{self.kind} {self.text}"


def splat(kind: str, value: float) -> Vector:
    element = kind[1:-1].split()[-1]
    text = f"0x{struct.pack('>d', value).hex()}" if kind in (DOUBLE, SINGLE) else str(int(value))
    return Vector(kind, f"<{', '.join([f'{element} {text}'] * WIDTH)}>")


class VectorEmitter:
    def __init__(self, number: str) -> None:
        self.number = number
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.label = "entry"
        self.mask = splat(MASK, True)  # the lanes that are running
        self._names = self._block_start = 0

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def __call__(self, kind: str, text: str) -> Vector:
        if len(self.lines) - self._block_start >= _LONGEST_BLOCK:
            # LLVM would undo a plain branch. This one has no machine code, but LLVM must take it as it is.
            following = self.name()
            self.lines.append(f'callbr void asm sideeffect "", ""() to label %{following} []')
            self.start(following)
        self.lines.append(f"%{(name := self.name())} = {text}")
        return Vector(kind, f"%{name}")

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label, self._block_start = label, len(self.lines)

    def binary(self, instruction: str, a: Vector, b: Vector) -> Vector:
        return self(MASK if "cmp" in instruction else a.kind, f"{instruction} {a}, {b.text}")

    def cast(self, instruction: str, value: Vector, kind: str) -> Vector:
        return value if value.kind == kind else self(kind, f"{instruction} {value} to {kind}")

    def select(self, condition: Vector, then: Vector, otherwise: Vector) -> Vector:
        return self(then.kind, f"select {condition}, {then}, {otherwise}")

    def both(self, a: Vector, b: Vector) -> Vector:
        return self.binary("and", a, b)

    def either(self, a: Vector, b: Vector) -> Vector:
        return self.binary("or", a, b)

    def opposite(self, truth: Vector) -> Vector:
        return self.binary("xor", truth, splat(MASK, True))

    def unless(self, a: Vector, b: Vector) -> Vector:
        return self.both(a, self.opposite(b))

    def any(self, truth: Vector) -> Vector:
        return self("i1", f"icmp ne {self(f'i{WIDTH}', f'bitcast {truth} to i{WIDTH}')}, 0")

    def constant(self, value: float) -> Vector:
        return splat(self.number, value)

    def intrinsic(self, name: str, *operands: Vector) -> Vector:
        function = f"{self.number} @llvm.{name}.v{WIDTH}{'f64' if self.number == DOUBLE else 'f32'}"
        self.declarations[f"declare {function}({', '.join([self.number] * len(operands))})"] = None
        return self(self.number, f"call {function}({', '.join(map(str, operands))})")

    def library(self, name: str, *operands: Vector) -> Vector:
        """Calls the C library by address, so that LLVM cannot put a function of its own in its place."""
        for index, operand in enumerate(operands):
            self.store(self.cast("fpext", operand, DOUBLE), f"%scratch{index}")
        if calls_python(name):
            vectors = ", ".join(f"ptr %scratch{index}" for index in range(len(operands)))
            self.lines.append(f"call void {_pointer(_callback(name))}({vectors})")
        else:
            self.declarations[_mapper(len(operands))] = None
            lanes = self(f"i{WIDTH}", f"bitcast {self.mask} to i{WIDTH}")
            function = _pointer(c_function(name))
            self.lines.append(f"call void @map{len(operands)}(ptr {function}, ptr %scratch0, ptr %scratch1, {lanes})")
        return self.cast("fptrunc", self(DOUBLE, f"load {DOUBLE}, ptr %scratch0, align 4"), self.number)

    def store(self, value: Vector, pointer: str) -> None:
        self.lines.append(f"store {value}, ptr {pointer}, align 4")


def calls_python(operator: str) -> bool:
    return operator in LIBRARY and LIBRARY[operator].needs_python


@cache
def _callback(operator: str) -> Any:
    """SciPy's function on vectors in memory. The value takes the place of the first."""
    function, arity, vector = numpy_function(operator), OPERATORS[operator].arity, ctypes.c_double * WIDTH
    function(*np.ones((arity, 1)))  # so that a failure to load SciPy is raised here

    def compute(*addresses: int) -> None:
        operands = [np.ctypeslib.as_array(vector.from_address(address)) for address in addresses]
        with np.errstate(all="ignore"):
            operands[0][:] = function(*operands)

    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arity)(compute)


def _pointer(function: Any) -> str:
    return f"inttoptr (i64 {ctypes.cast(function, ctypes.c_void_p).value} to ptr)"


def for_each_lane(signature: str, body: str) -> str:
    """A function that runs `body` with `%lane` set to each bit of `%lanes`, its last parameter."""
    return f"""define internal void {signature} noinline nounwind {{
entry:
  br label %test
test:
  %left = phi i{WIDTH} [%lanes, %entry], [%rest, %work]
  %some = icmp ne i{WIDTH} %left, 0
  br i1 %some, label %work, label %end
work:
  %lowest = call i{WIDTH} @llvm.cttz.i{WIDTH}(i{WIDTH} %left, i1 true)
  %lane = zext i{WIDTH} %lowest to i64
{body}
  %less = sub i{WIDTH} %left, 1
  %rest = and i{WIDTH} %left, %less
  br label %test
end:
  ret void
}}"""


def _mapper(arity: int) -> str:
    loads = "".join(
        f"  %at{index} = getelementptr double, ptr %in{index}, i64 %lane\n  %x{index} = load double, ptr %at{index}\n"
        for index in range(arity)
    )
    operands = ", ".join(f"double %x{index}" for index in range(arity))
    return for_each_lane(
        f"@map{arity}(ptr %function, ptr %in0, ptr %in1, i{WIDTH} %lanes)",
        f"{loads}  %y = call double %function({operands})\n  store double %y, ptr %at0",
    )


def _mod(emit: VectorEmitter, a: Vector, b: Vector) -> Vector:
    value = emit.library("mod", a, b)
    negative = emit.binary("fcmp olt", value, emit.constant(0))
    return emit.select(negative, emit.binary("fadd", value, emit.intrinsic("fabs", b)), value)


def _rounded(format: Format, emit: VectorEmitter, x: Vector) -> Vector:
    """Adding a number whose last place is the format's, and taking it away again, rounds to that place."""
    whole, wide = f"<{WIDTH} x i64>", emit.cast("fpext", x, DOUBLE)
    bits = emit.cast("bitcast", wide, whole)
    size = emit.cast("bitcast", emit.binary("and", bits, splat(whole, 2**63 - 1)), DOUBLE)
    binade = emit.cast("bitcast", emit.binary("and", bits, splat(whole, 0x7FF << 52)), DOUBLE)
    for comparison, limit in (("fcmp olt", format.smallest_normal), ("fcmp ogt", 2.0**format.max_exponent)):
        binade = emit.select(emit.binary(comparison, binade, splat(DOUBLE, limit)), splat(DOUBLE, limit), binade)
    shift = emit.binary("fmul", binade, splat(DOUBLE, 2.0 ** (F64.bits - format.bits)))
    size = emit.binary("fsub", emit.binary("fadd", size, shift), shift)
    size = emit.select(emit.binary("fcmp ogt", size, splat(DOUBLE, format.largest)), splat(DOUBLE, math.inf), size)
    return emit.intrinsic("copysign", emit.cast("fptrunc", size, emit.number), x)


def _copysign(emit: VectorEmitter, a: Vector, b: Vector) -> Vector:
    return emit.intrinsic("copysign", a, emit.select(emit.binary("fcmp ord", b, b), b, emit.constant(1)))


def _flush(emit: VectorEmitter, x: Vector) -> Vector:
    tiny = emit.constant((F64 if emit.number == DOUBLE else F32).smallest_normal)
    is_subnormal = emit.binary("fcmp olt", emit.intrinsic("fabs", x), tiny)
    return emit.select(is_subnormal, emit.binary("fmul", x, emit.constant(0)), x)


def _sign(emit: VectorEmitter, x: Vector) -> Vector:
    zero = emit.constant(0)
    unit = emit.intrinsic("copysign", emit.constant(1), x)
    return emit.select(emit.binary("fcmp one", x, zero), unit, emit.binary("fadd", x, zero))


def _extreme(comparison: str, emit: VectorEmitter, a: Vector, b: Vector) -> Vector:
    first = emit.either(emit.binary(comparison, a, b), emit.binary("fcmp uno", a, a))
    return emit.binary("fadd", emit.select(first, a, b), emit.constant(0))


def _finite(emit: VectorEmitter, x: Vector) -> Vector:
    return emit.binary("fcmp olt", emit.intrinsic("fabs", x), emit.constant(math.inf))


def _near(emit: VectorEmitter, a: Vector, b: Vector, tolerance: Vector) -> Vector:
    size = _extreme("fcmp ogt", emit, emit.intrinsic("fabs", a), emit.intrinsic("fabs", b))
    gap = emit.intrinsic("fabs", emit.binary("fsub", a, b))
    return emit.both(_finite(emit, size), emit.binary("fcmp ole", gap, emit.binary("fmul", tolerance, size)))


def _by(method: Callable[..., Vector], name: str) -> Callable[..., Vector]:
    return lambda emit, *operands: method(emit, name, *operands)


VECTOR_TABLE: dict[str, Callable[..., Vector]] = {
    **{name: _by(VectorEmitter.library, name) for name in LIBRARY},
    **{name: _by(VectorEmitter.intrinsic, name) for name in ("fma", "floor", "ceil", "round", "trunc", "sqrt")},
    **{name: partial(_rounded, facts.rounds_to) for name, facts in OPERATORS.items() if facts.rounds_to},
    "copysign": _copysign,
    **{name: _by(VectorEmitter.binary, f"f{name}") for name in ("add", "sub", "mul", "div")},
    **{name: _by(VectorEmitter.binary, f"fcmp o{name}") for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    "mod": _mod,
    "neg": lambda emit, x: emit(x.kind, f"fneg {x}"),
    "abs": _by(VectorEmitter.intrinsic, "fabs"),
    "sign": _sign,
    "min": partial(_extreme, "fcmp olt"),
    "max": partial(_extreme, "fcmp ogt"),
    "finite": _finite,
    "near": _near,
    "and": VectorEmitter.both,
    "or": VectorEmitter.either,
    "not": VectorEmitter.opposite,
    "select": VectorEmitter.select,
    "fused": _by(VectorEmitter.intrinsic, "fma"),
    "fusable": _by(VectorEmitter.binary, "fmul"),
    "unrounded": lambda emit, x: x,
    "inexact": lambda emit, x, share: x,
    "flush": _flush,
}
