import os
import signal
import subprocess
import time

import psutil
import pytest

import aporia as api
from tests.outside.helpers import (
    APORIA,
    CLEAN,
    FAILING,
    OUTSIDE,
    UNUSABLE,
    aporia,
    assert_all_end,
    noted,
    program,
    strict_json,
    wait_until,
    write,
)


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"clean": CLEAN, "failing": FAILING, "unusable": UNUSABLE, "outside": OUTSIDE}.items():
        write(tmp_path, f"{name}.ap", text)
    write(tmp_path, "empty.ap", "model void {\n input x in [0, 1]\n assume x > 2\n let y = x\n}")


def run(line):
    return aporia("run", "--budget", 200, *line.split())


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("clean.ap", 0),
        ("failing.ap", 1),
        ("unusable.ap", 3),
        ("empty.ap", 10),
        ("clean.ap --no-prove --require-proved", 10),
        ("failing.ap --range x=0,1", 0),
        ("failing.ap --set x=-0.5", 1),
        ("clean.ap empty.ap", 10),
        ("empty.ap failing.ap clean.ap", 1),
        ("failing.ap unusable.ap", 3),
    ],
)
def test_exit_status(line, status):
    assert run(line).exit_code == status


def test_text_shows_the_blamed_line_without_colour_or_progress():
    result = run("failing.ap")

    assert "error[non-finite]" in result.stdout and "let y = sqrt(x)" in result.stdout
    assert "\x1b" not in result.stdout and not result.stderr


def test_json_is_one_object_for_each_model_and_is_what_the_api_gives():
    lines = run("failing.ap unusable.ap absent.ap clean.ap --json --seed 4").stdout.splitlines()
    objects = list(map(strict_json, lines))

    assert [each["schema"] for each in objects] == [
        f"aporia.{kind}/1" for kind in ("report", "check", "check", "report")
    ]
    assert objects[0] == api.run("failing.ap", budget=200, seed=4).to_dict()


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("absent.ap", 3, "no such file"),
        ("folder", 3, "holds no model and no contract"),
        ("binary.ap", 3, "binary"),
        ("clean.ap --budget 0", 2, "budget"),
        ("absent.ap --strategy best", 2, "no strategy 'best'"),
        ("clean.ap --time nan", 2, "time"),
        ("clean.ap --set x", 2, "NAME=VALUE"),
        ("clean.ap --set x=1,5", 2, "decimal point"),
        ("clean.ap --set xx=1", 2, "did you mean x?"),
        ("clean.ap --range x=0,9", 2, "outside its declared range"),
        ("clean.ap --range x=1,2 --set x=1", 2, "more than one"),
        ("clean.ap --jobs 0", 2, "jobs"),
        ("clean.ap --json --format junit", 2, "choose one"),
        ("clean.ap --html failing.ap", 2, "name of a model"),
        ("clean.ap --html folder", 2, "is a folder"),
        ("clean.ap --archive failing.ap", 7, "already there"),
        ("clean.ap --timeout 5", 2, "--time SECONDS"),
        ("outside.ap", 2, "--program or --python"),
        ("outside.ap --python sim.py", 2, "MODULE:FUNCTION"),
        ("outside.ap --program 'sim", 2, "no closing quotation"),
        ("outside.ap --program a --python b:c", 2, "not both"),
    ],
)
def test_bad_input_gets_a_one_line_cause(tmp_path, line, status, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / "binary.ap").write_bytes(bytes(range(256)))

    result = run(line)

    assert (result.exit_code, result.stdout) == (status, "")
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1


def test_a_range_applies_to_the_models_that_have_its_input(tmp_path):
    write(tmp_path, "other.ap", "model other {\n input z in [1, 2]\n let y = z\n}")

    assert run("failing.ap other.ap --range x=0,1").exit_code == 0


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.e2e)])
def test_several_models_get_a_page_and_an_archive_each(tmp_path, jobs):
    write(tmp_path, "again.ap", CLEAN)

    assert run(f"clean.ap again.ap failing.ap --html out/r.html --archive kept --jobs {jobs}").exit_code == 1

    assert sorted(path.name for path in tmp_path.glob("out/*")) == ["r-calm-2.html", "r-calm.html", "r-root.html"]
    assert sorted(path.name for path in tmp_path.glob("kept/*")) == ["calm", "calm-2", "root"]
    assert aporia("replay", "kept/root").exit_code == 0


def test_a_closed_pipe_changes_neither_the_status_nor_the_page(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = ["run", "clean.ap", "--budget", "200", "--html", "r.html"]
    done = subprocess.run([*APORIA, *arguments], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert (done.returncode, done.stderr) == (0, b"")
    assert (tmp_path / "r.html").exists()


@pytest.mark.parametrize(
    ("number", "jobs"),
    [
        (signal.SIGINT, 1),
        pytest.param(signal.SIGINT, 2, marks=pytest.mark.e2e),
        pytest.param(signal.SIGTERM, 1, marks=pytest.mark.e2e),
    ],
)
def test_an_interrupt_prints_the_partial_report_and_leaves_no_child(tmp_path, number, jobs):
    body = """
    for number, (x,) in requests():
        if number == 60:
            open(__file__ + ".stuck", "w")
            time.sleep(60)
        answer(x)
    """
    arguments = [
        "run",
        "outside.ap",
        "--json",
        f"--jobs={jobs}",
        "--timeout=60000",
        "--program",
        program(tmp_path, body),
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen([*APORIA, *arguments], stdout=pipe, stderr=pipe, start_new_session=True) as process:
        wait_until((tmp_path / "program.py.stuck").exists)
        children = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        os.killpg(process.pid, number)  # as a terminal does
        printed, log = process.communicate(timeout=30)

    report = strict_json(printed)
    assert (process.returncode, log) == (128 + number, b"")
    assert (report["complete"], report["stop"]) == (False, "cancelled") and report["findings"]
    assert_all_end(children + noted(tmp_path))


@pytest.mark.e2e
@pytest.mark.parametrize("jobs", [1, 2])
def test_an_interrupt_keeps_finished_reports_and_starts_no_further_model(tmp_path, jobs):
    slow = "model slow {\n input x in [1, 2]\n state s = 0\n loop 1e6 { advance s = s + sin(x) }\n}"
    names = [write(tmp_path, f"slow{index}.ap", slow).name for index in range(4)]
    arguments = ["run", "clean.ap", *names, "--json", "--backend=batch", f"--jobs={jobs}"]
    with subprocess.Popen([*APORIA, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        first = strict_json(process.stdout.readline())
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        rest, log = process.stdout.readlines(), process.stderr.read()

    assert process.returncode == 130 and first["complete"]
    assert [strict_json(line)["stop"] for line in rest] == ["cancelled"] * jobs
    assert log.decode().splitlines() == [f"error: interrupted; no report for {4 - jobs} of 5 models"]


@pytest.mark.e2e
def test_a_terminal_gets_a_progress_bar_and_a_pipe_gets_only_the_report(tmp_path):
    slow = program(tmp_path, "for number, (x,) in requests(): time.sleep(1.5 * (number == 20)); answer(x)")
    screen, terminal = os.openpty()
    arguments = [*APORIA, "run", "outside.ap", "--budget", "50", "--json", "--program", slow]
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as run:
        shown = b""
        os.close(terminal)
        while b"/50" not in shown:
            shown += os.read(screen, 4096)
        assert strict_json(run.stdout.read())["complete"]
    os.close(screen)

    assert b"probe" in shown
