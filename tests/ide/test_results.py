"""What results and first contracts are made of, with no server."""

import pytest

from aporia.analysis.load import load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.frontends.languages import MODULES, function_language_of
from aporia.frontends.outline import definition_named
from aporia.ide.relocation import Relocation
from aporia.ide.starting import starting_contract
from aporia.source.edits import apply_edits
from aporia.source.sources import Sources
from aporia.source.spans import Span

C = function_language_of("a.c")


def test_partial_reports_leave_the_campaign_as_it_was():
    """The edge of this fault is ragged, and a report marks the cells beside such an edge."""
    model = load_text("model a {\n input x in [1e-18, 1] log\n input y in [1, 2]\n let z = (1 - cos(x * y)) / x^2\n}")
    settings = Settings(seed=2, budget=2000, minimise=False)
    watched = analyse(model, settings, on_progress=lambda spent, budget, report: report())
    assert watched.report.to_dict() == analyse(model, settings).report.to_dict()


@pytest.mark.parametrize(
    ("new", "successor"),
    [
        ("let y = 2 * sqrt(w - 1) + w", "sqrt(w - 1)"),
        ("let y = 2 * ln(x) + x", "ln(x)"),
        ("let y = 2 * + x", None),
        ("# gone", None),
    ],
)
def test_an_edited_piece_is_followed_by_its_neighbours(new, successor):
    old, new = (f"model m {{\n{line}\n}}" for line in ("let y = 2 * sqrt(x - 1) + x", new))
    span = Relocation(old, new).successor(Span(2, 13, 2, 24))
    assert (span and Sources(new).text_at(span)) == successor


@pytest.mark.parametrize(
    ("parameter", "statement"),
    [
        ("n", "input n : count in [1, 10]"),
        ("n: Optional[int]", "input n : count in [1, 10]"),
        ("n: 'None | np.int64'", "input n : count in [1, 10]"),
        ("n: Annotated[float, 'm, or ft']", "input n in [1, 10]"),
        ("n: list[int]", "input n[3] : count in [1, 10]"),
        ("n: list[tuple[float, float]]", "input n[3, 2] in [1, 10]"),
        ("n: tuple[float, ...]", "input n[3] in [1, 10]"),
        ("n: Literal['a', 'b']", "set n = 'a'"),
        ("n: Callable[[float], float]", None),
        ("n: Box", None),
    ],
)
def test_a_starting_contract_goes_by_the_written_types(parameter, statement):
    text = f"class Box: ...\ndef f({parameter}, x):\n    return x * len(range(1, n + 1))\n"
    outline = MODULES.outline(text)
    (edit,) = starting_contract(outline, definition_named(outline, "f")).edits
    assert edit.text == "".join(f"# aporia: {each}\n" for each in (statement, "input x in [1, 10]") if each)


def test_a_starting_contract_for_c_has_its_arrays_and_stands_above_its_type():
    text = "static double\nf(const double m[2][2], const float *v, double x, double *out) {\n  return x;\n}\n"
    outline = C.outline(text)
    inputs = "".join(f"// aporia: input {each} in [1, 10]\n" for each in ("m[2, 2]", "v[3]", "x"))
    assert apply_edits(text, starting_contract(outline, definition_named(outline, "f")).edits) == inputs + text


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("return x;", "return x;  // aporia: allow inaccurate", True),
        ("#define", "/* A note. */\n\n#define", True),
        ("[0, 1]", "[0, 2]", False),
        ("1]\n", "1]\n\n", False),
        ("\\\n", "\\\n\n", False),
        ('"a  b"', '"a b"', False),
    ],
)
def test_which_edits_keep_the_meaning_of_c(old, new, is_same):
    text = '#define S \\\n "a  b"\n// aporia: input x in [0, 1]\ndouble f(double x) {\n  return x;\n}\n'
    assert (C.meaning(text) == C.meaning(text.replace(old, new))) == is_same


def test_a_notebooks_lines_for_ipython_do_nothing_and_its_python_is_kept():
    cells = ["x = (7\n%a)", "files = !ls\nif x:\n    %pip install y\n%time y = 2\nlen?", "%%html\n<b>"]
    kept = [line for line in MODULES.notebook_text(cells).split("\n") if not line.startswith("#")]
    assert kept == ["x = (7", "%a)", "files = None; del files", "if x:", "    pass", "pass; y = 2", "pass", "", ""]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("K = %time float(5)", 5),
        ("%time K = max(4,\n  5)", 5),
        ("%%prun\nK = 5", 5),
        ("%prun -l 3 print()", 0),
        ("K, other = !cat k.txt", None),
        ("K = %timeit -o 1", None),
        ("    # indented\n    K = 5", 5),
        ("!pip install a \\\n   b\nK = 5", 5),
        ("pip install numpy", 0),
        ("%matplotlib inline\nn = 6\nK = (11\n  %n)", 5),
        ("if __name__ == '__main__':\n    K = 5", 5),
        ('!echo "a (\nK = len("""\n!abc""")  # (\n%pwd', 5),
    ],
)
def test_a_cell_leaves_a_name_with_the_kernels_value_or_with_none(cell, value):
    cells = ["K = 0\ndef above():\n    pass", cell, "def f():\n    return K", "  unused = 1 / 0"]
    text, names = MODULES.notebook_text(cells), {}
    assert text.count("\n") == "\n\n".join(cells).count("\n")
    exec(MODULES.notebook_script(text, text.split("\n").index("def f():") + 1), names)
    assert names.get("K") == value


@pytest.mark.parametrize("magic", ["%run constants.py", "%store -r K"])
def test_a_magic_that_may_set_any_name_stops_the_run(magic):
    with pytest.raises(RuntimeError, match="cannot tell what"):
        exec(MODULES.notebook_text(["K = 0", magic]), {})


def test_a_run_reads_the_files_that_the_kernel_would(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # so that the path is put back
    (tmp_path / "my data").mkdir()
    (tmp_path / "my data" / "k.txt").write_text("5\n")
    names = {}
    exec(MODULES.notebook_text(['%cd "my data"', "%%writefile k.txt\n5", "from pathlib import Path"]), names)
    assert names["Path"]("k.txt").read_text() == "5\n"
    for cell, cause in (("%%writefile k.txt\n6", "run that cell first"), ("%cd $folder", "which folder")):
        with pytest.raises(RuntimeError, match=cause):
            exec(MODULES.notebook_text([cell]), {})
