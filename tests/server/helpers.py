"""An editor for tests: a real server on stdio, and texts in which ‸ marks a place."""

import asyncio
import sys
from contextlib import asynccontextmanager

from lsprotocol import types
from pytest_lsp import client_capabilities, make_test_lsp_client

from aporia.source.spans import split_lines

SERVER = [sys.executable, "-c", "from aporia.cli.main import main; main()", "lsp"]
# Far longer than anything takes, as tests share their cores.
PATIENCE = 90

DRAG = """\
model drag "speed left after a run against drag" {
  input v : m/s in [0, 10]
  input d : m in [0, 100]
  let loss = 0.5 [1/s] * d
  let left = 20 [m/s] - loss
  let energy = v^2 / 2
  require left >= 0
  require energy >= 0
}
"""

DECAY = """\
model decay "share of atoms that have decayed" {
  input x in [1e-18, 1] log
  let share = 1 - exp(-x)
}
"""

SLOW = "model slow {\n input x in [0, 1]\n state s = x\n loop 300 { advance s = sin(s) + x }\n require s < 1.5\n}\n"


def position(text, marked):
    """Where ‸ stands in `marked`, a piece of the text, in UTF-8 units."""
    lines = split_lines(text[: text.index(marked.replace("‸", "")) + marked.index("‸")])
    return types.Position(len(lines) - 1, len(lines[-1].encode()))


async def until(look):
    """The first true value that `look` gives."""
    async with asyncio.timeout(PATIENCE):
        while not (found := await value if asyncio.iscoroutine(value := look()) else value):
            await asyncio.sleep(0.02)
    return found


@asynccontextmanager
async def editor(encoding="utf-8", capabilities=None, root=None, **options):
    client = make_test_lsp_client()
    client.statuses, client.published, client.edits = [], {}, []
    client.lens_refreshes = []
    client.feature(types.WORKSPACE_INLAY_HINT_REFRESH)(lambda _: None)
    client.feature(types.WORKSPACE_CODE_LENS_REFRESH)(lambda params: client.lens_refreshes.append(params))
    client.feature("aporia/status")(lambda status: client.statuses.append(status))
    client.feature(types.WORKSPACE_APPLY_EDIT)(
        lambda params: client.edits.append(params.edit) or types.ApplyWorkspaceEditResult(True)
    )
    client.protocol.fm.features[types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS] = lambda params: client.published.update(
        {params.uri: params}
    )
    if capabilities is None:
        capabilities = client_capabilities("neovim@v0.11")
        capabilities.text_document.publish_diagnostics.code_description_support = True
    capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    await client.start_io(*SERVER)
    root_uri = root and root.as_uri()
    await client.initialize_session(
        types.InitializeParams(capabilities, root_uri=root_uri, initialization_options=options)
    )
    try:
        yield client
    finally:
        await client.shutdown_session()
        await client.stop()


def configure(client, **settings):
    client.workspace_did_change_configuration(
        types.DidChangeConfigurationParams({"aporia": {"budget": 640} | settings})
    )


class File:
    def __init__(self, client, path, text):
        self.client, self.uri, self.text, self.version = client, path.as_uri(), text, 1
        self.path = path
        self.id = types.TextDocumentIdentifier(self.uri)
        client.published.pop(self.uri, None)
        item = types.TextDocumentItem(self.uri, "python" if path.suffix == ".py" else "aporia", self.version, text)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def send(self, *changes):
        self.version += 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, list(changes)))

    def replace(self, old, new):
        self.send(types.TextDocumentContentChangePartial(self.range(old), new))
        self.text = self.text.replace(old, new, 1)

    def apply(self, edits):
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            self.send(types.TextDocumentContentChangePartial(edit.range, edit.new_text))
            start, end = self.offset(edit.range.start), self.offset(edit.range.end)
            self.text = self.text[:start] + edit.new_text + self.text[end:]

    def save(self):
        self.path.write_text(self.text, encoding="utf-8")
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.id))

    def close(self):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.id))

    def range(self, piece):
        return types.Range(position(self.text, f"‸{piece}"), position(self.text, f"{piece}‸"))

    def offset(self, place):
        lines = self.text.split("\n")
        column = len(lines[place.line].encode()[: place.character].decode())
        return sum(len(line) + 1 for line in lines[: place.line]) + column

    def under(self, range):
        return self.text[self.offset(range.start) : self.offset(range.end)]

    async def ask(self, method, marked=None, **fields):
        place = {"position": position(self.text, marked)} if marked else {}
        params = types.METHOD_TO_TYPES[method][2](text_document=self.id, **place, **fields)
        return await self.client.protocol.send_request_async(method, params)

    async def command(self, name, *more):
        return await self.client.workspace_execute_command_async(types.ExecuteCommandParams(name, [self.uri, *more]))

    async def write_contract(self, function):
        await self.command("aporia.writeContract", function)
        self.apply(self.client.edits.pop().changes[self.uri])

    async def diagnostics(self):
        """The last that were published for the present text."""
        published = self.client.published
        await until(lambda: self.uri in published and published[self.uri].version == self.version)
        return list(published[self.uri].diagnostics)

    async def marks(self):
        return [(each.code, self.under(each.range)) for each in await self.diagnostics()]

    async def shows(self, words):
        """Waits for a diagnostic with these words."""

        async def look():
            return next((each for each in await self.diagnostics() if words in each.message), None)

        found = await until(look)
        await self.lenses()  # the status is sent just after the diagnostics, and so before this answer
        return found

    async def hinted(self):
        """The text as it looks, with each hint in ⟨⟩."""
        whole = types.Range(types.Position(0, 0), types.Position(self.text.count("\n") + 1, 0))
        text = self.text
        for hint in reversed(await self.ask(types.TEXT_DOCUMENT_INLAY_HINT, range=whole)):
            text = f"{text[: self.offset(hint.position)]}⟨{hint.label.strip()}⟩{text[self.offset(hint.position) :]}"
        return text

    async def hints_show(self, words):
        async def look():
            return words in (text := await self.hinted()) and text

        return await until(look)

    async def lenses(self):
        return [lens.command.title for lens in await self.ask(types.TEXT_DOCUMENT_CODE_LENS)]

    @property
    def status(self):
        return next((each for each in reversed(self.client.statuses) if each.uri == self.uri), None)

    async def says(self, words):
        """Waits for a status with these words."""
        return await until(lambda: self.status and words in self.status.summary)

    async def actions(self, piece, trigger=None):
        context = types.CodeActionContext([], trigger_kind=trigger)
        found = await self.ask(types.TEXT_DOCUMENT_CODE_ACTION, range=self.range(piece), context=context)
        return {action.title: action for action in found}
