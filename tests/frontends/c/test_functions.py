"""C functions as users write them, through the commands. `// <-` marks the line of a finding or a refusal."""

import json
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from aporia.analysis.real.loading import callers_of
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.analysis.targets import load_target
from aporia.findings.build import explain
from aporia.frontends.functions import FunctionOptions
from aporia.source.sources import ModelError

pytestmark = pytest.mark.e2e

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("assert", "math", "stdint", "stdio", "string"))
X = "// aporia: input x in [-1, 1]\n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report_of(text, **options):
    Path("a.c").write_text(HEADERS + text, encoding="utf-8")
    loaded = load_target("a.c", FunctionOptions(**options))
    try:
        return analyse(loaded, Settings(budget=500, minimise=False)).report
    finally:
        loaded.real.close()


def marked(report):
    return next(number for number, line in enumerate(report.source.split("\n"), 1) if "// <-" in line)


def aporia(*words):
    return subprocess.run([Path(sys.executable).with_name("aporia"), *words], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("signed overflow", "// aporia: input n in [0, 50000]\nint f(int n) {\nreturn n * n; // <-\n}"),
        ("outside [0, 2]", X + "double f(double x) { double t[] = {1, 2, 3};\nreturn t[(int) (2 + x)]; // <-\n}"),
        ("before it is set", X + "double f(double x) { double y; if (x > -0.5) y = x;\nreturn y; // <-\n}"),
        ("division by zero", "// aporia: input n in [0, 9]\nint f(int n) {\nreturn 9 / (n - 4); // <-\n}"),
        ("does not fit", X + "int f(double x) {\nreturn (int16_t) (x * 4e4); // <-\n}"),
        ("left unset", X + "void f(double x, double *y) { // <-\nif (x > -0.5) *y = x; }"),
        ("exited", "#include <stdlib.h>\n" + X + "double f(double x) {\nif (x > 0.5) exit(1); // <-\nreturn x; }"),
        ("SIGABRT", X + "double f(double x) {\nassert(x < 0.5); // <-\nreturn x; }"),
        ("NaN", "#define ROOT(a) sqrt(a)\n" + X + "void f(double x, double *y) {\n*y = ROOT(x); // <-\n}"),
        ("digits", "// aporia: input x in [1e-5, 1] log\nfloat f(float x) {\nreturn 1.0 - cosf(x); // <-\n}"),
    ],
)
def test_a_fault_is_found_at_its_line(words, text):
    report = report_of(text)
    assert report.c.lifted, report.c.reason
    assert [(each.origin.line, words in each.message) for each in report.findings] == [(marked(report), True)]


@pytest.mark.parametrize(
    "text",
    [
        "// aporia: input n in [0, 255]\n// aporia: require result <= 255\nint f(uint8_t n) { n += 200; return n; }",
        "// aporia: input n in [1, 9]\n// aporia: require result == 0\ndouble f(int n) { return n / 10 * 1.0; }",
        "// aporia: input x in [1, 2]\n// aporia: require result < 1\nfloat f(float x) { return sinf(x) * 0.9; }",
        "typedef struct { double m, v[2]; } B;\n// aporia: input b.m in [1, 2]\n// aporia: output out\n"
        "// aporia: require out >= 2\nint f(const B *b, double *out) { *out = 2 * b->m; return !out; }",
        "// aporia: input v[4] in [1, 2]\n// aporia: input n in [1, 4]\n// aporia: require result <= 8\n"
        "double f(const double *v, int n) { double s = 0; for (int i = 0; i < n; i++) s += v[i]; return s; }",
        "enum { OFF, ON };\n" + X + "// aporia: set mode = ON\n// aporia: require result[2] >= 1\n"
        'void f(double x, int mode, double *out) { memset(out, 0, 24); out[2] = mode + x * x; printf("%g", x); }',
        "static double sum(const double *v) { return v[0] + v[3]; } static int quiet(void) { }\n"
        + X
        + "double f(double x) { double m[2][2] = {{x}, {1, 2}}, u; (void) u; quiet();\n"
        "return sum(&m[0][0]) + sum((double *) m) + (isnan(x) ? NAN : isfinite(HUGE_VAL)); }",
        "// aporia: input n in [-3, 3]\n// aporia: output status\n// aporia: output out\n"
        "// aporia: require status != 0 or out >= 1\n"
        "int f(int n, double *out) { if (n < 0) return -1; *out = 1 + n; return 0; }",
        "// aporia: input x in [-2, -1]\ndouble f(double x) { return x < 0 ? -f(-x) : sqrt(x); }",
        "static double kept;\n" + X + "inline double f(double x) { kept = x; return kept * 2; } int main(void) { }",
    ],
)
def test_a_sound_function_is_proved(text):
    report = report_of(text)
    assert (report.verdict, report.volume.proved) == ("clean", 1), (report.c.reason, report.findings)


