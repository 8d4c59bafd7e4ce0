"""The OpenCL back end, on whatever device there is: PoCL, in CI. A kernel takes about a second to build."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import mpmath
import numpy as np
import pytest

import aporia
from aporia.evidence.instrument import instrument
from aporia.execute.backends import BackendUnavailable, build_executor
from aporia.execute.executor import Cancelled, Flag
from aporia.execute.opencl.kernel import C_TABLE
from aporia.ir.model import Operation
from aporia.ir.operators import LIBRARY, OPERATORS
from tests.execute.helpers import (
    PRECISIONS,
    assert_same_runs,
    awkward_numbers,
    awkward_points,
    compiled,
    model_of,
    one_operation,
    run,
)
from tests.execute.oracle import FUNCTIONS
from tests.execute.wild_models import NUMERIC, tangled_model, wild_source

on_a_device = pytest.mark.e2e
CORRECTLY_ROUNDED = [name for name in NUMERIC if name not in LIBRARY]
# The OpenCL C specification's bounds for double precision, in units in the last place. It has none for lgamma.
ULPS = {
    2: "cbrt log1p",
    3: "exp exp2 expm1 ln log2 log10",
    4: "acos acosh asin asinh cos cosh hypot sin sinh",
    5: "atan atanh tan tanh",
    6: "atan2",
    16: "erf erfc gamma pow",
}
COMPOSED = "normcdf", "factorial"


def side_by_side(names, precision="f64"):
    """One model with a result for each operation, so that one kernel tests them all."""
    model = one_operation("fma", precision)
    body = [Operation(3 + at, name, (0, 1, 2)[: OPERATORS[name].arity], model.span) for at, name in enumerate(names)]
    results = [replace(model.results[0], register=each.target) for each in body]
    return replace(model, body=tuple(body), results=tuple(results), units=("",) * (3 + len(body)))


def test_every_operation_but_those_of_scipy_has_its_c():
    of_scipy = {name for name, library in LIBRARY.items() if library.needs_python}
    assert OPERATORS.keys() - C_TABLE.keys() == of_scipy - {*COMPOSED}


@on_a_device
@pytest.mark.parametrize("precision", PRECISIONS)
def test_an_operation_outside_the_library_has_the_scalar_bits(precision):
    rng, model = np.random.default_rng(1), side_by_side([*CORRECTLY_ROUNDED, "flush"], precision)
    points = awkward_numbers(precision, rng, 3000).reshape(-1, 3)
    points[rng.random(points.shape) < 0.03] = np.nan
    assert_same_runs(run(model, "scalar", points), run(model, "opencl", points))


@on_a_device
def test_the_library_is_within_the_bounds_of_the_specification():
    bounds = {name: ulps for ulps, names in ULPS.items() for name in names.split()}
    assert {*bounds, *COMPOSED, "lgamma"} == C_TABLE.keys() & LIBRARY.keys()
    points = awkward_numbers("f64", np.random.default_rng(2), 900).reshape(-1, 3)
    points = points[((np.abs(points) < 1e18) & (points != 0))[:, :2].all(axis=1)]
    host, device = (run(side_by_side(list(bounds)), engine, points).results for engine in ("scalar", "opencl"))
    # PoCL's exp, sinh and cosh give up just short of the largest float.
    assert (np.isfinite(host) == np.isfinite(device))[~(np.abs(host) > 1e308)].all()
    with mpmath.workprec(200):
        for (row, column), value in np.ndenumerate(device):
            if np.isfinite(value):
                name = list(bounds)[column]
                exact = FUNCTIONS[name](*map(mpmath.mpf, points[row, : OPERATORS[name].arity]))
                assert abs(value - exact) <= bounds[name] * np.spacing(abs(float(exact))), (name, points[row])


@on_a_device
@pytest.mark.parametrize("seed", range(16))
def test_generated_models_run_as_on_the_scalar_interpreter(seed):
    how = seed, CORRECTLY_ROUNDED, PRECISIONS[seed // 2 % 4] if seed >= 8 else "f64"
    model = tangled_model(*how) if seed % 2 else instrument(compiled(wild_source(*how))).model
    points = awkward_points(model, np.random.default_rng(seed), 50)
    assert_same_runs(run(model, "scalar", points, 5), run(model, "opencl", points, 5), seed)


@on_a_device
def test_the_functions_without_a_bound_are_close_to_the_host():
    model, points = side_by_side([*COMPOSED, "lgamma"]), np.random.default_rng(3).uniform(-9, 30, (200, 3))
    assert run(model, "opencl", points).results == pytest.approx(run(model, "scalar", points).results, rel=1e-11, abs=0)


ENDLESS = "input x in [1, 2]", "state s = x", "loop 3e6 until s < 0 { advance s = s + 1 / s }"


@on_a_device
def test_a_run_is_cut_short_where_the_host_cuts_it():
    model = model_of(*ENDLESS)
    runs = run(model, "opencl", [[1.5]])
    assert runs.flags[0] == Flag.STEP_LIMIT
    assert_same_runs(run(model, "native", [[1.5]]), runs)


@on_a_device
def test_a_long_launch_can_be_cancelled():
    deadline = np.inf

    def checkpoint():
        if time.monotonic() > deadline:
            raise Cancelled

    executor = build_executor(model_of(*ENDLESS), "opencl", checkpoint)
    executor.execute(np.ones((1, 1)))
    deadline = time.monotonic() + 0.1
    with pytest.raises(Cancelled):
        executor.execute(np.ones((60_000, 1)))  # some ten minutes of work, which is past the test's time limit


@on_a_device
def test_what_cannot_run_is_refused_with_its_cause(monkeypatch):
    from aporia.execute.opencl import executor

    plain = model_of("input x in [0, 1]", "let y = x + 1")
    with pytest.raises(BackendUnavailable, match=r"no OpenCL device has 'abacus' in its name; the devices are: \w"):
        build_executor(plain, "opencl", device="abacus")
    with pytest.raises(BackendUnavailable, match="OpenCL has no besselj"):
        build_executor(model_of("input x in [0, 1]", "let y = besselj(0, x)"), "opencl")
    monkeypatch.setattr(executor, "kernel_source", lambda plan: "kernel void run() { nonsense; }")
    with pytest.raises(BackendUnavailable, match=r"could not build this model \(.*nonsense"):
        build_executor(plain, "opencl")
    monkeypatch.setattr(executor, "find_device", lambda _: type("Device", (), {"name": "Old", "double_fp_config": 0}))
    with pytest.raises(BackendUnavailable, match="Old has no f64"):
        build_executor(plain, "opencl")


CHORD = "model m {\n input top in [1, 10]\n input b in [0, 10]\n assume b <= top\n let y = sqrt(top * top - b * b)\n}"


@on_a_device
def test_the_target_sets_what_the_device_does_and_an_archive_names_it(tmp_path, aporia_command):
    (tmp_path / "m.ap").write_text(CHORD)
    strict = aporia.run(tmp_path / "m.ap", backend="opencl", budget=1000)
    assert (strict.verdict, strict.config.backend) == ("clean", "opencl") and strict.config.device
    assert aporia_command("run", "m.ap", "--backend=opencl", "--target=fma", "--archive=kept").returncode == 1
    kept = json.loads((tmp_path / "kept" / "report.json").read_text())
    assert kept["config"]["device"] == strict.config.device and "only under fma" in kept["findings"][0]["message"]
    assert "bit for bit" in aporia_command("replay", "kept").stdout


@on_a_device
def test_a_failure_that_the_host_does_not_have_says_so(monkeypatch):
    monkeypatch.setitem(C_TABLE, "exp", "{0} > 0.5 ? NAN : exp({0})")
    report = aporia.run("model m {\n input x in [0, 1]\n let y = exp(x)\n}", backend="opencl", budget=500)
    (finding,) = report.findings
    assert finding.message.startswith("only on the device: y is NaN") and finding.culprit == "unknown"
    assert report.volume.proved == 0


@on_a_device
def test_without_a_driver_the_cause_is_named(tmp_path, aporia_command, monkeypatch):
    (tmp_path / "m.ap").write_text(CHORD)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "there is no OpenCL device" in aporia_command("run", "m.ap", "--backend=opencl").stderr


@pytest.fixture
def aporia_command(tmp_path):
    command = Path(sys.executable).with_name("aporia")
    return lambda *words: subprocess.run([command, *words], cwd=tmp_path, capture_output=True, text=True)
