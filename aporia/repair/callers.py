"""Whether a change holds for the other callers of the code that it edits, and how to spell it so that it does."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aporia.analysis.load import find_models, load
from aporia.analysis.real.loaded import LoadedFunction
from aporia.findings.number_text import number
from aporia.frontends.callers import Breakage, Callers, CallReport
from aporia.frontends.editing import Spelling
from aporia.frontends.seam import LoadedModel
from aporia.repair.comparison import Comparer
from aporia.repair.formulas.rows import spread_points
from aporia.repair.trial import Trial
from aporia.source.files import read_source
from aporia.source.sources import ModelError, Sources

_POINTS_OF_A_CALL = 4
_POINTS_OF_A_MODEL = 32
# The plainest first. Each is also tried with warnings off, if they are all that it breaks.
_SPELLINGS = (
    Spelling(),
    Spelling(allows_empty=True),
    Spelling(allows_empty=True, allows_infinity=True),
    Spelling(never_raises=True),
    Spelling(in_other_library=True),
    Spelling(for_floats_only=True),
    Spelling(for_floats_only=True, never_raises=True),
    Spelling(for_floats_only=True, allows_empty=True, allows_infinity=True),
    Spelling(in_other_library=True, for_floats_only=True),
)


class Spelled(NamedTuple):
    sources: Sources
    report: CallReport
    spares: str = ""  # a call that the new form would break, and that is therefore left to the old one


class CallerCheck:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._callers: Callers | None = None
        if isinstance(trial.loaded, LoadedFunction):
            from aporia.analysis.real.loading import callers_of  # a plain model needs none of its imports

            self._callers = callers_of(trial.loaded)
        self._reports = trial.call_reports

    @property
    def makes_real_calls(self) -> bool:
        return self._callers is not None

    def close(self) -> None:
        if self._callers:
            self._callers.close()

    def spelled(self, write: Callable[[Spelling], Sources | None]) -> Spelled | None:
        """The plainest spelling that breaks nothing, or else the plainest of all. None if there is none."""
        tried: dict[Sources, Spelled] = {}
        spares = ""
        for spelling in _SPELLINGS:
            if spelling.for_floats_only and not spares:
                break
            for is_quiet in (False, True):
                sources = write(spelling._replace(is_quiet=is_quiet))
                if not sources or sources in tried:
                    break
                report = self.report_on(sources)
                tried[sources] = Spelled(sources, report, spares if spelling.for_floats_only else "")
                breakages = dict(report.breakages)
                if breakages.keys() <= {"untried"}:
                    return tried[sources]
                if "value" not in breakages:
                    spares = spares or breakages.get("kind", "")
                if breakages.keys() != {"warning"}:
                    break
        return next(iter(tried.values()), None)

    def report_on(self, changed: Sources) -> CallReport:
        key = tuple(changed.texts.values())
        if key not in self._reports:
            if self._callers:
                self._reports[key] = self._callers.try_change(changed, self._points, self._trial.checkpoint)
            else:
                self._reports[key] = self._report_of_other_models(changed)
        return self._reports[key]

    @cached_property
    def _points(self) -> list[list[float]]:
        """Some ordinary ones, and the witnesses, which are sure to reach the code that is to blame."""
        trial = self._trial
        witnesses = [each.witnesses[:1] for each in trial.symptoms(trial.loaded)][:_POINTS_OF_A_CALL]
        ordinary, by_size, special = trial.spread
        kinds = [ordinary[:1], *witnesses[:1], by_size[:_POINTS_OF_A_CALL], *witnesses[1:], special[::8]]
        return list(np.concatenate(kinds).tolist())

    def _report_of_other_models(self, changed: Sources) -> CallReport:
        """Each model nearby that uses an edited library is compared, before and after, on its own ranges."""
        old = self._trial.loaded.sources
        edited = [file for file, text in old.others.items() if changed.texts.get(file, text) != text]
        count = 0
        for other in _models_using([old.path_of(file) for file in edited], old.path):
            before, after = (_with_texts_of(other, each) for each in (old, changed))
            if not (before and after) or before.sources == after.sources or before.model.outputs:
                continue
            count += 1
            if where := self._first_worse(before, after):
                return CallReport((Breakage("value", f"{other.path} would go wrong at {where}"),))
        return CallReport(contracts=count)

    def _first_worse(self, before: LoadedModel, after: LoadedModel) -> str:
        trial = self._trial
        random = np.random.default_rng(trial.settings.seed)
        points = np.concatenate(spread_points(before.model, _POINTS_OF_A_MODEL, random, trial.checkpoint))
        if not len(points):
            return ""
        comparison = Comparer(before.model, trial.checkpoint).compare(after.model, points)
        is_wrong = comparison.differs.any(axis=1) | comparison.is_worse(trial.original.policy.relative_error)
        if not is_wrong.any():
            return ""
        pairs = zip(before.model.inputs, points[is_wrong][0].tolist(), strict=True)
        return ", ".join(f"{spec.name} = {number(value)}" for spec, value in pairs)


def _models_using(libraries: list[str], own: str) -> Iterator[LoadedModel]:
    """Those under the folders of the libraries and of the model itself."""
    folders = dict.fromkeys(Path(each).resolve().parent for each in (*libraries, own)) if libraries else {}
    files: dict[Path, None] = {}
    for folder in folders:
        with suppress(ModelError):
            files |= dict.fromkeys(find_models([folder]))
    for file in files:
        with suppress(ModelError):
            if file != Path(own).resolve() and "use" in read_source(file):
                yield load(file)


def _with_texts_of(model: LoadedModel, sources: Sources) -> LoadedModel | None:
    """Loaded again, with the libraries that it shares with `sources` as they are there."""
    texts = {Path(sources.path_of(file)).resolve(): text for file, text in sources.others.items()}
    own = model.sources
    others = {file: texts.get(Path(own.path_of(file)).resolve(), text) for file, text in own.others.items()}
    try:
        return model.reloaded(Sources(own.text, own.path, others))
    except ModelError:
        return None
