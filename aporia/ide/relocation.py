"""Where a piece of an earlier text is now.

The two texts are compared, rather than the edits followed, so that undo, formatting and cut and paste all work.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from aporia.frontends.languages import MODELS
from aporia.frontends.seam import Language
from aporia.ir.limits import FILE_LIMIT
from aporia.source.spans import Span, end_of, split_lines, start_of

# Matching is quadratic at worst. Between changes further apart than this many items, nothing is matched.
_MATCH_LIMIT = 3000


class _Word(NamedTuple):
    text: str
    span: Span


class Relocation:
    def __init__(self, old: str, new: str, language: Language = MODELS) -> None:
        self._pattern = language.words
        self._same = old == new
        self._texts = old, new if len(new) <= FILE_LIMIT else ""
        self._known: dict[Span, Span | None] = {}
        self._word_matches: dict[tuple[int, int], dict[tuple[int, int], Span]] = {}

    def span(self, span: Span) -> Span | None:
        """The same words in the new text, or None if they were changed or removed."""
        if not span.line:
            return None
        if self._same:
            return span
        if span not in self._known:
            self._known[span] = self._find(span)
        return self._known[span]

    def successor(self, span: Span) -> Span | None:
        """As `span`, or else what now stands between its neighbours. None if its lines were replaced or removed."""
        if (same := self.span(span)) or not span.line:
            return same
        around = self._words(self._old, range(span.line - 1, min(span.end_line, len(self._old))))
        kept = {word: moved for word in around if (moved := self._word(word))}
        if not any(word.text.isidentifier() for word in kept):
            return None
        first, last = min(each.line for each in kept.values()), max(each.line for each in kept.values())
        start = max((moved.end for word, moved in kept.items() if word.span.end <= span.start), default=(first, 0))
        end = min((moved.start for word, moved in kept.items() if word.span.start >= span.end), default=(last + 1, 0))
        new = [each.span for each in self._words(self._new, range(first - 1, last)) if start <= each.span.start < end]
        return Span(*new[0].start, *new[-1].end) if new else None

    def _find(self, span: Span) -> Span | None:
        if span.start == span.end:
            return self._between_words(span)
        words = self._words_in(self._old, span)
        if not words or not (first := self._word(words[0])) or not (last := self._word(words[-1])):
            return None
        moved = Span(first.line, first.column, last.end_line, last.end_column)
        return (
            moved if [word.text for word in self._words_in(self._new, moved)] == [word.text for word in words] else None
        )

    def _between_words(self, place: Span) -> Span | None:
        for word in self._words(self._old, [place.line - 1]):
            if word.span.covers(place) and (moved := self._word(word)):
                return start_of(moved) if word.span.column == place.column else end_of(moved)
        return None

    def _word(self, word: _Word) -> Span | None:
        index = word.span.line - 1
        if index not in self._lines:
            return self._edited_words(index).get(word.span.start)
        old, new = self._old[index], self._new[self._lines[index]]
        line, shift = self._lines[index] + 1, _indent(new) - _indent(old)
        return Span(line, word.span.column + shift, line, word.span.end_column + shift)

    @cached_property
    def _old(self) -> list[str]:
        return split_lines(self._texts[0])

    @cached_property
    def _new(self) -> list[str]:
        return split_lines(self._texts[1])

    @cached_property
    def _lines_in_order(self) -> dict[int, int]:
        return _match([line.strip() for line in self._old], [line.strip() for line in self._new])

    @cached_property
    def _lines(self) -> dict[int, int]:
        """Lines that only changed their indentation, with those that were moved and are like no other."""
        kept = self._lines_in_order
        taken = set(kept.values())
        gone = _unique({index: line.strip() for index, line in enumerate(self._old) if index not in kept})
        come = _unique({index: line.strip() for index, line in enumerate(self._new) if index not in taken})
        return kept | {index: come[line] for line, index in gone.items() if line in come}

    def _edited_words(self, index: int) -> dict[tuple[int, int], Span]:
        """The words that are left of the run of edited lines that holds this one, by their old line and column."""
        pairs = [(-1, -1), *self._lines_in_order.items(), (len(self._old), len(self._new))]
        after = bisect_right(pairs, (index, 0))
        (old_start, new_start), (old_end, new_end) = pairs[after - 1], pairs[min(after, len(pairs) - 1)]
        if (old_start, old_end) not in self._word_matches:
            taken = set(self._lines.values())
            old = self._words(self._old, [line for line in range(old_start + 1, old_end) if line not in self._lines])
            new = self._words(self._new, [line for line in range(new_start + 1, new_end) if line not in taken])
            matches = _match([word.text for word in old], [word.text for word in new])
            self._word_matches[old_start, old_end] = {old[a].span.start: new[b].span for a, b in matches.items()}
        return self._word_matches[old_start, old_end]

    def _words(self, lines: list[str], indices: Sequence[int]) -> list[_Word]:
        return [
            _Word(match[1], Span(index + 1, match.start() + 1, index + 1, match.end() + 1))
            for index in indices
            for match in self._pattern.finditer(lines[index])
            if match[1]
        ]

    def _words_in(self, lines: list[str], span: Span) -> list[_Word]:
        indices = range(span.line - 1, min(span.end_line, len(lines)))
        return [word for word in self._words(lines, indices) if span.covers(word.span)]


def _match(old: list[str], new: list[str]) -> dict[int, int]:
    """The index in `new` of each item of `old` that is still there, in order."""
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    blocks = [(0, 0, head)]
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(map(len, middles)) <= _MATCH_LIMIT:
        blocks += [(head + a, head + b, size) for a, b, size in SequenceMatcher(None, *middles).get_matching_blocks()]
    blocks.append((len(old) - tail, len(new) - tail, tail))
    return {a + step: b + step for a, b, size in blocks for step in range(size)}


def _common_start(old: list[str], new: list[str]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))


def _unique(lines: dict[int, str]) -> dict[str, int]:
    counts = Counter(lines.values())
    return {line: index for index, line in lines.items() if counts[line] == 1}


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
