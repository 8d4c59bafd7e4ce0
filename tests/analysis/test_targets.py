"""Campaigns under `--target`."""

import math

import pytest

import aporia
from aporia.render import phrases

CHORD = "input top in [1, 10]", "input b in [0, 10]", "assume b <= top", "let side = sqrt(top * top - b * b)"


def source(*lines):
    return "model m {\n" + "\n".join(lines) + "\n}"


def underlined(report, finding):
    return report.sources.text_at(finding.origin)


def test_a_fault_of_fusion_says_so_at_the_fused_sum_with_both_values():
    assert aporia.run(source(*CHORD), budget=2000).verdict == "clean"
    report = aporia.run(source(*CHORD), budget=2000, target="fma")
    (finding,) = report.findings
    assert report.to_dict()["config"]["target"] == "fma" and "under the target fma" in phrases.verdict(report)
    assert finding.message.startswith("only under fma: side is NaN")
    assert underlined(report, finding) == "top * top - b * b"
    assert finding.blame.startswith("fused with its product, it is -") and finding.blame.endswith("as written, 0")
    assert phrases.rerun(report, finding).endswith("--target fma")


def test_a_fault_that_strict_has_too_is_left_as_it_is():
    report = aporia.run(source(*CHORD, "input c in [-1, 9]", "let other = ln(2 * c + 1)"), budget=3000, target="fma")
    assert {underlined(report, finding): finding.message.startswith("only") for finding in report.findings} == {
        "top * top - b * b": True,
        "ln(2 * c + 1)": False,
    }


def test_fast_names_the_flushed_product_and_the_reciprocal_and_proves_nothing():
    lines = "input x in [1e-160, 1] log", "input k in [1, 100]", "require x * x * 1e300 > 0", "require k / k >= 1"
    report = aporia.run(source(*lines), budget=2000, target="fast")
    blames = {underlined(report, finding): finding.blame for finding in report.findings}
    assert blames["x * x"].startswith("with subnormals flushed to zero, it is 0; as written")
    assert blames["k / k"] == "as a product by the reciprocal, it is 0.9999999999999999; as written, 1"
    assert {finding.culprit for finding in report.findings} == {"rounding"}
    assert not report.config.prove and report.volume.proved == 0


def test_a_project_may_set_the_target(tmp_path):
    (tmp_path / "aporia.toml").write_text('target = "fma"')
    (tmp_path / "m.ap").write_text(source(*CHORD))
    assert aporia.run(tmp_path / "m.ap", budget=2000).findings
    assert not aporia.run(tmp_path / "m.ap", budget=2000, target="strict").findings


def side(top, share):
    b = min(top * share, top)
    return math.sqrt(top * top - b * b)


def test_a_lifted_function_keeps_a_finding_that_python_itself_cannot_show():
    ranges = {"top": (1, 10), "share": (0, 1)}
    (finding,) = aporia.run(side, ranges=ranges, budget=1000, target="fma").findings
    assert finding.message.startswith("only under fma") and not finding.reproduce
    with pytest.raises(aporia.SettingsError, match="black box, which cannot be run under the target fma"):
        aporia.run(side, ranges=ranges, lift=False, target="fma")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"target": "gpu"}, "choose from strict, fma, fast"), ({"device": "x"}, "add --backend opencl")],
)
def test_a_wrong_choice_is_refused(tmp_path, options, message):
    (tmp_path / "m.ap").write_text(source(*CHORD))
    with pytest.raises(aporia.SettingsError, match=message):
        aporia.run(tmp_path / "m.ap", **options)
