"""The formats' own arithmetic against NumPy's types."""

import numpy as np
import pytest

from aporia.execute.arrays import spacings, stored
from aporia.ir.formats import FORMATS

KINDS = {"f64": (np.float64, np.int64), "f32": (np.float32, np.int32), "f16": (np.float16, np.int16)}


def numbers(name):
    """Numbers of every size, the edges of binades, and the points half way between neighbours."""
    format, rng = FORMATS[name], np.random.default_rng(0)
    powers = np.ldexp(1.0, rng.integers(-format.max_exponent - format.bits, format.max_exponent + 1, 300))
    edges = [0, format.smallest / 2, format.smallest, format.smallest_normal, format.largest]
    sizes = np.concatenate([edges, powers, powers * rng.uniform(1, 2, 300)])
    halves = [format.round(size) + format.spacing(size) / 2 for size in sizes.tolist()]
    return np.concatenate([sizes, halves, -sizes])


@pytest.mark.parametrize("name", KINDS)
def test_a_format_agrees_with_numpy(name):
    format, (kind, whole) = FORMATS[name], KINDS[name]
    limits = np.finfo(kind)
    assert (format.largest, format.smallest_normal) == (limits.max, limits.tiny)
    assert (format.smallest, format.unit) == (limits.smallest_subnormal, limits.epsneg)
    with np.errstate(over="ignore"):
        for number in numbers(name).tolist():
            nearest = kind(number)
            assert repr(format.round(number)) == repr(float(nearest))
            if np.isfinite(nearest):
                assert format.neighbour(float(nearest), 1) == np.nextafter(nearest, kind(np.inf))
                assert format.neighbour(float(nearest), -1) == np.nextafter(nearest, kind(-np.inf))
                assert format.rank(float(nearest)) == int(np.sign(nearest)) * int(abs(nearest).view(whole))
                assert kind(format.shortest(number)) == nearest
    assert format.shortest(float(kind(0.1))) == 0.1


@pytest.mark.parametrize("name", FORMATS)
def test_arrays_round_as_single_numbers_do(name):
    format, values = FORMATS[name], numbers(name)
    assert list(map(repr, stored(values, format).tolist())) == [repr(format.round(x)) for x in values.tolist()]
    values = values[np.abs(values) < format.largest]
    assert spacings(values, format).tolist() == [format.spacing(value) for value in values.tolist()]
