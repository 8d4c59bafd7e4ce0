"""A generated model with arrays gives the same bits as its twin, which this file writes out element by element."""

import random
from functools import reduce

import numpy as np
import pytest

from tests.execute.helpers import ENGINES, model_of, run

SIZE = 3


def scalar(rng, depth):
    """The expression with arrays, and without."""
    choice = rng.randrange(6 if depth > 0 else 2)
    if choice == 0:
        return (text := rng.choice(["x", "0.1", "2", "k"])), text
    if choice == 1:
        name, at = rng.choice("uv"), rng.randrange(SIZE)
        return f"{name}[{at}]", f"{name}{at}"
    text, elements = vector(rng, depth - 1)
    if choice == 2:
        name, form = rng.choice([("sum", "({} + {})"), ("prod", "({} * {})"), ("max", "max({}, {})")])
        return f"{name}({text})", reduce(form.format, elements)
    if choice == 3:
        return f"({text})[k + 0]", "(if k == 0 then {} else if k == 1 then {} else {})".format(*elements)
    if choice == 4:
        return f"polyval({text}, x)", "(({} * x + {}) * x + {})".format(*elements)
    other, others = vector(rng, depth - 1)
    return f"dot({text}, {other})", "(" + " + ".join(map("{} * {}".format, elements, others)) + ")"


def vector(rng, depth):
    choice = rng.randrange(8 if depth > 0 else 1)
    if choice == 0:
        return (name := rng.choice("uv")), [f"{name}{at}" for at in range(SIZE)]
    if choice == 1:
        parts = [scalar(rng, depth - 1) for _ in range(SIZE)]
        return f"[{', '.join(text for text, _ in parts)}]", [twin for _, twin in parts]
    (a, left), (b, right), (c, single) = vector(rng, depth - 1), vector(rng, depth - 1), scalar(rng, depth - 1)
    sign = rng.choice("+-*/")
    forms = {
        2: f"({{0}} {sign} {{1}})",
        3: f"({{2}} {sign} sqrt(abs({{0}})))",
        4: "(if {0} > 0.2 then {1} * {2} else -{0})",
        5: "(if {2} < 0.5 then {0} else {1} - 1)",
    }
    if choice == 4 and "[k" in a + b + c:  # such an arm may not hold an index that varies
        choice = 2
    if form := forms.get(choice):
        return form.format(a, b, c), [form.format(*pair, single) for pair in zip(left, right, strict=True)]
    if choice == 6:
        return f"blend({a}, {b})", [
            f"(({one} + {other}) / 3 + {other})" for one, other in zip(left, right, strict=True)
        ]
    shifted = [single, *(f"({left[at - 1]} * {at})" for at in range(1, SIZE))]
    return f"[if i == 0 then {c} else ({a})[i - 1] * i for i in 0..{SIZE - 1}]", shifted


@pytest.mark.parametrize("seed", range(12))
def test_arrays_give_the_bits_of_their_elements_written_out(seed):
    rng = random.Random(seed)
    head = f"precision {rng.choice(['f64', 'f32'])}; input x in [-2, 2]"
    steps = [vector(rng, 3) for _ in range(2)]
    model = model_of(
        f"{head}; input v[{SIZE}] in [-2, 2]; state u = v",
        "fn blend(p, q) { state s = p + q; loop 1 { advance s = s / 3 }; return s + q }",
        "loop 3 as k {",
        *(f"advance u = {text}" for text, _ in steps),
        "}",
    )
    twin = model_of(
        head,
        *(f"input v{at} in [-2, 2]; state u{at} = v{at}" for at in range(SIZE)),
        "state k = 0; loop 3 {",
        *(
            line
            for step, (_, elements) in enumerate(steps)
            for line in (
                *(f"let n{step}{at} = {each}" for at, each in enumerate(elements)),
                *(f"advance u{at} = n{step}{at}" for at in range(SIZE)),
            )
        ),
        "advance k = k + 1 }",
    )
    points = np.random.default_rng(seed).uniform(-2, 2, (24, SIZE + 1)).astype(np.float32)
    for engine in ENGINES:
        np.testing.assert_array_equal(run(model, engine, points).results, run(twin, engine, points).results[:, :SIZE])
