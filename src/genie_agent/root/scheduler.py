"""Runs each thread's turns in order, and all threads at once."""

import asyncio

import structlog

from genie_agent.root.history import History
from genie_agent.root.parts import Parts
from genie_agent.root.turn import Turn

log = structlog.get_logger()

_PAUSE_AFTER_FAILURE_S = 5


class Scheduler:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._running: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        # Threads whose next message is not recorded yet, because its files are being stored.
        self.arriving: list[str] = []

    def __len__(self) -> int:
        return len(self._running)

    def resume(self) -> None:
        for thread in self._parts.ledger.views.pending_by_thread():
            self.wake(thread)

    def wake(self, thread: str) -> None:
        if thread not in self._running:
            task = self._running[thread] = asyncio.create_task(self._run(thread))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def restart(self, thread: str) -> None:
        """Drops all that the thread has in memory. Cancelled work cannot record anything more."""
        if task := self._running.pop(thread, None):
            task.cancel()
        self._parts.workers.stop(thread)
        self.wake(thread)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _run(self, thread: str) -> None:
        structlog.contextvars.bind_contextvars(thread=thread)
        parts = self._parts
        while True:
            try:
                if pending := parts.ledger.views.pending(thread):
                    await Turn(parts, pending[0]).run()
                elif unused := self._unused_folders(thread):
                    await asyncio.to_thread(parts.trees.remove, thread, unused)
                    if not parts.ledger.views.pending(thread):
                        break
                else:
                    break
            except Exception:  # Not even a notice could be recorded, as on a full disk.
                log.exception("cannot record; will try again")
                await asyncio.sleep(_PAUSE_AFTER_FAILURE_S)
        del self._running[thread]
        parts.workers.release(thread)
        parts.activity.report(thread, "")

    def _unused_folders(self, thread: str) -> set[str]:
        folders = self._parts.trees.folders(thread)
        if not folders or thread in self.arriving:
            return set()
        return folders - {
            tree.folder for tree in History(self._parts.ledger, thread).trees().values()
        }
