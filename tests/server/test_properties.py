"""Seeded properties of the server's own handlers, called in this process so that thousands of cases are quick."""

import asyncio
import random
import re
import tracemalloc
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.workspace import Workspace
from pytest_lsp import client_capabilities

from aporia.frontends.ap.caches import clear_memos
from aporia.workers.background import Worker
from aporia_server.buffer import Buffer
from aporia_server.main import create_server
from tests.server.helpers import DRAG

URI = "file:///model.ap"
DOCUMENT = types.TextDocumentIdentifier(URI)
CORPUS = sorted((Path(__file__).parents[2] / "corpus").glob("*/*/model.ap"))
TYPED = [*'😀ρé\n\r(){}[];+*^"#\f\u2028', "\r\n", "/*", "*/", " v ", "let q = d\r\n", " [km]", "loop 2 {", " to ", ""]


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    monkeypatch.setattr(Worker, "warm", lambda _: None)
    monkeypatch.setattr("aporia_server.settling._PAUSE_SECONDS", 1e6)


def open_in_server(text, encoding):
    server = create_server()
    server.protocol._workspace = Workspace(None, position_encoding=encoding)
    server.protocol.client_capabilities = client_capabilities("neovim@v0.11")
    server.workspace_inlay_hint_refresh = server.workspace_code_lens_refresh = lambda _: None
    server.published = []
    server.text_document_publish_diagnostics = server.published.append
    reopen(server, text)
    return server


def reopen(server, text):
    item = types.TextDocumentItem(URI, "aporia", 0, text)
    server.protocol.fm.features[types.TEXT_DOCUMENT_DID_OPEN](types.DidOpenTextDocumentParams(item))


def position(text, offset, encoding):
    """Worked out apart from the server's own conversion."""
    lines = re.split(r"\r\n|\r|\n", text[:offset])
    units = len(lines[-1].encode()) if encoding == "utf-8" else len(lines[-1].encode("utf-16-le")) // 2
    return types.Position(len(lines) - 1, units)


def random_change(text, chance, encoding):
    offsets = [offset for offset in range(len(text) + 1) if not text[max(offset - 1, 0) : offset + 1].endswith("\r\n")]
    first = chance.randrange(len(offsets))
    start, end = offsets[first], offsets[min(first + chance.choice([0, 0, 0, 1, 2, 30]), len(offsets) - 1)]
    place, typed = types.Range(position(text, start, encoding), position(text, end, encoding)), chance.choice(TYPED)
    return text[:start] + typed + text[end:], types.TextDocumentContentChangePartial(place, typed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
async def test_after_any_edits_the_diagnostics_are_those_of_a_fresh_open(encoding, start):
    chance = random.Random(encoding + start)
    original = start + DRAG.replace("\n", "\r\n").replace("  let loss", "/* 😀 */ let loss")
    edited, fresh = open_in_server("", encoding), open_in_server("", encoding)
    for _ in range(6):
        text, seen = original, []
        reopen(edited, text)
        for version in range(1, 9):
            changes = []
            for _ in range(chance.choice([1, 1, 3])):
                text, change = random_change(text, chance, encoding)
                changes.append(change)
            params = types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(version, URI), changes)
            edited.protocol.fm.features[types.TEXT_DOCUMENT_DID_CHANGE](params)
            while edited.published[-1].version != version:
                await asyncio.sleep(0.001)
            assert edited.documents[URI].buffer.text == text.removeprefix("\ufeff")
            seen.append((text, edited.published[-1].diagnostics))
        for text, diagnostics in seen:
            clear_memos()
            reopen(fresh, text)
            assert diagnostics == fresh.published[-1].diagnostics
            assert "internal" not in [each.code for each in diagnostics]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_diagnostic_is_placed_in_the_units_of_the_client(encoding):
    text = '\ufeffmodel m "😀ρ\u2028" { let a = nope }'
    (diagnostic,) = open_in_server(text, encoding).published[-1].diagnostics
    start = text.index("nope")
    assert diagnostic.range == types.Range(position(text, start, encoding), position(text, start + 4, encoding))


