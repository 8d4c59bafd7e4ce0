"""Quantities, columns and Numba. Each sample is lifted, and so compared with the real function through every arm."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from aporia.analysis.real.loading import load_functions
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.languages import MODULES
from tests.frontends.python import test_libraries as conformance
from tests.helpers import LIBRARIES_PYTHON
from tests.outside.helpers import aporia, strict_json

SAMPLES = Path(__file__).parent / "samples"
ROOT = Path(__file__).parents[2]
PACKAGES = ["astropy.units", "metpy", "numba", "pandas", "xarray"]
needs_libraries = pytest.mark.skipif(not LIBRARIES_PYTHON, reason="APORIA_LIBRARIES_PYTHON is not set")


def loaded(sample, interpreter, name=""):
    file, options = str(SAMPLES / f"with_{sample}.py"), FunctionOptions(interpreter, timeout_ms=60_000)
    host = MODULES.host(file, options)
    try:
        return {each.model.name: each for each in load_functions(MODULES, host, file, name, options)}
    finally:
        host.close()


@pytest.mark.e2e
def test_pints_quantities_go_in_and_come_out_converted():
    (mixed,) = loaded("pint", sys.executable, "mixed").values()
    assert mixed.summary.lifted
    (outcome,) = mixed.real.outcomes([[1.0, 500.0]], lambda: None)
    mixed.real.close()
    assert outcome.values == pytest.approx([1.5e6])


@pytest.mark.e2e
@needs_libraries
@pytest.mark.parametrize(
    ("sample", "name", "row", "value"),
    [
        ("astropy", "escape", [1.989e30, 696_000], 617.6),  # from the Sun, in km/s
        ("astropy", "by_trial", [10, 0], 404.8),  # astropy's own `ft` is a femtotonne
        ("metpy", "potential", [1000, 20], 293.15),
    ],
)
def test_an_input_has_its_declared_size(sample, name, row, value):
    function = loaded(sample, LIBRARIES_PYTHON, name)[name].real
    (outcome,) = function.outcomes([row], lambda: None)
    function.close()
    assert outcome.values == pytest.approx([value], rel=1e-3)


@pytest.mark.e2e
@needs_libraries
@pytest.mark.parametrize("returned", ["a - b", "a"])
def test_astropys_celsius_is_not_taken_for_kelvin(tmp_path, returned):
    """astropy gives a difference and a temperature the same unit, so either conversion could prove a false rule."""
    file = tmp_path / "warming.py"
    file.write_text(f"""import astropy.units as u
# aporia: input a : degC in [20, 30]
# aporia: input b : degC in [0, 10]
# aporia: output result : K
# aporia: require result > 100
def warming(a: u.Quantity, b: u.Quantity):
    return {returned}
""")
    result = aporia("run", file, "--interpreter", LIBRARIES_PYTHON, "--budget", 100)
    assert result.exit_code == 3
    assert "returned a quantity in deg_C for result, which is in K" in " ".join(result.output.split())


@pytest.mark.e2e
@needs_libraries
@pytest.mark.parametrize("sample", ["pint", "astropy", "metpy", "columns", "numba"])
def test_every_sample_is_lifted_and_only_a_dropped_scale_is_a_mistake(sample):
    functions = loaded(sample, LIBRARIES_PYTHON)
    assert {name: each.summary.reason for name, each in functions.items()} == dict.fromkeys(functions)
    assert [name for name, each in functions.items() if each.mistakes] == [
        name for name in functions if name == "dropped"
    ]


@pytest.mark.e2e
@needs_libraries
@pytest.mark.parametrize(
    ("target", "codes", "arithmetic"),
    [("no_domain_error", {"non-finite"}, "strict"), ("divides", {"raised"}, "strict"), ("fast", set(), "fast")],
)
def test_numbas_own_meaning_is_judged(target, codes, arithmetic):
    flags = "--interpreter", LIBRARIES_PYTHON, "--json", "--budget", 300
    report = strict_json(aporia("run", f"{SAMPLES / 'with_numba.py'}:{target}", *flags).stdout)
    assert {each["code"] for each in report["findings"]} == codes and report["config"]["target"] == arithmetic


@pytest.mark.e2e
@needs_libraries
@pytest.mark.parametrize("change", ["kernel.GAIN = 1.0", "kernel.TABLE[0] = 1.0"])
def test_a_global_that_numba_froze_before_another_module_changed_it_is_not_followed(tmp_path, change):
    (tmp_path / "kernel.py").write_text("""import numba, numpy
GAIN = 1.0
TABLE = numpy.ones(2)
@numba.njit("float64(float64)")
def scaled(x):
    return GAIN * TABLE[0] * x
""")
    (file := tmp_path / "user.py").write_text(f"""import kernel
{change}
# aporia: input x in [1, 2]
def f(x):
    return kernel.scaled(x)
""")
    report = strict_json(aporia("run", file, "--interpreter", LIBRARIES_PYTHON, "--json", "--budget", 50).stdout)
    assert "Numba keeps the value" in report["python"]["reason"]


_GUEST = f"""
import importlib, json, sys
sys.path[:0] = [{str(ROOT)!r}, {str(ROOT / "aporia/frontends/python/guest")!r}]
from lifting.lifter import lift
from lifting import registry
for package in {PACKAGES}:
    importlib.import_module(package)
"""
_LISTING = f"""
print(json.dumps([
    (module, meaning.example)
    for name, library in registry.loaded().items() if name in {[each.partition(".")[0] for each in PACKAGES]}
    for module, table in library.tables.items() for meaning in table.values()
]))
"""
_TRYING = """
from tests.frontends.python.wild_functions import lifted_and_real
sources, points = json.load(sys.stdin)
print(json.dumps({source: lifted_and_real(source, points, lift) for source in sources}))
"""


@pytest.mark.e2e
@needs_libraries
def test_the_entries_for_the_users_libraries_agree_with_the_real_functions(monkeypatch):
    def in_their_python(script, given=None):
        command = [LIBRARIES_PYTHON, "-c", _GUEST + script]
        return json.loads(subprocess.run(command, input=json.dumps(given), capture_output=True, text=True).stdout)

    examples = in_their_python(_LISTING)
    trials = in_their_python(_TRYING, [[conformance.source_of(*each) for each in examples], conformance.POINTS])
    monkeypatch.setattr(conformance, "lifted_and_real", lambda source, *_: trials[source])
    assert len(examples) > len(PACKAGES)
    assert [each for each in examples if not conformance.agreements(*each)] == []


@pytest.mark.e2e
@needs_libraries
def test_a_scan_holds_a_logarithmic_quantity_fixed(tmp_path):
    file = tmp_path / "fading.py"
    file.write_text('''import astropy.units as u
def faded(magnitude, share):
    """
    >>> faded(20 * u.ABmag, 0.5)
    """
    return magnitude.value * share
''')
    result = aporia("scan", file, "--interpreter", LIBRARIES_PYTHON, "--jobs", 1)
    assert "share in [" in result.output and "magnitude in [" not in result.output
