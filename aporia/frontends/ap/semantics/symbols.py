"""Every name in a text and what it refers to, for an editor. All spans are in the file, or in a library."""

from collections.abc import Callable, Iterator
from dataclasses import field, replace
from itertools import takewhile

from aporia.frontends.ap.semantics import units
from aporia.frontends.ap.semantics.assembly import is_unused
from aporia.frontends.ap.semantics.builder import Builder
from aporia.frontends.ap.semantics.builtins import CONSTANTS, FUNCTIONS
from aporia.frontends.ap.semantics.names import Binding, Kind
from aporia.frontends.ap.semantics.scope import Library
from aporia.frontends.ap.syntax import tree
from aporia.ir.elements import Shape
from aporia.records import record
from aporia.source.sources import Sources
from aporia.source.spans import Span, end_of, joined, shifted

_FAR = 10**9  # a line past the end of any file


@record(frozen=False, slots=True, eq=False)
class Symbol:
    name: str
    kind: Kind
    span: Span  # of the name where it is declared
    statement: Span
    visible: Span  # where it can be read
    type: str = "unknown"  # or "number" or "truth"
    unit: str = ""
    familiar: str = ""  # such as "a pressure"
    constant: float | None = None
    parameters: tuple[str, ...] = ()  # of a `fn`
    note: str = ""  # of an input; of a name from a library, the comment above it
    used: bool = True
    references: list[Span] = field(default_factory=list)  # without the declaration
    shape: Shape = ()
    local: bool = False  # it belongs to a `fn`, a loop's header or a comprehension, so its name need not be unique


@record(frozen=False, slots=True)
class SymbolTable:
    definitions: list[Symbol] = field(default_factory=list)
    imported: list[Symbol] = field(default_factory=list)  # declared in a library
    units: list[tuple[str, Span]] = field(default_factory=list)
    functions: list[tuple[str, Span]] = field(default_factory=list)  # calls of built-in ones
    constants: list[tuple[str, Span]] = field(default_factory=list)
    relations: list[tuple[str, Span]] = field(default_factory=list)

    def at(self, line: int, column: int) -> Symbol | None:
        """The symbol whose declaration or reference touches a position. `watch x` there means the variable."""
        point = Span(line, column, line, column)
        symbols = (*self.definitions, *self.imported)
        return next((each for each in symbols if any(at.covers(point) for at in (each.span, *each.references))), None)


def symbol_table(builder: Builder) -> SymbolTable:
    own = {key: _symbol(binding) for key, binding in builder.declared.items()}
    for key in own.keys() - builder.read:
        own[key].used = not is_unused(builder, key)
    traces = {name: _symbol(binding) for name, binding in builder.traces.items() if name.isidentifier()}
    imported = {key: _imported(library, key) for key, library in builder.imported.items() if key in library.declared}
    table = SymbolTable([*own.values(), *traces.values()], list(imported.values()))
    indexed = {node for fragment in builder.fragments for node in fragment.indexed}
    locals_: list[Symbol] = []
    for placed in builder.document.statements:
        new = list(_locals(placed))
        table.definitions += new
        locals_ = [each for each in locals_ if each.visible.end_line >= placed.line] + new
        for space, node in _mentions(placed, indexed):
            text, span = node.text, shifted(node.span, placed.line)
            keys = [key(text) for key in _KEYS[space]]
            near = [each for each in locals_ if each.name == text and each.visible.covers(span) and space != "unit"]
            if space == "function":  # a parameter that has the name of a built-in function is likelier a number
                near = [each for each in near if each.kind == "parameter" and text not in FUNCTIONS]
            visible = [own[key] for key in keys if key in own and own[key].visible.covers(span)]
            far = [imported[key] for key in keys if key in imported]
            builtins = table.functions if space != "variable" and text in FUNCTIONS else None
            builtins = table.constants if space in ("variable", "argument") and text in CONSTANTS else builtins
            if space == "trace":
                found = [traces[text]] if text in traces else []
            elif space == "import":
                found = far
            else:
                found = [*near[::-1], *visible, *far][:1]
            if not found and (space == "unit" or builtins is not None):
                (table.units if space == "unit" or builtins is None else builtins).append((text, span))
                continue
            for symbol in found or [own[key] for key in keys if key in own][:1]:
                if span != symbol.span:
                    symbol.references.append(span)
        if isinstance(statement := placed.statement, tree.Check):
            table.relations.append((statement.relation.text, shifted(statement.relation.span, placed.line)))
    for symbol in table.definitions:
        symbol.used = bool(symbol.references) if symbol.local else symbol.used
    return table


_KEYS: dict[str, tuple[Callable[[str], str], ...]] = {
    **{"variable": (str,), "trace": (), "function": (tree.function_key,), "unit": (tree.unit_key,)},
    **{"argument": (str, tree.function_key), "import": (str, tree.function_key, tree.unit_key)},
}


