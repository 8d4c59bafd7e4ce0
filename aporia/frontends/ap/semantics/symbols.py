"""Every name in a text and what it refers to, for an editor. All spans are in the file."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from aporia.frontends.ap.semantics import units
from aporia.frontends.ap.semantics.assembly import is_unused
from aporia.frontends.ap.semantics.builder import Builder
from aporia.frontends.ap.semantics.builtins import CONSTANTS, FUNCTIONS
from aporia.frontends.ap.semantics.names import Binding, Kind
from aporia.frontends.ap.syntax import tree
from aporia.source.spans import Span, joined, shifted

_FAR = 10**9  # a line past the end of any file


@dataclass(slots=True, eq=False)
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
    note: str = ""  # of an input
    used: bool = True
    references: list[Span] = field(default_factory=list)  # without the declaration


@dataclass(slots=True)
class SymbolTable:
    definitions: list[Symbol] = field(default_factory=list)
    units: list[tuple[str, Span]] = field(default_factory=list)
    functions: list[tuple[str, Span]] = field(default_factory=list)  # calls of built-in ones
    constants: list[tuple[str, Span]] = field(default_factory=list)
    relations: list[tuple[str, Span]] = field(default_factory=list)

    def at(self, line: int, column: int) -> Symbol | None:
        """The symbol whose declaration or reference touches a position. `watch x` there means the variable."""
        point = Span(line, column, line, column)
        touched = (
            each for each in self.definitions if any(span.covers(point) for span in (each.span, *each.references))
        )
        return next(touched, None)


def symbol_table(builder: Builder) -> SymbolTable:
    variables = {key: _symbol(binding) for key, binding in builder.declared.items()}
    for key in variables.keys() - builder.read:
        variables[key].used = not is_unused(builder, key)
    traces = {name: _symbol(binding) for name, binding in builder.traces.items() if name.isidentifier()}
    table = SymbolTable([*variables.values(), *traces.values()])
    for placed in builder.document.statements:
        statement = placed.statement
        parameters = _parameters(placed)
        table.definitions += parameters.values()
        for space, node in _mentions(placed):
            text, span = node.text, shifted(node.span, placed.line)
            if space == "unit":
                table.units.append((text, span))
                continue
            if space == "trace":
                symbol = traces.get(text)
            elif space == "function":
                symbol = variables.get(tree.function_key(text))
            else:
                symbol = parameters.get(text) or variables.get(text)
            builtins = FUNCTIONS if space == "function" else CONSTANTS if space == "variable" else {}
            if text in builtins and not (symbol and symbol.visible.covers(span)):
                (table.functions if space == "function" else table.constants).append((text, span))
            elif symbol and span != symbol.span:
                symbol.references.append(span)
        for parameter in parameters.values():
            parameter.used = bool(parameter.references)
        if isinstance(statement, tree.Check):
            table.relations.append((statement.relation.text, shifted(statement.relation.span, placed.line)))
    return table


def _symbol(binding: Binding) -> Symbol:
    statement, own = binding.placed.statement, binding.type
    whole = shifted(statement.span, binding.placed.line)
    start = (1, 1) if binding.kind in ("input", "output", "trace") else (whole.end_line, whole.end_column)
    end = binding.loop.end if binding.kind == "let" and binding.loop else None
    if end and binding.loop and isinstance(loop := binding.loop.statement, tree.Loop) and loop.until:
        start = shifted(loop.until.span, binding.loop.line)[:2]
    return Symbol(
        name=binding.name,
        kind=binding.kind,
        span=binding.span,
        statement=whole,
        visible=Span(*start, *(end.end if end else (_FAR, 1))),
        type=own.kind,
        unit=units.display(own.unit),
        familiar={"number": units.familiar_name(own.unit), "truth": "a truth value"}.get(own.kind, ""),
        constant=own.constant,
        parameters=tuple(name.text for name in statement.parameters) if isinstance(statement, tree.Function) else (),
        note=statement.note if isinstance(statement, tree.Input) else "",
    )


def _parameters(placed: tree.Placed) -> dict[str, Symbol]:
    statement = placed.statement
    if not isinstance(statement, tree.Function):
        return {}
    whole = shifted(joined(statement.span, statement.value.span), placed.line)
    return {
        name.text: Symbol(name.text, "parameter", shifted(name.span, placed.line), whole, whole)
        for name in statement.parameters
    }


def _mentions(placed: tree.Placed) -> Iterator[tuple[str, tree.Name]]:
    """Each name that a statement refers to, after its namespace."""
    statement = placed.statement
    roots: list[tree.Node] = [statement]
    match statement:
        case tree.Advance() | tree.Assignment():
            yield "variable", statement.name
        case tree.Check():
            yield "trace" if statement.relation.text == "conserved" else "variable", statement.subject
            yield from (("variable", name) for name in statement.inputs)
        case tree.Loop() if statement.until:
            roots.append(statement.until)
        case tree.Broken():
            for token, following in zip(placed.tokens, (*placed.tokens[1:], placed.tokens[-1]), strict=True):
                if token.kind == "NAME":
                    yield "function" if following.kind == "(" else "variable", tree.Name(token.span, token.text)
    for root in roots:
        for node in tree.walk(root):
            if isinstance(node, tree.Name):
                yield "variable", node
            elif isinstance(node, tree.Call):
                yield "function", node.function
            elif isinstance(node, tree.UnitFactor) and node.name.isidentifier():
                yield "unit", tree.Name(node.span, node.name)
