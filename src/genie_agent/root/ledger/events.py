"""What can happen. An event holds facts only; people's text goes in its erasable body."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, Literal, TypeVar

from genie_agent.core.controls import Control
from genie_agent.core.overlay import Setting
from genie_agent.core.thread import Channel
from genie_agent.core.trust import Tier

KINDS: dict[str, type["Event"]] = {}


@dataclass(frozen=True)
class Event:
    """The class's name is stored as the kind, so renaming one needs a migration."""

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = cls


@dataclass(frozen=True)
class ThreadOpened(Event):
    channel: Channel
    asker: str
    tier: Tier
    console: bool
    room: str | None = None
    room_entry: str | None = None
    anchor: str | None = None


@dataclass(frozen=True)
class Arrival(Event):
    """Something that a sender did. Its position is the `turn` of all that follows from it."""

    key: str
    sender: str
    room_event: str | None


@dataclass(frozen=True)
class MessageReceived(Arrival):
    """Body: `text`, and any of `tree`, `attribute`, `attachment` and `refers_to`."""

    tier: Tier
    console: bool = False
    # A line of context, which gets no answer of its own.
    aside: bool = False


@dataclass(frozen=True)
class MessageDeclined(Arrival):
    """Policy turned it away, so its text is not kept and does not count towards the tier."""

    rule: str


@dataclass(frozen=True)
class MessageEdited(Arrival):
    """The body of `message` has been replaced."""

    message: int
    tier: Tier


@dataclass(frozen=True)
class MessageDeleted(Event):
    pass


@dataclass(frozen=True)
class TextWithdrawn(Event):
    """Text that a running turn or an expert may hold has been edited or deleted."""


@dataclass(frozen=True)
class ControlUsed(Arrival):
    control: Control
    # The position of the answer that it is about, and of what it is a reaction to.
    answer: int | None
    target: int | None


@dataclass(frozen=True)
class Prompted(Arrival):
    """A turn that no person asked for. It ends with `TurnEnded`, and need not post anything."""


@dataclass(frozen=True)
class ScheduleFired(Prompted):
    name: str


@dataclass(frozen=True)
class DoubtRaised(Prompted):
    """On behalf of the answer's asker. Body: `text`, as the web guard let it through."""

    answer: int


@dataclass(frozen=True)
class TurnEnded(Event):
    pass


@dataclass(frozen=True)
class ActionApproved(Event):
    """Makes a turn of the control that completed the approval, on behalf of `sender`."""

    wait: int
    sender: str


@dataclass(frozen=True)
class PublishingStarted(Event):
    """Comes before anything is written to GitHub, where the result will carry `marker`."""

    marker: str


@dataclass(frozen=True)
class RoomTextRead(Event):
    """The `room_context` tool brought in text whose lowest tier is `tier`."""

    tier: Tier
    room_events: list[str]


@dataclass(frozen=True)
class ThreadFell(Event):
    """Marks the fall that the event before it caused."""


@dataclass(frozen=True)
class TurnCancelled(Event):
    pass


@dataclass(frozen=True)
class FileShared(Event):
    """Pasted or attached with the turn's message. Body: `name` and `text`."""

    attached: bool


@dataclass(frozen=True)
class WaitOpened(Event):
    """Its position names the wait."""

    kind: str
    expires_at: float


@dataclass(frozen=True)
class WaitEnded(Event):
    wait: int
    outcome: Literal["resolved", "expired", "cancelled"]


@dataclass(frozen=True)
class Escalated(Event):
    """Follows its wait directly. It is repeated if the expert has to start afresh."""

    wait: int
    # The position of tier 1's post.
    draft: int
    reason: str
    sender: str
    tier: Tier


@dataclass(frozen=True)
class PieceScreened(Event):
    digest: str
    allowed: bool


@dataclass(frozen=True)
class EscalationStage(Event):
    wait: int
    tier: Tier


@dataclass(frozen=True)
class PackageSent(EscalationStage):
    pass