@pytest.mark.parametrize(
    ("rule", "lift", "codes"),
    [
        ("require out >= 1", True, []),
        ("require out >= 1", False, []),
        ("check monotone_down(out wrt x)", True, []),
        ("check monotone_down(out wrt x)", False, []),
        ("let y = 1 / out\n// aporia: check continuous(y wrt x)", True, []),
        ("check monotone_up(out wrt x)", True, ["relation-broken"]),
        ("require out >= 2", True, ["rule-violated"]),
        ("require out >= 2", False, ["rule-violated"]),
        ("require status == 0 and out >= 1", True, ["rule-violated"]),
        ("require status == 0\n// aporia: check monotone_down(out wrt x)", True, ["rule-violated"]),
    ],
)
def test_rules_do_not_apply_to_a_result_that_was_not_written(rule, lift, codes):
    contract = X + f"// aporia: output status\n// aporia: output out\n// aporia: {rule}\n"
    code = "int f(double x, double *out) { if (x < -0.5) return -1; *out = 2.5 - x; return 0; }"
    report = report_of(contract + code, lift=lift)
    assert report.c.lifted == lift, report.c.reason
    assert [each.code for each in report.findings] == codes
    assert all((each.witness["x"] < -0.5) == ("status" in rule) for each in report.findings)


def test_an_endless_loop_is_found():
    Path("a.c").write_text("// aporia: input x in [0, 1]\ndouble f(double x) { while (x != 1) x += 0.1; return x; }")
    assert "error[step-limit]" in aporia("run", "a.c", "--budget", "20", "--jobs", "1").stdout


def test_a_contract_in_an_inactive_arm_is_skipped_or_named():
    text = f"#ifdef FAST\n{X}double f(double x) {{ return x; }}\n#else\ndouble f(double x) {{ return -x; }}\n#endif\n"
    with pytest.raises(ModelError) as failure:
        report_of(text)
    assert "`#if` arm" in failure.value.diagnostics[0].message
    assert report_of(text, cflags="-DFAST").verdict == "clean"
    assert report_of(text + X + "double g(double x) { return x; }").verdict == "clean"


def test_eval_leaves_a_rule_on_an_unwritten_result_untested():
    code = "int f(double x, double *y) { if (x < 0) return 1; *y = x; return 0; }"
    Path("a.c").write_text(X + "// aporia: output y\n// aporia: require y >= 0\n" + code)
    assert "holds" in aporia("eval", "a.c", "x=1").stdout
    shown = aporia("eval", "a.c", "x=-1").stdout
    assert "y >= 0" in shown and "holds" not in shown


def test_a_written_zero_is_judged():
    text = X + "// aporia: require result[1] > 0\nint f(double x, double *y) { if (x < 0) *y = 0; return 0; }"
    for lift in (True, False):
        assert [each.witness["x"] < 0 for each in report_of(text, lift=lift).findings] == [True]


