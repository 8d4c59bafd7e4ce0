"""Reads a corpus: `registry.json`, and `FAMILY/NAME/{model.ap,truth.json}` for each entry that it lists."""

import difflib
import hashlib
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from aporia.bench.stored import BenchError, Stored, read_json, read_text
from aporia.bench.truth import Truth
from aporia.records import record

# One folder name, so that a registry cannot point outside its corpus.
_FolderName = Annotated[str, StringConstraints(pattern=r"^\w[\w .-]*$")]


class _Family(Stored):
    name: _FolderName
    entries: tuple[_FolderName, ...]


class _Registry(Stored):
    families: tuple[_Family, ...]


@record
class Entry:
    name: str  # FAMILY/NAME
    source: str
    truth: Truth


def bundled_corpus() -> Path:
    return Path(str(resources.files("aporia_corpus")))


def read_corpus(folder: Path) -> list[Entry]:
    registry = read_json(folder / "registry.json", _Registry)
    names = list(dict.fromkeys(f"{family.name}/{entry}" for family in registry.families for entry in family.entries))
    for path in sorted(folder.glob("*/*/truth.json")):
        if not any(path.parent.samefile(folder / name) for name in names if (folder / name).exists()):
            raise BenchError(f"{path.parent} is not listed in registry.json")
    if not names:
        raise BenchError(f"{folder / 'registry.json'} lists no entries")
    return [
        Entry(name, read_text(folder / name / "model.ap"), read_json(folder / name / "truth.json", Truth))
        for name in names
    ]


def select(entries: Sequence[Entry], wanted: Sequence[str]) -> list[Entry]:
    """The entries called by these names, each a family, an entry or FAMILY/NAME; all of them if there is none."""
    known = {label for entry in entries for label in _labels(entry)}
    for name in wanted:
        if name not in known:
            close = difflib.get_close_matches(name, sorted(known), n=1)
            hint = f"did you mean {close[0]}?" if close else "`aporia bench list` shows what it has"
            raise BenchError(f"the corpus has no entry or family {name!r}; {hint}")
    return [entry for entry in entries if not wanted or _labels(entry).intersection(wanted)]


def fingerprint(entries: Sequence[Entry]) -> str:
    """Changes with any model or truth, but not with how their files were saved."""
    # The default target is left out, so that a corpus keeps the fingerprint that it had before there were targets.
    truths = [
        entry.truth.model_dump_json(exclude={"target"} if entry.truth.target == "strict" else None) for entry in entries
    ]
    parts = [(entry.name, entry.source.split(), truth) for entry, truth in zip(entries, truths, strict=True)]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]


def _labels(entry: Entry) -> set[str]:
    return {entry.name, *entry.name.split("/")}
