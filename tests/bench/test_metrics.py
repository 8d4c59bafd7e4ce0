"""Metrics on reports that are written out here, so that every figure can be worked by hand."""

import json
import math

import pytest

from aporia.bench.metrics import score
from aporia.bench.truth import Truth

X = {"name": "x", "kind": "real", "log": False, "lo": 0, "hi": 10}
Y = X | {"name": "y"}


def cell(label, proved=False, **bounds):
    return {"label": label, "proved": proved, "bounds": bounds}


def scored(cells, inputs=(X,), bands=(), findings=(), **truth):
    cost = {"evaluations": 1, "enclosures": 0, "instruction_steps": 1}
    report = {"inputs": inputs, "cells": cells, "bands": bands, "findings": findings, "cost": cost, "volume": {}}
    return score(report, Truth.model_validate_json(json.dumps({"fault": "test"} | truth)))


def box(**axes):
    return {"axes": axes}


def test_volumes_of_a_box():
    cells = [cell("TRUSTED", x=[0, 3]), cell("SUSPICIOUS", x=[3, 7]), cell("UNKNOWN", x=[7, 10])]
    result = scored(cells, regions=[box(x=[2, 6])])
    assert (result.detected, result.localised) == (True, True)
    assert (result.overlap, result.false_trust, result.false_positive) == pytest.approx((3 / 5, 1 / 4, 1 / 4))


def test_a_wide_cell_detects_but_does_not_localise():
    result = scored([cell("SUSPICIOUS", x=[0, 10])], regions=[box(x=[2, 6])])
    assert (result.detected, result.localised) == (True, False)


def test_every_region_must_be_localised():
    result = scored([cell("SUSPICIOUS", x=[0, 1]), cell("TRUSTED", x=[1, 10])], regions=[box(x=[0, 1]), box(x=[8, 9])])
    assert (result.detected, result.localised, result.false_trust) == (True, False, pytest.approx(0.5))


def test_a_miss():
    result = scored([cell("TRUSTED", x=[0, 10])], regions=[box(x=[2, 6])])
    assert (result.detected, result.overlap, result.false_trust, result.false_positive) == (False, 0, 1, None)


def test_overlapping_regions_count_once():
    cells = [cell("SUSPICIOUS", x=[0, 6]), cell("TRUSTED", x=[6, 10])]
    assert scored(cells, regions=[box(x=[0, 4]), box(x=[2, 6])]).overlap == pytest.approx(1, abs=0.01)


def test_a_disc_in_its_square():
    cells = [cell("SUSPICIOUS", x=[0, 5], y=[0, 10]), cell("TRUSTED", x=[5, 10], y=[0, 10])]
    result = scored(cells, (X, Y), regions=[{"where": "(x - 5)^2 + (y - 5)^2 <= 25"}])
    assert (result.false_trust, result.false_positive) == pytest.approx((0.5, 1 - math.pi / 4), abs=0.01)


@pytest.mark.parametrize(
    ("axis", "first", "second", "region", "false_trust"),
    [
        ({"log": True, "lo": 1, "hi": 1e4}, [1, 100], [100, 1e4], [10, 1e4], 1 / 3),
        ({"kind": "count", "lo": 1, "hi": 10}, [1, 4], [5, 10], [3.5, 7], 1 / 4),
        ({"kind": "choice", "lo": 1, "hi": 90, "values": [1, 2, 3, 90]}, [1, 2], [3, 90], [1.5, 100], 1 / 3),
    ],
)
def test_volume_is_taken_in_the_measure_of_the_axis(axis, first, second, region, false_trust):
    result = scored([cell("TRUSTED", x=first), cell("SUSPICIOUS", x=second)], [X | axis], regions=[box(x=region)])
    assert result.false_trust == pytest.approx(false_trust)


def test_a_region_without_volume_can_only_be_detected():
    result = scored([cell("SUSPICIOUS", x=[0, 1]), cell("TRUSTED", x=[1, 10])], regions=[box(x=[0, 0])])
    assert (result.detected, result.localised, result.overlap) == (True, False, None)


@pytest.mark.parametrize(
    ("region", "false_proof"),
    [
        (box(x=[4, 6]), True),
        (box(x=[4.99999, 6]), False),
        (box(x=[2, 2]), True),
        (box(x=[2, 2.000001]), True),
        ({"where": "x > 4.5"}, True),
        ({"where": "x > 5"}, False),
        (box(x=[4, 6]) | {"code": "no-convergence"}, True),
        (box(x=[4, 6]) | {"code": "inaccurate"}, False),
    ],
)
def test_false_proof(region, false_proof):
    cells = [cell("TRUSTED", proved=True, x=[0, 5]), cell("SUSPICIOUS", x=[5, 10])]
    assert scored(cells, regions=[region]).false_proof is false_proof


def test_a_band_must_lie_wholly_within_the_tolerance():
    result = scored(
        [cell("SUSPICIOUS", x=[0, 10], y=[0, 10])],
        (X, Y),
        bands=[{"axis": "x", "lo": 2.05, "hi": 2.08}, {"axis": "x", "lo": 5, "hi": 6.05}],
        regions=[box(x=[2, 6])],
        boundaries=[{"axis": axis, "at": at, "tolerance": 0.1} for axis, at in [("x", 2), ("x", 6), ("y", 2)]],
    )
    assert result.boundary_hits == (True, False, False)
    assert result.boundary_errors == pytest.approx((0.005, 0))


def test_a_control_is_clean_without_findings_or_suspicious_cells():
    assert scored([cell("UNKNOWN", x=[0, 10])], control=True).clean
    assert not scored([cell("SUSPICIOUS", x=[0, 10])], control=True).clean
    assert not scored([cell("TRUSTED", x=[0, 10])], findings=[{}], control=True).clean


def test_minimised_cases_are_counted_apart_from_those_that_verify():
    findings = [{"minimised": {"verified": verified, "executions": 70}} for verified in (True, False)]
    result = scored([cell("SUSPICIOUS", x=[0, 10])], findings=[*findings, {"minimised": None}], control=True)
    assert (result.findings, result.minimised_executions, result.verified) == (3, (70, 70), 1)
