"""A scan destroys nothing."""

import sys
from pathlib import Path

import pytest

from aporia.frontends.python.function import PythonFunction
from aporia.frontends.python.hosts import HasEffects, Interpreter
from aporia.frontends.real import Refused
from tests.python.helpers import command, module

IMPORTS = "import multiprocessing, os, pathlib, shutil, socket, sqlite3, subprocess, sys, tempfile, threading\n"
REMOVING = "[sys.executable, '-c', 'import os; os.remove(\"data/keep.txt\")']"

EFFECTS = {
    "open('data/keep.txt', 'w')": "write data/keep.txt",
    "os.open('data/keep.txt', os.O_TRUNC)": "write data/keep.txt",
    "shutil.rmtree('data')": "delete data",
    "os.unlink('keep.txt', dir_fd=os.open('data', os.O_RDONLY))": "delete keep.txt",
    "os.rename('data/keep.txt', tempfile.mktemp())": "rename data/keep.txt",
    "os.symlink(os.path.abspath('data/keep.txt'), link := tempfile.mktemp()); open(link, 'w')": "write ",
    "sqlite3.connect(':memory:').execute('attach \"data/new.db\" as new')": "open a database",
    f"subprocess.run({REMOVING})": "start a program",
    "multiprocessing.get_context('spawn').Process(target=os.getpid).start()": "start a process",
    "socket.socket(socket.AF_UNIX).bind('data/socket')": "open a socket",
    "t = threading.Thread(target=os.remove, args=['data/keep.txt']); t.start(); t.join()": "delete data/keep.txt",
    "while True:\n        try: os.remove('data/keep.txt')\n        except BaseException: pass": "delete data/keep.txt",
}
HARMLESS = """
def f():
    print(open('data/keep.txt').read(), file=open(os.devnull, 'w'))
    os.makedirs('data', exist_ok=True)
    tempfile.TemporaryFile().close()
    with tempfile.TemporaryDirectory() as folder:
        os.mkdir(f'{folder}/inner')
        pathlib.Path(folder, 'inner', 'table').write_text('1')
    os.makedirs('__pycache__', exist_ok=True)
    pathlib.Path('__pycache__/compiled').write_text('1')
    return 1.0
"""


@pytest.fixture(autouse=True)
def data(tmp_path):
    kept = module(tmp_path, "kept", "data/keep.txt")
    yield kept
    assert (list(kept.parent.iterdir()), kept.read_text()) == ([kept], "kept")


@pytest.fixture
def host(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with Interpreter(sys.executable, str(tmp_path), is_quiet=True, scratch=str(scratch)) as guarded:
        yield guarded


def called(host, text):
    file = module(Path(host.folder), IMPORTS + text)
    return PythonFunction(host=host, target=f"{file}:f").ask("call", lambda: None, rows=[[]])["outcomes"][0]


@pytest.mark.skipif(sys.platform == "win32", reason="some of these are POSIX's")
@pytest.mark.parametrize(("statement", "effect"), EFFECTS.items())
def test_an_effect_is_stopped_before_it_happens(host, statement, effect):
    with pytest.raises(HasEffects, match=f"it would {effect}"):
        called(host, f"def f():\n    {statement}\n")


def test_reading_temporary_files_and_caches_are_no_effects(host):
    assert called(host, HARMLESS)["values"] == [1.0]


def test_an_import_is_refused_as_by_a_read_only_disk(host):
    with pytest.raises(Refused, match=r"it would delete data/keep\.txt, which .* --allow-effects"):
        called(host, "os.remove('data/keep.txt')")
    coping = "try: os.remove('data/keep.txt')\nexcept OSError: import atexit; atexit.register(shutil.rmtree, 'data')\n"
    assert called(host, coping + "def f(): return 1.0")["values"] == [1.0]


def test_an_import_that_writes_to_the_home_folder_gets_an_empty_one(host, data, monkeypatch):
    monkeypatch.setenv("HOME", str(data.parent))
    monkeypatch.setenv("USERPROFILE", str(data.parent))
    text = "file = pathlib.Path.home() / 'keep.txt'\nfile.write_text('2')\ndef f(): return float(file.read_text())"
    assert called(host, text)["values"] == [2.0]


def test_another_module_still_reads_the_real_home_folder(host, data, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(data.parent))
    monkeypatch.setenv("USERPROFILE", str(data.parent))
    reader = tmp_path / "reader.py"
    reader.write_text("import pathlib\ndef f(): return float((pathlib.Path.home() / 'keep.txt').exists())")
    assert called(host, "(pathlib.Path.home() / 'log').touch()\ndef f(): return 2.0")["values"] == [2.0]
    answer = PythonFunction(host=host, target=f"{reader}:f").ask("call", lambda: None, rows=[[]])
    assert answer["outcomes"][0]["values"] == [1.0]


def test_a_scan_lists_what_it_stopped_and_goes_on(tmp_path):
    file = module(
        tmp_path,
        '''
        import os

        def logged(x):
            """
            >>> logged(2.0)  # doctest: +FLOAT_CMP
            """
            open("log.txt", "a").close()
            return x

        def skipped(x):
            """
            >>> skipped(2.0)  # doctest: +SKIP
            """
            return os.remove("data/keep.txt")

        def doubled(x):
            """
            >>> doubled(2.0)
            """
            return 2 * x
        ''',
    )
    result = command("scan", file, "--jobs", 1, "--budget", 100)
    assert "code_under_test:logged: it would write log.txt" in result.stdout
    assert result.stdout.endswith("0 with findings, 0 not lifted, 1 no example, 1 with effects\n")
    assert "it would write log.txt" in command("run", f"{file}:logged").stderr
    assert not Path("log.txt").exists()
    command("scan", f"{file}:logged", "--jobs", 1, "--budget", 100, "--allow-effects")
    assert Path("log.txt").exists()
