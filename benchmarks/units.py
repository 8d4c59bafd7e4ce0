"""False alarms and catches of the unit check on published code: `python benchmarks/units.py FOLDER PACKAGE...`.

FOLDER holds the packages, as a `site-packages` does. Their docstrings must give units as those of fluids and ht do:
`Density, [kg/m^3]` under `rho : float`. Each function whose numbers all have such a unit gets a contract, in memory.
Nothing is imported or written. Every report is printed, for a reader to judge.
"""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from aporia.frontends.ap.semantics import units
from aporia.frontends.python.units.checking import FileUnits, Inferred, read_from_disk
from aporia.render.diagnostics import render_diagnostic
from aporia.source.diagnostics import Diagnostic, Refusal
from aporia.source.edits import Edit, apply_edits
from aporia.source.spans import Span

SECTION = r"^{}\n-+\n(.*?)(?=^\S[^\n]*\n-{{3,}}|\Z)"
ENTRY = re.compile(r"^(\w+) ?: *([^\n]*)\n((?: +[^\n]*\n?|\n)*)", re.MULTILINE)
OTHER_UNITS = {
    **{"m": "mm", "m^2": "cm^2", "m^3": "L", "Pa": "kPa", "K": "degC", "Pa*s": "cP", "kg/m^3": "g/cm^3"},
    **{"m/s": "km/h", "kg/s": "kg/h", "m^3/s": "L/min", "degrees": "rad", "J/kg": "kJ/kg", "N/m": "mN/m"},
}
CONVERSIONS = (1e-6, 1e-3, 1e3, 1e6, 60, 3600, 0.0254, 0.3048, 273.15)
NAMED_CONVERSIONS = ("deg2rad", "rad2deg", "inch", "foot", "hour", "minute", "psi", "gallon", "lb")

read = cache(read_from_disk)


@dataclass(frozen=True)
class Subject:
    path: Path
    node: ast.FunctionDef
    inputs: dict[str, str]
    outputs: dict[str, str]

    def contract(self) -> Edit:
        lines = [f"input {name} : {unit} in [200, 400]" for name, unit in self.inputs.items()]
        lines += [f"output {name} : {unit}" for name, unit in self.outputs.items()]
        top = min(each.lineno for each in (self.node, *self.node.decorator_list))
        return Edit(Span(top, 1, top, 1), "".join(f"# aporia: {line}\n" for line in lines))

    def check(self, *edits: Edit) -> tuple[FileUnits, list[Diagnostic], list[Inferred]]:
        """With a contract on this function alone, so that all that it calls is followed as source."""
        found = FileUnits(apply_edits(read(str(self.path)) or "", [self.contract(), *edits]), str(self.path), read)
        return found, *(found.of_function(self.node.name) or ([], []))


def documented(docstring: str, section: str) -> dict[str, str | None]:
    """The unit of each number. None where it is missing, or is not one that Aporia reads."""
    text = re.search(SECTION.format(section), docstring, re.MULTILINE | re.DOTALL)
    found: dict[str, str | None] = {}
    for name, kind, description in ENTRY.findall(text[1] if text else ""):
        if kind.startswith(("float", "int")):
            written = re.search(r"\[([^][]+)\]\.?\s*$", description)
            found[name] = ("1" if written[1] == "-" else written[1]) if written else None
            try:
                units.parsed(found[name] or "")
            except Refusal:
                found[name] = None
    return found


def subjects(package: Path) -> Iterator[Subject]:
    for path in sorted(package.rglob("*.py")):
        for node in ast.parse(read(str(path)) or "").body:
            if isinstance(node, ast.FunctionDef):
                docstring = ast.get_docstring(node) or ""
                inputs, outputs = documented(docstring, "Parameters"), documented(docstring, "Returns")
                parameters = {each.arg for each in node.args.args}
                if inputs and outputs and all([*inputs.values(), *outputs.values()]) and inputs.keys() <= parameters:
                    outputs = {"result": next(iter(outputs.values()))} if len(outputs) == 1 else outputs
                    yield Subject(
                        path, node, *({name: unit or "" for name, unit in each.items()} for each in (inputs, outputs))
                    )


def is_result_inferred(subject: Subject, inferred: list[Inferred]) -> bool:
    """Whether some `return` gives values whose units are all known."""
    added = subject.contract().text.count("\n")
    known = {each.span._replace(line=each.span.line - added, end_line=each.span.end_line - added) for each in inferred}
    returned = (node.value for node in ast.walk(subject.node) if isinstance(node, ast.Return) and node.value)
    return any(all(span_of(each) in known for each in getattr(value, "elts", [value])) for value in returned)


