"""Finds and checks the libraries that a file uses."""

import posixpath
import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

from aporia.frontends.ap.semantics.builder import Builder
from aporia.frontends.ap.semantics.scope import Library
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import Document, parse
from aporia.source.diagnostics import Diagnostic, Label, Refusal, error
from aporia.source.limits import FILE_LIMIT, LIBRARY_LIMIT
from aporia.source.sources import STANDARD_FILE, ModelError
from aporia.source.spans import shifted

STANDARD_PATH = Path(__file__).parents[1] / "standard.ap"

# The text of a file, named as in a span. Raises `ModelError`.
Reader = Callable[[str], str]


class Libraries:
    """Those of one compilation."""

    def __init__(self, read: Reader) -> None:
        self.texts: dict[str, str] = {}  # empty for a file that could not be read
        self.checked: dict[str, Library] = {}
        self._read = read

    def used_by(
        self, document: Document, chain: tuple[str, ...] = ("",)
    ) -> tuple[dict[tree.Use, Library | None], list[Diagnostic]]:
        """`chain` leads from the file at hand to this document's, which is the last."""
        imports: dict[tree.Use, Library | None] = {}
        problems = []
        for placed in document.statements:
            if isinstance(use := placed.statement, tree.Use):
                try:
                    imports[use] = self._library(use, chain)
                except Refusal as refusal:
                    imports[use], problem = None, refusal.diagnostic
                    span = shifted(problem.span, placed.line)
                    problems.append(error(problem.code, problem.message, span, labels=problem.labels))
        return imports, problems

    def _library(self, use: tree.Use, chain: tuple[str, ...]) -> Library:
        file = posixpath.normpath(posixpath.join(posixpath.dirname(chain[-1]), use.path.replace("\\", "/")))
        if file in chain:
            cycle = " uses ".join([*chain[chain.index(file) :], file])
            raise Refusal(error("library", f"libraries cannot use each other in a cycle: {cycle}", use.place))
        if file not in self.checked:
            text = self._text(file, use)
            imports, problems = self.used_by(parsed(text), (*chain, file))
            self.checked[file] = _checked(file, text, tuple(imports.items()), tuple(problems[:1]))
        if not parsed(self.checked[file].text).statements:
            raise Refusal(error("library", f"{file} declares nothing", use.place))
        if problem := self.checked[file].error:
            own = Label(problem.span._replace(file=file), "here")
            if problem.code == "library" and problem.labels:  # it only hands on what a further library has
                raise Refusal(error("library", problem.message, use.place, labels=problem.labels))
            message = f"in {file}, line {problem.span.line}: {problem.message}"
            raise Refusal(error("library", message, use.place, labels=[own]))
        if not parsed(self.checked[file].text).is_library:
            raise Refusal(error("library", f"{file} holds a model; a library is a file with none", use.place))
        return self.checked[file]

    def _text(self, file: str, use: tree.Use) -> str:
        if not file.lower().endswith(".ap") or not file.isprintable() or file == STANDARD_FILE:
            raise Refusal(error("library", "a library is a file whose name ends in .ap", use.place))
        if len(self.texts) >= LIBRARY_LIMIT:
            raise Refusal(error("limit", f"a model may use at most {LIBRARY_LIMIT} libraries", use.place))
        self.texts[file] = ""
        try:
            text = self._read(file).removeprefix("\ufeff")
        except ModelError as failure:
            raise Refusal(error("library", f"{file}: {failure.diagnostics[0].message}", use.place)) from None
        if len(text) + sum(map(len, self.texts.values())) > FILE_LIMIT:
            raise Refusal(error("limit", f"a model's libraries may hold {FILE_LIMIT:,} characters in all", use.place))
        self.texts[file] = text
        return text


def may_use_standard(text: str) -> bool:
    """Whether the text holds `@`, or the name of a function of the standard library."""
    return _standard_names().search(text) is not None


@cache
def _standard_names() -> re.Pattern[str]:
    names = re.findall(r"^fn ([a-z]\w*)", STANDARD_PATH.read_text("utf-8"), re.MULTILINE)
    return re.compile(rf"@|(?<![a-z_])(?:{'|'.join(names)})(?![a-z_])")


@cache
def standard_library() -> Library:
    text = STANDARD_PATH.read_text("utf-8")
    library = _checked(STANDARD_FILE, text, (), ())
    assert library.error is None, library.error
    exports = {key: meaning for key, meaning in library.exports.items() if key[0] != "_"}
    return Library(STANDARD_FILE, text, exports | {tree.function_key("@"): exports["matmul()"]}, library.declared)


@lru_cache(LIBRARY_LIMIT)
def parsed(text: str) -> Document:
    return parse(text)


@lru_cache(LIBRARY_LIMIT)
def _checked(
    file: str, text: str, imports: tuple[tuple[tree.Use, Library | None], ...], problems: tuple[Diagnostic, ...]
) -> Library:
    """The same object for as long as the text stays, so that what a model has made of it stays too."""
    document = parsed(text)
    if document.header:
        return Library(file, text)
    builder = Builder(document, file)
    builder.build(None if file == STANDARD_FILE else standard_library(), dict(imports))
    errors = [each for each in (*problems, *document.diagnostics, *builder.diagnostics) if each.severity == "error"]
    exports = {key: builder.scope[key] for key in builder.declared if key in builder.scope}
    return Library(file, text, exports, builder.declared, errors[0] if errors else None)
