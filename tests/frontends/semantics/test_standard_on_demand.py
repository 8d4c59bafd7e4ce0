"""A model is compiled without the standard library only where that changes nothing."""

from aporia.frontends.ap.semantics.compile import compile_source
from aporia.frontends.ap.semantics.libraries import may_use_standard, standard_library


def test_every_export_is_noticed():
    assert all(may_use_standard(f"let y = 2*{key}") for key in standard_library().exports)
    assert not may_use_standard("let log_mean = sqrt(detail)")


def test_a_misspelt_name_is_still_matched_with_a_standard_function():
    text = "model m {\n input x in [0, 1]\n let y = polyvl([1, 2], x)\n}"
    assert not may_use_standard(text)
    assert "polyval" in repr(compile_source(text).diagnostics)
