"""The pages in Debian's Firefox, which Playwright cannot drive."""

import json
import re
import shutil
from pathlib import Path

import pytest

from aporia.render.html import render_html
from tests.editors.helpers import TOOLS
from tests.render import pages, reports

pytestmark = pytest.mark.e2e

# Firefox starts offline and resolves no name. Its pages are dark.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "layout.css.prefers-color-scheme.content-override": 0,
}


@pytest.fixture(scope="module")
def firefox():
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or ""
    driver = TOOLS / "geckodriver" / "bin" / "geckodriver"
    assert options.binary_location and driver.exists(), "this test needs what .ci/install-editors installs"
    options.enable_bidi = True
    for argument in ("--headless", "--offline"):
        options.add_argument(argument)
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    # With the driver's path given, Selenium downloads nothing.
    with webdriver.Firefox(options, webdriver.FirefoxService(str(driver))) as browser:
        browser.implicitly_wait(15)
        yield browser


@pytest.fixture
def show(firefox, tmp_path):
    """Opens a text or a file. An error in its script fails the test."""
    errors = []
    handler = firefox.script.add_javascript_error_handler(errors.append)

    def open_page(source, size=(1280, 900)):
        file = source if isinstance(source, Path) else tmp_path / "report.html"
        if file is not source:
            file.write_text(source, encoding="utf-8")
        viewport = {"width": size[0], "height": size[1]}
        firefox.browsing_context.set_viewport(context=firefox.current_window_handle, viewport=viewport)
        firefox.get(file.as_uri())
        return Page(firefox)

    yield open_page
    firefox.script.remove_javascript_error_handler(handler)
    assert not errors


class Page:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def call(self, function, *arguments):
        """Through BiDi, as the older protocol runs a script where it cannot see the page's constants."""
        answer = self.browser.script.execute(f"(...all) => JSON.stringify([({function})(...all)])", *arguments)
        return json.loads(answer["value"])[0]

    def point_at(self, across, up=0.5):
        """Moves the mouse to that share of the map, and gives what the page then says."""
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        corner, area = self.call("() => [find('#map').getBoundingClientRect().toJSON(), map.area]")
        x, y = area["left"] + across * area["width"], area["top"] + (1 - up) * area["height"]
        actions = ActionBuilder(self.browser, duration=0)
        actions.pointer_action.move_to_location(round(corner["x"] + x), round(corner["y"] + y))
        actions.perform()
        return self.find("#tip").text


def test_the_map_is_drawn_read_and_zoomed(show):
    page = show(render_html(reports.root()))
    assert page.call("() => map.ink") == pages.LIGHT_INK
    assert page.call(pages.ORANGE_SHARE, 0.8) == pytest.approx(4 / 9, abs=0.01)
    assert page.point_at(0.1).startswith("TRUSTED, proved\nb: 1 to 1000")
    page.find("#zoom-in").click()
    assert page.find("#across-title").text.endswith("zoomed")
    page.find("#map").send_keys("0")
    assert page.find("#across-title").text.endswith("1 to 1e9")


def test_hostile_text_stays_text(show):
    page = show(render_html(reports.hostile()))
    assert "</script><img src=x" in page.find("h1").text
    assert page.call("() => document.images.length") == 0


@pytest.mark.parametrize("width", [1280, 390])
def test_a_scans_pages_are_whole_and_lead_to_each_other(show, scan_summary, width):
    page = show(scan_summary, (width, 900))
    assert page.call("() => innerWidth") == width
    assert page.call(pages.CUT_OFF) == []
    assert re.search(r"got \S+, exact \d", page.find(".finding").text)
    page.find(".finding a").click()
    assert "only a precondition fails" in page.find("#legend:has(li)").text
    assert "Only a precondition fails" in page.point_at(0.95, 0.97)
    assert page.call(pages.CUT_OFF) == []
    page.find("nav a").click()
    assert page.find("body.scan h1").text == "aporia scan bank"


@pytest.mark.parametrize("size", [(1280, 700), (390, 700)])
def test_a_narrow_or_oblique_finding_is_zoomed_to_with_its_card_in_sight(show, size):
    page = show(render_html(pages.narrow_findings()), size)
    for index, orange in [(2, 0.2), (1, 1 / 3), (0, 1 / 3)]:
        page.find(f"#finding-{index} summary").click()
        assert page.call(pages.ORANGE_SHARE, 0.44) == pytest.approx(orange, abs=0.04)
        assert page.call(pages.IN_SIGHT, "#map")
        assert page.call(pages.IN_SIGHT, f"#finding-{index} summary")


def test_printing_from_dark_mode_draws_in_dark_ink(show):
    page = show(render_html(reports.spring()))
    page.call(pages.WATCH_PRINTING)
    page.browser.print_page()
    assert page.call("() => [printed.ink, printed.title, map.ink]") == [pages.DARK_INK, pages.DARK_INK, pages.LIGHT_INK]


def test_on_a_phone_long_axis_titles_are_whole(show):
    page = show(render_html(pages.long_names()), (360, 700))
    assert page.call(pages.CUT_OFF) == []
    assert page.find("#across-title").text.endswith("[K]: 300 to 400")
