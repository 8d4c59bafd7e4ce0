import pytest

from tests.frontends.syntax.helpers import check_mistake, errors, model_of, wrap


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
        ("let y = [«1,5», 2]", "decimal-comma", "let y = [1.5, 2]"),
        ("require x ~ 1 within «0,01»", "decimal-comma", "require x ~ 1 within 0.01"),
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
        ("input x in [0, 1]", "one model"),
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


@pytest.mark.parametrize(
    ("body", "code", "fixed"),
    [
        ("input y : «m3» in [1, 2]", "unknown-unit", "input y : m^3 in [1, 2]"),
        ("input y : «Ns» in [1, 2]", "unknown-unit", "input y : N*s in [1, 2]"),
        ("input y : «Kg» in [1, 2]", "unknown-unit", "input y : kg in [1, 2]"),
        ("input y : J/«kgK» in [1, 2]", "unknown-unit", "input y : J/(kg*K) in [1, 2]"),
        ("input y : m/«s2» in [1, 2]", "unknown-unit", "input y : m/s^2 in [1, 2]"),
        ("input y : «kmh» in [1, 2]", "unknown-unit", "input y : km/h in [1, 2]"),
        ("input y : «AU» in [1, 2]", "unit-misread", "input y : au in [1, 2]"),
        ("input y : W/m^2 «K» in [1, 2]", "spelling", "input y : W/m^2/K in [1, 2]"),
        ("let y = share + «5»", "unit-ambiguous", "let y = share + 5 [percent]"),
        ("let y = temp - «20»", "unit-ambiguous", "let y = temp - 20 [degC]"),
        ("let y = «d * share + d»", "unit-mismatch", "let y = (d * share to m) + d"),
        ("input y : «int» in [1, 2]", "unknown-unit", "input y : count in [1, 2]"),
        ("input y in [1, «1,000»,000]", "decimal-comma", "input y in [1, 1_000_000]"),
        ("let y = temp + «273.15»", "unit-ambiguous", "let y = (temp to K)"),
        ("let y = 2«x» + 1", "spelling", "let y = 2 * x + 1"),
        ("let y = 2 «pi» * x", "syntax", "let y = 2 * pi * x"),
        ("let y = «1.5d-3» * x", "spelling", "let y = 1.5e-3 * x"),
        ("let y = «1.5 x 10^-3» * x", "spelling", "let y = 1.5e-3 * x"),
        ("let y = x«.^»2", "spelling", "let y = x^2"),
        ("let y = x «%» a remark", "spelling", None),
        ("let y = x\n«%» a MATLAB comment", "spelling", "let y = x\n# a MATLAB comment"),
        ("require x ~ 1 within 5«%»", "spelling", "require x ~ 1 within (5 / 100)"),
        ("«f»(a) = a * 2\nlet y = f(d)", "spelling", "fn f(a) = a * 2\nlet y = f(d)"),
        (
            "let y = if x > 1 then 1 «elif» x > 0 then 2 else 3",
            "spelling",
            "let y = if x > 1 then 1 else if x > 0 then 2 else 3",
        ),
    ],
)
def test_a_habit_gets_the_fix_that_keeps_its_meaning(body, code, fixed):
    check_mistake(body, code, fixed)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("input y in (0, 1]", "[lo, hi]"),
        ("input y in [0, 1)", "[lo, hi]"),
        ("input y in 0..1", "[lo, hi]"),
        ("require x in (0, 1)", "[lo, hi]"),
        ("input y in [0 m, 1 m]", "input x : unit in"),
        ("input y : m\nlet z : m = y", "input x : unit in"),
        ("input y [m] in [0, 1]", "y : m"),
        ("input a, b in [0, 1]\nlet y = a + b", "one to a statement"),
        ("input y : float in [0, 1]", "pure number"),
        ("input y : m^9^9 in [0, 1]", "one number"),
        ("input y : C in [0, 1]\nlet z = y to K", "degC"),
        ("output y = x\nrequire y > 0", "`let`"),
        ("let y = |x - 1|", "abs(x)"),
        ("let y = n!", "factorial(n)"),
        ("let y = np.sqrt(x)", "prefix"),
        ("let y = cot(x)", "1 / tan(x)"),
        ("let y = d in ft", "`to`"),
        ("let y = 1 if x > 1 else 0", "then a else b"),
        ("let y = if x > 1 { 1 } else { 2 }\nrequire y > 0", "then a else b"),
        ("if x > 1 {\nlet y = 1\n} else {\nlet y = 2\n}\nrequire y > 0", "then a else b"),
        ("let y = [1, 2, 3][0:2]", "u[1..3]"),
        ("let f(a) = a * 2\nlet y = f(d)", "fn f(a, b)"),
        ("state s = 0\nloop 3 { s += x }", "advance s = s + "),
        ("state s = 0\nloop until s > 3 { advance s = s + x }", "with a cap"),
        ("state s = 0\nloop 3:\nadvance s = s + x", "loop 100 {"),
        ("require x ~ 1 +- 0.1", "within"),
        ("check x > 0", "`require`"),
        ("let y = x\ncheck increasing(y wrt x)", "monotone_up"),
        ("let y = x\ncheck monotone_up(y, x)", "y wrt x"),
        ("let y = x\nrequire monotone_up(y wrt x)", "`check`"),
    ],
)
def test_a_habit_with_no_one_fix_gets_one_error_that_shows_the_form(body, advice):
    (found,) = errors(wrap(body))
    assert advice in " ".join((found.message, *found.notes))
