"""What there is to scan: the modules under each path or package, and their public functions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from aporia.analysis.outside.hosts import Interpreter, Refused
from aporia.analysis.targets import split_target
from aporia.execute.external.answers import Checkpoint
from aporia.source.diagnostics import error
from aporia.source.sources import ModelError
from aporia.source.spans import NOWHERE


@dataclass(frozen=True)
class Module:
    source: str  # its dotted name, or its file
    file: str
    function: str = ""  # if only this one is asked for


def find_modules(host: Interpreter, targets: Iterable[str]) -> list[Module]:
    """A package comes before what is in it. Raises `ModelError` for a target that has none."""
    modules: list[Module] = []
    for source, name in map(split_target, targets):
        try:
            found = [
                Module(each, file, name) for each, file in host.ask({"do": "modules", "source": source})["modules"]
            ]
        except Refused as failure:
            raise ModelError([error("import", str(failure), NOWHERE)], "", source) from None
        if not found:
            raise ModelError([error("unreadable", "it holds no Python module", NOWHERE)], "", source)
        found.sort(key=lambda each: [part * (part != "__init__.py") for part in Path(each.file).parts])
        modules += found[:1] if name else found
    return list(dict.fromkeys(modules))


def list_functions(
    host: Interpreter, modules: list[Module], checkpoint: Checkpoint, on_module: Callable[[int], None]
) -> tuple[list[str], dict[str, str]]:
    """Each as a target; and why each module that has none could not be imported."""
    targets, failures, lost = [], {}, list[Path]()
    for done, module in enumerate(modules):
        on_module(done)
        if any(Path(module.file).is_relative_to(package) for package in lost):
            continue
        try:
            host.load(module.source, checkpoint)
            names = host.ask({"do": "functions", "source": module.source}, checkpoint=checkpoint)["functions"]
        except Refused as failure:
            failures[module.source] = str(failure)
            lost += [Path(module.file).parent] * module.file.endswith("__init__.py")
            continue
        targets += [f"{module.source}:{name}" for name in ([module.function] if module.function else names)]
    return list(dict.fromkeys(targets)), failures
