"""Waits, and the approvals and escalations that are made of them."""

from dataclasses import dataclass
from typing import Literal

from genie_agent.core.trust import Tier
from genie_agent.root.ledger.events.base import Event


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
class ActionApproved(Event):
    """Makes a turn of the control that completed the approval, on behalf of `sender`."""

    wait: int
    sender: str


@dataclass(frozen=True)
class PublishingStarted(Event):
    """Comes before anything is written to GitHub, where the result will carry `marker`."""

    marker: str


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
