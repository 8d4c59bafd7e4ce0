"""What a lifted C function leaves out, though every real call that is made here agrees with it."""

import re
from collections.abc import Collection, Iterator
from itertools import chain

from aporia.frontends.c.comments import CText
from aporia.frontends.c.project import Project
from aporia.frontends.c.signature import is_constant
from aporia.frontends.c.tree import Node, Place, Symbol

_ON_THE_COMPILER = re.compile(r"\s*#\s*(?:if|elif).*?\b(__(?!cplusplus|STDC)\w+)")
_ASSIGNED = r"(?:\s*(?:\[[^]]*\]|\.\w+))*\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)"


def doubts_of(project: Project, function: Node, read: Collection[Symbol]) -> Iterator[tuple[str, Place]]:
    """`read` has the statics whose initial values it was lifted with."""
    places = [each.definition.place for each in project.reached(function) if each.definition and not each.is_system]
    for file, first, _, last, _ in places:
        for line, text in enumerate(project.text(file).splitlines()[first - 1 : last], first):
            if match := _ON_THE_COMPILER.match(text):
                yield f"the compiler and libclang may differ on `{match[1]}`", (file, line, 1, line, len(text) + 1)
    for symbol in read:
        if not is_constant(symbol.type) and _may_be_changed(project, symbol, places):
            yield f"other code may change `{symbol.name}`, which was taken at its initial value", symbol.place


def _may_be_changed(project: Project, symbol: Symbol, lifted: Collection[Place]) -> bool:
    """Whether any code but the lifted assigns it or takes its address. By the text, so a namesake counts too."""
    name = rf"(?<![\w.>]){symbol.name}\b"
    forms = [name + _ASSIGNED, rf"(?:(?<!&)&|\+\+|--)\s*{name}"]
    if symbol.type.is_aggregate:  # it, or an array in it, may be passed on as a pointer
        forms.append(rf"{name}(?:\.\w+)*\s*[,);+]")
    files = [*project.parsed(symbol.file).users_files(), *(chain(*project.neighbours()) if symbol.is_external else ())]
    for file in dict.fromkeys(files):
        code = CText(project.text(file)).code if symbol.name in project.text(file) else ""
        for match in re.finditer("|".join(forms), code):
            line = code.count("\n", 0, match.start()) + 1
            is_declaration = (
                code.count("{", 0, match.start()) == code.count("}", 0, match.start()) and "&" not in match[0]
            )
            if not is_declaration and not any(file == each[0] and each[1] <= line <= each[3] for each in lifted):
                return True
    return False