@pytest.mark.parametrize(
    ("words", "body"),
    [
        ("earlier call", "static double last;\nx += last; // <-\nlast = 0 * x;"),
        ("union", "union { float f; int i; } u;\nu.f = x; // <-\n"),
        ("reads a `double` as", "\nx = *(long *) &x; // <-\n"),
        ("long double", "\nx = (long double) x * 3; // <-\n"),
        ("goto", "again: x += 1;\nif (x < 3) goto again; // <-\n"),
        ("order that C leaves open", "double t = 1;\nx = fmax(t++, t) + x; // <-\n"),
        ("lifetime", "double *p; { double t = x; p = &t; }\n*p = 1; // <-\n"),
        ("`j0`", "\nx = j0(x); // <-\n"),
    ],
)
def test_what_is_not_modelled_is_refused_with_its_line(words, body):
    report = report_of(X + f"double f(double x) {{ {body} return x; }}")
    assert (report.verdict, report.volume.proved) == ("inconclusive", 0)
    assert words in report.c.reason and f"a.c:{marked(report)}:" in report.c.reason


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (
            "change `gain`",
            "double gain = 2; void tune(double g) { gain = g; }\n" + X + "double f(double x) { x /= gain;",
        ),
        ("its rounding", '#pragma GCC optimize("fast-math")\n' + X + "double f(double x) {"),
        (
            "`__clang__`",
            "#ifdef __clang__\n#define CUT 2\n#else\n#define CUT 3\n#endif\n"
            + X
            + "double f(double x) { x = fmin(x, CUT);",
        ),
        ("differ on `__GNUC__`", X + "double f(double x) {\n#if __GNUC__ > 4\nif (x == 0.1) x = NAN;\n#endif\n"),
    ],
)
def test_what_real_calls_cannot_show_keeps_it_from_being_proved(words, text):
    report = report_of(text + "return x; }")
    assert report.volume.proved == 0 and words in report.caveats[0]


def test_code_that_only_the_real_compiler_sees_keeps_it_from_being_proved():
    report = report_of(X + "double f(double x) {\n#ifndef __clang__\nx += 1;\n#endif\nreturn x; }")
    assert "clang" in report.c.interpreter.version or "disagrees" in report.c.reason


@pytest.mark.parametrize(("cflags", "target"), [("-O2 -ffp-contract=fast", "fma"), ("-O2 -ffast-math", "fast")])
def test_the_flags_choose_the_target(cflags, target):
    report = report_of("// aporia: input x in [1, 2]\ndouble f(double x) { return x * x + 1; }", cflags=cflags)
    assert (report.config.target, report.c.lifted, report.volume.proved) == (target, True, target == "fma")


@pytest.mark.parametrize("cflags", ["@flags", "-Wp,-DBIG"])
def test_libclang_reads_the_macros_that_the_compiler_has(cflags):
    Path("flags").write_text("-DBIG")
    report = report_of(
        X + "double f(double x) {\n#ifdef BIG\nif (x == 0.25) x = NAN;\n#endif\nreturn x; }", cflags=cflags
    )
    assert [each.witness for each in report.findings] == [{"x": 0.25}]


