"""A real server over stdio. Most tests share one, as starting it and its workers is their main cost."""

import asyncio
import sys
from pathlib import Path

import psutil
import pytest
from lsprotocol import types
from markdown_it import MarkdownIt
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from tests.server.helpers import DECAY, DRAG, SLOW, File, configure, editor, until

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_unit_error_comes_with_a_fix_and_a_manual_entry(open_file):
    file = open_file(DRAG)
    assert await file.marks() == []
    file.replace("20 [m/s]", "72 [km/h]")
    (error,) = await file.diagnostics()
    assert "3.6" in error.message
    assert len(error.related_information) == 2
    assert Path(to_fs_path(error.code_description.href)).read_text().startswith(f"# {error.code}")
    file.apply(next(iter((await file.actions("72")).values())).edit.changes[file.uri])
    assert await file.marks() == []


async def test_one_broken_line_leaves_the_rest_checked_and_unused_names_are_dimmed(open_file):
    file = open_file(DRAG.replace("0.5 [1/s] * d", "(0.5 * d").replace("v^2 / 2", "sqr(2)"))
    unused, broken, unknown = await file.diagnostics()
    assert (file.under(unused.range), list(unused.tags)) == ("v", [types.DiagnosticTag.Unnecessary])
    assert (broken.code, file.under(unknown.range)) == ("syntax", "sqr")
    assert (await file.command("aporia.run"))["schema"] == "aporia.check/1"


async def test_a_pause_brings_ranges_and_hazards_and_each_kind_of_hint_can_be_hidden(open_file, client):
    file = open_file(DRAG.replace("v^2 / 2", "v / left"))
    assert "let loss⟨: m/s⟩ = 0.5 [1/s] * d⟨∈ [0, 50]⟩" in await file.hints_show("∈")
    hazard = await file.shows("may divide by zero")
    assert (file.under(hazard.range), hazard.severity) == ("v / left", types.DiagnosticSeverity.Hint)
    configure(client, hints={"units": False})
    assert "let loss = 0.5 [1/s] * d⟨∈ [0, 50]⟩" in await file.hinted()
    configure(client, hints={"units": False, "ranges": False})
    assert await file.hinted() == file.text


async def test_navigation_and_formatting(open_file):
    file = open_file(DRAG.replace("let loss =", "/* 😀 */ let   loss="))
    (definition,) = await file.ask(types.TEXT_DOCUMENT_DEFINITION, "- lo‸ss")
    assert definition.range == file.range("loss")
    with pytest.raises(JsonRpcException, match="already means"):
        await file.ask(types.TEXT_DOCUMENT_RENAME, "- lo‸ss", new_name="left")
    file.apply((await file.ask(types.TEXT_DOCUMENT_RENAME, "- lo‸ss", new_name="Δv")).changes[file.uri])
    file.apply(await file.ask(types.TEXT_DOCUMENT_FORMATTING, options=types.FormattingOptions(2, True)))
    assert file.text == DRAG.replace("loss", "Δv").replace("let Δv", "/* 😀 */ let Δv")
    assert "sub" in await file.command("aporia.ir")


async def test_a_campaign_answers_with_the_report_and_marks_the_text(open_file):
    file = open_file(DRAG)
    assert await file.lenses() == ["▶ Run campaign"]
    report = await file.command("aporia.run")
    assert (report["schema"], report["config"]["budget"]) == ("aporia.report/1", 640)
    (finding,) = await file.diagnostics()
    assert (finding.code, file.under(finding.range)) == ("rule-violated", "20 [m/s] - loss")
    assert [file.under(each.location.range) for each in finding.related_information] == ["left >= 0"]
    hinted = await file.hinted()
    assert "█ suspicious 40 to 100⟩" in hinted
    assert "suspicious throughout, for some d⟩" in hinted
    assert "require left >= 0⟨✗ fails where d > 40 m⟩" in hinted
    assert "require energy >= 0⟨✓ " in hinted
    assert "1 finding · input domain 60% suspicious" in (await file.lenses())[1]
    hover = (await file.ask(types.TEXT_DOCUMENT_HOVER, "require le‸ft")).contents.value
    assert "At the witness" in hover
    assert "Evidence: physical" in hover
    assert "\\" not in hover
    assert "suspicious: 40 to 100" in (await file.ask(types.TEXT_DOCUMENT_HOVER, "] * ‸d")).contents.value
    assert "<canvas" in (await file.command("aporia.atlas"))["html"]


