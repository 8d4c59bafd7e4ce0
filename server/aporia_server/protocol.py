"""pygls's protocol, without its own copy of each document and without a leak."""

from typing import Any

from lsprotocol import types
from pygls.protocol import LanguageServerProtocol


class Protocol(LanguageServerProtocol):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # The handlers in `lifecycle` then get these directly. `buffer` says why.
        for method in (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE, types.TEXT_DOCUMENT_DID_CLOSE):
            del self.fm.builtin_features[method]

    def handle_message(self, message: Any) -> None:
        super().handle_message(message)
        # pygls 3.0 keeps the future of each command for good, and with it the report that it answered with.
        for key in [key for key, future in self._request_futures.items() if future.done()]:
            del self._request_futures[key]
