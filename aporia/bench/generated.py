"""Seeded models of a given size, to time the back ends on."""

import random

from aporia.records import record


@record
class Shape:
    terms: int  # each is some four operations
    passes: int  # 0 for a formula
    library_share: float  # of the terms that call a library function
    branch_share: float
    ending: str = "fixed"  # or "input", where the count is one, or "until"


def tame_source(seed: int, shape: Shape) -> str:
    """A formula or a damped iteration of a given size, whose values stay near 1."""
    rng = random.Random(seed)
    names = ["a", "b", "c"]
    lines = [f"input {name} in [0.1, 1]" for name in names]
    if shape.passes:
        names.append("x")
        count = f"{shape.passes} * (0.5 + a)" if shape.ending == "input" else str(shape.passes)
        ending = f"{4 * shape.passes} until t > {shape.passes} * (0.5 + a)" if shape.ending == "until" else count
        lines += ["state x = a", "state t = 0", f"loop {ending} {{", "advance t = t + 1"]
    for index in range(shape.terms):
        p, q = names[-1], rng.choice(names)
        if rng.random() < shape.library_share:
            term = rng.choice((f"sin({p} + {q})", f"exp(-{p} * {p})", f"ln(1.5 + {p} * {q})", f"tanh({p} - {q})"))
        else:
            term = rng.choice((f"0.5 * {p} + 0.4 * {q}", f"{p} * {q} * 0.5 + 0.3", f"{p} / (1 + {q} * {q})"))
        if rng.random() < shape.branch_share:
            term = f"if {q} > 0.4 then {term} else 0.9 * {p}"
        lines.append(f"let y{index} = {term}")
        names.append(f"y{index}")
    if shape.passes:
        lines += [f"advance x = 0.99 * x + 0.01 * {names[-1]}", "}"]
    lines.append(f"require {'x' if shape.passes else names[-1]} < 2")
    return "model tame {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
