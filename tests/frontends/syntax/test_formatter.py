import random

import pytest

from aporia.frontends.ap.semantics.compile import compile_source
from aporia.frontends.ap.syntax.formatter import format_source
from aporia.frontends.ap.syntax.parser import parse
from aporia.ir.fingerprint import fingerprint
from tests.frontends.syntax.helpers import EVERYTHING


def test_layout():
    before = "\n\nmodel m{\n\ninput x:m / s in[ 0,1 ]log#why\n\n\n"
    before += "\tlet y=- x ^ 2+max( x,1 )*2[ m ]\n+1;loop 2{\n# in\n\n}\n}"
    after = (
        "model m {\n  input x : m/s in [0, 1] log  #why\n\n  let y = -x^2 + max(x, 1) * 2 [m]\n"
        "    + 1; loop 2 {\n    # in\n  }\n}\n"
    )
    assert format_source(before) == after


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_formatted_text_keeps_its_mark_and_line_endings(ending):
    text = "\ufeff" + EVERYTHING.replace("\n", ending)
    assert format_source(text) == text


def test_a_text_that_does_not_parse_is_left_alone():
    assert format_source("model m {\nlet   y = (") == "model m {\nlet   y = ("


@pytest.mark.parametrize("seed", range(25))
def test_keeps_comments_and_meaning_and_is_idempotent(seed):
    rng = random.Random(seed)
    gaps = [" ", "   ", "\t", " /* note */ "]
    ends = ["\n", " \n\n\n", " // end\n", " /* two\n lines */\n"]
    text = "".join(
        (line if '"' in line or "#" in line else "".join(word + rng.choice(gaps) for word in line.split()))
        + (rng.choice(ends) if "#" not in line else "\n")
        for line in EVERYTHING.splitlines()
    )
    formatted = format_source(text)
    assert formatted != text
    assert format_source(formatted) == formatted
    assert [each.text.strip() for each in parse(formatted).comments] == [
        each.text.strip() for each in parse(text).comments
    ]
    assert fingerprint(compile_source(formatted).model) == fingerprint(compile_source(EVERYTHING).model)
