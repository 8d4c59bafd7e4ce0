"""The grammar of a unit.

unit     = factor { ("*" | "/") factor }
factor   = (NAME | NUMBER | "(" unit ")" | "sqrt" "(" unit ")") [ "^" exponent ]
exponent = ["-"] NUMBER | "(" ["-"] NUMBER [ "/" NUMBER ] ")"
"""

from collections.abc import Sequence
from fractions import Fraction

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.stream import END, Stream, Unexpected
from aporia.frontends.ap.syntax.tokens import Token
from aporia.source.diagnostics import Refusal, error
from aporia.source.limits import UNIT_POWER_LIMIT

_ONE, _INVERSE, _ROOT = Fraction(1), Fraction(-1), Fraction(1, 2)


def as_unit(tokens: Sequence[Token]) -> tree.UnitText | None:
    """None if the tokens spell no unit."""
    stream = Stream(tokens)
    try:
        written = unit(stream)
    except (Unexpected, Refusal, RecursionError):
        return None
    return written if stream.next is END else None


def unit(stream: Stream) -> tree.UnitText:
    left = _factor(stream)
    while stream.next.kind in ("*", "/"):
        sign = stream.take("*", "/").kind
        right = _factor(stream)
        factors = left.factors + (right.factors if sign == "*" else _raised(right, _INVERSE))
        if len(factors) > UNIT_POWER_LIMIT:
            raise Refusal(error("limit", f"a unit may have at most {UNIT_POWER_LIMIT} factors", stream.since(left)))
        left = tree.UnitText(stream.since(left), factors, left.text + sign + right.text)
    return left


def _factor(stream: Stream) -> tree.UnitText:
    first = stream.take("NAME", "NUMBER", "(")
    if first.kind == "(":
        inner = unit(stream)
        stream.take(")")
        base = tree.UnitText(stream.since(first), inner.factors, f"({inner.text})", bracketed=True)
    elif first.kind == "NAME" and stream.accept("("):
        inner = unit(stream)
        stream.take(")")
        if first.text != "sqrt":
            raise Refusal(error("syntax", "`sqrt` is the only function in a unit; multiply with `*`", first.span))
        base = tree.UnitText(stream.since(first), _raised(inner, _ROOT), f"sqrt({inner.text})")
    else:
        base = tree.UnitText(first.span, (tree.UnitFactor(first.span, first.text, _ONE),), first.text)
    return _power(stream, base) if stream.accept("^") else base


def _power(stream: Stream, base: tree.UnitText) -> tree.UnitText:
    start, is_bracketed = stream.at, stream.accept("(")
    sign = -1 if stream.accept("-") else 1
    top = float(stream.take("NUMBER").text)
    bottom = float(stream.take("NUMBER").text) if is_bracketed and stream.accept("/") else 1.0
    if is_bracketed:
        stream.take(")")
    span, exponent = stream.since(base), "".join(token.text for token in stream.tokens[start : stream.at])
    if not (bottom > 0 and top / bottom <= UNIT_POWER_LIMIT):
        raise Refusal(error("limit", f"a unit's power may be at most {UNIT_POWER_LIMIT}", span))
    return tree.UnitText(span, _raised(base, tree.as_power(sign * top / bottom)), f"{base.text}^{exponent}")


def _raised(base: tree.UnitText, power: Fraction) -> tuple[tree.UnitFactor, ...]:
    return tuple(tree.UnitFactor(factor.span, factor.name, factor.power * power) for factor in base.factors)
