"""The page in a real Chromium, with a real mouse."""

import re
import shutil
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest

from aporia.analysis.report import Constraint
from aporia.findings.finding import TraceValues, Value
from aporia.render.html import notebook_html, render_html
from aporia.source.spans import NOWHERE
from tests import helpers
from tests.archive.helpers import aporia
from tests.render import pages, reports

pytestmark = pytest.mark.e2e

EDITOR = "window.posted = []; window.acquireVsCodeApi = () => ({ postMessage: (message) => posted.push(message) })"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "this test needs chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a text or a file offline. Any error, a breach of its policy included, or any request, fails the test."""
    contexts, complaints = [], []

    def open_page(source, script="", size=(1280, 900), **device):
        context = browser.new_context(viewport={"width": size[0], "height": size[1]}, offline=True, **device)
        context.set_default_timeout(15_000)
        contexts.append(context)
        file = source if isinstance(source, Path) else tmp_path / "report.html"
        if file is not source:
            file.write_text(source, encoding="utf-8")
        own = [each.as_uri() for each in file.parent.glob("*.html")]
        page = context.new_page()
        page.add_init_script(script)
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda request: request.url not in own and complaints.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not complaints


def point_at(page, across, up=0.5):
    """Moves the mouse to that share of the map, and gives what the page then says."""
    canvas, area = page.locator("#map").bounding_box(), page.evaluate("map.area")
    page.mouse.move(
        canvas["x"] + area["left"] + across * area["width"], canvas["y"] + area["top"] + (1 - up) * area["height"]
    )
    return page.inner_text("#tip")


def orange_share(page):
    """Of one row of the canvas, low in the map."""
    return page.evaluate(pages.ORANGE_SHARE, 0.8)


def test_hovering_gives_bounds_samples_and_reason(show):
    page = show(render_html(reports.root()))
    assert point_at(page, 0.1).split("\n") == [
        "TRUSTED, proved",
        "b: 1 to 1000",
        "samples: 12",
        "proved, and quiet in 12 samples",
    ]
    assert "3 of 12 samples failed\n1. root keeps 0 of 16 digits" in point_at(page, 0.8)
    assert orange_share(page) == pytest.approx(4 / 9, abs=0.01)


def test_the_wheel_zooms_a_drag_pans_and_a_key_resets(show):
    page = show(render_html(reports.root()))
    point_at(page, 0.02)
    for _ in range(3):
        page.mouse.wheel(0, -100)
    page.wait_for_function("() => map.window(map.view.x)[1] < Math.log(1000)")
    assert "proved" in point_at(page, 0.95)
    page.mouse.down()
    point_at(page, 0.05)
    page.mouse.up()
    assert "SUSPICIOUS" in point_at(page, 0.99)
    page.keyboard.press("0")
    assert orange_share(page) == pytest.approx(4 / 9, abs=0.01)


def test_a_needle_shows_and_its_finding_zooms_to_it(show):
    page = show(render_html(reports.spring()))
    assert "dt: 0.02 to 0.0200001 s" in point_at(page, 0.1, 0.2)
    assert "SUSPICIOUS" not in point_at(page, 0.1, 0.4)
    page.click("#finding-1 summary")
    assert "dt: 0.02 to 0.0200001 s" in point_at(page, 0.1, 0.4)
    assert "SUSPICIOUS" not in point_at(page, 0.1, 0.2)
    assert "called here" in page.inner_text("#finding-1")


def test_sliders_slice_and_any_two_inputs_make_the_map(show):
    page = show(render_html(reports.spring()))
    assert "SUSPICIOUS" in point_at(page, 0.72, 0.93)
    page.get_by_role("slider", name="mass").fill("2")
    assert re.search(r"TRUSTED.*mass: 5 kg", point_at(page, 0.72, 0.93), re.DOTALL)
    page.select_option("#across select", "mass")
    page.select_option("#up select", "k")
    assert "mass: 2 kg" in point_at(page, 0.5, 0.5)
    assert page.locator("#slices b").all_inner_texts() == ["dt [s]", "steps [count]"]


