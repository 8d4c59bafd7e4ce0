"""Seeded models that try the executors' agreement."""

import random
from collections.abc import Sequence

from aporia.ir import model as ir
from aporia.ir.operators import OPERATORS
from aporia.ir.special import SPECIAL
from aporia.ir.verify import verify
from aporia.source.spans import Span

ARITHMETIC = ("add", "sub", "mul", "div", "neg", "sqrt")
# The special functions are slow to compute exactly, and have tests of their own.
NUMERIC = tuple(name for name, each in OPERATORS.items() if not (each.gives_truth or each.internal or name in SPECIAL))

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_CONSTANTS = ("0", "1", "2", "3", "0.5", "0.1", "(-1)", "(-2.5)", "7", "1e-20", "1e30", "pi")
_RANGES = ("[0, 1]", "[-1, 1]", "[-4, 9]", "[0.5, 2]", "[-3, 0]", "[1e-30, 1e30] log", "[-1e30, 1e30]", "[0, 800]")


def wild_source(seed: int, operators: Sequence[str] = NUMERIC, precision: str = "f64") -> str:
    """A small model with branches, nested loops and rules, which takes no care to stay finite."""
    source = _Wild(random.Random(seed), operators).model(precision)
    return source.replace("e-30", "e-4").replace("e30", "e4") if precision == "f16" else source


def tangled_model(seed: int, operators: Sequence[str] = NUMERIC, precision: str = "f64") -> ir.Model:
    """A small model with every kind of instruction inside every other, written straight in A-IR."""
    return _Tangled(random.Random(seed), operators).model(precision)


class _Wild:
    def __init__(self, rng: random.Random, operators: Sequence[str]) -> None:
        self.rng = rng
        self.operators = operators
        self.names = [f"x{index}" for index in range(rng.randint(1, 3))]
        self.lines = [f"input {name} in {rng.choice(_RANGES)}" for name in self.names]
        self.states: list[str] = []

    def model(self, precision: str) -> str:
        rng = self.rng
        self.lines += [f"precision {precision}", "input n : count in [0, 6]"]
        for _ in range(rng.randint(1, 3)):
            self.define("let")
        for _ in range(rng.choice((0, 0, 1, 1, 2))):
            self.states += [self.define("state") for _ in range(rng.randint(1, 2))]
            self.loop(2)
        if rng.random() < 0.3:
            self.lines.append(f"assume {self.condition(1)}")
        self.define("let")
        for _ in range(rng.randint(0, 2)):
            self.lines.append(f"require {self.condition(1)}")
        return "model wild {\n" + "".join(f"  {line}\n" for line in self.lines) + "}\n"

    def define(self, keyword: str) -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"{keyword} {name} = {self.number(self.rng.randint(1, 3))}")
        self.names.append(name)
        return name

    def loop(self, depth: int) -> None:
        rng, header, visible = self.rng, len(self.lines), len(self.names)
        count = rng.choice(("1", "3", "20", "n", "n", "n - 2.5", f"min({rng.choice(self.names)}, 5)"))
        self.lines.append("")
        if rng.random() < 0.5:
            self.define("let")
        for state in rng.sample(self.states, len(self.states)):
            self.lines.append(f"advance {state} = {self.number(rng.randint(0, 2))}")
            if depth > 1 and rng.random() < 0.15:
                self.loop(depth - 1)
        if rng.random() < 0.4:
            self.lines.append(f"watch w{len(self.lines)} = {self.number(1)}")
        if rng.random() < 0.4:
            self.lines.append(f"require {self.condition(1)}")
        self.lines[header] = f"loop {count}{f' until {self.condition(1)}' if rng.random() < 0.4 else ''} {{"
        self.lines.append("}")
        del self.names[visible:]

    def number(self, depth: int) -> str:
        rng = self.rng
        if depth <= 0:
            return rng.choice(self.names)
        if rng.random() < 0.2:
            return f"(if {self.condition(depth - 1)} then {self.number(depth - 1)} else {self.operand(depth - 1)})"
        name = rng.choice(self.operators if rng.random() < 0.6 else ARITHMETIC[:3])
        operator = OPERATORS[name]
        operands = [self.number(depth - 1), *(self.operand(depth - 1) for _ in range(operator.arity - 1))]
        rng.shuffle(operands)
        if not operator.symbol:
            return f"{name}({', '.join(operands)})"
        return f"({f' {operator.symbol} '.join(operands)})" if operator.arity == 2 else f"(-{operands[0]})"

    def operand(self, depth: int) -> str:
        return self.rng.choice(_CONSTANTS) if self.rng.random() < 0.4 else self.number(depth)

    def condition(self, depth: int) -> str:
        rng, draw = self.rng, self.rng.random()
        if depth > 0 and draw < 0.25:
            return f"({self.condition(depth - 1)} {rng.choice(('and', 'or'))} {self.condition(depth - 1)})"
        if draw < 0.35:
            return f"(not {self.condition(depth - 1)})"
        if draw < 0.4:
            return f"finite({self.number(depth)})"
        symbol = "~" if draw < 0.43 else rng.choice(_COMPARISONS)
        return f"({self.number(rng.randint(0, max(depth, 0)))} {symbol} {self.operand(0)})"


