import re

import pytest
from playwright.sync_api import expect

from tests.editors.driving import choose_quick_fix, click_map, go_to, parts, preview, project, rewrite
from tests.editors.helpers import DECAY, TRAVEL, TWO_RULES, WHEEL, vscode
from tests.server.helpers import SLOW

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]


def test_from_a_typing_error_to_a_verified_repair(tmp_path):
    model = project(tmp_path, {"wheel.ap": WHEEL})
    with vscode(tmp_path / "home", model, {"aporia.budget": 2000}) as page:
        (text, lens, status, atlas), errors = parts(page), page.locator(".squiggly-error")
        expect(text).to_contain_text("time : s =")
        expect(text).to_contain_text("∈ [0.2, 6], error ≤ 5e-16")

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
        click_map(atlas, 0.6, 0.15)
        expect(status).to_contain_text("Ln 6,")

        choose_quick_fix(page, "Narrow slope")
        expect(text).to_contain_text("the old witness passes now")
        expect(errors).to_have_count(0)
        lens.get_by_text("Run again").click()
        expect(status).to_contain_text("Aporia: no findings")
        expect(atlas.locator("body")).to_contain_text("no findings")


def test_a_missing_server_is_explained(tmp_path):
    model = project(tmp_path, {"wheel.ap": WHEEL})
    settings = {"aporia.serverPath": str(tmp_path / "nothing")}
    with vscode(tmp_path / "home", model, settings) as page:
        expect(page.locator(".statusbar")).to_contain_text("Aporia: no server")
        expect(page.locator(".notifications-toasts")).to_contain_text("aporia.serverPath")
        page.locator(".notifications-toasts").get_by_text("Set Path").click()
        expect(page.locator(".settings-editor .setting-item-contents[data-key='aporia.serverPath']")).to_be_visible()


def test_two_findings_through_previews_clicks_and_edits(tmp_path):
    model = project(tmp_path, {"notes.txt": "", "other.ap": WHEEL, "wheel.ap": TWO_RULES})
    with vscode(tmp_path / "home", model, {"aporia.budget": 2000}) as page:
        (text, lens, status, atlas), errors = parts(page), page.locator(".squiggly-error")
        preview(page, "wheel.ap")
        lens.get_by_text("Run campaign").click()
        lens.get_by_text("Atlas: 2 findings").click()
        expect(atlas.locator("body")).to_contain_text("2 findings")

        # At high speed on a gentle slope only the second rule fails.
        click_map(atlas, 0.9, 0.6)
        expect(status).to_contain_text("Ln 7,")

        preview(page, "other.ap")
        expect(status).not_to_contain_text("2 findings")
        preview(page, "wheel.ap")
        expect(status).to_contain_text("Aporia: 2 findings")

        rewrite(page, 10, "  require time < 7")
        expect(status).to_contain_text("1 witness still failing, 1 witness now passing")
        expect(errors).to_have_count(1)
        expect(atlas.locator("body")).to_contain_text("Out of date")
        rewrite(page, 10, "  # no second rule")
        expect(status).to_contain_text(re.compile("1 witness still failing(?!,)"))
        expect(errors).to_have_count(1)

        rewrite(page, 3, "  input slope : deg in [0, 20]")
        expect(text).to_contain_text("the old witness passes now")
        lens.get_by_text("Run again").click()
        expect(lens.get_by_text("no findings")).to_be_visible()
        expect(atlas.locator("body")).to_contain_text("no findings")
        expect(atlas.locator("body")).not_to_contain_text("Out of date")


def test_outside_code_a_setting_and_an_allow_comment_each_mark_the_result(tmp_path):
    source = "model box {\n  input x in [0, 1]\n  output y\n  require y < 0.5\n}\n"
    model = project(tmp_path, {"box.ap": source, "box.py": "def y(x):\n    return x\n"})
    settings = {"aporia.budget": 500, "aporia.outside": {"box.ap": {"python": "box.py:y"}}}
    with vscode(tmp_path / "home", model, settings) as page:
        _, lens, status, atlas = parts(page)
        lens.get_by_text("Run campaign").click()
        lens.get_by_text("Atlas: 1 finding").click()
        expect(atlas.locator("body")).to_contain_text("1 finding")

        rewrite(page, 4, "  require y < 0.5  # aporia: allow rule-violated")
        expect(status).to_contain_text("1 accepted")
        expect(atlas.locator("body")).to_contain_text("an allow comment has changed")
        rewrite(page, 4, "  require y < 0.5")
        expect(atlas.locator("body")).not_to_contain_text("Out of date")

        model.with_suffix(".py").write_text("def y(x):\n    return x / 4\n")
        expect(status).to_contain_text("box.py has changed")
        expect(atlas.locator("body")).to_contain_text("Out of date")
        lens.get_by_text("Run again").click()
        expect(status).to_contain_text("Aporia: no findings")

        (model.parent / "aporia.toml").write_text("seed = 7\n")
        expect(status).to_contain_text("out of date")
        expect(atlas.locator("body")).to_contain_text("Out of date")