def test_a_call_is_followed_into_a_file_of_the_database(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/b.c").write_text("#include <math.h>\n/* é */ double g(double x) { return log(x + SHIFT); }")
    entries = [{"directory": ".", "file": each, "command": f"cc -DSHIFT=0.5 -c {each}"} for each in ("a.c", "lib/b.c")]
    (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    report = report_of("double g(double);\n" + X + "double f(double x) { return g(x); }")
    assert {report.sources.text_at(each.origin) for each in report.findings} >= {"log(x + SHIFT)"}


@pytest.mark.parametrize(
    ("words", "text", "compiler"),
    [
        ("no C compiler", "", "no-such-compiler"),
        ("--cflags -I", '#include "board.h"\n', "cc"),
        ("nothing defines `g`", "double g(double);\n#define x_ g(x)\n", "cc"),
    ],
)
def test_what_is_missing_is_named(words, text, compiler, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(ModelError, match=words):
        report_of(text + X + "double f(double x) { return x_; }")


def test_a_range_that_the_type_does_not_hold_is_a_mistake():
    with pytest.raises(ModelError, match="goes past"):
        report_of("// aporia: input n in [0, 300]\nint f(int8_t n) { return n; }")


def test_a_worker_builds_its_own_program():
    report_of(X + "double f(double x) { return 2 * x; }")
    real = pickle.loads(pickle.dumps(load_target("a.c"))).real
    assert real.outcomes([[0.25]], lambda: None)[0].values == (0.5,)
    real.close()


def test_every_command_takes_a_c_function(tmp_path):
    file = tmp_path / "a.c"
    file.write_text(
        "#include <math.h>\n// aporia: input x in [1e-6, 1e-2] log\nfloat f(float x) {\n    return expf(x) - ONE;\n}\n"
    )
    flags = "--cflags=-DONE=1"
    run = aporia("run", "a.c", flags, "--budget=300", "--archive=kept", "--json")
    assert (run.returncode, json.loads(run.stdout)["c"]["lifted"]) == (1, True)
    assert aporia("replay", "kept").returncode == 0
    assert "result" in aporia("eval", "a.c:f", "x=0.001", flags).stdout
    assert aporia("bound", "a.c", flags).returncode == 0
    file.write_text(file.read_text().replace("ONE", "1"))
    aporia("fix", "a.c", "--write")
    assert "return expm1f(x);" in file.read_text()


def test_a_repair_that_would_break_another_caller_is_caught(tmp_path):

    report_of("// aporia: input x in [1, 2]\n// aporia: set c = 1\ndouble f(double x, double c) { return x * c; }")
    loaded = load_target("a.c")
    callers = callers_of(loaded)

    def breakages(expression):
        changed = type(loaded.sources)(loaded.text.replace("x * c", expression), loaded.path)
        return [each.kind for each in callers.try_change(changed, [[1.5]], lambda: None).breakages]

    assert (breakages("c * x"), breakages("fabs(x) * c"), breakages("x")) == ([], ["value"], ["value"])
    callers.close()


PID = """typedef struct { float gain, sum, most; } pid;
// aporia: input p.gain in [0, 9]
// aporia: input p.sum in [-50, 50]
// aporia: set p.most = 1.5f
// aporia: set step = 0x1Fu
// aporia: input x in [0.1, 1]
// aporia: require abs(result) <= p.most
float f(pid *p, float x, unsigned step) {
    p->sum += x * step;
    return fmaxf(-p->most, fminf(p->gain * x + p->sum, p->most));
}"""


def test_result_is_the_returned_number_beside_a_state_that_is_updated():
    report = report_of(PID)
    assert not report.findings and report.rules[0].status == "proved"
    assert aporia("check", "a.c").returncode == 0
    assert aporia("run", "a.c", "--set", "x=0.1", "--budget", "100", "--no-cache").returncode == 0
    assert report_of(PID.replace("<= p.most", "<= 1.4")).rules[0].status == "fails"
    assert [each.status for each in report_of(PID.replace("abs(result)", "result[2]")).rules] == ["fails"]


def test_a_cross_compiler_gives_way_to_this_machines(monkeypatch):
    flags = "-mcpu=cortex-m4 -mthumb --specs=nano.specs -funsigned-char -DGAIN=2"
    entry = {"directory": ".", "file": "a.c", "command": f"no-such-eabi-gcc {flags} -c a.c"}
    Path("compile_commands.json").write_text(json.dumps([entry]))
    for compiler in ("", "cc"):
        monkeypatch.setenv("CC", compiler)
        report = report_of(X + "// aporia: require result > 400\ndouble f(double x) { return GAIN * (char) 255 + x; }")
        assert report.rules[0].status == "proved"
        assert "no-such-eabi-gcc" in report.caveats[0]


def test_the_error_that_bound_has_seen_is_at_a_float():
    Path("a.c").write_text(X + "// aporia: input n in [2, 9]\nfloat f(float x, int n) { return x / n; }")
    (result,) = json.loads(aporia("bound", "a.c", "--json").stdout)["results"]
    assert result["at"]["x"] == float(np.float32(result["at"]["x"]))


def test_a_time_limit_ends_lifting(monkeypatch):
    monkeypatch.setattr("aporia.analysis.real.loading.LEAST_STAGE_SECONDS", 0.0)
    with pytest.raises(ModelError, match="give a longer --time"):
        report_of(X + "double f(double x) { return x; }", time=1e-9)


def test_a_time_limit_ends_explaining(monkeypatch):
    Path("a.c").write_text(HEADERS + X + "double f(double x) { return sqrt(x); }")
    loaded, clock = load_target("a.c"), SimpleNamespace(monotonic=lambda: 0.0)

    def slow_explain(*arguments, **options):
        clock.monotonic = lambda: 1000.0
        return explain(*arguments, **options)

    monkeypatch.setattr("aporia.analysis.run.time", clock)
    monkeypatch.setattr("aporia.analysis.assemble.explain", slow_explain)
    try:
        report = analyse(loaded, Settings(budget=200, time=5)).report
    finally:
        loaded.real.close()
    assert not report.complete and [each.code for each in report.findings] == ["non-finite"]


def test_a_loss_of_digits_is_shown_at_an_ordinary_input():
    rule = "// aporia: check accurate(result, 1e-3)\n// aporia: input x in [-1e18, 1e18]\n"
    (huge,) = report_of(rule + "double f(double x) { return sin(M_PI * x); }").findings
    assert huge.witness["x"] % 1
    (tiny,) = report_of(rule + "double f(double x) { return (x + 1e-30) - 1e-30; }").findings
    assert 1e-307 < abs(tiny.witness["x"]) < 1e-40


@pytest.mark.parametrize(("returned", "digits"), [("float", "0 of 7"), ("double", "0 of 16")])
def test_digits_are_counted_in_the_type_of_the_result(returned, digits):
    body = f"{returned} f(float x, int n) {{ if (n > 8) return 1; return (1 - cosf(x)) * 0.1 * n; }}"
    (finding,) = report_of("// aporia: input x in [1e-5, 1] log\n// aporia: input n in [1, 9]\n" + body).findings
    assert digits in finding.message


@pytest.mark.parametrize(
    ("given", "most"),
    [
        ("set c = 0.1f\n// aporia: set p = {0, 0}", "c"),
        ("set c = 0\n// aporia: set p.most = 0.1f", "p.most"),
        ("set c = 0\n// aporia: input p.most in [0, 1]", "p.most"),
        ("set c = 0\n// aporia: input p.n in [0, 9]", "p.n"),
        ("set c = 0\n// aporia: input p[2] in [0, 9]", "p[1]"),
    ],
)
def test_a_rule_sees_the_value_that_is_passed(given, most):
    contract = f"{X}// aporia: {given}\n// aporia: require result == {most}\n"
    code = f"double f(double x, float c, S p) {{ return {most.replace('p[1]', 'p.n')}; }}"
    report = report_of("typedef struct { float most; int n; } S;\n" + contract + code)
    assert (report.verdict, report.findings) == ("clean", ())


@pytest.mark.parametrize(
    ("statement", "words"),
    [("set n = 300", "no `uint8_t` holds"), ("set n = 1.5", "no `uint8_t` holds"), ("setup start()", "runs Python")],
)
def test_a_statement_that_c_cannot_follow_is_a_mistake(statement, words):
    with pytest.raises(ModelError, match=words):
        report_of(f"{X}// aporia: {statement}\ndouble f(double x, uint8_t n) {{ return x + n; }}")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.c", f"// aporia: require result < 0\n\n{X}double f(double x) {{ return x; }}\n{X}void g(double x) {{ }}"),
        ("a.c", f"{X}double f(double x) {{\n// aporia: require result < 0\nreturn x; }}\n{X}void g(double x) {{ }}"),
        ("a.py", "# aporia: require result < 0\n\n# aporia: input x in [0, 1]\ndef f(x): return x\ndef g(): return 1"),
    ],
)
def test_a_misplaced_rule_is_named_when_its_function_is(file, text):
    Path(file).write_text(text)
    with pytest.raises(ModelError, match="directly above"):
        load_target(f"{file}:f")
    load_target(f"{file}:g").real.close()