@dataclass(frozen=True)
class PackageAccepted(EscalationStage):
    pass


@dataclass(frozen=True)
class ExpertReplied(EscalationStage):
    """Body: `text` and `edits`. No prompt reads it; only the post made of it counts."""

    problem: str | None


@dataclass(frozen=True)
class ExpertUsedTool(Event):
    tier: Tier
    tool: str


@dataclass(frozen=True)
class ExpertMustForget(Event):
    tier: Tier


@dataclass(frozen=True)
class ExpertForgot(Event):
    tier: Tier


@dataclass(frozen=True)
class ExpertArchived(Event):
    """Body: the `transcript` of a conversation that its dispatcher has now removed."""

    tier: Tier
    key: str


@dataclass(frozen=True)
class OwnerCalled(Event):
    pass


@dataclass(frozen=True)
class Delivered(Event):
    """The channel is done with the post or call at `post`. With no events, it could not send it."""

    post: int
    room_events: list[str]


@dataclass(frozen=True)
class TurnStarted(Event):
    """With the budget that it starts under."""

    level: str
    calls: int
    tokens: int
    seconds: float


@dataclass(frozen=True)
class MessageAdmitted(Event):
    """Guard-in let it through. Body: `text`, as tier 1 may see it."""

    sender: str
    verdict: str
    aside: bool = False


@dataclass(frozen=True)
class MessageRejected(Event):
    """Body: the guard's `reason`."""


@dataclass(frozen=True)
class WorktreeAdded(Event):
    """Body: the `Tree`."""


@dataclass(frozen=True)
class ModelAsked(Event):
    purpose: str
    reserved: int
    part: int


@dataclass(frozen=True)
class PartStaffed(Event):
    """Its position names the part. Body: the lead's proposal."""

    skill: str


@dataclass(frozen=True)
class PartEnded(Event):
    part: int
    skill: str
    outcome: str


@dataclass(frozen=True)
class DraftChecked(Event):
    """Code found fault with a draft."""

    false_quotes: int
    unverified_patches: int


@dataclass(frozen=True)
class DraftVerified(Event):
    """Body: the verifier's `reason`, if it objected."""

    outcome: str


@dataclass(frozen=True)
class ReworkStarted(Event):
    pass


@dataclass(frozen=True)
class Reviewed(Event):
    lesson: str
    text: str


@dataclass(frozen=True)
class ModelCalled(Event):
    # The position of its `ModelAsked`.
    asked: int
    tokens: int
    estimated: bool
    milliseconds: int


@dataclass(frozen=True)
class StepTaken(Event):
    """Body: `arguments`, `result` and `evidence`."""

    tool: str
    by_root: bool
    # The web guard has seen the result.
    screened: bool = False
    failed: bool = False
    # The part that took it, or 0 for the lead and root.
    part: int = 0


@dataclass(frozen=True)
class PolicyDecided(Event):
    point: str
    effect: str
    rule: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class PostBlocked(Event):
    """Body: the guard's `reason`."""

    kind: str


@dataclass(frozen=True)
class Posted(Event):
    """Body: the `Post`. One event both posts and ends the turn, so neither can happen alone."""

    kind: str
    ends_turn: bool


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
class OwnerTold(Event):
    """Body: `text`."""

    by_matrix: bool


@dataclass(frozen=True)
class DoubtSettled(Event):
    """Body: tier 1's draft, if it made one."""

    answer: int
    outcome: str


@dataclass(frozen=True)
class DoubterMuted(Event):
    until: float


@dataclass(frozen=True)
class Objected(Event):
    wait: int
    # The position of the event behind each ground.
    evidence: dict[str, int]


@dataclass(frozen=True)
class Overruled(Event):
    """The receipt: `sender` approved after the objection."""

    objection: int
    sender: str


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
class FlakeChecked(Event):
    """Body: the `reason`, unless it is sound."""

    flake: str
    state: str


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


@dataclass(frozen=True)
class Incident(Event):
    what: str
    # The tool that raised, if one did.
    tool: str = ""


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
