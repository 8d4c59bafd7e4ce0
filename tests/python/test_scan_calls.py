"""The calls that a scan makes up, and the numbers in them that it varies."""

import runpy
import subprocess
import sys
import textwrap

import pytest

from aporia.frontends.python.guest.results import leaves
from tests.python.helpers import command, module, reports

POINT = """
import collections, math
import numpy as np
class Point:
    def __init__(self, x, y): self.x, self.y = x, y
"""
KINDS = {
    "a constructor that converts": (
        """
        class Axis:
            def __init__(self, tip: Point):
                size = math.hypot(tip.x, tip.y)
                self._tip, self._size = Point(tip.x / (1 + size), tip.y / (1 + size)), size
            @property
            def tip(self): return self._tip
            def f(self): return self.tip.x * self._size
        """,
        ["self.given.tip.x", "self.given.tip.y"],
    ),
    "a constructor that needs nothing": (
        """
        class Twist:
            def __init__(self, pair=None):
                self._x, self._y = (0, 0) if pair is None else (pair[0] * 2, pair[1] * 2)
            def f(self): return self._x + self._y
        """,
        ["self.pair[0]", "self.pair[1]", "self.pair[2]"],
    ),
    "a constructor that cannot be lifted": (
        """
        class Law:
            def __init__(self, data):
                self.low, self.high, self.data = float(np.fft.fft(data).real[0]), 2.0, "used"
            def f(self): return self.low + self.high
        """,
        ["self.high", "self.low"],
    ),
    "a class method": (
        """
        class Turn:
            __slots__ = ("c", "s")
            def __init__(self): self.c, self.s = 1, 0
            @classmethod
            def by(cls, angle):
                turn = cls()
                turn.c, turn.s = math.cos(angle), math.sin(angle)
                return turn
            def f(self): return self.c * self.s
        """,
        ["self.given.angle"],
    ),
    "objects in *args": (
        """
        class Line:
            def __init__(self, *ends):
                if len(ends) != 2 or not isinstance(ends[0], Point): raise ValueError
                self.run, self.rise = ends[1].x - ends[0].x, ends[1].y - ends[0].y
            def f(self): return self.run * self.rise
        """,
        [f"self.given.ends_{at}.{axis}" for at in (0, 1) for axis in "xy"],
    ),
    "numbers in *args": (
        "def f(scale, *terms): return scale * max(terms)",
        ["scale", *(f"terms[{k}]" for k in range(3))],
    ),
    "**kwargs": ("def f(**given): return given['mass'] * 2", ["mass"]),
    "a list of objects": (
        "def f(corners: list[Point]): return corners[0].x * corners[3].y",
        [f"corners.given.item_{at}.{axis}" for at in range(4) for axis in "xy"],
    ),
    "a point and a number": (
        "def f(ball):\n    centre, radius = ball\n    return math.dist(centre, (0, 0, 0)) + math.sqrt(radius)",
        ["ball.given.item_0[0]", "ball.given.item_0[1]", "ball.given.item_0[2]", "ball.given.item_1"],
    ),
    "an object that must be prepared": (
        """
        class Tank:
            def set_area(self, area): self.area = area
            def set_depth(self, depth): self.depth = depth
            def f(self): return self.area * self.depth
        """,
        ["self.given.area", "self.given.depth"],
    ),
    "an example that prepares its object": (
        '''
        class Tank:
            def set_depths(self, text): self.depth = float(text)
            def f(self, area):
                """
                >>> tank = Tank()
                >>> tank.set_depths("2.5")
                >>> tank.f(3.0)
                """
                return area * self.depth
        ''',
        ["area", "self.depth"],
    ),
    "an attribute that methods take for an object": (
        """
        class Ray:
            def __init__(self, start): self.start = start
            def f(self):
                start = self.start
                return start.x * start.y
        """,
        ["self.start.x", "self.start.y"],
    ),
    "a bound that a message states": (
        """
        class Concrete:
            def __init__(self, strength):
                if not 40 <= strength <= 90: raise ValueError("strength must be between 40 and 90")
                self.strength = strength
            def f(self): return self.strength + 8
        """,
        ["self.strength"],
    ),
    "a key that a helper looks up": (
        "SIGNS = {'call': 1, 'put': -1}\n_sign = lambda to: SIGNS[to]\ndef f(flag, price): return _sign(flag) * price",
        ["price"],
    ),
    "a number that is one of a few": (
        "BANDS = [125.5, 250.5]\ndef f(band, level): return level + BANDS.index(band)",
        ["level"],
    ),
    "the fields that a helper reads": (
        "def _loss(unit): return unit['idle'] + unit['fan']\ndef f(unit): return unit['rated'] - _loss(unit)",
        ["unit.fan", "unit.idle", "unit.rated"],
    ),
    "weights that sum to one": (
        """
        def f(weights, gain):
            if abs(np.sum(weights) - 1) > 0.05: raise ValueError("they are to sum to 1")
            return gain * weights[0]
        """,
        ["gain", "weights[0]", "weights[1]", "weights[2]"],
    ),
    "a shape with any number of rows": (
        'def f(points):\n    """:type points: array of shape (n, 2)\n    :param points:"""\n    return np.max(points)',
        [f"points[{row}, {column}]" for row in range(4) for column in range(2)],
    ),
    "an attribute that a message asks for": (
        """
        class Wall:
            def __init__(self, height, width=None, angle=None): self.height, self.angle = height, angle
            def f(self):
                if self.angle is None: raise ValueError("no angle was specified")
                return self.height * self.angle
            def __repr__(self): raise TypeError
        """,
        ["self.angle", "self.height"],
    ),
    "a dict in an example": (
        'def f(pump):\n    """>>> f({"head": 2.5, "maker": "x"})"""\n    return pump["head"] * len(pump["maker"])',
        ["pump.head"],
    ),
    "a complex number": ('def f(z):\n    """>>> f(1 + 2j)"""\n    return z * z', ["z.given.im", "z.given.re"]),
    "a result that is a UserList": ("class Row(collections.UserList): pass\ndef f(x): return Row([x, 2 * x])", ["x"]),
}


