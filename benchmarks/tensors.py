"""How much of PyTorch and JAX lifts, forward and backward, and agrees with the framework. It runs no campaign.

python benchmarks/tensors.py INTERPRETER [PATTERN]

The interpreter has both frameworks. The functions are those of `tensor_calls.py`, or those that match the pattern.
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tensor_calls import CALLS, HEADERS

from aporia.analysis.real.loading import load_functions
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.languages import MODULES
from aporia.source.sources import ModelError

# What each parameter of a call stands for.
INPUTS = {
    "x": "x[2, 3] in [-4, 4]",
    "y": "y[2, 3] in [-4, 4]",
    "z": "z[2, 3] in [-4, 4]",
    "p": "p[2, 3] in [0.05, 0.95]",
    "q": "q[2, 3] in [0.05, 0.95]",
    "r": "r[2] in [-4, 4]",
    "a": "a[2] in [0.5, 4]",
    "b": "b[2] in [0.5, 4]",
    "c": "c[2] in [0.5, 4]",
    "u": "u[2] in [0.05, 0.95]",
    "v": "v[2] in [0.05, 0.95]",
}


def source_of(group, calls):
    parts = [HEADERS[group]]
    for name, call in calls.items():
        parameters = [each for each in INPUTS if re.search(rf"(?<![.\w]){each}\b(?!=)", call)]
        contract = "".join(f"# aporia: input {INPUTS[each]}\n" for each in parameters)
        parts.append(f"# aporia: precision f32\n{contract}def f_{name}({', '.join(parameters)}):\n    return {call}\n")
    return "\n\n".join(parts)


def failure_of(loaded):
    if isinstance(loaded, ModelError):
        return str(loaded)
    return loaded.summary.reason or loaded.unjudged_gradient


def main(interpreter, pattern=""):
    options, lifted, tried = FunctionOptions(interpreter), Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        host = MODULES.host(str(Path(folder, "calls.py")), options)
        for number, (group, calls) in enumerate(CALLS.items()):
            file = Path(folder, f"calls{number}.py")
            file.write_text(source_of(group, calls), encoding="utf-8")
            for name in (name for name in calls if re.search(pattern, f"{group}.{name}")):
                (loaded,) = load_functions(MODULES, host, str(file), f"f_{name}", options)
                tried[group] += 1
                if failure := failure_of(loaded):
                    print(f"{group}.{name}: {failure}", flush=True)
                else:
                    lifted[group] += 1
        host.close()
    for group, count in tried.items():
        print(f"{group}: {lifted[group]} of {count} ({lifted[group] / count:.0%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
