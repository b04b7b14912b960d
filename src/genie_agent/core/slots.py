"""A semaphore whose lanes take turns, so that one busy asker cannot starve the others."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator


class FairSlots:
    def __init__(self, count: int) -> None:
        self._free = count
        self._lanes: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def waiting(self) -> int:
        return sum(not turn.done() for lane in self._lanes.values() for turn in lane)

    @contextlib.asynccontextmanager
    async def hold(self, lane: str) -> AsyncIterator[None]:
        if self._free:
            self._free -= 1
        else:
            await self._queue(lane)
        try:
            yield
        finally:
            self._hand_on()

    async def _queue(self, lane: str) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._lanes.setdefault(lane, deque()).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # The slot arrived together with the cancellation.
                self._hand_on()
            raise

    def _hand_on(self) -> None:
        while self._lanes:
            name = next(iter(self._lanes))
            lane = self._lanes.pop(name)
            turn = lane.popleft()
            if lane:
                self._lanes[name] = lane
            if not turn.cancelled():
                turn.set_result(None)
                return
        self._free += 1
