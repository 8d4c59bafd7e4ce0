import math

import numba
import numpy as np


# aporia: input x in [-1, 1]
@numba.njit
def no_domain_error(x):
    return math.sqrt(x) + math.exp(1000 * x) + x**0.3


# aporia: input x in [-1, 0]
@numba.njit("float64(float64)")
def divides(x):
    return 1 / np.floor(-x)


# aporia: input y in [-1, 0]
# aporia: input x in [-1, 1]
@numba.vectorize(["float64(float64, float64)"])
def typed(x, y):
    return math.log(x) / math.floor(-y) if x > -0.5 else 0


@numba.vectorize
def lazy(x):
    return 2 * x if x > 0 else -x


# aporia: input v[3] in [-1, 1]
def on_an_array(v):
    return lazy(v)


# aporia: input x in [1, 2]
@numba.njit(fastmath=True)
def fast(x):
    total = 0.0
    for k in numba.prange(4):
        total += x / (k + 1)
    return total
