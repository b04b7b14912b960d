"""What can happen. An event holds facts only; people's text goes in its erasable body."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from genie_agent.core.thread import Channel
from genie_agent.core.trust import Tier


@dataclass(frozen=True)
class Event:
    """The class's name is stored as the kind, so renaming one needs a migration."""


@dataclass(frozen=True)
class ThreadOpened(Event):
    channel: Channel
    asker: str
    tier: Tier
    console: bool


@dataclass(frozen=True)
class MessageReceived(Event):
    """Its position names the turn. Body: `text`, and `tree` and `attribute` with a flake."""

    key: str
    sender: str
    tier: Tier
    console: bool


@dataclass(frozen=True)
class MessageDeclined(Event):
    """Policy turned it away, so its text is not kept and does not count towards the tier."""

    key: str
    sender: str


@dataclass(frozen=True)
class ThreadFell(Event):
    """Marks for readers the fall that the turn's message caused."""


@dataclass(frozen=True)
class TurnStarted(Event):
    pass


@dataclass(frozen=True)
class MessageAdmitted(Event):
    """Guard-in let it through. Body: `text`, as tier 1 may see it."""

    sender: str
    verdict: str


@dataclass(frozen=True)
class MessageRejected(Event):
    """Body: the guard's `reason`."""


@dataclass(frozen=True)
class WorktreeAdded(Event):
    """Body: the `Tree`."""


@dataclass(frozen=True)
class ModelCalled(Event):
    tokens: int
    estimated: bool
    milliseconds: int


@dataclass(frozen=True)
class StepTaken(Event):
    """Body: `arguments`, `result` and `evidence`."""

    tool: str
    by_root: bool


@dataclass(frozen=True)
class PolicyDecided(Event):
    point: str
    effect: str
    rule: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class PostBlocked(Event):
    """Body: the guard's `reason`."""


@dataclass(frozen=True)
class Posted(Event):
    """Body: the `Post`. One event both posts and ends the turn, so neither can happen alone."""

    kind: str
    ends_turn: bool


@dataclass(frozen=True)
class Incident(Event):
    what: str


KINDS = {kind.__name__: kind for kind in Event.__subclasses__()}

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
