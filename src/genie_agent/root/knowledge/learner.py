"""Distils accepted answers while nobody waits, and keeps note files in step with the ledger."""

import asyncio
from collections import Counter

import structlog

from genie_agent.config.community import LEARNED_BANKS
from genie_agent.root.knowledge import distilling
from genie_agent.root.knowledge.distilling import Distiller
from genie_agent.root.knowledge.library import Library
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.learned import LearnedNote
from genie_agent.root.ledger.store import Ledger

log = structlog.get_logger()

# About a day in all, to outlast an outage.
_PAUSES_AFTER_FAILURE_S = (10, 60, 600, 3600, 6 * 3600, 18 * 3600)


class Learner:
    def __init__(self, ledger: Ledger, library: Library, distiller: Distiller) -> None:
        self._ledger = ledger
        self._views = ledger.views
        self._library = library
        self._distiller = distiller
        self._owed = True
        self._task: asyncio.Task[None] | None = None
        self._failures: Counter[int] = Counter()
        self._postponed: dict[int, asyncio.TimerHandle] = {}
        learned = self._views.learned
        kept = learned.in_state("candidate") + learned.in_state("approved")
        for id in library.folders.misplaced(kept):
            self.settle(id)
        self.consider()

    async def close(self) -> None:
        for timer in self._postponed.values():
            timer.cancel()
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def expect_note(self) -> None:
        self._owed = True
        self.consider()

    def settle(self, id: int) -> None:
        if note := self._views.learned.find(id):
            library = self._library
            library.withdraw({f"{bank}/{id}.md" for bank in LEARNED_BANKS.values()})
            library.folders.settle(note)
            library.refresh(LEARNED_BANKS.values())

    def consider(self) -> None:
        """A question takes the model away from a call under way, which starts again later."""
        if not self._owed:
            return
        if self._views.pending_by_thread():
            if self._task:
                self._task.cancel()
        elif self._task is None or self._task.done() or self._task.cancelling():
            self._task = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while note := self._next():
            try:
                await self._distiller.distil(note)
            except Exception as error:
                log.warning("note postponed", thread=note.thread, cause=type(error).__name__)
                self._postpone(note)
            await asyncio.sleep(0)
        self._owed = False

    def _next(self) -> LearnedNote | None:
        owed = self._views.learned.in_state("owed")
        return next((note for note in owed if note.id not in self._postponed), None)

    def _postpone(self, note: LearnedNote) -> None:
        if self._failures[note.id] == len(_PAUSES_AFTER_FAILURE_S):
            return distilling.drop(History(self._ledger, note.thread), note, "failed")
        pause_s = _PAUSES_AFTER_FAILURE_S[self._failures[note.id]]
        self._failures[note.id] += 1
        loop = asyncio.get_running_loop()
        self._postponed[note.id] = loop.call_later(pause_s, self._resume, note.id)
        return None

    def _resume(self, id: int) -> None:
        del self._postponed[id]
        self.expect_note()
