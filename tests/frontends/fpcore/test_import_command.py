import pytest
from typer.testing import CliRunner

from aporia.analysis.load import load
from aporia.cli.main import build_app
from tests.frontends.fpcore.helpers import translation

GOOD = '; a comment\n(FPCore (x)\n\t:name "Débit \\"net\\""\n\t:cite (someone-2020)\n\t:pre (<= 1 x 2)\n\t(sqrt x))'


@pytest.fixture
def import_(tmp_path):
    def invoke(content, *flags):
        source = tmp_path / "in.fpcore"
        source.write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(build_app(), ["import", str(source), "--out", str(tmp_path / "out"), *flags])

    return invoke


def written(tmp_path):
    return sorted(path.name for path in (tmp_path / "out").iterdir())


def test_the_rest_is_written_when_one_benchmark_is_skipped(import_, tmp_path):
    result = import_('(FPCore (x) :name "open" (+ x 1))' + GOOD)
    assert result.exit_code == 0
    assert "skipped open: no finite range for x; give --range x=LO,HI" in result.stdout
    assert "imported 1 of 2" in result.stdout
    loaded = load(tmp_path / "out" / "debit_net.ap")
    assert loaded.model.title == 'Débit "net"'
    assert "someone-2020" in loaded.text


def test_range_flags(import_, tmp_path):
    assert import_("(FPCore f (a* b) (+ a* b))", "--range", "a*=1,2", "--default-range", "-5,5").exit_code == 0
    assert [(spec.lo, spec.hi) for spec in load(tmp_path / "out" / "f.ap").model.inputs] == [(1, 2), (-5, 5)]


def test_a_file_saved_on_windows_gives_the_same_model(import_, tmp_path):
    import_(GOOD)
    assert import_("\ufeff" + GOOD.replace("\n", "\r\n")).exit_code == 0
    assert written(tmp_path) == ["debit_net.ap"]


def test_file_names_are_safe_and_unique(import_, tmp_path):
    names = ["../../up", "Same", "same", "CON", "3 body", "模型", "model", "x" * 400]
    assert import_("".join(f'(FPCore () :name "{name}" 1)' for name in names)).exit_code == 0
    stems = ["con_", "model_", "same", "same_2", "up", "v", "v3_body", "x" * 60]
    assert written(tmp_path) == [f"{stem}.ap" for stem in stems]


def test_an_edited_model_is_kept_unless_forced(import_, tmp_path):
    import_(GOOD)
    edited = tmp_path / "out" / "debit_net.ap"
    edited.write_text("my edits")
    assert "kept debit_net.ap" in import_(GOOD).stdout
    assert (edited.read_text(), written(tmp_path)) == ("my edits", ["debit_net.ap", "debit_net_2.ap"])
    import_(GOOD, "--force")
    assert load(edited).model.name == "debit_net"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no FPCore"),
        (b"\xff\xfe(\x00", "not UTF-8"),
        ("(FPCore (x)\n (+ x 1)", "line 1: this '(' is never closed"),
        ("(FPCore (x)\n (+ x 1])", "line 2: ']' closes the '('"),
        ('(FPCore (x) :name "open\n x)', "string is never closed"),
        ("model m { }", "expected (FPCore"),
        pytest.param("(" * 100_000, "nest more than", id="deep"),
        pytest.param(" " * 3_000_000, "split it", id="huge"),
        ("(FPCore (x) x)", "imported 0 of 1"),
    ],
)
def test_an_unusable_file(import_, content, cause):
    result = import_(content)
    assert (result.exit_code, cause in result.output) == (3, True)


@pytest.mark.parametrize(
    "flags",
    ["--default-range 0,5,1,5", "--default-range 2,1", "--default-range 0,inf", "--range 1,2", "--range q=1,2"],
)
def test_a_bad_range_is_a_usage_error(import_, flags):
    assert import_(GOOD, *flags.split()).exit_code == 2


DOUBLING = "(FPCore f0 (x) x)" + "".join(f"(FPCore f{n + 1} (x) (+ (f{n} x) (f{n} x)))" for n in range(40))


@pytest.mark.parametrize(
    ("fpcore", "reason"),
    [
        ("(FPCore (x) :precision binary80 x)", "binary80"),
        ("(FPCore (x) :round toZero x)", "rounds toZero"),
        ("(FPCore (x) (while TRUE ([x x x]) x))", "never ends"),
        ("(FPCore (x) (remainder x 2))", "no operation `remainder`"),
        ("(FPCore f (x) (f x))", "no operation `f`"),
        ("(FPCore (x) (+ x z))", "z is not defined"),
        ("(FPCore (x) (if x 1 2))", "where a condition is needed"),
        ("(FPCore (x) (< x 1))", "result is a condition"),
        ("(FPCore (x) (let (x 1) x))", "malformed"),
        ("(FPCore (x) :pre (<= 2 x 1) x)", "admits no value of x"),
        ("(FPCore (x) :pre (> x 50) x)", "in the range given"),
        pytest.param(DOUBLING, "expand", id="doubling calls"),
    ],
)
def test_what_cannot_be_expressed_is_skipped_with_the_reason(fpcore, reason):
    assert reason in translation(fpcore, default=(0, 1)).skipped


def test_the_deepest_nesting_that_is_read_can_be_translated():
    assert translation("(FPCore (x) " + "(if (< x 1) 1 " * 147 + "x" + ")" * 148, default=(0, 2)).source
