import pytest

from aporia.frontends.ap.semantics.compile import compile_source
from aporia.frontends.ap.semantics.units import describe_unit
from tests.frontends.syntax.helpers import check_mistake, covered, model_of, wrap


@pytest.mark.parametrize(
    ("body", "code", "fixed"),
    [
        ("let y = «d + 1 [km]»", "unit-mismatch", "let y = d + (1 [km] to m)"),
        ("let y : km/h = «d / t»", "unit-mismatch", "let y : km/h = d / t to (km/h)"),
        ("let y : m = «x * 2»", "unit-mismatch", "let y : m = (x * 2) [m]"),
        ("let y = «if x > 1 then d else t»", "unit-mismatch", None),
        ("let k = 2\nrequire «d < k»", "unit-mismatch", None),
        ("state s = d\nloop 2 { advance s = «t» }", "unit-mismatch", None),
        ("fn f(a, b) = a + b\nlet y = f(d, d)\nlet z = «f(d, t)»", "unit-mismatch", None),
        ("input y : m in [0, «1 [s]»]", "unit-mismatch", None),
        ("let y = sin(«angle»)", "unit-not-pure", "let y = sin((angle to rad))"),
        ("let y = «d»^x", "unit-not-pure", None),
        ("let y = «d» [s]", "unit-not-pure", None),
        ("let y = «temp^4»", "offset-temperature", "let y = (temp to K)^4"),
        ("let y = «temp + temp»", "offset-temperature", "let y = (temp to K) + (temp to K)"),
        ("let y = «temp - 1 [K]»", "offset-temperature", "let y = (temp to K) - 1 [K]"),
        ("let y = «temp - temp to degF»", "offset-temperature", None),
        ("let y = temp + «5»", "unit-ambiguous", "let y = temp + 5 [delta_degC]"),
        ("let y = «1» - share", "unit-ambiguous", "let y = 1 - (share to 1)"),
        ("require d / 1 [mm] < «10»", "unit-ambiguous", "require (d / 1 [mm] to 1) < 10"),
        ("let y = «1/2 [m]»", "unit-ambiguous", "let y = (1/2) [m]"),
        ("let y = d to m / «2»", "unit-ambiguous", "let y = (d to m) / 2"),
        ("let y = d to m / «t»", "unit-ambiguous", "let y = (d to m) / t"),
        ("let y = «60 [rpm] to Hz»", "unit-conversion", None),
        ("let y = «d to s»", "unit-conversion", None),
        ("let y = 1 [«Nm»]", "unit-misread", "let y = 1 [N*m]"),
        ("let y = 1 [«kNm»]", "unit-misread", "let y = 1 [kN*m]"),
        ("let y = 1 [«mPas»]", "unit-misread", "let y = 1 [mPa*s]"),
        ("let y = 1 [«eVs»]", "unit-misread", "let y = 1 [eV*s]"),
        *((f"let y = 1 [«{name}»]", "unit-misread", None) for name in ("dB", "mt", "mb", "ppt", "pH", "PS", "mD")),
        *((f"let y = 1 [«{name}»]", "unknown-unit", None) for name in ("USD", "EUR", "NM", "ppb", "kms")),
        ("let y = 1 [«kelvn»]", "unknown-unit", "let y = 1 [kelvin]"),
        ("let y = «angel» * 2\nlet z = y + d", "unknown-name", None),
        ("let y = «arcsin»(x)", "unknown-name", "let y = asin(x)"),
        ("let y = «z»\nlet z = x", "unknown-name", None),
        ("loop 2 { let a = x }\nlet y = «a»", "unknown-name", None),
        ("fn f(a) = «f»(a)\nlet y = f(x)", "unknown-name", None),
        ("input y in [0, «9^9^9^9»]", "not-constant", None),
        ("let «d» = t\nlet y = d + t", "duplicate-name", None),
        ("state s = 1\n«advance» s = 2", "misplaced", None),
        ("let s = 1\nloop 2 { advance «s» = 2 }", "misplaced", None),
        ("require x > 1 within «0.1»", "misplaced", None),
        ("loop «1e12» until x < 0 {}", "limit", "loop 10_000 until x < 0 {}"),
        ("let y = «(x > 1)» + 1", "type-mismatch", None),
        ("let y = «max(x)»", "arguments", None),
        ("input y in «[1, 1]»", "domain", None),
        ("input y in «{1, 1}»", "domain", None),
        ("input y : count in «[0.5, 3]»", "domain", None),
        ("let y = x\ncheck monotone_up(y wrt «y»)", "relation", None),
        ("let y = n\ncheck continuous(y wrt «n»)", "relation", None),
        ("let y = x\ncheck «scales_as(y wrt x)»", "relation", None),
        ("let y = x\ncheck conserved(«y»)", "relation", None),
        ("let y = x\ncheck «monotone_upp»(y wrt x)", "relation", "let y = x\ncheck monotone_up(y wrt x)"),
    ],
)
def test_one_mistake_gives_one_error(body, code, fixed):
    check_mistake(body, code, fixed)


