"""Python files, beside the user's own server."""

import pytest
from lsprotocol import types

from tests.server.helpers import File, editor, until

pytestmark = pytest.mark.asyncio(loop_scope="module")

HELPER = "import math\n\n\ndef decayed(x):\n    return 1 - math.exp(-x)\n"
SOURCE = """\
from helper import decayed

open("imported", "w").close()


# aporia: input t : s in [1e-18, 1] log
def share(t, rate=1.0):
    return decayed(t * rate)


# aporia: input x in [0, 2]
# aporia: require result >= 0
def left(x):
    return 1 - x


def plain(a, b=2):
    return a * b
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "helper.py").write_text(HELPER)
    (tmp_path / "decay.py").write_text(SOURCE.replace('"imported"', repr(str(tmp_path / "imported"))))
    return tmp_path


@pytest.fixture
def decay(open_file, project):
    return open_file((project / "decay.py").read_text(), "decay.py", runOnSave=True, runOnPause=True)


async def test_a_file_with_no_contract_stays_quiet_until_one_is_asked_for(open_file, client):
    file = open_file("import os\n\n\nclass A:\n    @staticmethod\n    def f(a, b=2):\n        return (a\n", "quiet.py")
    assert (await file.marks(), await file.lenses(), await file.hinted()) == ([], [], file.text)
    assert await file.actions("def f", types.CodeActionTriggerKind.Automatic) == {}
    for method in (types.TEXT_DOCUMENT_HOVER, types.TEXT_DOCUMENT_COMPLETION, types.TEXT_DOCUMENT_DEFINITION):
        assert await file.ask(method, "return (‸a") is None
    assert await file.ask(types.TEXT_DOCUMENT_FORMATTING, options=types.FormattingOptions(4, True)) is None
    assert file.status is None
    file.apply((await file.actions("def f"))["Write a starting contract for A.f"].edit.changes[file.uri])
    assert "    # aporia: input a in [1, 10]\n    @staticmethod" in file.text
    assert (await file.marks(), await file.lenses()) == ([], ["▶ Run campaign"])


async def test_a_contract_is_checked_completed_and_coloured_and_nothing_is_imported(decay, project):
    assert (await decay.marks(), await decay.lenses()) == ([], ["▶ Run campaign"] * 2)
    decay.replace("input x in", "input xx in")
    assert ("contract", "xx") in await decay.marks()
    assert (await decay.command("aporia.run", "left"))["schema"] == "aporia.check/1"

    async def offered(marked):
        return [item.label for item in await decay.ask(types.TEXT_DOCUMENT_COMPLETION, marked)]

    assert await offered("input ‸xx") == ["x"]
    assert "result" in await offered("require ‸result")
    assert "require" in await offered("aporia: ‸require")
    assert "km" in await offered("t : ‸s")
    decay.replace("input xx in", "input x in")
    assert (await decay.ask(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL)).data[:3] == (5, 10, 5)
    decay.save()
    assert await decay.command("aporia.atlas", "left") is None
    assert not (project / "imported").exists()


async def test_each_function_has_its_own_result_which_comments_keep_and_code_makes_stale(decay):
    report = await decay.command("aporia.run", decay.range("return 1 - x").start.line)
    assert report["python"]["function"].endswith("left")
    assert await decay.marks() == [("rule-violated", "1 - x")]
    assert "require result >= 0⟨✗ fails where x > 1⟩" in await decay.hinted()
    assert (await decay.lenses())[:2] == ["▶ Run campaign", "▶ Run again"]
    assert "Evidence" in (await decay.ask(types.TEXT_DOCUMENT_HOVER, "1 ‸- x")).contents.value
    decay.replace("def plain", "# A note.\ndef plain")
    decay.replace("from helper", "# Another.\nfrom helper")
    await until(lambda: decay.status.results[1].summary != "1 finding")
    await until(lambda: decay.status.results[1].summary == "1 finding")
    assert await decay.marks() == [("rule-violated", "1 - x")]
    decay.replace("1 - x", "2 - x")
    await decay.says("1 out of date")
    assert (await decay.command("aporia.run", "left"))["verdict"] == "clean"  # as it stands, unsaved


async def test_a_finding_is_shown_accepted_and_outdated_in_the_file_that_is_called(decay, open_file, project, client):
    await decay.command("aporia.run", "share")
    (finding,) = client.published[(project / "helper.py").as_uri()].diagnostics
    assert (finding.code, finding.range.start.line) == ("inaccurate", 4)
    assert decay.uri in [each.location.uri for each in finding.related_information]
    helper = open_file(HELPER, "helper.py")
    assert await helper.marks() == [("inaccurate", "1 - math.exp(-x)")]
    assert "⟨✗ inaccurate" in await helper.hinted()
    helper.apply((await helper.actions("math.exp"))["Accept this finding: inaccurate"].edit.changes[helper.uri])
    assert await helper.marks() == []
    await until(lambda: "helper.py has changed" in decay.status.results[0].notice)
    assert len((await decay.command("aporia.run", "share"))["accepted"]) == 1


async def test_restricted_mode_imports_nothing(project):
    async with editor(trusted=False) as client:
        file = File(client, project / "decay.py", (project / "decay.py").read_text())
        for command in ("aporia.run", "aporia.ir", "aporia.atlas"):
            assert await file.command(command, "left") is None
        assert "trusted workspace" in client.messages[0].message
    assert not (project / "imported").exists()


async def test_units_follow_each_keystroke_in_the_file_and_in_its_helpers(open_file):
    helper = open_file("def doubled(x):\n    return 2 * x\n", "scaling.py")
    contract = "".join(f"# aporia: input {each} in [1, 2]\n" for each in ("d : m", "v : km/h", "t : s"))
    body = "def f(d, v, t):\n    far = doubled(d)\n    return far + v * t\n"
    file = open_file(f"from scaling import doubled\n\n{contract}{body}", "trip.py")
    assert await file.marks() == [("unit-mismatch", "far + v * t")]
    assert "far⟨: m⟩ = " in await file.hinted()
    assert (await file.ask(types.TEXT_DOCUMENT_HOVER, "+ ‸v")).contents.value == "`v` is a speed in km/h."
    actions = await file.actions("far + v")
    assert "Accept this finding: unit-mismatch" in actions
    file.apply(actions["Convert with v / 3.6"].edit.changes[file.uri])
    assert await file.marks() == []
    helper.replace("2 * x", "x * x")
    await file.shows("cannot add an area in m^2")
