"""Moves a thread's text between the ledger and the archive. Its facts never leave the ledger."""

import asyncio
import gzip
import json
import zlib
from typing import Any
from weakref import WeakValueDictionary

from genie_agent.root import erasure
from genie_agent.root.archive.stores import ArchiveError, Store
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.trees import TreeStore


class Archivist:
    """Each method raises ArchiveError if the store fails, and has then lost nothing."""

    def __init__(self, ledger: Ledger, store: Store, trees: TreeStore) -> None:
        self._ledger = ledger
        self._store = store
        self._trees = trees
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def collect(self, thread: str) -> None:
        history = History(self._ledger, thread)
        async with self._lock(thread):
            if self._ledger.views.lives.of(thread).collected_at:
                return  # The object has text that the ledger has not, and must not be replaced.
            with self._ledger.transaction(durable=True):
                history.record(events.ArchiveWriting())
            records: list[Record[Event]] = self._ledger.read(thread)
            await asyncio.to_thread(lambda: self._store.put(_name(thread), _packed(records)))
            if self._ledger.read(thread, after=records[-1].position):
                return  # Something has happened meanwhile, and the object is out of date.
            with self._ledger.transaction(durable=True):
                self._ledger.erase(records)
                history.record(events.ThreadCollected())
            await erasure.remove_folders(self._trees, thread, self._trees.settled_folders(thread))

    async def bring_back(self, thread: str) -> None:
        """Does nothing for a thread that is not in the archive."""
        async with self._lock(thread):
            bodies = await self.archived_bodies(thread)
            collected_at = self._ledger.views.lives.of(thread).collected_at
            if collected_at is None:  # Or it has been forgotten meanwhile.
                return
            history = History(self._ledger, thread)
            with self._ledger.transaction(durable=True):
                found = bool(bodies)
                for added in self._ledger.read(thread, events.WorktreeAdded):
                    bodies.pop(added.position, None)
                self._ledger.restore(bodies)
                history.record(events.ThreadRestored())
                if not found:
                    history.record(events.Incident("its record was not in the archive"))
                erasure.catch_up(history, after=collected_at)

    async def archived_bodies(self, thread: str) -> dict[int, dict[str, Any]]:
        if self._ledger.views.lives.of(thread).collected_at is None:
            return {}
        return await asyncio.to_thread(lambda: _bodies(self._store.get(_name(thread)) or b""))

    async def remove_stale_object(self, thread: str) -> None:
        async with self._lock(thread):
            if self._ledger.views.lives.of(thread).has_stale_object:
                await asyncio.to_thread(self._store.delete, _name(thread))
                History(self._ledger, thread).record(events.ArchiveRemoved())

    def _lock(self, thread: str) -> asyncio.Lock:
        return self._locks.setdefault(thread, asyncio.Lock())


def _name(thread: str) -> str:
    return f"{thread}.jsonl.gz"


def _packed(records: list[Record[Event]]) -> bytes:
    lines = (json.dumps(record.as_json(), ensure_ascii=False) + "\n" for record in records)
    return gzip.compress("".join(lines).encode())


def _bodies(packed: bytes) -> dict[int, dict[str, Any]]:
    try:
        records = map(json.loads, gzip.decompress(packed).splitlines())
        return {record["position"]: record["body"] for record in records if record["body"]}
    except (OSError, EOFError, ValueError, zlib.error):
        raise ArchiveError("the archived record is damaged") from None
