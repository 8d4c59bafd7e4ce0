"""The pages of one `--html`: writing them, and taking away those of an earlier command that are no longer true.

Each page ends in a comment that says what it is about, with a seal: a hash of the page, of its name and of the name
that `--html` gave. So a file that was copied, renamed, edited or written by anything else has none, and is left alone.
"""

import glob
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, unquote_to_bytes

import typer

from aporia.cli.files import is_read_only, write_file
from aporia.cli.status import complain, fail

if TYPE_CHECKING:
    from aporia.analysis.report import Report

_LAST_LINE = re.compile(rb"<!-- aporia source=(\S*) model=(\S*) text=(\w*)((?: uses=\S*)*) seal=(\w{64}) -->\n\Z")
# Only a file that ends so is read in full.
_END_OF_A_PAGE = re.compile(rb" seal=\w{64} -->\n\Z")
_END_BYTES = 80


def check_page_name(page: Path) -> None:
    if kind := {".ap": "model", ".py": "Python file", ".c": "C file", ".h": "C file"}.get(page.suffix.lower()):
        fail(f"--html takes the page to write, and {page} is the name of a {kind}")
    if os.path.isdir(page):  # noqa: PTH112 (never raises)
        fail(f"--html takes the page to write, and {page} is a folder")


def stamp() -> str:
    from importlib.metadata import version

    return f"written by Aporia {version('aporia-dsl')} on {datetime.now().astimezone():%Y-%m-%d at %H:%M %Z}"


class _Subject(NamedTuple):
    source: str  # the path, from the page's folder; empty for a scan's summary
    model: str  # empty if the file gave no report
    text: str  # a hash of all its files when the page was written
    uses: tuple[str, ...]  # the other files behind it: modules, headers, libraries and data


class Pages:
    """A method that returns False has told the user why."""

    def __init__(self, first: Path) -> None:
        self.first = first  # as `--html` names it
        self._written: dict[Path, _Subject] = {}

    def write_report(self, page: Path, report: "Report", summary: str = "") -> bool:
        from aporia.render.html import render_html

        html = render_html(report, stamp=stamp(), summary=summary)
        return self.write(page, html, report.path, report.model, [report])

    def write(self, page: Path, html: str, path: str = "", model: str = "", reports: Sequence["Report"] = ()) -> bool:
        """`reports` are those that the page speaks of."""
        source = self._from_here(path)
        uses = tuple(sorted({*map(self._from_here, _files_behind(reports))} - {source}))
        text = "edited" if any(map(_was_edited, reports)) else self._hash_of(source, uses)
        self._written[page] = _Subject(source, model, text, uses)
        about = f"source={_quoted(source)} model={_quoted(model)} text={text}"
        about += "".join(f" uses={_quoted(each)}" for each in uses)
        sealed = f"{html}<!-- aporia {about} seal=".encode("utf-8", "replace")
        return write_file(page, sealed + self._seal(page, sealed) + b" -->\n")

    def write_failures(self, causes: Mapping[str, str], is_only_page: bool) -> bool:
        """Replaces the earlier pages about files that gave no report, with one that gives the cause."""
        from aporia.render.html import render_failure

        paths = {self._from_here(path): path for path in causes}
        pages = {page: paths[subject.source] for page, subject in self._earlier() if subject.source in paths}
        if is_only_page and causes and Path(only := next(iter(causes))) != self.first:
            pages[self.first] = only
        written = [self.write(page, render_failure(path, causes[path]), path) for page, path in pages.items()]
        return all(written)

    def remove_outdated(self) -> bool:
        """Those whose model now has another page, or whose files have changed. Another command may own the others."""
        current = {(each.source, model) for each in self._written.values() for model in (each.model, "")}
        return self._remove(
            page
            for page, subject in self._earlier()
            if not subject.source or (subject.source, subject.model) in current or self._has_changed(subject)
        )

    @contextmanager
    def pruned_on_failure(self) -> Iterator[None]:
        """A command that cannot start may only have been mistyped, so the pages that still hold are kept."""
        try:
            yield
        except Exception:
            self._remove(page for page, subject in self._earlier() if self._has_changed(subject))
            raise

    def remove_earlier(self) -> bool:
        return self._remove(page for page, _ in self._earlier())

    def _remove(self, pages: Iterator[Path]) -> bool:
        from aporia.render.diagnostics import printable

        is_done = True
        for page in list(pages):
            try:
                if is_read_only(page):
                    raise PermissionError(0, "it is read-only")
                page.unlink(missing_ok=True)
            except OSError as error:
                complain(f"{page} is out of date, and cannot be removed: {error.strerror}")
                is_done = False
            else:
                typer.echo(printable(f"removed {page}, which was out of date"), err=True)
        return is_done

    def _earlier(self) -> Iterator[tuple[Path, _Subject]]:
        """The pages that an earlier command wrote for the same `--html`, and that this one has not written again."""
        first = self.first
        for page in [first, *sorted(first.parent.glob(f"{glob.escape(first.stem)}-*{glob.escape(first.suffix)}"))]:
            if page not in self._written and (subject := self._subject_of(page)):
                yield page, subject

    def _subject_of(self, page: Path) -> _Subject | None:
        with suppress(OSError):
            if page.is_symlink() or not page.is_file():
                return None
            with page.open("rb") as file:
                file.seek(max(page.stat().st_size - _END_BYTES, 0))
                if not _END_OF_A_PAGE.search(file.read()):
                    return None
            contents = page.read_bytes()
            last = _LAST_LINE.search(contents)
            if last and self._seal(page, contents[: last.start(5)]) == last[5]:
                source, model, text = map(_unquoted, last.groups()[:3])
                return _Subject(source, model, text, tuple(map(_unquoted, last[4].split(b" uses=")[1:])))
        return None

    def _has_changed(self, subject: _Subject) -> bool:
        return self._hash_of(subject.source, subject.uses) != subject.text

    def _hash_of(self, source: str, uses: Sequence[str]) -> str:
        hashes = [_hash_of_file(self.first.parent / path) for path in (source, *uses)]
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest() if uses else hashes[0]

    def _seal(self, page: Path, contents: bytes) -> bytes:
        return hashlib.sha256(os.fsencode(f"{self.first.name}/{page.name}/") + contents).hexdigest().encode()

    def _from_here(self, path: str) -> str:
        """It stays right if the project moves, or the next command starts in another folder."""
        if not path:
            return ""
        try:
            return os.path.relpath(os.path.realpath(path), os.path.realpath(self.first.parent))
        except ValueError:  # on another drive
            return os.path.realpath(path)


def _files_behind(reports: Iterable["Report"]) -> set[str]:
    paths = set[str]()
    for report in reports:
        paths |= {report.path, *report.imported, *map(report.sources.path_of, report.other_sources)}
    return set(filter(os.path.isfile, paths))


def _was_edited(report: "Report") -> bool:
    """Since it was read for this report: during the run, or after the report was archived."""
    from aporia.source.files import read_source
    from aporia.source.sources import ModelError
    from aporia.source.spans import split_lines

    with suppress(ModelError):
        if report.source and Path(report.path).is_file():
            now, then = (text.removeprefix("\ufeff") for text in (read_source(report.path), report.source))
            return split_lines(now) != split_lines(then)
    return False


def _quoted(text: str) -> str:
    return quote(os.fsencode(text))


def _unquoted(field: bytes) -> str:
    return os.fsdecode(unquote_to_bytes(field))


def _hash_of_file(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
