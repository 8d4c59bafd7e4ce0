"""`aporia scan`."""

import shlex
import sys
from pathlib import Path

import pytest

from aporia.frontends.ap.printing import spell
from aporia.ir.terms import apply, name, number, opposite
from aporia.repair.algebra.identities import parse
from tests.outside.helpers import aporia
from tests.python.helpers import command, module, reports, rerun

PACKAGE = '''
    import math

    def _gain(x):
        return math.sqrt(1 + x) - 1

    def gain(x):
        """
        >>> gain(1e-12)
        """
        return _gain(x)

    def double_gain(x, *, mode):
        """
        >>> import os; os.remove("needs not be run")
        >>> small = 2e-12
        >>> round(double_gain(small, mode="twice"), 3)
        """
        return 2 * gain(x)

    def tension(T, Tc, n=1):
        """
        >>> tension(300.0, Tc=647.0, n=2)
        """
        if T >= Tc:
            raise ValueError("above the critical point")
        return n * (Tc - T)

    def pole(a, b):
        """
        >>> pole(0.3, 0.7)
        """
        return 1 / (a * b - 0.1)

    def area(r):
        """
        >>> area(2.0)
        """
        return math.pi * r * r

    def spelt(x):
        """
        >>> spelt(2.0)
        """
        return float.fromhex(x.hex())

    def undocumented(x):
        return math.log(x)
'''


@pytest.fixture
def package(tmp_path):
    module(tmp_path, "", "pack/__init__.py")
    module(tmp_path, "import absent", "pack/optional.py")
    module(tmp_path, "raise SystemExit('never imported')", "pack/tests/test_it.py")
    return module(tmp_path, PACKAGE, "pack/core.py")


def test_rounding_is_a_finding_once_and_the_rest_are_preconditions(package):
    status, found = reports("scan", "pack", "--jobs", 1, budget=400)

    by_name = {report["model"]: report for report in found}
    assert {name: len(report["findings"]) for name, report in by_name.items() if report["findings"]} == {"gain": 1}
    assert "also met through pack.core:double_gain" in by_name["gain"]["findings"][0]["notes"]
    assert (status, by_name["double_gain"]["verdict"]) == (1, "inconclusive")
    assert by_name["double_gain"]["python"]["arguments"] == {"mode": "twice"}
    assert [each["assume"] for each in by_name["tension"]["preconditions"]] == ["T < Tc"]
    assert [each["code"] for each in by_name["pole"]["preconditions"]] == ["raised"]
    assert [(each["lo"], each["hi"]) for each in by_name["area"]["inputs"]] == [(0.2, 20)]
    assert float(rerun(by_name["gain"]["findings"][0]["reproduce"])) < 1e-11


def test_the_summary_the_pages_and_the_contracts_that_are_written(package):
    package.write_bytes(package.read_bytes().replace(b"\n", b"\r\n"))
    result = command("scan", "pack", "--jobs", 2, "--budget", 400, "--html", "out/scan.html", "--write")

    first, *_, last = result.stdout.splitlines()
    assert (first, "No module named 'absent'" in result.stdout) == ("pack.core:gain", True)
    counts = "2 proved finite, 2 clean, 2 with findings, 1 black box, 0 not lifted, 0 no example"
    assert last == f"1 finding in 7 functions: {counts}"
    assert 'href="scan-gain.html"' in Path("out/scan.html").read_text() and Path("out/scan-gain.html").exists()
    assert "pack.core:area: r in [0.2, 20]: proved finite" in result.stdout and "pack.core:_gain" in result.stdout
    contract = ["input T in [200, 450]", "input Tc in [430, 980]", "input n : count in [1, 8]", "assume T < Tc"]
    assert "".join(f"# aporia: {line}\r\n" for line in contract) + "def tension(" in package.read_bytes().decode()
    assert aporia("check", package).exit_code == reports("run", f"{package}:tension")[0] == 0


def test_arguments_come_from_recorded_calls(package):
    module(
        Path(), "from pack.core import undocumented\nundocumented(2)\nundocumented(0.5)\nundocumented(5e4)", "use.py"
    )
    calls = shlex.join([Path(sys.executable).name, "use.py"])
    status, (report,) = reports("scan", "pack.core:undocumented", "--calls", calls, "--jobs", 1)
    assert (status, report["inputs"][0]["lo"], report["inputs"][0]["hi"]) == (0, 0.25, 1e5)


def test_nothing_to_scan_is_not_clean(package):
    assert command("scan", "absent", "--jobs", 1).exit_code == 3
    assert command("scan", "pack.core:spelt", "--jobs", 1).exit_code == 10


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (apply("eq", name("k"), number(1)), "k != 1"),
        (apply("or", apply("and", parse("a > 1"), parse("a < 2")), parse("b < a")), "(a <= 1 or a >= 2) and b >= a"),
        (parse("(a if a > 1 else b) > 3"), "(if a > 1 then a else b) <= 3"),
    ],
)
def test_a_condition_is_negated(condition, expected):
    assert spell(opposite(condition)) == expected


