"""A function as a model. Its contract is gathered from its comments, its parameters' types and the flags."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from aporia.analysis.real.binding import Binding, absolute_texts, fitted
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.real.terms import FunctionTerms
from aporia.analysis.settings import LEAST_STAGE_SECONDS
from aporia.evidence.space import Space
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Cancelled, Checkpoint, keep_going
from aporia.frontends.callers import Callers
from aporia.frontends.contracts import allowed_throughout, contract_at, strays_about
from aporia.frontends.functions import FunctionLanguage, FunctionOptions
from aporia.frontends.real import Argument, Description, Host, ImportTrail, Misfit, RealFunction, Refused, SourceFiles
from aporia.frontends.seam import LoadedModel
from aporia.ir.model import Model
from aporia.outside.answers import ProgramFailed, Row
from aporia.records import record
from aporia.source.diagnostics import error
from aporia.source.files import as_saved, read_source, shown_path
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import NOWHERE, Span

# A repair is tried at this many points of each other contract that reaches it.
_POINTS_OF_A_CONTRACT = 64


class NoContract(ModelError):
    """The function has no contract, and the flags do not make up for it. A scan may guess one."""

    def __init__(self, failure: ModelError, target: str) -> None:
        super().__init__(failure.diagnostics, failure.text, failure.path)
        self.target = target


class NotImported(ModelError):
    """The function's file could not be imported or built."""

    trail: ImportTrail | None = None


def load_functions(
    language: FunctionLanguage, host: Host, source: str, name: str, options: FunctionOptions
) -> Iterator[LoadedFunction | ModelError]:
    """The named one, or each that has a contract. One that cannot be used does not stop the others."""
    try:
        names, problems = _chosen(language, host, source, name, options)
    except ModelError as failure:
        names, problems = [], [failure]
    yield from problems
    for each in names:
        try:
            yield FunctionLoader(language, language.function(host, f"{source}:{each}", options), options).function()
        except ModelError as failure:
            yield failure


def only_function(language: FunctionLanguage, source: str, name: str, options: FunctionOptions) -> LoadedFunction:
    """Raises `ModelError` unless it is named, or the file has one contract."""
    host = language.host(source, options)
    names, problems = _chosen(language, host, source, name, options)
    if len(names) > 1:
        message = f"it has contracts for {', '.join(names)}; name one, as in {source}:{names[0]}"
        raise ModelError([error("contract", message, NOWHERE)], "", source)
    if problems:
        raise problems[0]
    return FunctionLoader(language, language.function(host, f"{source}:{names[0]}", options), options).function()


def callers_of(loaded: LoadedModel) -> Callers | None:
    """None unless the model stands for a function that can really be called. Close it after use."""
    if isinstance(loaded, LoadedFunction) and isinstance(loaded.language, FunctionLanguage):
        return loaded.language.callers(loaded.real, loaded.sources, partial(_sampled, loaded.language), _exact)
    return None


