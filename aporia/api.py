"""The public Python API. `aporia` exports it lazily, so that the command starts without NumPy."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from aporia.analysis import report
from aporia.analysis.config import settings_for
from aporia.analysis.load import LoadedModel, ModelError, load
from aporia.analysis.outside.code import DEFAULT_TIMEOUT_MS, Function, OutsideCode, Program
from aporia.analysis.run import analyse
from aporia.analysis.tabulate import tabulate
from aporia.errors import SettingsError
from aporia.execute.executor import Floats
from aporia.workers.opening import open_workers

__all__ = ["ModelError", "Report", "SettingsError", "evaluate", "load", "run"]


class Report(report.Report):
    """The outcome of a campaign. `to_dict()` is what `aporia run --json` prints; a notebook shows it as a page."""

    def _repr_html_(self) -> str:
        from aporia.render.html import notebook_html

        return notebook_html(self)


def run(
    model: str | os.PathLike[str] | LoadedModel,
    *,
    budget: int | None = None,
    seed: int | None = None,
    strategy: str | None = None,
    prove: bool | None = None,
    minimise: bool | None = None,
    backend: str | None = None,
    time: float | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    max_unknown: float | None = None,
    require_proved: bool | None = None,
    function: Callable[..., Any] | None = None,
    vectorised: bool = False,
    program: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_MS,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Report:
    """Run a campaign on a model file, or on a model from `load`.

    The options are those of `aporia run`, with the same defaults, the project's among them. `function` or `program`
    supplies the model's `output`s; `timeout` is the milliseconds that a program has for each answer.
    """
    loaded = model if isinstance(model, LoadedModel) else load(model)
    settings = settings_for(
        loaded.path,
        budget=budget,
        seed=seed,
        strategy=strategy,
        prove=prove,
        minimise=minimise,
        backend=backend,
        time=time,
        ranges=ranges,
        max_unknown=max_unknown,
        require_proved=require_proved,
    )
    outside: OutsideCode | None = None
    if function is not None and program is not None:
        raise SettingsError("choose function= or program=, not both")
    if function is not None:
        outside = Function(function, vectorised)
    elif program is not None:
        outside = Program(program, timeout)
    with open_workers(jobs, scheduler) as workers:
        return Report(**vars(analyse(loaded, settings, outside=outside, workers=workers).report))


def evaluate(model: str | os.PathLike[str] | LoadedModel, inputs: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """Each result of the model, with one value for each point. Nothing is judged, so ranges and `assume` do not apply.

    `inputs` maps each input to a number, or to a sequence with one for each point.
    """
    return tabulate((model if isinstance(model, LoadedModel) else load(model)).model, inputs)
