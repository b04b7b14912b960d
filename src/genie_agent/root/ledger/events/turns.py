"""The work between a message and its answer."""

from dataclasses import dataclass
from typing import Any, TypedDict

from genie_agent.root.ledger.events.base import Erased, Event, NoBody, Reason, Text
from genie_agent.root.ledger.events.messages import PostBody, TreeBody


@dataclass(frozen=True)
class TurnStarted(Event[NoBody], stored_as="TurnStarted"):
    """With the budget that it starts under."""

    level: str
    calls: int
    tokens: int
    seconds: float


@dataclass(frozen=True)
class TurnEnded(Event[NoBody], stored_as="TurnEnded"):
    pass


@dataclass(frozen=True)
class TurnCancelled(Event[NoBody], stored_as="TurnCancelled"):
    pass


@dataclass(frozen=True)
class TurnSuspended(Event[NoBody], stored_as="TurnSuspended"):
    """Root was told to stop while the turn ran."""


@dataclass(frozen=True)
class TurnCrashed(Event[NoBody], stored_as="TurnCrashed"):
    """Root died while the turn ran. The next start records it."""


@dataclass(frozen=True)
class MessageAdmitted(Event[Text], stored_as="MessageAdmitted", erased=Erased.AS_READING):
    """Guard-in let it through. Body: `text`, as tier 1 may see it."""

    sender: str
    verdict: str
    aside: bool = False


@dataclass(frozen=True)
class MessageRejected(Event[Reason], stored_as="MessageRejected", erased=Erased.AS_READING):
    """Body: the guard's `reason`."""


@dataclass(frozen=True)
class WorktreeAdded(Event[TreeBody], stored_as="WorktreeAdded", erased=Erased.AS_WORKTREE):
    pass


@dataclass(frozen=True)
class PolicyDecided(Event[NoBody], stored_as="PolicyDecided"):
    point: str
    effect: str
    rule: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class ModelAsked(Event[NoBody], stored_as="ModelAsked"):
    purpose: str
    reserved: int
    part: int


@dataclass(frozen=True)
class ModelCalled(Event[NoBody], stored_as="ModelCalled"):
    # The position of its `ModelAsked`.
    asked: int
    tokens: int
    estimated: bool
    milliseconds: int
    # It failed by a timeout, or because the server said that it had too much to do.
    busy: bool = False


class StepBody(TypedDict, total=False):
    arguments: dict[str, Any]
    result: str
    evidence: list[dict[str, Any]]


@dataclass(frozen=True)
class StepTaken(Event[StepBody], stored_as="StepTaken", erased=Erased.AS_DERIVED):
    tool: str
    by_root: bool
    # The web guard has seen the result.
    screened: bool = False
    failed: bool = False
    # The part that took it, or 0 for the lead and root.
    part: int = 0


class ProposalBody(TypedDict, total=False):
    name: str
    skill: str
    task: str
    files: list[str]
    why: str


@dataclass(frozen=True)
class PartStaffed(Event[ProposalBody], stored_as="PartStaffed", erased=Erased.AS_DERIVED):
    """Its position names the part. Body: the lead's proposal."""

    skill: str


@dataclass(frozen=True)
class PartEnded(Event[NoBody], stored_as="PartEnded"):
    part: int
    skill: str
    outcome: str


@dataclass(frozen=True)
class ModelProbed(Event[NoBody], stored_as="ModelProbed"):
    model: str
    drives_tools: bool


@dataclass(frozen=True)
class DraftChecked(Event[NoBody], stored_as="DraftChecked"):
    """Code found fault with a draft."""

    false_quotes: int
    unverified_patches: int


@dataclass(frozen=True)
class DraftVerified(Event[Reason], stored_as="DraftVerified", erased=Erased.AS_DERIVED):
    """Body: the verifier's `reason`, if it objected."""

    outcome: str


class DraftBody(TypedDict, total=False):
    """The fields of a `Draft`."""

    answer: str
    confidence: float
    gaps: list[str]
    escalate_forced: bool
    evidence: list[Any]


class ReworkBody(TypedDict, total=False):
    """The draft that failed, and its cleared post."""

    draft: DraftBody
    post: PostBody


@dataclass(frozen=True)
class ReworkStarted(Event[ReworkBody], stored_as="ReworkStarted", erased=Erased.AS_DERIVED):
    pass


@dataclass(frozen=True)
class PostBlocked(Event[Reason], stored_as="PostBlocked", erased=Erased.AS_DERIVED):
    """Body: the guard's `reason`."""

    kind: str


@dataclass(frozen=True)
class Reviewed(Event[NoBody], stored_as="Reviewed"):
    lesson: str
    text: str


@dataclass(frozen=True)
class Incident(Event[NoBody], stored_as="Incident"):
    what: str
    # The tool that raised, if one did.
    tool: str = ""
