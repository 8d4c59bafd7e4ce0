"""An imported model computes what the FPCore does."""

import math
import operator
import random

import pytest

from aporia.execute.executor import Flag
from aporia.frontends.fpcore.reader import read
from tests.frontends.fpcore.helpers import imported, run


def value(body, x=2.0, y=3.0):
    results, flags = run(imported(f"(FPCore (x y) {body})", default=(-10, 10)), x, y)
    assert not flags
    return results["result"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("(- x (- y 1))", 0),
        ("(/ x (* y 2))", 2 / 6),
        ("(+ 1e16 (+ 1 1))", 1e16 + 2),
        ("(+ 1e16 1 1)", 1e16),
        ("(- (pow x 2))", -4),
        ("(pow (- x) 2)", 4),
        ("(pow -2 x)", 4),
        ("(pow (pow x y) 2)", 64),
        ("(- (- x))", 2),
        ("(* 3/8 x)", 0.75),
        ("(+ 0x1.8p1 (digits 5 -1 10))", 3.5),
        ("(+ 1e-5 1e-105 2.5e20 -1e7 1e100)", 1e-5 + 1e-105 + 2.5e20 - 1e7 + 1e100),
        ("(/ 1234567 1e-5)", 1234567 / 1e-5),
        ("(log E)", 1),
        ("(+ 1 (if (< 1 x y 4) 10 20))", 11),
        ("(if (< 1 y x) 10 20)", 20),
        ("(if (!= x y 2) 10 20)", 20),
        ("(if (!= (sqrt (- x)) 1) 10 20)", 10),
        ("(if (and (or TRUE FALSE) (not (isnan x)) FALSE) 1 0)", 0),
        ("(fmax (sqrt (- x)) y)", 3),
        ("(fmin y (sqrt (- x)))", 3),
        ("(fmod (- 7) y)", -1),
        ("(fmod 7 (- y))", 1),
        ("(copysign y (- (* 0 x)))", -3),
        ("(+ (nearbyint (+ x 0.5)) (nearbyint (+ y 0.5)))", 6),
        ("(+ (fdim x y) (exp2 y))", 8),
        ("(let ([x y] [y x]) (- x y))", 1),
        ("(let* ([x y] [y x]) (- x y))", 0),
        ("(let ([pi 1] [in 2] [a-b 4] [a_b 8] [abs 16]) (+ PI pi in a-b a_b (fabs abs)))", math.pi + 31),
        ("(let ([small (< x y)]) (if small 1 0))", 1),
        ("(while (< i 3) ([i 0 (+ i 1)] [a x b] [b y a]) (- a b))", 1),
        ("(while* (< i 3) ([i 0 (+ i 1)] [a x b] [b y a]) (- a b))", 0),
        ("(while (< x 0) ([x x (+ x 1)]) x)", 2),
        ("(while (< i 1) ([x 7 x] [z x z] [i 0 1]) z)", 2),
        ("(while* (< i 1) ([x 7 x] [z x z] [i 0 1]) z)", 7),
        ("(while going ([going TRUE (< s 5)] [s x (+ s 1)]) s)", 6),
        ("(while (< i y) ([i 0 (+ i 1)] [s 0 (+ s (while (< j i) ([j 0 (+ j 1)] [t 1 (* t x)]) t))]) s)", 7),
        ("(cast (! :precision binary64 (+ x y)))", 5),
    ],
)
def test_value(body, expected):
    assert value(body) == expected


def test_a_loop_in_the_arm_not_taken_does_not_run():
    model = imported("(FPCore (x) (if (> x 0) (while (< s 9) ([s (sqrt x) (+ s x)]) s) 5))", default=(-4, 4))
    assert run(model, -1) == ({"s": 0, "result": 5}, 0)
    assert run(model, 4)[0]["result"] == 10


def test_a_loop_that_does_not_end_is_a_finding():
    model = imported("(FPCore (x) (while (< s 1) ([s x (* s 0.5)]) s))", default=(0, 2))
    assert run(model, 0.5)[1] == Flag.UNCONVERGED


def test_what_the_result_does_not_need_is_not_judged():
    model = imported("(FPCore (x) (let ([u (sqrt x)]) (while (< i 2) ([i 0 (+ i 1)] [w u w]) i)))", default=(-1, 1))
    assert run(model, -1) == ({"i": 2, "result": 2}, 0)


def test_an_array_gives_one_result_for_each_element():
    model = imported("(FPCore (x) (let ([d (* 2 x)]) (array d (- d))))", default=(0, 4))
    assert run(model, 3)[0] == {"result": 6, "result_2": -6}


def test_a_call_is_expanded():
    model = imported("(FPCore square (v) (* v v)) (FPCore (x) (square (square (+ x 1))))", default=(0, 4))
    assert run(model, 1)[0] == {"result": 16}


def test_binary32_rounds_every_operation():
    model = imported("(FPCore (x) :precision binary32 :pre (<= 0 x 1) (- (+ 1 x) 1))")
    assert run(model, 2.0**-30)[0] == {"result": 0}


OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "<": operator.lt}


def interpret(node, scope):
    """FPCore's own semantics, for the forms that `random_expression` writes."""
    match node:
        case str():
            return scope[node] if node in scope else float(node)
        case ("if", test, then, otherwise):
            return interpret(then if interpret(test, scope) else otherwise, scope)
        case ("let" | "let*" as form, bindings, body):
            return interpret(body, rebind(scope, bindings, 1, form))
        case ("while" | "while*" as form, test, bindings, body):
            scope = rebind(scope, bindings, 1, form)
            while interpret(test, scope):
                scope = rebind(scope, bindings, 2, form)
            return interpret(body, scope)
    return OPERATORS[node[0]](*(interpret(operand, scope) for operand in node[1:]))


def rebind(scope, bindings, column, form):
    inner = dict(scope)
    for binding in bindings:
        inner[binding[0]] = interpret(binding[column], inner if form.endswith("*") else scope)
    return inner


def random_expression(rng, depth):
    def part():
        return random_expression(rng, depth - 1)

    form = rng.choice(["+", "-", "*", "if", "let", "let*", "while", "while*"])
    first, second = rng.sample("xy", 2)
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(["x", "y", "x", "y", "0.3", "-1.5"])
    if form == "if":
        return f"(if (< {part()} {part()}) {part()} {part()})"
    if form.startswith("let"):
        return f"({form} ([{first} {part()}] [{second} {part()}]) {part()})"
    if form.startswith("while"):
        test = f"(let ([limit {rng.randrange(3)}]) (< i limit))"
        return f"({form} {test} ([{first} {part()} {part()}] [i 0 (+ i 1)] [{second} {part()} {part()}]) {part()})"
    return f"({form} {part()} {part()})"


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_agree_with_an_interpreter(seed):
    rng = random.Random(seed)
    body = random_expression(rng, 3)
    x, y = rng.uniform(-1, 1), rng.uniform(-1, 1)
    assert value(body, x, y) == interpret(read(f"(FPCore () {body})")[0].body[0], {"x": x, "y": y})