def test_in_an_editor_a_click_reveals_the_line_and_the_theme_is_followed(show):
    report = reports.spring()
    page = show(render_html(report), EDITOR)
    point_at(page, 0.9, 0.7)
    page.mouse.down()
    page.mouse.up()
    page.click("#finding-1 summary")
    assert page.evaluate("posted.slice(1)") == [
        {"type": "reveal", "line": each.origin.line, "column": each.origin.column} for each in report.findings
    ]
    page.evaluate("document.documentElement.style.setProperty('--vscode-editor-foreground', 'rgb(1, 2, 3)')")
    page.wait_for_function("() => map.ink === 'rgb(1, 2, 3)'")


def test_light_and_dark(show):
    page = show(render_html(reports.root()))
    for scheme, background in (("dark", "rgb(22, 24, 28)"), ("light", "rgb(255, 255, 255)")):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function("(colour) => map.markerFill === colour", arg=background)


def test_hostile_text_stays_text(show):
    page = show(render_html(reports.hostile()))
    for text in (page.inner_text("h1"), page.inner_text("#source"), point_at(page, 0.8)):
        assert "</script><img src=x onerror=document.title='run'> [bold]" in text
    assert page.locator("img").count() == 0


def test_a_model_with_no_inputs_has_findings_but_no_map(show):
    page = show(render_html(reports.no_inputs()))
    page.click("#finding-0 summary")
    assert page.locator("#atlas").is_hidden()


def test_in_a_notebook_the_page_draws_but_cannot_reach_out(show):
    frame = show(notebook_html(reports.root())).frames[1]
    frame.wait_for_selector("#legend li")
    assert orange_share(frame) == pytest.approx(4 / 9, abs=0.01)
    assert frame.evaluate("origin") == "null"


def test_a_narrow_band_and_a_narrow_slider_keep_their_digits(show):
    inputs = [reports.real("nm", 1550, 1551), reports.real("y", 0, 1), reports.real("pump", 1550.1, 1550.4)]
    bands = [("T", (1550, 1550.49)), ("S", (1550.49, 1550.51)), ("T", (1550.51, 1551))]
    cells = [reports.cell(kind, nm=ends, y=(0, 1), pump=(1550.1, 1550.4)) for kind, ends in bands]
    page = show(render_html(reports.report(inputs, cells)))
    assert "nm: 1550.49 to 1550.51" in point_at(page, 0.5)
    slider, readings = page.get_by_role("slider", name="pump"), set()
    for _ in range(5):
        slider.press("ArrowRight")
        readings.add(float(page.inner_text("#slices output")))
    assert len(readings) == 5
    assert all(1550.25 < reading < 1550.26 for reading in readings)


def five_inputs():
    """One finding where `e` is high, and two with one witness where it is low."""
    whole = dict.fromkeys("abcd", (0, 1))
    cells = [
        reports.cell(kind, found, **whole | {"a": a, "e": e})
        for a, e, kind, found in [
            ((0, 0.5), (0.5, 1), "T", ()),
            ((0.5, 1), (0.5, 1), "S", (0,)),
            ((0, 1), (0, 0.5), "S", (1, 2)),
        ]
    ]
    middle = dict.fromkeys("abcde", 0.75)
    region = {"a": (0.5, 1), "b": (0, 0.9)}
    found = [reports.finding(middle | {"e": e}, region, notes=("a line",) * 30) for e in (0.75, 0.25, 0.25)]
    return reports.report([reports.real(name, 0, 1) for name in "abcde"], cells, found)


def test_a_finding_is_shown_in_a_slice_through_its_witness_with_only_the_discs_that_occur_there(show):
    page = show(render_html(five_inputs()), size=(700, 600))
    page.click("#finding-0 summary")
    assert "TRUSTED" in point_at(page, 0.25)
    assert page.evaluate("map.markers.map((marker) => marker.index)") == [0]
    page.click("#finding-2 summary")
    assert page.locator("#slices output").all_inner_texts() == ["0.75", "0.75", "0.25"]
    assert page.evaluate(pages.IN_SIGHT, "#map")
    first, second = page.evaluate("map.markers")
    assert ((first["index"], second["index"]), abs(first["x"] - second["x"]) >= 18) == ((1, 2), True)


