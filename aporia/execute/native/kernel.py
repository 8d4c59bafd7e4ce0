"""A model as one LLVM function that runs groups of `WIDTH` points.

    i64 kernel(inputs, values, tallies, traces, allowance, stride, count, trace_length, first, last)

It runs the points from `first` to `last` and returns where it got to. That is short of `last` only if its work
passed `*allowance`, which another thread may lower to stop it. Inputs, values and tallies are [row, stride].

Both arms of a branch run under masks, so loops are the only control flow.
"""

from aporia.execute.native.emitter import (
    DOUBLE,
    MASK,
    SINGLE,
    VECTOR_TABLE,
    WHOLE,
    WIDTH,
    Vector,
    VectorEmitter,
    for_each_lane,
    splat,
)
from aporia.execute.plan import Plan, advanced, block_steps, has_effects, pass_steps
from aporia.execute.tally import TallyRow, returned_registers, tally_rows
from aporia.ir import model as ir
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Block, Operation, Register, walk

_STEPS, _EXCLUDED, _HALTED, _RAISED = ("steps", 0), ("excluded", 0), ("halted", 0), ("raised", 0)

_KEEP = for_each_lane(
    f"@keep(ptr %trace, i64 %stride, ptr %values, ptr %positions, i{WIDTH} %lanes)",
    """  %value_at = getelementptr double, ptr %values, i64 %lane
  %value = load double, ptr %value_at
  %position_at = getelementptr i32, ptr %positions, i64 %lane
  %narrow = load i32, ptr %position_at
  %position = zext i32 %narrow to i64
  %row = mul i64 %lane, %stride
  %offset = add i64 %row, %position
  %place = getelementptr double, ptr %trace, i64 %offset
  store double %value, ptr %place""",
)


def kernel_source(plan: Plan) -> str:
    return _LlvmWriter(plan).write()


