"""A Python function as a model. Its contract is gathered from its comments, its annotations and the flags."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from aporia.analysis.outside.hosts import Host, Interpreter, Refused
from aporia.analysis.outside.real import RealFunction, call_of
from aporia.analysis.python.binding import Binding
from aporia.analysis.python.callers import PythonCallers
from aporia.analysis.python.loaded import Description, Files, LoadedFunction, as_saved, shown_path
from aporia.analysis.python.options import PythonOptions
from aporia.analysis.python.terms import Terms
from aporia.execute.executor import Checkpoint, keep_going
from aporia.frontends.callers import Callers
from aporia.frontends.python.comments import Definition, PythonText
from aporia.frontends.python.contracts import Contract, read_contracts
from aporia.frontends.python.front_end import PythonLanguage
from aporia.frontends.python.units.models import with_units
from aporia.frontends.seam import LoadedModel
from aporia.outside.answers import ProgramFailed
from aporia.source.allowing import Allowed, allowed_by
from aporia.source.diagnostics import error
from aporia.source.files import read_source
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import NOWHERE, Span


@dataclass(frozen=True)
class FunctionLoader(PythonLanguage):
    host: Host
    target: str  # `module:name` or `file.py:name`; empty for a function in hand
    options: PythonOptions
    # Ranges that a scan guessed: how each array arrives. Its elements have their own ranges among the options.
    containers: Mapping[str, str] | None = None
    # As first inferred. An edited text keeps them, though a repair's constants may hide them from the inference.
    result_units: Mapping[str, str] | None = None

    def load(self, sources: Sources) -> LoadedModel:
        if not isinstance(self.host, Interpreter):
            raise ModelError([error("import", "a function in hand cannot be imported again", NOWHERE)])
        texts = {str(Path(sources.path_of(file)).absolute()): text for file, text in sources.texts.items()}
        options = replace(self.options, texts={**self.options.texts, **texts})
        return replace(self, host=self.host.with_texts(texts), options=options).function()

    def callers(self, loaded: LoadedModel) -> Callers:
        return PythonCallers(loaded, contract_binding)

    def function(self, checkpoint: Checkpoint = keep_going) -> LoadedFunction:
        """Raises `ModelError`, or `SettingsError`."""
        with self.clear_errors():
            binding = self.binding(checkpoint)
            return self.finished(binding.loaded())

    def description(self, checkpoint: Checkpoint) -> Description:
        """Raises `ProgramFailed`."""
        description = RealFunction(self.host, self.target).ask("describe", checkpoint)
        source, _, name = self.target.rpartition(":")
        is_at_home = source == description["module"] or os.path.realpath(source) == description["file"]
        return description | {"name": name} if is_at_home else description

    def has_contract(self, description: Description) -> bool:
        contract = _contract_of(description, description["text"])
        return bool(contract.lines or description["has_ranges"])

    def binding(self, checkpoint: Checkpoint) -> Binding:
        real = RealFunction(self.host, self.target, timeout_ms=self.options.timeout_ms)
        description = self.description(checkpoint)
        sources = self._sources(description)
        contract = _contract_of(description, sources.text)
        terms = Terms(contract, description, self.options, sources)
        draft = terms.draft()
        real = replace(real, arguments=terms.arguments, call=call_of(draft.inputs, draft.precision, self.containers))
        files = Files(sources, description["file"])
        return Binding(
            real,
            description,
            files,
            self,
            self.options,
            draft,
            terms.narrowing,
            terms.whole,
            checkpoint,
            terms.remarks,
            terms.declares_outputs,
        )

    def finished(self, loaded: LoadedFunction) -> LoadedFunction:
        allowed = _allowed_throughout(loaded.text, loaded.description["line"])
        name, arguments = _contract_of(loaded.description, loaded.text).definition.name, loaded.python.arguments
        loaded = with_units(replace(loaded, allowed_throughout=allowed), name, arguments, self.result_units)
        result_units = {each.name: loaded.model.units[each.register] for each in loaded.model.results}
        return replace(loaded, front_end=replace(self, result_units=result_units))

    @contextmanager
    def clear_errors(self) -> Iterator[None]:
        try:
            yield
        except ProgramFailed as failure:
            raise import_error(failure, self.target) from None

    def _sources(self, description: Description) -> Sources:
        file, source = description["file"], self.target.rpartition(":")[0]
        if not file:
            return Sources("", self.target or description["name"])
        given = {os.path.realpath(name): text for name, text in self.options.texts.items()}
        text = given.get(os.path.realpath(file)) or as_saved(file, description["text"])
        is_as_typed = os.path.realpath(source) == os.path.realpath(file)
        return Sources(text.removeprefix("\ufeff"), source if is_as_typed else shown_path(file))


def contract_binding(host: Host, target: str, texts: Mapping[str, str], checkpoint: Checkpoint) -> Binding:
    """Of a function with its own contract alone."""
    return FunctionLoader(host, target, PythonOptions(texts=texts)).binding(checkpoint)


def import_error(failure: ProgramFailed, target: str) -> ModelError:
    """At the line that failed, if there is one to show."""
    if isinstance(failure, Refused) and failure.place and failure.place[0]:
        file, *numbers = failure.place
        try:
            text = read_source(file).removeprefix("\ufeff")
            return ModelError([error("import", str(failure), Span(*numbers))], text, shown_path(file))
        except ModelError:
            pass
    return ModelError([error("import", str(failure), NOWHERE)], "", target or "the function")


def _contract_of(description: Description, text: str) -> Contract:
    line = description["line"]
    for contract in read_contracts(text).contracts:
        if contract.definition.first_line == line:
            return contract
    definition = PythonText(text).definition_below(line) if line else None
    span = Span(line, 1, line, 1) if text else NOWHERE  # of a lambda, or of compiled code
    return Contract(definition or Definition(description["name"], span, line, (), False, False), top=2)


def _allowed_throughout(text: str, line: int) -> Allowed:
    """A comment among those above a `def` accepts a finding on any line of the function."""
    source = PythonText(text)
    above = [
        (0, comment.text)
        for comment in source.comments()
        if (below := source.definition_below(comment.line)) and below.first_line == line != comment.line
        if comment.line < below.span.line
    ]
    lines: Sequence[int] = source.lines_of(line) if above else ()
    return frozenset(("", number, code) for _, _, code in allowed_by(above) for number in lines)
