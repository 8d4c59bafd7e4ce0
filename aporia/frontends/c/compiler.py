"""The user's compiler and flags: where they come from, and what arithmetic they ask for."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from aporia.frontends.real import Refused
from aporia.ir.model import Target
from aporia.records import record

DATABASE = "compile_commands.json"
_SECONDS = 120
_WITH_PATH = ("-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-L")
_HEADER_FOLDER = re.compile(r"-(?:I|isystem|iquote|idirafter)(.+)")
# These only say what to write, or where, or which warnings to give.
_DROPPED = re.compile(r"-c|-S|-E|-M[MDPG]*|-W(?![lp],).*|-pedantic.*|-g.*|-flto.*|-save-temps.*|--coverage|-o.+")
_DROPPED_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ")
_FOR_LINKING = re.compile(r"-l.*|-L.*|-Wl,.*|-static|[^-].*\.(?:a|o|so|dylib)(?:\.[\d.]+)?")
# libclang needs those that change what the source says.
_FOR_READING = re.compile(
    r"-[IDUO].*|-i(?:system|quote|dirafter|nclude|macros).*|-std=.*|-ansi|-march=.*|-m(?:fma|avx2?|32)"
    r"|-f(?:no-)?(?:(?:un)?signed-char|short-enums|short-wchar|pack-struct(?:=\d+)?|fast-math)"
)
_FAST_MACROS = ("__FAST_MATH__", "__ASSOCIATIVE_MATH__", "__RECIPROCAL_MATH__", "__FINITE_MATH_ONLY__")
_FAST_FLAGS = ("-funsafe-math-optimizations", "-fassociative-math", "-freciprocal-math", "-fno-signed-zeros")
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}  # other names of the same
# Flags that may only make sense for another machine.
_FOR_A_MACHINE = re.compile(r"-m.*|-f.*|--?specs=.*|--target=.*|--sysroot=.*")


@record
class Command:
    """How one file is built. Every path in it is absolute, and each flag is one word."""

    compiler: tuple[str, ...]
    flags: tuple[str, ...] = ()
    linking: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # further C files that it names
    flag_files: tuple[str, ...] = ()  # each that was named as `@FILE`
    written_for: str = ""  # the compiler that the project names, if that cannot build for this machine

    @property
    def version(self) -> str:
        return _answer((*self.compiler, "--version")).partition("\n")[0]

    @property
    def macros(self) -> dict[str, str]:
        lines = _answer((*self.compiler, *self.flags, "-dM", "-E", "-include", "limits.h", "-xc", os.devnull))
        return dict(re.findall(r"^#define (\w+) (.*)", lines, re.MULTILINE))

    @property
    def first_macros(self) -> dict[str, str]:
        """Those that it has before it reads anything. The key of one that takes arguments ends in those."""
        lines = _answer((*self.compiler, *without_includes(self.flags), "-dM", "-E", "-xc", os.devnull))
        return dict(re.findall(r"^#define (\S+) ?(.*)", lines, re.MULTILINE))

    @property
    def target(self) -> Target:
        macros = self.macros
        if any(macros.get(each) == "1" for each in _FAST_MACROS) or any(each in _FAST_FLAGS for each in self.flags):
            return "fast"
        contraction = [each.partition("=")[2] for each in self.flags if each.startswith("-ffp-contract=")]
        if contraction:
            return "strict" if contraction[-1] == "off" else "fma"
        can_fuse = any(each in macros for each in ("__FP_FAST_FMA", "__FMA__", "__ARM_FEATURE_FMA"))
        is_off = "__STRICT_ANSI__" in macros and "__clang__" not in macros  # GCC's default under `-std=c99`
        return "fma" if can_fuse and not is_off else "strict"

    @property
    def wraps(self) -> bool:
        """Whether signed overflow is defined."""
        said = [each for each in self.flags if re.fullmatch(r"-f(no-)?(wrapv|strict-overflow)", each)]
        return bool(said) and said[-1] in ("-fwrapv", "-fno-strict-overflow")

    @property
    def unmodelled(self) -> str:
        """Why its arithmetic is not that of the source; empty if it is."""
        if self.macros.get("__FLT_EVAL_METHOD__", "0") not in ("0", "16"):
            return "it is built to keep intermediate values in a wider format"
        return "it is built with -fsingle-precision-constant" if "-fsingle-precision-constant" in self.flags else ""

    @property
    def is_native(self) -> bool:
        """Whether its compiler is there, takes its flags, and builds for this machine."""
        try:
            self.macros  # noqa: B018
            machine = _answer((*self.compiler, *self.flags, "-dumpmachine")).partition("-")[0]
        except Refused:
            return False
        return _MACHINES.get(machine, machine) == _MACHINES.get(own := platform.machine().lower(), own)

    @property
    def header_folders(self) -> list[str]:
        return [match[1] for each in self.flags if (match := _HEADER_FOLDER.fullmatch(each))]

    @property
    def linked_files(self) -> list[str]:
        """The objects and libraries that it names, and where its own `-L` folders would hold those of `-l`."""
        folders, names = ([each[2:] for each in self.linking if each.startswith(sign)] for sign in ("-L", "-l"))
        sought = product(folders, names, ("a", "so", "dylib"))
        named = (each for each in self.linking if not each.startswith("-"))
        return [*named, *(str(Path(folder, f"lib{name}.{kind}")) for folder, name, kind in sought)]

    def for_reading(self) -> list[str]:
        """libclang has no headers of its own, so it is given the compiler's."""
        listing = _answer((*self.compiler, "-E", "-v", "-xc", os.devnull), with_log=True)
        folders = listing.partition("#include <...>")[2].partition("End of search")[0].splitlines()[1:]
        system = [f"-idirafter{each.strip()}" for each in folders if Path(each.strip()).is_dir()]
        flags = [*filter(_FOR_READING.fullmatch, self.flags), *self._defined()]
        return [*flags, "-nostdinc", "-U_FORTIFY_SOURCE", *system]

    def _defined(self) -> list[str]:
        """The user's macros as the compiler has them, however they reach it: by `-Wp,`, `$CC` or a wrapper."""
        return [f"-D{name}={text}" for name, text in self.first_macros.items() if not name.startswith("_")]

    def run(self, *arguments: str) -> None:
        """Raises `Refused`, at the place of the first error."""
        _run((*self.compiler, *arguments))


