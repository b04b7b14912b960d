"""The note banks that this installation has, and who may read each."""

import asyncio
import contextlib
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import structlog

from genie_agent.config.community import BUNDLED_BANK, Bank
from genie_agent.config.locate import ConfigError
from genie_agent.core.trust import PUBLIC, Tier
from genie_agent.root.knowledge.note_files import BUNDLED
from genie_agent.root.knowledge.note_folders import NoteFolders
from genie_agent.root.knowledge.note_index import NoteIndex
from genie_agent.wire.operator import Recall, Recalled
from genie_agent.wire.post import NoteEvidence

log = structlog.get_logger()

_FIRST_WAIT_S = 2


class Library:
    """Banks are indexed in a thread. Until that is done, the index from before answers."""

    def __init__(self, banks: Mapping[str, Bank], state_dir: Path) -> None:
        self.folders = NoteFolders(state_dir)
        self.scopes: dict[str, Tier] = {BUNDLED_BANK: PUBLIC}
        self._index = NoteIndex({BUNDLED_BANK: BUNDLED})
        self._configured: Mapping[str, Bank] = {}
        self._changed: set[str] = set()
        self._withdrawn: set[str] = set()
        self._indexing: asyncio.Task[None] | None = None
        self.read(banks)
        self._first_indexing = self._indexing

    def read(self, banks: Mapping[str, Bank]) -> None:
        """Replaces the configured banks, or raises and keeps them."""
        for name, bank in banks.items():
            if not (os.path.isdir(bank.folder) and os.access(bank.folder, os.R_OK | os.X_OK)):
                remedy = "Create it, readable by root's user"
                raise ConfigError(f"notes.{name}.folder: {bank.folder} is no folder. {remedy}.")
        before, self._configured = self._configured, banks
        for name, bank in before.items():
            if banks.get(name) != bank:  # A narrower scope cannot wait for the index.
                self.scopes.pop(name, None)
        self.refresh([*before, *banks, *self.folders.banks()])

    def refresh(self, banks: Iterable[str]) -> None:
        self._changed.update(banks)
        if self._changed and (self._indexing is None or self._indexing.done()):
            self._indexing = asyncio.create_task(self._keep_up())

    def withdraw(self, sources: Collection[str]) -> None:
        """Hides those notes at once, until their banks have been refreshed."""
        self._withdrawn.update(sources)

    async def indexed(self) -> None:
        """Returns once every change so far can be searched."""
        if self._indexing:
            await asyncio.shield(self._indexing)

    async def started(self) -> None:
        """A question that comes with root's start waits for the banks, but only briefly."""
        if self._first_indexing and not self._first_indexing.done():
            await asyncio.wait([self._first_indexing], timeout=_FIRST_WAIT_S)
            self._first_indexing = None

    async def close(self) -> None:
        if self._indexing:
            self._indexing.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._indexing

    async def recall(self, request: Recall) -> Recalled:
        """For the operator, who may read every bank."""
        await self.indexed()
        return Recalled(notes=self.search(request.text, self.scopes))

    def size_of(self, bank: str) -> int:
        return self._index.sizes[bank]

    def search(self, text: str, banks: Collection[str]) -> list[NoteEvidence]:
        return [
            NoteEvidence(title=note.title, text=note.text, source=note.source)
            for note in self._index.search(text, banks)
            if note.source not in self._withdrawn
        ]

    async def _keep_up(self) -> None:
        index = self._index
        while self._changed:
            changed, self._changed = self._changed, set()
            banks: dict[str, tuple[Path, Tier]] = {BUNDLED_BANK: (BUNDLED, PUBLIC)}
            banks |= {name: (bank.folder, bank.scope) for name, bank in self._configured.items()}
            banks |= self.folders.banks()
            places = {name: place for name, (place, _) in banks.items()}
            index = await asyncio.to_thread(index.rebuilt, places, changed)
        for source, cause in index.unreadable.items():
            log.error("notes cannot be read, and are left out", source=source, cause=cause)
        # Together, so that no note is ever searched under another's scope.
        self._index, self._withdrawn = index, set()
        self.scopes = {name: scope for name, (_, scope) in banks.items()}
