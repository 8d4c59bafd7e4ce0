"""What a user does in a page of VS Code."""

import time

from playwright.sync_api import expect

from tests.editors.helpers import PATIENCE


def project(tmp_path, files):
    """Gives the first file."""
    (tmp_path / "models").mkdir()
    for name, text in files.items():
        (tmp_path / "models" / name).write_text(text)
    return tmp_path / "models" / next(iter(files))


def parts(page):
    """The text, the lenses, the status bar and the atlas."""
    atlas = page.frame_locator("iframe.webview").frame_locator("#active-frame")
    return page.locator(".view-lines").first, page.locator(".codelens-decoration a"), page.locator(".statusbar"), atlas


def preview(page, name):
    """A single click, which replaces the tab of any other preview."""
    page.locator(".explorer-folders-view").get_by_text(name, exact=True).click()
    expect(page.locator(".editor-group-container.active .tab.active")).to_contain_text(name)


def rewrite(page, line, text):
    go_to(page, line, 1)
    page.keyboard.press("Shift+End")
    page.keyboard.insert_text(text)


def go_to(page, line, column):
    # A long hint may make the text wider than its pane, so the click goes by the pane.
    page.locator(".editor-instance .monaco-editor").first.click(position={"x": 100, "y": 400})
    page.keyboard.press("Control+Home")
    for key in ["ArrowDown"] * (line - 1) + ["ArrowRight"] * (column - 1):
        page.keyboard.press(key)


def click_map(atlas, across, down):
    canvas = atlas.locator("canvas").first
    box = canvas.bounding_box()
    canvas.click(position={"x": box["width"] * across, "y": box["height"] * down})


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
    focused = menu.locator(".monaco-list-row.focused")
    while words not in focused.inner_text():
        assert time.monotonic() < deadline, f"{words!r} cannot be chosen"
        page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")


def command(page, title):
    """From the palette."""
    page.keyboard.press("F1")
    page.locator(".quick-input-box input").fill(f">{title}")
    page.locator(".quick-input-list .monaco-list-row").filter(has_text=title).first.click()
