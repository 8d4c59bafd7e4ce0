"""Unit mistakes and inferred units, as the commands give them."""

import aporia
from aporia.analysis.bound import bound
from aporia.analysis.targets import check_targets, load_target

SOURCE = """\
import math


# aporia: input speed : km/h in [1, 200]
# aporia: input t : s in [0.5, 2]
# aporia: input d0 : m in [1, 10]
def f(speed, t, d0):
    gap = d0 - speed / 3.6 * t
    return math.sqrt(gap * d0)
"""
WRONG = SOURCE.replace("math.sqrt(gap * d0)", "d0 + speed * t")


def test_a_run_with_a_unit_mistake_is_not_clean_unless_it_is_allowed(tmp_path):
    file = tmp_path / "trip.py"
    file.write_text(WRONG)
    report = aporia.run(file, budget=100)
    assert (report.verdict, report.findings) == ("findings", ())
    assert [each["code"] for each in report.to_dict()["mistakes"]] == ["unit-mismatch"]
    file.write_text(WRONG.replace("speed * t\n", "speed * t  # aporia: allow unit-mismatch\n"))
    assert aporia.run(file, budget=100).verdict == "clean"


def test_regions_and_bounds_are_in_the_inferred_units(tmp_path):
    file = tmp_path / "trip.py"
    file.write_text(SOURCE)
    assert "gap < 0 m" in aporia.run(file, budget=400).findings[0].message
    assert [each.unit for each in bound(load_target(file), 0.01).results] == ["m"]


def test_check_finds_annotated_units_in_a_folder_and_by_name(tmp_path):
    text = 'from typing import Annotated\ndef f(x: Annotated[float, "m"]):\n    return x + x * x\n'
    (tmp_path / "plain.py").write_text("def f(x):\n    return x\n")
    (tmp_path / "typed.py").write_text(text)
    for target in (tmp_path, f"{tmp_path / 'typed.py'}:f"):
        (outcome,) = check_targets([target])
        assert [each.code for each in outcome.diagnostics] == ["unit-mismatch"]
