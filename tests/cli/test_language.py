import json
import pickle
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from aporia.analysis.load import ModelError, find_models, load, load_text
from aporia.cli.main import build_app
from aporia.frontends.ap.semantics.compile import compile_source
from aporia.ir import limits
from aporia.ir.text import from_text
from aporia.render.codes import DIAGNOSTICS, HINTS, reference_page
from aporia.render.diagnostics import render_diagnostic
from aporia.source.sources import Sources
from tests.frontends.syntax.helpers import EVERYTHING, covered, errors

ROOT = Path(__file__).parents[2]
MISTAKES = sorted((ROOT / "tests/frontends/semantics/mistakes").glob("*.ap"))


@pytest.fixture
def aporia(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(build_app(), arguments)


def test_a_new_model_is_clean_and_is_never_overwritten(aporia):
    assert aporia("new", "2 pendulums").exit_code == 0
    assert aporia("check", ".").stdout == "2 pendulums.ap: ok\n"
    assert aporia("fmt", "--check", ".").exit_code == 0
    assert from_text(aporia("ir", "2 pendulums.ap").stdout) == load("2 pendulums.ap").model
    assert aporia("new", "2 pendulums.ap").exit_code == 2


def test_json_is_that_of_the_error(aporia):
    Path("bad.ap").write_text("model m { let y = z }")
    with pytest.raises(ModelError) as raised:
        load("bad.ap")
    result = aporia("check", "bad.ap", "--json")
    assert result.exit_code == 3
    assert json.loads(result.stdout) == pickle.loads(pickle.dumps(raised.value)).to_dict()


@pytest.mark.parametrize("command", ["check", "ir", "fmt"])
@pytest.mark.parametrize(
    ("data", "words"),
    [
        (None, "no such file"),
        (b"\0\1", "binary"),
        ("model m {}".encode("utf-16"), "UTF-16"),
        (b"#\n# \xb5", "0xb5 on line 2"),
        (b" " * (limits.FILE_LIMIT + 1), "larger than"),
        (b"", "one model"),
    ],
    ids=["missing", "binary", "utf-16", "latin-1", "large", "empty"],
)
def test_an_unusable_file_gets_one_line(aporia, command, data, words):
    if data is not None:
        Path("m.ap").write_bytes(data)
    result = aporia(command, "m.ap")
    assert result.exit_code == 3
    (line,) = result.output.splitlines()
    assert words in line


def test_folders_skip_what_is_hidden(tmp_path):
    (tmp_path / ".hidden").mkdir()
    (tmp_path / ".hidden/a.ap").touch()
    with pytest.raises(ModelError, match="holds no"):
        find_models([tmp_path])
    (tmp_path / "é.ap").touch()
    assert find_models([tmp_path]) == [tmp_path / "é.ap"]


def test_fmt_keeps_the_mark_and_line_endings(aporia):
    Path("m.ap").write_bytes(b"\xef\xbb\xbfmodel m{\r\nlet y=1\r\n}")
    assert [aporia("fmt", *flags, "m.ap").exit_code for flags in (["--check"], [], ["--check"])] == [1, 0, 0]
    assert Path("m.ap").read_bytes() == b"\xef\xbb\xbfmodel m {\r\n  let y = 1\r\n}\r\n"


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_files_as_people_save_them(tmp_path, ending):
    (tmp_path / "m.ap").write_bytes(EVERYTHING.rstrip().replace("\n", ending).encode("utf-8-sig"))
    assert load(tmp_path / "m.ap").model == load_text(EVERYTHING).model


def test_allow_comments():
    text = 'model m {\nrequire true "aporia: allow raised"\nlet y = 1 # aporia: allow inaccurate, non-finite\n}'
    loaded = load_text(text)
    line = loaded.model.variables[0].span.line
    assert loaded.allowed == {("", line, "inaccurate"), ("", line, "non-finite")}


@pytest.mark.parametrize("path", MISTAKES, ids=lambda path: path.stem)
def test_rendered_mistakes(path):
    text = path.read_text(encoding="utf-8")
    (found,) = errors(text)
    assert render_diagnostic(found, Sources(text, path.name)).plain + "\n" == path.with_suffix(".txt").read_text(
        "utf-8"
    )


def test_excerpts_align_and_escape():
    text = "model m {\n\tlet 速度 = oops # [red] \x1b[2J\n}"
    (found,) = errors(text)
    assert covered(text, found.span) == "oops"
    assert render_diagnostic(found, Sources(text, "m.ap")).plain.splitlines()[3:] == [
        "2 |     let 速度 = oops # [red] \\x1b[2J",
        "  |                ^^^^",
    ]


@pytest.mark.parametrize("name", [name for name, code in DIAGNOSTICS.items() if code.example])
def test_each_example_raises_its_code(name):
    found = compile_source(f"model m {{\ninput x : m in [1, 2]\nrequire x > 0\n{DIAGNOSTICS[name].example}\n}}")
    assert [each.code for each in found.diagnostics if name == "unused" or each.severity != "hint"] == [name]


def test_every_code_is_in_the_catalogue():
    sources = [path for layer in ("frontends", "analysis", "cli") for path in ROOT.glob(f"aporia/{layer}/**/*.py")]
    pattern = r'\b(?:error|misspelt|Diagnostic)\(\s*"([a-z-]+)",'
    used = {code for source in sources for code in re.findall(pattern, source.read_text("utf-8"))}
    assert used - HINTS.keys() == DIAGNOSTICS.keys()


def test_the_reference_page_is_current():
    assert (ROOT / "docs/diagnostics.md").read_text("utf-8") == reference_page() + "\n"


def test_the_manual_is_true():
    page = (ROOT / "docs/language.md").read_text("utf-8")
    models = re.findall(r"```aporia\n(.*?)```", page, re.DOTALL)
    assert len(models) >= 3
    assert [compile_source(model).diagnostics for model in models] == [()] * len(models)
    assert all(f"| {getattr(limits, name):,} " in page for name in limits.__all__)


def test_fmt_leaves_a_read_only_file_and_says_so(aporia, tmp_path):
    model, untidy = tmp_path / "m.ap", "model m {\ninput x in [0,1]\n}\n"
    model.write_text(untidy)
    model.chmod(0o444)
    result = aporia("fmt", "m.ap")
    assert (result.exit_code, model.read_text()) == (3, untidy)
    assert "read-only" in result.stderr
