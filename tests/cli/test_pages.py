"""Which pages are left after a second command."""

import shutil
from pathlib import Path

import pytest

from aporia.render.html_source import function_around
from tests.archive.helpers import aporia


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abcd":
        Path(f"{name}.ap").write_text(f"model {name} {{\n input x in [0, 1]\n let y = x\n}}\n")


def pages_after(*models, page="out.html"):
    aporia("run", *(f"{name}.ap" for name in models), "--budget", "50", "--html", page)
    return sorted(file.stem for file in Path().glob("*.html"))


def test_a_model_has_one_page_however_many_others_are_run():
    assert pages_after("a") == ["out"]
    assert pages_after("a", "b") == ["out-a", "out-b"]
    assert pages_after("a") == ["out", "out-b"]


def test_the_pages_of_another_command_stay_until_their_source_changes():
    pages_after("a", "b")
    assert pages_after("c", "d") == ["out-a", "out-b", "out-c", "out-d"]
    Path("a.ap").write_text(Path("a.ap").read_text().replace("= x", "= 1 / x"))
    Path("b.ap").unlink()
    assert pages_after("c", "d") == ["out-c", "out-d"]


@pytest.mark.parametrize("changed", ["constants.py", "offset.txt"])
def test_a_clean_page_goes_when_a_file_that_its_function_uses_changes(changed):
    Path("constants.py").write_text("K = 0 + float(open('offset.txt').read())")
    Path("offset.txt").write_text("0")
    function = "# aporia: input t in [1, 2]\ndef {}(t):\n    return (t - K) ** 0.5\n"
    Path("roots.py").write_text("from constants import K\n" + function.format("f") + function.format("g"))
    aporia("run", "roots.py", "--budget", "50", "--html", "out.html")
    assert pages_after("a") == ["out", "out-f", "out-g"]
    Path(changed).write_text(Path(changed).read_text().replace("0", "5"))
    assert pages_after("a") == ["out"]


def test_a_page_of_an_older_text_is_not_taken_for_one_of_the_present_text():
    aporia("run", "a.ap", "--budget", "50", "--archive", "kept")
    Path("a.ap").write_text(Path("a.ap").read_text().replace("= x", "= 1 / x"))
    aporia("report", "kept", "--html", "out.html")
    assert Path("out.html").exists()
    assert pages_after("b", "c") == ["out-b", "out-c"]


def test_a_scan_that_cannot_start_leaves_only_the_pages_that_still_hold():
    Path("loans.py").write_text("def double(x: float):\n    return 2 * x\n")
    for target in ("loans.py", "laons.py"):
        aporia("scan", target, "--jobs", "1", "--budget", "50", "--html", "out.html")
        assert "0 findings" in Path("out.html").read_text("utf-8")
    Path("loans.py").unlink()
    aporia("scan", "loans.py", "--jobs", "1", "--html", "out.html")
    assert not Path("out.html").exists()


def test_only_a_page_as_aporia_wrote_it_for_this_name_is_removed():
    pages_after("a", "b", "c")
    pages_after("a", page="out-other.html")
    shutil.copy("out-a.html", "out-copy.html")
    Path("out-b.html").write_text(Path("out-b.html").read_text("utf-8").replace("<main>", "<main>my note"), "utf-8")
    Path("out-link.html").symlink_to("out-copy.html")
    Path("out-mine.html").write_text("mine")
    Path("out-folder.html").mkdir()
    Path("out.html").write_text("mine too")
    kept = {file: file.read_bytes() for file in Path().glob("*.html") if file.is_file()}
    del kept[Path("out-a.html")]
    for name in "ab":
        Path(f"{name}.ap").unlink()
    assert "out-a" not in pages_after("c", "d")
    del kept[Path("out-c.html")]
    assert {file: file.read_bytes() for file in kept} == kept


def test_a_copy_of_a_page_is_not_replaced_when_its_model_breaks():
    pages_after("a", "b")
    shutil.copy("out-a.html", "out-monday.html")
    Path("a.ap").write_text("model a {")
    pages_after("a", "b")
    assert ["no report" in Path(f"out-{name}.html").read_text("utf-8") for name in ("a", "monday")] == [True, False]


def test_a_scan_leaves_no_page_for_a_function_that_was_repaired():
    source = 'import math\n\n\ndef gain(rate):\n    """\n    >>> gain(0.05)\n    0.05\n    """\n    return {}\n'
    for formula, left in [("math.exp(rate) - 1", ["out", "out-gain"]), ("math.expm1(rate)", ["out"])]:
        Path("loans.py").write_text(source.format(formula))
        aporia("scan", "loans.py", "--jobs", "1", "--budget", "200", "--html", "out.html")
        assert sorted(file.stem for file in Path().glob("*.html")) == left


@pytest.mark.parametrize(
    "text",
    [
        "X = 1\n\n|# HERE\n|@cache\n|def f(x):\n|    y = x\n|\n|    return y\n\n\n# next\ndef g(): ...",
        "class A:\n  n = 1\n\n|  def f(\n|    self,\n|  ) -> float:\n|    if self:\n|      HERE\n\n  m = 2",
        "|def f(x):\n|    y = [\n|        HERE,\n|    ]\n|    return y\nZ = 1",
        "int n;\n\n|/* one\n| * two */\n|double f(double x)\n|{\n|#if A\n|  HERE;\n|#endif\n|}\n\nint m;",
        "def g(): ...\n\n|# HERE\n|@njit(\n|    cache=True,\n|)\n|def f(x):\n|    return x\n\nZ = 1",
        "int n;\n\n|/*\n|   HERE\n|*/\n|void f(double *y) {\n|  *y = 1;\n|}\n\nint m;",
        "|def f(x):\n|    s = '''\n|def g():\n|'''  # '''\n|    return HERE\n\nZ = 1",
        "|def f(x):\n|    y = HERE\n|    s = '''\n|text\n|'''\n|    return y\n\nZ = 1",
        "fn a() = 1\n|fn f(x) {\n|  HERE\n|}\nfn b() = 2",
    ],
)
def test_a_page_shows_the_whole_function_around_a_line(text):
    """A bar marks the lines to show."""
    lines = text.split("\n")
    place = next(number for number, line in enumerate(lines, 1) if "HERE" in line)
    shown = function_around([line.removeprefix("|") for line in lines], place)
    assert list(shown) == [number for number, line in enumerate(lines, 1) if line.startswith("|")]
