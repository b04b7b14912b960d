"""A message that brings root down must not do so for ever, nor take others' messages with it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.posts import notices, outbound

MOST_CRASHES = 2
SET_ASIDE = (
    "I crashed twice while handling this message, so I have set it aside. "
    "Please ask again, if you can in another form."
)

# How long a suspect runs before the next one starts.
_HEAD_START_S = 3
_STOPS = (events.TurnSuspended, events.TurnCrashed, events.ThreadFell, events.TextWithdrawn)


def was_cut_off(history: History) -> bool:
    """Whether the turn has started, and nothing has stopped it in an orderly way."""
    marks = (events.TurnStarted, *_STOPS)
    last: Record[Event] | None = history.ledger.latest(history.thread_id, *marks)
    return bool(last and isinstance(last.event, events.TurnStarted) and last.turn == history.turn)


def set_aside(history: History) -> None:
    with history.ledger.transaction(durable=True):
        history.record(events.Incident("root crashed twice in the turn"))
        if isinstance(history.arrival.event, events.Prompted):
            history.record(events.TurnEnded())
        else:
            outbound.record(history, notices.declined(SET_ASIDE))


class Suspects:
    """Starts the turns that a crash cut off one after another, so that a second singles one out."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def apart(self) -> AsyncIterator[None]:
        await self._turn.acquire()
        over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        over.add_done_callback(lambda _over: self._turn.release())
        timer = over.get_loop().call_later(_HEAD_START_S, over.cancel)
        try:
            yield
        finally:
            timer.cancel()
            over.cancel()
