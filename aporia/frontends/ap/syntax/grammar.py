"""The grammar of one statement, by recursive descent. Each function reads what follows its keyword.

Texts of rules, relations and traces are left empty; `summary` fills them in.
"""

from collections.abc import Callable, Sequence
from typing import Literal

from aporia.frontends.ap.stack import with_room
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.expression_grammar import expression, indices
from aporia.frontends.ap.syntax.stream import END, Stream, Unexpected
from aporia.frontends.ap.syntax.tokens import Token, string_value
from aporia.frontends.ap.syntax.unit_grammar import unit
from aporia.source.diagnostics import Refusal, error
from aporia.source.spans import NOWHERE


def parse_tokens(tokens: Sequence[Token]) -> tree.Statement:
    """Raises `Unexpected`, `Refusal` or `RecursionError`."""
    stream, keyword = Stream(tokens), tokens[0]
    if keyword.kind not in _STATEMENTS:
        raise Unexpected(0)
    stream.at = 1
    statement = _STATEMENTS[keyword.kind](stream, keyword)
    if stream.next is not END:
        raise Unexpected(stream.at)
    return statement


class Expected:
    """The kinds of token that could follow the start of a statement. END is one, if it could end there.

    Each kind that is asked for is tried. So a sound statement pays nothing for the errors of others.
    """

    def __init__(self, start: Sequence[Token]) -> None:
        self._start = start
        self._answers: dict[str, bool] = {}

    def __contains__(self, kind: str) -> bool:
        if kind not in self._answers:
            self._answers[kind] = self._takes(Token(kind, "1", NOWHERE))
        return self._answers[kind]

    def _takes(self, token: Token) -> bool:
        try:
            with_room(parse_tokens, self._start if token.kind == END.kind and self._start else [*self._start, token])
        except Unexpected as unexpected:
            return unexpected.index > len(self._start)
        except (Refusal, RecursionError):
            pass
        return True


def _header(stream: Stream, keyword: Token) -> tree.Statement:
    name, title = stream.name(), stream.note()
    return _opening(stream, tree.Header(stream.since(keyword), name, title))


def _input(stream: Stream, keyword: Token) -> tree.Statement:
    name, shape, declared = stream.name(), _shape(stream), _declared(stream)
    stream.take("in")
    opener = stream.take("[", "{")
    is_choice = opener.kind == "{"
    values = stream.listed(expression) if is_choice else _bounds(stream)
    stream.take("}" if is_choice else "]")
    log = not is_choice and stream.accept("log")
    domain, note = stream.since(opener), stream.note()
    return tree.Input(stream.since(keyword), name, declared, values, is_choice, log, domain, note, shape)


def _output(stream: Stream, keyword: Token) -> tree.Statement:
    name, shape, declared = stream.name(), _shape(stream), _declared(stream)
    return tree.Output(stream.since(keyword), name, declared, shape)


def _definition(stream: Stream, keyword: Token) -> tree.Statement:
    kind: Literal["let", "state"] = "let" if keyword.kind == "let" else "state"
    name = stream.name()
    if stream.accept(","):
        others = stream.listed(Stream.name)
        stream.take("=")
        values = _values(stream)
        return tree.Definition(stream.since(keyword), kind, (name, *others), (), values)
    before = _declared(stream)
    stream.take("=")
    value, after = expression(stream), _declared(stream)
    units = tuple(filter(None, (before, after))) if before or after else ()
    return tree.Definition(stream.since(keyword), kind, (name,), units, value)


def _function(stream: Stream, keyword: Token) -> tree.Statement:
    name = stream.name()
    stream.take("(")
    parameters = () if stream.next.kind == ")" else stream.listed(Stream.name)
    stream.take(")")
    if not stream.accept("="):
        return _opening(stream, tree.BlockFunction(stream.since(keyword), name, parameters))
    value = expression(stream)
    return tree.Function(stream.since(keyword), name, parameters, value)


def _return(stream: Stream, keyword: Token) -> tree.Statement:
    value = _values(stream)
    return tree.Return(stream.since(keyword), value)


def _use(stream: Stream, keyword: Token) -> tree.Statement:
    path = stream.take("STRING")
    names = stream.listed(Stream.name) if stream.accept("(") else ()
    if names:
        stream.take(")")
    return tree.Use(stream.since(keyword), string_value(path.text), path.span, names)


def _unit(stream: Stream, keyword: Token) -> tree.Statement:
    name = stream.name()
    value = expression(stream) if stream.accept("=") else None
    return tree.UnitDefinition(stream.since(keyword), name, value)


def _precision(stream: Stream, keyword: Token) -> tree.Statement:
    name = stream.name()
    return tree.Precision(stream.since(keyword), name)


