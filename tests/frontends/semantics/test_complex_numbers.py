"""Complex numbers in the model language, from the text to a campaign's findings."""

import cmath

import numpy as np
import pytest

import aporia
from aporia.execute.exact.reference import ExactReference
from aporia.ir.complex_parts import COMPLEX_PARTS
from tests.execute.helpers import model_of, one_operation, run

POINTS = [0.3 + 0.7j, -2 + 0.5j, -1.5 - 3j, complex(-4, 0.0), complex(-4, -0.0), complex(0.0, 2), complex(-0.0, 2)]
VALUES = {
    **{f"{name}(z)": getattr(cmath, name) for name in ("sqrt", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"{name}(z)": getattr(cmath, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    "ln(z)": cmath.log,
    "(2 - z) / (z + complex(1, 3)) * conj(z) / 4": lambda z: (2 - z) / (z + 1 + 3j) * z.conjugate() / 4,
    "z^5 + z^-2 + z^0 + z^1.5 + 2^z": lambda z: z**5 + z**-2 + 1 + z**1.5 + 2**z,
    "complex(abs(z), arg(z))": lambda z: complex(*cmath.polar(z)),
    "sum([z, 2, -z * z] * [1, 2, 3]) + [z, 1][0]": lambda z: 2 * z + 4 - 3 * z * z,
    "if real(z) > 0 then z else imag(z)": lambda z: z if z.real > 0 else z.imag,
    "(if [1, -1] * real(z) > 0 then z else [1, 2])[1]": lambda z: z if z.real < 0 else 2,
    "(z [km] to m) / 1 [m]": lambda z: 1000 * z,
}


def findings(tmp_path, *lines):
    (path := tmp_path / "m.ap").write_text("\n".join(["model m {", *lines, "}"]))
    return aporia.run(path, budget=600).findings


@pytest.mark.parametrize("formula", VALUES)
def test_the_float_and_the_exact_value_are_on_the_side_of_a_cut_that_a_zero_says(formula):
    model = model_of("input z : complex in [-5, 5]", f"let w = {formula}")
    assert [each.name for each in (*model.inputs, *model.results)] == ["z.real", "z.imag", "w.real", "w.imag"]
    points, wanted = np.array([[z.real, z.imag] for z in POINTS]), list(map(VALUES[formula], POINTS))
    for values in (run(model, "scalar", points).results, ExactReference(model).evaluate(points).value):
        assert [complex(*row) for row in values] == pytest.approx(wanted, rel=1e-14)


@pytest.mark.parametrize("name", COMPLEX_PARTS)
def test_a_library_function_agrees_with_its_exact_value(name):
    model = one_operation(name)
    points = np.array([[0.5, z.real * 0.9, z.imag] for z in POINTS[:4]])[:, -len(model.outputs) :]
    exact = ExactReference(model).evaluate(points).value
    assert run(model, "batch", points).results == pytest.approx(exact, rel=1e-11, abs=1e-13)


def test_a_state_and_an_array_hold_complex_numbers():
    lines = ["input c[2] : complex in [-1, 1]", "state z : complex = 0", "loop 3 { advance z = z^2 + c[1] }"]
    c = 0.25 - 0.5j
    assert complex(*run(model_of(*lines), "batch", [[9, 9, c.real, c.imag]]).results[0]) == (c * c + c) ** 2 + c


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("require z > 0", "expected a real number, not a complex one"),
        ("let y = z + 1 [V]", "cannot add"),
        ("let y = exp(z)", "must be an unscaled pure number"),
        ("state s = 0; loop 2 { advance s = z }", "`s` is real, but this is complex"),
        ("let y = z; check monotone_up(y wrt z)", "needs a real number"),
    ],
)
def test_a_mistake_is_named(tmp_path, line, message):
    with pytest.raises(aporia.ModelError, match=message):
        findings(tmp_path, "input z : complex [ohm] in [1, 2]", line)


@pytest.mark.parametrize("name", ["sqrt", "ln", "atan"])
def test_a_crossed_branch_cut_is_found(tmp_path, name):
    found = findings(tmp_path, "input z : complex in [-3, 2.5]", f"let w = {name}(z)", "check continuous(w wrt z)")
    assert any(f"the complex {name} crosses its branch cut" in finding.message for finding in found)


def test_a_part_is_judged_alone_only_where_the_model_takes_it(tmp_path):
    angle, turn = "input t in [1e-7, 1e-5] log", "exp(complex(0, t)) - 1"
    assert not findings(tmp_path, angle, f"let y = {turn}")
    (finding,) = findings(tmp_path, angle, f"let y = real({turn})")
    assert "the complex subtraction cancels" in finding.message