def _symbol(binding: Binding) -> Symbol:
    statement, own = binding.placed.statement, binding.type
    whole = shifted(statement.span, binding.placed.line)
    whole = joined(whole, binding.placed.end) if binding.placed.end else whole
    start = (1, 1) if binding.kind in ("input", "output", "trace", "unit") else whole.end
    end = binding.loop.end if binding.kind == "let" and binding.loop else None
    if end and binding.loop and isinstance(loop := binding.loop.statement, tree.Loop) and loop.until:
        start = shifted(loop.until.span, binding.loop.line).start
    parameters = statement.parameters if isinstance(statement, (tree.Function, tree.BlockFunction)) else ()
    return Symbol(
        name=binding.name,
        kind=binding.kind,
        span=binding.span,
        statement=whole,
        visible=Span(*start, *(end.end if end else (_FAR, 1))),
        type=own.kind,
        unit=units.display(own.unit),
        familiar={"number": units.familiar_name(own.unit), "complex": "a complex number", "truth": "a truth value"}.get(
            own.kind, ""
        ),
        constant=own.constant,
        parameters=tuple(name.text for name in parameters),
        note=statement.note if isinstance(statement, tree.Input) else "",
        shape=own.shape,
    )


def _imported(library: Library, key: str) -> Symbol:
    symbol = _symbol(library.declared[key])
    above = reversed(Sources(library.text).lines()[: symbol.statement.line - 1])
    comments = [line.lstrip("#/ ") for line in takewhile(lambda line: line.startswith(("#", "//")), above)]
    span, statement = (each._replace(file=library.file) for each in (symbol.span, symbol.statement))
    return replace(symbol, span=span, statement=statement, visible=Span(1, 1, _FAR, 1), note=" ".join(comments[::-1]))


def _locals(placed: tree.Placed) -> Iterator[Symbol]:
    """The names that a statement declares for only a part of the file, and that the builder does not keep."""
    statement, line = placed.statement, placed.line
    whole = shifted(statement.span, line)

    def local(name: tree.Name, kind: Kind, visible: Span, at: int = line) -> Symbol:
        return Symbol(name.text, kind, shifted(name.span, at), whole, visible, local=True)

    if isinstance(statement, (tree.Function, tree.BlockFunction)):
        yield from (local(name, "parameter", _to_end(placed)) for name in statement.parameters)
    if isinstance(statement, tree.Loop) and statement.counter:
        yield local(statement.counter, "counter", joined(shifted(statement.counter.span, line), _to_end(placed)))
    for inner in placed.body or () if placed.owner or isinstance(statement, tree.BlockFunction) else ():
        if isinstance(definition := inner.statement, tree.Definition):
            is_tested = isinstance(statement, tree.Loop) and statement.until
            start = whole if is_tested else end_of(shifted(definition.span, inner.line))
            yield from (
                local(name, definition.kind, joined(start, _to_end(placed)), inner.line) for name in definition.names
            )
    if any(token.kind == "for" for token in placed.tokens):
        for node in (node for root in tree.roots(statement) for node in tree.walk(root)):
            if isinstance(node, tree.Comprehension):
                yield from (local(each.name, "counter", shifted(node.span, line)) for each in node.clauses)


def _to_end(placed: tree.Placed) -> Span:
    """The statement with its body."""
    whole = shifted(placed.statement.span, placed.line)
    return whole if placed.body is None else joined(whole, placed.end or Span(_FAR, 1, _FAR, 1))


def _mentions(placed: tree.Placed, indexed: set[tree.WithUnit]) -> Iterator[tuple[str, tree.Name]]:
    """Each name that a statement refers to, after its namespace."""
    statement = placed.statement
    match statement:
        case tree.Assignment():
            yield "variable", statement.name
        case tree.Use():
            yield from (("import", name) for name in statement.names)
        case tree.Check() if not statement.formula:
            yield "trace" if statement.relation.text == "conserved" else "variable", statement.subject
        case tree.Broken():
            for token, following in zip(placed.tokens, (*placed.tokens[1:], placed.tokens[-1]), strict=True):
                if token.kind == "NAME":
                    yield "function" if following.kind == "(" else "variable", tree.Name(token.span, token.text)
    spaces: dict[tree.Node, str] = {}
    for node in (node for root in tree.roots(statement) for node in tree.walk(root)):
        if isinstance(node, tree.Name):
            yield spaces.get(node, "variable"), node
        elif isinstance(node, tree.Target):
            yield "variable", node.name
        elif isinstance(node, tree.Call):
            yield "function", node.function
            spaces |= dict.fromkeys(node.arguments, "argument")
        elif isinstance(node, tree.WithUnit) and node in indexed:
            spaces |= dict.fromkeys(node.unit.factors, "variable")
        elif isinstance(node, tree.UnitFactor) and node.name.isidentifier():
            yield spaces.get(node, "unit"), tree.Name(node.span, node.name)
