"""Gives a function that has no contract its ranges and arguments, and loads it on those."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from aporia.analysis.real.binding import Binding
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.real.loading import FunctionLoader
from aporia.analysis.report import Guessed
from aporia.execute.executor import Checkpoint
from aporia.execute.floats.scalar import ScalarExecutor
from aporia.frontends.functions import FunctionOptions, GivenRange
from aporia.frontends.languages import MODULES
from aporia.frontends.python.function import PythonFunction, is_missing_name
from aporia.frontends.python.guest.lifting.instructions import Listing
from aporia.frontends.python.hosts import Reply
from aporia.frontends.real import NOT_LIFTED, Argument, Description, Obstacle, SourceFiles
from aporia.frontends.seam import Corner
from aporia.ir.model import Error, Input, Model, Precision
from aporia.records import record
from aporia.scan.fitting import guarded, working
from aporia.scan.merit import LIMIT, Merit
from aporia.scan.probing import Failure, Prober
from aporia.scan.ranges import Guess, guesses_for
from aporia.scan.runner import Runner
from aporia.source.sources import ModelError

# If the first way to call a function cannot be lifted, another may take another path.
_ATTEMPTS = 5
# The ranges grow to hold at most so many failures, and the campaign is handed so many.
_MOST_HELD, _MOST_PREFERRED = 3, 12
NO_NUMBER = "it returns no number"  # as the lifter says it
_RETURNS_OBJECT = "it returns a generator, a set or another object whose numbers are not read"
_PROBE = "grown to where it fails"

T = TypeVar("T")


class NotCallable(Obstacle):
    """No arguments that the scan made up gave a number."""


@record
class Plan:
    """All that a contract would say. With it, any command can take the function up where the scan left it."""

    ranges: Mapping[str, GivenRange]
    arguments: Mapping[str, Argument]
    containers: Mapping[str, str]
    base: Mapping[str, float]  # an ordinary point
    preferred: tuple[Corner, ...] = ()
    assumptions: tuple[str, ...] = ()
    precision: Precision | None = None  # of the tensors in its example

    def loader(self, real: PythonFunction, options: FunctionOptions) -> FunctionLoader:
        options = replace(options, ranges=self.ranges, arguments=self.arguments, precision=self.precision)
        return FunctionLoader(MODULES, replace(real, containers=self.containers), options)

    def loaded(self, real: PythonFunction, options: FunctionOptions, checkpoint: Checkpoint) -> LoadedFunction:
        """Raises `ModelError`."""
        rules = (*options.rules, *(f"assume {each}" for each in self.assumptions))
        return replace(self.loader(real, replace(options, rules=rules)).function(checkpoint), preferred=self.preferred)


@record
class Lifting:
    """The first way to call a function that lifts and works."""

    plan: Plan
    guesses: list[Guess]
    model: Model
    runner: Runner | None  # None if a misspelt name stops its ordinary call
    has_certain_types: bool
    comments: list[str]  # those for Aporia, in the files that it reaches


@record
class GuessedFunction:
    loaded: LoadedFunction
    plan: Plan
    merit: Merit
    failures: list[Failure]  # of the probes
    summary: Guessed
    has_certain_types: bool  # if not, a `TypeError` may be the scan's own fault
    stops: tuple[tuple[Error | None, Corner], ...] = ()  # probes inside the ranges that raise, or are not finite
    steps: float = 0  # of a probe's run, on average


@record(kw_only=True)
class ScannedFunction(PythonFunction):
    """It is bound to several ranges in turn, and is described and lifted once for all of them."""

    remembered: dict[str, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def call(self) -> dict[str, Any]:
        return super().call | {"is_guessed": bool(self.containers)}

    def reset(self, checkpoint: Checkpoint) -> None:
        """Puts its module's data back as it was after the import. It may import, so no limit of a scan applies."""
        self.host.ask({"do": "reset", "target": self.target}, checkpoint=checkpoint)

    def bound(self, plan: Plan, options: FunctionOptions, checkpoint: Checkpoint) -> Binding | ModelError:
        def binding() -> Binding | ModelError:
            try:
                return plan.loader(self, options).binding(checkpoint)
            except ModelError as misfit:
                return misfit

        return self._once(["bind", repr(plan.ranges), plan.arguments, plan.containers, plan.precision], binding)

    def describe(self, checkpoint: Checkpoint) -> Description:
        return self._once(["describe", self.setup], partial(super().describe, checkpoint))

    def _listing(self, files: SourceFiles, checkpoint: Checkpoint) -> Listing:
        return self._once(["lift", *self._way], partial(super()._listing, files, checkpoint))

    def _lowered(self, listing: Listing, files: SourceFiles, keeps_arms: bool) -> Model:
        model = self._once(
            ["lower", keeps_arms, self.widened_to, *self._way], partial(super()._lowered, listing, files, keeps_arms)
        )
        return replace(model, inputs=self.inputs)

    @property
    def _way(self) -> list[object]:
        """How it is called, apart from the ranges."""
        inputs = [spec | {"lo": 0, "hi": 0} for spec in self.call["inputs"]]
        return [self.arguments, self.gradient_of, self.call | {"inputs": inputs}]

    def _once(self, question: list[object], work: Callable[[], T]) -> T:
        if (key := json.dumps(question)) not in self.remembered:
            self.remembered[key] = work()
        answer: T = self.remembered[key]
        return answer