def scan_of(tmp_path, text, *flags):
    file = module(tmp_path, POINT + textwrap.dedent(text))
    found = reports("scan", file, "--jobs", 1, *flags)[1]
    return file, next(each for each in found if each["model"].rpartition(".")[2] == "f")


@pytest.mark.e2e
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_lifted_with_these_inputs(tmp_path, kind):
    text, inputs = KINDS[kind]
    _, report = scan_of(tmp_path, text)
    assert sorted(spec["name"] for spec in report["inputs"]) == inputs, report["verdict_reason"]
    assert (report["python"]["lifted"], report["findings"]) == (True, [])


@pytest.mark.e2e
def test_a_long_result_is_run_as_a_black_box(tmp_path):
    _, report = scan_of(tmp_path, "def f(gain): return gain * np.arange(1200.0).reshape(30, 40)")
    assert [spec["name"] for spec in report["inputs"]] == ["gain"]
    assert "over 1,000 numbers" in report["python"]["reason"]


@pytest.mark.e2e
def test_a_given_number_can_be_written_into_a_contract(tmp_path):
    file, _ = scan_of(tmp_path, KINDS["an object that must be prepared"][0], "--write")
    assert "# aporia: input self.given.area in" in file.read_text()
    result = command("eval", f"{file}:Tank.f", "self.given.area=3", "self.given.depth=7")
    assert "21" in result.stdout


@pytest.mark.e2e
def test_a_finding_spreads_its_args_when_it_is_rerun(tmp_path):
    _, report = scan_of(tmp_path, 'def f(unit, *xs):\n    """>>> f("m", 0.5)"""\n    return 1 - math.cos(xs[0])')
    (finding,) = report["findings"]
    printed = subprocess.run([sys.executable, "-c", finding["reproduce"]], capture_output=True, text=True, cwd=tmp_path)
    assert float(printed.stdout) < 1e-6


def test_a_fit_is_found_through_helpers_and_gets_columns_that_differ(tmp_path):
    text = """
        import numpy as np
        class Copula:
            theta = None
            def fit(self, X):
                if X.shape[1] < 2 or X.min() < 0 or X.max() > 1:
                    raise ValueError("bad data")
                self._store(np.corrcoef(X[:, 0], X[:, 1])[0, 1])
            def _store(self, correlation):
                self.theta = float(correlation)
            def check(self):
                if self.theta is None:
                    raise RuntimeError("not fitted")
            def f(self, x):
                self.check()
                return x * self.theta
    """
    file, report = scan_of(tmp_path, text)
    fitted = eval(report["python"]["arguments"]["self"], runpy.run_path(str(file)))
    assert report["verdict"] == "clean" and abs(fitted.theta) < 0.99


def test_two_arguments_do_not_get_the_same_object(tmp_path):
    text = """
        class Mark:
            def __init__(self, x):
                self.x = x
        ORIGIN = Mark(0.0)
        def f(start: Mark, end: Mark, rise: float):
            return rise / (end.x - start.x)
    """
    _, report = scan_of(tmp_path, text)
    assert report["python"]["lifted"] and "end.x" in [spec["name"] for spec in report["inputs"]]


def test_a_black_box_may_return_complex_numbers_a_compiled_vector_or_none(tmp_path):
    text = """
        import array
        import numpy as np
        def spectrum(x):
            return np.fft.fft([x, 1.0, 2.0])
        def packed(x):
            return array.array("d", [x, 2 * x])
        def steep(x):
            return float.fromhex(x.hex()) if x < 5 else None
    """
    _, found = reports("scan", module(tmp_path, text), "--jobs", 1)
    assert [(each["cost"]["evaluations"] > 0, each["findings"]) for each in found] == [(True, [])] * 3


def test_the_keys_of_a_map_and_raw_bytes_are_no_results():
    class Keyed:
        __slots__ = ()

        def __len__(self):
            return 2

        def __getitem__(self, key):
            return {1: 0.5, 2: 0.25}[key]

        def __iter__(self):
            return iter((1, 2))

    for value in (Keyed(), bytearray(b"ab")):
        assert leaves(value) == {"result": value}


def test_a_size_along_an_axis_that_varies_is_not_proved(tmp_path):
    text = """
        def f(x):
            return 1 / (np.size(np.ones((1, 2)) * x, int(abs(x - 3.3337) > 1e-7)) - 1)
    """
    _, report = scan_of(tmp_path, text)
    assert report["volume"]["proved"] == 0 and "along an axis" in report["python"]["reason"]
