"""Contracts are found and checked from a file's text alone."""

import textwrap

import pytest

from aporia.frontends.languages import MODULES
from aporia.frontends.python.comments import PythonText
from aporia.source.sources import Sources


def problems(text):
    """Each as its code, and the text that it underlines."""
    text = textwrap.dedent(text)
    return [(each.code, Sources(text).text_at(each.span)) for each in MODULES.contracts(text).diagnostics()]


def test_contracts_are_found_above_decorators_and_methods_but_not_in_strings():
    text = textwrap.dedent('''
        SAMPLE = """
        # aporia: input x in [0, 1]
        def quoted(x): ...
        """  # it's only text

        # aporia: input x in [0, 1]
        # a remark between them
        #aporia:require result > 0
        @cached(
            size="a ) b",
        )
        # aporia: assume x > 0.5
        def first(x: Pair[int, str], /, y=(1, 2), *rest, z: str = "a, b", **others): ...

        class Pipe:
            class Bend:
                # aporia: input angle in [0, 90]
                @staticmethod
                async def loss(
                    angle,  # in degrees, of course
                ): ...
    ''')
    first, loss = MODULES.contracts(text).contracts
    assert (first.definition.name, loss.definition.name) == ("first", "Pipe.Bend.loss")
    assert [line.strip() for line in first.lines if line] == [
        "input x in [0, 1]",
        "require result > 0",
        "assume x > 0.5",
    ]
    assert [(each.name, each.has_default) for each in first.definition.parameters] == [
        ("x", False),
        ("y", True),
        ("z", True),
    ]
    assert text.splitlines()[first.definition.first_line - 1] == "@cached("
    assert Sources(text).text_at(loss.definition.parameters[0].span) == "angle"
    assert problems(text) == []


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace("\n", "\r")]
)
@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("require result < size", []),  # a parameter with a default
        ("require result[1] > 0 * x / x", []),
        ("set size = 'large'  # a remark", []),
        ("set size = large one", [("contract", "size")]),
        ("input sise in [0, 1]", [("contract", "sise")]),
        ("require reslt > 0", [("unknown-name", "reslt")]),
        ("require x < 3 [s]", [("unit-mismatch", "x < 3 [s]")]),
        ("require result < x", [("unit-mismatch", "result < x")]),
        ("output result : m; require result < x", []),
    ],
)
def test_a_mistake_is_underlined_in_the_python_file(statement, expected, saved):
    text = f"import math\n\n# aporia: input x : m in [1, 2]\n#  aporia:  {statement}\ndef f(x, size=2):\n    return x\n"
    assert problems(saved(text)) == expected


def test_a_contract_that_stands_above_no_def_is_an_error():
    assert problems("# aporia: input x in [0, 1]\n\ndef f(x): ...") == [("contract", "# aporia: input x in [0, 1]")]
    assert problems("def f(x):  # aporia: require result > 0\n  ...") == [("contract", "# aporia: require result > 0")]
    assert problems("y = 1  # aporia: allow inaccurate\n# we use aporia: it helps") == []


def test_a_parameter_with_no_range_and_a_function_out_of_reach_are_told():
    assert problems("# aporia: input x in [0, 1]\ndef f(x, y): ...") == [("contract", "y")]
    assert problems("def outer():\n  # aporia: input x in [0, 1]\n  def f(x): ...") == [("contract", "f")]


def test_any_text_can_be_read_while_it_is_typed():
    text = '# aporia: input x[2] in [0, 1]\n@a(b,\n  "c")\ndef f(x: T[int] = """a""", *, y):\n'
    text += "  return x  # aporia: allow raised\n"
    for end in range(len(text) + 1):
        for damaged in (text[:end], text[end:], text[:end] + text[end + 1 :]):
            lines = len(PythonText(damaged).lines)
            assert all(1 <= each.span.line <= lines for each in MODULES.contracts(damaged).diagnostics()), damaged


@pytest.mark.parametrize(
    "lead",
    [
        "# Aporia: ",
        "# aporia : ",
        "# aporia ",
        "# aporia - ",
        "## aporia: ",
        "# noqa # aporia: ",
        "# aporia: allow inaccurate; ",
        "# aporia: require result < 2  # aporia: ",
    ],
)
def test_a_rule_that_is_not_read_is_a_mistake(lead):
    lines = [f"{lead}require result < 0.5\n", "# aporia: input x in [0, 1]\n"]
    for comments in (lines, lines[::-1]):
        ((code, text),) = problems("import math\n\n" + "".join(comments) + "def f(x): ...")
        assert code == "contract" and text.endswith("require result < 0.5")


@pytest.mark.parametrize(
    "comment",
    [
        "# # aporia: require result < 0",
        "# try aporia check f.py",
        "# see `aporia: require x`",
        "# Aporia input ranges",
    ],
)
def test_a_comment_may_speak_of_a_statement(comment):
    assert problems(f"# aporia: input x in [0, 1]\n{comment}\ndef f(x): ...") == []
