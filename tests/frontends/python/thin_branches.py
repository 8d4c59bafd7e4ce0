"""Code in which Python or NumPy does something easy to overlook. It is put into a branch that few inputs take.

Each snippet reads the floats `a` and `b`, and returns a number. Those of `MODELLED` must be lifted wholly. Those of
`DOUBTFUL` may be refused, but may not be lifted to another meaning.
"""
# ruff: noqa: E501

PRELUDE = """\
import collections, contextlib, copy, dataclasses, functools, itertools, logging, math, random, time, warnings
import numpy as np
nan, inf = math.nan, math.inf
LOG = logging.getLogger("thin")
LOCKED = np.array([1.0, 2.0]); LOCKED.flags.writeable = False
SHARED = np.array([1.0, 2.0])
@dataclasses.dataclass
class Box:
    size: float
@dataclasses.dataclass
class Checked:
    size: float
    def __setattr__(self, name, value):
        if value > 1: raise ValueError("large")
        object.__setattr__(self, name, value)
class Shown:
    def __init__(self, size): self.size = size
    def __str__(self): return f"{1 / (self.size - self.size)}"
class Doubled:
    def __get__(self, owner, kind): return 2 * owner.size
class Gauge:
    twice = Doubled()
    def __init__(self, size): self.size = size
    @property
    def small(self):
        if self.size > 1: raise AttributeError("small")
        return self.size
class Swallowing:
    def __enter__(self): return self
    def __exit__(self, kind, error, traceback): return kind is not None and issubclass(kind, ValueError)
class Replacing:
    def __enter__(self): return self
    def __exit__(self, kind, error, traceback):
        if traceback is not None: raise KeyError("other")
class Coded(ValueError):
    def __init__(self, code, words):
        super().__init__(words)
        self.code = code
@contextlib.contextmanager
def noting(notes):
    try: yield notes
    finally: notes.append(2.0)
@contextlib.contextmanager
def maybe(flag):
    if flag: yield
@functools.lru_cache
def table(count): return [1.0] * count
@functools.lru_cache
def first(row): return row[0]
def thrice(row):
    for _ in range(3): yield row[0]
def roots(row):
    for item in row: yield math.sqrt(item)
def reused(start):
    row = [start]
    for _ in range(2):
        row[0] += 1
        yield row
def positives(row):
    for item in row:
        if item > 0: yield item
"""

_ERRORS = "with warnings.catch_warnings():\n    warnings.simplefilter('error')\n    "
_SQUARE = "m = np.array([[a, b], [2 * a, 2 * b]])\n"

