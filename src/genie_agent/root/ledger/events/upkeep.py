"""A thread's way into the archive, and back."""

from dataclasses import dataclass

from genie_agent.root.ledger.events.base import Event, NoBody


@dataclass(frozen=True)
class ThreadClosed(Event[NoBody], stored_as="ThreadClosed"):
    pass


@dataclass(frozen=True)
class ArchiveWriting(Event[NoBody], stored_as="ArchiveWriting"):
    """From here until `ArchiveRemoved`, the archive may hold an object for the thread."""


@dataclass(frozen=True)
class ThreadCollected(Event[NoBody], stored_as="ThreadCollected"):
    """The bodies of all earlier events are in the archive alone."""


@dataclass(frozen=True)
class ThreadRestored(Event[NoBody], stored_as="ThreadRestored"):
    pass


@dataclass(frozen=True)
class ThreadExpired(Event[NoBody], stored_as="ThreadExpired"):
    pass


@dataclass(frozen=True)
class ArchiveRemoved(Event[NoBody], stored_as="ArchiveRemoved"):
    pass
