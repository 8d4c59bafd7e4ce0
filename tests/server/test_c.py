"""C files, beside the user's own server."""

import json
import subprocess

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


def compile_part(folder, text):
    (folder / "part.txt").write_text(text)
    subprocess.run(["cc", "-xc", "-c", "part.txt", "-o", "part.o"], cwd=folder, check=True)


CHANGES = {
    "flags.txt": lambda folder: (folder / "flags.txt").write_text("-DSCALE=0"),
    "vendor.h": lambda folder: (folder / "vendor" / "vendor.h").write_text("#define VENDOR 0\n"),
    "own.h": lambda folder: (folder / "own.h").write_text("#define OWN 0\n"),
    "part.o": lambda folder: compile_part(folder, "double part(void) { return 0; }"),
}


@pytest.mark.parametrize("name", CHANGES)
async def test_a_clean_result_is_outdated_by_all_that_it_was_built_from(open_file, tmp_path, name):
    for folder in ("vendor", "own"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{folder}.h").write_text(f"#define {folder.upper()} 1\n")
    (tmp_path / "flags.txt").write_text("-DSCALE=3")
    compile_part(tmp_path, "double part(void) { return 1; }")
    command = "cc @flags.txt -isystem vendor -Iown part.o left.c"
    entry = {"directory": str(tmp_path), "file": "left.c", "command": command}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    start = '#include <vendor.h>\n#include "own.h"\ndouble part(void);\n// aporia: allow not-lifted\n'
    file = open_file(start + SOURCE.replace("1 - x", "SCALE * VENDOR * OWN * part() - x"), "left.c")
    file.save()
    assert (await file.command("aporia.run", "left"))["verdict"] == "clean"
    CHANGES[name](tmp_path)
    await file.says(f"{name} has changed")
    assert (await file.command("aporia.run", "left"))["verdict"] == "findings"
