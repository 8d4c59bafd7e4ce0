"""Opens a black box as far as it can be: the arithmetic around its compiled calls is judged after all."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from aporia.analysis.ranges import narrowed
from aporia.analysis.real.arms import ArmSearch
from aporia.analysis.real.loaded import LoadedFunction
from aporia.execute.executor import Checkpoint
from aporia.execute.external.around import is_followed
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.model_text import listed
from aporia.frontends.real import NO_SOLUTION, Around, Obstacle, SourceFiles
from aporia.ir.joining import joined
from aporia.outside.answers import ProgramFailed

_PROBES = 16


def opened(box: LoadedFunction, ranges: Mapping[str, tuple[float, float]], checkpoint: Checkpoint) -> LoadedFunction:
    """The black box itself, if it was asked for or if nothing can be lifted around its calls."""
    if box.domain is None or box.was_asked_as_black_box or box.real.failure or box.model.precision != "f64":
        return box
    random = np.random.default_rng(0)
    files = SourceFiles(box.sources, box.own_file)
    try:
        pool = ArmSearch(narrowed(box.domain, ranges), checkpoint).in_pool()
        rows = random.permutation(pool)[:_PROBES].tolist()
        around = box.real.lift_around(files, rows, checkpoint)
        if not _is_ever_followed(around, rows, checkpoint):
            return box
    except (Obstacle, ProgramFailed):
        return box
    count = len(box.model.outputs)
    own = [
        replace(result, name=output.name, element=output.element)
        for result, output in zip(around.model.results, box.model.outputs, strict=False)
    ]
    first, *others = around.model.outputs
    function = replace(around.model, outputs=(replace(first, span=box.model.outputs[0].span), *others))
    model = joined(box.model, function, own)
    model = replace(model, results=(*model.results, *around.model.results[count:]))
    sources = files.sources
    calls = listed([f"{name} ({sources.path_of(span.file)}:{span.line})" for name, span in around.calls], "or")
    caveat = (
        f"the arithmetic around it is judged, but not what {calls} computes, nor the accuracy of a function "
        "that it is given; nothing is proved"
    )
    names = [result.name for result in model.results]
    columns = tuple(names.index(output.name) for output in box.model.outputs)
    return replace(box, model=model, sources=sources, real=around.real, caveats=(caveat,), around=columns)


def _is_ever_followed(around: Around, rows: list[list[float]], checkpoint: Checkpoint) -> bool:
    """Or else a solver fails at some row, which the plain black box would not notice."""
    outcomes = around.real.outcomes(rows, checkpoint)
    if any(outcome.exception == NO_SOLUTION for outcome in outcomes):
        return True
    table = np.array([[*row, *each.values] for row, each in zip(rows, outcomes, strict=True) if each.values])
    if not len(table):
        return False
    first, count = len(around.model.inputs), len(around.real.outputs or ())
    runs = BatchExecutor(around.model, checkpoint).execute(table)
    return bool(is_followed(runs, range(count), table[:, first : first + count]).any())
