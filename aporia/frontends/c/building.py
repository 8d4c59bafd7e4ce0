"""Builds a function into a program with the user's compiler, and calls it there."""

import os
import signal
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from aporia.frontends.c.project import Project
from aporia.frontends.c.signature import Passed, Result, Signature
from aporia.frontends.c.tree import CType, Symbol
from aporia.frontends.real import Died, Outcome, Refused
from aporia.ir.unwritten import flag_of
from aporia.outside.answers import Checkpoint, ProgramFailed, Row
from aporia.outside.child import Child

_DRIVER = Path(__file__).with_name("driver.c")
# What the function does not use is left out, so that the rest of its file need not link.
_SECTIONS = ("-ffunction-sections", "-fdata-sections")
_DISCARDING = "-Wl,-dead_strip" if sys.platform == "darwin" else "-Wl,--gc-sections"


class Program:
    """One function, built. Raises `Refused` if it cannot be."""

    def __init__(
        self, project: Project, signature: Signature, results: Sequence[Result], unwritten: Collection[str], inputs: int
    ) -> None:
        """`unwritten` names the results that a call may leave unwritten."""
        self._scratch = TemporaryDirectory(prefix="aporia-")
        self._folder, self._project = Path(self._scratch.name), project
        self._names = tuple(each.name for each in results)
        self._flagged = [index for index, name in enumerate(self._names) if name in unwritten]
        self._child: Child | None = None
        self._path = self._folder / "program"
        files = project.files_of(signature.function)
        included = [path for file in files for path in project.parsed(file).users_files()]
        self._is_edited = any(project.text(path) != project.saved(path) for path in included)
        for path in included if self._is_edited else ():
            self._copy_of(path).parent.mkdir(parents=True, exist_ok=True)
            self._copy_of(path).write_bytes(project.text(path).encode())
        tails = _inline_bodies(project.reached(signature.function), files)
        tails[files[0]] += _wrapper(signature, results, unwritten, inputs + len(signature.constants))
        objects = [self._compiled(number, file, tails[file]) for number, file in enumerate(files)]
        command = project.command(files[0])
        # The driver is compiled here too, and must not see the user's macros or headers.
        flags = [each for each in command.flags if each.startswith(("-f", "-m", "-Ofast", "-pthread", "--"))]
        command.run(*flags, str(_DRIVER), *objects, _DISCARDING, *command.linking, "-lm", "-o", str(self._path))

    def call(self, row: Row, timeout_ms: float, checkpoint: Checkpoint, seconds: float | None = None) -> Outcome:
        """With `seconds` of processor time, a call that takes longer `is_endless`. Raises `TimeoutError` or `Died`."""
        outcome = self._call([*row, 0.0], timeout_ms, checkpoint, seconds)
        if outcome.names is None or not self._flagged:
            return outcome
        # A cell was not written if it stays 0 when it starts as 0, and stays 1 when it starts as 1.
        zeros = [index for index in self._flagged if outcome.values[index] == 0]
        again = self._call([*row, 1.0], timeout_ms, checkpoint, seconds).values if zeros else ()
        unwritten = {index for index in zeros if again and again[index] == 1}
        flags = {flag_of(self._names[index]): float(index not in unwritten) for index in self._flagged}
        return Outcome((*self._names, *flags), (*outcome.values, *flags.values()))

    def _call(self, row: Row, timeout_ms: float, checkpoint: Checkpoint, seconds: float | None) -> Outcome:
        """The row ends with the number that the results which may stay unwritten start as."""
        self._child = self._child or Child([str(self._path)], self._project.folder)
        words = [str(round(1000 * (seconds or 0))), *(float(each).hex() for each in row)]
        try:
            self._child.send(" ".join(words).encode() + b"\n")
            kind, *numbers = self._child.receive(timeout_ms / 1000 + 10 * (seconds or 0), checkpoint).decode().split()
        except ProgramFailed as failure:
            self.close()
            raise Died(f"the function {failure}", str(failure)) from None
        except BaseException:
            self.close()
            raise
        if kind == "values":
            return Outcome(self._names, tuple(map(float.fromhex, numbers)))
        self.close()
        ending = signal.Signals(int(numbers[0]))
        if ending == signal.SIGVTALRM:
            return Outcome(is_endless=True)
        return Outcome(raised=f"{ending.name}: {signal.strsignal(ending)}", exception=ending.name)

    def close(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None

    def _copy_of(self, path: str) -> Path:
        """Where a file is built from. If any text differs from its file, all stand in a copy of their folders."""
        return self._folder / "copy" / Path(path).relative_to(Path(path).anchor) if self._is_edited else Path(path)

    def _compiled(self, number: int, file: str, tail: str) -> str:
        """The path of an object that holds the file, followed by more code."""
        command, built = self._project.command(file), str(self._folder / f"{number}.o")
        flags = [f"-Dmain=aporia_main_{number}", "-w", *_SECTIONS]
        for flag in command.flags:
            if self._is_edited and flag.startswith("-I/"):
                flags.append(f"-I{self._copy_of(os.path.realpath(flag[2:]))}")
            flags.append(flag)
        (source := self._folder / f"{number}.c").write_text(tail, encoding="utf-8")
        sources = "-include", str(self._copy_of(file)), str(source)
        try:
            command.run(*flags, f"-iquote{Path(file).parent}", "-c", *sources, "-o", built)
        except Refused as refusal:
            if refusal.place:
                refusal.place = (refusal.place[0].removeprefix(str(self._folder / "copy")), *refusal.place[1:])
            raise
        return built


def _inline_bodies(reached: Sequence[Symbol], files: Sequence[str]) -> dict[str, str]:
    """An `inline` function has a body to link to only where it is declared `extern`. One file does that for each."""
    tails = dict.fromkeys(files, "")
    for symbol in {each.name: each for each in reached if each.is_external and not each.is_system}.values():
        if symbol.type.kind == "function":
            tails[symbol.file] += f"extern __typeof__({symbol.name}) {symbol.name};\n"
    return tails


def _wrapper(signature: Signature, results: Sequence[Result], unwritten: Collection[str], columns: int) -> str:
    """It follows the user's file, so that it can call a static function. It includes nothing, lest a name clash."""
    function = signature.function
    assert function.symbol
    name, numbers = function.symbol.name, {each.name: index for index, each in enumerate(signature.parameters)}
    lines, arguments = [], []
    for index, passed in enumerate(signature.parameters):
        if passed.is_null or passed.type.kind == "pointer":
            arguments.append("0")
            continue
        lines.append(f"{_declared(passed, f'aporia_{index}')} = {{{_initialiser(passed)}}};")
        arguments.append(f"(void *) aporia_{index}" if passed.is_pointer else f"aporia_{index}")
    for result, owner, cell in results:
        if owner and result in unwritten:
            lines.append(f"aporia_{numbers[owner.name]}{owner.type.leaves[cell][0]} = aporia_row[{columns}];")
    call = f"aporia_function({', '.join(arguments)})"
    lines.append(f"{call};" if function.type.kind == "void" else f"__typeof__({call}) aporia_value = {call};")
    for index, (_, owner, cell) in enumerate(results):
        variable, type = (f"aporia_{numbers[owner.name]}", owner.type) if owner else ("aporia_value", function.type)
        lines.append(f"aporia_out[{index}] = {variable}{type.leaves[cell][0]};")
    body = "\n    ".join(lines)
    return f"""
const int aporia_columns = {columns + 1}, aporia_results = {len(results)};
static __typeof__({name}) *volatile aporia_function = {name}; /* so that it is compiled as for any caller */
void aporia_call(const double *aporia_row, double *aporia_out) {{
    {body}
}}
"""


def _declared(passed: Passed, variable: str) -> str:
    if passed.type.element:
        return f"__typeof__({passed.type.element.name}) {variable}[{passed.type.length}]"
    return f"__typeof__({passed.type.name}) {variable}"


def _initialiser(passed: Passed) -> str:
    items = []
    for cell, column in passed.columns.items():
        designator, leaf = passed.type.leaves[cell]
        items.append(f"{designator}{' = ' if designator else ''}{_converted(leaf)}aporia_row[{column}]")
    return ", ".join(items) or "0"


def _converted(type: CType) -> str:
    return "(long long) " if type.kind == "int" else ""