@record
class FunctionLoader:
    language: FunctionLanguage
    real: RealFunction
    options: FunctionOptions
    # As first inferred. An edited text keeps them, though a repair's constants may hide them from the inference.
    result_units: Mapping[str, str] | None = None

    def function(self, checkpoint: Checkpoint = keep_going) -> LoadedFunction:
        """Raises `ModelError`, or `SettingsError`."""
        try:
            try:
                binding = self.binding(checkpoint)
            except ModelError as failure:
                if self.real.target and not self.has_contract(self.description(checkpoint)):
                    raise NoContract(failure, self.real.target) from None
                raise
            return self.finished(self._loaded_in_time(binding))
        except ProgramFailed as failure:
            raise import_error(failure, self.real.target) from None

    def description(self, checkpoint: Checkpoint) -> Description:
        """Under the name that it was asked for by, if that is where it is defined. Raises `ProgramFailed`."""
        description = self.real.describe(checkpoint)
        source, _, name = self.real.target.rpartition(":")
        is_at_home = source == description.module or os.path.realpath(source) == description.file
        return replace(description, name=name) if is_at_home else description

    def has_contract(self, description: Description) -> bool:
        contract = contract_at(self.language.outline(description.text), description.line, description.name)
        return bool(contract.lines or description.has_ranges)

    def binding(self, checkpoint: Checkpoint) -> Binding:
        description = self.description(checkpoint)
        sources = self._sources(description)
        contract = contract_at(self.language.outline(sources.text), description.line, description.name)
        contract = contract.with_rules(self.options.rules).with_precision(
            description.precision or self.options.precision
        )
        real = replace(self.real, setup=tuple(code for code, _ in contract.setup))
        if contract.setup and not contract.bad_code():
            try:
                real.describe(checkpoint)
            except Refused as refusal:
                raise _contract_error(refusal, contract.setup[0][1], sources) from None

        def argument_of(code: str) -> Argument:
            return real.evaluated(self.language.argument(code), checkpoint)

        flagged = {name: real.evaluated(each, checkpoint) for name, each in self.options.arguments.items()}
        options = replace(self.options, arguments=flagged)
        terms = FunctionTerms(argument_of, contract, description, options, sources)
        real = replace(real, inputs=terms.draft.inputs, precision=terms.draft.precision, arguments=terms.arguments)
        try:
            real = fitted(replace(real, output_units=terms.output_units()), terms, checkpoint)
        except Misfit as misfit:
            raise _contract_error(misfit, contract.definition.span, sources) from None
        if real.precision != terms.draft.precision:  # the function takes nothing wider
            terms = FunctionTerms(argument_of, contract.with_precision(real.precision), description, options, sources)
            real = replace(real, inputs=terms.draft.inputs, precision=terms.draft.precision)
        files = SourceFiles(sources, description.file)
        return Binding(self.language, real, description, terms, files, self.options, self._reloaded, checkpoint)

    def finished(self, loaded: LoadedFunction) -> LoadedFunction:
        """With what only its text says: the findings that it accepts throughout, and its units."""
        outline, about = self.language.outline(loaded.text), loaded.description
        definition = outline.definition_below(about.line) if about.line else None
        name = definition.name if definition else about.name
        loaded = replace(loaded, allowed_throughout=allowed_throughout(outline, about.line))
        plain = {own: each["shown"] for own, each in loaded.real.arguments.items() if not each.get("is_expression")}
        loaded = self.language.with_units(loaded, name, plain, self.result_units)
        result_units = {each.name: loaded.model.units[each.register] for each in loaded.model.results}
        return replace(loaded, reload=replace(self, result_units=result_units)._reloaded)

    def _loaded_in_time(self, binding: Binding) -> LoadedFunction:
        seconds = max(self.options.time or math.inf, LEAST_STAGE_SECONDS)
        deadline = time.monotonic() + seconds

        def checkpoint() -> None:
            binding.checkpoint()
            if time.monotonic() > deadline:
                raise Cancelled

        try:
            return replace(binding, checkpoint=checkpoint).loaded()
        except Cancelled:
            binding.checkpoint()  # which raises if it was not for want of time
        message = f"`{binding.description.name}` was not lifted and compared in {seconds:g} s: give a longer --time"
        raise ModelError([error("import", message, NOWHERE)], "", binding.files.sources.path)

    def _reloaded(self, sources: Sources) -> LoadedModel:
        texts = absolute_texts(sources)
        try:
            real = self.real.with_texts(texts)
        except Refused as refusal:
            raise import_error(refusal, self.real.target) from None
        return replace(self, real=real, options=replace(self.options, texts={**self.options.texts, **texts})).function()

    def _sources(self, description: Description) -> Sources:
        file, source = description.file, self.real.target.rpartition(":")[0]
        if not file:
            return Sources("", self.real.target or description.name)
        given = {os.path.realpath(name): text for name, text in self.options.texts.items()}
        text = given.get(os.path.realpath(file)) or as_saved(file, description.text)
        is_as_typed = os.path.realpath(source) == os.path.realpath(file)
        return Sources(text.removeprefix("\ufeff"), source if is_as_typed else shown_path(file))


