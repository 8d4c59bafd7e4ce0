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


def test_too_many_libraries_are_refused(tmp_path):
    for index in range(150):
        (tmp_path / f"{index}.ap").write_text(f'use "{index + 1}.ap"\nlet a{index} = 1\n')
    (tmp_path / "m.ap").write_text('use "0.ap"\nmodel m { input x in [0, 1] }\n')
    done = aporia("run", tmp_path / "m.ap")
    assert done.returncode == 3 and "100" in done.stderr and len(done.stderr) < 1500, done.stderr


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return sum([x * k for k in range(10**6)])", "100,000|too"),
        ("return float((np.ones(10**6) * x).sum())", "100,000|too|elements"),
        ("return x if x > 1e300 else f(x * 1e100)", "recursi|itself"),
    ],
)
def test_a_function_too_large_to_lift_is_run_as_a_black_box(body, reason, tmp_path):
    (tmp_path / "f.py").write_text(f"import numpy as np\n\n# aporia: input x in [1, 2]\ndef f(x):\n    {body}\n")
    report = json.loads(aporia("run", tmp_path / "f.py", "--json", "--budget", "20").stdout)
    assert not report["python"]["lifted"] and re.search(reason, report["python"]["reason"]), report["python"]


def function_in_c(body, before=""):
    return f"{before}// aporia: input x in [1, 2]\ndouble f(double x) {{ {body} }}\n"


DOUBLING = "#define M0 x\n" + "".join(f"#define M{level + 1} (M{level} + M{level})\n" for level in range(17))
IN_C = {
    "a long sum": (function_in_c(f"return {' + '.join(['x'] * 20_000)};"), "1,000 levels"),
    "nested ifs": (function_in_c("if (x > 1.5) {" * 200 + "x = 2;" + "}" * 200 + "return x;"), "deep"),
    "doubling macros": (function_in_c("return M17;", DOUBLING), "200,000 parts"),
    "a large array": (function_in_c("static const double t[200000] = {1}; return x + t[3];"), "large|100,000"),
}


@pytest.mark.parametrize("name", IN_C)
def test_a_c_function_too_large_to_lift_is_run_as_a_black_box(name, tmp_path):
    text, reason = IN_C[name]
    (tmp_path / "f.c").write_text(text)
    report = json.loads(aporia("run", tmp_path / "f.c", "--json", "--budget", "20").stdout)
    assert report["cost"]["evaluations"] == 20
    assert not report["c"]["lifted"] and re.search(reason, report["c"]["reason"]), report["c"]


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [(["p" + ".a" * 2000], "16 attributes"), (["p.a", "p.a.b"], "`p.a` has a range"), (["p[600] : complex"], "1,000")],
    ids=["deep", "number and object", "complex"],
)
def test_inputs_past_a_limit_are_refused(inputs, reason, tmp_path):
    contract = "".join(f"# aporia: input {each} in [1, 2]\n" for each in inputs)
    (tmp_path / "f.py").write_text(f"{contract}def f(p):\n    return 1.0\n")
    done = aporia("run", tmp_path / "f.py")
    assert done.returncode == 3 and reason in done.stderr and len(done.stderr) < 1500, done.stderr


def test_a_baseline_past_its_limit_is_refused(tmp_path):
    (tmp_path / "m.ap").write_text("model m { input x in [0, 1] }")
    with (tmp_path / "baseline.json").open("wb") as file:
        file.truncate(2 * ADDRESS_SPACE)
    done = aporia("run", tmp_path / "m.ap", "--baseline", tmp_path / "baseline.json")
    assert (done.returncode, "20,000,000 bytes" in done.stderr) == (2, True)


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
