"""Round-off bounds beside Gappa's, for tightness and time, on a folder of models that use only + - * / and sqrt.

python benchmarks/bounds.py FOLDER

Gappa is run as it comes, and with a hint to cut the domain into about 64 boxes. Its time is less that of an empty
script, and Aporia's is that of the proof alone, so neither pays for starting. Gappa is not told of an `assume`.
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from aporia.analysis.load import load_text
from aporia.ir.model import Constant, Model, Operation
from aporia.ir.operators import OPERATORS
from aporia.proofs.bounds import find_bounds

SPELLINGS = {"add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "div": "{} / {}", "neg": "-{}", "sqrt": "sqrt({})"}
BOXES, LONGEST_SECONDS = 64, 60


def script(model: Model, boxes: int) -> str:
    """Each value twice: as it is rounded, and in exact arithmetic."""
    rounded = {register: f"x{register}" for register in range(len(model.inputs))}
    inputs, exact = list(rounded.values()), dict(rounded)
    lines = ["@rnd = float<ieee_64, ne>;", *(f"{name} = rnd({name}_);" for name in inputs)]
    for step in model.body:
        if isinstance(step, Constant):
            rounded[step.target] = exact[step.target] = f"({step.value.hex()})"
        elif isinstance(step, Operation) and not OPERATORS[step.operator].gives_truth:
            text = SPELLINGS[step.operator]
            lines.append(f"r{step.target} = rnd({text.format(*map(rounded.get, step.operands))});")
            lines.append(f"e{step.target} = {text.format(*map(exact.get, step.operands))};")
            rounded[step.target], exact[step.target] = f"r{step.target}", f"e{step.target}"
    result = model.results[0].register
    ranges = " /\\ ".join(f"x{at} in [{spec.lo.hex()}, {spec.hi.hex()}]" for at, spec in enumerate(model.inputs))
    lines.append(f"{{ {ranges} -> |{rounded[result]} - {exact[result]}| in ? }}")
    if boxes > 1:
        lines.append("$ " + ", ".join(f"{name} in {round(boxes ** (1 / len(inputs)))}" for name in inputs) + ";")
    return "\n".join(lines)


def gappa(text: str) -> tuple[float, float]:
    """The bound, infinite if there is none, and the seconds taken."""
    start = time.perf_counter()
    try:
        done = subprocess.run(["gappa"], input=text, capture_output=True, text=True, timeout=LONGEST_SECONDS)
    except subprocess.TimeoutExpired:
        return float("inf"), LONGEST_SECONDS
    ends = re.findall(r", (\d+)b(-?\d+)", done.stderr)
    return (int(ends[-1][0]) * 2.0 ** int(ends[-1][1]) if ends else float("inf")), time.perf_counter() - start


def aporia(model: Model) -> tuple[float, float]:
    start = time.perf_counter()
    (found,) = find_bounds(model, [model.results[0].register])
    return found.absolute, time.perf_counter() - start


def main() -> None:
    models = [load_text(path.read_text(encoding="utf-8")).model for path in sorted(Path(sys.argv[1]).glob("*.ap"))]
    start_up = min(gappa("{ x in [0, 1] -> x in ? }")[1] for _ in range(5))
    aporia(models[0])
    print("| model | Aporia's bound | ms | Gappa's over it | ms | with cuts | ms |", "|---" * 7 + "|", sep="\n")
    rows = []
    for model in models:
        bound, seconds = aporia(model)
        row = [bound, 1000 * seconds]
        for boxes in (1, BOXES):
            rival, seconds = gappa(script(model, boxes))
            row += [rival / bound, 1000 * max(seconds - start_up, 0)]
        rows.append(row)
        print(f"| {model.name} |", " | ".join(f"{figure:.3g}" for figure in row), "|")
    print(
        "| median | |",
        " | ".join(f"{statistics.median(column):.3g}" for column in list(zip(*rows, strict=True))[1:]),
        "|",
    )
    for name, column in (("as it comes", 2), ("with cuts", 4)):
        print(f"Gappa {name} is tighter on {sum(row[column] < 0.999 for row in rows)} of {len(rows)}", end=", ")
        print(f"and faster on {sum(row[column + 1] < row[1] for row in rows)}")


if __name__ == "__main__":
    main()
