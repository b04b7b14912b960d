"""A thread's way into the archive, and back."""

from dataclasses import dataclass

from genie_agent.root.ledger.events.base import Event


@dataclass(frozen=True)
class ThreadClosed(Event):
    pass


@dataclass(frozen=True)
class ArchiveWriting(Event):
    """From here until `ArchiveRemoved`, the archive may hold an object for the thread."""


@dataclass(frozen=True)
class ThreadCollected(Event):
    """The bodies of all earlier events are in the archive alone."""


@dataclass(frozen=True)
class ThreadRestored(Event):
    pass


@dataclass(frozen=True)
class ThreadExpired(Event):
    pass


@dataclass(frozen=True)
class ArchiveRemoved(Event):
    pass
