"""A repair of a function must hold for all its callers, and not only within its contract."""

import random
import runpy
import signal
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import mpmath
import numpy as np
import pytest

from aporia.analysis.real.loading import callers_of
from aporia.analysis.settings import Settings
from aporia.analysis.targets import load_target
from aporia.execute.executor import keep_going
from aporia.frontends.editing import ARRAY
from aporia.frontends.python.editing import PythonEditor
from aporia.frontends.python.printing import PythonPrinter
from aporia.ir.terms import Term, apply
from aporia.repair.repairs import Repairer
from aporia.source.sources import Sources
from aporia.source.spans import Span
from tests.archive.helpers import aporia

SMALL = "# aporia: input x in [1e-12, 0.5] log\n"


def repaired(path, text):
    """The text after every rewrite, and the suggestions."""
    path.write_text(text, encoding="utf-8")
    repairer = Repairer(load_target(str(path)), Settings(backend="batch"), most_offers=1)
    steps = [step for step in repairer.one_after_another() if step.repair.kind == "rewrite"]
    return steps[-1].after.source if steps else text, [each.repair for each in repairer.suggestions]


def function_in(path, text):
    path.write_text(text, encoding="utf-8")
    return runpy.run_path(str(path))["f"]


TRIED = f"""import math
import numpy as np
SCALE, CALLS = 1.0, []
def checked(x):
    if x > 5:
        raise ValueError("in percent?")
    return x
{SMALL}def f(x, n=1, law=np.exp, is_loud=False, is_saved=False):
    if is_loud:
        print("growing")
        CALLS.append(1)
    if is_saved:
        open("saved.txt", "w").close()
    return SCALE * (law(checked(x)) - 1) * n + 0 * np.exp(x)

{SMALL}def g(x):
    return np.exp(x) - 1
"""


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    path = tmp_path_factory.mktemp("tried") / "tried.py"
    path.write_text(TRIED)
    loaded = {name: load_target(f"{path}:{name}") for name in "fg"}
    f, g = map(callers_of, loaded.values())
    with closing(f), closing(g):

        def report_on(name, old, new):
            sources = replace(loaded[name].sources, text=TRIED.replace(old, new))
            return {"f": f, "g": g}[name].try_change(sources, [[1e-9], [0.25]], keep_going)

        yield report_on


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (") * n", ")", "n=0"),
        ("SCALE * (", "(", "with SCALE = 0.0"),
        ("law(checked", "np.exp(checked", "law=<another function>"),
        ("law(checked(x))", "law(x)", "raises ValueError: in percent?"),
        ('print("growing")', "pass", "prints or warns ['growing']"),
        ("CALLS.append(1)", "pass", "a global"),
    ],
)
def test_real_calls_show_what_a_change_folds_or_loses(tried, old, new, words):
    assert words in dict(tried("f", old, new).breakages)["value"]


@pytest.mark.parametrize(
    ("new", "kind", "words"),
    [
        ("math.expm1(x)", "value", "gives"),  # a float for a NumPy number
        ("np.where(x > 0, np.expm1(x), np.exp(x) - 1)", "value", "it gives array("),
        ("np.expm1(np.abs(x))", "value", "x=-1.0"),
        ("np.exp(x / 2) * 2 * np.sinh(x / 2)", "value", "nan"),
        ("np.expm1(x) if np.all(np.isreal(x)) else x", "kind", "j)"),
        ("np.expm1(np.max(x))", "kind", "x=["),
        ("np.expm1(x) + 0 * np.isnan(np.sqrt(np.real(x)))", "warning", "invalid value"),
    ],
)
def test_real_calls_show_other_values_types_and_warnings(tried, new, kind, words):
    assert words in dict(tried("g", "return np.exp(x) - 1", f"return {new}").breakages)[kind]


def test_real_calls_accept_a_correction_and_say_what_was_tried(tried):
    report = tried("g", "return np.exp(x) - 1", "return np.expm1(x)")
    assert not report.breakages and report.calls > 300 and {"array", "complex", "float32"} <= set(report.kinds)


def test_a_flag_that_would_write_a_file_is_passed_over(tried):
    report = tried("f", "* n + 0 * np.exp(x)", "* n + np.exp(x) * 0")
    assert not report.breakages and "is_loud" in report.varied
    assert report.skipped == ("is_saved, as it would write saved.txt",) and not Path("saved.txt").exists()


@pytest.mark.parametrize(
    ("lines", "is_sole"),
    [
        ("", True),
        ("print(e, x)", True),
        ("if x < 0: raise ValueError(describe(x))", True),
        ("if flag: e = 1 + x", False),
        ("if flag: x = x / 100", False),
        ("if flag: peak = cap(e)", False),
        ("view = e[:]; view[flag] = 1", False),
        ("for x in flag: pass", False),
    ],
)
def test_a_name_is_written_out_only_if_nothing_can_change_it_on_the_way(lines, is_sole):
    text = f"import numpy as np\ndef f(x, flag):\n e = np.exp(x)\n {lines}\n return e - 1\n"
    value, use = Span(3, 6, 3, 15), Span(5, 9, 5, 14)
    assert PythonEditor(Sources(text, "f.py")).is_sole_source("e", value, use) == is_sole


