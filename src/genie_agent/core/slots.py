"""A semaphore whose lanes take turns, so that one busy asker cannot starve the others."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

# A shorter wait is not worth a post.
LONG_WAIT_S = 2


def half(count: int) -> int:
    """A lane's share, so that another lane can always start."""
    return max(count // 2, 1)


class _Waiter(NamedTuple):
    turn: asyncio.Future[None]
    ticket: str


class FairSlots:
    """A free slot goes to the lane that holds the fewest. None may hold more than `share`."""

    def __init__(self, count: int, share: int | None = None) -> None:
        self._free = count
        self._share = share or count
        self._held: Counter[str] = Counter()
        self._lanes: dict[str, deque[_Waiter]] = {}

    @property
    def waiting(self) -> int:
        return sum(not waiter.turn.done() for lane in self._lanes.values() for waiter in lane)

    def place_of(self, ticket: str) -> int | None:
        """From 1, as things stand: a lane that holds fewer slots may yet come in ahead."""
        ranks = [
            (self._held[name] + ahead, order, waiter.ticket)
            for order, (name, lane) in enumerate(self._lanes.items())
            for ahead, waiter in enumerate(each for each in lane if not each.turn.done())
        ]
        tickets = [each for *_, each in sorted(ranks)]
        return tickets.index(ticket) + 1 if ticket in tickets else None

    @contextlib.asynccontextmanager
    async def hold(
        self, lane: str, ticket: str = "", on_long_wait: Callable[[], None] = lambda: None
    ) -> AsyncIterator[None]:
        if self._free and self._held[lane] < self._share:
            self._take(lane)
        else:
            await self._queue(lane, ticket, on_long_wait)
        try:
            yield
        finally:
            self._give_back(lane)

    async def _queue(self, lane: str, ticket: str, on_long_wait: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        turn, telling = loop.create_future(), loop.call_later(LONG_WAIT_S, on_long_wait)
        self._lanes.setdefault(lane, deque()).append(_Waiter(turn, ticket))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # The slot arrived together with the cancellation.
                self._give_back(lane)
            raise
        finally:
            telling.cancel()

    def _take(self, lane: str) -> None:
        self._free -= 1
        self._held[lane] += 1

    def _give_back(self, lane: str) -> None:
        self._free += 1
        self._held -= Counter([lane])
        while self._lanes:
            name = min(self._lanes, key=self._held.__getitem__)
            if self._held[name] >= self._share:
                return
            waiters = self._lanes.pop(name)
            turn = waiters.popleft().turn
            if waiters:
                self._lanes[name] = waiters
            if not turn.cancelled():
                self._take(name)
                turn.set_result(None)
                return
