"""Lifts a function that takes PyTorch tensors or JAX arrays, and computes its real gradient.

The framework itself runs the function, and reduces each call to its primitives: ATen operations, or the equations of a
jaxpr. Only those have a meaning here. Where Python branches on a tensor, the function is run again for each arm.
"""

import ast
import contextlib
import importlib
import inspect
import math
import traceback
import warnings
from collections.abc import Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..failure import Failure
from ..lifting.instructions import Listing, Named, NotLifted, Origin, Place
from ..lifting.kinds import FLOAT
from ..lifting.paths import Ended
from ..lifting.repeatable import watching
from ..lifting.values import Choice, Number, TooLarge
from .runs import Run, sum_code
from .writer import ADVICE, Undecided, Writer, as_elements, widest

__all__ = ["Run", "gradient_at", "lift", "summed_code", "try_change"]

_MODULES = {"torch": ".pytorch", "jax": ".jax_arrays"}
# Each path through the branches takes a run, and each branch another.
_MOST_RUNS = 256
_WEIGHTS = "the gradient by its weights is not judged, unless a weight is an input, as by `input self.NAME in [LO, HI]`"


def gradient_at(framework: str, run: Run, values: Mapping[str, Any]) -> dict[str, float]:
    return run.numbered(_module(framework).real_gradients(run, values))


def try_change(
    framework: str, run: Run, points: Sequence[Mapping[str, Any]], texts: Mapping[str, str], is_optional: bool
) -> dict[str, Any]:
    from . import trying

    return trying.try_change(_module(framework), run, points, texts, is_optional)


def summed_code(framework: str, run: Run, values: Mapping[str, Any]) -> str:
    """Python for the sum that is differentiated, in terms of `result`."""
    return sum_code(run, run.result(values, lambda _, value: value), _module(framework).is_tensor)


def lift(framework: str, run: Run, stand_ins: Mapping[str, Any]) -> Listing:
    """`stand_ins` are plain values for the inputs, of which only the shapes and types count. Raises `NotLifted`."""
    if any(spec["complex"] for spec in run.inputs.values()):
        raise NotLifted("it takes a complex tensor")
    module = _module(framework)
    m = Writer(module.FLUSHES_SUBNORMALS)
    name_place, returned = _places_of(m, run)
    try:
        with warnings.catch_warnings(record=True), np.errstate(all="ignore"):
            names, numbers = _Explorer(m, module, run, stand_ins).results()
            if not m.is_reordered:
                _check_repeatable(run, stand_ins)
    except TooLarge as refusal:
        raise TooLarge(f"{refusal.reason}; {ADVICE}", refusal.place) from None
    results = [Named(name, number.register, m.numbered(returned)) for name, number in zip(names, numbers, strict=True)]
    formats = {run.precision, *m.formats}
    return Listing(
        name=getattr(run.function, "__name__", "function"),
        place=name_place,
        body=m.root.code,
        results=results,
        named=m.named,
        truths=m.truths,
        errors=list(m.errors),
        origins=list(m.origins),
        sources={file: source.text for file, source in m.places.sources.items()},
        # A-IR can say "in any order" only of a sum in the model's own precision.
        reordered=m.is_reordered or not m.sum_formats <= {"int", widest(formats)},
        precision=widest(formats),
        has_coarse_kernel=m.has_coarse_kernel,
        caveats=[_WEIGHTS] if m.has_weights else [],
        framework=framework,
    )


class _Explorer:
    def __init__(self, m: Writer, module: ModuleType, run: Run, stand_ins: Mapping[str, Any]) -> None:
        self._m, self._module, self._run, self._stand_ins = m, module, run, stand_ins
        self._runs = 0
        inputs = {
            name: [m.variable(FLOAT) for _ in range(math.prod(spec["shape"]))] for name, spec in run.inputs.items()
        }
        # Lowering drops this rounding, unless the function computes in a format that is wider than its inputs'.
        self._elements = {
            name: m.casts(as_elements(inputs[name], spec["shape"]), run.precision, "f64")
            for name, spec in run.inputs.items()
        }

    def results(self) -> tuple[list[str], list[Number]]:
        """There are none if it always raises."""
        m = self._m
        try:
            names, numbers = self._path(())
        except Ended:
            if m.refusals:
                raise m.refusals[0] from None
            return [], []
        if isinstance(names, Choice):
            raise NotLifted("the shape of its result depends on the inputs")
        if not (names or self._run.gradient_of):
            raise NotLifted("it returns no number")
        m.stack = ()
        return names.splitlines(), [m.number(each) for each in numbers]

    def _path(self, answers: tuple[bool, ...]) -> Any:
        """The names and the numbers that the function returns, once its first tests have had these answers."""
        m = self._m
        self._runs += 1
        if self._runs > _MOST_RUNS:
            raise TooLarge("its branches on the values of tensors make too many paths")
        try:
            traced = self._module.trace(m, self._run, self._stand_ins, self._elements, answers)
        except Undecided as question:
            traced = question.truth
        except (NotLifted, Failure):
            raise
        except Exception as error:
            self._raise(error)
        m.name_last_value()
        if isinstance(traced, dict):
            return "\n".join(traced), tuple(traced.values())
        return m.fork(traced, lambda: self._path((*answers, True)), lambda: self._path((*answers, False)))

    def _raise(self, error: Exception) -> None:
        m = self._m
        frames = [(each.tb_frame.f_code, each.tb_lasti) for each in _tracebacks(error)]
        m.stack, m.is_backward = m.places.stack(reversed(frames)), False
        is_deliberate = bool(m.stack) and m.stack[-1].is_raise and m.stack[-1].place[0] == frames[-1][0].co_filename
        # What follows in a message about an invalid tensor is the stand-in's contents.
        message = " ".join(traceback.format_exception_only(error)[-1].partition(": ")[2].split()).partition(
            ", but found"
        )[0]
        m.guard(False, type(error).__name__, message, deliberate=is_deliberate)
        raise Ended


def _tracebacks(error: BaseException) -> list[Any]:
    found = [error.__traceback__]
    while found[-1] and found[-1].tb_next:
        found.append(found[-1].tb_next)
    return found


def _module(framework: str) -> ModuleType:
    return importlib.import_module(_MODULES[framework], __package__)


def _check_repeatable(run: Run, values: Mapping[str, Any]) -> None:
    """A proof is about every call, so the Python around the tensors must keep no count and read no clock."""
    arguments = run.arguments(values, lambda _, value: value)
    with watching(run.function, []), contextlib.suppress(Exception):
        run.result_for(arguments)


def _places_of(m: Writer, run: Run) -> tuple[Place, Origin]:
    """Of the function's name, and of the expression that it returns last."""
    function = inspect.unwrap(getattr(run.function, "func", run.function))
    source = m.places.source(function.__code__.co_filename) if isinstance(function, FunctionType) else None
    if source is None:
        raise NotLifted("it is compiled, or is the framework's own; call it from a function of yours")
    node = source.definition(function)
    values = [each.value for each in ast.walk(node) if isinstance(each, ast.Return) and each.value]
    returned = node.body if isinstance(node, ast.Lambda) else max(values, key=lambda each: each.lineno, default=node)
    return source.name_place(node), Origin(source.place(returned), ())