def test_a_default_is_still_read_after_a_change_to_an_array(tmp_path):
    sums = "    n, s, q = len(x), 0.0, 0.0\n    for v in x:\n        s += v\n        q += v * v\n"
    body = f"{sums}    return (q - s * s / n) / (n - ddof)\n"
    text, _ = repaired(tmp_path / "m.py", f"# aporia: input x[3] in [1e8, 100000001]\ndef f(x, ddof=0):\n{body}")
    assert function_in(tmp_path / "m.py", text)([1e8 + 1, 1e8 + 2, 1e8 + 3], ddof=1) == 1


def test_a_reduction_within_another_is_written_for_lists():
    x = Term("source", text="x", unit=ARRAY)
    spread = Term("call", (apply("sub", x, Term("call", (x,), "mean")),), "sum")
    assert PythonPrinter().spell(spread) == "sum(xi - sum(x) / len(x) for xi in x)"


def test_a_norm_in_a_region_is_written_as_a_call():
    difference = apply("sub", Term("name", text="p"), Term("name", text="q"))
    assert PythonPrinter().spell(Term("call", (difference,), "norm")) == "norm(p - q)"


def test_a_nan_attribute_does_not_mean_that_the_old_code_had_no_answer(tmp_path):
    text = f"""import math
class Law:
    def __init__(self):
        self.limits = dict(tails=dict(upper=math.nan, lower=math.nan))
    {SMALL}    def entropy(self, x):
        return math.log(1 + x)
"""
    path = tmp_path / "law.py"
    path.write_text(text)
    loaded = load_target(f"{path}:Law.entropy")
    overflowing = text.replace("math.log(1 + x)", "math.log1p(x) + 0 * min(abs(x) ** 4, 1)")
    with closing(callers_of(loaded)) as callers:
        report = callers.try_change(replace(loaded.sources, text=overflowing), [[1e-9], [0.25]], keep_going)
    assert "OverflowError" in dict(report.breakages)["value"]


def test_a_library_keeps_the_sign_that_its_other_user_needs(tmp_path):
    (tmp_path / "lib.ap").write_text("fn root(b) = (-b + sqrt(b * b + 4)) / 2\n")
    for name, argument in (("a", "b"), ("b", "-b")):
        model = f'use "lib.ap"\nmodel m {{ input b in [1, 1e9] log; let y = root({argument}) }}\n'
        (tmp_path / f"{name}.ap").write_text(model)
    status, output = aporia("fix", tmp_path / "a.ap", "--write")
    assert status == 0 and "1 other model" in output
    assert aporia("run", tmp_path / "b.ap", "--budget", "400")[0] == 0


def test_a_range_that_a_flag_narrows_still_holds_in_full(tmp_path):
    (tmp_path / "m.ap").write_text("model m { input b in [-1e9, 1e9]; let y = (-b + sqrt(b * b + 4)) / 2 }")
    assert aporia("fix", tmp_path / "m.ap", "--write", "--range", "b=1,1e9")[0] == 0
    assert aporia("run", tmp_path / "m.ap", "--budget", "400")[0] == 0


def test_a_file_keeps_its_first_lines_comments_encoding_and_line_endings(tmp_path):
    top = "#!/usr/bin/env python3\n# -*- coding: latin-1 -*-\n"
    old = f"{top}{SMALL}def f(x):\n\tif x > -1: return ((1 + x) ** 2.5  # größer\n\t\t- 1)  # less one\n"
    (tmp_path / "m.py").write_bytes(old.replace("\n", "\r\n").encode("latin-1"))
    assert aporia("fix", tmp_path / "m.py", "--write")[0] == 0
    lines = (tmp_path / "m.py").read_bytes().decode("latin-1").split("\r\n")
    assert lines[:3] == [*top.splitlines(), "import math"] and not any("\n" in line for line in lines)
    assert lines[-3] == "\t# größer" and lines[-2].endswith("# less one")


GROWTH = "model m { input x in [1e-18, 1] log; let y = exp(x) - 1 }"


@pytest.mark.parametrize(
    ("test", "status", "words"),
    [
        ("'let' in text", 0, "still passes"),
        ("'expm1' not in text", 1, "never applied, because"),
        ("False", 2, "before any repair"),
    ],
)
def test_a_repair_is_kept_only_if_the_users_tests_pass(tmp_path, test, status, words):
    file = tmp_path / "m.ap"
    file.write_text(GROWTH)
    (tmp_path / "t.py").write_text(f"text = open({str(file)!r}).read(); assert {test}")
    got, output = aporia("fix", file, "--write", "--test", f'"{sys.executable}" "{tmp_path / "t.py"}"')
    assert got == status and words in output and ("expm1" in file.read_text()) == (status == 0)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["m.ap", "t.py"]


