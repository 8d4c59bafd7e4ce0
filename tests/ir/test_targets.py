"""The rewrites for other arithmetic: what they keep, what they change, and that real compilers stay within `fma`."""

import ctypes
import itertools
import math
import random
import subprocess
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Flag
from aporia.ir.model import Constant, Operation
from aporia.ir.targets import covering, retarget
from aporia.ir.text import from_text, to_text
from aporia.proofs.bounds import USUAL, find_bounds
from tests.execute.helpers import PRECISIONS, assert_same_runs, awkward_points, compiled, model_of, run
from tests.execute.wild_models import ARITHMETIC, tangled_model, wild_source

XY = "input x in [-4, 4]", "input y in [-4, 4]"


def result(target, point, *lines):
    return run(retarget(model_of(*lines), target), "scalar", [point]).results[0, -1]


@pytest.mark.parametrize("formula", ["x * x - y * y", "x^2 - y^2", "-(y * y) + x * x", "0 - (x * x - y * y)"])
def test_the_first_product_is_not_rounded(formula):
    lost = abs(float(Fraction(0.1) ** 2 - Fraction(0.1 * 0.1)))
    assert [abs(result(target, [0.1, 0.1], *XY, f"let z = {formula}")) for target in ("strict", "fma")] == [0, lost]


@pytest.mark.parametrize("square", ["abs(x * x)", "x * x / 1", "1 * (x * x)", "(x * x - 0)", "-(x * x / -1)"])
def test_a_product_is_fused_through_what_a_compiler_drops(square):
    lost = float(Fraction(1.2) ** 2 - Fraction(1.2 * 1.2))
    assert result("fma", [1.2, 0], *XY, f"let z = {square} - 1.2 * 1.2") == lost < 0


def test_of_two_products_the_one_that_was_computed_first_is_fused():
    assert result("fma", [1.2, 1.2], *XY, "let first = y * y", "let z = x * x - first") > 0


@pytest.mark.parametrize(
    "square",
    ["abs(x * x * 1)", "copysign(x * x, 1)", "max(x * x, x * x)", "(x * x + 0)", "x * x * (2 / 2)", "(x * x)^1"],
)
def test_no_proof_rests_on_what_a_compiler_may_drop(square):
    model = model_of("input x in [1.2, 2]", f"let z = sqrt({square} - 1.2 * 1.2)")
    box = np.array([[[1.2]], [[2.0]]])
    assert not Enclosure(retarget(model, "fma")).enclose(*box).holds[0]


def test_a_product_is_not_fused_once_a_factor_has_moved_on():
    lines = "input x in [0, 4]", "state s = x", "state t = 0"
    assert result("fma", [3], *lines, "loop 1 {", "let p = s * s", "advance s = 1", "advance t = p + x", "}") == 12


def test_fast_flushes_takes_reciprocals_and_undoes_a_compensated_sum():
    assert result("fast", [1e-160, 1e-160], *XY, "let z = x * y * 1e300") == 0
    assert result("fast", [1e-310, 0], *XY, "let z = if x == 0 then 1 else 2") == 1
    assert result("fast", [49], "input x in [1, 50]", "let z = x / x") == 49 * (1 / 49) < 1
    step = "let y = x - c", "let t = s + y", "advance c = (t - s) - y", "advance s = t"
    kahan = "input x in [0, 1]", "state c = 0", "state s = 1e16", "loop 100 {", *step, "}"
    assert [result(target, [0.5], *kahan) - 1e16 for target in ("strict", "fast")] == [50, 0]


@pytest.mark.parametrize("target", ["fma", "fast"])
@pytest.mark.parametrize("seed", range(12))
def test_a_rewritten_model_is_valid_and_runs_alike_on_every_back_end(seed, target):
    how = seed, ARITHMETIC, PRECISIONS[seed // 2 % 4]
    model = retarget(tangled_model(*how) if seed % 2 else compiled(wild_source(*how)), target)
    assert repr(from_text(to_text(model))) == repr(model)
    points = awkward_points(model, np.random.default_rng(seed), 15)
    for engine in ("batch", "native")[: 1 + (seed < 4)]:
        assert_same_runs(run(model, "scalar", points), run(model, engine, points))


def formula(rng, depth):
    if not depth or rng.random() < 0.1:
        return rng.choice(["x", "y", "x", "y", "0.1", "3.0"])
    form = rng.choice(["({} + {})", "({} - {})", "({} - {})", "({} * {})", "({} * {})", "(-({} * {}))", "({} / {})"])
    return form.format(formula(rng, depth - 1), formula(rng, depth - 1))


FORMULAS = [formula(random.Random(seed), 3) for seed in range(60)]
POINTS = np.random.default_rng(0).uniform(-4, 4, (16, 2))
POINTS[0, 1] = POINTS[0, 0]


@pytest.mark.parametrize("target", ["fma", "fast"])
def test_exact_values_are_kept(target):
    steps = [
        f"advance {'st'[at % 2]} = {text.replace('y', 's').replace('3.0', 't')}" for at, text in enumerate(FORMULAS)
    ]
    compared = 0
    for at in range(0, len(steps), 3):
        model = model_of(*XY, "state s = y", "state t = 3", "loop 2 {", *steps[at : at + 3], "}")
        strict, other = (ExactReference(each).evaluate(POINTS) for each in (model, retarget(model, target)))
        both = strict.decided & other.decided
        assert (strict.value == other.value)[both].all()
        compared += both.sum()
    assert compared > 150


def allowed_values(model, point):
    """Of a formula, with each product that the target marks either rounded or not."""
    body = covering(retarget(model, "fma")).body
    marked = [each.target for each in body if isinstance(each, Operation) and each.operator in ("fusable", "unrounded")]
    for choice in itertools.product([False, True], repeat=len(marked)):
        unrounded, values = set(itertools.compress(marked, choice)), dict(enumerate(map(Fraction, point)))
        products = {}  # before their rounding
        for each in body:
            if isinstance(each, Constant):
                values[each.target] = Fraction(each.value)
                continue
            first = each.operands[0]
            a, b = values[first], values[each.operands[-1]]
            if each.operator == "unrounded":
                values[each.target] = products.get(first, a) if each.target in unrounded else a
                continue
            if each.operator == "mul":
                products[each.target] = a * b
            if each.operator == "neg" and first in products:
                products[each.target] = -products[first]
            exact = (
                a / b if each.operator == "div" else {"add": a + b, "sub": a - b, "neg": -a}.get(each.operator, a * b)
            )
            is_exact = each.target in unrounded or each.operator == "neg"
            values[each.target] = exact if is_exact else Fraction(float(exact))
        yield float(values[model.results[-1].register])


def by_gcc(tmp_path):
    functions = [f"double f{at}(double x, double y) {{ return {text}; }}" for at, text in enumerate(FORMULAS)]
    (tmp_path / "f.c").write_text("\n".join(functions))
    subprocess.run(["gcc", "-O2", "-mfma", "-shared", "-fPIC", "f.c", "-o", "f.so"], cwd=tmp_path, check=True)
    library, signature = ctypes.CDLL(tmp_path / "f.so"), ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)
    return [[signature((f"f{at}", library))(*point) for point in POINTS] for at in range(len(FORMULAS))]


