"""Cuts a Python text into blocks, without parsing it.

A block is one statement of a module or of a class, with the comments and decorators above it. All that is worked out
about a block is remembered under its text, so a keystroke costs little more than the block that it changes, and a
syntax error hides only that block.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from aporia.frontends.contracts import Contracts, Passage, contracts_in
from aporia.frontends.python.comments import STRING, PythonText

# More than the blocks of a long file and of those that it imports.
REMEMBERED = 8192
_STRING_OR_COMMENT = re.compile(rf"{STRING}|\#[^\n]*", re.DOTALL)
_CLAUSE = re.compile(r"[ \t]*(?:else|elif|except|finally)\b")
_NEW_STATEMENT = re.compile(r"[ \t]*(?:def |class |async def |import |@)")


class Block(NamedTuple):
    text: str
    offset: int  # how many lines of the file come before it


@lru_cache(64)
def module_blocks(text: str) -> list[Block]:
    return split(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), 0, "")


def module_contracts(text: str) -> Contracts:
    blocks = module_blocks(text) if "aporia:" in text else ()
    return Contracts([(block_contracts(each.text), each.offset) for each in blocks if "aporia:" in each.text])


@lru_cache(REMEMBERED)
def block_contracts(text: str) -> Passage:
    return contracts_in(PythonText(text))


def split(text: str, offset: int, indent: str) -> list[Block]:
    """Cuts before each line of code at this indentation, and joins what belongs together again."""
    blocks: list[Block] = []
    pending, quote, depth, is_decorated = "", "", 0, False
    offset -= 1
    # The line in front makes a block of its own, so that the file's first comments go to what is under them.
    for piece in re.split(rf"\n(?={indent}[^\s#)\]}}])", f"pass\n{text}"):
        if pending:
            if depth > 0 and not quote and _NEW_STATEMENT.match(piece):  # the bracket is yet to be closed
                depth = 0
            if not (quote or depth > 0 or is_decorated or pending.endswith("\\") or _CLAUSE.match(piece)):
                code, comments, line_count = _without_last_comments(pending)
                blocks.append(Block(code, offset))
                offset += line_count
                pending = comments
        if not quote and depth <= 0:
            depth, is_decorated = 0, piece.startswith("@", len(indent))
        pending = f"{pending}\n{piece}" if pending else piece
        quote, opened = _left_open(quote, piece)
        depth += opened
    return [*blocks, Block(pending, offset)]


@lru_cache(REMEMBERED)
def _left_open(quote: str, piece: str) -> tuple[str, int]:
    """The triple quote that is open after the piece, given the one before it; and how many more brackets are."""
    # A string that is not closed runs to the end, so it swallows the mark.
    text = f"{quote}{piece}\n\n\0"
    code = _STRING_OR_COMMENT.sub("", text)
    opened = sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
    return "" if code.endswith("\0") else _STRING_OR_COMMENT.findall(text)[-1][:3], opened


@lru_cache(REMEMBERED)
def _without_last_comments(text: str) -> tuple[str, str, int]:
    """The code; the comments at its end, which stand above what follows; and the number of lines of the code."""
    lines = text.split("\n")
    count = len(lines)
    while count > 1 and lines[count - 1].lstrip().startswith("#"):
        count -= 1
    return "\n".join(lines[:count]), "\n".join(lines[count:]), count
