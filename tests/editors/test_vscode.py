import time

import pytest

from tests.editors.helpers import PATIENCE, WHEEL, vscode

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]


def go_to(page, line, column):
    page.locator(".view-lines").first.click()
    page.keyboard.press("Control+Home")
    for key in ["ArrowDown"] * (line - 1) + ["ArrowRight"] * (column - 1):
        page.keyboard.press(key)


def choose_quick_fix(page, words):
    """A menu does not wait long for a repair that is still being verified, so it may take several tries."""
    menu = page.locator(".action-widget").first
    deadline = time.monotonic() + PATIENCE
    while not (menu.is_visible() and words in menu.inner_text()):
        assert time.monotonic() < deadline, f"no quick fix says {words!r}"
        if menu.is_visible():
            page.keyboard.press("Escape")
        page.keyboard.press("Control+.")
        page.wait_for_timeout(2000)
    page.keyboard.press("Enter")


def test_from_a_typing_error_to_a_verified_repair(tmp_path):
    from playwright.sync_api import expect

    model = tmp_path / "models" / "wheel.ap"
    model.parent.mkdir()
    model.write_text(WHEEL)
    with vscode(tmp_path / "home", model, {"aporia.budget": 2000}) as page:
        text, errors = page.locator(".view-lines").first, page.locator(".squiggly-error")
        lens, status = page.locator(".codelens-decoration a"), page.locator(".statusbar")
        expect(text).to_contain_text("time : s =")
        expect(text).to_contain_text("∈ [0.2, 6]")

        go_to(page, 7, 1)
        page.keyboard.press("End")
        page.keyboard.insert_text(" + g")
        expect(errors).to_have_count(1)
        for _ in " + g":
            page.keyboard.press("Backspace")
        expect(errors).to_have_count(0)

        lens.get_by_text("Run campaign").click()
        expect(lens.get_by_text("1 finding")).to_be_visible()
        expect(status).to_contain_text("Aporia: 1 finding")
        expect(text).to_contain_text("suspicious 31 to 45")
        expect(text).to_contain_text("✗ fails where slope")
        expect(errors).to_have_count(1)

        lens.get_by_text("Atlas").click()
        atlas = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        canvas = atlas.locator("canvas").first
        box = canvas.bounding_box()
        canvas.click(position={"x": box["width"] * 0.6, "y": box["height"] * 0.15})
        expect(status).to_contain_text("Ln 6,")

        choose_quick_fix(page, "Narrow slope")
        expect(text).to_contain_text("the old witness passes now")
        expect(errors).to_have_count(0)
        lens.get_by_text("Run again").click()
        expect(status).to_contain_text("Aporia: no findings")
        expect(atlas.locator("body")).to_contain_text("no findings")


def test_a_missing_server_is_explained(tmp_path):
    from playwright.sync_api import expect

    model = tmp_path / "models" / "wheel.ap"
    model.parent.mkdir()
    model.write_text(WHEEL)
    settings = {"aporia.serverPath": str(tmp_path / "nothing")}
    with vscode(tmp_path / "home", model, settings) as page:
        expect(page.locator(".statusbar")).to_contain_text("Aporia: no server")
        expect(page.locator(".notifications-toasts")).to_contain_text("aporia.serverPath")
