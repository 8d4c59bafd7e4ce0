"""A finding says what goes wrong and when, in the user's spelling, and keeps its figures for the notes."""

import pytest

from tests.outside.helpers import aporia
from tests.python.helpers import command, module, reports

LOG_MEAN = """
    import math

    # aporia: input hot in [20, 80]
    # aporia: input cold in [10, 60]
    def log_mean(hot, cold):
        return hot if hot == cold else (hot - cold) / math.log(hot / cold)

    # aporia: input x in [1, 2]
    def double(x):
        return 2 * x

    # aporia: input x in [1, 2]
    def triple(x):
        return 3 * x
"""


def test_the_terminal_starts_with_the_finding_and_gives_a_clean_function_one_line(tmp_path):
    first, *rest = command("run", module(tmp_path, LOG_MEAN), "--budget", 1500).stdout.splitlines()
    assert first.startswith(
        "error[inaccurate]: result can lose all its digits (0 of 16 right) when hot is close to cold: math.log "
    )
    assert "%" not in first
    assert sum("of the points with hot - cold in [" in line for line in rest) == 1
    for name in ("double", "triple"):
        (line,) = (line for line in rest if name in line)
        assert line.endswith(f":{name}: clean: no findings; proved accurate and finite for 100%")


@pytest.mark.parametrize(
    ("expression", "blame"),
    [
        ("np.arccos(x)", "np.arccos("),
        ("np.float64(x - 2) ** 0.5", ")**0.5 is NaN"),
        ("np.power(x - 2, 0.5)", "np.power(-2, 0.5) is NaN"),
        ("special.i0(800 * x)", "besseli(0, "),
        ("np.linalg.norm([1e200 * x, x])", " * "),
    ],
)
def test_only_what_the_user_called_gets_the_users_name(tmp_path, expression, blame):
    text = f"""
        import numpy as np
        from scipy import special

        # aporia: input x in [0, 3]
        def f(x):
            return {expression}
    """
    _, (report,) = reports("run", module(tmp_path, text))
    assert blame in report["findings"][0]["blame"]


@pytest.mark.parametrize(
    ("line", "is_meant"),
    [
        ("    and result < 1", True),
        ("+ 2 * x", True),
        ("require result < 1", True),
        ("and so the result is never < 1", False),
        ("- see equation 12", False),
        ("-----", False),
    ],
)
def test_a_rule_that_goes_on_without_its_mark_is_refused(tmp_path, line, is_meant):
    text = f"# aporia: input x in [1, 2]\n# aporia: require result > 0\n# {line}\ndef f(x):\n    return x\n"
    result = aporia("check", module(tmp_path, text))
    assert (result.exit_code, "not read as a statement" in result.output) == (3 if is_meant else 0, is_meant)
