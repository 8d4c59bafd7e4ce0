"""A line of Python that calls the real function at a point."""

import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from aporia.frontends.real import Description, RealFunction
from aporia.ir.formats import FORMATS
from aporia.outside.answers import Row
from aporia.source.files import shown_path


def reproduction(
    real: RealFunction, inputs: Sequence[Mapping[str, Any]], folder: str, description: Description, row: Row
) -> str:
    """`inputs` are as the guest takes them. Empty if the function or an argument cannot be written down."""
    values = map(FORMATS[real.precision].shortest, row)
    arguments = {spec["name"]: _input(spec, values, real) for spec in inputs}
    arguments |= {name: argument["code"] for name, argument in real.arguments.items()}
    setup, name = _way_to(real.target, folder, description)
    if not (name and all(arguments.values())):
        return ""
    in_order = list(arguments)
    if description.parameters:
        in_order = [each.name for each in description.parameters if each.kind == "positional_only"]
    written = [arguments[each] for each in in_order if each in arguments]
    written += [f"{each}={code}" for each, code in arguments.items() if each not in in_order]
    call = f"{name}({', '.join(written)})"
    if re.search(r"\bnp\.", call):
        setup.insert(0, "import numpy as np")
    return "; ".join([*setup, f"print({call})"])


def _input(spec: Mapping[str, Any], values: Iterator[float], real: RealFunction) -> str:
    def nested(shape: Sequence[int]) -> Any:
        if not shape:
            return int(next(values)) if spec["whole"] else next(values)
        return (tuple if spec["container"] == "tuple" else list)(nested(shape[1:]) for _ in range(shape[0]))

    value = nested(spec["shape"])
    kind = "" if spec["whole"] else {"f32": "np.float32", "f16": "np.float16"}.get(real.precision, "")
    if real.vectorised or (spec["shape"] and spec["container"] == "array"):
        return f"np.array({[value] if real.vectorised else value}{kind and f', {kind}'})"
    return f"{kind}({value})" if kind else repr(value)


def _way_to(target: str, folder: str, description: Description) -> tuple[list[str], str]:
    """The statements that make the function reachable from the current folder, and what it is then called."""
    source, _, name = target.rpartition(":")
    if not source:  # a function in hand
        source, name = description.module, description.name
        if "<lambda>" in name:
            return [], ""
        if "<" in name or source in ("", "__main__"):
            return [], name.rpartition(".")[2]
    first, dot, rest = name.partition(".")
    if not source.lower().endswith(".py"):
        return [f"from {source} import {first}"], name
    from aporia.frontends.python.guest.importing import root_and_name

    file = Path(folder, source).expanduser()
    root, module = root_and_name(str(file))
    path = [] if Path(root) == Path.cwd() else [f"import sys; sys.path.insert(0, {shown_path(root)!r})"]
    if all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        return [*path, f"from {module} import {first}"], name
    return [*path, "import runpy"], f"runpy.run_path({shown_path(str(file))!r})[{first!r}]{dot}{rest}"
