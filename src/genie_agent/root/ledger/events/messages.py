"""What people send and do, and what Genie posts."""

from dataclasses import dataclass
from typing import Any, TypedDict

from genie_agent.core.trust import Tier
from genie_agent.root.ledger.events.base import B_co, Erased, Event, NoBody, Text
from genie_agent.wire.post import PostKind


@dataclass(frozen=True)
class ThreadOpened(Event[NoBody], stored_as="ThreadOpened"):
    channel: str
    asker: str
    tier: Tier
    console: bool
    room: str | None = None
    room_entry: str | None = None
    anchor: str | None = None


@dataclass(frozen=True)
class Arrival(Event[B_co]):
    """Something that a sender did. Its position is the `turn` of all that follows from it."""

    key: str
    sender: str
    room_event: str | None


class TreeBody(TypedDict, total=False):
    """The fields of a `Tree`."""

    name: str
    folder: str
    subfolder: str
    revision: str | None
    dirty: bool
    untracked: list[str]
    redacted: list[str]
    url: str | None
    branch: str | None
    base: str | None
    changed: list[str]
    entry: str
    ignored: list[str]
    stood_in: list[str]
    encrypted: list[str]
    pasted: bool
    stand_ins: dict[str, str]


class MessageBody(TypedDict, total=False):
    text: str
    tree: TreeBody
    attribute: str
    repository: str
    attachment: str
    is_image: bool
    crlf: bool
    refers_to: dict[str, str]


@dataclass(frozen=True)
class MessageReceived(Arrival[MessageBody], stored_as="MessageReceived", erased=Erased.AS_MESSAGE):
    tier: Tier
    console: bool = False
    # A line of context, which gets no answer of its own.
    aside: bool = False
    # The edit that gave a fetched line its text. Deleting that withdraws the text too.
    room_edit: str | None = None
    # The key of the question that this aside is a piece of.
    part_of: str | None = None

    @property
    def is_context(self) -> bool:
        return self.aside and self.part_of is None


@dataclass(frozen=True)
class QuestionContinued(Event[NoBody], stored_as="QuestionContinued"):
    """Another piece of the question has come, so its turn starts again."""


@dataclass(frozen=True)
class MessageDeclined(Arrival[NoBody], stored_as="MessageDeclined"):
    """Policy turned it away, so its text is not kept and does not count towards the tier."""

    rule: str


@dataclass(frozen=True)
class MessageEdited(Arrival[NoBody], stored_as="MessageEdited"):
    """The body of `message` has been replaced."""

    message: int
    tier: Tier


@dataclass(frozen=True)
class MessageDeleted(Event[NoBody], stored_as="MessageDeleted"):
    pass


@dataclass(frozen=True)
class TextWithdrawn(Event[NoBody], stored_as="TextWithdrawn"):
    """Text that a running turn or an expert may hold has been edited or deleted."""


@dataclass(frozen=True)
class ControlUsed(Arrival[NoBody], stored_as="ControlUsed"):
    control: str
    # The position of the answer that it is about, and of what it is a reaction to.
    answer: int | None
    target: int | None


@dataclass(frozen=True)
class RoomTextRead(Event[NoBody], stored_as="RoomTextRead"):
    """The `room_context` tool brought in text whose lowest tier is `tier`."""

    tier: Tier
    room_events: list[str]


@dataclass(frozen=True)
class ThreadFell(Event[NoBody], stored_as="ThreadFell"):
    """Marks the fall that the event before it caused."""


class FileBody(TypedDict, total=False):
    name: str
    text: str
    had_bom: bool


@dataclass(frozen=True)
class FileShared(Event[FileBody], stored_as="FileShared", erased=Erased.AS_READING):
    """Pasted or attached with the turn's message."""

    attached: bool


class PostBody(TypedDict, total=False):
    """The fields of a `Post`."""

    kind: PostKind
    body: str
    summary: str
    details: str
    confidence: float | None
    gaps: list[str] | None
    evidence: list[Any] | None
    failed: bool


@dataclass(frozen=True)
class Posted(Event[PostBody], stored_as="Posted", erased=Erased.AS_POST):
    """One event both posts and ends the turn, so neither can happen alone."""

    kind: str
    ends_turn: bool


@dataclass(frozen=True)
class OwnerCalled(Event[NoBody], stored_as="OwnerCalled"):
    pass


@dataclass(frozen=True)
class OwnerTold(Event[Text], stored_as="OwnerTold", erased=Erased.AS_DERIVED):
    by_matrix: bool


@dataclass(frozen=True)
class Delivered(Event[NoBody], stored_as="Delivered"):
    """The channel is done with the post or call at `post`. With no events, nothing was sent."""

    post: int
    room_events: list[str]


@dataclass(frozen=True)
class Blocked(Event[NoBody], stored_as="Blocked"):
    pattern: str
    by: str


@dataclass(frozen=True)
class Unblocked(Event[NoBody], stored_as="Unblocked"):
    pattern: str
    by: str


@dataclass(frozen=True)
class DeliveryRefused(Event[NoBody], stored_as="DeliveryRefused"):
    """The post or call at `post` did not arrive, and is not tried again."""

    post: int
    code: str
