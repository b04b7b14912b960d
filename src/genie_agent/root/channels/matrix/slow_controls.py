"""The channel hands over one event at a time, so root must not dwell on any."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import structlog

from genie_agent.wire.envelope import Refused

log = structlog.get_logger()

_PATIENCE_S = 0.2


class SlowControls:
    """A slow control goes on after a `busy`, and its thread takes nothing else until it ends."""

    def __init__(self) -> None:
        self._going_on: dict[str, asyncio.Task[object]] = {}

    def require_idle(self, thread: str) -> None:
        if (task := self._going_on.get(thread)) and not task.done():
            raise Refused("busy", "root is still carrying out a control in this thread")

    async def finish(self, thread: str, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """The channel's next try finds a success in the ledger, and starts a failure anew."""
        self.require_idle(thread)
        task = self._going_on[thread] = asyncio.create_task(work())
        task.add_done_callback(lambda _: self._forget(thread, task))
        await asyncio.wait([task], timeout=_PATIENCE_S)
        if task.done():
            task.result()
        else:
            task.add_done_callback(_log_failure)
            self.require_idle(thread)

    async def close(self) -> None:
        for task in self._going_on.values():
            task.cancel()
        await asyncio.gather(*self._going_on.values(), return_exceptions=True)

    def _forget(self, thread: str, task: asyncio.Task[object]) -> None:
        if self._going_on.get(thread) is task:
            del self._going_on[thread]


def _log_failure(task: asyncio.Task[object]) -> None:
    try:
        if not task.cancelled():
            task.result()
    except Exception:
        log.exception("a control failed")
