import pickle
import sys

import pytest

from aporia.frontends.ap.semantics.compile import compile_source
from aporia.ir import model as ir
from aporia.ir.limits import BLOCK_LIMIT
from aporia.ir.text import from_text, to_text
from tests.frontends.syntax.helpers import covered, errors, model_of, wrap


def outline(block):
    return [
        getattr(each, "operator", None) or (each.value if isinstance(each, ir.Constant) else type(each).__name__)
        for each in block
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let y = 2 * 3 + -1", [2, 3, "mul", -1, "add"]),
        ("let y = -x^2", [2, "pow", "neg"]),
        ("let y = clamp(x, 0, 1)", [0, 1, "max", "min"]),
        ("let y = lerp(x, x, x)", ["sub", "mul", "add"]),
        ("let y = value(d to m) * x", ["mul"]),
        ("let y = 1 [ft] to m", [1, 0.3048, "mul"]),
        ("let y = temp to degF", [1.8, "mul", 32, "add"]),
        ("let y = temp to K", [273.15, "add"]),
        ("require x ~ 1", [1, 1e-9, "near", "Require"]),
        ("require d == 0 within 0.5", [0.5, 0, "abs", "le", "Require"]),
        ("require not x == 1", [1, "eq", "not", "Require"]),
        ("assume x in [0, 1]", [0, 1, "ge", "le", "and", "Assume"]),
        ("state s = x\nlet y = s", ["Copy", "Copy"]),
        ("precision f32\nlet y = 0.1", [0.10000000149011612]),
    ],
)
def test_lowers_as_written(body, expected):
    assert outline(model_of(body).body) == expected


def test_arms_hold_their_own_instructions():
    *_, branch = model_of("let y = if x > 1 then sqrt(x) else -x").body
    assert (outline(branch.then.body), outline(branch.otherwise.body)) == (["sqrt"], ["neg"])


def test_spans_lead_through_calls():
    body = "fn f(a) = a - 1\nfn g(b) = f(b)\nlet y = (g(x)) * 2"
    inner, outer = (each for each in model_of(body).body if isinstance(each, ir.Operation))
    assert [covered(wrap(body), span) for span in (inner.span, *(call.span for call in inner.calls))] == [
        "a - 1",
        "g(x)",
        "f(b)",
    ]
    assert [call.name for call in inner.calls] == ["g", "f"]
    assert covered(wrap(body), outer.span) == "(g(x)) * 2"


def test_results_and_relations():
    model = model_of(
        "output o\nlet helper = x\nlet judged = helper\nlet last = judged\nlet flag = x > 1\nstate s = 0\n"
        "require judged >\n  0\ncheck accurate(s, 1e-6)\ncheck continuous(judged wrt d)"
    )
    assert [result.name for result in model.results] == ["o", "judged", "last", "s"]
    assert model.rules[0].text == "judged > 0"
    assert [(each.subject, each.inputs, each.parameters) for each in model.relations] == [
        (3, (), (1e-6, sys.float_info.min)),
        (1, (1,), (1e-6,)),
    ]


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("let y = " + "(" * 20_000 + "x" + ")" * 20_000, id="brackets"),
        pytest.param("let y = " + "-" * 2000 + "x", id="signs"),
        pytest.param("let y = " + "if x > 1 then 1 else " * (BLOCK_LIMIT + 1) + "2", id="branches"),
        pytest.param("loop 1 {\n" * 1000 + "}\n" * 1000, id="loops"),
        pytest.param("#" * 2_000_000, id="size"),
        pytest.param("".join(f"input i{k} in [0, 1]\n" for k in range(1001)), id="inputs"),
        pytest.param(
            "fn f0(a) = a\n" + "".join(f"fn f{k + 1}(a) = f{k}(a) + f{k}(a)\n" for k in range(40)) + "let y = f40(x)",
            id="doubling",
        ),
        pytest.param(
            "fn f0(a) = a\n" + "".join(f"fn f{k + 1}(a) = f{k}(a)\n" for k in range(400)) + "let y = f400(x)",
            id="calls",
        ),
        "loop 1e12 { }",
        "let y = d^(9^9^9^9)",
        "let y = 1 [km^1e99]",
    ],
)
def test_past_a_limit(body):
    assert [each.code for each in errors(wrap(body))] == ["limit"]


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("let y = " + " + ".join(["d"] * 5000), id="sum"),
        pytest.param("".join(f"input i{k} in [0, 1]\n" for k in range(30)), id="inputs"),
        pytest.param("let y = " + "if x > 1 then 1 else " * BLOCK_LIMIT + "2", id="branches"),
        pytest.param("let y = " + "abs(" * 190 + "x" + ")" * 190, id="calls"),
    ],
)
def test_within_the_limits(body):
    model = compile_source(wrap(body)).model
    assert to_text(from_text(to_text(pickle.loads(pickle.dumps(model))))) == to_text(model)
