"""Notes on each statement what it reads and calls, so that an unchanged one is never walked again."""

from collections.abc import Sequence
from dataclasses import replace

from aporia.frontends.ap.caches import Memo
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import Token, written
from aporia.source.spans import Span, joined


def complete(statement: tree.Statement, tokens: Sequence[Token]) -> None:
    nodes = tree.walk(statement)
    reads: dict[str, None] = {}
    others: list[str] = []
    calls, binds_names = [], False
    for node in nodes:
        if type(node) is tree.Name:
            reads[node.text] = None
        elif type(node) is tree.Binary:
            if node.operator == "@":
                calls.append(tree.function_key("@"))
        elif type(node) is tree.Call:
            calls.append(tree.function_key(node.function.text))
            others += [tree.function_key(each.text) for each in node.arguments if type(each) is tree.Name]
        elif type(node) is tree.UnitFactor:
            others += node.name, tree.unit_key(node.name)  # it may turn out to be an index, or arithmetic after `to`
        elif type(node) is tree.Target:
            others.append(node.name.text)
        elif type(node) is tree.Comprehension:
            binds_names = True
    if binds_names:
        reads = {name.text: None for name in tree.free_names(nodes)}
    if isinstance(statement, tree.Function):
        for parameter in statement.parameters:
            reads.pop(parameter.text, None)
    elif not isinstance(statement, tree.Definition):
        _complete_parts(statement, tokens)
    statement.size, statement.reads, statement.calls = len(nodes), tuple(reads), tuple(calls)
    statement.depends = tuple(reads | dict.fromkeys(others + calls)) if others or calls else statement.reads


def _complete_parts(statement: tree.Statement, tokens: Sequence[Token]) -> None:
    """Its own text, and any statement that stands in it."""

    def text_of(span: Span) -> str:
        start, end = span.start, span.end
        return written(token for token in tokens if start <= token.span[:2] < end)

    match statement:
        case tree.Rule():
            last = statement.absolute or statement.tolerance or statement.condition
            statement.text = text_of(joined(statement.condition.span, last.span))
        case tree.Check():
            statement.text = text_of(statement.place)
            if statement.formula:
                complete(statement.formula, tokens)
        case tree.Watch() if not statement.name.text:
            statement.name.text = text_of(tree.ungrouped(statement.value).span)
        case tree.Loop() if statement.until:
            complete(statement.until, tokens)


@Memo
def with_body(header: tree.BlockFunction, body: tuple[tree.Inner, ...]) -> tree.BlockFunction:
    """The same object for as long as nothing in the `fn` is edited."""
    parts: list[tree.Statement] = []
    reads = _outer_reads(body, {name.text for name in header.parameters}, parts)
    return replace(
        header,
        body=body,
        reads=tuple(dict.fromkeys(reads)),
        calls=tuple(key for part in parts for key in part.calls),
        depends=tuple(dict.fromkeys(key for part in parts for key in part.depends)),
        size=header.size + sum(part.size for part in parts),
    )


def _outer_reads(body: tuple[tree.Inner, ...], own: set[str], parts: list[tree.Statement]) -> list[str]:
    """Also adds every statement to `parts`, and the names that the body declares to `own`."""
    reads = []
    for _, statement, inner in body:
        parts.append(statement)
        reads += [name for name in statement.reads if name not in own]
        if isinstance(statement, tree.Definition):
            own.update(name.text for name in statement.names)
        elif isinstance(statement, tree.Loop):
            inner += (tree.Inner(0, statement.until),) if statement.until else ()
            reads += _outer_reads(inner, {*own, *([statement.counter.text] if statement.counter else [])}, parts)
    return reads
