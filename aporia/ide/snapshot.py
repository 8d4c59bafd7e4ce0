"""One version of a text, compiled."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache, cached_property, partial
from itertools import pairwise

from aporia.frontends.ap.caches import ChunkMemo
from aporia.frontends.ap.semantics.compile import Compilation, check_source, compile_source
from aporia.frontends.ap.semantics.libraries import parsed
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import Document
from aporia.source.allowing import Allowed, allowed_by
from aporia.source.files import read_other, read_source
from aporia.source.sources import Sources
from aporia.source.spans import Span, shifted, split_lines


class Snapshot:
    """A keystroke needs only what is `checked`. The rest costs in proportion to the text, and waits to be asked for.

    Only the ends of a long array are checked. So loading the model may yet find an error in a sound snapshot.
    """

    def __init__(self, text: str, path: str = "", read: Callable[[str], str] = read_source) -> None:
        """`read` gives the text at a library's path, and raises `ModelError` if there is none."""
        self.text, self.path, self.read = text, path, read
        # The compilation is made later, and must see the same libraries.
        self._read_library = cache(partial(read_other, Sources(text, path), read=read))
        self.checked = check_source(text, self._read_library)
        self.is_sound = not any(each.severity == "error" for each in self.checked.diagnostics)

    @cached_property
    def compilation(self) -> Compilation:
        return compile_source(self.text, self._read_library, sketch=True)

    @property
    def document(self) -> Document:
        return self.compilation.document

    @staticmethod
    def of(sources: Sources) -> "Snapshot":
        texts = {sources.path_of(file): text for file, text in sources.others.items()}
        return Snapshot(sources.text, sources.path, lambda path: texts[path] if path in texts else read_source(path))

    @cached_property
    def sources(self) -> Sources:
        """A library that could not be read is there, and empty."""
        return Sources(self.text, self.path, self.checked.library_texts)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def wording(self) -> str:
        """The statements without comments or layout. Sound texts with equal wording have equal A-IR."""
        return "\n".join([_wording(placed) for document in self._documents.values() for placed in document.statements])

    @cached_property
    def allowed(self) -> Allowed:
        marked = [file for file in self._documents if "aporia:" in self.sources.texts[file]]
        comments = {file: [(each.span.line, each.text) for each in self._documents[file].comments] for file in marked}
        return frozenset().union(*(allowed_by(comments[file], file) for file in marked))

    @property
    def _documents(self) -> dict[str, Document]:
        return {"": self.checked.document} | {file: parsed(text) for file, text in self.checked.libraries.texts.items()}

    @property
    def header(self) -> Span | None:
        header = self.checked.document.header
        return extent(header) if header else None

    @property
    def has_outputs(self) -> bool:
        return any(isinstance(placed.statement, tree.Output) for placed in self.checked.document.statements)

    def statement_before(self, place: Span) -> tree.Placed | None:
        """The last one that starts at or before `place`."""
        statements = self.document.statements
        index = bisect_right(statements, place.start, key=lambda placed: (placed.line, placed.tokens[0].span.column))
        return statements[index - 1] if index else None


def extent(placed: tree.Placed) -> Span:
    """All of a statement's words, without the body that it may have."""
    return shifted(Span(*placed.tokens[0].span.start, *placed.tokens[-1].span.end), placed.line)


def share_a_line(one: Span, other: Span) -> bool:
    return one.line <= other.end_line and other.line <= one.end_line


def _wording(part: tree.Placed | tree.Parsed) -> str:
    if isinstance(part.statement, tree.Section):
        return _section_wording(part.statement)
    words = [part.tokens[0].text]
    for before, token in pairwise(part.tokens):
        # After an array, only the gap tells the index of `[1, 2][m]` from the unit of `[1, 2] [m]`.
        is_index = token.kind == "[" and before.kind in ("NAME", ")", "]") and before.span.end == token.span.start
        words.append(token.text if is_index else f" {token.text}")
    return "".join(words)


@ChunkMemo
def _section_wording(section: tree.Section) -> str:
    return "\n".join([_wording(parsed) for _, parsed in section.statements])
