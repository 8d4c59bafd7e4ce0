"""Python code as the target of commands, in an interpreter of its own."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from aporia.frontends.python.hosts import find_interpreter
from tests.helpers import OTHER_PYTHONS
from tests.outside.helpers import APORIA, CLEAN, aporia, assert_all_end, strict_json, wait_until, write
from tests.python.helpers import ROOT_OF, command, module, reports, rerun


def test_a_package_that_only_the_projects_environment_has(tmp_path, monkeypatch):
    venv.create(tmp_path / ".venv", symlinks=True)
    (packages,) = (tmp_path / ".venv").glob("lib/python*/site-packages")
    module(packages, "from .core import mean", "heat/__init__.py")
    module(packages, "from math import log\ndef mean(a, b):\n    return (a - b) / log(a / b)", "heat/core.py")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)

    result = aporia("run", "heat:mean", "--range", "a=1,2", "--range", "b=1.5,3", "--budget", 600, "--json")

    report = strict_json(result.stdout)
    assert report["python"].pop("interpreter")["version"] == platform.python_version()
    assert report["python"] == {"function": "heat.core:mean", "lifted": True, "reason": None, "arguments": {}}
    assert {each["code"] for each in report["findings"]} >= {"inaccurate"}
    assert Path(report["path"]) == (packages / "heat/core.py").relative_to(tmp_path)


def test_the_default_interpreter(tmp_path, monkeypatch):
    for name in ("active", "project/.venv", "other/venv"):
        write(tmp_path, f"{name}/bin/python", "").chmod(0o755)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.delenv("PRE_COMMIT", raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert find_interpreter(near="project/src/a.py") == str(tmp_path / "active/bin/python")
    monkeypatch.delenv("VIRTUAL_ENV")
    assert find_interpreter(near="project/src/a.py") == str(tmp_path / "project/.venv/bin/python")
    assert find_interpreter(near="other/src/a.py") == str(tmp_path / "other/venv/bin/python")
    assert find_interpreter("active") == str(tmp_path / "active/bin/python")
    assert aporia("run", "a.py", "--interpreter", "absent").exit_code == 2


def test_a_finding_in_a_helper_of_a_package_is_shown_there_reproduced_and_archived(tmp_path):
    module(tmp_path, "", "src/pack/__init__.py")
    module(tmp_path, ROOT_OF.replace("# aporia", "# none"), "src/pack/helper.py")
    module(
        tmp_path,
        "from .helper import root\n# aporia: input t in [0, 2]\ndef f(t):\n    return root(1 - t)",
        "src/pack/top.py",
    )

    status, (report,) = reports("run", "src", "--archive", "kept")

    (finding,) = report["findings"]
    assert (status, finding["origin"]["file"], len(finding["calls"])) == (1, "helper.py", 1)
    assert rerun(finding["reproduce"]).startswith("ValueError")
    shutil.rmtree("src")
    assert "replayed bit for bit" in aporia("replay", "kept").stdout
    assert "scale * math.sqrt(x)" in aporia("report", "kept").stdout


def test_flags_set_arguments_and_eval_and_ir_take_the_same_target(tmp_path):
    module(tmp_path, ROOT_OF, "my-model.py")
    status, (report,) = reports("run", "my-model.py:root", "--set", "scale=3", "--range", "x=-1,0")
    assert (status, report["python"]["arguments"], report["config"]["ranges"]) == (1, {"scale": 3}, {"x": [-1, 0]})
    assert rerun(report["findings"][0]["reproduce"]).startswith("ValueError")
    evaluation = strict_json(command("eval", "my-model.py", "x=4", "scale=1.5", "--json").stdout)
    assert evaluation["values"][-1]["value"] == 3
    assert "= sqrt r0" in command("ir", "my-model.py").stdout
    assert command("run", "my-model.py", "--set", "scale=1,5").exit_code == 2


def test_check_imports_nothing_and_a_folder_passes_over_files_with_no_contract(tmp_path):
    module(tmp_path, "    open('imported', 'w')" + ROOT_OF, "a.py")
    module(tmp_path, "raise SystemExit('never imported')", "plain.py")
    write(tmp_path, "b.ap", CLEAN)
    assert aporia("check", ".", "plain.py", "a:root").exit_code == 0 and not Path("imported").exists()
    assert [each["model"] for each in reports("run", ".")[1]] == ["root", "calm"]
    assert command("run", "plain.py", "--only-contracts").exit_code == 0
    assert "aporia scan plain.py" in command("run", module(tmp_path, "", "plain.py").name).stderr


def test_each_function_that_cannot_be_used_gets_a_cause_and_the_others_run(tmp_path, monkeypatch):
    monkeypatch.setattr("aporia.frontends.python.hosts.IMPORT_SECONDS", 3)
    contract = "# aporia: input x in [1, 2]\n"
    module(tmp_path, f"{contract}def f(x):\n    return x +\n", "a_syntax.py")
    module(tmp_path, f"import absent\n{contract}def f(x): ...", "b_missing.py")
    module(tmp_path, f"import time\ntime.sleep(600)\n{contract}def f(x): ...", "c_endless.py")
    module(tmp_path, f"import os\nos._exit(9)\n{contract}def f(x): ...", "d_crash.py")
    module(
        tmp_path,
        f"{contract}def misnamed(y): ...\n{contract}def deep(x):\n    return x if x < 1e-3 else deep(x / 2)\n"
        f"{contract}def sound(x):\n    return 1 / x",
        "e_several.py",
    )

    status, (*unusable, deep, sound) = reports("run", ".", budget=60)

    causes = [
        "SyntaxError",
        "No module named 'absent'",
        "still being imported after 3 s",
        "status 9",
        "no parameter `x`",
    ]
    assert [cause in each["diagnostics"][0]["message"] for cause, each in zip(causes, unusable, strict=True)] == [
        True
    ] * 5
    assert unusable[0]["diagnostics"][0]["span"]["line"] == 3
    assert "recursion of deep" in deep["python"]["reason"] and (status, sound["verdict"]) == (3, "clean")


def test_a_black_box_is_judged_against_its_exact_twin(tmp_path):
    text = """
        from fractions import Fraction
        def rough(x): return (1 + x) * (1 + x) - 1
        def fine(x): return x * (2 + x)
        def exact(x): return (1 + Fraction(x)) ** 2 - 1
    """
    module(tmp_path, text, "box.py")
    flags = ["--range", "x=1e-14,1e-6,log", "--reference", "box:exact"]
    status, (rough, fine) = reports("run", "box:rough", "box:fine", *flags, "--archive", "kept")
    assert ([each["code"] for each in rough["findings"]], fine["verdict"]) == (["inaccurate"], "clean")
    assert (status, aporia("replay", "kept/rough").exit_code) == (1, 0)
    assert reports("run", "box:rough", *flags[:2], "--no-lift")[1][0]["findings"] == []


def test_an_edit_within_the_same_second_is_seen(tmp_path):
    file = module(tmp_path, "# aporia: input x in [0, 1]\n# aporia: require result < 3\ndef f(x): return x * 2")
    subprocess.run([sys.executable, "-m", "compileall", "-q", file], check=True)
    times = file.stat()
    file.write_text(file.read_text().replace("* 2", "* 4"))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert reports("run", file)[0] == 1


def test_nothing_is_left_running_when_aporia_is_killed(tmp_path):
    text = """
        import os, subprocess
        child = subprocess.Popen(["sleep", "600"])
        open("pids.new", "w").write(f"{os.getpid()} {child.pid}"); os.rename("pids.new", "pids")
        sum(range(10**15))  # which holds the interpreter's lock
    """
    module(tmp_path, text, "stuck.py")
    with subprocess.Popen([*APORIA, "run", "stuck:f", "--interpreter", sys.executable]) as parent:
        wait_until(Path("pids").exists)
        parent.send_signal(signal.SIGKILL)
    assert_all_end(list(map(int, Path("pids").read_text().split())))


def test_pytest_collects_each_contract_and_model(tmp_path):
    module(tmp_path, ROOT_OF + "\n    # aporia: input x in [1, 2]\n    def sound(x):\n        return 1 / x\n")
    write(tmp_path, "calm.ap", CLEAN)
    write(tmp_path, "aporia.toml", "budget = 100")
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    words = [sys.executable, "-m", "pytest", "-p", "aporia.pytest_plugin", "--aporia", "-q"]
    printed = subprocess.run(words, capture_output=True, text=True, env=environment).stdout
    assert "1 failed, 2 passed" in printed and "scale * math.sqrt(x)" in printed


@pytest.mark.e2e
@pytest.mark.parametrize("python", OTHER_PYTHONS)
def test_other_versions_of_python(tmp_path, python):
    module(tmp_path, ROOT_OF)
    for flags in ([], ["--no-lift"]):
        report = strict_json(aporia("run", ".", "--json", "--interpreter", python, *flags).stdout)
        assert (report["python"]["lifted"], report["findings"][0]["origin"]["line"]) == (not flags, 5)


def test_a_module_may_change_the_current_folder_on_import(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "scale.txt").write_text("3")
    text = """
        import math, os
        os.chdir("data")
        SCALE = float(open("scale.txt").read())

        # aporia: input x in [-1, 1]
        def root(x):
            return math.sqrt(x)

        # aporia: input x in [0, 1]
        # aporia: require result <= 3
        def scaled(x):
            return SCALE * x
    """
    module(tmp_path, text, "moving.py")
    _, found = reports("run", "moving.py")
    assert [(each["path"], each["verdict"]) for each in found] == [("moving.py", "findings"), ("moving.py", "clean")]


def test_blame_in_the_standard_library_shows_its_line(tmp_path):
    text = """
        # aporia: input x[2] in [-1e200, 1e200]
        # aporia: require norm(result) < 1e300
        def doubled(x):
            return [2 * x[0], 2 * x[1]]
    """
    module(tmp_path, text, "vectors.py")
    assert "| fn norm(x) = " in command("run", "vectors.py", "--budget", 100).stdout
