"""What Genie does by itself: notes, doubts, the governor and schedules."""

from dataclasses import dataclass

from genie_agent.core.overlay import Setting
from genie_agent.core.trust import Tier
from genie_agent.root.ledger.events.base import B_co, Erased, Event, NoBody, Reason, Text
from genie_agent.root.ledger.events.messages import Arrival
from genie_agent.root.ledger.events.turns import DraftBody


@dataclass(frozen=True)
class NoteDrafted(Event[NoBody], stored_as="NoteDrafted"):
    """A note's id is the position of the answer that it was made of. Its text is in a file."""

    note: int
    tokens: int


@dataclass(frozen=True)
class ThreadStudied(Event[NoBody], stored_as="ThreadStudied"):
    """The governor's model has read the thread up to here."""


@dataclass(frozen=True)
class NoteSuggested(Event[NoBody], stored_as="NoteSuggested"):
    """A candidate of the governor's. Its id is the position of its `ThreadStudied`."""

    note: int


@dataclass(frozen=True)
class NoteEdited(Event[NoBody], stored_as="NoteEdited"):
    note: int


@dataclass(frozen=True)
class NoteApproved(Event[NoBody], stored_as="NoteApproved"):
    note: int
    scope: Tier


@dataclass(frozen=True)
class NoteDropped(Event[NoBody], stored_as="NoteDropped"):
    note: int
    why: str


@dataclass(frozen=True)
class Prompted(Arrival[B_co]):
    """A turn that no person asked for. It ends with `TurnEnded`, and need not post anything."""


@dataclass(frozen=True)
class DoubtRaised(Prompted[Text], stored_as="DoubtRaised", erased=Erased.AS_DERIVED):
    """On behalf of the answer's asker. Body: `text`, as the web guard let it through."""

    answer: int


@dataclass(frozen=True)
class DoubtSettled(Event[DraftBody], stored_as="DoubtSettled", erased=Erased.AS_DERIVED):
    """Body: tier 1's draft, if it made one."""

    answer: int
    outcome: str


@dataclass(frozen=True)
class DoubterMuted(Event[NoBody], stored_as="DoubterMuted"):
    until: float


@dataclass(frozen=True)
class ChangeProposed(Event[NoBody], stored_as="ChangeProposed"):
    """Its position names the change. Any wait for the owner follows it directly."""

    setting: Setting
    subject: str
    tool: str
    before: float
    value: float
    grounds: str
    effect: str


@dataclass(frozen=True)
class ChangeApplied(Event[NoBody], stored_as="ChangeApplied"):
    change: int
    by_owner: bool
    expires_at: float | None = None
    replaces: float | None = None


@dataclass(frozen=True)
class ChangeReverted(Event[NoBody], stored_as="ChangeReverted"):
    change: int


@dataclass(frozen=True)
class ScheduleFired(Prompted[NoBody], stored_as="ScheduleFired"):
    name: str


@dataclass(frozen=True)
class FlakeChecked(Event[Reason], stored_as="FlakeChecked", erased=Erased.AS_DERIVED):
    """Body: the `reason`, unless it is sound."""

    flake: str
    state: str
