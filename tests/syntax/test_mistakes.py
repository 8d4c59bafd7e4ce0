import pytest

from tests.syntax.helpers import check_mistake, errors, model_of, wrap


@pytest.mark.parametrize(
    ("body", "code", "fixed"),
    [
        ("let y = x «**» 2", "spelling", "let y = x ^ 2"),
        ("require x>1«&&»x<2", "spelling", "require x>1 and x<2"),
        ("require «!»(x > 1)", "spelling", "require not (x > 1)"),
        ("let y = «log»(x)", "spelling", "let y = ln(x)"),
        ("let g = 9.81 «m/s^2» * t", "spelling", "let g = 9.81 [m/s^2] * t"),
        ("require 0 < x + 1 «<» 2", "spelling", "require 0 < x + 1 and x + 1 < 2"),
        ("«y» = 1\nrequire y > x", "spelling", "let y = 1\nrequire y > x"),
        ("state s = 0\nloop 2 { «s» = s + 1 }", "spelling", "state s = 0\nloop 2 { advance s = s + 1 }"),
        ("let y = 1 + «if x > 1 then 1 else 2»", "spelling", "let y = 1 + (if x > 1 then 1 else 2)"),
        ("let y = d to «in»", "spelling", "let y = d to inch"),
        ("let y = «d to mm» + 1", "spelling", "let y = (d to mm) + 1"),
        ("let y = «exp(x)» [m]", "spelling", "let y = (exp(x)) [m]"),
        ("require x «=» 1", "spelling", "require x == 1"),
        ("let y = 1 [N «m»]", "spelling", "let y = 1 [N*m]"),
        ("let y = «−»x", "spelling", "let y = -x"),
        ("let y = «1e−3» * x", "spelling", "let y = 1e-3 * x"),
        ("let y = x «×» 2", "spelling", "let y = x * 2"),
        ("let y = 1 [m«²»]", "spelling", "let y = 1 [m^2]"),
        ("let y = 1 [s«⁻¹»]", "spelling", "let y = 1 [s^-1]"),
        ("let y = 1 [«°C»]", "spelling", "let y = 1 [degC]"),
        ("let y = x«\u200b»", "spelling", "let y = x"),
        ("require x > 0 «“why”»", "spelling", 'require x > 0 "why"'),
        ("input y in [«0,5», 1,5]", "decimal-comma", "input y in [0.5, 1.5]"),
        ("input y in [«0,5»; 1,5]", "decimal-comma", "input y in [0.5, 1.5]"),
        ("input y in {«1,5», 2,7}", "decimal-comma", "input y in {1.5, 2.7}"),
        ("let y = «2,5» * x", "decimal-comma", "let y = 2.5 * x"),
        ("let y = «sqrt(2,5)»", "decimal-comma", "let y = sqrt(2.5)"),
        ("let y = x\ncheck accurate(y, «0,001»)", "decimal-comma", "let y = x\ncheck accurate(y, 0.001)"),
        ("«inptu» y in [0, 1]\nrequire y > 0", "syntax", "input y in [0, 1]\nrequire y > 0"),
        ("let y = «(»x + 1\nrequire y > 0", "syntax", "let y = (x + 1)\nrequire y > 0"),
        ('require x > 0 «"open»', "syntax", 'require x > 0 "open"'),
        ("let y = x «+»\nrequire y > 0", "syntax", None),
        ("let «in» = 1", "syntax", None),
        ("let y = x «$» 2\nlet z = y * d", "syntax", None),
        ("state s = 0\nloop «3»\nadvance s = s + d\n}\nrequire s < d", "syntax", None),
        ("state s = 0\nloop 3 { advance s = s + d «*» }\nrequire s < d", "syntax", None),
        ("fn f(a) «=»\nlet y = f(d) + t", "syntax", None),
    ],
)
def test_one_mistake_gives_one_error(body, code, fixed):
    check_mistake(body, code, fixed)


@pytest.mark.parametrize(
    "body",
    [
        "let y = x +\n 1",
        "let y = x\n\n # why\n + 1",
        "let y = max(x,\n 1\n)",
        "let y =\n if x > 1\n then 1\n else\n 2",
        "input k in {1,\n 2\n}",
        "input k in {1,2,3}",
        "loop 2\n{ require x > 0 }",
        "let a = 1; let b = a;; require b > x",
        "/* a /* nested */\n comment */ let y = x // end",
        "let to = 1; let log = to; let fn = log; let until = fn; loop until until to > 0 { }",
        "let Δt = .5 + 5. + 1_000 + 1e-9 * x",
        "let y\u00a0=\t1 [µm]",
        "let caf\u00e9 = x; let y = cafe\u0301",
    ],
)
def test_accepted(body):
    model_of(body)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "one model"),
        ("let x = 1", "one model"),
        ("model m {", "never closed"),
        ("model m {} let x = 1", "after the model"),
        ("model m { /* ", "comment is never closed"),
        ("model {\nlet x = 1\n}", "a name"),
        ("modle m {\nlet x = 1\n}", "did you mean `model`"),
    ],
)
def test_broken_frame(text, words):
    (found,) = errors(text)
    assert words in found.message


def test_a_broken_line_leaves_the_rest_checked():
    found = errors(wrap("let a = (x +\nlet b = d + t\nlet c = a + b + nope"))
    assert [each.code for each in found] == ["syntax", "unit-mismatch", "unknown-name"]
