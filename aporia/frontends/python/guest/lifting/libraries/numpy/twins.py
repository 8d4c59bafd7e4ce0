"""Compiled functions of NumPy, written again in plain Python. These are never run, but followed."""

import numpy as np

from ...registry import Table, refuse, reordered, twin
from ...values import Value


def choose(a: Value, choices: Value, *, mode: str = "raise") -> Value:
    last = len(choices) - 1
    if mode == "raise" and np.any((a < 0) | (a > last)):
        raise ValueError("invalid entry in choice array")
    a = a % len(choices) if mode == "wrap" else np.clip(a, 0, last)
    return np.select([a == position for position in range(last)], choices[:last], choices[last])[()]


def argsort(a: Value) -> Value:
    if np.ndim(a) > 1:
        refuse("it sorts the positions of an array with several axes")
    values = np.atleast_1d(a)
    if np.any(np.diff(np.sort(values)) == 0):
        refuse("it sorts the positions of equal numbers, whose order NumPy leaves open")
    return np.array(sorted(range(len(values)), key=lambda position: values[position]))


def trace(a: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1)


def median(a: Value, axis: Value = None) -> Value:
    if axis is not None and not (np.ndim(a) == 1 and axis in (0, -1)):
        refuse("it takes a median along one of several axes")
    ordered = np.sort(np.ravel(a))
    middle = np.mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1])
    return ordered[-1] if np.isnan(ordered[-1]) else middle


def place(arr: Value, mask: Value, vals: Value) -> None:
    """Of one number, or of as many as the mask chooses."""
    chosen = np.asarray(mask, bool)
    if chosen.shape != arr.shape:
        refuse("it calls numpy.place with a mask of another shape")
    vals = np.asarray(vals)
    if arr.size == 1 or not vals.ndim:
        arr[chosen] = np.ravel(vals)[0]
    elif arr.ndim > 1:
        refuse("it calls numpy.place with several values on several axes")
    else:
        try:
            arr[chosen] = vals
        except ValueError:
            refuse("it calls numpy.place with values that repeat")


def putmask(a: Value, mask: Value, values: Value) -> None:
    if np.shape(mask) != a.shape or np.shape(values) not in ((), a.shape):
        refuse("it calls numpy.putmask with arrays of several shapes")
    a[...] = np.where(mask, values, a)


def extract(condition: Value, arr: Value) -> Value:
    return np.ravel(arr)[np.ravel(np.asarray(condition, bool))]


def _eliminated(a: Value, b: Value) -> tuple[list[Value], Value]:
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


def solve(a: Value, b: Value) -> Value:
    rows, count = _eliminated(a, b)[0], len(a)
    if any(rows[at][at] == 0 for at in range(count)):
        raise np.linalg.LinAlgError("Singular matrix")
    solution = np.array([row[count:] for row in rows])
    for at in reversed(range(count)):
        solution[at] /= rows[at][at]
        for above in range(at):
            solution[above] -= rows[above][at] * solution[at]
    return solution.reshape(np.shape(b))


def inv(a: Value) -> Value:
    return solve(a, np.eye(len(a)))


def _pivots(a: Value) -> tuple[Value, Value]:
    rows, sign = _eliminated(a, np.zeros((len(a), 0)))
    return np.array([rows[at][at] for at in range(len(rows))]), sign


def pivot_product(a: Value) -> Value:
    """The determinant, as SciPy takes it."""
    diagonal, sign = _pivots(a)
    return sign * np.prod(diagonal)


def det(a: Value) -> Value:
    diagonal, sign = _pivots(a)
    sizes = np.abs(diagonal)
    signs = diagonal / np.where(sizes == 0, 1.0, sizes) if np.iscomplexobj(diagonal) else np.sign(diagonal)
    return sign * np.prod(signs) * np.exp(np.sum(np.log(sizes)))


def cholesky(a: Value) -> Value:
    """It reads only the lower triangle."""
    if np.ndim(a) != 2 or len(a) != len(a[0]):
        refuse("it factorises something other than one square matrix")
    reordered()
    lower = np.tril(a) * 1.0
    if not np.isfinite(lower).all():
        refuse("it gives LAPACK a number that is not finite")
    for column in range(len(lower)):
        rest = lower[column:, column] - lower[column:, :column] @ lower[column, :column].conj()
        if not rest[0].real > 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        root = np.sqrt(rest[0].real)
        lower[column:, column] = rest * (1 / root)
        lower[column, column] = root
    return lower


TWINS: Table = {
    "place": twin(place, "np.place(v, v > 0, y)\nnp.place(a[0], a[0] > 0, 2 * a[0][a[0] > 0])\nreturn v, a"),
    "putmask": twin(putmask, "v, v > 0, y"),
    "extract": twin(extract, "return np.extract(v > 0, v).sum()"),
    "linalg.cholesky": twin(cholesky, "np.array([[2.0, 0.0, 1.0], [x, 3.0, 0.0], [0.5, y, 4.0]])"),
    "choose": twin(choose, "n % 2, [x, y]"),
    **{function.__name__: twin(function) for function in (argsort, trace, median)},
    **{f"linalg.{function.__name__}": twin(function) for function in (solve, inv, det)},
}
