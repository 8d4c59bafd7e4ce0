"""Generated functions give the compiler's bits, and whatever its sanitiser stops at is found to be undefined."""

import math

import numpy as np
import pytest

from aporia.execute.backends import build_executor
from aporia.execute.executor import keep_going
from aporia.frontends.c.function import CFunction, Workshop
from aporia.frontends.c.project import Project
from aporia.frontends.real import NOT_LIFTED, UNDEFINED, Obstacle, SourceFiles
from aporia.ir.model import Input
from aporia.source.sources import Sources
from aporia.source.spans import NOWHERE
from tests.frontends.c.generated import PRELUDE, Generator

pytestmark = pytest.mark.e2e

CHECKS = "signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,bounds,shift-exponent"
FLAGS = f"-ffp-contract=off -fsanitize={CHECKS} -fsanitize-undefined-trap-on-error"
INPUTS = (
    Input("x", "", "real", -300, 300, NOWHERE),
    Input("y", "", "real", -9, 9, NOWHERE),
    Input("n", "", "count", -40, 40, NOWHERE),
    Input("k", "", "count", 0, 255, NOWHERE),
)
FUNCTIONS, POINTS = 10, 32


@pytest.mark.parametrize("seed", range(2))
def test_generated_functions_give_the_compilers_bits(seed, tmp_path):
    generator, random = Generator(seed), np.random.default_rng(seed)
    texts = [generator.function(f"f{index}") for index in range(FUNCTIONS)]
    (tmp_path / "a.c").write_text(PRELUDE + "".join(texts))
    host = Workshop(Project("a.c", FLAGS, str(tmp_path), {}))
    points = random.uniform([spec.lo for spec in INPUTS], [spec.hi for spec in INPUTS], (POINTS, len(INPUTS)))
    points[:, 2:] = points[:, 2:].round()
    points[::4, :2] = (points[::4, :2] * 2).round() / 2
    points += 0.0
    compared = 0
    for index, text in enumerate(texts):
        function = CFunction(host=host, target=f"a.c:f{index}", inputs=INPUTS)
        try:
            model = function.lift(SourceFiles(Sources("")), keep_going).model
        except Obstacle as obstacle:
            assert "no float holds" in str(obstacle), text  # bits of a `long`
            continue
        runs = build_executor(model, "batch").execute(points)
        for point, raised, (got,) in zip(points.tolist(), runs.raised, runs.results.tolist(), strict=True):
            if raised >= 0:
                assert model.errors[raised].exception in (UNDEFINED, NOT_LIFTED)
                continue
            (outcome,) = function.outcomes([point], keep_going)
            assert outcome.values, (text, point, outcome)
            assert got == outcome.values[0] or (math.isnan(got) and math.isnan(outcome.values[0])), (text, point)
            compared += 1
        host.close()
    assert compared > FUNCTIONS * POINTS / 2
