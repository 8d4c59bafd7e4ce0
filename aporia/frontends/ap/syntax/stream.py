"""The tokens of one statement, as the grammar takes them one by one."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import Token, string_value
from aporia.source.spans import NOWHERE, Span, joined

Item = TypeVar("Item")

END = Token("END", "", NOWHERE)


class Unexpected(Exception):
    """No statement goes on with this token."""

    def __init__(self, index: int) -> None:
        self.index = index  # the number of tokens if the statement ended too soon


class Stream:
    __slots__ = ("at", "tokens")

    def __init__(self, tokens: Sequence[Token]) -> None:
        self.tokens = (*tokens, END)
        self.at = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    def accept(self, kind: str) -> bool:
        """Takes the next token if it is of this kind."""
        if self.tokens[self.at].kind != kind:
            return False
        self.at += 1
        return True

    def take(self, *kinds: str) -> Token:
        token = self.tokens[self.at]
        if token.kind not in kinds:
            raise Unexpected(self.at)
        self.at += 1
        return token

    def name(self) -> tree.Name:
        token = self.take("NAME")
        return tree.Name(token.span, token.text)

    def note(self) -> str:
        """The string that may end a statement."""
        return string_value(self.tokens[self.at - 1].text) if self.accept("STRING") else ""

    def listed(self, read: "Callable[[Stream], Item]") -> tuple[Item, ...]:
        """One or more, with commas between them."""
        items = [read(self)]
        while self.accept(","):
            items.append(read(self))
        return tuple(items)

    def since(self, first: Token | tree.Node) -> Span:
        """To the last token that was taken."""
        return joined(first.span, self.tokens[self.at - 1].span)
