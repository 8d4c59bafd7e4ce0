"""Whatever a view shows as current is what a fresh run gives."""

import asyncio
import random
import sys
from functools import cache

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

import aporia
from aporia.analysis.load import load_text
from aporia.render import phrases
from tests.server.helpers import DRAG, SLOW, File, configure, until

pytestmark = pytest.mark.asyncio(loop_scope="module")

TWO_RULES = """\
model wheel {
  input v in [1, 30]
  input slope in [0, 1]
  let braking = 0.6 * cos(slope) - sin(slope)
  let time = v / 5
  require braking > 0
  require time < 5
}
"""
OUTSIDE = "model outside {\n input x in [0, 1]\n output y\n require y < 0.5\n}\n"


def notice(file):
    return file.status.results[0].notice


async def test_results_and_a_running_campaign_outlast_their_tab(open_file):
    file = open_file(TWO_RULES, "wheel.ap")
    file.save()
    run = asyncio.ensure_future(file.command("aporia.run"))
    await until(lambda: file.status and file.status.state != "idle")
    file.close()
    assert (await run)["complete"]
    assert "2 findings" in (await file.command("aporia.atlas"))["html"]
    file = open_file(TWO_RULES, "wheel.ap")
    assert "2 findings" in (await file.lenses())[1]
    drawn = file.status.report
    file.replace("[0, 1]", "[0, 0.5]")
    file.replace("< 5", "< 7")
    await file.says("out of date")
    assert notice(file) == "Out of date: wheel.ap has changed."
    await file.command("aporia.run")
    assert (file.status.summary, notice(file), file.status.report > drawn) == ("no findings", "", True)


@pytest.mark.parametrize("edited", ["require time < 7", ""])
async def test_a_mended_rule_is_not_blamed_for_another_that_fails_at_its_witness(open_file, edited):
    file = open_file(TWO_RULES.replace("braking > 0", "braking > 1"))
    await file.command("aporia.run")
    file.replace("require time < 5", edited)
    await file.shows("still fails")
    assert [each.message.count("braking") > 0 for each in await file.diagnostics() if each.code != "unused"] == [True]


@pytest.mark.parametrize(
    ("edits", "marked"), [([("< 8", "< 9")], "x < 9"), ([("input x", "input w"), ("x < 8", "w < 8")], "w < 8")]
)
async def test_a_rule_that_is_edited_and_still_fails_keeps_its_underline_and_hint(open_file, edits, marked):
    file = open_file("model m {\n  input x in [0, 100]\n  require x < 8\n}\n")
    await file.command("aporia.run")
    for edit in edits:
        file.replace(*edit)
    assert file.under((await file.shows("still fails")).range) == marked
    assert f"{marked}⟨✗ still fails" in await file.hinted()


async def test_an_undo_brings_back_the_result_of_that_text(open_file):
    file = open_file(DRAG)
    await file.command("aporia.run")
    marks = await file.marks()
    file.replace("20 [m/s]", "60 [m/s]")
    await file.command("aporia.run")
    drawn = file.status.report
    file.replace("60 [m/s]", "20 [m/s]")
    await file.says("1 finding")
    assert (await file.marks(), file.status.report > drawn) == (marks, True)
    file.replace("20 [m/s]", "60 [m/s]")
    await file.says("no findings")


async def test_each_workspace_folder_has_its_own_settings(open_file, client, tmp_path):
    folders = {}
    for name, value in (("low", 0.25), ("high", 0.75)):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.py").write_text(f"def y(x):\n    return {value} + 0 * x\n")
        folders[(tmp_path / name).as_uri()] = {"aporia": {"budget": 40, "outside": {"m.ap": {"python": f"{name}:y"}}}}
    low, high = open_file(OUTSIDE, "low/m.ap"), open_file(OUTSIDE, "high/m.ap")
    event = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(uri, uri) for uri in folders], [])
    client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(event))
    client.workspace_did_change_configuration(types.DidChangeConfigurationParams({"aporia": {}, "folders": folders}))
    assert [len((await file.command("aporia.run"))["findings"]) for file in (low, high)] == [0, 1]
    folders[(tmp_path / "high").as_uri()]["interpreter"] = sys.executable
    client.workspace_did_change_configuration(types.DidChangeConfigurationParams({"aporia": {}, "folders": folders}))
    await high.says("the settings have changed")
    assert notice(low) == ""