def test_an_oblique_strip_is_drawn_thin(show):
    strip = Constraint({"x": 1, "y": -1}, -0.05, 0.05, 0.1, "TRUSTED")
    cell = replace(reports.cell("S", (0,), x=(0, 1), y=(0, 1)), constraint=strip)
    inputs = [reports.real("x", 0, 1), reports.real("y", 0, 1)]
    page = show(render_html(reports.report(inputs, [cell], [reports.finding({"x": 0.5, "y": 0.5}, {})])))
    assert orange_share(page) == pytest.approx(0.1, abs=0.015)
    assert ["SUSPICIOUS" in point_at(page, x, 0.2) for x in (0.1, 0.2, 0.8)] == [False, True, False]


def test_on_a_phone_numbers_stay_whole_a_tap_reads_a_cell_and_the_map_scrolls(show):
    base = reports.root()
    values = (Value("a_rather_long_name", "", NOWHERE, 1e9, 1.23456789e-300), Value("y", "", NOWHERE, float("nan"), 1))
    report = replace(base, findings=(replace(base.findings[0], values=values),))
    page = show(render_html(report), size=(390, 600), has_touch=True, is_mobile=True)
    assert max(page.locator("td.code").evaluate_all("(cells) => cells.map((cell) => cell.offsetHeight)")) < 25
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.tap("#map", position={"x": 40, "y": 50})
    assert page.locator("#tip").is_visible()
    assert "TRUSTED, proved" in page.inner_text("#tip")
    touch, box = page.context.new_cdp_session(page), page.locator("#map").bounding_box()
    for kind, y in [("touchStart", 90), *(("touchMove", y) for y in range(80, -40, -10))]:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": box["y"] + y}]})
    page.wait_for_function("() => scrollY > 50")


def test_the_keys_alone_read_each_cell_choose_a_finding_and_step_through_a_choice(show):
    page = show(render_html(reports.root()))
    for _ in range(4):
        page.keyboard.press("Tab")
    read = []
    for key in ["ArrowLeft"] * 3 + ["ArrowRight"] * 3:
        page.keyboard.press(key)
        read.append(page.inner_text("#tip b"))
    assert read[2:] == ["TRUSTED, proved", "TRUSTED", "UNKNOWN", "SUSPICIOUS"]
    page.keyboard.press("Enter")
    assert page.locator("#finding-0.chosen").count() == 1
    page = show(render_html(reports.spring()))
    page.get_by_role("slider", name="mass").press("ArrowRight")
    assert page.locator("#slices output").last.inner_text() == "5"


def test_print_has_every_finding_whole_and_no_controls(show):
    page = show(render_html(reports.spring()))
    page.emulate_media(media="print")
    assert page.evaluate("find('#finding-1 ul').checkVisibility()")
    assert not any(control.is_visible() for control in page.locator("button, select, input").all())


def test_a_diverging_trace_shows_zero_its_passes_and_where_it_fails(show):
    base = reports.spring()
    trace = TraceValues("x", "m", tuple((-25.0) ** step for step in range(201)))
    page = show(render_html(replace(base, findings=(replace(base.findings[0], traces=(trace,), failing_pass=51),))))
    assert {"0", "pass 1", "201", "fails at pass 51"} <= set(page.locator(".trace text").all_text_contents())
    frame, mark = (page.locator(f".trace {part}").bounding_box() for part in (".frame", "line.failing"))
    assert (mark["x"] - frame["x"]) / frame["width"] == pytest.approx(0.25, abs=0.02)
    assert "log scale" in page.inner_text("#finding-0")


def test_an_editor_can_mark_the_page_as_out_of_date(show):
    page = show(render_html(reports.root()), EDITOR)
    assert page.locator("#notice").is_hidden()
    page.evaluate("postMessage({ type: 'notice', text: 'Out of date: <b>' }, '*')")
    page.get_by_text("Out of date: <b>").wait_for()


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (390, "screen"), (700, "print")])
def test_a_scans_summary_is_whole_and_says_what_it_judged(show, scan_summary, width, media):
    page = show(scan_summary, size=(width, 700))
    page.emulate_media(media=media)
    assert page.evaluate(pages.CUT_OFF) == []
    text = page.inner_text("body")
    assert re.search(r"got \S+, exact \d", text)
    assert re.search(r"annual_rate_of_interest in \[.*years_until_the_loan_is_due in \[", text)
    assert re.search(rf"Aporia {version('aporia-dsl')} on \d{{4}}-\d\d-\d\d", text)
    assert "aporia fix bank/loans.py:interest" in text


