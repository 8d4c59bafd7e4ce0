"""Small models for the engine's tests."""

import os

import aporia
from aporia.analysis.load import load_text
from aporia.evidence.equip import equip

# Paths of further interpreters that have NumPy, such as the oldest and the newest that are supported.
# An interpreter with the packages that are the user's own, such as astropy and pandas.
LIBRARIES_PYTHON = os.environ.get("APORIA_LIBRARIES_PYTHON", "")
OTHER_PYTHONS = list(filter(None, os.environ.get("APORIA_TEST_PYTHONS", "").split(os.pathsep)))


def loaded(body):
    return load_text(f"model example {{\n{body}\n}}")


def run(body, budget=640, **options):
    return aporia.run(loaded(body), budget=budget, **{"minimise": False, "backend": "batch", **options})


def codes(report):
    return sorted(finding.code for finding in report.findings)


def observer_for(body, budget=10_000, **options):
    return equip(loaded(body).model, budget, **options)


def failures(observer, *point, jumps=False):
    """The codes that one point fails with."""
    (observation,) = observer.observe([tuple(map(float, point))], jumps)
    failed = observer.observations.table.failed[observation]
    return [cause.code for cause, has_failed in zip(observer.causes.all, failed, strict=True) if has_failed]


def labels_at(report, **point):
    return {
        cell.label
        for cell in report.cells
        if all(cell.bounds[name][0] <= value <= cell.bounds[name][1] for name, value in point.items())
    }
