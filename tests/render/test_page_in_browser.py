"""The page in a real Chromium, with a real mouse."""

import re
import shutil

import pytest

from aporia.render.html import notebook_html, render_html
from tests.render import reports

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
    """Opens a page offline. Any error in it, a breach of its policy included, or any request, fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)
    context.set_default_timeout(15_000)
    complaints = []

    def open_page(html, script=""):
        file = tmp_path / "report.html"
        file.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.add_init_script(script)
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda request: request.url != file.as_uri() and complaints.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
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
    return page.evaluate("""() => {
        const { left, top, width, height } = map.area;
        const row = map.pen.getImageData(left, top + height * 0.8, width, 1).data;
        return row.filter((red, at) => at % 4 === 0 && red > 170 && row[at + 2] < 60).length / width;
    }""")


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
    page.get_by_role("slider", name="mass").fill("1000")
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
    assert page.evaluate("posted") == [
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
