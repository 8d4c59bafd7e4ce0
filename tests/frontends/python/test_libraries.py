"""Every entry of every library's tables, lifted, against the real function.

An entry with no `example` is tried on the first few of `ARGUMENTS` that the real function takes.
"""

import contextlib
import importlib
import importlib.util
import math
import textwrap
import warnings
from collections.abc import Collection, Iterator

import numpy as np
import pytest

from aporia.frontends.python.guest.lifting import registry
from aporia.frontends.python.guest.lifting.lifter import lift
from tests.execute.helpers import run
from tests.frontends.python.test_lifting import model_of
from tests.frontends.python.wild_functions import lifted_and_real

PRELUDE = """\
import dataclasses, logging, numpy as np
log = logging.getLogger("conformance")
@dataclasses.dataclass
class Box:
    size: float
"""
VALUES = {
    "v": "np.array([x, y, x - y])",
    "a": "np.array([[x, 1.0, y], [2.0, y, 0.5], [n, 3.0, x]])",
    "row": "[x, y, 0.5]",
    "table": "{'p': x, 'q': y}",
    "group": "{1, 2}",
    "counts": "[0, 1]",
    "box": "Box(x)",
}
ARGUMENTS = [
    *("x", "x, y", "v", "v, v[::-1]", "a", "a, v", "n", "x, 3", "v > 0", "v > 0, v < 1", "v > 0, v, y", "x, y, 2"),
    *("[v, v]", "v, 1", "a, 0, 1", "a, 9", "a, (2, 3, 3)", "a, [1]", "2, x", "counts, v", "v, [0, 1], 0", "a, a"),
    *("row", "row, y", "row, 0, y", "row, row", "counts, 1", "tuple(row), y", "table", "table, 'p'", "table, table"),
    *("group", "group, 2", "group, [2, 3]", "str(x)", "'{}', x", "'', [str(x)]", "np.array(n % 2), [x, y]"),
]
MOST_TRIED = 2
POINTS = [
    *([0.3, 0.7, 1], [0.75, 0.25, 0], [2.5, 1.5, 2], [-0.6, 2.0, 4], [-2.0, -0.5, 3], [1.0, 1.0, 5], [7.25, -3.0, 1]),
    *([0.0, 0.0, 0], [-1.0, 0.0, -1], [math.inf, 2.0, 2], [-math.inf, 0.5, 1], [math.nan, 1.0, 1], [0.5, math.nan, 2]),
]


def entries():
    for package in registry.LIBRARY_NAMES:
        if importlib.util.find_spec(package):
            importlib.import_module(package)
    for library in registry.loaded().values():
        for module, table in library.tables.items():
            yield from (pytest.param(module, name, table, id=f"{module}.{name}") for name in table)


def source_of(module, lines):
    values = "".join(f"{name} = {value}\n" for name, value in VALUES.items())
    return f"import {module}\n{PRELUDE}def f(x, y, n):\n{textwrap.indent(values + lines, '    ')}\n"


def trial_of(module, call):
    """Lines that return what the call gives, and what it may have changed. None if the real function refuses it."""
    names = {}
    exec(source_of(module, f"return {call}"), names)
    found = []
    for point in POINTS[:3]:
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found.append(names["f"](*point))
    if not found:
        return None
    changed = ", ".join(
        {"group": "sorted(group)", "box": "box.size"}.get(name, name) for name in VALUES if name in call
    )
    if isinstance(found[0], Iterator | Collection) and not isinstance(found[0], np.ndarray | dict | str):
        call = f"list({call})"
    return f"return {call}, x, {changed}"


def agreements(module, lines):
    """At how many points the lifted function gives the real one's numbers. It may refuse, but not differ."""
    lifted, outcomes = lifted_and_real(source_of(module, lines), POINTS, lift)
    if isinstance(lifted, str):
        return 0
    runs, count = run(model_of(lifted), "scalar", POINTS), 0
    for at, real in enumerate(outcomes):
        raised = runs.errors[at].partition(":")[0] if runs.raised[at] >= 0 else ""
        about = f"{lines} at {POINTS[at]}"
        if raised in ("NotLifted", "ComplexResult"):
            continue
        if raised or isinstance(real, str):
            assert raised == real, about
        else:
            np.testing.assert_allclose(runs.results[at], real, rtol=1e-12, atol=1e-14, err_msg=about)
            count += 1
    return count


@pytest.mark.parametrize(("module", "name", "table"), list(entries()))
def test_an_entry_agrees_with_the_real_function(module, name, table):
    importlib.import_module(module)
    meanings = {each: meaning for each, _, meaning in registry.entries_of(module, {name: table[name]})}
    if not meanings:
        recent = "cbrt", "exp2", "fma", "sumprod", "_continuous_distns.xpx.apply_where"
        assert name in recent, "the library has no such function"
        pytest.skip("this version of the library has no such function")
    example = meanings[name].example
    if "return" in example:
        assert agreements(module, example)
        return
    trials = (trial_of(module, f"{module}.{name}({arguments})") for arguments in ([example] if example else ARGUMENTS))
    agreeing = (lines for lines in trials if lines and agreements(module, lines))
    assert [lines for _, lines in zip(range(MOST_TRIED), agreeing, strict=False)], "give it an example that is lifted"
