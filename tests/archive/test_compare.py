import json

from aporia.archive import layout
from tests.archive.helpers import aporia, archived, edit_json

MODEL = """model m {
  input x : m in [-4, 4]
  let y = sqrt(x + 3)
  let z = x * x
  require z < 15 or x < 0
}
"""


def compared(tmp_path, text, **options):
    folders = archived(tmp_path / "a", MODEL), archived(tmp_path / "b", text, **options)
    status, output = aporia("compare", *folders, "--json")
    findings = json.loads(output)["findings"] if status in (0, 8) else []
    fates = {(pair["fate"], (pair["after"] or pair["before"])["code"]) for pair in findings}
    return status, fates, aporia("compare", *folders)[1]


def test_the_same_run_is_the_same_on_any_computer_and_with_any_line_endings(tmp_path):
    status, fates, _ = compared(tmp_path, MODEL.replace("\n", "\r\n"))
    assert (status, fates) == (0, {("same", "non-finite"), ("same", "rule-violated")})
    edit_json(tmp_path / "b", layout.RUN, lambda run: run["environment"].update(system="Other"))
    status, output = aporia("compare", tmp_path / "a", tmp_path / "b")
    assert status == 0 and "-> Other" in output


def test_findings_pair_up_when_lines_move(tmp_path):
    status, fates, output = compared(tmp_path, "# a note\n" + MODEL)
    assert (status, fates) == (8, {("same", "non-finite"), ("same", "rule-violated")})
    assert "+# a note" in output


def test_a_region_that_moves_is_a_changed_finding(tmp_path):
    _, fates, output = compared(tmp_path, MODEL.replace("x + 3", "x + 2"))
    assert ("changed", "non-finite") in fates
    assert "x: [-4, -3] -> [-4, -2]" in output


def test_another_rule_failing_elsewhere_is_another_finding(tmp_path):
    _, fates, _ = compared(tmp_path, MODEL.replace("z < 15 or x < 0", "z > 1").replace("x + 3", "x + 4"))
    assert fates == {("gone", "non-finite"), ("gone", "rule-violated"), ("new", "rule-violated")}


def test_options_are_shown(tmp_path):
    status, _, output = compared(tmp_path, MODEL, seed=2, ranges={"x": (0, 4)})
    assert status == 8 and "seed: 1 -> 2" in output and "input x: [-4, 4] -> [0, 4]" in output


def test_other_models_and_other_units_cannot_be_compared(tmp_path):
    assert compared(tmp_path / "1", MODEL.replace("model m", "model n"))[0] == 9
    assert compared(tmp_path / "2", MODEL.replace(": m", ": mm"))[0] == 9


def test_damage_comes_before_any_comparison(archive, tmp_path):
    assert aporia("compare", archive, tmp_path / "missing")[0] == 5