def _rule(stream: Stream, keyword: Token) -> tree.Statement:
    kind: Literal["require", "assume"] = "require" if keyword.kind == "require" else "assume"
    condition, tolerance, absolute = expression(stream), None, None
    if stream.accept("in"):
        stream.take("[")
        lo, hi = _bounds(stream)
        stream.take("]")
        condition = tree.Between(stream.since(condition), condition, lo, hi)
    elif kind == "require" and stream.accept("within"):
        tolerance = expression(stream)
        absolute = expression(stream) if stream.accept(",") else None
    note = stream.note()
    return tree.Rule(stream.since(keyword), kind, condition, tolerance, "", note, absolute)


def _loop(stream: Stream, keyword: Token) -> tree.Statement:
    count = expression(stream)
    counter = stream.name() if stream.accept("as") else None
    condition = expression(stream) if stream.accept("until") else None
    until = tree.Until(condition.span, condition) if condition else None
    return _opening(stream, tree.Loop(stream.since(keyword), count, until, counter))


def _advance(stream: Stream, keyword: Token) -> tree.Statement:
    targets = stream.listed(_target)
    stream.take("=")
    value = expression(stream) if len(targets) == 1 else _values(stream)
    return tree.Advance(stream.since(keyword), targets, value)


def _assignment(stream: Stream, name: Token) -> tree.Statement:
    stream.take("=")
    value = expression(stream)
    return tree.Assignment(stream.since(name), tree.Name(name.span, name.text), value)


def _watch(stream: Stream, keyword: Token) -> tree.Statement:
    value = expression(stream)
    name = tree.Name(value.span, "")
    if isinstance(value, tree.Name) and stream.accept("="):
        name, value = value, expression(stream)
    return tree.Watch(stream.since(keyword), name, value)


def _check(stream: Stream, keyword: Token) -> tree.Statement:
    relation = stream.name()
    stream.take("(")
    subject, formula = expression(stream), None
    inputs = _axes(stream) if stream.accept("wrt") else ()
    parameters = stream.listed(expression) if stream.accept(",") else ()
    stream.take(")")
    place, note = stream.since(relation), stream.note()
    if not isinstance(subject, tree.Name):
        formula = tree.Watch(subject.span, tree.Name(subject.span, ""), subject)
        subject = formula.name
    return tree.Check(stream.since(keyword), relation, subject, inputs, parameters, "", place, note, formula)


def _close(stream: Stream, brace: Token) -> tree.Statement:
    return tree.Close(brace.span)


_STATEMENTS: dict[str, Callable[[Stream, Token], tree.Statement]] = {
    **{"model": _header, "input": _input, "output": _output, "let": _definition, "state": _definition},
    **{"fn": _function, "return": _return, "use": _use, "unit": _unit, "precision": _precision},
    **{"assume": _rule, "require": _rule, "loop": _loop, "advance": _advance, "watch": _watch, "check": _check},
    **{"NAME": _assignment, "CLOSE": _close},
}


def _opening(stream: Stream, statement: tree.Statement) -> tree.Statement:
    """The brace is no part of the statement's span."""
    stream.take("OPEN")
    return statement


def _shape(stream: Stream) -> tuple[tree.Node, ...]:
    if not stream.accept("["):
        return ()
    sizes = stream.listed(expression)
    stream.take("]")
    return sizes


def _declared(stream: Stream) -> tree.UnitText | None:
    """`: m/s`, `: complex` or `: complex [V]`."""
    if not stream.accept(":"):
        return None
    first, written = stream.next, unit(stream)
    if first.kind == "NAME" and written.text == first.text and stream.next.kind == "[":
        opener, written = stream.take("["), unit(stream)
        stream.take("]")
        if first.text != "complex":
            raise Refusal(error("syntax", "only `complex` may have a unit in square brackets", first.span))
        return tree.UnitText(stream.since(opener), written.factors, written.text, is_complex=True)
    return tree.UnitText(written.span, (), "", is_complex=True) if written.text == "complex" else written


def _bounds(stream: Stream) -> tuple[tree.Node, tree.Node]:
    lo = expression(stream)
    stream.take(",")
    return lo, expression(stream)


def _values(stream: Stream) -> tree.Node:
    values = stream.listed(expression)
    return values[0] if len(values) == 1 else tree.Several(stream.since(values[0]), values)


def _target(stream: Stream) -> tree.Target:
    name = stream.name()
    chosen = indices(stream) if stream.accept("[") else ()
    return tree.Target(stream.since(name), name, chosen)


def _axes(stream: Stream) -> tuple[tree.Target, ...]:
    if not stream.accept("("):
        return (_target(stream),)
    targets = stream.listed(_target)
    stream.take(")")
    return targets