async def test_outside_code_that_cannot_be_imported_is_underlined_until_it_is_mended(open_file, tmp_path):
    (tmp_path / "scale.py").write_text("SCALE = \n")
    (tmp_path / "box.py").write_text("from scale import SCALE\ndef y(x):\n    return x * SCALE\n")
    file = open_file(OUTSIDE, budget=40, python="box:y")
    await file.command("aporia.run")
    assert "the interpreter is" in (await file.shows("SyntaxError")).message
    (tmp_path / "scale.py").write_text("SCALE = 1\n")
    await file.says("scale.py has changed")
    assert await file.marks() == []


async def test_a_setting_or_the_projects_configuration_makes_a_result_stale_until_it_is_undone(open_file, client):
    file = open_file(DRAG)
    await file.command("aporia.run")
    configure(client, budget=300)
    await file.shows("out of date: ")
    assert notice(file) == "Out of date: the settings have changed."
    configure(client)
    await file.says("1 finding")
    (file.path.parent / "aporia.toml").write_text("seed = 2")
    await file.says("out of date")


async def test_an_allow_comment_marks_the_page_that_was_drawn_without_it(open_file):
    file = open_file(DRAG)
    await file.command("aporia.run")
    file.replace("left >= 0", "left >= 0 # aporia: allow rule-violated")
    await file.says("no findings, 1 accepted")
    assert "Out of date: an allow comment has changed." in (await file.command("aporia.atlas"))["html"]
    await file.command("aporia.run")
    assert notice(file) == ""
    file.replace(" # aporia: allow rule-violated", "")
    await file.says("1 finding")
    assert notice(file)


async def test_each_model_has_its_own_outside_code_and_follows_its_files(open_file, client, tmp_path):
    (tmp_path / "scale.py").write_text("SCALE = 1\n")
    (tmp_path / "box.py").write_text("from scale import SCALE\ndef y(x):\n    return x * SCALE\n")
    script = "import sys\nfor line in sys.stdin:\n    print('{\"y\": 0.25}', flush=True)\n"
    (tmp_path / "program.py").write_text(script)
    outside = {
        str(tmp_path / "a.ap"): {"python": "box:y", "vectorised": True},
        str(tmp_path / "b.ap"): {"program": f"{sys.executable} program.py", "timeout": 60_000},
    }
    first, second = (open_file(OUTSIDE, name, budget=40, outside=outside) for name in ("a.ap", "b.ap"))
    assert (await first.command("aporia.run"))["verdict"] == "findings"
    assert (await second.command("aporia.run"))["findings"] == []
    assert (notice(first), notice(second)) == ("", "")
    (tmp_path / "scale.py").write_text("SCALE = 0.1\n")
    await first.says("scale.py has changed")
    assert notice(second) == ""
    (tmp_path / "program.py").write_text(script.replace("0.25", "0.75"))
    await second.says("program.py has changed")
    (tmp_path / "scale.py").write_text("SCALE = 1  # as it was\n")
    await first.says("1 finding")
    configure(client, budget=40, outside=outside | {str(tmp_path / "a.ap"): {"python": "box:other"}})
    await first.says("the settings have changed")


async def test_the_listing_is_marked_when_its_model_changes(open_file):
    file = open_file(DRAG)
    assert "sub" in (await file.command("aporia.listing"))["text"]
    assert file.status.results[0].listing == ""
    file.replace("20 [m/s]", "21 [m/s]")
    await until(lambda: file.status.results[0].listing)


async def test_cancelling_one_file_or_its_request_leaves_the_other_running(open_file, client):
    first, second = open_file(SLOW, budget=1_000_000), open_file(SLOW, budget=1_000_000)
    params = types.ExecuteCommandParams("aporia.run", [first.uri])
    run = asyncio.wrap_future(client.protocol.send_request(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="first"))
    waiting = asyncio.ensure_future(second.command("aporia.run"))
    await first.says(" of ")
    page = await first.command("aporia.atlas")
    assert "incomplete: still running" in page["html"]
    client.protocol.notify(types.CANCEL_REQUEST, types.CancelParams("first"))
    with pytest.raises(JsonRpcException, match="cancel"):
        await run
    await first.says("(cancelled)")
    await second.says(" of ")
    await first.command("aporia.cancel")
    assert (await second.lenses())[0].startswith("■ Cancel")
    await second.command("aporia.cancel")
    await waiting


