"""SIGHUP: people, rooms and notes change in a running daemon. All else waits for a restart."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import structlog

from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config

log = structlog.get_logger()

_RELOADED = ("trusted_mxids", "people", "notes")
_RELOADED_IN_MATRIX = ("rooms", "admission", "room")


@dataclass
class Settings:
    current: Config
    read: Callable[[], Config]
    # Gives the running service its new settings. Only root and genie-matrix have any.
    apply: Callable[[Any, Config], None] | None

    async def follow(self, asked: asyncio.Event, running: object) -> None:
        while self.apply and await asked.wait():
            asked.clear()
            try:
                fresh = self.read()
                merged = _merged(self.current, fresh)
                self.apply(running, merged)
            except (ConfigError, OSError) as error:
                log.error("not reloaded; the old settings stay", cause=str(error))
                continue
            self.current = merged
            if waiting := [key for key, value in fresh if value != getattr(merged, key)]:
                log.warning("some changes need a restart", keys=",".join(waiting))
            log.info("reloaded")


def _merged(current: Config, fresh: Config) -> Config:
    changes = {key: getattr(fresh, key) for key in _RELOADED}
    if current.matrix and fresh.matrix:
        rooms = {key: getattr(fresh.matrix, key) for key in _RELOADED_IN_MATRIX}
        changes["matrix"] = current.matrix.model_copy(update=rooms)
    return current.model_copy(update=changes)
