"""The files around a C file: how each is built, what each says, and which one defines a name."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from aporia.frontends.c.comments import CText
from aporia.frontends.c.compiler import Command, command_in_database, command_of, database_near
from aporia.frontends.c.tree import Node, Symbol
from aporia.frontends.real import Refused

if TYPE_CHECKING:
    from aporia.frontends.c.parsing import ParsedFile

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)', re.MULTILINE)


class Project:
    """Reads a file when it is first needed. Its methods raise `Refused`."""

    def __init__(self, file: str, cflags: str, folder: str, texts: Mapping[str, str]) -> None:
        """Paths in `cflags` start from `folder`. `texts` stand for the files at their paths."""
        self.file, self.cflags, self.folder = os.path.realpath(Path(folder, file)), cflags, folder
        self.texts = {os.path.realpath(path): text.removeprefix("\ufeff") for path, text in texts.items()}
        self._saved: dict[str, str] = {}
        self._code: dict[str, str] = {}
        self._beside: dict[Path, list[str]] = {}
        self._commands: dict[str, Command] = {}
        self._parsed: dict[str, ParsedFile] = {}
        self._reached: dict[Node, list[Symbol]] = {}
        self._definitions: dict[str, Symbol | None] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Project, (self.file, self.cflags, self.folder, self.texts)

    def with_texts(self, texts: Mapping[str, str]) -> "Project":
        return Project(self.file, self.cflags, self.folder, {**self.texts, **texts})

    def text(self, path: str) -> str:
        return self.texts[path] if path in self.texts else self.saved(path)

    def code(self, path: str) -> str:
        """Its text with blanks for comments and strings."""
        if path not in self._code:
            self._code[path] = CText(self.text(path)).code
        return self._code[path]

    def saved(self, path: str) -> str:
        if path not in self._saved:
            try:
                self._saved[path] = Path(path).read_bytes().decode("utf-8-sig", errors="replace")
            except OSError:
                self._saved[path] = ""
        return self._saved[path]

    def command(self, path: str) -> Command:
        """The database's, with `--cflags` after it. A header takes that of the file nearest to it."""
        given, database = self._given, self._database
        if not database:
            return given
        nearest = path if path in database else max(database, key=lambda each: len(os.path.commonpath([each, path])))
        if nearest not in self._commands:
            self._commands[nearest] = command_in_database(*database[nearest])
        own = self._commands[nearest]
        flags, linking = own.flags + given.flags, own.linking + given.linking
        return replace(
            own, flags=flags, linking=linking, files=given.files, flag_files=own.flag_files + given.flag_files
        )

    def dependencies(self, path: str) -> list[str]:
        """What it is built from but for the compiler's own files, and where a new header would hide one."""
        command = self.command(path)
        folders, found = command.header_folders, dict.fromkeys(self.parsed(path).users_files())
        pending = list(found)
        while pending:
            for place in self._sought_by(pending.pop(), folders):
                if place not in found:
                    found[place] = None
                    pending.append(place)
        others = (*command.flag_files, *command.linked_files)
        return [*found, *(str(Path(self.folder, each)) for each in others)]

    def _sought_by(self, file: str, folders: Sequence[str]) -> Iterator[str]:
        """Each place where the compiler looks for a header that it includes. A file that is not there has none."""
        for sign, name in _INCLUDE.findall(self.text(file)):
            for folder in [str(Path(file).parent), *folders] if sign == '"' else folders:
                place = os.path.normpath(Path(self.folder, folder, name))
                yield place
                if Path(place).is_file():
                    break

    def parsed(self, path: str) -> "ParsedFile":
        if path not in self._parsed:
            try:
                from aporia.frontends.c.parsing import ParsedFile
            except ImportError:
                raise Refused("reading C needs libclang: install Aporia with the extra `c`") from None
            if path not in self.texts and not Path(path).is_file():
                raise Refused(f"there is no file {path}")
            self._parsed[path] = ParsedFile(path, self.command(path).for_reading(), self.texts, self.text)
        return self._parsed[path]

    def skipped_lines(self) -> list[range]:
        """Those of its file that an `#if` leaves out."""
        self.parsed(self.file)  # which refuses what libclang cannot read
        from aporia.frontends.c.libclang import skipped_lines

        return skipped_lines(self.file, self.command(self.file).for_reading(), self.texts)

    def function(self, name: str) -> Node:
        symbol = self.parsed(self.file).symbol(name)
        if not (symbol and symbol.definition and symbol.definition.kind == "function"):
            raise Refused(f"it defines no function `{name}` under these flags")
        return symbol.definition

    def defined(self, symbol: Symbol) -> Symbol | None:
        """As the file that defines it has it. None if no source does."""
        if symbol.definition or symbol.is_system or not symbol.is_external:
            return symbol if symbol.definition else None
        if symbol.name not in self._definitions:
            self._definitions[symbol.name] = self._search(symbol)
        return self._definitions[symbol.name]

    def reached(self, function: Node) -> list[Symbol]:
        """The functions and statics that it uses, directly or not, of those whose source is there."""
        assert function.symbol
        if function in self._reached:
            return self._reached[function]
        found, pending = {function.symbol: None}, [function]
        while pending:
            for node in pending.pop().walk():
                symbol = self.defined(node.symbol) if node.symbol and node.symbol.is_static else None
                if symbol and symbol.definition and symbol not in found:
                    found[symbol] = None
                    pending.append(symbol.definition)
        return self._reached.setdefault(function, list(found))

    def files_of(self, function: Node) -> list[str]:
        """Those that must be compiled for it, its own first."""
        return list(dict.fromkeys(symbol.file for symbol in self.reached(function)))

    @cached_property
    def _given(self) -> Command:
        return command_of(shlex.split(self.cflags), self.folder)

    @cached_property
    def _database(self) -> dict[str, tuple[list[str], str]]:
        return database_near(self.file)

    def neighbours(self, *paths: str) -> Iterator[list[str]]:
        """The project's C files, in groups, the first choice first: those named, those built, those beside these."""
        yield list(self._given.files)
        yield list(self._database)
        folders = dict.fromkeys(Path(each).parent for each in (self.file, *paths))
        for folder in folders.keys() - self._beside.keys():
            self._beside[folder] = list(map(os.path.realpath, sorted(folder.glob("*.c"))))
        yield [each for folder in folders for each in self._beside[folder]]

    def _search(self, wanted: Symbol) -> Symbol | None:
        is_function = wanted.type.kind == "function"
        own = self.parsed(self.file).symbol(wanted.name)
        if own and own.is_external and own.definition:
            return own
        # The name may be followed by a body, or be that of a variable. Parsing has the last word.
        hint = re.compile(rf"{wanted.name}\b" + (r"[^;{}]*\)[^;{}()]*\{" if is_function else ""))
        for group in self.neighbours(wanted.file, wanted.place[0]):
            found, failure = [], None
            for path in group:
                if wanted.name in self.text(path) and hint.search(self.text(path)):
                    try:
                        symbol = self.parsed(path).symbol(wanted.name)
                    except Refused as refusal:
                        failure = Refused(
                            f"{Path(path).name}, which may define `{wanted.name}`: {refusal}", refusal.place
                        )
                        continue
                    if symbol and symbol.is_external and symbol.definition:
                        found.append(symbol)
            if len({each.place for each in found}) > 1:
                names = " and ".join(Path(each.file).name for each in found[:2])
                raise Refused(f"`{wanted.name}` is defined in both {names}: name the right file in --cflags")
            if found:
                return found[0]
            if failure:
                raise failure
        return None