@pytest.mark.parametrize(
    ("encoding", "line", "character", "place"),
    [
        ("utf-16", 0, 2, (1, 2)),
        ("utf-16", 0, 3, (1, 3)),
        ("utf-8", 0, 4, (1, 2)),
        ("utf-32", 0, 99, (1, 4)),
        ("utf-8", 9, 0, (2, 3)),
    ],
)
def test_a_position_inside_a_character_or_past_an_end_is_put_right(encoding, line, character, place):
    assert Buffer("a😀b\r\ncd", encoding).place(types.Position(line, character))[:2] == place


async def test_a_text_far_past_the_limit_is_not_taken_apart():
    text = "let y = v\n" * 1_000_000
    server = open_in_server(DRAG, "utf-16")
    tracemalloc.start()
    reopen(server, text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [each.code for each in server.published[-1].diagnostics] == ["limit"]
    assert peak < 2 * len(text)


AT_A_POSITION = {
    types.TEXT_DOCUMENT_HOVER: {},
    types.TEXT_DOCUMENT_COMPLETION: {},
    types.TEXT_DOCUMENT_SIGNATURE_HELP: {},
    types.TEXT_DOCUMENT_DEFINITION: {},
    types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT: {},
    types.TEXT_DOCUMENT_PREPARE_RENAME: {},
    types.TEXT_DOCUMENT_REFERENCES: {"context": types.ReferenceContext(True)},
    types.TEXT_DOCUMENT_RENAME: {"new_name": "renamed"},
}
EVERYTHING = types.Range(types.Position(0, 0), types.Position(9999, 0))
OF_THE_WHOLE = {
    types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: {},
    types.TEXT_DOCUMENT_FOLDING_RANGE: {},
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL: {},
    types.TEXT_DOCUMENT_CODE_LENS: {},
    types.TEXT_DOCUMENT_FORMATTING: {"options": types.FormattingOptions(2, True)},
}


async def ask_everything(server, text, offsets):
    def ask(method, **fields):
        return server.protocol.fm.features[method](types.METHOD_TO_TYPES[method][2](text_document=DOCUMENT, **fields))

    reopen(server, text)
    assert "internal" not in [each.code for each in server.published[-1].diagnostics], text
    for method, fields in OF_THE_WHOLE.items():
        ask(method, **fields)
    await ask(types.TEXT_DOCUMENT_INLAY_HINT, range=EVERYTHING)
    await ask(types.TEXT_DOCUMENT_CODE_ACTION, range=EVERYTHING, context=types.CodeActionContext([]))
    for place in [*(position(text, offset, "utf-16") for offset in offsets), EVERYTHING.end]:
        for method, fields in AT_A_POSITION.items():
            ask(method, position=place, **fields)


async def test_no_request_fails_on_a_truncated_model():
    """Each model is cut in a few places, and asked at the cut and at a few positions before it."""
    assert CORPUS
    chance, server = random.Random(1), open_in_server("", "utf-16")
    for path in CORPUS:
        whole = path.read_text(encoding="utf-8")
        for cut in chance.sample(range(len(whole)), 3):
            await ask_everything(server, whole[:cut], [cut, *chance.choices(range(cut + 1), k=3)])


async def test_no_request_fails_at_any_cut_of_a_model_with_every_kind_of_word():
    whole = 'model m {\ninput v:m in [0,1] "é"\nfn f(x)=x\nloop 2 { watch f(v) } #c\ncheck conserved(q)\n}'
    server = open_in_server("", "utf-16")
    for cut in range(len(whole) + 1):
        await ask_everything(server, whole[:cut], range(cut + 1) if cut % 8 == 0 else [cut])


def test_a_buffer_finds_its_lines_after_any_edits_as_a_fresh_one_does():
    chance, buffer = random.Random(1), Buffer("a\r\nb\rc\n\nd\n" * 3, "utf-16")
    for _ in range(500):
        start, end = sorted((chance.randrange(12), chance.randrange(3)) for _ in range(2))
        end = chance.choice([start, end])
        text = "".join(chance.choices("x\r\n", k=chance.randrange(8)))
        changed = types.Range(types.Position(*start), types.Position(*end))
        buffer.apply(types.TextDocumentContentChangePartial(changed, text))
        fresh, far = Buffer(buffer.text, "utf-16"), [types.Position(row, 99) for row in range(chance.randrange(30))]
        assert list(map(buffer.place, far)) == list(map(fresh.place, far))
