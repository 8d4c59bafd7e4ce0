import json

import pytest
from typer.testing import CliRunner

from aporia.archive.replay import replay
from aporia.bench import sweep
from aporia.cli.main import build_app
from aporia.render.replay import Replay
from aporia.workers.pool import WorkersFailed

ENTRIES = {
    "wall": ("require x < 6", {"regions": [{"axes": {"x": [6, 10]}}]}),
    "sound": ("require x < 11", {"control": True}),
    "units": ("let y = x [m] + 1 [s]", {"static": True}),
}


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    for name, (statement, truth) in ENTRIES.items():
        (folder / "small" / name).mkdir(parents=True)
        (folder / "small" / name / "model.ap").write_text(f"model m {{ input x in [0, 10]; {statement} }}")
        (folder / "small" / name / "truth.json").write_text(json.dumps({"fault": f"{name}_fault"} | truth))
    (folder / "registry.json").write_text(json.dumps({"families": [{"name": "small", "entries": list(ENTRIES)}]}))
    return folder


@pytest.fixture
def bench(corpus):
    return lambda command, *flags: CliRunner().invoke(
        build_app(), ["bench", command, "--corpus", str(corpus), *map(str, flags)]
    )


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(bench, out):
    plan = ["--budgets", "40,80", "--seeds", "1", "--strategies", "adaptive,random", "--jobs", "1", "--out", out]
    return lambda *flags: bench("run", *plan, *flags)


def stored(out):
    return [json.loads(path.read_text()) for path in sorted(out.glob("*.json"))]


def test_list_shows_entries_and_coverage(bench):
    output = bench("list").stdout
    assert "small/wall" in output
    assert "faults: units_fault 1, wall_fault 1" in output
    assert "small/wall" not in bench("list", "sound").stdout


def test_a_false_truth_fails_verify_and_is_never_measured(bench, run, corpus, out):
    assert bench("verify").exit_code == 0
    truth = corpus / "small" / "wall" / "truth.json"
    truth.write_text(truth.read_text().replace("6", "5"))
    assert (bench("verify").exit_code, "WRONG  small/wall" in bench("verify").stdout) == (1, True)
    assert (run().exit_code, out.exists()) == (3, False)


def test_run_scores_minimises_and_archives(run, out):
    result = run()
    assert result.exit_code == 0
    assert "not comparable" in result.stdout
    (results,) = stored(out)
    assert (results["schema"], results["static"], len(results["campaigns"])) == ("aporia.bench/1", ["small/units"], 8)
    expected = {"sweeps": 1, "detected": 1, "controls_clean": 2, "findings": 1, "verified": 1, "replayed": 2}
    assert {name: results["summaries"]["adaptive"][name] for name in expected} == expected
    (archive,) = out.glob("*_adaptive-random_b40-80_s1/small/wall/adaptive-1")
    assert replay(archive).agrees


def test_results_are_never_overwritten_and_do_not_depend_on_the_workers(run, out):
    assert (run().exit_code, run("--jobs", "2").exit_code) == (0, 0)
    serial, parallel = ([row["score"] for row in results["campaigns"]] for results in stored(out))
    assert serial == parallel


def test_an_archive_that_does_not_replay_fails_the_run(run, monkeypatch):
    monkeypatch.setattr(sweep, "replay", lambda folder: Replay(0, not_replayed="broken"))
    assert run().exit_code == 6


def test_workers_that_fail_are_no_usage_error(run, monkeypatch):
    def give_up(trial):
        raise WorkersFailed("they all died")

    monkeypatch.setattr(sweep, "_run_trial", give_up)
    result = run()
    assert (result.exit_code, result.stderr) == (4, "error: they all died\n")


def test_a_baseline_catches_the_loss_from_a_silenced_channel(run, out):
    run()
    (baseline,) = out.glob("*.json")
    assert run("--baseline", baseline).exit_code == 0
    result = run("--baseline", baseline, "--ablate", "physical", "--no-prove")
    assert result.exit_code == 1
    assert "regression: adaptive: detected went from 1 to 0 (small/wall)" in result.stdout
    assert "shares no campaign" in run("--baseline", baseline, "--seeds", "2").stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--budgets 40;80", "whole numbers"),
        ("--budgets 0", "budget"),
        ("--strategies clever", "no strategy"),
        ("--ablate smell", "no channel"),
        ("--jobs 0", "jobs"),
        ("--baseline missing.json", "cannot read"),
        ("walll", "did you mean wall?"),
        ("units", "nothing to measure"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_written(run, out, flags, cause):
    result = run(*flags.split())
    assert (result.exit_code, cause in result.stderr, out.exists()) == (2, True, False)


def test_an_output_folder_that_is_a_file(run, out):
    out.write_text("mine")
    assert (run().exit_code, out.read_text()) == (7, "mine")


def test_a_folder_that_is_no_corpus(bench, tmp_path):
    result = bench("list", "--corpus", tmp_path)
    assert (result.exit_code, "registry.json" in result.stderr) == (3, True)


def test_explain_accounts_for_the_whole_budget(bench):
    sections = bench("explain", "wall", "--budget", 200).stdout.split("\n\n")
    assert sum(int(line.split()[1]) for line in sections[1].splitlines()[2:]) == 200
    assert "rule-violated" in sections[4]
    assert "static entry" in bench("explain", "units").stdout
