"""Which names of the user's code may mean one thing to the compiler and another to libclang. Reads only the text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)((?:.*\\\n)*.*)", re.MULTILINE)
_MACRO = re.compile(r"\s*(\w+)(?:\([^)]*\))?(.*)", re.DOTALL)
_IS_DEFINED = re.compile(r"\bdefined\W*(\w+)")
_WORD = re.compile(r"\w+")
# Macros that are in neither's list, or that a system header derives from those.
_UNLISTED = re.compile(r"\b(?:__has_(?!include)\w+|__GNUC_PREREQ|FP_FAST_FMA[FL]?)\b")
# A macro that has only these words changes no value.
_QUALIFIERS = re.compile(r"(?:[\s\\]|\b_*(?:static|extern|inline|forceinline|restrict|Noreturn)_*\b)*+")
_BRACKETS = re.compile(r"\([^()]*\)")
_DECLARED = re.compile(r"(\w+)\s*[=;,\[{}:]")


class Cause(NamedTuple):
    macro: str  # one of the compiler's own
    file: str
    line: int


class Differences:
    """From the macros that each of the two starts with, and the code of the user's files with blanks for comments."""

    def __init__(self, compilers: Mapping[str, str], libclangs: Mapping[str, str], codes: Mapping[str, str]) -> None:
        self._defined: dict[str, Cause] = {}  # macros that only one of the two may have
        self._values: dict[str, Cause] = {}  # names whose meaning may differ
        self._lines: dict[tuple[str, int], Cause] = {}  # that only one of the two may read
        self._included: Cause | None = None  # of a header that only one of the two may read
        compilers = {key.partition("(")[0]: "".join(key.partition("(")[1:]) + text for key, text in compilers.items()}
        for file, code in codes.items():
            for name in dict.fromkeys(_WORD.findall(code)):
                own, other = ("".join(each.get(name, "#").split()) for each in (compilers, libclangs))
                if own != other or _UNLISTED.fullmatch(name):
                    self._values[name] = Cause(name, file, code.count("\n", 0, code.index(name)) + 1)
                    if "#" in (own, other):
                        self._defined[name] = self._values[name]
        self._codes, known = codes, 0
        while known < (known := len(self._values) + len(self._defined)):
            for file, code in codes.items():
                self._read_directives(file, code)
                self._read_declarations(file, code)

    def cause_in(self, file: str, lines: range, code: str) -> Cause | None:
        """Why this piece of a file may differ."""
        causes = (self._lines.get((file, line)) for line in lines)
        return self._included or next(filter(None, causes), None) or _among(self._values, _without_directives(code))

    def cause_around(self, name: str) -> Cause | None:
        """Why a line that names it may be read by only one of the two."""
        lines = {file: code.split("\n") for file, code in self._codes.items()}
        naming = (cause for (file, line), cause in self._lines.items() if name in _WORD.findall(lines[file][line - 1]))
        return next(naming, None)

    def _read_directives(self, file: str, code: str) -> None:
        groups: list[Cause | None] = []  # for each open `#if`, why the arm in hand may differ
        line, end = 1, 0
        for match in _DIRECTIVE.finditer(code):
            first, line, end = line, line + code.count("\n", end, match.start()), match.start()
            keyword, text = match.groups()
            cause = next(filter(None, groups), None)
            if cause:
                self._lines |= {(file, each): cause for each in range(first, line)}
            if keyword.startswith("if"):
                groups.append(self._tested(keyword, text))
            elif keyword.startswith("elif") and groups:
                groups[-1] = groups[-1] or self._tested(keyword, text)
            elif keyword == "endif":
                del groups[-1:]
            elif keyword == "include" and cause and "<" not in text:
                self._included = cause
            elif keyword in ("define", "undef") and (macro := _MACRO.match(text)):
                if cause:
                    self._defined.setdefault(macro[1], cause)
                cause = cause or _among(self._values, macro[2])
                if cause and (keyword == "undef" or not _QUALIFIERS.fullmatch(macro[2])):
                    self._values.setdefault(macro[1], cause)

    def _tested(self, keyword: str, condition: str) -> Cause | None:
        return _among(self._defined, condition) or (
            None if keyword.endswith("def") else _among(self._values, _IS_DEFINED.sub("", condition))
        )

    def _read_declarations(self, file: str, code: str) -> None:
        """Types and enumerators. Functions and variables are judged by their definitions, where they are reached."""
        for lines, text in _declarations(_without_directives(code)):
            if re.search(r"\b(?:typedef|(?:enum|struct|union)\s*\w*\s*\{)", text):
                cause = self.cause_in(file, lines, text)
                while cause and _BRACKETS.search(text):
                    text = _BRACKETS.sub("", text)
                self._values |= {name: cause for name in _DECLARED.findall(text) if cause}


def names_for(name: str, codes: Iterable[str]) -> set[str]:
    """Itself, and each macro that may write it."""
    directives = (each for code in codes for each in _DIRECTIVE.finditer(code) if each[1] == "define")
    macros = [(macro[1], set(_WORD.findall(macro[2]))) for each in directives if (macro := _MACRO.match(each[2]))]
    names = {name}
    while more := {macro for macro, words in macros if words & names} - names:
        names |= more
    return names


def _among(causes: Mapping[str, Cause], text: str) -> Cause | None:
    return next((causes[word] for word in _WORD.findall(text) if word in causes), None)


def _without_directives(code: str) -> str:
    return _DIRECTIVE.sub(lambda match: "\n" * match[0].count("\n"), code)


def _declarations(code: str) -> Iterator[tuple[range, str]]:
    """Those outside any function, each with its lines."""
    depth, start, line, is_function = 0, 0, 1, False
    for sign in re.finditer(r"\)\s*\{|[;{}]", code):
        is_function = is_function or (not depth and sign[0][0] == ")")
        depth = max(depth + {"{": 1, "}": -1, ";": 0}[sign[0][-1]], 0)
        if not depth and (is_function or sign[0] == ";"):
            text = code[start : sign.end()]
            line += text.count("\n")
            if not is_function:
                yield range(line - text.lstrip().count("\n"), line + 1), text
            start, is_function = sign.end(), False
