"""What there is to scan: the modules under each path or package, their functions, and real calls of those."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from aporia.analysis.changes import Changes
from aporia.errors import SettingsError
from aporia.frontends.languages import MODULES, split_target
from aporia.frontends.python.guest import recording
from aporia.frontends.python.hosts import Interpreter
from aporia.frontends.real import Refused
from aporia.outside.answers import Checkpoint
from aporia.outside.code import Program
from aporia.records import record
from aporia.source.diagnostics import error
from aporia.source.sources import ModelError
from aporia.source.spans import NOWHERE


@record
class Module:
    source: str  # its dotted name, or its file
    file: str
    function: str = ""  # if only this one is asked for


@record
class Listing:
    targets: list[str]  # the functions to scan
    private: list[str]
    unimported: dict[str, str]  # why, by module


def find_modules(host: Interpreter, targets: Iterable[str]) -> list[Module]:
    """A package comes before what is in it. Raises `ModelError` for a target that has none."""
    modules: list[Module] = []
    for source, name in map(split_target, targets):
        try:
            listed = host.ask({"do": "modules", "source": source})["modules"]
        except Refused as failure:
            raise ModelError([error("import", str(failure), NOWHERE)], "", source) from None
        found = [Module(each, file, name) for each, file in listed]
        if not found:
            raise ModelError([error("unreadable", "it holds no Python module", NOWHERE)], "", source)
        found.sort(key=lambda each: ["" if part == "__init__.py" else part for part in Path(each.file).parts])
        modules += found[:1] if name else found
    return list(dict.fromkeys(modules))


def list_functions(
    host: Interpreter, modules: list[Module], checkpoint: Checkpoint, on_module: Callable[[int], None]
) -> Listing:
    targets, private, failures, broken_packages = [], [], {}, list[Path]()
    for done, module in enumerate(modules):
        on_module(done)
        if any(Path(module.file).is_relative_to(package) for package in broken_packages):
            continue
        try:
            host.load(module.source, checkpoint)
            found = host.ask({"do": "functions", "source": module.source}, checkpoint=checkpoint)
        except Refused as failure:
            failures[module.source] = str(failure)
            if module.file.endswith("__init__.py"):
                broken_packages.append(Path(module.file).parent)
            continue
        names = found["functions"]
        if module.function:  # a class stands for its methods
            names = [name for name in names if name.startswith(f"{module.function}.")] or [module.function]
        else:
            private += [f"{found['module']}:{name}" for name in found["private"]]
        targets += [f"{module.source}:{name}" for name in names]
    return Listing(list(dict.fromkeys(targets)), private, failures)


def newly_broken(host: Interpreter, modules: list[Module], listing: Listing, changes: Changes) -> list[str]:
    """Those that cannot be imported, unless they are unedited and could not be at the revision either."""
    broken = []
    with host.with_texts(changes.in_language(MODULES)) as earlier:
        for module in (each for each in modules if each.source in listing.unimported):
            with suppress(Refused):
                # The files that are no source cannot be put back, so only a missing package is then excused.
                is_excusable = not changes.others or "ModuleNotFoundError" in listing.unimported[module.source]
                if is_excusable and os.path.realpath(module.file) not in changes.earlier:
                    earlier.load(module.source)
                broken.append(module.source)
    return broken


def record_calls(command: str, interpreter: str, files: Iterable[str], folder: Path) -> int:
    """Runs the command of `--calls`, with each Python process that it starts recording calls into `folder`.

    Gives its exit status; what it prints goes to standard error. Raises `SettingsError`.
    """
    shutil.copy(recording.__file__, folder / "sitecustomize.py")
    (folder / "files.txt").write_text("\n".join(map(os.path.realpath, files)), encoding="utf-8")
    # `python` and `pytest` are then those of the interpreter that is to read the recording.
    firsts = {"PYTHONPATH": str(folder), "PATH": str(Path(interpreter).parent)}
    paths = {name: os.pathsep.join(filter(None, [first, os.environ.get(name)])) for name, first in firsts.items()}
    try:
        return subprocess.call(Program(command).arguments, env=os.environ | paths, stdout=sys.__stderr__)
    except OSError as error:
        raise SettingsError(f"the command of --calls could not be started: {error.strerror}: {command}") from None
