"""Follows each page from top to bottom in an empty folder, as a reader would. pages.py has the conventions."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import aporia
from aporia.cli.status import ExitStatus
from tests.docs.pages import PAGES, ROOT, blocks, commands, page_id

SCRIPTS = sysconfig.get_path("scripts")
VERDICTS = (ExitStatus.CLEAN, ExitStatus.FINDINGS, ExitStatus.INCONCLUSIVE, ExitStatus.ARCHIVES_DIFFER)
# These need a terminal, an editor, a cluster, the reader's own shell or minutes. Their flags are still checked.
NOT_RUN = re.compile(r"^(tui|lsp|bench (engines|selector|run|verify))\b|--scheduler|-completion|\$")
# Words that name something to read. Where the page has not supplied it, it stands for the reader's own.
READS = re.compile(r"^[^-].*\.(ap|fpcore|py|js)\b")
READS_ITS_FIRST_ARGUMENT = ("run", "check", "scan", "fmt", "replay", "report", "compare")


def can_run(command, folder):
    words = command.arguments
    if NOT_RUN.search(" ".join(words)):
        return False
    needed = [found[0].split()[-1] for word in words if (found := READS.match(word))] * (words[0] != "new")
    needed += words[1 : 3 if words[0] == "compare" else 2] * (words[0] in READS_ITS_FIRST_ARGUMENT)
    needed += [word for word in words if word.startswith("./")]
    return all((folder / name).exists() for name in needed if not name.startswith("-"))


def run(command, folder):
    done = subprocess.run(
        [Path(SCRIPTS, "aporia"), *command.arguments],
        cwd=folder,
        env=os.environ | {"PATH": SCRIPTS + os.pathsep + os.environ["PATH"], "COLUMNS": "200"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    printed = done.stdout + done.stderr
    assert done.returncode in (VERDICTS if command.status is None else [command.status]), (command, printed)
    assert "Traceback" not in printed
    return printed


def apply_diff(diff, file):
    def side(marks):
        return "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] in marks)

    text = file.read_text("utf-8")
    assert text.count(side(" -")) == 1, diff
    file.write_text(text.replace(side(" -"), side(" +")), "utf-8")


def check_quotation(quoted, printed):
    for line in filter(str.strip, quoted.splitlines()):
        pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
        assert re.search(pattern, printed), f"{line}\nis not in\n{printed}"


def statements(text):
    return [line.strip() for line in text.splitlines() if line.strip() and not line.strip().startswith("#")]


@pytest.mark.e2e
@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=page_id)
def test_a_reader_can_follow_the_page(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    model = printed = None
    made_by_commands = set()
    for block in blocks(page):
        if block.language == "sh":
            before, outputs = set(tmp_path.iterdir()), []
            for command in commands(block.text):
                if can_run(command, tmp_path):
                    outputs.append(run(command, tmp_path))
                else:
                    assert command.status is None, f"{command} states a status, so it must be possible to run it"
            made_by_commands |= set(tmp_path.iterdir()) - before
            printed = "".join(outputs)
        elif block.language == "text" and printed and not block.before.strip():
            check_quotation(block.text, printed)
        elif block.language == "diff" and model:
            apply_diff(block.text, model)
        elif block.file_name:
            file = tmp_path / block.file_name
            if file in made_by_commands:
                assert statements(file.read_text("utf-8")) == statements(block.text)
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(block.text, "utf-8")
            model = file if block.model_name else model


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("quadratic", ["inaccurate"]),
        ("pipe", ["relation-broken"]),
        ("dose", ["rule-violated"]),
        ("orbit", []),
        ("rod", ["rule-violated"]),
        ("satellite", []),
    ],
)
def test_each_example_shows_what_the_tutorial_says(name, codes):
    report = aporia.run(ROOT / "examples" / f"{name}.ap", budget=1000)
    assert [finding.code for finding in report.findings] == codes