@pytest.mark.e2e
def test_a_signal_during_the_users_tests_puts_the_file_back(tmp_path):
    file = tmp_path / "m.ap"
    file.write_text(GROWTH)
    command = [Path(sys.executable).with_name("aporia"), "fix", file, "--test", f"! grep -q expm1 {file} || sleep 100"]
    with subprocess.Popen(command) as process:
        while "expm1" not in file.read_text() and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
    assert (process.returncode, file.read_text(), list(tmp_path.iterdir())) == (128 + signal.SIGTERM, GROWTH, [file])


def test_a_backup_that_was_left_behind_is_named(tmp_path):
    (tmp_path / "m.ap").write_text(GROWTH)
    (tmp_path / "m.ap.aporia-original").write_text(GROWTH)
    status, output = aporia("fix", tmp_path / "m.ap")
    assert status == 2 and "m.ap.aporia-original" in output


# Each is a value and an expression in it that cancels for a small `x`. `L` is the library.
FAULTS = [
    ("L.exp(k * x)", "{} - 1"),
    ("(1 + x) ** k", "({} - 1) / x"),
    ("1 + k * x", "L.log({})"),
    ("L.sqrt(1 + k * x)", "{} - 1"),
    ("L.cos(k * x)", "1 - {}"),
    ("L.exp(-x / k)", "(1 - {}) * GAIN"),
]
WAYS_TO_THE_VALUE = [
    "    value = {value}",
    "    value = helper(x, k)",
    "    if flag:\n        x = x / 100\n    value = {value}",
    "    value = {value}\n    if flag:\n        value = value + 2",
    "    value = {value}\n    if flag:\n        x = x * 3",
    "    if np.any(x == 0.75):\n        return x * 0\n    value = {value}",
    "    if np.any(np.real(x) > 20):\n        raise ValueError('too large')\n    value = {value}",
]
RAISING_HELPER = "    if np.any(np.real(x) < -5):\n        raise ValueError('too small')\n"


def generated(seed):
    choose = random.Random(seed).choice
    value, rest = FAULTS[seed % len(FAULTS)]
    text = f"""import math
import numpy as np
GAIN = 2.0
def helper(x, k):
{choose(["", RAISING_HELPER])}    return {value}
{SMALL}def f(x, k={choose([1, 2, 12.5])}, flag=False):
{WAYS_TO_THE_VALUE[seed % len(WAYS_TO_THE_VALUE)].format(value=value)}
    return {rest.format("value")}
"""
    return text.replace("L.", choose(["math.", "np."]))


def outcome(function, *arguments):
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except (ArithmeticError, TypeError, ValueError) as error:
        return error


def is_right(value, exact, share):
    is_real = not isinstance(exact, Exception) and mpmath.im(exact) == 0
    return is_real and isinstance(value, float) and abs(value - exact) <= share * abs(exact)


def check_a_generated_function(tmp_path, seed):
    """Whether it was repaired. mpmath says where the old function was right."""
    old_text = generated(seed)
    new_text, _ = repaired(tmp_path / "m.py", old_text)
    old, new = function_in(tmp_path / "old.py", old_text), function_in(tmp_path / "new.py", new_text)
    exact = function_in(tmp_path / "exact.py", old_text)
    library = {name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "cos")} | {"any": bool, "real": mpmath.re}
    exact.__globals__["math"] = exact.__globals__["np"] = type("Library", (), library)
    draw = random.Random(seed)
    xs = [0.0, -1.0, 0.75, 1.0, -2.0, *(draw.choice([-1, 1]) * 10 ** draw.uniform(-14, 3) for _ in range(60))]
    for k, flag, gain in [(1, False, 2.0), (3, True, 2.0), (-2.5, False, 7.0), (0.3, True, -1.0), (400, False, 2.0)]:
        for function in (old, new, exact):
            function.__globals__["GAIN"] = gain
        right = {}
        for x in xs:
            before, after = outcome(old, x, k, flag), outcome(new, x, k, flag)
            with mpmath.workprec(300):
                truth = outcome(exact, mpmath.mpf(x), mpmath.mpf(k), flag)
            if isinstance(before, ValueError) and "too" in str(before):
                assert repr(after) == repr(before), new_text
            elif is_right(before, truth, 1e-12):
                assert is_right(after, truth, 1e-9) and type(after) is type(before), (x, k, flag, new_text)
                right[x] = before
        array = np.array([x for x in right if x != 0.75])
        if isinstance(before := outcome(old, array, k, flag), np.ndarray):
            after = outcome(new, array, k, flag)
            assert after.dtype == before.dtype and np.allclose(after, before, rtol=1e-9, atol=0), new_text
    if new_text != old_text:
        with mpmath.workprec(300):
            assert is_right(new(1e-11), exact(mpmath.mpf(1e-11)), 1e-9), new_text
    return new_text != old_text


@pytest.mark.parametrize(("seed", "is_repaired"), [(0, True), (3, False), (13, True)])
def test_a_repaired_function_is_right_wherever_the_old_one_was(tmp_path, seed, is_repaired):
    assert check_a_generated_function(tmp_path, seed) == is_repaired


@pytest.mark.e2e
def test_so_are_many_more_and_half_are_repaired(tmp_path):
    repaired_ones = [seed for seed in range(42) if check_a_generated_function(tmp_path, seed)]
    assert len(repaired_ones) >= 21
