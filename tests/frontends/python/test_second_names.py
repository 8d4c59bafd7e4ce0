"""Objects that have two names, where real code has kept one of them or a deep copy is made, against Python itself."""

import json
import textwrap

import pytest

from aporia.frontends.python.guest.lifting.lifter import lift
from tests.frontends.python.test_lifting import POINTS
from tests.frontends.python.test_lifting_property import compared
from tests.frontends.python.wild_functions import lifted_and_real

PRELUDE = """\
import collections, copy, copyreg, numpy as np
class Box:
    def __init__(self, held): self.held = held
    def put(self, value): self.held[0] = value
    def first(self): return self.held[:1]
class Registered(Box): pass
copyreg.pickle(Registered, lambda box: (Registered, (7.0,)))
def reader(array): return lambda: array[0]
def grown(row):
    row.append(2.0)
    return row
def twice():
    v = np.zeros(2)
    return v, v, v[:1]
def failing(array):
    array[0] = 5.0
    raise KeyError
def after_writing(array, other):
    array[0] = 5.0
    return other[0]
TABLE = np.array([1.0, 2.0])
"""


def outcomes(body):
    """Fails if the model differs from Python at some point."""
    source = PRELUDE + "def f(x, y, n):\n" + textwrap.indent(body, "    ")
    lifted, real = lifted_and_real(source, POINTS, lift)
    return compared(json.loads(json.dumps({"source": source, "points": POINTS, "lifted": lifted, "outcomes": real})))


@pytest.mark.parametrize(
    "body",
    [
        "box = Box(held=np.zeros(2))\nbox.held[0] = x\nreturn box.held",
        "v = np.ones(2)\nbox = Box(v)\nreturn v * x, box.held * y",
        "v = np.ones(2)\nw = np.reshape(v, (2, 1))\nv[0] = np.sum(v) + x\nreturn w",
        "row = [np.zeros(2)]\nsame = grown(row)\nsame.append(x)\nreturn row",
        "a, b = twice()[:2]\na[0] = x\nreturn b",
        "v = np.zeros(2)\ntry: failing(v)\nexcept KeyError: pass\nreturn v * x",
        "old = TABLE[0]\nTABLE[0] = x\nv = TABLE.copy()\nTABLE[0] = old\nreturn v",
        "pair = (x, 1)\nrow = ([x],)\na, b, c = copy.deepcopy([pair, row, row])\nreturn a is pair, b is c, b is row",
        "table = collections.OrderedDict(a=x)\nprint('%(a)d' % table, '{0[a]:.2f}'.format(table))\nreturn x",
    ],
)
def test_it_is_lifted(body):
    assert outcomes(body)["numbers"] == len(POINTS)


@pytest.mark.parametrize(
    "body",
    [
        "v = np.zeros(2)\nbox = Box(v)\nv[0] = x\nreturn box.held",
        "v = np.zeros(2)\nbox = Box(v)\nbox.held[0] = x\nreturn v",
        "v = np.zeros(2)\nbox = Box(v)\nbox.put(3.0)\nreturn v * x",
        "v = np.zeros(2)\nread = reader(v)\nv[0] = x\nreturn read()",
        "v = np.zeros(2)\na, b = Box(v), Box(v)\na.held[0] = x\nreturn b.held",
        "v = np.zeros(2)\na, b = Box(v), Box(v)\na.put(3.0)\nreturn b.held * x",
        "row = [np.zeros(2)]\nbox = Box(row)\nrow.append(x)\nreturn box.held",
        "row = [np.zeros(2)]\nbox = Box(row)\nbox.held.append(x)\nreturn row",
        "box = Box(np.zeros(2))\nbox.first()[0] = x\nreturn box.held",
        "box = Box(np.zeros(2))\nfirst = box.first()\nbox.put(3.0)\nreturn first * x",
        "a, _, part = twice()\na[0] = x\nreturn part",
        "v = np.zeros(2)\nreturn after_writing(v, v[:]) * x",
        "return copy.deepcopy(Registered(x)).held",
        "key = Box(1.0)\ntable, twin = copy.deepcopy([{key: x}, key])\nreturn table[twin]",
        "row = [x]\na, b = copy.deepcopy([row if y > 1 else [y], row])\nb[0] = 9.0\nreturn a",
        "return np.var(np.array([n, 1]), dtype=np.int64)",
    ],
)
def test_it_is_refused(body):
    assert outcomes(body)["refused"]