def test_a_scanned_functions_page_explains_preconditions_shows_its_functions_and_leads_back(show, scan_summary):
    page = show(scan_summary)
    page.click(".finding a")
    page.wait_for_selector("#legend li")
    assert "only a precondition fails" in page.inner_text("#legend")
    assert re.search(r"Only a precondition fails.*ValueError", point_at(page, 0.95, 0.97), re.DOTALL)
    assert "SUSPICIOUS" in point_at(page, 0.05, 0.2)
    assert "assume" in page.inner_text("#preconditions")
    assert "years_until_the_loan_is_due in [" in page.inner_text("#ranges")
    lines = page.locator("#source .line > .text").all_inner_texts()
    assert [line.partition("(")[0] for line in lines if line.startswith("def ")] == ["def interest", "def _growth"]
    assert len(lines) == 6 + 4
    page.click("nav a")
    page.wait_for_url(scan_summary.as_uri())


def test_the_pages_follow_a_second_contract_and_a_repair(show, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = "import math\n\n\n# aporia: input x in [0, 1]\ndef calm(x):\n    return x + 1\n"
    second = "\n\n# aporia: input x in [-1, 1]\ndef root(x):\n    return math.sqrt(x)\n"

    def verdicts(text):
        Path("sums.py").write_text(text)
        aporia("run", "sums.py", "--budget", "200", "--html", "out.html")
        return {file.name: show(file).inner_text(".verdict").partition(":")[0] for file in tmp_path.glob("*.html")}

    assert verdicts(first) == {"out.html": "clean"}
    assert verdicts(first + second) == {"out-calm.html": "clean", "out-root.html": "1 finding"}
    assert verdicts(first) == {"out.html": "clean"}


@pytest.mark.parametrize("size", [(1280, 700), (390, 700)])
def test_a_narrow_or_oblique_finding_is_zoomed_to_with_its_card_in_sight(show, size):
    page = show(render_html(pages.narrow_findings()), size=size)
    for index, orange in [(2, 0.2), (1, 1 / 3), (0, 1 / 3)]:
        page.click(f"#finding-{index} summary")
        assert page.evaluate(pages.ORANGE_SHARE, 0.44) == pytest.approx(orange, abs=0.04)
        assert page.inner_text("#across-title").endswith("zoomed") == (index != 2)
        assert page.evaluate(pages.IN_SIGHT, "#map")
        assert page.evaluate(pages.IN_SIGHT, f"#finding-{index} summary")
    page.click("#finding-0 summary")
    assert page.locator("#map").is_visible()  # it is not folded away with the card


def test_printing_from_dark_mode_draws_in_dark_ink(show):
    page = show(render_html(reports.spring()), color_scheme="dark")
    page.evaluate(pages.WATCH_PRINTING)
    assert page.evaluate("map.ink") == pages.LIGHT_INK
    page.pdf()
    assert page.evaluate("[printed.ink, printed.title]") == [pages.DARK_INK] * 2
    page.wait_for_function("(ink) => map.ink === ink", arg=pages.LIGHT_INK)


def test_on_a_phone_long_axis_titles_are_whole(show):
    page = show(render_html(pages.long_names()), size=(360, 700), is_mobile=True)
    assert page.evaluate("innerWidth") == 360
    assert page.evaluate(pages.CUT_OFF) == []
    assert all(page.inner_text(title).endswith("[K]: 300 to 400") for title in ("#across-title", "#up-title"))


def test_a_long_loop_and_a_typed_number_read_as_they_are(show):
    loop = "input r in {1, 2}\nstate x = 1\nloop 300000 {\nadvance x = x - r * 2e-6\nwatch x\n}\nrequire x > 0"
    page = show(render_html(helpers.run(loop, budget=10, backend="auto")))
    assert "x over 300,000 passes" in page.inner_text("#finding-0")
    page = show(render_html(helpers.run("input f in [1550, 1551]\nrequire abs(f - 1550.5) > 0")))
    assert "1550.5 - 1550.5 = 0" in page.inner_text("#finding-0")
