"""What Genie does by itself: notes, doubts, the governor and schedules."""

from dataclasses import dataclass

from genie_agent.core.overlay import Setting
from genie_agent.core.trust import Tier
from genie_agent.root.ledger.events.base import Event
from genie_agent.root.ledger.events.messages import Arrival


@dataclass(frozen=True)
class NoteDrafted(Event):
    """A note's id is the position of the answer that it was made of. Its text is in a file."""

    note: int
    tokens: int


@dataclass(frozen=True)
class NoteEdited(Event):
    note: int


@dataclass(frozen=True)
class NoteApproved(Event):
    note: int
    scope: Tier


@dataclass(frozen=True)
class NoteDropped(Event):
    note: int
    why: str


@dataclass(frozen=True)
class Prompted(Arrival):
    """A turn that no person asked for. It ends with `TurnEnded`, and need not post anything."""


@dataclass(frozen=True)
class DoubtRaised(Prompted):
    """On behalf of the answer's asker. Body: `text`, as the web guard let it through."""

    answer: int


@dataclass(frozen=True)
class DoubtSettled(Event):
    """Body: tier 1's draft, if it made one."""

    answer: int
    outcome: str


@dataclass(frozen=True)
class DoubterMuted(Event):
    until: float


@dataclass(frozen=True)
class ChangeProposed(Event):
    """Its position names the change. Any wait for the owner follows it directly."""

    setting: Setting
    subject: str
    tool: str
    before: float
    value: float
    grounds: str
    effect: str


@dataclass(frozen=True)
class ChangeApplied(Event):
    change: int
    by_owner: bool
    expires_at: float | None = None
    replaces: float | None = None


@dataclass(frozen=True)
class ChangeReverted(Event):
    change: int


@dataclass(frozen=True)
class ScheduleFired(Prompted):
    name: str


@dataclass(frozen=True)
class FlakeChecked(Event):
    """Body: the `reason`, unless it is sound."""

    flake: str
    state: str
