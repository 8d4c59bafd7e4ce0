"""A model with `output`s as the contract of a Python function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from aporia.analysis.outside.hosts import InProcess, Interpreter, find_interpreter
from aporia.analysis.outside.real import RealFunction, call_of
from aporia.analysis.python.binding import Binding
from aporia.analysis.python.callers import PythonCallers
from aporia.analysis.python.functions import contract_binding
from aporia.analysis.python.loaded import Description, Files, LoadedFunction
from aporia.analysis.python.options import PythonOptions
from aporia.execute.executor import Checkpoint, keep_going
from aporia.frontends.callers import Callers
from aporia.frontends.python.front_end import PythonLanguage
from aporia.frontends.seam import FrontEnd, LoadedModel
from aporia.outside.answers import ProgramFailed
from aporia.outside.code import Function, NamedFunction
from aporia.source.sources import Sources

Ranges = Mapping[str, tuple[float, float]]


def attach(
    loaded: LoadedModel,
    code: NamedFunction | Function,
    ranges: Ranges,
    checkpoint: Checkpoint = keep_going,
    texts: Mapping[str, str] | None = None,
) -> LoadedFunction:
    """If the function cannot be used, it is a black box that fails when it is called. Raises `SettingsError`."""
    model = loaded.model
    call = call_of(model.inputs, model.precision) | {"vectorised": code.vectorised}
    if isinstance(code, NamedFunction):
        host = Interpreter(find_interpreter(code.interpreter, code.folder), code.folder, texts)
        real = RealFunction(host, code.target, call=call, timeout_ms=code.timeout_ms)
        options = PythonOptions(lift=code.lift, reference=code.reference)
    else:
        real, options = RealFunction(InProcess(code.function), call=call), PythonOptions(lift=code.lift)
    module, _, name = real.target.rpartition(":")
    front_end = _Attached(loaded.front_end, code, dict(ranges))
    binding = Binding(
        real,
        {"module": module, "name": name, "file": ""},
        Files(loaded.sources),
        front_end,
        options,
        model,
        ranges,
        lambda _: model,
        checkpoint,
        loaded.diagnostics,
        declares_outputs=True,
    )
    try:
        binding = replace(binding, description=real.ask("describe", checkpoint))
        return replace(binding, real=_fitted(real, binding.description)).loaded()
    except ProgramFailed as failure:
        real.close()
        return replace(binding, real=replace(real, failure=str(failure))).black_box(str(failure))


def _fitted(real: RealFunction, description: Description) -> RealFunction:
    """A function whose parameters are positional only gets the inputs in declared order, whatever their names."""
    inputs, parameters = real.call["inputs"], description["parameters"]
    if parameters is None:
        return real
    given = [spec["name"] for spec in inputs]
    names = [each["name"] for each in parameters if not each["kind"].startswith("var_")]
    is_in_order = any(each["kind"] == "positional_only" for each in parameters) and len(given) <= len(names)
    passed = names[: len(given)] if is_in_order else given
    unknown = [name for name in passed if name not in names]
    missing = [each["name"] for each in parameters if each["required"] and each["name"] not in passed]
    if missing or (unknown and not any(each["kind"] == "var_keyword" for each in parameters)):
        # Left to the first call, this would be a `raised` finding over the whole domain.
        why = f"it also needs {', '.join(missing)}" if not unknown else f"it has no parameter {unknown[0]}"
        raise ProgramFailed(f"the function does not take the model's inputs ({', '.join(given)}): {why}")
    return real.calling(inputs=[spec | {"name": name} for spec, name in zip(inputs, passed, strict=True)])


@dataclass(frozen=True)
class _Attached(PythonLanguage):
    language: FrontEnd  # of the model
    code: NamedFunction | Function
    ranges: Ranges

    def load(self, sources: Sources) -> LoadedModel:
        texts = {str(Path(sources.path_of(file)).absolute()): text for file, text in sources.others.items()}
        return attach(self.language.load(sources), self.code, self.ranges, texts=texts)

    def callers(self, loaded: LoadedModel) -> Callers:
        return PythonCallers(loaded, contract_binding)
