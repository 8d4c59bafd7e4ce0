"""A Python function, which the guest describes, lifts and calls. Calling it loads no NumPy here."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from aporia.frontends.python.guest.steps import NO_STEPS, Preparation, UnitFacts
from aporia.frontends.python.hosts import IMPORT_SECONDS, InProcess, Interpreter, Reply, absent_environments
from aporia.frontends.python.reproducing import reproduction
from aporia.frontends.real import (
    Argument,
    Around,
    CallFailed,
    Description,
    Died,
    LibraryFunction,
    Lifted,
    Misfit,
    Obstacle,
    Outcome,
    Parameter,
    RealFunction,
    Refused,
    SourceFiles,
    TimedOut,
    Transcript,
    Versions,
)
from aporia.frontends.seam import Doubt
from aporia.ir.decisions import coarsest_precision
from aporia.ir.formats import FORMATS, widest
from aporia.ir.model import Input, Model
from aporia.ir.operators import LIBRARY, OPERATORS
from aporia.outside.answers import Checkpoint, ProgramFailed, Row, is_whole, place_of
from aporia.records import record
from aporia.source.diagnostics import Refusal, error
from aporia.source.sources import Sources

if TYPE_CHECKING:
    from aporia.frontends.python.guest.lifting.instructions import Listing

# Trial calls may take as long as this many others.
_FITTING_CALLS = 6
# So many answers fit into one line, even if each has all the numbers that a function may return.
_CALLS_PER_REQUEST = 32
# Lowering drops much of what the lifter writes. With more than this, lifting stops before it is known how much.
_INSTRUCTIONS_PER_REGISTER = 3
_LATE = "`{}` is assigned after construction, so whatever the constructor derives from it keeps its old value"
# `log_softmax` and its like are within this many roundings of 1, however small their value. No user can mend that.
_KERNEL_ULPS = 16
# JAX compiles each operation the first time that a call reaches it.
_COMPILING_SECONDS = 60


@record(kw_only=True)
class PythonFunction(RealFunction):
    host: Interpreter | InProcess
    # "list" or "tuple"; "numpy" for a NumPy scalar; or "dated" for a series or a table with dates.
    containers: Mapping[str, str] = field(default_factory=dict)
    library: str = ""  # a library function that stands in for the target: see `guest.probing`
    sealed: Mapping[str, Any] | None = None  # the compiled calls whose values it gives too: see `guest.around`
    most_registers: float = math.inf  # a larger model could not be judged in the time that it has
    # Set by `fitted`.
    preparation: Preparation | None = None
    annotated_containers: Mapping[str, str] = field(default_factory=dict)
    home: str = ""  # the target whose names the contract uses, which a reference shares
    units: Mapping[str, UnitFacts] = field(default_factory=dict)  # by their text

    @cached_property
    def call(self) -> dict[str, Any]:
        """As `guest.calling.Caller` takes it. The elements `v[0]`, `v[1]` and so on make one parameter."""
        parameters = []
        for index, (name, group) in enumerate(groupby(self.inputs, lambda spec: spec.whole_name)):
            elements = list(group)
            last = elements[-1].element
            parameters.append(
                {
                    "name": self.passed_as[index] if self.passed_as else name,
                    "shape": [place + 1 for place in last.index] if last else [],
                    "whole": all(map(is_whole, elements)),
                    "complex": bool(last and last.part and len(elements) > 1),
                    "container": self.annotated_containers.get(name) or self.containers.get(name, "array"),
                    "unit": self.units.get(elements[0].unit) if elements[0].unit not in ("", "count") else None,
                    "lo": min(spec.lo for spec in elements),
                    "hi": max(spec.hi for spec in elements),
                }
            )
        how: dict[str, Any] = {"vectorised": self.vectorised, "exact": self.is_exact, "library": self.library}
        how |= {"preparation": self.preparation or NO_STEPS, "home": self.home or self.target, "setup": self.setup}
        how["sealed"] = self.sealed
        how["complex_results"] = list(self.complex_results)
        how["units"] = {name: self.units.get(unit) for name, unit in self.output_units.items()}
        how["affordable"] = _INSTRUCTIONS_PER_REGISTER * self.most_registers
        how["gradient_of"] = self.gradient_of
        return {"inputs": parameters, "precision": self.precision, "outputs": self.outputs, **how}

    def ask(self, do: str, checkpoint: Checkpoint, seconds: float = IMPORT_SECONDS, **more: Any) -> Reply:
        return self.host.ask(self._request(do) | more, seconds, checkpoint)

    def describe(self, checkpoint: Checkpoint) -> Description:
        about = self.ask("describe", checkpoint)
        if about["parameters"] is not None:
            about["parameters"] = tuple(Parameter(**each) for each in about["parameters"])
        return Description(**about)

    def evaluated(self, argument: Argument, checkpoint: Checkpoint) -> Argument:
        if not argument.get("is_expression"):
            return argument
        return self.ask("evaluate", checkpoint, code=argument["code"])["argument"] or argument

    def fitted(self, rows: Sequence[Row], may_call: bool, checkpoint: Checkpoint) -> Self:
        texts = {*(spec.unit for spec in self.inputs), *self.output_units.values()}
        units = {text: _facts_of(text) for text in texts}
        real = replace(self, home=self.target, units=units, annotated_containers={})
        try:
            answer = real.ask("fit", checkpoint, _FITTING_CALLS * self.timeout_ms / 1000, rows=rows, tries=may_call)
        except Refused as refusal:
            raise Misfit(str(refusal), refusal.place) from None
        except (ProgramFailed, TimeoutError):  # a trial call hung or ended the process, as the campaign's will
            answer = real.ask("fit", checkpoint, rows=rows, tries=False)
        # At one point, it may be that point's fault.
        if answer["misfit"] and len(set(map(tuple, rows))) > 1:
            raise Misfit(f"at every point that was tried, the function raises {answer['misfit']['raised']}")
        real = replace(real, annotated_containers=answer["containers"])
        return replace(real, preparation=answer["preparation"], precision=answer["precision"])

    def lift(self, files: SourceFiles, checkpoint: Checkpoint) -> Lifted:
        listing = self._listing(files, checkpoint)
        files.add(listing.sources)
        # A misspelt name is a finding whatever the arguments are. Any other exception may only show that they misfit.
        is_misspelt = any(
            is_missing_name(each.exception, each.message) or each.exception == "UnboundLocalError"
            for each in listing.errors
        )
        if not listing.results and listing.errors and not is_misspelt:
            error_site = listing.errors[-1]
            place = None if error_site.origin is None else listing.origins[error_site.origin].place
            raised = f"{error_site.exception}: {error_site.message}".removesuffix(": ")
            raise Obstacle(f"no path through it returns; the last raises {raised}", files.span(place))
        model = self._lowered(listing, files, keeps_arms=False)
        with_arms = self._lowered(listing, files, keeps_arms=True) if listing.has_arms else model
        if listing.has_coarse_kernel:
            model = replace(model, negligible_error=_KERNEL_ULPS * FORMATS[coarsest_precision(model)].unit)
        operators: dict[tuple[str, int], set[str]] = {}
        for operator, provider in listing.providers:
            if provider or operator in LIBRARY:
                name, arity = provider or _default_provider(operator)
                operators.setdefault((name, arity), set()).add(operator)
        packages = {name.partition(".")[0] for name, _ in operators}
        versions = self._versions({listing.framework} if listing.framework else packages, checkpoint)
        libraries = []
        for (name, arity), lifted_to in sorted(operators.items()):
            own = [versions.libraries.get(each) for each in ("libc", name.partition(".")[0])]
            approximated = frozenset(lifted_to & LIBRARY.keys())
            libraries.append(LibraryFunction(name, arity, approximated, f"{versions.version} {own}"))
        is_reordered = listing.reordered or not LIBRARY.keys().isdisjoint(listing.contested)
        note = "convert it first, as by `.to(UNIT)`"
        mistakes = [
            error("unit-not-pure", each.message, files.span(each.place), note=note) for each in listing.unit_mistakes
        ]
        return Lifted(
            model,
            with_arms,
            versions,
            tuple(libraries),
            is_reordered,
            framework=listing.framework,
            doubts=tuple(Doubt(_LATE.format(name)) for name in self.late_inputs),
            caveats=tuple(listing.caveats),
            mistakes=tuple(mistakes),
            target="fast" if listing.has_fast_math else "strict",
        )

    def lift_around(self, files: SourceFiles, rows: Sequence[Row], checkpoint: Checkpoint) -> Around:
        from aporia.frontends.python.around import around

        if self.call["preparation"]["framework"]:
            return super().lift_around(files, rows, checkpoint)
        try:
            answer = self.ask("lift_around", checkpoint, _FITTING_CALLS * self.timeout_ms / 1000, rows=rows)
        except TimeoutError:
            raise Obstacle("lifting around its compiled calls took too long") from None
        if "lifted" not in answer:
            raise Obstacle(answer["reason"])
        sealed = {key: answer[key] for key in ("functions", "slots", "supplied")}
        return around(replace(self, sealed=sealed), answer, files)

    def outcomes(self, rows: Sequence[Row], checkpoint: Checkpoint, seconds: float | None = None) -> list[Outcome]:
        if self.failure:
            raise ProgramFailed(self.failure)
        if self.vectorised:
            return self._called_at(rows, checkpoint, seconds)
        batches = (rows[start : start + _CALLS_PER_REQUEST] for start in range(0, len(rows), _CALLS_PER_REQUEST))
        return [outcome for batch in batches for outcome in self._called_at(batch, checkpoint, seconds)]

    def _called_at(self, rows: Sequence[Row], checkpoint: Checkpoint, seconds: float | None) -> list[Outcome]:
        limit = self.timeout_ms / 1000 + (_COMPILING_SECONDS if self.call["preparation"]["framework"] == "jax" else 0)
        request = self._request("call") | {"rows": rows, "call": self.call | {"seconds": seconds}}
        unfinished = deque(rows)
        try:
            return list(map(_outcome, self.host.ask(request, limit, checkpoint, unfinished.popleft)["outcomes"]))
        except (TimeoutError, ProgramFailed) as error:
            if isinstance(error, Refused) and not str(error).startswith(("returned", "needs")):
                raise
            row = None if self.vectorised and len(rows) != 1 else unfinished[0]
            place = "" if row is None else place_of([spec.name for spec in self.inputs], row)
            if isinstance(error, TimeoutError):
                raise TimedOut(f"{place}the function gave no answer in {self.timeout_ms:g} ms", row) from None
            if isinstance(error, Refused):
                raise CallFailed(f"{place}the function {error}", row) from None
            raise Died(f"{place}the function {error}", str(error), row) from None

    def probe(
        self, function: LibraryFunction, inputs: tuple[Input, ...], rows: Sequence[Row], checkpoint: Checkpoint
    ) -> tuple[Model, list[Outcome]]:
        alone = PythonFunction(host=self.host, inputs=inputs, containers={"x": "list"}, library=function.name)
        files = SourceFiles(Sources(""))
        model = alone._lowered(alone._listing(files, checkpoint), files, keeps_arms=False)
        return model, list(map(_outcome, alone.ask("call", checkpoint, rows=rows)["outcomes"]))

    def reproduction(self, description: Description, row: Row) -> str:
        real = replace(self, setup=(*self.host.setup, *self.setup))
        summed = self.ask("summed", lambda: None, row=row)["code"] if self.gradient_of else ""
        return reproduction(real, self.call, self.host.folder, description, row, summed)

    def with_texts(self, texts: Mapping[str, str]) -> Self:
        if isinstance(self.host, InProcess):
            raise Refused("a function in hand cannot be imported again")
        return replace(self, host=self.host.with_texts(texts))

    @property
    def late_inputs(self) -> Sequence[str]:
        return (self.preparation or NO_STEPS)["late"]

    @property
    def has_gradient(self) -> bool:
        return bool(self.call["preparation"]["framework"])

    def versions(self, checkpoint: Checkpoint) -> Versions:
        return self._versions((), checkpoint)

    def users_files(self, checkpoint: Checkpoint) -> list[str]:
        if isinstance(self.host, InProcess):  # nothing watches a function in hand for changes
            return []
        source = self.target.rpartition(":")[0]
        near = str(Path(self.host.folder, source if source.lower().endswith(".py") else ""))
        return [*self.ask("imported", checkpoint)["files"], *absent_environments(near)]

    def texts(self, files: Sequence[str], checkpoint: Checkpoint) -> dict[str, str]:
        return dict(self.ask("texts", checkpoint, files=files)["texts"])

    def transcribed(self) -> AbstractContextManager[Transcript | None]:
        return self.host.transcribed() if isinstance(self.host, Interpreter) else nullcontext()

    def answers_alike(self, transcript: Transcript, checkpoint: Checkpoint) -> bool:
        if any(digest is None for _, digest in transcript):
            return False
        request = {"do": "replay", "target": self.target, "exchanges": transcript}
        try:
            return not transcript or bool(self.host.ask(request, IMPORT_SECONDS, checkpoint)["is_alike"])
        except (ProgramFailed, TimeoutError):
            return False

    def results_for(self, returned: Sequence[str], outputs: Sequence[str]) -> list[str]:
        from aporia.frontends.python.guest.failure import Failure
        from aporia.frontends.python.guest.results import for_outputs

        try:
            return for_outputs({name: name for name in returned}, outputs)
        except Failure as misfit:
            raise Obstacle(f"it {misfit}") from None

    def _listing(self, files: SourceFiles, checkpoint: Checkpoint) -> "Listing":
        from aporia.frontends.python.guest.lifting.instructions import Listing

        try:
            answer = self.ask("lift", checkpoint)
        except TimeoutError:
            raise Obstacle(f"lifting it took more than {IMPORT_SECONDS} s") from None
        except ProgramFailed as failure:
            raise Obstacle(f"while it was being lifted, Python {failure}") from None
        if "lifted" not in answer:
            raise Obstacle(answer["reason"], files.span(answer["place"]))
        return Listing.from_json(answer["lifted"])

    def _lowered(self, listing: "Listing", files: SourceFiles, keeps_arms: bool) -> Model:
        from aporia.frontends.python.guest.lifting.instructions import NotLifted
        from aporia.frontends.python.lowering import lower

        try:
            precision = widest({self.precision, listing.precision or self.precision, self.widened_to or self.precision})
            return lower(listing, self.inputs, precision, files.file_of, keeps_arms)
        except NotLifted as refusal:
            raise Obstacle(refusal.reason, files.span(refusal.place)) from None

    def _versions(self, packages: Iterable[str], checkpoint: Checkpoint) -> Versions:
        return Versions(**self.ask("versions", checkpoint, packages=sorted(packages)))

    def _request(self, do: str) -> dict[str, Any]:
        return {"do": do, "target": self.target, "arguments": self.arguments, "call": self.call}


def _facts_of(text: str) -> UnitFacts:
    from aporia.frontends.ap.semantics import units

    try:
        unit = units.parsed(text or "1")
    except Refusal:  # one that the contract defines, which no library knows
        return UnitFacts(text=text, scale=1.0, dimension=[(text, 1.0)])
    dimension = [(name, float(power)) for name, power in unit.dimension]
    return UnitFacts(text=text, scale=float(unit.scale), dimension=dimension)


def _outcome(answer: Mapping[str, Any]) -> Outcome:
    if "names" in answer:
        return Outcome(tuple(answer["names"]), tuple(answer["values"]), unopened=tuple(answer["unopened"]))
    if "endless" in answer:
        return Outcome(is_endless=True)
    frames = tuple(frame["place"] for frame in answer["frames"])
    return Outcome(raised=answer["raised"], exception=answer["exception"], frames=frames)


def _default_provider(operator: str) -> tuple[str, int]:
    """Who computes an operator that no ufunc stands behind. Python's `**` calls the same C function as `math.pow`."""
    if LIBRARY[operator].of_complex:
        return LIBRARY[operator].of_complex, OPERATORS[operator].arity - 1
    scipy = LIBRARY[operator].scipy
    name = f"scipy.special.{scipy}" if scipy else "math.log" if operator == "ln" else f"math.{operator}"
    return name, OPERATORS[operator].arity


def is_missing_name(exception: str, message: str) -> bool:
    """Whether the code names something that does not exist, such as a function that its library has dropped."""
    return exception == "NameError" or (exception == "AttributeError" and message.startswith("module "))
