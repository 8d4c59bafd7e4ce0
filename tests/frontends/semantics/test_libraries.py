import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import aporia
from aporia.archive.read import open_archive
from aporia.archive.replay import replay
from aporia.cli.main import build_app
from aporia.frontends.ap.semantics.compile import compile_source
from aporia.ir.model import Constant
from aporia.render.html import render_html
from aporia.source.edits import Edit
from aporia.source.spans import Span

FILES = {
    "m.ap": 'use "lib/roots.ap" (root, coin)\nmodel m {\n  input x : coin in [0, 2]\n  let y = root(value(x))\n}\n',
    "lib/roots.ap": 'use "../base.ap"\nunit coin\n\nfn root(a) {\n  let b = a - offsets[1]\n  return sqrt(b)\n}\n',
    "base.ap": "let offsets = [0, 1]\n",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(FILES)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8", newline="")


def command(*words):
    return CliRunner().invoke(build_app(), list(words), catch_exceptions=False)


def test_a_finding_in_a_library_is_shown_there_with_its_call():
    result = command("run", ".", "--budget", "200", "--archive", "kept")
    assert result.exit_code == 1
    assert "--> lib/roots.ap:6:10" in result.stdout and "::: m.ap:4:11" in result.stdout
    for name in FILES:
        Path(name).unlink()
    archive = open_archive("kept")
    assert archive.report.sources.others == {name: FILES[name] for name in ("lib/roots.ap", "base.ap")}
    assert archive.report.findings[0].origin == Span(6, 10, 6, 17, "lib/roots.ap")
    assert replay("kept").agrees
    assert "sqrt(b)" in render_html(archive.report)


def test_ci_formats_name_the_library():
    assert command("run", "m.ap", "--budget", "200", "--format", "github").stdout.startswith(
        "::error file=lib/roots.ap,line=6"
    )
    (result,) = json.loads(command("run", "m.ap", "--budget", "200", "--format", "sarif").stdout)["runs"][0]["results"]
    places = [
        each["physicalLocation"]["artifactLocation"]["uri"] for each in result["locations"] + result["relatedLocations"]
    ]
    assert places[:2] == ["lib/roots.ap", "m.ap"]


def test_a_comment_in_a_library_accepts_a_finding_there():
    write({"lib/roots.ap": FILES["lib/roots.ap"].replace("sqrt(b)", "sqrt(b)  # aporia: allow non-finite")})
    report = aporia.run("m.ap", budget=200)
    assert (len(report.findings), len(report.accepted)) == (0, 1)


def test_a_library_is_checked_and_not_run():
    assert command("check", ".").exit_code == 0
    result = command("run", "base.ap")
    assert result.exit_code != 0 and "is a library" in result.output


def test_an_edit_to_a_library_is_seen_whether_on_the_disk_or_in_memory():
    before = aporia.load("m.ap")
    write({"base.ap": "\ufefflet offsets = [0, -3]\r\n"})
    edited = before.edited([Edit(Span(1, 19, 1, 20, "base.ap"), "-8")])
    assert [aporia.evaluate(each, {"x": 1})["y"][0] for each in (before, "m.ap", edited)] == [0, 2, 3]


def test_a_model_hides_what_it_did_not_ask_for_and_units_of_one_name_stay_apart():
    for size in (2, 5):
        write({"base.ap": f"let g = 1\nunit box = {size} [m]\nfn f(x) = g * (x [box] to m)"})
        write({"m.ap": 'model m {\nuse "base.ap"\nlet g = 10\nlet y = f(g)\n}'})
        assert aporia.evaluate("m.ap", {})["y"][0] == 10 * size


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"base.ap": 'use "lib/roots.ap"'}, "cycle: lib/roots.ap uses base.ap uses lib/roots.ap"),
        ({"base.ap": "let offsets = [0, z]"}, "in base.ap, line 1: `z` is not declared"),
        ({"base.ap": "model base { }"}, "base.ap holds a model"),
        ({"base.ap": "# to do"}, "base.ap declares nothing"),
        ({"base.ap": 'use "gone.ap"'}, "gone.ap: cannot be read: no such file"),
        ({"base.ap": 'use "notes.txt"'}, "ends in .ap"),
        ({"lib/roots.ap": "unit coin\nfn roots(a) = a"}, "has no `root`; did you mean `roots`?"),
        ({"base.ap": 'use "0.ap"', **{f"{n}.ap": f'use "{n + 1}.ap"' for n in range(101)}}, "at most 100 libraries"),
    ],
)
def test_what_is_wrong_with_a_library_is_one_error_at_the_use(files, message):
    write(files)
    with pytest.raises(aporia.ModelError) as raised:
        aporia.load("m.ap")
    errors = [each for each in raised.value.diagnostics if each.severity == "error"]
    assert [(each.span.line, each.span.file) for each in errors] == [(1, "")]
    assert message in errors[0].message


def test_a_models_unit_is_told_from_a_librarys_of_the_same_name():
    body = "input x : ft in [1, 2]; let y = x / foot to 1; let z = foot / x to 1"
    text = f'use "l.ap"\nunit ft = 2 [m]\nmodel m {{ {body} }}'
    model = compile_source(text, lambda _: "let foot = 1 [ft]").model
    factors = [each.value for each in model.body if isinstance(each, Constant) and each.value != 1]
    assert factors == pytest.approx([2 / 0.3048, 0.3048 / 2])
