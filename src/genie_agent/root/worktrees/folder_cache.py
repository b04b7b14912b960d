"""A folder of cache entries within a quota. The least recently used go first."""

import asyncio
import contextlib
import os
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from weakref import WeakValueDictionary

from genie_agent.daemon.folders import remove

_SIZE_FILE = "size"
_SCRATCH = "scratch-"


class FolderCache:
    def __init__(self, folder: Path, quota: int) -> None:
        self.folder = folder
        self._quota = quota
        self._in_use: Counter[str] = Counter()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def lock(self, name: str) -> asyncio.Lock:
        """Held while an entry is filled, so that nothing is downloaded twice."""
        return self._locks.setdefault(name, asyncio.Lock())

    @contextlib.contextmanager
    def using(self, names: Iterable[str]) -> Iterator[None]:
        """Keeps those entries from being evicted, whether or not they exist yet."""
        held = Counter(names)
        self._in_use += held
        try:
            yield
        finally:
            self._in_use -= held
            for name in held:
                with contextlib.suppress(OSError):
                    os.utime(self.folder / name)

    @contextlib.asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """A folder whose contents can be renamed into the cache."""
        folder = self.folder / f"{_SCRATCH}{secrets.token_hex(8)}"
        folder.mkdir(parents=True)
        with self.using([folder.name]):
            try:
                yield folder
            finally:
                await asyncio.to_thread(remove, folder)

    def size(self, name: str) -> int:
        try:
            return int((self.folder / name / _SIZE_FILE).read_text())
        except (OSError, ValueError):
            return 0

    def set_size(self, entry: Path, size: int) -> None:
        (entry / _SIZE_FILE).write_text(str(size))

    async def make_room(self) -> None:
        """Also removes what a crash left half made."""
        entries = sorted(os.scandir(self.folder), key=lambda entry: entry.stat().st_mtime)
        sizes = {entry.name: self.size(entry.name) for entry in entries}
        excess, doomed = sum(sizes.values()) - self._quota, []
        for name, size in sizes.items():
            if name not in self._in_use and (excess > 0 or name.startswith(_SCRATCH)):
                excess -= size
                doomed.append(name)
        if doomed:
            async with self.scratch() as bin:
                for name in doomed:
                    (self.folder / name).rename(bin / name)
