"""Genie's own threads, and what it has told its owner."""

from datetime import UTC, datetime

from genie_agent.core.trust import TRUSTED
from genie_agent.root.ledger.events import OwnerTold, ThreadOpened
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.wire.policy import Inbox, InboxMessage, ReadInbox

# No message can open or enter a thread whose id begins so.
OWN_THREADS = "genie."
_MESSAGES_SHOWN = 20


def own_thread(ledger: Ledger, id: str, owner: str) -> History:
    """Opens it if it is new."""
    history = History(ledger, id)
    if not ledger.views.find_thread(id):
        history.record(ThreadOpened("schedule", owner, TRUSTED, console=False))
    return history


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"


async def read_inbox(ledger: Ledger, _request: ReadInbox) -> Inbox:
    return Inbox(
        messages=[
            InboxMessage(at=moment(told.at), thread=told.thread, text=told.body["text"])
            for told in ledger.newest(OwnerTold, _MESSAGES_SHOWN)
            if told.body
        ]
    )
