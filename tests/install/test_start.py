import subprocess
import sys
from pathlib import Path

import pytest

from aporia.frontends.ap.semantics.unit_names import named_unit

EXAMPLES = Path(__file__).parents[2] / "examples"

LIST_IMPORTS = """
import sys
from aporia.cli.main import build_app
build_app()(["--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
LIST_AT_EXIT = """
import atexit, sys
from aporia.cli.main import main
atexit.register(lambda: print(*sys.modules))
main()
"""


def test_help_loads_neither_the_engine_nor_its_libraries():
    modules = subprocess.run([sys.executable, "-c", LIST_IMPORTS], capture_output=True, text=True).stderr.split()
    assert "aporia.cli.commands.run" in modules
    heavy = {"numpy", "scipy", "pint", "flint", "pydantic", "rich", "textual", "pygls", "psutil", "llvmlite"}
    assert heavy.isdisjoint(modules)
    engine = {name for name in modules if name.startswith("aporia.") and not name.startswith("aporia.cli")}
    # The help shows the default settings.
    assert engine <= {
        "aporia.analysis",
        "aporia.analysis.settings",
        "aporia.errors",
        "aporia.ide",
        "aporia.garbage",
        "aporia.records",
    }


def modules_of(*words):
    """Those that a whole command loads."""
    done = subprocess.run([sys.executable, "-c", LIST_AT_EXIT, *map(str, words)], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return set(done.stdout.splitlines()[-1].split())


def within(modules, *packages):
    return {name for name in modules for package in packages if f"{name}.".startswith(f"{package}.")}


@pytest.mark.parametrize(
    ("words", "needed", "idle"),
    [
        (
            ("run", "quadratic.ap", "--no-cache"),
            "aporia.search.campaign",
            ("psutil", "numpy.ma", "aporia.repair", "aporia.frontends.python.guest.lifting"),
        ),
        (
            ("run", "heat.py", "--no-cache"),
            "aporia.search.campaign",
            ("aporia.repair", "numpy.ma", "aporia.frontends.python.guest.lifting.evaluator"),
        ),
        (("fix", "quadratic.ap"), "aporia.repair.repairs", ("psutil", "numpy.ma", "aporia.analysis.real.binding")),
        (("eval", "quadratic.ap", "b=3"), "aporia.analysis.evaluate", ("aporia.repair", "psutil")),
        (("check", "quadratic.ap"), "aporia.cli.printer", ("numpy", "flint", "psutil")),
    ],
)
def test_a_plain_command_loads_nothing_heavy_that_it_does_not_use(words, needed, idle):
    named_unit("K")  # only the first command on a machine has to ask pint
    command, file, *others = words
    modules = modules_of(command, EXAMPLES / file, *others)
    assert needed in modules
    libraries = ("scipy", "pydantic", "llvmlite", "pyopencl", "dask", "cloudpickle", "textual", "pygls")
    libraries += ("importlib.metadata",)
    own = ("aporia.scan", "aporia.archive", "aporia.bench", "aporia.ide", "aporia.render.html")
    own += ("aporia.execute.enclosure.loops",)
    assert within(modules, *libraries, *own, *idle) == set()
