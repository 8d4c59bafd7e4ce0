import subprocess
import sys

LIST_IMPORTS = """
import sys
from aporia.cli.main import build_app
build_app()(["--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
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
