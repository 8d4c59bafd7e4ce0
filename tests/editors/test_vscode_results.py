"""What becomes of results in the real VS Code. The tests share one window, and each has files of its own."""

import json
import os
import re
import venv
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from tests.editors.driving import choose_quick_fix, command, go_to, parts, rewrite
from tests.editors.helpers import APORIA, DECAY, DECAY_IN_C, LOSS, WHEEL, code_server

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]

LIMITED = "model limited {\n  input x in [0, 100]\n  require x < 8\n}\n"
RAGGED = "model ragged {\n  input x in [1e-18, 1] log\n  input y in [1, 2]\n  let z = (1 - cos(x * y)) / x^2\n}\n"
BOX = "model box {\n  input x in [0, 1]\n  output y\n  require y < 0.5\n}\n"
WITH_DATA = """\
from pathlib import Path

from scaling import SCALE

LIMIT = float(Path(__file__).with_name("limit.txt").read_text())


# aporia: input x in [0, 1]
# aporia: require result >= 0
def left(x):
    return LIMIT - SCALE * x
"""
TWO_FUNCTIONS = f"""{DECAY}

# aporia: input x in [0, 1]
@functools.cache
def doubled(x):
    return 2 * x
""".replace("import math", "import functools, math")
BARE = """\
import math


def share(rate: float, years: int):
    total = 0.0
    for _ in range(years):
        total += 1 - math.exp(-rate)
    return total
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("vscode")


@pytest.fixture(scope="module")
def window(root):
    with code_server(root / "home", {"aporia.budget": 2000, "aporia.serverPath": str(APORIA)}) as window:
        yield window


@pytest.fixture(scope="module")
def shared_page(window, root):
    """On a workspace of three folders, each with its own Python."""
    venv.create(root / "env", symlinks=True)
    interpreters = {"main": "", "bare": str(root / "env"), "torch": os.environ.get("APORIA_LIBRARIES_PYTHON", "")}
    for name, interpreter in interpreters.items():
        (root / name / ".vscode").mkdir(parents=True)
        (root / name / ".vscode" / "settings.json").write_text(json.dumps({"aporia.interpreter": interpreter}))
    workspace = root / "all.code-workspace"
    workspace.write_text(json.dumps({"folders": [{"path": name} for name in interpreters]}))
    (root / "main" / "start.ap").write_text(WHEEL)
    with window(root / "main" / "start.ap", workspace=workspace) as page:
        expect(parts(page)[1].get_by_text("Run campaign")).to_be_visible()
        yield page


@pytest.fixture
def page(shared_page, tmp_path):
    yield shared_page
    shared_page.screenshot(path=tmp_path / "last.png")
    shared_page.keyboard.press("Escape")
    command(shared_page, "File: Save All Files")
    command(shared_page, "Notifications: Clear All Notifications")
    command(shared_page, "View: Close All Editors")


def show(page, path, text=None):
    if text is not None:
        path.write_text(text)
    page.keyboard.press("Control+p")
    page.locator(".quick-input-box input").fill(str(path))
    page.locator(".quick-input-list .monaco-list-row").filter(has_text=path.name).first.click()
    expect(page.locator(".editor-group-container.active .tab.active")).to_contain_text(path.name)


def run(page, verdict):
    _, lens, status, _ = parts(page)
    lens.get_by_text("▶ Run").locator("visible=true").first.click()
    expect(status).to_contain_text(verdict)
    if verdict.startswith("Aporia: "):  # VS Code draws lenses last
        expect(lens.get_by_text(verdict.removeprefix("Aporia: ")).locator("visible=true")).to_be_visible()


def test_an_edited_rule_keeps_its_marks_and_an_undo_brings_a_result_back(page, root):
    (text, _, status, _), errors = parts(page), page.locator(".squiggly-error")
    show(page, root / "main" / "limited.ap", LIMITED)
    run(page, "Aporia: 1 finding")
    rewrite(page, 3, "  require x < 9")
    expect(text).to_contain_text("still fails")
    expect(errors).to_have_count(1)
    go_to(page, 3, 11)
    page.keyboard.press("F2")
    page.locator(".rename-box input").fill("width")
    page.keyboard.press("Enter")
    expect(text).to_contain_text(re.compile(r"width\s<\s9\W+✗\sstill\sfails"))
    expect(errors).to_have_count(1)

    run(page, "Aporia: 1 finding")
    go_to(page, 3, 12)
    choose_quick_fix(page, "Narrow width")
    run(page, "Aporia: no findings")
    go_to(page, 1, 1)
    page.keyboard.press("Control+z")
    expect(status).to_contain_text("Aporia: 1 finding")
    expect(errors).to_have_count(1)


def settled_text(page, text):
    """The hints of a partial report stay until VS Code has asked for those of the last."""
    earlier = None
    while earlier != (earlier := text.inner_text()):
        page.wait_for_timeout(4000)
    return earlier


def test_a_second_run_says_the_same(page, root):
    text, lens, _, _ = parts(page)
    show(page, root / "main" / "ragged.ap", RAGGED)
    seen = []
    for _ in range(2):
        run(page, "Aporia: 1 finding")
        expect(text).to_contain_text("✗ inaccurate")
        seen.append((settled_text(page, text), lens.last.inner_text()))
        command(page, "Aporia: Restart Server")
        expect(text).not_to_contain_text("✗ inaccurate")
        expect(lens).to_have_text(["▶ Run campaign"])
    assert seen[0] == seen[1]


def test_a_failing_import_a_new_package_and_a_data_file(page, root):
    (_, lens, status, _), errors = parts(page), page.locator(".squiggly-error")
    (root / "bare" / "limit.txt").write_text("2")
    show(page, root / "bare" / "left.py", WITH_DATA)
    run(page, "could not run")
    expect(errors).to_have_count(1)
    expect(lens).to_contain_text("No module named 'scaling'")
    go_to(page, 3, 8)
    command(page, "Show or Focus Hover")
    expect(page.locator(".monaco-hover:visible")).to_contain_text(f"the interpreter is {root / 'env'}")
    page.keyboard.press("Escape")

    (packages,) = (root / "env").glob("lib/*/site-packages")
    (packages / "scaling.py").write_text("SCALE = 1\n")
    expect(errors).to_have_count(0)
    run(page, "Aporia: no findings")
    (root / "bare" / "limit.txt").write_text("0.5")
    expect(status).to_contain_text("limit.txt has changed")
    run(page, "Aporia: 1 finding")


def test_whole_hints_accepting_and_a_wrong_name_above_a_decorator(page, root):
    text, lens, status, _ = parts(page)
    show(page, root / "main" / "two.py", TWO_FUNCTIONS)
    run(page, "1 with findings")
    expect(text).to_contain_text(re.compile(r"suspicious.*1e-18\sto\s[\d.]+e-\d+"))
    expect(text).not_to_contain_text("…")
    expect(lens.get_by_text("Run campaign")).to_have_count(1)
    lens.get_by_text("Run campaign").click()
    expect(status).to_contain_text("1 with no findings")
    go_to(page, 6, 14)
    choose_quick_fix(page, "Accept this finding")
    expect(status).to_contain_text("2 with no findings")
    rewrite(page, 9, "# aporia: input y in [0, 1]")
    expect(page.locator(".squiggly-warning")).to_have_count(1)


def test_a_finding_in_a_library_marks_its_call_and_goes_with_its_model(page, root):
    model, library, errors = root / "main" / "user.ap", root / "main" / "roots.ap", page.locator(".squiggly-error")
    library.write_text("fn root(a) = sqrt(a - 1)\n")
    show(page, model, 'use "roots.ap"\nmodel user {\n  input x in [0, 2]\n  let y = root(x)\n}\n')
    run(page, "Aporia: 1 finding")
    expect(errors).to_have_count(1)
    command(page, "View: Close All Editors")
    show(page, library)
    expect(errors).to_have_count(1)
    model.unlink()
    expect(page.locator(".squiggly-error, .squiggly-warning")).to_have_count(0)


def choose_outside_code_and_run(page, folder):
    (folder / "box.py").write_text("def y(x):\n    return x\n")
    expect(parts(page)[1].get_by_text("Run campaign")).to_be_visible()
    command(page, "Aporia: Choose Outside Code")
    expect(page.locator(".quick-input-title")).to_contain_text("box.ap")
    page.locator(".quick-input-box input").fill("--python box.py:y")
    page.keyboard.press("Enter")
    status = parts(page)[2]
    # Nothing shows when the setting has reached the server, and a run before that is refused.
    for _ in range(30):
        parts(page)[1].get_by_text("▶ Run").click()
        with suppress(AssertionError):
            expect(status).to_contain_text(re.compile("Aporia: [\\ds]"), timeout=4000)
            break
    expect(status).to_contain_text("Aporia: 1 finding")


def test_outside_code_is_chosen_in_a_second_folder(page, root):
    show(page, root / "bare" / "box.ap", BOX)
    choose_outside_code_and_run(page, root / "bare")


def test_the_atlas_follows_an_untitled_model_when_it_is_saved(page, root):
    _, lens, _, atlas = parts(page)
    command(page, "File: New Untitled Text File")
    command(page, "Change Language Mode")
    page.locator(".quick-input-box input").fill("Aporia")
    page.locator(".quick-input-list .monaco-list-row").filter(has_text="(aporia)").first.click()
    page.keyboard.insert_text("model new { input x in [0, 100]; require x < 8 }")
    run(page, "Aporia: 1 finding")
    lens.get_by_text("Atlas").click()
    expect(atlas.locator("body")).to_contain_text("1 finding")
    go_to(page, 1, 1)
    page.keyboard.press("Control+s")
    expect(page.locator(".quick-input-title")).to_contain_text("Save As")
    expect(page.locator(".quick-input-box input")).to_have_value(re.compile(r"\.ap$"))
    page.locator(".quick-input-box input").fill(str(root / "main" / "new.ap"))
    page.locator(".quick-input-widget").get_by_role("button", name="OK").click()
    expect(atlas.locator("body")).to_contain_text("Out of date")
    expect(page.locator(".tab.active").first).to_contain_text("new.ap")
    rewrite(page, 1, "model new { input x in [0, 100]; require x < 800 }")
    run(page, "Aporia: no findings")
    expect(atlas.locator("body")).to_contain_text("no findings")
    expect(atlas.locator("body")).not_to_contain_text("Out of date")


def test_a_function_with_no_contract_is_checked_and_given_one(page, root):
    text, lens, status, _ = parts(page)
    show(page, root / "main" / "bare.py", BARE)
    go_to(page, 4, 6)
    choose_quick_fix(page, "Check share on guessed ranges")
    expect(status).to_contain_text("Aporia: 1 finding")
    expect(text).to_contain_text("guessed rate in [")
    lens.get_by_text("Write a contract").click()
    expect(text).to_contain_text("input years : count in [")
    run(page, "Aporia: 1 finding")
    expect(text).to_contain_text("✗ inaccurate")
    expect(text).not_to_contain_text("raised")


def test_a_notebook_cell_is_checked_run_and_repaired(page, root):
    sources = ["%matplotlib inline\nimport math", DECAY.partition("\n\n\n")[2].rstrip()]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": each} for each in sources]
    notebook = {"cells": cells, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4, "nbformat_minor": 4}
    show(page, root / "main" / "decay.ipynb", json.dumps(notebook))
    cell = page.locator(".cell-editor-container .view-lines").filter(has_text="decayed")
    cell.get_by_text("decayed").click()
    run(page, "Aporia: 1 finding")
    expect(page.locator(".cell-editor-container .squiggly-error")).to_have_count(1)
    expect(cell).to_contain_text("✗ inaccurate")
    cell.get_by_text("return").click()
    choose_quick_fix(page, "expm1")
    expect(cell).to_contain_text("return -math.expm1(-t)")
    run(page, "Aporia: no findings")


def test_a_c_function_is_run_and_repaired(page, root):
    text = parts(page)[0]
    show(page, root / "main" / "decay.c", DECAY_IN_C)
    run(page, "Aporia: 1 finding")
    expect(text).to_contain_text("✗ inaccurate")
    go_to(page, 5, 14)
    choose_quick_fix(page, "expm1")
    expect(text).to_contain_text("return -expm1(-x);")
    run(page, "Aporia: no findings")


@pytest.mark.skipif("APORIA_LIBRARIES_PYTHON" not in os.environ, reason="needs a Python with PyTorch")
def test_the_gradient_of_a_pytorch_loss(page, root):
    show(page, root / "torch" / "loss.py", LOSS)
    run(page, "Aporia: 1 finding")
    expect(page.locator(".squiggly-error")).to_have_count(1)
    rewrite(page, 6, "    size = torch.sqrt(error.clamp(min=0.25))")
    run(page, "Aporia: no findings")


def test_outside_code_is_chosen_with_no_folder_open(window, tmp_path):
    (tmp_path / "box.ap").write_text(BOX)
    with window(tmp_path / "box.ap") as page:
        choose_outside_code_and_run(page, tmp_path)
