"""What a lifted C function leaves out, though every real call that is made here agrees with it."""

import re
from collections.abc import Collection, Iterator
from itertools import chain

from aporia.frontends.c.project import Project
from aporia.frontends.c.signature import is_constant
from aporia.frontends.c.tree import Node, Place, Symbol

_ON_THE_COMPILER = re.compile(r"\s*#\s*(?:if|elif).*?\b(__(?!cplusplus|STDC)\w+)")
# From a test of which compiler this is to the next `#endif`.
_FOR_ONE_COMPILER = re.compile(r"#\s*(?:if|elif)[^\n]*?\b(__(?:GNUC|clang|llvm)\w*).*?#\s*endif", re.DOTALL)
_OWN_FLAGS = re.compile(
    r"#\s*pragma\s+(?:GCC\s+(?:optimize|target)|clang\s+fp|float_control).*|\b_*(?:optimize|target(?:_clones)?)_*\s*\(\s*\".*"
)
_ASSIGNED = r"(?:\s*(?:\[[^]]*\]|\.\w+))*\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)"


def doubts_of(project: Project, function: Node, read: Collection[Symbol]) -> Iterator[tuple[str, Place]]:
    """`read` has the statics whose initial values it was lifted with."""
    own = [each for each in project.reached(function) if each.type.kind == "function" and not each.is_system]
    places = [each.definition.place for each in own if each.definition]
    for file, first, _, last, _ in places:
        for line, text in enumerate(project.text(file).splitlines()[first - 1 : last], first):
            if match := _ON_THE_COMPILER.match(text):
                yield f"the compiler and libclang may differ on `{match[1]}`", (file, line, 1, line, len(text) + 1)
    for file in dict.fromkeys(place[0] for place in places):
        for line, text in enumerate(project.text(file).splitlines(), 1):
            if (match := _OWN_FLAGS.search(text)) and re.search("math|fma|fast|fp|float|arch", match[0]):
                yield (
                    "its source gives the compiler flags that may change its rounding",
                    (file, line, 1, line, len(text) + 1),
                )
    yield from _chosen_by_compiler(project, function, places)
    # One is enough to stand against every proof.
    for symbol in read:
        if not is_constant(symbol.type) and _may_be_changed(project, symbol, places):
            yield f"other code may change `{symbol.name}`, which was taken at its initial value", symbol.place
            break


def _chosen_by_compiler(project: Project, function: Node, lifted: Collection[Place]) -> Iterator[tuple[str, Place]]:
    """A macro, a constant or a whole function that it uses, of which each compiler has its own."""
    bodies = (" ".join(project.text(each[0]).splitlines()[each[1] - 1 : each[3]]).partition("{")[2] for each in lifted)
    used = set(re.findall(r"\w+", " ".join(bodies))) | {each.name for each in project.reached(function)}
    for file in dict.fromkeys(path for own in project.files_of(function) for path in project.parsed(own).users_files()):
        code = project.code(file) if _FOR_ONE_COMPILER.search(project.text(file)) else ""
        for match in _FOR_ONE_COMPILER.finditer(code):
            defined = re.findall(r"#\s*define\s+(\w+)|(\w+)\s*(?:=|\([^()]*\)\s*\{)", match[0])
            if not used.isdisjoint(macro or other for macro, other in defined):
                line = code.count("\n", 0, match.start()) + 1
                yield f"the compiler and libclang may differ on `{match[1]}`", (file, line, 1, line, 2)


def _may_be_changed(project: Project, symbol: Symbol, lifted: Collection[Place]) -> bool:
    """Whether any code but the lifted assigns it or takes its address. By the text, so a namesake counts too."""
    name = rf"(?<![\w.>]){symbol.name}\b"
    forms = [name + _ASSIGNED, rf"(?:(?<!&)&|\+\+|--)\s*{name}"]
    if symbol.type.is_aggregate:  # it, or an array in it, may be passed on as a pointer
        forms.append(rf"{name}(?:\.\w+)*\s*[,);+]")
    files = [*project.parsed(symbol.file).users_files(), *(chain(*project.neighbours()) if symbol.is_external else ())]
    for file in dict.fromkeys(files):
        code = project.code(file) if symbol.name in project.text(file) else ""
        for match in re.finditer("|".join(forms), code):
            before = code[: match.start()]
            position = before.count("\n") + 1, len(before) - before.rfind("\n")
            is_declaration = before.count("{") == before.count("}") and "&" not in match[0]
            is_lifted = any(file == each[0] and each[1:3] <= position < each[3:] for each in lifted)
            if not (is_declaration or is_lifted):
                return True
    return False
