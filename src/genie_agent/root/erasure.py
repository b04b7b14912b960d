"""Takes text back out of every store. A new store of a thread's text belongs in this file."""

import asyncio

from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.parts import Parts

# Anything of these kinds may repeat an earlier message, and can be made again without it.
_DERIVED = (events.StepTaken, events.PostBlocked, events.WaitOpened)
# What was made of the message's own text.
_READINGS = (events.MessageAdmitted, events.MessageRejected, events.FileShared)


async def remove_files(parts: Parts, thread: str) -> None:
    await asyncio.to_thread(parts.trees.remove, thread, ["."])


def erase_thread(history: History) -> None:
    history.ledger.erase(history.ledger.read(history.thread_id))


def erase_traces(history: History, message: int, *, with_replies: bool) -> None:
    """Erases what a message left behind. The scheduler then removes the folders out of use."""

    def is_trace(record: Record[Event]) -> bool:
        own = record.turn == message and (with_replies or isinstance(record.event, _READINGS))
        # A line of context that was fetched for a turn is someone else's message.
        is_message = isinstance(record.event, events.MessageReceived)
        return (own and not is_message) or isinstance(record.event, _DERIVED)

    ledger, thread = history.ledger, history.thread_id
    later: list[Record[Event]] = ledger.read(thread, after=message)
    ledger.erase([*filter(is_trace, later), *ledger.read(thread, events.WorktreeAdded)])