def without_includes(flags: Sequence[str]) -> tuple[str, ...]:
    return tuple(each for each in flags if not each.startswith(("-include", "-imacros")))


def command_in_database(words: Sequence[str], folder: str) -> Command:
    """For this machine: a cross compiler gives way to `$CC` or the system's, without the flags that only it takes."""
    start = 2 if Path(words[0]).name in ("ccache", "sccache") else 1
    compiler = str(Path(folder, words[start - 1])) if "/" in words[start - 1] else words[start - 1]
    own = command_of(words[start:], folder)
    named = replace(own, compiler=(compiler,))
    # With $CC, the database's own compiler is never run.
    if not os.environ.get("CC") and Command(named.compiler).is_native and not _foreign_flags(named):
        return named
    foreign = _foreign_flags(own)
    flags = tuple(each for each in own.flags if each not in foreign)
    return replace(own, flags=flags, written_for=Path(compiler).name if foreign or not os.environ.get("CC") else "")


def _foreign_flags(command: Command) -> list[str]:
    suspects = tuple(filter(_FOR_A_MACHINE.fullmatch, command.flags))
    if not suspects or Command(command.compiler, suspects).is_native:
        return []
    return [each for each in suspects if not Command(command.compiler, (each,)).is_native]


def command_of(words: Sequence[str], folder: str) -> Command:
    """Of flags whose paths start from this folder. The compiler is `$CC`, or else the system's."""
    flags, linking, files, rest = [], [], [], _expanded(words, folder)
    for word in rest:
        if word in _DROPPED_WITH_VALUE:
            next(rest, "")
            continue
        if word in (*_WITH_PATH, "-D", "-U", "-l"):
            word += next(rest, "")
        sign = next((each for each in _WITH_PATH if word.startswith(each)), "")
        if sign or not word.startswith("-"):
            path = os.path.normpath(Path(folder, word.removeprefix(sign)))
            word = sign + path if Path(path).exists() or word.endswith(".c") else word
        if word.endswith(".c") and not word.startswith("-"):
            files.append(os.path.realpath(word))
        elif _FOR_LINKING.fullmatch(word):
            linking.append(word)
        elif not _DROPPED.fullmatch(word):
            flags.append(word)
    chosen = shlex.split(os.environ.get("CC", ""))
    chosen = chosen or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    # As in CC="gcc -funsigned-char", which says what the source means as any flag does.
    flags[:0] = filter(re.compile(r"-[fmO].*|-std=.*|-ansi").fullmatch, chosen[1:])
    flag_files = (os.path.normpath(Path(folder, word[1:])) for word in words if word.startswith("@"))
    return Command(tuple(chosen), tuple(flags), tuple(linking), tuple(files), tuple(flag_files))


