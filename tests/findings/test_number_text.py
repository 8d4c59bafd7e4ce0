import math
import random
import struct

import pytest

from aporia.findings.number_text import apart, number, percent


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (1e9, None, "1e9"),
        (-1e-9, None, "-1e-9"),
        (100000.0, None, "100000"),
        (1234567.0, None, "1234567"),
        (0.1 + 0.2, None, "0.30000000000000004"),
        (-0.0, None, "-0"),
        (-0.0, 3, "0"),
        (134217728.0, 2, "1.3e8"),
        (999.96, 4, "1000"),
        (math.nan, 3, "NaN"),
        (-math.inf, None, "-inf"),
    ],
)
def test_spelling(value, digits, text):
    assert number(value, digits) == text


def test_every_float_reads_back():
    rng = random.Random(1)
    for value in filter(math.isfinite, struct.unpack("2000d", rng.randbytes(16000))):
        assert float(number(value)) == value


def test_close_values_get_the_digits_that_part_them():
    assert apart(1 / 3, 2 / 3) == ["0.333", "0.667"]
    assert apart(1, math.nextafter(1, 2)) == ["1", "1.0000000000000002"]


def test_a_share_never_rounds_to_nothing_or_everything():
    shares = (0, 1e-6, 0.1234, 0.9996, 1 - 1e-16, 1)
    assert [percent(share) for share in shares] == ["0%", "0.0001%", "12.3%", "99.96%", "100%", "100%"]
