"""Sets aside an event whose reading has ended the daemon twice, or it would at every start."""

import sqlite3
from collections.abc import Callable
from typing import TypeVar

import structlog

from genie_agent.matrix.state import State

Result = TypeVar("Result")

log = structlog.get_logger()

_CRASHES_MAX = 2


class Crashes:
    def __init__(self, state: State) -> None:
        self._state = state
        if event := state.get("reading"):
            log.error("the last run ended while reading an event", id=event)
            state.set(f"crashes {event}", str(self._count(event) + 1))
            state.set("reading", None)

    def is_set_aside(self, event: str) -> bool:
        return self._count(event) >= _CRASHES_MAX

    def reading(self, event: str, read: Callable[[], Result]) -> Result | None:
        """None if it is set aside. `read` never waits, so kills at other times do not count."""
        if self.is_set_aside(event):
            return None
        self._state.set("reading", event)
        try:
            return read()
        except (OSError, sqlite3.OperationalError):
            raise  # The disk's fault.
        except Exception:
            log.exception("cannot read an event", id=event)
            self._state.set(f"crashes {event}", str(_CRASHES_MAX))
            return None
        finally:
            self._state.set("reading", None)

    def _count(self, event: str) -> int:
        return int(self._state.get(f"crashes {event}") or 0)
