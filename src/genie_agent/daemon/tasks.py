"""At most one running task for each thread or room."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any

import structlog

log = structlog.get_logger()


class TasksByKey:
    def __init__(self, work: Callable[[str], Awaitable[None]], name: str = "thread") -> None:
        self._work = work
        self._name = name
        self._current: dict[str, asyncio.Task[None]] = {}
        self._alive: set[asyncio.Task[None]] = set()

    def ensure(self, key: str) -> None:
        if key not in self._current:
            task = asyncio.create_task(self._run(key), context=contextvars.Context())
            self._current[key] = task
            self._alive.add(task)
            task.add_done_callback(self._alive.discard)

    def cancel(self, key: str) -> None:
        if task := self._current.pop(key, None):
            task.cancel()

    async def close(self) -> None:
        for task in self._alive:
            task.cancel()
        await asyncio.gather(*self._alive, return_exceptions=True)

    async def _run(self, key: str) -> None:
        structlog.contextvars.bind_contextvars(**{self._name: key})
        try:
            await self._work(key)
        except Exception:
            log.exception("task failed")
        finally:
            # At once, not in a callback: a wake-up in between would be lost.
            if self._current.get(key) is asyncio.current_task():
                del self._current[key]


@contextlib.asynccontextmanager
async def running(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """In the background, until the block ends."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
