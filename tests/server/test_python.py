"""Python files, beside the user's own server."""

import venv
from types import SimpleNamespace

import pytest
from lsprotocol import types

from aporia.ide.jobs import CampaignJob
from aporia.ide.provenance import Provenance
from aporia.source.sources import Sources
from aporia_server.tasks import recheck_edits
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
    assert list(await file.actions("def f")) == ["Check A.f on guessed ranges", "Write a starting contract for A.f"]
    await file.write_contract("A.f")
    assert "only placeholders" in client.messages[-1].message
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


async def test_a_finding_is_shown_and_accepted_in_the_file_that_is_called(decay, open_file, project, client):
    await decay.command("aporia.run", "share")
    (finding,) = client.published[(project / "helper.py").as_uri()].diagnostics
    assert (finding.code, finding.range.start.line) == ("inaccurate", 4)
    assert decay.uri in [each.location.uri for each in finding.related_information]
    assert await decay.marks() == [("inaccurate", "decayed(t * rate)")]
    helper = open_file(HELPER, "helper.py")
    assert await helper.marks() == [("inaccurate", "1 - math.exp(-x)")]
    assert "⟨✗ inaccurate" in await helper.hinted()
    helper.apply((await helper.actions("math.exp"))["Accept this finding: inaccurate"].edit.changes[helper.uri])
    assert await helper.marks() == []
    await until(lambda: decay.status.results[0].summary == "no findings, 1 accepted")
    assert len((await decay.command("aporia.run", "share"))["accepted"]) == 1


async def test_restricted_mode_imports_nothing(project):
    async with editor(trusted=False) as client:
        file = File(client, project / "decay.py", (project / "decay.py").read_text())
        for command in ("aporia.run", "aporia.ir", "aporia.atlas"):
            assert await file.command(command, "left") is None
        assert "trusted workspace" in client.messages[0].message
        file.replace("plain(a, b=2)", "plain(a: list[float], n: int, b=2)")
        file.apply((await file.actions("def plain"))["Write a starting contract for plain"].edit.changes[file.uri])
        assert "input a[3] in [1, 10]\n# aporia: input n : count in [1, 10]\ndef plain" in file.text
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


async def test_accepting_a_finding_leaves_every_function_current(decay):
    for function in ("share", "left"):
        await decay.command("aporia.run", function)
    decay.apply((await decay.actions("1 - x"))["Accept this finding: rule-violated"].edit.changes[decay.uri])
    decay.replace("def share", "# aporia: allow inaccurate\ndef share")
    await until(lambda: [each.summary for each in decay.status.results] == ["no findings, 1 accepted"] * 2)
    decay.replace("# aporia: allow inaccurate\n", "")
    await until(lambda: decay.status.results[0].summary == "1 finding")


async def test_an_edited_fault_keeps_its_underline_and_a_verified_repair_removes_it(open_file):
    file = open_file(HELPER.replace("def ", "# aporia: input x in [1e-18, 1] log\ndef "), "own.py")
    file.save()
    await file.command("aporia.run")
    file.replace("exp(-x)", "exp(-2 * x)")
    assert file.under((await file.shows("before your edit")).range) == "1 - math.exp(-2 * x)"
    file.replace("exp(-2 * x)", "exp(-x)")

    async def repair():
        actions = await file.actions("math.exp", types.CodeActionTriggerKind.Invoked)
        return next((action for title, action in actions.items() if "expm1" in title), None)

    file.apply((await until(repair)).edit.changes[file.uri])
    await file.says("1 witness now passing")
    assert await file.marks() == []


async def test_a_wrong_name_above_a_decorator_is_underlined_as_it_is_typed(open_file):
    source = "from functools import cache\n\n# aporia: input y in [0, 1]\n@cache\ndef f(x):\n    return x\n"
    file = open_file(source, "cached.py")
    file.save()
    assert await file.marks() == [("contract", "y")]
    assert await file.command("aporia.run") is None
    assert [each.severity for each in await file.diagnostics()] == [types.DiagnosticSeverity.Error]


async def test_a_failing_import_is_underlined_until_its_cause_is_mended(decay, project, client):
    (project / "helper.py").write_text("import no_such_package\n" + HELPER)
    assert await decay.command("aporia.run", "left") is None
    assert client.messages[-1].message.startswith("Aporia: ModuleNotFoundError: No module named 'no_such_package'")
    (failure,) = await decay.diagnostics()
    assert decay.under(failure.range) == "from helper import decayed"
    assert "the interpreter is " in failure.message
    assert failure.related_information[0].location.uri.endswith("/helper.py")
    assert "could not run: ModuleNotFoundError" in (await decay.lenses())[1]
    (project / "no_such_package.py").write_text("")
    await until(lambda: decay.status.state == "idle")
    assert await decay.marks() == []


OPTIONAL = """\
import json
from pathlib import Path

LIMIT = json.loads(Path(__file__).with_name("limit.json").read_text())
try:
    from broken import LIMIT
except Exception:
    pass
try:
    from extra import LIMIT
except ImportError:
    pass


# aporia: input x in [0, 1]
# aporia: require result >= 0
def left(x):
    return LIMIT - x
"""


