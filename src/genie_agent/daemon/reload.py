"""People, rooms and notes change in a running daemon. All else waits for a restart."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.wire.upkeep import Reload, Reloaded

log = structlog.get_logger()

_RELOADED = ("trusted_mxids", "people", "notes")
_RELOADED_IN_MATRIX = ("rooms", "admission", "room")


def read_as_daemon(file: str | None) -> Config:
    return load(file, credentials=os.environ.get("CREDENTIALS_DIRECTORY"))


@dataclass(frozen=True)
class Reloader:
    started_with: Config
    # Takes all of the new settings, or raises and takes none.
    apply: Callable[[Config], None]

    async def reload(self, _request: Reload) -> Reloaded:
        try:
            fresh = read_as_daemon(self.started_with.file)
            self.apply(_merged(self.started_with, fresh))
        except (ConfigError, OSError) as error:
            log.error("not reloaded; the old settings stay", cause=str(error))
            raise Refused("invalid", f"not reloaded; the old settings stay. {error}") from None
        if waiting := need_restart(self.started_with, fresh):
            log.warning("some changes need a restart", keys=",".join(waiting))
        log.info("reloaded")
        return Reloaded(need_restart=waiting)

    async def follow(self, hung_up: asyncio.Event) -> None:
        while await hung_up.wait():
            hung_up.clear()
            with contextlib.suppress(Refused):  # The log has it.
                await self.reload(Reload())


def need_restart(running: Config, fresh: Config) -> list[str]:
    merged = _merged(running, fresh) if fresh.matrix or not running.matrix else running
    return [key for key, value in fresh if value != getattr(merged, key)]


def _merged(running: Config, fresh: Config) -> Config:
    changes = {key: getattr(fresh, key) for key in _RELOADED}
    if running.matrix:
        if fresh.matrix is None:
            raise ConfigError("matrix: removing this table needs a restart.")
        rooms = {key: getattr(fresh.matrix, key) for key in _RELOADED_IN_MATRIX}
        changes["matrix"] = running.matrix.model_copy(update=rooms)
    return running.model_copy(update=changes)
