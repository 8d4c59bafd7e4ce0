"""What can be checked of the manual without running it."""

import ast
import json
import re
import tomllib
from urllib.parse import unquote

import pytest
import typer
import typer.testing

from aporia.cli.main import build_app
from aporia.frontends.ap.semantics.compile import compile_source
from tests.docs.pages import PAGES, ROOT, blocks, commands, page_id, prose

every_page = pytest.mark.parametrize("page", PAGES, ids=page_id)
APP = typer.main.get_command(build_app())


def unknown_words(arguments):
    command, words = APP, list(arguments)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return [] if words[0].isupper() else words[:1]  # as in `aporia COMMAND --help`
        command = command.commands[words.pop(0)]
    flags = {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in flags]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_an_unknown_command_or_flag_is_noticed():
    assert unknown_words(["bench", "lst"]) == ["lst"]
    assert unknown_words(["run", "a.ap", "--no-prove", "--budgte=3"]) == ["--budgte=3"]


@every_page
def test_commands_and_flags_exist(page):
    calls = [command.arguments for block in blocks(page) for command in commands(block.text)]
    calls += [span.split() for span in re.findall(r"`aporia ([^`]+)`", prose(page))]
    assert [call for call in calls if unknown_words(call)] == []


@every_page
def test_models_compile(page):
    for block in blocks(page):
        if block.model_name:
            assert compile_source(block.text).model, compile_source(block.text).diagnostics


@every_page
def test_code_and_settings_parse(page):
    readers = {"python": ast.parse, "json": json.loads, "toml": tomllib.loads}
    for block in blocks(page):
        if block.language in readers:
            assert readers[block.language](block.text)


@every_page
def test_links_and_images_resolve(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    targets = re.findall(r"\]\(([^)\s]+)", text) + re.findall(r'\b(?:src|href)="([^"]+)"', text)
    broken = []
    for target in (target for target in targets if not re.match(r"[a-z]+:", target)):
        path, _, anchor = unquote(target).partition("#")
        file = page.parent / path if path else page
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors(file)):
            broken.append(target)
    assert broken == []


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/*.ap")), ids=page_id)
def test_examples_compile_without_remark(file):
    checked = typer.testing.CliRunner().invoke(build_app(), ["check", str(file), "--json"])
    assert json.loads(checked.stdout)["diagnostics"] == []
