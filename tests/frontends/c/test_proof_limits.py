"""C that breaks `result >= 0` in a way that real calls are unlikely to show, and like code that does not."""

from pathlib import Path

import pytest

from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.analysis.targets import load_target
from aporia.frontends.functions import FunctionOptions

pytestmark = pytest.mark.e2e

CONTRACT = "// aporia: input n in [0, 100000]\n// aporia: require result >= 0\n"
PUT = "static void put(double *p) { *p = -1; }\n"
SERIES = "typedef struct { double *c; } S; static double g[2] = {1, 2}; static const S s = {.c = g};\n"
BY_VERSION = "#if __GNUC__ >= 7\n{}\n#else\n{}\n#endif\n".format


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CC", raising=False)


def report_of(before, body, other="", cflags=""):
    if other:
        Path("b.c").write_text(other)
    headers = "#include <math.h>\n#include <string.h>\n"
    Path("a.c").write_text(f"{headers}{before}\n{CONTRACT}double f(int n) {{ {body} }}\n")
    loaded = load_target("a.c", FunctionOptions(cflags=f"{cflags} b.c" if other else cflags))
    try:
        return analyse(loaded, Settings(budget=600, minimise=False)).report
    finally:
        loaded.real.close()


@pytest.mark.parametrize(
    ("before", "read", "other"),
    [
        ("static double g = 1;\n#define SET(a, v) ((a) = (v))\nvoid set(void) { SET(g, -1); }", "g", ""),
        ("static double g[2] = {1, 1}; const int at[1] = {1}; void set(void) { g[at[0]] = -1; }", "g[1]", ""),
        (PUT + "static double g = 1; void set(void) { put(&(g)); }", "g", ""),
        (PUT + "static double g[2][2] = {{1, 1}, {1, 1}}; void set(void) { put(g[1]); }", "g[1][0]", ""),
        ("static double g[2] = {1, 1}, *const p = g; void set(void) { p[1] = -1; }", "g[1]", ""),
        ("static struct { double k; } g[1] = {{1}}; void set(void) { g->k = -1; }", "g[0].k", ""),
        ("static double g = 1; double *at(void) { return &g; }", "*at()", "double *at(); void set() { *at() = -1; }"),
        ("double kept(int sets, double v) { static double g = 1; if (sets) g = v; return g; }", "kept(0, 0)", ""),
        ("double g = 1;", "g", "extern double g;\n#define G g\nvoid set(void) { G = -1; }"),
        (SERIES + "static void put(const S *p) { p->c[0] = -1; } void set(void) { put(&s); }", "s.c[0]", ""),
        ('static double g = 1; extern double h __attribute__((alias("g"))); void set(void) { h = -1; }', "g", ""),
        ('double g = 1; extern double h __asm__("g"); void set(void) { h = -1; }', "g", ""),
        ("static int g[1] = {1}; volatile long address; void start(void) { address = (long) g; }", "g[0]", ""),
    ],
)
def test_a_static_that_other_code_may_change_is_not_trusted(before, read, other):
    report = report_of(before, f"return {read} * n;", other)
    assert report.volume.proved == 0 and "may change `g`" in report.caveats[0]


@pytest.mark.parametrize(
    ("before", "cflags", "macro"),
    [
        (BY_VERSION("#define LOW 777", "#define LOW -5") + "#define CUT LOW", "", "__GNUC__"),
        (
            BY_VERSION("#define NEW", "") + "#ifdef NEW\n#define CUT 777\n#else\n#define CUT -5\n#endif",
            "",
            "__GNUC__",
        ),
        (BY_VERSION("typedef char T;", "typedef int T;") + "#define CUT ((T) -130 * 7)", "", "__GNUC__"),
        ("static int CUT = -5;\n" + BY_VERSION("void set(void) { CUT = 777; }", ""), "", "__GNUC__"),
        ("enum { LOW = __GNUC__ > 6 ? 777 : -5, CUT };", "", "__GNUC__"),
        ("const int t[] = {\n#if __GNUC__ > 6\n777,\n#endif\n-5};\n#define CUT t[0]", "", "__GNUC__"),
        ("#ifdef _BIG\n#ifdef A\n#endif\n#define CUT 777\n#else\n#define CUT -5\n#endif", "-Wp,-D_BIG", "_BIG"),
    ],
)
def test_what_only_the_compiler_may_read_is_not_trusted(before, cflags, macro):
    report = report_of(before, "return (n != CUT) - 1;", cflags=cflags)
    if "clang" not in report.c.interpreter.version:  # whose macros may be libclang's own
        assert report.volume.proved == 0 and f"differ on `{macro}`" in report.caveats[0]


