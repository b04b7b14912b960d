"""Waits, and the approvals and escalations that are made of them."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from genie_agent.core.trust import Tier
from genie_agent.root.ledger.events.base import B_co, Erased, Event, NoBody, Text


class ApprovalBody(TypedDict, total=False):
    tool: str
    action: dict[str, Any]
    asker_agrees: bool


@dataclass(frozen=True)
class WaitOpened(Event[ApprovalBody], stored_as="WaitOpened", erased=Erased.AS_DERIVED):
    """Its position names the wait. Only a wait for approval has a body."""

    kind: str
    expires_at: float


@dataclass(frozen=True)
class WaitEnded(Event[NoBody], stored_as="WaitEnded"):
    wait: int
    outcome: Literal["resolved", "expired", "cancelled"]


@dataclass(frozen=True)
class ActionApproved(Event[NoBody], stored_as="ActionApproved"):
    """Makes a turn of the control that completed the approval, on behalf of `sender`."""

    wait: int
    sender: str


@dataclass(frozen=True)
class PublishingStarted(Event[NoBody], stored_as="PublishingStarted"):
    """Comes before anything is written to GitHub, where the result will carry `marker`."""

    marker: str


@dataclass(frozen=True)
class Objected(Event[NoBody], stored_as="Objected"):
    wait: int
    # The position of the event behind each ground.
    evidence: dict[str, int]


@dataclass(frozen=True)
class Overruled(Event[NoBody], stored_as="Overruled"):
    """The receipt: `sender` approved after the objection."""

    objection: int
    sender: str


@dataclass(frozen=True)
class Escalated(Event[NoBody], stored_as="Escalated"):
    """Follows its wait directly. It is repeated if the expert has to start afresh."""

    wait: int
    # The position of tier 1's post.
    draft: int
    reason: str
    sender: str
    tier: Tier


@dataclass(frozen=True)
class PieceScreened(Event[NoBody], stored_as="PieceScreened"):
    digest: str
    allowed: bool


@dataclass(frozen=True)
class EscalationStage(Event[B_co]):
    wait: int
    tier: Tier


@dataclass(frozen=True)
class PackageSent(EscalationStage[NoBody], stored_as="PackageSent"):
    pass


@dataclass(frozen=True)
class PackageAccepted(EscalationStage[NoBody], stored_as="PackageAccepted"):
    pass


class ReviewBody(TypedDict, total=False):
    text: str | None
    edits: list[dict[str, Any]]


@dataclass(frozen=True)
class ExpertReplied(
    EscalationStage[ReviewBody], stored_as="ExpertReplied", erased=Erased.AS_DERIVED
):
    """No prompt reads it; only the post made of it counts."""

    problem: str | None


@dataclass(frozen=True)
class ExpertUsedTool(Event[NoBody], stored_as="ExpertUsedTool"):
    tier: Tier
    tool: str


@dataclass(frozen=True)
class ExpertReadOutside(Event[Text], stored_as="ExpertReadOutside", erased=Erased.AS_DERIVED):
    """Body: `text`, the address and what came from there. It may name where to go next."""

    tier: Tier


@dataclass(frozen=True)
class ExpertMustForget(Event[NoBody], stored_as="ExpertMustForget"):
    tier: Tier


@dataclass(frozen=True)
class ExpertForgot(Event[NoBody], stored_as="ExpertForgot"):
    tier: Tier


class TranscriptBody(TypedDict, total=False):
    transcript: str


@dataclass(frozen=True)
class ExpertArchived(Event[TranscriptBody], stored_as="ExpertArchived", erased=Erased.AS_DERIVED):
    """Body: the `transcript` of a conversation that its dispatcher has now removed."""

    tier: Tier
    key: str