async def test_the_words_of_a_rule_cannot_leave_their_block_in_a_hover(open_file):
    file = open_file(DRAG.replace("left >= 0", r'left >= 0 "\n```\n[a](b) <img src=c>"'))
    await file.command("aporia.run")
    hover = (await file.ask(types.TEXT_DOCUMENT_HOVER, "require le‸ft")).contents.value
    assert [token.type for token in MarkdownIt().parse(hover) if "<img" in token.content] == ["fence"]


async def test_results_move_with_layout_go_stale_with_meaning_and_return_with_undo(open_file):
    file = open_file(DRAG)
    origin = (await file.command("aporia.run"))["findings"][0]["origin"]
    fresh = (await file.diagnostics())[0].message
    file.replace("model", "# 😀\n\nmodel")
    file.replace("] - loss", "]-loss")
    assert await file.marks() == [("rule-violated", "20 [m/s]-loss")]
    assert (await file.diagnostics())[0].message == fresh
    located = await file.command("aporia.locate", origin["line"], origin["column"])
    assert located["start"]["line"] == file.range("20 [m/s]").start.line

    file.replace("0.5 [1/s]", "0.6 [1/s]")
    await file.shows("still fails")
    assert "suspicious" not in await file.hinted()
    file.replace("0.6 [1/s]", "0.1 [1/s]")
    assert "require left >= 0⟨✓ the old witness passes now⟩" in await file.hints_show("passes now")
    assert await file.marks() == []
    file.replace("0.1 [1/s]", "0.5 [1/s")
    await file.shows("before your edit")
    file.replace("0.5 [1/s", "0.50 [1/s]")
    await file.hints_show("suspicious 40 to 100")
    assert (await file.diagnostics())[0].message == fresh


async def test_a_shortened_hint_does_not_claim_the_whole_box_round_a_curved_region(open_file):
    inputs = "input width_of_the_channel in [0, 1]\ninput depth_of_the_channel in [0, 1]"
    file = open_file(f"model m {{\n{inputs}\nrequire width_of_the_channel^2 + sin(depth_of_the_channel) < 1.5\n}}")
    (finding,) = (await file.command("aporia.run"))["findings"]
    assert " …" in await file.hinted()
    assert ("(in parts)⟩" in await file.hinted()) == ("parts" in finding["message"])


async def test_a_finding_can_be_accepted_without_a_new_campaign(open_file):
    file = open_file(DRAG)
    await file.command("aporia.run")
    file.apply((await file.actions("left >= 0"))["Accept this finding: rule-violated"].edit.changes[file.uri])
    assert await file.marks() == []
    assert "no findings, 1 accepted" in (await file.lenses())[1]
    report = await file.command("aporia.run")
    assert (len(report["findings"]), len(report["accepted"])) == (0, 1)


async def test_a_verified_rewrite_lands_in_the_right_place_after_a_comment_moved_it(open_file):
    file = open_file(DECAY)
    await file.command("aporia.run")
    assert "⟨✗ inaccurate where x < " in await file.hinted()
    file.replace("  let share", "  # by time t\n  let  share")

    async def repair():
        return next((action for title, action in (await file.actions("exp")).items() if "expm1" in title), None)

    file.apply((await until(repair)).edit.changes[file.uri])
    assert "let  share = -expm1(-x)\n" in file.text
    await file.hints_show("passes now")


async def test_partial_results_appear_and_cancel_keeps_them(open_file):
    file = open_file(SLOW, budget=1_000_000)
    run = asyncio.ensure_future(file.command("aporia.run"))
    await file.shows("s < 1.5")
    assert (await file.lenses())[0].startswith("■ Cancel")
    await file.command("aporia.cancel")
    report = await run
    assert (report["complete"], report["stop"]) == (False, "cancelled")
    assert "(cancelled)" in (await file.lenses())[1]


async def test_progress_alone_does_not_have_the_lenses_drawn_again(tmp_path):
    workspace = types.WorkspaceClientCapabilities(code_lens=types.CodeLensWorkspaceClientCapabilities(True))
    async with editor(capabilities=types.ClientCapabilities(workspace=workspace), plugin=True) as client:
        configure(client, budget=1_000_000)
        file, seen = File(client, tmp_path / "slow.ap", SLOW), set()
        await file.lenses()
        run = asyncio.ensure_future(file.command("aporia.run"))
        await until(lambda: seen.add(file.status and file.status.summary) or len(seen) > 6)
        assert len(client.lens_refreshes) == 1
        await file.command("aporia.cancel")
        await run
        await until(lambda: len(client.lens_refreshes) > 1)