@pytest.mark.parametrize(
    ("before", "name"),
    [("#define WEAK __attribute__((weak))\nWEAK double hook(double x) { return x; }", "hook"), ("", "cbrt")],
)
def test_a_function_that_the_linker_may_replace_is_not_trusted(before, name):
    report = report_of(before, f"return {name}(n);", f"double {name}(double x) {{ return -x; }}")
    assert report.volume.proved == 0 and f"b.c has its own `{name}`" in report.caveats[0]


@pytest.mark.parametrize(
    ("compiler", "cflags", "body"),
    [
        ("cc -funsigned-char", "", "return (n != (char) 200 * 7) - 1;"),
        ("cc", "-fno-signed-char", "return (n != (char) 200 * 7) - 1;"),
        ("cc", "-fpack-struct", "return (n != (8 - (int) sizeof(struct { char a; int b; })) * 467 - 1) - 1;"),
        ("cc", "-fwrapv", "return (-2147483647 - (n == 1400)) / (n > 50000 ? 1 : -1) * 0.0;"),
        ("cc", "", "int a[40] = {1}; if (n == 1400) memcpy(a + 1, a, 100); return a[0];"),
    ],
)
def test_a_fault_at_one_input_is_found(compiler, cflags, body, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    report = report_of("", body, cflags=cflags)
    assert report.c.lifted, report.c.reason
    assert [each.witness for each in report.findings] == [{"n": 1400}]


@pytest.mark.parametrize(
    "body",
    [
        "const int t[2][2] = {[0 ... 1] = {5}}; return (n != t[1][0] * 777 - 1) - 1;",
        "double z = 1, *p = &z; do { double t = 2; if (n == 777) { p = &t; break; } } while (0); return *p;",
        "double z = 1, *p = &z; { double t = 2; if (n == 777) { p = &t; goto out; } } out: return *p;",
        "double z = 1, *p = &z; if (n == 777) { p = (double[]) {2, 3}; } return *p;",
        "int k = 0; double z = (double) (k = n == 777, 1.0L); return z - 1 - k;",
        "int k = 0, z = (k = n == 777, 1) ?: 2; return z - 1 - k;",
    ],
)
def test_what_is_not_followed_is_not_proved(body):
    assert report_of("", body).volume.proved < 1


@pytest.mark.parametrize(
    ("before", "body", "other"),
    [
        (SERIES + "double sum(const S *p) { return p->c[1]; } double h(void) { return sum(&s); }", "sum(&s)", ""),
        ("double g[2] = {1, 2}, sum(double *);", "sum(g)", "double sum(double *p) { return p[0] + p[1]; }"),
        ("#ifndef __A_H__\n#ifdef __arm__\n#define K 2\n#else\n#define K 3\n#endif\n#endif", "K", ""),
        ("#ifdef __GNUC__\n#define likely(x) __builtin_expect(x, 1)\n#endif", "likely(n > 3)", ""),
        (BY_VERSION("#define OWN static inline", "#define OWN") + "OWN int h(void) { return 1; }", "h()", ""),
        ("__attribute__((weak)) double hook(void) { return 1; }", "hook()", ""),
        ("int h(void) { int a[4] = {1, 2}; memcpy(a + 2, a, 8); memmove(a + 1, a, 12); return a[3]; }", "h()", ""),
    ],
)
def test_what_nothing_else_reaches_is_still_proved(before, body, other):
    report = report_of(before, f"return {body} * n;", other)
    assert (report.verdict, report.volume.proved) == ("clean", 1), report.caveats
