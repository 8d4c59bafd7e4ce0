"""What users stored with an earlier release still opens. Those releases wrote the fixtures, so never write them again.

The archives `arrays` and `lifted` are from 3e1d81f. The rest is from the release before it, which could not lift.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from aporia.archive.read import open_archive
from aporia.archive.replay import replay
from aporia.bench.results import Results
from aporia.bench.stored import read_json
from aporia.execute.backends import build_executor
from aporia.ir.text import from_text, to_text
from tests.archive.helpers import aporia

FIXTURES = Path(__file__).parent / "fixtures"
ARCHIVES = {
    "loop": {"non-finite", "rule-violated"},
    "f32": {"inaccurate", "rule-violated"},
    "outside": {"raised", "rule-violated"},
    "first-release": {"inaccurate"},
    "arrays": {"inaccurate"},
    "lifted": {"raised", "rule-violated"},
}
TIMINGS = [FIXTURES / "engines-serial.json", FIXTURES / "engines-parallel.json"]


def lost(stored, now, path=""):
    """The places in stored JSON that no longer come back with the same value. Fields may be added."""
    if isinstance(stored, dict) and isinstance(now, dict):
        return [place for key in stored for place in lost(stored[key], now.get(key, ...), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        return [place for index in range(len(now)) for place in lost(stored[index], now[index], f"{path}[{index}]")]
    return [] if stored == now else [path]


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_gives_back_its_whole_report_in_every_form(name, tmp_path):
    folder = FIXTURES / "archives" / name
    report = open_archive(folder).report
    assert {finding.code for finding in report.findings} == ARCHIVES[name]
    stored = json.loads((folder / "report.json").read_bytes())
    assert lost(stored, json.loads(aporia("report", folder, "--json")[1])) == []
    status, output = aporia("report", folder, "--html", tmp_path / "page.html")
    assert (status, output.count("error[")) == (0, len(report.findings))
    assert report.title in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert aporia("compare", folder, folder)[0] == 0


@pytest.mark.parametrize("name", ["loop", "f32", "arrays", "lifted", "first-release"])
def test_an_archive_replays(name):
    outcome = replay(FIXTURES / "archives" / name)
    assert outcome.agrees and outcome.executions > 40


def test_an_archive_of_outside_code_is_checked_but_not_replayed():
    status, output = aporia("replay", FIXTURES / "archives" / "outside")
    assert status == 0 and "not replayed" in output


def test_air_text_runs_as_it_did_and_can_be_written_again():
    model = from_text((FIXTURES / "spring.air").read_text(encoding="utf-8"))
    assert from_text(to_text(model)) == model
    stored = np.load(FIXTURES / "archives" / "loop" / "executions.npz")
    runs = build_executor(model, "batch").execute(stored["sample.points"])
    np.testing.assert_array_equal(runs.results, stored["sample.results"])


def test_bench_results_come_back_whole_and_serve_as_a_baseline_for_their_corpus(tmp_path):
    path = FIXTURES / "bench-results.json"
    assert (
        lost(json.loads(path.read_bytes()), json.loads(read_json(path, Results).model_dump_json(by_alias=True))) == []
    )
    plan = ["--budgets", "80,160", "--seeds", 1, "--strategies", "adaptive", "--jobs", 1]
    status, output = aporia(
        "bench", "run", "--corpus", FIXTURES / "corpus", *plan, "--baseline", path, "--out", tmp_path
    )
    assert (status, "no regression in 4 campaigns" in output) == (0, True), output


def test_timings_judge_the_stored_selector():
    status, output = aporia("bench", "selector", "compare", *TIMINGS, "--artifact", FIXTURES / "selector.json")
    assert (status, output.count("selector.json")) == (0, 2), output
    assert aporia("bench", "selector", "errors", *TIMINGS)[0] == 0


def test_the_stored_selector_chooses_a_back_end(monkeypatch):
    monkeypatch.setenv("APORIA_SELECTOR", str(FIXTURES / "selector.json"))
    status, output = aporia("run", FIXTURES / "spring.ap.txt", "--budget", 120, "--no-minimise", "--json")
    assert status == 1 and json.loads(output)["config"]["backend"] in ("scalar", "batch", "native")
