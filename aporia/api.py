"""The public Python API. `aporia` exports it lazily, so that the command starts without NumPy."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, Literal

from numpy.typing import ArrayLike

from aporia.analysis import report
from aporia.analysis.config import settings_for
from aporia.analysis.load import LoadedModel, ModelError, load, load_text
from aporia.analysis.real.flags import model_ranges
from aporia.analysis.run import analyse
from aporia.analysis.tabulate import tabulate
from aporia.analysis.targets import load_target, project_of
from aporia.errors import SettingsError
from aporia.execute.executor import Floats
from aporia.frontends.functions import FunctionOptions, GivenRange
from aporia.frontends.languages import MODULES
from aporia.frontends.python.guest.arguments import in_hand, packed
from aporia.garbage import collecting_rarely
from aporia.outside.code import DEFAULT_TIMEOUT_MS, Function, OutsideCode, Program
from aporia.workers.opening import open_workers

__all__ = ["ModelError", "Report", "SettingsError", "evaluate", "load", "run"]

Subject = str | os.PathLike[str] | LoadedModel | Callable[..., Any]
Bounds = tuple[float, float] | tuple[float, float, Literal["log", "count"]]

_MODEL_TEXT = re.compile(r"\bmodel\s[^{]*\{")


class Report(report.Report):
    """The outcome of a campaign. `to_dict()` is what `aporia run --json` prints; a notebook shows it as a page."""

    def _repr_html_(self) -> str:
        from aporia.render.html import notebook_html

        return notebook_html(self)


@collecting_rarely()
def run(
    model: Subject,
    *,
    budget: int | None = None,
    seed: int | None = None,
    strategy: str | None = None,
    prove: bool | None = None,
    minimise: bool | None = None,
    backend: str | None = None,
    device: str | None = None,
    target: str | None = None,
    time: float | None = None,
    ranges: Mapping[str, Bounds] | None = None,
    arguments: Mapping[str, Any] | None = None,
    max_unknown: float | None = None,
    require_proved: bool | None = None,
    function: Callable[..., Any] | None = None,
    vectorised: bool = False,
    lift: bool = True,
    interpreter: str | os.PathLike[str] | None = None,
    cflags: str = "",
    program: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_MS,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Report:
    """Run a campaign on a function; on a target of `aporia run`; on a model's text; or on a model from `load`.

    The options are those of `aporia run`, with the same defaults, the project's among them. `arguments` are passed to
    a function but not varied. `function` or `program` supplies a model's `output`s; `timeout` is the milliseconds
    that a child process has for each answer.
    """
    options = FunctionOptions(
        interpreter=os.fspath(interpreter or sys.executable),
        lift=lift,
        cflags=cflags,
        timeout_ms=timeout,
        time=time,
        ranges={name: _interval(name, bounds) for name, bounds in (ranges or {}).items()},
        arguments={name: (in_hand if callable(model) else packed)(value) for name, value in (arguments or {}).items()},
        search=() if interpreter else tuple(sys.path),
    )
    if interpreter:
        MODULES.check_options(options)
    loaded = _loaded(model, options)
    settings = settings_for(
        project_of(loaded),
        budget=budget,
        seed=seed,
        strategy=strategy,
        prove=prove,
        minimise=minimise,
        backend=backend,
        device=device,
        target=target,
        time=time,
        ranges=model_ranges([loaded], options)[0],
        max_unknown=max_unknown,
        require_proved=require_proved,
    )
    outside: OutsideCode | None = None
    if function is not None and program is not None:
        raise SettingsError("choose function= or program=, not both")
    if function is not None:
        outside = Function(function, vectorised, lift)
    elif program is not None:
        outside = Program(program, timeout)
    with open_workers(jobs, scheduler) as workers:
        return Report(**vars(analyse(loaded, settings, outside=outside, workers=workers).report))


def evaluate(model: str | os.PathLike[str] | LoadedModel, inputs: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """Each result of the model, with one value for each point. Nothing is judged, so ranges and `assume` do not apply.

    `inputs` maps each input to a number, or to a sequence with one for each point.
    """
    return tabulate((model if isinstance(model, LoadedModel) else load(model)).model, inputs)


def _loaded(model: Subject, options: FunctionOptions) -> LoadedModel:
    if isinstance(model, LoadedModel):
        return model
    if callable(model):
        from aporia.analysis.real.loading import FunctionLoader

        return FunctionLoader(MODULES, MODULES.in_hand(model), options).function()
    if isinstance(model, str) and _MODEL_TEXT.search(model) and not os.path.exists(model):  # noqa: PTH110
        return load_text(model)
    return load_target(model, options)


def _interval(name: str, bounds: Bounds) -> GivenRange:
    parts: list[Any] = list(bounds) if isinstance(bounds, Iterable) else []
    if [isinstance(part, Real) for part in parts[:2]] == [True, True] and parts[2:] in ([], ["log"], ["count"]):
        return GivenRange(float(parts[0]), float(parts[1]), *parts[2:])
    raise SettingsError(f'give the range of {name} as (lo, hi), (lo, hi, "log") or (lo, hi, "count"), not {bounds!r}')