def test_a_mismatch_names_the_factor_and_both_sides():
    found = check_mistake("let y = «1 [km/h] + d / t»", "unit-mismatch")
    assert "3.6" in found.message
    assert [label.message for label in found.labels] == ["a speed in km/h", "a speed in m/s"]


@pytest.mark.parametrize(
    ("body", "unit"),
    [
        ("let y = d / t^2", "m/s^2"),
        ("let y = 1 [kg] / d / t / t", "Pa"),
        ("let y = cbrt(d^3) + sqrt(d * d) + (d^(1/3))^3", "m"),
        ("let y : m = 2 * 3", "m"),
        ("let y = d + (if x > 1 then 1 else 2)", "m"),
        ("fn f(a, b) = max(a, b)\nlet y = f(3, d)", "m"),
        ("let y = temp - -10 [degC]", "delta_degC"),
        ("let y = lerp(temp, 20 [degC], x)", "degC"),
        ("let y = 300 [K] + (temp - temp)", "K"),
        ("let y = temp + 1 [W] / 2 [W/degC]", "degC"),
        ("let y = value(temp to degF) + atan2(d, d) + sign(t)", ""),
        ("let y = x [m]", "m"),
        ("let y = 1 [1/sqrt(s)]", "1/s^0.5"),
        ("state y = 0\nloop 2 { advance y = y + d }", "m"),
        ("state y = 0\nstate v = 1\nloop 2 { let s = v * t; advance y = y + s; advance v = v + d / t }", "m"),
        ("state p = 1\nstate y = 0\nloop 2 { advance y = y - p / t; advance p = p * x }", "1/s"),
    ],
)
def test_inferred_unit(body, unit):
    model = model_of(body)
    (register,) = (variable.register for variable in model.variables if variable.name == "y")
    assert model.units[register] == unit


def test_hints_spare_results():
    text = "model m { input a in [0, 1]; input b in [0, 1]; fn f(p) = p; let k = 2; let y = b; loop 2 { let z = b } }"
    assert [covered(text, each.span) for each in compile_source(text).diagnostics] == ["a", "f", "k", "z"]


def test_symbols_survive_errors():
    text = wrap("fn f(d) = d * pi\nlet speed = f(d) / t\nlet broken = speed + (\nrequire sqrt(speed) > 1 [km]")
    table = compile_source(text).symbols
    symbols = {(symbol.kind, symbol.name): symbol for symbol in table.definitions}
    speed = symbols["let", "speed"]
    assert (speed.unit, speed.familiar) == ("m/s", "a speed")
    assert [covered(text, span) for span in speed.references] == ["speed", "speed"]
    assert table.at(*speed.references[0][:2]) is speed
    assert len(symbols["parameter", "d"].references) == len(symbols["input", "d"].references) == 1
    assert not symbols["input", "share"].used
    assert [names[-1][0] for names in (table.units, table.functions, table.constants)] == ["km", "sqrt", "pi"]


def test_describe_unit():
    assert describe_unit("ft") == "foot: a length, 0.3048 m"
    assert describe_unit("Nm") is None
