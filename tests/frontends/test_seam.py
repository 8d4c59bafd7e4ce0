import pickle

import pytest

from aporia.analysis.load import load_text
from aporia.frontends.ap.printing import spell
from aporia.frontends.seam import Term
from aporia.source.edits import Edit
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import Span

A, B = Term("name", text="a"), Term("name", text="b")


def number(value, unit=""):
    return Term("number", value=value, unit=unit)


def times_a(text):
    return Term("mul", (Term("source", text=text), A))


@pytest.mark.parametrize(
    ("term", "text"),
    [
        (Term("sub", (A, Term("sub", (A, B)))), "a - (a - b)"),
        (Term("sub", (Term("sub", (A, B)), number(-2))), "a - b - (-2)"),
        (Term("pow", (number(-2), Term("pow", (A, B)))), "(-2)^a^b"),
        (Term("neg", (Term("mul", (A, B)),)), "-(a * b)"),
        (Term("lt", (Term("div", (A, B)), number(-1e9, "m/mm"))), "a / b < -1e9 [m/mm]"),
        (Term("div", (number(1), number(2, "m"))), "1 / (2 [m])"),
        (Term("add", (Term("if", (Term("gt", (A, B)), A, B)), A)), "(if a > b then a else b) + a"),
        (Term("call", (Term("hypot", (A, B)),), "norm"), "norm(hypot(a, b))"),
        (times_a("f(x + 1) * -y"), "f(x + 1) * -y * a"),
        (times_a("x to m"), "(x to m) * a"),
        (times_a("(x + 1) # a - b\n  - y"), "((x + 1) # a - b\n  - y) * a"),
    ],
)
def test_a_term_is_printed_with_the_brackets_that_it_needs(term, text):
    assert spell(term) == text


def test_an_edit_goes_to_the_file_that_its_span_names():
    sources = Sources("one\r\ntwo", "a/m.ap", {"../lib.ap": "three"})
    edited = sources.edited([Edit(Span(2, 1, 2, 2), "T"), Edit(Span(1, 1, 1, 3, "../lib.ap"), "f")])
    assert edited.texts == {"": "one\r\nTwo", "../lib.ap": "free"}
    assert edited.text_at(Span(1, 3, 2, 2)) == "e\nT"
    assert edited.place(Span(1, 2, 1, 3, "../lib.ap")) == "lib.ap:1:2"


def test_a_model_is_loaded_again_after_an_edit_even_in_another_process():
    loaded = pickle.loads(pickle.dumps(load_text("model m { let y = 1 }")))
    assert loaded.edited([Edit(Span(1, 15, 1, 16), "z")]).model.results[0].name == "z"
    with pytest.raises(ModelError, match="`q` is not declared"):
        loaded.edited([Edit(Span(1, 19, 1, 20), "q")])
