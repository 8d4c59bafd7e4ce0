"""Names a fault by what it is and not by where it stands, so that the name outlasts edits elsewhere in the file."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from aporia.findings.finding import Finding
from aporia.source.diagnostics import Diagnostic
from aporia.source.files import PACKAGE_FOLDERS
from aporia.source.sources import Sources
from aporia.source.spans import Span

# These are about a rule, and several rules may fail by one operation.
_ABOUT_A_RESULT = ("inaccurate", "non-finite")
_ROOT_MARKS = (".git", "pyproject.toml", "aporia.toml")


def with_fingerprints(model: str, sources: Sources, findings: Mapping[int, Finding]) -> dict[int, Finding]:
    faults = [
        (
            each.code,
            "" if each.code in _ABOUT_A_RESULT else each.subject,
            each.origin if each.origin.line else each.span,
        )
        for each in findings.values()
    ]
    pairs = zip(findings.items(), _fingerprints(model, sources, faults), strict=True)
    return {index: replace(finding, fingerprint=fingerprint) for (index, finding), fingerprint in pairs}


def mistake_fingerprints(model: str, sources: Sources, mistakes: Sequence[Diagnostic]) -> list[str]:
    return _fingerprints(model, sources, [(each.code, "", each.span) for each in mistakes])


def path_in_project(path: str) -> str:
    """The same in every checkout and on every machine: from the installed packages, the project's root, or here."""
    file = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its name)
    for folder in file.parents:
        if folder.name in PACKAGE_FOLDERS or any(os.path.exists(folder / name) for name in _ROOT_MARKS):  # noqa: PTH110
            return file.relative_to(folder).as_posix()
    return file.relative_to(Path.cwd()).as_posix() if file.is_relative_to(Path.cwd()) else file.name


def _fingerprints(model: str, sources: Sources, faults: list[tuple[str, str, Span]]) -> list[str]:
    """Each fault is a code, what failed, and the place to blame. Those that read alike are numbered in source order."""
    alike, fingerprints = Counter[str](), [""] * len(faults)
    file = path_in_project(sources.path) if faults else ""
    for index, (code, subject, span) in sorted(enumerate(faults), key=lambda each: each[1][2]):
        blamed = sources.text_at(span)
        words = [file, model, code, subject, Path(span.file).name, blamed]
        identity = json.dumps(["".join(each.split()) for each in words])
        alike[identity] += 1
        fingerprints[index] = hashlib.sha256(f"{identity}{alike[identity]}".encode()).hexdigest()[:20]
    return fingerprints
