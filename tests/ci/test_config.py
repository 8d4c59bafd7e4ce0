import re
import subprocess
import sys

import pytest

import aporia as api
from aporia.analysis.config import ConfigError, settings_for
from aporia.analysis.settings import Settings
from tests.outside.helpers import CLEAN, aporia, strict_json, write


def test_the_nearest_file_that_speaks_of_aporia_is_used_alone(tmp_path):
    write(tmp_path, "aporia.toml", "seed = 9\nbudget = 50")
    write(tmp_path, "a/pyproject.toml", "[tool.aporia]\nbudget = 70\nmax-unknown = 0")
    write(tmp_path, "a/b/pyproject.toml", "[tool.ruff]\nline-length = 80")
    write(tmp_path, "pyproject.toml", "[tool.aporia]\nbudget = 60")

    assert settings_for(tmp_path / "a/b/m.ap") == Settings(budget=70, max_unknown=0)
    assert settings_for(tmp_path / "a/../m.ap") == settings_for(tmp_path) == Settings(budget=50, seed=9)


def test_flags_win_and_the_api_agrees_with_the_command(tmp_path):
    (tmp_path / "aporia.toml").write_bytes(b"\xef\xbb\xbfbudget = 90\r\nseed = 5\r\nprove = false\r\n")
    model = write(tmp_path, "models/m.ap", CLEAN)

    report = strict_json(aporia("run", model, "--json", "--seed", 0, "--prove").stdout)

    assert [report["config"][name] for name in ("budget", "seed", "prove")] == [90, 0, True]
    assert api.run(model, seed=0, prove=True).to_dict() == report


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("budget = ", "not valid TOML"),
        ("seed = 1\nbudget =\xa0200", r"'budget =\xa0200'"),
        ("bugdet = 1", "did you mean budget?"),
        ("budget = true", "must be a whole number"),
        ('prove = "no"', "true or false"),
        ("max-unknown = 50", "from 0 to 1"),
        ("[tool.aporia]\nbudget = 1", "under no [heading]"),
        ('program = "./sim"', "pass --program"),
        ('scheduler = "elsewhere"', "pass --scheduler"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    file = write(tmp_path, "aporia.toml", text)

    with pytest.raises(ConfigError, match=f"{re.escape(str(file))}: .*{re.escape(cause)}"):
        settings_for(tmp_path / "m.ap")
    assert aporia("run", write(tmp_path, "m.ap", CLEAN)).exit_code == 2


def test_front_ends_can_read_settings_and_name_outside_code_without_numpy():
    code = "import sys, aporia.analysis.config, aporia.outside.code; sys.exit('numpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
