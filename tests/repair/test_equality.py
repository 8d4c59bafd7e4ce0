import pytest

from aporia.repair.equality import are_proved_equal
from tests.helpers import loaded


@pytest.mark.parametrize(
    ("old", "new", "is_proved"),
    [
        ("sqrt(x + 1) - sqrt(x)", "1 / (sqrt(x + 1) + sqrt(x))", True),
        ("exp(x * t) - 1", "expm1(t * x)", True),
        ("1 / x - 1 / (x + t)", "if t > 0 then t / (x * (x + t)) else 1 / x - 1 / (x + t)", True),
        ("sqrt(x * x)", "x", True),
        ("sqrt(t * t)", "t", False),
        ("sqrt(x + 1) - sqrt(x)", "1 / (sqrt(x + 1) - sqrt(x))", False),
        ("x - sin(x)", "if x < 1e-5 then x^3 / 6 else x - sin(x)", False),
        ("if t > 0 then x else 0", "if t >= 0 then x else 0", False),
        # The exact value follows the floats through a `floor`, and these two differ there.
        ("floor(x * 0.1 * 10)", "floor(x * (0.1 * 10))", False),
        ("x / 10", "x * 0.1", False),
    ],
)
def test_only_what_is_equal_is_proved_so(old, new, is_proved):
    models = (loaded(f"input x in [0, 9]\ninput t in [-1, 1]\nlet y = {each}").model for each in (old, new))
    assert are_proved_equal(*models) == is_proved
