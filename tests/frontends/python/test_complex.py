"""Complex numbers, lifted, against the real function: on and beside the branch cuts too."""

import math
import sys

import numpy as np
import pytest

from aporia.frontends.python.guest.lifting.lifter import lift
from tests.execute.helpers import run
from tests.frontends.python.test_lifting import model_of
from tests.frontends.python.wild_functions import lifted_and_real

PRELUDE = """\
import cmath, numpy as np, scipy.special as sc
def f(x, y, n):
    z = complex(x, y)
    w = np.complex128(z)
    v = np.array([z, x, 2j * y])
"""
PARTS = (0.0, -0.0, 1.0, -1.0, 0.3, -0.8, 2.5, -7.0)
POINTS = [[x, y, 2] for x in PARTS for y in PARTS]
POINTS += [[709.5, 1.0, 1], [800.0, 0.5, 1], [-709.9, 2.0, 3], [1e200, 1e190, -1], [1e-9, 1 + 1e-9, 0]]
FUNCTIONS = "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh phase polar"
OF_PYTHON = [
    *(f"cmath.{name}(z)" for name in FUNCTIONS.split()),
    *("z + x", "x - z", "z * z", "y * z", "z / (y + 1j * x)", "x / z", "z / y", "-z", "abs(z)", "z.conjugate()"),
    *("z**2", "z**7", "z**-3", "z**0", "z**0.5", "z**-1.5", "z ** (1 - 2j)", "2**z", "complex(x**0.5)"),
    *("z == x", "bool(z)", "complex(z, z)", "cmath.sqrt(x)", "cmath.sqrt(-(x + 0j))", "1j * np.float64(x) / y"),
    *("sum([z, x, z])", "float(z)", "z < 1", "z if x > 0 else 1j"),
    "[t := 0j, [t := t * 0.5 + z for _ in range(3)]][1]",
]
UFUNCS = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh"
UFUNCS += " arctanh square reciprocal abs conj angle isfinite real imag sum mean prod var cumsum linalg.norm"
OF_NUMPY = [
    *(f"np.{name}(v)" for name in UFUNCS.split()),
    *("w * w", "x / w", "w**3", "w**-5", "w**0.5", "w**z", "v**0.5", "v**2", "v**1.5", "v * w", "v / w", "v - x"),
    *("v @ v", "np.vdot(v, v)", "v < w", "v == x", "np.where(v.imag > 0, -v, x)", "v.conj().tolist()", "abs(w)"),
    *("np.emath.sqrt(x) + 0j", "np.array([x, y]).astype(complex) ** 0.5", "np.isclose(v, 1)", "np.iscomplex(v)"),
    *("np.linalg.solve([[w, 1], [2, 3j]], v[:2])", "np.linalg.det([[w, 1], [2, 3j]])"),
    *("sc.wofz(z)", "sc.erf(z)", "sc.gamma(z)", "sc.lambertw(z)", "sc.jv(0.5, z)", "sc.hankel1(1, x)"),
]


def outcomes(lines, points):
    """The lifted numbers beside the real ones, wherever it is not refused."""
    lifted, real = lifted_and_real(f"{PRELUDE}    {lines}\n", points, lift)
    assert not isinstance(lifted, str), lifted
    runs, pairs = run(model_of(lifted), "batch", points), []
    for at, wanted in enumerate(real):
        raised = runs.errors[at].partition(":")[0] if runs.raised[at] >= 0 else ""
        if raised != "NotLifted":
            assert raised == (wanted if isinstance(wanted, str) else ""), points[at]
            pairs += [] if raised else [(points[at], runs.results[at], np.array(wanted))]
    assert sum(error.startswith("NotLifted") for error in runs.errors) < len(points) / 4
    return pairs


@pytest.mark.parametrize("expression", OF_PYTHON)
def test_each_part_is_pythons_own_down_to_the_sign_of_a_zero(expression):
    for point, got, wanted in outcomes(f"return {expression}", POINTS):
        np.testing.assert_allclose(got, wanted, rtol=1e-13 if "**" in expression else 2e-15, err_msg=str(point))
        if sys.platform == "linux" and expression != "2**z":  # a whole exponent that varies takes the general formula
            assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all(), point


@pytest.mark.parametrize("expression", OF_NUMPY)
def test_numpy_is_followed_to_the_same_side_of_each_cut(expression):
    for point, got, wanted in outcomes(f"return {expression}", POINTS[:-2]):
        size = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(got, wanted, rtol=1e-12, atol=1e-15 * size, err_msg=str(point))


@pytest.mark.parametrize(
    "lines",
    ["v.real[0] = y; return v", "r = v.real; v[0] = y; return r", "return v.astype(float)", "return np.sort(v)"],
)
def test_what_is_not_modelled_is_refused(lines):
    lifted, _ = lifted_and_real(f"{PRELUDE}    {lines}\n", [], lift)
    assert isinstance(lifted, str)


def test_a_long_loop_and_a_masked_write_hold_complex_numbers():
    lines = "t = 0\n    for k in range(40): t = t / 2 + z\n    v[v.imag < 0] *= -1\n    return t, v"
    for _, got, wanted in outcomes(lines, POINTS[:64]):
        assert got == pytest.approx(wanted, rel=1e-15) and not any(map(math.isnan, got))
