"""A C function: described and lifted from its source, and called in a program that the user's compiler builds."""

import platform
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from aporia.frontends.c.building import Program
from aporia.frontends.c.compiler import database_places
from aporia.frontends.c.doubts import doubts_of
from aporia.frontends.c.library import arity_of
from aporia.frontends.c.lifting import Lifting, lift
from aporia.frontends.c.project import Project
from aporia.frontends.c.signature import Signature, is_result_pointer, signature_of, spelled
from aporia.frontends.c.tree import DOUBLE, FLOAT, CType, Node
from aporia.frontends.python.guest.lifting.instructions import NotLifted
from aporia.frontends.python.lowering import lower
from aporia.frontends.real import (
    Description,
    Died,
    LibraryFunction,
    Lifted,
    Obstacle,
    Outcome,
    Parameter,
    RealFunction,
    Refused,
    SourceFiles,
    TimedOut,
    Versions,
)
from aporia.frontends.seam import Doubt
from aporia.ir.formats import FORMATS, Precision
from aporia.ir.model import Input, Model, Target
from aporia.ir.unwritten import flag_of, without_flags
from aporia.outside.answers import Checkpoint, ProgramFailed, Row, place_of
from aporia.records import record
from aporia.source.files import shown_path
from aporia.source.numerals import number
from aporia.source.sources import Sources

_TARGETS: tuple[Target, ...] = ("strict", "fma", "fast")


