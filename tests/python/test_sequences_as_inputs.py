"""A parameter that is annotated as a list or a tuple gets one, as `+`, `*` and `if` mean otherwise for an array."""

import pytest

from tests.python.helpers import module, reports, rerun


@pytest.mark.parametrize(
    ("annotation", "expression", "rule", "codes"),
    [
        ("list[float]", "sum(xs + [10.0])", "result <= 30", []),
        ("Optional[Sequence[float]]", "xs[0] if xs else 0.0", "result >= 1", []),
        ("'tuple[float, float]'", "len(xs * 6) + 0 * xs[0]", "result < 12", ["rule-violated"]),
        # These two do take an array.
        ("list[float]", "(xs * 2.0).sum()", "result <= 40", []),
        ("list[float] | np.ndarray", "len(xs * 6) + 0 * xs[0]", "result < 12", []),
    ],
)
def test_the_verdict_is_that_of_the_annotated_type(tmp_path, annotation, expression, rule, codes):
    text = f"""
        from typing import Optional, Sequence
        import numpy as np

        # aporia: input xs[2] in [1, 10]
        # aporia: require {rule}
        def f(xs: {annotation}):
            return {expression}
    """
    status, (report,) = reports("run", module(tmp_path, text))
    assert (status, [each["code"] for each in report["findings"]]) == (len(codes), codes)
    for finding in report["findings"]:
        assert rerun(finding["reproduce"]) == "12.0"