def first_lifting(real: ScannedFunction, survey: Reply, options: FunctionOptions, checkpoint: Checkpoint) -> Lifting:
    """Raises `Obstacle`, with the reason of the first attempt."""
    obstacles: list[Obstacle] = []
    for plan, guesses, specs in _plans(survey):
        is_made_up = any(spec["is_made_up"] for spec in specs)
        if isinstance(binding := real.bound(plan, options, checkpoint), ModelError):
            cause = next(each for each in binding.diagnostics if each.severity == "error")
            obstacles.append((NotCallable if is_made_up else Obstacle)(cause.message))
            continue
        try:
            model = binding.real.lift(binding.files, checkpoint).model
            if model.register_count > real.most_registers:
                raise Obstacle(f"its {model.register_count:,} operations would take too long; --time allows more")
            guesses = _in_order_of(model.inputs, guesses)
            runner, guesses = _working(model, guesses, is_made_up, checkpoint)
        except Obstacle as obstacle:
            obstacles.append(_explained(obstacle, binding))
            continue
        lines = (
            line for text in binding.files.sources.texts.values() if "aporia:" in text for line in text.split("\n")
        )
        comments = sorted(line.strip() for line in lines if "aporia:" in line)
        return Lifting(plan, guesses, model, runner, all(spec["is_certain"] for spec in specs), comments)
    raise next((each for each in obstacles if not isinstance(each, NotCallable)), obstacles[0])