async def test_a_pause_runs_a_model_if_that_is_switched_on_and_never_outside_code(open_file, tmp_path):
    (tmp_path / "box.py").write_text("open('started', 'w').close()\ndef y(x):\n    return x\n")
    open_file(OUTSIDE, runOnPause=True, python="box:y")
    file = open_file(DRAG, runOnPause=True, python="box:y")
    await file.says("1 finding")
    file.replace("0.5 [1/s]", "0.1 [1/s]")
    await file.says("no findings")
    assert not (tmp_path / "started").exists()


TOGGLES = [
    ("time < 5", "time < 7"),
    ("slope in [0, 1]", "slope in [0, 0.5]"),
    ("braking > 0\n", "braking > 0 # aporia: allow rule-violated\n"),
    ("model wheel {\n", "model wheel { # a note\n\n"),
    ("= v / 5", "= (v / 5)"),
    ("let braking =", "let braking = ="),
]


@cache
def fresh(text, budget, seed):
    report = aporia.run(load_text(text), budget=budget, seed=seed)
    return report.verdict, [finding.code for finding in report.findings], phrases.shares(report)


@pytest.mark.parametrize("seed", range(3))
async def test_after_any_steps_what_is_shown_as_current_is_what_a_fresh_run_gives(client, tmp_path, seed):
    chance, path, budget, project_seed, compared = random.Random(seed), tmp_path / "wheel.ap", 100, 1, 0
    path.write_text(TWO_RULES)
    configure(client, budget=budget)
    file, runs = File(client, path, TWO_RULES), []
    for step in chance.choices(
        ["edit", "save", "reopen", "run", "cancel", "setting", "project"], [5, 2, 2, 5, 1, 1, 1], k=40
    ):
        if step == "edit":
            one, other = chance.choice(TOGGLES)
            file.replace(*((other, one) if other in file.text else (one, other)))
            if chance.random() < 0.7 and "= =" in file.text:
                file.replace("= =", "=")
        elif step == "save":
            file.save()
        elif step == "reopen":
            file.close()
            file = File(client, path, path.read_text())
        elif step in ("run", "cancel"):
            runs.append(asyncio.ensure_future(file.command("aporia.run")))
            await (asyncio.sleep(0.005) if step == "cancel" or chance.random() < 0.2 else runs[-1])
            await file.command("aporia.cancel") if step == "cancel" else None
        elif step == "setting":
            configure(client, budget=(budget := 250 - budget))
        else:
            (tmp_path / "aporia.toml").write_text(f"seed = {(project_seed := 3 - project_seed)}")
            file.save()
        titles = await file.lenses()
        state, summary = file.status.state, file.status.summary
        if state in ("idle", "running", "stale") or "cancelled" in summary:
            continue
        verdict, codes, shares = fresh(file.text, budget, project_seed)
        shown = [each.code for each in await file.diagnostics() if each.severity != types.DiagnosticSeverity.Hint]
        assert (state, shown) == (verdict, codes), file.text
        assert len(titles) == 1 or summary in titles[1]
        page = await file.command("aporia.atlas")
        if not page["stale"]:
            assert f'class="verdict {verdict}"' in page["html"]
            assert shares in page["html"]
        compared += 1
    await asyncio.gather(*runs)
    file.close()
    assert compared >= 5


async def test_a_space_that_turns_an_index_into_a_unit_makes_a_result_stale(open_file):
    file = open_file("model gap {\n  input x in [1, 2]\n  let m = 1\n  let y = x * [-1, 2][m]\n  require y > 0\n}\n")
    await file.command("aporia.run")
    file.replace("x * [", "x*[")
    await file.says("no findings")
    assert notice(file) == ""
    file.replace("][m]", "] [m]")
    await file.says("out of date")
