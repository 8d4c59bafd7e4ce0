"""A line of Python that calls the real function at a point."""

import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from aporia.analysis.python.loaded import LoadedFunction, shown_path
from aporia.findings.finding import Point
from aporia.ir.formats import FORMATS


def reproduction(loaded: LoadedFunction, point: Point) -> str:
    """Empty if the function or an argument cannot be written down."""
    real, model = loaded.real, loaded.model
    values = (FORMATS[model.precision].shortest(point.get(spec.name, spec.lo)) for spec in model.inputs)
    arguments = {spec["name"]: _input(spec, values, real.call) for spec in real.call["inputs"]}
    arguments |= {name: argument["code"] for name, argument in real.arguments.items()}
    setup, name = _way_to(loaded)
    if not (name and all(arguments.values())):
        return ""
    parameters = loaded.description.get("parameters")
    in_order = [each["name"] for each in parameters if each["kind"] == "positional_only"] if parameters else arguments
    written = [arguments[each] for each in in_order if each in arguments]
    written += [f"{each}={code}" for each, code in arguments.items() if each not in in_order]
    call = f"{name}({', '.join(written)})"
    return "; ".join([*["import numpy as np"] * bool(re.search(r"\bnp\.", call)), *setup, f"print({call})"])


def _input(spec: Mapping[str, Any], values: Iterator[float], call: Mapping[str, Any]) -> str:
    def nested(shape: Sequence[int]) -> Any:
        if not shape:
            return int(next(values)) if spec["whole"] else next(values)
        return (tuple if spec["container"] == "tuple" else list)(nested(shape[1:]) for _ in range(shape[0]))

    value = nested(spec["shape"])
    kind = "" if spec["whole"] else {"f32": "np.float32", "f16": "np.float16"}.get(call["precision"], "")
    if call.get("vectorised") or (spec["shape"] and spec["container"] == "array"):
        return f"np.array({[value] if call.get('vectorised') else value}{kind and f', {kind}'})"
    return f"{kind}({value})" if kind else repr(value)


def _way_to(loaded: LoadedFunction) -> tuple[list[str], str]:
    """The statements that make the function reachable from the current folder, and what it is then called."""
    about = loaded.description
    source, _, name = loaded.real.target.rpartition(":")
    if not source:  # a function in hand
        source, name = about["module"], about["name"]
        if "<" in name or source in ("", "__main__"):
            return [], name.rpartition(".")[2] * ("<lambda>" not in name)
    first, dot, rest = name.partition(".")
    if not source.lower().endswith(".py"):
        return [f"from {source} import {first}"], name
    from aporia.frontends.python.guest.importing import root_and_name

    file = Path(loaded.real.host.folder, source).expanduser()
    root, module = root_and_name(str(file))
    path = [] if Path(root) == Path.cwd() else [f"import sys; sys.path.insert(0, {shown_path(root)!r})"]
    if all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        return [*path, f"from {module} import {first}"], name
    return [*path, "import runpy"], f"runpy.run_path({shown_path(str(file))!r})[{first!r}]{dot}{rest}"
