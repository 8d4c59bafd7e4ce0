"""Models at and past the stated limits, as text."""

from aporia.ir.limits import BLOCK_LIMIT, DEPTH_LIMIT


def model(*statements):
    return "model large {\n" + "".join(f"  {statement}\n" for statement in statements) + "}\n"


def of_x(*statements):
    return model("input x in [1, 2]", *statements)


def long_sum(terms):
    return of_x("let y = " + " + ".join(["x"] * terms))


def many_inputs(count):
    names = [f"x{index}" for index in range(count)]
    return model(*(f"input {name} in [1, 2]" for name in names), "let y = " + " + ".join(names))


def brackets(depth):
    return of_x("let y = " + "(" * depth + "x" + ")" * depth)


def calls(depth):
    return of_x("let y = " + "abs(" * depth + "x" + ")" * depth)


def chained_functions(depth):
    return of_x(
        "fn f1(a) = a",
        *(f"fn f{level}(a) = f{level - 1}(a)" for level in range(2, depth + 1)),
        f"let y = f{depth}(x)",
    )


def doubling_functions(times):
    return of_x(
        "fn f0(a) = a + a",
        *(f"fn f{level}(a) = f{level - 1}(a) + f{level - 1}(a)" for level in range(1, times + 1)),
        f"let y = f{times}(x)",
    )


def blocks(loops, branches):
    choice = "if x > 0 then " * branches + "x" + " else 0" * branches
    return of_x("state y = 0", *["loop 1 {"] * loops, f"advance y = {choice}", *["}"] * loops)


# The innermost name is a level too.
DEEPEST = DEPTH_LIMIT - 1

# Each with its `y` where every input is 1.5.
WITHIN = {
    "sum": (long_sum(15_000), 22500),
    "inputs": (many_inputs(30), 45),
    "brackets": (brackets(DEEPEST), 1.5),
    "calls": (calls(DEEPEST), 1.5),
    "functions": (chained_functions(DEEPEST), 1.5),
    "blocks": (blocks(BLOCK_LIMIT, BLOCK_LIMIT), 1.5),
}

# Each with words that its refusal must hold. Made on demand, as some are large.
PAST = {
    "brackets": (lambda: brackets(100_000), "at most 200 deep"),
    "signs": (lambda: of_x("let y = " + "-" * 99_000 + "x"), "at most 200 deep"),
    "more-signs": (lambda: of_x("let y = " + "-" * 100_000 + "x"), "at most 200 deep"),
    "signed-terms": (lambda: of_x("let y = " + " + ".join(["-x"] * 34_000)), "at most 100,000 terms"),
    "calls": (lambda: calls(DEEPEST + 1), "at most 200 deep"),
    "loops": (lambda: blocks(BLOCK_LIMIT + 1, 0), "at most 64 deep"),
    "file": (lambda: of_x("# " + "x" * 50_000_000), "1,000,000"),
    "doubling": (lambda: doubling_functions(40), "100,000"),
    "passes": (lambda: of_x("state y = x", "loop 1e12 { advance y = y + 1 }"), "10,000,000"),
    "cap": (lambda: of_x("state y = x", "loop 1e12 until y < 0 { advance y = y + 1 }"), "10,000,000"),
    "inputs": (lambda: many_inputs(1001), "at most 1,000 inputs"),
    "bound": (lambda: model("input x in [0, 9^9^9^9]"), "finite"),
    "unit-power": (lambda: model("input x : m^9^9^9^9 in [0, 1]"), "power"),
    "array": (lambda: of_x("let y = [x for i in 0..1e9]"), "10,000"),
    "matrix": (lambda: of_x("let y = [[x for i in 0..9999] for j in 0..9999]"), "at most"),
    "input-array": (lambda: model("input x[100000, 100000] in [0, 1]"), "at most"),
    "array-work": (lambda: of_x("let v = [x * i for i in 1..9000]", "let y = [sum(v * k) for k in v]"), "100,000"),
    "elimination": (lambda: of_x("let y = det([[x + i * j for i in 1..99] for j in 1..99])"), "100,000"),
    "power-of-a-length": (lambda: model("input x : m in [1, 2]", "let y = x^9^9^9^9"), "power"),
}