class Workshop:
    """The host of one file's functions: keeps what was lifted and built of each. A worker builds its own."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.liftings: dict[str, Lifting] = {}
        self.programs: dict[str, Program] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Workshop, (self.project,)

    def close(self) -> None:
        for program in self.programs.values():
            program.close()


@record(kw_only=True)
class CFunction(RealFunction):
    host: Workshop

    @property
    def definition(self) -> Node:
        return self.host.project.function(self.target.rpartition(":")[2])

    @property
    def signature(self) -> Signature:
        enumerators = self.host.project.parsed(self.host.project.file).enumerators
        return signature_of(self.definition, self.inputs, self.passed_as, self.arguments, enumerators)

    def describe(self, checkpoint: Checkpoint) -> Description:
        if self.setup:
            raise Refused("`setup` runs Python, and a C function has none")
        project, symbol = self.host.project, self.definition.symbol
        assert symbol
        file, line = symbol.place[:2]
        parameters = tuple(map(_parameter, self.definition.children[:-1]))
        description = Description(Path(project.file).stem, symbol.name, file, line, project.text(file), parameters)
        return replace(description, precision=self._precision())

    def lift(self, files: SourceFiles, checkpoint: Checkpoint) -> Lifted:
        project = self.host.project
        commands = [project.command(file) for file in project.files_of(self.definition)]
        self.program(checkpoint)  # what cannot be built is an error, and no black box
        for command in commands:
            if command.unmodelled:
                raise Obstacle(command.unmodelled)
        model, with_arms = (self._lowered(files, keeps_arms, checkpoint) for keeps_arms in (False, True))
        versions = self.versions(checkpoint)
        version = repr((versions, commands[0].flags, commands[0].linking))
        libraries = tuple(
            LibraryFunction(name, arity_of(name), frozenset([operator]), version)
            for name, operator in sorted(self._lifting(checkpoint).approximated.items())
        )
        target = max((command.target for command in commands), key=_TARGETS.index)
        found = list(doubts_of(project, self.definition, self._lifting(checkpoint).statics))
        files.add({place[0]: project.text(place[0]) for _, place in found})
        doubts = tuple(Doubt(reason, files.span(place)) for reason, place in found)
        caveats = tuple(
            f"checked as `{command.compiler[0]}` builds it for this machine: with `{command.written_for}`, "
            "integer widths, the sign of `char`, fused multiply-add and <math.h> may differ"
            for command in commands[:1]
            if command.written_for
        )
        return Lifted(model, with_arms, versions, libraries, target == "fast", doubts, caveats=caveats, target=target)

    def program(self, checkpoint: Checkpoint) -> Program:
        if self._key not in self.host.programs:
            signature, lifting = self.signature, self._lifting(checkpoint)
            written, unwritten = lifting.written, lifting.unwritten
            if isinstance(lifting.listing, NotLifted):  # then not every write was seen
                written = {each.name: written.get(each.name) or int(not each.columns) for each in signature.parameters}
                unwritten = [name for name, owner, _ in signature.results(written) if owner and not owner.columns]
            results = signature.results(written)
            self.host.programs[self._key] = Program(self.host.project, signature, results, unwritten, len(self.inputs))
        return self.host.programs[self._key]

    def outcomes(self, rows: Sequence[Row], checkpoint: Checkpoint, seconds: float | None = None) -> list[Outcome]:
        if self.failure:
            raise ProgramFailed(self.failure)
        program, constants, found = self.program(checkpoint), self.signature.constants, []
        for row in rows:
            place = place_of([spec.name for spec in self.inputs], row)
            try:
                found.append(self._wanted(program.call([*row, *constants], self.timeout_ms, checkpoint, seconds)))
            except TimeoutError:
                raise TimedOut(f"{place}the function gave no answer in {self.timeout_ms:g} ms", row) from None
            except Died as death:
                raise Died(f"{place}{death}", death.how, row) from None
        return found

    def results_for(self, returned: Sequence[str], outputs: Sequence[str]) -> list[str]:
        """By name if each output is that of a result pointer or of a field, or else what is returned; or in order."""
        by_name = {name.rpartition(".")[2]: name for name in returned} | {name: name for name in returned}
        others = [name for name in outputs if name not in by_name]
        is_taken = any(by_name.get(name) == returned[0] for name in outputs) if returned else True
        if len(others) == 1 and len(outputs) > 1 and self.definition.type.is_number and not is_taken:
            by_name[others[0]] = returned[0]
        if all(name in by_name for name in outputs):
            return [by_name[name] for name in outputs]
        return super().results_for(returned, outputs)

    def probe(
        self, function: LibraryFunction, inputs: tuple[Input, ...], rows: Sequence[Row], checkpoint: Checkpoint
    ) -> tuple[Model, list[Outcome]]:
        project = self.host.project
        file = str(Path(project.file).with_name("aporia probe.c"))
        arguments = ", ".join(f"x[{index}]" for index in range(function.arity))
        text = f"#include <math.h>\ndouble probe(const double *x) {{ return {function.name}({arguments}); }}\n"
        host = Workshop(Project(file, project.cflags, project.folder, {file: text}))
        alone = CFunction(host=host, target=f"{file}:probe", inputs=inputs)
        try:
            return alone._lowered(SourceFiles(Sources("")), False, checkpoint), alone.outcomes(rows, checkpoint)
        except Refused as refusal:
            raise Obstacle(str(refusal)) from None
        finally:
            host.close()

    def reproduction(self, description: Description, row: Row) -> str:
        project = self.host.project
        words = ["aporia", "eval", f"{shown_path(project.file)}:{description.name}"]
        words += [
            f"{spec.name}={number(FORMATS[spec.precision or self.precision].shortest(value))}"
            for spec, value in zip(self.inputs, row, strict=True)
        ]
        words += [f"{name}={argument['shown']}" for name, argument in self.arguments.items()]
        return shlex.join(words + ([f"--cflags={project.cflags}"] if project.cflags else []))

    def with_texts(self, texts: Mapping[str, str]) -> Self:
        return replace(self, host=Workshop(self.host.project.with_texts(texts)))

    def versions(self, checkpoint: Checkpoint) -> Versions:
        command = self.host.project.command(self.host.project.file)
        return Versions(command.version, {"libc": " ".join(platform.libc_ver())})

    def users_files(self, checkpoint: Checkpoint) -> list[str]:
        project = self.host.project
        sources = [path for file in project.files_of(self.definition) for path in project.dependencies(file)]
        return [*sources, *map(str, database_places(project.file))]

    @property
    def _key(self) -> str:
        ranges = [(spec.name, spec.kind, spec.lo, spec.hi) for spec in self.inputs]
        return repr((self.definition.place, ranges, self.passed_as, self.precision, self.arguments))

    def _lifting(self, checkpoint: Checkpoint) -> Lifting:
        project = self.host.project
        if self._key not in self.host.liftings:
            wraps = all(project.command(file).wraps for file in project.files_of(self.definition))
            self.host.liftings[self._key] = lift(
                self.signature, self.inputs, self.precision, project.defined, wraps, checkpoint
            )
        return self.host.liftings[self._key]

    def _lowered(self, files: SourceFiles, keeps_arms: bool, checkpoint: Checkpoint) -> Model:
        listing, project = self._lifting(checkpoint).listing, self.host.project
        try:
            if isinstance(listing, NotLifted):
                raise listing
            places = [listing.place, *(origin.place for origin in listing.origins)]
            places += [site for origin in listing.origins for _, site in origin.calls]
            listing.sources = {file: project.text(file) for file, *_ in places}
            files.add(listing.sources)
            return lower(listing, self.inputs, self.precision, files.file_of, keeps_arms)
        except NotLifted as refusal:
            raise Obstacle(refusal.reason, files.span(refusal.place)) from None

    def _wanted(self, outcome: Outcome) -> Outcome:
        if self.outputs is None or outcome.names is None:
            return outcome
        values = dict(zip(outcome.names, outcome.values, strict=True))
        outputs = without_flags(self.outputs)
        try:
            names = self.results_for(without_flags(outcome.names), outputs)
        except Obstacle as misfit:
            raise Refused(str(misfit)) from None
        wanted = {}
        for output, name in zip(outputs, names, strict=True):
            wanted[output], wanted[flag_of(output)] = values[name], values.get(flag_of(name), 1.0)
        return Outcome(tuple(self.outputs), tuple(wanted[output] for output in self.outputs))

    def _precision(self) -> Precision:
        """f32 if a model of floats holds all its values: it has no double, and no integer that may be large."""
        given = [leaf for each in self.definition.children[:-1] for leaf in _numbers_in(each.type)]
        if FLOAT not in given or any(each.kind == "int" or each == DOUBLE for each in given):
            return "f64"
        definitions = (symbol.definition for symbol in self.host.project.reached(self.definition))
        return "f64" if any(_needs_doubles(each) for each in definitions if each) else "f32"


def _parameter(node: Node) -> Parameter:
    assert node.symbol
    leaves, element = list(_numbers_in(node.type)), node.type
    while element.element:
        element = element.element
    parts = element.leaves if len(set(leaves)) > 1 else []
    fields = tuple(_holding(spelled(name), [leaf]) for name, leaf in parts if leaf.is_number)
    required = bool(leaves) and not is_result_pointer(node.type)
    return replace(_holding(node.symbol.name, leaves), required=required, fields=fields)


def _holding(name: str, leaves: Sequence[CType]) -> Parameter:
    is_whole = bool(leaves) and all(each.kind != "float" for each in leaves)
    is_narrow = bool(leaves) and all(each == FLOAT for each in leaves)
    return Parameter(name, whole=is_whole, precision="f32" if is_narrow else None)


def _numbers_in(type: CType) -> Iterator[CType]:
    if type.element:
        yield from _numbers_in(type.element)
    for _, field in type.fields:
        yield from _numbers_in(field)
    if type.is_number:
        yield type


def _needs_doubles(node: Node) -> bool:
    if node.kind == "cast" and node.type == FLOAT and all(each.kind != "name" for each in node.walk()):
        return False  # a constant, however it is computed
    is_made_whole = node.kind == "cast" and node.type.kind == "int" and node.children[0].type.kind == "float"
    is_rounded = node.kind == "name" and node.symbol is not None and node.symbol.name.startswith(("lr", "llr"))
    return node.type == DOUBLE or is_made_whole or is_rounded or any(map(_needs_doubles, node.children))
