"""The user's subclasses of `ndarray`, lifted, against NumPy itself."""

import textwrap

import numpy as np
import pytest

from aporia.frontends.python.guest.lifting.lifter import lift
from tests.execute.helpers import run
from tests.frontends.python.test_lifting import POINTS, model_of
from tests.frontends.python.wild_functions import lifted_and_real

PRELUDE = """\
import copy, math, numpy as np
class Sized:
    def twice(self): return 2 * self[0]
    def sum(self): return -1.0
class Row(np.ndarray, Sized):
    def __new__(cls, values, gain=1.0):
        row = np.asarray(values, float).view(cls)
        row.gain = gain
        return row
    def __array_finalize__(self, source):
        if source is None: return
        self.gain = getattr(source, 'gain', 5.0)
    @property
    def first(self): return self[0] * self.gain
    @classmethod
    def of(cls, value): return cls([value, value], value)
class Odd(Row):
    def __mul__(self, other): return super().__add__(other)
    def __radd__(self, other): return 7.0
    def __getitem__(self, key): return super().__getitem__(key) + 1
    def mean(self, *arguments, **options): return 9.0
class Built(np.ndarray):
    def __new__(cls, values): return super().__new__(cls, values.shape, float, values)
class Peeking(np.ndarray):
    def __array_finalize__(self, source): self.top = self.item(0)
class Wrapping(np.ndarray):
    def __array_wrap__(self, array, *_): return np.asarray(array) * 2
class Padded(np.ndarray):
    def __getitem__(self, key): return [4.0, 5.0, 6.0][key]
class Short(np.ndarray):
    def __len__(self): return 1
class Renamed(np.ndarray):
    sum = np.ndarray.prod
class Declining(np.ndarray):
    def __add__(self, other): return NotImplemented
    def __float__(self): return 42.0
AXIS = Row([1.0, 2.0], 3.0)
"""


def lifted(body):
    return lifted_and_real(PRELUDE + "def f(x, y, n):\n" + textwrap.indent(body, "    "), POINTS, lift)


@pytest.mark.parametrize(
    "body",
    [
        "r = Row([x, y], y)\nreturn r.first, (r * 2).first, (1 - r).gain, r[::-1].first, r.twice(), float(r.sum())",
        "r = Row([x, y])\nreturn [type(v) is Row for v in (r + 1, np.sin(r), r.sum(), r[0], np.asarray(r), r.copy())]",
        "r = Row([x, y])\nreturn np.linalg.norm(r), np.dot(r, r), len(r), r.shape, [v for v in r], isinstance(r, Row)",
        "v = np.array([x, y])\nr = v.view(Row)\nr[0] = 4\nr += y\nreturn v, r.gain",
        "r = Row([x, y]) if x > 0 else Row([y, 1], x)\nreturn r.first, r.of(y).first, copy.copy(r).gain",
        "return (AXIS * x).first, (x * AXIS).gain, np.dot(AXIS, [x, y]), np.array([Row([x, y]), AXIS])",
        "o = Odd([x, y])\nreturn np.asarray(o * 3), o[0], list(o), Row([y, x]) + o, o.mean()",
        "v = np.array([x, y])\nb = Built(v)\nv[0] = 3\nreturn b, type(b) is Built",
        "if x > 1: Row([x, y]) + np.ones(3)\nreturn Row([x, y])",
        "return list(np.array([x, y, x, y]).view(Padded)), getattr(Row([x, y]), 'mirrored', 2.0)",
        "if x > 1: math.trunc(Row([x, y]).sum())\nreturn x",
    ],
)
def test_it_gives_numpys_values_and_exceptions(body):
    listing, outcomes = lifted(body)
    model = model_of(listing)
    runs = run(model, "scalar", np.array(POINTS, float))
    for point, real, results, error in zip(POINTS, outcomes, runs.results.tolist(), runs.raised.tolist(), strict=True):
        assert (model.errors[error].exception if error >= 0 else pytest.approx(results)) == real, point


@pytest.mark.parametrize(
    "body",
    [
        "return np.array([x, y]).view(Peeking).top",
        "return np.array([x, y]).view(Wrapping) + 1",
        "return np.mean(Odd([x, y]))",
        "return np.array([x, y]) + Odd([x, y])",
        "return np.array([x, y]).view(np.int64)",
        "return np.array([[x, y]]).view(np.matrix) * 2",
        "return np.ndarray.copy(Row([x, y])).gain",
        "r = AXIS\nr += x\nreturn AXIS",
        "np.add(AXIS, x, out=AXIS)\nreturn AXIS",
        "return list(np.array([x, y]).view(Padded))",
        "return list(reversed(np.array([x, y]).view(Short)))",
        "return np.sum(np.array([x, y]).view(Renamed))",
        "d = np.array([x, y]).view(Declining)\nreturn d + d",
        "return np.array([np.array(x).view(Declining)])",
        "return np.complex128(1j) + Odd([x, y])",
        "row = [1.0]\nrow += Row([x, y])\nreturn row",
        "b = Built(np.array([x, y]))\nif y > 1: b.gain = 1.0\nreturn b.view(Row).gain",
        "r = Row([x, y])\nr.__class__ = Odd\nreturn r[0]",
        "return np.array([x, y]).view('>f8')",
        "return np.array([x, y]).astype('>f8').view(float)",
        "v = np.zeros(2)\nr = Row(v)\nv[0] = x\nreturn r",
    ],
)
def test_what_is_not_modelled_is_refused(body):
    assert isinstance(lifted(body)[0], str)
