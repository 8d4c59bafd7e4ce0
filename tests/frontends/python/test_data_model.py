"""Python's operators and special methods, lifted, against Python itself."""
# ruff: noqa: E501

import textwrap

import numpy as np
import pytest

from aporia.frontends.python.guest.lifting.lifter import lift
from tests.execute.helpers import run
from tests.frontends.python.test_lifting import POINTS, model_of
from tests.frontends.python.wild_functions import lifted_and_real

PRELUDE = """\
import collections, copy, dataclasses, enum, itertools, functools, math, types
import numpy as np
class Span:
    def __init__(self, low, high): self.low, self.high = low, high
    def __bool__(self): return self.high > self.low
    def __neg__(self): return Span(-self.high, -self.low)
    def __contains__(self, value): return self.low <= value < self.high
    def __getitem__(self, end): return self.high if end else self.low
    def __setitem__(self, end, value): setattr(self, 'high' if end else 'low', value)
    def __iadd__(self, step):
        self.high += step
        return self
    def __add__(self, other): return self.low + other.low
    def __float__(self): return self.high - self.low
    def __complex__(self): return complex(self.low, self.high)
    @functools.cached_property
    def middle(self): return (self.low + self.high) / 2
    @property
    def width(self): return self.high - self.low
    @width.setter
    def width(self, value): self.high = self.low + value
class Wide(Span):
    def __radd__(self, other): return self.high * other.high
    @property
    def width(self): return 2 * super().width
class Doubled:
    def __set__(self, owner, value): owner.held = 2 * value
class Holder:
    twice = Doubled()
@dataclasses.dataclass
class Log:
    start: float
    shift: dataclasses.InitVar[float] = 1.0
    seen: list = dataclasses.field(default_factory=list)
    def __post_init__(self, shift): self.seen.append(self.start + shift)
class Plain:
    gain = 1.0
class Slotted:
    __slots__ = ('gain',)
class Swizzled:
    __slots__ = ('x',)
    def __init__(self, x): self.x = x
    def __getattr__(self, name): return self.x * len(name)
Side = enum.Enum('Side', 'LEFT RIGHT')
def pair(k): return (lambda z: z + k), (lambda z: z - k)
UP, DOWN = pair(2)
def halved(function): return lambda z: function(z) / 2
"""


