"""Binds a function to its contract: lifted into it if that can be done truly, and as a black box if not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from aporia.analysis.ranges import narrowed
from aporia.analysis.real.arms import admitted_points
from aporia.analysis.real.comparing import compare
from aporia.analysis.real.gradients import BackwardPasses, NeedsWiderFormat
from aporia.analysis.real.library_bounds import library_doubts
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.report import FunctionSummary
from aporia.execute.executor import Checkpoint
from aporia.frontends.functions import FunctionLanguage, FunctionOptions
from aporia.frontends.real import Description, Obstacle, RealFunction, SourceFiles, Versions
from aporia.frontends.seam import Doubt, LoadedModel
from aporia.ir.elements import complex_among, read_element, with_elements_read
from aporia.ir.gradients import with_derivatives
from aporia.ir.joining import joined, widened
from aporia.ir.model import Model
from aporia.ir.targets import retarget
from aporia.ir.unwritten import flag_of, sparing_unwritten, without_flags
from aporia.outside.answers import ProgramFailed
from aporia.records import record
from aporia.source.diagnostics import Diagnostic
from aporia.source.sources import STANDARD_FILE, ModelError, Sources

# How many calls may raise before it is given up to learn what a black box returns.
_PROBES = 16


class Terms(Protocol):
    """A contract, which may wait to hear what the function returns."""

    @property
    def draft(self) -> Model:
        """Has its inputs and assumptions."""

    @property
    def narrowing(self) -> Mapping[str, tuple[float, float]]:
        """The real function is called only within these."""

    @property
    def declares_outputs(self) -> bool:
        """If not, the outputs take the names of what is returned."""

    @property
    def remarks(self) -> Sequence[Diagnostic]:
        """Its warnings and hints."""

    @property
    def library_texts(self) -> Mapping[str, str]:
        """By file: those that it calls, and that are not yet among the sources."""

    def whole(self, returned: Sequence[str]) -> Model:
        """`returned` names the numbers that the function returns. May raise `ModelError`."""


@record
class Binding:
    language: FunctionLanguage
    real: RealFunction
    description: Description
    terms: Terms
    files: SourceFiles
    options: FunctionOptions
    reload: Callable[[Sources], LoadedModel]
    checkpoint: Checkpoint

    def loaded(self) -> LoadedFunction:
        """Raises `ProgramFailed`."""
        if flag := self._flag_for_black_box():
            return replace(self.black_box(f"{flag} asks for a black box"), was_asked_as_black_box=True)
        try:
            return self.lifted()
        except Obstacle as obstacle:
            return replace(self.black_box(self.explained(obstacle)), suspects=obstacle.points)

    def lifted(self, may_have_gaps: bool = False) -> LoadedFunction:
        """Raises `Obstacle`. With gaps, the points that take a path that was not lifted are UNKNOWN."""
        try:
            return self._lifted(may_have_gaps)
        except NeedsWiderFormat as needed:
            return replace(self, real=replace(self.real, widened_to=needed.precision)).lifted(may_have_gaps)

    def _lifted(self, may_have_gaps: bool) -> LoadedFunction:
        lifted, narrowing = self.real.lift(self.files, self.checkpoint), self.terms.narrowing
        function = with_elements_read(lifted.model)
        with_arms = function if lifted.with_arms is lifted.model else with_elements_read(lifted.with_arms)
        names = [result.name for result in function.results]
        returned = without_flags(names)
        contract = widened(self._contract_for(returned), function.precision)
        real = replace(self.real, complex_results=tuple(complex_among(returned)))
        supplied = self.real.results_for(returned, [output.name for output in contract.outputs])
        flagged = [index for index, name in enumerate(supplied) if flag_of(name) in names]
        plain, contract = contract, sparing_unwritten(contract, flagged)
        compared = self._joined(plain, with_arms, supplied)
        supplied += [flag_of(supplied[index]) for index in flagged]
        model = compared if with_arms is function and not flagged else self._joined(contract, function, supplied)
        compared = replace(narrowed(compared, narrowing), results=with_arms.results, relations=(), gradients=())
        if lifted.target == "fma":
            compared = retarget(compared, "fma")
        comparison = compare(compared, real, lifted.is_reordered, may_have_gaps, self.checkpoint)
        doubts = [*lifted.doubts, *comparison.gaps, *comparison.unrun.values()]
        if lifted.is_reordered:
            doubts.append(Doubt("the real code may round a sum or a function in another way"))
        else:
            doubts += library_doubts(narrowed(model, narrowing), lifted.libraries, self.real, self.checkpoint)
        domain = widened(self.terms.draft, model.precision)
        backward = BackwardPasses(model, contract, domain, supplied, self.real, narrowing, self.files, self.checkpoint)
        if lifted.framework:
            backward.add_all()
        model = backward.model if lifted.framework else with_derivatives(model)
        return replace(
            self._loaded(model, contract, real, None, lifted.versions),
            doubts=(*doubts, *dict.fromkeys([] if lifted.is_reordered else backward.doubts)),
            framework=lifted.framework,
            gradients=backward.functions,
            without_default_gradient=backward.without_default,
            unjudged_gradient=backward.unjudged,
            caveats=lifted.caveats,
            mistakes=lifted.mistakes,
            compared=compared,
            supplied=tuple(supplied),
            unopened=comparison.unopened,
            unrun=comparison.unrun,
            suspects=comparison.in_gaps,
            is_reordered=lifted.is_reordered,
            built_for=lifted.target,
        )

    def black_box(self, reason: str, returned: Sequence[str] = ()) -> LoadedFunction:
        """`returned` names the numbers that it returns, if a call has shown those already."""
        names = [] if self.terms.declares_outputs else returned or self._returned()
        contract = self.terms.whole(names)
        if names:
            renamed = {
                old: replace(old, name=name, element=read_element(name))
                for old, name in zip(contract.outputs, names, strict=True)
            }
            results = tuple(renamed.get(result, result) for result in contract.results)
            contract = replace(contract, outputs=tuple(renamed.values()), results=results)
        if not self.real.failure and self.language.may_leave_unwritten(self.real):
            contract = sparing_unwritten(contract, range(len(contract.outputs)))
        real = replace(self.real, outputs={each.name: contract.units[each.register] for each in contract.outputs})
        twin = replace(real, target=self.options.reference, is_exact=True) if self.options.reference else None
        versions = None if real.failure else real.versions(self.checkpoint)
        return replace(self._loaded(contract, contract, real, reason, versions), twin=twin, domain=self.terms.draft)

    def explained(self, obstacle: Obstacle) -> str:
        span = obstacle.span
        return f"{self.files.sources.path_of(span.file)}:{span.line}: {obstacle}" if span.line else str(obstacle)

    def _contract_for(self, returned: Sequence[str]) -> Model:
        """A contract that takes a complex result for a real one claims that its imaginary part is 0."""
        try:
            return self.terms.whole(returned)
        except ModelError:
            if not complex_among(returned):
                raise
            raise Obstacle("its result is complex, and its contract reads it as real") from None

    def _flag_for_black_box(self) -> str:
        if not self.options.lift:
            return "--no-lift"
        if self.options.reference:
            return "--reference"
        return "--vectorised" if self.real.vectorised else ""

    def _joined(self, contract: Model, function: Model, supplied: Sequence[str]) -> Model:
        by_name = {result.name: result for result in function.results}
        results = [by_name[name] for name in supplied]
        if self.terms.declares_outputs:
            pairs = zip(results, contract.outputs, strict=True)
            results = [
                replace(result, name=output.name, span=output.span, element=output.element) for result, output in pairs
            ]
        return joined(contract, function, results)

    def _returned(self) -> Sequence[str]:
        """The names of the numbers that the real function returns."""
        points = admitted_points(narrowed(self.terms.draft, self.terms.narrowing), self.checkpoint)
        if names := self.complex_names(points[:_PROBES].tolist()):
            return names
        has_returned = False
        for row in points[:_PROBES].tolist():
            (outcome,) = self.real.outcomes([row], self.checkpoint)
            if outcome.names:
                return without_flags(outcome.names)
            has_returned |= outcome.names is not None
        if has_returned:
            raise ProgramFailed("the function returned no number")
        return ["result"]

    def complex_names(self, rows: Sequence[Sequence[float]]) -> Sequence[str]:
        """Empty unless it means to return complex numbers: one that does so at some points only has a fault."""
        real, names, has_imaginary = replace(self.real, complex_results=("*",)), set[tuple[str, ...]](), False
        for row in rows:
            (outcome,) = real.outcomes([row], self.checkpoint)
            if outcome.names is not None:
                names.add(outcome.names)
                if len(names) > 1 or not complex_among(outcome.names):
                    return []
                parts = zip(outcome.names, outcome.values, strict=True)
                has_imaginary |= any(name.endswith(".imag") and value for name, value in parts)
        return names.pop() if has_imaginary else []

    def _loaded(
        self, model: Model, contract: Model, real: RealFunction, reason: str | None, versions: Versions | None
    ) -> LoadedFunction:
        self.files.add(self.terms.library_texts)
        sources, about = self.files.sources, self.description
        shown = {name: argument["shown"] for name, argument in real.arguments.items()}
        imported = [] if real.failure else real.users_files(self.checkpoint)
        reached = [path for path in absolute_texts(sources) if not Path(path).name.startswith("<")]
        return LoadedFunction(
            model,
            sources,
            self.language,
            tuple(self.terms.remarks),
            imported=tuple(sorted({*imported, *reached})),
            summary=FunctionSummary(f"{about.module}:{about.name}", reason is None, reason, shown, versions),
            real=real,
            description=replace(about, text=""),
            contract=contract,
            reload=self.reload,
            own_file=self.files.own,
        )


def fitted(real: RealFunction, terms: Terms, checkpoint: Checkpoint, may_call: bool = True) -> RealFunction:
    """Knowing how it takes its inputs. Raises `Misfit`."""
    domain = narrowed(terms.draft, terms.narrowing)
    points = admitted_points(domain, checkpoint).tolist()
    # With no point that the contract admits, there is nothing to call it at, and the campaign will say so.
    return real.fitted(points or [[spec.lo for spec in domain.inputs]], may_call and bool(points), checkpoint)


def absolute_texts(sources: Sources) -> dict[str, str]:
    texts = {file: text for file, text in sources.texts.items() if file != STANDARD_FILE}
    return {str(Path(sources.path_of(file)).absolute()): text for file, text in texts.items()}
