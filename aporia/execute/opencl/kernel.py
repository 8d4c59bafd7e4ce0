"""A model as an OpenCL C kernel, in which each work-item runs one point as the scalar interpreter would.

Inputs, values and tallies are [row, point], and traces [point, trace, position]. Each operation is a statement of its
own, so the compiler may fuse only what the target has put into one expression, unless its options allow more.
"""

import math
from collections.abc import Iterator

from aporia.execute.plan import Plan, block_steps, pass_steps
from aporia.execute.tally import returned_registers, tally_rows
from aporia.ir import model as ir
from aporia.ir.formats import Format
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.operators import LIBRARY, OPERATORS

# A loop asks whether to stop once in so many passes.
_PASSES_PER_LOOK = 1024

_HELPERS = """
real store(real x, int bits, int least, real largest) {
  if (x == 0 || !isfinite(x)) return x;
  int place = max(ilogb(x), least) - bits + 1;
  real nearest = ldexp(rint(ldexp(x, -place)), place);
  return fabs(nearest) > largest ? copysign((real)INFINITY, x) : nearest;
}
real modulo(real a, real b) { real rest = fmod(a, b); return rest < 0 ? rest + fabs(b) : rest; }
real unsigned_zero(real x) { return x == 0 ? 0 : x; }
bool near(real a, real b, real tolerance) {
  return isfinite(a) && isfinite(b) && fabs(a - b) <= tolerance * fmax(fabs(a), fabs(b));
}
int pass_count(real count) { return count > 0 ? (int)fmin(count, (real)(STEP_LIMIT + 1)) : 0; }
"""


def _call(name: str, arity: int) -> str:
    return f"{name}({', '.join(['{}'] * arity)})"


def _rounding(format: Format) -> str:
    return f"store({{}}, {format.bits}, {1 - format.max_exponent}, {format.largest.hex()}f)"


# Of the functions that come from SciPy, OpenCL C can give only two.
C_TABLE: dict[str, str] = {
    **{name: _call(library.c, OPERATORS[name].arity) for name, library in LIBRARY.items() if library.c},
    **{name: _call(name, OPERATORS[name].arity) for name in ("fma", "floor", "ceil", "round", "trunc", "sqrt", "near")},
    **{name: f"{{}} {OPERATORS[name].symbol} {{}}" for name in ("add", "sub", "mul", "div")},
    **{name: f"{{}} {OPERATORS[name].symbol} {{}}" for name in ("lt", "le", "gt", "ge", "eq")},
    **{name: _rounding(facts.rounds_to) for name, facts in OPERATORS.items() if facts.rounds_to},
    "normcdf": "erfc({} * -sqrt((real)0.5f)) / 2",
    "factorial": "{0} < 0 ? 0 : tgamma({0} + 1)",
    "mod": "modulo({}, {})",
    "neg": "-{}",
    "abs": "fabs({})",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : unsigned_zero({0})",
    "copysign": "isnan({1}) ? fabs({0}) : copysign({0}, {1})",
    "min": "unsigned_zero({0} <= {1} || isnan({0}) ? {0} : {1})",
    "max": "unsigned_zero({0} >= {1} || isnan({0}) ? {0} : {1})",
    "finite": "isfinite({})",
    "ne": "islessgreater({}, {})",
    "and": "{} && {}",
    "or": "{} || {}",
    "not": "!{}",
    "select": "{} ? {} : {}",
    "fused": "{} * {} + {}",
    "fusable": "{} * {}",
    "unrounded": "{}",
    "inexact": "{0}",
    "flush": "fabs({0}) < TINY ? copysign((real)0, {0}) : {0}",
}


def kernel_source(plan: Plan) -> str:
    return "\n".join(_CWriter(plan).lines())


