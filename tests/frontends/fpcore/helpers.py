import numpy as np

from aporia.analysis.load import load_text
from aporia.execute.floats.scalar import ScalarExecutor
from aporia.frontends.fpcore.model import GivenRanges, translate
from aporia.frontends.fpcore.reader import read


def translation(fpcore, **ranges):
    """Of the last benchmark in the text."""
    return list(translate(read(fpcore), GivenRanges(**ranges)))[-1]


def imported(fpcore, **ranges):
    last = translation(fpcore, **ranges)
    assert not last.skipped
    return load_text(last.source).model


def run(model, *point):
    """The results by name, and the flags."""
    runs = ScalarExecutor(model).execute(np.array([point], float))
    return dict(zip([result.name for result in model.results], runs.results[0].tolist(), strict=True)), runs.flags[0]
