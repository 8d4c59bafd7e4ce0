"""Whatever stands at the far end of a command's output."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.archive.helpers import aporia, archived
from tests.outside.helpers import APORIA


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return archived(tmp_path_factory.mktemp("output") / "tank")


def test_the_version_is_that_of_the_package():
    assert aporia("--version") == (0, f"aporia {version('aporia-dsl')}\n")


def test_a_legacy_code_page_still_gets_the_atlas(archive):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*APORIA, "report", archive], env=environment, capture_output=True)
    assert (done.returncode, "█" in done.stdout.decode()) == (0, True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_standard_output_gets_one_line(archive):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = subprocess.run([*APORIA, "replay", archive], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"error: cannot write to standard output: No space left on device\n")


def test_a_page_that_does_not_fit_leaves_the_earlier_one(archive, tmp_path):
    resource = pytest.importorskip("resource")
    page = tmp_path / "page.html"
    page.write_text("earlier")
    done = subprocess.run(
        [*APORIA, "report", archive, "--html", page],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (done.returncode, page.read_text(), list(tmp_path.iterdir())) == (2, "earlier", [page])


def test_a_page_is_never_written_over_a_model(archive, tmp_path):
    model = tmp_path / "tank.ap"
    model.write_text("mine")
    assert (aporia("report", archive, "--html", model)[0], model.read_text()) == (2, "mine")


def test_a_message_cannot_move_the_cursor():
    status, output = aporia("replay", "no\x1b[2Jwhere")
    assert (status, r"no\x1b[2Jwhere" in output) == (5, True)


@pytest.mark.parametrize("others", [[], ["other.ap"]])
def test_a_clean_page_does_not_outlive_its_model(others, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "model NAME {\n input x in [0, 1]\n let y = x\n}\n"
    for name in ("calm", "other"):
        (tmp_path / f"{name}.ap").write_text(source.replace("NAME", name))
    command = ["run", "calm.ap", *others, "--budget", "100", "--html", "out.html"]
    page = tmp_path / ("out-calm.html" if others else "out.html")
    assert aporia(*command)[0] == 0 and "no findings" in page.read_text("utf-8")
    (tmp_path / "calm.ap").write_text(source.replace("= x", "= z"))
    assert aporia(*command)[0] == 3
    assert "no findings" not in page.read_text("utf-8") and "is not declared" in page.read_text("utf-8")
