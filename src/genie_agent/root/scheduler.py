"""Runs each thread's turns in order, and as many threads at once as the line admits."""

import asyncio
import contextlib

import structlog

from genie_agent.daemon.tasks import TasksByKey
from genie_agent.root import crashes, erasure
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.line import Line
from genie_agent.root.parts import Parts
from genie_agent.root.turn import Turn

log = structlog.get_logger()

_PAUSE_AFTER_FAILURE_S = 5
# After each of these, a running turn and its worker may hold what they no longer should.
_INTERRUPTIONS = (events.ThreadFell, events.TurnCancelled, events.TextWithdrawn)


class Scheduler:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._line = Line(parts)
        self._tasks = TasksByKey(self._run)
        self._turns: dict[str, History] = {}
        self._suspects = crashes.Suspects()
        # The turns that were running when root died, until that is recorded.
        self._cut_off: set[int | None] = set()
        parts.ledger.listeners.append(self._hear)
        views = parts.ledger.views
        for thread in sorted(views.pending_by_thread(), key=views.pending):  # Oldest first.
            history = History(parts.ledger, thread, views.pending(thread)[0])
            if crashes.was_cut_off(history):
                self._cut_off.add(history.turn)
            self._tasks.ensure(thread)

    async def close(self) -> None:
        await self._tasks.close()
        with contextlib.suppress(CannotRecord), self._parts.ledger.transaction():
            for history in self._turns.values():
                if crashes.was_cut_off(history) and history.turn not in self._cut_off:
                    history.record(events.TurnSuspended())

    def _hear(self, record: Record[Event]) -> None:
        event, thread = record.event, record.thread
        forgotten = isinstance(event, events.ControlUsed) and event.control == "forget"
        if forgotten or isinstance(event, _INTERRUPTIONS):
            if history := self._turns.pop(thread, None):
                history.revoke()
            self._tasks.cancel(thread)
            self._parts.workers.stop(thread)
            self._tasks.ensure(thread)
        elif isinstance(event, events.Arrival):
            self._tasks.ensure(thread)
        elif isinstance(event, events.Posted | events.WaitEnded):
            self._parts.activity.changed(thread)

    async def _run(self, thread: str) -> None:
        parts = self._parts
        while True:
            try:
                if pending := parts.ledger.views.pending(thread):
                    history = self._turns[thread] = History(parts.ledger, thread, pending[0])
                    await self._take(history)
                    continue
                await self._remove_unused_folders(thread)
                if not parts.ledger.views.pending(thread):
                    break
            except Exception:  # Not even a notice could be recorded, as on a full disk.
                log.exception("cannot record; will try again")
                await asyncio.sleep(_PAUSE_AFTER_FAILURE_S)
        self._turns.pop(thread, None)
        parts.workers.release(thread)
        parts.activity.report(thread, "")

    async def _take(self, history: History) -> None:
        if history.turn in self._cut_off:
            history.record(events.TurnCrashed())
            self._cut_off.remove(history.turn)
        crashed = len(history.in_turn(events.TurnCrashed))
        if crashed >= crashes.MOST_CRASHES:
            return crashes.set_aside(history)
        apart = self._suspects.apart() if crashed else contextlib.nullcontext()
        async with self._line.admit(history), apart:
            return await Turn(self._parts, history).run()

    async def _remove_unused_folders(self, thread: str) -> None:
        store = self._parts.trees
        if folders := store.settled_folders(thread):
            trees = History(self._parts.ledger, thread).trees().values()
            used = {folder for tree in trees for folder in (tree.folder, tree.base)}
            if unused := folders - used:
                await erasure.remove_folders(store, thread, unused)
