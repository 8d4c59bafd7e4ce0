"""Compiled functions, written again in plain Python. These are never run: a call of the real one is followed here.

Each does the real one's arithmetic in the same order, or else says `reordered()`.
"""

import bisect
from typing import Any

from .values import np


def refuse(reason: str) -> None:
    """The lifter gives this its meaning."""


def reordered() -> None:
    """Likewise."""


def list_index(items: Any, wanted: Any) -> int:
    for position, item in enumerate(items):
        if wanted in (item,):
            return position
    raise ValueError("the value is not in the list")


def choose(a: Any, choices: Any, mode: str = "raise") -> Any:
    last = len(choices) - 1
    if mode == "raise" and np.any((a < 0) | (a > last)):
        raise ValueError("invalid entry in choice array")
    a = a % len(choices) if mode == "wrap" else np.clip(a, 0, last)
    return np.select([a == position for position in range(last)], choices[:last], choices[last])[()]


def argsort(a: Any) -> Any:
    if np.ndim(a) > 1:
        refuse("it sorts the positions of an array with several axes")
    values = np.atleast_1d(a)
    if np.any(np.diff(np.sort(values)) == 0):
        refuse("it sorts the positions of equal numbers, whose order NumPy leaves open")
    return np.array(sorted(range(len(values)), key=lambda position: values[position]))


def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1)


def median(a: Any) -> Any:
    ordered = np.sort(np.ravel(a))
    middle = np.mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1])
    return ordered[-1] if np.isnan(ordered[-1]) else middle


def _eliminated(a: Any, b: Any) -> tuple[list[Any], Any]:
    """The rows of `a`, made triangular with partial pivoting, with those of `b` beside them; and the swaps' sign."""
    if np.ndim(a) != 2 or len(a) != len(a[0]):
        refuse("it solves with something other than one square matrix")
    reordered()
    rows, sign = [tuple(row) for row in np.column_stack([a, b]) * 1.0], 1.0
    for column in range(len(rows)):
        for below in range(column + 1, len(rows)):
            if abs(rows[below][column]) > abs(rows[column][column]):
                rows[column], rows[below], sign = rows[below], rows[column], -sign
        for below in range(column + 1, len(rows)):
            factor = rows[below][column] * (1 / rows[column][column]) if rows[column][column] else np.float64(0)
            rows[below] = tuple([x - factor * pivot for x, pivot in zip(rows[below], rows[column], strict=True)])
    return rows, sign


def solve(a: Any, b: Any) -> Any:
    rows, count = _eliminated(a, b)[0], len(a)
    if any(rows[at][at] == 0 for at in range(count)):
        raise np.linalg.LinAlgError("Singular matrix")
    solution = np.array([row[count:] for row in rows])
    for at in reversed(range(count)):
        solution[at] /= rows[at][at]
        for above in range(at):
            solution[above] -= rows[above][at] * solution[at]
    return solution.reshape(np.shape(b))


def inv(a: Any) -> Any:
    return solve(a, np.eye(len(a)))


def det(a: Any) -> Any:
    rows, sign = _eliminated(a, np.zeros((len(a), 0)))
    diagonal = np.array([rows[at][at] for at in range(len(rows))])
    return sign * np.prod(np.sign(diagonal)) * np.exp(np.sum(np.log(np.abs(diagonal))))


def _basis(knots: Any, degree: int, x: Any, coefficients: Any) -> tuple[list[Any], Any]:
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


def splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    knots, coefficients, degree = tck
    if der or ext not in (0, 3) or np.ndim(coefficients) != 1:
        refuse("it asks more of a spline than its value")
    values = []
    for point in np.ravel(np.clip(x, knots[degree], knots[-degree - 1]) if ext else x):
        basis, own = _basis(knots, degree, point, np.asarray(coefficients, float))
        values.append(sum(own * basis))
    return np.reshape(values, np.shape(x))


def bisplev(x: Any, y: Any, tck: Any) -> Any:
    if np.ndim(x) or np.ndim(y):
        refuse("it evaluates a spline on a grid")
    x_knots, y_knots, coefficients, x_degree, y_degree = tck
    grid = np.reshape(np.asarray(coefficients, float), (len(x_knots) - x_degree - 1, -1))
    across, rows = _basis(x_knots, x_degree, np.clip(x, x_knots[x_degree], x_knots[-x_degree - 1]), grid)
    along, own = _basis(y_knots, y_degree, np.clip(y, y_knots[y_degree], y_knots[-y_degree - 1]), rows.T)
    return sum((own.T * np.array(across)[:, None] * along).ravel())


def _standardised(distribution: Any, x: Any, loc: Any, scale: Any) -> Any:
    if distribution.name != "norm":
        refuse(f"it uses the distribution {distribution.name} of scipy.stats")
    return np.where(scale > 0, (np.asarray(x, float) - loc) / scale, np.nan)


def cdf(distribution: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    from scipy.special import ndtr

    return ndtr(_standardised(distribution, x, loc, scale))


def sf(distribution: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    from scipy.special import ndtr

    return ndtr(-_standardised(distribution, x, loc, scale))


def pdf(distribution: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z = _standardised(distribution, x, loc, scale)
    return np.exp(-(z**2) / 2.0) / np.sqrt(2 * np.pi) / scale


def softmax(x: Any, axis: Any = None) -> Any:
    raised = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return raised / np.sum(raised, axis=axis, keepdims=True)


# By the module that must have been imported, and the real function's name in it.
TWINS: dict[str, Any] = {
    **{f"numpy.{twin.__name__}": twin for twin in (choose, argsort, trace, median)},
    **{f"numpy.linalg.{twin.__name__}": twin for twin in (solve, inv, det)},
    **{f"scipy.interpolate._fitpack_impl.{twin.__name__}": twin for twin in (splev, bisplev)},
    **{f"scipy.stats.rv_continuous.{twin.__name__}": twin for twin in (cdf, sf, pdf)},
    "scipy.special.softmax": softmax,
}
