"""The public Python API. `aporia` exports it lazily, so that the command starts without NumPy."""

import os
from collections.abc import Mapping

from aporia.analysis import report
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings, SettingsError
from aporia.analysis.sources import LoadedModel, ModelError, load

__all__ = ["ModelError", "Report", "SettingsError", "load", "run"]


class Report(report.Report):
    """The outcome of a campaign. `to_dict()` is what `aporia run --json` prints; a notebook shows it as a page."""

    def _repr_html_(self) -> str:
        from aporia.render.html import notebook_html

        return notebook_html(self)


def run(
    model: str | os.PathLike[str] | LoadedModel,
    *,
    budget: int | None = None,
    seed: int = 1,
    strategy: str = "adaptive",
    prove: bool = True,
    minimise: bool = True,
    backend: str = "auto",
    time: float | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    max_unknown: float = 0.5,
    require_proved: bool = False,
) -> Report:
    """Run a campaign on a model file, or on a model from `load`. The options are those of `aporia run`."""
    loaded = model if isinstance(model, LoadedModel) else load(model)
    settings = Settings(
        budget, seed, strategy, prove, minimise, backend, time, ranges or {}, max_unknown, require_proved
    )
    return Report(**vars(analyse(loaded, settings).report))
