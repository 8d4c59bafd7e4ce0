"""The manual as data. What a page's fenced blocks mean to the tests:

- `aporia`, `ap` or no language: a model, if it holds `model NAME`. It must compile.
- `sh`: commands. `# exits N` after one states its status; otherwise it must end in a verdict.
- `python`, `json` and `toml`: they must parse.
- `diff`: an edit to the page's latest model.
- `text`, straight after another block: lines that the latest commands print, with `...` for anything.

A block is saved as the file whose name, in backticks, ends the paragraph before it. A model is saved in any case.
"""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("editors/*/README.md"))]

_FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_OPERATORS = {"|", "||", "&&", ";", "&", ">", ">>", "<", "2>"}


class Block(NamedTuple):
    language: str
    text: str
    before: str  # the prose since the previous block

    @property
    def model_name(self):
        found = re.search(r"^model (\w+)", self.text, re.MULTILINE)
        return found[1] if found and self.language in ("aporia", "ap", "") else None

    @property
    def file_name(self):
        named = re.search(r"`([\w/-]+\.\w+)`:\s*$", self.before)
        return named[1] if named else self.model_name and f"{self.model_name}.ap"


class Command(NamedTuple):
    arguments: list[str]  # after `aporia`, up to any pipe or redirection
    status: int | None


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    text, end = page.read_text("utf-8"), 0
    for fence in _FENCE.finditer(text):
        yield Block(fence[2], fence[3], text[end : fence.start()])
        end = fence.end()


def prose(page):
    return _FENCE.sub("", page.read_text("utf-8"))


def commands(text):
    """The calls of `aporia` in a shell script or in the steps of a CI file."""
    for line in re.sub(r"\\\n", " ", text).splitlines():
        if call := re.match(r"\s*(?:- )?(?:run: |\$ )?(?:uv run |uvx .*?)?aporia (.*)", line):
            words = shlex.split(call[1], comments=True)
            end = next((index for index, word in enumerate(words) if word in _OPERATORS), len(words))
            status = re.search(r"# exits (\d+)", line)
            yield Command(words[:end], int(status[1]) if status else None)
