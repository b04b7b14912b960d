"""Puts the channel together: its socket, which serves root alone, and its background tasks."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import structlog

from genie_agent.config.credentials import build_redactor
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.daemon.examination import examiner
from genie_agent.daemon.lock import hold_lock
from genie_agent.daemon.logs import configure_logs
from genie_agent.daemon.reload import Reloader
from genie_agent.matrix.api import MatrixError
from genie_agent.matrix.apologies import Apologies
from genie_agent.matrix.crashes import Crashes
from genie_agent.matrix.device import state_folder
from genie_agent.matrix.encryption import Encryption
from genie_agent.matrix.forwarding import Forwarder
from genie_agent.matrix.login import logged_in, read_login
from genie_agent.matrix.posting import Poster
from genie_agent.matrix.rooms import Rooms
from genie_agent.matrix.root_link import RootLink
from genie_agent.matrix.state import State
from genie_agent.matrix.sync import Sync
from genie_agent.matrix.timeline import Timeline
from genie_agent.readers.runner import Readers
from genie_agent.sandbox.host import probe
from genie_agent.wire import matrix as wire
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Body, Refused
from genie_agent.wire.server import Table, is_account, listen
from genie_agent.wire.upkeep import Examine, Reload

log = structlog.get_logger()

Handler = Callable[..., Awaitable[Body]]


@contextlib.asynccontextmanager
async def service(config: Config) -> AsyncIterator[Rooms]:
    """If a background task dies, its error comes out of this context."""
    if (settings := config.matrix) is None:
        raise ConfigError("matrix: there is no [matrix] table. Add one to use Matrix.")
    if not os.path.exists(settings.token_file):
        problem = f"{settings.token_file} does not exist"
        raise ConfigError(f"matrix.token_file: {problem}. Run `genie matrix login`.")
    login = read_login(config)
    configure_logs("matrix", build_redactor(config, login.access_token, login.refresh_token))
    folder = state_folder(config)
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(hold_lock(folder / "lock", "genie-matrix"))
        state = stack.enter_context(contextlib.closing(State(folder, settings.user_id)))
        crashes, readers = Crashes(state), Readers(await probe())
        server = await stack.enter_async_context(logged_in(config, readers))
        encryption = Encryption(server, folder, settings.user_id, crashes)
        stack.callback(encryption.close)
        root = RootLink(Client(config.channel_socket))
        stack.push_async_callback(root.close)
        rooms = Rooms(config, settings, server, state)
        timeline = Timeline(server, rooms, encryption, crashes)
        poster = Poster(server, state, rooms, encryption, timeline, readers, config.owner_mxid)
        apologies = Apologies(state, rooms, timeline, poster)
        forwarder = Forwarder(root, state, rooms, encryption, timeline, apologies, crashes)
        sync = Sync(settings, server, state, rooms, encryption, timeline, forwarder, apologies)

        async def health(_request: wire.ReadHealth) -> wire.Health:
            served = sum(rooms.served(id) is not None for id in rooms.joined)
            return wire.Health(
                syncing=sync.healthy, rooms=served, undecryptable=forwarder.undecryptable
            )

        table: Table = {
            wire.Deliver: _refusing(poster.deliver),
            wire.TellOwner: _refusing(poster.tell_owner),
            wire.ShowProgress: _refusing(poster.show_progress),
            wire.MarkSeen: _refusing(poster.mark_seen),
            wire.SetTyping: _refusing(poster.set_typing),
            wire.ReadRoom: _refusing(timeline.read),
            wire.Download: _refusing(timeline.download),
            wire.ReadHealth: health,
            Examine: examiner(config, "matrix"),
            Reload: Reloader(config, rooms.configure).reload,
        }
        is_root = is_account(config.account("root"))
        await stack.enter_async_context(listen(config.matrix_socket, table, is_root))
        async with asyncio.TaskGroup() as tasks:
            loops = (sync.run(), rooms.keep_joining(), encryption.keep_mending())
            running = [tasks.create_task(loop) for loop in loops]
            log.info("ready", user=settings.user_id)
            yield rooms
            for task in running:
                task.cancel()


def reload(rooms: Rooms, config: Config) -> None:
    rooms.configure(config)


def _refusing(handler: Handler) -> Handler:
    async def handle(*arguments: Any) -> Body:
        try:
            return await handler(*arguments)
        except MatrixError as error:
            code = "retry" if error.passing else "rejected"
            raise Refused(code, f"the homeserver: {error}") from None

    return handle