def _sampled(
    language: FunctionLanguage, real: RealFunction, texts: Mapping[str, str], checkpoint: Checkpoint
) -> tuple[RealFunction, list[Row]]:
    real = FunctionLoader(language, real, FunctionOptions(texts=texts)).binding(checkpoint).real
    shares = np.random.default_rng(0).random((_POINTS_OF_A_CONTRACT, len(real.inputs)))
    shares[0], shares[1] = 0.0, 1.0
    return real, Space(real.inputs, real.precision).points_at(shares).tolist()


def _exact(model: Model, rows: Sequence[Row], checkpoint: Checkpoint) -> list[list[float]]:
    values: list[list[float]] = ExactReference(model, checkpoint=checkpoint).evaluate(np.array(rows)).value.tolist()
    return values


def _chosen(
    language: FunctionLanguage, host: Host, source: str, name: str, options: FunctionOptions
) -> tuple[list[str], list[ModelError]]:
    """The named function, or else each that has a contract.

    Raises `ModelError` if a statement that was meant for the named one is misplaced, as it would else go unchecked.
    """
    if not name:
        return _with_contracts(language, host, source, options)
    with suppress(OSError):
        if Path(source).is_file() and b"aporia:" in Path(source).read_bytes():
            text = _text_of(language, source, options)
            if strays := strays_about(language.outline(text), name, language.contracts(text).strays):
                raise ModelError(strays, text, source)
    return [name], []


def _text_of(language: FunctionLanguage, file: str, options: FunctionOptions) -> str:
    return options.texts.get(os.path.abspath(file)) or language.read(file)  # noqa: PTH100


def _with_contracts(
    language: FunctionLanguage, host: Host, file: str, options: FunctionOptions
) -> tuple[list[str], list[ModelError]]:
    """Raises `ModelError` if there is none, or if the file cannot be imported."""
    text = _text_of(language, file, options)
    found = language.contracts(text)
    problems = [ModelError(found.strays, text, file)] if found.strays else []
    problems += [ModelError(each.diagnostics(), text, file) for each in found.contracts if each.definition.is_nested]
    definitions = [each.definition for each in found.contracts if not each.definition.is_nested]
    try:
        skipped = language.skipped_lines(host) if definitions else []
        names = [each.name for each in definitions if not any(each.span.line in lines for lines in skipped)]
        names += language.prepare(host, file, text)
    except ProgramFailed as failure:
        raise import_error(failure, file) from None
    if definitions and not names:
        message = "each contract stands in an `#if` arm that these flags leave out: choose the arm with --cflags -DNAME"
        problems.append(ModelError([error("contract", message, definitions[0].span)], text, file))
    if not (names or problems):
        language.check(file, "")  # units that are only annotated give nothing to run, but may be wrong
        outline = language.outline(text)
        message = (
            f"it has no contract: write `{outline.opener} aporia: input x in [0, 1]` above a {outline.header}, "
            f"or name a function as in `{file}:f --range x=0,1`, or try `aporia scan {file}`"
        )
        raise ModelError([error("contract", message, NOWHERE)], "", file)
    return list(dict.fromkeys(names)), problems


def _contract_error(refusal: Refused, span: Span, sources: Sources) -> ModelError:
    return ModelError([error("contract", str(refusal), span)], sources.text, sources.path)


def import_error(failure: ProgramFailed, target: str) -> NotImported:
    """At the line that failed, if there is one to show."""
    found = NotImported([error("import", str(failure), NOWHERE)], "", target or "the function")
    if not isinstance(failure, Refused):
        return found
    if failure.place and failure.place[0]:
        file, *numbers = failure.place
        with suppress(ModelError):
            text = read_source(file).removeprefix("\ufeff")
            found = NotImported([error("import", str(failure), Span(*numbers))], text, shown_path(file))
    found.trail = failure.trail
    return found