SORTED = {
    # Each has its example, its body, and whether it is a finding rather than a precondition.
    "misspelt": (1000.0, "return 64 / x if x < 2300 else 0.316 / X**0.25", True),
    "misspelt_past_the_lifter": (0.5, "return x if x < 1 else float.fromhex(x.hex()) * math.sqr(x)", True),
    "refused_past_the_lifter": (0.5, "if x > 1:\n        raise TypeError(x.hex().upper())\n    return x", False),
    "misspelt_key": (0.5, "return x if x < 1 else {'gain': x}['gian']", True),
    "unpacked": (0.5, "if x > 1:\n        a, b = x, x, x\n    return x", True),
    "off_by_one": (0.5, "return x if x < 1 else (1.0, 2.0)[2] * x", True),
    "past_the_table": (0.5, "return (1.0, 2.0)[int(x)] * x", False),
    "endless": (1.0, "return x if x < 5 else endless(x)", True),
    "complex_power": (2.0, "return math.sqrt((x - 1) ** 0.5)", False),
    "softplus": (100.0, "return math.log(1 + math.exp(x))", True),
    "scaled": (100.0, "return math.exp(x) / 1e60", False),  # its exact result is absurd too
    "ratio": (100.0, "return math.exp(x) / (2 + math.exp(x))", True),
    "logistic": (-100.0, "return 1 / (1 + math.exp(-x))", True),
    "growth": (100.0, "return math.exp(x) / 2", False),
    "magnus": (298.0, "t = x - 273.15\n    return math.exp(-abs(t) / (237.7 + t))", False),
}


def test_failures_are_sorted(tmp_path):
    functions = [
        f'def {name}(x):\n    """\n    >>> {name}({x})\n    """\n    {body}\n' for name, (x, body, _) in SORTED.items()
    ]
    _, found = reports("scan", module(tmp_path, "\n".join(["import math", *functions])), "--jobs", 1, budget=400)
    sorts = {each["model"]: (bool(each["findings"]), bool(each["preconditions"])) for each in found}
    assert sorts == {name: (is_finding, not is_finding) for name, (_, _, is_finding) in SORTED.items()}
    assert not any("result" in finding["where"] for each in found for finding in each["findings"])


def test_a_precondition_does_not_hide_a_path_that_was_not_judged(tmp_path):
    body = "if x * x > 16:\n        raise ValueError\n    return float.fromhex(x.hex()) if 1 < x < 1.001 else x"
    file = module(tmp_path, f'def f(x):\n    """\n    >>> f(0.5)\n    """\n    {body}\n')
    _, (report,) = reports("scan", file, "--jobs", 1, budget=400)
    assert (report["verdict"], len(report["preconditions"])) == ("inconclusive", 1)
    assert "not lifted" in report["verdict_reason"]


def test_a_precondition_reads_as_a_person_would_write_it(tmp_path):
    text = """
        def root(depth):
            '''>>> root(0.5)'''
            return float((1 - depth**2) ** 0.3)
    """
    _, (report,) = reports("scan", module(tmp_path, text), "--jobs", 1)
    assert [each["assume"] for each in report["preconditions"]] == ["1 - depth^2 >= 0"]


def test_a_class_that_works_in_its_constructor_is_scanned_and_gets_a_contract(tmp_path):
    text = """
        import math
        class Decay:
            def __init__(self, x):
                self._solve(x)
            def _solve(self, x):
                self.share = 1 - math.exp(-x)
        class Point:
            def __init__(self, position):
                self.x = position[0]
        class Circle:
            def __init__(self, diameter):
                self.radius = diameter / 2
            def area(self):
                return math.pi * self.radius**2
    """
    file = module(tmp_path, text)
    _, found = reports("scan", file, "--jobs", 1, "--write")
    assert [(each["model"], len(each["findings"])) for each in found] == [("Decay", 1), ("Circle.area", 0)]
    _, (report,) = reports("run", f"{file}:Decay.__init__")
    assert [each["subject"] for each in report["findings"]] == ["result.share"]
    assert "print(Decay(x=" in str(report["findings"][0])


def test_a_message_with_a_colon_before_its_field_is_lifted(tmp_path):
    text = """
        import warnings
        def doubled(x):
            if x > 10:
                warnings.warn("too large: {}".format(x))
            return 2 * x
    """
    _, (report,) = reports("scan", module(tmp_path, text), "--jobs", 1)
    assert (report["verdict"], report["volume"]["proved"]) == ("clean", 1)
