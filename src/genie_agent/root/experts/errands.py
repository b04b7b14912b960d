"""Does what a thread's record says is owed to its experts, or by them, also after a restart."""

import asyncio

import structlog

from genie_agent.daemon.tasks import TasksByKey
from genie_agent.root import waits
from genie_agent.root.experts.escalation import Escalation
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.parts import Parts
from genie_agent.wire.envelope import Done
from genie_agent.wire.expert import Forget

log = structlog.get_logger()

# After each of these, an errand under way may be the wrong one.
_INTERRUPTIONS = (
    events.ThreadFell,
    events.TextWithdrawn,
    events.WaitEnded,
    events.ExpertMustForget,
)
_PAUSE_AFTER_FAILURE_S = 5


class Errands:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._views = parts.ledger.views
        self._tasks = TasksByKey(self._run)
        parts.ledger.listeners.append(self._hear)
        owed = {wait.thread for wait in self._views.open_waits(kind=waits.EXPERT)}
        for thread in owed | {thread for thread, _ in self._views.owed_forgetting()}:
            self._tasks.ensure(thread)

    async def close(self) -> None:
        await self._tasks.close()

    def _hear(self, record: Record[Event]) -> None:
        if isinstance(record.event, _INTERRUPTIONS):
            self._tasks.cancel(record.thread)
        elif not isinstance(record.event, events.Escalated | events.ExpertReplied):
            return
        self._tasks.ensure(record.thread)

    async def _run(self, thread: str) -> None:
        while True:
            try:
                if not await self._next_errand(thread):
                    return
            except Exception:  # The wait's deadline ends this, with a notice.
                log.exception("errand failed; will try again")
                await asyncio.sleep(_PAUSE_AFTER_FAILURE_S)

    async def _next_errand(self, thread: str) -> bool:
        """Returns whether there was one."""
        for whose, tier in self._views.owed_forgetting():
            if whose == thread and tier in self._parts.dispatchers:
                await self._parts.dispatchers[tier].call(Forget(thread=thread), Done)
                History(self._parts.ledger, thread).record(events.ExpertForgot(tier))
                return True
        for wait in self._views.open_waits(thread, waits.EXPERT):
            escalation = Escalation(self._parts, wait)
            with self._parts.trees.arriving(thread):  # Its worktree must outlive any turn's end.
                if await escalation.advance():
                    return True
        return False
