"""A fault in Aporia is never mistaken for a verdict."""

import sys

import pytest

from aporia.analysis import run as running
from aporia.cli.main import main
from tests.outside.helpers import CLEAN, FAILING, aporia, strict_json, write


def test_a_slope_that_overflows_is_no_crash(tmp_path):
    text = "model huge {\n input x in [3, 1e308]\n input y in [0, 1e308]\n let r = y - x\n require r < 1e308\n}"
    result = aporia("run", write(tmp_path, "huge.ap", text), "--json")
    assert result.exit_code == 1
    assert strict_json(result.stdout)["findings"][0]["witness"]["y"] == 1e308


def test_an_internal_error_has_its_own_status_and_spares_the_other_models(tmp_path, monkeypatch):
    analyse = running.analyse
    monkeypatch.setattr(
        running,
        "analyse",
        lambda loaded, *rest, **named: analyse(loaded, *rest, **named) if "b.ap" in loaded.path else 1 / 0,
    )
    result = aporia("run", write(tmp_path, "a.ap", CLEAN), write(tmp_path, "b.ap", FAILING), "--json", "--budget", 100)
    crashed, judged = map(strict_json, result.stdout.splitlines())
    assert (result.exit_code, crashed["diagnostics"][0]["code"], judged["verdict"]) == (70, "internal", "findings")
    assert "ZeroDivisionError" in result.stderr


def test_any_command_ends_with_that_status(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("aporia.ir.text.to_text", None)
    monkeypatch.setattr(sys, "argv", ["aporia", "ir", str(write(tmp_path, "a.ap", CLEAN))])
    with pytest.raises(SystemExit) as ending:
        main()
    assert ending.value.code == 70
    assert "error: internal error" in capsys.readouterr().err
