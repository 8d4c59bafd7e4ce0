"""pygls's protocol, mended so that every request gets an answer, and a command can be cancelled."""

import inspect
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.protocol import LanguageServerProtocol


class Protocol(LanguageServerProtocol):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # The handlers in `lifecycle` then get these directly. `buffer` says why.
        for kind in ("textDocument", "notebookDocument"):
            for event in ("didOpen", "didChange", "didClose"):
                del self.fm.builtin_features[f"{kind}/{event}"]
        # pygls runs a command as a second future, which `$/cancelRequest` misses and which is kept for good.
        self.fm.builtin_features[types.WORKSPACE_EXECUTE_COMMAND] = self._execute_command

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Left to `handle_message`: a fault that is raised from here has lost the id to answer to."""
        return data

    def handle_message(self, message: Any) -> None:
        fields = message if isinstance(message, dict) else {}
        is_answer = "method" not in fields and ("result" in fields or "error" in fields)
        is_notification = "id" not in fields and isinstance(fields.get("method"), str)
        if not (is_answer or is_notification) and (objection := self._objection(fields)):
            self.refuse(fields.get("id"), *objection)
            return
        try:
            structured = super().structure_message(fields)
        except JsonRpcException:
            if not (is_answer or is_notification):
                self.refuse(fields["id"], types.ErrorCodes.InvalidParams, f"bad parameters for {fields['method']}")
            return
        if structured is not fields:
            super().handle_message(structured)

    def refuse(self, request: object, code: types.ErrorCodes, message: str) -> None:
        error = {"code": code.value, "message": message}
        self._send_data({"jsonrpc": self.VERSION, "id": request if _is_id(request) else None, "error": error})

    def _objection(self, request: dict[str, Any]) -> tuple[types.ErrorCodes, str] | None:
        method = request.get("method")
        if request.get("jsonrpc") != self.VERSION or not isinstance(method, str) or not _is_id(request.get("id")):
            return types.ErrorCodes.InvalidRequest, "this is not a JSON-RPC 2.0 request"
        if self._shutdown:
            return types.ErrorCodes.InvalidRequest, "the server has been shut down"
        if self._workspace is None and method != types.INITIALIZE:
            return types.ErrorCodes.ServerNotInitialized, "send initialize first"
        if method in types.METHOD_TO_TYPES and types.METHOD_TO_TYPES[method][1] is None:
            return types.ErrorCodes.InvalidRequest, f"{method} is a notification, and takes no id"
        return None

    async def _execute_command(self, params: types.ExecuteCommandParams) -> Any:
        command = self.fm.commands.get(params.command)
        if command is None:
            raise JsonRpcInvalidParams(f"there is no command {params.command!r}")
        try:
            given = inspect.signature(command).bind(*params.arguments or ())
        except TypeError as error:
            raise JsonRpcInvalidParams(f"{params.command}: {error}") from None
        return await command(*given.args)


def _is_id(value: object) -> bool:
    return type(value) in (int, str)
