"""The grammar of an expression. Operators are read by precedence climbing.

expression = "if" expression "then" expression "else" expression | operation
operand    = NUMBER [ "[" unit "]" ] | "true" | "false" | plain { "[" index { "," index } "]" }
plain      = NAME | "(" expression ")" | NAME "(" [ expression ({ "," expression } | clauses) ] ")"
           | "[" (expression { "," expression } [","] | expression clauses | range) "]"
clauses    = "for" NAME "in" (operation | range) [ "if" operation ] [ clauses ]
index      = expression | range
range      = sum ".." sum
"""

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.stream import Stream, Unexpected
from aporia.frontends.ap.syntax.unit_grammar import as_unit, unit
from aporia.source.spans import joined

# From the loosest to the tightest.
_IF, _OR, _AND, _NOT, _COMPARISON, _CONVERSION, _SUM, _PRODUCT, _SIGN, _POWER = range(10)
_PREFIXES = {"if": _IF, "not": _NOT, "+": _SIGN, "-": _SIGN}
_INFIXES = {
    **{"or": _OR, "and": _AND, "to": _CONVERSION, "+": _SUM, "-": _SUM, "^": _POWER},
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "~"), _COMPARISON),
    **dict.fromkeys(("*", "/", "%", "@"), _PRODUCT),
}


def expression(stream: Stream, loosest: int = _IF) -> tree.Node:
    """As much as holds no operator looser than this."""
    tokens = stream.tokens
    first = tokens[stream.at]
    tightest = _PREFIXES.get(first.kind, _POWER)  # of the operators that may follow
    if tightest == _POWER:
        left = _operand(stream)
    elif tightest < loosest:
        raise Unexpected(stream.at)
    elif tightest == _IF:
        return _choice(stream)
    else:
        stream.at += 1
        operand = expression(stream, tightest)
        left = tree.Unary(joined(first.span, operand.span), first.text, operand)
    while loosest <= (level := _INFIXES.get(tokens[stream.at].kind, -1)) <= tightest:
        operator = tokens[stream.at].text
        stream.at += 1
        if level == _CONVERSION:
            target = unit(stream)
            left = tree.Convert(joined(left.span, target.span), left, target)
        else:
            right = expression(stream, _SIGN if level == _POWER else level + 1)
            left = tree.Binary(joined(left.span, right.span), operator, left, right)
        tightest = level - 1 if level == _COMPARISON else level  # comparisons do not chain
    return left


def indices(stream: Stream) -> tuple[tree.Node, ...]:
    """After the opening bracket, and with the closing one."""
    found = [_or_range(stream, expression(stream))]
    while stream.accept(","):
        found.append(_or_range(stream, expression(stream)))
    stream.take("]")
    return tuple(found)


def _choice(stream: Stream) -> tree.If:
    keyword, condition = stream.take("if"), expression(stream)
    stream.take("then")
    then = expression(stream)
    stream.take("else")
    otherwise = expression(stream)
    return tree.If(stream.since(keyword), condition, then, otherwise)


def _operand(stream: Stream) -> tree.Node:
    tokens = stream.tokens
    first = tokens[stream.at]
    kind, span = first.kind, first.span
    stream.at += 1
    node: tree.Node
    if kind == "NAME":
        node = tree.Name(span, first.text)
        if tokens[stream.at].kind == "(":
            node = _call(stream, node)
    elif kind == "NUMBER":
        node = tree.Number(span, first.text)
        if not stream.accept("["):
            return node
        written = unit(stream)
        stream.take("]")
        return tree.WithUnit(stream.since(node), node, written)
    elif kind == "(":
        inner = expression(stream)
        node = tree.Group(joined(span, stream.take(")").span), inner)
    elif kind == "[":
        node = _array(stream)
        stream.take("]")
        node.span = stream.since(first)
    elif kind in ("true", "false"):
        return tree.Truth(span, kind == "true")
    else:
        raise Unexpected(stream.at - 1)
    while tokens[stream.at].kind == "[":
        opener, start = stream.take("["), stream.at
        inside = indices(stream)
        if other_reading := as_unit(tokens[start : stream.at - 1]):
            node = tree.WithUnit(stream.since(node), node, other_reading, inside[0], node.span.end != opener.span.start)
        else:
            node = tree.Index(stream.since(node), node, inside)
    return node


def _call(stream: Stream, function: tree.Name) -> tree.Call:
    stream.take("(")
    arguments = [] if stream.next.kind == ")" else [expression(stream)]
    if stream.next.kind == "for":
        arguments = [_comprehension(stream, arguments[0])]
    else:
        while stream.accept(","):
            arguments.append(expression(stream))
    return tree.Call(joined(function.span, stream.take(")").span), function, tuple(arguments))


def _array(stream: Stream) -> tree.Node:
    """What stands between the brackets."""
    first = expression(stream)
    if stream.next.kind == "..":
        return _range(stream, first)
    if stream.next.kind == "for":
        return _comprehension(stream, first)
    elements = [first]
    while stream.accept(",") and stream.next.kind != "]":
        elements.append(expression(stream))
    return tree.Array(stream.since(first), tuple(elements))


def _comprehension(stream: Stream, element: tree.Node) -> tree.Comprehension:
    clauses = []
    while stream.next.kind == "for":
        keyword, name = stream.take("for"), stream.name()
        stream.take("in")
        source = _or_range(stream, expression(stream, _OR))
        condition = expression(stream, _OR) if stream.accept("if") else None
        clauses.append(tree.Clause(stream.since(keyword), name, source, condition))
    return tree.Comprehension(stream.since(element), element, tuple(clauses))


def _or_range(stream: Stream, first: tree.Node) -> tree.Node:
    """The range that starts with this, if there is one."""
    return _range(stream, first) if stream.next.kind == ".." else first


def _range(stream: Stream, first: tree.Node) -> tree.Range:
    if _level(first) < _SUM:
        raise Unexpected(stream.at)
    stream.take("..")
    last = expression(stream, _SUM)
    return tree.Range(stream.since(first), first, last)


def _level(node: tree.Node) -> int:
    """Of its outermost operator."""
    if isinstance(node, tree.Binary | tree.Unary):
        return (_INFIXES if isinstance(node, tree.Binary) else _PREFIXES)[node.operator]
    return _IF if isinstance(node, tree.If) else _CONVERSION if isinstance(node, tree.Convert) else _POWER
