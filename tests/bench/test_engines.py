import json

import pytest
from typer.testing import CliRunner

from aporia.bench.engines import Subject, generated_subjects, time_engines
from aporia.bench.selector.failures import list_failures
from aporia.cli.commands.bench.engines import app
from aporia.execute.floats.batch import BatchExecutor

FORMULA = Subject("formula", "model m {\n input x in [0, 1]\n let y = sqrt(x) + 1\n}")


class Failing(BatchExecutor):
    def __init__(self, model, fails):
        super().__init__(model)
        self.fails, self.calls = fails, 0

    def execute(self, points, trace_length=0):
        self.calls += 1
        if self.fails(self.calls):
            raise RuntimeError("injected")
        return super().execute(points, trace_length)


def with_native_failing(fails):
    def build(model, engine):
        if engine == "native" and fails is None:
            raise RuntimeError("injected")
        return Failing(model, fails) if engine == "native" else BatchExecutor(model)

    return time_engines([FORMULA], "serial", build=build)


@pytest.mark.parametrize(
    ("fails", "status", "source", "warm", "timed", "listed"),
    [
        (lambda call: False, "ok", "timed", False, False, set()),
        (None, "warm_error", "none", True, False, {"warm_only"}),
        (lambda call: call == 1, "warm_error_recovered", "timed", True, False, {"recovered"}),
        (lambda call: call > 1, "timed_error", "warm", False, True, {"timed"}),
        (lambda call: True, "timed_error", "none", True, True, {"timed"}),
    ],
)
def test_each_status(fails, status, source, warm, timed, listed):
    timings = with_native_failing(fails)
    row, native = timings.rows[0], timings.rows[0].engines["native"]
    assert (native.status, native.result_source, native.warm_error, native.timed_error) == (status, source, warm, timed)
    assert (row.any_engine_warm_error, row.any_engine_timed_error, row.any_engine_error) == (warm, timed, timed)
    assert ("injected" in native.warm_message, "injected" in native.timed_message) == (warm, timed)
    assert (native.seconds is None) == (source == "none")
    assert row.engines["batch"].status == "ok"
    assert {kind for kind, entries in list_failures(timings).items() if entries} == listed


def test_a_model_that_cannot_be_prepared_is_the_row_s_own_error():
    row = time_engines([Subject("bad", "model m {\n let y = nothing\n}")], "serial").rows[0]
    assert "nothing" in row.error and not row.engines
    assert (row.any_engine_error, row.any_engine_warm_error, row.any_engine_timed_error) == (True, False, False)


def test_generated_models_run_alike_on_every_engine():
    rows = time_engines(generated_subjects(3, seed=4), "parallel").rows
    assert all(row.results_agree and row.seconds.keys() == {"scalar", "batch", "native"} for row in rows)


def test_the_command_writes_a_pair_and_replaces_nothing(tmp_path):
    entry = tmp_path / "corpus" / "family" / "entry"
    entry.mkdir(parents=True)
    (entry / "model.ap").write_text(FORMULA.source)
    (entry / "truth.json").write_text('{"control": true, "fault": "none"}')
    (tmp_path / "corpus" / "registry.json").write_text('{"families": [{"name": "family", "entries": ["entry"]}]}')
    command = ["engines", "--out", str(tmp_path / "out"), "--models", "0", "--corpus", str(tmp_path / "corpus")]
    assert CliRunner().invoke(app, command).exit_code == 0
    for profile in ("serial", "parallel"):
        written = json.loads((tmp_path / "out" / f"engines-{profile}.json").read_text())
        assert written["profile"] == profile and written["rows"][0]["model"] == "family/entry"
    again = CliRunner().invoke(app, command)
    assert again.exit_code == 2 and "--force" in again.output
