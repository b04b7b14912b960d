"""Chooses between a Unix socket and a link. Without a link, its code is not even imported."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from genie_agent.config.schema import Config
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import FRAME_SIZE
from genie_agent.wire.server import Table, is_account, listen


def client_for(config: Config, link: str, path: Path) -> Client:
    if link not in config.links.by_name:
        return Client(path)
    from genie_agent.wire.tls import End

    return Client(End(config.links, link).dial)


def listen_for(
    config: Config, daemon: str, link: str, path: Path, table: Table, frame_size: int = FRAME_SIZE
) -> AbstractAsyncContextManager[None]:
    """Serves `table` to `daemon` alone."""
    if link not in config.links.by_name:
        return listen(path, table, is_account(config.account(daemon)), frame_size)
    from genie_agent.wire.tls import End

    return End(config.links, link).listen(table, frame_size)
