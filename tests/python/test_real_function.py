"""Proofs and verdicts are about the real function, even where the lifter's model of it is wrong."""

import functools
import linecache
import math
import textwrap
import warnings
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
import scipy
from scipy import special

import aporia
from aporia.analysis.bound import bound
from aporia.analysis.real import arms, library_bounds
from aporia.analysis.real.loading import FunctionLoader
from aporia.analysis.targets import load_target
from aporia.frontends.functions import FunctionOptions, GivenRange
from aporia.frontends.languages import MODULES
from aporia.frontends.python.guest.tensors.runs import returned_numbers
from tests.python.helpers import module, reports

run = functools.partial(aporia.run, budget=200)


def misread(source, written, running):
    """A function that runs `running` where its source says `written`, as if the lifter had got that wrong."""
    source, name, scope = textwrap.dedent(source), f"<{written} or {running}>", {"math": math, "np": np}
    linecache.cache[name] = len(source), None, source.replace("BODY", written).splitlines(keepends=True), name
    exec(compile(source.replace("BODY", running), name, "exec"), scope)
    return scope["f"]


def guarded_by(condition):
    return f"""
        def f(x, y):
            if {condition}:
                BODY
            return x + y
    """


SQUARE = {"x": (0, 1), "y": (0, 1)}


@pytest.mark.parametrize("condition", ["0.30001 < x < 0.30002", "abs(x - y * y - 0.1) < 1e-9", "x * y == 0.375"])
@pytest.mark.parametrize(
    ("written", "running", "code"), [("pass", "int('')", "raised"), ("return 1.0", "return math.nan", "non-finite")]
)
def test_a_difference_in_a_thin_arm_is_a_finding_and_nothing_is_proved(condition, written, running, code):
    report = run(misread(guarded_by(condition), written, running), ranges=SQUARE)
    assert report.volume.proved == 0 and "disagrees with the real function" in report.python.reason
    assert [each.code for each in report.findings] == [code]


def test_a_difference_at_the_very_edge_of_a_comparison_is_seen():
    f = misread("def f(x, y):\n    return 1.0 if x * 3 BODY 1 else 2.0\n", "< ", "<=")
    assert run(f, ranges=SQUARE).verdict == "inconclusive"


def test_an_edge_is_reached_in_a_range_of_many_decades():
    f = misread("def f(x):\n    return 1.0 if x * 3 BODY 6900 else 2.0\n", "< ", "<=")
    assert "disagrees" in run(f, ranges={"x": (1, 1e9, "log")}).python.reason


@pytest.mark.parametrize("condition", ["abs(x - y * y - 0.1) < 1e-9", "x * x + y * y > 2.5", "x * (1 - x) > 0.26"])
def test_an_arm_that_agrees_or_is_unreachable_is_proved(condition):
    assert run(misread(guarded_by(condition), "return 1.0", "return 1.0"), ranges=SQUARE).volume.proved == 1


# aporia: input x in [0, 1]
# aporia: require result >= 0
def never_entered(x):
    if math.gamma(x + 2) - (x + 1) * math.gamma(x + 1) > 1e-12:
        return 2.0
    return x


def test_an_arm_that_is_neither_run_nor_ruled_out_is_not_proved():
    report = run(never_entered)
    assert (report.verdict, report.volume.proved, report.volume.proved_accurate) == ("clean", 0, 0)
    assert report.rules[0].status == "held"
    assert report.sources.text_at(report.unproved[0].span).startswith("if math.gamma(x")
    assert bound(load_target(f"{__file__}:never_entered")).results[0].absolute is None


@pytest.mark.parametrize(("running", "verdict"), [("return 1.0", "clean"), ("return math.inf", "findings")])
def test_the_campaigns_own_points_serve_an_arm_that_was_missed(monkeypatch, running, verdict):
    for name, value in {"_POOL": 1, "_POOL_IF_THIN": 1, "_BOX_ROUNDS": 1, "_EDGE_STEPS": 0}.items():
        monkeypatch.setattr(arms, name, value)
    report = run(misread(guarded_by("abs(x * x - 0.2) < 0.05"), "return 1.0", running), ranges=SQUARE)
    assert report.python.lifted and (report.verdict, report.volume.proved) == (verdict, verdict == "clean")


THIN_GAP = """
    import ctypes, os

    # aporia: input x in [0, 1]
    # aporia: require result < 2
    def f(x):
        if 0.3 < x * x < 0.30001:
            return BODY
        return x
"""


@pytest.mark.parametrize(
    ("body", "status", "codes", "rule"),
    [
        ("ctypes.c_double(x * float('nan')).value", 1, ["non-finite"], "held"),
        ("ctypes.c_double(x + 2).value", 1, ["rule-violated"], "fails"),
        ("os._exit(3)", 1, ["raised"], "held"),
        ("ctypes.c_double(x).value", 10, [], "held"),
    ],
)
def test_a_thin_path_that_is_not_lifted_is_judged_by_real_calls(tmp_path, body, status, codes, rule):
    exit_code, (report,) = reports("run", module(tmp_path, THIN_GAP.replace("BODY", body)))
    assert report["python"]["lifted"] and report["rules"][0]["status"] == rule
    assert (exit_code, [each["code"] for each in report["findings"]]) == (status, codes)


def compiled(x):
    return float.fromhex(x.hex())


# aporia: allow not-lifted
def compiled_and_accepted(x):
    return float.fromhex(x.hex())


