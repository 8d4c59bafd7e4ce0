"""What needs no compiler: contracts in comments, flags, and printing."""

import pytest

from aporia.analysis.targets import check_targets
from aporia.frontends.c.comments import CText
from aporia.frontends.c.compiler import command_of
from aporia.frontends.c.printing import CPrinter
from aporia.frontends.contracts import contracts_in
from aporia.frontends.printing import Strength
from aporia.ir.terms import apply, name, number


def messages(tmp_path, text, file="a.c"):
    (tmp_path / file).write_text(text)
    (checked,) = check_targets([tmp_path / file])
    return [each.message for each in checked.diagnostics]


@pytest.mark.parametrize(
    "text",
    [
        "// aporia: input x in [0, 1]\ndouble f(double x) { return x; }",
        "/* aporia: input x in [0, 1] */\nstatic inline\ndouble\nf(const double x /* m */, double *out)\n{ }",
        "/**\n * Halves.\n *\n * aporia: input x in [0, 1]\n */\n__attribute__((pure)) double f(double x) {",
        "\ufeff// aporia: input x[2] in [0, 1]\r\nfloat f(const float x[2]) { not even C",
        "// aporia: input x in [0, 1]\ndouble f(x) double x; { return x; }",
        'char *s = "// aporia: nonsense";',
    ],
)
def test_a_contract_is_read_without_a_compiler(text, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert messages(tmp_path, text) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// aporia: input y in [0, 1]\ndouble f(double x) {}", "`f` has no parameter `y`"),
        ("// aporia: input x in [0, 1]\ndouble f(double x, const double *v) {}", "`v` has no range"),
        ("// aporia: input x in [0, 1]\ndouble f(double x);", "directly above a function"),
        ("// aporia: input x in [0, 1]\n\ndouble f(double x) {}", "directly above a function"),
    ],
)
def test_a_mistake_in_a_contract_is_named(text, message, tmp_path):
    assert any(message in each for each in messages(tmp_path, text))


@pytest.mark.parametrize(("file", "language"), [("a.cpp", "C++"), ("a.F90", "Fortran")])
def test_other_compiled_languages_get_one_sentence(file, language, tmp_path):
    (message,) = messages(tmp_path, "program a; end", file)
    assert language in message and "outside code" in message


def test_a_function_ends_at_its_own_brace():
    assert CText('int f(void) {\n if (1) { puts("}"); }\n}\nint g;').lines_of(1) == range(1, 4)


def test_flags_are_sorted_and_their_paths_made_absolute(tmp_path):
    (tmp_path / "inc").mkdir()
    command = command_of(["-I", "inc", "-D", "N=2", "-Wall", "-c", "b.c", "-o", "b.o", "-lgsl"], str(tmp_path))
    assert command.flags == (f"-I{tmp_path / 'inc'}", "-DN=2")
    assert (command.linking, command.files) == (("-lgsl",), (str(tmp_path.resolve() / "b.c"),))


def test_a_term_is_printed_in_the_type_of_its_place():
    term = apply("div", apply("ln", apply("pow", name("x"), number(3))), apply("neg", number(2)))
    assert CPrinter("f").spell(term) == "logf(powf(x, 3.0f)) / (-2.0f)"
    assert CPrinter().spell(term) == "log(pow(x, 3)) / (-2)"


@pytest.mark.parametrize(
    ("text", "strength"),
    [
        ("f(a + b)", Strength.ATOM),
        ("p->x", Strength.ATOM),
        ("1e-3", Strength.ATOM),
        ("-x", Strength.UNARY),
        ("(double) n", Strength.UNARY),
        ("(a + b) * c", Strength.PRODUCT),
        ("a * b - c", Strength.SUM),
        ("a ? b : c", Strength.LOOSEST),
        ("n >> 1", Strength.LOOSEST),
    ],
)
def test_copied_text_keeps_its_brackets(text, strength):
    assert CPrinter().binding_of(text) == strength


RULE, INPUT, CODE = "require result < 0.5", "// aporia: input x in [0, 1]\n", "\ndouble f(double x) { return x; }"


@pytest.mark.parametrize(
    "form",
    ["/// aporia: {}", "//! aporia: {}", "/*! aporia: {} */", "/** aporia: {} **/"]
    + [f"/*\n{lead}aporia: {{}}\n*/" for lead in ("", " ", "\t", "*")],
)
def test_a_rule_is_read_in_each_style_of_comment(form):
    text = INPUT + form.format(RULE) + CODE
    (contract,) = contracts_in(CText(text)).contracts
    (line,) = (each for each in contract.lines if each.strip() == RULE)
    assert not contract.diagnostics()
    assert line.index(RULE) == text.split("\n")[contract.top + contract.lines.index(line) - 1].index(RULE)


@pytest.mark.parametrize(
    "form", ["// Aporia: {}", "/** @brief aporia: {} */", "// aporia: require result < 2 // aporia: {}"]
)
def test_a_rule_that_is_not_read_is_named(form, tmp_path):
    (message,) = messages(tmp_path, INPUT + form.format(RULE) + CODE)
    assert "not read as a statement" in message
