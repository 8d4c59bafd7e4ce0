"""The child that imports a `NamedFunction` and calls it: the other end of `HostedSimulator`."""

import importlib
import importlib.util
import json
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from aporia.execute.executor import keep_going
from aporia.execute.external.answers import Answer, Names, ProgramFailed, json_line, write_answer
from aporia.execute.external.function import FunctionSimulator, describe
from aporia.workers.children import claim_standard_streams


def main(target: str, inputs: list[str], outputs: list[str], vectorised: bool) -> None:
    requests, answers = claim_standard_streams()
    sys.stdout = sys.stderr  # which is not held back in a buffer
    sys.argv[:] = [target]  # for a module that reads its arguments on import

    def say(line: bytes) -> None:
        answers.write(line)
        answers.flush()

    try:
        simulator = FunctionSimulator(_load(target), Names(tuple(inputs), tuple(outputs)), vectorised)
        say(write_answer(Answer()))
        for request in requests:
            say(b"".join(map(write_answer, simulator.evaluate(json.loads(request)["rows"], keep_going))))
    except ProgramFailed as error:
        say(json_line({"failed": str(error).removeprefix("the function ")}))


def _load(target: str) -> Callable[..., Any]:
    source, _, name = target.rpartition(":")
    try:
        function = reduce(getattr, name.split("."), _import(source))
    except Exception as error:
        is_ours = isinstance(error, AttributeError) and error.name in name.split(".")
        raise ProgramFailed(
            f"{target} could not be loaded: {error if is_ours else describe(error, __file__)}"
        ) from None
    if not callable(function):
        raise ProgramFailed(f"{target} is a {type(function).__name__}, which cannot be called")
    return function


def _import(source: str) -> ModuleType:
    """A module as `python -m` would find it; a file with its neighbours importable, as a script has them."""
    if not source.endswith(".py"):
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(source)
    file = Path(source).expanduser().resolve(strict=False)
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    sys.path.insert(0, str(file.parent))
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)
    spec.loader.exec_module(module)
    return module


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
