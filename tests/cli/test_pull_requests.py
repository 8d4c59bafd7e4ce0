"""A baseline, fingerprints, `--since` and the cache, under `aporia run`."""

import json
import subprocess
from pathlib import Path

import pytest

from aporia.analysis import run as running
from tests.python.helpers import command, module, reports

LOSSY = """
    import math
    from helpers import SCALE, offset

    # aporia: input x in [1e-14, 1] log
    def lossy(x):
        return math.exp(x) - 1

    # aporia: input x in [1, 2]
    def root(x):
        return math.sqrt(SCALE * x - offset())
"""
HELPERS = """
    SCALE = 1.0

    def offset():
        return float(open("offset.txt").read())
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("APORIA_CACHE_DIR", str(tmp_path / ".cache"))
    for name, text in {"code.py": LOSSY, "helpers.py": HELPERS, "offset.txt": "0.5"}.items():
        module(tmp_path, text, name)


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def git(*words):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words], check=True)


def test_a_baseline_accepts_a_finding_that_has_moved_but_not_a_new_one():
    status, (first, _) = reports("run", "code.py", "--write-baseline", "known.json")
    assert status == 0
    edit("code.py", "import math\n", "import math\n\n\n")
    edit("code.py", "exp(x) - 1", "exp(x)-1")
    status, (moved, _) = reports("run", "code.py", "--baseline", "known.json")
    assert (status, moved["accepted"][0]["fingerprint"]) == (0, first["findings"][0]["fingerprint"])

    edit("helpers.py", "1.0", "0.4")
    result = command("run", "code.py", "--baseline", "known.json", "--format", "sarif", "--budget", 200)
    (new,) = (each for each in json.loads(result.stdout)["runs"][0]["results"] if each["level"] == "error")
    assert (result.exit_code, new["ruleId"], list(new["partialFingerprints"])) == (1, "raised", ["aporia/v1"])


def test_a_baseline_accepts_a_unit_mistake():
    contract = "# aporia: input d : m in [1, 2]\n# aporia: input t : s in [1, 2]\n"
    module(Path(), contract + "def f(d, t):\n    return d + t\n", "mixed.py")
    assert reports("run", "mixed.py")[0] == 1
    reports("run", "mixed.py", "--write-baseline", "known.json")
    assert reports("run", "mixed.py", "--baseline", "known.json")[0] == 0


def test_another_file_is_neither_read_as_a_baseline_nor_written_over():
    for flag in ("--baseline", "--write-baseline"):
        assert command("run", "code.py", flag, "offset.txt").exit_code == 2
    assert Path("offset.txt").read_text() == "0.5"


@pytest.mark.parametrize(("name", "old", "new"), [("helpers.py", "1.0", "0.4"), ("offset.txt", "0.5", "1.5")])
def test_a_kept_result_is_used_until_anything_behind_it_changes(monkeypatch, name, old, new):
    campaigns, analyse = [], running.analyse
    monkeypatch.setattr(running, "analyse", lambda *words, **named: campaigns.append(1) or analyse(*words, **named))
    first = reports("run", "code.py:root")
    assert (reports("run", "code.py:root"), len(campaigns)) == (first, 1)
    edit(name, old, new)
    assert (first[0], reports("run", "code.py:root")[0]) == (0, 1)


def test_a_kept_result_names_the_library_version_of_today():
    module(Path(), "import numpy\nnumpy.__version__ = '1.0'\nfrom numpy import exp", "library.py")
    module(Path(), "import library\n# aporia: input x in [1, 2]\ndef grown(x):\n    return library.exp(x)", "user.py")
    versions = []
    for _ in range(2):
        versions.append(reports("run", "user.py")[1][0]["python"]["interpreter"]["libraries"]["numpy"])
        edit("library.py", "'1.0'", "'1.10'")
    assert versions == ["1.0", "1.10"]


def test_a_damaged_cache_is_passed_over():
    module(Path(), "model m {\n  input x in [1, 2]\n  let y = sqrt(x)\n}", "m.ap")
    first = reports("run", "m.ap")
    (entry,) = Path(".cache").rglob("*.result")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert reports("run", "m.ap") == first


def test_since_runs_what_a_change_can_reach():
    def names():
        return [report["model"] for report in reports("run", "code.py", "--since", "HEAD")[1]]

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    edit("code.py", "import math\n", "import math  # for exp\n\n")
    assert names() == []
    edit("helpers.py", "1.0", "2.0")
    assert names() == ["root"]
    edit("offset.txt", "0.5", "0.25")
    assert names() == ["lossy", "root"]
    assert command("run", "code.py", "--since", "absent").exit_code == 2
