"""What each thread is doing now. Channels wait here to learn of any change."""

import asyncio
from weakref import WeakValueDictionary


class Activity:
    def __init__(self) -> None:
        self._progress: dict[str, str] = {}
        self._waiting: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    def progress(self, thread: str) -> str:
        return self._progress.get(thread, "")

    def report(self, thread: str, progress: str) -> None:
        """An empty `progress` means that the thread has gone idle."""
        if progress:
            self._progress[thread] = progress
        else:
            self._progress.pop(thread, None)
        self.changed(thread)

    def changed(self, thread: str) -> None:
        if change := self._waiting.pop(thread, None):
            change.set()

    async def next_change(self, thread: str) -> None:
        change = self._waiting.setdefault(thread, asyncio.Event())
        await change.wait()