MODELLED = {
    "formatting": [
        "text = f'{a:d}'\nreturn b",
        "text = f'{a:.3f} {b!r:>9} {[a, b]} {Box(a)}'\nreturn b",
        "text = '%d of %i' % (a / 2, b * inf if b > 1 else b)\nreturn b",
        "text = '%(low)d' % {'low': a * nan}\nreturn b",
        "text = '%f %f' % a\nreturn b",
        "text = '%x' % a\nreturn b",
        "text = '{} {}'.format(a)\nreturn b",
        "text = '{size:s}'.format(size=a)\nreturn b",
        "text = format(np.array([a, b]), '.2f')\nreturn b",
        "text = ', '.join([a, b])\nreturn b",
        "text = 'size ' + a\nreturn b",
        "print(Shown(a))\nreturn b",
        "print(a, sep=3)\nreturn b",
        "print(a, colour='red')\nreturn b",
    ],
    "warnings": [
        "warnings.warn('large', a)\nreturn b",
        "warnings.warn(f'{a} is large', RuntimeWarning)\nreturn b",
        _ERRORS + "if a > 1: warnings.warn('large')\nreturn b",
        _ERRORS + "try: return np.log(a)\n    except RuntimeWarning: return b",
        _ERRORS + "v = np.array([a, b])\n    return v[v > 1].mean()",
        _ERRORS + "with np.errstate(all='ignore'): return np.fmax(np.sqrt(a), b)",
        _ERRORS + "return np.float32(a * 1e39) > 0",
        "with np.errstate(all='raise'):\n    v = np.array([a, b])\n    return np.log(v[v > 0]).sum()",
        "with np.errstate(all='raise'): return np.log([a, b], where=np.array([a, b]) > 0, out=np.zeros(2)).sum()",
        "return a if LOG.isEnabledFor(logging.ERROR) else b",
        "LOG.debug('%d', a)\nLOG.error('large', colour='red')\nreturn b",
    ],
    "iterators": [
        "row = [a]\nlater = thrice(row)\nrow[0] = b\nreturn sum(later)",
        "row = [a]\nlater = map(lambda z: z * row[0], (a, b))\nrow[0] = b\nreturn sum(later)",
        "k = a\nlater = (k * z for z in (1, 2))\nk = b\nreturn sum(later)",
        "later = (math.sqrt(z) for z in (a, b))\ntry: return sum(later)\nexcept ValueError: return 7",
        "later = (1 / (z - z) for z in (a, b))\nreturn b",
        "once = (z for z in (a, b) if z > 0)\nreturn sum(once) + 10 * sum(once)",
        "once = iter([a, b, 2.0, 3.0])\nreturn sum(p * q for p, q in zip(once, once))",
        "once = iter([a, b, 2.0])\nlist(zip(once, [1]))\nreturn next(once)",
        "once = itertools.chain([1.0], [2.0, 4.0])\nnext(once)\nreturn sum(once) * a",
        "row = [a, b, 1.0]\nfor k, z in enumerate(row):\n    if k < 2: row[k + 1] += z\nreturn row[2]",
        "row = [a, b, 1.0]\nfor z in reversed(row): row[0] = z + 1\nreturn row[0]",
        "v = np.array([a, b, 1.0])\nfor k, z in zip(itertools.count(), v): v[-1] = z + k\nreturn v[-1]",
        "row = [a]\nrow.extend(row[-1] * b for _ in range(3))\nreturn row[-1]",
        "table = {'p': a}\nfor key in table: table[key + 'q'] = b\nreturn b",
        "table = {'p': a}\nview = table.values()\ntable['q'] = b\nreturn sum(view)",
        "table = {'p': a, 'q': b}\ntotal = 0\nfor z in table.values():\n    table['q'] = 5.0\n    total += z\nreturn total",
        "return len(z for z in (a, b))",
        "return map(abs, (a, b))[0]",
        "return next([a, b])",
        "return sum(reversed(z for z in (a, b)))",
        "return sum(positives([a, b, 1.0]))",
        "return next((z for z in (a, b) if z > 1), 9.0) + all(z > 0 for z in (a, b))",
        "return min([a], key=lambda z: 1 / (z - z))",
        "return sum(p * q for p in (a, b) for q in (1, 2))",
        "total = 0\nfor k, z in enumerate(thrice([a])): total += k * z\nreturn total",
    ],
    "integers": [
        "v = np.array([1, 2])\nv[0] = a\nreturn v[0]",
        "v = np.array([1, 2])\nnp.copyto(v, a)\nreturn v[0]",
        "v = np.array([1, 2])\nnp.add(v, a, out=v)\nreturn v[0]",
        "v = np.array([1, 2])\nv[np.array([a, b]) > 0] += 0.5\nreturn v[0]",
        "return np.array([a, b]).astype(int, casting='safe')[0]",
        "return np.vectorize(lambda z: z * 3, otypes=[int])([a, b])[1]",
        "return np.vectorize(lambda k, z: z if k else 0)([0, 1], [a, b])[1]",
        "return np.sum([max(a, 0), max(b, 0)])",
    ],
    "narrow floats": [
        "return np.float32(a * 0 + 0.1) <= 0.1",
        "return (np.array([a * 0 + 0.1], np.float32) == 0.1)[0]",
        "return np.isclose(np.float32(a), a, rtol=1e-12, atol=0)",
        "v = np.array([a, b, 3.0], np.float32)\nreturn v[v > 0].mean()",
    ],
    "unwritten elements": [
        "v = np.array([a, b])\nout = np.empty_like(v)\nout[v > 1] = 1\nout[~(v > 1)] = 2\nreturn out.sum()",
        "out = np.empty(3)\nout[0] = a\nout[1:] = b\nreturn out.sum()",
        "out = np.empty(2)\nif a > 1: out[0] = a\nif not a > 1: out[0] = b\nreturn out[0]",
    ],
    "views": [
        _SQUARE + "t = m.T * 2\nt.ravel()[0] = 5\nreturn t[0, 0]",
        _SQUARE + "t = np.asarray(m, order='F')\nt[0, 0] = 5\nreturn m[0, 0]",
        _SQUARE + "t = np.zeros_like(m.T)\nt.reshape(-1)[0] = 5\nreturn t[0, 0]",
        _SQUARE + "t = np.cumsum(m, axis=0)\nt.ravel()[0] = 5\nreturn t[0, 0]",
        _SQUARE + "return m.T.copy(order='K').ravel('K')[1]",
        _SQUARE + "d = np.diag(m)\nm[0, 0] = 5\nreturn d[0]",
        _SQUARE + "m.diagonal()[0] = 5\nreturn b",
        _SQUARE + "np.einsum('ii->i', m)[0] = 5\nreturn m[0, 0]",
        _SQUARE + "m.T.flat[1] = 5\nreturn m[1, 0]",
        _SQUARE + "row = np.ascontiguousarray(m[:, 0])\nrow[0] = 5\nreturn m[0, 0]",
        _SQUARE + "m[0, 0] = [a, b]\nreturn b",
        "m = np.zeros((2, 2))\nturned = np.rot90(m)\nm[0, 1] = a\nreturn turned[0, 0]",
        "np.broadcast_to(np.array([a]), (2,))[0] = b\nreturn b",
        "LOCKED[0] = a\nreturn b",
        "v = np.array([a, b])\npart = alias = v[v > 0]\npart += 1\nreturn alias.sum()",
        "row = [a]\nboth = copy.deepcopy([row, row])\nboth[0][0] = b\nreturn both[1][0]",
        "return first([a, b])",
    ],
    "exceptions": [
        "error = a\ntry: math.sqrt(b)\nexcept ValueError as error: pass\nreturn error",
        "with Swallowing(): return math.sqrt(a)\nreturn b",
        "with Replacing(): return math.sqrt(a)",
        "notes = []\ntry:\n    with noting(notes): math.sqrt(a)\nexcept ValueError: pass\nreturn notes[0]",
        "with maybe(a > 1): pass\nreturn b",
        "try: raise Coded(a, 'bad')\nexcept Coded as error: return error.code",
        "try: raise Coded(a)\nexcept Coded: return b",
        "try: raise ValueError('bad') from a\nexcept ValueError: return b",
        "if a > 1: late = b\ndel late\nreturn b",
        "return Checked(a).size",
        "return Gauge(a).twice + getattr(Gauge(b), 'small', 7) + hasattr(Gauge(a), 'mro')",
        "return Replacing(a) is None",
        "return Box(size=a, **{'size': b}).size",
    ],
    "functions": [
        "return a**2 - a * a",
        "return np.float64(a) ** 2 - (np.array([a]) ** 2)[0]",
        "return sum([a, 1e16, b, -1e16])",
        "return sum([1e16, a, b, -1e16], 1)",
        "return sum([a, 1e16, b, -1e16], np.float64(1))",
        "return sum([a, 1e16, 1, b, -1e16])",
        "return sum([a, 1e16, b, np.float64(-1e16), a])",
        "return math.isclose(a, b, rel_tol=a)",
        "return math.atan2(-abs(a) * 0 // 1, -1)",
        "return math.fsum([a * 1e307, 1.7e308, 1.7e308])",
        "return math.hypot(a, '3')",
        "return math.pow(a)",
        "return math.sqrt(a, b)",
        "return np.select([a, b], [1.0, 2.0])",
    ],
}

