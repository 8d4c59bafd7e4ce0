"""SciPy: special functions, and twins of compiled functions that its Python calls."""

import bisect

import numpy as np

from ...registry import Library, refuse, twin
from ...values import Value
from .linalg import LINALG
from .special import SPECIAL
from .stats import STATS, recognise


def _basis(knots: Value, degree: int, x: Value, coefficients: Value) -> tuple[list[Value], Value]:
    """The B-splines that are not zero at x, by de Boor's recurrence, and their coefficients."""
    knots, pieces = np.asarray(knots, float), len(knots) - 2 * degree - 1
    table = [(knots[at + 1 : at + 2 * degree + 1], coefficients[at : at + degree + 1]) for at in range(pieces)]
    near, own = table[bisect.bisect_right(knots[degree + 1 : degree + pieces], x)]
    values = [1.0]
    for order in range(1, degree + 1):
        lower, values = values, [0.0]
        for at in range(order):
            right, left = near[degree + at], near[degree + at - order]
            share = lower[at] / (right - left)
            values[at] += share * (right - x)
            values.append(share * (x - left))
    return values, own


def splev(x: Value, tck: Value, der: int = 0, ext: int = 0) -> Value:
    knots, coefficients, degree = tck
    if der or ext not in (0, 3) or np.ndim(coefficients) != 1:
        refuse("it asks more of a spline than its value")
    values = []
    for point in np.ravel(np.clip(x, knots[degree], knots[-degree - 1]) if ext else x):
        basis, own = _basis(knots, degree, point, np.asarray(coefficients, float))
        values.append(sum(own * basis))
    return np.reshape(values, np.shape(x))


def bisplev(x: Value, y: Value, tck: Value) -> Value:
    if np.ndim(x) or np.ndim(y):
        refuse("it evaluates a spline on a grid")
    x_knots, y_knots, coefficients, x_degree, y_degree = tck
    grid = np.reshape(np.asarray(coefficients, float), (len(x_knots) - x_degree - 1, -1))
    across, rows = _basis(x_knots, x_degree, np.clip(x, x_knots[x_degree], x_knots[-x_degree - 1]), grid)
    along, own = _basis(y_knots, y_degree, np.clip(y, y_knots[y_degree], y_knots[-y_degree - 1]), rows.T)
    return sum((own.T * np.array(across)[:, None] * along).ravel())


_SPLINE = "[0, 0, 0, 1, 2, 2, 2]"

LIBRARY = Library(
    {
        "scipy.special": SPECIAL,
        "scipy.linalg": LINALG,
        "scipy.interpolate": {
            "_fitpack_impl.splev": twin(splev, f"v, ({_SPLINE}, [1.0, 3.0, -2.0, 0.5, 0, 0, 0], 2)"),
            "_fitpack_impl.bisplev": twin(bisplev, f"x, y, ({_SPLINE}, {_SPLINE}, np.arange(16.0) ** 2, 2, 2)"),
        },
        **STATS,
    },
    pure=r"scipy\..*",
    impure=r"save|load|file|dump|datasets|\.io\b|\.set",
    recognise=recognise,
)
