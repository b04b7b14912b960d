"""Closes, collects and expires idle threads, and keeps the archive in step with erasures."""

import asyncio
import contextlib

import structlog

from genie_agent.root import erasure
from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.parts import Parts

log = structlog.get_logger()

_ROUND_S = 300
# After these the archive may hold what it should not.
_URGENT = (events.ThreadRestored, events.MessageDeleted, events.MessageEdited, events.TextWithdrawn)


class Janitor:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._wake = asyncio.Event()
        parts.ledger.listeners.append(self._hear)
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def _hear(self, record: Record[Event]) -> None:
        if isinstance(record.event, _URGENT) or getattr(record.event, "control", None) == "forget":
            self._wake.set()

    async def _run(self) -> None:
        while True:
            self._wake.clear()
            await make_round(self._parts)
            settings = self._parts.config.archive
            pause_s = min(_ROUND_S, settings.close_after_s, settings.collect_after_s)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause_s):
                    await self._wake.wait()


async def make_round(parts: Parts) -> None:
    parts.ledger.steady.save()
    parts.ledger.empty_the_log()
    now, settings = parts.ledger.steady.now(), parts.config.archive
    limits = (settings.close_after_s, settings.collect_after_s, settings.retention_s)
    for thread in parts.ledger.views.lives.needing_upkeep(*(now - seconds for seconds in limits)):
        try:
            await _tend(parts, thread)
        except Exception as error:  # The next round tries again, and nothing is lost till then.
            cause = str(error) if isinstance(error, ArchiveError) else type(error).__name__
            log.warning("upkeep postponed", thread=thread, cause=cause)
        await asyncio.sleep(0)


async def _tend(parts: Parts, thread: str) -> None:
    views, settings, history = (
        parts.ledger.views,
        parts.config.archive,
        History(parts.ledger, thread),
    )

    def idle_for(seconds: float) -> bool:
        undelivered = (whose for _, whose in views.undelivered())
        busy = views.pending(thread) or views.open_waits(thread) or thread in undelivered
        return not busy and parts.ledger.steady.now() - views.lives.of(thread).active_at >= seconds

    if idle_for(settings.close_after_s) and not history.thread.closed:
        history.record(events.ThreadClosed())
    life = views.lives.of(thread)
    if idle_for(settings.retention_s) and (life.in_ledger or life.collected_at):
        await erasure.remove_files(parts, thread)
        if idle_for(settings.retention_s):
            with parts.ledger.transaction(durable=True):
                erasure.erase_thread(history)
                history.record(events.ThreadExpired())
    elif life.in_ledger and life.collected_at:
        await parts.archivist.bring_back(thread)
    await parts.archivist.remove_stale_object(thread)
    if idle_for(settings.collect_after_s) and views.lives.of(thread).in_ledger:
        await parts.archivist.collect(thread)
