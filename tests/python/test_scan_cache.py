"""A second scan is spared its work, and is never stale."""

import os
import sys
from pathlib import Path

import pytest

from aporia.frontends.python.hosts import Interpreter
from aporia.scan import examining
from tests.python.helpers import module, reports

pytestmark = pytest.mark.e2e

# No call that the first scan made can tell where the gap lies, so only reading the code again shows that it has moved.
GAP = '''
    import os
    {setup}

    def gapped(x):
        """
        >>> gapped(2.0)
        """
        if x == {gap}:
            return missing_name
        return 2 * x
'''
AWAY, INSIDE = "1e+99", "3.217"


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The kind of each request to the user's code."""
    monkeypatch.setenv("APORIA_CACHE_DIR", str(tmp_path / ".cache"))
    kinds, ask = [], Interpreter.ask
    monkeypatch.setattr(
        Interpreter, "ask", lambda *given, **named: kinds.extend(_kinds(given[1])) or ask(*given, **named)
    )
    return kinds


def _kinds(request):
    return [request["do"], *(each["do"] for each, _ in request.get("exchanges", ()))]


def verdict(file, *flags):
    _, (report,) = reports("scan", file, "--jobs", 1, *flags)
    return report["verdict"]


def rewrite(path, text):
    """With the time of writing that it had."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_unchanged_code_is_not_searched_or_judged_again(tmp_path, monkeypatch, asked):
    file = module(tmp_path, GAP.format(setup="", gap=AWAY))
    assert verdict(file) == "clean" and "survey" in asked
    asked.clear()
    monkeypatch.setattr(examining, "analyse", None)
    assert verdict(file) == "clean" and "survey" not in asked


def test_a_black_box_is_not_lifted_again_until_a_file_changes(tmp_path, asked):
    helper = module(tmp_path, "LIMIT = 1e99", "helper.py")
    text = "import helper\ndef copied(x):\n    return float.fromhex(x.hex()) if x < helper.LIMIT else missing_name"
    file = module(tmp_path, text)
    assert verdict(file) == "inconclusive"
    asked.clear()
    assert verdict(file) == "inconclusive" and "lift" not in asked
    rewrite(helper, "LIMIT = 50.0")
    assert verdict(file) == "findings"


def test_a_function_that_was_given_up_is_tried_again_after_an_edit(tmp_path, asked):
    helper = module(tmp_path, "def work():\n    while True:\n        sum(range(10**7))", "helper.py")
    file = module(tmp_path, "import helper\ndef slow(x):\n    helper.work()\n    return 2 * x")
    assert verdict(file, "--time", 1) == "inconclusive"
    asked.clear()
    assert verdict(file, "--time", 1) == "inconclusive" and "survey" not in asked
    rewrite(helper, "def work():\n    pass")
    assert verdict(file, "--time", 1) == "clean"


@pytest.mark.parametrize(
    ("name", "content", "setup", "gap"),
    [
        ("helper.py", "GAP = {}", "import helper", "helper.GAP"),
        ("gap.txt", "{}", "GAP = float(open('gap.txt').read())", "GAP"),
        ("site-packages/library.py", "GAP = {}", "import library", "library.GAP"),
        ("site-packages/gap.txt", "{}", "GAP = float(open('site-packages/gap.txt').read())", "GAP"),
    ],
)
def test_an_edit_that_no_call_shows_is_noticed(tmp_path, monkeypatch, asked, name, content, setup, gap):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    edited = module(tmp_path, content.format(AWAY), name)
    file = module(tmp_path, GAP.format(setup=setup, gap=gap))
    assert verdict(file) == "clean"
    rewrite(edited, content.format(INSIDE))
    assert verdict(file) == "findings"


def test_a_variable_is_noticed(tmp_path, monkeypatch, asked):
    file = module(tmp_path, GAP.format(setup=f"GAP = float(os.getenv('GAP', {AWAY}))", gap="GAP"))
    assert verdict(file) == "clean"
    monkeypatch.setenv("GAP", INSIDE)
    assert verdict(file) == "findings"


@pytest.mark.parametrize("test", ["os.path.exists('other')", "os.access('other', os.R_OK)"])
def test_a_file_that_appears_is_noticed(tmp_path, asked, test):
    file = module(tmp_path, GAP.format(setup=f"GAP = {INSIDE} if {test} else {AWAY}", gap="GAP"))
    assert verdict(file) == "clean"
    Path("other").touch()
    assert verdict(file) == "findings"


@pytest.mark.skipif(sys.platform == "win32", reason="it calls the C library by name")
def test_what_compiled_code_reads_shows_in_the_calls(tmp_path, asked):
    text = """
        import ctypes
        _libc, _bytes = ctypes.CDLL(None), ctypes.create_string_buffer(16)
        _libc.read(_libc.open(b"shift.txt", 0), _bytes, 15)
        SHIFT = float(_bytes.value)
        def shifted(x):
            return (x + SHIFT) - SHIFT
    """
    Path("shift.txt").write_text("0")
    file = module(tmp_path, text)
    assert verdict(file) == "clean"
    Path("shift.txt").write_text("1e12")
    assert verdict(file) == "findings"