@pytest.mark.parametrize(
    "body",
    [
        "return x if Span(x, y) else y, (-Span(x, y)).low, 0.75 in Span(x, y)",
        "span = Span(x, y)\nspan[1] = span[0] + 1\nother = span\nspan += y\nreturn other.high, float(span), math.sqrt(span)",
        "return Span(x, 1) + Wide(y, 3), Wide(x, 1) + Span(y, 3), Wide(x, y).width, complex(Span(x, y))",
        "span = Span(x, y)\nfirst = span.middle if n > 1 else 0\nspan.width = 3\nreturn first, span.middle, span.high",
        "it = Plain()\nif x > 0: it.gain, it.extra = y, x\nreturn it.gain, hasattr(it, 'extra'), getattr(it, 'extra', 9), it.gain",
        "it = Slotted()\nif x > 0: it.gain = y\nreturn hasattr(it, 'gain'), it.gain if x > -1 else 0",
        "it = types.SimpleNamespace()\nif x > 0: it.gain = y\nreturn getattr(it, 'gain', x), it.gain if x > -1 else 0",
        "it = Plain()\nif x > 0: it.extra = y\nreturn it.extra",
        "return Swizzled(x).xx, UP(x), DOWN(y), Side(2).value if x > 0 else 0",
        "span = Span([x], y)\nspan.high = span.low\ntwin = copy.deepcopy(span)\ntwin.low[0] = 3\nreturn span.low, twin.high",
        "return x * np.array([1, 'a', 3], object)[np.array([False, False, True])][0]",
        "holder = Holder()\nholder.twice = x\nreturn holder.held, Log(x, y).seen, Log(y).seen",
        "return [x, y] == [y, x], (x, 1) != (0.5, 1), [x] == (x,), [x] == [x, y], x == 'a', x != None",
        "return ({'a': x, 'b': 1} | {'b': y})['b'], 0.5 in np.array([x, y]), 1.0 in iter([x, y])",
        "row = other = [x]\nrow += (y, 1)\nif n > 1: row[0] = 0\nrow *= 2\nreturn other",
        "return (x > 0) is True, (x > 0) is (y > 0), (np.float64(x) > 0) is True, x is True",
        "return {0: x, 1: y, 2.0: 7}[n]",
        "counts = collections.defaultdict(float)\ncounts['a']\nif x > 0: counts['a'] += 1\ncounts['b'] += y\nreturn counts['b'], counts.get('a', 5)",
        "row, table = [x, y, 1], {'a': x, 'b': y}\ndel row[0], table['a']\nreturn row, list(table.values())",
        "return 1 if np.array([x]) else 2, np.float64(x)[()], np.array([x, y]).flat[1], [x, y][np.array(n % 2)]",
        "@halved\ndef inner(z): return z * y\nreturn inner(x), inner == inner",
        "match x > 0:\n    case True: return y\n    case None: return 0\nreturn locals()['x']",
        "try:\n    try: return 1 / x\n    except ZeroDivisionError: raise\nexcept ArithmeticError: return y",
        *(
            f"if x > 1:\n    {mistake}\nreturn y"
            for mistake in (
                "a, b = x, y, n",
                "x(2)",
                "x[0] = 1",
                "x.size = 1",
                "x.missing",
                "None + x",
                "[x] - y",
                "x in 'abc'",
                "float(None)",
                "float(np.array([x, y]))",
                "bool(np.array([x, y]))",
                "v = np.ones(1); v += np.array([x, y])",
                "raise x",
                "from math import nothing",
            )
        ),
    ],
)
def test_it_gives_pythons_values_and_exceptions(body):
    lifted, outcomes = lifted_and_real(PRELUDE + "def f(x, y, n):\n" + textwrap.indent(body, "    "), POINTS, lift)
    model = model_of(lifted)
    runs = run(model, "scalar", np.array(POINTS, float))
    for point, real, results, error in zip(POINTS, outcomes, runs.results.tolist(), runs.raised.tolist(), strict=True):
        assert (model.errors[error].exception if error >= 0 else results) == real, point


PROXY = """\
class Doubling:
    def __init__(self, function): self.__wrapped__ = function
    __class__ = property(lambda self: type(self.__wrapped__))
    def __getattr__(self, name): return getattr(self.__wrapped__, name)
    def __call__(self, z): return self.__wrapped__(2 * z)
@Doubling
def g(z): return z
def f(x, y, n): return g(x)
"""


def test_a_proxy_is_not_taken_for_the_function_that_it_wraps():
    assert "through a proxy" in lifted_and_real(PROXY, POINTS, lift)[0]


def test_a_wrapper_of_wrapt_with_a_call_of_its_own_is_refused():
    pytest.importorskip("wrapt")
    text = """\
        import wrapt
        class Constant(wrapt.FunctionWrapper):
            def __call__(self, z): return 55.0
        g = Constant(lambda z: z, lambda wrapped, instance, args, kwargs: wrapped(*args))
        def f(x, y, n): return g(x)
    """
    assert "through a proxy" in lifted_and_real(textwrap.dedent(text), POINTS, lift)[0]


def test_a_decorator_of_wrapt_is_followed():
    pytest.importorskip("wrapt")
    text = """\
        import wrapt
        @wrapt.decorator
        def doubling(wrapped, instance, args, kwargs): return wrapped(2 * args[0]) + (instance is None)
        @doubling
        def g(z): return z
        class Box:
            @doubling
            def h(self, z): return z
        def f(x, y, n): return g(x), Box().h(x), Box.h(Box(), y)
    """
    lifted, outcomes = lifted_and_real(textwrap.dedent(text), POINTS, lift)
    assert run(model_of(lifted), "scalar", np.array(POINTS, float)).results.tolist() == outcomes