async def test_a_proof_is_outdated_by_data_by_a_mended_module_and_by_a_new_package(open_file, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (tmp_path / "limit.json").write_text("2")
    (tmp_path / "broken.py").write_text("LIMIT = \n")
    file = open_file(OPTIONAL, "optional.py", interpreter=str(tmp_path / "env"))
    file.save()
    changes = {tmp_path / "limit.json": "3", tmp_path / "broken.py": "LIMIT = 4", packages / "extra.py": "LIMIT = 0.5"}
    for path, text in changes.items():
        assert (await file.command("aporia.run"))["verdict"] == "clean"
        (tmp_path / "unrelated.txt").write_text(text)
        await file.command("aporia.atlas")  # which looks at the disk
        assert file.status.summary == "no findings"
        path.write_text(text)
        await file.says("installed packages have changed" if path.parent == packages else f"{path.name} has changed")
    assert (await file.command("aporia.run"))["verdict"] == "findings"


BARE = """\
import math

import numpy as np


def growth(rate: float, years: int):
    total = 1.0
    for _ in range(years):
        total *= 1 + rate
    return total


def decayed(x):
    return 1 - math.exp(-x)


def launch(x):
    open("launched", "w").close()
    return x


class Pipe:
    def __init__(self, diameter=0.1):
        self.diameter = diameter

    def flow(self, speeds: np.ndarray):
        return self.diameter**2 * speeds.sum()
"""


async def test_a_function_with_no_contract_is_checked_and_repaired_on_guessed_ranges(open_file):
    file = open_file(BARE, "bare.py")
    file.save()
    assert (await file.command("aporia.run", file.range("def decayed").start.line))["guessed"]
    assert await file.marks() == [("inaccurate", "1 - math.exp(-x)")]
    assert await file.lenses() == ["▶ Run again", "Atlas: 1 finding · on guessed ranges", "Write a contract"]
    assert "def decayed(x):⟨guessed x in [" in await file.hinted()
    assert "were guessed" in (await file.ask(types.TEXT_DOCUMENT_HOVER, "decayed(‸x")).contents.value

    async def is_offered():
        return any("expm1" in title for title in await file.actions("math.exp", types.CodeActionTriggerKind.Invoked))

    await until(is_offered)
    assert await file.command("aporia.run", "launch") is None
    assert "it would write" in (await file.shows("it needs a contract")).message
    assert not (file.path.parent / "launched").exists()


async def test_a_starting_contract_has_the_scans_ranges_and_runs(open_file):
    file = open_file(BARE, "bare.py")
    file.save()
    for function in ("growth", "Pipe.flow"):
        await file.write_contract(function)
        assert (await file.command("aporia.run", function))["verdict"] == "clean", file.text
    assert "# aporia: input years : count in [" in file.text
    assert "    # aporia: input speeds[" in file.text


BLACK_BOX = """\
import zlib


# aporia: input x in [0, 1]
# aporia: require result < 0.5
def mixed(x):
    return x + 0 * zlib.crc32(repr(x).encode())
"""


async def test_a_black_box_is_clean_only_while_a_comment_accepts_it(open_file):
    file = open_file(BLACK_BOX, "mixed.py")
    file.save()
    await file.command("aporia.run")
    file.replace("def mixed", "# aporia: allow rule-violated\ndef mixed")
    await file.says("inconclusive, 1 accepted")
    assert (await file.command("aporia.run"))["verdict"] == "inconclusive"
    file.replace("allow rule-violated", "allow rule-violated, not-lifted")
    assert (await file.command("aporia.run"))["verdict"] == file.status.state == "clean"
    file.replace(", not-lifted", "")
    await file.says("inconclusive")


async def test_a_unit_mistake_fails_a_run_until_it_is_accepted(open_file):
    contract = "# aporia: input x : m in [1, 2]\n# aporia: input t : s in [1, 2]\n"
    allowance = "  # aporia: allow unit-mismatch"
    file = open_file(f"{contract}def f(x, t):\n    return x + t\n", "mistaken.py")
    file.save()
    assert (await file.command("aporia.run"))["verdict"] == file.status.state == "findings"
    assert (file.status.summary, await file.marks()) == ("1 unit mistake", [("unit-mismatch", "x + t")])
    file.replace("x + t", f"x + t{allowance}")
    await file.says("no findings")


async def test_to_withdraw_the_allowance_of_a_unit_mistake_is_no_harmless_edit():
    plain = "def f(x, t):\n    return x + t\n"
    allowed = plain.replace("+ t", "+ t  # aporia: allow unit-mismatch")

    def harmless(before, after):
        provenance = Provenance({"": "f.py"}, {"f.py": before}, None)
        request = CampaignJob(Sources(before, "f.py"), None, "f")
        outcome = SimpleNamespace(provenance=provenance, request=request)
        return recheck_edits(outcome, {"f.py": after}, {"f.py": after}, [], None).harmless

    assert (harmless(plain, allowed), harmless(allowed, plain)) == (("f.py",), ())
