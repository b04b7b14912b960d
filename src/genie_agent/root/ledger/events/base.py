"""What all events have in common."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

KINDS: dict[str, type["Event"]] = {}


@dataclass(frozen=True)
class Event:
    """The class's name is stored as the kind, so renaming one needs a migration."""

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = cls


E_co = TypeVar("E_co", bound=Event, covariant=True)


@dataclass(frozen=True)
class Record(Generic[E_co]):
    position: int
    at: float
    thread: str
    turn: int | None
    event: E_co
    # Empty if the event has none, or if it was erased.
    body: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        """As `genie log --json` and the archive have it."""
        return {
            "position": self.position,
            "at": datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds"),
            "turn": self.turn,
            "event": type(self.event).__name__,
            "facts": vars(self.event),
            "body": self.body,
        }
