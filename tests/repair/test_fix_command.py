import os

import pytest

from aporia.repair.repairs import Repairer
from tests.archive.helpers import aporia

MODEL = """\ufeffmodel m {
\tinput x in [1e-18, 1] log # ρ
\tinput z in [-1, 9]
\tlet grown = exp(x) - 1
\tlet shrunk = ln(1 + x)
\tlet root = sqrt(z)
}""".replace("\n", "\r\n")
REWRITTEN = MODEL.replace("exp(x) - 1", "expm1(x)").replace("ln(1 + x)", "log1p(x)")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "m.ap").write_bytes(MODEL.encode())
    return tmp_path / "m.ap"


def test_without_write_it_only_shows(file):
    status, output = aporia("fix", file)
    assert (status, file.read_bytes()) == (1, MODEL.encode())
    assert output.count("verified: ") == 3
    assert "-    let grown = exp(x) - 1" in output and "+    let grown = expm1(x)" in output


def test_write_keeps_every_other_byte_and_narrows_only_when_asked(file):
    assert (aporia("fix", file, "--write")[0], file.read_bytes()) == (1, REWRITTEN.encode())
    status, _ = aporia("fix", file, "--write", "--narrow")
    assert (status, file.read_bytes()) == (0, REWRITTEN.replace("[-1, 9]", "[0, 9]").encode())
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(("may_write", "status", "text"), [(False, 3, MODEL), (True, 1, REWRITTEN)])
def test_a_read_only_file_is_never_written_in_silence(file, monkeypatch, may_write, status, text):
    file.chmod(0o444)
    monkeypatch.setattr("aporia.cli.files.os.access", lambda _, mode: may_write or mode != os.W_OK)
    got, output = aporia("fix", file, "--write")
    assert (got, file.read_bytes(), file.stat().st_mode & 0o777) == (status, text.encode(), 0o444)
    assert "read-only" in output


def test_an_edit_made_meanwhile_is_not_lost(file, monkeypatch):
    search = Repairer.one_after_another

    def slow_search(repairer):
        yield next(search(repairer))
        file.write_text("edited")

    monkeypatch.setattr(Repairer, "one_after_another", slow_search)
    status, output = aporia("fix", file, "--write")
    assert (status, file.read_text()) == (3, "edited") and "nothing was written" in output


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("model m { input x in [1, 2]; let y = x }", 0, "no findings"),
        ("model m { input x in [1, 2]; require x < 0 }", 1, "no verified repair"),
        ("model m { input x in [1, 2]; output y }", 2, "outside code"),
        ("model m { let y = }", 3, "error"),
        ("model m { input x in [-1, 1]\nlet y = sqrt(x) # aporia: allow non-finite\n}", 0, "no findings"),
    ],
)
def test_what_it_cannot_or_need_not_repair_is_left_alone(file, text, status, words):
    file.write_text(text)
    got, output = aporia("fix", file, "--write", "--narrow")
    assert (got, file.read_text()) == (status, text) and words in output
