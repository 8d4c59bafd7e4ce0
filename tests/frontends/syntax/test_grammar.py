import pytest

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import parse
from tests.frontends.syntax.helpers import covered, errors, wrap


def bracketed(node):
    match node:
        case tree.Binary():
            return f"({bracketed(node.left)} {node.operator} {bracketed(node.right)})"
        case tree.Unary():
            return f"({node.operator} {bracketed(node.operand)})"
        case tree.Convert():
            return f"({bracketed(node.operand)} to {node.unit.text})"
        case tree.Range():
            return f"({bracketed(node.first)}..{bracketed(node.last)})"
        case tree.If():
            return "(if {} then {} else {})".format(*map(bracketed, tree.children(node)))
    return node.text


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("a - b - c * d / e", "((a - b) - ((c * d) / e))"),
        ("-a^b^-c * d", "((- (a ^ (b ^ (- c)))) * d)"),
        ("not a < b and c or not d", "(((not (a < b)) and c) or (not d))"),
        ("a + b to km/h to m/s < c to m", "((((a + b) to km/h) to m/s) < (c to m))"),
        ("if a then b else if c then d else e + f", "(if a then b else (if c then d else (e + f)))"),
        ("[-a + 1..b - 1]", "(((- a) + 1)..(b - 1))"),
    ],
)
def test_operators_bind_in_order(text, meant):
    (placed,) = parse(f"let y = {text}").statements
    assert bracketed(placed.statement.value) == meant


@pytest.mark.parametrize(
    ("body", "message", "word"),
    [
        ("let y = x *", "expected a value after `*`", "*"),
        ("let y = min(x, 1]", "expected `,` or `)`, not `]`", "]"),
        ("let y = [x < 1..3]", "expected `,` or `]`, not `..`", ".."),
        ("let y = [0..3, 4]", "expected `]`, not `,`", ","),
        ("let y = 1 [m^x]", "expected a number, not `x`", "x"),
        ("fn f(a = 1) = a", "expected `,` or `)`, not `=`", "="),
        ("assume x > 1 within 2", "expected the end of the statement, not `within`", "within"),
        ("require x in 3", "expected a range such as `[0, 1]`, not `3`", "3"),
        ("let y = x)", "expected the end of the statement, not `)`", ")"),
    ],
)
def test_an_error_says_what_could_have_stood_there(body, message, word):
    (found,) = errors(wrap(body))
    assert (found.message, covered(wrap(body), found.span)) == (message, word)


@pytest.mark.parametrize("level", ["-", "x^", "if x > 1 then 1 else "])
def test_nesting_without_brackets_is_limited_too(level):
    (found,) = errors(wrap(f"let y = {level * 3000}x\nlet z = y + x"))
    assert found.code == "limit"