def _expanded(words: Sequence[str], folder: str) -> Iterator[str]:
    """With the words of each response file in the place of its `@FILE`."""
    for word in words:
        try:
            yield from shlex.split(Path(folder, word[1:]).read_text(encoding="utf-8")) if word[:1] == "@" else [word]
        except (OSError, ValueError) as failure:
            raise Refused(f"the flags in {word[1:]} cannot be read: {failure}") from None


def database_places(file: str) -> list[Path]:
    """Where a compilation database is looked for, the nearest first."""
    return [folder / build / DATABASE for folder in Path(file).parents for build in (".", "build")]


def database_near(file: str) -> dict[str, tuple[list[str], str]]:
    """The words and the folder of each C file's command, from the nearest compilation database."""
    path = next(filter(Path.is_file, database_places(file)), None)
    try:
        return dict(_entries(path)) if path else {}
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as failure:
        raise Refused(f"{path} is not a list of compile commands: {failure}") from None


def _entries(path: Path) -> Iterator[tuple[str, tuple[list[str], str]]]:
    for entry in json.loads(path.read_text(encoding="utf-8-sig")):
        folder = str(path.parent / entry["directory"])
        if entry["file"].endswith(".c"):
            words = entry.get("arguments") or shlex.split(entry["command"])
            yield os.path.realpath(Path(folder, entry["file"])), (words, folder)


@cache
def _answer(command: tuple[str, ...], with_log: bool = False) -> str:
    done = _run(command)
    return done.stderr if with_log else done.stdout


def _run(command: Sequence[str]) -> "subprocess.CompletedProcess[str]":
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
            env=os.environ | {"LC_ALL": "C"},
        )
    except OSError:
        raise Refused(f"there is no C compiler `{command[0]}`: install GCC or Clang, or name one in $CC") from None
    except subprocess.TimeoutExpired:
        raise Refused(f"`{command[0]}` took more than {_SECONDS} s") from None
    if not done.returncode:
        return done
    if missing := dict.fromkeys(re.findall(r"undefined reference to .(\w+)", done.stderr)):
        advice = "name its C file or its library in --cflags, or have a compile_commands.json"
        raise Refused(f"it cannot be linked, as nothing defines `{'`, `'.join(missing)}`: {advice}")
    if placed := re.search(r"^(.+?):(\d+):(\d+): (?:fatal )?error: (.*)", done.stderr, re.MULTILINE):
        line, column = int(placed[2]), int(placed[3])
        raise Refused(f"`{command[0]}` cannot build it: {placed[4]}", (placed[1], line, column, line, column + 1))
    lines = done.stderr.strip().splitlines() or ["it gives no reason"]
    raise Refused(f"`{command[0]}` cannot build it: {next((each for each in lines if 'error' in each), lines[0])}")