DOUBTFUL = {
    "formatting": [
        "text = f'{int(a):c}'\nreturn b",
        "text = f'{a:{b}}'\nreturn b",
        "text = '%d' % (a if a > 1 else None)\nreturn b",
        "text = '%r %s' % (a, Shown(b))\nreturn b",
        "time.sleep(min(a, 0))\nreturn b",
    ],
    "warnings": [
        "with warnings.catch_warnings():\n    if a > 1: warnings.simplefilter('error')\n    return np.fmax(np.log(b), 0)",
        "with warnings.catch_warnings():\n    warnings.filterwarnings('error', 'invalid')\n    return np.fmax(np.log(b), 0)",
        "with np.errstate(all='call', call=lambda *_: 1 / 0): return np.fmax(np.log(b), 0)",
    ],
    "iterators": [
        "return any(math.sqrt(z) > 1 for z in (a, b))",
        "seen = [0.0]\ndef test(z):\n    seen[0] += 1\n    return z > 1\nany(map(test, (a, b)))\nreturn seen[0]",
        "once = iter([a, b, 2.0])\nany(z > 1 for z in once)\nreturn sum(once)",
        "once = iter([a, b, 2.0])\nfound = b in once\nreturn sum(once)",
        "once = (z for z in (a, b, 2.0, 3.0) if z > 1)\nreturn next(once) - next(once)",
        "for root in roots([a, b]): return root",
        "row, total = [a], 0\nfor z in thrice(row):\n    row[0] = z + 1\n    total += z\nreturn total",
        "total = 0\nfor row in reused(a): total += row[0]\nreturn total",
        "once = iter([1.0, 2.0, 3.0])\nlist(itertools.islice(once, 1))\nreturn sum(once) * a",
        "empty = iter([])\nreturn sum(next(empty) for _ in (a, b))",
        "return np.mean(z for z in (a, b))",
        "return 1 if range(int(a)) else 2",
    ],
    "integers": [
        "n = int(a * 1e17)\nreturn n + 1 - n",
        "n = round(a * 1e17)\nreturn n // 3 * 3 - n",
        "n = int(a * 1e17) if b > 1 else 0.5\nreturn n + 1 - n",
        "return np.uint8(abs(a)) + -1",
        "return np.int8(a) << 6",
        "return (np.float64(1.5) if a < 0 else np.uint8(200)) * 2",
        "return (1.5 if a < 0 else np.uint8(200)) * 2",
        "return -(np.float64(1.5) if a < 0 else np.uint8(200))",
        "return (np.uint8(3) if a < 0 else np.uint8(200)) ** 2",
        "return np.reciprocal(np.array([int(a), 2]))[1]",
        "v = np.array([max(a, 1), 2])\nv[0] = b\nreturn v[0]",
        "v = np.full(2, max(a, 1))\nv /= 2\nreturn v[0]",
        "return np.full_like(np.where(b > 0, max(a, 1), 2), b)",
        "return np.power(max(a, 2), -1)",
        "return np.vectorize(lambda z: z if z > 1 else 0)([a, b])[1]",
        "return len([1.0, 2.0] * np.int64(a))",
    ],
    "narrow floats": ["return np.linspace(np.float32(a), np.float32(b), 4)[1]"],
    "views": [
        "row, other = [a], [a]\nreturn (row if a > 1 else other) is row",
        "row = table(2)\nrow[0] = a\nfound = table(2)[0]\nrow[0] = 1.0\nreturn found",
        "np.fill_diagonal(SHARED.reshape(1, 2), 1.0)\nreturn a",
    ],
    "exceptions": [
        "try: raise ValueError(a)\nexcept ValueError as error: return error.args[0]",
        "try: return (a, b)[int(a * 9)]\nexcept IndexError as error: return 'tuple' in str(error)",
    ],
    "functions": [
        "return np.interp(a, [0, 1, 2], [inf, inf, 1])",
        "return np.interp(a, [2, 1, 0], [1, 2, 3])",
        "return np.searchsorted([0, 1, nan], a)",
        "return np.linspace(a * 0, 5e-324, 4)[2]",
        "v = np.array([a * nan])\nreturn v[0] in [v[0]]",
        "return (np.array([a, b]) == None).sum()",
        "return np.isnan(np.array([-abs(a) * inf]) ** 0.5)[0]",
    ],
}
