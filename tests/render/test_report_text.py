import io
import math
import shlex
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from rich.console import Console

from aporia.findings.finding import TraceValues
from aporia.render.html import render_html
from aporia.render.text import render_finding, render_report
from aporia.render.traces import braille, by_array, plot
from tests.render import reports
from tests.render.reports import cell, finding, real, report


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(render_html(source))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data * (self.cdata_elem not in ("script", "style"))


@pytest.fixture(params=["terminal", "page"])
def words(request):
    return lambda source: render_report(source).plain if request.param == "terminal" else Page(source).text


@pytest.mark.parametrize("name", ["root", "spring"])
def test_a_whole_report(name, request):
    expected = request.path.with_name(f"{name}.txt").read_text(encoding="utf-8")
    assert render_report(getattr(reports, name)()).plain + "\n" == expected


def test_what_a_reader_must_not_miss(words):
    partial = replace(
        reports.root(),
        verdict="inconclusive",
        verdict_reason="too much is unknown",
        findings=(),
        cells=reports.root().cells[:3],
        accepted=reports.root().findings,
        complete=False,
        stop="program-failed",
        error="it exited with status 3",
        silent_channels=("numerical",),
    )
    text = words(partial)
    assert "inconclusive: too much is unknown, 1 accepted" in text
    assert "incomplete: the outside code failed: it exited with status 3" in text
    assert "silent channels: numerical" in text
    assert "of it: results are finite and no `require` breaks" in text


def test_a_point_of_no_volume_is_not_rounded_away(words):
    cells = [cell("T", x=(0, 1)), cell("S", (0,), x=(1, 1))]
    text = words(report([real("x", 0, 1)], cells, [finding({"x": 1}, {"x": (1, 1)})]))
    assert "suspicious points of no volume, 0% unknown, nearly 100% trusted" in text
    assert "proved" not in text


def test_a_report_with_no_inputs_and_no_source(words):
    assert "y is NaN" in words(reports.no_inputs())


def test_only_the_loudest_are_printed():
    many = replace(reports.root(), findings=reports.root().findings * 12)
    assert render_report(many).plain.count("error[") == 3
    assert "and 9 quieter findings" in render_report(many).plain
    assert render_report(many, limit=None).plain.count("error[") == 12


def test_the_rerun_line_survives_a_shell():
    source = replace(reports.root(), path="-my $(models)/it's.ap")
    line = render_finding(source, source.findings[0]).plain.splitlines()[-1]
    assert shlex.split(line.partition("rerun: ")[2]) == ["aporia", "eval", "./-my $(models)/it's.ap", "b=1e8"]


def test_hostile_text_stays_text_in_a_terminal():
    console = Console(file=io.StringIO(), force_terminal=False)
    console.print(render_report(reports.hostile()), soft_wrap=True)
    printed = console.file.getvalue()
    assert printed.count("[bold]loud[/bold] [/]") >= 5
    assert printed.replace("\n", "").isprintable()


def test_hostile_text_stays_text_in_the_page():
    page = Page(reports.hostile())
    assert page.tags.count("script") == 2
    assert "img" not in page.tags
    assert page.text.count("</script><img") >= 5
    assert page.text.replace("\n", "").isprintable()


def test_a_long_trace_keeps_its_spike_and_names_its_first_bad_pass():
    values = [0.0] * 10_000
    values[5_050], values[9_000:] = 1.0, [math.inf] * 1_000
    drawn = plot([TraceValues("x", "m", tuple(values))], 100)
    assert [index for index, heights in enumerate(drawn.columns) if heights == (0, 1)] == [50]
    assert drawn.columns[-9:] == [None] * 9
    assert drawn.title == "x [m] over 10,000 passes; inf at pass 9,001, 1,000 values not finite"


@pytest.mark.parametrize("values", [(1.0,), (math.nan, 1.0), (2.0, 2.0), (-1e308, 1e308), (0.0, 5e-324)])
def test_any_trace_fits_its_frame(values):
    lines = braille([TraceValues("x", "", values)], 30, 4)[1:]
    assert len(lines) == 4
    assert max(map(len, lines)) <= 30
    assert any("⠀" < char <= "⣿" for char in "".join(lines))


@pytest.mark.parametrize("values", [(), (math.nan, math.inf)])
def test_a_trace_with_nothing_finite_gets_no_empty_frame(values):
    (title,) = braille([TraceValues("x", "", values)], 30, 4)
    assert title.startswith(f"x over {len(values)} passes")


def test_a_diverging_trace_is_drawn_by_decades_with_zero_and_the_failing_pass():
    trace = TraceValues("x", "", tuple((-25.0) ** step for step in range(201)))
    drawn = plot([trace], 100)
    assert drawn.title.endswith("log scale")
    assert drawn.zero == pytest.approx(0.5, abs=0.01)
    assert drawn.columns[50] == pytest.approx((0.25, 0.75), abs=0.02)
    *rows, mark = braille([trace], 60, 5, failing_pass=3)[1:]
    assert rows[2].lstrip().startswith("0 ┤")
    assert mark.index("↑ fails at pass 3") == rows[0].index("┤") + 1


def test_the_elements_of_an_array_make_one_picture():
    traces = [TraceValues(f"u[{index}]", "K", (index, 1.0, 1.0)) for index in range(3)]
    array, other = by_array([*traces, TraceValues("t", "s", (1.0, 2.0, 3.0))])
    drawn = plot(array, 2)
    assert drawn.title == "u [K], from the lowest to the highest of 3 elements, over 3 passes"
    assert (drawn.columns, len(other)) == ([(0, 1), (0.5, 0.5)], 1)