class _CWriter:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.is_double = plan.format.carrier == "float64"
        self.truths = set(plan.truths)
        self.numbers = set(range(plan.columns))

    def lines(self) -> Iterator[str]:
        plan, rows = self.plan, tally_rows(self.plan)
        body = list(self.block(plan.body, block_steps(plan.body)))
        yield f"#pragma OPENCL FP_CONTRACT {'OFF' if plan.model.target == 'strict' else 'ON'}"
        if self.is_double:
            yield "#pragma OPENCL EXTENSION cl_khr_fp64 : enable"
        yield f"typedef {'double' if self.is_double else 'float'} real;"
        yield f"#define TINY {'DBL_MIN' if self.is_double else 'FLT_MIN'}\n#define STEP_LIMIT {STEP_LIMIT}{_HELPERS}"
        yield "kernel void run(global const real *inputs, global real *values, global int *tallies,"
        yield "                global real *traces, global volatile int *stop, int trace_length) {"
        yield "size_t point = get_global_id(0), count = get_global_size(0);"
        yield from (f"const real r{register} = {self.literal(number)};" for register, number in plan.numbers.items())
        yield from (f"bool r{register} = {int(plan.truths.get(register, 0))};" for register in sorted(self.truths))
        yield from (f"real r{register} = 0;" for register in sorted(self.numbers))
        yield from (f"int {field}{column} = {-1 if field == 'raised' else 0};" for field, column in rows)
        yield from (f"int tests{rule} = 0;" for rule in range(len(plan.model.rules)))
        yield "int looks = 0;"
        yield from (f"r{register} = inputs[{register} * count + point];" for register in range(plan.columns))
        yield from body
        yield "end:;"
        yield from (f"values[{row} * count + point] = r{each};" for row, each in enumerate(returned_registers(plan)))
        yield from (f"tallies[{row} * count + point] = {field}{column};" for row, (field, column) in enumerate(rows))
        yield "}"

    def literal(self, number: float) -> str:
        if math.isfinite(number):
            return number.hex() if self.is_double else f"{number.hex()}f"
        return "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"

    def block(self, block: ir.Block, cost: int) -> Iterator[str]:
        yield f"steps0 += {cost};"
        for instruction in block:
            match instruction:
                case ir.Operation(target, operator):
                    yield self.assignment(target, OPERATORS[operator].gives_truth, self.expression(instruction))
                case ir.Copy(target, source) | ir.Advance(target, source):
                    yield self.assignment(target, source in self.truths, f"r{source}")
                case ir.Branch(target, condition, then, otherwise):
                    for head, arm in ((f"if (r{condition}) {{", then), ("} else {", otherwise)):
                        yield head
                        yield from self.block(arm.body, block_steps(arm.body))
                        yield self.assignment(target, arm.value in self.truths, f"r{arm.value}")
                    yield "}"
                case ir.Loop():
                    yield from self.loop(instruction)
                case ir.Require(rule, condition):
                    yield f"tests{rule}++; if (!r{condition} && !broken_at{rule}) broken_at{rule} = tests{rule};"
                case ir.Guard(error, condition):
                    yield f"if (!r{condition} && !excluded0) {{ raised0 = {error}; halted0 = 1; goto end; }}"
                case ir.Assume(condition):
                    yield f"if (!r{condition}) excluded0 = 1;"
                case ir.Watch(trace, source):
                    place = f"(point * {len(self.plan.model.traces)} + {trace}) * trace_length + trace_lengths{trace}"
                    yield f"if (trace_lengths{trace} < trace_length) traces[{place}] = r{source};"
                    yield f"trace_lengths{trace}++;"

    def assignment(self, target: ir.Register, is_truth: bool, value: str) -> str:
        (self.truths if is_truth else self.numbers).add(target)
        return f"r{target} = {value};"

    def expression(self, operation: ir.Operation) -> str:
        operator, operands = operation.operator, [f"r{operand}" for operand in operation.operands]
        if self.plan.is_square(operation):
            operator, operands = "mul", operands[:1] * 2
        text = C_TABLE[operator].format(*operands)
        return C_TABLE[self.plan.model.precision].format(text) if self.plan.needs_rounding(operation) else text

    def loop(self, loop: ir.Loop) -> Iterator[str]:
        index, cost, halt = loop.index, pass_steps(loop), "{ halted0 = 1; goto end; }"
        yield f"if (!excluded0) {{ int count{index} = pass_count(r{loop.count}), done{index} = 0;"
        if loop.test is None:
            least = self.plan.least_pass_steps(loop)
            yield f"if (count{index} && steps0 + (long)count{index} * {least} > STEP_LIMIT) {halt}"
        yield "for (;;) {"
        yield f"if (done{index} >= count{index}) {{ unconverged{index} |= {int(loop.until is not None)}; break; }}"
        if loop.while_ is not None:
            yield f"if (!r{loop.while_}) break;"
        yield f"if (steps0 + {cost} > STEP_LIMIT || (++looks % {_PASSES_PER_LOOK} == 0 && *stop)) {halt}"
        yield f"done{index}++; passes{index} = max(passes{index}, done{index});"
        yield from self.block(loop.body, cost)
        if loop.until is not None:
            yield f"if (r{loop.until}) break;"
        yield "} }"