def test_the_atlas_of_a_running_campaign_and_cancelling_one_of_two(tmp_path):
    model = project(tmp_path, {"first.ap": SLOW, "second.ap": SLOW})
    with vscode(tmp_path / "home", model, {"aporia.budget": 1000000}) as page:
        _, lens, status, atlas = parts(page)
        lens.get_by_text("Run campaign").click()
        expect(lens.get_by_text("Cancel")).to_be_visible()
        page.get_by_role("button", name="Show Atlas").first.click()
        expect(atlas.locator("body")).to_contain_text("running")
        expect(atlas.locator("body")).not_to_contain_text("cancelled")

        preview(page, "second.ap")
        lens.get_by_text("Run campaign").click()
        expect(lens.get_by_text("Cancel")).to_be_visible()
        status.get_by_text("Aporia:").click()
        expect(lens.get_by_text("▶ Run")).to_be_visible()
        preview(page, "first.ap")
        expect(lens.get_by_text("Cancel")).to_be_visible()


def test_enter_after_log_ends_the_line(tmp_path):
    model = project(tmp_path, {"wheel.ap": WHEEL})
    with vscode(tmp_path / "home", model) as page:
        text, *_ = parts(page)
        expect(text).to_contain_text("∈")
        go_to(page, 2, 1)
        page.keyboard.press("End")
        page.keyboard.type(" log", delay=300)
        page.wait_for_timeout(1000)  # for any list of suggestions to open
        page.keyboard.press("Enter")
        page.keyboard.insert_text("input w in [1, 2]")
        page.keyboard.press("Control+s")
        expect(page.locator(".tab.dirty")).to_have_count(0)
    assert "[1, 30] log\n  input w in [1, 2]\n" in model.read_text()


def test_from_a_python_contract_to_an_applied_repair(tmp_path):
    source = project(tmp_path, {"decay.py": DECAY.replace("# aporia: input t in [1e-18, 1] log\n", "")})
    with vscode(tmp_path / "home", source, {"aporia.budget": 2000}) as page:
        (text, lens, status, _), errors = parts(page), page.locator(".squiggly-error")
        expect(text).to_contain_text("def decayed")
        go_to(page, 4, 6)
        choose_quick_fix(page, "Write a starting contract")
        expect(lens.get_by_text("Run campaign")).to_be_visible()
        rewrite(page, 4, "# aporia: input time in [1e-18, 1] log")
        expect(errors).not_to_have_count(0)
        rewrite(page, 4, "# aporia: input t in [1e-18, 1] log")
        expect(errors).to_have_count(0)

        lens.get_by_text("Run campaign").click()
        expect(status).to_contain_text("Aporia: 1 finding")
        expect(text).to_contain_text("✗ inaccurate")
        go_to(page, 6, 14)
        choose_quick_fix(page, "expm1")
        expect(text).to_contain_text("return -math.expm1(-t)")
        lens.get_by_text("Run again").click()
        expect(status).to_contain_text("Aporia: no findings")


def test_units_in_python_are_hinted_underlined_and_converted(tmp_path):
    source = project(tmp_path, {"travel.py": TRAVEL})
    with vscode(tmp_path / "home", source) as page:
        (text, *_), errors = parts(page), page.locator(".squiggly-error")
        expect(text).to_contain_text("area : m^2 =")

        go_to(page, 6, 20)
        page.keyboard.press("Control+k")
        page.keyboard.press("Control+i")
        expect(page.locator(".monaco-hover:visible")).to_contain_text("area is an area in m^2")
        page.keyboard.press("Escape")

        go_to(page, 6, 17)
        page.keyboard.insert_text(" + speed * t")
        expect(errors).not_to_have_count(0)
        choose_quick_fix(page, "speed / 3.6")
        expect(text).to_contain_text("return start + speed / 3.6 * t")
        expect(errors).to_have_count(0)
