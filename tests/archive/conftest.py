import shutil
from pathlib import Path

import pytest


@pytest.fixture
def archive(tmp_path):
    """A copy of the archive that the first release wrote. It is never to be written again."""
    return Path(shutil.copytree(Path(__file__).parent / "fixtures" / "version-1", tmp_path / "archive"))
