"""Whole campaigns on A-IR that only a front end for another language writes."""

from dataclasses import replace

import numpy as np
import pytest

import aporia
from aporia.evidence.instrument import instrument
from aporia.execute.floats.batch import BatchExecutor
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.verify import verify
from aporia.source.spans import Span
from tests.execute.wild_models import tangled_model
from tests.helpers import loaded

X, Y = 0, 1
PLACE, OTHER_PLACE = Span(2, 1, 2, 6), Span(3, 1, 3, 6)
ERRORS = (ir.Error("ValueError", "out of range", PLACE), ir.Error("ZeroDivisionError", "", OTHER_PLACE))


def campaign(write, rules=(), x="[0, 10]", **options):
    """`write` is given a builder with the inputs x and y, and returns the result."""
    contract = loaded(f"input x in {x}\ninput y in [0, 10]")
    build = Builder("f64", ("", ""))
    with build.at(PLACE):
        result = ir.Variable("z", "let", write(build), PLACE)
    errors = ERRORS[: 1 + max((each.error for each in ir.walk(build.body()) if isinstance(each, ir.Guard)), default=-1)]
    model = build.finish(contract.model, variables=(result,), results=(result,), errors=errors, rules=rules)
    verify(model)
    return aporia.run(replace(contract, model=model), budget=640, backend="batch", **options)


def raise_if(build, condition):
    def raises():
        build.guard(0, build.literal(False))
        return condition

    build.branch(condition, build.arm(raises), build.arm(lambda: condition))


def distance_from(build, x, y):
    return build("hypot", build("sub", X, build.literal(x)), build("sub", Y, build.literal(y)))


def test_a_raise_in_a_tiny_disc_is_found_by_the_condition_of_its_arm():
    def write(build):
        raise_if(build, build("lt", distance_from(build, 3.217, 7.771), build.literal(1e-4)))
        return build("add", X, Y)

    (finding,) = campaign(write, prove=False).findings
    assert (finding.code, finding.subject, finding.origin) == ("raised", "ValueError", PLACE)
    assert np.hypot(finding.witness["x"] - 3.217, finding.witness["y"] - 7.771) < 1e-4
    assert finding.blame.startswith("raises ValueError, as ") and finding.blame.endswith(" < 0.0001 is true")


def test_two_guards_are_two_findings_each_at_its_operation():
    def write(build):
        inside = build("sub", build.literal(9.0), Y)
        root = build("sqrt", inside)
        build.guard(0, build("ge", inside, build.literal(0.0)), root)
        with build.at(OTHER_PLACE):
            divisor = build("sub", X, build.literal(3.217))
            quotient = build("div", root, divisor)
            build.guard(1, build("ne", divisor, build.literal(0.0)), quotient)
        return quotient

    root, pole = sorted(campaign(write).findings, key=lambda finding: finding.origin)
    assert (root.subject, root.origin) == ("ValueError", PLACE)
    assert root.blame.startswith("sqrt(-") and root.blame.endswith(") raises ValueError")
    assert root.region["y"][0] == pytest.approx(9, abs=0.01)
    assert (pole.subject, pole.origin, pole.witness["x"]) == ("ZeroDivisionError", OTHER_PLACE, 3.217)


def test_a_guard_that_fails_at_one_value_is_found():
    def write(build):
        build.guard(0, build("not", build("eq", X, build.literal(3.217))))
        return build("add", X, Y)

    assert [finding.witness["x"] for finding in campaign(write, prove=False).findings] == [3.217]


def test_a_guard_that_cannot_fail_is_proved():
    def write(build):
        raise_if(build, build("lt", X, build.literal(0.0)))
        return build("add", X, Y)

    report = campaign(write)
    assert (report.verdict, report.volume.proved) == ("clean", 1)


def test_a_rule_in_an_arm_is_tested_only_there():
    def write(build):
        def tested():
            build.require(0, build("lt", X, build.literal(9.9999)))
            return X

        return build.branch(build("gt", Y, build.literal(5.0)), build.arm(tested), build.arm(lambda: Y))

    (finding,) = campaign(write, rules=(ir.Rule("x < 9.9999", PLACE),)).findings
    assert finding.code == "rule-violated"
    assert finding.region["x"][0] == pytest.approx(9.9999) and finding.region["y"][0] == pytest.approx(5, abs=0.1)


def test_a_guard_in_a_while_loop_names_its_pass():
    def write(build):
        left = build.copy(X)
        going = build.copy(build("gt", left, build.literal(1.0)))
        count = build.literal(5.0)
        with build.nested(is_loop=True) as body:
            build.advance(left, build("sub", left, Y))
            build.guard(0, build("gt", left, build.literal(-8.0)))
            build.advance(going, build("gt", left, build.literal(1.0)))
        build.loop(count, body, while_=going)
        return left

    (finding,) = campaign(write).findings
    assert finding.code == "raised" and finding.blame.endswith("is false in pass 1")
    assert finding.witness["x"] > 1 and finding.witness["x"] - finding.witness["y"] <= -8


@pytest.mark.parametrize("seed", range(25))
def test_instrumenting_leaves_a_tangled_model_as_it_was(seed):
    model = tangled_model(seed)
    instrumented = instrument(model).model
    verify(instrumented)
    lo, hi = np.array([(spec.lo, spec.hi) for spec in model.inputs]).T
    share = np.random.default_rng(seed).random((16, len(lo)))
    points = np.round(lo * (1 - share) + hi * share).clip(lo, hi)
    plain, gauged = (BatchExecutor(each).execute(points, 8) for each in (model, instrumented))
    for field in ("results", "flags", "steps", "broken_at", "raised", "traces"):
        np.testing.assert_array_equal(getattr(plain, field), getattr(gauged, field))
