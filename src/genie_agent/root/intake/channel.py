"""What root needs of a channel. The defaults suit one that has no rooms."""

import contextlib
from collections.abc import Mapping
from typing import ClassVar, Literal

from genie_agent.config.schema import Config
from genie_agent.core.errors import Refused
from genie_agent.root.intake.incoming import Incoming
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.history import History

# A daemon's state, and the counts that `genie status` shows.
Report = tuple[str, dict[str, int]]
Scope = Literal["recent", "event", "thread"]


class Channel:
    """Its constructor gets the services that it names as keywords."""

    # Stored with each of its threads.
    name: ClassVar[str]

    @staticmethod
    def reaches_owner(config: Config) -> bool:
        return False

    @staticmethod
    def is_configured(config: Config) -> bool:
        return True

    async def start(self, stack: contextlib.AsyncExitStack) -> None:
        """Begins to take messages, until `stack` is unwound."""

    def deliver(self, thread: str) -> None:
        """The thread's outbox has grown."""

    def deliver_anew(self, thread: str) -> None:
        """What is being delivered may have been erased."""

    def show_progress(self, record: Record[Event]) -> None:
        """A turn has come or gone."""

    async def read(self, history: History, scope: Scope, event: str | None) -> list[Incoming]:
        """Other messages of the thread's room, as far as the turn's sender may see them."""
        return []

    async def download(self, history: History, event: str, size_max: int) -> bytes:
        raise Refused("unavailable", "This channel carries no files.")

    async def report(self) -> Report | None:
        return None


Channels = Mapping[str, Channel]
