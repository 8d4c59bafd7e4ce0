"""Puts the server together and runs it."""

import asyncio
import logging
from contextlib import suppress
from threading import Event

from pygls.io_ import StdoutWriter, run_async

from aporia.garbage import collect_rarely
from aporia.workers.children import claim_standard_streams
from aporia_server import actions, commands, functions, hints, language, lenses, lifecycle
from aporia_server.campaigns import Campaigns
from aporia_server.inbox import Inbox
from aporia_server.server import Server
from aporia_server.settling import Settling
from aporia_server.views import Views


def create_server() -> Server:
    server = Server()
    views = Views(server)
    campaigns = Campaigns(server, views)
    settling = Settling(server, views, campaigns)
    lifecycle.register(server, views, settling)
    hints.register(server, views, settling)
    commands.register(server, views, settling, campaigns)
    for module in (language, functions, lenses, actions):
        module.register(server)
    return server


def serve() -> int:
    """Until the client leaves. Gives the exit status that the protocol asks for."""
    # pygls warns of ordinary things, such as a cancel that came too late, and Neovim logs those as errors.
    logging.basicConfig(level=logging.ERROR)
    requests, answers = claim_standard_streams()
    server = create_server()
    collect_rarely()
    server.protocol.set_writer(StdoutWriter(answers))
    try:
        with suppress(BrokenPipeError, KeyboardInterrupt, SystemExit):
            asyncio.run(_handle_messages(server, requests.fileno()))
    finally:
        server.close_workers()
    return 0 if server.was_shut_down else 1


async def _handle_messages(server: Server, descriptor: int) -> None:
    inbox = Inbox(descriptor)
    server.has_unread = inbox.has_unread
    await run_async(Event(), inbox, server.protocol, error_handler=server.report_server_error)