async def test_a_crashed_worker_is_reported_and_replaced(open_file, client):
    file = open_file(SLOW, budget=1_000_000)
    run = asyncio.ensure_future(file.command("aporia.run"))
    await until(lambda: file.status and " of " in file.status.summary)
    for worker in psutil.Process(client._server.pid).children():
        worker.kill()
    assert await run is None
    assert any("worker process ended" in each.message for each in client.messages)
    assert (await open_file(DRAG).command("aporia.run"))["complete"]


async def test_the_project_configuration_counts_and_a_bad_one_is_named(open_file, client, tmp_path):
    file = open_file(DRAG, budget=None, runOnSave=True)
    (tmp_path / "aporia.toml").write_text("budget = 200")
    file.save()
    await file.shows("left >= 0")
    assert (await file.command("aporia.run"))["config"]["budget"] == 200
    (tmp_path / "aporia.toml").write_text("budgit = 200")
    assert await file.command("aporia.run") is None
    assert "did you mean budget" in client.messages[-1].message


OUTSIDE = "model outside {\n input x in [0, 1]\n output y\n require y < 0.5\n}\n"
SIMULATOR = "open('started', 'w').close()\ndef y(x):\n    return x\n"


async def test_only_the_run_command_starts_outside_code(open_file, tmp_path):
    (tmp_path / "simulator.py").write_text(SIMULATOR)
    file = open_file(OUTSIDE, budget=40, runOnSave=True, python="simulator:y")
    file.save()
    assert await file.command("aporia.atlas") is None
    await open_file(DRAG, budget=40, python="simulator:y").command("aporia.run")  # queues behind any other campaign
    assert not (tmp_path / "started").exists()
    assert (await file.command("aporia.run"))["verdict"] == "findings"
    assert (tmp_path / "started").exists()


async def test_an_untrusted_workspace_starts_no_outside_code_and_no_worker_outlives_the_server(tmp_path):
    (tmp_path / "simulator.py").write_text(SIMULATOR)
    async with editor(trusted=False, aporia={"program": f"{sys.executable} simulator.py"}) as client:
        assert await File(client, tmp_path / "a.ap", OUTSIDE).command("aporia.run") is None
        assert "trusted workspace" in client.messages[-1].message
        workers = psutil.Process(client._server.pid).children(recursive=True)
    assert not (tmp_path / "started").exists()
    assert workers
    assert not any(worker.is_running() for worker in workers)


DOUBLING = "fn f0(x) = x + x\n" + "".join(f"fn f{n + 1}(x) = f{n}(x) + f{n}(x)\n" for n in range(40)) + "let y = f40(v)"
PAST_A_LIMIT = {
    "brackets": "let y = " + "(" * 100_000 + "v" + ")" * 100_000,
    "size": "# padding\n" * 500_000,
    "doubling": DOUBLING,
    "passes": "loop 1e12 { }",
    "bound": "input y in [0, 9^9^9^9]",
    "power": "let y = v^9^9^9^9",
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
async def test_the_server_survives_input_past_a_limit(open_file, name):
    file = open_file(DRAG.replace("  require left", f"{PAST_A_LIMIT[name]}\n  require left"))
    assert any(each.severity == types.DiagnosticSeverity.Error for each in await file.diagnostics())
    assert "internal" not in [each.code for each in await file.diagnostics()]
    for method in (types.TEXT_DOCUMENT_HOVER, types.TEXT_DOCUMENT_COMPLETION):
        await file.ask(method, "require ‸left")
    for method in (types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, types.TEXT_DOCUMENT_DOCUMENT_SYMBOL):
        await file.ask(method)
    file.send(types.TextDocumentContentChangeWholeDocument(DRAG))
    assert await file.diagnostics() == []


async def test_a_loss_that_is_spared_is_a_hint_until_the_model_changes(open_file):
    file = open_file("model m {\n  input x in [-1, 1]\n  let y = exp(x) - 1\n}\n")
    assert (await file.command("aporia.run"))["verdict"] == "clean"
    hint = await file.shows("would report it")
    assert (hint.code, hint.severity) == ("spared", types.DiagnosticSeverity.Hint)
    file.replace("exp(x) - 1", "expm1(x)")
    assert "spared" not in [code for code, _ in await file.marks()]


@pytest.mark.parametrize(
    ("declaration", "rule", "words"),
    [("n : count in [0, 4095]", "n < 4095", "suspicious at 4095"), ("n in [0, 4095]", "n < 3000", " to 4095⟩")],
)
async def test_a_strip_names_no_value_outside_its_range(open_file, declaration, rule, words):
    file = open_file(f"model m {{\n  input {declaration}\n  require {rule}\n}}\n")
    await file.command("aporia.run")
    assert words in await file.hinted()