def guessed_function(
    real: ScannedFunction, survey: Reply, options: FunctionOptions, is_wide: bool, checkpoint: Checkpoint
) -> GuessedFunction:
    """Raises `Obstacle`."""
    with np.errstate(all="ignore"):
        lifting = first_lifting(real, survey, options, checkpoint)
        guesses, failures, tried = lifting.guesses, [], np.array([[each.base for each in lifting.guesses]])
        prober = None
        if runner := lifting.runner:
            guesses, prober = guarded(runner, guesses), Prober(runner)
            merit = prober.merit(guesses)
            failures, tried = prober.failures(guesses, merit), prober.tried
        else:
            merit = Merit(guesses, [])
            failures = [Failure(tuple(merit.base.tolist()), 0.0, 0, 0, math.nan, math.nan)]
    wanted = [each for each in failures if is_wide or each.cost <= LIMIT]
    guesses = _holding(wanted, [guess.widened() for guess in guesses] if is_wide else guesses)
    preferred = tuple(each.point for each in wanted if _is_inside(each.point, guesses))[:_MOST_PREFERRED]
    plan = replace(_with_ranges(lifting.plan, guesses), preferred=preferred)
    if isinstance(binding := real.bound(plan, options, checkpoint), ModelError):
        raise binding
    try:
        lifted = plan.loader(real, options).finished(binding.lifted(may_have_gaps=True))
        loaded = replace(lifted, preferred=preferred, has_guessed_ranges=True)
    except Obstacle as obstacle:
        raise _explained(obstacle, binding) from None
    reach = {guess.name: (float(row.min()), float(row.max())) for guess, row in zip(guesses, tried.T, strict=True)}
    summary = Guessed({guess.name: guess.reason for guess in guesses}, len(tried), reach)
    failing = prober.failing_within(guesses) if prober else {}
    stops = tuple((lifting.model.errors[index] if index >= 0 else None, point) for index, point in failing.items())
    return GuessedFunction(
        loaded, plan, merit, failures, summary, lifting.has_certain_types, stops, prober.steps if prober else 0
    )


def guessed_black_box(
    real: ScannedFunction, survey: Reply, options: FunctionOptions, obstacle: Obstacle, checkpoint: Checkpoint
) -> GuessedFunction:
    """On its ordinary ranges, with no probes: each would be a real call. Raises `Obstacle` if no call of it works."""
    failures: list[Obstacle] = []
    for plan, guesses, specs in _plans(survey):
        if isinstance(binding := real.bound(plan, options, checkpoint), ModelError):
            continue
        guesses = _in_order_of(binding.real.inputs, guesses)
        base = tuple(guess.base for guess in guesses)
        (outcome,) = binding.real.outcomes([base], checkpoint)
        names = binding.complex_names([base]) if outcome.exception == "complex" else outcome.names
        if names or is_missing_name(outcome.exception, outcome.raised.partition(": ")[2]):
            box = plan.loader(real, options).finished(binding.black_box(str(obstacle), names or ()))
            loaded = replace(box, preferred=(base,), has_guessed_ranges=True)
            summary = Guessed({guess.name: guess.reason for guess in guesses}, 0, {})
            is_certain = all(spec["is_certain"] for spec in specs)
            # Its tests cannot be read, so whatever was given as an integer may be a switch.
            integers = {spec["name"] for spec in specs if spec["was_whole"]}
            guesses = [replace(each, choices=each.seen) if each.name in integers else each for each in guesses]
            return GuessedFunction(loaded, plan, Merit(guesses, outcome.values), [], summary, is_certain)
        if outcome.raised and any(spec["is_made_up"] for spec in specs):
            failures.append(NotCallable(f"on arguments that were made up, it raises {outcome.raised}"))
        elif outcome.names is not None:
            failures.append(Obstacle(_RETURNS_OBJECT if outcome.unopened else NO_NUMBER))
    raise next(iter(failures), obstacle)


def _plans(survey: Reply) -> Iterator[tuple[Plan, list[Guess], list[Reply]]]:
    """Each way to call it, with its inputs."""
    attempts = list(islice(_attempts(survey["calls"]), _ATTEMPTS))
    # It may take nothing but integers, though nothing says that they are counts.
    first, specs = attempts[0]
    if (counts := [spec | {"is_whole": spec["was_whole"]} for spec in specs]) != specs:
        attempts.append((first, counts))
    for call, specs in attempts:
        guesses = guesses_for(specs, call["origin"], survey)
        arguments = {name: each for name, each in call["arguments"].items() if all(name != s["name"] for s in specs)}
        containers = {spec["name"]: spec["container"] for spec in specs}
        precision = next((spec["precision"] for spec in specs if spec.get("precision")), None)
        yield _with_ranges(Plan({}, arguments, containers, {}, precision=precision), guesses), guesses, specs


