"""The stated limits, through the real command, with little memory and processor time to spare."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.limits.models import PAST, WITHIN

pytestmark = pytest.mark.e2e

APORIA = Path(sysconfig.get_path("scripts"), "aporia")
ADDRESS_SPACE = 2**30
# Only a guard against running away; benchmarks/scaling.py measures speed.
PROCESSOR_SECONDS = 60


def cap():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))


def aporia(*arguments):
    # OpenBLAS reserves address space for each core, which would make the cap depend on the machine.
    done = subprocess.run(
        [APORIA, *arguments],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=cap if sys.platform == "linux" else None,
    )
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit_is_refused_in_a_few_lines(name, tmp_path):
    make, reason = PAST[name]
    file = tmp_path / "large.ap"
    file.write_text(make())
    done = aporia("run", file)
    said = done.stdout + done.stderr
    assert done.returncode == 3, said
    assert reason in said
    assert len(re.findall(r"^error", said, re.MULTILINE)) == 1
    assert len(said) < 1500


@pytest.mark.parametrize("name", WITHIN)
def test_within_the_limits_every_command_works(name, tmp_path):
    text, expected = WITHIN[name]
    file = tmp_path / "large.ap"
    file.write_text(text)
    assert aporia("check", file).returncode == 0

    listing = aporia("ir", file)
    assert listing.returncode == 0
    assert "large" in listing.stdout

    assert aporia("fmt", file).returncode == 0

    point = [f"{name}=1.5" for name in re.findall(r"input (\w+)", text)]
    evaluated = aporia("eval", file, *point)
    assert evaluated.returncode == 0
    assert re.search(rf"^\s*y\s+{expected}\s", evaluated.stdout, re.MULTILINE), evaluated.stdout

    searched = aporia("run", file, "--json")
    assert json.loads(searched.stdout)["findings"] == []
    assert searched.returncode == 0
