"""Has the governor review the record after an incident or a rejected message."""

import asyncio

import structlog

from genie_agent.root.governor.review import review
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.parts import Parts

log = structlog.get_logger()

# Or a flood of rejected messages would keep root reading its ledger.
PAUSE_S = 30.0


class IncidentWatch:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._due = asyncio.Event()
        self._due.set()  # Root may have stopped between an incident and its review.
        parts.ledger.listeners.append(self._hear)
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def _hear(self, record: Record[Event]) -> None:
        if isinstance(record.event, events.Incident | events.MessageRejected):
            self._due.set()

    async def _run(self) -> None:
        while await self._due.wait():
            self._due.clear()
            try:
                await review(self._parts, with_reactions=False)
            except Exception:  # The next review sees the same record.
                log.exception("the governor's review failed")
            await asyncio.sleep(PAUSE_S)
