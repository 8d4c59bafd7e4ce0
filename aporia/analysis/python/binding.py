"""Binds a function to its contract: lifted into it if that can be done truly, and as a black box if not."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aporia.analysis.outside.hosts import IMPORT_SECONDS
from aporia.analysis.outside.real import Outcome, RealFunction, call_of
from aporia.analysis.python.comparing import Obstacle, compare
from aporia.analysis.python.loaded import Description, Files, LoadedFunction
from aporia.analysis.python.options import PythonOptions
from aporia.analysis.ranges import narrowed
from aporia.analysis.real.arms import ArmSearch
from aporia.analysis.real.library_bounds import LibraryFunction, library_doubts
from aporia.analysis.report import InterpreterVersions, PythonFunction
from aporia.execute.executor import Checkpoint, Floats
from aporia.frontends.python.guest.failure import Failure
from aporia.frontends.python.guest.lifting import NotLifted
from aporia.frontends.python.guest.results import for_outputs
from aporia.frontends.python.joining import joined
from aporia.frontends.python.lowering import lower
from aporia.frontends.seam import Doubt, FrontEnd
from aporia.ir.model import Input, Model, Precision, Variable
from aporia.ir.operators import LIBRARY, OPERATORS
from aporia.outside.answers import ProgramFailed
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
        if flag := self._asks_for_black_box():
            return replace(self.black_box(f"{flag} asks for a black box"), was_asked_as_black_box=True)
        try:
            return self.lifted()
        except Obstacle as obstacle:
            return replace(self.black_box(self.explained(obstacle)), suspects=obstacle.points)

    def lifted(self, may_have_gaps: bool = False) -> LoadedFunction:
        """Raises `Obstacle`. With gaps, the points that take a path that was not lifted are UNKNOWN."""
        lifted = self._lift(self.real)
        self.files.add(lifted["sources"])
        function = self._lowered(lifted, self.draft.inputs, self.draft.precision)
        contract = self.contract_for([result.name for result in function.results])
        supplied = self._supplied(function, contract)
        model = joined(contract, function, supplied)
        with_arms = self._lowered(lifted, self.draft.inputs, self.draft.precision, keeps_arms=True)
        compared = joined(contract, with_arms, self._supplied(with_arms, contract))
        compared = replace(narrowed(compared, self.narrowing), results=with_arms.results, relations=())
        comparison = compare(compared, self.real, lifted["reordered"], may_have_gaps, self.checkpoint)
        interpreter, libraries = self._libraries(lifted["providers"])
        doubts = [*comparison.gaps, *comparison.unrun.values()]
        if lifted["reordered"]:
            doubts.append(Doubt("the real code may round a sum or a function in another way"))
        else:
            doubts += library_doubts(narrowed(model, self.narrowing), libraries, self._probe, self.checkpoint)
        loaded = self._loaded(model, contract, self.real, None, interpreter)
        results = {result.name: result.name for result in function.results}
        return replace(
            loaded,
            doubts=tuple(doubts),
            compared=compared,
            unrun=comparison.unrun,
            suspects=comparison.in_gaps,
            supplied=tuple(for_outputs(results, [output.name for output in contract.outputs])),
            is_reordered=lifted["reordered"],
        )

    def black_box(self, reason: str) -> LoadedFunction:
        names = [] if self.declares_outputs else self._returned()
        contract = self.contract_for(names)
        if names:
            renamed = {old: replace(old, name=name) for old, name in zip(contract.outputs, names, strict=True)}
            results = tuple(renamed.get(result, result) for result in contract.results)
            contract = replace(contract, outputs=tuple(renamed.values()), results=results)
        real = self.real.calling(outputs={each.name: contract.units[each.register] for each in contract.outputs})
        twin = replace(real.calling(exact=True), target=self.options.reference) if self.options.reference else None
        interpreter = None if real.failure else self._libraries(())[0]
        return replace(self._loaded(contract, contract, real, reason, interpreter), twin=twin)

    def explained(self, obstacle: Obstacle) -> str:
        span = obstacle.span
        return f"{self.files.sources.path_of(span.file)}:{span.line}: " * bool(span.line) + str(obstacle)

    def _asks_for_black_box(self) -> str:
        flags = {"--no-lift": not self.options.lift, "--reference": self.options.reference}
        return next(
            (flag for flag, is_given in (flags | {"--vectorised": self.real.vectorised}).items() if is_given), ""
        )

    def _lift(self, real: RealFunction) -> Mapping[str, Any]:
        try:
            answer = real.ask("lift", self.checkpoint)
        except TimeoutError:
            raise Obstacle(f"lifting it took more than {IMPORT_SECONDS} s") from None
        except ProgramFailed as failure:
            raise Obstacle(f"while it was being lifted, Python {failure}") from None
        if "lifted" not in answer:
            raise Obstacle(answer["reason"], self.files.span(answer["place"]) if answer["place"] else NOWHERE)
        return dict(answer["lifted"])

    def _lowered(
        self, lifted: Mapping[str, Any], inputs: tuple[Input, ...], precision: Precision, keeps_arms: bool = False
    ) -> Model:
        try:
            return lower(lifted, inputs, precision, self.files.file_of, keeps_arms)
        except NotLifted as refusal:
            raise Obstacle(refusal.reason, self.files.span(refusal.place) if refusal.place else NOWHERE) from None

    def _supplied(self, function: Model, contract: Model) -> list[Variable]:
        """The function's result for each output of the contract, under the name that it is to have."""
        try:
            results = for_outputs({each.name: each for each in function.results}, [o.name for o in contract.outputs])
        except Failure as misfit:
            raise Obstacle(f"it {misfit}") from None
        if not self.declares_outputs:
            return results
        pairs = zip(results, contract.outputs, strict=True)
        return [replace(result, name=output.name, span=output.span) for result, output in pairs]

    def _libraries(self, providers: Sequence[Any]) -> tuple[InterpreterVersions, list[LibraryFunction]]:
        """The versions that a proof rests on, and the library functions that the lifted one calls."""
        operators: dict[tuple[str, int], set[str]] = {}
        for operator, provider in providers:
            if operator in LIBRARY:
                name, arity = provider or _default_provider(operator)
                operators.setdefault((name, arity), set()).add(operator)
        names = [name for name, _ in operators] + [provider[0] for _, provider in providers if provider]
        packages = sorted({name.partition(".")[0] for name in names})
        versions = InterpreterVersions(**self.real.ask("versions", self.checkpoint, packages=packages))
        functions = []
        for (name, arity), lifted_to in sorted(operators.items()):
            own = [versions.libraries.get(each) for each in ("libc", name.partition(".")[0])]
            functions.append(LibraryFunction(name, arity, frozenset(lifted_to), f"{versions.version} {own}"))
        return versions, functions

    def _probe(
        self, function: LibraryFunction, inputs: tuple[Input, ...], points: Floats
    ) -> tuple[Model, list[Outcome]] | None:
        real = RealFunction(self.real.host, call=call_of(inputs, "f64", {"x": "list"}) | {"library": function.name})
        try:
            model = self._lowered(self._lift(real), inputs, "f64")
        except Obstacle:
            return None
        return model, real.ask("call", self.checkpoint, rows=points.tolist())["outcomes"]

    def _returned(self) -> list[str]:
        """The names of the numbers that the real function returns."""
        points = ArmSearch(narrowed(self.draft, self.narrowing), self.checkpoint).in_pool()[:_PROBES].tolist()
        has_returned = False
        for outcome in itertools.chain.from_iterable(self.real.outcomes([row], self.checkpoint) for row in points):
            has_returned |= "names" in outcome
            if outcome.get("names"):
                return list(outcome["names"])
        if has_returned:
            raise ProgramFailed("the function returned no number")
        return ["result"]

    def _loaded(
        self,
        model: Model,
        contract: Model,
        real: RealFunction,
        reason: str | None,
        interpreter: InterpreterVersions | None,
    ) -> LoadedFunction:
        sources, about = self.files.sources, self.description
        shown = {name: argument["shown"] for name, argument in real.arguments.items()}
        imported = [] if real.failure else real.ask("imported", self.checkpoint)["files"]
        reached = [str(Path(sources.path_of(file)).absolute()) for file in sources.texts if not file.startswith("<")]
        return LoadedFunction(
            model,
            sources,
            self.front_end,
            tuple(self.diagnostics),
            python=PythonFunction(f"{about['module']}:{about['name']}", reason is None, reason, shown, interpreter),
            real=real,
            description={key: value for key, value in about.items() if key != "text"},
            own_file=self.files.own,
            contract=contract,
            imported=tuple(sorted({*imported, *reached})),
        )


def _default_provider(operator: str) -> tuple[str, int]:
    """Who computes an operator that no ufunc stands behind. Python's `**` calls the same C function as `math.pow`."""
    scipy = LIBRARY[operator].scipy
    name = f"scipy.special.{scipy}" if scipy else "math.log" if operator == "ln" else f"math.{operator}"
    return name, OPERATORS[operator].arity