class _LlvmWriter:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.emit = emit = VectorEmitter(SINGLE if plan.format.carrier == "float32" else DOUBLE)
        self.values: dict[Register | TallyRow, Vector] = {}
        self.values.update({register: emit.constant(number) for register, number in plan.numbers.items()})
        self.values.update({register: splat(MASK, truth) for register, truth in plan.truths.items()})
        for counter in (*tally_rows(plan), *(("tests", rule) for rule in range(len(plan.model.rules)))):
            self.values[counter] = splat(MASK if counter[0] in ("excluded", "halted", "unconverged") else WHOLE, 0)
        self.values[_RAISED] = splat(WHOLE, -1)

    def write(self) -> str:
        emit, plan = self.emit, self.plan
        emit.start("work")
        lanes = Vector(WHOLE, f"<{', '.join(f'i32 {lane}' for lane in range(WIDTH))}>")
        emit.mask = emit.binary("icmp slt", lanes, self.spread(emit("i64", "sub i64 %count, %point")))
        self.trace_length = self.spread(Vector("i64", "%trace_length"))
        for register in range(plan.columns):
            value = emit(DOUBLE, f"load {DOUBLE}, ptr {self.row('double', '%inputs', register)}, align 4")
            self.values[register] = emit.cast("fptrunc", value, emit.number)
        self.block(plan.body, block_steps(plan.body))
        for row, register in enumerate(returned_registers(plan)):
            emit.store(emit.cast("fpext", self.values[register], DOUBLE), self.row("double", "%values", row))
        for row, counter in enumerate(tally_rows(plan)):
            emit.store(emit.cast("zext", self.values[counter], WHOLE), self.row("i32", "%tallies", row))
        body, declarations = "\n".join(emit.lines), "\n".join(emit.declarations)
        return f"""{declarations}
declare i{WIDTH} @llvm.cttz.i{WIDTH}(i{WIDTH}, i1)
define i64 @kernel(ptr %inputs, ptr %values, ptr %tallies, ptr %traces, ptr %allowance,
                   i64 %stride, i64 %count, i64 %trace_length, i64 %first, i64 %last) nounwind {{
entry:
%scratch0 = alloca {DOUBLE}
%scratch1 = alloca {DOUBLE}
%scratch2 = alloca {DOUBLE}
%scratch3 = alloca {DOUBLE}
%spent = alloca i64
store i64 0, ptr %spent
br label %group
group:
%point = phi i64 [%first, %entry], [%next, %{emit.label}]
%more = icmp slt i64 %point, %last
br i1 %more, label %work, label %stop
{body}
%next = add i64 %point, {WIDTH}
br label %group
stop:
ret i64 %point
}}
"""

    def row(self, element: str, array: str, row: int) -> str:
        start = self.emit("i64", f"mul i64 %stride, {row}")
        offset = self.emit("i64", f"add {start}, %point")
        return self.emit("ptr", f"getelementptr {element}, ptr {array}, {offset}").text

    def spread(self, scalar: Vector) -> Vector:
        emit = self.emit
        one = emit(WHOLE, f"insertelement {WHOLE} poison, {emit.cast('trunc', scalar, 'i32')}, i32 0")
        return emit(WHOLE, f"shufflevector {one}, {WHOLE} poison, {WHOLE} zeroinitializer")

    def update(self, key: Register | TallyRow, value: Vector) -> None:
        self.values[key] = self.emit.select(self.emit.mask, value, self.values[key])

    def add(self, counter: TallyRow, amount: int) -> None:
        self.update(counter, self.emit.binary("add", self.values[counter], splat(WHOLE, amount)))

    def mark(self, counter: TallyRow, lanes: Vector) -> None:
        self.values[counter] = self.emit.either(self.values[counter], lanes)

    def block(self, block: Block, cost: int) -> None:
        emit, values = self.emit, self.values
        if cost:
            self.add(_STEPS, cost)
        for instruction in block:
            match instruction:
                case Operation(target, operator, operands):
                    if self.plan.is_square(instruction):
                        operator, operands = "mul", (operands[0], operands[0])
                    values[target] = VECTOR_TABLE[operator](emit, *(values[operand] for operand in operands))
                    if self.plan.needs_rounding(instruction):
                        values[target] = VECTOR_TABLE[self.plan.model.precision](emit, values[target])
                case ir.Copy(target, source):
                    values[target] = values[source]
                case ir.Advance(target, source):
                    self.update(target, values[source])
                case ir.Branch():
                    self.branch(instruction)
                case ir.Loop():
                    self.loop(instruction)
                case ir.Require(rule, condition):
                    self.add(("tests", rule), 1)
                    broken_at = values["broken_at", rule]
                    fresh = emit.unless(emit.binary("icmp eq", broken_at, splat(WHOLE, 0)), values[condition])
                    self.update(("broken_at", rule), emit.select(fresh, values["tests", rule], broken_at))
                case ir.Guard(error, condition):
                    failing = emit.unless(emit.mask, emit.either(values[condition], values[_EXCLUDED]))
                    values[_RAISED] = emit.select(failing, splat(WHOLE, error), values[_RAISED])
                    self.mark(_HALTED, failing)
                    emit.mask = emit.unless(emit.mask, failing)
                case ir.Assume(condition):
                    self.mark(_EXCLUDED, emit.unless(emit.mask, values[condition]))
                case ir.Watch():
                    self.watch(instruction)

    def branch(self, branch: ir.Branch) -> None:
        emit, outer, condition = self.emit, self.emit.mask, self.values[branch.condition]
        chosen = []
        for arm, taken in ((branch.then, condition), (branch.otherwise, emit.opposite(condition))):
            emit.mask = emit.both(outer, taken)
            self.block(arm.body, block_steps(arm.body))
            chosen.append(self.values[arm.value])
        emit.mask = emit.unless(outer, self.values[_HALTED]) if has_effects((branch,)) else outer
        self.values[branch.target] = emit.select(condition, *chosen)

    def watch(self, watch: ir.Watch) -> None:
        emit, counter = self.emit, ("trace_lengths", watch.trace)
        emit.declarations[_KEEP] = None
        kept = emit.both(emit.mask, emit.binary("icmp slt", self.values[counter], self.trace_length))
        keep, after = emit.name(), emit.name()
        emit.lines.append(
            f'br {emit.any(kept)}, label %{keep}, label %{after}, !prof !{{!"branch_weights", i32 1, i32 999}}'
        )
        emit.start(keep)
        emit.store(emit.cast("fpext", self.values[watch.source], DOUBLE), "%scratch0")
        emit.store(self.values[counter], "%scratch1")
        stride = emit("i64", f"mul i64 %trace_length, {len(self.plan.model.traces)}")
        row, column = emit("i64", f"mul {stride}, %point"), emit("i64", f"mul i64 %trace_length, {watch.trace}")
        trace = emit("ptr", f"getelementptr double, ptr %traces, {emit.binary('add', row, column)}")
        lanes = emit.cast("bitcast", kept, f"i{WIDTH}")
        emit.lines.append(f"call void @keep({trace}, {stride}, ptr %scratch0, ptr %scratch1, {lanes})")
        emit.lines.append(f"br label %{after}")
        emit.start(after)
        self.add(counter, 1)

    def loop(self, loop: ir.Loop) -> None:
        emit, values, outer, cost = self.emit, self.values, self.emit.mask, pass_steps(loop)
        going, done = ("going", loop.index), ("done", loop.index)
        count = self.pass_count(loop)
        values[going], values[done] = emit.unless(outer, values[_EXCLUDED]), splat(WHOLE, 0)
        if loop.test is None:
            room = emit.binary("sub", splat(WHOLE, STEP_LIMIT), values[_STEPS])
            affordable = emit.binary("sdiv", room, splat(WHOLE, self.plan.least_pass_steps(loop)))
            over = emit.both(emit.binary("icmp sgt", count, affordable), emit.binary("icmp sgt", count, values[done]))
            self.mark(_HALTED, emit.both(values[going], over))
            values[going] = emit.unless(values[going], over)

        head, check, body, end, entered_from = emit.name(), emit.name(), emit.name(), emit.name(), emit.label
        emit.lines.append(f"br label %{head}")
        emit.start(head)
        phis_at, on_entry = len(emit.lines), {key: values[key] for key in (going, done, *self.changed_by(loop))}
        phis = {key: Vector(value.kind, f"%{emit.name()}") for key, value in on_entry.items()}
        values.update(phis)
        wanted = emit.both(values[going], emit.binary("icmp slt", values[done], count))
        if loop.while_ is not None:
            wanted = emit.both(wanted, values[loop.while_])
        if loop.until is not None:
            self.mark(("unconverged", loop.index), emit.unless(values[going], wanted))
        # Where every pass costs the same, the test on entry has already ruled the step limit out.
        if loop.test is not None or any(isinstance(instruction, ir.Loop | ir.Branch) for instruction in loop.body):
            over = emit.both(wanted, emit.binary("icmp sgt", values[_STEPS], splat(WHOLE, STEP_LIMIT - cost)))
            self.mark(_HALTED, over)
            wanted = emit.unless(wanted, over)
        on_exit = {key: values[key] for key in phis}
        emit.lines.append(f"br {emit.any(wanted)}, label %{check}, label %{end}")

        emit.start(check)
        spent = emit("i64", f"add {emit('i64', 'load i64, ptr %spent')}, {cost}")
        emit.store(spent, "%spent")
        allowance = emit("i64", "load atomic i64, ptr %allowance monotonic, align 8")
        emit.lines.append(f"br i1 {emit.binary('icmp sgt', spent, allowance).text}, label %stop, label %{body}")

        emit.start(body)
        emit.mask, passes = wanted, ("passes", loop.index)
        values[done] = emit.binary("add", values[done], splat(WHOLE, 1))
        further = emit.both(wanted, emit.binary("icmp sgt", values[done], values[passes]))
        values[passes] = emit.select(further, values[done], values[passes])
        self.block(loop.body, cost)
        values[going] = emit.mask if loop.until is None else emit.unless(emit.mask, values[loop.until])
        emit.lines.append(f"br label %{head}")
        emit.lines[phis_at:phis_at] = [
            f"{phi.text} = phi {phi.kind} [{on_entry[key].text}, %{entered_from}], [{values[key].text}, %{emit.label}]"
            for key, phi in phis.items()
        ]

        emit.start(end)
        values.update(on_exit)
        emit.mask = emit.unless(outer, values[_HALTED])

    def pass_count(self, loop: ir.Loop) -> Vector:
        emit, zero, cap = self.emit, splat(DOUBLE, 0), splat(DOUBLE, STEP_LIMIT + 1)
        count = emit.cast("fpext", self.values[loop.count], DOUBLE)
        count = emit.select(emit.binary("fcmp ogt", count, zero), count, zero)
        return emit.cast("fptosi", emit.select(emit.binary("fcmp olt", count, cap), count, cap), WHOLE)

    def changed_by(self, loop: ir.Loop) -> list[Register | TallyRow]:
        changed: list[Register | TallyRow] = [*advanced(loop.body), _STEPS, _HALTED]
        for instruction in walk((loop,)):
            match instruction:
                case ir.Loop(index):
                    changed += [("passes", index), ("unconverged", index)]
                case ir.Require(rule):
                    changed += [("tests", rule), ("broken_at", rule)]
                case ir.Guard():
                    changed.append(_RAISED)
                case ir.Watch(trace):
                    changed.append(("trace_lengths", trace))
        return changed
