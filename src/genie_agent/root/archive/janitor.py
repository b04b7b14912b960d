"""Closes, collects and expires idle threads, and keeps the archive in step with erasures."""

import asyncio
import contextlib
from dataclasses import dataclass, field

import structlog

from genie_agent.root.archive.archivist import Archivist
from genie_agent.root.archive.removal import FileRemoval
from genie_agent.root.archive.stores import ArchiveError
from genie_agent.root.ledger import erasure, events
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import Settings

log = structlog.get_logger()

_ROUND_S = 300


@dataclass(frozen=True)
class Janitor:
    settings: Settings
    ledger: Ledger
    archivist: Archivist
    removal: FileRemoval
    due: asyncio.Event = field(default_factory=asyncio.Event)

    async def run(self) -> None:
        while True:
            self.due.clear()
            await self.make_round()
            settings = self.settings.config.archive
            pause_s = min(_ROUND_S, settings.close_after_s, settings.collect_after_s)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause_s):
                    await self.due.wait()

    async def make_round(self) -> None:
        self.ledger.steady.save()
        self.ledger.empty_the_log()
        now, settings = self.ledger.steady.now(), self.settings.config.archive
        limits = (settings.close_after_s, settings.collect_after_s, settings.retention_s)
        for thread in self.ledger.views.archive_states.needing_upkeep(
            *(now - seconds for seconds in limits)
        ):
            try:
                await self._tend(thread)
            except Exception as error:  # The next round tries again, and nothing is lost till then.
                cause = str(error) if isinstance(error, ArchiveError) else type(error).__name__
                log.warning("upkeep postponed", thread=thread, cause=cause)
            await asyncio.sleep(0)

    async def _tend(self, thread: str) -> None:
        views, settings, history = (
            self.ledger.views,
            self.settings.config.archive,
            History(self.ledger, thread),
        )

        def idle_for(seconds: float) -> bool:
            undelivered = (whose for _, whose in views.undelivered())
            busy = views.pending(thread) or views.open_waits(thread) or thread in undelivered
            return (
                not busy
                and self.ledger.steady.now() - views.archive_states.of(thread).active_at >= seconds
            )

        if idle_for(settings.close_after_s) and not history.thread.closed:
            history.record(events.ThreadClosed())
        state = views.archive_states.of(thread)
        if idle_for(settings.retention_s) and (state.in_ledger or state.collected_at):
            await self.removal.remove_files(thread)
            if idle_for(settings.retention_s):
                with self.ledger.transaction(durable=True):
                    erasure.erase_thread(history)
                    history.record(events.ThreadExpired())
        elif state.in_ledger and state.collected_at:
            await self.archivist.bring_back(thread)
        await self.archivist.remove_stale_object(thread)
        if idle_for(settings.collect_after_s) and views.archive_states.of(thread).in_ledger:
            await self.archivist.collect(thread)
