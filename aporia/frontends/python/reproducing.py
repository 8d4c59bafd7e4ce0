"""A line of Python that calls the real function at a point."""

import ast
import builtins
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from aporia.frontends.python.guest.steps import FUNCTION, NOTEBOOK_SUFFIX, OBJECT_IN_HAND, variable_of
from aporia.frontends.real import Argument, Description, RealFunction
from aporia.ir.formats import FORMATS
from aporia.outside.answers import Row
from aporia.source.files import shown_path


def reproduction(
    real: RealFunction, call: Mapping[str, Any], folder: str, description: Description, row: Row, summed: str = ""
) -> str:
    """`call` is as the guest takes it. Empty if the function or an argument cannot be written down.

    With `summed`, the code of a sum over `result`, the line prints the framework's gradient of that.
    """
    values, preparation = map(FORMATS[real.precision].shortest, row), call["preparation"]
    given = {spec["name"]: _input(spec, values, real, _is_tensor(spec, preparation)) for spec in call["inputs"]}
    given |= {name: _without_comment(argument) for name, argument in real.arguments.items()}
    source, name = _place_of(real.target, description)
    if not (name and all(given.values())):
        return ""
    varied = [spec["name"] for spec in call["inputs"] if summed and _is_tensor(spec, preparation) and not spec["whole"]]
    names = {variable_of(each): each.replace(".", "_") for each in varied}
    statements, codes = _inlined(preparation["steps"], {variable_of(each): code for each, code in given.items()}, names)
    arguments = {each: codes[variable_of(each)] for each in (*given, *preparation["made"]) if "." not in each}
    callee = f"{name}({{}})"
    if preparation["member"]:
        owner = arguments.pop(preparation["object_parameter"])
        callee = (owner if _is_primary(owner) else f"({owner})") + preparation["member"]
    in_order = list(arguments)
    if description.parameters:
        in_order = [each.name for each in description.parameters if each.kind == "positional_only"]
    spread = next((each.name for each in description.parameters or () if each.kind == "var_positional"), "")
    if spread in arguments:
        in_order = [each.name for each in description.parameters or () if "positional" in each.kind]
        arguments[spread] = f"*{arguments[spread]}"
    written = [arguments[each] for each in in_order if each in arguments]
    written += [f"{each}={code}" for each, code in arguments.items() if each not in in_order]
    if callee.endswith("({})"):
        callee = f"{callee.removesuffix('({})')}({', '.join(written)})"
    statements = _printing(statements, callee, summed, list(names.values()), preparation["framework"])
    line = "; ".join(filter(None, [preparation["seeding"], *statements])).replace(FUNCTION, name)
    if OBJECT_IN_HAND in line or not all(map(_works_outside, real.setup)):
        return ""
    imports = [*preparation["imports"], *(["import numpy as np"] if re.search(r"\bnp\.", line) else [])]
    needed = _free_names("; ".join([*real.setup, *imports, line]))
    needed = [each for each in needed if each == name.partition(".")[0] or not hasattr(builtins, each)]
    return "; ".join([*imports, *_way_to(source, folder, needed), *real.setup, line])


def _is_tensor(spec: Mapping[str, Any], preparation: Mapping[str, Any]) -> bool:
    framework = preparation["framework"]
    return any(step.startswith(f"{variable_of(spec['name'])} = {framework}.") for step in preparation["steps"])


def _printing(statements: list[str], call: str, summed: str, varied: list[str], framework: str) -> list[str]:
    """The statements that print the result, or its gradient. The first of `statements` assign the `varied` names."""
    if not summed:
        return [*statements, f"print({call})"]
    total = summed.replace("result", call) if summed.count("result") == 1 else f"(lambda result: {summed})({call})"
    inputs, others, listed = statements[: len(varied)], statements[len(varied) :], ", ".join(varied)
    if framework == "torch":
        gradient = f"torch.autograd.grad({total}, [{listed}], allow_unused=True)"
        return [*(f"{each}.requires_grad_()" for each in inputs), *others, f"print({gradient})"]
    places = f", {tuple(range(len(varied)))}" if varied[1:] else ""
    # A lambda cannot assign to an attribute.
    return [*statements, f"print({call})" if others else f"print(jax.grad(lambda {listed}: {total}{places})({listed}))"]


