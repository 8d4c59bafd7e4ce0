"""Functions that are lifted around a compiled call."""

import sys
import textwrap
import types

import pytest

import aporia

HEAD = """\
import math
import numpy as np
from scipy import integrate, special
from scipy.optimize import brentq, fsolve

def f(x):
"""


def report(tmp_path, bounds, body):
    (path := tmp_path / "solved.py").write_text(HEAD + textwrap.indent(body, "    "))
    module = types.ModuleType("solved")
    exec(compile(path.read_text(), path, "exec"), vars(module))
    sys.modules["solved"] = module
    try:
        return aporia.run(module.f, ranges={"x": bounds}, budget=150)
    finally:
        del sys.modules["solved"]


@pytest.mark.parametrize(
    ("bounds", "body", "words", "line"),
    [
        (
            (1e-12, 1, "log"),
            "r = brentq(lambda t: t**3 + t - x, 0, 2)\nreturn (np.sqrt(1 + r * r) - 1) / x",
            "digits",
            8,
        ),
        (
            (1e-9, 1, "log"),
            "k = (1 - math.cos(x)) / x**2\nreturn integrate.quad(lambda t: k * t, 0, 1)[0]",
            "digits",
            7,
        ),
        ((0, 2), "w, _ = np.linalg.eigh([[1, x], [x, 1]])\nreturn np.sqrt(w)", "sqrt of a negative number", 8),
        ((-1, 2), "def g(t):\n    return math.sqrt(t + x) - 2\nreturn brentq(g, 0, 9)", "ValueError", 8),
        ((0.5, 1), "y = 2 * x\nreturn brentq(lambda t: math.tan(t) - x / 9, 1.2, 2) + y", "pole inside", 8),
        ((0.5, 2), "return integrate.quad(lambda t: t**-x, 0, 1)[0]", "quad does not converge", 7),
        ((1, 2), "return brentq(lambda t: t**9 - x, 0, 99, maxiter=3, disp=False)", "does not converge", 7),
        ((-1, 1), "return fsolve(lambda t: t * t + x, 2.0)[0]", "fsolve does not converge", 7),
    ],
)
def test_a_fault_beside_a_compiled_call_is_found_at_its_line(tmp_path, bounds, body, words, line):
    findings = report(tmp_path, bounds, body).findings
    assert [finding.origin.line for finding in findings if words in finding.message][:1] == [line], findings


@pytest.mark.parametrize(
    "body",
    [
        "r = brentq(lambda t: t**3 + t - x, 0, 2)\nreturn r, r**3 + r - x",
        "return special.airy(x)[0] / integrate.quad(lambda t: math.exp(-x * t), 0, np.inf)[0]",
        "r = brentq(math.tan, 1, 1 + x)\nreturn r if abs(math.tan(r)) < 1e-12 else x",
    ],
)
def test_a_sound_function_has_no_finding_and_is_told_what_was_not_judged(tmp_path, body):
    found = report(tmp_path, (0.7, 2), body)
    assert not found.findings and not found.python.lifted and found.volume.proved == 0
    assert "the arithmetic around it is judged, but not what" in found.caveats[1]
