"""A model with `output`s as the contract of a function."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import partial
from pathlib import Path

from aporia.analysis.real.binding import Binding, absolute_texts, fitted
from aporia.analysis.real.loaded import LoadedFunction
from aporia.execute.executor import Checkpoint, keep_going
from aporia.frontends.contracts import parameter_of
from aporia.frontends.functions import FunctionLanguage, FunctionOptions
from aporia.frontends.languages import MODULES, function_language_of
from aporia.frontends.real import Description, RealFunction, Refused, SourceFiles
from aporia.frontends.seam import LoadedModel
from aporia.ir.model import Model
from aporia.outside.answers import ProgramFailed
from aporia.outside.code import Function, NamedFunction
from aporia.records import record
from aporia.source.diagnostics import Diagnostic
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
    language: FunctionLanguage = MODULES
    if isinstance(code, NamedFunction):
        options = FunctionOptions(code.interpreter, code.lift, code.reference, code.timeout_ms, folder=code.folder)
        options = replace(options, setup=code.setup)
        language = function_language_of(code.target.rpartition(":")[0]) or MODULES
        real = language.function(language.host("", replace(options, texts=texts or {})), code.target, options)
    else:
        real, options = MODULES.in_hand(code.function), FunctionOptions(lift=code.lift)
    real = replace(real, inputs=loaded.model.inputs, precision=loaded.model.precision, vectorised=code.vectorised)
    module, _, name = real.target.rpartition(":")
    terms, files = _ModelTerms(loaded.model, ranges, loaded.diagnostics), SourceFiles(loaded.sources)
    reload = partial(_attached_again, loaded, code, dict(ranges))
    binding = Binding(language, real, Description(module, name), terms, files, options, reload, checkpoint)
    try:
        binding = replace(binding, description=real.describe(checkpoint))
        units = {each.name: loaded.model.units[each.register] for each in loaded.model.outputs}
        real = replace(_with_parameters(real, binding.description), output_units=units)
        # Code that was asked to be a black box may be costly, and gets no trial call beyond its budget.
        real = fitted(real, terms, checkpoint, may_call=binding.options.lift)
        return replace(binding, real=real).loaded()
    except ProgramFailed as failure:
        imported = _files_behind(code, failure)
        real.close()
        failing = replace(binding, real=replace(real, failure=str(failure))).black_box(str(failure))
        return replace(failing, imported=(*failing.imported, *imported))


def _files_behind(code: NamedFunction | Function, failure: ProgramFailed) -> Sequence[str]:
    """Those in which the failure may be mended. Code that hung or crashed is not started again to be asked."""
    if isinstance(failure, Refused) and failure.trail:
        return failure.trail.files
    if not isinstance(code, NamedFunction):
        return []
    source = code.target.rpartition(":")[0]
    file = source if function_language_of(source) else source.replace(".", "/") + ".py"
    return [str(Path(code.folder or ".", file).absolute())]


@record
class _ModelTerms:
    draft: Model
    narrowing: Ranges
    remarks: Sequence[Diagnostic]
    declares_outputs: bool = True
    library_texts: Mapping[str, str] = field(default_factory=dict)  # a model has loaded its own

    def whole(self, returned: Sequence[str]) -> Model:
        return self.draft


def _attached_again(
    model: LoadedModel, code: NamedFunction | Function, ranges: Ranges, sources: Sources
) -> LoadedModel:
    return attach(model.reloaded(sources), code, ranges, texts=absolute_texts(sources))


def _with_parameters(real: RealFunction, description: Description) -> RealFunction:
    """A function whose parameters are positional only gets the inputs in declared order, whatever their names."""
    parameters = description.parameters
    if parameters is None:
        return real
    given = list(dict.fromkeys(spec.whole_name for spec in real.inputs))
    names = [each.name for each in parameters if not each.kind.startswith("var_")]
    is_in_order = any(each.kind == "positional_only" for each in parameters) and len(given) <= len(names)
    passed = names[: len(given)] if is_in_order else given
    unknown = [name for name in passed if parameter_of(name) not in names]
    missing = [each.name for each in parameters if each.required and each.name not in map(parameter_of, passed)]
    if missing or (unknown and not any(each.kind == "var_keyword" for each in parameters)):
        # Left to the first call, this would be a `raised` finding over the whole domain.
        why = f"it also needs {', '.join(missing)}" if not unknown else f"it has no parameter {unknown[0]}"
        raise ProgramFailed(f"the function does not take the model's inputs ({', '.join(given)}): {why}")
    return replace(real, passed_as=tuple(passed))