def _without_comment(argument: Argument) -> str:
    if not argument.get("is_expression"):
        return str(argument["code"])
    return ast.unparse(ast.parse(argument["code"], mode="eval"))


def _inlined(steps: Sequence[str], codes: dict[str, str], names: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The steps that must stay statements, and the code of each variable after them. Some variables get `names`."""
    statements = []

    def filled(code: str) -> str:
        return re.sub(r"\b__\w+", lambda match: codes.get(match[0], match[0]), code)

    for step in steps:
        target, _, code = step.partition(" = ")
        variable = re.split(r"\W", target)[0]
        if target in names:
            statements.append(f"{names[target]} = {filled(code)}")
            codes[target] = names[target]
            continue
        if target == variable:
            codes[variable] = filled(code)
            continue
        if not codes[variable].startswith("the_"):
            statements.append(f"the_{variable.strip('_')} = {codes[variable]}")
            codes[variable] = f"the_{variable.strip('_')}"
        statements.append(filled(step))
    return statements, codes


def _works_outside(setup: str) -> bool:
    """Whether it does the same on one line outside the module, as it does unless it assigns to one of its names."""
    statements = ast.parse(setup).body
    is_simple = all(isinstance(each, ast.Expr | ast.Import | ast.ImportFrom | ast.Assign) for each in statements)
    names = (node for each in statements for node in ast.walk(each) if isinstance(node, ast.Name))
    return is_simple and "#" not in setup and not any(isinstance(node.ctx, ast.Store) for node in names)


def _is_primary(code: str) -> bool:
    return isinstance(ast.parse(code, mode="eval").body, ast.Name | ast.Attribute | ast.Call | ast.Subscript)


def _free_names(code: str) -> list[str]:
    """Those that the code takes from the function's module."""
    nodes = list(ast.walk(ast.parse(code)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    bound |= {(node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return sorted({node.id for node in names} - bound)


class _Written(str):
    """Code inside a list. The `repr` of a complex number loses the sign of a zero when it is read back."""

    def __repr__(self) -> str:
        return str(self)


def _input(spec: Mapping[str, Any], values: Iterator[float], real: RealFunction, is_tensor: bool) -> str:
    def nested(shape: Sequence[int]) -> Any:
        if not shape and spec["complex"]:
            return _Written(f"complex({next(values)!r}, {next(values)!r})")
        if not shape:
            return int(next(values)) if spec["whole"] else next(values)
        return (tuple if spec["container"] == "tuple" else list)(nested(shape[1:]) for _ in range(shape[0]))

    value = nested(spec["shape"])
    if is_tensor and not real.vectorised:
        return repr(value)
    is_float = not (spec["whole"] or spec["complex"])
    kind = "" if not is_float else {"f32": "np.float32", "f16": "np.float16"}.get(real.precision, "")
    if real.vectorised or (spec["shape"] and spec["container"] == "array"):
        return f"np.array({[value] if real.vectorised else value}{kind and f', {kind}'})"
    return f"{kind}({value})" if kind else repr(value)


def _place_of(target: str, description: Description) -> tuple[str, str]:
    """The file or module to import it from, if any, and what it is then called."""
    source, _, name = target.rpartition(":")
    if source:
        return source, name.removesuffix(".__init__")
    source, name = description.module, description.name  # a function in hand
    if "<lambda>" in name:
        return "", ""
    return ("", name.rpartition(".")[2]) if "<" in name or source in ("", "__main__") else (source, name)


def _way_to(source: str, folder: str, names: Sequence[str]) -> list[str]:
    """The statements that make these names of a module reachable from the current folder."""
    if not source or source.endswith(NOTEBOOK_SUFFIX):
        return []
    if not source.lower().endswith(".py"):
        return _imports(source, names)
    from aporia.frontends.python.guest.importing import root_and_name

    file = Path(folder, source).expanduser()
    root, module = root_and_name(str(file))
    path = [] if Path(root) == Path.cwd() else [f"import sys; sys.path.insert(0, {shown_path(root)!r})"]
    if all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        return [*path, *_imports(module, names)]
    return [*path, "import runpy", f"globals().update(runpy.run_path({shown_path(str(file))!r}))"]


def _imports(module: str, names: Sequence[str]) -> list[str]:
    package = module.partition(".")[0]
    own = [name for name in names if name != package or "." not in module]
    return [*([f"import {package}"] if own != list(names) else []), f"from {module} import {', '.join(own)}"]
