"""`scipy.linalg` on small matrices, by way of NumPy's. These are never run, but followed."""

import numpy as np

from ...registry import Table, refuse, twin
from ...values import Value
from ..numpy.twins import pivot_product


def _checked(check_finite: bool, *arrays: Value) -> None:
    for array in arrays:
        if check_finite:
            np.asarray_chkfinite(array)
        elif not np.isfinite(array).all():
            refuse("it gives LAPACK a number that is not finite")


def solve(a: Value, b: Value, *, check_finite: bool = True) -> Value:
    _checked(check_finite, a, b)
    return np.linalg.solve(a, b)


def inv(a: Value, *, check_finite: bool = True) -> Value:
    _checked(check_finite, a)
    return np.linalg.inv(a)


def det(a: Value, *, check_finite: bool = True) -> Value:
    _checked(check_finite, a)
    return pivot_product(a)


def cholesky(a: Value, lower: bool = False, *, check_finite: bool = True) -> Value:
    _checked(check_finite, a)
    return np.linalg.cholesky(a) if lower else np.linalg.cholesky(np.conj(a).T).T.conj()


LINALG: Table = {
    **{function.__name__: twin(function) for function in (solve, inv, det)},
    "cholesky": twin(cholesky, "np.array([[2.0, x], [0.5, y]])"),
}
