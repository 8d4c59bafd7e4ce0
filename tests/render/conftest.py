import subprocess

import pytest

from tests.outside.helpers import APORIA
from tests.render import pages


@pytest.fixture(scope="session")
def scan_summary(tmp_path_factory):
    """The summary of a real scan. The page of `interest` is beside it."""
    folder = tmp_path_factory.mktemp("scan")
    (folder / "bank").mkdir()
    for name, text in pages.PACKAGE.items():
        (folder / "bank" / name).write_text(text)
    command = [*APORIA, "scan", "bank", "--jobs", "1", "--html", "out/scan.html"]
    assert subprocess.run(command, cwd=folder, capture_output=True).returncode == 1
    return folder / "out" / "scan.html"
