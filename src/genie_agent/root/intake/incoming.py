"""A message as a channel hands it to root."""

from dataclasses import dataclass, field
from typing import Any

from genie_agent.config.schema import Config
from genie_agent.core.policy import Verdict
from genie_agent.root.ledger.events import MessageDeclined, ThreadOpened
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.posts import notices, outbound
from genie_agent.wire.files import Flake


@dataclass(frozen=True)
class Place:
    """Where in a room a message stands."""

    room: str
    entry: str | None
    anchor: str
    event: str
    # The edit that gave it its text, if it was fetched after one.
    edit: str | None = None


@dataclass(frozen=True)
class Incoming:
    channel: str
    # Unique across channels.
    key: str
    thread: str
    sender: str
    text: str
    # None for the terminal.
    place: Place | None = None
    # The owner typed it at the terminal, speaking as nobody else.
    console: bool = False
    flake: Flake | None = None
    # More for the message's body.
    extras: dict[str, Any] = field(default_factory=dict)
    # What its sender wrote just before it, as part of the same question.
    before: tuple["Incoming", ...] = ()
    # It is part of its sender's unanswered question, if that is no older than this.
    reach_s: float = 0

    @property
    def room_event(self) -> str | None:
        return self.place.event if self.place else None


def sender_is_admitted(config: Config, message: Incoming) -> bool:
    if message.place is None:
        return not config.profile(message.sender).blocked
    return config.admits(message.sender, message.place.entry)


def history_for(ledger: Ledger, config: Config, message: Incoming) -> History:
    """Opens the message's thread if it is new."""
    history = History(ledger, message.thread)
    if not ledger.views.find_thread(message.thread):
        tier, place = config.profile(message.sender).tier, message.place
        where = (place.room, place.entry, place.anchor) if place else ()
        history.record(ThreadOpened(message.channel, message.sender, tier, message.console, *where))
    return history


def decline(history: History, message: Incoming, verdict: Verdict) -> int:
    """Records that policy turned the message away, tells its sender, and returns its position."""
    declined = MessageDeclined(message.key, message.sender, message.room_event, verdict.rule)
    history.turn = history.record(declined).position
    outbound.record(history, notices.declined(verdict.reason))
    return history.turn