def _attempts(calls: list[Reply]) -> Iterator[tuple[Reply, list[Reply]]]:
    """Each call with the inputs to vary: all its numbers; all but the counts; and only those that were floats."""
    # A call on arrays is often just several calls on numbers.
    for call in sorted(calls, key=lambda call: any(spec["shape"] for spec in call["inputs"])):
        specs, tried = call["inputs"], []
        fixable = [spec for spec in specs if spec["name"] in call["arguments"]]
        counts = [spec for spec in fixable if spec["is_whole"]]
        for fixed in ([], counts, [spec for spec in fixable if spec["was_whole"]]):
            if (varied := [spec for spec in specs if spec not in fixed]) and varied not in tried:
                tried.append(varied)
                yield call, varied


def _in_order_of(inputs: Sequence[Input], guesses: list[Guess]) -> list[Guess]:
    by_name = {guess.name: guess for guess in guesses}
    return [by_name[spec.name] for spec in inputs]


def _with_ranges(plan: Plan, guesses: list[Guess]) -> Plan:
    ranges, base = {guess.name: guess.range for guess in guesses}, {guess.name: guess.base for guess in guesses}
    return replace(plan, ranges=ranges, base=base)


def _error_at_base(model: Model, guesses: list[Guess]) -> int:
    return int(ScalarExecutor(model).execute(np.array([[guess.base for guess in guesses]])).raised[0])


def _working(
    model: Model, guesses: list[Guess], is_made_up: bool, checkpoint: Checkpoint
) -> tuple[Runner | None, list[Guess]]:
    """The guesses with a base at which it gives numbers. Raises `Obstacle`."""
    index = _error_at_base(model, guesses)
    error = model.errors[index] if index >= 0 else None
    if error and not error.deliberate:
        # A made-up value may just fall between the branches that assign a name.
        is_unassigned = error.exception == "UnboundLocalError" and not is_made_up
        if is_unassigned or is_missing_name(error.exception, error.message):
            return None, guesses
    # An example may well show an infinite or NaN result. But one that raises was meant for other types.
    if model.results and (is_made_up or not error):
        runner = Runner(model, checkpoint)
        if moved := working(runner, guesses):
            return runner, moved
    raise _why_not(model, guesses, is_made_up)


def _why_not(model: Model, guesses: list[Guess], is_made_up: bool) -> Obstacle:
    if (index := _error_at_base(model, guesses)) < 0:
        return NotCallable("its result is never finite") if model.results else Obstacle(NO_NUMBER)
    error = model.errors[index]
    if error.exception == NOT_LIFTED:
        return Obstacle(error.message, error.span)
    if is_made_up:
        return NotCallable(f"on numbers that were made up, it raises {error.text}", error.span)
    return Obstacle(f"its example raises {error.text}", error.span)


def _explained(obstacle: Obstacle, binding: Binding) -> Obstacle:
    return type(obstacle)(binding.explained(obstacle))


def _holding(failures: list[Failure], guesses: list[Guess]) -> list[Guess]:
    """With ranges grown to hold the best failure of each result, and of each mistake in the code."""
    held: dict[tuple[bool, int], Corner] = {}
    for failure in failures:
        is_mistake = math.isnan(failure.exact)
        held.setdefault((is_mistake, failure.error if is_mistake else failure.result), failure.point)
    for point in reversed(list(held.values())[:_MOST_HELD]):
        guesses = [_grown(guess, value) for guess, value in zip(guesses, point, strict=True)]
    return guesses


def _grown(guess: Guess, value: float) -> Guess:
    # A range that holds zero is measured by length, so a loss at tiny values would have no share of it.
    if guess.lo <= 0 and 0 < value < guess.sizes[0] < guess.hi:
        guess = replace(guess, lo=guess.sizes[0])
    return guess.reaching(value, _PROBE)


def _is_inside(point: Corner, guesses: list[Guess]) -> bool:
    return all(guess.lo <= value <= guess.hi for guess, value in zip(guesses, point, strict=True))