def by_opencl(_):
    import pyopencl as cl

    from aporia.execute.opencl.executor import context_of, find_device

    cases = "".join(f"case {at}: *out = {text}; break;\n" for at, text in enumerate(FORMULAS))
    source = f"""#pragma OPENCL FP_CONTRACT ON
        kernel void f(global double *points, global double *out) {{
        size_t at = get_global_id(1); double x = points[2 * at], y = points[2 * at + 1];
        out += get_global_id(0) * {len(POINTS)} + at; switch (get_global_id(0)) {{ {cases} }} }}"""
    context, values = context_of(find_device()), np.zeros((len(FORMULAS), len(POINTS)))
    queue = cl.CommandQueue(context)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (POINTS, values)]
    cl.Program(context, source).build().f(queue, values.shape, None, *buffers)
    cl.enqueue_copy(queue, values, buffers[1])
    return values.tolist()


@pytest.mark.e2e
@pytest.mark.parametrize("compiler", [by_gcc, by_opencl])
def test_a_real_compiler_gives_values_that_the_target_allows(compiler, tmp_path):
    fused = 0
    for text, values in zip(FORMULAS, compiler(tmp_path), strict=True):
        model = model_of(*XY, f"let z = 1 * {text}")
        strict = run(model, "scalar", POINTS).results[:, -1]
        for point, value, unfused in zip(POINTS, values, strict, strict=True):
            if np.isfinite(unfused):
                assert value in allowed_values(model, point), (text, point)
                fused += value != unfused
    assert fused > 30


def test_no_choice_of_fusion_breaks_a_bound():
    compared = 0
    for text in FORMULAS[:30]:
        for point in POINTS[:2].tolist():
            model = model_of(
                *(f"input {name} in [{at!r}, {at + 1e-9!r}]" for name, at in zip("xy", point, strict=True)),
                f"let z = {text}",
            )
            exact = ExactReference(model).evaluate(np.array([point]))
            (bound,) = find_bounds(retarget(model, "fma"), [model.results[-1].register], replace(USUAL, rounds=1))
            if math.isfinite(bound.absolute):
                compared += 1
                for value in allowed_values(model, point):
                    assert bound.lo <= value <= bound.hi, text
                    assert abs(value - exact.value[0, -1] - exact.remainder[0, -1]) <= bound.absolute, text
    assert compared > 45


def test_no_choice_of_fusion_breaks_a_proof():
    for text in FORMULAS[:25]:
        model, point = model_of(*XY, f"let z = {text}"), POINTS[1]
        if np.isfinite(run(model, "scalar", [point]).results).all():
            for value in set(allowed_values(model, point)):
                claim = retarget(model_of(*XY, f"let z = {text}", f"require z != {value!r}"), "fma")
                assert not Enclosure(claim).enclose(point[None], point[None]).holds[0], text


@pytest.mark.parametrize(
    ("formula", "proved"),
    [("1 - (x / 4)^2", True), ("x * x + y * y", True), ("x * y - x * y", False), ("x * x - x * x", False)],
)
def test_what_holds_for_every_choice_is_still_proved(formula, proved):
    model, box = model_of(*XY, f"let z = sqrt({formula})"), np.array([[[-4.0, -4]], [[4, 4]]])
    assert Enclosure(model).enclose(*box).holds[0]
    assert Enclosure(retarget(model, "fma")).enclose(*box).holds[0] == proved
    assert not Enclosure(retarget(model, "fast")).enclose(*box).holds[0]
    assert proved or (run(retarget(model, "fma"), "batch", POINTS).flags == Flag.NON_FINITE).any()
