"""Loads the functions of one Python file or module, which share an interpreter."""

import os
from collections.abc import Iterator

from aporia.analysis.outside.hosts import Interpreter, Refused
from aporia.analysis.python.loaded import LoadedFunction
from aporia.analysis.python.options import PythonOptions
from aporia.frontends.python.checking import check_python
from aporia.frontends.python.contracts import read_contracts
from aporia.frontends.python.reading import read_python
from aporia.source.diagnostics import error
from aporia.source.sources import ModelError
from aporia.source.spans import NOWHERE


def load_functions(
    host: Interpreter, source: str, name: str, options: PythonOptions
) -> Iterator[LoadedFunction | ModelError]:
    """The named one, or each that has a contract. One that cannot be used does not stop the others."""
    try:
        names, problems = ([name], []) if name else _with_contracts(source, host, options)
        yield from problems
        for each in names:
            try:
                yield _load(host, source, each, options)
            except ModelError as failure:
                yield failure
    except ModelError as failure:
        yield failure


def only_function(source: str, name: str, options: PythonOptions) -> LoadedFunction:
    """Raises `ModelError` unless it is named, or the file has one contract."""
    host = host_for(source, options)
    names, problems = ([name], []) if name else _with_contracts(source, host, options)
    if len(names) > 1:
        message = f"it has contracts for {', '.join(names)}; name one, as in {source}:{names[0]}"
        raise ModelError([error("contract", message, NOWHERE)], "", source)
    if problems:
        raise problems[0]
    return _load(host, source, names[0], options)


def host_for(source: str, options: PythonOptions) -> Interpreter:
    return options.interpreter_near(source if source.lower().endswith(".py") else options.folder or ".")


def _load(host: Interpreter, source: str, name: str, options: PythonOptions) -> LoadedFunction:
    from aporia.analysis.python.functions import FunctionLoader

    return FunctionLoader(host, f"{source}:{name}", options).function()


def _with_contracts(file: str, host: Interpreter, options: PythonOptions) -> tuple[list[str], list[ModelError]]:
    """Raises `ModelError` if there is none, or if the file cannot be imported."""
    from aporia.analysis.python.functions import import_error

    text = options.texts.get(os.path.abspath(file)) or read_python(file)  # noqa: PTH100
    found = read_contracts(text)
    problems = [ModelError(found.strays, text, file)] * bool(found.strays)
    problems += [ModelError(each.diagnostics(), text, file) for each in found.contracts if each.definition.is_nested]
    names = [each.definition.name for each in found.contracts if not each.definition.is_nested]
    try:
        host.load(file)
        if "Annotated" in text or "Field(" in text:
            names += host.ask({"do": "annotated", "source": file})["functions"]
    except Refused as failure:
        raise import_error(failure, file) from None
    if not (names or problems):
        message = (
            "it has no contract: write `# aporia: input x in [0, 1]` above a `def`, "
            f"or name a function as in `{file}:f --range x=0,1`, or try `aporia scan {file}`"
        )
        check_python(text, file)  # units that are only annotated give nothing to run, but may be wrong
        raise ModelError([error("contract", message, NOWHERE)], "", file)
    return list(dict.fromkeys(names)), problems
