"""C files, beside the user's own server."""

import pytest
from lsprotocol import types

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.e2e]

SOURCE = """\
// aporia: input x in [0, 2]
// aporia: require result >= 0
double left(double x) {
    return 1 - x;
}
"""


async def test_a_contract_is_checked_and_the_function_is_run_as_it_stands(open_file, tmp_path):
    (tmp_path / "left.c").write_text(SOURCE)
    file = open_file(SOURCE, "left.c")
    assert (await file.marks(), await file.lenses()) == ([], ["▶ Run campaign"])
    assert await file.ask(types.TEXT_DOCUMENT_FORMATTING, options=types.FormattingOptions(4, True)) is None
    file.replace("input x in", "input xx in")
    assert ("contract", "xx") in await file.marks()
    file.replace("input xx in", "input x in")
    assert (await file.command("aporia.run", "left"))["c"]["lifted"]
    assert await file.marks() == [("rule-violated", "1 - x")]
    file.apply((await file.actions("1 - x"))["Accept this finding: rule-violated"].edit.changes[file.uri])
    await file.says("no findings, 1 accepted")
    (tmp_path / "compile_commands.json").write_text("[]")
    await file.says("compile_commands.json has changed")
    file.replace("1 - x", "2 - x")
    assert (await file.command("aporia.run", "left"))["verdict"] == "clean"
