"""Training on made-up timings whose true prices are known."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from aporia.bench.selector.inspection import inspect_features
from aporia.bench.selector.scoring import score_rows
from aporia.bench.selector.timings import EngineTiming, Row, Timings
from aporia.bench.selector.training import folds, train
from aporia.cli.commands.bench.engines import app
from aporia.execute.selector.prediction import read_selector
from aporia.execute.selector.workload import FEATURES

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PRICES = {
    "batch": {"start": 1e-3, "dispatches": 1e-6},
    "scalar": {"start": 1e-3, "point_instructions": 2e-7},
    "native": {"start": 0.1, "point_instructions": 1e-9},
}


def timed(seconds, noise=0.0):
    return EngineTiming(status="ok", result_source="timed", seconds=seconds, noise=noise)


def made_up(profile):
    rng, rows = random.Random(1), []
    for index in range(60):
        lanes, dispatches = rng.choice((2, 20, 200)), 10 ** rng.uniform(2, 7)
        features = dict.fromkeys(FEATURES, 0.0) | {"start": 1.0, "loop_exits": 1.0, "dispatches": dispatches}
        features["point_instructions"] = lanes * dispatches
        engines = {name: timed(sum(features[k] * p for k, p in prices.items())) for name, prices in PRICES.items()}
        rows.append(
            Row(
                model=f"m{index // 2}",
                instrumented=True,
                lanes=lanes,
                rounds=index,
                measured_at=NOW,
                features=features,
                engines=engines,
                yardstick_seconds=1.0,
            )
        )
    return Timings(format="aporia-engines/1", profile=profile, machine="one", threads=1, rows=tuple(rows))


def with_first_row(timings, **changes):
    return timings.model_copy(update={"rows": (timings.rows[0].model_copy(update=changes), *timings.rows[1:])})


@pytest.fixture
def pair():
    return {profile: made_up(profile) for profile in ("serial", "parallel")}


def invoke(folder, command, files, *options):
    paths = [folder / f"{index}.json" for index in range(len(files))]
    for path, timings in zip(paths, files, strict=True):
        if timings is not None:
            path.write_text(timings if isinstance(timings, str) else timings.model_dump_json())
    return CliRunner().invoke(app, ["selector", command, *map(str, paths), *map(str, options)])


def test_training_recovers_the_prices(pair, tmp_path):
    assert invoke(tmp_path, "train", [pair["parallel"], pair["serial"]], "--out", tmp_path).exit_code == 0
    prices = read_selector(tmp_path / "selector.json").profiles["serial"]
    assert prices["batch"]["dispatches"] == pytest.approx(1e-6, rel=0.02)
    assert prices["scalar"]["point_instructions"] == pytest.approx(2e-7, rel=0.02)
    report = json.loads((tmp_path / "selector-report.json").read_text())
    assert report["profiles"]["parallel"]["held_out"]["mean_ratio"] < 1.01


def test_no_model_is_on_both_sides_of_a_fold(pair):
    rows, seen = score_rows(pair, "serial"), []
    for kept, positions in folds(rows):
        assert not {scored.row.model for scored in kept} & {rows[position].row.model for position in positions}
        seen += positions
    assert sorted(seen) == list(range(len(rows)))


@pytest.mark.parametrize(
    ("score", "change"),
    [
        ("quality", lambda row: {"engines": row.engines | {"batch": timed(row.seconds["batch"], noise=1.0)}}),
        ("quality", lambda row: {"yardstick_seconds": 2.0}),
        ("agreement", lambda row: {"results_agree": False}),
        ("agreement", lambda row: {"engines": row.engines | {"batch": timed(3 * row.seconds["batch"])}}),
        ("coverage", lambda row: {"engines": {"batch": row.engines["batch"]}}),
        ("recency", lambda row: {"measured_at": NOW - timedelta(days=180)}),
    ],
)
def test_doubtful_rows_weigh_less(pair, score, change):
    pair["serial"] = with_first_row(pair["serial"], **change(pair["serial"].rows[0]))
    first, second = score_rows(pair, "serial")[:2]
    assert first.weight == pytest.approx(getattr(first, score)) and first.weight < 0.5 and second.weight == 1


def test_a_near_tie_is_a_tie(pair):
    engines = {"batch": timed(1.0), "scalar": timed(1.03), "native": timed(2.0)}
    pair["serial"] = with_first_row(pair["serial"], engines=engines)
    seconds = score_rows(pair, "serial")[0].tied_seconds
    assert seconds["batch"] == seconds["scalar"] < seconds["native"] == 2


def test_features_that_carry_no_price_are_not_informative(pair):
    reports = {report.name: report for report in inspect_features(score_rows(pair, "serial"))}
    assert reports["dispatches"].informative and reports["dispatches"].stable
    assert reports["dispatches"].mean_ratio_without > 1.05
    assert not reports["library_sites"].informative


def test_compare_ranks_an_artifact_beside_the_fixed_engines(pair, tmp_path):
    (artifact := tmp_path / "mine.json").write_text(train(pair)[0].to_json())
    lines = invoke(tmp_path, "compare", list(pair.values()), "--artifact", artifact).output.splitlines()
    means = {line.split("  ")[0]: float(line.split()[-4]) for line in lines[1:8]}
    assert means["best choice"] == 1 <= means[str(artifact)] < 1.01 < means["always batch"] < means["always scalar"]


def test_errors_finds_rows_that_misreport(pair, tmp_path):
    silent = EngineTiming(status="timed_error", result_source="warm", timed_error=True)
    result = invoke(tmp_path, "errors", [with_first_row(pair["serial"], engines={"native": silent})])
    assert result.exit_code == 1
    assert "any_engine_error should be true" in result.output and "timed_error has no message" in result.output
    assert invoke(tmp_path, "errors", [pair["serial"]]).exit_code == 0


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (lambda pair: None, "cannot read"),
        (lambda pair: "{", "Invalid JSON"),
        (lambda pair: pair["serial"], "are both serial"),
        (lambda pair: pair["parallel"].model_copy(update={"machine": "other"}), "different machines"),
        (lambda pair: with_first_row(pair["parallel"], model="other"), "different models"),
        (lambda pair: with_first_row(pair["parallel"], features={"old": 1.0}), "not the features of this version"),
    ],
)
def test_a_bad_pair_gets_a_clear_message(pair, tmp_path, second, message):
    result = invoke(tmp_path, "train", [pair["serial"], second(pair)], "--out", tmp_path / "out")
    assert result.exit_code == 2 and message in result.output
    assert not (tmp_path / "out").exists()
