import json
import sys

import numpy as np
import pytest

from aporia.archive import layout
from aporia.archive.read import open_archive
from aporia.archive.replay import replay
from aporia.archive.write import write_archive
from tests.archive.helpers import TANK, aporia, archived, campaign, edit_arrays, edit_json, reseal


def test_the_first_format_opens_draws_and_replays(archive, tmp_path):
    report = open_archive(archive).report
    assert {finding.code for finding in report.findings} == {"non-finite", "inaccurate", "rule-violated"}
    assert "a draining tank" in report.source
    assert replay(archive).agrees
    status, output = aporia("report", archive, "--html", tmp_path / "page.html")
    assert (status, output.count("error[")) == (0, len(report.findings))
    assert "a draining tank" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("backend", ["scalar", "batch", "native"])
@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_every_execution_replays_and_the_report_comes_back_whole(tmp_path, backend, precision):
    text = TANK.replace("  let speed", f"  precision {precision}\r\n  let wave = exp(sin(inflow)) # ρ\n  let speed")
    loaded, settings, analysis = campaign(text, backend=backend, ranges={"level": (-0.5, 3.5)})
    write_archive(tmp_path / "a", loaded, settings, analysis)
    outcome, report = replay(tmp_path / "a"), open_archive(tmp_path / "a").report
    assert (outcome.agrees, outcome.executions) == (True, analysis.campaign.ledger.evaluations)
    assert repr(report) == repr(analysis.report)  # NaN is not equal to itself
    assert report.source == text
    assert json.loads(aporia("report", tmp_path / "a", "--json")[1]) == analysis.report.to_dict()


def test_a_model_with_no_inputs_replays(tmp_path):
    assert replay(archived(tmp_path / "a", "model m { let y = sqrt(0 - 1) }")).agrees


def test_replay_needs_no_compiler_search_or_gauges_and_report_executes_nothing(archive, monkeypatch):
    compiler = "frontends.ap.semantics.compile.compile_source"
    for name in (compiler, "evidence.equip.instrument", "search.campaign.Campaign"):
        monkeypatch.setattr(f"aporia.{name}", None)
    assert replay(archive).agrees
    monkeypatch.setattr("aporia.execute.plan.Plan.__init__", None)
    assert aporia("report", archive)[0] == 0


@pytest.mark.parametrize(
    "name", [*(f"sample.{name}" for name in layout.RUN_ARRAYS), "exact.got", "exact.value", "exact.steps"]
)
def test_one_changed_bit_in_any_array_is_a_disagreement(archive, name):
    def flip(arrays):
        flat = arrays[name].reshape(-1)
        flat.view(f"u{flat.itemsize}")[np.flatnonzero(np.isfinite(flat))[-1]] ^= 1

    edit_arrays(archive, flip)
    (disagreement,) = replay(archive).disagreements
    assert (disagreement.series, disagreement.executions) == (name.partition(".")[0], 1)
    assert aporia("replay", archive)[0] == 6


def test_a_disagreement_gives_its_size_and_what_changed_in_the_environment(archive):
    def move(arrays):
        results = arrays["sample.results"]
        results.view(np.int64)[np.flatnonzero(results[:, 0] > 0)[0], 0] += 3

    edit_arrays(archive, move)
    edit_json(archive, layout.RUN, lambda run: run["environment"].update(numpy="1.0"))
    status, output = aporia("replay", archive)
    assert status == 6
    assert "speed was" in output and "3 units in the last place" in output and "numpy was 1.0" in output


def test_the_zeros_differ_and_all_nans_are_alike(tmp_path):
    archive = archived(tmp_path / "a", "model m { input x in [-1, 1]; let y = 0 * sqrt(x) }")
    edit_arrays(archive, lambda a: np.negative(y := a["sample.results"], out=y, where=np.isnan(y)))
    assert replay(archive).agrees
    edit_arrays(archive, lambda a: np.negative(y := a["sample.results"], out=y))
    assert not replay(archive).agrees


def test_it_is_the_stored_instructions_that_run(archive):
    path = archive / layout.IR
    path.write_bytes(path.read_bytes().replace(b"const 9.81", b"const 9.8"))
    reseal(archive)
    assert aporia("replay", archive)[0] == 6


def test_scalar_stands_in_where_native_is_not_installed(tmp_path, monkeypatch):
    archive = archived(tmp_path / "a", backend="native")
    monkeypatch.setitem(sys.modules, "aporia.execute.native.executor", None)
    outcome = replay(archive)
    assert outcome.agrees and "stood in" in outcome.changes[0]


def test_a_run_by_outside_code_is_checked_but_not_replayed(tmp_path):
    (tmp_path / "m.ap").write_text("model m { input x in [-1, 1]; output y; require y > 0 }")
    (tmp_path / "code.py").write_text("def f(x):\n    return 1 / x\n")
    words = ["--python", f"{tmp_path / 'code.py'}:f", "--no-lift", "--budget", 60, "--archive", tmp_path / "a"]
    assert aporia("run", tmp_path / "m.ap", *words)[0] == 1
    (tmp_path / "code.py").unlink()
    status, output = aporia("replay", tmp_path / "a")
    assert status == 0 and "not replayed" in output
    assert not replay(tmp_path / "a").agrees


def test_fields_may_come_and_go(archive):
    def change(report):
        del report["cost"]["explaining"], report["findings"][0]["notes"]
        report["added_later"] = report["findings"][0]["added_later"] = 1

    edit_json(archive, layout.REPORT, change)
    assert open_archive(archive).report.findings[0].notes == ()
