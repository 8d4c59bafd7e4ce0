"""Clients that lack much of the protocol, or break it."""

import json
import subprocess

import pytest
from lsprotocol import types

from tests.server.helpers import DRAG, PATIENCE, SERVER, File, editor


def receive(server):
    headers = dict(line.split(b": ") for line in iter(server.stdout.readline, b"\r\n"))
    return json.loads(server.stdout.read(int(headers[b"Content-Length"])))


def exchange(*messages):
    bodies = [each if isinstance(each, bytes) else json.dumps({"jsonrpc": "2.0"} | each).encode() for each in messages]
    with subprocess.Popen(SERVER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        for body in bodies:
            server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            server.stdin.flush()
            answer = {"method": ""}
            while "method" in answer:
                answer = receive(server)
            yield answer["id"], answer.get("error", {}).get("code")


def test_every_request_is_answered():
    def command(name, *arguments):
        return {"method": "workspace/executeCommand", "params": {"command": name, "arguments": arguments}}

    codes = types.ErrorCodes
    cases = [
        (command("aporia.run"), codes.ServerNotInitialized),
        ({"method": "initialize", "params": {"capabilities": {}}}, None),
        ({"method": "textDocument/hover", "params": {"position": "here"}}, codes.InvalidParams),
        ({"method": "textDocument/hover"}, codes.InvalidParams),
        ({"method": "no/such", "params": {"jsonrpc": 1}}, codes.MethodNotFound),
        ({"method": 7}, codes.InvalidRequest),
        ({"method": "shutdown", "jsonrpc": "1.0"}, codes.InvalidRequest),
        ({"method": "textDocument/didSave", "params": {"textDocument": {"uri": "a"}}}, codes.InvalidRequest),
        (command("nothing"), codes.InvalidParams),
        (command("aporia.locate"), codes.InvalidParams),
        (command("aporia.run", {"a": 1}, [2]), None),
        (command("aporia.atlas", [1]), None),
        (command("aporia.cancel", [1]), None),
    ]
    ending = [{"id": "a", "method": "shutdown"}, {"id": "b", "method": "shutdown"}]
    answers = list(exchange(*({"id": index} | case for index, (case, _) in enumerate(cases)), b"{", b"[]", *ending))
    assert answers == [
        *((index, code) for index, (_, code) in enumerate(cases)),
        *((None, codes.ParseError), (None, codes.InvalidRequest), ("a", None), ("b", codes.InvalidRequest)),
    ]


def test_of_edits_that_arrive_together_only_the_last_is_checked():
    document = {"uri": "untitled:drag.ap", "languageId": "aporia", "version": 0, "text": DRAG}
    edits = [
        {"textDocument": document | {"version": version}, "contentChanges": [{"text": DRAG + "\n" * version}]}
        for version in (1, 2, 3)
    ]
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        *({"method": "textDocument/didChange", "params": edit} for edit in edits),
    ]
    bodies = [json.dumps({"jsonrpc": "2.0"} | each).encode() for each in messages]
    with subprocess.Popen(SERVER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies))
        server.stdin.flush()
        checked = []
        while 3 not in checked:
            if (message := receive(server)).get("method") == "textDocument/publishDiagnostics":
                checked.append(message["params"]["version"])
    assert checked == [0, 3]


@pytest.mark.parametrize("says_exit", [True, False])
def test_messages_cut_anywhere_are_answered_in_order_and_the_server_ends(says_exit):
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        *({"id": number, "method": "no/such/😀"} for number in (1, 2, 3)),
        {"id": 4, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0"} | each, ensure_ascii=False).encode() for each in messages]
    frames = [b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies]
    with subprocess.Popen(SERVER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(frames[0])
        server.stdin.flush()
        assert receive(server)["id"] == 0
        for byte in b"".join(frames[1:])[: None if says_exit else -5]:
            server.stdin.write(bytes([byte]))
            server.stdin.flush()
        if not says_exit:
            server.stdin.close()
        assert [receive(server)["id"] for _ in range(4)] == [1, 2, 3, 4]
        assert server.wait(PATIENCE) == 0


async def test_a_client_with_no_capabilities_gets_only_what_it_can_show_and_no_hint_of_an_earlier_text(tmp_path):
    capabilities = types.ClientCapabilities(workspace=types.WorkspaceClientCapabilities(apply_edit=True))
    async with editor(capabilities=capabilities) as client:
        file = File(client, tmp_path / "drag.ap", DRAG)
        assert "0.5 [1/s] * d⟨∈ [0, 50]" in await file.hinted()
        file.replace("0.5 [1/s]", "0.7 [1/s]")
        assert "0.7 [1/s] * d⟨∈ [0, 70]" in await file.hinted()
        hover = (await file.ask(types.TEXT_DOCUMENT_HOVER, "- lo‸ss")).contents
        assert (hover.kind, "`" in hover.value) == ("plaintext", False)
        assert (await file.ask(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL))[1].container_name == "drag"
        file.replace("v^2 / 2", "hypot(v, v)")
        help = await file.ask(types.TEXT_DOCUMENT_SIGNATURE_HELP, "hypot(v, ‸v)")
        assert [each.label for each in help.signatures[0].parameters] == ["a", "b"]

        file.replace("20 [m/s]", "72 [km/h]")
        (error,) = await file.diagnostics()
        assert (error.related_information, error.code_description, "\nline 5: " in error.message) == (None, None, True)
        applied = []
        client.protocol.fm.features[types.WORKSPACE_APPLY_EDIT] = lambda params: (
            applied.append(params.edit) or types.ApplyWorkspaceEditResult(True)
        )
        fix = next(iter((await file.actions("72")).values()))
        await client.workspace_execute_command_async(types.ExecuteCommandParams(fix.command, fix.arguments))
        file.apply(applied[0].changes[file.uri])
        assert await file.marks() == []
