"""What the client has sent, and the server has not yet handled.

pygls's own reader goes to a thread and back three times for each message, and cannot tell whether more are waiting.
"""

import asyncio
import os
import sys
from contextlib import suppress
from threading import Thread

_BYTES_PER_READ = 1 << 16


class Inbox:
    """To be made in the running loop."""

    def __init__(self, descriptor: int) -> None:
        self._reader = asyncio.StreamReader(limit=sys.maxsize)
        self._unread = 0  # bytes
        # A thread, as the loop cannot wait for a file, or on Windows for a pipe. It has a descriptor of its own, which
        # stays open: on Windows, to close one that is being read waits for the read.
        Thread(target=self._receive, args=(os.dup(descriptor), asyncio.get_running_loop()), daemon=True).start()

    def has_unread(self) -> bool:
        return self._unread > 0

    async def readline(self) -> bytes:
        return self._taken(await self._reader.readline())

    async def readexactly(self, n: int) -> bytes:
        """Empty if the client has left."""
        await asyncio.sleep(0)  # a handler of the message before this one must start first
        try:
            return self._taken(await self._reader.readexactly(n))
        except asyncio.IncompleteReadError:
            return b""

    def _taken(self, data: bytes) -> bytes:
        self._unread -= len(data)
        return data

    def _receive(self, descriptor: int, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has ended
            with suppress(OSError):
                while data := os.read(descriptor, _BYTES_PER_READ):
                    loop.call_soon_threadsafe(self._add, data)
            loop.call_soon_threadsafe(self._reader.feed_eof)

    def _add(self, data: bytes) -> None:
        self._unread += len(data)
        self._reader.feed_data(data)