class _Tangled:
    def __init__(self, rng: random.Random, operators: Sequence[str]) -> None:
        self.rng = rng
        self.operators = operators
        self.origin = Span(1, 1, 1, 2, "a library.ap"), (ir.Call("f@1", Span(2, 1, 2, 5)),)
        self.registers, self.loops, self.traces = 3, 0, 0
        self.numbers, self.states, self.flags = [0, 1, 2], [], []
        self.rules, self.errors = set(), set()
        self.block = []

    def model(self, precision: str) -> ir.Model:
        span = self.origin[0]
        self.states = [self.define(ir.Copy, self.number()) for _ in range(3)]
        self.numbers += self.states
        self.statements(3)
        if self.rng.random() < 0.3:
            self.add(ir.Assume, self.condition())
        self.statements(1)
        inputs = [("x", "real", -2.0, 3.0), ("y", "real", 0.0, 1.0), ("n", "count", 0.0, 4.0)]
        results = tuple(ir.Variable(f"s{state}", "state", state, span) for state in self.states)
        model = ir.Model(
            *("tangled", "", precision, tuple(ir.Input(name, "", *rest, span) for name, *rest in inputs), ()),
            *(results, results, (ir.Rule("", span),) * len(self.rules), (), (ir.Trace("w", "", span),) * self.traces),
            *(tuple(self.block), ("",) * self.registers, span),
            errors=tuple(ir.Error("ValueError", str(index), *self.origin) for index in range(len(self.errors))),
        )
        verify(model)
        return model

    def add(self, kind, *fields, **more):
        self.block.append(kind(*fields, *self.origin, **more))

    def define(self, kind, *fields):
        self.add(kind, self.registers, *fields)
        self.registers += 1
        return self.registers - 1

    def constant(self):
        return self.define(ir.Constant, self.rng.choice((0.0, 0.5, 1.0, 2.0, -1.0, 3.0)))

    def number(self):
        rng = self.rng
        if rng.random() < 0.4:
            return rng.choice(self.numbers)
        name = rng.choice(self.operators if rng.random() < 0.3 else ARITHMETIC[:3])
        others = [rng.choice((self.constant, self.number))() for _ in range(OPERATORS[name].arity - 1)]
        return self.define(ir.Operation, name, (rng.choice(self.numbers), *others))

    def condition(self):
        name = self.rng.choice(("lt", "le", "gt", "ge", "ne"))
        return self.define(ir.Operation, name, (self.number(), self.constant()))

    def shared(self, used):
        used.add(index := self.rng.randint(0, len(used)))
        return index

    def statements(self, depth):
        rng = self.rng
        for _ in range(rng.randint(1, 3)):
            draw = rng.random() * (1 if depth else 0.4)
            if draw < 0.1:
                self.add(ir.Require, self.shared(self.rules), self.condition())
            elif draw < 0.17:
                self.add(ir.Guard, self.shared(self.errors), self.condition(), value=rng.choice((None, self.number())))
            elif draw < 0.25:
                self.add(ir.Watch, self.traces, self.number())
                self.traces += 1
            elif draw < 0.4:
                self.numbers.append(self.number())
            elif draw < 0.7:
                condition = self.condition()
                arms = [ir.Arm(*self.nested(depth, self.number)) for _ in range(2)]
                self.numbers.append(self.define(ir.Branch, condition, *arms))
            else:
                self.loop(depth)

    def loop(self, depth):
        index, self.loops, form = self.loops, self.loops + 1, self.rng.choice(("counted", "until", "while", "while"))
        count = self.rng.choice((2, self.constant()))
        going = self.define(ir.Copy, self.condition()) if form == "while" else None
        self.flags += [going] * (form == "while")
        body, until = self.nested(depth, self.condition if form == "until" else lambda: None)
        self.flags = [flag for flag in self.flags if flag != going]
        self.add(ir.Loop, index, count, body, until, while_=going)

    def nested(self, depth, last):
        outer, self.block, visible = self.block, [], len(self.numbers)
        self.statements(depth - 1)
        self.add(ir.Advance, self.rng.choice(self.states), self.number())
        if self.flags and self.rng.random() < 0.6:
            self.add(ir.Advance, self.rng.choice(self.flags), self.condition())
        value = last()
        body, self.block = tuple(self.block), outer
        del self.numbers[visible:]
        return body, value
