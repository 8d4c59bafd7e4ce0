"""Whether this machine's library functions keep the error bounds that proofs rest on.

The bounds are known to hold for glibc. Under another C library, each function is set against exact values when a
model first calls it. That is a test, and no proof: it catches a careless library, and could miss a rare slip.
"""

import platform
from functools import cache

import numpy as np
from flint import arb, ctx

from aporia.execute.exact.balls import BALL_TABLE
from aporia.execute.executor import Floats
from aporia.execute.floats.numbers import c_function, numpy_function
from aporia.ir.model import Model, Operation, walk
from aporia.ir.operators import LIBRARY, OPERATORS
from aporia.ir.targets import is_provable

_POINTS = 1200
_BITS = 300  # enough to reduce the largest argument that is tried


def why_unprovable(model: Model) -> str:
    """Empty if proofs about the model would hold on this machine."""
    if not is_provable(model):
        return f"nothing is proved in {model.precision} under the target {model.target}; try --target strict"
    if is_glibc():
        return ""
    called = {each.operator for each in walk(model.body) if isinstance(each, Operation)} & LIBRARY.keys()
    doubted = [name for name in sorted(called) if not keeps_its_bound(name)]
    return f"nothing is proved, as {doubted[0]} is less accurate on this machine than proofs assume" if doubted else ""


@cache
def is_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


@cache
def keeps_its_bound(name: str) -> bool:
    library = LIBRARY[name]
    if library.ulps == np.inf:  # no proof rests on it
        return True
    points = _arguments(name)
    with np.errstate(all="ignore"), ctx.workprec(_BITS):
        for point, in_numpy in zip(points.tolist(), numpy_function(name)(*points.T).tolist(), strict=True):
            exact = BALL_TABLE[name](*map(arb, point))
            if exact.is_finite() and abs(exact) < np.finfo(float).max / 2:
                allowed = library.ulps * max(max(float(abs(exact)), library.floor) * 2.0**-52, 5e-324)
                if not all(abs(exact - got) <= allowed for got in (in_numpy, float(c_function(name)(*point)))):
                    return False
    return True


def _arguments(name: str) -> Floats:
    """Ordinary ones, ones of all sizes, and ones near 1 and near the zeros of the sine and the cosine."""
    rng, shape = np.random.default_rng(1), (_POINTS, OPERATORS[name].arity)
    signs, sizes = rng.choice([-1.0, 1.0], shape), 10.0 ** rng.uniform(-16, 0, shape)
    kinds = [rng.uniform(-30, 30, shape), signs * sizes, signs / sizes, 1 + signs * sizes]
    kinds.append(rng.integers(1, 1000, shape) * (np.pi / 2))
    points: Floats = np.choose(rng.integers(len(kinds), size=(_POINTS, 1)), kinds)
    return points[points[:, OPERATORS[name].argument] >= LIBRARY[name].trusted_from]