def test_a_function_that_is_not_lifted_is_clean_only_as_a_black_box_that_was_asked_for():
    ranges = {"x": (0, 1)}
    assert "accuracy was not judged" in run(compiled, ranges=ranges).verdict_reason
    assert run(compiled, ranges=ranges, lift=False).verdict == "clean"
    assert run(compiled_and_accepted, ranges=ranges).verdict == "clean"


def test_a_run_whose_only_finding_is_accepted_passes():
    def f(a, b, c):
        return math.sqrt(a * b - c * c)  # aporia: allow raised

    report = run(f, ranges=dict.fromkeys("abc", (0, 1)), max_unknown=0)
    assert report.accepted and report.volume.unknown > 0 and report.verdict == "clean"


def test_got_is_the_real_functions_value():
    f = misread("def f(x):\n    return (BODY - 1) / x\n", "math.exp(x)", "math.nextafter(math.exp(x), 2)")
    (finding,) = run(f, ranges={"x": (1e-17, 1e-3, "log")}).findings
    real = f(**finding.witness)
    assert float(finding.notes[0].split("got ")[1].split(",")[0]) == pytest.approx(real, rel=1e-9)
    assert [each.value for each in finding.values if each.name == "result"] == [real]


def test_a_warning_that_the_function_makes_an_error_raises():
    def f(x):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            return 1 / (1 + np.exp(-x))

    assert [each.code for each in run(f, ranges={"x": (-1000, 0)}, lift=False).findings] == ["raised"]


def test_a_tensor_of_one_number_is_the_result_itself():
    tensor = SimpleNamespace(ndim=0)
    assert list(returned_numbers(tensor, lambda value: value is tensor)) == ["result"]


def test_a_nan_in_a_tensor_of_a_returned_dict_is_seen():
    class Tensor:
        dtype, ndim = "float32", 0

        def tolist(self):
            return math.nan

    report = run(lambda x: {"x": x, "loss": Tensor()}, ranges={"x": (0, 1)}, lift=False)
    assert [each.subject for each in report.findings] == ["result['loss']"]


def test_nothing_is_proved_that_rests_on_a_library_function_past_its_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(library_bounds, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(library_bounds, "_known", {})

    def tail(x):
        return special.erfc(x)

    report = run(tail, ranges={"x": (1, 9)})
    assert report.volume.proved == report.volume.proved_accurate == 0 and "scipy.special.erfc" in report.caveats[0]
    assert report.python.interpreter.libraries["scipy"] == scipy.__version__
    assert run(lambda x: math.erfc(x), ranges={"x": (1, 9)}).volume.proved == 1
    # What was measured is kept, and the function is trusted far from where it failed.
    monkeypatch.delattr(library_bounds, "broken_ranges")
    library_bounds._known.clear()
    assert run(tail, ranges={"x": (-3, 0)}).volume.proved == 1


# aporia: input x in [-30, -5]
# aporia: check accurate(result, 1e-14)
def lower_tail(x):
    return special.ndtr(x)


def test_a_tight_accuracy_check_is_tested_on_the_users_own_library():
    (finding,) = run(lower_tail).findings
    with mpmath.workdps(40):
        assert abs(lower_tail(**finding.witness) / mpmath.ncdf(finding.witness["x"]) - 1) > 1e-14


@pytest.mark.parametrize(
    ("part", "verdict"), [(lambda y: SimpleNamespace(y=y), "inconclusive"), (lambda y: ("text", None), "clean")]
)
def test_numbers_that_are_returned_but_not_judged_make_a_run_inconclusive(part, verdict):
    report = run(lambda x: (x, part(2.0)), ranges={"x": (0, 1)})
    assert report.python.lifted and (report.verdict, bool(report.caveats)) == (verdict, verdict != "clean")


def test_a_thin_arm_that_never_ends_does_not_hold_up_the_search_for_arms():
    def f(x):
        while 0.3 < x * x < 0.30001:
            x = x + 0.0
        return x

    options = FunctionOptions(ranges={"x": GivenRange(0, 1)})
    loaded = FunctionLoader(MODULES, MODULES.in_hand(f), options).function()
    assert loaded.summary.lifted and "never run through" in loaded.doubts[0].reason


# aporia: input x in [1, 2]
def pair_with_a_pole(x):
    return x, math.inf if x > 1.5 else x


@pytest.mark.parametrize("lift", [True, False])
def test_a_contract_that_would_suit_one_number_is_compiled_for_all_that_are_returned(lift):
    assert [each.subject for each in run(pair_with_a_pole, lift=lift).findings] == ["result[1]"]


@pytest.mark.parametrize(
    "statements",
    [
        ["input x in [1, 2]", "require result[0] > 0"],
        ["input x in [-1, 2]", "assume x >= 1", 'require result[1] < 3 "an upper bound"'],
        ["input x in {1, 2}", "output result[2]", "require result[1] >= x"],
        ["output result[2]", "input x in [1, 2]", "let first = result[0]", "require first < x + 1"],
    ],
)
def test_statements_that_share_a_line_mean_what_they_do_apart(tmp_path, statements):
    source = f"import math\n\n# aporia: {'; '.join(statements)}\ndef f(x):\n    return math.sqrt(x), x\n"
    report = run(f"{module(tmp_path, source)}:f")
    assert (report.verdict, [rule.status for rule in report.rules]) == ("clean", ["proved"])
