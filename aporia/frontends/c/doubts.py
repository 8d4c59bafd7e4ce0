"""What a lifted C function leaves out, though every real call that is made here agrees with it."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from aporia.frontends.c.changing import one_changed
from aporia.frontends.c.preprocessing import Differences
from aporia.frontends.c.project import Project
from aporia.frontends.c.signature import is_constant
from aporia.frontends.c.tree import Node, Place, Symbol

_OWN_FLAGS = re.compile(
    r"#\s*pragma\s+(?:GCC\s+(?:optimize|target)|clang\s+fp|float_control).*|\b_*(?:optimize|target(?:_clones)?)_*\s*\(\s*\".*"
)
_ALIAS = re.compile(
    r"[(,:]\s*_*(?:alias|weakref)_*\s*\(|#\s*pragma\s+(?:weak.*=|redefine_extname)|\bextern\b[^;{}]*\b_*asm_*\s*\("
)


def doubts_of(project: Project, function: Node, read: Collection[Symbol]) -> Iterator[tuple[str, Place]]:
    """`read` has the statics whose initial values it was lifted with."""
    own = [each for each in project.reached(function) if not each.is_system]
    functions = [each.definition for each in own if each.definition and each.type.kind == "function"]
    for file in dict.fromkeys(each.place[0] for each in functions):
        for line, text in enumerate(project.text(file).splitlines(), 1):
            if (match := _OWN_FLAGS.search(text)) and re.search("math|fma|fast|fp|float|arch", match[0]):
                yield (
                    "its source gives the compiler flags that may change its rounding",
                    (file, line, 1, line, len(text) + 1),
                )
    for file in project.files_of(function):
        yield from _chosen_by_compiler(project, file, [each for each in own if each.file == file])
    yield from _replaced(project, function, functions)
    variables = [each for each in read if not is_constant(each.type)]
    aliased = (each for each in variables if _has_aliases(project, each.file))
    if changed := next(aliased, None) or one_changed(project, variables):
        yield f"other code may change `{changed.name}`, which was taken at its initial value", changed.place


def _has_aliases(project: Project, file: str) -> bool:
    """Whether it gives anything a second name, which libclang does not tie to the first."""
    return any(_ALIAS.search(project.text(path)) for path in project.parsed(file).users_files())


def _chosen_by_compiler(project: Project, file: str, reached: Collection[Symbol]) -> Iterator[tuple[str, Place]]:
    """Code, or a macro or a type that it uses, of which each compiler has its own."""
    parsed = project.parsed(file)
    codes = {path: project.code(path) for path in parsed.users_files()}
    differences = Differences(project.command(file).first_macros, parsed.first_macros(), codes)
    for symbol in reached:
        path, first, _, last, _ = (symbol.definition or symbol).place
        code = "\n".join(project.code(path).split("\n")[first - 1 : last])
        cause = differences.cause_in(path, range(first, last + 1), code)
        if symbol.type.kind != "function" and not is_constant(symbol.type):  # code that libclang skips may change it
            cause = cause or differences.cause_around(symbol.name)
        if cause:
            yield f"the compiler and libclang may differ on `{cause.macro}`", (cause.file, cause.line, 1, cause.line, 2)
            return


def _replaced(project: Project, function: Node, functions: Collection[Node]) -> Iterator[tuple[str, Place]]:
    """A weak symbol, or a function of the library, for which the linker may take another file's."""
    used = (node.symbol for each in functions for node in each.walk() if node.symbol and node.symbol.is_external)
    found = (project.defined(each) or each for each in dict.fromkeys(used))
    for symbol in (each for each in found if each.is_weak or (each.is_system and not each.definition)):
        after = r"\s*\([^;{}]*\)\s*\{" if symbol.type.kind == "function" else r"[^;{}()]*[=;]"
        definition = re.compile(rf"^(?!static|extern)(?:\w[\w \t*]*)?\b{symbol.name}\b{after}", re.MULTILINE)
        named, built, beside = project.neighbours()
        for file in chain(named, built, beside if symbol.is_weak else ()):
            if file != symbol.file and symbol.name in project.text(file) and definition.search(project.code(file)):
                yield f"{Path(file).name} has its own `{symbol.name}`, which the linker may take", function.place
                return