def span_of(node: ast.expr) -> Span:
    return Span(node.lineno, node.col_offset + 1, node.end_lineno or 0, (node.end_col_offset or 0) + 1)


def planted(subject: Subject) -> Iterator[tuple[str, Subject, list[Edit]]]:
    """Every mistake of the three kinds that the function has a place for."""
    names = {node.id for node in ast.walk(subject.node) if isinstance(node, ast.Name)}
    for name, unit in subject.inputs.items():
        if unit in OTHER_UNITS and name in names:
            yield "changed input unit", replace(subject, inputs=subject.inputs | {name: OTHER_UNITS[unit]}), []
    for node in ast.walk(subject.node):
        for kind, kept in (
            ("dropped square", without_square(node, subject)),
            ("missing conversion", unconverted(node)),
        ):
            if kept and isinstance(node, ast.expr):
                yield kind, subject, [Edit(span_of(node), f"({ast.unparse(kept)})")]


def without_square(node: ast.AST, subject: Subject) -> ast.expr | None:
    """Of an input that has a dimension. No unit check can see a pure number's."""
    match node:
        case ast.BinOp(ast.Name(name), ast.Pow(), ast.Constant(2)) if subject.inputs.get(name, "1") != "1":
            return node.left
        case ast.BinOp(left, ast.Mult(), ast.Name(name)) if subject.inputs.get(name, "1") != "1":
            is_product = isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mult)
            last = left.right if is_product and isinstance(left, ast.BinOp) else left
            return left if isinstance(last, ast.Name) and last.id == name else None
    return None


def unconverted(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Call(ast.Name("radians" | "degrees"), [argument]):
            return argument
        case ast.BinOp(ast.Name(), _, ast.Constant(value)) if value in CONVERSIONS:
            return node.left
        case ast.BinOp(ast.Name(), ast.Mult() | ast.Div(), ast.Name(name)) if name in NAMED_CONVERSIONS:
            return node.left
    return None


def show(found: FileUnits, mistakes: list[Diagnostic]) -> None:
    for mistake in mistakes:
        print(render_diagnostic(mistake, found.sources(mistakes)).plain, end="\n\n")


def all_at_once(everything: list[Subject], known: set[str]) -> int:
    """With every contract in place, calls are checked against them too. Shows the reports that are new."""
    paths = {subject.path for subject in everything}
    texts = {
        str(path): apply_edits(read(str(path)) or "", [each.contract() for each in everything if each.path == path])
        for path in paths
    }
    count = 0
    for path, text in sorted(texts.items()):
        found = FileUnits(text, path, lambda other: texts.get(other) or read(other))
        new = [each for each in found.mistakes if gist(found, each) not in known]
        show(found, new)
        count += len(new)
    return count


def gist(found: FileUnits, mistake: Diagnostic) -> str:
    return f"{found.sources([mistake]).text_at(mistake.span)}: {mistake.message}"


def main(folder: str, *packages: str) -> None:
    everything = [subject for package in packages for subject in subjects(Path(folder).absolute() / package)]
    counts, known = Counter[str](), set[str]()
    for subject in everything:
        found, mistakes, inferred = subject.check()
        if mistakes:
            print(f"== {subject.path.name}: {subject.node.name}")
            show(found, mistakes)
            known |= {gist(found, each) for each in mistakes}
            counts["reported"] += 1
            continue
        group = "inferred" if is_result_inferred(subject, inferred) else "other"
        counts[group] += 1
        for kind, changed, edits in planted(subject):
            is_caught = bool(changed.check(*edits)[1])
            counts.update([kind, f"{kind} {group}"])
            counts.update([f"{kind} caught", f"{kind} {group} caught"] if is_caught else [])
    print("== with all contracts at once")
    further = all_at_once(everything, known)
    print(f"{len(everything)} functions: {counts['reported']} reported, and {further} more reports with all at once")
    print(f"the result's unit was inferred for {counts['inferred']}: {counts['inferred'] / len(everything):.0%}")
    for kind in ("dropped square", "changed input unit", "missing conversion"):
        shares = (f"{counts[f'{each} caught']} of {counts[each]}" for each in (kind, f"{kind} inferred"))
        print("{}: caught {}; where the result's unit was inferred, {}".format(kind, *shares))


if __name__ == "__main__":
    main(*sys.argv[1:])
