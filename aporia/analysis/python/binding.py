"""Binds a function to its contract: lifted into it if that can be done truly, and as a black box if not."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aporia.analysis.outside.hosts import IMPORT_SECONDS
from aporia.analysis.outside.real import RealFunction
from aporia.analysis.python.comparing import Obstacle, compare, telling_points
from aporia.analysis.python.loaded import Description, Files, LoadedFunction
from aporia.analysis.python.options import PythonOptions
from aporia.analysis.ranges import narrowed
from aporia.analysis.report import PythonFunction
from aporia.execute.executor import Checkpoint
from aporia.execute.external.answers import ProgramFailed
from aporia.frontends.python.guest.failure import Failure
from aporia.frontends.python.guest.lifting import NotLifted
from aporia.frontends.python.guest.results import for_outputs
from aporia.frontends.python.joining import joined
from aporia.frontends.python.lowering import lower
from aporia.frontends.seam import FrontEnd
from aporia.ir.model import Model, Variable
from aporia.source.diagnostics import Diagnostic
from aporia.source.spans import NOWHERE

# How many calls may raise before it is given up to learn what a black box returns.
_PROBES = 16


@dataclass(frozen=True)
class Binding:
    real: RealFunction
    description: Description
    files: Files
    front_end: FrontEnd
    options: PythonOptions
    draft: Model  # has the contract's inputs and assumptions
    narrowing: Mapping[str, tuple[float, float]]  # the real function is called only within these
    # The whole contract, given the names of the numbers that the function returns. May raise `ModelError`.
    contract_for: Callable[[Sequence[str]], Model]
    checkpoint: Checkpoint
    diagnostics: Sequence[Diagnostic] = ()
    declares_outputs: bool = False  # if not, the outputs take the names of what is returned

    def loaded(self) -> LoadedFunction:
        """Raises `ProgramFailed`."""
        try:
            return self.lifted()
        except Obstacle as obstacle:
            return self.black_box(self.explained(obstacle))

    def lifted(self, may_have_gaps: bool = False) -> LoadedFunction:
        """Raises `Obstacle`. With gaps, the points that take a path that was not lifted are UNKNOWN."""
        function, is_reordered = self._lift()
        results = {result.name: result for result in function.results}
        contract = self.contract_for(list(results))
        try:
            supplied = for_outputs(results, [output.name for output in contract.outputs])
        except Failure as misfit:
            raise Obstacle(f"it {misfit}") from None
        named = [self._named(*pair) for pair in zip(supplied, contract.outputs, strict=True)]
        model = joined(contract, function, named)
        compared = replace(narrowed(model, self.narrowing), results=function.results, relations=())
        try:
            compare(
                compared,
                self.real,
                is_reordered,
                may_have_gaps,
                self.checkpoint,
            )
        except ProgramFailed as failure:
            raise Obstacle(f"it could not be compared with the real function: {failure}") from None
        loaded = self._loaded(model, contract, self.real, None)
        names = tuple(each.name for each in supplied)
        return replace(loaded, returned=function.results, supplied=names, is_reordered=is_reordered)

    def black_box(self, reason: str) -> LoadedFunction:
        names = [] if self.declares_outputs else self._returned()
        contract = self.contract_for(names)
        if names:
            renamed = {old: replace(old, name=name) for old, name in zip(contract.outputs, names, strict=True)}
            results = tuple(renamed.get(result, result) for result in contract.results)
            contract = replace(contract, outputs=tuple(renamed.values()), results=results)
        real = self.real.calling(outputs={each.name: contract.units[each.register] for each in contract.outputs})
        twin = replace(real.calling(exact=True), target=self.options.reference) if self.options.reference else None
        return replace(self._loaded(contract, contract, real, reason), twin=twin)

    def explained(self, obstacle: Obstacle) -> str:
        span = obstacle.span
        return f"{self.files.sources.path_of(span.file)}:{span.line}: " * bool(span.line) + str(obstacle)

    def _lift(self) -> tuple[Model, bool]:
        if self.options.reference or not self.options.lift:
            raise Obstacle(f"{'--reference' if self.options.lift else '--no-lift'} asks for a black box")
        if self.real.vectorised:
            raise Obstacle("--vectorised asks for a black box")
        try:
            answer = self.real.ask("lift", self.checkpoint)
        except TimeoutError:
            raise Obstacle(f"lifting it took more than {IMPORT_SECONDS} s") from None
        except ProgramFailed as failure:
            raise Obstacle(f"while it was being lifted, Python {failure}") from None
        if "lifted" in answer:
            self.files.add(answer["lifted"]["sources"])
            try:
                function = lower(answer["lifted"], self.draft.inputs, self.draft.precision, self.files.file_of)
                return function, answer["lifted"]["reordered"]
            except NotLifted as refusal:
                answer = {"reason": refusal.reason, "place": refusal.place}
        raise Obstacle(answer["reason"], self.files.span(answer["place"]) if answer["place"] else NOWHERE)

    def _named(self, result: Variable, output: Variable) -> Variable:
        return replace(result, name=output.name, span=output.span) if self.declares_outputs else result

    def _returned(self) -> list[str]:
        """The names of the numbers that the real function returns."""
        points = telling_points(narrowed(self.draft, self.narrowing), self.checkpoint)[:_PROBES].tolist()
        has_returned = False
        for outcome in itertools.chain.from_iterable(self.real.outcomes([row], self.checkpoint) for row in points):
            has_returned |= "names" in outcome
            if outcome.get("names"):
                return list(outcome["names"])
        if has_returned:
            raise ProgramFailed("the function returned no number")
        return ["result"]

    def _loaded(self, model: Model, contract: Model, real: RealFunction, reason: str | None) -> LoadedFunction:
        sources, about = self.files.sources, self.description
        shown = {name: argument["shown"] for name, argument in real.arguments.items()}
        imported = [] if real.failure else real.ask("imported", self.checkpoint)["files"]
        reached = [str(Path(sources.path_of(file)).absolute()) for file in sources.texts if not file.startswith("<")]
        return LoadedFunction(
            model,
            sources,
            self.front_end,
            tuple(self.diagnostics),
            python=PythonFunction(f"{about['module']}:{about['name']}", reason is None, reason, shown),
            real=real,
            description={key: value for key, value in about.items() if key != "text"},
            own_file=self.files.own,
            contract=contract,
            imported=tuple(sorted({*imported, *reached})),
        )
