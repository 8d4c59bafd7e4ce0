"""A Jupyter notebook, whose cells are one text to Aporia."""

import pytest
from lsprotocol import types

from tests.server.helpers import File, configure, until

pytestmark = pytest.mark.asyncio(loop_scope="module")

CELLS = (
    "%matplotlib inline\nimport math\n!echo hello",
    "%%bash\nexit 1",
    "# aporia: input t in [1e-18, 1] log\ndef decayed(t):\n    return 1 - math.exp(-RATE * t)",
    "open('trained', 'w').close()",
    "RATE = 2",
)


class Cell(File):
    def __init__(self, client, notebook, index, text):
        self.client, self.notebook, self.text, self.version = client, notebook, text, 1
        self.uri = f"vscode-notebook-cell:{notebook.removeprefix('file://')}#{index}"
        self.id = types.TextDocumentIdentifier(self.uri)

    def send(self, *changes):
        self.version += 1
        edited = types.NotebookDocumentCellContentChanges(
            types.VersionedTextDocumentIdentifier(self.version, self.uri), list(changes)
        )
        self.change(text_content=[edited])

    def delete(self, index):
        array = types.NotebookCellArrayChange(index, 1)
        self.change(structure=types.NotebookDocumentCellChangeStructure(array, did_close=[self.id]))

    def change(self, **changes):
        event = types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(**changes))
        notebook = types.VersionedNotebookDocumentIdentifier(1, self.notebook)
        self.client.notebook_document_did_change(types.DidChangeNotebookDocumentParams(notebook, event))

    @property
    def status(self):
        return next((each for each in reversed(self.client.statuses) if each.uri == self.notebook), None)


@pytest.fixture
def cells(client, tmp_path, request):
    configure(client)
    uri = (tmp_path / "decay study.ipynb").as_uri()
    cells = [Cell(client, uri, index, text) for index, text in enumerate(getattr(request, "param", CELLS))]
    listed = [types.NotebookCell(types.NotebookCellKind.Code, cell.uri) for cell in cells]
    items = [types.TextDocumentItem(cell.uri, "python", 1, cell.text) for cell in cells]
    notebook = types.NotebookDocument(uri, "jupyter-notebook", 1, listed)
    client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, items))
    yield cells
    closed = types.DidCloseNotebookDocumentParams(types.NotebookDocumentIdentifier(uri), [cell.id for cell in cells])
    client.notebook_document_did_close(closed)


async def test_a_cell_is_checked_run_and_repaired_with_only_the_cells_that_it_needs(cells, tmp_path):
    imports, _, own, training, constant = cells
    assert [await cell.lenses() for cell in (imports, own)] == [[], ["▶ Run campaign"]]
    own.replace("input t in", "input time in")
    assert ("contract", "time") in await own.marks()
    own.replace("input time in", "input t in")

    (finding,) = (await own.command("aporia.run", 1))["findings"]
    assert finding["reproduce"].startswith("print(decayed(")
    assert not (tmp_path / "trained").exists()
    assert (await own.marks(), await imports.marks()) == ([("inaccurate", "1 - math.exp(-RATE * t)")], [])
    assert "* t)⟨✗ inaccurate" in await own.hinted()

    training.replace("trained", "tested")
    await own.says("out of date")
    await own.says("1 finding")

    async def repair():
        actions = await own.actions("math.exp", types.CodeActionTriggerKind.Invoked)
        return next((action for title, action in actions.items() if "expm1" in title), None)

    own.apply((await until(repair)).edit.changes[own.uri])
    assert (await own.command("aporia.run", 1))["verdict"] == "clean"
    constant.replace("2", "3")
    await own.says("decay study.ipynb has changed")


async def test_a_failing_cell_is_underlined_and_a_deleted_one_is_cleared(cells, client):
    imports, _, own, *_ = cells
    imports.replace("import math", "import maths")
    assert await own.command("aporia.run", "decayed") is None
    assert await imports.marks() == [("import", "import maths")]
    imports.delete(0)
    await until(lambda: not client.published[imports.uri].diagnostics)


POWER = "# aporia: input t in [1e-18, 1] log\ndef grown(t):\n    return (1 + t) ** 0.3 - 1"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["%%time\nimport os", POWER], ["%%time", "import math", "import os"]),
        (["from __future__ import annotations", "%%bash\nls", POWER], ["%%bash", "ls"]),
    ],
    indirect=["cells"],
)
async def test_a_repairs_import_leaves_a_cells_magic_on_its_first_line(cells, expected):
    *_, with_magic, own = cells
    assert (await own.command("aporia.run", "grown"))["verdict"] == "findings"

    async def repair():
        actions = await own.actions("(1 + t)", types.CodeActionTriggerKind.Invoked)
        return next((action for title, action in actions.items() if "verified" in title), None)

    changes = (await until(repair)).edit.changes
    for cell in cells:
        cell.apply(changes.get(cell.uri, ()))
    assert [line for line in with_magic.text.split("\n") if line] == expected
    assert (await own.command("aporia.run", "grown"))["verdict"] == "clean"
